"""Problems in time against closed forms, at every saved time."""

import importlib
import tracemalloc

import meshio
import numpy as np
import pytest
import ufl
from ufl import div, grad, inner

import ridgepde as rp

pytestmark = pytest.mark.filterwarnings("error::ridgepde.errors.AccuracyWarning")

SQUARE, STRIP, COLD = rp.Domain.box([0, 0], [1, 1]), rp.Domain.box([0, 0], [1, 0.2]), [rp.Dirichlet(0)]
ODD = (2 * np.arange(2000) + 1) * np.pi


def check_series(problem, history, **truths):
    """Each is a function of the time. The bars must hold."""
    series = problem.report_series(history)
    assert history.converged
    for name, truth in truths.items():
        for time, value, bar in zip(series.times, series.values[name], series.errors[name], strict=True):
            if time > 0:
                assert np.linalg.norm(np.subtract(value, truth(time))) <= bar, (name, time)
    return series


def check_errors(problem, tolerance):
    history = problem.solve(tolerance=tolerance)
    assert history.converged and problem.errors(history)["l2"] <= history.error_estimate <= tolerance
    return history


def test_a_quenched_block_need_not_match_its_walls():
    def slab(time):
        return (8 / ODD**2) @ np.exp(-(ODD**2) * time), 4 * np.exp(-(ODD**2) * time).sum()

    report = {"heat": {"integral": "u"}, "loss": {"flux": "xmin"}}
    problem = rp.Poisson(SQUARE, boundary=COLD, time={"end": 0.05, "initial": 1, "save": [0, 0.01]}, report=report)
    history = problem.solve(tolerance=1e-4)
    with pytest.warns(rp.AccuracyWarning, match="'loss' is not settled by the initial data"):
        series = check_series(problem, history, heat=lambda t: slab(t)[0] ** 2, loss=lambda t: -np.prod(slab(t)))
    assert series.values["heat"][0] == pytest.approx(1) and series.values["loss"][0] is None
    assert series.errors["heat"][1] <= 1e-4 * series.values["heat"][1]


def test_nafems_t3():
    ends = [rp.Dirichlet(0, tag="xmin"), rp.Dirichlet("100*sin(pi*t/40)", tag="xmax")]
    bar = rp.Poisson(
        rp.Domain.box([0, 0], [0.1, 0.01]), diffusion=35, capacity=7200 * 440.5, boundary=ends, time={"end": 32}
    )
    history = bar.solve(tolerance=1e-4)
    np.testing.assert_allclose(history.times, np.linspace(0, 32, 21))
    assert history([[0.08, 0.005]])[0] == pytest.approx(36.603, abs=5e-3)


@pytest.mark.parametrize("pulse", ["where(abs(t - 0.3) < 5e-7, 1e6, 0)", "exp(-((t - 0.3)/1e-3)^2)/1e-3/sqrt(pi)"])
def test_a_short_pulse_is_not_stepped_over(pulse):
    def mean(time):
        rates, spread = ODD[:20] ** 2 / 4, 1e-3 * ("exp" in pulse)
        return (4 * (-1) ** np.arange(20) / ODD[:20]) @ np.exp((rates * spread) ** 2 / 4 - rates * (time - 0.3))

    ends = [rp.Neumann(pulse, tag="xmin"), rp.Dirichlet(0, tag="xmax")]
    problem = rp.Poisson(STRIP, boundary=ends, time={"end": 1, "save": [0.5]}, report={"mean": {"mean": "u"}})
    check_series(problem, problem.solve(tolerance=1e-3), mean=mean)


def test_a_front_is_followed_and_the_space_is_merged_behind_it():
    exact = "1/(1 + exp(10*(x - 0.2 - 10*t)))"
    problem = rp.ConvectionDiffusion(
        rp.Domain.box([0, 0], [6, 0.5]),
        velocity=["20*u", 0],
        exact=exact,
        boundary=[rp.Dirichlet("exact", tag=["xmin", "xmax"])],
        time={"end": 0.75, "initial": "exact", "save": 6},
    )
    unknowns = [state.unknowns for state in check_errors(problem, 1e-3).states]
    assert unknowns[-1] < 0.7 * max(unknowns)  # once the front has left


