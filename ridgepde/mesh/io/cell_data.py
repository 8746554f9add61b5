"""Finding the tags among arrays of cell data, in formats that have no notion of a tag."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.groups import listed

# What writers call their tags, the surest first. Each must be a word of the name, so that "voltage" is no "tag".
TAG_NAMES = ["physical", "entity ?ids", "material", "region", "subdomain", "tag", "marker", "label", "ref"]
TAG_NAMES += ["attribute", "name to read", "block", "object ?id", "propert(?:y|ie)", "mat", "zone", "domain"]
BEFORE = "cell|mesh|facet?|elem|element|boundary|surface|volume|gmsh"  # words that may be joined to one of those
AFTER = "id|index|number|group|tag|marker|name|type"
BOOKKEEPING = re.compile(r"^vtk|geometrical|global|pedigree|partition|ghost|\b(?:mpi)?rank")
MOST_TAGS = 1_000  # an array of unknown name with more values than this numbers the cells
UNTAGGED = {"gmsh:physical": 0, "CellEntityIds": -1}


def tags_among(arrays: Mapping[str, Floats], count: int, warnings: list[str]) -> tuple[str, Ints, Ints]:
    """The name of the array that holds the tags of `count` cells, the cells that have one, and their tags."""
    ranks = {}
    for name, values in arrays.items():
        words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()
        if values.size != count or values.dtype.kind not in "iuf" or BOOKKEEPING.search(words):
            continue
        rank = _rank(words, values.dtype.kind == "f")
        is_whole = values.dtype.kind != "f" or bool(((values == np.rint(values)) & (abs(values) < 2**31)).all())
        if is_whole and (rank < len(TAG_NAMES) or len(np.unique(values)) <= MOST_TAGS):
            ranks[name] = (rank, values.dtype.kind == "f")
    if not ranks:
        return "", np.empty(0, int), np.empty(0, int)
    chosen = min(ranks, key=ranks.__getitem__)
    if others := [name for name in ranks if name != chosen]:
        warnings.append(f"Tags were taken from the cell data {chosen!r}, and not from {listed([*map(repr, others)])}.")
    elif ranks[chosen] == (len(TAG_NAMES), True):
        warnings.append(f"The cell data {chosen!r} may be a field. It was taken for tags, as its values are whole.")
    tags = arrays[chosen].ravel().astype(np.int64)
    cells = np.flatnonzero(tags != UNTAGGED[chosen]) if chosen in UNTAGGED else np.arange(count)
    return chosen, cells, tags[cells]


def _rank(words: str, is_real: bool) -> int:
    """The place in `TAG_NAMES`. Real numbers are more often a field, as in "material density", so there the word must
    end the name."""
    end = "$" if is_real else r"\b"
    patterns = (rf"\b(?:{BEFORE})?{word}(?: ?(?:{AFTER}))?(?: ?s)?{end}" for word in TAG_NAMES)
    return next((rank for rank, pattern in enumerate(patterns) if re.search(pattern, words)), len(TAG_NAMES))
