"""A mode is a sum of ridge features, and its series stands for it."""

import numpy as np
import pytest

from ridgepde.quadrature import legendre
from ridgepde.spaces.modes import modes_of
from ridgepde.spaces.options import SpaceOptions

PROFILES = {"gaussian": lambda t: np.exp(-(t**2)), "tanh": np.tanh}


@pytest.mark.parametrize("activation", PROFILES)
@pytest.mark.parametrize(("dimension", "degree"), [(2, 4), (2, 8), (3, 5)])
def test_the_series_differs_from_the_ridges_by_no_more_than_it_declares(activation, dimension, degree):
    modes = modes_of(SpaceOptions(activation=activation), dimension, degree)
    points = np.random.default_rng(0).uniform(-1, 1, (2000, dimension))
    y = points / np.sqrt(dimension)
    ridges = np.c_[np.ones(len(y)), y, PROFILES[activation](y @ modes.weights.T + modes.biases)] @ modes.combinations
    gaps = ridges - legendre.values(points, modes.series_degree) @ modes.series
    assert (np.sqrt((gaps**2).mean(axis=0)) <= 3 * modes.noise + 1e-14).all()
    assert np.abs(ridges.T @ ridges / len(y) - np.eye(len(modes.powers))).max() < 0.35
