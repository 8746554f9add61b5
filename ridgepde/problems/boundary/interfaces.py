"""Materials, and the conditions between them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgepde.arrays import Ints, Mask
from ridgepde.errors import InputError, Key
from ridgepde.law.conservation import Material, Transmission
from ridgepde.law.operators import combined, components
from ridgepde.mesh.domain import Domain
from ridgepde.problems.boundary.selection import one_sided
from ridgepde.problems.checks import NOT_NEGATIVE, Inside
from ridgepde.problems.regions import classes, merged
from ridgepde.problems.settings import known_keys
from ridgepde.problems.statements import LocalEquation, is_exact
from ridgepde.symbolic import graph
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.text.parser import quoted
from ridgepde.symbolic.text.scope import keyed


@dataclass(frozen=True, eq=False)
class _Contact:
    entry: Mapping[str, Any]
    key: Key
    side: Ints  # (m,): 1 in a, 2 in b, 0 elsewhere
    facets: Ints  # (k,)
    cells: Ints  # (k, 2): in a, and in b

    @property
    def is_derived(self) -> bool:
        return is_exact(self.entry.get("jump")) or is_exact(self.entry.get("flux_jump"))


def materials_and_transmissions(
    equations: Sequence[LocalEquation], cell_equation: Ints, entries: Any
) -> tuple[tuple[Material, ...], Ints, dict[tuple[int, int], Transmission]]:
    """The materials, that (m,) of each cell, and what holds between them."""
    domain = equations[0].scope.domain
    contacts = _contacts(domain, entries)
    equation_material = [equation.material() for equation in equations]
    members, cell_class = classes([cell_equation, *(contact.side for contact in contacts)])

    def identity(cell: int) -> tuple[Any, ...]:
        equation = equations[cell_equation[cell]]
        derived = (
            any(contact.is_derived and contact.side[cell] for contact in contacts) and equation.solution is not None
        )
        sides = (int(contact.side[cell]) for contact in contacts)
        return (
            equation_material[cell_equation[cell]],
            equation.scope.lower(equation.solution) if derived else None,
            *sides,
        )

    identities, places = merged([identity(cell) for cell in members])
    cell_material = places[cell_class]
    transmissions = {}
    for contact in contacts:
        pairs = cell_material[contact.cells]
        firsts, facet_pair = classes(list(pairs.T))
        for number, first in enumerate(firsts):
            chosen = facet_pair == number
            a, b = (equations[equation] for equation in cell_equation[contact.cells[first]])
            transmissions[int(pairs[first, 0]), int(pairs[first, 1])] = _transmission(contact, a, b, chosen)
    return tuple(each[0] for each in identities), cell_material, transmissions


def _contacts(domain: Domain, entries: Any) -> list[_Contact]:
    contacts: list[_Contact] = []
    for place, entry in enumerate(entries if isinstance(entries, list | tuple) else [entries] if entries else []):
        key: Key = ("interfaces", place)
        known_keys(entry, ("between", "jump", "flux_jump", "resistance"), key)
        between, at = entry.get("between"), (*key, "between")
        if not isinstance(between, list | tuple) or len(between) != 2:
            raise InputError("an interface needs between: [a, b], the two regions that it separates", at)
        names = " and ".join(map(quoted, between))
        side = np.zeros(len(domain.mesh.cells) + 1, np.int8)  # the last stands for outside
        for mark, region in enumerate(between, 1):
            with keyed(at):
                side[domain.cells_in(region)] += mark
        if (side == 3).any():
            raise InputError(f"the regions {names} share cells; an interface lies between two separate regions", at)
        sides = side[domain.mesh.facet_cells]
        facets = np.flatnonzero(sides[:, 0] + sides[:, 1] == 3)
        if not len(facets):
            raise InputError(
                f"the regions {names} share no facet; name two that touch, and mesh them with common nodes", at
            )
        for other, contact in enumerate(contacts):
            if np.isin(facets, contact.facets).any():
                raise InputError(f"the interface between {names} is already given by entry {other + 1}; merge them", at)
        is_reversed: Mask = sides[facets, :1] == 2
        cells = domain.mesh.facet_cells[facets]
        contacts.append(_Contact(entry, key, side[:-1], facets, np.where(is_reversed, cells[:, ::-1], cells)))
    return contacts


def _transmission(contact: _Contact, a: LocalEquation, b: LocalEquation, chosen: Mask) -> Transmission:
    scope, entry, mesh = a.scope, contact.entry, a.scope.domain.mesh
    facets, cells = contact.facets[chosen], contact.cells[chosen]
    inside = Inside(mesh, cells[:, 0], facets)
    key = (*contact.key, "resistance")
    resistance = scope.expression(entry.get("resistance", 0), key)
    inside.check(scope.data(resistance, key, graph.NORMAL), key, NOT_NEGATIVE)
    resistance /= scope.weighted(1)

    def jump(name: str, in_a: Any, in_b: Any) -> Program:
        key, data = (*contact.key, name), entry.get(name, 0)
        if is_exact(data):
            before = one_sided(a.at_exact(in_a, key), mesh, facets, cells[:, 0])
            program = combined(one_sided(b.at_exact(in_b, key), mesh, facets, cells[:, 1]), before, -1)
        else:
            given = scope.padded(scope.expression(data, key, scope.shape))
            program = scope.data(scope.weighted(given) if name == "flux_jump" else given, key, graph.NORMAL)
        inside.check(program, key)
        shape = (components(scope.lower),)
        return program.reshaped(shape) if is_exact(data) else scope.lower.in_rows(program, shape)

    if len(scope.fields) > 1 and not scope.lower(resistance).is_zero:
        raise InputError("resistance is for an equation with one field, and this has a pressure or others", key)
    return Transmission(
        jump("jump", scope.padded(scope.u + resistance * a.normal_flux), scope.padded(scope.u)),
        jump("flux_jump", scope.padded(a.normal_flux), scope.padded(b.normal_flux)),
        scope.lower(resistance),
    )
