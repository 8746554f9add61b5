"""Medit meshes, in text (.mesh) and binary (.meshb). An element's tag is its reference.

meshio rounds the coordinates of version 1 to single precision, and has no second-order cells.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import MeshData, check_count
from ridgepde.mesh.io.node_orders import MEDIT, add_cells, gmsh_second_order, unsupported
from ridgepde.mesh.io.numbers import Stream, cut_short

# Each keyword's code in binary files, kind of cell and number of nodes.
CELLS = {
    "edges": (5, "line", 2),
    "triangles": (6, "triangle", 3),
    "quadrilaterals": (7, "quad", 4),
    "tetrahedra": (8, "tetra", 4),
    "prisms": (9, "wedge", 6),
    "hexahedra": (10, "hexahedron", 8),
    "pyramids": (49, "pyramid", 5),
    "edgesp2": (25, "line", 3),
    "trianglesp2": (24, "triangle", 6),
    "quadrilateralsq2": (27, "quad", 9),
    "tetrahedrap2": (30, "tetra", 10),
    "hexahedraq2": (33, "hexahedron", 27),
}
CODES = {3: "dimension", 4: "vertices", 54: "end"} | {entry[0]: name for name, entry in CELLS.items()}
OTHER_CODES = {46, 47, *range(86, 104)} - {92, 93, 94, 95}  # polygons and cells of higher order, in binary files
OTHER_CELLS = re.compile(r"(triangles|quadrilaterals|tetrahedra|prisms|pyramids|hexahedra)[pq]\d|polyhedra|polygons")
ALIASES = {"quadrangles": "quadrilaterals", "pentahedra": "prisms", "hexaedra": "hexahedra"}
KEYWORD = re.compile(rb"[A-Za-z][A-Za-z]\w+")  # the E of an exponent stands alone


def read(path: Path) -> MeshData:
    data = path.read_bytes()
    sections = _binary(data) if path.suffix.lower() == ".meshb" else _text(data)
    mesh_data, dimension, name = MeshData(np.empty((0, 3))), 3, ""
    references = [np.empty(0, int)]
    for name, stream in sections:
        if name == "dimension":
            dimension = stream.one("w")
        elif name == "vertices":
            mesh_data.points = stream.records(("d", dimension), ("i", 1), count=stream.one("i"))[0]
            stream.finish()
        elif name in CELLS:
            _, kind, size = CELLS[name]
            check_count(mesh_data.count + (count := stream.one("i")), "elements")
            listed_size = size if stream.types or not count else max(size, (len(stream.data) - 1) // count - 1)
            nodes, reference = stream.records(("i", listed_size), ("i", 1), count=count)
            stream.finish()
            if listed_size > size:
                mesh_data.add(gmsh_second_order(kind, listed_size), nodes - 1)
            else:
                add_cells(mesh_data, MEDIT, kind, nodes - 1)
            references.append(reference.ravel())
    mesh_data.add_numbered(np.arange(mesh_data.count), np.concatenate(references))
    if name != "end":
        mesh_data.warnings.append("The file may be cut short: it has no End.")
    return mesh_data


def _text(data: bytes) -> Iterator[tuple[str, Stream]]:
    data = re.sub(rb"#.*", b"", data)
    first = KEYWORD.search(data)
    if first is None or first[0].lower() != b"meshversionformatted":
        raise InputError("it is not a Medit file, as it does not start with MeshVersionFormatted. Export it as Gmsh")
    for size in re.findall(rb"(?:Triangles|Quadrilaterals|Tetrahedra|Hexahedra)\w*\s+(\d+)", data):
        check_count(int(size), "elements")
    matches = list(KEYWORD.finditer(data))
    for match, end in zip(matches, [*(match.start() for match in matches[1:]), len(data)], strict=True):
        name = match[0].decode().lower()
        name = ALIASES.get(name, name)
        if name in CODES.values():
            yield name, Stream(data[match.end() : end])
        elif OTHER_CELLS.match(name):
            raise unsupported(match[0].decode())
        if name == "end":
            return


def _binary(data: bytes) -> Iterator[tuple[str, Stream]]:
    order = "<" if data.startswith(b"\1") else ">"
    one, version = np.frombuffer(data, order + "i4", 2)
    if one != 1 or not 1 <= version <= 4:
        raise InputError("it is not a binary Medit file. Export it again")
    sizes = {"w": "i4", "p": "i8" if version > 2 else "i4", "i": "i8" if version > 3 else "i4"}
    types = {letter: order + size for letter, size in (sizes | {"d": "f8" if version > 1 else "f4"}).items()}
    stream = Stream(memoryview(data)[8:], types)
    while (code := stream.one("w")) != 54:
        end = stream.one("p") - 8
        if not stream.position <= end <= len(stream.data):
            raise cut_short("a section ends beyond the file")
        if code in OTHER_CODES:
            raise unsupported("polygons or cells of higher order")
        yield CODES.get(code, ""), Stream(stream.data[stream.position : end], types)
        stream.position = end
    yield "end", stream
