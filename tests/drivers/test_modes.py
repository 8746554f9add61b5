"""Eigenvalues against closed forms and published values: each within its bar, and none missed."""

import importlib
import os
from importlib.util import find_spec

import meshio
import numpy as np
import pytest
import ufl
from scipy import optimize, special

import ridgepde as rp

pytestmark = pytest.mark.filterwarnings("error::ridgepde.errors.AccuracyWarning")

SQUARE, HELD = rp.Domain.box([0, 0], [1, 1]), [rp.Dirichlet(0)]
OF_SQUARE = np.pi**2 * np.sort([i * i + j * j for i in range(1, 30) for j in range(1, 30)])
SOLID = {"young": 1, "poisson": 0.3, "density": 1}
POINTS = np.array([[0.3, 0.2], [0.55, 0.8], [0.9, 0.45]])


def check(modes, truth):
    truth = np.asarray(truth, float)
    assert modes.converged
    assert (np.abs(modes.eigenvalues - truth) <= modes.eigenvalue_errors).all()
    sizes = np.where(truth == 0, np.abs(truth[truth != 0]).min(), np.abs(truth))
    assert (modes.eigenvalue_errors <= 1.01 * modes.tolerance * sizes).all()


def forms(shape=()):
    space = rp.RidgeSpace(SQUARE, shape)
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    return u, v, ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx


@pytest.fixture
def random_modes(monkeypatch, root):
    monkeypatch.syspath_prepend(root / "benchmarks")
    return importlib.import_module("random_modes")


def test_corner_functions_give_the_lshape_eight_digits(root):
    modes = rp.read_problem(root / "problems/lshape-modes.yaml").solve()
    check(modes, [9.6397238440219, 15.197251926454, 2 * np.pi**2, 29.521481114145, 31.912635957138, 41.474509890215])
    assert modes.unknowns < 1200
    np.testing.assert_allclose(modes.frequencies, np.sqrt(modes.eigenvalues) / (2 * np.pi))


@pytest.mark.parametrize("backend", [None, "scipy"])
def test_a_room_has_a_zero_and_triple_values_and_the_count_may_cut_one(backend):
    modes = rp.Wave(rp.Domain.box([0, 0, 0], [1, 1, 1]), modes={"count": 10}, backend=backend).solve(tolerance=1e-5)
    check(modes, np.pi**2 * np.array([0, 1, 1, 1, 2, 2, 2, 3, 4, 4]))
    has_slepc = backend is None and (find_spec("slepc4py") is not None or "CI" in os.environ)
    assert modes.solver["ksp"] == ("slepc" if has_slepc else "arpack")


@pytest.mark.parametrize("near", [OF_SQUARE[60], 1000.0, -1e9])
def test_near_may_be_an_eigenvalue_or_high_or_far_below_all(near):
    modes = rp.Poisson(SQUARE, boundary=HELD, modes={"count": 4, "near": near}).solve(tolerance=1e-4)
    check(modes, np.sort(OF_SQUARE[np.argsort(np.abs(OF_SQUARE - near))[:4]]))


def test_equal_parts_repeat_every_value():
    points = np.concatenate([np.add([[0.0, 0], [1, 0], [1, 1], [0, 1]], [2 * k, 0]) for k in range(12)])
    parts = rp.Domain.from_meshio(meshio.Mesh(points, [("quad", np.arange(48).reshape(-1, 4))]))
    check(rp.Poisson(parts, boundary=HELD, modes={"count": 14}).solve(tolerance=1e-3), OF_SQUARE.repeat(12)[:14])


def test_a_free_body_has_its_six_and_they_are_its_motions():
    bar = rp.Domain.box([0, 0, 0], [100, 1, 1.5])
    modes = rp.Elasticity(bar, **SOLID, modes={"count": 7}).solve(tolerance=1e-2)
    assert modes.eigenvalues[:6].tolist() == [0] * 6
    assert modes.eigenvalues[6] == pytest.approx(4.730041**4 / 12 / 100**4, rel=1e-2)  # Euler and Bernoulli's
    points = [[3, 0.2, 0.9], [70, 0.8, 0.1]]
    for axis in range(3):
        np.testing.assert_allclose(modes[axis](points), [np.eye(3)[axis] / np.sqrt(150)] * 2, atol=1e-6)
    assert max(np.abs(mode.stress(points)).max() for mode in modes[:6]) < 1e-4 * np.abs(modes[6].stress(points)).max()


