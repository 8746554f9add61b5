"""Products of Legendre polynomials on [−1, 1]ᵈ, in order of total degree: their values, series and moments."""

from __future__ import annotations

from functools import cache

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.compiled import kernel
from ridgepde.mesh.mesh import lattice

BLOCK = 128  # points whose tables stay in the processor's cache


@cache
def powers(dimension: int, degree: int) -> Ints:
    """The degrees (n, d) along each axis. Those of a lower total degree are a leading part."""
    indices = lattice(dimension, degree)
    return np.ascontiguousarray(indices[np.argsort(indices.sum(axis=1), kind="stable")])


def values(points: Floats, degree: int) -> Floats:
    """(q, n) at reference points (q, d)."""
    return _values(points.T, powers(points.shape[1], degree), degree).T


def jets(base: Floats, offset: Floats, centre: Floats, matrix: Floats, degree: int) -> Floats:
    """Values and gradients (q, 1 + d, n) at base + offset (q, d), which `matrix` takes from the centre to the box."""
    return _jets(reference(base, offset, centre, matrix), matrix, powers(len(matrix), degree), degree)


@kernel("f2 f2 f1 f2")
def reference(base: Floats, offset: Floats, centre: Floats, matrix: Floats) -> Floats:
    """The coordinates (k, q) of points along the rows (k, d) of a box's matrix."""
    out = np.zeros((len(matrix), len(base)))
    for b in range(len(centre)):
        for q in range(len(base)):
            arm = base[q, b] - centre[b] + offset[q, b]
            for a in range(len(matrix)):
                out[a, q] += matrix[a, b] * arm
    return out


def moments(points: Floats, weights: Floats, degree: int, is_primitive: bool = False) -> Floats:
    """Sums (k, n) over `reference` points with weights (k, q); of the primitives along the first axis, if asked."""
    table = powers(len(points), degree)
    return _moments(points, np.ascontiguousarray(weights), table, degree, is_primitive)


@cache
def moment_rule(dimension: int, degree: int) -> tuple[Floats, Floats]:
    """As few nodes (n, d) as there are moments, and the matrix from moments to weights.

    They are the corner of a grid of Leja points, on which interpolation by total degree is unique and stable.
    """
    candidates, chosen = np.cos(np.linspace(0, np.pi, 1001)), [1.0]
    for _ in range(degree):
        chosen.append(candidates[np.abs(candidates[:, None] - chosen).prod(axis=1).argmax()])
    nodes = np.array(chosen)[powers(dimension, degree)]
    return nodes, np.linalg.inv(values(nodes, degree))


@cache
def interpolation(dimension: int, degree: int) -> Floats:
    """From values at the leading nodes of the `moment_rule` of twice this degree, to values at all its nodes."""
    return values(moment_rule(dimension, 2 * degree)[0], degree) @ moment_rule(dimension, degree)[1]


@cache
def derivatives(dimension: int, degree: int) -> Floats:
    """Matrices (d, n, n) that act on a series."""
    table = powers(dimension, degree)
    steps = (table[None] - table[:, None]).transpose(2, 0, 1)
    is_term = (steps > 0) & (steps % 2 == 1) & (np.abs(steps).sum(axis=0) == steps)
    return np.ascontiguousarray(is_term * (2.0 * table.T[:, :, None] + 1))


@cache
def second_derivatives(dimension: int, degree: int) -> Floats:
    """Likewise (d, d, n, n)."""
    return derivatives(dimension, degree)[:, None] @ derivatives(dimension, degree)


@kernel("f2 i i i F3", fastmath=True)
def _tabulate(points: Floats, start: int, size: int, degree: int, table: Floats) -> None:
    """Write the polynomials (3, degree + 1, size) along each axis, in a table whose first rows are ones."""
    for a in range(len(points)):
        for q in range(size):
            table[a, 1, q] = points[a, start + q]
        for k in range(1, degree):
            rising, falling = (2 * k + 1) / (k + 1), k / (k + 1)
            x, before, last, new = table[a, 1], table[a, k - 1], table[a, k], table[a, k + 1]
            for q in range(size):
                new[q] = rising * x[q] * last[q] - falling * before[q]


@kernel("f2 i i I2 i F3", fastmath=True)
def _products(points: Floats, start: int, total: int, indices: Ints, count: int, table: Floats) -> Floats:
    """The values (count, total) of the leading terms, at the points from `start` on."""
    d, out = len(points), np.empty((count, total))
    for first in range(0, total, BLOCK):
        size = min(BLOCK, total - first)
        _tabulate(points, start + first, size, indices[count - 1, 0], table)
        for n in range(count):
            x, y = table[0, indices[n, 0]], table[1, indices[n, 1] if d > 1 else 0]
            z, row = table[2, indices[n, 2] if d > 2 else 0], out[n, first:]
            for q in range(size):
                row[q] = x[q] * y[q] * z[q]
    return out


