"""From users' conditions to the condition on each side of each facet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import ufl

from ridgepde.arrays import Ints, Mask
from ridgepde.errors import InputError, Key
from ridgepde.law.conservation import Condition
from ridgepde.mesh.mesh import Mesh
from ridgepde.patches.edges import FLAT
from ridgepde.patches.simplicial.patch import groups_of
from ridgepde.problems.boundary.pins import is_pin
from ridgepde.problems.boundary.selection import ROUNDING, lie_in_plane, selected
from ridgepde.problems.checks import Inside, bent, normals, shown
from ridgepde.problems.conditions.condition import BoundaryCondition, Wall
from ridgepde.problems.conditions.kinds import CONDITIONS
from ridgepde.problems.conditions.load import Load
from ridgepde.problems.conditions.neumann import Neumann
from ridgepde.problems.regions import classes, merged
from ridgepde.problems.statements import LocalEquation
from ridgepde.symbolic import graph
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.text.parser import quoted
from ridgepde.symbolic.text.scope import Scope, keyed

# The terms of a weak form on the boundary: loads in UFL, and the one (f,) that each facet takes.
Loads = tuple[Sequence[Any], Ints]
ON_AXIS = 1e-7  # of the domain's size


def boundary_conditions(
    equations: Sequence[LocalEquation],
    cell_equation: Ints,
    given: Sequence[BoundaryCondition | None],
    loads: Loads | None = None,
) -> tuple[tuple[Condition, ...], Ints]:
    """The distinct conditions, and the one (f, 2) on each side of each facet. An entry on another field is None."""
    scope = equations[0].scope
    mesh = scope.domain.mesh
    entries, numbers = _on_facets(scope, given)
    facet_entry = _entry_of_each_facet(scope, entries, numbers)
    is_outer = mesh.facet_cells[:, 1] < 0
    inner = np.flatnonzero(~is_outer & (facet_entry >= 0))
    facets = np.concatenate([np.flatnonzero(is_outer), inner, inner])
    sides = (np.arange(len(facets)) >= len(facets) - len(inner)).astype(int)
    cells, side_entry = mesh.facet_cells[facets, sides], facet_entry[facets]
    side_load = np.zeros(len(facets), int) if loads is None else loads[1][facets]
    is_derived = np.array([entry.is_derived for entry in entries] + [False])[side_entry]
    members, side_class = classes([side_entry + 1, side_load, cell_equation[cells] * is_derived])

    found: list[Condition] = []
    side_condition = np.empty(len(facets), int)
    for number, member in enumerate(members):
        chosen, place = np.flatnonzero(side_class == number), int(side_entry[member])
        entry = entries[place] if place >= 0 else Neumann(0)
        wall = Wall(
            equations[cell_equation[cells[member]]],
            Inside(mesh, cells[chosen], facets[chosen]),
            ("boundary", numbers[place] if place >= 0 else place, entry.key),
            ufl.zero(*scope.shape) if loads is None else loads[0][side_load[member]],
            np.flatnonzero(facet_entry == place),
        )
        entry.check_unknown(wall)
        condition = entry.on(wall)
        if scope.domain.axisymmetric and place >= 0 and _is_axis(scope)[facets[chosen]].any():
            _check_axis(condition, scope.fields[0].parts, wall.key)
        for flat, some in _on_flat_walls(mesh, condition, facets[chosen], cells[chosen]):
            own = chosen[some]
            for settled, part in _in_planes(mesh, flat, facets[own], cells[own], is_derived[member]):
                side_condition[own[part]] = len(found)
                found.append(settled)
    conditions, places = merged(found)
    facet_condition = np.full(mesh.facet_cells.shape, -1)
    facet_condition[facets, sides] = places[side_condition]
    _check_conductors(mesh, conditions, facet_condition)
    return conditions, facet_condition


def listed(given: Any) -> list[BoundaryCondition]:
    entries = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    for place, entry in enumerate(entries):
        if not isinstance(entry, BoundaryCondition):
            *others, last = (each.__name__ for each in CONDITIONS.values())
            raise InputError(
                f"a boundary condition must be ridgepde's {', '.join(others)} or {last}, not {type(entry).__name__}",
                ("boundary", place),
            )
    return entries


def _on_facets(scope: Scope, given: Sequence[BoundaryCondition | None]) -> tuple[list[BoundaryCondition], list[int]]:
    """The entries that are no pins, with their companions; and the number of the given entry that each comes from."""
    entries = {place: entry for place, entry in enumerate(given) if entry is not None and not is_pin(scope, entry)}
    companions = {place: entry.companion for place, entry in entries.items() if entry.companion is not None}
    return [*entries.values(), *companions.values()], [*entries, *companions]


def _check_conductors(mesh: Mesh, conditions: Sequence[Condition], facet_condition: Ints) -> None:
    """Where a conductor touched another value, the flux would be infinite."""
    is_held = np.array([each.is_held for each in conditions] + [False])[facet_condition[:, 0]]
    for conductor in filter(None, dict.fromkeys(each.conductor for each in conditions)):
        is_own = np.array([each.conductor == conductor for each in conditions] + [False])[facet_condition[:, 0]]
        if len(shared := np.intersect1d(mesh.facets[is_own], mesh.facets[is_held & ~is_own])):
            raise InputError(
                f"this floating wall touches a dirichlet or another floating one at {shown(mesh.points[shared[0]])}, "
                "so it has that one's value; give both the same condition, in one entry",
                ("boundary", conductor.entry, "floating"),
            )


def _selection(entry: BoundaryCondition, place: int) -> tuple[str, Key]:
    """How the entry selects, in words and as a key."""
    if entry.tag is not None:
        return f"tag {entry.tag!r:.80}", ("boundary", place, "tag")
    if entry.where is not None:
        text = getattr(entry.where, "__name__", entry.where)
        return f"where {quoted(text)}", ("boundary", place, "where")
    return "the rest of the boundary", ("boundary", place)


def _entry_of_each_facet(scope: Scope, entries: Sequence[BoundaryCondition], numbers: Sequence[int]) -> Ints:
    """(f,), -1 where no entry selects the facet."""
    mesh = scope.domain.mesh
    outer = np.flatnonzero(mesh.facet_cells[:, 1] < 0)
    facet_entry = np.full(len(mesh.facets), -1)
    rest: Ints | None = None
    for place in sorted(range(len(entries)), key=lambda i: entries[i].is_rest):
        entry = entries[place]
        words, key = _selection(entry, numbers[place])
        if entry.tag is not None:
            facets, remedy = _tagged(scope, entry, key), "choose a tag that has facets"
        elif entry.where is not None:
            test = scope.program(scope.expression(entry.where, key), key, graph.NORMAL)
            if not test.uses & (graph.SWITCH | graph.SAMPLE) and test.constant is None:
                raise InputError(f"{words} is not a test; write a comparison, such as x == 0", key)
            facets = selected(mesh, outer, test)
            lower, upper = mesh.points.min(axis=0), mesh.points.max(axis=0)
            remedy = (
                "it must hold all over a facet on the boundary, and the domain reaches from "
                f"{shown(lower)} to {shown(upper)}. To select part of a side, give the side a vertex there"
            )
        else:
            facets = rest = outer[facet_entry[outer] < 0] if rest is None else rest
            remedy = "the other conditions cover it all, so remove this one"
        if scope.domain.axisymmetric:
            facets = _off_the_axis(scope, entry, facets)
        if not len(facets):
            raise InputError(f"{words} selects no facet: {remedy}", key)
        if (shared := facet_entry[facets] >= 0).any():
            facet = facets[shared.argmax()]
            other = int(facet_entry[facet])
            raise InputError(
                f"conditions {numbers[other] + 1} ({_selection(entries[other], other)[0]}) and {numbers[place] + 1} "
                f"({words}) both select the facet at {shown(mesh.points[mesh.facets[facet]].mean(axis=0))}; "
                f"{_remedy(entry, entries[other])}",
                key,
            )
        facet_entry[facets] = place
    return facet_entry


def _remedy(first: BoundaryCondition, second: BoundaryCondition) -> str:
    """For two entries that select one facet."""
    if "periodic" in (first.key, second.key):
        return "a periodic entry covers two sides, its own and that under with, and neither takes another condition"
    if isinstance(first, Load) and isinstance(second, Load) and any(t.is_exchange for t in first.terms + second.terms):
        return "narrow one of them, or to add them, put both in one entry (in Python, join them by +)"
    return "narrow one of them"


def _off_the_axis(scope: Scope, entry: BoundaryCondition, facets: Ints) -> Ints:
    """The axis is no wall, so a selection that merely includes it leaves it out. One that names it keeps it."""
    is_axis = _is_axis(scope)
    tags = entry.tag if isinstance(entry.tag, list | tuple) else []
    parts = [scope.domain.facets_in(tag) for tag in tags] or [facets]
    named = [part for part in parts if is_axis[part].all()]
    return np.unique(np.concatenate([facets[~is_axis[facets]], *named]))


def _is_axis(scope: Scope) -> Mask:
    """Whether each facet lies on the axis of a body of revolution."""
    mesh = scope.domain.mesh
    is_axis = (mesh.points[mesh.facets, 0] <= ON_AXIS * mesh.size).all(axis=1)
    chords = np.flatnonzero(is_axis)
    middles = bent(mesh, mesh.facet_cells[chords, 0], mesh.points[mesh.facets[chords]].mean(axis=1))
    is_axis[chords] = middles[:, 0] <= ON_AXIS * mesh.size
    return is_axis


def _check_axis(condition: Condition, parts: int, key: Key) -> None:
    """On the axis, only what holds there anyway: no flux, and no radial displacement."""
    is_radial = condition.rank == parts and not condition.is_given and not any(condition.fixed[parts:])
    is_met = condition.rank == 0 or (is_radial and condition.value.is_zero)
    if not is_met or condition.is_periodic or not all(program.is_zero for program in condition.load.programs):
        raise InputError(f"{key[-1]} is on the axis, which has no area and needs no condition; select a wall", key)


def _tagged(scope: Scope, entry: BoundaryCondition, key: Key) -> Ints:
    if entry.where is not None:
        raise InputError("a condition selects by tag or by where, not by both; remove one", (*key[:-1], "where"))
    with keyed(key):
        facets = scope.domain.facets_in(entry.tag)
    if not entry.may_be_inside and (scope.domain.mesh.facet_cells[facets, 1] >= 0).any():
        raise InputError(
            f"the tag {entry.tag!r:.80} has facets inside the domain, which take only dirichlet or floating; "
            "for a source between two regions, use flux_jump under interfaces",
            key,
        )
    return facets


def _on_flat_walls(mesh: Mesh, condition: Condition, facets: Ints, cells: Ints) -> list[tuple[Condition, Ints]]:
    """With a constant projector for each of a few flat walls, which is far quicker to integrate."""
    whole = [(condition, np.arange(len(facets)))]
    if condition.projector.constant is not None:
        return whole
    directions, parts = normals(mesh, facets, cells), []
    walls = list(groups_of(np.unique(np.rint(directions / FLAT) + 0.0, axis=0, return_inverse=True)[1].ravel()))
    for _, part in walls if len(walls) <= 4 * mesh.dimension else ():
        normal, point = directions[part].mean(axis=0), mesh.points[mesh.facets[facets[part[:1]], 0]]
        middles = mesh.points[mesh.facets[facets[part]]].mean(axis=1)
        if np.abs((bent(mesh, cells[part], middles) - middles) @ normal).max() > ROUNDING * mesh.size:
            return whole
        normal[np.abs(normal) < ROUNDING] = 0
        projector = Program.of(condition.projector(point, normal[None] / np.linalg.norm(normal))[0])
        parts.append((replace(condition, projector=projector), part))
    return parts or whole


def _in_planes(
    mesh: Mesh, condition: Condition, facets: Ints, cells: Ints, is_derived: bool
) -> list[tuple[Condition, Ints]]:
    """Settle comparisons on the facets that lie in their plane, where rounding would otherwise decide y == 1.

    Given data are taken literally there, and data from the exact solution as their limit from inside.
    """
    settled, pending = [], [(condition, np.arange(len(facets)))]
    while pending:
        condition, part = pending.pop()
        for switch in dict.fromkeys(switch for program in condition.programs for switch in program.switches()):
            if switch.plane is None or not (lying := lie_in_plane(mesh, facets[part], cells[part], switch.plane)).any():
                continue
            is_above = switch.level(mesh.points[mesh.cells[cells[part]]].mean(axis=1)) > 0
            sides = [(True, lying & is_above), (False, lying & ~is_above)] if is_derived else [(None, lying)]
            for side, mask in sides:
                if mask.any():
                    pending.append((condition.mapped(partial(Program.on_side, sides={switch: side})), part[mask]))
            if not lying.all():
                pending.append((condition, part[~lying]))
            break
        else:
            settled.append((condition, part))
    return settled
