"""Checks of the options of a solve, the same for Python and for problem files."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from math import prod
from numbers import Integral, Real
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import numpy as np

from ridgepde.errors import InputError, Key
from ridgepde.symbolic.text.parser import quoted, suggestion

Check = Callable[[Any, Key], Any]

LIMIT_PATCHES = 1_000_000


def known_keys(given: Any, known: Iterable[str], key: Key) -> None:
    known = list(known)
    if not isinstance(given, Mapping):
        raise InputError(f"expected a mapping with keys from {', '.join(known)}, not {quoted(given)}", key)
    for name in given:
        if name not in known:
            remedy = suggestion(str(name), known) or "."
            raise InputError(f"unknown key {quoted(name)}{remedy} The keys are {', '.join(known)}", (*key, name))


def refused(value: Any, key: Key, expected: str) -> InputError:
    return InputError(f"{key[-1]} must be {expected}, not {value!r:.80}", key)


def choice(*choices: str) -> Check:
    def check(value: Any, key: Key) -> str:
        word = value.strip().lower().replace("_", "-") if isinstance(value, str) else None
        if word not in choices:
            raise refused(value, key, f"{', '.join(choices[:-1])} or {choices[-1]}")
        return word

    return check


def whole(least: int, most: int) -> Check:
    def check(value: Any, key: Key) -> int:
        is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
        if isinstance(value, bool) or not is_whole or not least <= value <= most:
            raise refused(value, key, f"a whole number from {least} to {most:,}")
        return int(value)

    return check


def positive(below: float, expected: str) -> Check:
    def check(value: Any, key: Key) -> float:
        if isinstance(value, bool) or not isinstance(value, Real) or value <= 0 or not value < below:
            raise refused(value, key, expected)
        return float(value)

    return check


def counts(value: Any, key: Key) -> int | tuple[int, ...]:
    count = whole(1, LIMIT_PATCHES)
    if not isinstance(value, list | tuple):
        return count(value, key)
    by_axis = tuple(count(each, key) for each in value)
    if prod(by_axis) > LIMIT_PATCHES:
        raise refused(value, key, f"at most {LIMIT_PATCHES:,} in all")
    return by_axis


def switch(value: Any, key: Key) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refused(value, key, "true or false")
    return bool(value)


def petsc(value: Any, key: Key) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise refused(value, key, "a map of PETSc options, such as {ksp_type: cg}")
    return dict(value)


relative_error = positive(1, "a relative error between 0 and 1, such as 1e-6")


@dataclass(frozen=True)
class Setting:
    """The annotation of a keyword. One whose type is a `Literal` is a choice, and needs no check."""

    description: str
    check: Check | None = None
    choices: tuple[str, ...] = ()
    type: Any = None

    def __call__(self, value: Any, key: Key) -> Any:
        return (self.check or choice(*self.choices))(value, key)


def settings_of(keywords: type) -> dict[str, Setting]:
    """Those of a TypedDict."""
    found = {}
    for name, hint in get_type_hints(keywords, include_extras=True).items():
        if get_origin(hint) is Annotated:
            union, setting = get_args(hint)
            first = next(iter(get_args(union)), union)
            found[name] = replace(setting, choices=get_args(first) if get_origin(first) is Literal else (), type=first)
    return found


def changed(base: Any, given: Mapping[str, Any], settings: Mapping[str, Setting], section: str) -> Any:
    """The dataclass with the given ones of its fields replaced. None puts one back to its default."""
    changes = {
        name: getattr(type(base)(), name) if given[name] is None else setting(given[name], (section, name))
        for name, setting in settings.items()
        if name in given and hasattr(base, name)
    }
    return replace(base, **changes) if changes else base
