"""Cutting a mesh along a plane, so that it still conforms."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.mesh import Mesh
from ridgepde.mesh.simplices import split_edges, vertex_pairs

# Meshers place nodes with about this relative error; a plane that near to a node goes through it.
SNAP = 1e-11


def cut_mesh(mesh: Mesh, normal: Floats, offset: float) -> tuple[Mesh, Ints, Ints]:
    """The mesh cut where normal·x = offset, each cell's parent, and each facet's (-1 inside a parent cell)."""
    heights = (mesh.points @ normal - offset) / np.linalg.norm(normal)
    heights[np.abs(heights) <= mesh.rounding + SNAP * mesh.size] = 0
    first, second = vertex_pairs(mesh.dimension + 1)
    count = len(mesh.points)
    never = count * count

    def crossing_keys(cells: Ints) -> Ints:
        a, b = cells[:, first], cells[:, second]
        crossing = np.sign(heights[a]) * np.sign(heights[b]) < 0
        return np.where(crossing, np.minimum(a, b) * count + np.maximum(a, b), never)

    cells, sides, parents = mesh.cells.astype(np.int64), mesh.cell_facets, np.arange(len(mesh.cells))
    edges = np.setdiff1d(crossing_keys(cells), [never])
    if not len(edges):
        return mesh, parents, np.arange(len(mesh.facets))
    a, b = np.divmod(edges, count)
    fractions = heights[a] / (heights[a] - heights[b])
    points = np.concatenate([mesh.points, mesh.points[a] + fractions[:, None] * (mesh.points[b] - mesh.points[a])])
    heights = np.concatenate([heights, np.zeros(len(edges))])

    # Every cell splits its edges in the order of their keys, so neighbours agree on the facets they share.
    while (crossed := (keys := crossing_keys(cells)).min(axis=1) < never).any():
        chosen = keys[crossed].argmin(axis=1)
        middle = count + np.searchsorted(edges, keys[crossed].min(axis=1))
        i, j = first[chosen], second[chosen]
        cells = np.concatenate([cells[~crossed], split_edges(cells[crossed], i, j, middle)])
        sides = np.concatenate([sides[~crossed], split_edges(sides[crossed], j, i, np.full(len(i), -1))])
        parents = np.concatenate([parents[~crossed], parents[crossed], parents[crossed]])

    result = Mesh(points, cells, mesh.map_rows[parents], mesh.geometry_map)
    facet_parents = np.empty(len(result.facets), int)
    facet_parents[result.cell_facets] = sides
    return result, parents, facet_parents
