"""Quadrature on the reference simplex, in barycentric coordinates, with weights that sum to one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, lru_cache
from math import comb

import numpy as np

from ridgepde.arrays import Floats, Ints

RING_RATIO = 0.25
RING_POINTS = 3
# Panels that double in −log r, with this many points, integrate every power of r to about 1e-12.
PANEL_POINTS = 10
# Nearer than exp(−DEEPEST), squares of gradients would overflow.
DEEPEST = 256


@dataclass(frozen=True)
class Grading:
    """Toward a corner: a few `rings` to collocate on, or enough to integrate r^(exponent − 1) in full."""

    rings: int = 0
    exponent: float | None = None


@cache
def gauss(count: int, power: int = 0) -> tuple[Floats, Floats]:
    """Points and weights on (0, 1) for the weight r^power."""
    from scipy.special import roots_jacobi

    points, weights = roots_jacobi(count, 0, power)
    return (points + 1) / 2, weights / 2 ** (power + 1)


@cache
def simplex_rule(dimension: int, count: int) -> tuple[Floats, Floats]:
    """The collapsed Gauss rule with `count` points in each direction, exact to degree 2 count − 1."""
    if dimension == 0:
        return np.ones((1, 1)), np.ones(1)
    r, weights = gauss(count, dimension - 1)
    return _join(simplex_rule(0, count), simplex_rule(dimension - 1, count), r, dimension * weights)


def squares_by_degree(values: Floats, dimension: int, count: int) -> Floats:
    """The squared norms (rows, count) of the rows of `values` in each degree of orthogonal polynomials.

    Each row has a function at the points of `simplex_rule(dimension, count)`, times the roots of their weights.
    """
    coefficients, degrees = values.reshape(-1, 1), np.zeros(1, int)
    for power in range(dimension):  # one direction at a time, from the innermost
        factors, kept, degrees = _radial_polynomials(power, count)
        coefficients = coefficients.reshape(-1, count, len(factors)).transpose(2, 0, 1) @ factors
        coefficients = coefficients.transpose(1, 0, 2).reshape(coefficients.shape[1], -1)[:, kept]
    return np.square(coefficients) @ (degrees[:, None] == np.arange(count))


@cache
def _radial_polynomials(power: int, count: int) -> tuple[Floats, Ints, Ints]:
    """Dubiner's factors (m, points, count) for m polynomials of `power` variables; the products kept; their degrees."""
    from scipy.special import eval_jacobi

    inner = (_radial_polynomials(power - 1, count)[2] if power else np.zeros(1, int))[:, None]
    (r, weights), orders = gauss(count, power), np.arange(count)
    factors = eval_jacobi(orders, 0, 2 * inner[:, None] + power, 2 * r[:, None] - 1)
    factors *= (r**inner * np.sqrt(weights))[:, :, None]
    kept = np.flatnonzero(inner + orders < count)
    return factors / np.linalg.norm(factors, axis=1, keepdims=True), kept, (inner + orders).ravel()[kept]


@lru_cache(maxsize=256)
def graded_rule(dimension: int, count: int, singular: int, grading: Grading) -> tuple[Floats, Floats]:
    """A rule that crowds toward the side spanned by the first `singular` vertices."""
    r, weights = _radial_rule(count, grading)
    near, far = singular - 1, dimension - singular
    weights = weights * (1 - r) ** near * r**far * dimension * comb(dimension - 1, far)
    return _join(simplex_rule(near, count), simplex_rule(far, count), r, weights)


def _join(near: tuple[Floats, Floats], far: tuple[Floats, Floats], r: Floats, weights: Floats) -> tuple[Floats, Floats]:
    i, j, k = np.indices((len(r), len(near[1]), len(far[1]))).reshape(3, -1)
    return np.hstack([(1 - r[i, None]) * near[0][j], r[i, None] * far[0][k]]), weights[i] * near[1][j] * far[1][k]


def _radial_rule(count: int, grading: Grading) -> tuple[Floats, Floats]:
    def on(low: float, high: float, points: int) -> tuple[Floats, Floats]:
        t, weights = gauss(points)
        return low + (high - low) * t, (high - low) * weights

    if grading.exponent is None:
        ends = np.r_[RING_RATIO ** np.arange(grading.rings + 1.0), 0]
        parts = [on(ends[k + 1], ends[k], max(RING_POINTS, count >> k)) for k in range(grading.rings + 1)]
    else:
        depth = 1.0
        parts = [on(np.exp(-depth), 1, max(count, PANEL_POINTS))]
        while depth < min(28 / grading.exponent, DEEPEST):
            s, weights = on(depth, 2 * depth, max(PANEL_POINTS, int(count * np.exp(-depth / 2))))
            parts.append((np.exp(-s), np.exp(-s) * weights))
            depth *= 2
        parts.append((np.exp([-depth]), np.exp([-depth]) / grading.exponent))  # exact for the leading power
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
