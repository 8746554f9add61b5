"""Checks of the options of a solve, the same for Python and for problem files."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from math import inf, prod
from numbers import Integral, Real
from typing import Any

import numpy as np

from ridgepde.adaptivity.options import LIMIT_UNKNOWNS, Options
from ridgepde.errors import InputError, Key
from ridgepde.symbolic.parser import quoted, suggestion

Check = Callable[[Any, Key], Any]

LIMIT_RESOLUTION = 200  # beyond what fits on one patch in any preset
LIMIT_PATCHES = 1_000_000


def known_keys(given: Any, known: Iterable[str], key: Key) -> None:
    known = list(known)
    if not isinstance(given, Mapping):
        raise InputError(f"expected a mapping with keys from {', '.join(known)}, not {quoted(given)}", key)
    for name in given:
        if name not in known:
            remedy = suggestion(str(name), known) or "."
            raise InputError(f"unknown key {quoted(name)}{remedy} The keys are {', '.join(known)}", (*key, name))


def _refused(value: Any, key: Key, expected: str) -> InputError:
    return InputError(f"{key[-1]} must be {expected}, not {value!r:.80}", key)


def choice(*choices: str) -> Check:
    def check(value: Any, key: Key) -> str:
        word = value.strip().lower().replace("_", "-") if isinstance(value, str) else None
        if word not in choices:
            raise _refused(value, key, f"{', '.join(choices[:-1])} or {choices[-1]}")
        return word

    return check


def _whole(least: int, most: int) -> Check:
    def check(value: Any, key: Key) -> int:
        is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
        if isinstance(value, bool) or not is_whole or not least <= value <= most:
            raise _refused(value, key, f"a whole number from {least} to {most:,}")
        return int(value)

    return check


def _positive(below: float, expected: str) -> Check:
    def check(value: Any, key: Key) -> float:
        if isinstance(value, bool) or not isinstance(value, Real) or value <= 0 or not value < below:
            raise _refused(value, key, expected)
        return float(value)

    return check


def _patches(value: Any, key: Key) -> int | tuple[int, ...]:
    count = _whole(1, LIMIT_PATCHES)
    if not isinstance(value, list | tuple):
        return count(value, key)
    counts = tuple(count(each, key) for each in value)
    if prod(counts) > LIMIT_PATCHES:
        raise _refused(value, key, f"at most {LIMIT_PATCHES:,} in all")
    return counts


def _switch(value: Any, key: Key) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise _refused(value, key, "true or false")
    return bool(value)


def _petsc(value: Any, key: Key) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise _refused(value, key, "a map of PETSc options, such as {ksp_type: cg}")
    return dict(value)


relative_error = _positive(1, "a relative error between 0 and 1, such as 1e-6")

_SOLVE: dict[str, Check] = {
    "tolerance": relative_error,
    "formulation": choice("auto", "least-squares", "variational"),
    "max_unknowns": _whole(1, LIMIT_UNKNOWNS),
    "max_seconds": _positive(inf, "a positive number of seconds"),
    "backend": choice("petsc", "scipy"),
    "preconditioner": choice("auto", "direct", "block-jacobi", "two-level"),
    "petsc": _petsc,
}
_SPACE: dict[str, Check] = {
    "activation": choice("gaussian", "tanh-difference", "tanh"),
    "offsets": choice("midpoint", "gauss-legendre"),
    "sampling": choice("prescribed", "random"),
    "seed": _whole(0, 2**63 - 1),
    "preset": choice("tuned", "paper"),
    "resolution": _whole(1, LIMIT_RESOLUTION),
    "smoothness": _positive(inf, "a positive number"),
    "patches": _patches,
    "corners": _switch,
}
SOLVE_KEYS = (*_SOLVE, "space", "guess")


def _with(base: Any, given: Mapping[str, Any], checks: Mapping[str, Check], section: str) -> Any:
    """None puts a setting back to its default."""
    changes = {
        name: getattr(type(base)(), name) if given[name] is None else check(given[name], (section, name))
        for name, check in checks.items()
        if name in given
    }
    return replace(base, **changes) if changes else base


def updated(base: Options, given: Mapping[str, Any], dimension: int) -> Options:
    """`base` with the keys under `solve`, and those under `space`, replaced by the given ones."""
    known_keys(given, SOLVE_KEYS, ("solve",))
    options = _with(base, given, _SOLVE, "solve")
    if given.get("space") is None:
        return options
    known_keys(given["space"], _SPACE, ("space",))
    space = _with(base.space, given["space"], _SPACE, "space")
    if isinstance(space.patches, tuple) and len(space.patches) != dimension:
        raise _refused(list(space.patches), ("space", "patches"), f"one count, or one for each of the {dimension} axes")
    return replace(options, space=space)
