"""Whether a problem that may resonate does so.

The system's inverse is only as large as the space's fit of the resonant mode allows. So it is believed once it has
stopped growing, in a step that refined every patch.
"""

from __future__ import annotations

from ridgepde.formulations.least_squares.assembler import Approximation
from ridgepde.formulations.least_squares.stability import unresolved_share

# If the inverse grows by more than this in one refinement, the space cannot yet tell the problem from a resonant one.
RESONANT_GROWTH = 30.0
# Beyond this it may have stopped growing only because of rounding.
PLATEAU = 1e10
# A matrix whose inverse is larger than this is singular to rounding.
SINGULAR = 1e13
# A test raises every patch by this, or else cuts it in every direction.
TESTING_STEP = 2


def can_be_tested(approximation: Approximation) -> bool:
    return not any(map(unresolved_share, approximation.patch_laws))


def is_doubtful(current: Approximation, before: Approximation | None, was_doubtful: bool) -> bool:
    if before is None or current.amplification > min(SINGULAR, RESONANT_GROWTH * before.amplification):
        return current.amplification > 0
    return was_doubtful and (current.amplification > PLATEAU or bool(before.too_coarse) or not can_be_tested(before))
