"""Splitting cells into positively oriented simplices that match across facets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import Block
from ridgepde.mesh.build.star_centres import star_centres
from ridgepde.mesh.shapes import FACETS

CHUNK = 20_000  # simplices whose coordinates stay in the cache together


@dataclass(frozen=True, eq=False)
class SplitCells:
    """The simplices of one block, in the order of their cells."""

    block: Block
    vertices: Ints  # (s, d + 1): rows of the points
    local: Ints  # (s, d + 1): the same as corners of the cell; one past the last corner is its centre
    parents: Ints  # (s,): rows of the block


def place(point: Floats) -> str:
    return "(" + ", ".join(f"{value + 0:.6g}" for value in point) + ")"


def signed_volumes(vertices: Floats) -> Floats:
    """Of simplices (..., d + 1, d)."""
    return determinants(vertices[..., 1:, :] - vertices[..., :1, :]) / (2 if vertices.shape[-1] == 2 else 6)


def determinants(matrices: Floats) -> Floats:
    """Of matrices (..., d, d), several times as fast as LAPACK is for such small ones."""
    m = np.moveaxis(matrices, (-2, -1), (0, 1))
    if len(m) == 2:
        return m[0, 0] * m[1, 1] - m[0, 1] * m[1, 0]
    return sum(m[0, i] * (m[1, i - 2] * m[2, i - 1] - m[1, i - 1] * m[2, i - 2]) for i in range(3))


def repeats(vertices: Ints) -> Mask:
    """Whether each row (..., k) names a vertex twice, as in a hexahedron that is collapsed into a wedge."""
    ordered = np.sort(vertices, axis=-1)
    return (ordered[..., 1:] == ordered[..., :-1]).any(axis=-1)


def facet_triangles(corners: Ints, facet: list[int]) -> Ints:
    """Local triangles (m, 1 or 2, 3) of a facet. A quadrilateral is cut from its lowest-numbered vertex, which is
    what makes the cells on its two sides agree."""
    if len(facet) == 3:
        return np.broadcast_to(facet, (len(corners), 1, 3))
    first = corners[:, facet].argmin(axis=1)
    return np.array(facet)[(first[:, None, None] + [[0, 1, 2], [0, 2, 3]]) % 4]


def facet_halves(corners: Ints, facet: list[int]) -> Ints:
    """The vertices (m, 2, 3) of a quadrilateral facet abcd's triangles: abc and acd."""
    return corners[np.arange(len(corners))[:, None, None], facet_triangles(corners, facet)]


def split(block: Block, points: Floats, rounding: float, least_share: float) -> tuple[SplitCells, Floats]:
    """The block's simplices, and `points` with any centres that they needed. A solid cell is split about its centre
    if otherwise a piece would have less than `least_share` of its volume."""
    corners, shape = block.corners, block.shape
    if shape.is_simplex:
        local, parents = np.tile(np.arange(shape.corners), (len(corners), 1)), np.arange(len(corners))
        vertices = corners.copy()
    else:
        if shape.kind == "quad":
            local, parents = _halves(corners, points)
        else:
            local, parents, corners, points = _cones(block, points, least_share)
        vertices = corners[parents[:, None], local]
        proper = ~repeats(vertices)
        local, parents, vertices = local[proper], parents[proper], vertices[proper]

    volumes, least = np.empty((2, len(vertices)))
    for start in range(0, len(vertices), CHUNK):
        chunk = slice(start, start + CHUNK)
        positions = points.take(vertices[chunk], axis=0)
        volumes[chunk] = signed_volumes(positions)
        extents = np.einsum("ijk->i", np.abs(positions[:, 1:] - positions[:, :1]))
        least[chunk] = rounding * extents ** (shape.dimension - 1) / 100
    totals = np.bincount(parents, volumes, len(corners))
    bad = totals == 0
    bad[parents[volumes * np.sign(totals)[parents] <= least]] = True
    if bad.any():
        fault = "flat" if shape.is_simplex else "flat, twisted or too distorted"
        raise InputError(
            f"the {shape.kind} cell at {place(points[block.corners[bad.argmax()]].mean(axis=0))} is {fault} "
            f"({bad.sum()} such cells). Remesh there, and export coordinates with full precision"
        )
    mirrored = volumes < 0
    for table in (vertices, local):
        table[mirrored, :2] = table[mirrored, 1::-1]
    return SplitCells(block, vertices, local, parents), points


def _halves(corners: Ints, points: Floats) -> tuple[Ints, Ints]:
    """Cut along the diagonal that gives the more even halves, which in a non-convex cell is the inner one."""
    options = np.array([[[0, 1, 2], [0, 2, 3]], [[1, 2, 3], [1, 3, 0]]])
    areas = signed_volumes(points[corners[:, options]])
    choice = np.abs(areas[..., 0] - areas[..., 1]).argmin(axis=1)
    return options[choice].reshape(-1, 3), np.repeat(np.arange(len(corners)), 2)


def _cones(block: Block, points: Floats, least_share: float) -> tuple[Ints, Ints, Ints, Floats]:
    """Join the lowest-numbered vertex, or failing that a new one at the centre, to the facets' triangles."""
    corners, shape = block.corners, block.shape
    triangles = np.concatenate([facet_triangles(corners, facet) for facet in FACETS[shape.kind]], axis=1)
    apexes = np.broadcast_to(corners.argmin(axis=1)[:, None, None], (*triangles.shape[:2], 1))
    local = np.concatenate([apexes, triangles], axis=2)
    vertices = corners[np.arange(len(corners))[:, None, None], local]
    kept = ~repeats(vertices)
    parents = np.nonzero(kept)[0]
    volumes = signed_volumes(points[vertices[kept]])
    totals = np.bincount(parents, volumes, len(corners))[parents]
    poor = np.unique(parents[volumes * totals < least_share * totals**2])

    local[poor, :, 0], kept[poor] = shape.corners, True
    centres = shape.weights(shape.nodes[: shape.corners].mean(axis=0)) @ points[block.nodes[poor]]
    if shape.order == 1 and len(poor):  # a curved cell's pieces follow its map, which fixes the centre
        centres = star_centres(shape.kind, points[corners[poor]], points[vertices[poor, :, 1:]], centres)
    numbers = np.zeros(len(corners), int)
    numbers[poor] = len(points) + np.arange(len(poor))
    return local[kept], np.nonzero(kept)[0], np.c_[corners, numbers], np.concatenate([points, centres])
