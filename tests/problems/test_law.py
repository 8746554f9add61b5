"""The law that each problem states, against formulas worked by hand."""

import numpy as np
import pytest
import ufl
from ufl import dx, grad, inner

import ridgepde as rp
from ridgepde.problems.forms.weak import Constant, WeakForm

RANDOM = np.random.default_rng(3)
POINTS = RANDOM.uniform(0.1, 0.9, (12, 2))
X, Y = POINTS.T
NORMALS = np.tile([0.6, 0.8], (12, 1))


def random_state(components=1):
    u, gradient, hessian = (RANDOM.normal(size=(12, components, *[2] * order)) for order in range(3))
    return u, gradient, hessian + hessian.swapaxes(2, 3)


def applied(operator, state, about=None):
    constant, *coefficients = (program(POINTS, NORMALS, about) for program in operator.programs)
    flat = [
        (c.reshape(12, constant[0].size, -1), s.reshape(12, -1, 1)) for c, s in zip(coefficients, state, strict=True)
    ]
    return constant + sum(c @ s for c, s in flat).reshape(constant.shape)


def condition_on(problem, tag):
    (number,) = set(problem.law.facet_condition[problem.domain.facets_in(tag), 0])
    return problem.law.conditions[number]


def test_every_term_of_the_scalar_equation(square):
    problem = rp.ConvectionDiffusion(
        square, diffusion=[["2 + x*y", 0.5], [0.25, 1]], velocity=["y", -3], reaction="x", source="exp(x)"
    )
    (material,) = problem.law.materials
    state = random_state()
    u, g, h = (part[:, 0] for part in state)
    divergence = (2 + X * Y) * h[:, 0, 0] + Y * g[:, 0] + 0.75 * h[:, 0, 1] + h[:, 1, 1]
    source = np.exp(X) - Y * g[:, 0] + 3 * g[:, 1] - X * u
    np.testing.assert_allclose(applied(material.flux, state)[:, 0, 1], 0.25 * g[:, 0] + g[:, 1])
    np.testing.assert_allclose(applied(material.source, state)[:, 0], source)
    np.testing.assert_allclose(applied(material.residual, state)[:, 0], -divergence - source)


def test_a_nonlinear_operator_is_the_tangent(square):
    problem = rp.Poisson(square, diffusion="1 + u^2", source="x*exp(u) + tanh(1e4*u)")
    residual, state, direction = problem.law.materials[0].residual, random_state(), random_state()

    def true(step):
        u, g, h = (a[:, 0] + step * b[:, 0] for a, b in zip(state, direction, strict=True))
        return -(1 + u**2) * (h[:, 0, 0] + h[:, 1, 1]) - 2 * u * (g**2).sum(axis=1) - X * np.exp(u) - np.tanh(1e4 * u)

    moved = [a + b for a, b in zip(state, direction, strict=True)]
    np.testing.assert_allclose(applied(residual, state, state)[:, 0], true(0))
    np.testing.assert_allclose(applied(residual, moved, state)[:, 0], true(0) + true(1e-20j).imag * 1e20)


def test_a_source_that_only_switches_on_u_is_nonlinear(square):
    assert rp.Poisson(square, source="where(u > 0, 1, 2)").law.materials[0].source.constant.state_order == 0


def test_data_from_the_exact_solution(square):
    conditions = [rp.Neumann("exact", tag="xmax"), rp.Robin(5, "Exact", tag="ymax"), rp.Dirichlet("exact")]
    problem = rp.Helmholtz(square, wavenumber=2, diffusion=3, exact="x^3*y", source="exact", boundary=conditions)
    u, flux = X**3 * Y, 3 * (0.6 * 3 * X**2 * Y + 0.8 * X**3)
    np.testing.assert_allclose(problem.law.materials[0].source.constant(POINTS)[:, 0], -18 * X * Y - 4 * u)
    np.testing.assert_allclose(condition_on(problem, "xmin").value(POINTS)[:, 0], u)
    np.testing.assert_allclose(condition_on(problem, "xmax").load.constant(POINTS, NORMALS)[:, 0], flux)
    np.testing.assert_allclose(condition_on(problem, "ymax").load.constant(POINTS, NORMALS)[:, 0], flux + 5 * u)
    assert condition_on(problem, "ymax").load.value.constant == -5
    np.testing.assert_allclose(problem.exact.gradients[0](POINTS)[:, 0, 1], X**3)
    assert rp.Poisson(square, exact=lambda p: p[:, 0]).exact.gradients == (None,)


