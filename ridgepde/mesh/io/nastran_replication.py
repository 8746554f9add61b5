"""Nastran's replication: cards that are written as changes to the card before them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from decimal import Decimal

from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import check_count

Card = tuple[str, list[str]]  # a name and the data fields

BARE_EXPONENT = re.compile(r"(?<=[\d.])(?=[+-])")  # 1.5-3 is 1.5E-3
HEAD = re.compile(r"==?|=(\d+)|=\((\d+)\)")
EXPAND = "Write the cards out in full, as Nastran does with ECHO = PUNCH"


def with_exponent(word: str) -> str:
    """A real number as Python spells it."""
    return BARE_EXPONENT.sub("E", word.replace("D", "E"))


def replicated(cards: Iterable[Card], wanted: Container[str]) -> Iterator[Card]:
    """The cards, with those of the `wanted` names written out. In a field, = copies, == copies all the rest and *x
    adds x. In place of the name, = copies it, and =n makes n cards with its own changes or else the last ones."""
    name, previous, changes = "", list[str](), list[str]()
    made = Counter[str]()
    for head, fields in cards:
        if not head.startswith("="):
            name, text = head, "".join(fields)
            if name not in wanted or not ("=" in text or "*" in text):
                previous, changes = fields, []
                yield name, fields
                continue
            count, changes = 1, fields
        elif name and name not in wanted:
            continue
        elif not name or not (match := HEAD.fullmatch(head)):
            raise InputError(f"its replication {head!r} is malformed, or has no card before it. {EXPAND}")
        else:
            count = int(match[1] or match[2] or 1)
            changes = ["=="] if head == "==" else fields if any(fields) else changes
        if not changes:
            raise InputError(f"its replication {head!r} after {name} {previous[0]} has no changes to repeat. {EXPAND}")
        what = "nodes" if name == "GRID" else "elements"
        made[what] += count
        check_count(made[what], what)
        for _ in range(count):
            previous = _changed(previous, changes)
            yield name, previous


def _changed(previous: list[str], changes: list[str]) -> list[str]:
    fields: list[str] = []
    for place, (old, change) in enumerate(zip(previous + [""] * len(changes), changes, strict=False)):
        if change == "==":
            return fields + previous[place:] + [""] * (len(changes) - len(previous))
        if change == "=":
            fields.append(old)
        elif change.startswith(("=", "%", "/")):
            raise InputError(f"it replicates a field with {change!r}, which is not supported. {EXPAND}")
        elif change.startswith("*"):
            fields.append(_sum(old or "0", change[1:].strip("()")))
        else:
            fields.append(change)
    return fields


def _sum(old: str, step: str) -> str:
    try:  # in decimal, so that a long run of steps lands where it would if it were written out
        return str(Decimal(with_exponent(old)) + Decimal(with_exponent(step)))
    except ArithmeticError:
        raise InputError(f"a replication adds {step!r} to {old!r}, and they are not both numbers. {EXPAND}") from None
