"""A sampled field as a VTK unstructured grid, in a file or in memory."""

from __future__ import annotations

import base64
import os
import zlib
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.files import replacing
from ridgepde.plotting.field import BY_COMPONENT, SampledField

if TYPE_CHECKING:
    import pyvista

VTK_SIMPLEX = {1: 3, 2: 5, 3: 10}  # line, triangle, tetrahedron
VTK_NUMBERS = {"<f8": "Float64", "<i4": "Int32"}
ATTRIBUTES = {(): "Scalars", (3,): "Vectors"}
BLOCK = 1 << 20  # bytes that are compressed together


def in_space(values: Floats, dimension: int) -> Floats:
    """Points, vectors (n, d) and tensors (n, d, d) padded with zeros to the 3 and 9 columns that VTK expects."""
    values = np.asarray(values)
    if values.ndim == 1:
        return values
    if dimension == 2 and set(values.shape[1:]) == {2}:
        values = np.pad(values, [(0, 0)] + [(0, 1)] * (values.ndim - 1))
    return values.reshape(len(values), -1)


def write_vtu(field: SampledField, path: str | os.PathLike[str]) -> None:
    """Write a file for ParaView. This goes without VTK and meshio, whose imports take longer than most solves."""
    count, width = field.cells.shape
    root = ElementTree.Element(
        "VTKFile", type="UnstructuredGrid", version="1.0", byte_order="LittleEndian", header_type="UInt64"
    )
    root.set("compressor", "vtkZLibDataCompressor")
    grid = ElementTree.SubElement(root, "UnstructuredGrid")
    piece = ElementTree.SubElement(grid, "Piece", NumberOfPoints=str(len(field.points)), NumberOfCells=str(count))
    sections = {
        "Points": {"Points": field.points},
        "Cells": {
            "connectivity": field.cells.ravel(),
            "offsets": width * np.arange(1, count + 1),
            "types": np.full(count, VTK_SIMPLEX[field.dimension]),
        },
        "PointData": _point_arrays(field),
        "CellData": field.cell_data,
    }
    for title, arrays in sections.items():
        section = ElementTree.SubElement(piece, title)
        for name in {*field.parts, "u", "u_real", "mode_1"}.intersection(arrays):  # which ParaView shows first
            if kind := ATTRIBUTES.get(in_space(arrays[name][:1], field.dimension).shape[1:]):
                section.set(kind, min(name, section.get(kind, name)))
        for name, values in arrays.items():
            _add_array(section, name, in_space(values, field.dimension))
    with replacing(path) as draft:
        ElementTree.ElementTree(root).write(draft, encoding="utf-8", xml_declaration=True)


def _point_arrays(field: SampledField) -> dict[str, Floats]:
    """Each of several fields has its own, such as p and p_gradient. VTK has no complex numbers."""
    arrays: dict[str, Floats] = {}
    for part in field.split():
        own = next(iter(part.parts), "u")
        for key, values in part.point_data.items():
            name = own if key == "u" else f"{own}_{key}" if key in BY_COMPONENT and part is not field else key
            is_complex = np.iscomplexobj(values)
            arrays |= {f"{name}_real": values.real, f"{name}_imag": values.imag} if is_complex else {name: values}
            if is_complex and key == "u":
                arrays |= {f"{name}_abs": np.abs(values), f"{name}_arg": np.angle(values)}
    return arrays | ({"velocity": arrays["u"]} if {"speed", "u"} <= arrays.keys() else {})


def _add_array(section: ElementTree.Element, name: str, values: Floats) -> None:
    number = "<f8" if values.dtype.kind == "f" else "<i4"
    array = ElementTree.SubElement(section, "DataArray", type=VTK_NUMBERS[number], Name=name, format="binary")
    if values.ndim == 2:
        array.set("NumberOfComponents", str(values.shape[1]))
    data = values.astype(number, copy=False).tobytes()
    blocks = [zlib.compress(data[start : start + BLOCK], 1) for start in range(0, len(data), BLOCK)]
    header = np.array([len(blocks), BLOCK, len(data) % BLOCK, *map(len, blocks)], "<u8")
    array.text = (base64.b64encode(header.tobytes()) + base64.b64encode(b"".join(blocks))).decode()


def to_pyvista(field: SampledField) -> pyvista.UnstructuredGrid:
    """The grid that `write_vtu` writes."""
    import pyvista

    points = in_space(field.points, field.dimension).astype(float)
    grid = pyvista.UnstructuredGrid({VTK_SIMPLEX[field.dimension]: field.cells}, points)
    for name, values in _point_arrays(field).items():
        grid.point_data[name] = in_space(values, field.dimension)
    for name, values in field.cell_data.items():
        grid.cell_data[name] = values
    return grid
