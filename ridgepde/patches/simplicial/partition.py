"""The patches that cover a mesh, and cutting one of them by a plane."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.mesh.polygons import fan, halves, ring_of
from ridgepde.mesh.simplices import SKEW, clipped, measures
from ridgepde.patches.markers import FacetMarkers
from ridgepde.patches.simplicial.merging import merge_if_convex, merged_facets
from ridgepde.patches.simplicial.patch import Face, Facets, Frame, Patch, components, groups_of

# A part that a cut would sever, with less than this share of its side, stays attached.
CRUMB = 0.1
# A plane this near to a vertex, relative to the patch's width, goes through it.
SNAP = 1e-10


@dataclass(frozen=True, eq=False)
class _Plane:
    point: Floats
    normal: Floats
    snap: float  # a vertex this near lies on it

    def heights(self, vertices: Floats) -> Floats:
        heights = ((vertices - self.point) * self.normal).sum(axis=-1)
        heights[np.abs(heights) <= self.snap] = 0
        return heights

    def clip(self, facets: Facets) -> tuple[Facets, Floats]:
        """Pieces that each lie on one side, and the sums of their heights."""
        vertices, heights, parents = clipped(facets.vertices, self.heights(facets.vertices))
        if len(parents) > len(facets):
            facets = Facets(vertices, facets.normals[parents], facets.cells[parents], facets.numbers[parents])
        return facets, heights.sum(axis=1)

    def sides_of_segments(self, facets: Facets) -> tuple[Facets | None, Facets | None]:
        """What lies below and above, of segments that do not run along the plane."""
        heights = self.heights(facets.vertices)
        listed = heights.ravel().tolist()
        if max(listed) <= 0:
            return facets, None
        if min(listed) >= 0:
            return None, facets
        if len(facets) == 1:
            low = int(listed[1] < listed[0])
            start, end, parts = facets.vertices[0, low], facets.vertices[0, 1 - low], facets.vertices[None].repeat(2, 0)
            fraction = listed[low] / (listed[low] - listed[1 - low])
            parts[0, 0, 1 - low] = parts[1, 0, low] = start + fraction * (end - start)
            rest = facets.normals, facets.cells, facets.numbers
            return Facets(parts[0], *rest), Facets(parts[1], *rest)
        below, above = heights < 0, heights > 0
        rows, lows = np.arange(len(facets)), heights.argmin(axis=1)
        start, end = facets.vertices[rows, lows], facets.vertices[rows, 1 - lows]
        fractions = heights[rows, lows] / np.minimum(heights[rows, lows] - heights[rows, 1 - lows], -self.snap)
        crossings = (start + fractions[:, None] * (end - start))[:, None]

        def side(within: Mask, beyond: Mask) -> Facets:
            vertices = np.where(beyond[:, :, None], crossings, facets.vertices)
            return Facets(vertices, facets.normals, facets.cells, facets.numbers)[within[:, 0] | within[:, 1]]

        return side(below, above), side(above, below)

    def is_above(self, facets: Facets, heights: Floats, side: int) -> Mask:
        """Whether the cell on that side of each facet lies above the plane."""
        return np.where(heights == 0, (facets.normals @ self.normal > 0) == bool(side), heights > 0)


class SimplicialPartition:
    """At first, one patch for each connected part of each subdomain."""

    def __init__(self, markers: FacetMarkers) -> None:
        self.mesh = mesh = markers.mesh
        self._kinds = markers.kinds
        self._numbers, self._frames = count(), dict[Hashable, tuple[Floats, Frame]]()
        is_wall = markers.is_wall()
        links = Facets.of(mesh, np.flatnonzero(~is_wall))
        owners = components(len(mesh.cells), links.cells)
        links_of = dict(groups_of(owners[links.cells[:, 0]]))
        patches = [
            self._patch(
                k,
                int(markers.cell_subdomains[cells[0]]),
                mesh.points[mesh.cells[cells]],
                cells,
                links[links_of.get(k, np.zeros(0, int))],
            )
            for k, cells in groups_of(owners)
        ]
        faces = []
        numbers, sides = np.nonzero(markers.conditions >= 0)
        outer = Facets.of(mesh, numbers).flipped(sides == 1)
        for owner, mine in groups_of(owners[outer.cells[:, 0]]):
            for label, members in groups_of(markers.conditions[numbers[mine], sides[mine]]):
                faces.append(Face((patches[owner],), label, outer[mine[members]]))
        numbers = np.flatnonzero(is_wall & (markers.conditions[:, 0] < 0))
        pairs, labels = owners[mesh.facet_cells[numbers]], markers.transmissions[numbers]
        inner = Facets.of(mesh, numbers).flipped(
            np.where(labels < 0, pairs[:, 0] > pairs[:, 1], markers.reversed[numbers])
        )
        for key, mine in groups_of(owners[inner.cells] @ [len(patches), 1]):
            pair = tuple(patches[k] for k in divmod(key, len(patches)))
            faces += [Face(pair, label, inner[mine[members]]) for label, members in groups_of(labels[mine])]
        self._patches = dict.fromkeys(patches)
        self._attach(patches, faces)

    def __iter__(self) -> Iterator[Patch]:
        return iter(list(self._patches))

    def __len__(self) -> int:
        return len(self._patches)

    def __contains__(self, patch: Patch) -> bool:
        return patch in self._patches

    def faces(self) -> list[Face]:
        return [face for patch in self._patches for face in patch.faces if face.sides[0] is patch]

    def split(self, patch: Patch, point: Floats, normal: Floats) -> list[Patch]:
        """Replace a patch by the connected parts on each side of a plane; by itself, if the plane misses it."""
        normal = normal / np.linalg.norm(normal)
        extents = (patch.outline - point) @ normal
        plane = _Plane(point, normal, self.mesh.rounding + SNAP * (extents.max() - extents.min()))
        is_polygon = patch.is_convex and self.mesh.dimension == 2 and not len(patch.links)
        if is_polygon and (parts := self._split_polygon(patch, plane)) is not None:
            return parts

        simplices, heights, parents = clipped(patch.simplices, plane.heights(patch.simplices))
        volumes = measures(simplices)
        simplices, heights, cells = simplices[volumes > 0], heights[volumes > 0], patch.cells[parents[volumes > 0]]
        above = heights.sum(axis=1) > 0
        if above.all() or not above.any():
            return [patch]
        on_plane = ~above & ((heights == 0).sum(axis=1) == self.mesh.dimension) & np.isin(cells, cells[above])
        vertices = simplices[on_plane][heights[on_plane] == 0].reshape(-1, *2 * (self.mesh.dimension,))
        section = Facets(
            vertices,
            np.broadcast_to(normal, (len(vertices), len(normal))),
            np.column_stack([cells[on_plane]] * 2),
            np.full(len(vertices), -1),
        )
        links, link_heights = plane.clip(patch.links)
        link_sides = np.column_stack([plane.is_above(links, link_heights, side) for side in (0, 1)])
        if patch.is_convex:
            link_sides[:, 1] = link_sides[:, 0]  # the section covers the whole cut
        inner = Facets.joined([links, section])
        inner_sides = np.concatenate([link_sides, np.tile([False, True], (len(section), 1))])
        child_of = _children(cells, above, volumes[volumes > 0], inner.cells, inner_sides)

        pairs = child_of(inner.cells, inner_sides)
        is_link = (pairs[:, 0] == pairs[:, 1]) & (inner.numbers >= 0)
        children = {
            k: self._patch(
                patch.origin, patch.subdomain, simplices[mine], cells[mine], inner[is_link & (pairs[:, 0] == k)]
            )
            for k, mine in groups_of(child_of(cells, above))
        }
        between = pairs[:, 0] != pairs[:, 1]
        cut, pairs = inner[between].flipped(pairs[between, 0] > pairs[between, 1]), np.sort(pairs[between], axis=1)
        faces = [
            Face(tuple(children[k] for k in pairs[mine[0]]), -1, cut[mine])
            for _, mine in groups_of(pairs @ [len(children), 1])
        ]
        for face in patch.faces:
            side = face.sides.index(patch)
            facets, face_heights = plane.clip(face.facets)
            for k, mine in groups_of(child_of(facets.cells[:, side], plane.is_above(facets, face_heights, side))):
                faces.append(_handed(face, patch, children[k], facets[mine]))
        self._replace(patch, list(children.values()))
        self._attach(list(children.values()), faces)
        return [child for child in children.values() if child in self]

    def _split_polygon(self, patch: Patch, plane: _Plane) -> list[Patch] | None:
        """The usual case, at a fifth of the cost: its parts are convex, and their faces need no merging."""
        ring = ring_of(patch.simplices)
        if (found := halves(ring, plane.heights(ring))) is None:
            return None
        *rings, ends = found
        fans = [fan(part, patch.frame(part) @ SKEW[:2]) for part in rings]
        children = [
            self._patch(patch.origin, patch.subdomain, part, np.full(len(part), -1), patch.links) for part in fans
        ]
        ends = ends[(patch.frame(ends) @ SKEW[:2]).argsort()]
        faces = [Face(tuple(children), -1, Facets(ends[None], plane.normal[None], np.full((1, 2), -1), np.full(1, -1)))]
        for face in patch.faces:
            for child, facets in zip(children, plane.sides_of_segments(face.facets), strict=True):
                if facets is not None:
                    faces.append(_handed(face, patch, child, facets))
        self._replace(patch, children)
        _list_on_sides(faces)
        return children

    def _replace(self, patch: Patch, children: list[Patch]) -> None:
        for face in patch.faces:
            for other in face.sides:
                if other is not patch:
                    other.faces.remove(face)
        del self._patches[patch]
        self._patches.update(dict.fromkeys(children))

    def _patch(self, origin: int, subdomain: int, simplices: Floats, cells: Ints, links: Facets) -> Patch:
        return Patch(self.mesh, next(self._numbers), origin, subdomain, simplices, cells, links, self._frames)

    def _attach(self, patches: list[Patch], faces: list[Face]) -> None:
        faces = [replace(face, facets=face.facets[real]) for face in faces if (real := _is_real(face.facets)).any()]
        _list_on_sides(faces)
        for patch in patches:
            if patch.faces:
                merge_if_convex(patch, self._kinds)
            else:  # a sliver that lay within rounding of a cut, and has no part in the geometry
                del self._patches[patch]
        for face in faces:
            # Tagged facets within one subdomain stay as they are, since the region on each side may change along them.
            is_within = len(face.sides) == 2 and face.sides[0].subdomain == face.sides[1].subdomain
            is_tagged = is_within and self._kinds[face.facets.numbers[face.facets.numbers >= 0]].any()
            if all(side.is_convex for side in face.sides) and not is_tagged:
                facets = merged_facets(face.facets, self._kinds, min(face.sides, key=lambda side: side.volume))
                for side in face.sides:
                    side.faces.remove(face)
                _list_on_sides([replace(face, facets=facets)])


def _list_on_sides(faces: list[Face]) -> None:
    for face in faces:
        for side in face.sides:
            side.faces.append(face)


def _handed(face: Face, parent: Patch, child: Patch, facets: Facets) -> Face:
    return Face(tuple(child if side is parent else side for side in face.sides), face.label, facets)


def _is_real(facets: Facets) -> Mask:
    return measures(facets.vertices) > 0


def _children(
    cells: Ints, above: Mask, volumes: Floats, link_cells: Ints, link_sides: Mask
) -> Callable[[Ints, Mask], Ints]:
    """The function from a cell and a side of the plane to the connected part that holds that piece of it."""
    if cells[0] < 0:
        return lambda _, is_above: is_above.astype(int)
    pieces, piece_of = np.unique(2 * cells + above, return_inverse=True)

    def find(cell: Ints, is_above: Mask) -> Ints:
        # A facet that rounding puts just past its cell's last piece belongs to that piece.
        keys = 2 * cell + is_above
        found = np.minimum(np.searchsorted(pieces, keys), len(pieces) - 1)
        return np.where(pieces[found] == keys, found, np.minimum(np.searchsorted(pieces, keys ^ 1), len(pieces) - 1))

    pairs = find(link_cells, link_sides)
    same_side = pieces[pairs[:, 0]] % 2 == pieces[pairs[:, 1]] % 2
    labels = components(len(pieces), pairs[same_side])
    if labels.max() > 1:
        side_volumes = np.bincount(above, volumes)
        is_crumb = np.bincount(labels[piece_of], volumes)[labels] < CRUMB * side_volumes[pieces % 2]
        joined = components(len(pieces), pairs[same_side | is_crumb[pairs].any(axis=1)])
        labels = joined if joined.max() > 0 else labels
    return lambda cell, is_above: labels[find(cell, is_above)]
