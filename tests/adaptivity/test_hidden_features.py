"""Features that no set of points is sure to meet: in the data, in u, and in a reported integrand."""

import numpy as np
import pytest
import ufl

import ridgepde as rp

BOTH = pytest.mark.parametrize("formulation", ["least-squares", "variational"])
COLD_ENDS = [rp.Dirichlet(0, tag=["xmin", "xmax"])]
RAMP = [rp.Dirichlet(0, tag="xmin"), rp.Dirichlet(1, tag="xmax")]
pytestmark = pytest.mark.filterwarnings("ignore:The tolerance")


def assert_within_bar(problem, truth, must_converge=True, **options):
    u = problem.solve(**options)
    (value,), (bar,) = problem.report(u).values(), problem.report_errors(u).values()
    assert abs(value - truth) <= bar and (u.converged or not must_converge)
    return u


@pytest.mark.parametrize(
    ("source", "heat"), [("exp(-((x - 0.61)/1e-5)^2)/sqrt(pi)", -0.89), ("exp(-x/1e-5)", -1.49999)]
)
def test_a_thin_source_on_a_background(square, source, heat):
    problem = rp.Poisson(square, source=f"1 + 1e5*{source}", boundary=COLD_ENDS, report={"heat": {"flux": "xmin"}})
    assert_within_bar(problem, heat, tolerance=1e-3)
    assert not assert_within_bar(problem, heat, False, formulation="variational", max_unknowns=300).converged


def test_what_the_rule_misweighs_of_a_line_source_is_in_the_bar(square):
    """The line needs more probe points than are kept, so the simplices of the rule are wider than it."""
    exact, report = "sqrt((x - 0.3)^2 + 1e-7) + y", {"total": {"integral": "u"}}
    truth = 0.5 + sum(a * np.hypot(a, 1e-7**0.5) + 1e-7 * np.arcsinh(a / 1e-7**0.5) for a in (0.3, 0.7)) / 2
    problem = rp.Poisson(square, exact=exact, source="exact", boundary=[rp.Dirichlet("exact")], report=report)
    assert_within_bar(problem, truth, False, formulation="variational", space={"resolution": 3, "patches": [2, 4]})


def test_a_thin_sink_that_grows_with_u(square):
    """u falls in straight lines to 0.8 at the sink, which takes as much."""
    sink, ends = "exp(-((x - 0.5)/1e-5)^2)/(1e-5*sqrt(pi))", [rp.Dirichlet(1, tag=["xmin", "xmax"])]
    report = {"heat": {"flux": "xmax"}}
    problem = rp.ConvectionDiffusion(square, reaction=sink, velocity=[0, 0], boundary=ends, report=report)
    assert_within_bar(problem, 0.4, tolerance=1e-2)


def test_a_conductivity_with_a_smooth_step_in_u(square):
    problem = rp.Poisson(square, diffusion="2 - tanh((u - 0.4)/1e-3)", boundary=RAMP, report={"heat": {"flux": "xmax"}})
    assert assert_within_bar(problem, 1.8, tolerance=2e-2).unknowns < 2000


@BOTH
def test_a_thin_barrier(square, formulation):
    barrier = "1/(1 + 1e5*exp(-((x - 0.43)/1e-5)^2)/sqrt(pi))"
    problem = rp.Poisson(square, diffusion=barrier, boundary=RAMP, report={"heat": {"flux": "xmax"}})
    u = problem.solve(tolerance=1e-3, formulation=formulation, max_unknowns=600)
    assert not u.converged or problem.report(u)["heat"] == pytest.approx(0.5, rel=1e-3)


@BOTH
def test_the_flux_beside_a_singular_source(square, formulation):
    problem = rp.Poisson(square, source="x^-0.9", boundary=COLD_ENDS, report={"heat": {"flux": "xmin"}})
    assert_within_bar(problem, -1 / 0.11, False, formulation=formulation, max_unknowns=600)


def test_a_peak_beyond_the_search_is_named(square):
    problem = rp.Poisson(square, source="1 + exp(-((x - 0.37)^2 + (y - 0.2)^2)/1e-32)", boundary=COLD_ENDS)
    with pytest.warns(rp.AccuracyWarning, match=r"near \(0.37, 0.2\) that is too narrow"):
        problem.solve(tolerance=1e-3)


def test_a_conductivity_that_jumps_in_u(square):
    problem = rp.Poisson(square, diffusion="where(u < 0.4, 3, 1)", boundary=RAMP, report={"heat": {"flux": "xmax"}})
    assert_within_bar(problem, 1.8, tolerance=2e-2)
    assert not problem.solve(tolerance=2e-2, formulation="least-squares", max_unknowns=400).converged


@BOTH
def test_a_conductivity_that_peaks_in_u(square, formulation):
    peak = "1 + exp(-((u - 0.6)/1e-4)^2)/(1e-4*sqrt(pi))"
    problem = rp.Poisson(square, diffusion=peak, boundary=RAMP, report={"heat": {"flux": "xmax"}})
    u = problem.solve(tolerance=1e-3, formulation=formulation, max_unknowns=100)
    assert not u.converged or problem.report(u)["heat"] == pytest.approx(2, rel=1e-3)


