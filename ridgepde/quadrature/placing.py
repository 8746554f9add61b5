"""Where points go in a patch and on its faces: to collocate on, or to integrate with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import factorial, sqrt
from typing import Protocol

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.simplices import SKEW, edge_lengths, measures_of_edges, with_vertex
from ridgepde.patches.simplicial.patch import Frame, groups_of
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import Grading, graded_rule, simplex_rule

# More points than this many times what was asked for are thinned to about THINNED times.
CROWDED, THINNED = 2.2, 1.3
# Rings toward a corner, by the dimensions of the domain and the simplex. On lines they are cheap, and fix the tip.
RINGS = {(2, 2): 3, (2, 1): 6, (3, 3): 2, (3, 2): 2}
# A simplex that spans a share s of a patch needs s to this power of its points: more than s, for the patch's rim.
SHRINKING = 0.65
# A simplex may be this many times as long as its distance from a corner: to collocate, to integrate.
REACH_TO_COLLOCATE, REACH_TO_INTEGRATE = 3.0, 1.2


class Singular(Protocol):
    """A point in 2D, or a segment in 3D, toward which rules are graded."""

    @property
    def ends(self) -> Floats: ...

    @property
    def exponent(self) -> float: ...

    def distances(self, x: Floats) -> Floats: ...


class Collocator:
    """Points of any density on the same simplices, as seen in the frames of the patches that they belong to."""

    def __init__(self, pieces: Simplices, frames: Sequence[Frame], corners: Sequence[Singular]) -> None:
        pieces = _isolate(pieces, corners, REACH_TO_COLLOCATE)
        self._frames, self._groups = frames, _grouped(pieces, corners)
        self._k, self._dimension = pieces.edges.shape[1:]
        self._sizes = np.array([measures_of_edges(pieces.edges @ frame.matrix.T) for frame in frames])

    def __call__(self, across: Sequence[float], to_validate: bool = False) -> Points:
        """About across^k points for each simplex as large as half a square or a sixth of a cube, in any of the frames.

        `to_validate` points are a few more, and all different, to judge a solution where it was not fitted.
        """
        k, dimension = self._k, self._dimension
        densities = [[factorial(k) * (count * sqrt(dimension) / 2) ** k] for count in across]
        wanted = (self._sizes * densities).max(axis=0)
        counts = np.ceil(wanted ** (1 / k) - 1e-6).astype(int) + (k < dimension)
        total = wanted.sum() + 8
        if to_validate:
            counts += 1 if len(counts) < 20 * total else counts > 1
        counts, grading = np.maximum(counts, 1), Grading(rings=RINGS[dimension, k] + to_validate)
        plain = [part for group in self._groups if group.corner is None for part in group.points(counts, grading)]
        graded = [part for group in self._groups if group.corner is not None for part in group.points(counts, grading)]
        if sum(map(len, plain)) > CROWDED * (total + (1 + to_validate) * 12 * 3**k):
            finest = int(np.argmax([count / frame.size for count, frame in zip(across, self._frames, strict=True)]))
            spacing = (self._sizes[finest].sum() / (THINNED * total)) ** (1 / k)
            plain = [_thinned(Points.joined(plain), self._frames[finest], spacing, int(to_validate))]
        return Points.joined(plain + graded)


def quadrature(
    pieces: Simplices, scales: Sequence[tuple[Frame, float]], corners: Sequence[Singular], extra: int = 0
) -> Points:
    """A rule for products of two functions of the given degree in each frame, and for r^(λ − 1) at each corner.

    `extra` degrees, more or fewer, give another rule even where the corners decide.
    """
    pieces = _isolate(pieces, corners, REACH_TO_INTEGRATE)
    local = pieces.simplices - pieces.simplices[:, :1]
    spans = [(edge_lengths(local @ frame.matrix.T).max(axis=1) / 2, degree + extra) for frame, degree in scales]
    counts = 2 + np.max([np.ceil(degree * np.minimum(1, span) ** SHRINKING) for span, degree in spans], axis=0).astype(
        int
    )
    if corners and pieces.mesh.dimension == 2:
        centres, lengths = pieces.simplices.mean(axis=1), edge_lengths(pieces.simplices).max(axis=1)
        nearness = lengths / np.min([corner.distances(centres) for corner in corners], axis=0)
        needed = 12 / np.log(4 / np.clip(nearness, 1e-12, 1.3))
        counts = np.maximum(counts, np.ceil(needed).astype(int) + extra // 2)
    parts = []
    for group in _grouped(pieces, corners):
        # In 3D, offsets run along an edge, so they cannot come nearer to it than rounding.
        corner = group.corner if pieces.mesh.dimension == 2 else None
        # Along a line, no power may be taken to lead a constant.
        highest = 1.0 if pieces.simplices.shape[1] == 2 else np.inf
        grading = Grading(rings=12) if corner is None else Grading(exponent=min(corner.exponent or 1.0, highest))
        parts += group.points(counts, grading)
    return Points.joined(parts)


@dataclass(frozen=True, eq=False)
class _Group:
    """Simplices whose first `singular` vertices lie on the same corner, or that touch none."""

    pieces: Simplices
    members: Ints | slice
    corner: Singular | None = None
    singular: int = 0

    def points(self, counts: Ints, grading: Grading) -> list[Points]:
        k, parts = self.pieces.edges.shape[1], []
        for count, which in groups_of(counts[self.members]):
            rule = graded_rule(k, max(count, 3), self.singular, grading) if self.singular else simplex_rule(k, count)
            parts.append((self.pieces if len(which) == len(self.pieces) else self.pieces[which]).place(*rule))
        return parts


def _grouped(pieces: Simplices, corners: Sequence[Singular]) -> list[_Group]:
    if not corners:
        return [_Group(pieces, slice(None))]
    touches = np.array([corner.distances(pieces.simplices) <= 10 * pieces.mesh.rounding for corner in corners])
    owners = touches.sum(axis=2).argmax(axis=0)
    on_corner = touches[owners, np.arange(len(owners))]
    singular = np.minimum(on_corner.sum(axis=1), pieces.simplices.shape[1] - 1)
    groups = []
    for label, members in groups_of((owners * 4 + singular) * (singular > 0)):
        if not label:
            groups.append(_Group(pieces[members], members))
            continue
        corner = corners[label // 4]
        simplices = pieces.simplices[members[:, None], (~on_corner[members]).argsort(axis=1, kind="stable")]
        if pieces.mesh.dimension == 2:
            simplices[:, 0] = corner.ends[0]
        groups.append(_Group(pieces.replaced(simplices, members), members, corner, label % 4))
    return groups


def _isolate(pieces: Simplices, corners: Sequence[Singular], reach: float) -> Simplices:
    """In 2D, bisect until each simplex has a corner as a vertex or is short for its distance from it."""
    if not corners or pieces.mesh.dimension == 3:
        return pieces
    width = pieces.simplices.shape[1]
    tips = np.array(list(dict.fromkeys(tuple(corner.ends[0]) for corner in corners)))  # materials may share one
    if width == 3:
        for tip in tips:
            pieces = pieces.replaced(*with_vertex(pieces.simplices, tip, pieces.mesh.rounding))
        # A tip on an edge leaves a flat triangle, which no bisection would ever part from it.
        is_flat = pieces.sizes < 0.1 * pieces.mesh.rounding * edge_lengths(pieces.simplices).max(axis=1)
        pieces = pieces if is_flat.all() else pieces[~is_flat]
    for _ in range(40):
        arms = pieces.simplices[None] - tips[:, None, None]
        touches = np.abs(arms).max(axis=3) <= 10 * pieces.mesh.rounding
        is_own = touches.any(axis=2)
        lengths = edge_lengths(pieces.simplices)
        # From its own corner, what counts is the opposite side.
        opposite = (lengths[:, ::-1] * touches).sum(axis=2) if width == 3 else 0.0
        distances = np.sqrt((arms.sum(axis=2) ** 2).sum(axis=2)) / (width - is_own)
        too_long = (np.where(is_own, opposite, lengths.max(axis=1)) > reach * distances).any(axis=0)
        too_long |= is_own.sum(axis=0) > 1
        if not too_long.any():
            break
        pieces = pieces.halved(too_long)
    return pieces


def _thinned(points: Points, frame: Frame, spacing: float, seed: int) -> Points:
    """One point from each box of a grid, with the box's weight. The two faces of a slit keep their own."""
    boxes = np.floor(points.seen_from(frame.centre) @ frame.matrix.T / spacing + 0.5 * seed).astype(np.int64)
    keys = boxes @ (1 << 19 * np.arange(boxes.shape[1], dtype=np.int64))
    if points.normals is not None:
        keys = 2 * keys + (points.normals @ SKEW[: boxes.shape[1]] > 0)
    order = np.random.default_rng(seed).permutation(len(keys))
    _, first, box_of = np.unique(keys[order], return_index=True, return_inverse=True)
    return replace(points[order[first]], weights=np.bincount(box_of, points.weights[order]))
