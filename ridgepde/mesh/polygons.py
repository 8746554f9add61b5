"""Convex polygons, as rings of vertices (n, 2) and as fans of triangles."""

from __future__ import annotations

from functools import cache

import numpy as np

from ridgepde.arrays import Floats, Ints


def fan(ring: Floats, keys: Floats) -> Floats:
    """Triangles (n − 2, 3, 2) about the vertex with the least of `keys`, in the ring's order."""
    return ring[_fan_vertices(len(ring), int(keys.argmin()))]


@cache
def _fan_vertices(count: int, apex: int) -> Ints:
    return (apex + np.arange(count - 2)[:, None] * [0, 1, 1] + [0, 1, 2]) % count


def ring_of(triangles: Floats) -> Floats:
    """The vertices of a fan."""
    return np.concatenate([triangles[0, :2], triangles[:, 2]])


def halves(ring: Floats, heights: Floats) -> tuple[Floats, Floats, Floats] | None:
    """The rings below and above the line where `heights` vanish, and the ends (2, 2) of the cut between them.

    None unless the line passes through the inside and meets the rim at two points.
    """
    closed, signs = np.concatenate([ring, ring[:1]]), np.sign(heights)
    heights = np.concatenate([heights, heights[:1]])
    (edges,) = (signs * np.sign(heights[1:]) < 0).nonzero()
    low, high = edges + (signs[edges] > 0), edges + (signs[edges] < 0)
    # From the lower end, as `clipped` does, so that the faces are cut at the same points.
    crossings = closed[low] + (heights[low] / (heights[low] - heights[high]))[:, None] * (closed[high] - closed[low])
    order = np.concatenate([np.arange(len(ring)), edges + 0.5]).argsort()
    ring, signs = np.concatenate([ring, crossings])[order], np.concatenate([signs, np.zeros(len(edges))])[order]
    below, above, ends = ring[signs <= 0], ring[signs >= 0], ring[signs == 0]
    return (below, above, ends) if len(ends) == 2 < min(len(below), len(above)) else None
