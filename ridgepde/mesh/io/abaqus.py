"""Abaqus input files: parts and their instances, element sets, node sets and surfaces.

meshio loses parts and instances in silence, drops surfaces, and fails on common types such as CPS6 and CPS8R.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import Listing, check_count
from ridgepde.mesh.groups import Group
from ridgepde.mesh.io.abaqus_cells import FACES
from ridgepde.mesh.io.abaqus_deck import DeckPart, Keyword, keywords
from ridgepde.mesh.io.node_orders import ABAQUS, add_cells
from ridgepde.mesh.io.numbers import Numbering, cut_short

NONE = np.empty(0, int)


@dataclass
class Instance:
    """Parts put in place. Its sets, by keyword and lower-case name, index the listing's elements or points."""

    name: str
    parts: list[DeckPart]
    placement: list[list[str]] = field(default_factory=list)
    labels: dict[str, tuple[Numbering, Ints]] = field(default_factory=dict)  # the index of each label, by keyword
    sets: dict[tuple[str, str], Ints] = field(default_factory=dict)


def read(path: Path) -> Listing:
    deck = keywords(path)
    instances = _instances(deck)
    cells = [rows for instance in instances.values() for part in instance.parts for _, rows in part.cells]
    check_count(sum(map(len, cells)), "elements")
    placed = [_placed(instance) for instance in instances.values()]
    listing = Listing(np.concatenate(placed))
    for instance, start in zip(instances.values(), np.cumsum([0, *map(len, placed)]), strict=False):
        _add_elements(instance, int(start), listing)
    _add_sets(instances, listing)

    if any("AX" in keyword.options.get("type", "").upper() for keyword in deck if keyword.name == "element"):
        listing.warnings.append("The elements are axisymmetric, but the domain is their plane section.")
    _check_end(deck, listing)
    return listing


def _check_end(deck: list[Keyword], listing: Listing) -> None:
    """The format has no end mark and no counts. The sign of a cut between two elements is nodes that belong to none."""
    last = deck[-1]
    if last.name == "element":
        used = np.bincount(np.concatenate([NONE, *(block.nodes.ravel() for block in listing.blocks)]))
        if spare := len(listing.points) - np.count_nonzero(used):
            listing.warnings.append(f"The file may be cut short: it ends in elements that leave {spare} nodes unused.")
        listing.may_lack_cells = not spare
    elif "\n" not in last.data[len(last.data.rstrip()) :] and not last.name.startswith("end"):
        listing.warnings.append("The file may be cut short: its last line has no line break.")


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


def _add_elements(instance: Instance, first_point: int, listing: Listing) -> None:
    node_labels = np.concatenate([NONE, *(labels for part in instance.parts for labels in part.node_labels)])
    numbering = Numbering(node_labels)
    labels, elements = [NONE], [NONE]
    for kind, rows in (cells for part in instance.parts for cells in part.cells):
        labels.append(rows[:, 0])
        if kind == "point":
            elements.append(np.full(len(rows), -1))
            continue
        nodes = first_point + numbering(rows[:, 1:])
        if kind == "line" and nodes.shape[1] == 3:  # Abaqus lists the middle node second, and other writers last
            reach = np.linalg.norm(listing.points[nodes[:, 1:]] - listing.points[nodes[:, :1]], axis=2)
            nodes = np.c_[nodes[:, 0], np.where(reach[:, 0] > reach[:, 1], nodes[:, 1], nodes[:, 2])]
        elements.append(add_cells(listing, ABAQUS, kind, nodes))
    instance.labels["nset"] = numbering, first_point + np.arange(len(node_labels))
    instance.labels["elset"] = Numbering(np.concatenate(labels), "element"), np.concatenate(elements)


