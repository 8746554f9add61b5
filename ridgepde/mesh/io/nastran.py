"""Nastran bulk data in small, large and free fields. An element's tag is its property's number.

meshio ignores coordinate systems, takes a shell's angle for a node, and fails on Gmsh's files and on 3.0D0.
"""

from __future__ import annotations

import io
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import Listing, check_count
from ridgepde.mesh.groups import listed
from ridgepde.mesh.io.decks import deck_text
from ridgepde.mesh.io.node_orders import NASTRAN, gmsh_second_order
from ridgepde.mesh.io.numbers import Numbering

INCLUDE = re.compile(r"""\n[ \t]*include[ \t]+['"]?([^'"\n]+).*""", re.IGNORECASE)
BARE_EXPONENT = re.compile(r"(?<=[\d.])(?=[+-])")  # 1.5-3 is 1.5E-3

# The kind of each card, and the most nodes it can list.
CARDS = {
    card: (kind, size)
    for kind, size, cards in [
        ("line", 2, "CBAR CBEAM CROD CTUBE"),
        ("triangle", 3, "CTRIA3 CTRIAR CPLSTN3 CPLSTS3"),
        ("triangle", 6, "CTRIA6 CPLSTN6 CPLSTS6"),
        ("quad", 4, "CQUAD4 CQUADR CSHEAR CPLSTN4 CPLSTS4"),
        ("quad", 8, "CQUAD8 CPLSTN8 CPLSTS8"),
        ("quad", 9, "CQUAD CQUAD9"),
        ("tetra", 10, "CTETRA"),
        ("pyramid", 14, "CPYRAM CPYRA"),
        ("wedge", 18, "CPENTA"),
        ("hexahedron", 27, "CHEXA"),
    ]
    for card in cards.split()
}
GMSH_SIZES = (14, 18, 27)  # Nastran has no such cells, but Gmsh writes them
OTHER_CELLS = ("CTRIA", "CQUAD", "CTRAX", "CTETRA", "CHEX", "CPENTA", "CPYRA")


def read(path: Path) -> Listing:
    text = deck_text(path, INCLUDE).upper()
    check_count(text.count("\nC"), "elements")
    check_count(text.count("\nGRID"), "nodes")
    end = re.search(r"\n *ENDDATA", text)
    if end is None:
        raise InputError("it has no ENDDATA, so it may be cut short. Export it again, or add that line if it is whole")
    begin = re.search(r"\n *BEGIN +BULK.*", text)
    bulk = text[begin.end() if begin else 0 : end.start()]

    labels, points, skipped = array("q"), array("d"), set()
    cells: dict[tuple[str, int], array[int]] = defaultdict(lambda: array("q"))
    for card, fields in _cards(bulk):
        if card in ("GRID", "GRDSET") and int(fields[1] or 0):
            raise InputError(f"it has nodes in coordinate system {fields[1]}. Export all nodes in the basic system")
        if card == "GRID":
            labels.append(int(fields[0]))
            points.extend(map(_real, [*fields, ""][2:5]))
        elif card in CARDS:
            kind, size = CARDS[card]
            nodes = [int(word or 0) for word in fields[2 : 2 + size]]
            while nodes and not nodes[-1]:
                nodes.pop()
            if 0 in nodes or len(nodes) not in NASTRAN[kind]:
                raise InputError(f"{card} {fields[0]} lacks some nodes. Export all of its mid-side nodes, or none")
            cells[kind, len(nodes)].extend([int(fields[1] or 0), *nodes])
        elif card.startswith(OTHER_CELLS) or card == "BEGIN":
            skipped.add(card)
    if skipped:
        raise InputError(f"it has {listed(sorted(skipped))} cards, which are not supported. Export plain elements")

    listing, numbering = Listing(np.array(points).reshape(-1, 3)), Numbering(np.array(labels))
    properties = [np.empty(0, int)]
    for (kind, size), values in cells.items():
        rows = np.array(values).reshape(-1, size + 1)
        cell = gmsh_second_order(kind, size) if size in GMSH_SIZES else NASTRAN[kind][size]
        listing.add(cell, numbering(rows[:, 1:]))
        properties.append(rows[:, 0])
    numbers = np.concatenate(properties)
    listing.add_numbered(np.flatnonzero(numbers), numbers[numbers != 0])
    return listing


def _cards(bulk: str) -> Iterator[tuple[str, list[str]]]:
    """Each card's name and its data fields, with continuation lines joined."""
    card, fields = "", list[str]()
    for line in io.StringIO(bulk):
        line = line.partition("$")[0].rstrip().expandtabs()
        if not line:
            continue
        if "," in line:
            head, *words = (word.strip() for word in line.split(","))
            count = 4 if "*" in head else 8
            if len(words) == count + 1 and not words[-1].isdigit():  # the mark of a continuation
                words.pop()
            words += [""] * (count - len(words))
        else:
            head = line[:8].strip()
            width = 16 if "*" in head else 8
            words = [line[start : start + width].strip() for start in range(8, 72, width)]
        if head and head[0] not in "+*":
            yield card, fields
            card, fields = head.rstrip("*").split()[0], words
        else:
            fields += words
    yield card, fields


def _real(word: str) -> float:
    try:
        return float(word or 0)
    except ValueError:
        return float(BARE_EXPONENT.sub("E", word.replace("D", "E")))
