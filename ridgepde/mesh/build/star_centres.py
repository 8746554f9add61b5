"""A point that sees all the facets of a distorted solid cell from inside, where its centre does not."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.mesh.shapes import FACETS

CLEAR = 0.05  # a centre stays if its distance from each plane is this share of the mean distance
AT_ONCE = 200  # cells in one linear program


def star_centres(kind: str, corners: Floats, triangles: Floats, centres: Floats) -> Floats:
    """The star centres (m, 3) for cells with `corners` (m, k, 3), whose facets are cut into `triangles` (m, t, 3, 3).

    A point sees a warped facet if it sees the triangles at its four corners. Failing that, it may still see the two
    that the facet is cut into, which is enough inside a region, where facets stay flat.
    """
    around = [np.roll(facet, -turn)[:3] for facet in FACETS[kind] for turn in range(1 if len(facet) == 3 else 4)]
    sizes = np.ptp(corners, axis=1).max(axis=1)[:, None] + 1e-300
    scaled = [(each - centres[:, None, None]) / sizes[:, None, None] for each in (corners[:, around], triangles)]
    normals, heights = _planes(scaled[0])
    hidden = np.flatnonzero((heights < CLEAR * heights.mean(axis=1, keepdims=True)).any(axis=1, where=heights != 0))
    moved = centres.copy()
    for start in range(0, len(hidden), AT_ONCE):
        cells = hidden[start : start + AT_ONCE]
        shifts, margins = _deepest(normals[cells], heights[cells])
        if (blind := margins <= 0).any():
            shifts[blind], margins[blind] = _deepest(*_planes(scaled[1][cells[blind]]))
        moved[cells] += shifts * sizes[cells]
        if (margins <= 0).any():  # the mesh will be refused
            break
    return moved


def _planes(triangles: Floats) -> tuple[Floats, Floats]:
    """Outward normals (m, t, 3) and heights (m, t) above the origin, both times twice the triangles' areas."""
    a, b, c = np.moveaxis(triangles, 2, 0)
    normals = np.cross(b - a, c - a)
    heights = (normals * a).sum(axis=2)
    signs = np.sign(heights.sum(axis=1, keepdims=True))
    return normals * signs[..., None], heights * signs


def _deepest(normals: Floats, heights: Floats) -> tuple[Floats, Floats]:
    """For each cell, the point (m, 3) whose least distance (m,) inside the planes is largest."""
    from scipy.optimize import linprog
    from scipy.sparse import bsr_array

    rows = np.concatenate([normals, np.linalg.norm(normals, axis=2, keepdims=True)], axis=2)
    blocks = bsr_array((rows, np.arange(len(rows)), np.arange(len(rows) + 1)))
    best = linprog(np.tile([0, 0, 0, -1], len(rows)), blocks, heights.ravel(), bounds=(-1, 1)).x
    best = np.zeros((len(rows), 4)) if best is None else best.reshape(-1, 4)
    return best[:, :3], best[:, 3]
