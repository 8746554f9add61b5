"""The orders in which the formats list the nodes of a cell."""

from __future__ import annotations

from functools import cache

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import MeshData
from ridgepde.mesh.shapes import CORNERS, FACETS, Shape, corner_lists, shape, shapes_by_size

GMSH_EDGES = {
    "line": "01",
    "triangle": "01 12 20",
    "quad": "01 12 23 30",
    "tetra": "01 12 20 30 32 31",
    "hexahedron": "01 03 04 12 15 23 26 37 45 47 56 67",
    "wedge": "01 02 03 12 14 25 34 35 45",
    "pyramid": "01 03 04 12 14 23 24 34",
}

Table = dict[str, dict[int, Shape]]  # by kind and number of nodes

HEXAHEDRON_EDGES = "01 12 23 30 45 56 67 74 04 15 26 37"
VTK: Table = {
    "point": shapes_by_size("point"),
    "line": shapes_by_size("line", "01"),
    "triangle": shapes_by_size("triangle", "01 12 20"),
    "quad": shapes_by_size("quad", "01 12 23 30", "0123"),
    "tetra": shapes_by_size("tetra", "01 12 20 03 13 23"),
    "hexahedron": shapes_by_size("hexahedron", HEXAHEDRON_EDGES, "0374 1265 0154 3267 0123 4567 01234567"),
    "wedge": shapes_by_size("wedge", "01 12 20 34 45 53 03 14 25", "0143 1254 2035"),
    "pyramid": shapes_by_size("pyramid", "01 12 23 30 04 14 24 34", "0123"),
}
ABAQUS = VTK | {"hexahedron": shapes_by_size("hexahedron", HEXAHEDRON_EDGES, "01234567 0123 4567 0154 1265 2376 3047")}
MED = VTK | {"hexahedron": shapes_by_size("hexahedron", HEXAHEDRON_EDGES, "0123 0154 1265 2376 3047 4567 01234567")}
MEDIT = VTK | {"hexahedron": shapes_by_size("hexahedron", HEXAHEDRON_EDGES, "0123 4567 0154 1265 2376 3047 01234567")}
EXODUS = VTK | {
    "hexahedron": shapes_by_size(
        "hexahedron", "01 12 23 30 04 15 26 37 45 56 67 74", "01234567 0123 4567 0374 1265 0154 3267"
    ),
    "wedge": shapes_by_size("wedge", "01 12 20 03 14 25 34 45 53", "0143 1254 2035"),
}
NASTRAN = EXODUS

# VTK's Lagrange cells of order 3, which dolfinx writes to XDMF. Each word is a node's coordinates, in thirds.
CUBIC = {
    "triangle": "00 30 03 10 20 21 12 02 01 11",
    "quad": "00 30 33 03 10 20 31 32 13 23 01 02 11 21 12 22",
    "tetra": "000 300 030 003 100 200 210 120 020 010 001 002 201 102 021 012 101 111 011 110",
}

KIND_SIZES: dict[int, dict[str, tuple[int, ...]]] = {
    2: {"triangle": (3, 6, 7), "quad": (4, 8, 9)},
    3: {"tetra": (4, 10), "pyramid": (5, 13, 14), "wedge": (6, 15, 18), "hexahedron": (8, 20, 27)},
}


def unsupported(what: str) -> InputError:
    return InputError(
        f"it has {what}, which are not supported. Export triangles, quadrilaterals, tetrahedra, hexahedra, wedges "
        "or pyramids, of first or second order"
    )


def kind_of(dimension: int, size: int) -> str:
    """The kind of cell of at most second order that has `size` nodes."""
    if dimension < 2:
        return ("point", "line")[dimension]
    for kind, sizes in KIND_SIZES.get(dimension, {}).items():
        if size in sizes:
            return kind
    raise unsupported(f"polygons, polyhedra or other cells of {size} nodes")


def add_cells(mesh_data: MeshData, table: Table, kind: str, nodes: Ints) -> Ints:
    """Add elements (m, k) whose nodes are in `table`'s order, and return their indices."""
    size = nodes.shape[1]
    # A line is only ever a tag on a facet, and a triangle's centre has no say in its outline.
    size = {"point": 1, "line": 2}.get(kind, 6 if (kind, size) == ("triangle", 7) else size)
    if size not in table[kind]:
        raise unsupported(f"{kind} cells of {size} nodes")
    return mesh_data.add(table[kind][size], nodes[:, :size])


@cache
def cubic_shape(kind: str, is_lobatto: bool) -> Shape:
    """A cell of `CUBIC`, with its nodes evenly spaced or at the Gauss-Lobatto points."""
    steps = np.array(corner_lists(CUBIC[kind]))
    nodes = steps / 3
    if is_lobatto:
        # The centre of a triangle stays where it is.
        moves = (kind == "quad") | (np.c_[steps, 3 - steps.sum(axis=1)] == 2).any(axis=1)
        nodes[moves] = (1 + np.array([-1, -(0.2**0.5), 0.2**0.5, 1]))[steps[moves]] / 2
    return Shape(kind, 3, nodes)


@cache
def gmsh_shape(kind: str, order: int, is_complete: bool = True) -> Shape:
    if order == 1:
        return shape(kind)
    if not is_complete or kind in ("wedge", "pyramid"):
        centres = {"wedge": " 0143 0253 1254", "pyramid": " 0123"}[kind] if is_complete else ""
        return shape(kind, GMSH_EDGES[kind] + centres)
    return Shape(kind, order, _gmsh_steps(kind, order) / order)


def gmsh_second_order(kind: str, size: int) -> Shape:
    """Gmsh writes cells that a format lacks under the name of a simpler cell, with the nodes in its own order."""
    for is_complete in (True, False):
        if len((cell := gmsh_shape(kind, 2, is_complete)).nodes) == size:
            return cell
    raise unsupported(f"{kind} cells of {size} nodes")


def _gmsh_steps(kind: str, order: int) -> Floats:
    """The nodes times `order`: corners, edges, faces and inside, the last two ordered as smaller cells."""
    corners = np.array(CORNERS[kind], float)
    if order <= 0:
        return corners[: int(order == 0)]
    steps = np.arange(1, order)[:, None]
    nodes = [order * corners]
    nodes += [(order - steps) * corners[a] + steps * corners[b] for a, b in corner_lists(GMSH_EDGES[kind])]
    shrink = {"triangle": 3, "quad": 2, "tetra": 4, "hexahedron": 2}
    if face := {"tetra": "triangle", "hexahedron": "quad"}.get(kind):
        inner = 1 + _gmsh_steps(face, order - shrink[face])
        for first, second, *_, last in FACETS[kind]:
            nodes.append(order * corners[first] + inner @ (corners[[second, last]] - corners[first]))
    if kind in shrink:
        nodes.append(1 + _gmsh_steps(kind, order - shrink[kind]))
    return np.concatenate(nodes)
