"""Problems solved through the public API, against closed forms and invariances."""

import numpy as np
import pytest
import ufl
from ufl import ds, dx, grad, inner

import ridgepde as rp

POINTS = np.random.default_rng(4).uniform(0.02, 0.98, (15, 2))
X, Y = POINTS.T
ENDS = [rp.Dirichlet(0, tag="left"), rp.Dirichlet(1, tag="right")]
LAYERS = {"a": 1, "b": 1e3, "c": 0.5}
both_formulations = pytest.mark.parametrize("formulation", ["least-squares", "variational"])


@both_formulations
def test_layers_and_a_contact_are_resistances_in_series(strips, formulation):
    report = {
        "before": {"value": [1, 0.3], "region": "a"},
        "after": {"value": [1, 0.3], "region": "b"},
        "out of a": {"flux": "ab", "region": "a"},
        "out of b": {"flux": "ab", "region": "b"},
        "upward": {"flux": "wire", "direction": [0, 1]},
        "right": {"flux": "right"},
    }
    contact = {"between": ["a", "b"], "resistance": 2}
    problem = rp.Interface(strips, diffusion=LAYERS, boundary=ENDS, interfaces=[contact], report=report)
    q = 1 / (1 + 2 + 1e-3 + 2)
    expected = dict(zip(report, [q, 3 * q, q, -q, -q, q], strict=True))
    assert problem.report(problem.solve(tolerance=1e-8, formulation=formulation)) == pytest.approx(expected, rel=1e-6)


@both_formulations
def test_swapping_the_sides_with_the_sign_of_the_jump_changes_nothing(strips, formulation):
    def solved(between, jump):
        entry = {"between": between, "jump": jump, "flux_jump": "cos(pi*y)", "resistance": 0}
        problem = rp.Interface(strips, diffusion=LAYERS, source=1, boundary=ENDS, interfaces=[entry])
        return problem.solve(tolerance=1e-6, formulation=formulation)

    forward, backward = solved(["a", "b"], "2 + cos(pi*y)"), solved(["b", "a"], "-2 - cos(pi*y)")
    np.testing.assert_allclose(forward(POINTS * [3, 1]), backward(POINTS * [3, 1]), atol=1e-6)
    line = np.c_[np.ones(15), Y]
    np.testing.assert_allclose(forward(line, region="b") - forward(line, region="a"), 2 + np.cos(np.pi * Y), atol=1e-4)


@both_formulations
def test_fluxes_over_a_closed_boundary_balance_the_source(square, formulation):
    conditions = [rp.Dirichlet(0, tag="xmin"), rp.Robin(2, "y", tag="xmax"), rp.Neumann("x", tag="ymax")]
    problem = rp.Poisson(square, diffusion="1 + x*y", source="exp(x)", boundary=conditions)
    solution = problem.solve(tolerance=1e-6, formulation=formulation)
    assert solution.flux("ymax") == pytest.approx(0.5, rel=1e-4)
    assert sum(solution.flux(side) for side in (1, 2, 3, 4)) == pytest.approx(1 - np.e, rel=1e-4)


def test_an_inner_electrode_gives_the_flux_of_both_its_sides(strips):
    solution = rp.Poisson(strips, boundary=[*ENDS, rp.Dirichlet(3, tag="ab")]).solve(tolerance=1e-8)
    np.testing.assert_allclose(solution([[0.5, 0.2], [2, 0.7]]), [1.5, 2], atol=1e-7)
    assert solution.flux("ab") == pytest.approx(3 + 1, rel=1e-6)


def test_callables_as_coefficient_source_and_condition(square):
    def u(p):
        return np.sin(p[:, 0]) + p[:, 1]

    def source(p):
        return np.exp(p[:, 0]) * (np.sin(p[:, 0]) - np.cos(p[:, 0]))

    given = {"diffusion": lambda p: np.exp(p[:, 0]), "source": source, "boundary": [rp.Dirichlet(u)], "exact": u}
    problem = rp.Poisson(square, **given)
    assert problem.errors(problem.solve(tolerance=1e-7))["l2"] < 1e-7


def test_a_solution_is_data_for_the_next_problem(square):
    first = rp.Poisson(square, boundary=[rp.Dirichlet("exp(x)*cos(y)")]).solve(tolerance=1e-9)
    second = rp.Poisson(square, diffusion=first, source="-exp(x)*cos(y)", boundary=[rp.Dirichlet("x")])
    np.testing.assert_allclose(second.solve(tolerance=1e-7)(POINTS), X, atol=1e-6)


def test_keywords_override_the_problems_options_and_space_merges(square):
    problem = rp.Poisson(square, source=1, boundary=[rp.Dirichlet(0)], backend="scipy", space={"patches": [2, 2]})
    solution = problem.solve(space={"resolution": 4, "corners": False})
    assert (solution.patches, solution.solver["backend"]) == (4, "scipy")
    assert problem.options.space.resolution is None


@both_formulations
def test_a_plate_on_rollers_in_tension(square, formulation):
    conditions = [rp.Dirichlet([0, None], tag="xmin"), rp.Dirichlet([None, 0], tag="ymin"), rp.Neumann([1e6, 0], tag=2)]
    problem = rp.Elasticity(square, young=2e11, poisson=0.3, plane="strain", boundary=conditions)
    solution = problem.solve(tolerance=1e-8, formulation=formulation)
    np.testing.assert_allclose(solution(POINTS), POINTS * [0.91, -0.39] * 5e-6, atol=5e-13)
    np.testing.assert_allclose(solution.stress(POINTS)[0], np.diag([1e6, 0, 3e5]), atol=1)
    np.testing.assert_allclose(solution.von_mises(POINTS), 1e6 * np.sqrt(0.79), rtol=1e-6)
    np.testing.assert_allclose(solution.flux("xmin"), [-1e6, 0], atol=1)


