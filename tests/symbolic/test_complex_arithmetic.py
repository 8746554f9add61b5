"""Complex expressions, against NumPy's own complex arithmetic."""

import numpy as np
import pytest
import ufl

import ridgepde as rp
from ridgepde.symbolic.lowering import Lowering
from ridgepde.symbolic.text.scope import program_of

BOX = rp.Domain.box([-2, -2], [2, 2])
POINTS = np.random.default_rng(0).uniform(-2, 2, (200, 2))
Z = POINTS @ [1, 1j]
NAMES = ["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "exp", "log", "sqrt"]
ANALYTIC = {f"{name}(Z)": getattr(np, name) for name in NAMES} | {
    "Z^5 - 2/Z^2": lambda z: z**5 - 2 / z**2,
    "Z^0.7/(2 - 1.5e-1j)": lambda z: z**0.7 / (2 - 0.15j),
    "Z^(1 + 2J) + 2^Z + (3j)^Z": lambda z: z ** (1 + 2j) + 2**z + 3j**z,
}


def program(data):
    return program_of(data, BOX, definitions={"Z": "x + 1j*y"})


@pytest.mark.parametrize("text", ANALYTIC)
def test_values_and_derivatives_take_the_principal_branch(text):
    function, lowered = ANALYTIC[text], program(text)
    np.testing.assert_allclose(lowered(POINTS), function(Z), rtol=1e-12)
    slope = (function(Z + 1e-6j) - function(Z - 1e-6j)) / 2e-6
    along_y = type(lowered)((Lowering(2).derivative(lowered.nodes[0], (1,)),))
    np.testing.assert_allclose(along_y(POINTS), slope, rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("real(Z^2) + imag(conj(Z))", (Z**2).real - Z.imag),
        ("abs(Z) + abs(Z)^2 + arg(Z)", abs(Z) + abs(Z) ** 2 + np.angle(Z)),
        ("abs(where(x > 0, Z, 2j))", abs(np.where(Z.real > 0, Z, 2j))),
        ("Z*conj(Z) + 1j^2 + arg(-2)", abs(Z) ** 2 - 1 + np.pi),
        ("imag(sqrt(-4 + 0j)) + imag(x) + arg(y)", 2 + np.pi * (Z.imag < 0)),
    ],
)
def test_what_has_no_imaginary_part_is_real(text, values):
    assert not program(text).is_complex
    np.testing.assert_allclose(program(text)(POINTS), values, atol=1e-14)


def test_tanh_does_not_overflow():
    np.testing.assert_allclose(program("tanh(1000*Z)")(POINTS), np.tanh(1000 * Z), atol=1e-12)


def test_a_form_differentiates_a_modulus_by_both_parts():
    x = ufl.SpatialCoordinate(BOX)
    slope = ufl.dot(ufl.grad(abs(x[0] + 1j * x[1])), ufl.as_vector([0, 1]))
    np.testing.assert_allclose(program(slope)(POINTS), Z.imag / abs(Z))


def test_a_definition_hides_the_new_functions():
    hidden = program_of("real*x + arg + abs(imag)", BOX, definitions={"real": 2, "arg": 1, "imag": "3j"})
    np.testing.assert_allclose(hidden(POINTS), 2 * Z.real + 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("where(Z > 0, 1, 0)", "a comparison needs real values"),
        ("x < 1j", "a comparison needs real values"),
        ("max(Z, 0)", "max needs real values.*abs, real or imag"),
        ("erf(Z)", "erf needs real values"),
        ("2i", "written as 1j"),
        ("exp(j*x)", "unknown name 'j'.*written as 1j"),
        ("2jx", "write \\* to multiply"),
        ("sqrt(-4)", "add 0j"),
        ("1/(0j)", "not a finite"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(rp.InputError, match=message):
        program(text)
