import meshio
import numpy as np
import pytest
from scipy.integrate import quad

import ridgepde as rp

pytestmark = pytest.mark.filterwarnings("error::ridgepde.errors.AccuracyWarning")


@pytest.fixture(scope="module")
def halves():
    """(0, 2) × (0, 1) in one material. The line x = 1 is tagged 7, its left half is region 1, and its right half 2."""
    points = np.array([[0, 0], [1, 0], [2, 0], [0, 1], [1, 1], [2, 1]], float)
    cells = [("quad", [[0, 1, 4, 3], [1, 2, 5, 4]]), ("line", [[1, 4]])]
    return rp.Domain.from_meshio(meshio.Mesh(points, cells, cell_data={"region": [[1, 2], [7]]}))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("u", (np.e - 1) * np.sin(1)),
        ("x*u^2", (np.e**2 + 1) / 4 * (0.5 + np.sin(2) / 4)),
        ("where(x < 0.3, u, 0)", (np.exp(0.3) - 1) * np.sin(1)),
        ("where(x + y < 0.7, 1, 0)", 0.245),
        ("abs(x - 0.3)", 0.29),
        ("sin(20*x)^2", 0.5 - np.sin(40) / 80),
        ("1e8/pi*u*exp(-1e8*((x - 0.61)^2 + (y - 0.27)^2))", np.exp(0.61) * np.cos(0.27)),  # the mean value property
    ],
)
def test_integrals(saddle, expression, expected):
    assert saddle.integral(expression) == pytest.approx(expected, rel=1e-8)


def test_a_curved_jump_in_the_integrand_is_integrated_roughly_with_a_warning(saddle):
    with pytest.warns(rp.AccuracyWarning, match="rough"):
        found = saddle.integral("where((x - 0.5)^2 + (y - 0.4)^2 < 0.09, u, 0)")
    assert found == pytest.approx(0.09 * np.pi * np.exp(0.5) * np.cos(0.4), rel=1e-3)


def test_the_area_above_a_level_is_within_the_tolerance(saddle):
    u = rp.Poisson(saddle.domain, boundary=[rp.Dirichlet("exp(x)*cos(y)")]).solve(tolerance=1e-5)
    expected = quad(lambda y: 1 - np.log(2 / np.cos(y)), 0, np.arccos(2 / np.e))[0]
    assert u.integral("where(u > 2, 1, 0)") == pytest.approx(expected, rel=1e-5)


def test_an_integrand_that_is_not_finite_is_an_error(saddle):
    with pytest.raises(rp.InputError, match="not finite"):
        saddle.integral("sqrt(u - 1)")


def test_fluxes_through_sides(saddle):
    assert saddle.flux("xmax") == pytest.approx(np.e * np.sin(1), rel=1e-7)
    assert saddle.flux(["xmin", "ymin"]) == pytest.approx(-np.sin(1), rel=1e-7)
    with pytest.raises(rp.InputError, match="xmin"):
        saddle.flux("inlet")


def test_a_flux_that_is_unbounded_but_integrable(corner):
    assert corner.flux("notch") == pytest.approx(-2, rel=1e-7)
    assert corner.flux("outer") == pytest.approx(2, rel=1e-7)


def test_a_flux_at_a_jump_of_the_data_is_none():
    u = rp.Poisson(rp.Domain.box([0, 0], [1, 1]), boundary=[rp.Dirichlet(1, tag="ymax"), rp.Dirichlet(0)]).solve()
    with pytest.warns(rp.AccuracyWarning, match="infinite"):
        assert u.flux("ymax") is None
    odd = np.arange(1, 20, 2)
    assert u.flux("ymin") == pytest.approx(-np.sum(8 / (np.pi * odd * np.sinh(np.pi * odd))), rel=1e-4)


@pytest.mark.parametrize("patches", [1, [2, 1], [3, 2]])  # the facets lie inside a patch, between two, or both
def test_a_flux_through_inner_facets_needs_a_side(halves, patches):
    problem = rp.Poisson(halves, diffusion=3, boundary=[rp.Dirichlet("exp(x)*cos(y)")])
    u, expected = problem.solve(tolerance=1e-8, space={"patches": patches}), 3 * np.e * np.sin(1)
    found = [u.flux(7, region=1), u.flux(7, direction=[1, 5]), -u.flux(7, region=2), -u.flux(7, direction=[-1, 0])]
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    for unclear in ({}, {"direction": [0, 1]}):
        with pytest.raises(rp.InputError, match="two signs"):
            u.flux(7, **unclear)


def test_an_electrode_gives_the_sum_of_its_sides_or_either_one(halves):
    boundary = [rp.Dirichlet(1, tag=7), rp.Dirichlet(0, where="x == 0"), rp.Dirichlet(-2, where="x == 2")]
    u = rp.Poisson(halves, boundary=boundary).solve(tolerance=1e-8)
    np.testing.assert_allclose([u.flux(7), u.flux(7, region=1), u.flux(7, region=2)], [4, 1, 3], rtol=1e-6)


def test_a_region_that_does_not_touch_the_facets_is_an_error(wall):
    with pytest.raises(rp.InputError, match="does not touch"):
        wall.flux("left", region="glass")


def test_errors_are_relative_norms(saddle):
    """Against a wrong solution, so that they are known."""
    exact = rp.Poisson(saddle.domain, exact="exp(x)*cos(y) + x").exact
    squared = (np.e**2 - 1) / 2 * (0.5 + np.sin(2) / 4) + 2 * np.sin(1) + 1 / 3
    slopes = (np.e**2 - 1) / 2 + 2 * (np.e - 1) * np.sin(1) + 1
    expected = {"l2": np.sqrt(1 / 3 / squared), "h1": np.sqrt(4 / 3 / (squared + slopes))}
    assert saddle.errors(exact) == pytest.approx(expected, rel=1e-3)


def test_errors_see_a_narrow_peak_that_the_solution_lacks(saddle):
    exact = rp.Poisson(saddle.domain, exact="exp(x)*cos(y) + exp(-1e6*((x - 0.61)^2 + (y - 0.27)^2))").exact
    squared = (np.e**2 - 1) / 2 * (0.5 + np.sin(2) / 4)
    assert saddle.errors(exact)["l2"] == pytest.approx(np.sqrt(np.pi / 2e6 / squared), rel=0.05)


def test_the_area_above_a_level_near_the_maximum():
    square = rp.Domain.box([-1, -1], [1, 1])
    u = rp.Poisson(square, source=4, boundary=[rp.Dirichlet("1 - (x - 0.3)^2 - y^2")]).solve(tolerance=1e-4)
    assert u.integral("where(u > 0.998, 1, 0)") == pytest.approx(0.002 * np.pi, rel=1e-2)


@pytest.mark.parametrize("direction", ["up", [np.nan, 1], [0, 0], [1, 0, 0]])
def test_a_direction_that_is_no_vector_is_an_error(saddle, direction):
    with pytest.raises(rp.InputError, match="direction must be a vector"):
        saddle.flux("xmin", direction=direction)
