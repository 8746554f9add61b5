"""Paths into a problem file: letter case, and overriding what they lead to."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ridgepde.errors import InputError, Key
from ridgepde.problem_file.document import LIMIT_NESTING, name_of
from ridgepde.problems.conditions.kinds import CONDITIONS


def holds_keywords(key: Key) -> bool:
    """Whether the map at `key` has the format's own keys, whose case is ignored, and not names that the user chose."""
    match key:
        case () | ("domain" | "equation" | "solve" | "space" | "modes" | "boundary" | "interfaces",):
            return True
        case ("boundary" | "interfaces" | "report", _):
            return True
        case ("boundary", _, name):
            return name in CONDITIONS
    return False


def spelt(name: str | int, parent: Key) -> str | int:
    """The spelling that the schema knows for `name` in the map at `parent`."""
    return name.strip().lower() if isinstance(name, str) and holds_keywords(parent) else name


def normalised(data: Any, key: Key = ()) -> Any:
    """A copy with keywords in lower case, in which aliases no longer share anything."""
    if hasattr(data, "tolist"):
        data = data.tolist()
    if isinstance(data, list | tuple):
        return [normalised(item, (*key, index)) for index, item in enumerate(data)]
    if not isinstance(data, Mapping):
        return data
    copy: dict[str | int, Any] = {}
    for typed, value in data.items():
        name = spelt(typed, key)
        if name in copy:
            raise InputError(f"the key '{name}' is repeated, as keys ignore case. Keep one of the two.", (*key, name))
        copy[name] = normalised(value, (*key, name))
    return copy


def key_of(dotted: str) -> Key:
    """The path that "boundary.0.dirichlet" or "boundary[0].dirichlet" names."""
    parts = [part.strip() for part in re.sub(r"\[(\d+)\]", r".\1", dotted).split(".")]
    if not all(parts) or len(parts) > LIMIT_NESTING:
        raise InputError(f"'{dotted}' is not a key. Write its parts with dots, as in solve.tolerance.")
    key: Key = ()
    for part in parts:
        key = (*key, spelt(name_of(part), key))
    return key


def override(data: dict[Any, Any], key: Key, value: Any) -> None:
    """Put `value` at `key`, adding maps on the way. None removes a key, and the index past a list's end appends."""
    parent: Any = data
    for depth, name in enumerate(key):
        above, is_last = ".".join(map(str, key[:depth])), depth == len(key) - 1
        if isinstance(parent, list):
            if not isinstance(name, int) or not 0 <= name <= len(parent):
                raise InputError(f"{above} is a list of {len(parent)}: pick an entry by its number, from 0.", key)
            if name == len(parent):
                parent.append(None)
        elif isinstance(parent, dict):
            name = next((known for known in parent if str(known) == str(name)), name)
            if value is None and (is_last or name not in parent):
                parent.pop(name, None)
                return
            parent.setdefault(name, None)
        else:
            raise InputError(f"{above} is a single value, with no '{name}' in it. Set {above} as a whole.", key)
        if is_last:
            parent[name] = normalised(value, key)
        elif parent[name] is None:
            parent[name] = [] if key[: depth + 1] in (("boundary",), ("interfaces",)) else {}
        parent = parent[name]
