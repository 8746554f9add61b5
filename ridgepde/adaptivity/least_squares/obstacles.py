"""Telling when more refinement will not bring least squares to the tolerance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ridgepde.adaptivity.least_squares.estimate import Estimate
from ridgepde.adaptivity.least_squares.resonance import PLATEAU, SINGULAR
from ridgepde.adaptivity.stopping import (
    DIVERGED,
    JUMPING,
    MOST_STEPS,
    NEWTON_FAILED,
    NEWTON_TRIES,
    RESONANT,
    ROUNDED,
    STALLED,
    Stop,
)
from ridgepde.law.subdomains import Subdomains

# A stall is this many steps, and this growth of the unknowns, without halving the residual.
STALL_STEPS, STALL_GROWTH = 5, 3.0
# A missed load stays missed until the patches have closed in on it, which may take this many more unknowns.
CLOSING_IN = 20_000
# Above this the solution is not resolved yet, and the residual need not fall.
UNRESOLVED = 1e-2
# Below this a stall is rounding, and shows sooner.
NEAR_ROUNDING = 1e-10
# Below this no refinement helps.
AT_ROUNDING = 2e-13
# In a soft part, an estimate that has grown this much again shows that refinement adds more rounding than it removes,
# once the residual is below NOISY.
SWAMPED, NOISY = 10.0, 3e-8
# Above this compliance, least squares has lost digits that Galerkin's method keeps.
SOFT = 1e4
SLENDER = "if the part is slender, try `formulation: variational`"


@dataclass(frozen=True)
class Record:
    unknowns: int
    estimate: Estimate
    amplification: float
    compliance: float
    newton_gap: float


def obstacle(subdomains: Subdomains, records: Sequence[Record]) -> Stop | None:
    """Why to give up after these solves, if so."""
    last = records[-1]
    if len(records) < 2:
        return None
    if len(records) >= NEWTON_TRIES and all(record.newton_gap > NEWTON_FAILED for record in records[-NEWTON_TRIES:]):
        return DIVERGED
    is_lasting = len(records) > 2 and all(r.amplification > PLATEAU and r.estimate.value >= 1 for r in records[-2:])
    if last.amplification > SINGULAR or is_lasting:
        return RESONANT
    if _has_lasting_jump(subdomains, records):
        return JUMPING
    residuals = np.array([record.estimate.residual + record.estimate.unseen.sum() for record in records])
    best = int(np.flatnonzero(residuals <= 2 * residuals.min())[0])
    steps, growth = len(records) - 1 - best, last.unknowns / records[best].unknowns
    least_estimate = min(record.estimate.value for record in records[1:])
    if last.estimate.value < AT_ROUNDING or (residuals.min() < NEAR_ROUNDING and steps >= 3 and growth >= 1.5):
        return ROUNDED
    if last.compliance and residuals.min() < NOISY and steps >= 2 and last.estimate.value > SWAMPED * least_estimate:
        return ROUNDED
    is_unseen = last.estimate.unseen.sum() > 0.1 * last.estimate.residual
    is_closing_in = is_unseen and last.unknowns < records[best].unknowns + CLOSING_IN
    is_stalled = steps >= STALL_STEPS and growth >= STALL_GROWTH and residuals[-1] < UNRESOLVED and not is_closing_in
    if is_stalled or len(records) >= MOST_STEPS:
        return STALLED
    return None


def _has_lasting_jump(subdomains: Subdomains, records: Sequence[Record]) -> bool:
    """A callable may only be steep, so it gets more steps to prove smooth than a formula with a comparison."""
    programs = [program for material in subdomains.materials for program in material.flux.programs]
    has_jump = any(switch.is_jump for program in programs for switch in program.switches())
    if not has_jump and not any(program.samples for program in programs):
        return False
    recent = [record.estimate.unseen.sum() for record in records[-(4 if has_jump else 7) :]]
    return len(records) > len(recent) and min(recent) > 0.3 * recent[0] > 0.01 * records[-1].estimate.value