def test_equal_regions_merge_whatever_the_exact_solution(strips):
    given = {"diffusion": {"a": 1, "b": "2", "c": "3 - 2"}, "boundary": [rp.Dirichlet(0)]}
    plain, with_exact = (rp.Interface(strips, **given, exact=exact).law for exact in (None, {"a": 1, "b": 2, "c": 3}))
    assert len(plain.materials) == 2
    assert (plain.materials, plain.conditions) == (with_exact.materials, with_exact.conditions)
    assert (plain.cell_material == with_exact.cell_material).all()


def test_an_interface_keeps_equal_regions_apart_and_derives_its_jumps(strips):
    entry = {"between": ["b", "a"], "jump": "exact", "flux_jump": "exact", "resistance": 2}
    law = rp.Interface(strips, exact={"a": "x^2", "b": "y", "c": 0}, interfaces=[entry]).law
    a, b = (law.cell_material[strips.cells_in(name)[0]] for name in "ab")
    assert list(law.transmissions) == [(b, a)]
    np.testing.assert_allclose(law.transmissions[b, a].jump(POINTS, NORMALS)[:, 0], X**2 - Y - 2 * 0.8)
    np.testing.assert_allclose(law.transmissions[b, a].flux_jump(POINTS, NORMALS)[:, 0], 1.2 * X - 0.8)


def test_an_exact_solution_that_switches_on_a_facet_gives_its_limits(strips):
    entry = {"between": ["a", "b"], "jump": "exact", "flux_jump": "exact"}
    problem = rp.Interface(
        strips, exact="where(x < 1, abs(x), 5*x)", interfaces=[entry], boundary=[rp.Neumann("exact")]
    )
    (transmission,) = problem.law.transmissions.values()
    np.testing.assert_allclose(transmission.jump(POINTS)[:, 0], 4 * X)
    np.testing.assert_allclose(transmission.flux_jump(POINTS, NORMALS), 4 * 0.6)
    np.testing.assert_allclose(condition_on(problem, "left").load.constant(0 * POINTS, NORMALS), 0.6)


def test_inner_facets_have_two_conditions_or_none(strips):
    law = rp.Poisson(strips, boundary=[rp.Dirichlet(1, tag="wire")]).law
    expected = strips.mesh.facet_cells >= 0
    expected[strips.mesh.facet_cells[:, 1] >= 0] = False
    expected[strips.facets_in("wire")] = True
    assert ((law.facet_condition >= 0) == expected).all()


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e6, 0), (1, 1e7)])
@pytest.mark.parametrize("where", ["x == s + 0.3*h", "x >= s + 0.3*h", "((x - s)/h)^2 == 0.09 and y <= h", "nx == 1"])
def test_where_allows_for_rounding_at_any_scale(where, scale, shift):
    box = rp.Domain.box([shift, 0], [shift + (0.7 - 0.4) * scale, scale])
    problem = rp.Poisson(box, define={"s": shift, "h": scale}, boundary=[rp.Dirichlet(1, where=where)])
    assert [condition_on(problem, side).fixed[0] for side in ("xmin", "xmax", "ymin", "ymax")] == [0, 1, 0, 0]


@pytest.mark.parametrize("where", ["y == 0", "y < 1e-14", lambda p: p[:, 1] == 0])
def test_where_tells_the_faces_of_a_thin_part_apart(where):
    problem = rp.Poisson(rp.Domain.box([0, 0], [1, 1e-7]), boundary=[rp.Dirichlet(1, where=where)])
    assert [condition_on(problem, side).fixed[0] for side in ("xmin", "xmax", "ymin", "ymax")] == [0, 0, 1, 0]


@pytest.mark.parametrize("lid", ["y == 0.3", "where(y < 0.3, 0, 1)", "y >= 0.3"])
def test_a_comparison_in_data_holds_on_the_side_that_lies_in_its_plane(lid):
    problem = rp.Poisson(rp.Domain.box([0, 0], [1, 0.7 - 0.4]), boundary=[rp.Dirichlet(lid)])
    assert condition_on(problem, "ymax").value.constant == 1
    assert not condition_on(problem, "xmin").value(POINTS * 0.3).any()


