"""Each safeguard of the variational estimate, on a problem whose error would pass its estimate or bar without it."""

import meshio
import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import gamma

import ridgepde as rp

SQUARE = rp.Domain.box([0, 0], [1, 1])
GIVEN = [rp.Dirichlet("exact")]
HELD = [rp.Dirichlet("exact", tag="xmin"), rp.Neumann("exact")]
WALL = {"mean": "u", "tag": "xmax"}
HARMONIC, HARMONIC_WALL = "exp(3*x)*sin(3*y)", np.exp(3) * (1 - np.cos(3)) / 3


def fixed(degree, patches):
    return {"space": {"resolution": degree - 2, "patches": patches}}


def solved(problem, **options):
    u = problem.solve(formulation="variational", **options)
    assert u.converged or "space" in options, u.reason
    return u


def error_over_estimate(problem, **options):
    u = solved(problem, **options)
    return problem.errors(u)["l2"] / u.error_estimate


def error_over_bar(problem, truth, **options):
    """Of the quantity that is reported as q."""
    u = solved(problem, **options)
    return np.linalg.norm(np.subtract(problem.report(u)["q"], truth)) / problem.report_errors(u)["q"]


def made(exact, quantity=None, domain=SQUARE, boundary=GIVEN, kind=rp.Poisson, source="exact", **keywords):
    report = {"q": quantity} if quantity else {}
    return kind(domain, exact=exact, source=source, boundary=boundary, report=report, **keywords)


def layer(peclet, quantity=None):
    return made(f"exp({peclet}*(x - 1))", quantity, kind=rp.ConvectionDiffusion, source=0, velocity=[peclet, 0])


def laminate(waves, quantity=None, mean=3):
    """The flux is 1 throughout."""
    ends = [rp.Dirichlet("exact", tag=["xmin", "xmax"])]
    exact, diffusion = f"{mean}*x + sin({waves}*x)/{waves}", f"1/({mean} + cos({waves}*x))"
    return made(exact, quantity, boundary=ends, source=0, diffusion=diffusion)


def cantilever(quantity=None):
    loads = [rp.Dirichlet([0, 0], tag="xmin"), rp.Neumann([0, -1], tag="xmax")]
    box, report = rp.Domain.box([0, 0], [20, 1]), {"q": quantity} if quantity else {}
    return rp.Elasticity(box, young=1, poisson=0.3, plane="stress", boundary=loads, report=report)


def ring(sides):
    angles = 2 * np.pi * np.arange(sides) / sides
    return np.c_[np.cos(angles), np.sin(angles)]


def rod(sides):
    """The torsion of a regular polygon, reported at a vertex, where it is zero."""
    cells = [[k, (k + 1) % sides, sides] for k in range(sides)]
    domain = rp.Domain.from_meshio(meshio.Mesh(np.r_[ring(sides), [[0, 0]]], [("triangle", cells)]))
    return rp.Poisson(domain, source=4, boundary=[rp.Dirichlet(0)], report={"q": {"value": [1, 0]}})


@pytest.fixture(scope="module")
def bent():
    """The cantilever by the other formulation, a hundred times closer than any error that it is compared with."""
    u = cantilever().solve(tolerance=1e-6, formulation="least-squares")
    assert u.error_estimate < 5e-6
    return u


# The products of the residuals.


def test_a_change_that_the_residuals_do_not_explain_scales_them():
    slope = {"value": [1, 0.2], "of": "u_x"}
    problem = made("sin(7*x)", slope, kind=rp.Helmholtz, source=0, wavenumber=7)
    assert error_over_bar(problem, 7 * np.cos(7), **fixed(3, 1)) < 1


def test_residuals_that_seem_orthogonal_to_the_adjoints_still_count():
    assert error_over_bar(made(HARMONIC, WALL, source=0), HARMONIC_WALL, **fixed(8, 1)) < 1


def test_a_bar_holds_the_changes_that_are_still_to_come():
    assert error_over_bar(layer(20, WALL), 1, **fixed(6, 2)) < 1


def test_a_bar_holds_a_share_of_the_last_change_however_fast_the_residuals_fall():
    assert error_over_bar(layer(5, WALL), 1, **fixed(4, 9)) < 1


def test_the_estimate_holds_a_share_of_the_last_change():
    assert error_over_estimate(layer(2), **fixed(4, [5, 5])) < 1


def test_the_products_have_a_margin():
    assert error_over_bar(layer(10, WALL), 1, **fixed(4, 2)) < 1


