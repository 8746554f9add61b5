"""Data that differ from region to region, and the sets of cells on which several such data are all uniform."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ridgepde.arrays import Ints
from ridgepde.errors import InputError, Key
from ridgepde.law.conservation import ConservationLaw
from ridgepde.mesh.domain import Domain
from ridgepde.mesh.groups import listed
from ridgepde.symbolic.text.parser import quoted
from ridgepde.symbolic.text.scope import keyed, name_of


def pieces(domain: Domain, data: Any, key: Key) -> tuple[list[tuple[Any, Key]], Ints]:
    """The values of a region map with their keys, and the value (m,) that each cell takes. Other data are one piece."""
    count = len(domain.mesh.cells)
    if not isinstance(data, Mapping):
        return [(data, key)], np.zeros(count, int)
    tags = list(data)
    keys = [(*key, tag if isinstance(tag, str | int) else str(tag)) for tag in tags]
    cell_piece = np.full(count, -1)
    for piece, tag in enumerate(tags):
        with keyed(keys[piece]):
            cells = domain.cells_in(tag)
        if not len(cells):
            raise InputError(f"the region {quoted(tag)} has no cells; remove it from {name_of(key)}", keys[piece])
        if (other := cell_piece[cells].max()) >= 0:
            raise InputError(
                f"{name_of(key)} is given twice where the regions {quoted(tags[other])} and {quoted(tag)} overlap; "
                "use regions that cover every cell once",
                keys[piece],
            )
        cell_piece[cells] = piece
    if (left := cell_piece < 0).any():
        whole = [quoted(region.label) for region in domain.regions if left[region.members].all()]
        partial = [quoted(region.label) for region in domain.regions if left[region.members].any()]
        where = f"in {listed(whole or partial)}" if partial else "that belong to no region"
        raise InputError(
            f"{name_of(key)} has no value for {left.sum():,} cells {where}; a map must cover every cell", key
        )
    return list(zip(data.values(), keys, strict=True)), cell_piece


def classes(labellings: Sequence[Ints]) -> tuple[Ints, Ints]:
    """Items that agree in every labelling (each (n,), from 0) form a class: a member (k,) of each, each item's (n,)."""
    members, numbers = np.zeros(1, int), np.zeros(len(labellings[0]), int)
    for labels in labellings:
        if labels.any():
            _, members, numbers = np.unique(numbers * (int(labels.max()) + 1) + labels, True, True)
    return members, numbers


def with_materials_split(law: ConservationLaw, members: Ints, cell_material: Ints) -> tuple[ConservationLaw, list[int]]:
    """With a material for each of these classes of cells; and the law's own material that each repeats."""
    origins = law.cell_material[members].tolist()
    transmissions = {
        (a, b): law.transmissions[first, second]
        for a, first in enumerate(origins)
        for b, second in enumerate(origins)
        if (first, second) in law.transmissions
    }
    materials = tuple(law.materials[origin] for origin in origins)
    return replace(law, materials=materials, cell_material=cell_material, transmissions=transmissions), origins


def merged(values: Sequence[Any]) -> tuple[tuple[Any, ...], Ints]:
    """The distinct values, and the place among them of each value."""
    places: dict[Any, int] = {}
    numbers = [places.setdefault(value, len(places)) for value in values]
    return tuple(places), np.array(numbers, int)
