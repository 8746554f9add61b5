"""The weak form assembled, condensed and solved by scikit-fem.

A function's jet is its value and then its derivatives, (c, 1 + d). A form is a tensor that pairs jets.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import skfem
from scipy import sparse
from scipy.sparse.linalg import splu
from skfem.generic_utils import OrientedBoundary

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import SolverError
from ridgepde.law.conservation import Operator, Transmission
from ridgepde.studies.fem.field import ElementField
from ridgepde.studies.fem.reference import matching, quadrature, reference_nodes
from ridgepde.studies.fem.statement import NEWTON_STEPS, NEWTON_TOLERANCE, ElementProblem
from ridgepde.symbolic.program import Program

# For a symmetric pattern: half the fill of SciPy's default. Relaxed supernodes can make this ordering ten times slower.
SUPERLU = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0.01, "relax": 1, "options": {"SymmetricMode": True}}
SHORTEST_STEP = 2**-10


class ScikitFem:
    def __init__(self, statement: ElementProblem) -> None:
        """Make the mesh, and number the unknowns."""
        self._statement, grid = statement, statement.grid
        shape = "Tri" if grid.dimension == 2 else "Tet"
        kind, (points, cells) = getattr(skfem, f"Mesh{shape}{grid.degree}"), grid.numbered_nodes()
        local = matching(kind.elem.doflocs, reference_nodes(grid.dimension, grid.degree))
        self._mesh = kind(points.T.copy(), cells.T[local].copy())
        if grid.degree == 2:
            mapping = self._mesh.mapping()
            mapping.invF = partial(mapping.invF, newton_tol=1e-7)  # on small cells its own is below rounding
        self._element = getattr(skfem, f"Element{shape}P{statement.order}")()
        self._dofs = skfem.assembly.Dofs(self._mesh, self._element)
        local = matching(reference_nodes(grid.dimension, statement.order), self._element.doflocs)
        self._cell_nodes = self._dofs.element_dofs[local].T
        # The facet opposite each vertex.
        self._cell_facets = self._mesh.t2f[np.argsort([sum(each) for each in self._mesh.refdom.facets])[::-1]].T

    def solve(self) -> ElementField:
        statement, across = self._statement, self._statement.grid.across.ravel()
        self._cells = [self._basis(cells=cells) for _, cells in statement.materials]
        self._loaded = [self._basis(sides=sides) for _, sides in statement.loads]
        self._faces = [(self._basis(sides=a), self._basis(sides=across[a])) for *_, a in statement.interfaces]
        moment = skfem.LinearForm(lambda v, w: v * (w.row[0] + np.tensordot(w.row[1:], w.x, 1)))
        self._means = [
            np.concatenate([moment.assemble(self._basis(cells=cells), row=tuple(row)) for row in motion])
            for cells, motion in statement.floating
        ]
        start = statement.start(self._cell_nodes)
        guess, data = (np.r_[each.T.ravel(), np.zeros(len(self._means))] for each in (start.guess, start.data))
        fixed = np.flatnonzero(start.is_fixed.T)
        x = _solved(*self._tangent(guess), data, fixed)
        if not statement.is_linear:
            x = self._newton(x, fixed)
        return statement.field(self._cell_nodes, self._components(x).T)

    def _newton(self, x: Floats, fixed: Ints) -> Floats:
        """scikit-fem leaves this loop to its users. Steps are halved until the residual falls."""

        def at(x: Floats) -> tuple[Any, Floats, float]:
            matrix, rhs = self._tangent(x)
            return matrix, rhs, float(np.linalg.norm(np.delete(matrix @ x - rhs, fixed)))

        matrix, rhs, residual = at(x)
        for _ in range(NEWTON_STEPS):
            step, length = _solved(matrix, rhs, x, fixed) - x, 1.0
            if np.linalg.norm(step) <= NEWTON_TOLERANCE * np.linalg.norm(x):
                return x + step
            while not (tried := at(x + length * step))[2] < residual:
                length /= 2
                if length < SHORTEST_STEP:
                    raise SolverError("Newton's method stalled.")
            x, (matrix, rhs, residual) = x + length * step, tried
        raise SolverError(f"Newton's method did not converge in {NEWTON_STEPS} steps.")

    def _components(self, x: Floats) -> Floats:
        return x[: len(x) - len(self._means)].reshape(-1, self._dofs.N)

    def _basis(self, cells: Ints | None = None, sides: Ints | None = None) -> Any:
        dimension, degree = self._statement.grid.dimension, 2 * self._statement.order
        points, weights = quadrature(dimension, degree) if sides is None else quadrature(dimension - 1, degree + 2)
        shared = {"quadrature": (points.T, weights), "dofs": self._dofs, "disable_doflocs": True}
        if sides is None:
            return skfem.Basis(self._mesh, self._element, elements=cells, **shared)
        facets = self._cell_facets.ravel()[sides]
        oriented = OrientedBoundary(facets, self._mesh.f2t[0, facets] != sides // (dimension + 1))
        return skfem.FacetBasis(self._mesh, self._element, facets=oriented, **shared)

    def _values(self, programs: Sequence[Program], basis: Any, u: Floats) -> list[Floats]:
        """Each (k, q, *shape) at the quadrature points, or (1, 1, *shape) if they are all constant."""
        if all(program.constant is not None for program in programs):
            return [np.asarray(program.constant)[None, None] for program in programs]
        x, normals, state = _rows(basis.global_coordinates()), None, None
        if isinstance(basis, skfem.FacetBasis):
            normals = _rows(basis.normals)
            x = x - self._statement.grid.nudge * normals
        if any(program.state_order >= 0 for program in programs):
            fields = [basis.interpolate(component) for component in u]
            state = [_rows([np.asarray(each) for each in fields]), _rows([each.grad for each in fields])]
        return [program(x, normals, state).reshape(*basis.dx.shape, *program.shape) for program in programs]

    def _affine(self, operators: Sequence[Operator], basis: Any, u: Floats) -> list[tuple[Floats, Floats]]:
        """Of each: its constant (k, q, *s), and its slopes by the jet (k, q, *s, c, 1 + d)."""
        constants = self._values([each.constant for each in operators], basis, u)
        slopes = self._values([program for each in operators for program in (each.value, each.gradient)], basis, u)
        pairs = zip(constants, slopes[::2], slopes[1::2], strict=True)
        return [(constant, np.concatenate([value[..., None], gradient], -1)) for constant, value, gradient in pairs]

    def _integrals(self, u: Floats) -> Iterator[tuple[Sequence[Any], Floats, Floats]]:
        """For each: its s bases, its constant (k, q, s, c, 1 + d), and its slopes (k, q, s, c, 1 + d, s, c, 1 + d)."""
        statement, jet = self._statement, np.eye(1 + self._statement.grid.dimension)
        for (material, _), basis in zip(statement.materials, self._cells, strict=True):
            source, flux = self._affine([material.source, material.flux], basis, u)
            constant, slopes = (np.concatenate([-s[:, :, :, None], f], 3) for s, f in zip(source, flux, strict=True))
            yield [basis], constant[:, :, None], slopes[:, :, None, :, :, None]
        for (condition, _), basis in zip(statement.loads, self._loaded, strict=True):
            ((constant, slopes),) = self._affine([condition.load], basis, u)
            test = -np.outer(np.logical_not(condition.fixed), jet[0])
            yield (
                [basis],
                (constant[..., None] * test)[:, :, None],
                np.einsum("kqijb,ia->kqiajb", slopes, test)[:, :, None, :, :, None],
            )
        for (fluxes, transmission, _), bases in zip(statement.interfaces, self._faces, strict=True):
            yield bases, *self._nitsche(fluxes, transmission, bases, u)

    def _nitsche(
        self, fluxes: Sequence[Operator], transmission: Transmission, bases: Sequence[Any], u: Floats
    ) -> tuple[Floats, Floats]:
        """`statement` gives the formula. Functionals of the two jets have the shape (k, q, c, 2, c, 1 + d)."""
        n, shape = np.moveaxis(np.asarray(bases[0].normals), 0, -1), bases[0].dx.shape
        jump, flux_jump, resistance = self._values(transmission.programs, bases[0], u)
        faces = [self._affine([flux], basis, u)[0] for flux, basis in zip(fluxes, bases, strict=True)]
        constant, slopes = (
            np.stack([np.broadcast_to(each, shape + each.shape[2:]) for each in pair])
            for pair in zip(*faces, strict=True)
        )
        heights = self._statement.grid.heights[[basis.tind for basis in bases]]
        own = heights[..., None] / np.einsum("skqidie,kqd,kqe->skq", slopes[..., 1:], n, n)
        share = own / own.sum(axis=0)
        q_constant = np.einsum("skq,skqid,kqd->kqi", share, constant, n) - share[1, ..., None] * flux_jump
        q = np.einsum("skq,skqidjb,kqd->kqisjb", share, slopes, n)
        q_of_v = np.zeros(q.shape)
        q_of_v[..., 1:] = np.einsum("skq,skqjdie,kqe->kqisjd", share, slopes[..., 1:], n)
        value = np.eye(len(u))[:, None, :, None] * np.eye(q.shape[-1])[0]
        across, in_b = value * np.array([-1, 1])[:, None, None], value * np.array([0, 1])[:, None, None]
        resistance = resistance[..., None, None, None, None]
        conductance = 1 / np.maximum(resistance, own.sum(axis=0)[..., None, None, None, None] / self._statement.penalty)
        theta = 1 - resistance * conductance
        by_gap, by_flux = conductance * across + theta * q_of_v, theta * (across - resistance * q_of_v)
        loads = (-jump, by_gap), (q_constant, by_flux), (flux_jump, in_b)
        return (
            sum(np.einsum("...i,...isjb->...sjb", *pair) for pair in loads),
            sum(np.einsum("...itla,...isjb->...tlasjb", *pair) for pair in ((by_gap, across), (by_flux, q))),
        )

    def _tangent(self, x: Floats) -> tuple[Any, Floats]:
        """The linearisation at `x`. Scalar blocks assemble several times faster here than a vector element."""
        u = self._components(x)
        blocks, rhs = [[sparse.csr_matrix((u.shape[1],) * 2) for _ in u] for _ in u], np.zeros(u.shape)
        for bases, constant, slopes in self._integrals(u):
            for t, i in np.ndindex(len(bases), len(u)):
                rhs[i] -= _assembled(constant[:, :, t, i], bases[t])
                for s, j in np.ndindex(len(bases), len(u)):
                    blocks[i][j] += _assembled(slopes[:, :, t, i, :, s, j].swapaxes(2, 3), bases[s], bases[t])
        matrix = sparse.bmat(blocks, "csr")
        if self._means:  # a multiplier for each
            means = sparse.csr_matrix(self._means)
            matrix = sparse.bmat([[matrix, means.T], [means, None]], "csr")
        return matrix, np.r_[rhs.ravel(), np.zeros(len(self._means))]


def _rows(field: Any) -> Floats:
    """(k q, ...) from scikit-fem's (..., k, q)."""
    array = np.asarray(field)
    return np.moveaxis(array.reshape(*array.shape[:-2], -1), -1, 0)


def _assembled(tensor: Floats, *bases: Any) -> Any:
    """The form whose tensor is (k, q, 1 + d) for a test basis, or (k, q, 1 + d, 1 + d) for a trial and a test basis."""
    terms = [(np.ascontiguousarray(tensor[:, :, *axes]), axes) for axes in np.argwhere(tensor.any(axis=(0, 1)))]

    def integrand(*functions: Any) -> Any:
        total: Any = 0
        for product, axes in terms:
            for function, axis in zip(functions, axes, strict=False):
                product = product * (function.grad[axis - 1] if axis else np.asarray(function))
            total = total + product
        return total

    form = skfem.BilinearForm if len(bases) == 2 else skfem.LinearForm
    return form(integrand).assemble(*bases) if terms else 0


def _solved(matrix: Any, rhs: Floats, x: Floats, fixed: Ints) -> Floats:
    def direct(matrix: Any, rhs: Floats) -> Floats:
        return splu(matrix.tocsc(), **SUPERLU).solve(rhs)

    try:
        return skfem.solve(*skfem.condense(matrix, rhs, x=x, D=fixed), solver=direct)
    except RuntimeError as error:
        raise SolverError(f"the factorisation failed: {error}.") from None
