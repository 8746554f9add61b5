"""The pieces, simplices and facets that a quantity is taken over, found without a locator of the whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.errors import InputError
from ridgepde.mesh.locate import Locator
from ridgepde.patches.simplicial.patch import Facets, map_rows
from ridgepde.quadrature.points import Simplices
from ridgepde.solution.pieces import INSIDE, Piece, Piecewise

# A patch fits the unit ball of its frame, but for the bulge of curved cells.
FRAME_REACH = 1.3


@dataclass(frozen=True, eq=False)
class Part:
    """What one piece has of a selection."""

    number: int
    piece: Piece
    simplices: Simplices  # of its interior, or facets with the normals that leave it
    share: float = 1.0  # a half, for inner facets that are met from both sides


def materials_in(field: Piecewise, region: Any) -> Mask:
    """For each material, whether the region has cells of it."""
    count = field.cell_material.max() + 1
    if region is None:
        return np.ones(count, bool)
    return np.bincount(field.cell_material[field.domain.cells_in(region)], minlength=count) > 0


def parts_of(field: Piecewise, tag: Any = None, region: Any = None) -> list[Part]:
    if tag is not None:
        return list(facet_parts(field, field.domain.facets_in(tag), region))
    is_chosen = materials_in(field, region)
    if region is not None and is_chosen[field.cell_material].sum() > len(field.domain.cells_in(region)):
        raise InputError(f"this solution's patches straddle the region {region!r}; solve the problem that reports it")
    return [Part(k, piece, piece.interior) for k, piece in enumerate(field.pieces) if is_chosen[piece.material]]


def facet_parts(field: Piecewise, numbers: Ints, region: Any = None) -> Iterator[Part]:
    domain, mesh = field.domain, field.domain.mesh
    is_tagged, in_region = np.zeros(len(mesh.facets) + 1, bool), np.zeros(len(mesh.cells) + 1, bool)
    is_tagged[numbers] = True
    in_region[slice(-1) if region is None else domain.cells_in(region)] = True
    for number, piece in enumerate(field.pieces):
        if not (mine := is_tagged[piece.facets.numbers]).any():
            continue
        facets = Facets.joined([piece.facets[mine], piece.facets[mine & (piece.roles == INSIDE)].flipped()])
        if region is not None:
            facets = facets[in_region[facets.cells[:, 0]]]
        is_twice = in_region[mesh.facet_cells[facets.numbers]].all(axis=1)
        for chosen, share in ((~is_twice, 1.0), (is_twice, 0.5)):
            if chosen.any():
                yield Part(number, piece, Simplices.of_facets(mesh, facets[chosen]), share)


def pieces_at(field: Piecewise, x: Floats, materials: Mask | None = None, is_inside: bool = False) -> Ints:
    """A piece (n,) of these materials that holds each of a few points (n, d), or -1.

    For points that are known to be inside, a lone candidate needs no search.
    """
    mesh = field.domain.mesh
    allowed = [k for k, piece in enumerate(field.pieces) if materials is None or materials[piece.material]]
    frames = [field.pieces[k].function.space.frame for k in allowed]
    centres, matrices = np.array([f.centre for f in frames]), np.array([f.matrix for f in frames])
    radii = np.linalg.norm((x - centres[:, None]) @ matrices.swapaxes(1, 2), axis=2)
    found = np.full(len(x), -1)
    for reach in (FRAME_REACH, np.inf):
        near = np.array(allowed)[(radii[:, found < 0] <= reach).any(axis=1)]
        if not len(near):
            continue
        if is_inside and len(near) == 1:
            return np.where(found < 0, near[0], found)
        simplices = np.concatenate([field.pieces[k].simplices for k in near])
        cells = np.concatenate([field.pieces[k].cells for k in near])
        owners = near.repeat([len(field.pieces[k].cells) for k in near])
        # Wide enough for the bulge of a curved cell, of which a simplex may be a small part.
        margins = np.zeros((len(cells), 1)) + 1e-8 * mesh.size
        curved = map_rows(mesh, cells) >= 0
        margins[curved] += 0.5 * np.ptp(mesh.points[mesh.cells[cells[curved]]], axis=1).max(axis=1, keepdims=True)
        lower, upper = simplices.min(axis=1) - margins, simplices.max(axis=1) + margins
        kept = np.flatnonzero(((upper >= x.min(axis=0)) & (lower <= x.max(axis=0))).all(axis=1))
        if len(kept):
            rounding = mesh.rounding + 1e-9 * mesh.size
            holders = Locator(simplices[kept], map_rows(mesh, cells[kept]), mesh.geometry_map, rounding)(x)
            found = np.where((found < 0) & (holders >= 0), owners[kept[holders]], found)
    return found


def spread(weights: Floats, count: int) -> Ints:
    """At most `count` positions, evenly through the running sum of the weights."""
    if len(weights) <= count:
        return np.arange(len(weights))
    sums = np.cumsum(weights)
    return np.unique(np.searchsorted(sums, (np.arange(count) + 0.5) * (sums[-1] / count)))