def _add_sets(instances: dict[str, Instance], listing: Listing) -> None:
    shown: dict[tuple[str, str], dict[str, list[Ints]]] = defaultdict(lambda: defaultdict(list))  # then by instance
    spellings: dict[str, str] = {}
    for instance in instances.values():
        for entry in (entry for part in instance.parts for entry in part.sets):
            if isinstance(entry, Keyword):
                kind, name, members = _members(entry, instance, instances, listing)
            else:
                kind, name, members = entry[0], entry[1], _labelled(instance, entry[0], entry[2], listing)
            key = kind, name.lower()
            instance.sets[key] = np.union1d(instance.sets.get(key, NONE), members)
            # CAE makes hidden sets, with names such as _PickedSet2, of whatever is clicked on.
            if name and not (isinstance(entry, Keyword) and "internal" in entry.options and kind != "surface"):
                spellings.setdefault(name.lower(), name)
                shown[key][instance.name].append(members)
    for (kind, name), by_instance in shown.items():
        if kind == "material" and ("elset", name) in shown:
            continue
        groups = listing.node_groups if kind == "nset" else listing.groups
        joined = {owner: np.concatenate(members) for owner, members in by_instance.items()}
        # As in Abaqus, the bare name is the top level's set; where there is none, it is all the instances' sets.
        groups.append(Group(spellings[name], None, joined.get("", np.concatenate(list(joined.values())))))
        if len(joined) > 1 and kind != "material":
            groups += [Group(f"{owner}.{spellings[name]}", None, part) for owner, part in joined.items() if owner]


def _members(
    keyword: Keyword, instance: Instance, instances: dict[str, Instance], listing: Listing
) -> tuple[str, str, Ints]:
    """The kind and name of the set that a keyword adds to, and what it adds."""
    options, rows = keyword.options, keyword.rows()
    owner = instances[options["instance"].lower()] if "instance" in options else instance

    def named(kind: str, words: list[str]) -> Ints:
        found, labels = [NONE], defaultdict(list)
        for word in filter(None, map(str.lower, words)):
            prefix, _, rest = word.partition(".")
            scope, word = (instances[prefix], rest) if prefix in instances and rest else (owner, word)
            if word.isdigit():
                labels[scope.name.lower()].append(int(word))
            elif (kind, word) in scope.sets:
                found.append(scope.sets[kind, word])
            else:
                listing.warnings.append(f"The set {word!r} is used but not defined, and was left out.")
        found += [_labelled(instances[name], kind, np.array(numbers), listing) for name, numbers in labels.items()]
        return np.concatenate(found)

    if keyword.name.endswith("section"):
        return "material", options.get("material", ""), named("elset", [options["elset"]])
    if keyword.name != "surface":
        kind = keyword.name
        if "generate" in options:
            known = owner.labels[kind][0].labels
            ranges = [[*map(int, row), 1][:3] for row in rows]
            spans = [(known[slice(*np.searchsorted(known, [a, b + 1]))], a, step) for a, b, step in ranges]
            labels = np.concatenate([NONE, *(span[(span - a) % step == 0] for span, a, step in spans)])
            return kind, options[kind], _labelled(owner, kind, labels, listing)
        if kind == "nset" and "elset" in options:
            elements = named("elset", [options["elset"]])
            nodes = [block.nodes[np.isin(block.elements, elements)].ravel() for block in listing.blocks]
            return kind, options[kind], np.concatenate([NONE, *nodes])
        return kind, options[kind], named(kind, [word for row in rows for word in row])

    kind = options.get("type", "element").lower()
    if kind == "node":
        return "nset", options["name"], named("nset", [row[0] for row in rows])
    by_face = defaultdict(list)
    for row in rows:
        by_face[[*row, ""][1].upper()].append(row[0])
    if kind != "element" or by_face.keys() & {"", "INTERIOR", "EDGE"} or options.keys() & {"combine", "crop"}:
        listing.warnings.append(f"The surface {options['name']!r} does not list element faces, and was left out.")
        return "surface", "", NONE
    sides = [NONE]
    for face, words in by_face.items():
        elements = named("elset", words)
        if face[1:].isdigit():
            elements = listing.add_sides(elements, np.full(len(elements), int(face[1:]) - 1), FACES)
        sides.append(elements)  # SPOS and SNEG are the shell element itself
    return "surface", options["name"], np.concatenate(sides)


def _labelled(instance: Instance, kind: str, labels: Ints, listing: Listing) -> Ints:
    numbering, indices = instance.labels[kind]
    positions = numbering.find(labels)
    if (positions < 0).any():
        listing.warnings.append(f"Some sets list {numbering.what}s that are not defined; the file may be incomplete.")
    found = indices[positions[positions >= 0]]
    return found[found >= 0]
