"""Meshes of boxes and polygons."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build.triangulation import place, signed_volumes
from ridgepde.mesh.groups import Group
from ridgepde.mesh.mesh import Mesh
from ridgepde.mesh.rows import find_rows

# Corner i of a box is at the upper end of axis a if bit a of i is set.
BOX_CELLS = {
    2: [[0, 1, 3], [0, 3, 2]],
    3: [[0, 1, 2, 4], [3, 2, 1, 7], [5, 1, 4, 7], [6, 4, 2, 7], [1, 2, 4, 7]],
}
MAX_VERTICES = 20_000  # a jagged polygon of this many takes a second to triangulate


def box(lower: ArrayLike, upper: ArrayLike) -> tuple[Mesh, tuple[Group, ...]]:
    """The mesh and its sides."""
    ends = _coordinates([lower, upper], "a box takes two corners, each of two or three finite numbers")
    if ends.shape[1] not in BOX_CELLS:
        raise InputError(f"a box's corners have two or three coordinates, not {ends.shape[1]}")
    if (ends[0] >= ends[1]).any():
        raise InputError(
            f"the box's lower corner {place(ends[0])} must be below its upper corner {place(ends[1])} on every axis"
        )
    bits, cells, sides = _unit_box(ends.shape[1])
    return Mesh(np.where(bits, ends[1], ends[0]), cells, np.full(len(cells), -1)), sides


@cache
def _unit_box(dimension: int) -> tuple[Ints, Ints, tuple[Group, ...]]:
    bits = np.arange(2**dimension)[:, None] >> np.arange(dimension) & 1
    cells = np.array(BOX_CELLS[dimension])
    facets = bits[Mesh(bits, cells, np.full(len(cells), -1)).facets]
    sides = tuple(
        Group("xyz"[axis] + name, 2 * axis + end + 1, np.flatnonzero((facets[:, :, axis] == end).all(axis=1)))
        for axis in range(dimension)
        for end, name in enumerate(("min", "max"))
    )
    return bits, cells, sides


def polygon(vertices: ArrayLike, holes: Sequence[ArrayLike]) -> tuple[Mesh, tuple[Group, ...]]:
    """The mesh, which has no vertices but the given ones, and its sides."""
    import shapely

    rings = [_ring(ring) for ring in (vertices, *holes)]
    points = np.concatenate(rings)
    if len(points) > MAX_VERTICES:
        raise InputError(f"the polygon has {len(points):,} vertices, and the limit is {MAX_VERTICES:,}; use a mesh")
    keys, firsts, counts = np.unique(points @ [1, 1j], return_index=True, return_counts=True)
    if counts.max() > 1:
        raise InputError(
            f"the polygon passes through {place(points[firsts[counts.argmax()]])} twice. List each vertex once; "
            "a slit needs a mesh file"
        )
    outline = shapely.Polygon(rings[0], rings[1:])
    if not outline.is_valid or not outline.boundary.is_simple:
        reason = "a hole touches a side" if outline.is_valid else shapely.is_valid_reason(outline)
        raise InputError(
            f"the polygon's sides cross or touch, or enclose nothing ({reason}). List the vertices in order around "
            "the boundary, with any holes strictly inside"
        )
    corners = shapely.get_coordinates(shapely.constrained_delaunay_triangles(outline)).reshape(-1, 4, 2)[:, :3]
    cells = firsts[np.searchsorted(keys, corners @ [1, 1j])]
    areas = signed_volumes(corners)
    cells[areas < 0] = cells[areas < 0, ::-1]
    mesh = Mesh(points, cells, np.full(len(cells), -1))

    numbers = np.split(np.arange(len(points)), np.cumsum([len(ring) for ring in rings[:-1]], dtype=int))
    sides = np.concatenate([np.c_[ring, np.roll(ring, -1)] for ring in numbers])
    facets = find_rows(mesh.facets, np.sort(sides, axis=1))
    if (facets < 0).any() or (np.abs(areas) <= mesh.rounding * np.ptp(corners, axis=1).max(axis=1) / 100).any():
        raise InputError("the polygon has a part with no width. Remove vertices that coincide or double back")
    return mesh, tuple(Group(None, side + 1, facets[side : side + 1]) for side in range(len(facets)))


def _ring(vertices: ArrayLike) -> Floats:
    wanted = "a polygon takes three or more vertices, each of two finite numbers"
    ring = _coordinates(vertices, wanted)
    if len(ring) > 1 and (ring[0] == ring[-1]).all():
        ring = ring[:-1]
    if len(ring) < 3 or ring.shape[1] != 2:
        raise InputError(wanted)
    return ring


def _coordinates(rows: object, wanted: str) -> Floats:
    try:
        points = np.array(rows, float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(wanted) from None
    if points.ndim != 2 or not np.isfinite(points).all():
        raise InputError(wanted)
    return points
