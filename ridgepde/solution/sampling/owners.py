"""The piece of a solid that holds each of very many points whose cells are known, in a compiled loop."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.compiled import kernel
from ridgepde.patches.simplicial.patch import bent
from ridgepde.solution.pieces import Piecewise

# A point moves this share of the way to the centre of its cell, which picks its side of an interface or a slit.
INSET = 1e-6
# Slivers thinner than this share of the domain may be missing from the pieces.
SLACK = 1e-7


class Owners:
    def __init__(self, field: Piecewise) -> None:
        self._field, self._simplices = field, np.concatenate([piece.simplices for piece in field.pieces])

    def __call__(self, straight: Floats, cells: Ints) -> Ints:
        """For points (n, 3) as they lie before their `cells` (n,) are bent."""
        mesh = self._field.domain.mesh
        points = straight + INSET * (mesh.points[mesh.cells[cells]].mean(axis=1) - straight)
        lower, count = mesh.points.min(axis=0), int(1.5 * np.cbrt(len(points))) + 1
        scale = count / np.ptp(mesh.points, axis=0)
        bins = ((points - lower) * scale).astype(int).clip(0, count - 1) @ [count**2, count, 1]
        order = bins.argsort()
        starts = np.searchsorted(bins[order], np.arange(count**3 + 1))
        found = np.empty(len(points), int)
        found[order] = _deepest(self._simplices, points[order], starts, lower, scale, count, SLACK * mesh.size)
        if (is_lost := found < 0).any():
            found[is_lost] = self._field.locator(bent(mesh, cells[is_lost], points[is_lost]))
        return self._field.owners[found]


@kernel("f2 F2")
def _inward_normals(v: Floats, normals: Floats) -> None:
    """Of the faces through the vertices f, f + 1 and f + 2."""
    for f in range(4):
        g, h, opposite = (f + 1) % 4, (f + 2) % 4, (f + 3) % 4
        height = length = 0.0
        for a in range(3):
            b, c = (a + 1) % 3, (a + 2) % 3
            normals[f, a] = (v[g, b] - v[f, b]) * (v[h, c] - v[f, c]) - (v[g, c] - v[f, c]) * (v[h, b] - v[f, b])
            height += normals[f, a] * (v[opposite, a] - v[f, a])
            length += normals[f, a] ** 2
        for a in range(3):
            normals[f, a] /= np.sign(height) * np.sqrt(length)


@kernel("f3 F2 I1 f1 f1 i f")
def _deepest(
    simplices: Floats, points: Floats, starts: Ints, lower: Floats, scale: Floats, count: int, slack: float
) -> Ints:
    """The tetrahedron that each point is deepest in. The points are sorted by their bins, of which there are count³."""
    found, depths = np.full(len(points), -1), np.full(len(points), -np.inf)
    box, bins, normals = np.empty((2, 3)), np.empty((2, 3), np.int64), np.empty((4, 3))
    for k in range(len(simplices)):
        v, has_normals = simplices[k], False
        for a in range(3):
            box[0, a] = min(v[0, a], v[1, a], v[2, a], v[3, a]) - slack
            box[1, a] = max(v[0, a], v[1, a], v[2, a], v[3, a]) + slack
            for end in range(2):
                bins[end, a] = min(max(int((box[end, a] - lower[a]) * scale[a]), 0), count - 1)
        for i in range(bins[0, 0], bins[1, 0] + 1):
            for j in range(bins[0, 1], bins[1, 1] + 1):
                row = (i * count + j) * count
                for p in range(starts[row + bins[0, 2]], starts[row + bins[1, 2] + 1]):
                    x, y, z = points[p, 0], points[p, 1], points[p, 2]
                    if not (box[0, 0] <= x <= box[1, 0] and box[0, 1] <= y <= box[1, 1]):
                        continue
                    if not has_normals:
                        _inward_normals(v, normals)
                        has_normals = True
                    depth = np.inf
                    for f in range(4):
                        height = normals[f, 0] * (x - v[f, 0]) + normals[f, 1] * (y - v[f, 1])
                        height += normals[f, 2] * (z - v[f, 2])
                        depth = min(depth, height) if height == height else -np.inf  # NaN if it is flat
                    if depth > depths[p]:
                        found[p], depths[p] = k, depth
    return found
