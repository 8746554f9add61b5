"""Integrals of functions that may have peaks, jumps or singularities in unknown places."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.simplices import clipped, edge_lengths, measures
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule

# Two rules, by points in each direction, whose difference is the error of the first.
COUNTS = 4, 6
MOST_POINTS, MOST_ROUNDS = 1_500_000, 150


@dataclass(frozen=True)
class Integral:
    value: Floats  # (q,)
    magnitude: Floats  # of the absolute value
    error: Floats

    def __add__(self, other: Integral) -> Integral:
        return Integral(self.value + other.value, self.magnitude + other.magnitude, self.error + other.error)


def adaptive_integral(
    pieces: Simplices,
    integrand: Callable[[Points], Floats],
    relative: float,
    absolute: Floats | float = 0.0,
    probes: Points | None = None,
    levels: Sequence[Callable[[Points], Floats]] = (),
) -> Integral:
    """Of an integrand (n, q), bisecting the worst simplices, and first those around `probes` of narrow features.

    The integrand may jump or kink where any of the `levels` (n,) is zero.
    """
    k = pieces.simplices.shape[1] - 1
    if probes is not None:
        pieces = refined_around(pieces, probes)

    def by_rules(part: Simplices) -> Floats:
        totals = []
        for count in COUNTS if len(part) < 20_000 else (1, 2):
            points = part.place(*simplex_rule(k, count))
            values = np.nan_to_num(integrand(points), posinf=0, neginf=0) * points.weights[:, None]
            totals.append(values.reshape(len(part), -1, values.shape[1]))
        value = totals[1].sum(axis=1)
        return np.stack([value, np.abs(totals[1]).sum(axis=1), np.abs(value - totals[0].sum(axis=1))], axis=1)

    def sums(whole: Simplices) -> Floats:
        part, parents, doubts = whole, np.arange(len(whole)), np.zeros(len(whole))
        for level in levels:
            part, kept, doubt = _cut_along(part, level)
            parents, doubts = parents[kept], doubts[kept] + doubt
        table = by_rules(part)
        table[:, 2] += doubts[:, None] * table[:, 1]
        totals = np.zeros((len(whole), *table.shape[1:]))
        np.add.at(totals, parents, table)
        return totals

    table, spent = sums(pieces), len(pieces)
    for _ in range(MOST_ROUNDS):
        _, magnitude, error = table.sum(axis=0)
        allowed = np.maximum(relative * magnitude, absolute) + 1e-300
        if (error <= allowed).all() or spent * COUNTS[1] ** k > MOST_POINTS:
            break
        excess = (table[:, 2] / allowed).max(axis=1)
        worst = excess > 0.05 * excess.max()
        kept = int((~worst).sum())
        pieces = pieces.halved(worst)
        table = np.concatenate([table[~worst], sums(pieces[np.arange(kept, len(pieces))])])
        spent += len(pieces) - kept
    return Integral(*table.sum(axis=0))


def _cut_along(pieces: Simplices, level: Callable[[Points], Floats]) -> tuple[Simplices, Ints, Floats]:
    """The parts on each side of the level's linear interpolant, their parents, and the share that may be misplaced."""
    corners = np.eye(pieces.simplices.shape[1])
    pairs = np.transpose(np.triu_indices(len(corners), 1))
    nodes = np.concatenate([corners, corners[pairs].mean(axis=1)])
    values = np.nan_to_num(level(pieces.place(nodes, np.ones(len(nodes))))).reshape(len(pieces), -1)
    heights, bulges = values[:, : len(corners)], np.abs(values - values[:, : len(corners)] @ nodes.T).max(axis=1)
    is_near = (heights.min(axis=1) < 2 * bulges) & (heights.max(axis=1) > -2 * bulges)
    doubts = np.minimum(is_near * bulges / (np.ptp(heights, axis=1) + 1e-300), 1)
    simplices, _, parents = clipped(pieces.simplices, heights)
    parts = pieces.replaced(simplices, parents)
    # A sliver may be misplaced by far more than itself.
    return parts, parents, np.minimum(doubts[parents] * pieces.sizes[parents] / (parts.sizes + 1e-300), 10)


def refined_around(pieces: Simplices, probes: Points) -> Simplices:
    from scipy.spatial.distance import cdist

    widths = 2.0 ** np.ceil(np.log2(probes.weights) / (pieces.simplices.shape[1] - 1))
    done = 0
    for _ in range(MOST_ROUNDS):
        fresh = pieces.simplices[done:]
        # Over all probe points, since the nearest may be a coarse one beside a narrow peak.
        # A sliver that is smaller than a probe's own piece is fine enough: halving it would leave it as long.
        allowed = [
            np.where(
                measures(own)[:, None] < probes.weights,
                np.inf,
                np.maximum(1.5 * cdist(own.mean(axis=1), probes.x), 6 * widths),
            ).min(axis=1)
            for own in np.array_split(fresh, 1 + len(fresh) * len(probes) // 10**6)
        ]
        too_long = np.r_[np.zeros(done, bool), edge_lengths(fresh).max(axis=1) > np.concatenate(allowed)]
        if not too_long.any():
            break
        pieces, done = pieces.halved(too_long), int((~too_long).sum())
    return pieces
