"""Uniform refinements of a domain's mesh, which remember the cell and the facet that each piece came from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations_with_replacement

import basix
import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.mesh import Mesh
from ridgepde.studies.fem.reference import CELL_TYPES, reference_nodes, tabulated

# A child's vertices as midpoints of pairs of its parent's. In this order (Bey, 1995) tetrahedra never degenerate.
_CHILDREN = {
    2: ("00 01 02", "01 11 12", "02 12 22", "01 02 12"),
    3: (
        *("00 01 02 03", "01 11 12 13", "02 12 22 23", "03 13 23 33"),
        *("01 02 03 13", "01 02 12 13", "02 03 13 23", "02 12 13 23"),
    ),
}


@dataclass(frozen=True, eq=False)
class Grid:
    """Each cell lists its vertices in rising order, so two cells number a shared facet's points alike."""

    points: Floats  # (n, d), before bending
    cells: Ints  # (m, d + 1)
    parents: Ints  # (m,): the cell of the mesh
    mesh_facets: Ints  # (m, d + 1): the mesh's facet under the side opposite each vertex, or -1
    across: Ints  # (m, d + 1): the side beyond, as cell * (d + 1) + side, or -1
    nodes: Floats  # (m, g, d): the true positions of the Lagrange nodes of `degree`
    degree: int  # of the geometry: 2 if any cell is curved

    @classmethod
    def refining(cls, mesh: Mesh, levels: int) -> Grid:
        """Halve every edge `levels` times."""
        points, cells, facets = mesh.points, mesh.cells, mesh.cell_facets
        for _ in range(levels):
            points, cells, facets = halved(points, cells, facets)
        parents = np.repeat(np.arange(len(mesh.cells)), 2 ** (mesh.dimension * levels))
        order = np.argsort(cells, axis=1)
        cells, facets = np.take_along_axis(cells, order, 1), np.take_along_axis(facets, order, 1)
        across = _across(cells)
        if mesh.geometry_map is None:
            return cls(points, cells, parents, facets, across, points[cells], 1)
        nodes = tabulated(1, reference_nodes(mesh.dimension, 2))[0] @ points[cells]
        rows = mesh.map_rows[parents]
        curved = nodes[rows >= 0]
        shifts = mesh.geometry_map(np.repeat(rows[rows >= 0], nodes.shape[1]), curved.reshape(-1, mesh.dimension))[0]
        nodes[rows >= 0] = curved + shifts.reshape(curved.shape)
        return cls(points, cells, parents, facets, across, nodes, 2)

    def cut(self, labels: Ints) -> Grid:
        """The grid in which cells share no vertices if their parents differ in `labels`."""
        count = int(labels.max()) + 1
        copies, cells = np.unique(self.cells * count + labels[self.parents, None], return_inverse=True)
        return replace(self, points=self.points[copies // count], cells=cells)

    @cached_property
    def nudge(self) -> float:
        """Points of a side move this far into their cell, so that data on a slit are those of the right face."""
        return 64 * float(np.spacing(np.abs(self.points).max()))

    @cached_property
    def heights(self) -> Floats:
        """The least height (m,) of each cell, before bending."""
        slopes = np.linalg.inv(self.points[self.cells[:, 1:]] - self.points[self.cells[:, :1]])
        return 1 / np.maximum(np.linalg.norm(slopes, axis=1).max(axis=1), np.linalg.norm(slopes.sum(axis=2), axis=1))

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    def numbered_nodes(self) -> tuple[Floats, Ints]:
        """The nodes (n, d), and each cell's (m, g). The vertices keep their numbers, and the edges' nodes follow."""
        if self.degree == 1:
            return self.points, self.cells
        ends = self.cells[:, basix.topology(CELL_TYPES[self.dimension])[1]].astype(np.int64)
        edges = np.unique(ends[..., 0] * len(self.points) + ends[..., 1], return_inverse=True)[1]
        cells = np.c_[self.cells, len(self.points) + edges]
        points = np.empty((cells.max() + 1, self.dimension))
        points[cells] = self.nodes
        return points, cells

    def positions(self, cells: Ints | slice, reference: Floats) -> Floats:
        """The images (k, q, d) of reference points (q, d)."""
        return tabulated(self.degree, reference)[0] @ self.nodes[cells]

    def jacobians(self, cells: Ints | slice, reference: Floats) -> Floats:
        """The derivatives (k, q, d, d) of that map; q is 1 where they are constant."""
        slopes = tabulated(self.degree, reference[:1] if self.degree == 1 else reference)[1:]
        nodes = self.nodes[cells]
        return np.einsum("jqg,kgi->kqij", slopes, nodes - nodes[:, :1], optimize=True)


def halved(points: Floats, cells: Ints, facets: Ints) -> tuple[Floats, Ints, Ints]:
    """Split each cell into 2^d consecutive ones. `facets` (m, d + 1) labels sides; the new inner ones get -1."""
    pairs, children, sides = _subdivision(points.shape[1])
    ends = np.sort(cells[:, pairs], axis=2).astype(np.int64)
    codes, numbers = np.unique(ends[..., 0] * len(points) + ends[..., 1], return_inverse=True)
    midpoints = (points[codes // len(points)] + points[codes % len(points)]) / 2
    inherited = np.where(sides >= 0, facets[:, sides], -1)
    return midpoints, numbers[:, children].reshape(-1, cells.shape[1]), inherited.reshape(-1, cells.shape[1])


@cache
def _subdivision(dimension: int) -> tuple[Ints, Ints, Ints]:
    """The pairs of vertices; each child's vertices among them; and the parent's side under each child's, or -1."""
    corners = range(dimension + 1)
    pairs = list(combinations_with_replacement(corners, 2))
    children = [[pairs.index((int(pair[0]), int(pair[1]))) for pair in child.split()] for child in _CHILDREN[dimension]]

    def side_under(child: list[int], vertex: int) -> int:
        touched = {corner for other in child if other != vertex for corner in pairs[other]}
        return next((corner for corner in corners if corner not in touched), -1)

    sides = [[side_under(child, vertex) for vertex in child] for child in children]
    return np.array(pairs), np.array(children), np.array(sides)


def _across(cells: Ints) -> Ints:
    width = cells.shape[1]
    sides = np.stack([np.delete(cells, side, axis=1) for side in range(width)], axis=1).reshape(-1, width - 1)
    order = np.lexsort(sides.T)
    is_pair = (sides[order[1:]] == sides[order[:-1]]).all(axis=1)
    first, second = order[:-1][is_pair], order[1:][is_pair]
    across = np.full(len(sides), -1)
    across[first], across[second] = second, first
    return across.reshape(cells.shape)
