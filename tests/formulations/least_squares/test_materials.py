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


def test_a_body_with_an_inclusion_has_no_balance_that_leaves_out_a_held_wall(blocks, solved):
    problem = rp.Interface(
        blocks([[1, 2]]),
        diffusion={1: 1, 2: 1000},
        exact={1: "x + sin(y)", 2: "x + sin(1) + (sin(y) - sin(1))/1000"},
        source="exact",
        boundary=[rp.Dirichlet("exact", where="y == 0"), rp.Robin(1, "exact")],
        interfaces=[{"between": [1, 2], "jump": "exact", "flux_jump": "exact"}],
    )
    solved(problem, 1e-6, max_unknowns=5000)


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
