"""Quadrature on sides of cells, and the conditions and interfaces that the law puts on them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.law.conservation import Condition, ConservationLaw, Operator, Transmission
from ridgepde.studies.fem.grid import Grid
from ridgepde.studies.fem.reference import on_side, quadrature, reference_nodes, side_nodes, tabulated
from ridgepde.symbolic.program import Program

# Points move this share of the way into their cell, so that a node at a corner has the data of its side.
NUDGE = 1e-12


class Sides:
    """k sides, each given as cell * (d + 1) + side, with q points and f Lagrange nodes on each.

    The points are those of a quadrature, or else the nodes, which have no weights of use.
    """

    def __init__(self, grid: Grid, order: int, numbers: Ints, at_nodes: bool = False) -> None:
        dimension = grid.dimension
        self.numbers = numbers
        self.cells, self.sides = np.divmod(numbers, dimension + 1)
        points, weights = quadrature(dimension - 1, 2 * order + 2)
        if at_nodes:
            points, weights = reference_nodes(dimension - 1, order), np.ones(1)
        self.reference = [on_side(side, points) for side in range(dimension + 1)]
        self.basis = tabulated(order, points)[0]  # (q, f)
        self._local_nodes = side_nodes(dimension, order)[self.sides]

        self.x = np.empty((len(numbers), len(points), dimension))
        areas = np.empty_like(self.x)
        inward = np.r_[-np.ones((1, dimension)), np.eye(dimension)]  # the gradients of the barycentric coordinates
        for side, reference in enumerate(self.reference):
            rows = self.sides == side
            self.x[rows] = grid.positions(self.cells[rows], reference + NUDGE * (1 / (dimension + 1) - reference))
            jacobians = grid.jacobians(self.cells[rows], reference)
            areas[rows] = -inward[side] @ np.linalg.inv(jacobians) * np.abs(np.linalg.det(jacobians))[..., None]
        sizes = np.linalg.norm(areas, axis=2)
        self.normals, self.weights = areas / sizes[..., None], sizes * weights  # (k, q, d) outward, and (k, q)

    def nodes(self, cell_nodes: Ints) -> Ints:
        """The numbers (k, f) of the nodes on each side."""
        return cell_nodes[self.cells[:, None], self._local_nodes]

    def values(self, program: Program, state: Sequence[Floats] | None = None) -> Floats:
        """(k, q, *shape), from a state whose arrays start with (k, q)."""
        flat = state and [array.reshape(-1, *array.shape[2:]) for array in state]
        values = program(self.x.reshape(-1, self.x.shape[2]), self.normals.reshape(-1, self.x.shape[2]), flat)
        return values.reshape(*self.x.shape[:2], *program.shape)

    def moments(self, values: Floats) -> Floats:
        """The integrals (k, f, c) of values (k, q, c) against the basis."""
        return self.basis.T @ (self.weights[..., None] * values)


def side_conditions(law: ConservationLaw, grid: Grid) -> Ints:
    """The condition of every side (m * (d + 1),), or -1."""
    facets = grid.mesh_facets
    is_second = law.domain.mesh.facet_cells[facets, 0] != grid.parents[:, None]
    return np.where(facets >= 0, law.facet_condition[facets, is_second.astype(int)], -1).ravel()


def conditioned(law: ConservationLaw, grid: Grid) -> Iterator[tuple[Condition, Ints]]:
    conditions = side_conditions(law, grid)
    for index in np.unique(conditions[conditions >= 0]):
        yield law.conditions[index], np.flatnonzero(conditions == index)


def interfaces(law: ConservationLaw, grid: Grid) -> Iterator[tuple[tuple[Operator, Operator], Transmission, Ints]]:
    """Each pair (a, b) of materials that meet: their fluxes, the transmission from a to b, and the sides in a."""
    nothing = Program.of(np.zeros(law.components))
    materials = np.repeat(law.cell_material[grid.parents], grid.dimension + 1)
    across = grid.across.ravel()
    sides = np.flatnonzero((across >= 0) & (materials != materials[across]) & (side_conditions(law, grid) < 0))
    pairs = np.c_[materials[sides], materials[across[sides]]]
    for a, b in np.unique(pairs, axis=0).tolist():
        if (a, b) in law.transmissions or (a < b and (b, a) not in law.transmissions):
            transmission = law.transmissions.get((a, b), Transmission(nothing, nothing, Program.of(0)))
            yield (law.materials[a].flux, law.materials[b].flux), transmission, sides[(pairs == (a, b)).all(axis=1)]
