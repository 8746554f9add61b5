"""What the operators and functions of expression text mean in UFL."""

from __future__ import annotations

import operator
from cmath import isfinite
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import ufl

from ridgepde.errors import InputError
from ridgepde.symbolic.complex_arithmetic import not_for_complex
from ridgepde.symbolic.graph import OPERATIONS

_UNARY = ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "exp", "sqrt", "erf")
OF_COMPLEX = ("real", "imag", "conj", "arg")  # which a definition may hide
ARITIES = {**dict.fromkeys((*_UNARY, "log", "abs", *OF_COMPLEX), 1), "atan2": 2, "min": 2, "max": 2, "where": 3}

# Each in UFL, and on numbers.
_Meaning = tuple[Callable[..., Any], Callable[..., Any]]
COMPARISONS: dict[str, _Meaning] = {
    "<": (ufl.lt, operator.lt),
    "<=": (ufl.le, operator.le),
    ">": (ufl.gt, operator.gt),
    ">=": (ufl.ge, operator.ge),
    "==": (ufl.eq, operator.eq),
    "!=": (ufl.ne, operator.ne),
}
_LOGIC: dict[str, _Meaning] = {
    "and": (ufl.And, operator.and_),
    "or": (ufl.Or, operator.or_),
    "not": (ufl.Not, operator.not_),
}
_MEANINGS: dict[str, _Meaning] = {
    **COMPARISONS,
    **_LOGIC,
    **{name: (getattr(ufl, name), OPERATIONS[name][1]) for name in (*_UNARY, "atan2")},
    "log": (ufl.ln, np.log),
    # UFL would make an absolute value its own operand.
    "abs": (lambda value: value if isinstance(value, ufl.classes.Abs) else abs(value), abs),
    "real": (ufl.real, np.real),
    "imag": (ufl.imag, np.imag),
    "conj": (ufl.conj, np.conj),
    "arg": (lambda value: ufl.atan2(ufl.imag(value), ufl.real(value)), lambda value: np.angle(value + 0j)),
    "min": (ufl.min_value, min),
    "max": (ufl.max_value, max),
    "where": (ufl.conditional, np.where),
    "negate": (operator.neg, operator.neg),
    "+": (operator.add, operator.add),
    "*": (operator.mul, operator.mul),
    "/": (operator.truediv, np.divide),
    "^": (lambda base, exponent: ufl.as_ufl(base) ** exponent, np.power),
}


@dataclass(frozen=True, eq=False)
class Term:
    """A float, a complex number, a bool or a UFL expression, with the size and depth that it has when written out."""

    value: Any
    size: int = 1
    depth: int = 1

    @classmethod
    def number(cls, value: Any) -> Term:
        if not isfinite(value):
            raise InputError(
                "a constant part is not a finite real number; look for overflow or division by zero. For a complex "
                "root or logarithm, add 0j to its argument"
            )
        return cls(complex(value) if np.iscomplexobj(value) else float(value))

    @property
    def is_condition(self) -> bool:
        return isinstance(self.value, bool | ufl.classes.Condition)

    @property
    def numeric(self) -> Any:
        """The value, with a condition counted as 1 or 0."""
        if isinstance(self.value, bool):
            return float(self.value)
        return ufl.conditional(self.value, 1.0, 0.0) if self.is_condition else self.value


def applied(name: str, *terms: Term) -> Term:
    """Numbers are combined here, in floating point, so that UFL never meets 9^9^9."""
    conditions = len(terms) if name in _LOGIC else int(name == "where")
    if not all(term.is_condition for term in terms[:conditions]):
        raise InputError(f"{name!r} needs a comparison, such as x < 0.5, where it has a number")
    values = [term.value for term in terms[:conditions]] + [term.numeric for term in terms[conditions:]]
    in_ufl, on_numbers = _MEANINGS[name]
    if name in (*COMPARISONS, "min", "max", "atan2"):
        if any(isinstance(value, complex) and value.imag for value in values):
            raise not_for_complex("a comparison" if name in COMPARISONS else name)
        values = [value.real if isinstance(value, complex) else value for value in values]
    if all(isinstance(value, bool | float | complex) for value in values):
        with np.errstate(all="ignore"):
            result = on_numbers(*values)
        return Term(bool(result)) if name in COMPARISONS or name in _LOGIC else Term.number(result)
    try:
        result = in_ufl(*(ufl.gt(float(value), 0.5) if isinstance(value, bool) else value for value in values))
    except (ArithmeticError, ValueError):
        return Term.number(np.nan)
    if isinstance(result, ufl.classes.ScalarValue | ufl.classes.Zero):
        return Term.number(complex(result) if isinstance(result, ufl.classes.ComplexValue) else float(result))
    return Term(result, 1 + sum(term.size for term in terms), 1 + max(term.depth for term in terms))


def folded(operators: Sequence[str], terms: Sequence[Term]) -> Term:
    """terms[0] operators[0] terms[1] …, where the operators bind equally."""
    first = operators[0]
    if first in COMPARISONS:  # 0 < x < 1
        return _balanced("and", [applied(name, *terms[i : i + 2]) for i, name in enumerate(operators)])
    if first in ("^", "**"):
        return applied("^", *terms)
    if first in ("+", "-"):
        signed = [applied("negate", t) if name == "-" else t for name, t in zip(["+", *operators], terms, strict=True)]
        return _balanced("+", signed)
    if "/" not in operators:
        return _balanced(first, terms)
    result = terms[0]
    for name, term in zip(operators, terms[1:], strict=True):
        result = applied(name, result, term)
    return result


def _balanced(name: str, terms: Sequence[Term]) -> Term:
    """Pairwise, so that a long series is not a deep one."""
    if len(terms) == 1:
        return terms[0]
    half = (len(terms) + 1) // 2
    return applied(name, _balanced(name, terms[:half]), _balanced(name, terms[half:]))
