"""The bars, the level and the limits of both formulations, against closed forms."""

import meshio
import numpy as np
import pytest

import ridgepde as rp

SQUARE = rp.Domain.box([0, 0], [1, 1])


@pytest.fixture(params=["least-squares", "variational"])
def formulation(request):
    return request.param


def assert_within_bars(problem, truths, **options):
    u = problem.solve(**options)
    assert u.converged and u.status == "converged", u.reason
    values, bars = problem.report(u), problem.report_errors(u)
    for name, truth in truths.items():
        assert np.linalg.norm(np.subtract(values[name], truth)) <= bars[name], name
    return u, bars


@pytest.mark.parametrize("tolerance", [1e-3, 1e-6])
def test_every_kind_of_quantity(tolerance, formulation):
    report = {
        "value": {"value": [0.3, 0.8]},
        "slope": {"value": [1, 0.2], "of": "u_x", "tolerance": 1e-4},
        "total": {"integral": "u"},
        "energy": {"mean": "u_x^2"},
        "wall": {"mean": "u", "tag": "ymax"},
        "peak": {"max": "u"},
        "steepest": {"min": "u_x"},
        "heat": {"flux": "ymax"},
    }
    problem = rp.Poisson(
        SQUARE, exact="sin(5*x)*exp(y)", source="exact", boundary=[rp.Dirichlet("exact")], report=report
    )
    wave = (1 - np.cos(5)) / 5
    truths = {
        "value": np.sin(1.5) * np.exp(0.8),
        "slope": 5 * np.cos(5) * np.exp(0.2),
        "total": wave * (np.e - 1),
        "energy": 25 * (0.5 + np.sin(10) / 20) * (np.e**2 - 1) / 2,
        "wall": wave * np.e,
        "peak": np.e,
        "steepest": -5 * np.e,
        "heat": wave * np.e,
    }
    _, bars = assert_within_bars(problem, truths, tolerance=tolerance, formulation=formulation)
    assert bars["slope"] <= 1e-4 * abs(truths["slope"])
    assert all(bars[name] <= tolerance * truths[name] for name in ("total", "energy", "heat"))


def test_kelvin_and_celsius_get_the_same_accuracy(formulation):
    def solved(zero):
        exact = f"{zero} + 0.01*sin(7*x)*sin(6*y)"
        u = rp.Poisson(SQUARE, exact=exact, source="exact", boundary=[rp.Dirichlet("exact")]).solve(
            tolerance=1e-3, formulation=formulation
        )
        x = np.random.default_rng(0).random((500, 2))
        rise = 0.01 * np.sin(7 * x[:, 0]) * np.sin(6 * x[:, 1])
        assert np.linalg.norm(u(x) - zero - rise) <= 1e-3 * np.linalg.norm(rise)
        return u

    celsius, kelvin = solved(20), solved(293.15)
    assert kelvin.unknowns == celsius.unknowns
    assert kelvin.error_estimate == pytest.approx(celsius.error_estimate, rel=0.1)


@pytest.mark.parametrize("boundary", [rp.Dirichlet(300), rp.Robin(0.1, 30)])
def test_a_solution_that_equals_its_level(boundary, formulation):
    report = {"middle": {"value": [0.5, 0.5]}, "heat": {"flux": "xmin"}, "slope": {"max": "u_x"}, "top": {"max": "u"}}
    truths = {"middle": 300, "heat": 0, "slope": 0, "top": 300}
    u, bars = assert_within_bars(
        rp.Poisson(SQUARE, boundary=[boundary], report=report), truths, formulation=formulation
    )
    assert bars["middle"] < 1e-9 and u.unknowns < 1000


def test_quantities_that_cancel(formulation):
    report = {"total": {"integral": "u"}, "insulated": {"flux": "ymax"}, "both": {"flux": ["xmin", "xmax"]}}
    ends = [rp.Dirichlet(0, tag=["xmin", "xmax"])]
    problem = rp.Poisson(rp.Domain.box([-1, 0], [1, 1]), source="x", boundary=ends, report=report)
    assert_within_bars(problem, dict.fromkeys(report, 0), formulation=formulation)


def test_fluxes_balance_the_source_within_their_bars(formulation):
    boundary = [rp.Dirichlet(20, tag="xmin"), rp.Robin(3, 45, tag="ymax"), rp.Neumann("y", tag="xmax")]
    report = {side: {"flux": side} for side in ("xmin", "xmax", "ymin", "ymax")}
    problem = rp.Poisson(SQUARE, diffusion="1 + x", source=7, boundary=boundary, report=report)
    u, bars = assert_within_bars(problem, {"xmax": 0.5, "ymin": 0}, tolerance=1e-4, formulation=formulation)
    assert abs(sum(problem.report(u).values()) + 7) <= sum(bars.values())