def test_a_jump_leaves_no_hidden_error_in_coefficients_that_vary():
    """Kirchhoff's integral of the coefficient obeys the linear equation."""

    def centre(time):
        linear = 1.05 * (4 * (-1) ** np.arange(len(ODD)) / ODD) @ np.exp(-(ODD**2) * time)
        return (np.sqrt(1 + 0.2 * linear) - 1) / 0.1

    keywords = {"diffusion": "1 + u/10", "capacity": "1 + u/10", "boundary": [rp.Dirichlet(0, tag=["xmin", "xmax"])]}
    problem = rp.Poisson(
        STRIP, **keywords, time={"end": 0.1, "initial": 1, "save": 4}, report={"c": {"value": [0.5, 0.1]}}
    )
    check_series(problem, problem.solve(tolerance=1e-3), c=centre)


def test_coefficients_conditions_and_contacts_may_vary_in_time():
    halves = rp.Domain.from_meshio(
        meshio.Mesh(
            [[x, y] for y in (0, 0.2) for x in (0, 0.5, 1)],
            [("quad", [[0, 1, 4, 3], [1, 2, 5, 4]])],
            cell_data={"region": [[1, 2]]},
        )
    )
    problem = rp.Poisson(
        halves,
        diffusion="2 + sin(3*t)",
        capacity="1 + x*t",
        source="exact",
        exact={1: "sin(2*x + t)", 2: "x^2*cos(2*t)"},
        interfaces=[{"between": [1, 2], "jump": "exact", "flux_jump": "exact"}],
        boundary=[rp.Dirichlet("exact", where="x == 0"), rp.Robin("1 + t", "exact", where="x == 1")],
        time={"end": 1, "initial": "exact", "save": 2},
    )
    check_errors(problem, 1e-4)


def test_a_floating_wall_stores_nothing():
    problem = rp.Poisson(
        SQUARE, boundary=[rp.Floating(3, tag="xmax")], time={"end": 1, "save": 2}, report={"mean": {"mean": "u"}}
    )
    check_series(problem, problem.solve(tolerance=1e-4), mean=lambda time: 3 * time)


def test_a_drum_keeps_its_amplitude_for_twenty_periods():
    start = {"initial": "exact", "rate": "exact", "end": 20 * 2**0.5, "save": 3}
    drum = rp.Wave(SQUARE, exact="sin(pi*x)*sin(pi*y)*cos(pi*sqrt(2)*t + 0.3)", boundary=COLD, time=start)
    assert check_errors(drum, 1e-4).solver["steps"] < 300


def test_a_bar_that_is_loaded_at_once_rings_between_nought_and_twice_its_static_stretch():
    ends, tip = [rp.Dirichlet([0, 0], tag="xmin"), rp.Pressure(-1, tag="xmax")], {"mean": "ux", "tag": "xmax"}
    material = {"young": 1, "poisson": 0, "density": 1, "plane": "stress"}
    bar = rp.Elasticity(STRIP, **material, boundary=ends, time={"end": 3, "save": [1, 2]}, report={"tip": tip})
    check_series(bar, bar.solve(tolerance=2e-2), tip=lambda time: 2 - abs(time - 2))


def test_nearly_incompressible_rubber_of_revolution_is_stable():
    rubber = rp.Elasticity(
        rp.Domain(SQUARE.mesh, SQUARE.regions, SQUARE.boundaries, axisymmetric=True),
        young=1,
        poisson=0.499,
        density=2,
        source="exact",
        exact=["x*y*sin(3*t)", "(x^2 - y^2)*sin(3*t)"],
        boundary=[rp.Dirichlet("exact", tag=["xmax", "ymin", "ymax"])],
        time={"end": 2, "rate": "exact", "save": 1},
    )
    check_errors(rubber, 1e-3)


def test_a_free_body_falls():
    material = {"young": 1e3, "poisson": 0.3, "density": 2, "plane": "strain"}
    history = rp.Elasticity(SQUARE, **material, source=[0, -4], time={"end": 3, "rate": [1, 0], "save": 1}).solve()
    np.testing.assert_allclose(history([[0.3, 0.9]]), [[3, -9]], atol=1e-8)


