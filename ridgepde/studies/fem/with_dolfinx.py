"""The weak form in UFL, solved by dolfinx's LinearProblem or NonlinearProblem."""

from functools import partial
from typing import Any

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem.petsc import LinearProblem, NonlinearProblem
from mpi4py import MPI
from petsc4py import PETSc

from ridgepde.arrays import Ints
from ridgepde.errors import SolverError
from ridgepde.law.conservation import Operator, Transmission
from ridgepde.studies.fem.field import ElementField
from ridgepde.studies.fem.grid import Grid
from ridgepde.studies.fem.reference import CELL_TYPES
from ridgepde.studies.fem.statement import NEWTON_STEPS, NEWTON_TOLERANCE, ElementProblem, InexpressibleError
from ridgepde.studies.fem.to_ufl import to_ufl

# For each kind of matrix, the fastest first.
FACTORISATIONS = {
    "definite": (("cholesky", "cholmod"), ("cholesky", "mumps")),
    "symmetric": (("cholesky", "mumps"),),
    "general": (("lu", "mumps"),),
}
NEWTON = {"snes_linesearch_type": "bt", "snes_max_it": NEWTON_STEPS, "snes_stol": NEWTON_TOLERANCE, "snes_rtol": 1e-13}


class Dolfinx:
    def __init__(self, statement: ElementProblem) -> None:
        """Make the mesh and the space, and compile the forms."""
        self._statement, grid = statement, statement.grid
        self._mesh, self._numbers = _mesh_of(statement.uncut)
        cut, numbers, maps = self._mesh, self._numbers, []
        if grid is not statement.uncut:  # u lives on the cut mesh, and the integrals on the whole one
            cut, numbers = _mesh_of(grid)
            if not hasattr(mesh, "entity_map"):
                raise InexpressibleError("an interface before version 0.11")
            maps = [
                mesh.entity_map(self._mesh.topology, cut.topology, grid.dimension, self._numbers[numbers.argsort()])
            ]
        cell, shape = CELL_TYPES[grid.dimension], (statement.law.components,)
        element = basix.ufl.element("Lagrange", cell, statement.order, basix.LagrangeVariant.equispaced, shape=shape)
        space = fem.functionspace(cut, element)
        self._cell_nodes = space.dofmap.list[numbers]
        self._unknowns = self._u = fem.Function(space)
        trial, test = ufl.TrialFunction(space), ufl.TestFunction(space)

        cells = [members for _, members in statement.materials] + [each.cells for each in statement.floating]
        self._dx = self._measure("dx", [self._numbers[members] for members in cells])
        matrix, rhs = ufl.system(self._tangent(trial, test))
        if not statement.is_linear:
            rhs = self._tangent(self._u, test)  # the residual
        elif not isinstance(rhs, ufl.Form) or rhs.empty():
            rhs = ufl.ZeroBaseForm((test,))
        if statement.floating:
            matrix, rhs = self._bordered(matrix, rhs, trial, test)
        self._matrix, self._rhs = (fem.form(form, entity_maps=maps) for form in (matrix, rhs))
        choices = [each for each in FACTORISATIONS[statement.matrix_kind()] if PETSc.Sys.hasExternalPackage(each[1])]
        method, package = choices[0] if choices else ("lu", "petsc")
        self._options = {"ksp_type": "preonly", "pc_type": method, "pc_factor_mat_solver_type": package}

    def solve(self) -> ElementField:
        u, start = self._u, self._statement.start(self._cell_nodes)
        data = fem.Function(u.function_space)
        u.x.array[:], data.x.array[:] = start.guess.ravel(), start.data.ravel()
        fixed = np.flatnonzero(start.is_fixed).astype(np.int32)
        bcs = [fem.dirichletbc(data, [fixed, fixed], u.function_space)]
        shared = {"u": self._unknowns, "bcs": bcs, "petsc_options_prefix": "ridgepde_compare_"}
        if self._statement.is_linear:
            problem = LinearProblem(self._matrix, self._rhs, petsc_options=self._options, **shared)
        else:
            problem = NonlinearProblem(self._rhs, J=self._matrix, petsc_options=self._options | NEWTON, **shared)
        problem.solve()
        if (reason := problem.solver.getConvergedReason()) < 0:
            stage = "the factorisation" if self._statement.is_linear else "Newton's method"
            raise SolverError(f"{stage} failed, with PETSc's reason {reason}.")
        return self._statement.field(self._cell_nodes, u.x.array.reshape(start.data.shape).copy())

    def _measure(self, kind: str, entities: list[Ints]) -> Any:
        marked = [(mark, each.astype(np.int32).ravel()) for mark, each in enumerate(entities)]
        return ufl.Measure(kind, self._mesh, subdomain_data=marked)

    def _facets(self, sides: Ints) -> Ints:
        """(k, 2): the cell, and the facet in it."""
        cells, opposite = np.divmod(sides, self._mesh.topology.dim + 1)
        return np.c_[self._numbers[cells], opposite]  # its facet i is opposite vertex i too

    def _tangent(self, w: Any, v: Any) -> Any:
        """The weak form, linearised at the current u and applied to `w`."""
        statement, grid, degree = self._statement, self._statement.grid, 2 * self._statement.order
        x, n = ufl.SpatialCoordinate(self._mesh), ufl.FacetNormal(self._mesh)
        ds = self._measure("ds", [self._facets(sides) for _, sides in statement.loads])
        both = [
            np.c_[self._facets(sides), self._facets(grid.across.ravel()[sides])] for *_, sides in statement.interfaces
        ]
        form, at = 0, partial(to_ufl, x=x, normal=None, u=self._u)
        for mark, (material, _) in enumerate(statement.materials):
            for operator, factor in (material.flux, ufl.grad(v)), (material.source, -v):
                for program, term in zip(operator.programs, _terms(operator, at, w), strict=False):
                    is_polynomial = program.constant is not None and grid.degree == 1  # UFL then knows the degree
                    form += ufl.inner(term, factor) * self._dx(mark, degree=None if is_polynomial else degree)
        at = partial(to_ufl, x=x - grid.nudge * n, normal=n, u=self._u)
        for mark, (condition, _) in enumerate(statement.loads):
            free = ufl.as_vector([0 if is_fixed else v[i] for i, is_fixed in enumerate(condition.fixed)])
            form -= ufl.inner(sum(_terms(condition.load, at, w)), free) * ds(mark, degree=degree + 2)
        dS = self._measure("dS", both)
        for mark, (fluxes, transmission, _) in enumerate(statement.interfaces):
            form += self._nitsche(fluxes, transmission, w, v) * dS(mark, degree=degree + 2)
        return form

    def _nitsche(self, fluxes: tuple[Operator, Operator], transmission: Transmission, w: Any, v: Any) -> Any:
        """The integrand on an interface, whose side a is "+". `statement` gives the formula."""
        grid, (i, j, k, m) = self._statement.grid, ufl.indices(4)
        x, n = ufl.SpatialCoordinate(self._mesh)("+"), ufl.FacetNormal(self._mesh)("+")
        heights = fem.Function(fem.functionspace(self._mesh, ("DG", 0)))
        heights.x.array[heights.function_space.dofmap.list[self._numbers, 0]] = grid.heights
        jump, flux_jump, resistance = (to_ufl(each, x - grid.nudge * n, n, None) for each in transmission.programs)
        total, mean, adjoint = 0, [], []
        for side, flux, sign in zip("+-", fluxes, (-1, 1), strict=True):
            at = partial(to_ufl, x=x + sign * grid.nudge * n, normal=n, u=self._u(side))
            tensor = at(flux.gradient)
            own = heights(side) / (tensor[i, k, i, m] * n[k] * n[m])
            total += own
            mean.append(own * (sum(_terms(flux, at, w(side))) * n - max(sign, 0) * flux_jump))
            adjoint.append(own * ufl.as_vector(ufl.grad(v)(side)[i, k] * tensor[i, k, j, m] * n[m], j))
        q, q_of_v = sum(mean) / total, sum(adjoint) / total
        conductance = 1 / ufl.max_value(resistance, total / self._statement.penalty)
        theta, gap = 1 - resistance * conductance, -ufl.jump(w) - jump
        consistent = ufl.inner(theta * q + conductance * gap, -ufl.jump(v)) + ufl.inner(flux_jump, v("-"))
        return consistent + theta * ufl.inner(gap - resistance * q, q_of_v)

    def _bordered(self, matrix: Any, rhs: Any, trial: Any, test: Any) -> tuple[Any, Any]:
        """The blocks of the system with a multiplier for the mean of each free motion."""
        statement = self._statement
        if not hasattr(basix.ufl, "real_element"):
            raise InexpressibleError("a mean of zero before version 0.11")
        count, first = len(statement.floating), len(statement.materials)
        reals = fem.functionspace(self._mesh, basix.ufl.real_element(self._mesh.basix_cell(), (count,)))
        multipliers, means = fem.Function(reals), ufl.TestFunction(reals)
        self._unknowns = [self._u, multipliers]

        position = ufl.as_vector([1, *ufl.SpatialCoordinate(self._mesh)])
        motions = [fem.Constant(self._mesh, each.motion) * position for each in statement.floating]

        def paired(field: Any, numbers: Any) -> Any:
            return sum(ufl.dot(field, motions[k]) * numbers[k] * self._dx(first + k) for k in range(count))

        blocks = [[matrix, paired(test, ufl.TrialFunction(reals))], [paired(trial, means), None]]
        if statement.is_linear:
            return blocks, [rhs, ufl.ZeroBaseForm((means,))]
        return blocks, [rhs + paired(test, multipliers), paired(self._u, means)]


def _terms(operator: Operator, at: Any, w: Any) -> list[Any]:
    """Its constant, its term in w, and that in ∇w."""
    outer, (j, k) = ufl.indices(len(operator.constant.shape)), ufl.indices(2)
    slopes = at(operator.value)[*outer, j] * w[j], at(operator.gradient)[*outer, j, k] * ufl.grad(w)[j, k]
    return [at(operator.constant), *(ufl.as_tensor(slope, outer) for slope in slopes)]


def _mesh_of(grid: Grid) -> tuple[Any, Ints]:
    """With its number for each of the grid's cells."""
    cell = CELL_TYPES[grid.dimension]
    points, cells = grid.numbered_nodes()
    geometry = ufl.Mesh(basix.ufl.element("Lagrange", cell, grid.degree, shape=(grid.dimension,)))
    made = mesh.create_mesh(MPI.COMM_SELF, cells=cells.astype(np.int64), x=points, e=geometry)
    return made, np.argsort(made.topology.original_cell_index).astype(np.int32)
