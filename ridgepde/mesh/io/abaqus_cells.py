"""Abaqus's element types and their faces."""

from __future__ import annotations

import re

from ridgepde.mesh.io.node_orders import kind_of, unsupported
from ridgepde.mesh.shapes import FACETS, corner_lists

# Each pattern's group is the number of nodes.
FAMILIES = {
    3: r"(?:C3D|DC3D|AC3D|DCC3D|EC3D|FC3D|EMC3D|Q3D|COH3D|SC|CSS)(\d+)",
    2: r"(?:CP[SE]G?|WARP2D|(?:C|DC|AC|DCC|COH|EMC)(?:2D|AX)|CGAX|(?:M|R|SFM)3D|STRI|DS|S)(\d)",
    1: r"(?:T[23]D|R2D|RB[23]D|RAX|(?:DC|DCC|AC)1D)(\d)",
}
BEAMS = r"(?:B[23]|PIPE[23]|SAX)(\d)"  # the digit is the order
SHELLS = r"(?:(?:M|R|SFM)3D|STRI|DS|S)\d"  # with membranes and rigid surfaces
DISCRETE = r"MASS|ROTARYI|HEATCAP|SPRING|DASHPOT|CONN|DCOUP|GAP|JOINT"  # no part of any body

# The corners of faces S1, S2, and so on.
FACES = {
    "triangle": FACETS["triangle"],
    "quad": FACETS["quad"],
    "tetra": corner_lists("012 031 132 230"),
    "pyramid": corner_lists("0123 041 142 243 340"),
    "wedge": corner_lists("012 354 0341 1452 2530"),
    "hexahedron": corner_lists("0123 4765 0451 1562 2673 3740"),
}


def side_of(face: str, family: str) -> int | None:
    """Where a face's label is in `FACES`, for a "solid", "plane", "shell" or "line" element. It is -1 for the element
    itself, and None if the element has no such face."""
    if family == "shell":  # CalculiX counts the two broad faces first, and Abaqus calls the edges E1 to E4
        sides = dict.fromkeys(("SNEG", "SPOS", "S1", "S2"), -1) | {f"S{side + 3}": side for side in range(4)}
        return (sides | {f"E{side + 1}": side for side in range(4)}).get(face)
    if family == "plane":  # here CalculiX counts the broad faces last
        sides = dict.fromkeys(("SNEG", "SPOS", "SN", "SP", "S5", "S6"), -1)
        return (sides | {f"{letter}{side + 1}": side for letter in "SE" for side in range(4)}).get(face)
    return ({f"S{side + 1}": side for side in range(6)} if family == "solid" else {"SNEG": -1, "SPOS": -1}).get(face)


def family_of(name: str, kind: str) -> str:
    """Which rule numbers the faces of elements of the type `name`."""
    if kind in ("triangle", "quad"):
        return "shell" if re.match(SHELLS, name) else "plane"
    return "line" if kind == "line" else "solid"


def element_type(name: str) -> tuple[str, int] | None:
    """The kind of cell and its number of nodes; None for springs, masses and the like."""
    if re.match(DISCRETE, name):
        return None
    if beam := re.match(BEAMS, name):
        return "line", 3 if beam[1] == "2" else 2
    for dimension, pattern in FAMILIES.items():
        if match := re.match(pattern, name):
            return kind_of(dimension, int(match[1])), int(match[1])
    raise unsupported(f"elements of type {name!r}")