def test_a_blow_up_is_named_and_the_times_before_it_are_kept():
    with pytest.warns(rp.AccuracyWarning, match=r"blows up at about t = (1|0.99)"):
        history = rp.Poisson(SQUARE, source="u^2", time={"end": 2, "initial": 1, "save": [0.5]}).solve(tolerance=1e-2)
    assert history.status == "blow_up" and history.times.tolist() == [0.5]
    assert history([[0.5, 0.5]])[0] == pytest.approx(2, rel=1e-2)


def test_memory_does_not_grow_with_the_steps():
    def peak(end):
        problem = rp.Poisson(STRIP, source="1 + cos(2*t)", boundary=[rp.Robin(1, 0)], time={"end": end, "save": [end]})
        tracemalloc.start()
        steps, most = problem.solve(tolerance=1e-3).solver["steps"], tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([steps, most])

    peak(1)  # which fills the caches
    steps, memory = peak(160) / peak(40)
    assert steps > 3 and memory < 1.2


@pytest.mark.parametrize("kind", [rp.Stokes, rp.NavierStokes])
def test_a_channel_starts_up(kind):
    def centre(time):
        return 2 - 64 * ((-1) ** np.arange(len(ODD)) / ODD**3) @ np.exp(-(ODD**2) * time / 2)

    def force(time):
        return [-8 + 64 * (1 / ODD**2) @ np.exp(-(ODD**2) * time / 2), 8]

    boundary = [rp.Dirichlet(0, tag=["ymin", "ymax"]), rp.Pressure(16, tag="xmin"), rp.Pressure(0, tag="xmax")]
    report = {"centre": {"value": [0.5, 0.5], "of": "ux"}, "force": {"flux": "ymin"}}
    problem = kind(SQUARE, viscosity=1, density=2, boundary=boundary, time={"end": 0.4, "save": 3}, report=report)
    check_series(problem, problem.solve(tolerance=1e-4), centre=centre, force=force)


def test_taylor_and_greens_vortex_decays_and_its_pressure_has_no_mean():
    problem = rp.NavierStokes(
        rp.Domain.box([0, 0], [np.pi, np.pi]),
        viscosity=0.2,
        density=2,
        exact=["sin(x)*cos(y)*exp(-0.2*t)", "-cos(x)*sin(y)*exp(-0.2*t)"],
        boundary=[rp.Symmetry()],
        time={"end": 3, "initial": "exact", "save": 2},
        report={"p": {"value": [1, 2], "of": "p"}},
    )
    history = check_errors(problem, 1e-3)
    check_series(problem, history, p=lambda time: (np.cos(2) + np.cos(4)) / 2 * np.exp(-0.4 * time))
    assert "mean is set to zero" in history.warnings[0]


def test_water_that_is_shaken_feels_its_acceleration_and_at_rest_its_weight():
    keywords = {"viscosity": 1e-3, "density": 1e3, "time": {"end": 1, "save": 2}}
    keywords["report"] = {"p": {"value": [0.25, 0.25], "of": "p"}}
    shaken = rp.Stokes(SQUARE, boundary=[rp.Dirichlet(["sin(3*t)", 0])], **keywords)
    check_series(shaken, shaken.solve(tolerance=1e-3), p=lambda time: 750 * np.cos(3 * time))
    still = rp.NavierStokes(SQUARE, source=[0, -1e4], boundary=COLD, **keywords)
    check_series(still, still.solve(), p=lambda _: 2500)


def test_a_form_of_second_order_with_damping():
    w = rp.Function(space := rp.RidgeSpace(STRIP), "cos(pi*x)")
    v = ufl.TestFunction(space)
    form = ((rp.Dt(rp.Dt(w)) + 2 * rp.Dt(w)) * v + inner(grad(w), grad(v))) * STRIP.dx()
    history = rp.evolve(form == 0, end=1, rate="-cos(pi*x)", save=[0.25], tolerance=1e-5)
    for time, state in zip((0.25, 1), (history.at(0.25), w), strict=True):
        assert state([[0, 0.1]])[0] == pytest.approx(np.exp(-time) * np.cos((np.pi**2 - 1) ** 0.5 * time), rel=3e-5)


