from itertools import product
from math import factorial, prod

import numpy as np
import pytest
from scipy.special import beta

from ridgepde.quadrature.rules import Grading, graded_rule, simplex_rule, squares_by_degree


def assert_exact(points, weights, degree, tolerance):
    """Against Dirichlet's formula for the mean of a barycentric monomial."""
    dimension = points.shape[1] - 1
    assert (weights > 0).all() and (points >= 0).all()
    np.testing.assert_allclose(points.sum(axis=1), 1, rtol=1e-14)
    for powers in product(range(degree + 1), repeat=dimension + 1):
        if sum(powers) == degree:  # these span the lower degrees too, since the coordinates sum to one
            mean = factorial(dimension) * prod(map(factorial, powers)) / factorial(dimension + degree)
            assert weights @ (points**powers).prod(axis=1) == pytest.approx(mean, rel=tolerance, abs=0)


@pytest.mark.parametrize("dimension", [1, 2, 3])
@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_plain_rule_has_its_degree(dimension, count):
    assert_exact(*simplex_rule(dimension, count), 2 * count - 1, 1e-13)


@pytest.mark.parametrize(("dimension", "singular"), [(1, 1), (2, 1), (2, 2), (3, 1), (3, 2)])
def test_rings_integrate_cubics(dimension, singular):
    assert_exact(*graded_rule(dimension, 6, singular, Grading(rings=3)), 3, 1e-13)


@pytest.mark.parametrize(("dimension", "singular"), [(1, 1), (2, 1), (3, 2)])
@pytest.mark.parametrize("exponent", [0.1, 0.5, 2 / 3, 1.5])
def test_a_graded_rule_integrates_singular_powers(dimension, singular, exponent):
    points, weights = graded_rule(dimension, 8, singular, Grading(exponent=exponent))
    r, far = points[:, singular:].sum(axis=1), dimension + 1 - singular
    # A flux along a side, or the energy in a cell; then the same times smooth terms.
    for power in (exponent - 1 if dimension == 1 else 2 * exponent - 2) + np.arange(3):
        mean = beta(far + power, singular) / beta(far, singular)
        assert weights @ r**power == pytest.approx(mean, rel=1e-10)


@pytest.mark.parametrize("dimension", [2, 3])
def test_squares_by_degree_are_what_fits_of_rising_degree_gain(dimension):
    points, weights = simplex_rule(dimension, 6)
    values = np.sqrt(weights) * np.array([np.exp(points @ np.arange(dimension + 1)), np.sin(5 * points[:, 1])])
    fitted = []
    for degree in range(6):
        powers = [p for p in product(range(degree + 1), repeat=dimension + 1) if sum(p) == degree]
        basis = np.linalg.qr(np.sqrt(weights)[:, None] * (points[:, None] ** powers).prod(axis=2))[0]
        fitted.append(((values @ basis) ** 2).sum())
    np.testing.assert_allclose(
        squares_by_degree(values, dimension, 6).sum(axis=0), np.diff(fitted, prepend=0), rtol=1e-7
    )
