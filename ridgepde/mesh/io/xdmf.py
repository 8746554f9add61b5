"""XDMF, as dolfinx, DOLFIN and meshio write it. Tags are integer attributes of the mesh's grid or of further grids.

meshio fails on a second grid, where dolfinx keeps its tags, and on second-order cells in a mixed topology.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import MeshData, check_bytes, check_count, split_by
from ridgepde.mesh.groups import Group
from ridgepde.mesh.io.cell_data import tags_among
from ridgepde.mesh.io.node_orders import CUBIC, VTK, add_cells, cubic_shape, kind_of, unsupported
from ridgepde.mesh.io.numbers import cut_short, parse, run_of
from ridgepde.mesh.shapes import CORNERS

# By the first three letters of a topology's type.
KINDS = {"tri": "triangle", "qua": "quad", "tet": "tetra", "pyr": "pyramid", "wed": "wedge", "hex": "hexahedron"}
KINDS |= {"edg": "line"}
POLY = {"polyvertex": 0, "polyline": 1, "polygon": 2}  # their dimension; in a mixed topology their code is one more

# The dimension and number of nodes of the other codes in a mixed topology.
MIXED = {4: (2, 3), 5: (2, 4), 6: (3, 4), 7: (3, 5), 8: (3, 6), 9: (3, 8), 34: (1, 3), 35: (2, 9), 36: (2, 6)}
MIXED |= {37: (2, 8), 38: (3, 10), 39: (3, 13), 40: (3, 15), 41: (3, 18), 48: (3, 20), 50: (3, 27)}


@dataclass(frozen=True)
class Document:
    root: Element
    folder: Path

    def resolved(self, element: Element) -> Element:
        """The element that `element` refers to, or itself."""
        if (reference := element.get("Reference")) is None:
            return element
        path = (element.text or "").strip() if reference == "XML" else reference
        target = self.root.find(path.replace("/Xdmf", ".", 1))
        if target is None:
            raise cut_short(f"nothing is at {path!r}")
        return target

    def values(self, item: Element) -> Floats:
        """The flat contents of a DataItem."""
        item = self.resolved(item)
        size = math.prod(int(word) for word in item.attrib["Dimensions"].split())
        check_bytes(4 * size)
        text, storage = (item.text or "").strip(), item.get("Format", "XML").upper()
        if item.get("ItemType", "Uniform").lower() != "uniform" or storage not in ("XML", "HDF"):
            raise InputError("it has data that are not plain XML or HDF5 arrays. Export it with one of those")
        if storage == "XML":
            values = parse(text)
            # dolfinx does not say that its tags are integers.
            is_real = (item.get("NumberType") or item.get("DataType") or "").lower() == "float"
            if not is_real and not re.search(r"[^-\d\s]", text):
                values = values.astype(np.int64)
        else:
            import h5py

            name, _, dataset = text.rpartition(":")
            file = self.folder / name.replace("\\", "/")
            if not file.is_file():
                raise InputError(f"its data file {name} is missing. Copy that file along with it")
            with h5py.File(file, "r", locking=False) as heavy:
                values = heavy[dataset][()].ravel() if heavy[dataset].size == size else np.empty(0)
        if values.size != size:
            raise cut_short(f"an array does not have the {size} numbers that its Dimensions say")
        return values

    def data(self, element: Element) -> Floats:
        return self.values(self.resolved(element).findall("DataItem")[0])


def read(path: Path) -> MeshData:
    document = Document(ElementTree.parse(path).getroot(), path.parent)
    mesh_data = MeshData(np.empty((0, 3)), repeats_cells=True)  # a grid of tags lists its cells again
    geometries: list[tuple[Floats, int]] = []
    taken: set[tuple[int, int | None]] = set()
    for grid, topology in _grids(document, document.root):
        check_count(_declared_count(topology), "elements")
        first_point = _first_point(document, grid, geometries, mesh_data)
        elements = _add_elements(document, topology, first_point, mesh_data)
        arrays = {
            attribute.get("Name", ""): document.data(attribute)
            for attribute in grid.findall("Attribute")
            if attribute.get("Center") == "Cell" and attribute.get("AttributeType", "Scalar") == "Scalar"
        }
        name, tagged, tags = tags_among(arrays, len(elements), mesh_data.warnings)
        groups = [Group(None, number, members) for number, members in split_by(tags, elements[tagged])]
        keys = {(mesh_data.blocks[-1].shape.dimension, group.number) for group in groups}
        if keys & taken:  # a second set of tags with numbers of the first
            groups = [replace(group, name=f"{name}_{group.number}", number=None) for group in groups]
        taken |= keys
        mesh_data.groups += groups
    return mesh_data


def _declared_count(topology: Element) -> int:
    """The number of cells; 0 where only a flat list of nodes is declared."""
    shape = next((item.get("Dimensions", "") for item in topology), "").split()
    rows = shape[0] if len(shape) == 2 else "0"
    return int((topology.get("NumberOfElements") or topology.get("Dimensions") or rows).split()[0])


def _type(topology: Element) -> str:
    return (topology.get("TopologyType") or topology.attrib["Type"]).lower()


def _grids(document: Document, parent: Element) -> list[tuple[Element, Element]]:
    """The grids that hold cells, with their topologies; of a series in time, only the first."""
    grids = []
    for child in [*parent.findall("Domain"), *parent.findall("Grid")]:
        topologies = map(document.resolved, child.findall("Topology") if child.tag == "Grid" else [])
        grids += [(child, topology) for topology in topologies if _type(topology) != "notopology"]
        grids += _grids(document, child)
        if grids and parent.get("CollectionType", "").lower() == "temporal":
            break
    return grids


def _first_point(document: Document, grid: Element, geometries: list[tuple[Floats, int]], mesh_data: MeshData) -> int:
    """Where the grid's points start in the mesh data, to which they are added if new."""
    if (geometry := grid.find("Geometry")) is None:  # included from the mesh's grid
        if len(geometries) != 1:
            raise InputError("a grid takes its points from elsewhere. Write one mesh and its tags to one file")
        return 0
    geometry = document.resolved(geometry)
    layout = (geometry.get("GeometryType") or geometry.get("Type") or "XYZ").upper()
    if layout in ("XY", "XYZ"):
        points = document.data(geometry).reshape(-1, len(layout))
    elif layout in ("X_Y", "X_Y_Z"):
        points = np.array([document.values(item) for item in geometry.findall("DataItem")]).T
    else:
        raise InputError("it is a structured grid. Export it as an unstructured mesh")
    points = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
    for known, start in geometries:
        if np.array_equal(known, points):
            return start
    geometries.append((points, len(mesh_data.points)))
    mesh_data.points = np.concatenate([mesh_data.points, points])
    return geometries[-1][1]


