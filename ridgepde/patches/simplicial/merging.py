"""Replacing many small simplices by few, so that a fine mesh costs what a coarse one does."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Ints
from ridgepde.mesh.simplices import hull_simplices, measures
from ridgepde.patches.simplicial.patch import Facets, Patch, groups_of, map_rows

# Relative departures from flatness below this are the mesher's rounding.
FLAT = 1e-10


def merge_if_convex(patch: Patch, kinds: Ints) -> None:
    """Give a convex patch of straight cells the simplices of its hull. `kinds` is 0 on facets without tags."""
    mesh = patch.mesh
    if mesh.geometry_map is not None and (map_rows(mesh, patch.cells) >= 0).any():
        return
    frame = patch.frame
    simplices = hull_simplices(patch.outline, frame(patch.outline))
    slack = FLAT + mesh.rounding / frame.width
    if simplices is None or abs(measures(simplices).sum() / patch.volume - 1) > slack:
        return
    if not patch.is_convex:
        rim = patch.boundary()  # a slit takes no volume, but it has the patch on both sides
        depths = ((rim.vertices[:, 0] - frame.centre) * rim.normals).sum(axis=1)
        if abs(measures(rim.vertices) @ np.abs(depths) / (mesh.dimension * patch.volume) - 1) > 10 * slack:
            return
        corners = np.unique(simplices.reshape(-1, mesh.dimension), axis=0) - frame.centre
        step = max(1, len(rim) * len(corners) // 10_000_000)
        if ((rim.normals[::step] @ corners.T).max(axis=1) > depths[::step] + 1e3 * slack * frame.size).any():
            return
    patch.make_convex(simplices, patch.links[kinds[patch.links.numbers] > 0])


def merged_facets(facets: Facets, kinds: Ints, patch: Patch) -> Facets:
    """The same surface, on the boundary of a convex patch, with each flat convex part of one kind in few pieces."""
    dimension = facets.normals.shape[1]
    if len(facets) < dimension:
        return facets
    frame = patch.frame
    keys = np.column_stack([np.rint(facets.normals * 1e7), np.where(facets.numbers < 0, 0, kinds[facets.numbers])])
    order = np.lexsort(keys.T[::-1])
    labels = np.zeros(len(keys), int)
    labels[order[1:]] = (keys[order[1:]] != keys[order[:-1]]).any(axis=1).cumsum()
    is_single = np.bincount(labels)[labels] < dimension
    rest = np.flatnonzero(~is_single)
    parts = [facets[is_single]]
    for _, members in groups_of(labels[rest]):
        part = facets[rest[members]]
        points = part.vertices.reshape(-1, dimension)
        local = frame(points)
        local -= local.sum(axis=0) / len(local)
        _, spreads, axes = np.linalg.svd(local, full_matrices=False)
        merged = None
        if spreads[-1] <= FLAT * np.sqrt(len(points)) + patch.mesh.rounding / frame.size:
            merged = hull_simplices(points, local @ axes[:-1].T / spreads[:-1])
        sizes = measures(part.vertices)
        if merged is not None and abs(measures(merged).sum() / sizes.sum() - 1) < FLAT:
            sample = part[np.full(len(merged), sizes.argmax())]
            part = Facets(merged, sample.normals, sample.cells, sample.numbers)
        parts.append(part)
    return Facets.joined(parts)
