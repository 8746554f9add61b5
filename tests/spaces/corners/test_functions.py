import numpy as np
import pytest

from ridgepde.spaces.corners.functions import CornerFunctions, CornerSet

# Rows of a, k, m, δ and whether there is a logarithm.
PLANE = [[2 / 3, 0, 0, 0, 0], [0.5 + 0.1j, 1, 0, 0, 0], [2, 0, 0, 0, 1], [1, 1, 0, 0.03, 1], [0, 0, 0, 0, 1]]
EDGE = [*PLANE, [2 / 3, 0, 1, 0, 0], [2 / 3, 1, 3, 0, 0], [2, 0, 2, 0, 1]]


def plain(*terms):
    return CornerFunctions(np.zeros(2), np.array([1, 1j]), np.zeros(2), np.array(terms, complex))


def jet(functions, offsets, order):
    offsets = np.array(offsets, float)
    return CornerSet([functions]).jet(0 * offsets, offsets, np.eye(len(functions)), order)


@pytest.fixture(params=[2, 3])
def skewed(request):
    """Functions in skewed coordinates, and points away from their branch cut."""
    dimension, rng = request.param, np.random.default_rng(1)
    across, along = np.array([1, 0.3 + 1.2j, 0.2 - 0.1j])[:dimension], np.array([0.1, -0.2, 1])[:dimension]
    terms = np.array(PLANE if dimension == 2 else EDGE, complex)
    offsets = rng.uniform(-1, 1, (60, dimension))
    zeta = offsets @ across
    functions = CornerFunctions(np.zeros(dimension), across, along * (dimension - 2), terms)
    return functions, offsets[(np.abs(zeta) > 0.3) & (np.abs(np.angle(zeta)) < 3)]


def test_values_in_polar_coordinates():
    r, t = np.array([1e-30, 0.3, 2]), np.array([1, -3, 3])
    values = jet(plain([2 / 3, 0, 0, 0, 0], [0, 0, 0, 0, 1]), np.c_[r * np.cos(t), r * np.sin(t)], 0)[0]
    # log r is unbounded, and is left out.
    np.testing.assert_allclose(values.T, [r ** (2 / 3) * np.cos(2 * t / 3), r ** (2 / 3) * np.sin(2 * t / 3), t])


def test_derivatives_agree_with_finite_differences(skewed):
    functions, offsets = skewed
    derivatives, step = jet(functions, offsets, 2), 1e-5
    for axis, shift in enumerate(step * np.eye(offsets.shape[1])):
        ahead, behind = jet(functions, offsets + shift, 1), jet(functions, offsets - shift, 1)
        for order in (0, 1):
            difference = (ahead[order] - behind[order]) / (2 * step)
            np.testing.assert_allclose(derivatives[order + 1][..., axis], difference, atol=1e-7)


def test_an_operator_is_applied_to_the_same_derivatives(skewed):
    functions, offsets = skewed
    (count, dimension), rng = offsets.shape, np.random.default_rng(2)
    factors = [rng.normal(size=(count, 2, *[dimension] * order)) for order in range(3)]
    expected = sum(
        np.einsum("nfk,nrk->frn", part.reshape(count, len(functions), -1), factor.reshape(count, 2, -1))
        for part, factor in zip(jet(functions, offsets, 2), factors, strict=True)
    )
    np.testing.assert_allclose(CornerSet([functions]).apply(0 * offsets, offsets, *factors), expected, atol=1e-12)


def test_the_logarithm_is_the_limit_of_nearly_equal_exponents():
    near, limit = (jet(plain([2, 0, 0, delta, 1]), [[0.3, 0.4]], 2) for delta in (1e-12, 0))
    for ours, theirs in zip(near, limit, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-10)
    expected = (0.3 + 0.4j) ** 2 * np.log(0.3 + 0.4j)
    np.testing.assert_allclose(limit[0], [[expected.real, expected.imag]])


def test_at_the_corner_itself_even_a_small_power_is_zero():
    values, gradients, hessians = jet(plain([0.01, 0, 0, 0, 0], [4 / 3, 0, 0, 0, 0]), [[0, 0]], 2)
    assert not values.any() and np.isfinite(hessians).all()
    np.testing.assert_allclose(gradients, 0, atol=1e-30)


def test_only_the_operator_that_a_corner_was_made_for_annihilates_its_functions():
    def vanish(across, term, hessian):
        functions = CornerFunctions(np.zeros(2), np.array(across), np.zeros(2), np.array([term], complex))
        return CornerSet([functions]).vanish_under(np.array([np.eye(2) * hessian]))

    assert vanish([1, 1j], (2 / 3, 0, 0, 0, 0), [3, 3]) and vanish([1, 0.5j], (2, 0, 0, 0, 1), [1, 4])
    assert not vanish([1, 1j], (2 / 3, 0, 0, 0, 0), [1, 1 + 1e-12])
    assert not vanish([1, 1j], (2 / 3, 1, 0, 0, 0), [1, 1])
