"""Complex problems, against closed forms."""

import importlib

import numpy as np
import pytest
from scipy.special import hankel1, jv
from ufl import (
    FacetNormal,
    Identity,
    SpatialCoordinate,
    TestFunction,
    TrialFunction,
    conj,
    div,
    dot,
    ds,
    dx,
    exp,
    grad,
    imag,
    inner,
    real,
    sym,
)

import ridgepde as rp

pytestmark = pytest.mark.filterwarnings("error::ridgepde.errors.AccuracyWarning")
BOTH = pytest.mark.parametrize("formulation", ["variational", "least-squares"])
POINTS = np.array([[0.3, 0.4], [0.9, 0.2]])
GAMMA = np.sqrt(30j)


def slab(square, **keywords):
    """u = cosh γ(1 − x)/cosh γ."""
    return rp.ConvectionDiffusion(square, reaction=30j, boundary=[rp.Dirichlet(1, tag="xmin")], **keywords)


def field(x):
    return np.cosh(GAMMA * (1 - x)) / np.cosh(GAMMA)


@pytest.fixture(scope="module")
def entering(square):
    return slab(square).solve(tolerance=1e-8)


@BOTH
def test_every_report_has_a_bar(square, check_bars, formulation):
    report = {
        "value": {"value": [0.3, 0.4]},
        "phase": {"value": [0.3, 0.4], "of": "arg(u)"},
        "pair": {"value": [0.3, 0.4], "of": ["u_x", "abs(u)"]},
        "mean": {"mean": "conj(u)"},
        "loss": {"integral": "abs(u)^2"},
        "flux": {"flux": "xmin"},
        "least": {"min": "abs(u)"},
    }
    problem, at = slab(square, report=report | {"cut": {"line": [[0, 0.5], [1, 0.5]]}}, tolerance=1e-5), field(0.3)
    flux, slope = GAMMA * np.tanh(GAMMA), -GAMMA * np.sinh(0.7 * GAMMA) / np.cosh(GAMMA)
    known = {"value": at, "phase": np.angle(at), "pair": [slope, abs(at)], "mean": np.conj(flux / GAMMA**2)}
    u = check_bars(problem, formulation, **known, loss=flux.imag / 30, flux=flux, least=abs(field(1)))
    assert [type(value) for value in problem.report(u).values()] == [
        complex,
        float,
        list,
        complex,
        float,
        complex,
        float,
    ]
    profile = problem.report_profiles(u)["cut"]
    np.testing.assert_allclose(profile.values, field(profile.distances), atol=1e-4)
    assert all(abs(value - field(x)) <= bar for x, value, bar in profile.checks)


def test_a_solution_gives_complex_arrays_also_once_it_is_saved(entering, tmp_path):
    entering.save(tmp_path / "u.npz")
    slopes = np.c_[-GAMMA * np.sinh(GAMMA * (1 - POINTS[:, 0])) / np.cosh(GAMMA), [0, 0]]
    for u in (entering, rp.load(tmp_path / "u.npz")):
        assert u.is_complex and u.shape == () and u(np.empty((0, 2))).dtype == complex
        np.testing.assert_allclose(u(POINTS), field(POINTS[:, 0]), atol=1e-7)
        np.testing.assert_allclose([u.grad(POINTS), u.output("flux", POINTS)], [slopes, slopes], atol=1e-6)
        np.testing.assert_allclose(u.hessian(POINTS)[:, 0, 0], 30j * u(POINTS), atol=1e-4)
        assert u.flux("xmin") == pytest.approx(30j * u.integral(), rel=1e-6)
        assert u.integral("abs(u)^2") == pytest.approx((GAMMA * np.tanh(GAMMA)).imag / 30, rel=1e-6)
        assert u.profile([0, 0], [1, 0], "1j*u").values[-1] == pytest.approx(1j * field(1), abs=1e-6)


