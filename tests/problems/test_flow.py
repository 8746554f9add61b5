"""Stokes and Navier-Stokes flow, against closed forms."""

import importlib

import numpy as np
import pytest

import ridgepde as rp
from ridgepde.adaptivity.formulation import Task
from ridgepde.adaptivity.galerkin.formulation import AdaptiveGalerkin
from ridgepde.formulations.galerkin.mixed.semilinear import SemilinearBlocks
from ridgepde.law.subdomains import Subdomains
from ridgepde.parallel.communicator import world

pytestmark = pytest.mark.filterwarnings("error::ridgepde.errors.AccuracyWarning")

DECAY = 20 - np.sqrt(400 + 4 * np.pi**2)  # Kovasznay's flow at Re = 40
WAKE = [f"1 - exp({DECAY}*x)*cos(2*pi*y)", f"{DECAY}/(2*pi)*exp({DECAY}*x)*sin(2*pi*y)"]
WALLS = rp.Dirichlet(0, tag=["ymin", "ymax"])


@pytest.fixture(scope="module")
def channel():
    return rp.Domain.box([0, 0], [3, 1])


@pytest.fixture(scope="module")
def wake():
    report = {"drop": {"integral": "p*nx", "tag": ["xmin", "xmax"]}}
    domain, boundary = rp.Domain.box([0, 0], [1, 1]), [rp.Dirichlet("exact")]
    problem = rp.NavierStokes(domain, viscosity=1 / 40, exact=WAKE, boundary=boundary, report=report, tolerance=1e-4)
    return problem, problem.solve()


def points(domain, count=200):
    return np.random.default_rng(0).uniform(*domain.bounds, (count, domain.dimension))


@pytest.mark.parametrize("equation", [rp.Stokes, rp.NavierStokes])
def test_a_developed_profile_passes_open_ends(channel, equation):
    boundary = [WALLS, rp.Pressure(7, tag="xmin"), rp.Pressure(1, tag="xmax")]
    u, x = equation(channel, viscosity=0.5, boundary=boundary).solve(tolerance=1e-6), points(channel)
    np.testing.assert_allclose(u(x), np.c_[2 * x[:, 1] * (1 - x[:, 1]), 0 * x[:, 0]], atol=1e-6)
    np.testing.assert_allclose(u.pressure(x), 7 - 2 * x[:, 0], atol=1e-5)
    np.testing.assert_allclose(u.flux("ymin"), [-3, 12], rtol=1e-6)


def test_a_slip_wall_is_the_middle_of_a_channel_twice_as_wide(channel):
    boundary = [rp.Dirichlet(0, tag="ymin"), rp.Symmetry(tag="ymax"), rp.Periodic("xmax", tag="xmin")]
    u = rp.NavierStokes(channel, viscosity=2, source=[4, -3], boundary=boundary).solve(tolerance=1e-6)
    y = (x := points(channel))[:, 1]
    np.testing.assert_allclose(u(x), np.c_[y * (2 - y), 0 * y], atol=1e-6)
    np.testing.assert_allclose(u.pressure(x), 3 * (0.5 - y), atol=1e-5)  # with no mean


def test_a_traction_shears_the_fluid_and_sets_its_pressure(channel):
    boundary = [rp.Dirichlet(0, tag="ymin"), rp.Neumann([6, -5], tag="ymax"), rp.Periodic("xmax", tag="xmin")]
    u, x = rp.Stokes(channel, viscosity=2, boundary=boundary).solve(tolerance=1e-6), points(channel)
    np.testing.assert_allclose(np.c_[u(x), u.pressure(x)], np.c_[3 * x[:, 1], [[0, 5]] * len(x)], atol=1e-5)


def test_a_pipe_carries_the_flow_of_hagen_and_poiseuille(check_bars):
    radius, length, viscosity, drop = 0.002, 0.02, 1e-3, 1.5
    pipe = rp.Domain.box([0, 0], [radius, length], axisymmetric=True)
    boundary = [rp.Dirichlet(0, tag="xmax"), rp.Pressure(drop, tag="ymin"), rp.Pressure(0, tag="ymax")]
    report = {"rate": {"integral": "uy", "tag": "ymax"}, "drag": {"flux": "xmax"}}
    problem = rp.NavierStokes(pipe, viscosity=viscosity, density=1000, boundary=boundary, report=report)
    rate = np.pi * radius**4 * drop / (8 * viscosity * length)
    check_bars(problem, "auto", rate=rate, drag=[0, -np.pi * radius**2 * drop])


