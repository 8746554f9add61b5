"""Values that are given at points."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import ufl

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError, Key
from ridgepde.law.conservation import ConservationLaw, Pin
from ridgepde.mesh.groups import matching
from ridgepde.mesh.locate import locator_of
from ridgepde.problems.checks import Inside, shown
from ridgepde.problems.conditions.condition import BoundaryCondition, Wall
from ridgepde.problems.conditions.dirichlet import Dirichlet
from ridgepde.problems.statements import LocalEquation
from ridgepde.solution.coupling import known_fields
from ridgepde.symbolic.fields import Field
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.text.scope import Scope

# Six suffice for a body. Many more stand for a wall, or for a line.
MOST_PINS = 100
NOT_AT_POINTS = "a point takes only dirichlet, since it cannot carry a load; put {} on a small wall"


def is_pin(scope: Scope, entry: BoundaryCondition) -> bool:
    return (isinstance(entry, Dirichlet) and entry.point is not None) or any(_point_groups(scope, entry))


def _point_groups(scope: Scope, entry: BoundaryCondition) -> list[list[Any]]:
    """Those that each of its tags names. A boundary with the same name or number comes first."""
    domain, tags = scope.domain, entry.tag if isinstance(entry.tag, list | tuple) else [entry.tag]
    return [
        [] if tag is None or matching(domain.boundaries, tag) else matching(domain.point_groups, tag) for tag in tags
    ]


def with_pins(
    law: ConservationLaw, equations: Sequence[LocalEquation], cell_equation: Ints, entries: Sequence[BoundaryCondition]
) -> ConservationLaw:
    scope, pins = equations[0].scope, list[Pin]()
    for place, entry in enumerate(entries):
        if not is_pin(scope, entry):
            continue
        for point in _points(scope, entry, ("boundary", place)):
            if len(pins) >= MOST_PINS:
                raise InputError(
                    f"there are over {MOST_PINS} pinned values, and a point cannot carry a load; hold a wall instead",
                    ("boundary", place),
                )
            cells = _cells_at(law, point, ("boundary", place, "point" if entry.tag is None else "tag"))
            inside = Inside(law.domain.mesh, cells[:1])
            inside.points = point[None]
            key = ("boundary", place, entry.key)
            equation = equations[cell_equation[cells[0]]]
            if entry.field is not None and len(scope.fields) > 1:
                equation = equation.of_field(scope.fields[entry.field])
            elif scope.u is not scope.unknown:
                equation = equation.of_field(Field("u", scope.shape))
            wall = Wall(equation, inside, key, ufl.zero(*equation.scope.shape), cells[:0])
            pins += _pins(entry, wall, point, place)
    return replace(law, pins=tuple(pins))


def _points(scope: Scope, entry: BoundaryCondition, key: Key) -> Floats:
    if not isinstance(entry, Dirichlet):
        raise InputError(
            f"the tag {entry.tag!r:.80} is a group of points, and {NOT_AT_POINTS.format('this')}", (*key, "tag")
        )
    if sum(each is not None for each in (entry.tag, entry.where, entry.point)) > 1:
        raise InputError("a condition selects by one of tag, where and point; remove the others", key)
    if entry.point is None:
        if not all(groups := _point_groups(scope, entry)):
            raise InputError(
                "these tags name points and something else; give the pins an entry of their own", (*key, "tag")
            )
        return np.concatenate([group.points for own in groups for group in own])
    dimension, key = scope.domain.dimension, (*key, "point")
    if isinstance(entry.point, list | tuple | np.ndarray):
        point = scope.program(scope.expression(entry.point, key, (dimension,)), key).constant
        if point is not None and np.isfinite(point).all():
            return point[None]
    raise InputError(f"point must be a list of {dimension} numbers", key)


def _cells_at(law: ConservationLaw, point: Floats, key: Key) -> Ints:
    cells = locator_of(law.domain.mesh).candidates(point[None])[1]
    if not len(cells):
        lower, upper = law.domain.bounds
        raise InputError(
            f"the pin at {shown(point)} is outside the domain, which reaches from {shown(lower)} to {shown(upper)}; "
            "move it inside",
            key,
        )
    for pair, transmission in law.transmissions.items():
        jumps = not (transmission.jump.is_zero and transmission.resistance.is_zero)
        if jumps and np.isin(pair, law.cell_material[cells]).all():
            raise InputError(f"the pin at {shown(point)} is on an interface where u jumps; move it to one side", key)
    return cells


def _pins(entry: BoundaryCondition, wall: Wall, point: Floats, place: int) -> Iterator[Pin]:
    """One for each component that is given."""
    condition = entry.on(wall)
    values = condition.value
    if not known_fields([values]):
        values = Program.of(values(point[None])[0])
    for component in np.flatnonzero(condition.fixed).tolist():
        yield Pin(tuple(point.tolist()), (wall.equation.scope.rows.start or 0) + component, values[component], place)
