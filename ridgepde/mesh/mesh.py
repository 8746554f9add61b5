"""A conforming mesh of simplices, straight or curved, and its facets."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import product

import numpy as np

from ridgepde.arrays import Floats, Ints

BATCH = 2_000  # points whose monomials stay in the cache


@cache
def lattice(dimension: int, degree: int) -> Ints:
    """The multi-indices (nodes, d) of sum at most `degree`; over `degree`, the nodes of the reference simplex."""
    return np.array([index for index in product(range(degree + 1), repeat=dimension) if sum(index) <= degree])


@dataclass(frozen=True, eq=False)
class GeometryMap:
    """The polynomial maps that carry straight-sided cells onto curved ones, one row per curved cell.

    Everything is cut and subdivided while straight, and bent last, so that pieces keep the cell's shape.
    """

    degree: int
    origins: Floats  # (k, d): the first vertex
    inverses: Floats  # (k, d, d): reference coordinates are inverses @ (x - origins)
    monomials: Floats  # (k, nodes, d): the displacement's coefficients, for the powers in `lattice`

    @classmethod
    def through(cls, vertices: Floats, nodes: Floats, degree: int) -> GeometryMap:
        """From vertices (k, d + 1, d) and the true positions (k, nodes, d) of the points `lattice / degree`."""
        powers = lattice(vertices.shape[2], degree)
        reference = powers / degree
        edges = vertices[:, 1:] - vertices[:, :1]
        displacements = (nodes - vertices[:, :1]) - reference @ edges
        to_monomials = np.linalg.inv(np.prod(reference[:, None] ** powers, axis=2))
        inverses = np.linalg.inv(edges.swapaxes(1, 2))
        return cls(degree, vertices[:, 0].copy(), inverses, to_monomials @ displacements)

    def __call__(self, rows: Ints, points: Floats) -> tuple[Floats, Floats]:
        """The displacement (n, d) of straight-sided `points` (n, d), and the map's Jacobian (n, d, d)."""
        count, dimension = points.shape
        powers, found = lattice(dimension, self.degree), np.empty((count, dimension + 1, dimension))
        # A rule's points come in equal runs for each cell, and a run is one product of matrices.
        run = int(np.gcd.reduce(np.r_[np.flatnonzero(np.diff(rows)) + 1, count])) or 1
        step = run * max(BATCH // run, 1)
        for start in range(0, count, step):
            own, x = rows[start : start + step : run], points[start : start + step].reshape(-1, run, dimension)
            reference = np.moveaxis(self.inverses[own] @ (x - self.origins[own, None]).swapaxes(1, 2), 1, 0)
            table = np.ones((self.degree + 1, *reference.shape))
            for power in range(self.degree):
                np.multiply(table[power], reference, out=table[power + 1])
            values = reduce(np.multiply, (table[powers[:, axis], axis] for axis in range(dimension)))
            found[start : start + step] = (np.moveaxis(values, 0, 2) @ self._jets[own]).reshape(-1, *found.shape[1:])
        return found[:, 0], np.eye(dimension) + found[:, 1:]

    @cached_property
    def _jets(self) -> Floats:
        """The coefficients (k, nodes, (1 + d) d) of the displacement, and then of each component's gradient."""
        count, nodes, dimension = self.monomials.shape
        powers = lattice(dimension, self.degree)
        raised = powers + np.eye(dimension, dtype=int)[:, None]
        derivatives = (raised[:, :, None] == powers).all(axis=3) * powers.T[:, None]  # (axis, to, from)
        gradients = np.moveaxis(derivatives @ self.monomials[:, None], 1, 3) @ self.inverses[:, None]
        return np.concatenate([self.monomials, gradients.reshape(count, nodes, -1)], axis=2)


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles in the plane or tetrahedra in space, all positively oriented, with no unused points."""

    points: Floats  # (n, d)
    cells: Ints  # (m, d + 1)
    map_rows: Ints  # (m,): the cell's row in `geometry_map`, or -1 where it is straight
    geometry_map: GeometryMap | None = None

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @property
    def facets(self) -> Ints:
        """Sorted vertices (f, d) of each facet, in lexicographic order."""
        return self._topology[0]

    @property
    def facet_cells(self) -> Ints:
        """The cells (f, 2) beside each facet; the second is -1 on the boundary."""
        return self._topology[1]

    @property
    def cell_facets(self) -> Ints:
        """The facet (m, d + 1) opposite each vertex of each cell."""
        return self._topology[2]

    @cached_property
    def size(self) -> float:
        """The diagonal of the bounding box."""
        return float(np.linalg.norm(np.ptp(self.points, axis=0)))

    @cached_property
    def rounding(self) -> float:
        """Distances below this are rounding in the coordinates."""
        return 1e-14 * self.size + 2e-15 * float(np.abs(self.points).max())

    @cached_property
    def _topology(self) -> tuple[Ints, Ints, Ints]:
        width = self.dimension + 1
        opposite = [[j for j in range(width) if j != i] for i in range(width)]
        sides = np.sort(self.cells[:, opposite].reshape(-1, width - 1), axis=1).astype(np.int64)
        order = np.lexsort((*sides.T[:1:-1], sides[:, 0] * len(self.points) + sides[:, 1]))
        sides = sides[order]
        is_first = np.r_[True, (sides[1:] != sides[:-1]).any(axis=1)]
        numbers = np.cumsum(is_first) - 1
        facet_cells = np.full((numbers[-1] + 1, 2), -1)
        facet_cells[numbers, (~is_first).astype(int)] = order // width
        cell_facets = np.empty(len(order), int)
        cell_facets[order] = numbers
        return sides[is_first], facet_cells, cell_facets.reshape(-1, width)
