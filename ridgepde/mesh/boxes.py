"""Finding which of many axis-aligned boxes meet."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats, Ints

BRANCHES = 4
AT_ONCE = 200_000  # pairs compared in one step, which bounds the memory
BITS = 20  # per axis, in a position along the Z-order curve


class BoxTree:
    """Boxes are arrays (2, d, n): the lower corners, and the upper ones."""

    def __init__(self, boxes: Floats) -> None:
        self._boxes = boxes

    @cached_property
    def _levels(self) -> tuple[Ints, list[Floats]]:
        order = _z_order(self._boxes[0] + self._boxes[1])
        levels = [self._boxes.take(order, axis=2)]
        while (count := levels[-1].shape[2]) > 1:
            (lower, upper), starts = levels[-1], np.arange(0, count, BRANCHES)
            levels.append(np.array([np.minimum.reduceat(lower, starts, 1), np.maximum.reduceat(upper, starts, 1)]))
        return order, levels

    def meeting(self, queries: Floats) -> Iterator[tuple[Ints, Ints]]:
        """Batches of index pairs of the queries and of its boxes that meet."""
        if queries.shape[2] * (boxes := self._boxes).shape[2] <= AT_ONCE:
            meet = (queries[0, :, :, None] <= boxes[1, :, None]) & (queries[1, :, :, None] >= boxes[0, :, None])
            asking, found = np.nonzero(meet.all(axis=0))
            yield asking, found
            return
        order, levels = self._levels
        stack = [(len(levels) - 1, np.arange(queries.shape[2]), np.zeros(queries.shape[2], int))]
        while stack:
            level, asking, found = stack.pop()
            if len(asking) > AT_ONCE:
                halves = zip(np.array_split(asking, 2), np.array_split(found, 2), strict=True)
                stack += [(level, *half) for half in halves]
                continue
            for axis, (lower, upper) in enumerate(levels[level].swapaxes(0, 1)):
                meet = (queries[0, axis][asking] <= upper[found]) & (queries[1, axis][asking] >= lower[found])
                asking, found = asking[meet], found[meet]
            if level == 0:
                yield asking, order[found]
            else:
                children = (BRANCHES * found[:, None] + np.arange(BRANCHES)).ravel()
                exists = children < levels[level - 1].shape[2]
                stack.append((level - 1, np.repeat(asking, BRANCHES)[exists], children[exists]))


def _z_order(centres: Floats) -> Ints:
    """An order of points (d, n) that keeps neighbours together."""
    centres = centres - centres.min(axis=1, keepdims=True)
    steps = (centres * ((2**BITS - 1) / (centres.max() or 1))).astype(np.int64)
    half, dimension = BITS // 2, len(centres)
    spaced = sum(((np.arange(2**half) >> bit) & 1) << (dimension * bit) for bit in range(half))
    codes = np.take(spaced, steps >> half) << (dimension * half) | np.take(spaced, steps & (2**half - 1))
    return np.argsort((codes << np.arange(dimension)[:, None]).sum(axis=0))
