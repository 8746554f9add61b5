"""Conductors whose value is unknown."""

import numpy as np
import pytest

import ridgepde as rp

FORMULATIONS = pytest.mark.parametrize("formulation", ["least-squares", "variational"])
FRAME = rp.Domain.polygon([[0, 0], [4, 0], [4, 3], [0, 3]], [[[1, 1], [2, 1], [2, 2], [1, 2]]])
HOLE = [5, 6, 7, 8]


@FORMULATIONS
def test_two_conductors_of_which_one_is_a_sheet_inside(check_bars, strips, formulation):
    boundary = [rp.Dirichlet(1, tag="left"), rp.Floating(-5, tag="ab"), rp.Floating(2, tag="right")]
    report = {"sheet": {"mean": "u", "tag": "ab"}, "end": {"value": [3, 0.2]}, "drawn": {"flux": "left"}}
    problem = rp.Poisson(strips, diffusion={"a": 3, "b": 1, "c": 4}, boundary=boundary, report=report)
    check_bars(problem, formulation, sheet=0, end=2.5, drawn=3)


@pytest.fixture(scope="module")
def superposed():
    """The charged hole's value and the flux through one of its sides, from two solves with given values."""

    def fluxes(hole, left):
        boundary = [rp.Dirichlet(hole, tag=HOLE), rp.Dirichlet(left, tag=4), rp.Dirichlet(0, tag=2)]
        problem = rp.Poisson(FRAME, boundary=boundary, report={"all": {"flux": HOLE}, "side": {"flux": 5}})
        return np.array(list(problem.report(problem.solve(tolerance=1e-6)).values()))

    own, induced = fluxes(1, 0), fluxes(0, 1)
    value = (1 - induced[0]) / own[0]
    return {"value": value, "side": value * own[1] + induced[1]}


@FORMULATIONS
def test_a_conductor_with_corners_is_the_superposition(check_bars, superposed, formulation):
    boundary = [rp.Floating(1, tag=HOLE), rp.Dirichlet(1, tag=4), rp.Dirichlet(0, tag=2)]
    report = {"value": {"mean": "u", "tag": HOLE}, "side": {"flux": 5}}
    check_bars(rp.Poisson(FRAME, boundary=boundary, report=report, tolerance=1e-2), formulation, **superposed)


@FORMULATIONS
def test_a_conductor_under_a_nonlinear_diffusion(check_bars, square, formulation):
    boundary = [rp.Floating(300, tag="xmax"), rp.Dirichlet(300, tag="xmin")]
    problem = rp.Poisson(
        square, diffusion="300/u", boundary=boundary, report={"end": {"value": [1, 1]}}, tolerance=1e-4
    )
    check_bars(problem, formulation, end=300 * np.e)


@FORMULATIONS
def test_conductors_alone_leave_the_level_free(formulation):
    boundary = [rp.Floating(2, tag="zmax"), rp.Floating(-2, tag="zmin")]
    u = rp.Poisson(rp.Domain.box([0, 0, 0], [1, 1, 1]), boundary=boundary).solve(formulation=formulation)
    assert u([[0.3, 0.2, 1], [1, 1, 0]]) == pytest.approx([1, -1])
    assert "mean is set to zero" in u.warnings[0]


def test_a_saved_solution_keeps_its_conductor(tmp_path, superposed):
    boundary = [rp.Floating(1, tag=HOLE), rp.Dirichlet(1, tag=4), rp.Dirichlet(0, tag=2)]
    rp.Poisson(FRAME, boundary=boundary).solve(tolerance=1e-2).save(tmp_path / "u.npz")
    assert rp.load(tmp_path / "u.npz").flux(5) == pytest.approx(superposed["side"], rel=1e-2)


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ([rp.Dirichlet(0)], "touches a dirichlet"),
        ([rp.Floating(-1, tag="ymin")], "another floating one"),
        ([rp.Floating(-2, tag="xmin")], "do not balance"),
    ],
)
def test_mistakes(square, others, message):
    with pytest.raises(rp.InputError, match=message):
        rp.Poisson(square, boundary=[rp.Floating(1, tag="xmax"), *others]).solve()
