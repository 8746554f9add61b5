"""Each safeguard of least squares' estimate, on a problem whose error would pass its estimate or its bar without it."""

import numpy as np

import ridgepde as rp

SQUARE = rp.Domain.box([0, 0], [1, 1])
GIVEN = [rp.Dirichlet("exact")]
HELD = [rp.Dirichlet("exact", tag="xmin"), rp.Neumann("exact")]
WALL = {"mean": "u", "tag": "xmax"}
RIPPLED = "x + 0.01*sin(40*x)*sin(40*y)"


def solved(problem, resolution, patches):
    return problem.solve(formulation="least-squares", space={"resolution": resolution, "patches": patches})


def error_over_estimate(problem, resolution, patches):
    u = solved(problem, resolution, patches)
    return problem.errors(u)["l2"] / u.error_estimate


def error_over_bar(problem, truth, resolution, patches):
    """Of the quantity that is reported as q."""
    u = solved(problem, resolution, patches)
    return abs(problem.report(u)["q"] - truth) / problem.report_errors(u)["q"]


def made(exact, quantity=None, domain=SQUARE, boundary=GIVEN, kind=rp.Poisson, source="exact", **keywords):
    report = {"q": quantity} if quantity else {}
    return kind(domain, exact=exact, source=source, boundary=boundary, report=report, **keywords)


def layer():
    return made("exp(20*(x - 1))", WALL, kind=rp.ConvectionDiffusion, source=0, velocity=[20, 0])


def cavity(quantity=None):
    return made("1 + 0.02*sin(3*pi*x)*sin(pi*y)", quantity, kind=rp.Helmholtz, wavenumber=9.9)


def fin(exact, length, quantity=None, **keywords):
    return made(exact, quantity, rp.Domain.box([0, 0], [length, 1]), HELD, **keywords)


def test_a_small_residual_that_moves_a_fin_far_is_in_the_estimate():
    assert error_over_estimate(fin("sin(0.03*x + 1)*cos(2.5*y + 0.5)", 100), 5, 1) < 1


def test_residuals_that_the_adjoint_meets_with_one_sign_add_up():
    assert error_over_bar(layer(), 1, 2, 4) < 1


def test_the_products_have_a_margin():
    assert error_over_bar(layer(), 1, 4, 1) < 1


def test_the_error_that_stays_beside_a_residual_is_in_the_estimate():
    assert error_over_estimate(made(RIPPLED), 1, 1) < 1


def test_a_value_has_the_local_error_of_its_patch():
    assert error_over_bar(made(RIPPLED, {"value": [0.3, 0.8]}), 0.3 + 0.01 * np.sin(12) * np.sin(32), 1, 1) < 1


def test_an_extreme_may_hide_on_another_patch():
    exact = "sin(pi*y)*exp(-3*x) + 1.2*exp(-400*((x - 0.75)^2 + (y - 0.5)^2))"
    assert error_over_bar(made(exact, {"max": "u"}), 1.3054, 2, [2, 1]) < 1


def test_the_heat_of_a_source_between_the_points_is_in_the_bar_of_a_flux():
    source = "exp(-((x - 0.507)^2 + (y - 0.77)^2)/1e-8)/(1e-8*pi)"
    problem = rp.Poisson(SQUARE, source=source, boundary=[rp.Dirichlet(0, tag="ymin")], report={"q": {"flux": "ymin"}})
    assert error_over_bar(problem, -1, 4, 1) < 1


def test_the_heat_of_a_spot_on_a_wall_between_the_points_is_in_the_bar_of_a_mean():
    boundary = [rp.Neumann("exp(-((x - 0.37)/1e-4)^2)/(1e-4*sqrt(pi))", tag="ymin"), rp.Dirichlet(0, tag="ymax")]
    assert error_over_bar(rp.Poisson(SQUARE, boundary=boundary, report={"q": {"mean": "u"}}), 0.5, 4, 1) < 1


def test_a_peak_between_the_points_is_in_the_bar_of_a_mean():
    problem = made("1 + exp(-1e6*((x - 0.4)^2 + (y - 0.55)^2))", {"mean": "u"})
    assert error_over_bar(problem, 1 + np.pi / 1e6, 4, 1) < 1


def test_what_the_points_misweigh_of_a_step_in_the_source_is_in_the_bar():
    held, report = [rp.Dirichlet(0, tag="xmin")], {"q": {"flux": "xmin"}}
    problem = rp.Poisson(SQUARE, source=lambda x: 1.0 * (x[:, 0] > 0.37), boundary=held, report=report)
    assert error_over_bar(problem, -0.63, 4, 4) < 1


def test_a_jump_in_the_diffusion_that_leaves_no_residual_is_in_the_estimate():
    # The fit follows the straight line between the ends, which satisfies the equation on either side.
    problem = made(
        "where(x < 0.3, x, 0.3 + (x - 0.3)/3)",
        boundary=[rp.Dirichlet("exact", tag=["xmin", "xmax"])],
        source=0,
        diffusion=lambda x: np.where(x[:, 0] < 0.3, 1.0, 3.0),
    )
    assert error_over_estimate(problem, 4, 1) < 1


def test_waves_that_the_space_cannot_follow_are_in_the_bar():
    assert error_over_bar(cavity({"value": [0.5, 0.5]}), 0.98, 1, 1) < 1


def test_a_cavity_is_not_believed_until_its_adjoint_has_settled():
    assert error_over_estimate(cavity(), 2, 4) < 1


def test_the_rounding_of_the_rows_is_in_the_estimate():
    assert error_over_estimate(fin("1 + x/1000 + y", 1000, source=0), 2, [8, 1]) < 0.3


def test_the_rounding_of_the_rows_is_in_a_bar():
    assert error_over_bar(fin("1 + x/1000 + y", 1000, {"value": [900, 0.1]}, source=0), 2, 2, [8, 1]) < 1
