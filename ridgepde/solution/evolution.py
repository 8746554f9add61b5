"""A solution in time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ridgepde.errors import InputError
from ridgepde.law.exact import Exact
from ridgepde.parallel.communicator import world
from ridgepde.parallel.threads import serial_blas
from ridgepde.plotting.field import SampledField
from ridgepde.solution import integrals
from ridgepde.solution.solution import Solution, Step
from ridgepde.solution.storage import Saved

# An error is relative to no less than this share of the largest size so far.
FADED = 1e-3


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

    def errors(self, exact: Exact) -> dict[str, float | None]:
        """The worst over the saved times."""
        with serial_blas():
            norms = [
                integrals.error_norms(s.piecewise, exact.at(t)) for t, s in zip(self.times, self.states, strict=True)
            ]
            # The size at the start counts among the earlier ones.
            first = integrals.error_norms(self.states[0].piecewise, exact.at(0.0))
        return integrals.worst_errors([first * [0, 1], *norms], FADED)

    @property
    def caption(self) -> str:
        return _caption(self.times[-1])

    def frames(self) -> list[tuple[str, SampledField]]:
        """The titles and the samples of an animation."""
        from ridgepde.solution.sampling.states import frames_of

        with serial_blas():
            frames = frames_of([state.piecewise for state in self.states])
        return [(_caption(self.times[k]), self.states[k]._with_accuracy(field)) for k, field in frames.items()]

    def animate(self, path: str | PathLike[str]) -> None:
        """Draw the saved times to a GIF or WebP file, with one colour scale and one camera."""
        from ridgepde.plotting.pictures import ANIMATIONS, Renderer, check_format

        check_format(path, "an animation", ANIMATIONS)
        if world().is_root:
            with Renderer() as renderer:
                renderer.start()  # its imports overlap the sampling
                renderer.animate(self.frames(), path)

    def write_vtu(self, path: str | PathLike[str]) -> None:
        """The last time; or, if the name ends in .pvd, a collection of all, whose grids go in a folder beside it."""
        from ridgepde.plotting.dynamics.pvd import write_pvd
        from ridgepde.solution.sampling.states import filled_states

        if Path(path).suffix.lower() != ".pvd":
            super().write_vtu(path)
        elif world().is_root:
            with serial_blas():
                write_pvd(self.times, filled_states([s.piecewise for s in self.states], self.error_estimate), path)

    def saved(self) -> Saved:
        """Without the problem, which a loaded solution would solve again as a steady one."""
        states = [state.saved() for state in self.states]
        return replace(super().saved(), problem=None, states=states, labels={"times": self.times.tolist()})


def _caption(time: float) -> str:
    return f"t = {time:.5g}"
