"""The highest of many crests, or the top of a narrow ridge, which a few samples miss: by branch and bound."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.mesh.mesh import lattice
from ridgepde.mesh.simplices import edge_lengths
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.solution.pieces import Piece
from ridgepde.solution.selection import Part

# The first simplices are this long in a piece's frame, over its degree: about a third of a wavelength.
LONGEST = 3.0
# Between its vertices and midpoints, a simplex rises above them by less than this share of their range.
RISE = 0.5
# Along a crest of even height every simplex stays in the running, so only so many of the highest are kept.
MOST_KEPT = 600


def highest_points(parts: Sequence[Part], heights: Callable[[Piece, Points], Floats], rounds: int) -> list[Simplices]:
    """For each part, a simplex with its highest point as a vertex or a midpoint; a rough one if it is outdone."""
    width = parts[0].simplices.simplices.shape[1]
    nodes = lattice(width - 1, 2) / 2
    nodes = np.c_[1 - nodes.sum(axis=1), nodes]
    running = {k: _resolving(part) for k, part in enumerate(parts)}
    found, best = [part.simplices[np.arange(1)] for part in parts], np.full(len(parts), -np.inf)
    for round_number in range(rounds):
        tops, bounds = {}, {}
        for k, simplices in running.items():
            values = heights(parts[k].piece, simplices.place(nodes, np.ones(len(nodes)))).reshape(len(simplices), -1)
            tops[k] = values.max(axis=1)
            ranges = np.ptp(np.where(np.isfinite(values), values, tops[k][:, None].clip(-1e300)), axis=1)
            bounds[k] = tops[k] + RISE * ranges
            if tops[k].max() > best[k]:
                found[k], best[k] = simplices[tops[k].argmax(keepdims=True)], tops[k].max()
        is_open = {k: bounds[k] > best.max() for k in running}
        rivals = np.sort(np.concatenate([tops[k][is_open[k]] for k in running]))[::-1]
        # At first the nodes say too little of a crest's height to rank it by.
        least = rivals[MOST_KEPT] if round_number > 1 and len(rivals) > MOST_KEPT else -np.inf
        running = {
            k: simplices[kept].subdivided(width - 1, parts[k].piece.function.space.frame.matrix)[0]
            for k, simplices in running.items()
            if (kept := is_open[k] & (tops[k] > least)).any()
        }
        if not running:
            break
    return found


def _resolving(part: Part) -> Simplices:
    simplices, matrix = part.simplices, part.piece.function.space.frame.matrix
    while (is_long := edge_lengths(simplices.simplices @ matrix.T).max(axis=1) > LONGEST / part.piece.degree).any():
        simplices = simplices.halved(is_long, matrix)
    return simplices