def test_the_loss_of_a_complex_field_heats_a_real_problem(square, check_bars):
    report = {"cooling": {"flux": "xmax"}, "moment": {"integral": "1j*E"}}
    heat = rp.Poisson(
        square, fields={"E": slab(square)}, source="30*abs(E)^2", boundary=[rp.Dirichlet(0, tag="xmax")], report=report
    )
    flux = GAMMA * np.tanh(GAMMA)
    assert not check_bars(heat, "auto", cooling=-flux.imag, moment=flux / 30).is_complex


@pytest.mark.parametrize("kind", ["callable", "solution", "field"])
def test_complex_data_of_any_kind_make_a_problem_complex(square, entering, kind):
    data = {"callable": lambda p: field(p[:, 0]), "solution": entering, "field": "E"}[kind]
    keywords = {"reaction": 30j} if kind == "field" else {"source": lambda p: -30j * field(p[:, 0])}
    fields = {"E": entering} if kind == "field" else {}
    u = rp.ConvectionDiffusion(square, boundary=[rp.Dirichlet(data)], fields=fields, **keywords).solve(tolerance=1e-5)
    np.testing.assert_allclose(u(POINTS), field(POINTS[:, 0]), atol=1e-5)


def test_a_real_problem_may_report_a_complex_number(square, check_bars):
    report = {"harmonic": {"integral": "u*exp(2j*pi*x)"}}
    problem = rp.Poisson(square, boundary=[rp.Dirichlet("x*abs(1j)")], report=report)
    assert not check_bars(problem, "auto", harmonic=1 / (2j * np.pi)).is_complex


def test_a_conductor_a_contact_impedance_and_a_dielectric_in_series(strips, check_bars):
    """The middle strip has no real part in its diffusion."""
    conductances, contact, current = np.array([2 + 1j, 0.5j, 1]), 0.3 - 0.8j, 1 + 2j
    problem = rp.Interface(
        strips,
        diffusion=dict(zip("abc", conductances, strict=True)),
        boundary=[rp.Dirichlet(0, tag="left"), rp.Floating(current, tag="right")],
        interfaces=[{"between": ["b", "c"], "resistance": contact}],
        report={"voltage": {"value": [3, 0.5]}, "in": {"flux": "right"}, "out": {"flux": "left"}},
    )
    voltage = current * ((1 / conductances).sum() + contact)
    u = check_bars(problem, "auto", voltage=voltage, out=-current, **{"in": current})
    assert problem.report_errors(u)["voltage"] < 1e-8
    with pytest.raises(rp.InputError, match="needs the variational form"):
        problem.solve(formulation="least-squares")


def test_periodic_sides_with_a_complex_jump_and_a_free_level(square):
    exact = "(1 - 2j)*(x - 0.5) + exp(2j*pi*(x + y))"
    sides = [rp.Periodic("xmin", jump=1 - 2j, tag="xmax"), rp.Periodic("ymin", tag="ymax")]
    problem = rp.Poisson(square, diffusion=[[1 + 1j, 0], [0, 2]], source="exact", exact=exact, boundary=sides)
    u = problem.solve(tolerance=1e-4)
    assert problem.errors(u)["l2"] <= u.error_estimate <= 1e-4 and "mean is set to zero" in u.warnings[0]


@BOTH
def test_a_pin_fixes_both_parts_of_the_level(square, formulation):
    boundary = [rp.TotalFlux(1j, tag="xmax"), rp.TotalFlux(-1j, tag="xmin"), rp.Dirichlet(2 + 3j, point=[0, 0])]
    u = rp.Poisson(square, diffusion=-1 + 1j, boundary=boundary).solve(formulation=formulation)
    np.testing.assert_allclose(u(POINTS), 2 + 3j + 1j / (1j - 1) * POINTS[:, 0], atol=1e-6)


def test_the_skin_effect_in_a_wire(root, check_bars):
    kappa = np.sqrt(-2j * np.pi * 5e4 * 4e-7 * np.pi * 5.8e7)
    admittance = 2 * np.pi * 0.002 * 5.8e7 * jv(1, kappa * 0.002) / (kappa * jv(0, kappa * 0.002))
    check_bars(rp.read_problem(root / "problems/skin-effect.yaml"), "auto", admittance=admittance)


