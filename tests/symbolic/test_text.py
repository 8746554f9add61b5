"""Expression text means what it means in mathematics, and anything else is refused with its cause."""

import numpy as np
import pytest
import ufl
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.special import erf

import ridgepde as rp
from ridgepde.symbolic.text.scope import program_of

SQUARE = rp.Domain.box([0, 0], [1, 1])
POINTS = np.random.default_rng(0).uniform(0.05, 0.95, (20, 2))
X, Y = POINTS.T
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def values(text, **definitions):
    return program_of(text, SQUARE, definitions=definitions)(POINTS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -(X**2)),
        ("2^3^2", 512),
        ("2**-1", 0.5),
        ("2^-x*3", 3 * 2**-X),
        ("-2^2", -4),
        ("abs(abs(x - 0.5))", abs(X - 0.5)),
        ("1 - x - y", 1 - X - Y),
        ("x/y/2*3", X / Y / 2 * 3),
        ("x*-y + +1", 1 - X * Y),
        ("1. + .5 + 1E-1 + 007", 8.6),
        ("0.2 < x <= 0.6", (X > 0.2) & (X <= 0.6)),
        ("not x < 0.5 and y < 0.5 or x > 0.9", ((X >= 0.5) & (Y < 0.5)) | (X > 0.9)),
        ("3*(x != y) + (1 < 2 and x > 2)", 3),
        ("where(1 > 2, x, y)", Y),
        ("max(x, y, 0.5) - min(0,5)", np.maximum(np.maximum(X, Y), 0.5)),
        ("where(x > 0.5, sqrt(x - 0.5), 1)", np.where(X > 0.5, np.sqrt(abs(X - 0.5)), 1)),
        ("SIN(π·x) − y² ×\u00a0x⁻¹\n", np.sin(np.pi * X) - Y**2 / X),
        (" + ".join(f"sin({k}*x)/{k}" for k in range(1, 1001)), sum(np.sin(k * X) / k for k in range(1, 1001))),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_text_binds_as_in_mathematics(text, expected):
    np.testing.assert_allclose(values(text), expected, rtol=1e-13)


def test_definitions_use_earlier_ones_and_any_kind_of_data():
    x = ufl.SpatialCoordinate(SQUARE)
    names = {"lambda": 2, "durée": "lambda*x", "f": lambda p: p[:, 1], "g": x[0] ** 2}
    np.testing.assert_allclose(values("dure\u0301e + f*g", **names), 2 * X + Y * X**2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0,5", "decimal comma; write 0.5"),
        ("1,500*x", r"write 1500 \(or 1.5, if"),
        ("sin(2,000,000.5)", "write 2000000.5,"),
        ("0,125", "decimal comma; write 0.125"),
        ("1,2345", "decimal comma; write 1.2345"),
        ("sin(0,5*x)", "decimal comma"),
        ("max(0,5, x)", "decimal comma"),
        ("(1,5)*x", "decimal comma"),
        ("max(x", "quote"),
        ("2x", r"write \* to multiply"),
        ("x = 1", "=="),
        ("sinn(x)", "did you mean 'sin'"),
        ("omega", "unknown name 'omega'"),
        ("z", "2D"),
        ("nx", "normal"),
        ("2*exact", "whole value"),
        ("atan2(x)", "2 arguments"),
        ("sin", "is a function"),
        ("where(x, 1, 2)", "needs a comparison"),
        ("", "a value is expected"),
        ("9^9^9^9", "not a finite"),
        ("x/0", "not a finite"),
        ("log(0*x)", "not a finite"),
        ("(-8)^(1/3)", "not a finite"),
        ("1e999", "not a finite"),
        ("__import__('os')", "unknown function"),
        ("x\x1b[31m", r"\\x1b"),
        ("(" * 5000 + "x" + ")" * 5000, "levels of nesting"),
        ("-" * 5000 + "x", "levels of nesting"),
        ("x" + "/y" * 5000, "levels of nesting"),
        ("x" + "+y" * 40_000, "operations"),
        ("x" + " " * 100_000, "characters"),
    ],
    ids=lambda value: value[:20],
)
def test_slips_are_named(text, words):
    with pytest.raises(rp.InputError, match=words):
        values(text)


def test_definitions_that_double_are_refused():
    doubling = {"a0": "x"} | {f"a{i + 1}": f"sin(a{i}) + cos(a{i})" for i in range(60)}
    with pytest.raises(rp.InputError, match="written out") as caught:
        values("a60", **doubling)
    assert caught.value.key[0] == "define"


def test_the_deepest_expression_allowed_can_be_linearised():
    nested = "sin(" * 90 + "u*x" + ")" * 90
    assert rp.Poisson(SQUARE, diffusion=f"2 + {nested}").law.materials[0].residual.value.state_order == 2


UNARY = {name: getattr(np, name) for name in ("sin", "cos", "atan", "tanh", "abs")} | {"erf": erf}
BINARY = {
    "({} + {})": np.add,
    "({} - {})": np.subtract,
    "{} * {}": np.multiply,
    "({} / (2 + cos({})))": lambda a, b: a / (2 + np.cos(b)),
    "(2 + sin({}))^cos({})": lambda a, b: (2 + np.sin(a)) ** np.cos(b),
    "min({}, {})": np.minimum,
    "max({}, {})": np.maximum,
    "atan2({}, 2 + sin({}))": lambda a, b: np.atan2(a, 2 + np.sin(b)),
    "where(x < y, {}, {})": lambda a, b: np.where(X < Y, a, b),
    "where(x < 0.5, {}, 0)*{}": lambda a, b: np.where(X < 0.5, a, 0) * b,
    "((y > 0.5)*{} - {})": lambda a, b: (Y > 0.5) * a - b,
}
formulas = st.recursive(
    st.sampled_from([("x", X), ("y", Y), ("pi", np.pi), ("0", 0.0), ("1", 1.0), ("-2.5", -2.5)]),
    lambda inner: (
        st.builds(lambda name, a: (f"{name}({a[0]})", UNARY[name](a[1])), st.sampled_from(list(UNARY)), inner)
        | st.builds(
            lambda f, a, b: (f.format(a[0], b[0]), BINARY[f](a[1], b[1])), st.sampled_from(list(BINARY)), inner, inner
        )
    ),
    max_leaves=10,
)


@seeded
@given(formulas)
def test_generated_formulas_agree_with_numpy(formula):
    text, expected = formula
    np.testing.assert_allclose(values(text), expected, rtol=1e-10, atol=1e-12)


PIECES = [*"xy()+-*/^,<>=.0129e ", "**", "==", " and ", " or ", "not ", "sin(", "log(", "where(", "max(", "atan2("]


@settings(seeded, max_examples=600)
@given(st.text(max_size=20) | st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_arbitrary_text_is_a_formula_or_an_input_error(text):
    assume("u" not in text)
    try:
        assert values(text).shape == X.shape
    except rp.InputError as error:
        assert str(error).isprintable()
