"""The law on a mesh that is cut wherever the data jump or kink along a plane, so that they are piecewise smooth."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.law.conservation import Condition, Conductor, ConservationLaw, Material, Pin, Transmission, is_nonlinear
from ridgepde.law.operators import combined
from ridgepde.law.roles import Roles
from ridgepde.mesh.cutting import SNAP, cut_mesh
from ridgepde.mesh.domain import Domain
from ridgepde.mesh.groups import memberships
from ridgepde.mesh.mesh import Mesh, lattice
from ridgepde.mesh.simplices import measures
from ridgepde.patches.markers import FacetMarkers
from ridgepde.patches.simplicial.patch import Patch, groups_of
from ridgepde.symbolic.fields import Field
from ridgepde.symbolic.program import Program, Switch

Part = TypeVar("Part", Material, Condition, Transmission)


@dataclass(frozen=True, eq=False)
class Subdomains:
    domain: Domain
    fields: tuple[Field, ...]
    mesh: Mesh
    cell_parents: Ints  # (m,): in the domain's mesh
    facet_parents: Ints  # (f,): in the domain's mesh, or -1
    materials: tuple[Material, ...]  # of each subdomain
    law_materials: Ints  # (subdomains,): the law's material
    cell_subdomains: Ints
    conditions: tuple[Condition, ...]
    facet_conditions: Ints  # (f, 2)
    transmissions: tuple[Transmission, ...]
    facet_transmissions: Ints  # (f, 2): on the side that the transmission leaves, or -1
    pins: tuple[Pin, ...]

    @classmethod
    def of(cls, law: ConservationLaw) -> Subdomains:
        mesh = law.domain.mesh
        pairs = np.where(mesh.facet_cells < 0, -1, law.cell_material[mesh.facet_cells])
        transmissions = np.full(pairs.shape, -1)
        for number, pair in enumerate(law.transmissions):
            transmissions[(pairs == pair).all(axis=1), 0] = number
            transmissions[(pairs == pair[::-1]).all(axis=1), 1] = number
        transmissions[law.facet_condition[:, 0] >= 0] = -1
        subdomains = cls(
            law.domain,
            law.fields,
            mesh,
            np.arange(len(mesh.cells)),
            np.arange(len(mesh.facets)),
            law.materials,
            np.arange(len(law.materials)),
            law.cell_material,
            law.conditions,
            law.facet_condition,
            tuple(law.transmissions.values()),
            transmissions,
            law.pins,
        )
        tried: set[Switch] = set()
        while planes := [switch for switch in _plane_switches(subdomains.programs) if switch not in tried]:
            usable = []
            for switch in planes:
                if (cut := subdomains._cut(switch)) is None:
                    tried.add(switch)
                else:
                    subdomains = cut
                    usable.append(switch)
            subdomains = subdomains._folded(usable)
        jumps = [_across_period(each) for each in subdomains.conditions if each.shift is not None]
        return replace(subdomains, transmissions=(*subdomains.transmissions, *jumps))

    @property
    def components(self) -> int:
        return self.fields[-1].rows.stop

    @property
    def parts(self) -> int:
        """The components that one number takes: 2 if it is complex."""
        return self.fields[0].parts

    @property
    def is_mixed(self) -> bool:
        """Whether its fields are told apart. Complex ones are not."""
        return len(self.fields) > 1 and self.parts == 1

    @cached_property
    def roles(self) -> Roles:
        fields = self.fields if self.is_mixed else (Field("u", (self.components,)),)
        return Roles.of(fields, [(each.flux, each.source) for each in self.materials])

    @property
    def may_bend(self) -> bool:
        return any(each.is_vector(self.mesh.dimension) for each in self.fields)

    @cached_property
    def conductors(self) -> list[Conductor]:
        return list(dict.fromkeys(each.conductor for each in self.conditions if each.conductor is not None))

    @property
    def periods(self) -> dict[int, tuple[Floats, int]]:
        """For each condition that has a shift: that, and its transmission."""
        shifts = {k: np.array(each.shift) for k, each in enumerate(self.conditions) if each.shift is not None}
        return {k: (shifts[k], label) for label, k in enumerate(shifts, len(self.transmissions) - len(shifts))}

    @property
    def programs(self) -> list[Program]:
        parts: list[Material | Condition | Transmission] = [*self.materials, *self.conditions, *self.transmissions]
        return [program for part in parts for program in part.programs]

    @cached_property
    def is_nonlinear(self) -> bool:
        return is_nonlinear(self.materials, self.conditions)

    @cached_property
    def jumps_with_state(self) -> bool:
        return any(program.jumps_with_state for program in self.programs)

    @cached_property
    def markers(self) -> FacetMarkers:
        transmissions = self.facet_transmissions
        return FacetMarkers(
            self.mesh,
            self.cell_subdomains,
            self.facet_conditions,
            transmissions.max(axis=1),
            transmissions[:, 1] >= 0,
            self.facet_kinds([group.members for group in self.domain.boundaries]),
        )

    def is_mostly_free(self, patch: Patch) -> bool:
        free = [face for face in patch.faces if len(face.sides) == 1 and not self.conditions[face.label].is_given]
        if not free:
            return False
        sizes = {face: measures(face.facets.vertices).sum() for face in patch.faces}
        return sum(sizes[face] for face in free) > 0.6 * sum(sizes.values())

    def facet_kinds(self, tagged_sets: Sequence[Ints]) -> Ints:
        """Equal (f,) where facets are in the same of these sets, and between the same regions; 0 if in none."""
        mesh = self.domain.mesh
        tags = memberships(len(mesh.facets), tagged_sets)
        regions = memberships(len(mesh.cells), [group.members for group in self.domain.regions])
        tags = np.where(self.facet_parents < 0, 0, tags[self.facet_parents])
        tagged = np.flatnonzero(tags)
        beside = self.mesh.facet_cells[tagged]
        beside = np.where(beside < 0, 0, 1 + regions[self.cell_parents[beside]])
        span = regions.max() + 2
        tags[tagged] = (tags[tagged] * span + beside.min(axis=1)) * span + beside.max(axis=1)
        return tags

    def _cut(self, switch: Switch) -> Subdomains | None:
        """None where curved cells would bend the cut out of the plane."""
        assert switch.plane is not None
        mesh, cells, facets = cut_mesh(self.mesh, *switch.plane)
        if not _stays_plane(mesh, *switch.plane):
            return None
        if mesh is self.mesh:
            return self
        is_swapped = cells[mesh.facet_cells[:, :1]] != self.mesh.facet_cells[facets, :1]

        def inherited(sides: Ints) -> Ints:
            return np.where(facets[:, None] < 0, -1, np.where(is_swapped, sides[facets, ::-1], sides[facets]))

        return replace(
            self,
            mesh=mesh,
            cell_parents=self.cell_parents[cells],
            facet_parents=np.where(facets < 0, -1, self.facet_parents[facets]),
            cell_subdomains=self.cell_subdomains[cells],
            facet_conditions=inherited(self.facet_conditions),
            facet_transmissions=inherited(self.facet_transmissions),
        )

    def _folded(self, switches: Sequence[Switch]) -> Subdomains:
        """With each part of the law replaced by what it is on each side of the planes."""
        mesh = self.mesh
        tolerance = mesh.rounding + SNAP * mesh.size

        def signs_at(vertices: Ints) -> Callable[[Ints, Switch], Ints]:
            def signs(which: Ints, switch: Switch) -> Ints:
                assert switch.plane is not None
                heights = mesh.points[vertices[which]] @ switch.plane[0] - switch.plane[1]
                return np.sign(np.where(np.abs(heights) <= tolerance, 0, heights).sum(axis=1)).astype(int)

            return signs

        in_cells, on_facets = signs_at(mesh.cells), signs_at(np.repeat(mesh.facets, 2, axis=0))
        materials, origins, cell_subdomains = _fold(
            self.materials, self.cell_subdomains, switches, in_cells, self.law_materials
        )
        conditions, _, facet_conditions = _fold(self.conditions, self.facet_conditions.ravel(), switches, on_facets)
        transmissions, _, sides = _fold(self.transmissions, self.facet_transmissions.ravel(), switches, on_facets)
        return replace(
            self,
            materials=materials,
            law_materials=origins,
            cell_subdomains=cell_subdomains,
            conditions=conditions,
            facet_conditions=facet_conditions.reshape(-1, 2),
            transmissions=transmissions,
            facet_transmissions=sides.reshape(-1, 2),
        )


def _across_period(condition: Condition) -> Transmission:
    zero = Program.of(np.zeros(condition.value.shape))
    return Transmission(combined(zero, condition.value, -1), zero, Program.of(np.zeros(())))


def _plane_switches(programs: Iterable[Program]) -> list[Switch]:
    return list(dict.fromkeys(s for program in programs for s in program.switches() if s.plane is not None))


def _fold(
    parts: Sequence[Part],
    labels: Ints,
    switches: Sequence[Switch],
    signs: Callable[[Ints, Switch], Ints],
    origins: Ints | None = None,
) -> tuple[tuple[Part, ...], Ints, Ints]:
    """The distinct folded parts, the origin of each, and the new labels. Parts of different origin stay apart."""
    numbers: dict[tuple[int, Part], int] = {}
    folded = np.full(len(labels), -1)
    members: Ints
    mine: list[Switch]
    for label, members in groups_of(labels):
        if label < 0:
            continue
        mine = [switch for switch in _plane_switches(parts[label].programs) if switch in switches]
        table = np.column_stack([np.zeros(len(members), int), *(signs(members, switch) for switch in mine)])
        rows, row_of = np.unique(table, axis=0, return_inverse=True)
        for row, inner in groups_of(row_of):
            sides = {
                switch: None if sign == 0 else bool(sign > 0) for switch, sign in zip(mine, rows[row, 1:], strict=True)
            }
            part = parts[label].mapped(partial(Program.on_side, sides=sides))
            key = 0 if origins is None else int(origins[label]), part
            folded[members[inner]] = numbers.setdefault(key, len(numbers))
    return tuple(part for _, part in numbers), np.array([origin for origin, _ in numbers], int), folded


def _stays_plane(mesh: Mesh, normal: Floats, offset: float) -> bool:
    """Whether no curved cell reaches across the plane."""
    curved = np.flatnonzero(mesh.map_rows >= 0)
    if mesh.geometry_map is None or not len(curved):
        return True
    vertices = mesh.points[mesh.cells[curved]]
    nodes = lattice(mesh.dimension, 3) / 3
    straight = (vertices[:, :1] + nodes @ (vertices[:, 1:] - vertices[:, :1])).reshape(-1, mesh.dimension)
    bent = straight + mesh.geometry_map(np.repeat(mesh.map_rows[curved], len(nodes)), straight)[0]
    heights = (bent @ normal - offset).reshape(len(curved), -1)
    tolerance = 10 * (mesh.rounding + SNAP * mesh.size)
    return not ((heights.max(axis=1) > tolerance) & (heights.min(axis=1) < -tolerance)).any()
