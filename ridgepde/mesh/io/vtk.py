"""VTK's legacy (.vtk) and XML (.vtu) files, through VTK's own readers. Tags are integer cell data.

meshio keeps only a file's last piece, drops voxels, and fails on POLYDATA, NORMALS and some binary files of VTK 9.
"""

from __future__ import annotations

import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build import mesh_data
from ridgepde.mesh.build.mesh_data import MeshData, check_count, split_by
from ridgepde.mesh.io.cell_data import tags_among
from ridgepde.mesh.io.node_orders import VTK, add_cells, kind_of, unsupported
from ridgepde.mesh.io.numbers import cut_short
from ridgepde.mesh.shapes import Shape

TYPES = {
    "point": [1, 2],
    "line": [3, 21, 35, 68],
    "triangle": [5, 22, 34, 69],
    "quad": [8, 9, 23, 28, 70],
    "tetra": [10, 24, 71],
    "hexahedron": [11, 12, 25, 29, 72],
    "wedge": [13, 26, 32, 73],
    "pyramid": [14, 27],
}
KINDS = {code: kind for kind, codes in TYPES.items() for code in codes}
POLYLINE, POLYGON, PIXEL, VOXEL = 4, 7, 8, 11
COUNTS = re.compile(rb'NumberOfCells="\s*(\d+)|\n(?:CELL_TYPES|CELLS|POLYGONS) +(\d+)')


def read(path: Path) -> MeshData:
    warnings = _check_ends(path)
    arrays = _arrays(path)
    check_count(count := int(arrays["count"]), "elements")
    if not count:
        raise cut_short("it has no cells")
    mesh_data = MeshData(arrays["points"].astype(float), warnings=warnings)
    elements = np.empty(count, int)
    for key, cells in split_by(arrays["keys"], np.arange(count)):
        size, code = divmod(key, 256)
        nodes = arrays["connectivity"][arrays["offsets"][cells, None] + np.arange(size)]
        elements[cells] = _add(mesh_data, code, nodes, arrays.get(f"nodes {key}"))
    data = {name.removeprefix("data "): values for name, values in arrays.items() if name.startswith("data ")}
    _, tagged, tags = tags_among(data, count, mesh_data.warnings)
    mesh_data.add_numbered(elements[tagged], tags)
    return mesh_data


def _check_ends(path: Path) -> list[str]:
    """What VTK does not check: the number of cells, and that the file is whole. Returns warnings."""
    data = path.read_bytes()
    check_count(max((int(xml or legacy) for xml, legacy in COUNTS.findall(data)), default=0), "elements")
    if path.suffix.lower() == ".vtu":
        if b"</VTKFile>" not in data[-1000:]:
            raise cut_short("it does not end in </VTKFile>")
    elif b"\nBINARY" not in data[:1000].upper() and not data[-1:].isspace():
        return ["The file may be cut short: its last line has no line break."]
    return []


def _arrays(path: Path) -> dict[str, Floats]:
    script = Path(__file__).with_name("vtk_arrays.py")
    command = [sys.executable, "-P", str(script), str(path), str(mesh_data.MAX_CELLS)]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode:
        report = result.stderr.decode("utf-8", "replace").strip().rpartition("\n")[2][:200]
        raise cut_short(f"VTK reports {report!r}" if result.returncode == 1 else "VTK's reader fails on it")
    return dict(np.load(io.BytesIO(result.stdout)))


def _add(mesh_data: MeshData, code: int, nodes: Ints, reference: Floats | None) -> Ints:
    """`reference` (k, 3) is where the nodes of a Lagrange cell lie."""
    size = nodes.shape[1]
    if (code, size) in ((POLYGON, 3), (POLYGON, 4), (POLYLINE, 2)):
        return add_cells(mesh_data, VTK, kind_of(1 if code == POLYLINE else 2, size), nodes)
    if code not in KINDS:
        raise unsupported({POLYGON: "polygons", 42: "polyhedra"}.get(code, f"cells of VTK's type {code}"))
    kind = KINDS[code]
    if code in (PIXEL, VOXEL):
        nodes = nodes[:, [0, 1, 3, 2, 4, 5, 7, 6][:size]]
    if reference is None or size in (min(VTK[kind]), 7):
        return add_cells(mesh_data, VTK, kind, nodes)
    dimension = 2 if kind in ("triangle", "quad") else 3
    reference = reference[:, :dimension]
    order = round(1 / reference[reference > 1e-9].min())
    cell = Shape(kind, order, reference)
    if order > 5 or not cell.is_complete:
        raise InputError(f"its Lagrange {kind} cells of {size} nodes are not supported. Export them with order 2")
    return mesh_data.add(cell, nodes)