def test_a_small_value_is_not_taken_for_zero():
    root = optimize.brentq(lambda k: k * np.tan(k / 2) - 1e-6, 0, 1, xtol=1e-18)
    check(rp.Poisson(SQUARE, boundary=[rp.Robin(1e-6)], modes={"count": 1}).solve(tolerance=1e-4), [2 * root**2])
    with pytest.warns(rp.AccuracyWarning, match="rounding"):
        rp.Poisson(SQUARE, boundary=[rp.Robin(1e-16)], modes={"count": 1}).solve()


def test_a_resonant_wavenumber_makes_a_zero():
    modes = rp.Helmholtz(SQUARE, wavenumber="sqrt(5)*pi", boundary=HELD, modes={"count": 4}).solve()
    check(modes, np.pi**2 * np.array([-3, 0, 0, 3]))


def test_a_narrow_well_that_the_first_patch_cannot_see_holds_the_lowest():
    """Pöschl and Teller's, with one bound state at −1/width²."""
    well = {"reaction": "-2/0.01^2/cosh((x - 0.37)/0.01)^2", "modes": {"count": 2}, "tolerance": 1e-4}
    check(rp.ConvectionDiffusion(rp.Domain.box([0, 0], [1, 0.1]), **well).solve(), [-1e4, 100 * np.pi**2 - 1e4])


def test_a_thin_web_between_blocks_has_its_own_mode_at_a_loose_tolerance():
    half = [[1, 0], [1, 0.498], [1.15, 0.498], [1.15, 0], [2.15, 0]]
    web = rp.Domain.polygon([[0, 0], *half, *[[x, 1 - y] for x, y in half[::-1]], [0, 1]])
    held = [rp.Dirichlet([0, 0], tag=[6, 12])]
    modes = rp.Elasticity(web, **SOLID, plane="stress", boundary=held, modes={"count": 3}).solve(tolerance=0.05)
    assert modes.eigenvalues[2] == pytest.approx(4.730041**4 * 0.004**2 / 12 / 0.15**4, rel=0.12)  # clamped, roughly
    assert abs(modes[2]([[1.075, 0.5]])[0, 1]) > 30


def test_a_surface_wave_is_as_deep_as_the_diffusion_across_its_wall_says():
    spring = [rp.Robin(-30, 0, tag="ymax")]
    strip = rp.Poisson(SQUARE, diffusion=[[0.01, 0], [0, 100]], boundary=spring, modes={"count": 2})
    rate = optimize.brentq(lambda k: 100 * k * np.tanh(k) - 30, 0, 1, xtol=1e-15)
    check(modes := strip.solve(tolerance=1e-4), np.array([0, 0.01 * np.pi**2]) - 100 * rate**2)
    assert modes.unknowns < 1000


def test_modes_are_solutions_with_unit_mass_and_a_fixed_sign():
    data = {"capacity": 4, "source": "1 + x", "boundary": [rp.Dirichlet("y")], "modes": {"count": 2}}
    first, second = rp.Poisson(rp.Domain.box([0, 0], [2, 1]), **data).solve(tolerance=1e-10)
    x, y = np.pi * POINTS.T
    np.testing.assert_allclose(first(POINTS), np.sin(x / 2) * np.sin(y) / np.sqrt(2), atol=1e-5)
    np.testing.assert_allclose(second.grad(POINTS)[:, 0], -np.pi * np.cos(x) * np.sin(y) / np.sqrt(2), atol=1e-4)
    assert first.integral("4*u^2") == pytest.approx(1, rel=1e-6)
    assert first.flux("xmin") == pytest.approx(-1 / np.sqrt(2), rel=1e-4)


def test_a_mode_has_the_estimate_of_its_shape_which_is_rougher_than_its_eigenvalue(tmp_path):
    rp.Wave(SQUARE, boundary=HELD, modes={"count": 4}).solve(tolerance=1e-4).save(tmp_path / "modes.npz")
    modes, x = rp.load(tmp_path / "modes.npz"), np.random.default_rng(0).uniform(size=(500, 2))
    error = np.sqrt(np.mean((np.abs(modes[3](x)) - np.abs(2 * np.sin(2 * np.pi * x).prod(axis=1))) ** 2))
    assert modes.error_estimate < error < modes[3].error_estimate < np.sqrt(modes.error_estimate)
    assert "4 eigenvalues from 19.7" in repr(modes)


