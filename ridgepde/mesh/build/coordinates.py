"""Coordinates with as many axes as the cells have."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import Block
from ridgepde.mesh.build.triangulation import place

PLANAR = 1e-6  # of the mesh's size; allows for coordinates in single precision


def own_coordinates(points: Floats, blocks: list[Block], warnings: list[str]) -> tuple[Floats, float, float]:
    """The points with as many coordinates as the cells have, the cells' extent, and their coordinates' rounding."""
    dimension = blocks[0].shape.dimension
    points = np.asarray(points, float)
    if points.ndim != 2 or not dimension <= points.shape[1] <= 3:
        raise InputError(f"its cells are {dimension}D but its nodes are not. Export it again with all coordinates")
    used = points[np.bincount(np.concatenate([block.nodes.ravel() for block in blocks]), minlength=len(points)) > 0]
    largest = float(np.abs(used).max())
    if not largest < 1e100:
        raise InputError("some coordinates are not finite numbers. Remesh, and export it again")
    extents = np.ptp(used, axis=0)
    size = float(np.linalg.norm(extents))
    rounding = 1e-14 * size + 2e-15 * largest
    if points.shape[1] == dimension:
        return points, size, rounding

    thickness = PLANAR * size + rounding
    normal = 2 if extents[2] <= min(thickness, 1e-3 * extents[:2].min()) else 2 - int(extents[::-1].argmin())
    if extents[normal] <= thickness:
        first, second = (axis for axis in range(3) if axis != normal)
        if normal != 2:
            a, b = "xyz"[first], "xyz"[second]
            warnings.append(f"The mesh lies in the {a}{b} plane: its {a} is now x, and its {b} is now y.")
        return points[:, [first, second]], size, rounding
    centred = used - used.mean(axis=0)
    across = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    if np.ptp(centred @ across) > thickness:
        raise InputError(
            "it is a surface in space that is not planar, with no solid cells. Mesh the volume (in Gmsh, add a "
            "Physical Volume and run gmsh -3), or draw a 2D domain in the xy plane"
        )
    across *= np.sign(across[2]) or 1
    x_axis = np.eye(3)[0] - across[0] * across
    axes = np.array([x_axis, np.cross(across, x_axis)]) / np.linalg.norm(x_axis)
    warnings.append(f"The mesh lies in a tilted plane: x now runs along {place(axes[0])} and y along {place(axes[1])}.")
    return points @ axes.T, size, rounding
