"""Choosing the ridge features of a patch."""

from __future__ import annotations

from functools import lru_cache
from math import ceil, comb

import numpy as np
import scipy.linalg

from ridgepde.arrays import Floats
from ridgepde.features.dictionary import Dictionary
from ridgepde.patches.simplicial.patch import Frame, Patch
from ridgepde.spaces.corners.functions import CornerFunctions
from ridgepde.spaces.local import LocalSpace
from ridgepde.spaces.options import SpaceOptions

# The tuned dictionary's features are nearly dependent. This many times the dimension of the polynomials of
# degree 2M − 1 lose a factor of a few in accuracy, and in 3D are 40 times as quick to factorise.
KEPT = 1.3


def feature_count(options: SpaceOptions, dimension: int, resolution: float) -> int:
    """The affine functions and ridges of a patch, before any are dropped. Half a step keeps fewer of the next."""
    resolution = ceil(resolution)
    directions = 4 * resolution * (2 * resolution) ** (dimension - 2)
    return directions * resolution * dimension if options.preset == "paper" else directions * resolution + dimension + 1


def local_space(
    patch: Patch, options: SpaceOptions, resolution: float, corners: tuple[CornerFunctions, ...]
) -> LocalSpace:
    dimension = patch.mesh.dimension
    weights, biases = _ridges(options, dimension, resolution)
    if options.preset != "paper":
        return LocalSpace(patch.frame, options.activation, weights, biases, True, corners)
    lower, upper = patch.outline.min(axis=0), patch.outline.max(axis=0)
    frame = Frame((lower + upper) / 2, 2 / (upper - lower).max() * np.eye(dimension))
    return LocalSpace(frame, options.activation, weights, biases, False, corners)


@lru_cache(maxsize=64)
def _ridges(options: SpaceOptions, dimension: int, resolution: float) -> tuple[Floats, Floats]:
    choices = options.activation, options.offsets, options.sampling, options.seed
    if options.preset == "paper":
        features = Dictionary.paper(dimension, ceil(resolution), None, options.smoothness, *choices)
        return features.weights, features.biases
    features = Dictionary.tuned(dimension, ceil(resolution), *choices)
    count = int(KEPT * comb(int(2 * resolution) - 1 + dimension, dimension))
    # The most independent features on the unit ball, found by pivoted QR at points that crowd toward its rim.
    generator = np.random.default_rng(0)
    points = generator.normal(size=(3 * count // 2, dimension))
    points *= (generator.random(len(points)) ** 0.25 / np.linalg.norm(points, axis=1))[:, None]
    values = features(points)
    values /= np.linalg.norm(values, axis=0)
    affine = np.linalg.qr(np.column_stack([np.ones(len(points)), points]))[0]
    order = scipy.linalg.qr(values - affine @ (affine.T @ values), mode="r", pivoting=True, check_finite=False)[1]
    kept = order[: max(1, count - dimension - 1)]
    return features.weights[kept], features.biases[kept]
