"""The edges (in 2D, the points) at which a subdomain's wall turns or its condition changes."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.mesh.simplices import measures
from ridgepde.patches.markers import FacetMarkers
from ridgepde.patches.simplicial.patch import Facets, components, map_rows

# Turns of a wall, in radians: below FLAT it is rounding in the file, and below SHARP the faceting of a smooth wall.
FLAT, SHARP = 1e-3, 0.6
# Between curved cells, a smaller turn is no edge at all.
SMOOTH = 0.3
# A notch wider than this is opened along one of its walls; a narrower one along its bisector, to leave no sliver.
WIDE_NOTCH = 1.4 * np.pi


@dataclass(frozen=True, eq=False)
class SingularEdges:
    segments: Floats  # (n, 2, d), straight; in 2D the point twice
    origins: Ints  # (n,)
    is_kink: Mask  # (n,): only the faceting of a smooth wall, or the end of a fillet
    is_unbounded: Mask  # (n,): the gradient is, by the angle and the conditions alone
    is_strong: Mask  # (n,): it may be, which at a junction depends on the materials
    is_weak: Mask  # (n,): a higher derivative may be, since a load or a given value ends there
    # (n, 2, d + 2): planes through the edge that would leave it in corners of patches; zero where none is needed
    planes: Floats


def singular_edges(markers: FacetMarkers, is_wall: Mask, origins: Ints, fixed: Mask) -> SingularEdges:
    """`fixed` (conditions + 1, c) says which components each condition gives; its last row, for no condition, none."""
    mesh, dimension = markers.mesh, markers.mesh.dimension
    numbers, sides = np.nonzero(is_wall[:, None] & (mesh.facet_cells >= 0))
    facets = Facets.of(mesh, numbers).flipped(sides == 1)
    owners, conditions = origins[facets.cells[:, 0]], markers.conditions[numbers, sides]
    beyond = np.where(conditions >= 0, -1, markers.cell_subdomains[facets.cells[:, 1]])
    labels = np.column_stack([conditions, beyond, markers.transmissions[numbers]])

    # An edge of a subdomain lies between two of its wall facets.
    local = np.array(list(combinations(range(dimension), dimension - 1)))
    keys = (mesh.facets[numbers][:, local] @ len(mesh.points) ** np.arange(dimension - 1)).ravel()
    order = np.lexsort((keys, owners.repeat(dimension)))
    repeats = (np.diff(keys[order]) == 0) & (np.diff(owners.repeat(dimension)[order]) == 0)
    firsts = np.flatnonzero(repeats & ~np.r_[False, repeats[:-1]] & ~np.r_[repeats[1:], False])
    pairs, places = np.divmod(np.column_stack([order[firsts], order[firsts + 1]]), dimension)
    segments = facets.vertices[pairs[:, :1], local[places[:, 0]][:, [0, -1]]]
    arms = facets.vertices[pairs, dimension - 1 - places] - segments[:, :1]
    normals = facets.normals[pairs]
    axes = _unit(segments[:, 1:] - segments[:, :1])
    arms = _unit(arms - (arms * axes).sum(axis=2, keepdims=True) * axes)
    straight = angles = _angles(arms, normals)

    rows = map_rows(mesh, facets.cells[pairs, 0])
    is_curved, tilts = (rows >= 0).any(axis=1), np.zeros(pairs.shape)
    if mesh.geometry_map is not None:
        which = np.nonzero(rows >= 0)
        jacobians = mesh.geometry_map(rows[which], segments[which[0]].mean(axis=1))[1]
        true_arms, true_normals, true_axes = arms.copy(), normals.copy(), axes.repeat(2, axis=1)
        true_axes[which] = _unit(np.einsum("nij,nj->ni", jacobians, true_axes[which]))
        true_arms[which] = np.einsum("nij,nj->ni", jacobians, arms[which])
        true_normals[which] = _unit(np.linalg.solve(jacobians.swapaxes(1, 2), normals[which][..., None])[..., 0])
        angles = _angles(true_arms - (true_arms * true_axes).sum(axis=2, keepdims=True) * true_axes, true_normals)
        at_ends = mesh.geometry_map(rows[which], segments[which[0], 0])[1].swapaxes(1, 2)
        for turned in true_normals[which], _unit(np.linalg.solve(at_ends, normals[which][..., None])[..., 0]):
            tilts[which] = np.maximum(tilts[which], np.linalg.norm(turned - normals[which], axis=1))

    turns, changes = angles - np.pi, (labels[pairs[:, 0]] != labels[pairs[:, 1]]).any(axis=1)
    is_notch = turns > SHARP
    is_sharp = changes | (np.abs(turns) > SHARP)
    # Where a flat wall runs into a curved one, the curvature jumps. A fillet's peak of stress lies close by.
    is_tangent = (np.abs(turns) < SMOOTH) & (tilts.min(axis=1) < FLAT) & (tilts.max(axis=1) > 10 * FLAT)
    is_kink = ~is_sharp & (is_tangent | (turns > np.where(is_curved, SMOOTH, FLAT)))
    is_fixed, is_clamp = fixed.any(axis=1), fixed.all(axis=1) & (fixed.shape[1] > 1)
    is_mixed = is_fixed[conditions[pairs[:, 0]]] != is_fixed[conditions[pairs[:, 1]]]
    is_junction = changes & (beyond[pairs] >= 0).any(axis=1)
    # A scalar's given value and a roller are mirrors, which double the angle. A clamp also stops the contraction.
    least = np.where(is_clamp[conditions[pairs]].any(axis=1), np.pi / 3, 0.55 * np.pi)
    is_unbounded = ~is_junction & (is_notch | (is_mixed & (angles > least)))

    is_weak = is_sharp & (is_fixed[conditions[pairs]].any(axis=1) | (changes & (turns > -SMOOTH)))

    wall_normals, noise = _flat_sheets(facets, pairs[np.abs(straight - np.pi) < FLAT], mesh.size)
    normals = wall_normals[pairs]
    middle = np.sin(straight / 2)[:, None] * arms[:, 0] + np.cos(straight / 2)[:, None] * normals[:, 0]
    is_wide = straight > WIDE_NOTCH
    cuts = np.where(is_wide[:, None, None], normals, middle[:, None])
    is_slit = straight > 2 * np.pi - SHARP
    cuts[is_slit, 1] = arms[is_slit, 0]
    cuts[~is_wide, 1] = 0
    cuts[turns < -SMOOTH] = 0
    cuts[is_tangent, 0] = arms[is_tangent, tilts[is_tangent].argmin(axis=1)]
    planes = np.dstack([cuts, (cuts * segments[:, :1]).sum(axis=2), noise[pairs].max(axis=1).repeat(2).reshape(-1, 2)])
    kept = is_sharp | is_kink
    columns = segments, owners[pairs[:, 0]], is_kink, is_unbounded, is_unbounded | is_junction, is_weak, planes
    return SingularEdges(*(each[kept] for each in columns))


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.sqrt((vectors**2).sum(axis=-1, keepdims=True)), 1e-300)


def _angles(arms: Floats, normals: Floats) -> Floats:
    """Through the material, between two walls that run along `arms` (n, 2, d) and have outward `normals`."""
    angles = np.arctan2(-(arms[:, 1] * normals[:, 0]).sum(axis=1), (arms[:, 1] * _unit(arms[:, 0])).sum(axis=1))
    return np.where(angles < 1e-7, angles + 2 * np.pi, angles)


def _flat_sheets(facets: Facets, coplanar: Ints, size: float) -> tuple[Floats, Floats]:
    """For each facet, the normal of the flat wall that it is part of, and how far that wall strays from a plane."""
    sheets = components(len(facets), coplanar)
    sums = np.zeros((sheets.max() + 1, facets.normals.shape[1]))
    np.add.at(sums, sheets, facets.normals * measures(facets.vertices)[:, None])
    normals = _unit(sums)[sheets]
    heights = np.einsum("nkd,nd->nk", facets.vertices, normals)
    lowest, highest = np.full(len(sums), np.inf), np.full(len(sums), -np.inf)
    np.minimum.at(lowest, sheets, heights.min(axis=1))
    np.maximum.at(highest, sheets, heights.max(axis=1))
    noise = 2 * (highest - lowest)[sheets]
    # Or else it is a finely meshed curve, or a few facets of one that happen to be nearly level.
    is_flat = noise < FLAT * size * np.where(np.bincount(sheets)[sheets] > 8, 0.1, 1e-3)
    return np.where(is_flat[:, None], normals, facets.normals), np.where(is_flat, noise, 0.0)
