"""How a tolerance is shared between the steps and the space, and how a run that has missed it mends the shares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ridgepde.estimation.transient.saved import Examination


@dataclass
class Shares:
    """Of the tolerance, for the errors that are made in one window."""

    steps: float = 0.6
    tails: float = 0.4
    residuals: float = 0.7
    is_rough: bool = False  # a wave has been found to be


@dataclass(frozen=True, eq=False)
class SavedTime:
    time: float
    examination: Examination
    unknowns: int
    seconds: float

    @property
    def excess(self) -> float:
        return self.examination.assessment.excess


def tightened(shares: Shares, used: Shares, saved: Sequence[SavedTime], growth: float = 1.0) -> Shares:
    """For `growth` times the errors at these times to come within the tolerance, if they follow what was used."""
    steps = space = 0.0
    aim = 0.35 if shares.is_rough else 0.15  # of the steps, which then gain slowly
    for each in saved:
        for target, by_steps in zip(each.examination.assessment.targets, each.examination.by_steps, strict=True):
            if target.excess > 1:
                own = by_steps / (target.allowed or 1e-300)
                steps, space = max(steps, growth * own / aim), max(space, growth * (target.excess - own) / 0.55)
    return Shares(
        min(shares.steps, used.steps) / min(steps, 1e4) if steps > 1 else shares.steps,
        min(shares.tails, used.tails) / min(space, 1e3) if space > 1 else shares.tails,
        max(shares.residuals / np.sqrt(space), 0.3) if space > 1 else shares.residuals,
        shares.is_rough,
    )
