"""Plane waves as the ridges of a Helmholtz problem: closed forms, where they go, and what reads the solution."""

import pickle

import numpy as np
import pytest
from scipy.special import hankel1, y0

import ridgepde as rp

SQUARE = rp.Domain.box([0, 0], [1, 1])
KITE = rp.Domain.polygon([(0.1, 0), (1.05, 0.3), (0.7, 1.2), (-0.2, 0.9)])
X = np.random.default_rng(0).uniform(0.3, 0.7, (400, 2))
ANYWHERE = np.random.default_rng(1).random((1000, 2))


def activations(u):
    return {piece.function.space.activation for piece in u.piecewise.pieces}


def relative(values, truths):
    return np.linalg.norm(values - truths) / np.linalg.norm(truths)


def point_source(x, k=60):
    return hankel1(0, k * np.linalg.norm(x - [-0.5, 0.3], axis=1))


@pytest.fixture(scope="module")
def radiated():
    return rp.Helmholtz(KITE, wavenumber=60, boundary=[rp.Dirichlet(point_source)]).solve(tolerance=1e-6)


def test_ten_wavelengths_take_few_coefficients(radiated):
    assert radiated.converged and radiated.coefficients < 1500
    assert relative(radiated(X), point_source(X)) < radiated.error_estimate


def test_the_waves_are_saved_and_pickled(radiated, tmp_path):
    radiated.save(tmp_path / "u.npz")
    for copy in rp.load(tmp_path / "u.npz"), pickle.loads(pickle.dumps(radiated)):
        np.testing.assert_allclose(copy.grad(X), radiated.grad(X), atol=1e-9)


def test_an_anisotropic_medium_has_its_own_waves():
    diffusion = np.array([[1.0, 0.4], [0.4, 0.7]])

    def exact(x):
        arms = x - [1.6, -0.3]
        return y0(25 * np.sqrt((arms @ np.linalg.inv(diffusion) * arms).sum(axis=1)))

    problem = rp.Helmholtz(SQUARE, diffusion=diffusion.tolist(), wavenumber=25, boundary=[rp.Dirichlet(exact)])
    u = problem.solve(tolerance=1e-7)
    assert u.converged and u.coefficients < 2500
    assert relative(u(ANYWHERE), exact(ANYWHERE)) < 1e-7


def test_a_narrow_source_keeps_the_dictionary_around_it():
    exact = "sin(30*(0.6*x + 0.8*y)) + exp(-1500*((x - 0.3)^2 + (y - 0.4)^2))"
    problem = rp.Helmholtz(SQUARE, wavenumber=30, exact=exact, source="exact", boundary=[rp.Dirichlet("exact")])
    u = problem.solve(tolerance=1e-4)
    assert u.converged and activations(u) == {"sine", "gaussian"}
    assert problem.errors(u)["l2"] < u.error_estimate


def test_a_singular_corner_keeps_its_functions():
    """J_½(kr) sin(θ/2), where a given value ends on a flat wall."""
    exact = "sin(20*(x^2 + y^2)^0.5)/(x^2 + y^2)^0.25*sin(atan2(y, x)/2)"
    domain = rp.Domain.polygon([(0, 0), (0.9, 0), (0.8, 0.7), (-0.6, 0.8), (-0.7, 0)])
    boundary = [rp.Dirichlet(0, tag=1), rp.Neumann(0, tag=5), rp.Dirichlet("exact")]
    problem = rp.Helmholtz(domain, wavenumber=20, exact=exact, boundary=boundary)
    u = problem.solve(tolerance=1e-5)
    assert u.converged and activations(u) == {"sine", "gaussian"}
    assert problem.errors(u)["l2"] < u.error_estimate


def test_the_bars_hold_for_a_load_whose_corners_no_plane_wave_follows():
    """By the sine series in x of a uniform load on a held square."""
    k, (x, y) = 21.0, (0.23, 0.61)
    along = np.pi * np.arange(1, 40_000, 2)
    rate = np.sqrt(along**2 - k**2 + 0j)
    walls = (np.exp(-rate * y) + np.exp(-rate * (1 - y))) / (1 + np.exp(-rate))
    value = (4 / along / rate**2 * (1 - walls) * np.sin(along * x)).sum().real
    total = (8 / along**2 / rate**2 * (1 - 2 * np.tanh(rate / 2) / rate)).sum().real
    report = {"value": {"value": [x, y]}, "total": {"integral": "u"}}
    problem = rp.Helmholtz(SQUARE, wavenumber=k, source=1, boundary=[rp.Dirichlet(0)], report=report)
    u = problem.solve(tolerance=1e-3, formulation="least-squares")
    found, bars = problem.report(u), problem.report_errors(u)
    assert u.converged and "sine" in activations(u)
    assert abs(found["value"] - value) < bars["value"] and abs(found["total"] - total) < bars["total"]


def test_the_highest_of_many_crests_is_found():
    """Three waves are in phase at one point alone, and nearly so at dozens of others."""
    waves = [f"cos(70*({np.cos(turn)}*(x - 0.83) + {np.sin(turn)}*(y - 0.21)))" for turn in (0.1, 1.3, 2.2)]
    report = {"top": {"max": "u"}}
    problem = rp.Helmholtz(SQUARE, wavenumber=70, boundary=[rp.Dirichlet(" + ".join(waves))], report=report)
    u = problem.solve(tolerance=1e-4)  # at which the variational form would be chosen, but for the waves
    assert activations(u) == {"sine"}
    assert abs(problem.report(u)["top"] - 3) <= problem.report_errors(u)["top"] < 1e-4


def test_a_resonant_cavity_is_not_believed():
    k = np.pi * np.hypot(7, 4)
    problem = rp.Helmholtz(SQUARE, wavenumber=k, boundary=[rp.Dirichlet(f"cos({k}*(0.6*x + 0.8*y))")])
    with pytest.warns(rp.AccuracyWarning):
        u = problem.solve(tolerance=1e-4)
    assert u.status == "resonant"


@pytest.mark.parametrize(
    "keywords",
    [{"wavenumber": 5}, {"wavenumber": "16 + x"}, {"wavenumber": 16 + 1j}, {"space": {"activation": "tanh"}}],
    ids=["long", "varying", "damped", "chosen"],
)
def test_other_problems_keep_the_dictionaries(keywords):
    problem = rp.Helmholtz(SQUARE, boundary=[rp.Dirichlet("sin(16*x)")], **{"wavenumber": 16} | keywords)
    assert "sine" not in activations(problem.solve(tolerance=0.1, formulation="least-squares"))
