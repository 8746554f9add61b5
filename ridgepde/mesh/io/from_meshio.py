"""meshio's meshes, with tags in their cell sets, cell data and point sets."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from ridgepde.arrays import Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import MeshData, check_count, split_by
from ridgepde.mesh.groups import Group
from ridgepde.mesh.io.cell_data import tags_among
from ridgepde.mesh.io.node_orders import VTK, add_cells, gmsh_shape, unsupported

HIGHER_TRIANGLES = {"triangle10": 3, "triangle15": 4, "triangle21": 5}  # Gmsh and VTK order these alike
GMSH_ORDERS = HIGHER_TRIANGLES | {"quad16": 3, "quad25": 4, "quad36": 5, "tetra20": 3, "tetra35": 4, "tetra56": 5}
GMSH_ORDERS |= {"hexahedron64": 3, "wedge18": 2, "pyramid14": 2}


def mesh_data_of(mesh: Any) -> MeshData:
    if not hasattr(mesh, "cell_sets"):
        raise InputError(f"from_meshio takes a meshio.Mesh, not a {type(mesh).__name__}; for a file, use Domain.read")
    check_count(sum(len(block.data) for block in mesh.cells), "elements")
    mesh_data = MeshData(np.array(mesh.points, float), repeats_cells="gmsh:physical" in mesh.cell_data)
    add = add_gmsh_cells if "gmsh:geometrical" in mesh.cell_data else _add
    blocks = [add(mesh_data, block.type, block.data) for block in mesh.cells]
    if not mesh_data.count:
        return mesh_data

    # Gmsh's names come as (number, dimension), and MED's families as lists of names.
    physical = {(int(v[1]), int(v[0])): name for name, v in mesh.field_data.items() if np.shape(v) == (2,)}
    families = getattr(mesh, "cell_tags", None)
    members: dict[tuple[str | None, int | None], list[Ints]] = defaultdict(list)
    arrays = {name: np.concatenate([np.ravel(part) for part in parts]) for name, parts in mesh.cell_data.items()}
    chosen, tagged, tags = tags_among(arrays, mesh_data.count, mesh_data.warnings)
    dimensions = np.concatenate([np.full(len(block.nodes), block.shape.dimension) for block in mesh_data.blocks])
    for dimension, rows in split_by(dimensions[tagged], np.arange(len(tagged))):
        for number, elements in split_by(np.abs(tags[rows]) if physical else tags[rows], tagged[rows]):
            if families and chosen == "cell_tags":
                for name in families.get(number, ()):
                    members[name, None].append(elements)
            else:
                members[physical.get((dimension, number)), number].append(elements)
    numbers = {name: number for (_, number), name in physical.items()}
    for name, parts in mesh.cell_sets.items():
        if not name.startswith("gmsh:"):
            if len(parts) != len(blocks):
                raise InputError(f"the cell set {name!r} does not have one entry for each block of cells")
            chosen_rows = [(block, rows) for block, rows in zip(blocks, parts, strict=True) if rows is not None]
            members[name, numbers.get(name)] += [block[np.asarray(rows, int)] for block, rows in chosen_rows]
    mesh_data.groups = [Group(*key, np.concatenate([np.empty(0, int), *parts])) for key, parts in members.items()]
    mesh_data.node_groups = [Group(name, None, np.asarray(points, int)) for name, points in mesh.point_sets.items()]
    return mesh_data


def add_gmsh_cells(mesh_data: MeshData, name: str, nodes: Ints) -> Ints:
    """Add a block that meshio read from a Gmsh file. It puts only some types' nodes into VTK's order."""
    if name in GMSH_ORDERS:
        return mesh_data.add(gmsh_shape(_kind(name), GMSH_ORDERS[name]), nodes)
    return _add(mesh_data, name, nodes)


def _add(mesh_data: MeshData, name: str, nodes: Ints) -> Ints:
    if name in HIGHER_TRIANGLES:
        return add_gmsh_cells(mesh_data, name, nodes)
    if _kind(name) not in VTK:
        raise unsupported(f"cells of type {name}")
    return add_cells(mesh_data, VTK, _kind(name), nodes)


def _kind(name: str) -> str:
    return name.rstrip("0123456789").replace("vertex", "point")
