import numpy as np
import pytest

import ridgepde as rp

pytestmark = pytest.mark.filterwarnings("error::ridgepde.errors.AccuracyWarning")

FLOATING = [[1, 1, 1], [1, 2, 1], [1, 1, 1]]


@pytest.mark.parametrize(
    ("contrast", "unit", "length"), [(1e6, 1, 1), (1e-6, 1, 1), (4, 8.854e-12, 1e-6), (1e-3, 2e11, 1e3)]
)
def test_a_floating_layer_between_two_others(blocks, formulation, contrast, unit, length):
    domain = blocks([[1], [2], [1]], lambda points: length * points)
    boundary = [rp.Dirichlet(0, where="x == 0"), rp.Dirichlet(1, where=f"x == {3 * length}")]
    problem = rp.Interface(domain, diffusion={1: unit, 2: contrast * unit}, boundary=boundary)
    u = problem.solve(tolerance=1e-7, formulation=formulation)
    x, resistances = np.linspace(0, 3, 31), np.cumsum([0, 1, 1 / contrast, 1])
    expected = np.interp(x, range(4), resistances / resistances[-1])
    np.testing.assert_allclose(u(length * np.c_[x, x / 3]), expected, atol=1e-7)


@pytest.mark.parametrize("contrast", [1e-6, 1e6])
def test_a_floating_inclusion(blocks, solved, contrast):
    # This vanishes on the interface, so that the value and the flux are continuous.
    shape = "sin(pi*x)*sin(pi*y)*(1 + x)"
    problem = rp.Interface(
        blocks(FLOATING),
        diffusion={1: 1, 2: contrast},
        exact={1: f"1 + {shape}", 2: f"1 + {shape}/{contrast}"},
        source="exact",
        boundary=[rp.Dirichlet(1)],
    )
    solved(problem, 1e-6)


def unrelated_inside_and_outside(domain, boundary, shift=0, **interface):
    return rp.Interface(
        domain,
        diffusion={1: 1, 2: 1000},
        exact={1: f"sin((x - {shift}) + (y - {shift}))", 2: f"1 + (x - {shift})/1000"},
        source="exact",
        boundary=boundary,
        interfaces=[{"between": [2, 1], "jump": "exact", "flux_jump": "exact", **interface}],
    )


def test_a_body_with_an_inclusion_has_no_balance_that_leaves_out_a_held_wall(blocks, solved):
    boundary = [rp.Dirichlet("exact", where="x == 0"), rp.Robin(1, "exact")]
    solved(unrelated_inside_and_outside(blocks(FLOATING), boundary), 1e-6, max_unknowns=10_000)


def test_the_corners_on_both_sides_of_a_resistance_leave_its_integral_exact_far_from_the_origin(blocks, solved):
    domain = blocks(FLOATING, lambda points: points @ [[1, 0], [0.37, 0.9]] + 8192)
    solved(unrelated_inside_and_outside(domain, [rp.Dirichlet("exact")], 8192, resistance=2), 1e-8)


def test_a_checkerboard_conducts_as_the_geometric_mean(blocks):
    """Keller's duality gives the conductance, and the energy is that of a strong singularity."""
    boundary = [rp.Dirichlet(0, where="x == 0"), rp.Dirichlet(1, where="x == 2")]
    u = rp.Interface(blocks([[1, 2], [2, 1]]), diffusion={1: 1, 2: 100}, boundary=boundary).solve(tolerance=1e-7)
    y, weights = np.polynomial.legendre.leggauss(20)
    sides = [u.output("flux", np.c_[0 * y, start + (y + 1) / 2])[:, 0] for start in (0, 1)]
    assert weights @ sum(sides) / 2 == pytest.approx(10, rel=1e-5)


def test_a_steel_bar_under_its_own_weight(blocks, solved, formulation):
    weight = 7850 * 9.81
    problem = rp.Elasticity(
        blocks([[1, 1, 1]], lambda points: 0.01 * points),
        young=2e11,
        poisson=0.3,
        plane="stress",
        source=[0, -weight],
        exact=[f"-0.3*{weight / 2e11}*x*y", f"{weight / 4e11}*(y^2 + 0.3*x^2)"],
        boundary=[rp.Dirichlet("exact", where="y == 0.03")],
    )
    u = solved(problem, 1e-6, formulation=formulation)
    assert u.von_mises([[0.005, 0.02]]) == pytest.approx(0.02 * weight, rel=1e-4)
