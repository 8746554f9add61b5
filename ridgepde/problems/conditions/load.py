"""Conditions that give the flux, and their sums."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from ridgepde.errors import InputError
from ridgepde.law.conservation import Condition
from ridgepde.problems.conditions.condition import BoundaryCondition, Wall
from ridgepde.problems.statements import is_exact


@dataclass(frozen=True, eq=False)
class Load(BoundaryCondition):
    """F·n = inflow. Exchanges with the surroundings add to one another, and to one given flux, by `+`."""

    is_exchange: ClassVar[bool] = False

    def inflow(self, wall: Wall) -> Any:
        """In UFL."""
        raise NotImplementedError

    def surroundings(self, wall: Wall) -> Any:
        """Of an exchange: the value of u, in UFL, at which it stops."""
        raise NotImplementedError

    @property
    def terms(self) -> tuple[Load, ...]:
        return (self,)

    def _walls(self, wall: Wall) -> dict[Load, Wall]:
        return {term: replace(wall, key=(*wall.key[:-1], term.key)) for term in self.terms}

    def on(self, wall: Wall) -> Condition:
        walls = self._walls(wall)
        # A flux that is derived from the exact solution makes up for the other terms.
        derived = next((term for term in walls if term.key == "neumann" and is_exact(vars(term)["value"])), None)
        inflows = [-term.inflow(own) for term, own in walls.items() if term is not derived]
        absorbed = sum(inflows[1:], inflows[0]) if inflows else None
        condition = wall.loaded(0, (), absorbed) if derived is None else walls[derived].loaded("exact", (), absorbed)
        ambients = (term.surroundings(own) for term, own in walls.items() if term.is_exchange)
        is_radiating = any(term.key == "radiation" for term in walls)
        if wall.equation.scope.is_complex:
            if is_radiating:
                raise InputError(
                    "radiation is that of heat, and this problem is complex; to let waves leave, use robin with a "
                    "coefficient such as -1j*k",
                    (*wall.key[:-1], "radiation"),
                )
            return condition
        return replace(condition, ambients=tuple(map(wall.equation.scope.lower, ambients)), is_radiating=is_radiating)

    def __add__(self, other: Load) -> Load:
        if not isinstance(other, Load):
            return NotImplemented
        terms = (*self.terms, *other.terms)
        given = [term.key for term in terms if not term.is_exchange]
        if len(given) > 1:
            raise InputError(f"{given[0]} and {given[1]} cannot go together. Keep one of them.")
        selections = [(each.tag, each.where) for each in (self, other) if not each.is_rest] or [(None, None)]
        if repr(selections[0]) != repr(selections[-1]):
            raise InputError("conditions that are added share their facets; give the tag or where on one of them")
        own, *others = {each.field for each in (self, other)} - {None} or {None}
        if others:
            raise InputError("conditions that are added are on one field")
        return _Sum(terms, tag=selections[0][0], where=selections[0][1], field=own)


@dataclass(frozen=True, eq=False)
class _Sum(Load):
    key = "sum"

    summands: tuple[Load, ...]

    @property
    def terms(self) -> tuple[Load, ...]:
        return self.summands

    @property
    def is_derived(self) -> bool:
        return any(term.is_derived for term in self.terms)

    def check_unknown(self, wall: Wall) -> None:
        for term, own in self._walls(wall).items():
            term.check_unknown(own)
