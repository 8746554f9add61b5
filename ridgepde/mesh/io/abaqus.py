"""Abaqus input files: parts and their instances, element sets, node sets and surfaces.

meshio loses parts and instances in silence, drops surfaces, and fails on common types such as CPS6 and CPS8R.
"""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import MeshData, check_count
from ridgepde.mesh.groups import Group
from ridgepde.mesh.io.abaqus_deck import DeckPart, Instance, Keyword, keywords
from ridgepde.mesh.io.abaqus_sets import NONE, Sets, title
from ridgepde.mesh.io.node_orders import ABAQUS, add_cells
from ridgepde.mesh.io.numbers import Numbering, cut_short


def read(path: Path) -> MeshData:
    deck = keywords(path)
    instances = _instances(deck)
    cells = [rows for instance in instances.values() for part in instance.parts for *_, rows in part.cells]
    check_count(sum(map(len, cells)), "elements")
    placed = [_placed(instance) for instance in instances.values()]
    mesh_data = MeshData(np.concatenate(placed))
    mesh_data.warnings += [line for instance in instances.values() for part in instance.parts for line in part.warnings]
    for instance, start in zip(instances.values(), np.cumsum([0, *map(len, placed)]), strict=False):
        _add_elements(instance, int(start), mesh_data)
    _add_sets(instances, mesh_data)

    if any("AX" in keyword.options.get("type", "").upper() for keyword in deck if keyword.name == "element"):
        mesh_data.warnings.append("The elements are axisymmetric, but the domain is their plane section.")
    _check_end(deck, mesh_data)
    return mesh_data


def _check_end(deck: list[Keyword], mesh_data: MeshData) -> None:
    """The format has no end mark and no counts. The sign of a cut between two elements is nodes that belong to none."""
    last = deck[-1]
    if last.name == "element":
        used = np.bincount(np.concatenate([NONE, *(block.nodes.ravel() for block in mesh_data.blocks)]))
        if spare := len(mesh_data.points) - np.count_nonzero(used):
            mesh_data.warnings.append(
                f"The file may be cut short: it ends in elements that leave {spare} nodes unused."
            )
        mesh_data.may_lack_cells = not spare
    elif "\n" not in last.data[len(last.data.rstrip()) :] and not last.name.startswith("end"):
        mesh_data.warnings.append("The file may be cut short: its last line has no line break.")


def _instances(deck: list[Keyword]) -> dict[str, Instance]:
    """The instances by lower-case name, with the top level last, under ""."""
    top = current = DeckPart()
    parts: dict[str, Instance] = {}
    instances: dict[str, Instance] = {}
    for keyword in deck:
        name = keyword.options.get("name", "")
        if keyword.name == "part":
            parts[name.lower()] = Instance(name, [current := DeckPart()])
        elif keyword.name == "instance":
            part = parts.get(keyword.options.get("part", "").lower())
            if part is None or name.lower() in instances:
                raise InputError(f"instance {name!r} is defined twice, or its part is missing. Export it again")
            instances[name.lower()] = Instance(name, [*part.parts, current := DeckPart()], keyword.rows())
        elif keyword.name in ("endpart", "endinstance"):
            current = top
        else:
            current.take(keyword)
    if not instances and len(parts) > 1:
        raise cut_short("it has several parts but no assembly that places them")
    return (instances or parts) | {"": Instance("", [top])}


def _placed(instance: Instance) -> Floats:
    """The instance's points: shifted, and then turned about the axis through two points by an angle in degrees."""
    points = np.concatenate([np.empty((0, 3)), *(points for part in instance.parts for points in part.points)])
    for row in instance.placement:
        values = np.array([float(word or 0) for word in row] + [0] * (3 - len(row)))
        if len(values) == 3:
            points = points + values
        else:
            from scipy.spatial.transform import Rotation

            axis = values[3:6] - values[:3]
            turn = Rotation.from_rotvec(values[6] * axis / np.linalg.norm(axis), degrees=True)
            points = values[:3] + turn.apply(points - values[:3])
    return points


def _add_elements(instance: Instance, first_point: int, mesh_data: MeshData) -> None:
    node_labels = np.concatenate([NONE, *(labels for part in instance.parts for labels in part.node_labels)])
    numbering = Numbering(node_labels)
    labels, elements = [NONE], [NONE]
    for kind, family, rows in (cells for part in instance.parts for cells in part.cells):
        labels.append(rows[:, 0])
        if kind == "point":
            elements.append(np.full(len(rows), -1))
            continue
        nodes = first_point + numbering(rows[:, 1:])
        if kind == "line" and nodes.shape[1] == 3:  # Abaqus lists the middle node second, and other writers last
            reach = np.linalg.norm(mesh_data.points[nodes[:, 1:]] - mesh_data.points[nodes[:, :1]], axis=2)
            nodes = np.c_[nodes[:, 0], np.where(reach[:, 0] > reach[:, 1], nodes[:, 1], nodes[:, 2])]
        elements.append(add_cells(mesh_data, ABAQUS, kind, nodes))
        instance.families.append((family, elements[-1]))
    instance.labels["nset"] = numbering, first_point + np.arange(len(node_labels))
    instance.labels["elset"] = Numbering(np.concatenate(labels), "element"), np.concatenate(elements)


def _add_sets(instances: dict[str, Instance], mesh_data: MeshData) -> None:
    shown: dict[tuple[str, str], dict[str, list[Ints]]] = defaultdict(lambda: defaultdict(list))  # then by instance
    spellings: dict[str, str] = {}
    sets = Sets(instances, mesh_data)
    for place, (instance, entry) in enumerate(sets.entries):
        (kind, name), members = title(entry), sets.added_at(place)
        # CAE makes hidden sets, with names such as _PickedSet2, of whatever is clicked on.
        is_hidden = isinstance(entry, Keyword) and "internal" in entry.options and kind != "surface"
        if name and members is not None and not is_hidden:
            spellings.setdefault(name.lower(), name)
            shown[kind, name.lower()][instance.name].append(members)
    for (kind, name), by_instance in shown.items():
        if kind == "material" and ("elset", name) in shown:
            continue
        groups = mesh_data.node_groups if kind == "nset" else mesh_data.groups
        joined = {owner: np.concatenate(members) for owner, members in by_instance.items()}
        # As in Abaqus, the bare name is the top level's set; where there is none, it is all the instances' sets.
        groups.append(Group(spellings[name], None, joined.get("", np.concatenate(list(joined.values())))))
        if len(joined) > 1 and kind != "material":
            groups += [Group(f"{owner}.{spellings[name]}", None, part) for owner, part in joined.items() if owner]
