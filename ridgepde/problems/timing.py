"""`time`: how long a problem runs, what it starts from, and when it is saved."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ridgepde.arrays import Ints, Mask
from ridgepde.errors import InputError, Key
from ridgepde.law.conservation import ConservationLaw
from ridgepde.problems.checks import Inside
from ridgepde.problems.regions import pieces
from ridgepde.problems.settings import known_keys, refused
from ridgepde.problems.statements import LocalEquation, is_exact
from ridgepde.symbolic import graph
from ridgepde.symbolic.lowering import by_time
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.text.scope import NO_TIME, Scope

KEYS = ("end", "initial", "rate", "save")
DEFAULT_SAVED, LIMIT_SAVED = 20, 10_000
# The squares of steps and of their inverses must stay in the range of numbers.
SHORTEST, LONGEST = 1e-60, 1e60
# Times that are nearer than this share of the end are one.
SAME = 1e-9


class Timing:
    """The checked section. It tells the scope the end, at which the law's programs then stand."""

    def __init__(self, given: Mapping[str, Any], scope: Scope, order: int) -> None:
        known_keys(given, KEYS, ("time",))
        if given.get("end") is None:
            raise InputError("time needs end, the time at which the run stops; add it", ("time", "end"))
        if order < 2 and given.get("rate") is not None:
            raise InputError(
                "rate is the first ∂u/∂t of an equation of second order in time, such as wave or elasticity; this one "
                "is of first order, so remove it",
                ("time", "rate"),
            )
        self._scope = scope
        self.end = self._number(given["end"], ("time", "end"))
        if not SHORTEST <= self.end <= LONGEST:
            raise refused(given["end"], ("time", "end"), f"a positive time, from {SHORTEST:g} to {LONGEST:g}")
        self.offers_start = not isinstance(given.get("save"), list | tuple | np.ndarray)
        self.saved = self._saved(DEFAULT_SAVED if given.get("save") is None else given["save"])
        scope.lower.time = self.end
        self._starts = [
            pieces(scope.domain, 0 if given.get(name) is None else given[name], ("time", name))
            for name in ("initial", "rate")[:order]
        ]

    @property
    def labellings(self) -> list[Ints]:
        """The piece (m,) of each of the initial data in each cell."""
        return [cell_piece for _, cell_piece in self._starts]

    def started(self, equation: LocalEquation, cells: Mask, inside: Callable[[Mask], Inside]) -> LocalEquation:
        """The equation of some cells, with u and for the second order ∂u/∂t at t = 0."""
        scope, programs = self._scope, []
        for order, (given, cell_piece) in enumerate(self._starts):
            data, key = given[cell_piece[cells.argmax()]]
            if is_exact(data):
                program = by_time(scope.lower(scope.padded(equation.exact(key))), order)
            else:
                program = scope.data(scope.padded(scope.expression(data, key, scope.shape)), key)
            programs.append(program.fixed_at(0.0).reshaped((len(program.nodes),)))
            inside(cells).check(programs[-1], key)
        return replace(equation, initial=tuple(programs))

    def _number(self, data: Any, key: Key) -> float:
        scope = self._scope
        value = scope.program(scope.expression(data, key), key).constant
        if value is None or not np.isfinite(value):
            raise InputError(f"{key[1]} must be a finite number, or an expression of numbers, not {data!r:.80}", key)
        return float(value)

    def _saved(self, given: Any) -> tuple[float, ...]:
        """In rising order, with the end."""
        key, end = ("time", "save"), self.end
        if not isinstance(given, list | tuple | np.ndarray):
            count = self._number(given, key) if isinstance(given, Real | str) and not isinstance(given, bool) else 0.0
            if not count.is_integer() or not 1 <= count <= LIMIT_SAVED:
                raise refused(given, key, f"a list of times, or a count of intervals from 1 to {LIMIT_SAVED:,}")
            return (*(end * k / count for k in range(1, int(count))), end)
        if len(given) > LIMIT_SAVED:
            raise InputError(f"save lists {len(given):,} times, and the limit is {LIMIT_SAVED:,}; save fewer", key)
        times = [self._number(each, (*key, place)) for place, each in enumerate(given)]
        for place, time in enumerate(times):
            if not 0 <= time <= end * (1 + SAME):
                raise InputError(
                    f"the time {time:g} under save is out of range: the run goes from 0 to its end, {end:g}",
                    (*key, place),
                )
        kept = [end]
        for time in sorted(times, reverse=True):
            if kept[-1] - time > SAME * kept[-1]:
                kept.append(time)
        return tuple(kept[::-1])


def check_time(law: ConservationLaw, has_time: bool, others: Sequence[Program]) -> None:
    """Refuse t without `time`, and with it what has no meaning in time."""
    if not has_time:
        parts: Any = (*law.materials, *law.conditions, *law.transmissions.values())
        programs = [*others, *(pin.given for pin in law.pins), *(each for part in parts for each in part.programs)]
        if any(program.uses & graph.TIME for program in programs):
            raise InputError(NO_TIME)
    elif law.pins:
        raise InputError(
            "in time the initial value fixes every motion, so a pin would carry a load, which a point cannot; remove "
            "it, or give the value on a tag",
            ("boundary", law.pins[0].entry),
        )
