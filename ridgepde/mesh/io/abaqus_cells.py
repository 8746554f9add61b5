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
