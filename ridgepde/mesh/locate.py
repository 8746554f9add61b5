"""Finding the simplex that holds each point, through a tree of bounding boxes."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.mesh.mesh import Bend, Mesh, lattice

# A point this near to the domain, relative to its size, is in it: users type coordinates to about ten digits.
SLACK = 1e-9
# Second-order cells only approximate the curve that users have in mind; allow this share of a cell's bulge.
CURVED_SLACK = 0.02
BATCH = 50_000


class Locator:
    """For simplices (n, d + 1, d) that are bent by `rows` of `bend` (-1: straight)."""

    def __init__(self, simplices: Floats, rows: Ints, bend: Bend | None, rounding: float) -> None:
        from scipy.spatial import cKDTree

        self._simplices, self._rows, self._bend = simplices, rows, bend
        dimension = simplices.shape[2]
        lower, upper = simplices.min(axis=1), simplices.max(axis=1)
        self._slack = np.full(len(rows), rounding + SLACK * np.linalg.norm(upper.max(axis=0) - lower.min(axis=0)))
        margins = self._slack.copy()
        if bend is not None and (curved := np.flatnonzero(rows >= 0)).size:
            nodes = lattice(dimension, 3) / 3
            probes = simplices[curved, :1] + nodes @ (simplices[curved, 1:] - simplices[curved, :1])
            shifts = bend(np.repeat(rows[curved], len(nodes)), probes.reshape(-1, dimension))[0]
            bulges = np.linalg.norm(shifts, axis=1).reshape(len(curved), -1).max(axis=1)
            self._slack[curved] += CURVED_SLACK * bulges
            margins[curved] += 1.5 * bulges
        self._order = cKDTree(lower + upper, leafsize=1).indices
        boxes = np.full((1 << max(len(rows) - 1, 1).bit_length(), 2 * dimension), np.inf)
        boxes[: len(rows)] = (np.hstack([lower, -upper]) - margins[:, None])[self._order]
        self._levels = [boxes]
        while len(boxes) > 2:
            boxes = np.minimum(boxes[::2], boxes[1::2])
            self._levels.insert(0, boxes)

    def candidates(self, points: Floats) -> tuple[Ints, Ints]:
        """Every pair of a point and a simplex that holds it; for each point, the one it is deepest in comes first."""
        found = [self._batch(points[start : start + BATCH], start) for start in range(0, max(len(points), 1), BATCH)]
        return np.concatenate([pair[0] for pair in found]), np.concatenate([pair[1] for pair in found])

    def __call__(self, points: Floats, allowed: Mask | None = None) -> Ints:
        """A simplex (n,) that holds each point, among those `allowed`, or -1."""
        which, simplices = self.candidates(points)
        if allowed is not None:
            which, simplices = which[allowed[simplices]], simplices[allowed[simplices]]
        found = np.full(len(points), -1)
        first = np.flatnonzero(np.diff(which, prepend=-1))
        found[which[first]] = simplices[first]
        return found

    def _batch(self, points: Floats, start: int) -> tuple[Ints, Ints]:
        mirrored = np.hstack([points, -points])
        which, nodes = np.arange(len(points)), np.zeros(len(points), int)
        for boxes in self._levels:
            which, nodes = np.repeat(which, 2), (2 * nodes[:, None] + [0, 1]).ravel()
            inside = (boxes[nodes] <= mirrored[which]).all(axis=1) & np.isfinite(boxes[nodes, 0])
            which, nodes = which[inside], nodes[inside]
        simplices = self._order[nodes]
        depths = self._depths(points[which], simplices)
        order = np.lexsort((-depths, which))
        order = order[depths[order] >= -self._slack[simplices[order]]]
        return start + which[order], simplices[order]

    def _depths(self, points: Floats, simplices: Ints) -> Floats:
        """How far each point lies within its simplex: negative outside."""
        vertices = self._simplices[simplices]
        misses = np.zeros(len(points))
        if self._bend is not None and (curved := np.flatnonzero(self._rows[simplices] >= 0)).size:
            rows, targets = self._rows[simplices[curved]], points[curved]
            straight = vertices[curved].mean(axis=1)
            for _ in range(8):
                shifts, jacobians = self._bend(rows, straight)
                gaps = targets - straight - shifts
                jacobians[np.abs(np.linalg.det(jacobians)) < 1e-3] = np.eye(points.shape[1])
                straight = straight + np.linalg.solve(jacobians, gaps[:, :, None])[:, :, 0]
            points = points.copy()
            points[curved], misses[curved] = straight, np.linalg.norm(gaps, axis=1)
        distinct, index = np.unique(simplices, return_inverse=True)
        slopes = np.linalg.pinv(self._simplices[distinct, 1:] - self._simplices[distinct, :1], rtol=1e-18)
        slopes = np.concatenate([-slopes.sum(axis=2, keepdims=True), slopes], axis=2)
        barycentric = np.einsum("ni,nik->nk", points - vertices[:, 0], slopes[index])
        barycentric[:, 0] += 1
        return (barycentric / np.linalg.norm(slopes, axis=1)[index]).min(axis=1) - misses


_LOCATORS: WeakKeyDictionary[Mesh, Locator] = WeakKeyDictionary()


def locator_of(mesh: Mesh) -> Locator:
    if mesh not in _LOCATORS:
        _LOCATORS[mesh] = Locator(mesh.points[mesh.cells], mesh.bend_rows, mesh.bend, mesh.rounding)
    return _LOCATORS[mesh]


def cells_at(mesh: Mesh, points: Floats) -> Ints:
    """A cell (n,) that holds each point, boundary included, or -1 outside."""
    return locator_of(mesh)(np.asarray(points, float))