def test_a_thermal_strain_is_no_part_of_a_modes_stress():
    plate = SOLID | {"plane": "strain", "boundary": [rp.Symmetry()], "modes": {"count": 1}, "tolerance": 1e-4}
    (cold,), (hot,) = (rp.Elasticity(SQUARE, **plate, expansion=1, temperature=each).solve() for each in (0, "x"))
    np.testing.assert_allclose(hot.stress(POINTS), cold.stress(POINTS), atol=1e-8)
    np.testing.assert_allclose(hot.von_mises(POINTS), cold.von_mises(POINTS), atol=1e-8)


def test_a_floating_wall_is_one_unknown():
    modes = rp.Poisson(SQUARE, boundary=[rp.Floating(3, tag=["xmin", "xmax"])], modes={"count": 4}).solve()
    check(modes, np.pi**2 * np.array([0, 2, 4, 4]))


def test_a_contact_resistance_stays_and_its_jump_does_not():
    points, cells = [[0.0, 0], [1, 0], [2, 0], [2, 0.2], [1, 0.2], [0, 0.2]], [("quad", [[0, 1, 4, 5], [1, 2, 3, 4]])]
    halves = rp.Domain.from_meshio(meshio.Mesh(points, cells, cell_data={"region": [np.array([1, 2])]}))
    contact = [{"between": [1, 2], "resistance": 3, "jump": 5}]
    root = optimize.brentq(lambda k: 3 * k * np.tan(k) - 2, 0, 1.5, xtol=1e-15)
    check(rp.Poisson(halves, interfaces=contact, modes={"count": 3}).solve(), [0, root**2, np.pi**2])


def test_a_ball_of_revolution_breathes_as_lamb_says():
    turns = np.linspace(-np.pi / 2, np.pi / 2, 25)
    points, fan = np.r_[[[0, 0]], np.c_[np.cos(turns).round(15), np.sin(turns)]], [[0, k, k + 1] for k in range(1, 25)]
    ball = rp.Domain.from_meshio(meshio.Mesh(points, [("triangle", fan)]), axisymmetric=True, smooth=20)
    stiffness, shear = 0.7 / (1.3 * 0.4), 1 / 2.6
    root = optimize.brentq(lambda k: np.tan(k) * (1 - stiffness * k**2 / (4 * shear)) - k, 2, 3.1, xtol=1e-14)
    truth = stiffness * root**2
    check(rp.Elasticity(ball, **SOLID, modes={"count": 1, "near": truth}).solve(tolerance=1e-3), [truth])


def test_the_bar_covers_a_rough_shape_and_says_when_that_is_the_limit():
    turns = np.arange(12) * np.pi / 6
    points, fan = (
        np.r_[[[0, 0]], np.c_[np.cos(turns), np.sin(turns)]],
        [[0, k + 1, (k + 1) % 12 + 1] for k in range(12)],
    )
    disc = rp.Domain.from_meshio(meshio.Mesh(points, [("triangle", fan)]), smooth=40)
    with pytest.warns(rp.AccuracyWarning, match="true shape"):
        modes = rp.Poisson(disc, boundary=HELD, modes={"count": 1}).solve(tolerance=1e-9)
    assert modes.status == "geometry"
    assert abs(modes.eigenvalues[0] - special.jn_zeros(0, 1)[0] ** 2) < modes.eigenvalue_errors[0]


