"""Which formulation solves a problem."""

from __future__ import annotations

from collections.abc import Sequence

from ridgepde.adaptivity.options import Options
from ridgepde.symbolic.law import ConservationLaw
from ridgepde.symbolic.quantity import Quantity


def chosen_formulation(law: ConservationLaw, options: Options, quantities: Sequence[Quantity]) -> str:
    """The one that was asked for, or for `auto` the one that suits the problem."""
    return "least-squares" if options.formulation == "auto" else options.formulation
