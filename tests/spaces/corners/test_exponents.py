import numpy as np
import pytest

from ridgepde.spaces.corners.exponents import exponents

PI = np.pi


def conductor(diffusion=1.0):
    return (diffusion * np.eye(2) if np.isscalar(diffusion) else np.array(diffusion)).reshape(1, 2, 1, 2)


def elastic(lame, shear):
    pairs = ("ia,jb", "ib,ja", "ij,ab")
    same, crossed, trace = (np.einsum(f"{pair}->ijab", np.eye(2), np.eye(2)) for pair in pairs)
    return shear * (same + crossed) + lame * trace


@pytest.mark.parametrize("sectors", [1, 3])  # a closed form, and the eigenvalue problem
@pytest.mark.parametrize(
    ("angle", "fixed", "expected"),
    [
        (1.5 * PI, [True, True], [2 / 3, 4 / 3, 2]),
        (1.5 * PI, [False, False], [2 / 3, 4 / 3, 2]),
        (1.5 * PI, [True, False], [1 / 3, 1, 5 / 3]),
        (2 * PI, [True, True], [0.5, 1, 1.5, 2]),
        (PI, [False, True], [0.5, 1.5]),
    ],
)
def test_laplace(sectors, angle, fixed, expected):
    fan = [(0.4 + k * angle / sectors, angle / sectors, conductor()) for k in range(sectors)]
    np.testing.assert_allclose(exponents(fan, np.reshape(fixed, (2, 1, 1)), 2.2), expected, rtol=1e-9)


@pytest.mark.parametrize("sectors", [1, 3])
def test_anisotropy_changes_the_angle(sectors):
    # In the metric of the inverse diffusion, the axes meet at an angle whose cosine is −1/2.
    fan = [(k * 1.5 * PI / sectors, 1.5 * PI / sectors, conductor([[2, -1], [-1, 2]])) for k in range(sectors)]
    assert exponents(fan, np.ones((2, 1, 1)), 1)[0] == pytest.approx(3 / 4, rel=1e-8)


@pytest.mark.parametrize("unit", [1, 8.854e-12, 2e11])
def test_kelloggs_checkerboard(unit):
    fan = [(k * PI / 2, PI / 2, conductor(unit * (1, 161.4476387975881)[k % 2])) for k in range(4)]
    np.testing.assert_allclose(exponents(fan, None, 1.5), [0.1], rtol=1e-9)


@pytest.mark.parametrize("contrast", [1e-6, 1e-2, 10, 1e6])
def test_the_corner_of_a_square_inclusion(contrast):
    fan = [(0, PI / 2, conductor(contrast)), (PI / 2, 1.5 * PI, conductor())]
    first = 2 / PI * np.arccos(abs(contrast - 1) / (2 * (contrast + 1)))
    np.testing.assert_allclose(exponents(fan, None, 1.5), [first, 2 - first], rtol=1e-8)


@pytest.mark.parametrize("lame", [0, 1, 50])
def test_williams_free_reentrant_corner(lame):
    found = exponents([(0.3, 1.5 * PI, elastic(lame, 1))], np.zeros((2, 2, 2)), 0.99)
    np.testing.assert_allclose(found, [0.5444837368, 0.9085291898], rtol=1e-9)


def test_a_clamped_edge_that_becomes_free_oscillates():
    kolosov = 3 - 4 * 0.25  # plane strain, with equal Lamé constants
    found = exponents([(0, PI, elastic(1, 1))], np.array([np.eye(2), np.zeros((2, 2))]), 0.9)
    np.testing.assert_allclose(found.real, [0.5, 0.5], rtol=1e-9)
    np.testing.assert_allclose(np.sort(found.imag), np.array([-1, 1]) * np.log(kolosov) / (2 * PI), rtol=1e-9)


@pytest.mark.parametrize("lame", [5e3, 5e4, 5e5])
def test_a_free_wedge_has_no_exponent_below_one_however_incompressible(lame):
    found = exponents([(1.57, 2.31, elastic(lame, 1))], np.zeros((2, 2, 2)), 1.1)
    np.testing.assert_allclose(found, [1], rtol=1e-9)  # the rotation