def test_a_peak_in_u_that_the_rule_misses_does_not_pass_a_loose_tolerance(square):
    """Half of the square lies within the peak, so that u is 0.6 where the straight line gives 0.75."""
    problem = rp.Poisson(square, diffusion="1 + exp(-((u - 0.6)/1e-3)^2)/(1e-3*sqrt(pi))", boundary=RAMP)
    u = problem.solve(tolerance=3e-2, formulation="variational", max_unknowns=60)
    assert not u.converged and u.error_estimate > abs(u([[0.75, 0.5]])[0] - 0.6)


def test_a_value_on_a_spike_of_its_own_data(square):
    boundary = [rp.Dirichlet("1 + exp(-((y - 0.63)/1e-4)^2)", tag="xmin"), rp.Dirichlet(0, tag="xmax")]
    assert_within_bar(rp.Poisson(square, boundary=boundary, report={"top": {"value": [0, 0.63]}}), 2, tolerance=1e-2)


@BOTH
@pytest.mark.parametrize(
    ("integrand", "truth", "must_converge"),
    [
        ("u*sin(61*pi*x)", 1 / (61 * np.pi), True),
        ("u^1000", 1 / 1001, True),
        ("where(u > 0.9999, 1, 0)", 1e-4, True),
        ("where(u^2 + y^2 < 0.25, 1, 0)", np.pi / 16, True),
        ("1 + exp(-((u - 0.37)^2 + (y - 0.6)^2)/1e-8)/(1e-8*pi)", 2, True),
        ("1 + exp(-((u - 0.37)/1e-5)^2)/(1e-5*sqrt(pi))", 2, False),
    ],
)
def test_a_rough_integrand(square, formulation, integrand, truth, must_converge):
    problem = rp.Poisson(square, boundary=RAMP, report={"total": {"integral": integrand}})
    assert_within_bar(problem, truth, must_converge, tolerance=1e-3, formulation=formulation, max_unknowns=200)


@BOTH
def test_the_area_above_a_level_of_u_moves_with_its_error(square, formulation):
    exact = "exp(-6*((x - 0.5)^2 + (y - 0.5)^2))"
    report = {"area": {"integral": "u > exp(-0.96)", "tolerance": 1e-4}}
    problem = rp.Poisson(square, exact=exact, source="exact", boundary=[rp.Dirichlet("exact")], report=report)
    assert_within_bar(problem, 0.16 * np.pi, tolerance=0.1, formulation=formulation)


@BOTH
def test_a_solution_too_small_to_measure_is_not_believed(square, formulation):
    u = rp.Poisson(square, source=1e-200, boundary=[rp.Dirichlet(0)]).solve(formulation=formulation)
    assert not u.converged and "change the units" in u.reason and u.error_estimate == 1


def test_a_charged_wall_needs_no_guess():
    far = 4 * np.arctanh(np.tanh(4) * np.exp(-2))
    boundary = [rp.Dirichlet(16, tag="xmin"), rp.Dirichlet(far, tag="xmax")]
    problem = rp.Poisson(
        rp.Domain.box([0, 0], [2, 1]), source="-sinh(u)", boundary=boundary, report={"u": {"value": [1, 0.5]}}
    )
    assert_within_bar(problem, 4 * np.arctanh(np.tanh(4) / np.e), tolerance=1e-3)


def test_a_minimal_surface_needs_no_guess(square):
    space = rp.RidgeSpace(square)
    w, v = rp.Function(space), ufl.TestFunction(space)
    area = ufl.inner(ufl.grad(w), ufl.grad(v)) / ufl.sqrt(1 + ufl.inner(ufl.grad(w), ufl.grad(w))) * ufl.dx
    u = rp.solve(area == 0, [rp.Dirichlet("sin(pi*x)")], tolerance=1e-3)
    assert u.converged and u([[0.5, 0.5]])[0] == pytest.approx(0.273893, abs=3e-4)


def test_what_is_not_read_is_refused(square):
    space = rp.RidgeSpace(square)
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    stiffness, ds = ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx, ufl.Measure("ds", subdomain_data=np.arange(4))
    with pytest.raises(rp.InputError, match="subdomain_data"):
        rp.solve(stiffness == v * ds(3), COLD_ENDS)
    with pytest.raises(rp.InputError, match="not a form"):
        rp.solve(stiffness == v * ufl.dx, COLD_ENDS).integral(1 * square.ds("xmin"))
    with pytest.raises(rp.InputError, match="above the limit of 10,000"):
        rp.Poisson(square, boundary=COLD_ENDS).solve(space={"resolution": 200})


@pytest.mark.filterwarnings("error")
def test_the_boxes_beside_a_singular_source_are_not_taken_for_a_hidden_peak():
    cube, boundary = rp.Domain.box([0, 0, 0], [1, 1, 1]), [rp.Dirichlet("exact")]
    problem = rp.Poisson(cube, exact="(x^2 + y^2 + z^2)^(1/4)", source="exact", boundary=boundary)
    assert problem.errors(problem.solve(tolerance=1e-2))["l2"] < 1e-2
