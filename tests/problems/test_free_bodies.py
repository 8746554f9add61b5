"""Parts that nothing holds, and pins."""

import meshio
import numpy as np
import pytest
import ufl

import ridgepde as rp

FORMULATIONS = pytest.mark.parametrize("formulation", ["least-squares", "variational"])
STEEL = {"young": 200.0, "poisson": 0.3}
PLATE = rp.Domain.box([0, 0], [2, 1])
PULL = rp.Pressure(-2, tag=["xmin", "xmax"])  # which strains it by 0.01 and −0.003
ALONG, ACROSS = np.array([[0.8, 0.6], [-0.6, 0.8]])
CORNERS = 1e-3 * np.array([[-5, -1], [5, -1], [5, 1], [-5, 1]]) @ [ALONG, ACROSS]


@FORMULATIONS
def test_a_free_body_gets_no_mean_motion(formulation):
    exact = ["sin(2*x)*cos(y)", "y*cos(3*x)"]  # whose parities make all three means vanish
    domain, boundary = rp.Domain.box([-1, -0.5], [1, 0.5]), [rp.Neumann("exact")]
    problem = rp.Elasticity(domain, plane="stress", exact=exact, source="exact", boundary=boundary, **STEEL)
    u = problem.solve(tolerance=1e-3, formulation=formulation)
    assert problem.errors(u)["l2"] <= u.error_estimate <= 1e-3
    assert "free to move along x and y and to turn" in u.warnings[0]


@FORMULATIONS
def test_a_body_on_an_inclined_roller_is_free_only_along_it(formulation):
    boundary = [rp.Symmetry(tag=1), rp.Force(2e-2 * ACROSS, tag=3)]
    u = rp.Elasticity(rp.Domain.polygon(CORNERS), plane="stress", boundary=boundary, **STEEL).solve(
        formulation=formulation
    )
    assert u(CORNERS[2:3])[0] == pytest.approx(-0.003 * 5e-3 * ALONG + 0.01 * 2e-3 * ACROSS)
    assert "free to move along (0.8, 0.6). " in u.warnings[0]


@FORMULATIONS
def test_the_mean_of_a_body_of_revolution_is_over_its_volume(formulation):
    domain = rp.Domain.box([0, 0], [1, 2], axisymmetric=True)
    problem = rp.Poisson(domain, source=-4, boundary=[rp.TotalFlux(8 * np.pi, tag="xmax")])
    assert problem.solve(formulation=formulation)([[0, 1]])[0] == pytest.approx(-0.5, rel=1e-5)


def test_a_turn_along_a_round_mirror_is_free(root):
    domain = rp.Domain.read(root / "meshes/plate-hole.msh")
    boundary = [rp.Symmetry(tag="hole"), rp.Pressure(1, tag=["left", "right"])]
    u = rp.Elasticity(domain, plane="stress", boundary=boundary, **STEEL).solve(tolerance=3e-2)
    along, across = u([[2, 0]])[0]
    assert "free to turn." in u.warnings[0] and abs(across) < 1e-2 * abs(along)


def test_periodic_sides_stop_every_turn_but_that_about_their_shift():
    boundary = [rp.Periodic("xmin", [0.01, 0, 0], tag="xmax")]
    u = rp.Elasticity(rp.Domain.box([0, 0, 0], [1, 1, 1]), boundary=boundary, **STEEL).solve()
    assert u([[1, 1, 1]])[0] == pytest.approx([0.005, -0.0015, -0.0015])
    assert u.flux("xmax") == pytest.approx([2, 0, 0], abs=1e-9) and "and to turn" in u.warnings[0]


@FORMULATIONS
def test_the_bars_hold_the_error_at_the_pins(check_bars, formulation):
    exact = ["sin(2*x)*exp(y)", "cos(x + 2*y)"]
    pins = [rp.Dirichlet("exact", point=[0, 0]), rp.Dirichlet([None, "exact"], point=[0.05, 0])]
    boundary, report = [rp.Neumann("exact"), *pins], {"far": {"value": [2, 1]}}
    problem = rp.Elasticity(
        PLATE, plane="strain", exact=exact, source="exact", boundary=boundary, report=report, tolerance=1e-2, **STEEL
    )
    assert not check_bars(problem, formulation, far=[np.sin(4) * np.e, np.cos(4)]).warnings


@FORMULATIONS
def test_a_pin_sets_the_level_of_a_nonlinear_law_and_of_the_error(formulation):
    boundary = [rp.Neumann("exact"), rp.Dirichlet("exact", point=[0.7, 0.4])]
    problem = rp.Poisson(PLATE, diffusion="300/u", exact="300 + sin(3*x)*y", source="exact", boundary=boundary)
    u = problem.solve(tolerance=1e-3, formulation=formulation)
    assert u([[2, 1]])[0] - 300 == pytest.approx(np.sin(6), abs=1e-3)


