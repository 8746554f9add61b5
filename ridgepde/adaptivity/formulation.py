"""What the adaptive loop asks of a formulation. Nothing outside one knows which is in use."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from ridgepde.adaptivity.options import DEFAULT_MAX_UNKNOWNS, DEFAULT_TOLERANCE, Options
from ridgepde.estimation.assessment import Assessment
from ridgepde.estimation.weighted import Discrete
from ridgepde.law.conservation import ConservationLaw
from ridgepde.law.free_parts import FreePart
from ridgepde.law.subdomains import Subdomains
from ridgepde.parallel.communicator import Communicator
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity


@dataclass(frozen=True, eq=False)
class Task:
    law: ConservationLaw
    subdomains: Subdomains
    options: Options
    guess: Sequence[Program] | None  # for each material
    quantities: Sequence[Quantity]
    communicator: Communicator

    @property
    def tolerance(self) -> float:
        return self.options.tolerance or DEFAULT_TOLERANCE[self.law.domain.dimension]

    @property
    def max_unknowns(self) -> int:
        return self.options.max_unknowns or DEFAULT_MAX_UNKNOWNS


class Refinement(Enum):
    DONE = auto()
    NO_ROOM = auto()
    NO_GAIN = auto()  # every patch that needs it is at the limit of rounding


class Formulation(Protocol):
    """It is made from a `Task`, and holds a partition with a space on it."""

    name: str
    # Whether quantities wait until the L² error is within the tolerance, since its first solves are far from that.
    reads_late: bool
    has_fallback: bool  # whether `auto` turns to the other formulation when Newton's method fails in this one
    remedy: str  # to add to the reason, if it stops short
    free: list[FreePart]

    @property
    def unknowns(self) -> int: ...

    @property
    def patches(self) -> int: ...

    def solve(self, accuracy: float) -> Discrete:
        """In the present space, well within this error relative to ‖u‖. Newton's method starts from the last solve."""

    def refine(self, assessment: Assessment, most_unknowns: int) -> Refinement:
        """Change the space, by the assessment of the last solve."""
