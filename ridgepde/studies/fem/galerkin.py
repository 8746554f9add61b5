"""The Galerkin solution of a conservation law. A library assembles the cells; the sides are added here.

Where the law has transmissions, materials share no nodes: a resistance R adds ∫ (⟦u⟧ − jump) ⟦v⟧ / R,
and every other interface ties the nodes of its two faces.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.errors import SolverError
from ridgepde.law.conservation import ConservationLaw, Transmission
from ridgepde.linalg.linear import solve_sparse
from ridgepde.linalg.system import SparseSystem
from ridgepde.studies.fem.constraints import constrained, unknowns_at
from ridgepde.studies.fem.field import Field
from ridgepde.studies.fem.grid import Grid
from ridgepde.studies.fem.reference import reference_nodes
from ridgepde.studies.fem.sides import Sides, conditioned, interfaces
from ridgepde.studies.fem.terms import Library, Terms, cell_terms
from ridgepde.symbolic.program import Program

NEWTON_STEPS = 40
# Convergence is quadratic, so after a step this small the error is at rounding level.
NEWTON_TOLERANCE = 1e-7
SHORTEST_STEP = 2**-10


class InexpressibleError(Exception):
    """The law has a feature that these finite elements lack. The message names it."""


class _Tangent(NamedTuple):
    matrix: sparse.csr_array
    rhs: Floats
    may_be_indefinite: bool


def solve_elements(
    law: ConservationLaw, library: type[Library], order: int, levels: int, guess: tuple[Program, ...] | None = None
) -> Field:
    """With Lagrange elements of `order`, on the mesh refined `levels` times. `guess` is per material."""
    _check(law)
    grid = Grid.refining(law.domain.mesh, levels, law.cell_material if law.transmissions else None)
    return _Galerkin(law, grid, library(grid, order, law.components), order).solution(guess)


def _check(law: ConservationLaw) -> None:
    if any(not each.load.gradient.is_zero or not each.load.hessian.is_zero for each in law.conditions):
        raise InexpressibleError("a boundary condition that depends on derivatives of u")
    if any(not each.flux.hessian.is_zero or not each.source.hessian.is_zero for each in law.materials):
        raise InexpressibleError("a flux or a source that depends on second derivatives of u")


class _Galerkin:
    def __init__(self, law: ConservationLaw, grid: Grid, library: Library, order: int) -> None:
        self._law, self._library = law, library
        self._zero = Field(
            law, grid, order, library.cell_nodes, np.zeros((library.cell_nodes.max() + 1, law.components))
        )
        self._size = self._zero.unknowns
        self._conditions = list(conditioned(law, grid, order))
        self._contact, self._contact_rhs = sparse.csr_array((self._size, self._size)), np.zeros(self._size)
        fixed = [
            (self._unknowns(sides)[..., list(each.fixed)], sides.projected(each.value)[..., list(each.fixed)])
            for each, sides in self._conditions
            if any(each.fixed)
        ]
        ties = []
        nothing = Program.of(np.zeros(law.components))
        for pair, numbers in interfaces(law, grid) if law.transmissions else ():
            faces = Sides(grid, order, numbers), Sides(grid, order, grid.across.ravel()[numbers])
            ties.append(self._join(law.transmissions.get(pair, Transmission(nothing, nothing, Program.of(0))), *faces))
        self._prolongation, self._offset = constrained(self._size, fixed, [tie for tie in ties if tie[0].size])
        self._fixed_mean = np.mean(np.concatenate([values.ravel() for _, values in fixed])) if fixed else 0.0
        self._parts, self._is_floating = self._floating_parts()

    def _unknowns(self, sides: Sides) -> Ints:
        return unknowns_at(sides.nodes(self._library.cell_nodes), self._law.components)

    def _scattered(self, blocks: Floats, rows: Ints, columns: Ints) -> sparse.csr_array:
        """The sum of blocks (k, f, f), at rows and columns (k, f)."""
        rows, columns = np.broadcast_arrays(rows[:, :, None], columns[:, None, :])
        return sparse.csr_array((blocks.ravel(), (rows.ravel(), columns.ravel())), (self._size, self._size))

    def _join(self, transmission: Transmission, a: Sides, b: Sides) -> tuple[Ints, Ints, Floats]:
        """Add the terms of an interface, and return the ties of its part with no resistance."""
        resistance, in_a, in_b = a.values(transmission.resistance), self._unknowns(a), self._unknowns(b)
        is_tied = (resistance == 0).all(axis=1)
        if (resistance[~is_tied] == 0).any():
            raise InexpressibleError("a contact resistance that is zero on only a part of a facet")
        conductance = np.divide(1, resistance, out=np.zeros(resistance.shape), where=resistance != 0)
        pull = a.moments(conductance[..., None] * a.values(transmission.jump))
        np.add.at(self._contact_rhs, in_a, -pull)
        np.add.at(self._contact_rhs, in_b, pull - a.moments(a.values(transmission.flux_jump)))
        mass = a.mass(conductance)[~is_tied]
        for i in range(self._law.components):
            both = np.c_[in_a[~is_tied, :, i], in_b[~is_tied, :, i]]
            self._contact += self._scattered(np.block([[mass, -mass], [-mass, mass]]), both, both)
        return in_a[is_tied], in_b[is_tied], a.projected(transmission.jump)[is_tied]

    def _floating_parts(self) -> tuple[Ints, Mask]:
        """The connected part of each free unknown, and the parts on which only a zero mean fixes the constant."""
        law, nodes, prolongation = self._law, self._library.cell_nodes, self._prolongation
        is_anchored = prolongation.sum(axis=1) == 0
        if law.shape:
            return np.zeros(prolongation.shape[1], int), np.zeros(1, bool)
        reacts = np.array([not material.source.value.is_zero for material in law.materials])
        is_anchored[nodes[reacts[law.cell_material[self._zero.grid.parents]]]] = True
        for condition, sides in self._conditions:
            is_anchored[sides.nodes(nodes)] |= not condition.load.value.is_zero
        firsts = np.repeat(nodes[:, 0], nodes.shape[1])
        links = sparse.csr_array((np.ones(nodes.size), (firsts, nodes.ravel())), (self._size, self._size))
        count, parts = connected_components(links + abs(self._contact) + prolongation @ prolongation.T, directed=False)
        free_parts = np.empty(prolongation.shape[1], int)
        free_parts[prolongation.indices] = parts[prolongation.nonzero()[0]]
        return free_parts, np.bincount(parts, is_anchored, count) == 0

    def _at(self, values: Floats) -> Field:
        return replace(self._zero, nodal=values.reshape(self._zero.nodal.shape))

    def _tangent(self, values: Floats) -> _Tangent:
        """The linearisation at `values`, in all the unknowns."""
        field = self._at(values)
        bilinear, linear = (cell_terms(self._law, field, arity) for arity in (2, 1))
        matrix = self._library.matrix(bilinear)
        rhs = self._contact_rhs + (self._library.vector(linear) if linear.factors else 0)
        added = self._contact
        reactions = [column for column, (test, trial) in enumerate(bilinear.factors) if test[1] == trial[1] == 0]
        may_be_indefinite = bool((bilinear.coefficients[..., reactions] < 0).any())
        for condition, sides in self._conditions:
            unknowns, is_loaded = self._unknowns(sides), ~np.array(condition.fixed)
            state = [sides.basis @ values[unknowns]]
            np.add.at(rhs, unknowns, sides.moments(sides.values(condition.load.constant, state)) * is_loaded)
            slopes = sides.values(condition.load.value, state) * is_loaded[:, None]
            may_be_indefinite |= bool((slopes > 0).any())
            for i, j in zip(*np.nonzero(slopes.any(axis=(0, 1))), strict=True):
                added = added - self._scattered(sides.mass(slopes[..., i, j]), unknowns[..., i], unknowns[..., j])
        return _Tangent(matrix + added if added.nnz else matrix, rhs, may_be_indefinite)

    def _solved(self, tangent: _Tangent) -> Floats:
        prolongation, restriction = self._prolongation, self._prolongation.T.tocsr()
        if not prolongation.shape[1]:
            return self._offset
        matrix, rhs = (
            restriction @ tangent.matrix @ prolongation,
            restriction @ (tangent.rhs - tangent.matrix @ self._offset),
        )
        kind = "symmetric" if tangent.may_be_indefinite else "definite"
        if ((abs(matrix - matrix.T)).sum(axis=1) > 1e-12 * abs(matrix).sum(axis=1)).any():
            kind = "general"
        floating = np.flatnonzero(self._is_floating[self._parts])
        if not len(floating):
            return prolongation @ solve_sparse(SparseSystem(matrix, kind), [rhs])[0] + self._offset

        # A spring on one node of each floating part makes the matrix regular; pulling it gives the free constant.
        def totals(vector: Floats) -> Floats:
            return np.bincount(self._parts, vector)[self._parts[floating]]

        volumes = self._library.vector(
            Terms((((0, 0),),), np.ones((len(self._zero.grid.cells), 1, 1)), 2 * self._zero.order)
        )
        weights, springs = restriction @ volumes, np.zeros(len(rhs))
        held = floating[np.unique(self._parts[floating], return_index=True)[1]]
        springs[held] = matrix.diagonal()[held]
        rhs[floating] -= weights[floating] * totals(rhs) / totals(weights)  # quadrature leaves the data unbalanced
        free, constant = solve_sparse(SparseSystem(matrix + sparse.diags_array(springs), kind), [rhs, springs])
        integrals = totals(weights * free + restriction @ (volumes * self._offset))
        free[floating] -= constant[floating] * integrals / totals(weights * constant)
        return prolongation @ free + self._offset

    def _start(self, guess: tuple[Program, ...] | None) -> Floats:
        zero = self._zero
        nodal, points = zero.nodal + self._fixed_mean, reference_nodes(zero.grid.dimension, zero.order)
        for material, program in enumerate(guess or ()):
            cells = np.flatnonzero(self._law.cell_material[zero.grid.parents] == material)
            nodal[zero.cell_nodes[cells]] = zero.values(program, cells, points)
        return nodal.ravel()

    def solution(self, guess: tuple[Program, ...] | None) -> Field:
        """By Newton's method from the guess or a constant, with steps halved until the residual falls."""
        law = self._law
        operators = [*(each.flux for each in law.materials), *(each.source for each in law.materials)]
        operators += [each.load for each in law.conditions]
        values = self._solved(self._tangent(self._start(guess)))
        if all(program.state_order < 0 for operator in operators for program in operator.programs):
            return self._at(values)

        def misfit(tangent: _Tangent, values: Floats) -> float:
            return float(np.linalg.norm(self._prolongation.T @ (tangent.matrix @ values - tangent.rhs)))

        tangent = self._tangent(values)
        for _ in range(NEWTON_STEPS):
            step, length, before = self._solved(tangent) - values, 1.0, misfit(tangent, values)
            if np.linalg.norm(step) <= NEWTON_TOLERANCE * np.linalg.norm(values):
                return self._at(values + step)
            while not misfit(tangent := self._tangent(values + length * step), values + length * step) < before:
                length /= 2
                if length < SHORTEST_STEP:
                    raise SolverError("Newton's method stalled.")
            values = values + length * step
        raise SolverError(f"Newton's method did not converge in {NEWTON_STEPS} steps.")
