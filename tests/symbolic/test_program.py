"""Programs: evaluation, derivatives, switches, intervals and storage."""

import json
import pickle
import tracemalloc

import numpy as np
import pytest
import ufl

import ridgepde as rp
from ridgepde.symbolic.intervals import enclosures, spreads
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.text.scope import Scope, program_of

SQUARE = rp.Domain.box([0, 0], [1, 1])
POINTS = np.random.default_rng(1).uniform(0.05, 0.95, (30, 2))
X, Y = POINTS.T
EVERY_FUNCTION = [
    *(f"{name}(x*y)" for name in ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")),
    *(f"{name}(x*y)" for name in ("exp", "log", "sqrt", "erf")),
    *("abs(x - y)^3", "min(x^2, y)", "max(x*y, 0.3)", "atan2(y - 0.5, x - 0.5)", "x^y", "(x - 2)^3/(1 + y)", "2^x"),
    *("where(x < y and not y > 0.7, x^3, y*x)", "sin(9*x)*cos(7*y)", "(x - 2)^-2", "(x - 0.5)*(x - 0.5)"),
]


def program(data):
    return program_of(data, SQUARE)


def derivative(data, order=1):
    scope = Scope(SQUARE)
    expression = scope.expression(data, ())
    for _ in range(order):
        expression = ufl.grad(expression)
    return scope.lower(expression)


def differences(function, step=1e-6):
    return np.stack([(function(POINTS + h) - function(POINTS - h)) / (2 * step) for h in step * np.eye(2)], axis=-1)


@pytest.mark.parametrize("text", EVERY_FUNCTION)
def test_derivatives_agree_with_differences(text):
    np.testing.assert_allclose(derivative(text)(POINTS), differences(program(text)), rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(derivative(text, 2)(POINTS), differences(derivative(text)), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    "text", ["tanh(1e4*(x - 2))", "max(x - 2, 0)^1.5", "sqrt(max(0, x - 2))", "where(x > 2, sqrt(x - 2), 0)"]
)
def test_derivatives_are_zero_where_the_function_is_flat(text):
    assert not derivative(text)(POINTS).any()
    assert not derivative(text, 2)(POINTS).any()


def test_tensor_algebra():
    x = ufl.SpatialCoordinate(SQUARE)
    matrix = ufl.outer(x, x) + ufl.Identity(2)
    np.testing.assert_allclose(program(ufl.det(matrix))(POINTS), 1 + X**2 + Y**2)
    np.testing.assert_allclose(program(ufl.div(matrix))(POINTS), 3 * POINTS)
    np.testing.assert_allclose(program(ufl.inv(matrix) * x)(POINTS), POINTS / (1 + X**2 + Y**2)[:, None])
    np.testing.assert_allclose(program(ufl.curl(ufl.perp(x)))(POINTS), 2)
    np.testing.assert_allclose(program(ufl.nabla_grad(x[0] * x))[0, 1](POINTS), Y)


def test_equal_structure_is_equal():
    assert program("x*y + sin(x)") == program("sin(x) + y*x") != program("x*y")
    assert hash(program("2*x")) == hash(program("x + x"))
    assert pickle.loads(pickle.dumps(program("exp(x)/y"))) == program("exp(x)/y")
    assert program("x - x").is_zero
    assert program(["1 + 1", "3"]) == Program.of([2, 3])
    assert program(["x", 3])[1].constant == 3
    assert program("x").constant is None


def test_the_state_is_read_by_component():
    integrand = program_of("ux*uy + x", SQUARE, (2,))
    assert (integrand.state_order, program("x").state_order) == (0, -1)
    np.testing.assert_allclose(integrand(POINTS, state=(POINTS**2,)), X**2 * Y**2 + X)
    assert program_of("u", SQUARE, (2,)).shape == (2,)
    with pytest.raises(rp.InputError, match="ux, uy"):
        program_of("u^2", SQUARE, (2,))


def test_memory_does_not_grow_with_the_expression():
    series, points = program("+".join(f"sin({k}*x)" for k in range(1, 9))), np.full((1_000_000, 2), 0.1)
    tracemalloc.start()
    result = series(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * result.nbytes
    np.testing.assert_allclose(result, np.sin(0.1 * np.arange(1, 9)).sum())


def test_derivatives_of_a_callable_go_to_the_sampler_and_a_solution_gives_its_own():
    class Known:
        shape = ()
        __call__ = staticmethod(lambda p: p[:, 0] ** 2)
        grad = staticmethod(lambda p: 2 * p * [1, 0])
        hessian = staticmethod(lambda p: np.tile([[2, 0], [0, 0]], (len(p), 1, 1)))

    plain, known = derivative(lambda p: p[:, 0] ** 2), derivative(Known())
    assert len(plain.differentiated_samples) == 1
    np.testing.assert_allclose(
        plain(POINTS, sampler=lambda sample, x, axes: differences(sample)[:, *axes]), known(POINTS)
    )
    assert known.samples and not known.differentiated_samples
    assert (derivative(Known(), 2)(POINTS) == [[2, 0], [0, 0]]).all()


def test_a_callable_cannot_spoil_the_points_and_must_fit():
    def scribbling(points):
        points *= 0
        return 1.0

    points = POINTS.copy()
    assert (program(scribbling)(points) == 1).all() and (points == POINTS).all()
    for function in (lambda p: p[0], lambda p: None, lambda p: 1j * p[0]):
        with pytest.raises(rp.InputError, match="must return"):
            program(function)(POINTS)


def test_one_plane_however_it_is_written():
    texts = ["x < 0.37", "10*x >= 3.7", "0.37 - x > 0", "abs(x/0.37 - 1)", "max(x, 0.37)"]
    switches = [switch for text in texts for switch in program(text).switches()]
    assert len(set(switches)) == 1
    assert [switch.is_jump for switch in switches] == [True, True, True, False, False]
    normal, offset = program("3*x + 4*y > 1").switches()[0].plane
    np.testing.assert_allclose([*normal, offset], [0.6, 0.8, 0.2])
    assert program("x^2 + y^2 < 1").switches()[0].plane is None


@pytest.mark.parametrize(
    "text", ["where(abs(x - 0.5) < 0.1, 1, y)", "min(1 - x, y)*(x^2 + y^2 >= 0.5)", "(x == y) + max(-x, -0.5)"]
)
def test_each_side_of_the_switches_has_the_same_values_without_them(text):
    for point in POINTS[:, None]:
        side = program(text)
        while switches := side.switches():
            side = side.on_side({switch: switch.level(point)[0] > 0 for switch in switches})
        assert side(point) == pytest.approx(program(text)(point))


def test_a_jump_behind_a_curved_kink_is_reported():
    (switch,) = program("max(x^2 + y^2, 0.1) < 0.3").switches()
    assert switch.is_jump


@pytest.mark.parametrize("text", [*EVERY_FUNCTION, "tan(4*x)", "1/(x - 0.5)", "(x - 0.5)^-1", "cosh(x - y)"])
def test_intervals_enclose_the_values(text):
    lower, upper = POINTS * 0.7, POINTS * 0.7 + 0.3
    ((low, high),) = enclosures(program(text).nodes, lower, upper)
    for fraction in np.random.default_rng(2).uniform(size=(30, 2)):
        inside = program(text)(lower + 0.3 * fraction)
        assert ((low - 1e-12 <= inside) & (inside <= high + 1e-12)).all()


def test_only_the_box_with_a_narrow_peak_hides_one():
    peak = program("sin(3*x) + exp(-1e8*((x - 0.51)^2 + (y - 0.117)^2))")
    lower = np.stack(np.meshgrid(np.arange(4), np.arange(4)), axis=-1).reshape(-1, 2) / 4
    assert lower[
        spreads(peak.localising.nodes, lower, lower + 0.25, peak.localising(POINTS).max(axis=0)) > 0.5
    ].tolist() == [[0.5, 0]]
    assert peak.can_hide_features
    assert program("exp(-1e4*x)").can_hide_features  # a layer at a wall
    assert not program("sin(30*x)*cos(x + y/2) + x^4/3 + exp(u^2)").can_hide_features


def test_json_round_trip():
    def data(points):
        return points[:, 0]

    scope = Scope(SQUARE, (), {"f": data})
    original = scope.lower(ufl.grad(scope.expression("where(x < 0.3, u*f, 1/3)", ())) + scope.normal)
    text = json.dumps(original.to_json(original.samples.index), allow_nan=False)
    assert Program.from_json(json.loads(text), original.samples) == original


@pytest.mark.parametrize(
    "steps", [None, [], [["exec", 0]], [["sin", 0]], [["x", 2, 2]], [["number", "a"]], [["sample", 0]], [["add"]], [7]]
)
def test_damaged_json_is_refused(steps):
    with pytest.raises(rp.InputError, match="damaged"):
        Program.from_json({"shape": [], "steps": steps, "outputs": [0]})
