"""Layers of thin simplices along singular edges. Cuts are made in the straight cells, so the shape stays as it was."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

RATIO = 0.22  # of a layer's thickness to that of the next
LEAST_KINK = {False: np.cos(np.radians(4)), True: np.cos(np.radians(50))}  # curved cells: chords of a smooth wall kink


def keys(pairs):
    return pairs.min(axis=-1) << 32 | pairs.max(axis=-1)


def edges_of(simplices):
    return simplices[:, list(itertools.combinations(range(simplices.shape[1]), 2))]


def _by_side(simplices):
    """For each side of the simplices, the (simplex, vertex opposite) pairs that have it."""
    sides = {}
    for number, vertices in enumerate(np.sort(simplices, axis=1).tolist()):
        for k, opposite in enumerate(vertices):
            sides.setdefault((*vertices[:k], *vertices[k + 1 :]), []).append((number, opposite))
    return sides


def singular_ridges(cells):
    """Edges (in 2D, vertices) where a wall is re-entrant, an interface bends, or a tag or material changes."""
    tags = dict(zip(map(tuple, np.sort(cells.facets, axis=1).tolist()), cells.tags, strict=True))
    walls, labels, inner = [], [], []
    for side, owners in _by_side(cells.vertices).items():
        regions = sorted((cells.regions[cell], opposite) for cell, opposite in owners)
        if len(owners) == 1 or regions[0][0] != regions[1][0]:
            walls.append(side)
            labels.append((tags.get(side), *(name for name, _ in regions)))
            inner.append(regions[0][1])
    corners = cells.points[np.array(walls)]
    spans = corners[:, 1:] - corners[:, :1]
    normals = np.cross(spans[:, 0], spans[:, 1]) if cells.dimension == 3 else spans[:, 0, ::-1] * [1, -1]
    normals *= np.sign(((corners[:, 0] - cells.points[inner]) * normals).sum(axis=1))[:, None]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)

    def is_singular(ridge, owners):
        (a, _), (b, opposite) = owners[:2]
        if len(owners) > 2 or labels[a] != labels[b]:
            return True
        is_reentrant = normals[a] @ (cells.points[opposite] - cells.points[ridge[0]]) > 0
        return normals[a] @ normals[b] < LEAST_KINK[cells.is_curved] and (is_reentrant or len(labels[a]) > 2)

    ridges = [ridge for ridge, owners in _by_side(np.array(walls)).items() if is_singular(ridge, owners)]
    return np.array(ridges, dtype=np.int64).reshape(-1, cells.dimension - 1)


def _split(simplices, cut_keys, ranks, first_point):
    """The pieces and the origin of each. Every simplex cuts its edges in one order, so that neighbours agree."""
    origins, local = np.arange(len(simplices)), edges_of(np.arange(simplices.shape[1])[None])[0]
    while len(local):
        own = keys(edges_of(simplices))
        found = np.searchsorted(cut_keys, own).clip(max=len(cut_keys) - 1)
        rank = np.where(cut_keys[found] == own, ranks[found], -1)
        (rows,) = np.nonzero(rank.max(axis=1) >= 0)
        if not len(rows):
            break
        edge = rank[rows].argmax(axis=1)
        simplices, others, new = simplices.copy(), simplices[rows], first_point + found[rows, edge]
        simplices[rows, local[edge, 0]] = others[np.arange(len(rows)), local[edge, 1]] = new
        simplices, origins = np.r_[simplices, others], np.r_[origins, origins[rows]]
    return simplices, origins


@dataclass
class Graded:
    points: np.ndarray
    simplices: np.ndarray
    parents: np.ndarray  # the cell of the given mesh that holds each
    facets: np.ndarray
    tags: np.ndarray
    ridges: np.ndarray

    @classmethod
    def of(cls, cells):
        parents = np.arange(len(cells.nodes))
        return cls(cells.points, cells.vertices, parents, cells.facets, cells.tags, singular_ridges(cells))

    def edges(self):
        """Their keys in rising order, and their ends."""
        unique = np.unique(keys(edges_of(self.simplices)))
        return unique, np.c_[unique >> 32, unique & 0xFFFFFFFF]

    def cut(self, ends, fractions):
        if not len(ends):
            return self
        a, b = self.points[ends.T]
        plan = keys(ends), np.linalg.norm(b - a, axis=1).argsort(kind="stable").argsort(), len(self.points)
        (simplices, cell), (facets, facet) = _split(self.simplices, *plan), _split(self.facets, *plan)
        return replace(
            self,
            points=np.r_[self.points, a + fractions[:, None] * (b - a)],
            simplices=simplices,
            parents=self.parents[cell],
            facets=facets,
            tags=self.tags[facet],
            ridges=_split(self.ridges, *plan)[0],
        )

    def halved(self, vertices):
        """With every edge at these vertices cut in two."""
        ends = self.edges()[1]
        ends = ends[np.isin(ends, vertices).any(axis=1)]
        return self.cut(ends, np.full(len(ends), 0.5))

    def layered(self, vertices):
        """With one more layer around these vertices and the ridges between them."""
        unique, ends = self.edges()
        is_marked = np.isin(ends, vertices)
        is_ridge = np.isin(unique, keys(edges_of(self.ridges))) if self.ridges.shape[1] > 1 else False
        bridges = ends[is_marked.all(axis=1) & ~np.asarray(is_ridge)]
        mesh = self.cut(bridges, np.full(len(bridges), 0.5))
        ends = mesh.edges()[1]
        ends = ends[np.isin(ends, vertices).sum(axis=1) == 1]
        return mesh.cut(ends, np.where(np.isin(ends[:, 0], vertices), RATIO, 1 - RATIO))
