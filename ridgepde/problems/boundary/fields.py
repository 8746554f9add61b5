"""Conditions on the fields of an unknown, one at a time, and the conditions on all of them that those add up to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from ridgepde.arrays import Ints
from ridgepde.errors import InputError
from ridgepde.law.conservation import Condition, ConservationLaw, Operator
from ridgepde.law.roles import Roles
from ridgepde.problems.boundary.facets import Loads, boundary_conditions
from ridgepde.problems.conditions.condition import BoundaryCondition
from ridgepde.problems.regions import classes
from ridgepde.problems.statements import LocalEquation
from ridgepde.symbolic.fields import Field
from ridgepde.symbolic.graph import ZERO
from ridgepde.symbolic.program import Program


def conditions_by_field(
    equations: Sequence[LocalEquation], cell_equation: Ints, entries: Sequence[BoundaryCondition], loads: Loads | None
) -> tuple[tuple[Condition, ...], Ints]:
    """As `boundary_conditions`. "The rest" and overlaps are judged for each field."""
    scope = equations[0].scope
    _check_numbers(entries, [each for each in scope.fields if not each.is_auxiliary])
    if len(scope.fields) > 1 and any(entry.field is not None for entry in entries):
        parts = [each for each in scope.fields if not each.is_auxiliary]
    elif scope.u is not scope.unknown:
        parts = [Field("u", scope.shape)]
    else:
        return boundary_conditions(equations, cell_equation, entries, loads)
    found = []
    for number, part in enumerate(parts):
        own = [each.of_field(part) for each in equations]
        chosen = [entry if entry.field in (None, number) else None for entry in entries]
        rows = loads and ([own[0].scope.rows_of(load) for load in loads[0]], loads[1])
        found.append(boundary_conditions(own, cell_equation, chosen, rows))
    labels = np.array([facet_condition.ravel() for _, facet_condition in found])
    sides = np.flatnonzero((labels >= 0).any(axis=0))
    if (labels[:, sides] < 0).any():
        raise InputError(
            "facets inside the domain are a wall for every field or for none; give each field a dirichlet there",
            ("boundary",),
        )
    members, side_class = classes(list(labels[:, sides]))
    conditions = tuple(
        _stacked(parts, [own[k] for (own, _), k in zip(found, labels[:, side], strict=True)], len(scope.unknown))
        for side in sides[members]
    )
    facet_condition = np.full(labels.shape[1], -1)
    facet_condition[sides] = side_class
    return conditions, facet_condition.reshape(-1, 2)


def check_traces(law: ConservationLaw) -> None:
    """A field whose test function is not differentiated has no values on walls."""
    if len(law.fields) == 1 or law.complex_shape is not None:
        return
    roles = Roles.of(law.fields, [(each.flux, each.source) for each in law.materials])
    for each, has_flux in zip(law.fields, roles.has_flux, strict=True):
        if not has_flux and any(not condition.projector[each.rows].is_zero for condition in law.conditions):
            raise InputError(
                f"{each.name} takes no dirichlet on a wall, since the form does not differentiate its test function. "
                "Give its value there by a ds term, fix its level at a point, or put the condition on another field",
                ("boundary",),
            )


def _check_numbers(entries: Sequence[BoundaryCondition], fields: Sequence[Field]) -> None:
    for place, entry in enumerate(entries):
        is_number = isinstance(entry.field, Integral) and not isinstance(entry.field, bool)
        if entry.field is not None and not (is_number and 0 <= entry.field < len(fields)):
            known = "only field 0" if len(fields) == 1 else f"the fields 0 to {len(fields) - 1}"
            raise InputError(
                f"condition {place + 1} is on field {entry.field!r:.80}, which does not exist; there is {known}",
                ("boundary", place),
            )


def _stacked(parts: Sequence[Field], conditions: Sequence[Condition], count: int) -> Condition:
    first = conditions[0]
    if any((each.shift, each.is_image) != (first.shift, first.is_image) for each in conditions):
        raise InputError("a side is periodic for every field or for none; give Periodic no field", ("boundary",))
    if any(each.conductor is not None for each in conditions):
        raise InputError("floating is a condition for an equation with one field", ("boundary",))

    def joined(programs: Sequence[Program], is_square: bool = False) -> Program:
        nodes = np.full((count, count) if is_square else (count, *programs[0].shape[1:]), ZERO)
        for part, program in zip(parts, programs, strict=True):
            nodes[(part.rows,) * (1 + is_square)] = np.reshape(np.array(program.nodes), program.shape)
        return Program(tuple(nodes.ravel()), nodes.shape)

    return replace(
        first,
        rank=sum(each.rank for each in conditions),
        projector=joined([each.projector for each in conditions], is_square=True),
        value=joined([each.value for each in conditions]),
        load=Operator(*map(joined, zip(*(each.load.programs for each in conditions), strict=True))),
        ambients=(),
        is_radiating=False,
    )
