"""The field split on the saddle points of real problems."""

import importlib
from pathlib import Path

import numpy as np
import pytest
import ufl

import ridgepde as rp

SQUARE = rp.Domain.box([0, 0], [1, 1])
POINTS = np.random.default_rng(0).random((20, 2))
ELBOW = [rp.Dirichlet(["4*y*(1 - y)", 0], tag="xmin"), rp.Pressure(0, tag="ymax"), rp.Dirichlet([0, 0])]

pytestmark = pytest.mark.filterwarnings("ignore::ridgepde.AccuracyWarning")


def grid(side, resolution=2):
    return {"patches": [side, side], "resolution": resolution}


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("field_split")


@pytest.mark.parametrize("backend", [None, "scipy"])
def test_a_flow_and_its_adjoints_agree_with_a_factorisation(backend):
    flow = rp.NavierStokes(SQUARE, viscosity=0.02, boundary=ELBOW, report={"drag": {"flux": "xmax"}})
    split, direct = (
        flow.solve(space=grid(3), backend=backend, preconditioner=name) for name in ("field-split", "direct")
    )
    assert split.solver["pc"].replace("-", "") == "fieldsplit" and split.solver["iterations"] > 10
    np.testing.assert_allclose(split(POINTS), direct(POINTS), atol=1e-10)
    np.testing.assert_allclose(split.pressure(POINTS), direct.pressure(POINTS), atol=1e-10)
    assert split.error_estimate == pytest.approx(direct.error_estimate, rel=1e-5)
    assert flow.report_errors(split)["drag"] == pytest.approx(flow.report_errors(direct)["drag"], rel=1e-5)


@pytest.mark.parametrize("name", ["stokes", "rubber"])
def test_the_iterations_are_flat(benchmark, name):
    few, many = (
        benchmark.problem_of(name).solve(space=grid(side), preconditioner="field-split").solver["iterations"]
        for side in (4, 16)
    )
    assert 10 < many < 1.3 * few


def test_the_benchmark_counts_single_solves_in_space(benchmark):
    split, direct = (benchmark.measure("stokes-3d", 2, name) for name in ("field-split", "direct"))
    assert split["value"] == pytest.approx(direct["value"], rel=1e-10) and 10 < split["iterations"] < 50


def test_a_large_pressure_does_not_hide_the_velocity():
    exact, source = ["sin(x)*cos(y)", "-cos(x)*sin(y)"], ["2*sin(x)*cos(y) + 1e7", "-2*cos(x)*sin(y)"]
    flow = rp.Stokes(SQUARE, viscosity=1, source=source, exact=exact, boundary=[rp.Dirichlet("exact")])
    u = flow.solve(tolerance=1e-6, preconditioner="field-split", space={"patches": [2, 2]})
    assert u.converged and flow.errors(u)["l2"] < u.error_estimate < 1e-6


def test_the_sign_of_a_form_s_constraint_does_not_matter():
    space = rp.MixedSpace(rp.RidgeSpace(SQUARE, shape=(2,)), rp.RidgeSpace(SQUARE))
    (u, p), (v, q) = ufl.TrialFunctions(space), ufl.TestFunctions(space)
    counts = []
    for sign in 1, -1:
        form = (ufl.inner(ufl.grad(u), ufl.grad(v)) - p * ufl.div(v) + sign * q * ufl.div(u)) * ufl.dx
        held = [rp.Dirichlet([0, 0], tag="xmin", field=0)]
        solution = rp.solve(form == v[1] * ufl.dx, held, space=grid(3), preconditioner="field-split")
        counts.append(solution.solver["iterations"])
    assert counts[0] == pytest.approx(counts[1], abs=2) and counts[0] > 10


def test_it_takes_over_when_a_factor_would_not_fit(monkeypatch):
    monkeypatch.setattr("ridgepde.linalg.linear.DIRECT_ENTRIES", 2e4)
    monkeypatch.setattr("ridgepde.linalg.choice.FACTOR_ENTRIES", 6e4)
    small, large = (rp.Stokes(SQUARE, viscosity=1, boundary=ELBOW).solve(space=grid(side)) for side in (2, 6))
    assert (small.solver["pc"], large.solver["pc"].replace("-", "")) == ("lu", "fieldsplit")


def test_an_iteration_that_does_not_converge_says_so(monkeypatch):
    monkeypatch.setattr("ridgepde.linalg.backend.SPLIT_ITERATIONS", 5)
    for backend in None, "scipy":
        with pytest.raises(rp.SolverError, match=r"failed after 5 iterations.*residual.*`preconditioner: direct`"):
            rp.Stokes(SQUARE, viscosity=1, boundary=ELBOW).solve(
                space=grid(3), backend=backend, preconditioner="field-split"
            )


def test_a_problem_without_a_pressure_is_refused():
    with pytest.raises(rp.InputError, match="this problem has none"):
        rp.Poisson(SQUARE, source=1, boundary=[rp.Dirichlet(0)]).solve(preconditioner="field-split")
