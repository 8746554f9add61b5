"""Curved walls recovered from facets, and scaled domains, against closed forms."""

from math import pi

import meshio
import numpy as np
import pytest

import ridgepde as rp


def polygon(vertices, **options):
    mesh = rp.Domain.polygon(vertices).mesh
    return rp.Domain.from_meshio(meshio.Mesh(mesh.points, [("triangle", mesh.cells)]), **options)


def arc(first, last, count, centre=(0, 0), radii=(1, 1)):
    angles = np.linspace(first, last, count + 1)
    return np.c_[np.cos(angles), np.sin(angles)] * radii + np.array(centre)


@pytest.mark.parametrize("pieces", [1, 8])
def test_arcs_become_circles_and_the_sides_between_them_stay_straight(pieces):
    side = np.linspace([2, 1], [-2, 1], pieces + 1)[1:-1]
    half = np.r_[arc(-pi / 2, pi / 2, 7, (2, 0)), side]
    slot = polygon(np.r_[half, -half], smooth=30, scale=1e-3)
    assert slot.measure == pytest.approx((8 + pi) * 1e-6, rel=1e-9)
    assert slot.gaps.distances.max() < 1e-11


@pytest.mark.parametrize(("count", "status"), [(24, "geometry"), (96, "converged")])
@pytest.mark.filterwarnings("ignore::ridgepde.errors.AccuracyWarning")
def test_the_bars_cover_the_doubt_of_an_ellipse(count, status):
    ellipse = polygon(arc(0, 2 * pi, count, radii=(2, 1))[:-1], smooth=40)
    report = {"total": {"integral": "u"}, "slope": {"max": "u_y"}}
    problem = rp.Poisson(ellipse, source=2.5, boundary=[rp.Dirichlet(0)], exact="1 - x^2/4 - y^2", report=report)
    solution = problem.solve(tolerance=1e-4)
    assert solution.status == status
    assert problem.errors(solution)["l2"] < solution.error_estimate
    values, bars = problem.report(solution), problem.report_errors(solution)
    assert abs(values["total"] - pi) < bars["total"] and abs(values["slope"] - 2) < bars["slope"]


def test_an_interface_between_regions_is_recovered():
    inner, count = arc(0, 2 * pi, 16)[:-1], 16
    here, following = np.arange(count), (np.arange(count) + 1) % count
    core = np.c_[np.full(count, 2 * count), here, following]
    ring = np.r_[np.c_[here, here + count, following], np.c_[following, here + count, following + count]]
    tags = {"material": [np.repeat([1, 2], [count, 2 * count])]}
    mesh = meshio.Mesh(np.r_[inner, 2 * inner, [[0, 0]]], [("triangle", np.r_[core, ring])], cell_data=tags)
    regions = rp.Domain.from_meshio(mesh, smooth=30).summary()["regions"]
    assert regions == pytest.approx({"1": pi, "2": 3 * pi}, rel=1e-9)


def test_a_hole_and_an_untagged_fillet_become_round_in_a_solid(meshed):
    script = """Box(1) = {0, 0, 0, 6, 6, 3}; Box(2) = {5, 5, 0, 1, 1, 3}; Cylinder(3) = {5, 5, 0, 0, 0, 3, 1};
    Cylinder(4) = {2, 2, 0, 0, 0, 3, 0.8}; BooleanDifference(5) = {Volume{2}; Delete;}{Volume{3}; Delete;};
    BooleanDifference{Volume{1}; Delete;}{Volume{4, 5}; Delete;} Mesh.MeshSizeFromCurvature = 14;"""
    mesh, volume = meshed(script, 1.2), 3 * (35 + pi / 4 - 0.64 * pi)
    assert rp.Domain.from_meshio(mesh).measure != pytest.approx(volume, rel=3e-4)
    assert rp.Domain.from_meshio(mesh, smooth=40).measure == pytest.approx(volume, rel=1e-6)


def test_a_derivative_beside_facets_suggests_smooth():
    vertices = arc(0, 2 * pi, 16)[:-1]
    report = {"slope": {"value": list(0.49 * (vertices[0] + vertices[1])), "of": "u_x"}}

    def warned(**options):
        problem = rp.Poisson(polygon(vertices, **options), source=1, boundary=[rp.Dirichlet(0)], report=report)
        return problem.solve(tolerance=1e-2).warnings

    assert "smooth: 40" in warned()[0] and not warned(smooth=40)


def test_a_recovered_wall_may_touch_the_axis_but_not_cross_it():
    ring = arc(pi / 12, 2 * pi + pi / 12, 12)[:-1]
    assert polygon(ring + np.array([1, 0]), smooth=40, axisymmetric=True).measure == pytest.approx(pi)
    with pytest.raises(rp.InputError, match="cross its axis"):
        polygon(ring + np.array([0.98, 0]), smooth=40, axisymmetric=True)


def test_boxes_and_polygons_are_scaled():
    assert rp.Domain.box([1, 0, 0], [2, 1, 3], scale=0.1).bounds == pytest.approx(np.array([[1, 0, 0], [2, 1, 3]]) / 10)
    assert rp.Domain.polygon([[0, 0], [1, 0], [0, 1]], scale=2).measure == pytest.approx(2)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("lshape.msh", {"scale": 0}, "scale must be"),
        ("lshape.msh", {"scale": float("nan")}, "scale must be"),
        ("lshape.msh", {"smooth": True}, "smooth must be an angle"),
        ("lshape.msh", {"smooth": 90}, "smooth must be an angle"),
        ("plate-hole.msh", {"smooth": 30}, "curved already"),
        ("bolted-bracket.step", {"smooth": 30}, "smooth is for a mesh"),
    ],
)
def test_bad_options_are_refused(root, name, options, words):
    with pytest.raises(rp.InputError, match=words):
        rp.Domain.read(root / "meshes" / name, **options)
