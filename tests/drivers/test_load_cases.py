"""Solves that go on from the last one's space and factors, against closed forms."""

import numpy as np
import pytest

import ridgepde as rp
from ridgepde.drivers.load_cases import load_cases
from ridgepde.formulations.galerkin import system

BAR, SQUARE = rp.Domain.box([0, 0, 0], [3, 1, 1]), rp.Domain.box([0, 0], [1, 1])
NOTCH = rp.Domain.polygon([[0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]])


@pytest.fixture
def factors(monkeypatch):
    """Grows by one with each factorisation."""
    made, original = [], system.kept_solver
    monkeypatch.setattr(system, "kept_solver", lambda *given: made.append(None) or original(*given))
    return made


def test_other_sources_values_and_loads_need_no_other_factor(factors):
    x = np.array([[0.7, 0.2, 0.9], [2.9, 0.5, 0.1]])
    with load_cases():
        for source, value, flux in [(1, 0, 2), (-3, 5, 4), (0, -1, 7)]:
            boundary = [rp.Dirichlet(value, tag="xmin"), rp.Neumann(flux, tag="xmax")]
            problem = rp.Poisson(BAR, source=source, boundary=boundary, report={"heat": {"flux": "xmin"}})
            u = problem.solve(tolerance=1e-4)
            assert u(x) == pytest.approx(value + (flux + 3 * source) * x[:, 0] - source * x[:, 0] ** 2 / 2, abs=1e-6)
            assert problem.report(u)["heat"] == pytest.approx(-flux - 3 * source)
    assert len(factors) == 2  # of the space, and of the one below it


def test_another_temperature_gives_its_own_strain_and_stress(factors):
    held = [rp.Symmetry(tag=tag) for tag in ("xmin", "xmax", "ymin", "zmin")]
    with load_cases():
        for rise in (10, -40):
            problem = rp.Elasticity(BAR, young=200, poisson=0.25, expansion=1e-3, temperature=rise, boundary=held)
            u = problem.solve(tolerance=1e-3)
            assert u([[1, 1, 1]])[0] == pytest.approx([0, 1.25e-3 * rise, 1.25e-3 * rise], abs=1e-8)
            assert u.stress([[1, 0.5, 0.5]])[0, 0, 0] == pytest.approx(-0.2 * rise)
    assert len(factors) == 2


def test_a_case_that_needs_more_is_refined_further():
    with load_cases():
        for exact in ("sin(x + y)", "exp(-900*((x - 0.3)^2 + (y - 0.6)^2)) + x*y", "sin(9*x)*y"):
            problem = rp.Poisson(SQUARE, exact=exact, source="exact", boundary=[rp.Dirichlet("exact")])
            u = problem.solve(tolerance=1e-5, formulation="variational")
            assert u.converged and problem.errors(u)["l2"] < 1e-5


@pytest.mark.parametrize(
    "changed", [{"diffusion": 2}, {"tolerance": 1e-2}, {"boundary": [rp.Dirichlet(0, where="x < 1e-9")]}]
)
def test_anything_else_gives_what_a_solve_of_its_own_gives(changed):
    def solved(**given):
        settings = {"source": 1, "boundary": [rp.Dirichlet(0)], "tolerance": 1e-4, "formulation": "variational"}
        return rp.Poisson(NOTCH, **settings | given).solve()

    with load_cases():
        solved()
        second = solved(**changed)
    alone = solved(**changed)
    assert (second.unknowns, second.error_estimate) == (alone.unknowns, pytest.approx(alone.error_estimate))
