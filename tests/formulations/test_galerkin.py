"""The variational form on fixed patches: consistency, convergence and balance."""

import numpy as np
import pytest

import ridgepde as rp

CUBE = rp.Domain.box([0, 0, 0], [1, 1, 1])


def fixed(problem, degree, patches):
    return problem.solve(formulation="variational", space={"resolution": degree - 2, "patches": patches})


@pytest.mark.parametrize(("dimension", "degree", "count"), [(2, 5, 12), (3, 4, 26)])
def test_constant_data_keep_only_the_near_solutions_of_the_equation(dimension, degree, count):
    diffusion = [[2, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 3]]
    # ∇·(κ∇u) = 2uₓₓ + uₓᵧ + uᵧᵧ = 12x − 12y + (12y − 12x + 2).
    problem = rp.Poisson(
        rp.Domain.box([0] * dimension, [1] * dimension),
        diffusion=[row[:dimension] for row in diffusion[:dimension]],
        exact="x^3 - 6*x*y^2 + 2*y^3 + y^2",
        source=-2,
        boundary=[rp.Dirichlet("exact")],
    )
    u = fixed(problem, degree, 2)
    assert u.unknowns == 2 * count
    assert problem.errors(u)["l2"] < 1e-7


@pytest.mark.parametrize("degree", [3, 4])
@pytest.mark.parametrize("source", [0, "exact"])
def test_the_error_falls_at_the_optimal_rate(degree, source):
    exact = "exp(3*x)*sin(3*y)" if source == 0 else "sin(4*x + y)*exp(y)"
    problem = rp.Poisson(rp.Domain.box([0, 0], [1, 1]), exact=exact, source=source, boundary=[rp.Dirichlet("exact")])
    coarse, fine = (problem.errors(fixed(problem, degree, [n, n]))["l2"] for n in (4, 8))
    assert np.log2(coarse / fine) == pytest.approx(degree + 1, abs=0.35)


def test_fluxes_balance_the_source_however_poor_the_solution():
    sides = ("xmin", "xmax", "ymin", "zmax")
    boundary = [rp.Dirichlet(20, tag="xmin"), rp.Robin(30, 45, tag="ymin"), rp.Neumann(5, tag="xmax")]
    problem = rp.Poisson(CUBE, source=7, boundary=boundary, report={side: {"flux": side} for side in sides})
    u = fixed(problem, 3, 2)
    assert u.error_estimate > 1e-3
    assert sum(problem.report(u).values()) == pytest.approx(-7, abs=1e-7)


def test_a_reaction_balances_the_load_however_poor_the_solution():
    boundary = [rp.Dirichlet(0, tag="xmin"), rp.Neumann([1, 0, -2], tag="xmax")]
    problem = rp.Elasticity(
        CUBE, young=5, poisson=0.3, source=[0, 3, 0], boundary=boundary, report={"held": {"flux": "xmin"}}
    )
    assert problem.report(fixed(problem, 3, 2))["held"] == pytest.approx([-1, -3, 2], abs=1e-7)


def test_a_source_may_be_infinite_on_the_boundary():
    problem = rp.Poisson(rp.Domain.box([0, 0], [1, 1]), exact="x^1.4", source="exact", boundary=[rp.Dirichlet("exact")])
    u = problem.solve(tolerance=1e-4, formulation="variational")
    assert u.converged and problem.errors(u)["l2"] < 1e-4


def test_a_narrow_source_in_a_solid_is_felt_whole():
    boundary, report = [rp.Robin(1)], {"mean": {"mean": "u", "tag": ["xmin", "xmax", "ymin", "ymax", "zmin", "zmax"]}}
    source = "exp(-((x - 0.3)^2 + (y - 0.4)^2 + (z - 0.45)^2)/1e-4)/(1e-4*pi)^1.5"
    problem = rp.Poisson(CUBE, source=source, boundary=boundary, report=report)
    u = problem.solve(tolerance=3e-2)
    assert u.converged and problem.report(u)["mean"] == pytest.approx(1 / 6, rel=1e-3)


@pytest.mark.parametrize("resistance", [0, 1e-9, 0.3])
@pytest.mark.parametrize("between", [["copper", "glass"], ["glass", "copper"]])
def test_every_kind_of_transmission_is_consistent(root, between, resistance):
    problem = rp.Interface(
        rp.Domain.read(root / "meshes/wall.msh"),
        diffusion={"copper": 3, "glass": 1},
        exact={"copper": "x^2 + 2*y - x*y", "glass": "5*x + y^2 - 1"},
        source="exact",
        boundary=[rp.Dirichlet("exact")],
        interfaces=[{"between": between, "jump": "exact", "flux_jump": "exact", "resistance": resistance}],
    )
    u = fixed(problem, 3, 4)
    assert problem.errors(u)["l2"] < 1e-9 and u.error_estimate < 1e-7