def test_the_bar_covers_the_error_of_a_field():
    heat = rp.Poisson(SQUARE, exact="exp(3*x*y)", source="exact", boundary=[rp.Dirichlet("exact")])
    rough, data = heat.solve(space={"resolution": 2}), {"boundary": HELD, "modes": {"count": 2}}
    truth = rp.Poisson(SQUARE, diffusion="exp(3*x*y)", **data).solve().eigenvalues
    with pytest.warns(rp.AccuracyWarning, match="field"):
        modes = rp.Poisson(SQUARE, diffusion="T", fields={"T": rough}, **data).solve()
    assert modes.status == "fields"
    assert (np.abs(modes.eigenvalues - truth) < modes.eigenvalue_errors).all()


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        ({"max_unknowns": 100}, "max_unknowns"),
        ({"max_seconds": 1e-6}, "max_seconds"),
        ({"tolerance": 1e-15}, "rounding"),
    ],
)
def test_a_run_that_stops_short_keeps_true_bars(limit, status):
    steps = []
    with pytest.warns(rp.AccuracyWarning, match="not reached"):
        modes = rp.Poisson(SQUARE, boundary=HELD, modes={"count": 10}, tolerance=1e-9).solve(
            progress=steps.append, **limit
        )
    assert (modes.status, modes.history) == (status, tuple(steps))
    assert (np.abs(modes.eigenvalues - OF_SQUARE[:10]) <= modes.eigenvalue_errors).all()


def test_forms_of_a_scalar_and_of_a_coupled_pair():
    u, v, a = forms()
    check(rp.eigensolve(a + 3 * u * v * ufl.dx, 2 * u * v * ufl.dx, HELD, tolerance=1e-8), (OF_SQUARE[:6] + 3) / 2)
    check(rp.eigensolve(-a, -u * v * ufl.dx, HELD, count=2, near=50), OF_SQUARE[1:3])
    u, v, a = forms((2,))
    a, m = a + 2 * (u[0] - u[1]) * (v[0] - v[1]) * ufl.dx, ufl.inner(u, v) * ufl.dx
    check(rp.eigensolve(a, m, count=4), [0, 4, np.pi**2, np.pi**2])


@pytest.mark.parametrize(
    ("mass", "words"),
    [
        (lambda u, v, a: u * v * ufl.ds, "cannot be in m"),
        (lambda u, v, a: a, "no derivative"),
        (lambda u, v, a: v * ufl.dx, "bilinear"),
        (lambda u, v, a: -u * v * ufl.dx, "must be positive"),
    ],
)
def test_a_form_that_is_no_mass_is_refused(mass, words):
    u, v, a = forms()
    with pytest.raises(rp.InputError, match=words):
        rp.eigensolve(a, mass(u, v, a), HELD)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"source": "u^2"}, "nonlinear"),
        ({"capacity": "1 + u"}, "nonlinear"),
        ({"capacity": "x - 0.5"}, "positive"),
        ({"velocity": [1, 0]}, "symmetric"),
        ({"diffusion": "1 + 1j"}, "complex"),
        ({"modes": {"count": 201}}, "from 1 to 200"),
        ({"modes": {"near": np.inf}}, "real number"),
        ({"modes": {"near": 1e12}}, "too short for max_unknowns"),
        ({"modes": {"counts": 3}}, "unknown key"),
        ({"modes": {"count": 50}, "space": {"resolution": 1}}, "too small"),
        ({"report": {"total": {"integral": "u"}}}, "no meaning"),
        ({"exact": "x"}, "no meaning"),
        ({"time": {"end": 1}}, "cannot go together"),
        ({"boundary": [rp.Dirichlet(0, point=[0.5, 0.5])]}, "point cannot"),
        ({"formulation": "least-squares"}, "variational"),
        ({"preconditioner": "two-level"}, "factorisation"),
    ],
)
def test_what_has_no_modes_is_refused(keywords, words):
    with pytest.raises(rp.InputError, match=words):
        rp.ConvectionDiffusion(SQUARE, **{"modes": {"count": 2}} | keywords).solve()


# 14 has an even degree, at which the faces show little of the error. In 50167 a symmetry leaves the top degree idle,
# and 50130 has a corner stronger than a crack. The others are one of each quick family.
@pytest.mark.parametrize("seed", [14, 50167, 50130, 1, 10, 4, 19, 27])
def test_random_problems_keep_their_bars(random_modes, seed):
    run = random_modes.run(seed)
    assert run.converged, run.reason
    assert run.error <= run.tolerance
    assert run.bars <= 1


def test_the_judge_of_random_problems_sees_a_missed_value(random_modes):
    modes = rp.Poisson(SQUARE, boundary=HELD, modes={"count": 4}).solve()
    assert random_modes.compared(modes, None, OF_SQUARE, 0)[1] < 1
    assert random_modes.compared(modes, None, np.insert(OF_SQUARE, 1, OF_SQUARE[1]), 0)[0] > 0.1