@kernel("f2 I2 i", nogil=True)
def _values(points: Floats, indices: Ints, degree: int) -> Floats:
    return _products(points, 0, points.shape[1], indices, len(indices), np.ones((3, degree + 2, BLOCK)))


@kernel("f2 F2 i2 F1 I2 f F3", nogil=True)
def add_traces(
    points: Floats, normals: Floats, runs: Ints, series: Floats, indices: Ints, sign: float, sums: Floats
) -> None:
    """Add the values and the normal fluxes of series to sums (2, k, q), at `reference` points with normals (d, q).

    A row of `runs` has a run's first point and its number of them; where its series (1 + d, k, terms) of values and
    fluxes begin, and their terms; and whether its normals are all the same.
    """
    d, width, table = len(points), sums.shape[1], np.ones((3, indices[-1, 0] + 2, BLOCK))
    for run in range(len(runs)):
        start, total, first, count, is_flat = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3], runs[run, 4]
        own = np.zeros(((2 if is_flat else 1 + d) * width, count))
        for part in range(1 + d):
            factor = sign * normals[part - 1, start] if part and is_flat else sign
            for k in range(width):
                row, given = own[(min(part, 1) if is_flat else part) * width + k], series[first:]
                for n in range(count):
                    row[n] += factor * given[n]
                first += count
        traces = np.dot(own, _products(points, start, total, indices, count, table))
        for k in range(len(traces)):
            part, given = k // width, traces[k]
            row, along = sums[min(part, 1), k % width, start:], normals[max(part - 1, 0), start:]
            for q in range(total):
                row[q] += given[q] if is_flat or not part else along[q] * given[q]


@kernel("f2 f2 I2 i", fastmath=True)
def _jets(points: Floats, matrix: Floats, indices: Ints, degree: int) -> Floats:
    (d, total), count = points.shape, len(indices)
    out = np.empty((total, 1 + d, count))
    value, slope, along = np.ones((3, degree + 2)), np.zeros((3, degree + 2)), np.empty((3, count))
    inverses, table = 1 / np.arange(1.0, degree + 2), np.zeros((count, 3), np.uint64)
    for n in range(count):
        for a in range(d):
            table[n, a] = indices[n, a]
    for q in range(total):
        for a in range(d):
            value[a, 1], slope[a, 1] = points[a, q], 1.0
            for k in range(1, degree):
                value[a, k + 1] = ((2 * k + 1) * points[a, q] * value[a, k] - k * value[a, k - 1]) * inverses[k]
                slope[a, k + 1] = slope[a, k - 1] + (2 * k + 1) * value[a, k]
        for n in range(count):
            i, j, k = table[n, 0], table[n, 1], table[n, 2]
            x, y, z = value[0, i], value[1, j], value[2, k]
            out[q, 0, n] = x * y * z
            along[0, n], along[1, n], along[2, n] = slope[0, i] * y * z, x * slope[1, j] * z, x * y * slope[2, k]
        for b in range(d):
            first, second, third = matrix[0, b], matrix[1, b] if d > 1 else 0.0, matrix[2, b] if d > 2 else 0.0
            for n in range(count):
                out[q, 1 + b, n] = first * along[0, n] + second * along[1, n] + third * along[2, n]
    return out


@kernel("f2 F2 I2 i b", fastmath=True, nogil=True)
def _moments(points: Floats, weights: Floats, indices: Ints, degree: int, is_primitive: bool) -> Floats:
    d, total = points.shape
    sums = np.zeros((len(weights), degree + 1, degree + 1, degree + 1))
    table, first, product = np.ones((3, degree + 2, BLOCK)), np.empty(BLOCK), np.empty(BLOCK)
    for start in range(0, total, BLOCK):
        size = min(BLOCK, total - start)
        _tabulate(points, start, size, degree + 1, table)
        for i in range(degree + 1):
            if is_primitive:
                before, share = min(i, 1), 1 / (2 * i + 1)
                for q in range(size):
                    first[q] = share * (table[0, i + 1, q] - before * table[0, i - before, q])
            else:
                for q in range(size):
                    first[q] = table[0, i, q]
            for channel in range(len(weights)):
                mine = weights[channel, start : start + size]
                for j in range(degree + 1 - i if d > 1 else 1):
                    for q in range(size):
                        product[q] = mine[q] * first[q] * table[1, j, q]
                    for k in range(degree + 1 - i - j if d > 2 else 1):
                        part = 0.0
                        for q in range(size):
                            part += product[q] * table[2, k, q]
                        sums[channel, i, j, k] += part
    out = np.empty((len(weights), len(indices)))
    for channel in range(len(weights)):
        for n in range(len(indices)):
            j, k = indices[n, 1] if d > 1 else 0, indices[n, 2] if d > 2 else 0
            out[channel, n] = sums[channel, indices[n, 0], j, k]
    return out
