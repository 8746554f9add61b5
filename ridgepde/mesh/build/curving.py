"""The geometry map that gives simplices the true shape of the cells they were cut from."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import Block
from ridgepde.mesh.build.triangulation import SplitCells, facet_halves, place, repeats
from ridgepde.mesh.mesh import GeometryMap, lattice
from ridgepde.mesh.rows import find_rows
from ridgepde.mesh.shapes import FACETS, shape

CHUNK = 5_000  # simplices whose shape functions are held at once


def geometry_map_of(
    parts: list[SplitCells], points: Floats, tolerance: float, is_visible: Callable[[Ints], Mask]
) -> tuple[Ints, GeometryMap | None]:
    """Each simplex's row in the map, and the map.

    A curved cell of higher order hands its own map to its simplices. Every other cell is straight, but for the
    diagonals of its warped facets that `is_visible` (of triangles (n, 3)) finds on a boundary or an interface.
    Curved cells yield to straight neighbours along common edges, so that the maps agree.
    """
    vertices = np.concatenate([part.vertices for part in parts])
    dimension = points.shape[1]
    if all(part.block.shape.order == 1 and (dimension == 2 or part.block.shape.is_simplex) for part in parts):
        return np.full(len(vertices), -1), None

    curved_cells = [_is_curved(part.block, points, tolerance) for part in parts]
    curved = [cells[part.parents] for part, cells in zip(parts, curved_cells, strict=True)]
    inherits = np.concatenate(curved)
    warps = [
        warp
        for part, cells in zip(parts, curved_cells, strict=True)
        for warp in _warps(part.block.corners[~cells], part.block.shape.kind, points, tolerance, is_visible)
    ]
    diagonals = np.concatenate([np.empty((0, 2), int), *(warp[0] for warp in warps)])
    sags = np.concatenate([*(warp[1] for warp in warps), np.zeros((1, dimension))])  # row -1: no sag
    ends = np.array(list(combinations(range(dimension + 1), 2)))
    edges = np.sort(vertices[:, ends], axis=2)
    sag_rows = find_rows(diagonals, edges.reshape(-1, 2)).reshape(len(vertices), -1)
    bent = inherits | (sag_rows >= 0).any(axis=1)
    if not bent.any():
        return np.full(len(vertices), -1), None

    degree = max([2] + [_degree(part.block) for part, mask in zip(parts, curved, strict=True) if mask.any()])
    nodes = lattice(dimension, degree) / degree
    nodes = np.c_[1 - nodes.sum(axis=1), nodes]
    samples = np.concatenate([nodes, np.eye(dimension + 1)[ends].mean(axis=1)])  # then the edges' midpoints
    positions = samples @ points[vertices[bent]]
    straight_middles = positions[:, len(nodes) :].copy()
    if inherits.any():
        positions[inherits[bent]] = np.concatenate(
            [
                _mapped(part, rows, samples, points)
                for part, mask in zip(parts, curved, strict=True)
                for rows in np.array_split(np.flatnonzero(mask), mask.sum() // CHUNK + 1)
            ]
        )
    is_fixed = find_rows(edges[~inherits].reshape(-1, 2), edges[bent].reshape(-1, 2)).reshape(-1, len(ends), 1) >= 0
    corrections = is_fixed * (straight_middles + sags[sag_rows[bent]] - positions[:, len(nodes) :])
    positions = positions[:, : len(nodes)] + 4 * nodes[:, ends].prod(axis=2) @ corrections
    return np.where(bent, np.cumsum(bent) - 1, -1), GeometryMap.through(points[vertices[bent]], positions, degree)


def _degree(block: Block) -> int:
    """The degree that reproduces the cell's facets."""
    return block.shape.order * (1 if block.shape.is_simplex or block.shape.dimension == 2 else 2)


def _mapped(part: SplitCells, rows: Ints, samples: Floats, points: Floats) -> Floats:
    """Where the cell's own map takes the barycentric `samples` (q, d + 1) of some of its simplices: (rows, q, d)."""
    cell = part.block.shape
    corners = cell.nodes[: cell.corners]
    patterns, pattern_of = np.unique(part.local[rows], axis=0, return_inverse=True)
    weights = cell.weights(samples @ np.vstack([corners, corners.mean(axis=0)])[patterns])
    nodes = points[part.block.nodes[part.parents[rows]]]
    return nodes[:, :1] + weights[pattern_of.ravel()] @ (nodes - nodes[:, :1])


def _is_curved(block: Block, points: Floats, tolerance: float) -> Mask:
    """Whether each cell's further nodes give it another shape than its corners alone would."""
    cell = block.shape
    if cell.order == 1:
        return np.zeros(len(block.nodes), bool)
    weights = shape(cell.kind).weights(cell.nodes)
    nodes = points[block.nodes] - points[block.nodes[:, :1]]
    offsets = nodes - weights @ nodes[:, : cell.corners]
    if _degree(block) == 2:  # a node that only slid along its edge, as at a crack's tip, bends nothing
        for node in np.flatnonzero((weights > 1e-9).sum(axis=1) == 2):
            start, end = np.flatnonzero(weights[node] > 1e-9)
            edge = nodes[:, end] - nodes[:, start]
            along = (offsets[:, node] * edge).sum(axis=1) / np.maximum((edge**2).sum(axis=1), 1e-300)
            offsets[:, node] -= along[:, None] * edge
        offsets[:, (weights > 1e-9).sum(axis=1) > 2] = 0
    curved = (np.abs(offsets) > tolerance).any(axis=(1, 2))
    if (collapsed := curved & repeats(block.corners)).any():
        raise InputError(
            f"the curved {cell.kind} cell at {place(points[block.nodes[collapsed.argmax(), 0]])} repeats a corner. "
            "Export collapsed cells as the triangles, tetrahedra or wedges that they are"
        )
    return curved


def _warps(
    corners: Ints, kind: str, points: Floats, tolerance: float, is_visible: Callable[[Ints], Mask]
) -> list[tuple[Ints, Floats]]:
    """The diagonals (n, 2) of visible facets that are not planar, and the bilinear surface's offsets (n, 3) from
    their midpoints."""
    cuts = [facet_halves(corners, facet).reshape(-1, 6) for facet in FACETS[kind] if len(facet) == 4]
    if not cuts:
        return []
    quads = np.concatenate(cuts)[:, [0, 1, 2, 5]]
    a, b, c, d = points[quads.T]
    sags, normals = ((b - a) + (d - c)) / 4, np.cross(c - a, d - b)
    warped = np.abs((sags * normals).sum(axis=1)) > tolerance * np.linalg.norm(normals, axis=1)
    if warped.any():
        warped[warped] = is_visible(quads[warped, :3])
    return [(np.sort(quads[warped][:, [0, 2]], axis=1), sags[warped])]
