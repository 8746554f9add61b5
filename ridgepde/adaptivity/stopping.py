"""Telling when more refinement will not reach the tolerance, and why."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ridgepde.adaptivity.formulation import Task
from ridgepde.arrays import Floats
from ridgepde.estimation.assessment import Assessment
from ridgepde.estimation.weighted import Discrete
from ridgepde.mesh.simplices import edge_lengths
from ridgepde.patches.simplicial.patch import map_rows

MOST_STEPS = 150
# A stall is this many steps, and this growth of the unknowns, without halving what is left to do.
STALL_STEPS, STALL_GROWTH = 8, 4.0
# Beyond this size, or below its inverse, the squares of a solution's errors leave the range of numbers.
LARGEST = 1e120
# Below this estimate, a stall is rounding.
NEAR_ROUNDING = 1e-9
# A patch that is this share of a curved cell sees the kinks at its rim, where a gradient has no limit.
WITHIN_CELL = 0.1
# Newton's method has failed if its last step, relative to the solution, was above this; it gets this many spaces.
NEWTON_FAILED, NEWTON_TRIES = 1e-2, 3
# On one space, it gives up once it has halved its steps this many times in all.
MOST_HALVINGS = 40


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
OUT_OF_RANGE = Stop("rounding", "the solution is too small or too large for its error to be measured; change the units")
DIVERGED = Stop(
    "newton",
    "Newton's method did not converge; the problem may have no solution, have a coefficient that changes too "
    "sharply with u, or need a better solve.guess",
)
JUMPING = Stop(
    "stalled", "the diffusion jumps along a curve, or through curved cells; mesh each side of it as a region of its own"
)
KINKED = Stop(
    "stalled", "refinement has begun to follow the kinks between curved cells; mesh the curved wall more finely"
)
INHERITED = Stop("fields", "a field in the data is not accurate enough; solve it to a tighter tolerance")
FIXED = Stop("fixed_space", "space.resolution fixes the space; raise it, or remove it to let the solver refine")


class Record(NamedTuple):
    unknowns: int
    excess: float
    newton_gap: float
    estimate: float

    @classmethod
    def of(cls, unknowns: int, discrete: Discrete, assessment: Assessment) -> Record:
        return cls(unknowns, assessment.excess, discrete.newton_gap, assessment.estimate)


def obstacle(task: Task, discrete: Discrete, last: Assessment, records: Sequence[Record], tries: int) -> Stop | None:
    """Why to give up after these solves, if so. Newton's method may fail on fewer spaces in a row than `tries`."""
    sizes, excesses, gaps, estimates = np.array(records).T
    # Continuation may need several finer spaces, as long as they bring it nearer.
    is_nearer = task.subdomains.is_mixed and gaps[-1] < 0.8 * gaps[-tries:][0]
    if len(records) >= tries and (gaps[-tries:] > NEWTON_FAILED).all() and not is_nearer:
        return DIVERGED
    # A root that is no solution: a few points of the rule have found a narrow peak in a coefficient.
    if task.subdomains.is_nonlinear and estimates.min() < 1 < estimates[-2:].min():
        return DIVERGED
    if last.resonance is not None and last.resonance.is_singular:
        return RESONANT
    if last.floor > max(task.tolerance, last.estimate / 3):
        return RESONANT if last.is_unsettled else ROUNDED
    # The first solves may be too coarse to see a peak, as in a fillet, and so have smaller bars than the next.
    start = int(excesses[:STALL_STEPS].argmax())
    settled_at = start + int(np.flatnonzero(excesses[start:] <= 2 * excesses[start:].min())[0])
    # Near rounding, a stall shows sooner.
    patience = 0.4 if last.estimate < NEAR_ROUNDING else 1.0
    is_long = len(records) - 1 - settled_at >= int(patience * STALL_STEPS)
    # A narrow feature stays unresolved until the patches have closed in on it, which a small space can afford.
    is_long = is_long and sizes[-1] >= patience * STALL_GROWTH * max(sizes[settled_at], 1000 * (patience == 1))
    if (is_long and last.estimate < 0.1) or len(records) >= MOST_STEPS:
        return exhausted(last)
    if _follows_kinks(discrete, last, excesses):
        return KINKED
    return JUMPING if _follows_a_jump(task, sizes, excesses) else None


def is_out_of_range(discrete: Discrete, last: Assessment) -> bool:
    """Of a solution that seems to be good enough."""
    size = max(np.abs(piece.function.coefficients).max() for piece in discrete.field.pieces)
    return bool(
        np.isnan([target.error for target in last.targets]).any() or (size and not 1 / LARGEST < size < LARGEST)
    )


def exhausted(last: Assessment) -> Stop:
    """Why refinement gains no more."""
    return ROUNDED if last.estimate < max(NEAR_ROUNDING, 30 * last.floor) else STALLED


def _follows_a_jump(task: Task, sizes: Floats, excesses: Floats) -> bool:
    """Whether the diffusion may jump inside patches, and the error falls too slowly to reach the tolerance."""
    programs = [program for material in task.subdomains.materials for program in material.flux.programs]
    is_opaque = any(not sample.is_field for p in programs for sample in p.samples)
    if len(sizes) < 6 or not (is_opaque or any(s.is_jump for p in programs for s in p.switches())):
        return False
    rate = np.log(excesses[-4] / excesses[-1]) / np.log(max(sizes[-1] / sizes[-4], 1.01))
    return bool(sizes[-1] > 2 * sizes[-4] and excesses[-1] > (10 * task.max_unknowns / sizes[-1]) ** max(rate, 1))


def _follows_kinks(discrete: Discrete, last: Assessment, excesses: Floats) -> bool:
    """Whether only gradients at points fall short, by far, and have stopped gaining on patches within curved cells."""
    if len(excesses) < 4 or excesses[-3:].min() < max(2, 0.75 * excesses[:-3].min()):
        return False
    if discrete.field.domain.gaps is not None:  # its kinks are slight, and the bars allow for them
        return False
    short = [target.quantity for target in last.targets if target.excess > 1]
    if not all(quantity and quantity.is_pointwise and quantity.uses_gradient for quantity in short):
        return False
    mesh = discrete.field.domain.mesh
    curved = [piece for piece in discrete.field.pieces if (map_rows(mesh, piece.cells) >= 0).any()]
    if not curved:
        return False
    piece = min(curved, key=lambda piece: sum(piece.function.space.frame.radii))
    radius = sum(piece.function.space.frame.radii) / np.sqrt(mesh.dimension)
    return bool(radius < WITHIN_CELL * edge_lengths(mesh.points[mesh.cells[piece.cells]]).max())
