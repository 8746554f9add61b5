"""Simplices given by their coordinates (n, k + 1, d), with no need to conform."""

from __future__ import annotations

from functools import cache
from math import factorial

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.polygons import fan

# Vertices this near to a facet of the hull, in units of the set's size, lie in it.
HULL_FLATNESS = "C-1e-11"
# A direction that no mesh is likely to be aligned with, for breaking ties.
SKEW = np.array([1.0, 0.618034, 0.277350])


def measures(simplices: Floats) -> Floats:
    """Lengths, areas or volumes (n,)."""
    return measures_of_edges(simplices[:, 1:] - simplices[:, :1])


def measures_of_edges(edges: Floats) -> Floats:
    """The same, from the edges (n, k, d) at one vertex of each."""
    k, dimension = edges.shape[1:]
    if k == 1:
        return np.sqrt((edges[:, 0] ** 2).sum(axis=1))
    a, b = edges[:, 0], edges[:, 1]
    if dimension == 2:
        return np.abs(a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]) / 2
    across = a[:, [1, 2, 0]] * b[:, [2, 0, 1]] - a[:, [2, 0, 1]] * b[:, [1, 2, 0]]
    size = np.sqrt((across**2).sum(axis=1)) if k == 2 else np.abs((across * edges[:, 2]).sum(axis=1))
    return size / factorial(k)


def outward_normals(facets: Floats, inside: Floats) -> Floats:
    """Unit normals (n, d) of facets (n, d, d) that point away from the points `inside` (n, d)."""
    edges = facets[:, 1:] - facets[:, :1]
    normals = edges[:, 0, ::-1] * [1, -1] if facets.shape[2] == 2 else np.cross(edges[:, 0], edges[:, 1])
    signs = np.sign(((facets[:, 0] - inside) * normals).sum(axis=1))
    return normals * (signs / np.linalg.norm(normals, axis=1))[:, None]


@cache
def vertex_pairs(width: int) -> tuple[Ints, Ints]:
    first, second = np.triu_indices(width, 1)
    return first, second


def edge_lengths(simplices: Floats) -> Floats:
    first, second = vertex_pairs(simplices.shape[1])
    return np.sqrt(((simplices[:, first] - simplices[:, second]) ** 2).sum(axis=2))


def split_edges(values: Floats, first: Ints, second: Ints, middle: Floats) -> Floats:
    """Both halves (2n, ...) of simplices whose vertices carry `values`, with `middle` on the edge first–second."""
    rows = np.arange(len(values))
    halves = np.concatenate([values, values])
    halves[rows, second] = middle
    halves[len(values) + rows, first] = middle
    return halves


def bisected(simplices: Floats, metric: Floats | None = None) -> Floats:
    """Halves (2n, ...) across the longest edge, after the linear map `metric`; simplex i gives i and n + i."""
    lengths = edge_lengths(simplices if metric is None else (simplices - simplices[:, :1]) @ metric.T)
    first, second = (ends[lengths.argmax(axis=1)] for ends in vertex_pairs(simplices.shape[1]))
    rows = np.arange(len(simplices))
    return split_edges(simplices, first, second, (simplices[rows, first] + simplices[rows, second]) / 2)


def clipped(simplices: Floats, heights: Floats) -> tuple[Floats, Floats, Ints]:
    """Cut where the linear function with `heights` (n, k + 1) vanishes: the pieces, their heights and parents."""
    parents = np.arange(len(simplices))
    done = []
    while True:
        crossed = (heights.max(axis=1) > 0) & (heights.min(axis=1) < 0)
        if not crossed.any():
            break
        done.append((simplices[~crossed], heights[~crossed], parents[~crossed]))
        simplices, heights, parents = simplices[crossed], heights[crossed], parents[crossed]
        rows, low, high = np.arange(len(parents)), heights.argmin(axis=1), heights.argmax(axis=1)
        fraction = heights[rows, low] / (heights[rows, low] - heights[rows, high])
        middle = simplices[rows, low] + fraction[:, None] * (simplices[rows, high] - simplices[rows, low])
        simplices = split_edges(simplices, low, high, middle)
        heights = split_edges(heights, low, high, np.zeros(len(rows)))
        parents = np.concatenate([parents, parents])
    if done:
        simplices, heights, parents = (np.concatenate(part) for part in zip(*done, (simplices, heights, parents)))  # noqa: B905
    return simplices, heights, parents


def with_vertex(simplices: Floats, point: Floats, rounding: float) -> tuple[Floats, Ints]:
    """Split full-dimensional simplices that hold `point` so that it is a vertex: the pieces and their parents."""
    parents = np.arange(len(simplices))
    near = np.flatnonzero(
        ((simplices.min(axis=1) <= point + rounding) & (simplices.max(axis=1) >= point - rounding)).all(axis=1)
    )
    near = near[~(simplices[near] == point).all(axis=2).any(axis=1)]
    if not len(near):
        return simplices, parents
    width = simplices.shape[1]
    pieces = np.repeat(simplices[near, None], width, axis=1)
    pieces[:, np.arange(width), np.arange(width)] = point
    shares = measures(pieces.reshape(-1, *simplices.shape[1:])).reshape(-1, width) / measures(simplices[near])[:, None]
    holds = shares.sum(axis=1) < 1 + 1e-9
    which, vertex = np.nonzero(holds[:, None] & (shares > 1e-10))
    kept = np.delete(parents, near[holds])
    return np.concatenate([simplices[kept], pieces[which, vertex]]), np.concatenate([kept, near[which]])


def hull_simplices(points: Floats, coordinates: Floats) -> Floats | None:
    """Few simplices that fill the hull of `points` (n, d), given `coordinates` (n, k) of order one within it.

    Those of a polygon are a fan.
    """
    from scipy.spatial import ConvexHull, QhullError

    if coordinates.shape[1] == 1:
        return points[None, [coordinates.argmin(), coordinates.argmax()]]
    # In an order that depends on the shape alone, so that congruent sets get congruent simplices.
    keys = coordinates @ SKEW[: coordinates.shape[1]]
    order = np.argsort(keys)
    order = order[np.abs(np.diff(coordinates[order], axis=0, prepend=np.inf)).max(axis=1) > 1e-13]
    points, coordinates = points[order], coordinates[order]
    try:
        hull = ConvexHull(coordinates, qhull_options=HULL_FLATNESS)
    except QhullError:
        return None
    if coordinates.shape[1] == 2:
        return fan(points[hull.vertices], hull.vertices)
    sides = np.sort(hull.simplices, axis=1)
    cones = np.column_stack([np.full(len(sides), sides.min()), sides[np.lexsort(sides.T)]])
    return points[cones[measures(coordinates[cones]) > 1e-10 * hull.volume]]
