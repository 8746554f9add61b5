"""Modes: the fixed combinations of ridge features that lie nearest to the Legendre polynomials of a box.

A polynomial of degree p is a sum of polynomials of ω·x over enough directions ω, and the ridges of one direction
fit each of those. The modes are therefore nested by degree and nearly orthonormal, and no patch needs a fit.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from math import comb, sqrt

import numpy as np
import scipy.linalg
from numpy.polynomial.legendre import leggauss, legvander

from ridgepde.arrays import Floats, Ints
from ridgepde.features.activations import ACTIVATIONS
from ridgepde.features.layouts import paper_layout, tuned_layout
from ridgepde.features.nodes import offset_rule, random_directions, sphere_cubature
from ridgepde.quadrature import legendre
from ridgepde.spaces.options import SpaceOptions

# The dictionary's resolution M exceeds the degree by this, which takes the fits near the rounding of their own sums.
SURPLUS = 5
# A mode's series ends where it is this near to its sum of ridges, or to that sum's rounding, or so far past its degree.
FAITHFUL, MOST_EXTRA = 1e-8, 4
EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Modes:
    """On the box [−1, 1]ᵈ, which the features see as y = s/√d, in their unit ball."""

    degree: int
    powers: Ints  # (n, d): of the polynomial that each mode follows
    activation: str
    weights: Floats  # (N, d)
    biases: Floats  # (N,)
    combinations: Floats  # (1 + d + N, n): of 1, y and the ridges
    # The same functions as Legendre series, which are quicker to evaluate and to integrate.
    series: Floats  # (terms, n)
    series_degree: int
    # (n,): how far each sum of ridges is from its series, which counts in the error estimate
    noise: Floats


@lru_cache(maxsize=64)
def modes_of(options: SpaceOptions, dimension: int, degree: int) -> Modes:
    directions, offsets, width = _dictionary(options, dimension, degree)
    profile = ACTIVATIONS[options.activation].derivatives
    # The features of ω and of −ω lie along one line.
    slopes, biases = np.repeat([1 / width, -1 / width], len(offsets)), np.tile(-offsets / width, 2)
    t = np.cos(np.linspace(0, np.pi, 8 * len(offsets)))
    line = np.c_[np.ones(len(t)), t, profile(t[:, None] * slopes + biases, 0)[0]]
    fits = scipy.linalg.lstsq(line, legvander(t, degree), cond=4 * EPSILON)[0]
    fits[:, :2] = np.eye(len(fits), 2)

    powers = legendre.powers(dimension, degree)
    scales = np.sqrt(2 * powers + 1).prod(axis=1)
    points, projection = _projection(dimension, degree)
    along = projection @ legvander(points @ directions.T / sqrt(dimension), degree).reshape(len(points), -1)
    along = along.reshape(len(powers), len(directions), degree + 1)
    sums = np.zeros((len(directions), len(fits), len(powers)))
    for k in range(2, degree + 1):
        rows, mine = powers.sum(axis=1) <= k, powers.sum(axis=1) == k
        shares = scipy.linalg.lstsq(along[rows, :, : k + 1].reshape(rows.sum(), -1), np.diag(scales)[rows][:, mine])[0]
        sums[:, :, mine] = fits[:, : k + 1] @ shares.reshape(len(directions), k + 1, -1)
    ridges = sums[:, 2:].reshape(-1, len(powers))
    combinations = np.vstack([sums[:, 0].sum(axis=0), directions.T @ sums[:, 1], ridges])
    combinations[0, 0] = 1
    combinations[1 : 1 + dimension, 1 : 1 + dimension] = sqrt(3 * dimension) * powers[1 : 1 + dimension].T
    weights = (directions[:, None] * slopes[:, None]).reshape(-1, dimension)
    biases = np.tile(biases, len(directions))

    for extra in range(MOST_EXTRA + 1):
        series, noise, rounding = _series(combinations, weights, biases, options.activation, degree + extra)
        series[:, : 1 + dimension] = np.eye(len(series), 1 + dimension) * scales[: 1 + dimension]
        noise[: 1 + dimension] = 0
        if (noise <= FAITHFUL + 30 * rounding).all():
            break
    return Modes(degree, powers, options.activation, weights, biases, combinations, series, degree + extra, noise)


def _series(
    combinations: Floats, weights: Floats, biases: Floats, activation: str, degree: int
) -> tuple[Floats, Floats, Floats]:
    """The Legendre series of sums of ridges; and for each sum, what its series misses and its own rounding."""
    dimension = weights.shape[1]
    points, projection = _projection(dimension, degree + MOST_EXTRA)
    y, count = points / sqrt(dimension), comb(degree + dimension, dimension)
    features = np.c_[np.ones(len(y)), y, ACTIVATIONS[activation].derivatives(y @ weights.T + biases, 0)[0]]
    values = features @ combinations
    series = projection[:count] @ values
    missed = np.sqrt(((values - legendre.values(points, degree) @ series) ** 2).mean(axis=0))
    rounding = EPSILON * np.sqrt((features**2).mean(axis=0) @ combinations**2)
    return series, np.maximum(missed, rounding), rounding


def _dictionary(options: SpaceOptions, dimension: int, degree: int) -> tuple[Floats, Floats, float]:
    """As many of its directions as the degree needs, its offsets, and its width."""
    resolution = degree + SURPLUS
    if options.preset == "paper":
        layout = paper_layout(dimension, resolution, 1.0, options.smoothness, options.activation)
    else:
        layout = tuned_layout(dimension, resolution, options.activation)
    directions = sphere_cubature(dimension, layout.degree)[0]
    offsets = offset_rule(options.offsets, layout.offset_count, layout.bound)[0]
    if options.sampling == "random":
        generator = np.random.default_rng(options.seed)
        directions = random_directions(dimension, len(directions), generator)
        offsets = generator.uniform(0, layout.bound, len(offsets))
    order = scipy.linalg.qr((directions @ directions.T) ** degree, mode="r", pivoting=True)[1]
    return directions[order[: comb(degree + dimension - 1, degree)]], offsets, layout.width


def _projection(dimension: int, degree: int) -> tuple[Floats, Floats]:
    """Gauss points (q, d) of the box, and the matrix from values there to a Legendre series."""
    t, weights = leggauss(degree + 1)
    index = np.indices((len(t),) * dimension).reshape(dimension, -1).T
    norms = (legendre.powers(dimension, degree) + 0.5).prod(axis=1)
    return t[index], norms[:, None] * legendre.values(t[index], degree).T * weights[index].prod(axis=1)
