"""Long thin parts, held at one end, move far under a small residual."""

import warnings
from importlib import import_module

import pytest

import ridgepde as rp

FORMULATIONS = ["least-squares", "variational"]
HELD = [rp.Dirichlet("exact", tag="xmin"), rp.Neumann("exact")]


def assert_honest(problem, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rp.AccuracyWarning)
        u = problem.solve(**options)
    error = problem.errors(u)["l2"]
    assert error <= 3 * u.error_estimate and error <= u.tolerance


@pytest.mark.parametrize("formulation", FORMULATIONS)
@pytest.mark.parametrize("length", [150, 400, 600, 800])
@pytest.mark.parametrize("across", ["2.5*y", "2*y/L"])
def test_a_fin(formulation, length, across):
    exact, box = f"sin(3*x/L + 1)*cos({across} + 0.5)", rp.Domain.box([0, 0], [length, 1])
    problem = rp.Poisson(box, source="exact", exact=exact, define={"L": length}, boundary=HELD)
    assert_honest(problem, tolerance=1e-7, formulation=formulation)


@pytest.mark.parametrize("length", [300, 450, 620, 700])
def test_rounding_in_a_variational_fin_is_in_the_estimate(length):
    exact, box = f"sin(3*x/{length} + 1)*cos(3.5*y + 2)", rp.Domain.box([0, 0], [length, 1])
    problem = rp.Poisson(box, source="exact", exact=exact, boundary=HELD)
    with warnings.catch_warnings(action="ignore", category=rp.AccuracyWarning):  # rounding may stop the longest
        u = problem.solve(tolerance=1e-9, formulation="variational", max_unknowns=3000)
    assert problem.errors(u)["l2"] <= 3 * u.error_estimate < 1e-6


@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_a_cantilever(formulation):
    exact, box = ["sin(x/10 + 1)*cos(2*y)", "sin(x/8 + 2)*cos(y/20)"], rp.Domain.box([0, 0], [24, 1])
    problem = rp.Elasticity(box, young=1, poisson=0.3, plane="stress", source="exact", exact=exact, boundary=HELD)
    assert_honest(problem, tolerance=1e-5, formulation=formulation)


def test_a_cantilever_that_least_squares_cannot_resolve_names_the_other_formulation():
    loads = [rp.Dirichlet([0, 0], tag="xmin"), rp.Neumann([0, -1], tag="xmax")]
    problem = rp.Elasticity(rp.Domain.box([0, 0], [50, 1]), young=1, poisson=0.3, plane="stress", boundary=loads)
    with pytest.warns(rp.AccuracyWarning, match="formulation: variational"):
        u = problem.solve(tolerance=1e-9, max_unknowns=8000, formulation="least-squares")
    assert u([[50, 0.5]])[0, 1] == pytest.approx(-4 * 50**3, rel=1e-3)  # Euler and Bernoulli's PL³/3EI


def test_an_anisotropic_plate_with_free_sides(square):
    held = [rp.Dirichlet("exact", tag=["ymin", "ymax"])]
    problem = rp.Poisson(
        square, diffusion=[[1, 0], [0, 1e-6]], source="exact", exact="sin(8*y) + cos(pi*x)", boundary=held
    )
    assert_honest(problem, tolerance=1e-3)


def test_a_cantilever_in_3d_bends_as_timoshenkos_beam():
    held = [rp.Dirichlet([0, 0, 0], tag="xmin")]
    problem = rp.Elasticity(rp.Domain.box([0, 0, 0], [4, 1, 1]), young=1, poisson=0.3, source=[0, 0, -1], boundary=held)
    u = problem.solve(tolerance=3e-2, max_unknowns=10_000)
    bending, shear = 4**4 / (8 / 12), 4**2 / (2 * 0.85 / 2.6)
    assert u.converged and u([[4, 0.5, 0.5]])[0, 2] == pytest.approx(-bending - shear, rel=5e-2)


def test_congruent_patches_round_alike_and_the_estimate_adds_them_up(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "benchmarks")
    with warnings.catch_warnings(action="ignore", category=rp.AccuracyWarning):
        _, u, error = import_module("slender").solved("fin", "variational", 107)
    assert error <= (u.tolerance if u.converged else 3 * u.error_estimate) < 1e-8
