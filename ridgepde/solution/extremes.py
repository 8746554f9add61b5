"""The largest or least value of a quantity: by samples in every piece, then by local search in the leading ones."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from math import comb

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.mesh import lattice
from ridgepde.patches.simplicial.patch import Frame
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.solution.crests import highest_points
from ridgepde.solution.pieces import SEAM, Piece, Piecewise
from ridgepde.solution.selection import Part, parts_of, spread
from ridgepde.spaces.waves import WaveSpace
from ridgepde.symbolic.quantity import Quantity

SAMPLES = 300  # in a piece
# So many searches start from samples that are within this share of all samples' range of the best.
LEADING, LEAD = 8, 0.25
# So does one in any other piece that would lead if its samples had missed this share of their own range.
MISSED = 0.1
# A piece offers between so many starts, this far apart in its frame; past the least, only ones near its best.
LEAST_STARTS, MOST_STARTS, APART = 3, 8, 0.4
# A search that is outdone ends once its window's range is this share of what it lacks.
OUTDONE = 0.1
# The search walks over so many nearest simplices at a time, and closes in within the best few of them.
NEIGHBOURS, MOST_WALKS, CLOSEST = 24, 12, 4
# It ends with a window of this share of a simplex. The value is then good to about its square.
FINEST, FINEST_FOR_GRADIENTS = 1e-6, 1e-4
WINDOW_DEGREE, MOST_ROUNDS = 4, 60
# Each round of branch and bound quarters what its nodes miss of a crest: to rounding in all, or to five digits.
ROUNDS, ROUNDS_FOR_GRADIENTS = 22, 8
# This near to a corner, as a share of the patch, the error in a corner function's weight swamps a gradient.
CORNER_GAP = 1e-7


@dataclass(frozen=True)
class _Best:
    height: float  # the value, with the sign that makes it a maximum
    lowest: float
    point: Floats
    normal: Floats | None
    straight: Floats  # the point before its cell is bent

    @property
    def reach(self) -> float:
        """What a search from it may find. The noise on a plateau does not count."""
        rise = MISSED * (self.height - self.lowest)
        return self.height + rise if rise > FINEST**2 * abs(self.height) else self.height


def peaks(field: Piecewise, quantity: Quantity) -> tuple[Ints, Floats, Floats, Floats | None]:
    """The best point of each piece that meets the selection, best first.

    The pieces (n,), values (n,), points (n, d) and, on facets, the normals (n, d) that leave the pieces.
    """
    parts = parts_of(field, quantity.tag, quantity.region)
    sampled = [_sampled(part, quantity) for part in parts]
    starts = [(k, start) for k, (own, _) in enumerate(sampled) for start in own]
    highest = max(start.height for _, start in starts)
    # A local search may also stall on a narrow ridge. On triangles it is cheap to rule that out.
    is_cheap = parts[0].simplices.simplices.shape[1] <= 3 and not quantity.uses_gradient
    wavy = [
        k
        for k, ((start, *_), has_crests) in enumerate(sampled)
        if isinstance(parts[k].piece.function.space, WaveSpace) or ((has_crests or is_cheap) and start.reach > highest)
    ]
    rounds = ROUNDS_FOR_GRADIENTS if quantity.uses_gradient else ROUNDS
    crests = (
        highest_points([parts[k] for k in wavy], lambda piece, at: _heights(piece, quantity, at), rounds)
        if wavy
        else []
    )
    for k, crest in zip(wavy, crests, strict=True):
        points, straight = _placed(crest, _nodes(crest.simplices.shape[1] - 1, 2))
        starts.append((k, _best(_heights(parts[k].piece, quantity, points), points, straight)))
    starts.sort(key=lambda pair: -pair[1].height)
    first = top = starts[0][1].height
    margin = LEAD * (top - min(start.lowest for _, start in starts)) if np.isfinite(top) else 0
    searched = set() if quantity.uses_gradient else set(wavy)
    for rank, (k, start) in enumerate(starts):
        if (rank < LEADING and start.height >= first - margin) or (k not in searched and start.reach > top):
            starts[rank] = k, (best := _searched(parts[k], quantity, start, top))
            top = max(top, best.height)
            searched.add(k)
    found, heights = [best for _, best in starts], np.array([best.height for _, best in starts])
    order = np.argsort(-heights, kind="stable")
    numbers = np.array([parts[k].number for k, _ in starts])
    order = order[np.sort(np.unique(numbers[order], return_index=True)[1])]
    normals = None if quantity.tag is None else np.array([found[k].normal for k in order])
    return numbers[order], quantity.sign * heights[order], np.array([found[k].point for k in order]), normals


@cache
def _nodes(dimension: int, degree: int) -> Floats:
    """Barycentric (q, dimension + 1): a lattice, or for degree 0 the centre."""
    if not degree:
        return np.full((1, dimension + 1), 1 / (dimension + 1))
    nodes = lattice(dimension, degree) / degree
    return np.c_[1 - nodes.sum(axis=1), nodes]


def _heights(piece: Piece, quantity: Quantity, points: Points) -> Floats:
    with np.errstate(all="ignore"):
        heights = quantity.sign * piece.evaluate(quantity.program(piece.material), points).reshape(-1)
    is_known = np.isfinite(heights)
    for corner in piece.corners if quantity.uses_gradient else ():
        if corner.exponent < 1.05:
            is_known &= corner.distances(points.x) > CORNER_GAP * piece.function.space.frame.size
    return np.where(is_known, heights, -np.inf)


def _best(heights: Floats, points: Points, straight: Floats) -> _Best:
    k = int(heights.argmax())
    lowest = float(heights[np.isfinite(heights)].min(initial=np.inf))
    return _Best(
        float(heights[k]), lowest, points.x[k], None if points.normals is None else points.normals[k], straight[k]
    )


def _placed(simplices: Simplices, nodes: Floats) -> tuple[Points, Floats]:
    straight = (nodes @ simplices.simplices).reshape(-1, simplices.mesh.dimension)
    return simplices.place(nodes, np.ones(len(nodes))), straight


def _samples(simplices: Simplices, count: int) -> tuple[Points, Floats]:
    dimension = simplices.simplices.shape[1] - 1
    degree = 0
    while len(simplices) * comb(degree + 2 + dimension, dimension) <= count:
        degree += 1
    if degree:
        return _placed(simplices, _nodes(dimension, degree + 1))
    simplices = simplices[np.arange(0, len(simplices), len(simplices) // (4 * count) + 1)]
    # Small simplices count as much as large ones, since the mesh is fine where the wall turns.
    chosen = spread(simplices.sizes / (simplices.sizes.sum() or 1) + 1 / len(simplices), count // 2)
    return _placed(simplices[chosen], np.r_[_nodes(dimension, 0), _nodes(dimension, 1)[:1]])


def _tips(simplices: Simplices, frame: Frame) -> tuple[Points, Floats]:
    """The outermost vertices in several directions, which samples of a few simplices would miss."""
    width, dimension = simplices.simplices.shape[1:]
    directions = (np.indices(dimension * (3,)).reshape(dimension, -1).T - 1) @ frame.matrix
    tips = np.unique((directions @ simplices.simplices.reshape(-1, dimension).T).argmax(axis=1))
    first = (tips[:, None] + np.arange(width)) % width
    turned = simplices.replaced(simplices.simplices[tips[:, None] // width, first], tips // width)
    return _placed(turned, np.eye(width)[:1])


def _sampled(part: Part, quantity: Quantity) -> tuple[list[_Best], bool]:
    """The best sample, and the best that are well apart from it; and whether a trough parts it from a close rival."""
    piece, frame = part.piece, part.piece.function.space.frame
    sets = [part.simplices]
    if quantity.tag is None and (piece.roles != SEAM).any():  # most extremes lie on a wall
        sets.append(Simplices.of_facets(piece.mesh, piece.facets[piece.roles != SEAM]))
    samples = [*(_samples(each, SAMPLES // len(sets)) for each in sets), _tips(sets[-1], frame)]
    points, straight = Points.joined([each[0] for each in samples]), np.concatenate([each[1] for each in samples])
    heights, local = _heights(piece, quantity, points), frame(points.x)
    starts, left, has_crests = [first := _best(heights, points, straight)], heights, False
    lead = LEAD * (first.height - first.lowest)
    while len(starts) < MOST_STARTS:
        left = np.where(np.linalg.norm(local - frame(starts[-1].point), axis=1) < APART, -np.inf, left)
        is_close = left.max() >= first.height - lead
        if not np.isfinite(left.max()) or (len(starts) >= LEAST_STARTS and not is_close):
            break
        starts.append(replace(_best(left, points, straight), lowest=first.lowest))
        if is_close and not has_crests:
            between = frame(first.point + np.outer([0.25, 0.5, 0.75], starts[-1].point - first.point))
            nearest = ((local - between[:, None]) ** 2).sum(axis=2).argmin(axis=1)
            has_crests = bool(heights[nearest].min() < starts[-1].height - lead)
    return starts, has_crests


def _searched(part: Part, quantity: Quantity, best: _Best, top: float) -> _Best:
    simplices = part.simplices
    nodes = _nodes(simplices.simplices.shape[1] - 1, WINDOW_DEGREE)
    lower, upper = simplices.simplices.min(axis=1), simplices.simplices.max(axis=1)
    centres = simplices.simplices.mean(axis=1)
    for _ in range(MOST_WALKS):
        gaps = np.linalg.norm(np.clip(best.straight, lower, upper) - best.straight, axis=1)
        distances = gaps + 0.1 * np.linalg.norm(centres - best.straight, axis=1)
        near = simplices[np.argsort(distances, kind="stable")[:NEIGHBOURS]]
        points, straight = _placed(near, nodes)
        heights = _heights(part.piece, quantity, points)
        if heights.max() <= best.height:
            break
        best = _best(heights, points, straight)
        if len(near) == len(simplices):
            break
    heights = heights.reshape(len(near), -1)
    closest = np.argsort(-heights.max(axis=1), kind="stable")[:CLOSEST]
    return _closed_in(part.piece, quantity, near[closest], nodes[heights[closest].argmax(axis=1)], best, top)


def _closed_in(
    piece: Piece, quantity: Quantity, simplices: Simplices, centres: Floats, best: _Best, top: float
) -> _Best:
    """Shrink a window about the barycentric `centres`. It stays in its simplex, so it finds edges and vertices too."""
    count, width = centres.shape
    nodes, rows = _nodes(width - 1, WINDOW_DEGREE), np.arange(count)
    sizes, reached = np.full((count, 1), 0.7), np.full(count, -np.inf)
    for _ in range(MOST_ROUNDS):
        lower = np.maximum(centres - sizes / width, 0)
        lower *= (1 - sizes) / lower.sum(axis=1, keepdims=True)
        windows = lower[:, None] + sizes[:, None] * np.eye(width)
        points, straight = _placed(simplices.replaced(windows @ simplices.simplices, rows), nodes)
        heights = _heights(piece, quantity, points)
        if heights.max() > best.height:
            best = _best(heights, points, straight)
        heights = heights.reshape(count, -1)
        if np.isfinite(heights).all() and np.ptp(heights, axis=1).max() < OUTDONE * (top - best.height):
            break
        is_better = heights.max(axis=1) > reached
        moved = np.where(is_better[:, None], (nodes @ windows)[rows, heights.argmax(axis=1)], centres)
        # A window whose best point is far out is still climbing, and keeps its size.
        sizes = np.where(np.abs(moved - centres).max(axis=1, keepdims=True) > 0.45 * sizes, sizes, 0.5 * sizes)
        centres, reached = moved, np.maximum(reached, heights.max(axis=1))
        if sizes.max() < (FINEST_FOR_GRADIENTS if quantity.uses_gradient else FINEST):
            break
    return best
