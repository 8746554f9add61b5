"""A law as plain data, so that a saved solution can be solved again."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.law import conservation
from ridgepde.mesh.domain import Domain
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.samples import Sample


class _Unstorable(Exception):
    pass


def encoded(item: Any, pack: Callable[[Floats], Any], place_of: Callable[[Sample], int] = id) -> Any:
    """Of a law, its parts or a tuple of them. None if that holds a Python function, or a solution that is no field."""

    def plain(item: Any) -> Any:
        if isinstance(item, Program):
            if not all(sample.is_field for sample in item.samples):
                raise _Unstorable
            return {"program": item.to_json(place_of)}
        if isinstance(item, Domain):
            return {"domain": None}
        if isinstance(item, np.ndarray):
            return {"array": pack(item)}
        if isinstance(item, Mapping):
            return {"mapping": plain(tuple(item.items()))}
        if is_dataclass(item):
            return {type(item).__name__: {each.name: plain(getattr(item, each.name)) for each in fields(item)}}
        if isinstance(item, tuple | list):
            return [plain(each) for each in item]
        return item.item() if isinstance(item, np.generic) else item

    try:
        return plain(item)
    except _Unstorable:
        return None


def decoded(data: Any, domain: Domain, unpack: Callable[[Any], Floats], samples: Sequence[Sample] = ()) -> Any:
    """The inverse. None if it was written by a release whose laws have other parts; the solution opens all the same."""
    classes = {name: each for name, each in vars(conservation).items() if isinstance(each, type) and is_dataclass(each)}

    def built(data: Any) -> Any:
        match data:
            case list():
                return tuple(map(built, data))
            case {"program": program}:
                return Program.from_json(program, samples)
            case {"domain": _}:
                return domain
            case {"array": place}:
                return unpack(place)
            case {"mapping": pairs}:
                return dict(built(pairs))
            case dict():
                ((name, parts),) = data.items()
                return classes[name](**{key: built(part) for key, part in parts.items()})
        return data

    try:
        return built(data)
    except (KeyError, TypeError, ValueError):
        return None
