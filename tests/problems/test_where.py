"""Which facets a test of position selects."""

import numpy as np
import pytest

import ridgepde as rp
from ridgepde.mesh.measures import facet_measures


def held(domain, where):
    """The length or area that is selected."""
    law = rp.Poisson(domain, boundary=[rp.Dirichlet(0, where=where)]).law
    is_held = np.array([condition.is_held for condition in law.conditions] + [False])
    return facet_measures(domain.mesh, np.flatnonzero(is_held[law.facet_condition[:, 0]])).sum()


def circle(angles):
    return np.c_[np.cos(angles), np.sin(angles)]


BOTH_ENDS = [
    "x == 0 or x == 2",
    "abs(x - 1) >= 1",
    "x*(x - 2) == 0",
    "x < 0.1 or x > 1.9",
    "x == 0 or x == 1 or x == 2",
    lambda p: np.isclose(p[:, 0], 0) | np.isclose(p[:, 0], 2),
]


@pytest.mark.parametrize("where", BOTH_ENDS)
@pytest.mark.parametrize("upper", [[2, 1], [2, 1, 1]])
def test_a_side_between_two_selected_ends_is_not_selected(where, upper):
    assert held(rp.Domain.box([0] * len(upper), upper), where) == pytest.approx(2)


def test_a_bar_that_is_held_at_both_ends():
    problem = rp.Poisson(rp.Domain.box([0, 0], [2, 1]), source=1, boundary=[rp.Dirichlet(0, where=BOTH_ENDS[0])])
    assert problem.solve()([[1, 0.5]])[0] == pytest.approx(0.5)


@pytest.mark.parametrize("where", BOTH_ENDS)
def test_slanted_sides_between_them_are_not_selected(where):
    assert held(rp.Domain.polygon([[0, 0], [2, 0.3], [2, 0.8], [0, 1.5]]), where) == pytest.approx(2)


def test_a_chamfer_between_two_selected_sides_is_not_selected():
    assert held(rp.Domain.polygon([[0.2, 0], [1, 0], [1, 1], [0, 1], [0, 0.2]]), "x == 0 or y == 0") == pytest.approx(
        1.6
    )


@pytest.mark.parametrize("count", [4, 6, 40])
@pytest.mark.parametrize(
    "where", ["x^2 + y^2 == 1", "x^2 + y^2 > 0.9999", lambda p: np.isclose(np.hypot(p[:, 0], p[:, 1]), 1)]
)
def test_the_chords_of_a_round_wall_are_selected(count, where):
    disc = rp.Domain.polygon(circle(2 * np.pi * np.arange(count) / count))
    assert held(disc, where) == pytest.approx(disc.boundary_measure)


def test_one_long_chord_among_short_ones_is_selected():
    disc = rp.Domain.polygon(circle(np.linspace(0.25, 2 * np.pi - 0.25, 80)))
    assert held(disc, "x^2 + y^2 > 0.99") == pytest.approx(disc.boundary_measure)


def test_a_curved_hole_is_selected(root):
    plate = rp.Domain.read(root / "meshes/plate-hole.msh")
    assert held(plate, "x^2 + y^2 == 0.16") == pytest.approx(0.8 * np.pi, rel=1e-3)
