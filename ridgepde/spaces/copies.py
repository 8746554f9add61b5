"""Patches and faces that differ only by a shift. A batch of them shares its rows, and has its data read at once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.quadrature.points import Points
from ridgepde.symbolic import graph
from ridgepde.symbolic.program import Program

# A larger batch saves no more time, and takes more memory.
MOST_COPIES = 128

T = TypeVar("T")


def batches(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Of items with equal keys. One whose key is None stays alone."""
    found: list[list[T]] = []
    last: dict[Hashable, list[T]] = {}
    for item in items:
        if (name := key(item)) is None:
            found.append([item])
        elif name in last and len(last[name]) < MOST_COPIES:
            last[name].append(item)
        else:
            last[name] = [item]
            found.append(last[name])
    return found


def copied(points: Points, simplices: Sequence[Floats]) -> Points:
    """Points on the first of these congruent sets of simplices, on each of them in turn.

    Each starts from a vertex of its own set, so that rounding does not move it off a wall.
    """
    if (count := len(simplices)) == 1:
        return points
    apexes = np.array(simplices)[:, :, 0]
    base = apexes[:, (points.base[:, None] == apexes[0]).all(axis=2).argmax(axis=1)].reshape(-1, apexes.shape[2])
    normals = None if points.normals is None else np.tile(points.normals, (count, 1))
    return Points(base, np.tile(points.offset, (count, 1)), np.tile(points.weights, count), normals)


def reads_alike(program: Program) -> bool:
    """Whether its values need nothing of the patch that a point is in."""
    return not program.uses & graph.STATE and not program.differentiated_samples
