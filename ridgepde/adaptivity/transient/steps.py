"""The lengths of the steps. They halve a stretch's length, so that they land on its end and their factors recur."""

from __future__ import annotations

from math import floor, log2

import numpy as np

from ridgepde.formulations.transient.collocation import Collocation
from ridgepde.law.events import Stretch

# A window has at most this many pairs of steps. An error is judged at its end, when a rough start has died away.
PAIRS = 8
# Steps change by at most this many halvings or doublings at once. They grow if the error would stay below this share.
MOST_HALVINGS, SAFETY = 3, 0.5
# A step has shrunk to nothing below this share of the time since its stretch began, or that share of the stretch.
SHORTEST, FINEST = 1e-9, 2.0**-46
# By the order in time: the stages, from each tolerance up.
STAGES = {1: {1e-5: 3, 1e-8: 4, 0.0: 5}, 2: {1e-4: 4, 0.0: 6}}


def method_for(time_order: int, tolerance: float) -> Collocation:
    return Collocation(next(count for least, count in STAGES[time_order].items() if tolerance >= least), time_order)


class StepControl:
    def __init__(self, method: Collocation, time_order: int) -> None:
        self._order, self._is_damped, self._length = method.order, time_order == 1, np.inf

    def enter(self, stretch: Stretch) -> None:
        """What came before a jump says little of what follows it."""
        if stretch.follows_jump and self._is_damped:
            self._length = max(self._length, (stretch.end - stretch.start) / PAIRS)

    def window(self, stretch: Stretch, start: float) -> tuple[float, int]:
        """The width of a pair of steps, as a share of the stretch, and how many pairs to take from this share on."""
        piece = int(np.searchsorted(stretch.pieces, start, "right"))
        lower, upper = stretch.pieces[piece - 1 : piece + 1].tolist()
        wanted = min(self._length / (stretch.end - stretch.start), upper - lower)
        width = 2.0 ** floor(log2(wanted) + 0.4)
        while start % width:
            width /= 2
        return width, round((min((start // (PAIRS * width) + 1) * PAIRS * width, upper) - start) / width)

    def shorten(self, stretch: Stretch, start: float, width: float, excess: float) -> bool:
        """After an error of so many times its allowance. Whether any length is left."""
        width /= 2 ** int(np.clip(np.ceil(log2(max(excess, 1)) / self._order), 1, MOST_HALVINGS))
        self._length = width * (stretch.end - stretch.start)
        return width > max(SHORTEST * start, FINEST)

    def lengthen(self, stretch: Stretch, width: float, excess: float) -> None:
        """After an error of that share of its allowance."""
        doublings = int(np.clip(log2(SAFETY / max(excess, 1e-30)) / (self._order + 1), 0, MOST_HALVINGS))
        length = 2**doublings * width * (stretch.end - stretch.start)
        self._length = max(self._length, length)