def test_the_error_beside_the_residuals_has_a_margin():
    assert error_over_estimate(made(HARMONIC, boundary=[rp.Robin(30, "exact")], source=0), **fixed(3, 1)) < 1


def test_an_error_that_resembles_the_last_change_is_seen_whatever_its_signs():
    assert error_over_estimate(layer(40), **fixed(5, 1)) < 1


def test_an_error_that_resembles_the_solution_is_seen(bent):
    u, x = solved(cantilever(), **fixed(4, 3)), np.random.default_rng(0).random((2000, 2)) * [20, 1]
    assert np.linalg.norm(u(x) - bent(x)) < u.error_estimate * np.linalg.norm(bent(x))


def test_a_wave_is_not_believed_until_the_response_to_a_random_load_has_settled():
    problem = made("1 + 0.02*sin(3*pi*x)*sin(pi*y)", kind=rp.Helmholtz, wavenumber=9.9)
    assert error_over_estimate(problem, **fixed(3, 1)) < 1
    assert error_over_estimate(problem, tolerance=1e-3) < 1


def test_a_resonance_that_nothing_excites_is_named():
    wavenumber = np.pi * 2**0.5
    problem = rp.Helmholtz(SQUARE, wavenumber=wavenumber, boundary=[rp.Dirichlet(0)], source="x - 0.5")
    with pytest.warns(rp.AccuracyWarning, match="resonant"):
        problem.solve(tolerance=1e-6, formulation="variational", max_unknowns=1500)


# The springs.


def test_a_residual_across_a_long_patch_dies_within_its_thickness(bent):
    nodes, weights = np.polynomial.legendre.leggauss(20)
    tip = weights @ bent(np.c_[np.full(20, 20), (nodes + 1) / 2]) / 2
    assert error_over_bar(cantilever(WALL), tip, **fixed(4, 1)) < 1


def test_a_jump_that_waves_from_facet_to_facet_is_in_the_bar():
    """Against the conformal radius of a regular polygon, by Schwarz and Christoffel."""
    sides = 48
    domain, inner = rp.Domain.polygon((2 * ring(sides)).tolist(), holes=[ring(sides).tolist()]), list(range(49, 97))
    problem = rp.Poisson(domain, boundary=[rp.Dirichlet(1, tag=inner), rp.Dirichlet(0)], report={"q": {"flux": inner}})
    ratio = gamma(1 - 1 / sides) ** 2 * gamma(1 + 2 / sides) / (gamma(1 + 1 / sides) ** 2 * gamma(1 - 2 / sides))
    assert error_over_bar(problem, 2 * np.pi / np.log(2 * ratio), tolerance=1e-2) < 1


# Data that vary.


def test_a_peak_in_the_source_that_the_modes_cannot_follow_is_in_the_estimate():
    assert error_over_estimate(made("x + exp(-300*((x - 0.4)^2 + (y - 0.55)^2))"), **fixed(3, 1)) < 1


def test_a_wave_in_the_source_that_the_modes_cannot_follow_is_in_the_bar_of_a_value():
    assert error_over_bar(made("sin(3*pi*x)*sin(3*pi*y)", {"value": [0.5, 0.5]}), 1, **fixed(3, 1)) < 1


def test_a_coefficient_that_the_modes_cannot_follow_is_in_the_estimate():
    assert error_over_estimate(laminate(25, mean=1.2), **fixed(6, 1)) < 1


@pytest.mark.parametrize("tolerance", [3e-2, 1e-3])
def test_the_flux_through_a_laminate_is_within_its_bar(tolerance):
    assert error_over_bar(laminate(25, {"flux": "xmax"}), 1, tolerance=tolerance) < 1


def test_what_the_rule_misweighs_of_a_source_is_in_the_bar():
    problem = made("sin(0.03*x + 1)*cos(2.5*y + 0.5)", WALL, rp.Domain.box([0, 0], [100, 1]), HELD)
    assert error_over_bar(problem, np.sin(4) * (np.sin(3) - np.sin(0.5)) / 2.5, **fixed(4, 4)) < 1


def test_what_the_rule_misweighs_of_a_load_on_a_wall_is_in_the_bar():
    assert error_over_bar(made(HARMONIC, WALL, boundary=HELD, source=0), HARMONIC_WALL, **fixed(4, 2)) < 1


