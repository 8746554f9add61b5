"""A script that reads a file with VTK, and writes its arrays to stdout as an .npz archive.

VTK's readers only print their errors, and a damaged file can crash them, so they get a process of their own.
Usage: vtk_arrays.py FILE MOST_CELLS. With more cells than that, only their count is written.
"""

import codecs
import io
import sys
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import VTK_CHAR, vtkOutputWindow, vtkStringOutputWindow
from vtkmodules.vtkFiltersCore import vtkAppendFilter
from vtkmodules.vtkIOLegacy import vtkDataSetReader
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

LAGRANGE = range(69, 73)

# meshio names its arrays' types in words that VTK's reader does not know.
MESHIO_TYPES = {
    b" vtktype%s%d" % (sign, bits): prefix + name
    for sign, prefix in ((b"int", b" "), (b"uint", b" unsigned_"))
    for bits, name in ((8, b"char"), (16, b"short"), (32, b"int"))
}


def reader_of(path: Path) -> Any:
    if path.suffix.lower() == ".vtu":
        reader = vtkXMLUnstructuredGridReader()
        reader.SetFileName(str(path))
        return reader
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    for written, known in MESHIO_TYPES.items():
        data = data.replace(written, known)
    reader = vtkDataSetReader()
    reader.SetInputArray(numpy_to_vtk(np.frombuffer(data, np.int8), deep=True, array_type=VTK_CHAR))
    reader.ReadFromInputStringOn()
    reader.ReadAllScalarsOn()
    return reader


def arrays_of(grid: Any) -> dict[str, Any]:
    if not grid.IsA("vtkUnstructuredGrid"):
        converter = vtkAppendFilter()
        converter.AddInputData(grid)
        converter.Update()
        grid = converter.GetOutput()
    try:
        types = vtk_to_numpy(grid.GetCellTypes())
    except TypeError:  # before VTK 9.6
        types = vtk_to_numpy(grid.GetCellTypesArray())
    offsets = vtk_to_numpy(grid.GetCells().GetOffsetsArray()).astype(np.int64)
    keys = np.diff(offsets) * 256 + types  # a cell's number of nodes and its type
    arrays = {
        "points": vtk_to_numpy(grid.GetPoints().GetData()),
        "connectivity": vtk_to_numpy(grid.GetCells().GetConnectivityArray()),
        "offsets": offsets,
        "keys": keys,
    }
    for key, first in zip(*np.unique(keys, return_index=True), strict=True):
        if key % 256 in LAGRANGE:
            arrays[f"nodes {key}"] = np.reshape(grid.GetCell(int(first)).GetParametricCoords(), (-1, 3))
    data = grid.GetCellData()
    for index in range(data.GetNumberOfArrays()):
        array = data.GetArray(index)
        if array is not None and array.GetDataTypeSize() and array.GetNumberOfComponents() == 1:
            arrays[f"data {array.GetName()}"] = vtk_to_numpy(array)
    return arrays


def main(path: str, most_cells: str) -> None:
    vtkOutputWindow.SetInstance(messages := vtkStringOutputWindow())
    reader = reader_of(Path(path))
    reader.Update()
    grid = reader.GetOutput()
    if message := messages.GetOutput():  # a line of where it happened, then what
        sys.exit("\n" + str(message).strip().splitlines()[:2][-1].rpartition("): ")[2])
    count = grid.GetNumberOfCells()
    np.savez(archive := io.BytesIO(), count=count, **(arrays_of(grid) if 0 < count <= int(most_cells) else {}))
    sys.stdout.buffer.write(archive.getbuffer())


if __name__ == "__main__":
    main(*sys.argv[1:])
