"""Finding the simplex that holds each point, through a tree of bounding boxes."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.mesh.boxes import BoxTree
from ridgepde.mesh.mesh import GeometryMap, Mesh, lattice

# A point this near to the domain, relative to its size, is in it: users type coordinates to about ten digits.
SLACK = 1e-9
# Second-order cells only approximate the curve that users have in mind; allow this share of a cell's bulge.
CURVED_SLACK = 0.02


class Locator:
    """For simplices (n, d + 1, d) that are bent by `rows` of `geometry_map` (-1: straight)."""

    def __init__(self, simplices: Floats, rows: Ints, geometry_map: GeometryMap | None, rounding: float) -> None:
        self._simplices, self._rows, self._geometry_map = simplices, rows, geometry_map
        dimension = simplices.shape[2]
        lower, upper = simplices.min(axis=1), simplices.max(axis=1)
        self._slack = np.full(len(rows), rounding + SLACK * np.linalg.norm(upper.max(axis=0) - lower.min(axis=0)))
        self._margins = margins = self._slack.copy()
        if geometry_map is not None and (curved := np.flatnonzero(rows >= 0)).size:
            nodes = lattice(dimension, 3) / 3
            probes = simplices[curved, :1] + nodes @ (simplices[curved, 1:] - simplices[curved, :1])
            shifts = geometry_map(np.repeat(rows[curved], len(nodes)), probes.reshape(-1, dimension))[0]
            bulges = np.linalg.norm(shifts, axis=1).reshape(len(curved), -1).max(axis=1)
            self._slack[curved] += CURVED_SLACK * bulges
            margins[curved] += 1.5 * bulges
        self._tree = BoxTree(np.array([lower.T - margins, upper.T + margins]))

    def candidates(self, points: Floats) -> tuple[Ints, Ints]:
        """Every pair of a point and a simplex that holds it; for each point, the one it is deepest in comes first."""
        batches = [
            (*pairs, self._depths(points[pairs[0]], pairs[1])) for pairs in self._tree.meeting(np.array([points.T] * 2))
        ]
        which, simplices, depths = map(np.concatenate, zip(*batches, strict=True))
        order = np.lexsort((simplices, -depths, which))
        order = order[depths[order] >= -self._slack[simplices[order]]]
        return which[order], simplices[order]

    def __call__(self, points: Floats, allowed: Mask | None = None) -> Ints:
        """A simplex (n,) that holds each point, among those `allowed`, or -1."""
        which, simplices = self.candidates(points)
        if allowed is not None:
            which, simplices = which[allowed[simplices]], simplices[allowed[simplices]]
        found = np.full(len(points), -1)
        first = np.flatnonzero(np.diff(which, prepend=-1))
        found[which[first]] = simplices[first]
        return found

    def _depths(self, points: Floats, simplices: Ints) -> Floats:
        """How far each point lies within its simplex: negative outside."""
        vertices = self._simplices[simplices]
        distinct, index = np.unique(simplices, return_inverse=True)
        edges = self._simplices[distinct, 1:] - self._simplices[distinct, :1]
        try:
            slopes = np.linalg.inv(edges)
        except np.linalg.LinAlgError:  # a cut has left one flat
            slopes = np.linalg.pinv(edges, rtol=1e-18)
        slopes = np.concatenate([-slopes.sum(axis=2, keepdims=True), slopes], axis=2)

        def depths_of(x: Floats, which: Ints | slice) -> Floats:
            barycentric = np.einsum("ni,nik->nk", x - vertices[which, 0], slopes[index[which]])
            barycentric[:, 0] += 1
            return (barycentric / np.linalg.norm(slopes, axis=1)[index[which]]).min(axis=1)

        depths = depths_of(points, slice(None))
        # Bending moves a simplex by less than its margin, so most candidates need no Newton step.
        curved = np.flatnonzero((self._rows[simplices] >= 0) & (depths >= -self._margins[simplices]))
        if self._geometry_map is not None and curved.size:
            rows, targets = self._rows[simplices[curved]], points[curved]
            straight = vertices[curved].mean(axis=1)
            for _ in range(8):
                shifts, jacobians = self._geometry_map(rows, straight)
                gaps = targets - straight - shifts
                jacobians[np.abs(np.linalg.det(jacobians)) < 1e-3] = np.eye(points.shape[1])
                straight = straight + np.linalg.solve(jacobians, gaps[:, :, None])[:, :, 0]
                if np.abs(gaps).max() < 1e-4 * self._slack.min():
                    break
            depths[curved] = depths_of(straight, curved) - np.linalg.norm(gaps, axis=1)
        return depths


_LOCATORS: WeakKeyDictionary[Mesh, Locator] = WeakKeyDictionary()


def locator_of(mesh: Mesh) -> Locator:
    if mesh not in _LOCATORS:
        _LOCATORS[mesh] = Locator(mesh.points[mesh.cells], mesh.map_rows, mesh.geometry_map, mesh.rounding)
    return _LOCATORS[mesh]


def cells_at(mesh: Mesh, points: Floats) -> Ints:
    """A cell (n,) that holds each point, boundary included, or -1 outside."""
    return locator_of(mesh)(np.asarray(points, float))
