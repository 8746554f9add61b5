"""The patches that cover a mesh, and cutting one of them by a plane."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.patches import clipping
from ridgepde.patches.boxes import extents
from ridgepde.patches.edges import singular_edges
from ridgepde.patches.markers import FacetMarkers
from ridgepde.patches.patch import CutFace, CutPatch
from ridgepde.patches.simplicial.patch import Facets, components, groups_of

# A plane this near to a vertex, relative to the patch's radius, goes through it.
SNAP = 1e-11
# A part that is fewer than this many snaps thick is rounding, and the cut that would make it is refused.
THINNEST = 30.0


class Partition:
    """At first, one patch for each subdomain: a set of cells that no wall and no tagged facet divides."""

    def __init__(self, markers: FacetMarkers, fixed: Mask) -> None:
        self.mesh = mesh = markers.mesh
        first, second = mesh.facet_cells.T
        is_wall = markers.is_wall() | (markers.kinds > 0)
        others = (first + second)[mesh.cell_facets] - np.arange(len(mesh.cells))[:, None]
        self._neighbours = np.where(is_wall[mesh.cell_facets], -1, others)
        self._slots = np.full(len(mesh.cells), -1)
        self.origins = owners = components(len(mesh.cells), mesh.facet_cells[~is_wall])
        self.edges = singular_edges(markers, is_wall, owners, fixed)
        no_planes = np.zeros((0, mesh.dimension + 2))
        patches = [
            CutPatch(mesh, int(markers.cell_subdomains[cells[0]]), k, no_planes, cells)
            for k, cells in groups_of(owners)
        ]

        numbers, sides = np.nonzero(markers.conditions >= 0)
        inner = np.flatnonzero(is_wall & (markers.conditions[:, 0] < 0))
        labels = np.r_[markers.conditions[numbers, sides], markers.transmissions[inner]]
        is_flipped = np.where(
            labels[len(sides) :] < 0, owners[first[inner]] > owners[second[inner]], markers.reversed[inner]
        )
        facets = Facets.of(mesh, np.r_[numbers, inner]).flipped(np.r_[sides == 1, is_flipped])
        pairs = owners[facets.cells]
        pairs[: len(sides), 1] = -1
        keys, groups = np.unique(np.c_[pairs, labels, markers.kinds[facets.numbers]], axis=0, return_inverse=True)
        faces = [
            CutFace(tuple(patches[k] for k in keys[group, :2] if k >= 0), int(keys[group, 2]), True, facets[members])
            for group, members in groups_of(groups.ravel())
        ]
        self._patches = dict.fromkeys(patches)
        _attach(faces)
        for k, members in groups_of(self.edges.origins):
            patches[k].edges, patches[k].segments = members, self.edges.segments[members]
        self._forget_cells(patches, mesh.size)

    def __iter__(self) -> Iterator[CutPatch]:
        return iter(list(self._patches))

    def __len__(self) -> int:
        return len(self._patches)

    def faces(self) -> list[CutFace]:
        return [face for patch in self._patches for face in patch.faces if face.sides[0] is patch]

    def split(self, patch: CutPatch, plane: Floats, least_share: float = 0.0) -> list[CutPatch]:
        """Replace a patch by its connected parts on each side of a plane (normal, offset, snap).

        It stays as it is if the plane misses it, or would cut off less than `least_share` of its volume.
        """
        plane = np.append(plane[:-1], plane[-1] + self.mesh.rounding + SNAP * patch.box.radius)
        self._slots[patch.members] = np.arange(len(patch.members))
        try:
            parts = self._parts(patch, plane, least_share)
        finally:
            self._slots[patch.members] = -1
        if parts is None:
            return [patch]
        children, faces = parts
        self._replace([patch], children, list(patch.faces), faces)
        for child in children:
            _inherit_edges(patch, child)
        return children

    def _parts(self, patch: CutPatch, plane: Floats, least_share: float) -> tuple[list[CutPatch], list[CutFace]] | None:
        labels, section, beside = self._section(patch, plane)
        if not len(section) or (count := int(labels.max()) + 1) < 2:
            return None
        cut = Facets(section, plane[None, :-2].repeat(len(section), 0), beside, np.full(len(section), -1))
        faces = [*patch.faces, CutFace((patch, patch), -1, False, cut)]
        whole, ends = Facets.joined([face.facets for face in faces]), np.cumsum([len(face.facets) for face in faces])
        is_mine = np.array([[face.sides[0] is patch, face.sides[1:] == (patch,)] for face in faces])
        vertices, parents, keys, (volumes, surfaces) = clipping.split_facets(
            whole.vertices,
            whole.normals,
            whole.cells,
            ends,
            is_mine,
            plane,
            self._slots,
            labels,
            count,
            patch.box.centre,
        )
        if (volumes <= np.maximum(least_share * patch.volume, THINNEST * plane[-1] * surfaces / 2)).any():
            return None

        children = []
        for k in range(count):
            members, sides = np.nonzero(labels == k)
            planes = np.concatenate([patch.planes, plane[None]])
            planes[-1, :-1] *= 1 - 2 * sides[0]
            cells = patch.members[members] if len(patch.members) else patch.members
            children.append(CutPatch(self.mesh, patch.subdomain, patch.origin, planes, cells))
        order = keys.argsort(kind="stable")
        keys, parents, new_faces = keys[order], parents[order], []
        columns = (column.take(parents, 0) for column in (whole.normals, whole.cells, whole.numbers))
        facets = Facets(vertices.take(order, 0), *columns)
        for start, end in pairwise([0, *((keys[1:] != keys[:-1]).nonzero()[0] + 1).tolist(), len(keys)]):
            if (key := keys.item(start)) >= 0:
                face, mine = faces[key // (count + 1) ** 2], divmod(key % (count + 1) ** 2, count + 1)
                sides = tuple(children[k - 1] if k else side for side, k in zip(face.sides, mine, strict=False))
                new_faces.append(CutFace(sides, face.label, face.is_wall, facets[start:end]))
        return children, new_faces

    def _replace(
        self, old: list[CutPatch], new: list[CutPatch], old_faces: list[CutFace], faces: list[CutFace]
    ) -> None:
        radius = max(patch.box.radius for patch in old)
        _detach(old_faces)
        _attach(faces)
        for patch in old:
            del self._patches[patch]
        self._patches.update(dict.fromkeys(new))
        self._forget_cells(new, radius)

    def _section(self, patch: CutPatch, plane: Floats) -> tuple[Ints, Floats, Ints]:
        if patch.is_convex:
            heights = patch.vertices @ plane[:-2] - plane[-2]
            sides = plane[None][: int(min(heights.max(), -heights.min()) > plane[-1])]
            section = clipping.sides_within(sides, patch.planes, patch.box.centre, 2 * patch.box.radius)[0]
            return np.array([[0, 1]]), section, np.full((len(section), 2), -1)
        mesh = self.mesh
        return clipping.split_cells(
            mesh.points, mesh.cells, self._neighbours, patch.members, self._slots, patch.planes, plane
        )

    def _forget_cells(self, patches: list[CutPatch], radius: float) -> None:
        """Convex, straight patches and the faces between them need no mesh, however fine it is."""
        snap = self.mesh.rounding + SNAP * radius
        for patch in patches:
            heights = extents(patch.vertices, patch.planes[:, :-2], False)[1] - patch.planes[:, -2]
            patch.planes = patch.planes[heights > -THINNEST * patch.planes[:, -1]]
            if not patch.is_convex and not patch.is_curved:
                sides = clipping.planes_of(patch.rim.vertices, patch.rim.normals, (-patch.rim_areas).argsort(), snap)[0]
                if len(sides) and (extents(patch.vertices, sides[:, :-2], False)[1] - sides[:, -2]).max() <= snap:
                    patch.planes, patch.members = sides, patch.members[:0]
        for face in dict.fromkeys(face for patch in patches for face in patch.faces):
            if all(side.is_convex for side in face.sides) and (merged := _merged(face, snap)) is not None:
                _detach([face])
                _attach([replace(face, facets=merged)])
        for patch in patches:
            if patch.is_convex and len(patch.rim) > 2 * sum(len(face.facets) for face in patch.faces):
                for name in ("rim", "rim_areas", "vertices", "nodes"):
                    patch.__dict__.pop(name, None)


def _attach(faces: list[CutFace]) -> None:
    for face in faces:
        for side in dict.fromkeys(face.sides):
            side.faces.append(face)


def _detach(faces: list[CutFace]) -> None:
    for face in faces:
        for side in dict.fromkeys(face.sides):
            side.faces.remove(face)


def _merged(face: CutFace, snap: float) -> Facets | None:
    """Fewer facets for each flat part of a face that fills all the room between the planes of its sides."""
    facets, dimension = face.facets, face.facets.normals.shape[1]
    if len(facets) < dimension:
        return None
    sides, side_of = clipping.planes_of(facets.vertices, facets.normals, (-face.areas).argsort(), snap)
    if len(facets) <= (dimension - 1) * len(sides) or not len(sides):
        return None
    planes, own = np.concatenate([patch.planes for patch in face.sides]), face.sides[0].vertices
    radius = 4 * face.sides[0].box.radius
    vertices, which = clipping.sides_within(sides, planes, own[0], radius)
    wanted, found = np.bincount(side_of, face.areas), np.bincount(which, clipping.areas_of(vertices), len(sides))
    is_full = np.abs(found - wanted) <= 1e-9 * wanted
    vertices, which = vertices[is_full[which]], which[is_full[which]]
    examples = np.empty(len(sides), int)
    examples[side_of] = np.arange(len(facets))
    new = replace(facets[examples[which]], vertices=vertices)
    return Facets.joined([new, facets[~is_full[side_of]]])


def _inherit_edges(parent: CutPatch, child: CutPatch) -> None:
    if not len(parent.edges):
        return
    box = child.box
    # The box tells apart parts that the same planes bound.
    normals = np.concatenate([box.normals, -box.normals])
    planes = np.empty((len(child.planes) + len(normals), child.planes.shape[1]))
    planes[: -len(normals)], sides = child.planes, planes[-len(normals) :]
    sides[:, :-2], sides[:, -2] = normals, extents(child.vertices, normals, False)[1]
    sides[:, -1] = child.planes[:, -1].max() + 1e-9 * box.radius
    segments, is_kept = clipping.clip_segments(parent.segments, planes)
    child.edges, child.segments = parent.edges[is_kept], segments[is_kept]
