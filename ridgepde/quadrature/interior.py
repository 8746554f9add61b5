"""Rules whose points lie in the domain, for data that vary and for functions that are singular."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import comb

import numpy as np
from scipy.linalg import lapack

from ridgepde.arrays import Floats, Ints
from ridgepde.compiled import kernel
from ridgepde.patches.boxes import Box
from ridgepde.patches.curved import gauss_points, gauss_rules, placed, spans
from ridgepde.patches.patch import CutPatch
from ridgepde.patches.simplicial.patch import map_rows
from ridgepde.quadrature import legendre
from ridgepde.quadrature.integration import refined_around
from ridgepde.quadrature.moments import volume_moments
from ridgepde.quadrature.placing import SHRINKING, Singular, quadrature
from ridgepde.quadrature.points import Points, Simplices

# A rule is thinned once it has this many times the points of a tensor rule on the whole box.
CROWDED = {2: 200, 3: 8}


def resolving_points(
    pieces: Simplices,
    patches: Sequence[CutPatch],
    degree: int,
    probes: Points | None,
    corners: Sequence[Singular],
    is_check: bool = False,
) -> Points:
    """A rule for polynomials of this degree on each patch, refined around probe points and graded toward corners.

    Small simplices need few points whatever the degree, so a rule that is to check another takes one more there.
    """
    more = 0
    if probes is not None and len(probes):
        pieces, more = refined_around(pieces, probes), int(is_check)
    if corners:
        # Graded panels are not exact for polynomials, and no other rule checks a line's, where points cost little.
        count = (degree / 2 + 1) * (2 if pieces.simplices.shape[1] == 2 else 1)
        return quadrature(pieces, [(patch.frame, count) for patch in patches], corners, 2 * more)
    return gauss_points(pieces, _counts(pieces, [patch.box for patch in patches], degree) + more)


def patch_points(
    patch: CutPatch,
    degree: int,
    probes: Points | None,
    corners: Sequence[Singular],
    is_for_load: bool = False,
    is_check: bool = False,
) -> Points:
    """A point costs little in a load, where it meets each function once, and much in a matrix."""
    box, dimension, count = patch.box, patch.mesh.dimension, degree // 2 + 1
    if not corners and (probes is None or not len(probes)):
        if patch.is_convex and patch.volume > (1 - 1e-12) * box.volume:
            t, weights = np.polynomial.legendre.leggauss(count)
            index = np.indices((count,) * dimension).reshape(dimension, -1).T
            weights = (weights[index] / 2).prod(axis=1) * box.volume
            return Points(np.broadcast_to(box.centre, index.shape), t[index] @ box.edges, weights)
        most = max(CROWDED[dimension] * count**dimension, is_for_load * comb(degree + dimension, dimension) ** 2 // 4)
        is_crowded = (_counts(patch.interior, [box], degree) ** dimension).sum() > most
        if is_crowded and (points := _thinned(patch, degree)) is not None:
            return points
    return resolving_points(patch.interior, [patch], degree, probes, corners, is_check)


def sampled(pieces: Simplices, boxes: Sequence[Box], count: int, most: int, sees_ripple: bool, is_rich: bool) -> Points:
    """About `count` points across each box and no more than `most` in all, whose weights give norms roughly.

    The middles of facets show nothing of their ripple. If it `is_rich`, it is a true rule where that has so few points.
    """
    nodes, starts = gauss_rules(pieces.simplices.shape[1] - 1, count)
    least = 1 + (sees_ripple or len(pieces) < most)
    which, first, last, factors = _sample(_spans(pieces, boxes), pieces.sizes, nodes, starts, least, most, is_rich)
    points = placed(pieces, nodes, which, first, last)
    return replace(points, weights=points.weights * factors) if len(factors) else points


@kernel("F1 f1 f2 I1 i i b")
def _sample(
    shares: Floats, sizes: Floats, nodes: Floats, starts: Ints, least: int, most: int, is_rich: bool
) -> tuple[Ints, Ints, Ints, Floats]:
    """Runs of Gauss points, as `placed` takes them; if they are thinned, single points and factors on their weights."""
    count, runs, total, area = len(starts) - 1, np.empty((3, len(shares)), np.int64), most + 1, 0.0
    for is_lean in range(0 if is_rich else 1, 2):
        if total > most:
            total, area = 0, 0.0
            for k in range(len(shares)):
                wanted = np.ceil(count * shares[k]) if is_lean else 2 + np.ceil(count * shares[k] ** SHRINKING)
                across = min(max(int(wanted), least), count)
                runs[0, k], runs[1, k], runs[2, k] = k, starts[across - 1], starts[across]
                total, area = total + runs[2, k] - runs[1, k], area + sizes[k]
    chosen, factors, filled, reached = np.empty((3, most), np.int64), np.empty(most), 0, 0.5
    if total <= most:
        return runs[0], runs[1], runs[2], factors[:0]
    for k in range(len(shares)):
        for node in range(runs[1, k], runs[2, k]):
            # Half by area and half by number, since a mesh is finest where its shape is.
            chance = (sizes[k] * nodes[node, 0] / area + 1 / total) * most / 2
            repeats, reached = int(reached + chance) - int(reached), reached + chance
            if repeats and filled < most:
                chosen[0, filled], chosen[1, filled], chosen[2, filled] = k, node, node + 1
                factors[filled], filled = repeats / chance, filled + 1
    return chosen[0, :filled], chosen[1, :filled], chosen[2, :filled], factors[:filled]


def _spans(pieces: Simplices, boxes: Sequence[Box]) -> Floats:
    return spans(pieces.simplices, np.concatenate([box.matrix for box in boxes]))


def _counts(pieces: Simplices, boxes: Sequence[Box], degree: int) -> Ints:
    span, exact = _spans(pieces, boxes), degree // 2 + 1
    counts = np.minimum(exact, 2 + np.ceil(exact * span**SHRINKING).astype(int))
    if pieces.mesh.geometry_map is None:
        return counts
    return counts + (map_rows(pieces.mesh, pieces.cells) >= 0) * (1 + counts // 4)


def _thinned(patch: CutPatch, degree: int) -> Points | None:
    """One point from each bin of the box, with the least change of weights that restores the patch's moments."""
    box, dimension, pieces = patch.box, patch.mesh.dimension, patch.interior
    terms = comb(degree + dimension, dimension)
    bins = int((5 * terms * box.volume / patch.volume) ** (1 / dimension)) + 1
    points = gauss_points(pieces, np.ceil(1.5 * bins * _spans(pieces, [box])).astype(int).clip(1, bins))
    local = points.seen_from(box.centre) @ box.matrix.T
    # Equal in angle, so that they crowd toward the sides as Gauss points do.
    angles = np.arccos(local.clip(-1, 1)) * (bins / np.pi * (1 - 1e-12))
    keys = angles.astype(int) @ bins ** np.arange(dimension)
    order = np.argsort(keys + np.abs(angles % 1 - 0.5).max(axis=1))
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    chosen, weights = order[starts], np.add.reduceat(points.weights[order], starts)
    rows, wanted = legendre.values(local[chosen], degree) * np.sqrt(weights)[:, None], volume_moments(patch, degree)
    gaps = wanted - np.sqrt(weights) @ rows
    damped = np.vstack([rows, 1e-11 * np.sqrt(wanted[0]) * np.eye(terms)])
    reflectors, blocks, _ = lapack.dgeqrt(min(terms, 32), damped, overwrite_a=True)
    turned = np.pad(lapack.dtrtrs(reflectors[:terms], gaps, trans=1)[0], (0, len(rows)))
    changes = lapack.dgemqrt(reflectors, blocks, turned[:, None])[0][: len(rows), 0]
    weights = weights + np.sqrt(weights) * changes
    if np.abs(weights).sum() > 3 * wanted[0]:
        return None
    return Points(points.base[chosen], points.offset[chosen], weights)
