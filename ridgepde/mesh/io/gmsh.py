"""Gmsh's MSH format, versions 1, 2, 4.0 and 4.1, in text and binary. meshio reads the nodes and cells.

Names and entities are read here, as meshio keeps only an entity's first group and a name's last dimension.
"""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from ridgepde.arrays import Ints
from ridgepde.mesh.build.mesh_data import MeshData, split_by
from ridgepde.mesh.groups import Group, listed
from ridgepde.mesh.io.from_meshio import add_gmsh_cells
from ridgepde.mesh.io.gmsh_file import GmshFile
from ridgepde.mesh.io.numbers import Stream, text_of

Key = tuple[int, int]  # a dimension and a number
Physicals = dict[Key, Ints | None]  # of each entity; None for the ghost cells and the seams that partitioning adds


def read(path: Path) -> MeshData:
    file = GmshFile(path)
    mesh, physicals = file.mesh(), _physicals(file)
    mesh_data = MeshData(mesh.points, repeats_cells=file.version < 4)
    members: dict[Key, list[Ints]] = defaultdict(list)
    if file.version < 4:
        tags = mesh.cell_data.get("gmsh:physical") or [np.zeros(len(block), int) for block in mesh.cells]
        for block, numbers in zip(mesh.cells, tags, strict=True):
            for number, elements in split_by(np.abs(numbers), add_gmsh_cells(mesh_data, block.type, block.data)):
                if number:
                    members[block.dim, number].append(elements)
    else:
        tags = mesh.cell_data.get("gmsh:geometrical", [])
        entities = [(block.dim, int(numbers[0])) for block, numbers in zip(mesh.cells, tags, strict=True)]
        for block, entity in zip(mesh.cells, entities, strict=True):
            if (numbers := physicals.get(entity, ())) is not None:
                elements = add_gmsh_cells(mesh_data, block.type, block.data)
                for number in numbers:
                    members[block.dim, int(number)].append(elements)
        if "PartitionedEntities" not in file.sections:
            mesh_data.warnings += _unmeshed(physicals, set(entities))

    lines = re.findall(rb'(\d)\s+(-?\d+)\s+"(.*)"', file.sections.get("PhysicalNames", b""))
    names = {(int(dimension), abs(int(number))): text_of(name) for dimension, number, name in lines}
    for key in sorted(members.keys() | names.keys()):
        mesh_data.groups.append(Group(names.get(key), key[1], np.concatenate([np.empty(0, int), *members[key]])))
    if names and not any(members.values()) and file.version < 4:
        mesh_data.warnings.append("Mesh.SaveAll drops the tags in format 2.2. Turn it off, or save in format 4.1.")
    return mesh_data


def _physicals(file: GmshFile) -> Physicals:
    physicals: Physicals = {}
    for name in ("Entities", "PartitionedEntities"):
        if name in file.sections:
            physicals |= _entities(Stream(file.sections[name], file.types), file.version, name != "Entities")
    return physicals


def _entities(stream: Stream, version: float, is_partitioned: bool) -> Physicals:
    physicals: Physicals = {}
    if is_partitioned:
        stream.one("s")
        for ghost in stream.take("i", 2 * stream.one("s"))[::2].tolist():
            physicals[2, ghost] = physicals[3, ghost] = None
    for dimension, count in enumerate(stream.take("s", 4).tolist()):
        for _ in range(count):
            entity, parent_dimension = stream.one("i"), dimension
            if is_partitioned:
                parent_dimension = int(stream.take("i", 2)[0])
                stream.take("i", stream.one("s"))
            stream.take("d", 3 if dimension == 0 and version > 4 else 6)
            numbers = np.abs(stream.take("i", stream.one("s")))  # the sign is an orientation
            physicals[dimension, entity] = numbers if parent_dimension == dimension else None
            if dimension:
                stream.take("i", stream.one("s"))
    return physicals


def _unmeshed(physicals: Physicals, meshed: set[Key]) -> list[str]:
    """A warning if some of the model's surfaces or volumes have no cells."""
    top = max((dimension for dimension, _ in physicals), default=0)
    missing = [str(key[1]) for key in physicals if key[0] == top and key not in meshed]
    if top < 2 or not missing:
        return []
    kind = "Surface" if top == 2 else "Volume"
    return [
        f"The model's {kind} {listed(missing)} has no cells in the file. If it is part of the domain, "
        f"put it in a Physical {kind} and mesh it."
    ]
