"""The reasons for which a solve falls short of its tolerance."""

from __future__ import annotations

from dataclasses import dataclass

MOST_STEPS = 150
# Newton's method has failed if its last step, relative to the solution, was above this; it gets this many spaces.
NEWTON_FAILED, NEWTON_TRIES = 1e-2, 3


@dataclass(frozen=True)
class Stop:
    """Why a solve fell short."""

    status: str  # a fixed word
    reason: str


RESONANT = Stop(
    "resonant",
    "the problem is resonant to within rounding, so it has no unique solution; change the wavenumber, the reaction or "
    "a negative robin coefficient. Where a flow enters, give u, or try `formulation: variational`",
)
STALLED = Stop(
    "stalled", "refinement has stalled; the data may be too rough, or jump where the mesh should have a boundary"
)
ROUNDED = Stop("rounding", "rounding error limits the accuracy")
DIVERGED = Stop(
    "newton", "Newton's method did not converge; the problem may have no solution, or need a better solve.guess"
)
JUMPING = Stop(
    "stalled", "the diffusion jumps along a curve, or through curved cells; mesh each side of it as a region of its own"
)
KINKED = Stop(
    "stalled", "refinement has begun to follow the kinks between curved cells; mesh the curved wall more finely"
)
FIXED = Stop("fixed_space", "space.resolution fixes the space; raise it, or remove it to let the solver refine")
