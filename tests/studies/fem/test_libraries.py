from dataclasses import replace
from pathlib import Path

import meshio
import numpy as np
import pytest

import ridgepde as rp
from ridgepde.mesh.domain import Group
from ridgepde.studies.distances import exact_sampler, field_error
from ridgepde.studies.fem.fluxes import flux_through
from ridgepde.studies.fem.grid import Grid
from ridgepde.studies.fem.statement import ElementProblem, InexpressibleError
from ridgepde.symbolic.program import Program

MESHES = Path(__file__).parents[3] / "meshes"
SQUARE, CUBE = rp.Domain.box([0, 0], [1, 1]), rp.Domain.box([0, 0, 0], [1, 1, 1])
WAVY = "exp(x)*sin(2*y + 1)"


@pytest.fixture(params=["scikit-fem", pytest.param("dolfinx", marks=pytest.mark.peers)])
def solve(request):
    if request.param == "dolfinx":
        from ridgepde.studies.fem.with_dolfinx import Dolfinx as Library
    else:
        from ridgepde.studies.fem.with_skfem import ScikitFem as Library
    return lambda problem, order, levels, **more: Library(ElementProblem(problem.law, order, levels, **more)).solve()


def strips():
    """The unit square in four upright strips a to d, with the lines between them."""
    points = [[x, y] for x in np.linspace(0, 1, 5) for y in (0, 1)]
    cells = [cell for i in range(0, 8, 2) for cell in ([i, i + 2, i + 3], [i, i + 3, i + 1])]
    mesh = rp.Domain.from_meshio(meshio.Mesh(points, [("triangle", cells)])).mesh
    middles, ends = mesh.points[mesh.cells, 0].mean(axis=1), mesh.points[mesh.facets, 0]
    regions = [Group(name, None, np.flatnonzero(middles // 0.25 == i)) for i, name in enumerate("abcd")]
    lines = [Group(f"x{i}", None, np.flatnonzero((ends == i / 4).all(axis=1))) for i in range(5)]
    return rp.Domain(mesh, regions, lines)


def manufactured(kind, domain, exact, **keywords):
    return kind(domain, **{"exact": exact, "source": "exact", "boundary": [rp.Dirichlet("exact")], **keywords})


def curved_interface():
    return manufactured(
        rp.Interface,
        rp.Domain.read(MESHES / "disc-inclusion.msh"),
        {"inner": WAVY, "outer": "cos(x + y)"},
        diffusion={"inner": "1 + x^2", "outer": 50},
        interfaces=[{"between": ["outer", "inner"], "jump": "exact", "flux_jump": "exact"}],
    )


def curved_contact():
    """The resistance vanishes on a part of the circle, and of a facet."""
    contact = {"between": ["inner", "outer"], "resistance": "max(x - 0.1, 0)^4", "jump": "exact", "flux_jump": "exact"}
    return manufactured(
        rp.Interface,
        rp.Domain.read(MESHES / "disc-inclusion.msh"),
        {"inner": WAVY, "outer": "cos(x + y)"},
        diffusion={"inner": "1 + u^2", "outer": [[3, 1], [1, 2]]},
        interfaces=[contact],
    )


MIXED = [rp.Dirichlet("exact", tag="xmin"), rp.Robin(2, "exact", tag="xmax"), rp.Neumann("exact")]
PROBLEMS = {
    "mixed conditions": lambda: manufactured(rp.Poisson, SQUARE, WAVY, boundary=MIXED),
    "convection": lambda: manufactured(
        rp.ConvectionDiffusion, SQUARE, WAVY, diffusion=[[2, 0.5], [0.5, 1]], velocity=["y", 1], reaction=3
    ),
    "waves": lambda: manufactured(rp.Helmholtz, SQUARE, WAVY, wavenumber=5.5),
    "nonlinear": lambda: manufactured(rp.Poisson, SQUARE, WAVY, diffusion="1 + u^2", boundary=MIXED),
    "pure Neumann": lambda: manufactured(rp.Poisson, SQUARE, "cos(pi*x)*exp(y)", boundary=[rp.Neumann("exact")]),
    "nonlinear pure Neumann": lambda: manufactured(
        rp.Poisson, SQUARE, "cos(pi*x)*exp(y)/3", diffusion="2 + u", boundary=[rp.Neumann("exact")]
    ),
    "elasticity": lambda: manufactured(
        rp.Elasticity, SQUARE, [WAVY, "x*cos(y)"], young=2e11, poisson=0.3, plane="strain", boundary=MIXED[::2]
    ),
    "3D": lambda: manufactured(rp.Poisson, CUBE, "exp(x)*sin(y + z)", boundary=MIXED),
    "curved interface": curved_interface,
    "curved contact": curved_contact,
    "every function": lambda: manufactured(
        rp.Poisson,
        SQUARE,
        "log(2 + x)*tanh(y) + atan2(1 + y, 2 - x) + erf(x)/sqrt(1 + y) + where(x > 0.5, (x - 0.5)^4, 0)",
        diffusion="1 + where(x > 0.5 and not y >= 0.5 or x > 2, (x - 0.5)^2*(y - 0.5)^2, 0)",
    ),
}


@pytest.mark.parametrize(
    ("name", "order"), [*((name, 2) for name in PROBLEMS), *(("mixed conditions", order) for order in (1, 3, 4))]
)
def test_errors_fall_at_the_textbook_rate(solve, name, order):
    problem = PROBLEMS[name]()
    level = {"3D": 2, "curved interface": 1, "curved contact": 1}.get(name, 3)
    coarse, fine = (field_error(solve(problem, order, n), exact_sampler(problem.exact)) for n in (level, level + 1))
    assert np.log2(coarse / fine) == pytest.approx(order + 1, abs=0.25)
    assert fine < 0.3 * 0.03**order


def test_a_resistance_a_jump_and_plain_contact_in_series(solve):
    problem = rp.Interface(
        strips(),
        diffusion={"a": 1, "b": 2, "c": 5, "d": 10},
        boundary=[rp.Dirichlet(0, tag="x0"), rp.Neumann(7, tag="x4")],
        interfaces=[
            {"between": ["a", "b"], "resistance": 0.5},
            {"between": ["c", "b"], "jump": -2, "flux_jump": 3},
        ],
    )
    field = solve(problem, 1, 1)
    # The flux is 7 in c and d, and 4 in a and b.
    assert [field([[0.25, 0.3]], region)[0] for region in "ab"] == pytest.approx([1, 3])
    assert [field([[0.5, 0.3]], region)[0] for region in "bc"] == pytest.approx([3.5, 5.5])
    assert field([[1, 1]])[0] == pytest.approx(5.5 + 7 / 20 + 7 / 40)
    fluxes = (
        flux_through(field, "x0"),
        flux_through(field, "x2", "b"),
        flux_through(field, "x2", "c"),
        flux_through(field, "x3", direction=[-1, 0.2]),
    )
    assert fluxes == pytest.approx((-4, 4, -7, -7))


def test_each_floating_part_has_a_mean_of_zero(solve):
    points = [[x + shift, y] for shift in (0, 2) for x in (0, 1) for y in (0, 1)]
    domain = rp.Domain.from_meshio(meshio.Mesh(points, [("triangle", [[0, 2, 3], [0, 3, 1], [4, 6, 7], [4, 7, 5]])]))
    field = solve(rp.Poisson(domain, boundary=[rp.Neumann("nx")]), 1, 1)
    assert field([[0, 0.3], [1, 1], [2, 0], [2.75, 0.5]]) == pytest.approx([-0.5, 0.5, -0.5, 0.25])


@pytest.mark.parametrize(
    ("pins", "corner"),
    [
        ([], [0.005, -0.0015]),
        ([rp.Dirichlet([1, None], point=[0, 0])], None),
        ([rp.Dirichlet([1, 0], point=[0, 0]), rp.Dirichlet([None, 0], point=[1, 0])], [1.01, -0.003]),
    ],
)
def test_a_free_body_is_held_by_its_pins_and_its_means(solve, pins, corner):
    boundary = [rp.Pressure(-2, tag=["xmin", "xmax"]), *pins]
    problem = rp.Elasticity(SQUARE, young=200, poisson=0.3, plane="stress", boundary=boundary)
    assert solve(problem, 2, 1)([[1, 1]])[0] == pytest.approx(corner or problem.solve()([[1, 1]])[0])


def test_radiation_alone_needs_no_guess(solve):
    problem = rp.Poisson(SQUARE, source=1e3, boundary=[rp.Radiation(1, 0, tag="xmax")])
    assert solve(problem, 2, 0, guess=problem.guess)([[1, 0.5]])[0] == pytest.approx((1e3 / 5.670374419e-8) ** 0.25)


@pytest.mark.parametrize("condition", [rp.Floating(tag="xmin"), rp.Dirichlet(0, point=[0.3, 0.4])])
def test_a_conductor_and_a_pin_between_the_vertices_are_inexpressible(condition):
    with pytest.raises(InexpressibleError, match=r"floating conductor|no vertex"):
        ElementProblem(rp.Poisson(SQUARE, boundary=[condition]).law, 1, 0)


def test_a_jump_in_3d_is_exact_for_quadratics_at_a_high_contrast(solve):
    grid = Grid.refining(CUBE.mesh, 1)
    mesh = rp.Domain.from_meshio(meshio.Mesh(grid.points, [("tetra", grid.cells)])).mesh
    is_low = mesh.points[mesh.cells, 0].mean(axis=1) < 0.5
    halves = [Group("a", None, np.flatnonzero(is_low)), Group("b", None, np.flatnonzero(~is_low))]
    exact = {"a": "x*y + z^2", "b": "1 + x^2 - 3*y*z"}
    contact = {"between": ["a", "b"], "jump": "exact", "flux_jump": "exact"}
    problem = manufactured(
        rp.Interface, rp.Domain(mesh, halves, []), exact, diffusion={"a": 1e6, "b": 1}, interfaces=[contact]
    )
    assert field_error(solve(problem, 2, 0), exact_sampler(problem.exact)) < 1e-9


def test_curved_cells_in_3d_carry_a_robin_condition(solve, meshed):
    """In the unit ball, u = (1 − r²)/6 + 1/3."""
    ball = rp.Domain.from_meshio(meshed("Sphere(1) = {0, 0, 0, 1};", 0.5, order=2))
    field = solve(rp.Poisson(ball, source=1, boundary=[rp.Robin(1, 0)]), 2, 0)
    assert field([[0, 0, 0], [0, 0.6, 0]]) == pytest.approx([0.5, 0.44], rel=2e-3)


def test_neither_library_uses_the_solver_of_ridgepde(solve, monkeypatch):
    monkeypatch.delattr("ridgepde.linalg.linear.LinearSolver.solve")
    field = solve(rp.Poisson(SQUARE, source=2, boundary=[rp.Dirichlet(0, tag=["xmin", "xmax"])]), 2, 1)
    assert field([[0.3, 0.6]])[0] == pytest.approx(0.21)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("mixed conditions", "definite"), ("elasticity", "definite"), ("waves", "symmetric"), ("convection", "general")],
)
def test_the_factorisation_suits_the_equation(name, kind):
    assert ElementProblem(PROBLEMS[name]().law, 1, 1).matrix_kind() == kind


def test_an_inner_electrode_takes_the_flux_of_both_sides(solve):
    field = solve(rp.Poisson(strips(), source=2, boundary=[rp.Dirichlet(1, tag="x1")]), 2, 1)
    assert field([[0, 0.5], [1, 0.5]]) == pytest.approx([1 + 0.25**2, 1 + 0.75**2])
    assert (flux_through(field, "x1"), flux_through(field, "x1", "a")) == pytest.approx((-2, -0.5))


def test_fluxes_balance_the_source_even_on_a_coarse_mesh(solve):
    boundary = [rp.Dirichlet(0, tag="xmin"), rp.Dirichlet("x", tag="ymin"), rp.Robin(3, 1, tag="xmax")]
    field = solve(rp.Poisson(SQUARE, source="6*x", boundary=boundary), 1, 2)
    assert sum(flux_through(field, side) for side in ("xmin", "xmax", "ymin", "ymax")) == pytest.approx(-3)


def test_a_roller_leaves_its_other_component_free(solve):
    boundary = [
        rp.Dirichlet([0, None], tag="xmin"),
        rp.Dirichlet([None, 0], tag="ymin"),
        rp.Neumann([3, 0], tag="xmax"),
    ]
    field = solve(rp.Elasticity(SQUARE, young=6, poisson=0.25, plane="stress", boundary=boundary), 1, 1)
    np.testing.assert_allclose([field([[1, 1]])[0], flux_through(field, "xmin")], [[0.5, -0.125], [-3, 0]], atol=1e-12)


def test_the_guess_picks_the_branch(solve):
    """Bratu's problem in 1D at λ = 1 has u(1/2) = 0.14054 or 4.09147."""
    problem = rp.Poisson(SQUARE, source="exp(u)", boundary=[rp.Dirichlet(0, tag=["xmin", "xmax"])], guess="4*sin(pi*x)")
    middles = [solve(problem, 2, 4, guess=guess)([[0.5, 0.5]])[0] for guess in (None, problem.guess)]
    assert middles == pytest.approx([0.14054, 4.09147], rel=1e-3)


def test_a_problem_with_no_solution_is_an_error(solve):
    with pytest.raises(rp.SolverError, match="Newton"):
        solve(rp.Poisson(SQUARE, source="20*exp(u)", boundary=[rp.Dirichlet(0)]), 1, 3)


def test_what_cannot_be_expressed_is_named(solve):
    problem = rp.Poisson(SQUARE, boundary=[rp.Robin(1, 1)])
    (condition,) = problem.law.conditions
    oblique = replace(condition, load=replace(condition.load, gradient=Program.of([[[1, 0]]])))
    problem.law = replace(problem.law, conditions=(oblique,))
    with pytest.raises(InexpressibleError, match="derivatives of u"):
        solve(problem, 1, 1)


def test_refinement_keeps_curved_cells(solve):
    domain = rp.Domain.read(MESHES / "disc-inclusion.msh")
    field = solve(rp.Poisson(domain, boundary=[rp.Dirichlet("x")]), 2, 1)
    inner = np.flatnonzero(field.cells_in("inner"))
    assert sum(weights.sum() for *_, weights in field.rule(inner)) == pytest.approx(
        domain.summary()["regions"]["inner"]
    )
    on_circle = 0.5 * np.c_[np.cos(np.arange(7)), np.sin(np.arange(7))]
    np.testing.assert_allclose(field(on_circle), on_circle[:, 0], atol=1e-12)


@pytest.mark.parametrize("domain", [SQUARE, CUBE])
def test_refinements_conform_and_remember_their_facets(domain):
    grid = Grid.refining(domain.mesh, 2)
    outer = np.flatnonzero(domain.mesh.facet_cells[:, 1] < 0)
    assert ((grid.across < 0) == np.isin(grid.mesh_facets, outer)).all()
    assert set(np.bincount(grid.mesh_facets[grid.across < 0])[outer]) == {4 ** (domain.dimension - 1)}
