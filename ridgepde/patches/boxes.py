"""The parallelepiped that fits a patch best, in whatever orientation its walls have."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from scipy.linalg import lapack

from ridgepde.arrays import Floats, Ints
from ridgepde.compiled import kernel
from ridgepde.mesh.simplices import SKEW

# The normals of this many of the largest flat sides are tried.
MOST_NORMALS = 6
# A box along the principal axes must be this much smaller to win over one along the sides, which cuts should follow.
PRINCIPAL_HANDICAP = 1.15


@dataclass(eq=False, slots=True)
class Box:
    """The points with |normals @ (x − centre)| ≤ halves."""

    centre: Floats
    normals: Floats  # (d, d): unit rows, which need not be at right angles
    halves: Floats
    matrix: Floats  # from x − centre to the reference box [−1, 1]ᵈ
    edges: Floats  # rows (d, d): from the reference box back to x − centre
    volume: float
    radius: float  # no point is farther from the centre

    @classmethod
    def around(cls, points: Floats, normals: Floats, least_half: float = 0.0) -> Box:
        return cls(*_around(points, normals, least_half))


def fitted_box(points: Floats, normals: Floats, areas: Floats) -> Box:
    """Around `points` (m, d), given the `normals` (n, d) and `areas` (n,) of the facets between them."""
    candidates, is_box, scatter = _largest_sides(normals, areas, points, SKEW)
    if not is_box:
        candidates = np.concatenate([candidates, lapack.dsyev(scatter)[1].T])
        candidates = candidates[_tightest(points, candidates, _choices(len(candidates), len(scatter)))]
    return Box.around(points, candidates)


@cache
def _choices(count: int, dimension: int) -> Ints:
    return np.array(list(combinations(range(count), dimension)))


@kernel("f2 f2 b")
def extents(points: Floats, directions: Floats, is_relative: bool) -> Floats:
    """The least and the greatest height (2, k) of points along directions (k, d); over the first, if relative."""
    out = np.empty((2, len(directions)))
    for k in range(len(directions)):
        lowest, highest = np.inf, -np.inf
        for q in range(len(points)):
            height = 0.0
            for a in range(points.shape[1]):
                height += directions[k, a] * (points[q, a] - is_relative * points[0, a])
            lowest, highest = min(lowest, height), max(highest, height)
        out[0, k], out[1, k] = lowest, highest
    return out


@kernel("f2 i i i F2")
def _cofactors(rows: Floats, i: int, j: int, k: int, out: Floats) -> float:
    """Write those of the matrix of rows i, j and in 3D k, and return its determinant."""
    if rows.shape[1] == 2:
        out[0, 0], out[0, 1], out[1, 0], out[1, 1] = rows[j, 1], -rows[j, 0], -rows[i, 1], rows[i, 0]
        return rows[i, 0] * out[0, 0] + rows[i, 1] * out[0, 1]
    for row in range(3):
        for a in range(3):
            b, c = (a + 1) % 3, (a + 2) % 3
            out[row, a] = rows[j, b] * rows[k, c] - rows[j, c] * rows[k, b]
        i, j, k = j, k, i
    return rows[i, 0] * out[0, 0] + rows[i, 1] * out[0, 1] + rows[i, 2] * out[0, 2]


@kernel("f2 f2 f")
def _around(points: Floats, axes: Floats, least: float) -> tuple[Floats, Floats, Floats, Floats, Floats, float, float]:
    d, limits = len(axes), extents(points, axes, True)
    centre, halves, normals, matrix, edges = (
        np.empty(d),
        np.empty(d),
        np.empty((d, d)),
        np.empty((d, d)),
        np.empty((d, d)),
    )
    determinant = _cofactors(axes, 0, 1, 2, edges)
    volume, radius = 1 / abs(determinant), 0.0
    for a in range(d):
        centre[a] = 0
        for k in range(d):
            centre[a] += edges[k, a] / determinant * (limits[0, k] + limits[1, k]) / 2
        centre[a] += points[0, a]
    for k in range(d):
        halves[k], squares = max((limits[1, k] - limits[0, k]) / 2, least), 0.0
        for a in range(d):
            normals[k, a], matrix[k, a] = axes[k, a], axes[k, a] / halves[k]
            edges[k, a] *= halves[k] / determinant
            squares += edges[k, a] ** 2
        volume, radius = volume * 2 * halves[k], radius + np.sqrt(squares)
    return centre, normals, halves, matrix, edges, volume, radius


@kernel("f2 f1 f2 f1")
def _largest_sides(normals: Floats, areas: Floats, points: Floats, skew: Floats) -> tuple[Floats, bool, Floats]:
    """The normals of the largest flat sides, whether those are just a box's, and the scatter (d, d) of the points."""
    d, room, used = normals.shape[1], 2 * len(areas) + 1, 0
    # A hash table of the rounded normals, and for each one its key and its sum.
    places, sums = np.zeros(room, np.int64), np.zeros((len(areas), d + 1))
    for k in range(len(areas)):
        along, key = 0.0, 0.0
        for a in range(d - 1, -1, -1):
            along, key = along + normals[k, a] * skew[a], 3e4 * key + np.rint(normals[k, a] * 1e4)
        sign = -1.0 if along < 0 else 1.0
        slot = int(abs(key)) % room
        while places[slot] and sums[places[slot] - 1, d] != sign * key:
            slot = (slot + 1) % room
        if not places[slot]:
            sums[used, d], used = sign * key, used + 1
            places[slot] = used
        for a in range(d):
            sums[places[slot] - 1, a] += sign * areas[k] * normals[k, a]
    largest, found = np.empty((MOST_NORMALS, d)), 0
    while found < MOST_NORMALS:
        best, most = 0, 0.0
        for k in range(used):
            squares = 0.0
            for a in range(d):
                squares += sums[k, a] ** 2
            if squares > (1 + 1e-9) * most or (squares > (1 - 1e-9) * most and sums[k, d] < sums[best, d]):
                best, most = k, squares
        if not most:
            break
        for a in range(d):
            largest[found, a], sums[best, a] = sums[best, a] / np.sqrt(most), 0
        found += 1
    scatter, mean = np.zeros((d, d)), np.zeros(d)
    for q in range(len(points)):
        for a in range(d):
            mean[a] += (points[q, a] - points[0, a]) / len(points)
    for a in range(d):
        for b in range(d):
            total = 0.0
            for q in range(len(points)):
                total += (points[q, a] - points[0, a] - mean[a]) * (points[q, b] - points[0, b] - mean[b])
            scatter[a, b] = total
    return largest[:found], used == found == d and abs(_cofactors(largest, 0, 1, 2, np.empty((d, d)))) > 0.999, scatter


@kernel("f2 f2 I2")
def _tightest(points: Floats, normals: Floats, choices: Ints) -> Ints:
    """The choice of normals with the smallest box. The last d are the principal axes."""
    d, limits = points.shape[1], extents(points, normals, True)
    work, best, least = np.empty((d, d)), 0, np.inf
    for k in range(len(choices)):
        # The square, since an oblique box also makes for oblique cuts.
        cost = 1 / max(_cofactors(normals, choices[k, 0], choices[k, 1], choices[k, d - 1], work) ** 2, 1e-30)
        for row in choices[k]:
            cost *= (limits[1, row] - limits[0, row]) * (PRINCIPAL_HANDICAP if row >= len(normals) - d else 1.0)
        if cost * (1 + 1e-6) < least:
            best, least = k, cost
    return choices[best]