def test_a_pin_may_repeat_what_holds_anyway_and_leave_the_rest_to_the_mean():
    boundary = [PULL, rp.Symmetry(tag="ymin"), rp.Dirichlet([1, 0], point=[2, 0])]
    u = rp.Elasticity(PLATE, plane="stress", boundary=boundary, **STEEL).solve()
    assert u([[0, 1]])[0] == pytest.approx([0.98, -0.003]) and not u.warnings
    u = rp.Elasticity(PLATE, plane="stress", boundary=[PULL, rp.Dirichlet(0, point=[0, 0.5])], **STEEL).solve()
    assert u([[2, 1]])[0] == pytest.approx([0.02, -0.0015]) and "free to turn." in u.warnings[0]


def test_a_form_with_a_given_stress_takes_pins_and_must_balance_its_moment():
    space, x = rp.RidgeSpace(PLATE, shape=(2,)), ufl.SpatialCoordinate(PLATE)
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    a = ufl.inner(ufl.sym(ufl.grad(u)), ufl.grad(v)) * ufl.dx
    pins = [rp.Dirichlet(0, point=[0, 0]), rp.Dirichlet([None, 0], point=[2, 0])]
    assert rp.solve(a == x[0] * ufl.div(v) * ufl.dx, pins)([[2, 1]])[0] == pytest.approx([1.5, 2])
    with pytest.raises(rp.InputError, match="a moment of 2"):
        rp.solve(a == v[1].dx(0) * ufl.dx)


def test_a_stiff_part_moves_without_loading_a_soft_one(check_bars, strips):
    boundary, report = [rp.Pressure(-1, tag=["left", "right"])], {"stretch": {"integral": "ux_x"}}
    young = {"a": 1e-8, "b": 1e-8, "c": 1}
    problem = rp.Elasticity(strips, plane="stress", young=young, poisson=0, boundary=boundary, report=report)
    check_bars(problem, "variational", stretch=2e8 + 1)


def test_groups_of_points_are_pins():
    cells = [("triangle", [[0, 1, 2], [0, 2, 3]]), ("vertex", [[0]])]
    points, sets = [[0.0, 0], [2, 0], [2, 1], [0, 1]], {"origin": [[], [0]]}
    domain = rp.Domain.from_meshio(meshio.Mesh(points, cells, cell_sets=sets, point_sets={"roller": [1]}))
    pins = [rp.Dirichlet(0, tag="origin"), rp.Dirichlet([None, 0], tag="roller")]
    u = rp.Elasticity(domain, plane="stress", boundary=[*pins, rp.Pressure(-2, where="nx^2 > 0.5")], **STEEL).solve()
    assert u([[2, 1]])[0] == pytest.approx([0.02, -0.003]) and not domain.warnings
    with pytest.raises(rp.InputError, match="a point takes only dirichlet, since it cannot carry a load"):
        rp.Elasticity(domain, plane="stress", boundary=[rp.Force([0, 1], tag="roller")], **STEEL)


@pytest.mark.parametrize(
    ("boundary", "message"),
    [
        ([rp.Force([0, 3], tag="xmax"), rp.Force([0, -3], tag="xmin")], "do not balance.* a moment of 6"),
        ([rp.Force([2, 3], tag="xmax"), rp.Symmetry(tag="xmin")], r"along y, and they add up to a force of \(0, 3\)"),
        ([rp.Force([0, 3], tag="xmax"), rp.Dirichlet(0, point=[0, 0])], "a point cannot carry a load"),
        ([PULL, rp.Dirichlet(0, point=[0, 0]), rp.Dirichlet(0, point=[2, 0])], r"\(2, 0\) would carry a load.* 0.02 "),
        ([rp.Dirichlet(0), rp.Dirichlet([0, 1], point=[1, 0.5])], "would carry a load, and a point cannot"),
        ([rp.Dirichlet(["nx", 0], point=[0, 0])], "may not use the normal"),
        ([rp.Dirichlet(0, point=[3, 0])], "outside the domain"),
        ([rp.Dirichlet(0, point=["x", 0])], "a list of 2 numbers"),
        ([rp.Dirichlet(0, point=[0, 0], tag="xmin")], "one of tag, where and point"),
    ],
)
def test_mistakes(boundary, message):
    with pytest.raises(rp.InputError, match=message):
        rp.Elasticity(PLATE, plane="stress", boundary=boundary, **STEEL).solve()