def test_what_the_rule_misweighs_of_a_spike_in_the_given_values_is_in_the_bar():
    exact, total = "1e-3*(x + 1e-3)/((x + 1e-3)^2 + (y - 0.4)^2)", {"integral": "u"}
    truth = quad(lambda x: 1e-3 * (np.arctan(0.6 / x) + np.arctan(0.4 / x)), 1e-3, 1.001)[0]
    assert error_over_bar(made(f"y + {exact}", total, source=0), 0.5 + truth, tolerance=4e-3) < 1


# Values and extremes.


def test_a_slope_has_the_local_error_of_the_next_modes():
    assert error_over_bar(layer(20, {"value": [1, 0.2], "of": "u_x"}), 20, **fixed(4, 4)) < 1


def test_a_value_on_a_faceted_wall_has_the_ripple_of_the_facets_beside_it():
    assert error_over_bar(rod(150), 0, **fixed(3, 8)) < 1


def test_a_value_may_err_by_more_than_the_sampled_points_of_the_faces():
    assert error_over_bar(rod(24), 0, **fixed(3, 4)) < 1


def test_an_extreme_may_hide_on_another_patch():
    exact = "sin(pi*y)*exp(-3*x) + 1.2*exp(-400*((x - 0.75)^2 + (y - 0.5)^2))"
    assert error_over_bar(made(exact, {"max": "u"}), 1.3054, **fixed(5, [2, 1])) < 1


def test_the_quadrature_of_a_rough_integrand_is_in_its_bar():
    problem = made("x", {"integral": "sqrt(abs(u - 0.3))"})
    assert error_over_bar(problem, (0.3**1.5 + 0.7**1.5) / 1.5, tolerance=1e-2) < 1


# Rounding, where the space holds the solution.


def test_the_distance_of_the_modes_from_their_series_is_in_the_estimate():
    assert error_over_estimate(made("x*y + x^4"), **fixed(5, 1)) < 3


def test_the_rounding_of_the_matrix_is_in_the_estimate():
    assert error_over_estimate(made("x*y + x^4"), **fixed(7, [3, 3])) < 1


def test_the_rounding_of_the_matrix_is_in_a_bar():
    assert error_over_bar(made("300", {"flux": "xmin"}, source=0), 0, **fixed(3, 4)) < 1


def test_the_rounding_of_a_sum_is_in_its_bar():
    assert error_over_bar(made("x^2 - y^2", WALL, source=0), 2 / 3, **fixed(10, 4)) < 1


# What keeps the estimate from being needlessly large.


def test_a_cantilever_is_not_refined_for_residuals_that_stall_or_cancel():
    assert solved(cantilever({"value": [20, 0.5]}), tolerance=1e-4).unknowns < 430


def test_a_narrow_source_is_not_taken_for_a_wide_one():
    problem = rp.Poisson(SQUARE, source="exp(-1e6*((x - 0.4)^2 + (y - 0.55)^2))", boundary=[rp.Dirichlet(0)])
    assert solved(problem, tolerance=1e-2).unknowns < 1180


def test_a_stiff_robin_wall_takes_up_its_own_mismatch():
    assert solved(made(HARMONIC, boundary=[rp.Robin(1e4, "exact")], source=0), tolerance=1e-4).unknowns < 40


def test_the_maximum_principle_keeps_the_bar_of_a_value_sharp():
    assert 0.2 < error_over_bar(rod(24), 0, **fixed(3, 1)) < 1


def test_the_core_of_a_singularity_that_is_stronger_than_a_cracks():
    """A checkerboard of contrast 160 has the exponent 0.1. Its conductance is the root of that (Keller, 1964)."""
    points = [[x, y] for y in (-1, 0, 1) for x in (-1, 0, 1)]
    cells = [("quad", [[0, 1, 4, 3], [1, 2, 5, 4], [3, 4, 7, 6], [4, 5, 8, 7]]), ("line", [[2, 5], [5, 8]])]
    board = rp.Domain.from_meshio(
        meshio.Mesh(np.array(points, float), cells, cell_data={"tag": [[1, 2, 2, 1], [3, 3]]})
    )
    walls = [rp.Dirichlet(0, where="x == -1"), rp.Dirichlet(1, tag=3), rp.Neumann(0)]
    report = {"flow": {"flux": 3}}
    problem = rp.Poisson(board, diffusion={1: 160, 2: 1}, boundary=walls, report=report)
    with pytest.warns(rp.AccuracyWarning):
        u = problem.solve(tolerance=1e-3, max_unknowns=1500, formulation="variational", space={"corners": False})
    assert 0.2 < abs(problem.report(u)["flow"] - np.sqrt(160)) / problem.report_errors(u)["flow"] < 1
