"""Radiation to distant surroundings."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgepde.errors import InputError
from ridgepde.law.conservation import ConservationLaw
from ridgepde.problems.checks import Inside, Requirement, shown
from ridgepde.problems.conditions.condition import MAY_USE_U, Wall
from ridgepde.problems.conditions.load import Load
from ridgepde.symbolic import graph

if TYPE_CHECKING:
    from ridgepde.solution import Solution

STEFAN_BOLTZMANN = 5.670374419e-8  # W/(m² K⁴)
# Of the largest temperature: so far below zero is no error of the solver's beside a wall that is held at zero.
UNDERSHOOT = 0.1
_SHARE = Requirement("from 0 to 1", lambda values: (values >= 0) & (values <= 1))
_KELVIN = Requirement("in kelvin, so not negative", lambda values: values >= 0)


@dataclass(frozen=True, eq=False)
class Radiation(Load):
    """κ ∂u/∂n = emissivity σ (ambient⁴ − u⁴), in SI units and kelvin."""

    key = "radiation"
    unknown_rank = 0
    is_exchange = True

    emissivity: Any = field(metadata={"description": "From 0 to 1. It may depend on u."})
    ambient: Any = field(metadata={"description": "The temperature of the surroundings, in kelvin."})

    def inflow(self, wall: Wall) -> Any:
        emissivity = wall.given(self.emissivity, ("emissivity",), MAY_USE_U, requirement=_SHARE)
        return emissivity * STEFAN_BOLTZMANN * (self.surroundings(wall) ** 4 - wall.equation.scope.u**4)

    def surroundings(self, wall: Wall) -> Any:
        return wall.given(self.ambient, ("ambient",), graph.NORMAL, requirement=_KELVIN)


def check_kelvin(law: ConservationLaw, solution: Solution) -> None:
    """Refuse a solution that radiates from below zero, where u⁴ has a second, meaningless root."""
    mesh, is_radiating = law.domain.mesh, np.array([each.is_radiating for each in law.conditions] + [False])
    if not solution.converged or not len(facets := np.flatnonzero(is_radiating[law.facet_condition[:, 0]])):
        return
    values = solution(points := Inside(mesh, mesh.facet_cells[facets, 0], facets).points)
    if values.min() < -UNDERSHOOT * np.abs(values).max():
        raise InputError(
            f"radiation needs temperatures in kelvin, but u is {values.min():.6g} at {shown(points[values.argmin()])}; "
            "give every temperature in kelvin",
            ("boundary",),
        )
