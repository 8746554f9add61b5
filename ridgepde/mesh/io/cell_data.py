"""Finding the tags among arrays of cell data, in formats that have no notion of a tag."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.groups import listed

# What writers call their tags, the surest first.
TAG_NAMES = ["physical", "cellentityids", "material", "region", "subdomain", "tag", "marker", "label", ":ref"]
TAG_NAMES += ["attribute", "name_to_read", "block", "objectid", "propert"]
BOOKKEEPING = re.compile(r"^vtk|geometrical|global|pedigree|partition|ghost|rank")
MOST_TAGS = 1_000  # an array of unknown name with more values than this numbers the cells
UNTAGGED = {"gmsh:physical": 0, "CellEntityIds": -1}


def tags_among(arrays: Mapping[str, Floats], count: int, warnings: list[str]) -> tuple[str, Ints, Ints]:
    """The name of the array that holds the tags of `count` cells, the cells that have one, and their tags."""
    ranks = {}
    for name, values in arrays.items():
        rank = next((rank for rank, word in enumerate(TAG_NAMES) if word in name.lower()), len(TAG_NAMES))
        if values.size != count or values.dtype.kind not in "iuf" or BOOKKEEPING.search(name.lower()):
            continue
        is_whole = values.dtype.kind != "f" or bool(((values == np.rint(values)) & (abs(values) < 2**31)).all())
        if is_whole and (rank < len(TAG_NAMES) or len(np.unique(values)) <= MOST_TAGS):
            ranks[name] = (rank, values.dtype.kind == "f")
    if not ranks:
        return "", np.empty(0, int), np.empty(0, int)
    chosen = min(ranks, key=ranks.__getitem__)
    if others := [name for name in ranks if name != chosen]:
        warnings.append(f"Tags were taken from the cell data {chosen!r}, and not from {listed([*map(repr, others)])}.")
    tags = arrays[chosen].ravel().astype(np.int64)
    cells = np.flatnonzero(tags != UNTAGGED[chosen]) if chosen in UNTAGGED else np.arange(count)
    return chosen, cells, tags[cells]
