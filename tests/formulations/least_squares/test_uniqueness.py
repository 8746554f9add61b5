import numpy as np
import pytest

import ridgepde as rp

APART = [[1], [0], [2]]  # the squares 0 < x < 1 and 2 < x < 3


def assert_refused(problem, message):
    steps = []
    with pytest.raises(rp.InputError, match=message) as caught:
        problem.solve(progress=steps.append)
    assert caught.value.key == ("boundary",) and not steps


def test_each_insulated_part_gets_mean_zero(blocks, solved, formulation):
    exact = {1: "cos(pi*x)", 2: "y^2 - 1/3"}
    problem = rp.Poisson(blocks(APART), exact=exact, source="exact", boundary=[rp.Neumann("exact")])
    solved(problem, 1e-5, formulation=formulation)


def test_a_held_part_beside_an_insulated_one(blocks):
    problem = rp.Poisson(blocks(APART), source={1: 0, 2: "pi^2*cos(pi*x)"}, boundary=[rp.Dirichlet(5, where="x == 0")])
    np.testing.assert_allclose(problem.solve(tolerance=1e-7)([[1, 0.5], [2, 0.5], [3, 0.5]]), [5, 1, -1], atol=1e-5)


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_a_slight_imbalance_is_refused(blocks, unit):
    assert_refused(rp.Poisson(blocks([[1]]), source=4.001 * unit, boundary=[rp.Neumann(-unit)]), "do not balance")


def test_a_narrow_source_counts_in_the_balance(blocks):
    assert_refused(rp.Poisson(blocks([[1]]), source="exp(-1e7*((x - 0.3)^2 + (y - 0.6)^2))"), "do not balance")


def test_fluxes_must_balance_on_each_part_and_not_only_in_sum(blocks):
    assert_refused(rp.Poisson(blocks(APART), source={1: 1, 2: -1}), "do not balance: the connected part")
    held = [rp.Dirichlet(0, where="x == 0")]
    assert_refused(rp.Poisson(blocks(APART), source=1, boundary=held), r"connected part of the domain around \(2\.")


def test_convection_alone_does_not_fix_the_level(blocks):
    assert_refused(rp.ConvectionDiffusion(blocks([[1]]), velocity=[1, 0]), "not unique")


@pytest.mark.parametrize("keywords", [{"reaction": 2, "source": 6}, {"boundary": [rp.Robin(1e-3, 3e-3)]}])
def test_a_reaction_or_a_robin_condition_does(blocks, keywords):
    assert rp.ConvectionDiffusion(blocks([[1]]), **keywords).solve()([[0.2, 0.9]]) == pytest.approx(3, rel=1e-6)


@pytest.mark.parametrize(
    ("regions", "boundary"),
    [
        ([[1]], []),
        ([[1]], [rp.Dirichlet([0, None], where="y == 0"), rp.Dirichlet([None, 0], where="x == 0")]),  # turns about 0
        (APART, [rp.Dirichlet(0, where="x == 0")]),
        ([[1, 0], [0, 1]], [rp.Dirichlet(0, where="x == 0")]),  # a hinge
        ([[[1]]], [rp.Dirichlet([None, None, 0], where="z == 0")]),
    ],
)
def test_a_body_that_its_loads_would_move_is_refused(blocks, regions, boundary):
    plane = {"plane": "strain"} if np.ndim(regions) == 2 else {}
    loads = {"source": [1] + [0] * (np.ndim(regions) - 1), "boundary": boundary}
    assert_refused(rp.Elasticity(blocks(regions), young=1, poisson=0.3, **loads, **plane), "not balance: .* is free to")
