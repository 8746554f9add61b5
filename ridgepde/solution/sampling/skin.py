"""The triangles of a solid's surface and of a section. They come from its mesh, so they fit where patches do not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.mesh.mesh import Mesh, lattice
from ridgepde.mesh.simplices import clipped, edge_lengths, measures
from ridgepde.patches.simplicial.patch import Facets, components
from ridgepde.plotting.field import KEPT, REMOVED, SECTION
from ridgepde.plotting.viewpoint import Viewpoint
from ridgepde.quadrature.points import Simplices
from ridgepde.spaces.corners.wedges import LEAST_TURN

# Curved cells meet at a sharp edge if they turn by this much. Straight ones may stand for a curve, and so turn more.
LEAST_CURVED_TURN = 0.35
# A chord may stray this far from a curved wall, as a share of the domain: a third of a pixel.
SAG = 2e-4
# The cut is this share of the domain behind its position, where it could lie in a face between patches.
HAIR = 1.1e-5
FEW = 2e-3  # of the triangles
# The columns of a vertex. Its key is random, and is interpolated with the rest, so that equal keys mean one vertex.
POINT, NORMAL, STEP, KEY = slice(0, 3), slice(3, 6), 6, 7
NEXT = [1, 2, 0]


@dataclass(frozen=True, eq=False)
class Skin:
    """While straight. Triangles share their vertices, except across sharp edges and between materials."""

    vertices: Floats  # (n, 7): the POINT, its NORMAL, and the longest STEP that follows the wall's curve
    homes: Ints  # (n,): a cell that holds each vertex
    owners: Ints  # (n,): its piece
    triangles: Ints  # (m, 3)
    cells: Ints  # (m,)
    sides: Ints  # (m,): KEPT, REMOVED or SECTION

    @classmethod
    def of(cls, mesh: Mesh, materials: Ints, viewpoint: Viewpoint, owners: Callable[[Floats, Ints], Ints]) -> Skin:
        steps, heights = _steps(mesh), _heights(mesh, viewpoint)
        outer = np.flatnonzero(mesh.facet_cells[:, 1] < 0)
        corners, levels, parents = clipped(_outer_corners(mesh, materials, outer, steps), heights[mesh.facets[outer]])
        cells, sides = mesh.facet_cells[outer[parents], 0], np.where(levels.min(axis=1) < 0, KEPT, REMOVED)
        cut, cut_cells = section(mesh, viewpoint, steps)
        cut[:, :, KEY] += materials[cut_cells, None] + 1
        corners, cells = np.concatenate([corners, cut]).reshape(-1, KEY + 1), np.r_[cells, cut_cells]
        _, first, triangles = np.unique(corners[:, KEY], return_index=True, return_inverse=True)
        vertices, homes, sides = corners[first, :KEY], cells[first // 3], np.r_[sides, np.full(len(cut), SECTION)]
        return cls(vertices, homes, owners(vertices[:, POINT], homes), triangles.reshape(-1, 3), cells, sides)

    @property
    def area(self) -> float:
        return float(measures(self.vertices[:, POINT][self.triangles]).sum())

    def refined(self, longest: Callable[[Ints], Floats], owners: Callable[[Floats, Ints], Ints], most: int) -> Skin:
        """Until no triangle is longer than the pieces (m, 3) at its corners allow, or there are about `most`.

        By Rivara's bisection of longest edges, which leaves no vertex hanging.
        """
        vertices, homes, pieces = self.vertices, self.homes, self.owners
        triangles, parents = self.triangles, np.arange(len(self.triangles))
        lengths = _squared_sides(vertices, triangles)
        while True:
            allowed = np.minimum(longest(pieces[triangles]), vertices[:, STEP][triangles].min(axis=1))
            is_long = lengths > allowed[:, None] ** 2
            # A last round for a few triangles would cost as much as any other, and change little.
            if not FEW * len(triangles) < is_long.sum() <= most - len(triangles):
                return Skin(vertices, homes, pieces, triangles, self.cells[parents], self.sides[parents])
            a, b = triangles.ravel(), triangles[:, NEXT].ravel()
            keys, edges = np.unique(np.minimum(a, b) * len(vertices) + np.maximum(a, b), return_inverse=True)
            edges, is_marked, cells = edges.reshape(-1, 3), np.zeros(len(keys), bool), np.empty(len(keys), int)
            longest_edges, wanted = edges[np.arange(len(edges)), lengths.argmax(axis=1)], edges[is_long]
            while len(wanted):
                is_marked[wanted] = True
                is_split = is_marked[edges[:, 0]] | is_marked[edges[:, 1]] | is_marked[edges[:, 2]]
                wanted = longest_edges[is_split & ~is_marked[longest_edges]]
            cells[edges] = self.cells[parents, None]
            middles = np.where(is_marked, len(vertices) + np.cumsum(is_marked) - 1, -1)[edges[is_split]]
            a, b = np.divmod(keys[is_marked], len(vertices))
            new = (vertices[a] + vertices[b]) / 2
            vertices, homes = np.r_[vertices, new], np.r_[homes, cells[is_marked]]
            pieces = np.r_[pieces, owners(new[:, POINT], cells[is_marked])]
            parts, which = _split(triangles[is_split], middles, lengths[is_split])
            triangles, parents = np.r_[triangles[~is_split], parts], np.r_[parents[~is_split], parents[is_split][which]]
            lengths = np.r_[lengths[~is_split], _squared_sides(vertices, parts)]


def section(mesh: Mesh, viewpoint: Viewpoint, steps: Floats | None = None) -> tuple[Floats, Ints]:
    """The corners (m, 3, 8) of its triangles, and their cells (m,)."""
    heights = _heights(mesh, viewpoint)[mesh.cells]
    cells = np.flatnonzero((heights.min(axis=1) < 0) & (heights.max(axis=1) >= 0))
    vertices = np.zeros((len(mesh.points), KEY + 1))
    vertices[:, POINT], vertices[:, NORMAL], vertices[:, STEP] = mesh.points, viewpoint.normal, steps
    vertices[:, KEY] = np.random.default_rng(0).random(len(vertices))
    simplices, levels, parents = clipped(vertices[mesh.cells[cells]], heights[cells])
    is_below = ((levels == 0).sum(axis=1) == 3) & (levels.min(axis=1) < 0)
    return simplices[is_below][levels[is_below] == 0].reshape(-1, 3, KEY + 1), cells[parents[is_below]]


def _heights(mesh: Mesh, viewpoint: Viewpoint) -> Floats:
    return (mesh.points - viewpoint.position) @ viewpoint.normal + HAIR * mesh.size


def _steps(mesh: Mesh) -> Floats:
    """For each of the mesh's points."""
    steps = np.full(len(mesh.points), mesh.size)
    if mesh.geometry_map is not None:
        cells = np.flatnonzero(mesh.map_rows >= 0)
        terms = mesh.geometry_map.monomials[mesh.map_rows[cells]][
            :, lattice(3, mesh.geometry_map.degree).sum(axis=1) > 1
        ]
        bulges = np.linalg.norm(terms, axis=2).max(axis=1) / 4 + mesh.rounding
        lengths = edge_lengths(mesh.points[mesh.cells[cells]]).mean(axis=1)
        np.minimum.at(steps, mesh.cells[cells], (lengths * np.sqrt(SAG * mesh.size / bulges))[:, None])
    return steps


