"""Checked settings to a domain, conditions and a problem."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ridgepde.errors import InputError, Key
from ridgepde.mesh.domain import Domain
from ridgepde.problems.conditions.condition import BoundaryCondition
from ridgepde.problems.conditions.kinds import CONDITIONS
from ridgepde.problems.equations.kinds import EQUATIONS
from ridgepde.problems.problem import Problem
from ridgepde.symbolic.parser import parse
from ridgepde.symbolic.terms import Term
from ridgepde.symbolic.text import MAX_DEFINITIONS


def problem_of(settings: Mapping[str, Any], folder: Path) -> Problem:
    """`folder` is where the mesh's path starts."""
    coefficients = dict(settings["equation"])
    kind = EQUATIONS[coefficients.pop("kind")]
    return kind(
        _domain_of(settings["domain"], settings.get("define", {}), folder),
        **coefficients,
        boundary=[_condition_of(entry) for entry in settings.get("boundary", ())],
        **{name: settings[name] for name in ("interfaces", "define", "exact", "report", "space") if name in settings},
        **settings.get("solve", {}),
    )


def _domain_of(given: Mapping[str, Any], definitions: Mapping[str, Any], folder: Path) -> Domain:
    given = dict(given)
    options = {"axisymmetric": given.pop("axisymmetric", False)}
    shape = next(name for name in given if name != "holes")
    try:
        if shape == "mesh":
            return Domain.read(folder / os.path.expanduser(given["mesh"]), **options)
        constants = cache(lambda: _constants(definitions))
        points = {name: _evaluated(value, ("domain", name), constants) for name, value in given.items()}
        if shape == "box":
            return Domain.box(*points["box"], **options)
        return Domain.polygon(points["polygon"], holes=points.get("holes", ()), **options)
    except InputError as error:
        raise InputError(str(error), error.key if error.key[:1] == ("domain",) else ("domain", shape)) from None


def _constants(definitions: Mapping[str, Any]) -> dict[str, Term]:
    """The definitions that are plain numbers. The others need the domain, and are checked once there is one."""
    names = {"pi": Term(math.pi)}
    for name, value in list(definitions.items())[:MAX_DEFINITIONS]:
        with suppress(InputError):
            names[str(name)] = parse(str(value), names, {})
    return names


def _evaluated(value: Any, key: Key, constants: Callable[[], dict[str, Term]]) -> Any:
    """Nested lists of coordinates, with those given as expressions worked out."""
    if isinstance(value, list):
        return [_evaluated(item, (*key, index), constants) for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    try:
        return float(parse(value, constants(), {}).numeric)
    except InputError as error:
        raise InputError(f"{error}. A coordinate may use pi, and names under define that are numbers.", key) from None


def _condition_of(entry: Mapping[str, Any]) -> BoundaryCondition:
    (kind,) = (CONDITIONS[key] for key in entry if key in CONDITIONS)
    names, given = [each.name for each in kind.own_fields()], entry[kind.key]
    if len(names) < 2:
        data = dict.fromkeys(names, given)
    else:
        data = {name: given[name.rstrip("_")] for name in names if name.rstrip("_") in given}
    return kind(**data, tag=entry.get("tag"), where=entry.get("where"))
