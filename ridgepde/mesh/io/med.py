"""Salome's MED format. Elements and nodes belong to families, and a family to any number of named groups.

meshio fails on names with accents, and on 9-node quadrilaterals and 27-node hexahedra.
"""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ridgepde.arrays import Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import MeshData, check_count
from ridgepde.mesh.groups import Group, listed
from ridgepde.mesh.io.node_orders import MED, add_cells, kind_of, unsupported
from ridgepde.mesh.io.numbers import text_of

NAME_WIDTH = 80

# The dimension and number of nodes of each type.
TYPES = {
    name: (dimension, int(size))
    for dimension, entries in enumerate(
        [
            "PO1:1",
            "SE2:2 SE3:3 SE4:4",
            "TR3:3 TR6:6 TR7:7 QU4:4 QU8:8 QU9:9",
            "TE4:4 T10:10 PY5:5 P13:13 PE6:6 P15:15 P18:18 HE8:8 H20:20 H27:27",
        ]
    )
    for name, size in (entry.split(":") for entry in entries.split())
}


def read(path: Path) -> MeshData:
    with h5py.File(path, "r", locking=False) as file:
        names = list(file["ENS_MAA"])
        if len(names) != 1:
            raise InputError(f"it holds {len(names)} meshes ({listed(names)}). Export the one to solve on by itself")
        mesh = step = file["ENS_MAA"][names[0]]
        if mesh.attrs.get("TYP", 0) or mesh.attrs.get("REP", 0):
            raise InputError("it is a structured grid, or not Cartesian. Export it as an unstructured mesh")
        if "NOE" not in mesh:  # since version 3, a mesh is a series of steps
            step = mesh[min(mesh)]
        cells = step.get("MAI", {})
        for name in cells:
            if name not in TYPES or "NOD" not in cells[name]:
                raise unsupported(f"cells of type {name}")
        check_count(sum(cells[name]["NOD"].size // TYPES[name][1] for name in cells), "elements")
        check_count(count := int(step["NOE/COO"].attrs["NBR"]), "nodes")

        mesh_data = MeshData(step["NOE/COO"][()].reshape(-1, count).T)
        families = [np.empty(0, int)]
        for name, block in cells.items():
            dimension, size = TYPES[name]
            elements = add_cells(mesh_data, MED, kind_of(dimension, size), block["NOD"][()].reshape(size, -1).T - 1)
            families.append(block["FAM"][()].reshape(len(elements)) if "FAM" in block else np.zeros_like(elements))
        definitions = mesh.get("FAS") or file.get(f"FAS/{names[0]}", {})
        mesh_data.groups = _groups(definitions.get("ELEME", {}), np.concatenate(families))
        if "FAM" in step["NOE"]:
            mesh_data.node_groups = _groups(definitions.get("NOEUD", {}), step["NOE/FAM"][()].reshape(count))
    return mesh_data


def _groups(definitions: Any, families: Ints) -> list[Group]:
    numbers = defaultdict(list)
    for family in definitions.values():
        names = family["GRO/NOM"][()].tobytes() if "GRO" in family else b""
        for start in range(0, len(names), NAME_WIDTH):
            numbers[text_of(names[start : start + NAME_WIDTH])].append(family.attrs["NUM"])
    return [Group(name, None, np.flatnonzero(np.isin(families, same))) for name, same in numbers.items() if name]