def test_a_closed_flow_about_the_axis_has_a_pressure_with_no_mean(check_bars):
    can, hill = rp.Domain.box([0, -1], [1, 1], axisymmetric=True), ["x*y", "1 - 2*x^2 - y^2"]  # Hill's vortex
    report = {"p": {"value": [0.2, 0.5], "of": "p"}}
    check_bars(rp.Stokes(can, viscosity=1, boundary=[rp.Dirichlet(hill)], report=report), "auto", p=-5)
    with pytest.raises(rp.InputError, match="cannot leave"):
        rp.Stokes(can, viscosity=1, boundary=[rp.Dirichlet([0, "y"])]).solve()


def test_a_radial_flow_feels_its_hoop_stress(check_bars):
    ring = rp.Domain.box([1, 0], [2, 1], axisymmetric=True)
    boundary = [rp.Dirichlet([1, 0], tag="xmin"), rp.Neumann(0, tag="xmax"), rp.Symmetry()]
    report = {"p": {"value": [1.25, 0.5], "of": "p"}}
    problem = rp.NavierStokes(ring, viscosity=1, density=2, boundary=boundary, report=report, tolerance=1e-5)
    check_bars(problem, "auto", p=-1 / 2 + 1 / 4 - 1 / 1.25**2)  # σrr = 0 at r = 2, and Bernoulli's law


def test_a_flow_in_three_dimensions():
    cube, exact = rp.Domain.box([0, 0, 0], [1, 1, 1]), ["sin(z) + cos(y)", "sin(x) + cos(z)", "sin(y) + cos(x)"]
    # Its vorticity is itself, so the pressure takes up its inertia and the source its viscosity.
    problem = rp.NavierStokes(cube, viscosity=1, source=exact, exact=exact, boundary=[rp.Dirichlet("exact")])
    u, x = problem.solve(tolerance=1e-3), points(cube)
    assert problem.errors(u)["l2"] < 1e-3
    assert np.std(u.pressure(x) + (u(x) ** 2).sum(axis=1) / 2) < 1e-2


def test_kovasznays_wake(wake):
    problem, u = wake
    assert problem.errors(u)["l2"] <= 1e-4
    assert abs(problem.report(u)["drop"] - (1 - np.exp(2 * DECAY)) / 2) <= problem.report_errors(u)["drop"]


def test_every_patch_conserves_mass(square):
    boundary = [rp.Dirichlet(["4*y*(1 - y)", 0], tag="xmin"), rp.Pressure(0, tag="ymax"), rp.Dirichlet(0)]
    problem = rp.NavierStokes(square, viscosity=0.1, boundary=boundary, space={"patches": [3, 3], "resolution": 2})
    law = problem.law
    formulation = AdaptiveGalerkin(Task(law, Subdomains.of(law), problem.options, None, (), world()))
    system, x, _ = formulation._continued(1e-12)
    space, outflows = system.space, []
    for face in space.faces:
        rule, block = face.rule.points, system.faces.get(face)
        own = [side.basis.values(rule, x[space.rows(side.patch)])[:, :2] for side in face.sides]
        if len(own) == 2:  # the one velocity that both sides reckon with
            passing = block.shares[1][0] * own[0] + block.shares[0][0] * own[1]
        else:
            passing = face.condition.value(rule.x)[:, :2] if face.condition.is_held else own[0]
        rate = rule.weights @ (passing * rule.normals).sum(axis=1)
        outflows += [(space.index[side.patch], sign * rate) for side, sign in zip(face.sides, (1, -1), strict=False)]
    patches, rates = np.transpose(outflows)
    assert len(space.patches) == 9 and np.abs(rates).max() > 0.1
    np.testing.assert_allclose(np.bincount(patches.astype(int), rates), 0, atol=1e-12)


def test_the_kept_blocks_make_the_whole_tangent(wake, monkeypatch):
    problem, x = wake[0], points(wake[0].domain)
    fixed = {"space": {"patches": [2, 2], "resolution": 5}, "tolerance": 0.1}
    quick = problem.solve(**fixed)
    monkeypatch.setattr(SemilinearBlocks, "serves", lambda *_: False)
    np.testing.assert_allclose(problem.solve(**fixed)(x), quick(x), atol=1e-9)


