"""What the sets, surfaces and sections of an Abaqus file hold."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from ridgepde.arrays import Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import MeshData
from ridgepde.mesh.io.abaqus_cells import FACES, side_of
from ridgepde.mesh.io.abaqus_deck import Instance, Keyword
from ridgepde.mesh.io.numbers import cut_short

NONE = np.empty(0, int)


def title(entry: Keyword | tuple[str, str, Ints]) -> tuple[str, str]:
    """The kind and name of the set that an entry adds to."""
    if not isinstance(entry, Keyword):
        return entry[:2]
    if entry.name.endswith("section"):
        return "material", entry.options.get("material", "")
    if entry.name == "surface":
        return "nset" if entry.options.get("type", "").lower() == "node" else "surface", entry.options["name"]
    return entry.name, entry.options[entry.name]


class Sets:
    """The members of sets, found on demand, since a keyword may name a set that comes later in the file."""

    def __init__(self, instances: dict[str, Instance], mesh_data: MeshData) -> None:
        self.entries = [(each, entry) for each in instances.values() for part in each.parts for entry in part.sets]
        self._instances, self._mesh_data = instances, mesh_data
        self._added: dict[int, Ints | None] = {}
        self._open: set[int] = set()
        self._places: dict[tuple[str, str, str], list[int]] = defaultdict(list)
        for place, (instance, entry) in enumerate(self.entries):
            kind, name = title(entry)
            self._places[instance.name, kind, name.lower()].append(place)
        self._families = np.full(mesh_data.count, "", "U5")
        for family, elements in (pair for instance in instances.values() for pair in instance.families):
            self._families[elements] = family

    def added_at(self, place: int) -> Ints | None:
        """What an entry adds to its set; None for a surface that cannot be read."""
        if place not in self._added:
            instance, entry = self.entries[place]
            if place in self._open:
                raise InputError(f"the set {title(entry)[1]!r} is defined by way of itself. List its members")
            self._open.add(place)
            if isinstance(entry, Keyword):
                self._added[place] = self._members(entry, instance, place)
            else:
                self._added[place] = _labelled(instance, entry[0], entry[2], self._mesh_data)
        return self._added[place]

    def _members(self, keyword: Keyword, instance: Instance, place: int) -> Ints | None:
        options, rows, kind = keyword.options, keyword.rows(), title(keyword)[0]
        owner = self._instances.get(options.get("instance", instance.name).lower())
        if owner is None:
            raise cut_short(f"the instance {options['instance']!r} is used but not defined")
        if kind == "material":
            return self._set(owner, "elset", options["elset"].lower())
        if kind == "surface":
            return self._faces(keyword, owner)
        if keyword.name == "surface":
            return self._named(owner, kind, [row[0] for row in rows])
        if "generate" in options:
            known = owner.labels[kind][0].labels
            ranges = [[*map(int, row), 1][:3] for row in rows]
            spans = [(known[slice(*np.searchsorted(known, [a, b + 1]))], a, step) for a, b, step in ranges]
            labels = np.concatenate([NONE, *(span[(span - a) % step == 0] for span, a, step in spans)])
            return _labelled(owner, kind, labels, self._mesh_data)
        if kind == "nset" and "elset" in options:
            elements = self._set(owner, "elset", options["elset"].lower())
            nodes = [block.nodes[np.isin(block.elements, elements)].ravel() for block in self._mesh_data.blocks]
            return np.concatenate([NONE, *nodes])
        return self._named(owner, kind, [word for row in rows for word in row], place)

    def _faces(self, keyword: Keyword, owner: Instance) -> Ints | None:
        options, mesh_data, by_face = keyword.options, self._mesh_data, defaultdict(list)
        for row in keyword.rows():
            by_face[[*row, ""][1].upper()].append(row[0])
        is_listed = options.get("type", "element").lower() == "element" and not options.keys() & {"combine", "crop"}
        if not is_listed or by_face.keys() & {"", "INTERIOR", "EDGE"}:
            mesh_data.warnings.append(f"The surface {options['name']!r} does not list element faces, and was left out.")
            return None
        sides = [NONE]
        for face, words in by_face.items():
            elements = self._named(owner, "elset", words)
            families = self._families[elements]
            for family in np.unique(families).tolist():
                same, side = elements[families == family], side_of(face, family)
                if side is None:
                    mesh_data.warnings.append(
                        f"The surface {options['name']!r} lists {face}, which is no face of a {family} element, "
                        "and that was left out."
                    )
                else:
                    sides.append(same if side < 0 else mesh_data.add_sides(same, np.full(len(same), side), FACES))
        return np.concatenate(sides)

    def _named(self, owner: Instance, kind: str, words: list[str], before: float = math.inf) -> Ints:
        """What a list of labels and sets holds."""
        found, labels = [NONE], defaultdict(list)
        for word in filter(None, map(str.lower, words)):
            scope, rest = self._scoped(owner, kind, word)
            if rest.isdigit():
                labels[scope.name.lower()].append(int(rest))
            else:
                found.append(self._set(owner, kind, word, before))
        for name, numbers in labels.items():
            found.append(_labelled(self._instances[name], kind, np.array(numbers), self._mesh_data))
        return np.concatenate(found)

    def _set(self, owner: Instance, kind: str, word: str, before: float = math.inf) -> Ints:
        """A set that another lists is copied as it stands `before` that entry, unless all of it comes later."""
        scope, name = self._scoped(owner, kind, word)
        places = [place for place in self._places.get((scope.name, kind, name), []) if place != before]
        if not places:
            self._mesh_data.warnings.append(f"The set {name!r} is used but not defined, and was left out.")
        parts = map(self.added_at, [place for place in places if place < before] or places)
        return np.unique(np.concatenate([NONE, *(part for part in parts if part is not None)]))

    def _scoped(self, owner: Instance, kind: str, word: str) -> tuple[Instance, str]:
        """The instance and the rest of `instance.rest`. Both may hold dots, and the assembly's name may come first."""
        pieces = word.split(".")
        for first in (0, 1):
            for cut in range(first + 1, len(pieces)):
                scope, rest = self._instances.get(".".join(pieces[first:cut])), ".".join(pieces[cut:])
                if scope and (rest.isdigit() or (scope.name, kind, rest) in self._places):
                    return scope, rest
        return owner, word


def _labelled(instance: Instance, kind: str, labels: Ints, mesh_data: MeshData) -> Ints:
    numbering, indices = instance.labels[kind]
    positions = numbering.find(labels)
    if (positions < 0).any():
        mesh_data.warnings.append(f"Some sets list {numbering.what}s that are not defined; the file may be incomplete.")
    found = indices[positions[positions >= 0]]
    return found[found >= 0]