def test_a_source_radiates_into_a_matched_layer(root, check_bars):
    problem = rp.read_problem(root / "problems/matched-layer.yaml", {"solve.tolerance": 1e-2})
    check_bars(problem, "variational", far=0.25j * np.exp(-0.25) * hankel1(0, 10), power=np.exp(-0.5) / 4)


def test_a_plane_wave_through_an_impedance_wall_as_a_form(square):
    V, k, x, n = rp.RidgeSpace(square), rp.Constant(square, 7 + 0.2j), SpatialCoordinate(square), FacetNormal(square)
    u, v, wave = TrialFunction(V), TestFunction(V), exp(1j * k * (0.6 * x[0] + 0.8 * x[1]))
    a = inner(grad(u), grad(v)) * dx - k**2 * inner(u, v) * dx - 1j * k * u * conj(v) * ds
    solution = rp.solve(a == inner(dot(grad(wave), n) - 1j * k * wave, v) * ds, tolerance=1e-5)
    np.testing.assert_allclose(solution(POINTS), np.exp((7j - 0.2) * POINTS @ [0.6, 0.8]), atol=1e-5)
    held = rp.Function(V, solution)
    assert solution.integral(held / wave) == pytest.approx(1, abs=1e-5)
    with pytest.raises(rp.InputError, match="inner conjugates its second argument"):
        rp.solve(inner(grad(v), grad(u)) * dx + 1j * u * v * dx == v * dx)


def test_a_nonlinear_form_with_real_and_imaginary_parts(square):
    V, x = rp.RidgeSpace(square), SpatialCoordinate(square)
    w, v, known = rp.Function(V), TestFunction(V), (1 + x[1]) * exp(1j * x[0])

    def reaction(u):
        return abs(u) * u + real(u) + 2j * imag(u)

    F = inner(1j * grad(w), grad(v)) * dx + inner(reaction(w) - reaction(known) + 1j * div(grad(known)), v) * dx
    rp.solve(F == 0, [rp.Dirichlet(known)], tolerance=1e-5, formulation="variational")
    np.testing.assert_allclose(w(POINTS), (1 + POINTS[:, 1]) * np.exp(1j * POINTS[:, 0]), atol=1e-5)


def test_a_damped_rod_vibrates_alike_as_a_class_and_as_a_form(check_bars):
    """Without contraction, ux = sin kx/(E k cos k)."""
    rod, young, square = rp.Domain.box([0, 0], [1, 0.2]), 1 + 0.1j, 4.0
    k, mirrors = np.sqrt(square / young), [rp.Symmetry(tag=["xmin", "ymin"])]
    report = {"tip": {"value": [1, 0.1]}, "stress": {"value": [0.5, 0.1], "of": "sxx"}, "force": {"flux": "xmin"}}
    report |= {"peak": {"max": "von_mises"}, "size": {"value": [0.5, 0.1], "of": "abs(sxx)"}}
    boundary, source = [*mirrors, rp.Force([0.2, 0], tag="xmax")], ["4*ux", "4*uy"]
    problem = rp.Elasticity(
        rod, young=young, poisson=0, plane="stress", source=source, boundary=boundary, report=report
    )
    tip, stress = [np.tan(k) / (young * k), 0], np.cos(k / 2) / np.cos(k)
    known = {"tip": tip, "stress": stress, "size": abs(stress), "force": [-0.2 / np.cos(k), 0]}
    check_bars(problem, "auto", **known, peak=abs(1 / np.cos(k)))

    V = rp.RidgeSpace(rod, shape=(2,))
    u, v = TrialFunction(V), TestFunction(V)
    a = inner(young * sym(grad(u)), sym(grad(v))) * dx - square * inner(u, v) * dx
    solution = rp.solve(a == inner(Identity(2)[0, :], v) * rod.ds("xmax"), mirrors)
    np.testing.assert_allclose(solution([[1, 0.1]]), [tip], atol=1e-5)
    np.testing.assert_allclose(solution.stress([[0.5, 0.1]]), [np.diag([stress, 0, 0])], atol=1e-4)
    with pytest.warns(UserWarning, match="plane stress"):
        np.testing.assert_allclose(solution.von_mises([[0.5, 0.1]]), abs(stress), atol=1e-4)