def test_the_force_on_a_lid_and_the_pressure_at_its_ends_are_infinite(square):
    report = {"drag": {"flux": "ymax"}, "peak": {"max": "p"}}
    boundary = [rp.Dirichlet([1, 0], tag="ymax"), rp.Dirichlet(0)]
    problem = rp.Stokes(square, viscosity=1, boundary=boundary, report=report, tolerance=0.03)
    with pytest.warns(rp.AccuracyWarning, match="infinite"):
        found = problem.report(problem.solve())
    assert found == {"drag": None, "peak": None}


def test_a_saved_flow_has_its_pressure(wake, tmp_path):
    (u := wake[1]).save(tmp_path / "wake.npz")
    loaded, x = rp.load(tmp_path / "wake.npz"), points(u.domain)
    np.testing.assert_allclose(loaded(x), u(x), atol=1e-12)
    np.testing.assert_allclose(loaded.split()[1](x), u.pressure(x), atol=1e-12)


def test_it_says_when_there_is_no_steady_flow_to_find(square):
    boundary = [rp.Dirichlet([1, 0], tag="ymax"), rp.Dirichlet(0)]
    with pytest.warns(rp.AccuracyWarning, match="No steady flow was found.*`time`"):
        assert not rp.NavierStokes(square, viscosity=1e-7, boundary=boundary).solve(max_unknowns=500).converged


@pytest.mark.parametrize("poisson", [0.499, 0.5])
def test_an_incompressible_tube_does_not_lock(check_bars, poisson):
    tube, inner = rp.Domain.box([1, 0], [2, 0.5], axisymmetric=True), 10
    boundary = [rp.Pressure(inner, tag="xmin"), rp.Symmetry(tag=["ymin", "ymax"])]
    report = {"bore": {"value": [1, 0.2], "of": "ux"}, "hoop": {"value": [1, 0.2], "of": "szz"}}
    problem = rp.Elasticity(tube, young=3, poisson=poisson, boundary=boundary, report=report, tolerance=1e-4)
    u = check_bars(problem, "auto", bore=(1 + poisson) * inner * (5 - 2 * poisson) / 9, hoop=5 * inner / 3)  # Lamé
    assert u.unknowns < 1000


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"viscosity": 0}, "viscosity must be positive"),
        ({"viscosity": "x - 1"}, "viscosity must be positive"),
        ({"boundary": [rp.Dirichlet([1, 0], tag="xmin"), rp.Dirichlet(0)]}, "cannot leave"),
        ({"boundary": [rp.Dirichlet(0, field=1)]}, "field 1, which does not exist"),
        ({"modes": {"count": 2}}, "not of a flow"),
        ({"formulation": "least-squares"}, "needs the variational form"),
    ],
)
def test_mistakes(channel, change, words):
    with pytest.raises(rp.InputError, match=words):
        rp.Stokes(channel, **({"viscosity": 1, "boundary": [rp.Dirichlet(0)]} | change)).solve()


def test_the_estimate_of_a_varying_viscosity_does_not_depend_on_the_unit_of_length():
    def estimate(size):
        boundary = [rp.Dirichlet("exact", tag="ymin"), rp.Neumann("exact")]
        keywords = {"viscosity": f"exp(sin(2*x/{size}))", "exact": [f"sin(y/{size})", f"cos(x/{size})"]}
        box, space = rp.Domain.box([0, 0], [size, size]), {"resolution": 3}
        return rp.Stokes(box, source="exact", boundary=boundary, space=space, **keywords).solve().error_estimate

    assert estimate(1e5) == pytest.approx(estimate(1), rel=1e-3)


@pytest.mark.parametrize("seed", [4, 12, 17, 21, 23, 39, 1030])
def test_a_slice_of_the_random_benchmark(root, monkeypatch, seed):
    monkeypatch.syspath_prepend(root / "benchmarks")
    run = importlib.import_module("random_flows").run(seed)
    assert run.converged and run.error <= min(run.tolerance, 3 * run.estimate) and run.bars <= 1, str(run)
