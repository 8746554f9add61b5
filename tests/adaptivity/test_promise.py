"""The tolerance is met, by a solver that does not know the answer."""

import importlib
import warnings

import numpy as np
import pytest

import ridgepde as rp


@pytest.fixture
def benchmark(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "benchmarks")
    return importlib.import_module("random_problems")


@pytest.mark.parametrize("formulation", ["least-squares", "variational"])
def test_the_rigidity_of_the_lshape(root, formulation):
    tolerance = 1e-8 if formulation == "least-squares" else 1e-5
    problem = rp.read_problem(root / "problems/lshape.yaml")
    steps = []
    u = problem.solve(tolerance=tolerance, formulation=formulation, progress=steps.append)
    assert u.converged and u.reason is None and u.error_estimate <= tolerance
    assert problem.report(u)["rigidity"] == pytest.approx(0.2140758027, rel=tolerance)
    assert tuple(steps) == u.history
    assert (steps[-1].unknowns, steps[-1].patches, steps[-1].estimate) == (u.unknowns, u.patches, u.error_estimate)


def test_trefethens_value_beside_a_corner(root):
    problem = rp.read_problem(root / "problems/trefethen.yaml")
    assert problem.report(problem.solve())["near_corner"] == pytest.approx(1.02679192610, abs=3e-9)


@pytest.mark.parametrize("name", ["kellogg", "nist/slit", "nist/layer"])
def test_singular_benchmarks(root, name):
    problem = rp.read_problem(root / f"problems/{name}.yaml")
    u = problem.solve()
    assert u.converged and problem.errors(u)["l2"] <= min(u.tolerance, 3 * u.error_estimate)


def test_exact_changes_neither_the_space_nor_the_result(tmp_path):
    text = """
domain: {box: [[0, 0], [1, 1]]}
equation: {kind: poisson, source: 293*sin(17*x)*cos(2*y)}
boundary: [{dirichlet: sin(17*x)*cos(2*y)}]
solve: {tolerance: 1e-7}
"""
    points, results = np.random.default_rng(0).random((50, 2)), []
    for exact in ("", "exact: sin(17*x)*cos(2*y)", "exact: exp(-1e4*(x - 0.3)^2)"):  # none, right and wrong
        (tmp_path / "problem.yaml").write_text(text + exact)
        u = rp.read_problem(tmp_path / "problem.yaml").solve()
        results.append(([(step.unknowns, step.patches, step.estimate) for step in u.history], u(points).tolist()))
    assert len(results[0][0]) > 1 and results[0] == results[1] == results[2]


def test_corners_on_both_sides_of_a_resistance_hide_no_error_far_from_the_origin(benchmark):
    run = benchmark.run(40015)
    assert run.family == "jumps" and run.converged and run.error < run.estimate


def test_a_solution_that_is_zero_has_no_error(square):
    u = rp.Poisson(square, boundary=[rp.Dirichlet(0)]).solve()
    assert u.converged and u.error_estimate == 0 and u([[0.3, 0.4]]) == 0


@pytest.mark.parametrize(
    "seed",
    [
        0,
        1,
        3,
        7,
        9,
        12,
        14,
        16,
        19,
        28,
        114,
        115,
        1121,
        1147,
        1186,
        10150,
        20130,
        20249,
        20320,
        30004,
        31055,
        31511,
        31763,
        33598,
    ],
)
def test_a_slice_of_the_random_benchmark(benchmark, seed):
    run = benchmark.run(seed)
    assert run.converged and run.error <= min(run.tolerance, 3 * run.estimate) and run.bars <= 1, str(run)


def test_the_benchmark_measures_a_known_error_and_catches_a_false_claim(benchmark):
    draw, case, problem = benchmark.drawn(1)
    u = problem.solve()
    assert benchmark.true_error(draw, case, lambda x, region: 1.001 * u(x)) == pytest.approx(1e-3, rel=1e-4)
    assert benchmark.summarise([benchmark.Run(1, "corner", "variational", 1e-3, 3e-4, 2e-4, converged=True)])
    assert not benchmark.summarise([benchmark.Run(1, "corner", "variational", 1e-3, 9e-4, 2e-3, converged=True)])


def test_a_flux_too_small_to_resolve_has_a_bar_that_says_so():
    ends = [rp.Dirichlet("sin(pi*y)", tag="xmin"), rp.Dirichlet(0)]
    problem = rp.Poisson(rp.Domain.box([0, 0], [12, 1]), boundary=ends, report={"far": {"flux": "xmax"}})
    u = problem.solve(tolerance=1e-4)
    # In all, 4 passes through the walls, and a flux that cancels is held to a thousandth of that.
    assert (
        u.converged
        and abs(problem.report(u)["far"] + 2 / np.sinh(12 * np.pi)) <= problem.report_errors(u)["far"] <= 4.1e-7
    )


def test_a_small_heater_is_measured_whatever_the_ambient_temperature():
    problem = rp.Poisson(
        rp.Domain.box([0, 0], [1, 1]),
        source="exp(-1e4*((x - 0.4)^2 + (y - 0.55)^2))",
        boundary=[rp.Dirichlet(293)],
        report={"heat": {"flux": ["xmin", "xmax", "ymin", "ymax"]}},
    )
    assert problem.report(problem.solve(tolerance=1e-4))["heat"] == pytest.approx(-np.pi / 1e4, rel=1e-2)


@pytest.mark.parametrize("formulation", ["least-squares", "variational"])
def test_cooks_membrane_when_nearly_incompressible(formulation):
    membrane = rp.Domain.polygon([[0, 0], [48, 44], [48, 60], [0, 44]])
    held = [rp.Dirichlet([0, 0], tag=4), rp.Neumann([0, 6.25], tag=2)]
    problem = rp.Elasticity(membrane, young=250, poisson=0.4999, plane="strain", boundary=held)
    u = problem.solve(tolerance=1e-2, formulation=formulation)
    assert u.converged and u([[48, 60]])[0, 1] == pytest.approx(7.77, rel=2e-2)


def test_an_elastic_plate_with_a_curved_hole_meets_the_default_tolerance(root):
    loads = [rp.Dirichlet([0, 0], tag="left"), rp.Neumann([1e6, 0], tag="right")]
    plate = rp.Domain.read(root / "meshes/plate-hole.msh")
    u = rp.Elasticity(plate, young=2e11, poisson=0.3, plane="stress", boundary=loads).solve(max_unknowns=80_000)
    assert u.converged and u.flux("left") == pytest.approx([-2e6, 0], abs=200)


def test_the_flux_on_the_stiff_side_of_a_graded_wall(square):
    ends = [rp.Dirichlet(0, tag="xmin"), rp.Dirichlet(1, tag="xmax")]
    problem = rp.Poisson(square, diffusion="exp(20*x)", boundary=ends, report={"heat": {"flux": "xmax"}})
    assert problem.report(problem.solve(tolerance=1e-6))["heat"] == pytest.approx(20, rel=1e-4)


def test_a_reported_value_on_a_slit_warns_only_if_its_faces_differ(root):
    slit, report = rp.Domain.read(root / "meshes/slit.msh"), {"probe": {"value": [0.5, 0]}}
    opened = rp.Poisson(slit, boundary=[rp.Dirichlet("y", tag="outer")], report=report)
    u = opened.solve(tolerance=1e-4)
    with pytest.warns(rp.AccuracyWarning, match="on a slit"):
        opened.report(u)
    closed = rp.Poisson(slit, boundary=[rp.Dirichlet("x", tag="outer")], report=report)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert closed.report(closed.solve(tolerance=1e-4))["probe"] == pytest.approx(0.5)
