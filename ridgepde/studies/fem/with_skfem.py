"""Assembly by scikit-fem."""

from dataclasses import replace
from typing import Any

import numpy as np
import skfem
from scipy import sparse

from ridgepde.arrays import Floats
from ridgepde.studies.fem.grid import Grid
from ridgepde.studies.fem.reference import matching, quadrature, reference_nodes
from ridgepde.studies.fem.terms import Terms

ORDERS = {2: (1, 2, 3, 4), 3: (1, 2)}  # all that it has


class ScikitFem:
    def __init__(self, grid: Grid, order: int, components: int) -> None:
        self._dimension, self._components = grid.dimension, components
        shape = "Tri" if grid.dimension == 2 else "Tet"
        self._mesh = getattr(skfem, f"Mesh{shape}1")(grid.points.T.copy(), grid.cells.T.copy())
        if grid.degree == 2:
            curved = getattr(skfem, f"Mesh{shape}2").from_mesh(self._mesh)
            local = matching(reference_nodes(grid.dimension, 2), curved.elem.doflocs)
            positions = curved.doflocs.copy()
            positions.T[curved.dofs.element_dofs[local].T] = grid.nodes
            self._mesh = replace(curved, doflocs=positions)
        self._element = getattr(skfem, f"Element{shape}P{order}")()
        self._dofs = skfem.assembly.Dofs(self._mesh, self._element)
        self._bases: dict[int, Any] = {}
        local = matching(reference_nodes(grid.dimension, order), self._element.doflocs)
        self.cell_nodes = self._dofs.element_dofs[local].T.astype(np.int64)

    def _assembled(self, terms: Terms, components: tuple[int, ...]) -> Any:
        """One block. Scalar blocks are several times faster here than a vector element."""
        if terms.degree not in self._bases:
            points, weights = quadrature(self._dimension, terms.degree)
            self._bases[terms.degree] = skfem.Basis(
                self._mesh, self._element, quadrature=(points.T, weights), dofs=self._dofs, disable_doflocs=True
            )
        chosen = [
            (np.ascontiguousarray(terms.coefficients[..., column]), [axis for _, axis in reversed(factors)])
            for column, factors in enumerate(terms.factors)
            if tuple(component for component, _ in factors) == components
        ]

        def integrand(*arguments: Any) -> Floats:
            """Of (u, v, parameters) or (v, parameters)."""
            total: Any = 0
            for product, axes in chosen:
                for function, axis in zip(arguments, axes, strict=False):
                    product = product * (function.grad[axis - 1] if axis else np.asarray(function))
                total = total + product
            return total

        form = skfem.BilinearForm if len(components) == 2 else skfem.LinearForm
        return form(integrand).assemble(self._bases[terms.degree])

    def matrix(self, terms: Terms) -> sparse.csr_array:
        count = self._components
        if count == 1:
            return sparse.csr_array(self._assembled(terms, (0, 0)))
        blocks = [
            sparse.kron(self._assembled(terms, (i, j)), sparse.coo_array(([1.0], ([i], [j])), (count, count)), "csr")
            for i, j in np.ndindex(count, count)
        ]
        return sparse.csr_array(sum(blocks))

    def vector(self, terms: Terms) -> Floats:
        return np.stack([self._assembled(terms, (i,)) for i in range(self._components)], axis=1).ravel()
