"""Which peaks are infinite, by the known exponents of corners."""

from pathlib import Path

import numpy as np
import pytest

import ridgepde as rp

MESHES = Path(__file__).parents[2] / "meshes"
SQUARE = rp.Domain.box([0, 0], [1, 1])
L_SHAPE = rp.Domain.polygon([[0, 0], [1, 0], [1, 1], [-1, 1], [-1, -1], [0, -1]])
STEEL = {"young": 1000, "poisson": 0.3, "plane": "stress"}
ROLLERS = [rp.Dirichlet([0, None], tag="xmin"), rp.Dirichlet([None, 0], tag="ymin")]


def rough(problem, resolution=6):
    return problem.solve(formulation="least-squares", space={"resolution": resolution})


def infinite(problem, words, resolution=6):
    """The names of the quantities that are, and the places of the extremes."""
    u = rough(problem, resolution)
    with pytest.warns(rp.AccuracyWarning, match=words):
        names = {name for name, value in problem.report(u).items() if value is None}
    assert names == {name for name, bar in problem.report_errors(u).items() if bar is None}
    return names, problem.report_points(u)


def test_a_re_entrant_corner():
    """u is r^(2/3) sin(2θ/3) there, so u_x is −sin(θ/3) and u_y is cos(θ/3), times (2/3) r^(−1/3)."""
    report = {
        "steepest": {"max": "sqrt(u_x^2 + u_y^2)"},
        "flattest": {"min": "sqrt(u_x^2 + u_y^2)"},
        "falling": {"min": "u_x"},
        "rising": {"max": "u_x"},
        "at_tip": {"value": [0, 0], "of": "u_y"},
        "beside": {"value": [0, 0.01], "of": "u_y"},
        "on_wall": {"max": "u_y", "tag": 1},
        "along_wall": {"max": "abs(u_x)", "tag": 1},
        "far_wall": {"max": "abs(u_y)", "tag": 3},
        "bounded": {"max": "tanh(u_y)"},
    }
    names, points = infinite(rp.Poisson(L_SHAPE, source=1, boundary=[rp.Dirichlet(0)], report=report), "re-entrant")
    assert names == {"steepest", "falling", "at_tip", "on_wall"}
    assert points["steepest"] == pytest.approx([0, 0])


@pytest.mark.parametrize(("data", "peak"), [("2*x + y", 2), ("exp(x)*cos(y)", np.e)])
def test_a_corner_that_the_solution_does_not_feel(data, peak):
    problem = rp.Poisson(L_SHAPE, boundary=[rp.Dirichlet(data)], report={"peak": {"max": "u_x"}})
    assert problem.report(problem.solve(formulation="least-squares"))["peak"] == pytest.approx(peak, rel=1e-2)


def test_the_end_of_a_clamp_is_no_failure_to_converge(tmp_path):
    boundary = [rp.Dirichlet(0, tag="xmin"), rp.Neumann([1, 0], tag="xmax")]
    problem = rp.Elasticity(SQUARE, **STEEL, boundary=boundary, report={"peak": {"max": "von_mises"}})
    u = problem.solve(tolerance=1e-3)
    assert u.converged and problem.report_points(u)["peak"] in ([0, 0], [0, 1])
    u.save(tmp_path / "u.npz")
    for solution in (u, rp.load(tmp_path / "u.npz")):
        with pytest.warns(rp.AccuracyWarning, match="a support ends"):
            assert problem.report(solution) == {"peak": None}


@pytest.mark.parametrize(("load", "expected"), [([0, -1], set()), ([1, 0], {"largest"}), ([-1, 0], {"least"})])
def test_a_jump_of_shear_on_a_flat_wall_but_not_of_pressure(load, expected):
    """The wall is pulled apart behind a load that drags it."""
    boundary = [*ROLLERS, rp.Neumann([f"{part}*where(x > 0.5, 1, 0)" for part in load], tag="ymax")]
    report = {"largest": {"value": [0.5, 1], "of": "max(sxx, 0)"}, "least": {"value": [0.5, 1], "of": "min(sxx, 0)"}}
    problem = rp.Elasticity(SQUARE, **STEEL, boundary=boundary, report=report)
    if expected:
        assert infinite(problem, "disagree")[0] == expected
    else:
        assert None not in problem.report(rough(problem)).values()


def test_a_heater_on_part_of_a_wall():
    boundary = [rp.Dirichlet(0, tag="ymin"), rp.Neumann("where(x > 0.5, 1, 0)", tag="ymax")]
    report = {"toward": {"max": "u_x"}, "away": {"min": "u_x"}, "across": {"max": "u_y"}}
    names, points = infinite(rp.Poisson(SQUARE, boundary=boundary, report=report), "disagree")
    assert names == {"toward"} and points["toward"] == pytest.approx([0.5, 1])


def test_a_flux_that_disagrees_with_the_values_on_the_next_wall():
    boundary = [rp.Dirichlet(0, tag="xmin"), rp.Neumann(1, tag="ymin")]
    names, points = infinite(rp.Poisson(SQUARE, boundary=boundary, report={"q": {"max": "u_x"}}), "disagree")
    assert names == {"q"} and points["q"] == pytest.approx([0, 0])


def test_given_values_that_jump():
    boundary = [rp.Dirichlet(1, tag="ymax"), rp.Dirichlet(0)]
    report = {"lid": {"flux": "ymax"}, "floor": {"flux": "ymin"}, "slope": {"max": "u_y"}}
    assert infinite(rp.Poisson(SQUARE, boundary=boundary, report=report), "jump")[0] == {"lid", "slope"}


def test_a_faceted_hole_asks_for_curved_cells():
    angles = np.arange(16) * np.pi / 8
    plate = rp.Domain.polygon([[-3, -3], [3, -3], [3, 3], [-3, 3]], holes=[np.c_[np.cos(angles), np.sin(angles)]])
    problem = rp.Poisson(plate, boundary=[rp.Dirichlet("x", tag=[1, 2, 3, 4])], report={"peak": {"max": "u_x"}})
    names, points = infinite(problem, "faceted.*smooth: [3-7]0", 4)
    assert names == {"peak"} and np.linalg.norm(points["peak"]) == pytest.approx(1)  # a vertex of the hole


def test_a_tag_whose_rim_touches_a_singular_edge():
    boundary = [rp.Dirichlet(0, tag="xmin"), rp.Neumann([0, 0, -1], tag="xmax")]
    report = {"top": {"max": "von_mises", "tag": "zmax"}, "end": {"mean": "von_mises", "tag": "xmax"}}
    block = rp.Elasticity(rp.Domain.box([0, 0, 0], [1, 1, 1]), young=1, poisson=0.3, boundary=boundary, report=report)
    names, points = infinite(block, "a support ends", 2)
    assert names == {"top"} and points["top"][::2] == pytest.approx([0, 1])
