"""Finding which of many axis-aligned boxes meet."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats, Ints

BRANCHES = 4
AT_ONCE = 32_000  # pairs compared in one step, so that they stay in the cache
BITS = 20  # per axis, in a place on the grid. With a spare bit above each, a corner of a box fits in one integer


class BoxTree:
    """Boxes are arrays (2, d, n): the lower corners, and the upper ones."""

    def __init__(self, boxes: Floats) -> None:
        self._boxes = np.ascontiguousarray(boxes)

    @cached_property
    def _grid(self) -> tuple[Floats, Floats]:
        """Its origin and its step along each axis, (d, 1)."""
        origin = self._boxes[0].min(axis=1, keepdims=True)
        return origin, np.maximum(self._boxes[1].max(axis=1, keepdims=True) - origin, 1e-200) / (2**BITS - 1)

    def _places(self, boxes: Floats) -> Ints:
        """Those of boxes that meet do so too, as rounding keeps their order."""
        origin, step = self._grid
        return np.fmin(np.fmax((boxes - origin) / step, 0), 2**BITS - 1).astype(np.int64)

    @cached_property
    def _levels(self) -> tuple[Ints, list[Ints]]:
        """The order of the leaves; and from them upward, the packed corners (2, BRANCHES, parents) of each level."""
        order = _z_order(self._boxes[0] + self._boxes[1])
        places, levels = self._places(self._boxes.take(order, axis=2)), list[Ints]()
        while places.shape[2] > 1 or not levels:
            places = places.take(np.arange(BRANCHES)[:, None] + np.arange(0, places.shape[2], BRANCHES), 2, mode="clip")
            levels.append(_packed(places))
            places = np.array([places[0].min(axis=1), places[1].max(axis=1)])
        return order, levels

    def meeting(self, queries: Floats) -> Iterator[tuple[Ints, Ints]]:
        """Batches of index pairs of the queries and of its boxes that meet."""
        if queries.shape[2] * (boxes := self._boxes).shape[2] <= BRANCHES * AT_ONCE:
            meet = (queries[0, :, :, None] <= boxes[1, :, None]) & (queries[1, :, :, None] >= boxes[0, :, None])
            asking, found = np.nonzero(meet.all(axis=0))
            yield asking, found
            return
        (order, levels), queries = self._levels, np.ascontiguousarray(queries)
        lower, upper = _packed(self._places(queries))
        spare = _packed(np.full((1, queries.shape[1]), 2**BITS))[0]
        lower, upper = lower - spare, upper + spare
        stack = [(len(levels) - 1, np.arange(queries.shape[2]), np.zeros(queries.shape[2], int))]
        while stack:
            level, asking, found = stack.pop()
            if BRANCHES * len(asking) > AT_ONCE:
                half = len(asking) // 2
                stack += [(level, asking[:half], found[:half]), (level, asking[half:], found[half:])]
                continue
            # One subtraction compares along all axes: it borrows the spare bit of any in which the boxes are apart.
            children = levels[level].take(found, axis=2)
            meet = (upper[asking] - children[0]) & (children[1] - lower[asking]) & spare == spare
            pairs, branches = np.divmod(np.flatnonzero(meet.T), BRANCHES)
            asking, found = asking[pairs], BRANCHES * found[pairs] + branches
            exists = found < (levels[level - 1].shape[2] if level else len(order))
            asking, found = asking[exists], found[exists]
            if level:
                stack.append((level - 1, asking, found))
                continue
            own, theirs = queries.take(asking, axis=2), boxes.take(found := order[found], axis=2)
            meet = ((own[0] <= theirs[1]) & (own[1] >= theirs[0])).all(axis=0)
            yield asking[meet], found[meet]


def _packed(places: Ints) -> Ints:
    """From (m, d, …) to (m, …)."""
    return np.sum([places[:, axis] << axis * (BITS + 1) for axis in range(places.shape[1])], axis=0)


def _z_order(centres: Floats) -> Ints:
    """An order of points (d, n) that keeps neighbours together."""
    centres = centres - centres.min(axis=1, keepdims=True)
    steps = (centres * ((2**BITS - 1) / (centres.max() or 1))).astype(np.int64)
    half, dimension = BITS // 2, len(centres)
    spaced = sum(((np.arange(2**half) >> bit) & 1) << (dimension * bit) for bit in range(half))
    codes = np.take(spaced, steps >> half) << (dimension * half) | np.take(spaced, steps & (2**half - 1))
    return np.argsort((codes << np.arange(dimension)[:, None]).sum(axis=0))
