"""A solution in time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ridgepde.errors import InputError
from ridgepde.solution.solution import Solution, Step
from ridgepde.solution.storage import Saved


@dataclass(frozen=True)
class TimeStep(Step):
    """The progress of a run in time."""

    time: float
    end: float


class Evolution(Solution):
    """The solution at each of the saved `times` that were reached. Used as a solution, it is the last of them."""

    def __init__(self, times: Sequence[float], states: Sequence[Solution], **facts: Any) -> None:
        """Each state has its own estimate and readings. `facts` are a solution's keywords, for the whole run."""
        super().__init__(states[-1].piecewise, readings=states[-1].readings, **facts)
        self.times, self.states = np.array(times, float), tuple(states)

    def at(self, time: float) -> Solution:
        """The solution at one of the saved times."""
        nearest = int(np.abs(self.times - time).argmin())
        if not abs(self.times[nearest] - time) <= 1e-9 * self.times[-1]:
            raise InputError(f"t = {time:g} was not saved; the nearest saved time is {self.times[nearest]:.9g}")
        return self.states[nearest]

    def saved(self) -> Saved:
        """Without the problem, which a loaded solution would solve again as a steady one."""
        states = [state.saved() for state in self.states]
        return replace(super().saved(), problem=None, states=states, labels={"times": self.times.tolist()})
