"""Tagged sets of cells or facets, and finding them by name or number."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from numbers import Integral

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError

Tag = str | int | Sequence[str | int]
MOST_LISTED = 40  # tags in one message


@dataclass(frozen=True, eq=False)
class Group:
    """A region or a boundary. It has a name, a number or both."""

    name: str | None
    number: int | None
    members: Ints
    note: str | None = field(default=None, kw_only=True)  # the kind and place of a CAD file's face or solid

    @property
    def label(self) -> str:
        return self.name or str(self.number)


@dataclass(frozen=True, eq=False)
class PointGroup(Group):
    """Points, which can be pins. A mesh's builder lists it among the boundaries, where it has no members."""

    points: Floats  # (n, d)


def plain(name: str) -> str:
    """A name with its accents composed and without control characters."""
    name = unicodedata.normalize("NFC", name.strip())
    return "".join("\ufffd" if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in name)


def listed(words: Sequence[str], separator: str = ", ") -> str:
    rest = f" and {len(words) - MOST_LISTED} more" if len(words) > MOST_LISTED else ""
    return separator.join(words[:MOST_LISTED]) + rest


def union(groups: Sequence[Group]) -> Ints:
    if len(groups) == 1:
        return groups[0].members
    return np.unique(np.concatenate([np.empty(0, int), *(group.members for group in groups)]))


def memberships(count: int, groups: Sequence[Ints]) -> Ints:
    """Labels (count,) that are equal for members of the same groups, and 0 for members of none."""
    labels, used = np.zeros(count, int), 1
    for members in groups:
        distinct, which = np.unique(labels[members], return_inverse=True)
        labels[members] = used + which
        used += len(distinct)
    return labels


def select(groups: Sequence[Group], tag: Tag, kind: str, others: Sequence[Group] = ()) -> list[Group]:
    """The groups that `tag` means. `kind` is "region" or "boundary", and `others` are those of the other kind."""
    tags = list(tag) if isinstance(tag, list | tuple | set | range | np.ndarray) else [tag]
    if not tags:
        raise InputError(f"the list of tags is empty; name at least one {kind}")
    found: list[Group] = []
    for each in tags:
        if isinstance(each, bool) or not isinstance(each, str | Integral):
            raise InputError(f"a {kind} is given by its name or its whole number, not by {each!r}")
        matches = matching(groups, each)
        if not matches:
            raise InputError(_unknown(groups, each, kind, bool(matching(others, each))))
        found += matches
    return list(dict.fromkeys(found))


def matching(groups: Sequence[Group], tag: str | Integral) -> list[Group]:
    text = plain(str(tag))
    by_name = [group for group in groups if group.name == text]
    by_number = [group for group in groups if group.number is not None and str(group.number) == text]
    return (by_name or by_number) if isinstance(tag, str) else (by_number or by_name)


def _unknown(groups: Sequence[Group], tag: str | Integral, kind: str, is_other_kind: bool) -> str:
    plural, other = ("regions", "boundary") if kind == "region" else ("boundaries", "region")
    text = plain(str(tag))
    message = f"the mesh has no {kind} {text!r}" + (f" (that is a {other})." if is_other_kind else ".")
    if not groups:
        return f"{message} It has no tagged {plural}: tag them in the mesher, or select by position with `where`"
    names = {group.name.casefold(): group.name for group in groups if group.name}
    if close := get_close_matches(text.casefold(), names, n=1):
        message += f" Did you mean {names[close[0]]!r}?"
    if groups[0].note:
        notes = listed([f"{group.label}: {group.note}" for group in groups], "\n  ")
        drawing = "`ridgepde mesh FILE --plot tags.png` draws them"
        return f"{message.replace('the mesh', 'the CAD file', 1)} Its {plural} are these, and {drawing}:\n  {notes}"
    known = [f"{g.name} ({g.number})" if g.name and g.number is not None else g.label for g in groups]
    return f"{message} Its {plural} are: {listed(known)}"
