"""Solids with fins, holes and fillets, from the tolerance alone."""

import meshio
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import gamma

import ridgepde as rp

TUBE = """Cylinder(1) = {0, 0, 0, 0, 0, 1, 2, Pi/2}; Cylinder(2) = {0, 0, 0, 0, 0, 1, 1};
BooleanDifference{Volume{1}; Delete;}{Volume{2}; Delete;}"""
FINS = """Box(1) = {0, 0, 0, 5, 3, 1}; Box(2) = {1, 0, 1, 0.4, 3, 4}; Box(3) = {3, 0, 1, 0.4, 3, 3};
BooleanUnion{Volume{1}; Delete;}{Volume{2, 3}; Delete;}"""


def assert_holds(problem, truths, **options):
    """Each truth is a value and its own uncertainty."""
    u = problem.solve(**options)
    assert (u.status, u.formulation) == ("converged", "variational"), u.reason
    values, bars = problem.report(u), problem.report_errors(u)
    for name, (truth, uncertainty) in truths.items():
        assert np.linalg.norm(np.subtract(values[name], truth)) <= bars[name] + uncertainty, name
    return u


def test_the_heat_sink_agrees_with_fine_finite_elements(root):
    problem = rp.read_problem(root / "problems/heat-sink.yaml")
    u = assert_holds(problem, {"peak_temperature": (62.496, 0.002), "heat_flow": (-25, 1e-7)})
    assert len(u.history) <= 8 and u.unknowns < 5000


def test_the_bracket_agrees_with_fine_finite_elements(root):
    problem = rp.read_problem(root / "problems/bracket.yaml")
    truths = {"deflection": (-0.33278, 5e-5), "reaction": ([0, 0, 400], 1e-6), "peak_stress": (85.86, 0.09)}
    u = assert_holds(problem, truths)
    assert len(u.history) <= 12 and u.unknowns < 25_000


def test_the_torsion_function_of_a_cube():
    odd = np.arange(1, 400, 2)
    rates = np.pi * np.hypot(odd[:, None], odd)
    total = (64 / (np.pi**2 * np.outer(odd, odd) * rates) ** 2 * (1 - 2 * np.tanh(rates / 2) / rates)).sum()
    cube = rp.Domain.box([0, 0, 0], [1, 1, 1])
    problem = rp.Poisson(cube, source=1, boundary=[rp.Dirichlet(0)], report={"total": {"integral": "u"}})
    assert_holds(problem, {"total": (total, 1e-9)}, tolerance=1e-3)


def test_a_pressed_tube_has_lames_stress_where_it_meets_its_planes_of_symmetry(meshed):
    boundary = [
        rp.Dirichlet([0, None, None], where="x == 0"),
        rp.Dirichlet([None, 0, None], where="y == 0"),
        rp.Dirichlet([None, None, 0], where="z == 0"),
        rp.Neumann(["-3*nx", "-3*ny", 0], where="x^2 + y^2 < 1.01"),
    ]
    report = {"hoop": {"value": [1, 0, 0.5], "of": "syy"}, "peak": {"max": "von_mises"}}
    domain = rp.Domain.from_meshio(meshed(TUBE, 0.2, order=2))
    problem = rp.Elasticity(domain, young=1, poisson=0.3, boundary=boundary, report=report)
    # The mesh's shape is off the cylinder's by enough to move the stress by 0.2%.
    assert_holds(problem, {"hoop": (5, 0.01), "peak": (7, 0.014)}, tolerance=1e-2)


def test_units_orientation_and_numbering_change_nothing_beyond_the_bars(meshed):
    mesh, random, results = meshed(FINS, 0.8), np.random.default_rng(2), []
    for scale, turn, zero in ((1, np.eye(3), 0), (1e-3, Rotation.random(rng=random).as_matrix(), 273.15)):
        order = random.permutation(len(mesh.points))
        points, cells = scale * mesh.points[order] @ turn.T, np.argsort(order)[random.permutation(mesh.cells[0].data)]
        base = rp.Neumann(4 / scale, where=lambda x, up=turn[:, 2] / scale: np.abs(x @ up) < 1e-6)
        problem = rp.Poisson(
            rp.Domain.from_meshio(meshio.Mesh(points, [("tetra", cells)])),
            boundary=[base, rp.Robin(0.1 / scale, 0.1 / scale * zero)],
            report={"peak": {"max": "u"}},
        )
        u = problem.solve(tolerance=3e-3)
        assert u.converged
        results.append((problem.report(u)["peak"] - zero, problem.report_errors(u)["peak"], u.unknowns))
    (first, bar, cost), (second, other_bar, other_cost) = results
    assert abs(first - second) <= bar + other_bar
    assert other_cost == pytest.approx(cost, rel=0.3)


def test_the_gradient_on_a_notch_is_not_a_number(meshed):
    domain = rp.Domain.from_meshio(meshed(FINS, 0.8))
    u = rp.Poisson(domain, source=1, boundary=[rp.Dirichlet(0, where="z == 0")]).solve(tolerance=1e-2)
    assert np.isfinite(u.grad([[1, 1.5, 1], [0.5, 1.5, 1]])).all(axis=1).tolist() == [False, True]


@pytest.mark.parametrize("sides", [20, 48, 120])
def test_the_heat_through_a_faceted_pipe_is_within_the_bar(sides):
    """Against the conformal radius of a regular polygon, by Schwarz and Christoffel."""
    angles = 2 * np.pi * np.arange(sides) / sides
    ring = np.c_[np.cos(angles), np.sin(angles)]
    domain = rp.Domain.polygon((2 * ring).tolist(), holes=[ring.tolist()])
    inner = list(range(sides + 1, 2 * sides + 1))
    problem = rp.Poisson(
        domain, boundary=[rp.Dirichlet(1, tag=inner), rp.Dirichlet(0)], report={"heat": {"flux": inner}}
    )
    within = gamma(1 - 1 / sides) / (gamma(1 + 1 / sides) * gamma(1 - 2 / sides))
    capacity = gamma(1 + 1 / sides) / (gamma(1 - 1 / sides) * gamma(1 + 2 / sides))
    heat = 2 * np.pi / np.log(2 * within / capacity)
    for tolerance in (1e-2, 1e-3, 1e-4):
        assert_holds(problem, {"heat": (heat, 1e-9)}, tolerance=tolerance)