def quarter_ring(cells=6, rings=3):
    """Between the radii 1 and 2, in second-order cells."""
    radii, angles = np.meshgrid(np.linspace(1, 2, 2 * rings + 1), np.linspace(0, np.pi / 2, 2 * cells + 1))
    nodes = np.arange(radii.size).reshape(radii.shape)
    order = [0, 2, 8, 6, 1, 5, 7, 3, 4]
    quads = [nodes[2 * i : 2 * i + 3, 2 * j : 2 * j + 3].ravel()[order] for i in range(cells) for j in range(rings)]
    points = np.c_[(radii * np.cos(angles)).ravel(), (radii * np.sin(angles)).ravel()]
    return rp.Domain.from_meshio(meshio.Mesh(points, [("quad9", np.array(quads))]))


def pressed_ring(cells=6, **keywords):
    """Lamé's: under a pressure of 3, the hoop stress at the bore is 5 and the radial one is −3."""
    rollers = [rp.Dirichlet([0, None], where="x == 0"), rp.Dirichlet([None, 0], where="y == 0")]
    boundary = [*rollers, rp.Neumann(["-3*nx", "-3*ny"], where="x^2 + y^2 < 1.01")]
    return rp.Elasticity(quarter_ring(cells), young=1, poisson=0.3, plane="stress", boundary=boundary, **keywords)


def test_stress_where_a_curved_wall_meets_a_plane_of_symmetry(formulation):
    problem = pressed_ring(report={"hoop": {"value": [1, 0], "of": "syy"}, "peak": {"max": "von_mises"}})
    u = problem.solve(tolerance=1e-3, formulation=formulation)
    assert u.converged and problem.report(u) == pytest.approx({"hoop": 5, "peak": 7}, rel=1e-2)
    unasked = pressed_ring().solve(tolerance=1e-3 if formulation == "least-squares" else 1e-4, formulation=formulation)
    assert unasked.stress([[1, 0], [1 + 1e-6, 0]])[:, 1, 1] == pytest.approx([5, 5], rel=2e-2)


def test_a_bar_above_its_tolerance_is_no_convergence(formulation):
    report = {"slope": {"value": [1, 0.2], "of": "u_x", "tolerance": 1e-11}}
    problem = rp.Poisson(SQUARE, boundary=[rp.Dirichlet("exp(6*x)*cos(6*y)")], report=report)
    with pytest.warns(rp.AccuracyWarning, match="bar of the reported 'slope'"):
        u = problem.solve(
            tolerance=1e-2, max_unknowns=400 if formulation == "least-squares" else 100, formulation=formulation
        )
    assert u.status == "max_unknowns"
    assert abs(problem.report(u)["slope"] - 6 * np.exp(6) * np.cos(1.2)) <= problem.report_errors(u)["slope"]


def test_max_seconds_ends_with_the_best_solution(formulation):
    problem = rp.Poisson(SQUARE, source="sin(90*x*y)", boundary=[rp.Dirichlet(0)], report={"total": {"integral": "u"}})
    with pytest.warns(rp.AccuracyWarning, match="max_seconds"):
        u = problem.solve(tolerance=1e-10, max_seconds=1e-3, formulation=formulation)
    assert (u.status, len(u.history)) == ("max_seconds", 1) and problem.report_errors(u)["total"] > 0


@pytest.mark.parametrize(("width", "base"), [(0.2, 1), (0.4, 0.3), (0.4, 1)])
def test_the_jump_across_the_root_of_a_fin_is_within_the_bar(width, base):
    left, right = 0.5 - width / 2, 0.5 + width / 2
    outline = [[0, 0], [1, 0], [1, base], [right, base], [right, base + 2], [left, base + 2], [left, base], [0, base]]
    boundary = [rp.Neumann(1, tag=1), rp.Dirichlet(0, tag=5)]
    problem = rp.Poisson(rp.Domain.polygon(outline), boundary=boundary, report={"base": {"mean": "u", "tag": 1}})
    truths = problem.report(problem.solve(tolerance=1e-7, formulation="least-squares"))
    assert_within_bars(problem, truths, tolerance=1e-3, formulation="variational")


def test_a_peak_on_too_coarse_a_curve_is_given_up_with_its_cause():
    problem = pressed_ring(cells=3, report={"peak": {"max": "von_mises", "tolerance": 1e-4}})
    with pytest.warns(rp.AccuracyWarning, match="mesh the curved wall more finely"):
        assert problem.solve(tolerance=1e-2).status == "stalled"
