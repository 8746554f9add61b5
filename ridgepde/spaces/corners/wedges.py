"""Where walls turn, end or meet: points in 2D and edges in 3D, with the sectors around them."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from math import cos, sin

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.patches.markers import FacetMarkers
from ridgepde.patches.simplicial.patch import components, groups_of

# A smaller turn, in radians, is rounding in 2D. In 3D it is the faceting of a smooth surface, left to refinement.
LEAST_TURN = {2: 1e-8, 3: 0.6}


@dataclass(frozen=True, eq=False)
class Sector:
    """The part of one subdomain between two walls, anticlockwise from the first."""

    subdomain: int
    start: float  # the first wall's angle in the corner's plane
    angle: float
    facets: tuple[int, int]
    sides: tuple[int, int]  # which of each facet's two cells is in the sector
    lengths: tuple[float, float]  # how far each facet reaches from the corner


@dataclass(frozen=True, eq=False)
class CornerGeometry:
    ends: Floats  # (2, d); in 2D, the point twice
    plane: Floats  # (2, d): orthonormal directions across the corner
    sectors: tuple[Sector, ...]
    is_curved: bool

    def direction(self, angle: float) -> Floats:
        return cos(angle) * self.plane[0] + sin(angle) * self.plane[1]


def corner_geometries(markers: FacetMarkers, least_turn: float | None = None) -> list[CornerGeometry]:
    """All but those that a single wall passes straight through."""
    mesh, dimension = markers.mesh, markers.mesh.dimension
    is_wall = markers.is_wall()
    cells, local, keys = _wedges(markers, is_wall)
    rows = np.arange(len(cells))[:, None]
    vertices = mesh.points[mesh.cells[cells][rows, local]]  # the corner's, then the two others
    ends = vertices[:, [0, dimension - 2]]
    planes = _planes(ends)
    arms = vertices[:, -2:] - ends[:, :1]
    is_curved = mesh.map_rows[cells] >= 0
    if mesh.geometry_map is not None:
        jacobians = mesh.geometry_map(mesh.map_rows[cells[is_curved]], ends[is_curved].mean(axis=1))[1]
        arms[is_curved] = arms[is_curved] @ jacobians.swapaxes(1, 2)
    flat = np.einsum("nai,nbi->nab", arms, planes) @ [1, 1j]
    facets = mesh.cell_facets[cells][rows, local[:, :-3:-1]]  # the facet along an arm is opposite the other's end
    clockwise = (np.angle(flat[:, 1] / flat[:, 0]) < 0)[:, None]
    flat, facets = np.where(clockwise, flat[:, ::-1], flat), np.where(clockwise, facets[:, ::-1], facets)

    corner_of = np.unique(keys, return_inverse=True)[1]
    hinges = (corner_of[:, None] * len(is_wall) + facets).ravel()
    order = np.argsort(hinges)
    shared = (hinges[order[1:]] == hinges[order[:-1]]) & ~is_wall[facets.ravel()[order[1:]]]
    sector_of = components(len(cells), np.column_stack([order[1:][shared], order[:-1][shared]]) // 2)
    angles = np.bincount(sector_of, np.angle(flat[:, 1] / flat[:, 0]))
    bounding = np.zeros((len(angles), 2), int)  # each sector's first and last wedge
    wedges, arm = np.nonzero(is_wall[facets])
    bounding[sector_of[wedges], arm] = wedges
    rays, rims = flat[bounding, [0, 1]], facets[bounding, [0, 1]]
    sides = (mesh.facet_cells[rims, 1] == cells[bounding]).astype(int)

    beyond = np.where(
        markers.conditions[rims, sides] >= 0, -1, markers.cell_subdomains[mesh.facet_cells[rims, 1 - sides]]
    )
    labels = np.stack([markers.conditions[rims, sides], markers.transmissions[rims], beyond], axis=2)
    least = (least_turn or LEAST_TURN[dimension]) + 100 * mesh.rounding / np.abs(rays).min(axis=1)
    is_plain = (np.abs(angles - np.pi) < least) & (labels[:, 0] == labels[:, 1]).all(axis=1)
    corner_of_sector = corner_of[bounding[:, 0]]
    chosen = np.flatnonzero(np.isin(corner_of_sector, corner_of_sector[~is_plain]))
    curved_corners = set(corner_of[is_curved].tolist())

    def sector(k: int) -> Sector:
        subdomain, start = int(markers.cell_subdomains[cells[bounding[k, 0]]]), float(np.angle(rays[k, 0]))
        return Sector(subdomain, start, float(angles[k]), tuple(rims[k]), tuple(sides[k]), tuple(np.abs(rays[k])))

    geometries = []
    for number, members in groups_of(corner_of_sector[chosen]):
        wedge = bounding[chosen[members[0]], 0]
        geometries.append(
            CornerGeometry(ends[wedge], planes[wedge], tuple(map(sector, chosen[members])), number in curved_corners)
        )
    return geometries


def _wedges(markers: FacetMarkers, is_wall: Ints) -> tuple[Ints, Ints, Ints]:
    """Each pair of a cell and a corner of a wall: the cell, its local vertices with the corner's first, and a key."""
    mesh = markers.mesh
    width = mesh.dimension + 1
    weights = np.array([len(mesh.points), 1][4 - width :], np.int64)
    wall_facets = mesh.facets[is_wall]
    wall_keys = wall_facets[:, list(combinations(range(width - 1), width - 2))] @ weights
    on_wall = np.zeros(len(mesh.points), bool)
    on_wall[wall_facets] = True
    near = np.flatnonzero(on_wall[mesh.cells].any(axis=1))
    orders = [
        [*geometry, *sorted(set(range(width)) - set(geometry))] for geometry in combinations(range(width), width - 2)
    ]
    local = np.argsort(mesh.cells[near], axis=1)[:, orders]
    keys = mesh.cells[near[:, None, None], local[:, :, :-2]] @ weights
    which, geometry = np.nonzero(np.isin(keys, wall_keys))
    return near[which], local[which, geometry], keys[which, geometry]


def _planes(ends: Floats) -> Floats:
    if ends.shape[2] == 2:
        return np.broadcast_to(np.eye(2), ends.shape)
    axes = ends[:, 1] - ends[:, 0]
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    first = np.cross(axes, np.eye(3)[np.abs(axes).argmin(axis=1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return np.stack([first, np.cross(axes, first)], axis=1)