def _add_elements(document: Document, topology: Element, first_point: int, mesh_data: MeshData) -> Ints:
    name = _type(topology)
    if name != "mixed" and name not in POLY and name[:3] not in KINDS:
        raise unsupported(f"a topology of type {name!r}")
    values = document.data(topology).astype(np.int64)
    shift = first_point - int(topology.get("BaseOffset", 0))
    if name == "mixed":
        return _add_mixed(values, shift, mesh_data)
    stated = re.search(r"\d+$", name)
    if name in POLY:
        size = int(topology.get("NodesPerElement", POLY[name] + 1))
        kind = _poly_kind(POLY[name], size)
    else:
        kind = KINDS[name[:3]]
        size = int(stated[0]) if stated else int(topology.get("NodesPerElement", len(CORNERS[kind])))
    nodes = values.reshape(-1, size) + shift
    if size == len(CUBIC.get(kind, "").split()):
        return mesh_data.add(
            cubic_shape(kind, _has_lobatto_nodes(mesh_data.points[nodes[:, _first_edge(kind)]])), nodes
        )
    return add_cells(mesh_data, VTK, kind, nodes)


def _first_edge(kind: str) -> list[int]:
    return [0, len(CORNERS[kind]), len(CORNERS[kind]) + 1, 1]


def _has_lobatto_nodes(edges: Floats) -> bool:
    """dolfinx does not write how its nodes are spaced. The middle part of an edge (m, 4, 3) is as long as the others
    if they are even, and 1.62 times as long at the Gauss-Lobatto points."""
    first, middle, last = np.linalg.norm(np.diff(edges, axis=1), axis=2).T
    return bool(2 * np.count_nonzero(middle > 1.3 * (first + last) / 2) > len(edges))


def _poly_kind(dimension: int, size: int) -> str:
    if dimension and size > 2 * dimension:
        raise unsupported(f"polygons or polylines of {size} nodes")
    return kind_of(dimension, size)


def _add_mixed(values: Ints, shift: int, mesh_data: MeshData) -> Ints:
    runs, position, count = defaultdict(list), 0, 0
    while position < len(values):
        code = int(values[position])
        if code in MIXED:
            header, size, kind = 1, MIXED[code][1], kind_of(*MIXED[code])
        elif code - 1 in POLY.values():
            header, size = 2, int(values[position + 1])
            kind = _poly_kind(code - 1, size)
        else:
            raise unsupported(f"cells of XDMF's type {code}")
        run = run_of(values, position, header + size, slice(header))
        runs[kind, size].append((np.arange(count, count + len(run)), run[:, header:]))
        position, count = position + run.size, count + len(run)
    elements = np.empty(count, int)
    for (kind, _), same in runs.items():
        places, nodes = (np.concatenate(column) for column in zip(*same, strict=True))
        elements[places] = add_cells(mesh_data, VTK, kind, nodes + shift)
    return elements