def test_each_field_of_a_mixed_form_is_held_to_its_own_size():
    space = rp.MixedSpace(rp.RidgeSpace(STRIP), rp.RidgeSpace(STRIP))
    w = rp.Function(space, ["cos(pi*x)", "1e-6*cos(7*pi*x)"])
    (a, b), (v, q) = ufl.split(w), ufl.TestFunctions(space)
    form = (rp.Dt(a) * v + rp.Dt(b) * q + inner(grad(a), grad(v)) + inner(grad(b), grad(q)) / 20) * STRIP.dx()
    history, x = rp.evolve(form == 0, end=0.1, save=1, tolerance=1e-4), np.linspace(0, 1, 50)
    known = np.c_[np.cos(np.pi * x), 1e-6 * np.cos(7 * np.pi * x)] * np.exp(-0.1 * np.pi**2 * np.array([1, 49 / 20]))
    errors = np.linalg.norm(history(np.c_[x, 0 * x + 0.1]) - known, axis=0) / np.linalg.norm(known, axis=0)
    assert errors.max() <= 1e-4 and history.error_estimate <= 1e-4


@pytest.mark.parametrize("seed", [1008, 1011, 1036, 1039])
def test_random_problems_keep_their_bars(monkeypatch, root, seed):
    monkeypatch.syspath_prepend(root / "benchmarks")
    run = importlib.import_module("random_evolutions").run(seed)
    assert run.converged and run.error <= run.estimate and run.bars <= 1


def incompressible_wave():
    space = rp.MixedSpace(rp.RidgeSpace(SQUARE, shape=(2,)), rp.RidgeSpace(SQUARE))
    (u, p), (v, q) = ufl.split(rp.Function(space)), ufl.TestFunctions(space)
    form = inner(rp.Dt(rp.Dt(u)), v) + inner(grad(u), grad(v)) - p * div(v) - q * div(u)
    rp.evolve(form * SQUARE.dx() == 0, end=1)


SECOND = {"end": 1}
LEAK = [rp.Dirichlet(["where(abs(t - 0.3) < 0.01, y*(1 - y), 0)", 0], tag="xmin"), *COLD]
SOLID = {"young": 1, "plane": "strain", "time": SECOND}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: rp.Poisson(SQUARE, time=SECOND, modes={"count": 2}), "time and modes cannot go together"),
        (lambda: rp.Elasticity(SQUARE, poisson=0.3, **SOLID), "needs density"),
        (lambda: rp.Elasticity(SQUARE, poisson=0.5, density=1, **SOLID), "Poisson ratio below 0.5"),
        (lambda: rp.Poisson(SQUARE, source="t", boundary=COLD), "this problem is steady"),
        (lambda: rp.Poisson(SQUARE, time={"initial": 1}), "time needs end"),
        (lambda: rp.Poisson(SQUARE, time={"end": -1}), "a positive time"),
        (lambda: rp.Poisson(SQUARE, time=SECOND | {"save": [2]}), "out of range"),
        (lambda: rp.Poisson(SQUARE, time=SECOND | {"save": 10**6}), "from 1 to 10,000"),
        (lambda: rp.Poisson(SQUARE, time=SECOND | {"rate": 1}), "of first order"),
        (lambda: rp.Poisson(SQUARE, time=SECOND, capacity=0), "positive"),
        (lambda: rp.Poisson(SQUARE, time=SECOND, source="where(sin(1e6*t) > 0, 1, 0)").solve(), "jump or kink more"),
        (lambda: rp.Poisson(SQUARE, time=SECOND).solve(formulation="least-squares"), "needs the variational form"),
        (lambda: rp.Poisson(SQUARE, time=SECOND).solve().at(0.33), "nearest saved time is 0.35"),
        (lambda: rp.Stokes(SQUARE, viscosity=1, boundary=LEAK, time=SECOND).solve(), r"t = 0.29.*inflow cannot leave"),
        (incompressible_wave, "every component needs"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(rp.InputError, match=message):
        mistake()
