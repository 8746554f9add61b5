"""Complex expressions, as pairs of real ones.

A node "complex" holds the two parts, and only ever stands at a root. So switches, intervals and derivatives meet real
operations alone, and an expression whose imaginary part vanishes is real.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce
from math import pi

import numpy as np

from ridgepde.errors import InputError
from ridgepde.symbolic import graph
from ridgepde.symbolic.graph import MINUS_ONE, ONE, ZERO, Node

MULTIPLIED_OUT = 64  # whole powers up to this are products, which have derivatives at zero


def pair(real: Node, imaginary: Node) -> Node:
    return graph.apply("complex", real, imaginary)


def parts(node: Node) -> tuple[Node, Node]:
    return (node.args[0], node.args[1]) if node.op == "complex" else (node, ZERO)


def number(value: complex) -> Node:
    return pair(graph.number(value.real), graph.number(value.imag))


def value_of(node: Node) -> complex:
    """Of a node that does not vary."""
    return complex(*(part.data for part in parts(node)))


def total(nodes: Iterable[Node]) -> Node:
    return reduce(_add, nodes, ZERO)


def apply(op: str, *args: Node) -> Node:
    """An operation of `graph`, or real, imag or conj. Functions take their principal branches."""
    if op in _PROJECTIONS:
        return _PROJECTIONS[op](*parts(args[0]))
    if not any(arg.op == "complex" for arg in args):
        return graph.apply(op, *args)
    if op in _RULES:
        if op != "where" and not any(arg.uses for arg in args):
            with np.errstate(all="ignore"):
                return number(complex(graph.OPERATIONS[op][1](*map(value_of, args))))
        return _RULES[op](*args)
    raise not_for_complex(op)


def not_for_complex(what: str) -> InputError:
    return InputError(f"{what} needs real values, and has a complex one; take its abs, real or imag")


def _add(z: Node, w: Node) -> Node:
    return pair(*map(graph.add, parts(z), parts(w)))


def _multiply(z: Node, w: Node) -> Node:
    (a, b), (c, d), times = parts(z), parts(w), graph.multiply
    return pair(graph.subtract(times(a, c), times(b, d)), graph.add(times(a, d), times(b, c)))


def _scaled(factor: complex, z: Node) -> Node:
    return _multiply(number(factor), z)


def _divide(z: Node, w: Node) -> Node:
    if w.op == "complex" and not w.uses:
        return _multiply(z, apply("div", ONE, w))
    if w.op == "complex":
        z, w = _multiply(z, apply("conj", w)), graph.total(graph.multiply(part, part) for part in parts(w))
    return pair(*(graph.apply("div", part, w) for part in parts(z)))


def _polar(modulus: Node, angle: Node) -> Node:
    return _multiply(modulus, pair(graph.apply("cos", angle), graph.apply("sin", angle)))


def _modulus(z: Node) -> Node:
    return graph.apply("hypot", *parts(z))


def _angle(z: Node) -> Node:
    return graph.apply("atan2", *parts(z)[::-1])


def _exp(z: Node) -> Node:
    real, imaginary = parts(z)
    return _polar(graph.apply("exp", real), imaginary)


def _log(z: Node) -> Node:
    return pair(graph.apply("log", _modulus(z)), _angle(z))


def _power(z: Node, w: Node) -> Node:
    if w.op == "complex":
        return _exp(_multiply(w, _log(z)))
    if w.op != "number" or not w.data.is_integer() or abs(w.data) > MULTIPLIED_OUT:
        return _polar(graph.apply("pow", _modulus(z), w), graph.multiply(w, _angle(z)))
    result = ONE
    for bit in f"{abs(int(w.data)):b}":
        result = _multiply(_multiply(result, result), z if bit == "1" else ONE)
    return result if w.data >= 0 else _divide(ONE, result)


def _sqrt(z: Node) -> Node:
    return _power(z, graph.number(0.5))


def _hyperbolic(first: str | None, second: str | None, z: Node) -> Node:
    """first(a) cos b + i second(a) sin b, for z = a + ib. None stands for 1."""
    a, b = parts(z)
    factors = [ONE if name is None else graph.apply(name, a) for name in (first, second)]
    return pair(*map(graph.multiply, factors, (graph.apply("cos", b), graph.apply("sin", b))))


def _tanh(z: Node) -> Node:
    """With sinh and cosh over cosh a, so that nothing overflows."""
    return _divide(_hyperbolic("tanh", None, z), _hyperbolic(None, "tanh", z))


def _asin(z: Node) -> Node:
    return _scaled(-1j, _log(_add(_scaled(1j, z), _sqrt(_add(ONE, _scaled(-1, _multiply(z, z)))))))


def _atan(z: Node) -> Node:
    return total(_scaled(-sign / 2, _log(_add(ONE, _scaled(sign, z)))) for sign in (1j, -1j))


def _where(condition: Node, z: Node, w: Node) -> Node:
    return pair(*(graph.apply("where", condition, a, b) for a, b in zip(parts(z), parts(w), strict=True)))


_PROJECTIONS: dict[str, Callable[[Node, Node], Node]] = {
    "real": lambda real, _: real,
    "imag": lambda _, imaginary: imaginary,
    "conj": lambda real, imaginary: pair(real, graph.multiply(MINUS_ONE, imaginary)),
}
_RULES: dict[str, Callable[..., Node]] = {
    "add": _add,
    "mul": _multiply,
    "div": _divide,
    "pow": _power,
    "where": _where,
    "abs": _modulus,
    "sqrt": _sqrt,
    "exp": _exp,
    "log": _log,
    "sinh": lambda z: _hyperbolic("sinh", "cosh", z),
    "cosh": lambda z: _hyperbolic("cosh", "sinh", z),
    "tanh": _tanh,
    "sin": lambda z: _scaled(-1j, _hyperbolic("sinh", "cosh", _scaled(1j, z))),
    "cos": lambda z: _hyperbolic("cosh", "sinh", _scaled(1j, z)),
    "tan": lambda z: _scaled(-1j, _tanh(_scaled(1j, z))),
    "asin": _asin,
    "acos": lambda z: _add(graph.number(pi / 2), _scaled(-1, _asin(z))),
    "atan": _atan,
}
