"""A condition with a shift."""

import meshio
import numpy as np
import pytest

import ridgepde as rp


def test_a_wave_on_a_strip_whose_ends_have_different_facets():
    strip = rp.Domain.polygon([[0, 0], [2, 0], [2, 0.3], [2, 1], [0, 1], [0, 0.55]])
    boundary = [rp.Periodic([5, 6], jump="3*y^2", tag=[2, 3]), rp.Dirichlet("exact")]
    exact = "sin(pi*x + 1)*exp(y) + 1.5*x*y^2 + sin(3*pi*x)*y"
    report = {"out": {"flux": [2, 3]}, "back": {"flux": [5, 6]}, "there": {"mean": "u", "tag": [5, 6]}}
    problem = rp.Poisson(strip, exact=exact, source="exact", boundary=boundary, report=report)
    u = problem.solve(tolerance=1e-6)
    assert u.converged and problem.errors(u)["l2"] < 1e-6
    flux = np.pi * np.cos(1) * (np.e - 1) + 0.5 + 1.5 * np.pi
    truths = {"out": flux, "back": -flux, "there": np.sin(1) * (np.e - 1)}
    for name, value in problem.report(u).items():
        assert abs(value - truths[name]) <= problem.report_errors(u)[name] < 1e-5
    assert u.flux([5, 6]) == pytest.approx(-flux, rel=1e-6)


def test_a_laminate_conducts_by_the_harmonic_mean_across_its_layers():
    cell = rp.Domain.box([0, 0, 0], [1, 1, 1])
    boundary = [rp.Periodic(f"{axis}min", jump=float(axis == "x"), tag=f"{axis}max") for axis in "xyz"]
    problem = rp.Poisson(cell, diffusion="where(x < 0.3, 10, 1)", boundary=boundary, report={"k": {"flux": "xmax"}})
    u = problem.solve(tolerance=1e-6)
    assert problem.report(u)["k"] == pytest.approx(1 / 0.73, rel=1e-6) and abs(u.integral()) < 1e-9


def test_a_flow_that_leaves_comes_back(square):
    boundary = [rp.Periodic("xmin", tag="xmax"), rp.Dirichlet("exact")]
    keywords = {"exact": "cos(2*pi*x - y)", "source": "exact", "boundary": boundary}
    problem = rp.ConvectionDiffusion(square, diffusion="0.1 + 0.05*sin(2*pi*x)", velocity=[3, 0], **keywords)
    assert problem.errors(problem.solve(tolerance=1e-5))["l2"] < 1e-5


@pytest.mark.parametrize(
    ("vertices", "other", "words"),
    [
        ([[0, 0], [1, 0], [1, 1], [0, 2]], 4, "do not correspond"),
        ([[0, 0], [1, 0], [1, 1], [0, 1]], 3, "do not correspond"),
        ([[0, 0], [1, 0], [1, 1], [0, 1]], 2, "both select"),
        ([[0, 0], [1, 0], [1, 1], [0, 1]], 1, "both select"),
    ],
)
def test_sides_that_cannot_be_one(vertices, other, words):
    with pytest.raises(rp.InputError, match=words):
        rp.Poisson(rp.Domain.polygon(vertices), boundary=[rp.Dirichlet(0, tag=1), rp.Periodic(other, tag=2)])


def test_least_squares_refuses_it(square):
    with pytest.raises(rp.InputError, match="periodic"):
        rp.Poisson(square, boundary=[rp.Periodic("xmin", tag="xmax")]).solve(formulation="least-squares")


def test_a_curved_side_is_no_image_of_its_chord():
    points = [[0, 0], [1, 0], [1, 1], [0, 1], [0.5, 0], [1.1, 0.5], [0.5, 0.5], [0.5, 1], [0, 0.5]]
    cells = [("triangle6", [[0, 1, 2, 4, 5, 6], [0, 2, 3, 6, 7, 8]]), ("line", [[0, 3], [1, 2]])]
    domain = rp.Domain.from_meshio(meshio.Mesh(points, cells, cell_sets={"left": [[], [0]], "right": [[], [1]]}))
    with pytest.raises(rp.InputError, match=r"their curves part by 0\.1 "):
        rp.Poisson(domain, boundary=[rp.Periodic("left", tag="right")])


def test_a_body_of_revolution_has_no_radial_period():
    with pytest.raises(rp.InputError, match="only along its axis"):
        rp.Poisson(rp.Domain.box([1, 0], [2, 1], axisymmetric=True), boundary=[rp.Periodic("xmin", tag="xmax")])