def test_a_free_body_has_its_motions_in_both_parts(square):
    pressed = [rp.Pressure(1j)]
    u = rp.Elasticity(square, young=2 + 1j, poisson=0.25, plane="stress", boundary=pressed).solve()
    np.testing.assert_allclose(u(POINTS), -0.75j / (2 + 1j) * (POINTS - 0.5), atol=1e-8)
    assert "free to move along x and y and to turn" in u.warnings[0]


def test_a_radial_pressure_on_a_damped_tube(check_bars):
    tube = rp.Domain.box([1, 0], [2, 0.5], axisymmetric=True)
    boundary = [rp.Pressure(1 + 1j, tag="xmin"), rp.Symmetry(tag=["ymin", "ymax"])]
    report = {"bore": {"value": [1, 0.2], "of": "ux"}, "end": {"flux": "ymax"}, "wall": {"flux": "xmin"}}
    problem = rp.Elasticity(tube, young=1 + 0.3j, poisson=0.25, boundary=boundary, report=report, tolerance=1e-4)
    bore = (1 + 1j) * 1.25 / (1 + 0.3j) * (0.5 + 4) / 3
    check_bars(problem, "auto", bore=bore, end=[0, 0.5 * np.pi * (1 + 1j)], wall=[0, 0])


def test_the_gradient_at_a_notch_is_infinite_at_any_phase():
    notched = rp.Domain.polygon([[-1, -1], [0, -1], [0, 0], [1, 0], [1, 1], [-1, 1]])
    boundary, report = [rp.Dirichlet(0, tag=2), rp.Dirichlet(1, tag=5)], {"peak": {"max": "abs(u_x)"}}
    problem = rp.Poisson(notched, diffusion=1j, boundary=boundary, report=report, tolerance=1e-2)
    with pytest.warns(rp.AccuracyWarning, match=r"infinite at \(0, 0\)"):
        assert problem.report(problem.solve())["peak"] is None


@pytest.mark.parametrize("seed", [29, 30, 34, 35, 44, 49, 51, 56, 59, 61])
def test_a_slice_of_the_random_benchmark(root, monkeypatch, seed):
    monkeypatch.syspath_prepend(root / "benchmarks")
    run = importlib.import_module("random_complex").run(seed)
    assert run.converged and run.error <= min(run.tolerance, 3 * run.estimate) and run.bars <= 1, str(run)


@pytest.mark.parametrize(
    ("keywords", "message", "key"),
    [
        ({"report": {"top": {"max": "u"}}}, r"max needs a real value.*abs\(u\)", ("report", "top", "max")),
        ({"report": {"at": {"value": ["1j", 0]}}}, "must be real", ("report", "at", "value")),
        ({"diffusion": "max(u, 1)"}, "max needs real values", ("equation", "diffusion")),
        ({"diffusion": [[1j, 0], [0, -1j]]}, "other than zero", ("equation", "diffusion")),
        ({"diffusion": -1}, "positive", ("equation", "diffusion")),
        ({"source": "1j/(x - x)"}, "finite", ("equation", "source")),
        ({"boundary": [rp.Dirichlet(0, where="1j*x")]}, "must be real", ("boundary", 0, "where")),
        ({"boundary": [rp.Radiation(0.5, 300)]}, "use robin", ("boundary", 0, "radiation")),
        ({"time": {"end": 1}}, "source is complex, and a problem with time", ("equation", "source")),
        ({"modes": {"count": 1}}, "source is complex, and a problem with modes", ("equation", "source")),
        ({"boundary": []}, "real and their imaginary parts must add up to zero", ("boundary",)),
    ],
)
def test_mistakes(square, keywords, message, key):
    with pytest.raises(rp.InputError, match=message) as caught:
        rp.Poisson(square, **{"source": 1j, "boundary": [rp.Dirichlet(0)], **keywords}).solve()
    assert caught.value.key == key
