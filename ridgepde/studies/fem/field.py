"""A finite element solution, with the queries that a problem's reports make."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.law.conservation import ConservationLaw
from ridgepde.mesh.domain import Domain, Tag
from ridgepde.studies.fem.grid import Grid
from ridgepde.studies.fem.reference import quadrature, tabulated
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity

BATCH_CELLS = 20_000  # integrated at a time, to bound the memory
# A curved cell that holds a point is among this many whose straight-sided shapes come nearest to holding it.
CANDIDATES = 32


@dataclass(frozen=True, eq=False)
class ElementField:
    law: ConservationLaw
    grid: Grid
    order: int
    cell_nodes: Ints  # (m, b)
    nodal: Floats  # (n, c)

    @property
    def domain(self) -> Domain:
        return self.law.domain

    @property
    def unknowns(self) -> int:
        """With those on Dirichlet boundaries, as finite element libraries count them."""
        return self.nodal.size

    coefficients = unknowns

    def state(self, cells: Ints, reference: Floats, order: int = 0) -> list[Floats]:
        """u (k, q, c) and, for `order` 1, ∇u (k, q, c, d), at reference points (q, d) of `cells`."""
        basis, nodal = tabulated(self.order, reference), self.nodal[self.cell_nodes[cells]]
        if order == 0:
            return [basis[0] @ nodal]
        slopes = np.einsum("jqb,kbc->kqcj", basis[1:], nodal - nodal[:, :1], optimize=True)
        return [basis[0] @ nodal, slopes @ np.linalg.inv(self.grid.jacobians(cells, reference))]

    def values(self, program: Program, cells: Ints, reference: Floats) -> Floats:
        """The program (k, q, *shape) at this field."""
        x = self.grid.positions(cells, reference)
        state = self.state(cells, reference, program.state_order) if program.state_order >= 0 else []
        flat = [array.reshape(-1, *array.shape[2:]) for array in (x, *state)]
        return program(flat[0], state=flat[1:]).reshape(*x.shape[:2], *program.shape)

    def rule(self, cells: Ints | None = None) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Batches of cells (k,), reference points (q, d) and weights (k, q), accurate enough to measure errors."""
        cells = np.arange(len(self.grid.cells)) if cells is None else cells
        points, weights = quadrature(self.grid.dimension, 2 * self.order + 3)
        for start in range(0, len(cells), BATCH_CELLS):
            batch = cells[start : start + BATCH_CELLS]
            yield batch, points, np.abs(np.linalg.det(self.grid.jacobians(batch, points))) * weights

    def cells_in(self, region: Tag | None) -> Mask:
        if region is None:
            return np.ones(len(self.grid.cells), bool)
        return np.isin(self.grid.parents, self.domain.cells_in(region))

    def shaped(self, values: Floats) -> Any:
        """(..., c) with the shape of u."""
        return values.reshape((*values.shape[:-1], *self.law.shape))[()]

    def __call__(self, points: ArrayLike, region: Tag | None = None) -> Floats:
        """Values at a few points (n, d) of the domain."""
        cells = np.flatnonzero(self.cells_in(region))
        located = [self._located(point, cells) for point in np.atleast_2d(np.asarray(points, float))]
        return self.shaped(np.array([self.state(*place)[0][0, 0] for place in located]))

    def _located(self, point: Floats, cells: Ints) -> tuple[Ints, Floats]:
        """The cell (1,) that the point lies deepest in, and its reference coordinates (1, d)."""
        grid, dimension = self.grid, self.grid.dimension
        corners = grid.nodes[cells, : dimension + 1]
        edges = (corners[:, 1:] - corners[:, :1]).swapaxes(1, 2)
        reference = np.linalg.solve(edges, (point - corners[:, 0])[..., None])[..., 0]
        if grid.degree > 1:
            nearest = np.argsort(-_depth(reference))[:CANDIDATES]
            cells, reference = cells[nearest], reference[nearest]
            for _ in range(12):
                reference = reference.clip(-0.2, 1.2)  # further out, a cell's map may fold
                mapped = np.einsum("jkg,kgi->kij", tabulated(grid.degree, reference), grid.nodes[cells] - point)
                reference = reference - (np.linalg.pinv(mapped[..., 1:]) @ mapped[..., :1])[..., 0]
        best = np.argmax(_depth(reference))
        return cells[best : best + 1], reference[best : best + 1]

    def read(self, quantity: Quantity) -> Any:
        """None for a flux, an extreme or an intensity, and for an integral or a mean over facets."""
        if quantity.kind in ("flux", "max", "min", "intensity") or quantity.tag is not None:
            return None
        cells, materials = np.flatnonzero(self.cells_in(quantity.region)), self.law.cell_material[self.grid.parents]
        if quantity.point is not None:
            cell, reference = self._located(quantity.point, cells)
            return self.values(quantity.program(materials[cell[0]]), cell, reference)[0, 0]
        total, measure = np.zeros(quantity.shape), 0.0
        for material, program in enumerate(quantity.programs):
            for batch, points, weights in self.rule(cells[materials[cells] == material]):
                total += np.tensordot(weights, self.values(program, batch, points), 2)
                measure += weights.sum()
        return (total / measure if quantity.kind == "mean" else total)[()]


def _depth(reference: Floats) -> Floats:
    """The least barycentric coordinate, which is negative outside."""
    return np.minimum(reference.min(axis=1), 1 - reference.sum(axis=1))
