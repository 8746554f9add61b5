"""Polynomial displacements that carry straight edges and facets onto curved walls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.mesh.mesh import GeometryMap, Mesh, lattice
from ridgepde.mesh.rows import find_rows

# From points (n, q, d) beside each of n edges or facets to points on the wall that it stands for.
Projection = Callable[[Floats], Floats]
# An edge or a facet that would move by less than this share of its length is straight.
UNBENT = 1e-8


@dataclass(eq=False)
class Bulges:
    """Each term belongs to a vertex, an edge or a triangle, and vanishes on every facet that does not hold that.

    So the cells agree on their common facets, as with hierarchical finite elements.
    """

    points: Floats
    degree: int
    layers: list[tuple[Ints, Floats]] = field(default_factory=list)  # sorted vertices (n, k), and terms (n, modes, d)

    def fit(self, simplices: Ints, project: Projection) -> None:
        """Carry these edges, or these triangles once their edges are in place, onto their walls."""
        nodes = _inner_nodes(simplices.shape[1], self.degree)
        if not len(simplices) or not len(nodes):
            return
        x = self.positions(simplices, nodes)
        moves = project(x) - x
        is_bent = np.abs(moves).max(axis=(1, 2)) > UNBENT * longest_edges(self.points[simplices])
        self.layers.append((simplices[is_bent], np.linalg.inv(_modes(nodes, self.degree)) @ moves[is_bent]))

    def positions(self, simplices: Ints, barycentric: Floats) -> Floats:
        """Where the points (q, k) of each simplex (n, k) lie: (n, q, d)."""
        x = barycentric @ self.points[simplices]
        for owners, terms in self.layers:
            for local in map(list, permutations(range(simplices.shape[1]), owners.shape[1])):
                rising = np.flatnonzero((np.diff(simplices[:, local]) > 0).all(axis=1))
                rows = find_rows(owners, simplices[rising][:, local])
                modes = _modes(barycentric[:, local], self.degree)[:, : terms.shape[1]]
                x[rising[rows >= 0]] += modes @ terms[rows[rows >= 0]]
        return x

    def gaps_of(self, facets: Ints, checks: Sequence[tuple[Ints, Projection]]) -> Floats:
        """The largest distance (n,) of each bent facet, or of its edges, from the walls of those in `checks`."""
        gaps = np.zeros(len(facets))
        for simplices, project in checks:
            x = self.positions(simplices, _samples(simplices.shape[1], self.degree))
            found = np.r_[np.linalg.norm(project(x) - x, axis=2).max(axis=1), 0]
            rows = find_rows(simplices, _parts(facets, simplices.shape[1]).reshape(-1, simplices.shape[1]))
            gaps = np.maximum(gaps, found[rows].reshape(len(facets), -1).max(axis=1))
        return gaps

    def flatten(self, cells: Ints, factor: float) -> None:
        """Scale every term that bends these cells (n, d + 1)."""
        for owners, terms in self.layers:
            terms[find_rows(_parts(cells, owners.shape[1]).reshape(-1, owners.shape[1]), owners) >= 0] *= factor

    def bent(self, cells: Ints) -> Mesh:
        is_bent: Mask = np.zeros(len(cells), bool)
        for owners, _ in self.layers:
            parts = _parts(cells, owners.shape[1])
            is_bent |= (find_rows(owners, parts.reshape(-1, owners.shape[1])) >= 0).reshape(len(cells), -1).any(axis=1)
        if not is_bent.any():
            return Mesh(self.points, cells, np.full(len(cells), -1))
        nodes = self.positions(cells[is_bent], barycentric_lattice(cells.shape[1], self.degree))
        geometry_map = GeometryMap.through(self.points[cells[is_bent]], nodes, self.degree)
        return Mesh(self.points, cells, np.where(is_bent, np.cumsum(is_bent) - 1, -1), geometry_map)


def barycentric_lattice(corners: int, steps: int) -> Floats:
    indices = lattice(corners - 1, steps)
    return np.c_[steps - indices.sum(axis=1), indices] / steps


def longest_edges(vertices: Floats) -> Floats:
    """Of segments or triangles (n, k, d)."""
    return np.linalg.norm(vertices - np.roll(vertices, 1, axis=1), axis=2).max(axis=1, initial=0)


def edges_of(simplices: Ints) -> Ints:
    """The sorted vertices (n, edges, 2) of each one's edges."""
    return _parts(simplices, 2)


def _parts(simplices: Ints, size: int) -> Ints:
    local = [each for each in permutations(range(simplices.shape[1]), size) if list(each) == sorted(each)]
    return np.sort(simplices[:, local], axis=2)


def _modes(barycentric: Floats, degree: int) -> Floats:
    """The values (q, modes) of a vertex's, an edge's or a triangle's own functions, at its coordinates (q, k)."""
    bubble, corners = barycentric.prod(axis=1, keepdims=True), barycentric.shape[1]
    if corners == 1:
        return bubble
    slants = barycentric[:, 1:] - barycentric[:, :1]
    return bubble * (slants[:, None] ** lattice(corners - 1, degree - corners)).prod(axis=2)


@cache
def _inner_nodes(corners: int, degree: int) -> Floats:
    nodes = barycentric_lattice(corners, degree)
    # Crowded toward the ends like Chebyshev's points, they keep the error even.
    nodes = 1 - np.cos(np.pi * nodes[(nodes > 0).all(axis=1)])
    return nodes / nodes.sum(axis=1, keepdims=True)


@cache
def _samples(corners: int, degree: int) -> Floats:
    along = (1 - np.cos(np.pi * (np.arange(degree) + 0.5) / degree)) / 2
    if corners == 2:
        return np.c_[1 - along, along]
    rows = [
        (1, 1, 1),
        (4, 1, 1),
        (1, 4, 1),
        (1, 1, 4),
        (2, 1, 0),
        (0, 2, 1),
        (1, 0, 2),
        (5, 5, 1),
        (1, 5, 5),
        (5, 1, 5),
    ]
    return np.array(rows) / np.sum(rows, axis=1, keepdims=True)
