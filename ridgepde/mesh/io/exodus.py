"""Exodus II: element blocks, side sets and node sets.

meshio drops side sets and the blocks' names, and fails on the types TETRA4 and WEDGE6.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import MeshData, check_count
from ridgepde.mesh.groups import Group
from ridgepde.mesh.io.node_orders import EXODUS, add_cells, kind_of, unsupported
from ridgepde.mesh.io.numbers import text_of
from ridgepde.mesh.shapes import FACETS, corner_lists

# By the first three letters of a block's type.
KINDS = {"TRI": "triangle", "QUA": "quad", "TET": "tetra", "PYR": "pyramid", "WED": "wedge", "HEX": "hexahedron"}
KINDS |= dict.fromkeys(("BAR", "BEA", "TRU", "EDG", "LIN", "ROD"), "line") | dict.fromkeys(("SPH", "CIR"), "point")

# The corners of sides 1, 2, and so on.
SIDES = {
    "triangle": FACETS["triangle"],
    "quad": FACETS["quad"],
    "tetra": corner_lists("013 123 032 021"),
    "pyramid": corner_lists("014 124 234 304 0321"),
    "wedge": corner_lists("0143 1254 0352 021 345"),
    "hexahedron": corner_lists("0154 1265 2376 0473 0321 4567"),
}
SHELL_SIDES = {"triangle": corner_lists("012 021 01 12 20"), "quad": corner_lists("0123 0321 01 12 23 30")}


def read(path: Path) -> MeshData:
    """netCDF's own library reads zeros where a classic file was cut short, so SciPy and h5py read it."""
    with path.open("rb") as stream:
        magic = stream.read(4)
    if magic == b"\x89HDF":
        import h5py

        with h5py.File(path, "r", locking=False) as file:
            return _mesh_data(file, lambda variable: variable.attrs["elem_type"])
    if magic not in (b"CDF\1", b"CDF\2"):
        raise InputError("it is not an Exodus file in classic netCDF or netCDF-4. Export it again as one of those")
    from scipy.io import netcdf_file

    with netcdf_file(path, mmap=False) as file:
        return _mesh_data(file.variables, lambda variable: variable.elem_type)


def _mesh_data(variables: Any, type_of: Any) -> MeshData:
    blocks = [(variables[name], group) for name, group in _entities(variables, "eb", "connect")]
    check_count(sum(block.shape[0] for block, _ in blocks), "elements")
    axes = [variables[name] for name in ("coordx", "coordy", "coordz") if name in variables]
    check_count((axes[0] if axes else variables["coord"]).shape[-1], "nodes")
    mesh_data = MeshData(np.array([axis[:] for axis in axes] or variables["coord"][:], float).T)

    # Shells number their two faces before their edges. Plain triangles in space are shells to Cubit but not to all
    # writers; only a side past the third tells.
    side_sets = [
        (np.array(variables[name][:], int) - 1, np.array(variables[name.replace("elem", "side")][:], int) - 1, group)
        for name, group in _entities(variables, "ss", "elem_ss")
    ]
    is_shell, is_loose = np.empty(0, bool), np.empty(0, bool)
    for block, group in blocks:
        name = type_of(block)
        name, nodes = (name if isinstance(name, str) else text_of(bytes(name))).upper(), np.array(block[:], int) - 1
        if name[:3] == "SHE":
            kind = kind_of(1 if nodes.shape[1] == 2 else 2, nodes.shape[1])
        elif not (kind := KINDS.get(name[:3], "")):
            raise unsupported(f"cells of type {name}")
        cells = add_cells(mesh_data, EXODUS, kind, nodes)
        mesh_data.groups.append(Group(*group, cells))
        is_shell = np.r_[is_shell, np.full(len(cells), "SHELL" in name)]
        is_loose = np.r_[is_loose, np.full(len(cells), kind == "triangle" and "SHELL" not in name)]

    used_sides = {side for elements, sides, _ in side_sets for side in np.unique(sides[is_loose[elements]])}
    if mesh_data.points.shape[1] == 3 and used_sides:
        if max(used_sides) > 2 or any(block.shape.dimension == 3 for block in mesh_data.blocks):
            is_shell |= is_loose
        elif used_sides == {2}:
            raise InputError("its side sets are ambiguous, as it has triangles with three coordinates. Export it in 2D")
    for elements, sides, group in side_sets:
        shells = is_shell[elements]
        facets = [mesh_data.add_sides(elements[~shells], sides[~shells], SIDES)]
        facets.append(mesh_data.add_sides(elements[shells], sides[shells], SHELL_SIDES))
        mesh_data.groups.append(Group(*group, np.concatenate(facets)))
    for name, group in _entities(variables, "ns", "node_ns"):
        mesh_data.node_groups.append(Group(*group, np.array(variables[name][:], int) - 1))
    return mesh_data


def _entities(variables: Any, prefix: str, content: str) -> Iterator[tuple[str, tuple[str | None, int]]]:
    """The variable, name and number of each block or set that is not empty."""
    numbers, names = (variables[key][:] if key in variables else [] for key in (f"{prefix}_prop1", f"{prefix}_names"))
    indices = [key.removeprefix(content) for key in variables if key.startswith(content)]
    for index in sorted(int(index) - 1 for index in indices if index.isdigit()):
        name = text_of(names[index].tobytes()) if index < len(names) else ""
        yield f"{content}{index + 1}", (name or None, int(numbers[index]) if index < len(numbers) else index + 1)
