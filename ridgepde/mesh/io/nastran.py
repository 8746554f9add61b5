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
from ridgepde.mesh.build.mesh_data import MeshData, check_count
from ridgepde.mesh.groups import listed
from ridgepde.mesh.io.decks import deck_text
from ridgepde.mesh.io.nastran_replication import Card, replicated, with_exponent
from ridgepde.mesh.io.node_orders import NASTRAN, gmsh_second_order
from ridgepde.mesh.io.numbers import Numbering

INCLUDE = re.compile(
    r"""\n[ \t]*include(?:\s*(?=['"])|[ \t]+)('[^']{1,1024}'|"[^"]{1,1024}"|[^$\n]+).*""", re.IGNORECASE
)
BEGIN = re.compile(r"\n *BEGIN[ \t]+([^$\n]*).*")
MAIN_SECTION = re.compile(r"BULK(?!.*(?:=|SUPER)).*|(?:BULK[ ,]+)?SUPER *=? *0 *")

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
OTHER_CELLS = ("CTRIA", "CQUAD", "CTRAX", "CTETRA", "CHEX", "CPENTA", "CPYRA", "CIHEX", "CTRAP", "CGEN", "GRIDG")
MESH_CARD = re.compile(rf"\n(?:GRID|{'|'.join(CARDS)})[*, \t]+\d")


def read(path: Path) -> MeshData:
    text = deck_text(path, INCLUDE).upper()
    check_count(text.count("\nC"), "elements")
    check_count(text.count("\nGRID"), "nodes")
    bulk, warnings = _bulk(text)

    labels, points, skipped = array("q"), array("d"), set()
    cells: dict[tuple[str, int], array[int]] = defaultdict(lambda: array("q"))
    for card, fields in replicated(_cards(bulk), {"GRID", *CARDS}):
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
        elif card.startswith(OTHER_CELLS):
            skipped.add(card)
    if skipped:
        raise InputError(f"it has {listed(sorted(skipped))} cards, which are not supported. Export plain elements")

    mesh_data, numbering = MeshData(np.array(points).reshape(-1, 3), warnings=warnings), Numbering(np.array(labels))
    properties = [np.empty(0, int)]
    for (kind, size), values in cells.items():
        rows = np.array(values).reshape(-1, size + 1)
        cell = gmsh_second_order(kind, size) if size in GMSH_SIZES else NASTRAN[kind][size]
        mesh_data.add(cell, numbering(rows[:, 1:]))
        properties.append(rows[:, 0])
    numbers = np.concatenate(properties)
    mesh_data.add_numbered(np.flatnonzero(numbers), numbers[numbers != 0])
    return mesh_data


def _bulk(text: str) -> tuple[str, list[str]]:
    """The bulk data, and warnings."""
    warnings = []
    if end := re.search(r"\n *ENDDATA", text):
        if MESH_CARD.search(text, end.end()):
            warnings.append("Nodes or elements after the first ENDDATA were left out. An included file may hold one.")
        text = text[: end.start()]
    else:
        warnings.append("The file may be cut short: it has no ENDDATA.")
    sections = list(BEGIN.finditer(text))
    for section in sections:
        # Each has labels of its own, and Nastran moves, mirrors and joins it by rules that other cards change.
        if not MAIN_SECTION.fullmatch(section[1]):
            raise InputError(
                f"it has a section BEGIN {section[1].strip()[:40]}, and superelements and other partitions are not "
                "supported. Export the whole model as one bulk data section"
            )
    start = sections[0].end() if sections else 0
    if MESH_CARD.search(text, 0, start):
        warnings.append("Nodes or elements before BEGIN BULK were left out.")
    return text[start:], warnings


def _cards(bulk: str) -> Iterator[Card]:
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
            card, fields = head if head[0] == "=" else head.rstrip("*").split()[0], words
        else:
            fields += words
    yield card, fields


def _real(word: str) -> float:
    try:
        return float(word or 0)
    except ValueError:
        return float(with_exponent(word))