def _outer_corners(mesh: Mesh, materials: Ints, outer: Ints, steps: Floats) -> Floats:
    """(f, 3, 8), with the mean normal of the facets that join smoothly at each."""
    facets, ends = Facets.of(mesh, outer), mesh.facets[outer].ravel()
    at = Simplices.of_facets(mesh, facets).place(np.eye(3), np.ones(3))
    assert at.normals is not None
    # Each side of each facet, as two corners. A facet's vertices are sorted, so neighbours agree on their order.
    sides = (3 * np.arange(len(outer))[:, None, None] + [[0, 1], [0, 2], [1, 2]]).reshape(-1, 2)
    sides = sides[np.lexsort(ends[sides].T)]
    one, other, material = sides[:-1], sides[1:], materials[facets.cells[:, 0]]
    is_curved = (mesh.map_rows[facets.cells[:, 0]] >= 0)[np.c_[one[:, 0], other[:, 0]] // 3].all(axis=1)
    cosines = (at.normals[one] * at.normals[other]).sum(axis=2).mean(axis=1)
    is_smooth: Mask = cosines > np.cos(np.where(is_curved, LEAST_CURVED_TURN, LEAST_TURN[3]))
    is_smooth &= (ends[one] == ends[other]).all(axis=1) & (material[one[:, 0] // 3] == material[other[:, 0] // 3])
    groups = components(len(ends), np.c_[one[is_smooth].ravel(), other[is_smooth].ravel()])
    normals = np.column_stack([np.bincount(groups, at.weights * column) for column in at.normals.T])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    keys = np.random.default_rng(0).random(len(normals))
    return np.c_[mesh.points[ends], normals[groups], steps[ends], keys[groups]].reshape(-1, 3, KEY + 1)


def _squared_sides(vertices: Floats, triangles: Ints) -> Floats:
    corners = vertices[:, POINT][triangles]
    sides = corners - corners[:, NEXT]
    return np.einsum("mki,mki->mk", sides, sides)


def _split(triangles: Ints, middles: Ints, lengths: Floats) -> tuple[Ints, Ints]:
    """At the vertices `middles` (m, 3) of their sides, or -1, the longest first. The parts, and their parents."""
    turn = (lengths.argmax(axis=1)[:, None] + np.arange(3)) % 3
    (a, b, c), (ab, bc, ca) = (np.take_along_axis(each, turn, axis=1).T for each in (triangles, middles))
    parts = np.r_[np.c_[ab, np.where(ca < 0, c, ca), a], np.c_[ab, b, np.where(bc < 0, c, bc)]]
    parts = np.r_[parts, np.c_[ab, c, ca], np.c_[ab, bc, c]]
    exists = parts.min(axis=1) >= 0
    return parts[exists], np.tile(np.arange(len(triangles)), 4)[exists]