def test_two_elastic_materials_with_a_known_solution(strips):
    problem = rp.Elasticity(
        strips,
        young={"a": 1, "b": "50 + x", "c": 3},
        poisson={"a": 0.3, "b": 0.1, "c": 0.45},
        plane="stress",
        exact=["sin(x)*y", "exp(-x) + y^2"],
        source="exact",
        boundary=[
            rp.Dirichlet("exact", tag="left"),
            rp.Dirichlet(["exact", "exact"], tag="right"),
            rp.Neumann("exact"),
        ],
        interfaces=[{"between": ["b", ["a", "c"]], "flux_jump": "exact"}],
    )
    assert problem.errors(problem.solve(tolerance=1e-6))["l2"] < 1e-6


def test_a_body_that_its_weight_would_slide_is_refused(square):
    roller = rp.Dirichlet([0, None], tag=1)
    problem = rp.Elasticity(square, young=1, poisson=0.3, plane="stress", source=[0, -1], boundary=[roller])
    with pytest.raises(rp.InputError, match="free to"):
        problem.solve()


@both_formulations
def test_conductivity_that_depends_on_u(square, formulation):
    """(1 + u)² is linear in x."""
    ends = [rp.Dirichlet(0, tag="xmin"), rp.Dirichlet(1, tag="xmax")]
    solution = rp.Poisson(square, diffusion="1 + u", boundary=ends).solve(tolerance=1e-6, formulation=formulation)
    np.testing.assert_allclose(solution(POINTS), np.sqrt(1 + 3 * X) - 1, atol=1e-5)


def test_radiation_as_a_condition_and_as_a_form(square):
    """u = 18 − 16x, whose slope is −u⁴ at x = 1."""
    hot = rp.Dirichlet(18, tag="xmin")
    direct = rp.Poisson(square, boundary=[hot, rp.Neumann("-u^4", tag="xmax")], guess=3).solve(tolerance=1e-8)
    V = rp.RidgeSpace(square)
    w, v = rp.Function(V, 3), ufl.TestFunction(V)
    rp.solve(inner(grad(w), grad(v)) * dx + w**4 * v * square.ds("xmax") == 0, [hot], tolerance=1e-8)
    np.testing.assert_allclose([direct(POINTS), w(POINTS)], [18 - 16 * X] * 2, atol=1e-6)


def test_the_guess_picks_the_branch(square):
    """−u'' = eᵘ with zero ends has u(1/2) = 2 log cosh(θ/4) for both roots of θ = √2 cosh(θ/4)."""
    problem = rp.Poisson(square, source="exp(u)", boundary=[rp.Dirichlet(0, tag=["xmin", "xmax"])], tolerance=1e-5)
    for guess, theta in ((None, 1.5171645991), ("4*sin(pi*x)", 10.9387027721)):
        assert problem.solve(guess=guess)([[0.5, 0.5]])[0] == pytest.approx(2 * np.log(np.cosh(theta / 4)), rel=1e-4)


@both_formulations
def test_a_form_with_a_normal_and_a_conditional(square, formulation):
    V = rp.RidgeSpace(square)
    u, v = ufl.TrialFunction(V), ufl.TestFunction(V)
    x, n = ufl.SpatialCoordinate(square), ufl.FacetNormal(square)
    kappa = ufl.conditional(x[0] < 0.3, 1, 10)
    exact = ufl.conditional(x[0] < 0.3, x[0], 0.27 + x[0] / 10)
    a = kappa * inner(grad(u), grad(v)) * dx + u * v * dx
    solution = rp.solve(a == exact * v * dx + n[0] * v * ds, tolerance=1e-7, formulation=formulation)
    np.testing.assert_allclose(solution(POINTS), np.minimum(X, 0.27 + X / 10), atol=1e-6)


def test_a_coupled_system_of_three_fields(square):
    V = rp.RidgeSpace(square, shape=(3,))
    u, v, x = ufl.TrialFunction(V), ufl.TestFunction(V), ufl.SpatialCoordinate(square)
    exact = ufl.as_vector([ufl.sin(x[0] + x[1]), x[0] * x[1], ufl.exp(x[1])])
    coupling = ufl.as_matrix([[1, 2, 0], [0, 1, -1], [1, 0, 3]])
    source = coupling * exact - ufl.div(grad(exact))
    a = (inner(grad(u), grad(v)) + inner(coupling * u, v)) * dx
    solution = rp.solve(a == inner(source, v) * dx, [rp.Dirichlet(exact)], tolerance=1e-7)
    np.testing.assert_allclose(solution(POINTS), np.c_[np.sin(X + Y), X * Y, np.exp(Y)], atol=1e-6)


def test_crank_nicolson_uses_the_gradient_of_the_last_solution(square):
    V = rp.RidgeSpace(square)
    w, last, v = rp.Function(V), rp.Function(V, "cos(pi*x)"), ufl.TestFunction(V)
    F = (w - last) * v * dx + 0.01 * inner(grad(w + last), grad(v)) * dx
    for _ in range(3):
        rp.solve(F == 0, tolerance=1e-6)
        last.assign(w)
    factor = (1 - 0.01 * np.pi**2) / (1 + 0.01 * np.pi**2)
    np.testing.assert_allclose(w(POINTS), factor**3 * np.cos(np.pi * X), atol=1e-5)