@pytest.mark.parametrize("plane", ["stress", "strain"])
def test_stresses_in_uniaxial_tension(square, plane):
    young, nu = 200.0, 0.25
    across = nu if plane == "strain" else 0
    strain = np.diag([1 - nu * across, -nu - nu * across]) / young
    problem = rp.Elasticity(square, young=young, poisson=nu, plane=plane, boundary=[rp.Dirichlet([None, "x"], tag=1)])
    outputs, state = (
        dict(problem.law.materials[0].outputs),
        (POINTS, np.tile(strain + np.array([[0, 1], [-1, 0]]), (12, 1, 1))),
    )
    np.testing.assert_allclose(outputs["stress"](POINTS, state=state)[0], np.diag([1, 0, across]), atol=1e-13)
    np.testing.assert_allclose(outputs["von_mises"](POINTS, state=state), np.sqrt(1 - across + across**2))
    assert condition_on(problem, 1).fixed == (False, True)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_weak_form_states_the_law_of_the_class(strips, sign):
    V = rp.RidgeSpace(strips)
    u, v, x = ufl.TrialFunction(V), ufl.TestFunction(V), ufl.SpatialCoordinate(strips)
    a = inner(grad(u), grad(v)) * dx + x[0] * inner(grad(u), grad(v)) * strips.dx("b")
    a += (u.dx(1) + Constant(strips, 2) * u) * v * dx + 3 * u * v * strips.ds("left")
    L = rp.Function(V, "sin(x)") * v * dx + v * ufl.ds + x[1] * v * strips.ds(["left", "right"])
    form = WeakForm(sign * a == sign * L, boundary=[rp.Dirichlet(0, tag="right")])
    conditions = [rp.Dirichlet(0, tag="right"), rp.Robin(3, "1 + y", tag="left"), rp.Neumann(1)]
    diffusion = {"a": 1, "b": "1 + x", "c": 1}
    direct = rp.ConvectionDiffusion(
        strips, diffusion=diffusion, velocity=[0, 1], reaction=2, source="sin(x)", boundary=conditions
    )
    state = random_state()
    assert len(form.law.materials) == 2
    for cell in range(6):
        ours, theirs = (p.law.materials[p.law.cell_material[cell]] for p in (form, direct))
        np.testing.assert_allclose(applied(ours.flux, state), applied(theirs.flux, state))
        np.testing.assert_allclose(applied(ours.residual, state), applied(theirs.residual, state))
    for facet in strips.facets_of_subdomain("everywhere"):
        ours, theirs = (p.law.conditions[p.law.facet_condition[facet, 0]] for p in (form, direct))
        assert (ours.fixed, ours.value) == (theirs.fixed, theirs.value)
        np.testing.assert_allclose(applied(ours.load, state), applied(theirs.load, state))


def test_the_derivative_of_an_energy_is_a_form(square):
    V = rp.RidgeSpace(square, shape=(2,))
    w, v = rp.Function(V), ufl.TestFunction(V)
    strain = ufl.sym(grad(w))
    energy = (0.4 * inner(strain, strain) + 0.2 * ufl.tr(strain) ** 2 - w[1]) * dx
    form = WeakForm(ufl.derivative(energy, w, v) == 0).law.materials[0]
    direct = rp.Elasticity(square, young=1, poisson=0.25, plane="strain", source=[0, 1]).law.materials[0]
    state = random_state(2)
    np.testing.assert_allclose(applied(form.residual, state), applied(direct.residual, state))
    assert all(program.state_order == -1 for program in form.residual.programs)


def test_a_nonlinear_form_may_have_either_sign(square):
    V = rp.RidgeSpace(square)
    w, v = rp.Function(V), ufl.TestFunction(V)
    F = w * w * inner(grad(w), grad(v)) * dx - v * dx
    for form in (F, -F):
        state = random_state()
        (material,) = WeakForm(form == 0).law.materials
        np.testing.assert_allclose(applied(material.flux, state, state), state[0][:, :, None] ** 2 * state[1])
        assert material.source.constant.constant == 1


def test_assign_takes_other_functions_and_constants_as_they_are_now(square):
    V = rp.RidgeSpace(square)
    f, g, c = rp.Function(V, "x"), rp.Function(V), Constant(square, 2)
    g.assign(c * f)
    f.assign(f + grad(g)[0])
    c.value = 5
    np.testing.assert_allclose([f(POINTS), g(POINTS)], [X + 2, 2 * X])
