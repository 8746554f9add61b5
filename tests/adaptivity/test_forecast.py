import pytest

import ridgepde as rp


def manufactured(exact, diffusion=1):
    box = rp.Domain.box([0, 0], [1, 1])
    return rp.Poisson(box, diffusion=diffusion, source="exact", exact=exact, boundary=[rp.Dirichlet("exact")])


@pytest.mark.parametrize(
    ("exact", "solves"),
    [("sin(37*x)*sin(44*y + 1)", 4), ("cos(50*x - 23*y)", 4), ("exp(-900*((x - 0.3)^2 + (y - 0.6)^2))", 6)],
)
def test_a_demanding_source_is_resolved_in_few_solves(exact, solves):
    problem = manufactured(exact)
    u = problem.solve(tolerance=1e-7)
    assert u.converged and problem.errors(u)["l2"] < 1e-7
    assert len(u.history) <= solves


@pytest.mark.parametrize("tolerance", [1e-6, 1e-9])
def test_a_smooth_source_is_solved_at_once(tolerance):
    problem = manufactured("sin(5*x + 1)*cos(4*y)")
    u = problem.solve(tolerance=tolerance)
    assert len(u.history) == 1 and tolerance / 1000 < problem.errors(u)["l2"] < tolerance


def test_a_solid_may_stop_at_an_odd_degree():
    box, exact = rp.Domain.box([0, 0, 0], [1, 1, 1]), "sin(2*x + 1)*cos(y)*exp(z/2)"
    problem = rp.Poisson(box, source="exact", exact=exact, boundary=[rp.Dirichlet("exact")])
    u = problem.solve(tolerance=3e-5, formulation="least-squares")
    assert problem.errors(u)["l2"] < 3e-5 and len(u.history) == 2
    assert u.piecewise.pieces[0].degree % 2 == 1


def test_a_wave_along_one_axis_is_cut_across_that_axis_alone():
    problem = manufactured("sin(90*x) + y")
    u = problem.solve(tolerance=1e-6)
    assert problem.errors(u)["l2"] < 1e-6 and u.patches <= 16


def test_a_source_that_is_rough_only_by_its_coefficient_asks_for_nothing():
    problem = manufactured("exp(x - y)", diffusion="2 + sin(60*x)*sin(50*y)")
    u = problem.solve(tolerance=1e-6)
    assert problem.errors(u)["l2"] < 1e-6 and u.patches == 1
