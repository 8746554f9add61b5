"""Newton's method for a system, by way of stiffer laws where it needs them: more viscous flows, or harder solids."""

from __future__ import annotations

from dataclasses import dataclass
from math import log

from ridgepde.adaptivity.galerkin.newton import damped
from ridgepde.adaptivity.stopping import NEWTON_FAILED
from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.space import Space
from ridgepde.formulations.galerkin.system import Galerkin, System

# The first ratio between two stages, and the least. Where a step fails, the next is by the root of its ratio.
RATIO, LEAST_RATIO = 4.0, 1.15
MOST_STIFFENING = 1e6
# A stage that needs more halvings than this is too far off, and a nearer one costs less.
STAGE_HALVINGS = 3
# From the solution in the space before, the first step is about that space's error. This share of it is enough.
NESTED_SHARE = 3e-3


@dataclass(frozen=True, eq=False)
class Stage:
    system: System  # still open
    x: Floats
    stiffening: float  # the factor on its fluxes; 1 for the law itself
    gap: float  # from the root of that

    @property
    def has_converged(self) -> bool:
        return self.gap <= NEWTON_FAILED

    @property
    def distance(self) -> float:
        """From the root of the law itself."""
        return self.gap + log(self.stiffening)


def continued(formulation: Galerkin, space: Space, starts: list[tuple[Floats, float]], accuracy: float) -> Stage:
    """The softest stage that this space reaches. It tries each of the `starts` in turn, and the last ever stiffer."""

    def attempt(x: Floats, stiffening: float) -> Stage:
        goal = accuracy if stiffening == 1 else NEWTON_FAILED
        share = NESTED_SHARE if len(starts) > 1 and x is starts[0][0] else accuracy
        system, x, gap = damped(formulation, space.stiffened(stiffening), x, goal, STAGE_HALVINGS, share)
        return Stage(system, x, stiffening, gap)

    (x, stiffening), *later = starts
    while not (stage := attempt(x, stiffening)).has_converged:
        if stiffening >= MOST_STIFFENING:
            return stage
        stage.system.close()
        x, stiffening = later.pop(0) if later else (x, RATIO * stiffening)
    ratio = RATIO if stiffening == starts[0][1] else RATIO**0.5
    while stage.stiffening > 1 and ratio > LEAST_RATIO:
        softer = stage.stiffening / ratio
        trial = attempt(stage.x, softer if softer > LEAST_RATIO else 1.0)
        if trial.has_converged:
            stage, trial = trial, stage
        else:
            ratio = min(ratio, stage.stiffening) ** 0.5
        trial.system.close()
    return stage
