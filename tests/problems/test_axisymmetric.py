"""A measure that carries the radius."""

import numpy as np
import pytest

import ridgepde as rp

FORMULATIONS = pytest.mark.parametrize("formulation", ["least-squares", "variational"])


def section(inner, outer, height=1):
    return rp.Domain.box([inner, 0], [outer, height], axisymmetric=True)


def assert_reports(problem, truths, **options):
    u = problem.solve(**options)
    assert u.converged
    for name, value in problem.report(u).items():
        assert np.linalg.norm(np.subtract(value, truths[name])) <= problem.report_errors(u)[name], name
    return u


@FORMULATIONS
def test_a_heated_rod_in_a_coolant(formulation, tmp_path):
    report = {"hottest": {"max": "u"}, "average": {"mean": "u"}, "power": {"flux": "xmax"}, "volume": {"integral": 1}}
    rod = rp.Poisson(section(0, 2, 3), source=4, boundary=[rp.Robin(2, 600, tag="xmax")], report=report)
    truths = {"hottest": 306, "average": 304, "power": -48 * np.pi, "volume": 12 * np.pi}
    assert_reports(rod, truths, tolerance=1e-6, formulation=formulation).save(tmp_path / "rod.npz")
    u = rp.load(tmp_path / "rod.npz")
    assert u.domain.axisymmetric and u.integral() == pytest.approx(304 * 12 * np.pi)
    assert u.flux("xmax") == pytest.approx(-48 * np.pi, rel=1e-5)
    np.testing.assert_allclose(u.output("flux", [[1, 1]]), [[-2, 0]], atol=1e-4)


@FORMULATIONS
def test_a_field_that_varies_along_the_axis(formulation):
    walls = [rp.Dirichlet("exact", tag="ymin"), rp.Neumann("exact", tag="ymax"), rp.Robin(2, "exact", tag="xmax")]
    problem = rp.Poisson(section(0, 1), exact="1/sqrt(x^2 + (y + 0.5)^2)", boundary=walls)
    assert problem.errors(problem.solve(tolerance=1e-6, formulation=formulation))["l2"] < 1e-6


@FORMULATIONS
def test_lames_tube(formulation):
    boundary = [rp.Symmetry(tag=["ymin", "ymax"]), rp.Neumann([3, 0], tag="xmin")]
    report = {"hoop": {"value": [1, 0.5], "of": "szz"}, "end": {"flux": "ymax"}, "bore": {"flux": "xmin"}}
    tube = rp.Elasticity(section(1, 2), young=200, poisson=0.25, boundary=boundary, report=report)
    assert_reports(tube, {"hoop": 5, "end": [0, 1.5 * np.pi], "bore": [0, 0]}, tolerance=1e-5, formulation=formulation)


@FORMULATIONS
def test_a_spinning_shaft_has_a_finite_stress_on_its_axis(formulation):
    shaft = rp.Elasticity(
        section(0, 1),
        young=200,
        poisson=0.25,
        source=["x", 0],
        boundary=[rp.Symmetry(tag=["ymin", "ymax"])],
        report={"hoop": {"value": [0, 0.5], "of": "szz"}, "peak": {"max": "szz"}},
    )
    stress = (3 - 2 * 0.25) / (8 * (1 - 0.25))
    assert_reports(shaft, {"hoop": stress, "peak": stress}, tolerance=1e-4, formulation=formulation)


@FORMULATIONS
def test_a_contact_resistance_between_two_tubes(root, formulation):
    plane = rp.Domain.read(root / "meshes/wall.msh")
    (first, bottom), (last, top) = plane.bounds
    shift, middle = 2 * (last - first) - first, plane.mesh.points[plane.mesh.cells[plane.cells_in("copper")], 0].max()
    mesh = type(plane.mesh)(plane.mesh.points + np.array([shift, 0]), plane.mesh.cells, plane.mesh.map_rows, None)
    tubes = rp.Poisson(
        rp.Domain(mesh, plane.regions, plane.boundaries, axisymmetric=True),
        diffusion={"copper": 400, "glass": 2},
        boundary=[rp.Dirichlet(1, tag="left"), rp.Dirichlet(0, tag="right")],
        interfaces=[{"between": ["copper", "glass"], "resistance": 0.005}],
        report={"heat": {"flux": "left"}},
    )
    a, b, c = np.array([first, middle, last]) + shift
    heat = 2 * np.pi * (top - bottom) / (np.log(b / a) / 400 + 0.005 / b + np.log(c / b) / 2)
    assert_reports(tubes, {"heat": heat}, tolerance=1e-6, formulation=formulation)


def test_what_cannot_be_revolved():
    with pytest.raises(rp.InputError, match="may not cross"):
        section(-0.1, 1)
    with pytest.raises(rp.InputError, match="not a solid"):
        rp.Domain.box([0, 0, 0], [1, 1, 1], axisymmetric=True)
    with pytest.raises(rp.InputError, match="no meaning on an axisymmetric"):
        rp.Elasticity(section(0, 1), young=1, poisson=0.3, plane="strain")
