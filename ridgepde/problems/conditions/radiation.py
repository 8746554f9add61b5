"""Radiation to distant surroundings."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ridgepde.problems.checks import Requirement
from ridgepde.problems.conditions.condition import MAY_USE_U, Wall
from ridgepde.problems.conditions.load import Load
from ridgepde.symbolic import graph

STEFAN_BOLTZMANN = 5.670374419e-8  # W/(m² K⁴)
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
        return emissivity * STEFAN_BOLTZMANN * (self.surroundings(wall) ** 4 - wall.equation.scope.unknown**4)

    def surroundings(self, wall: Wall) -> Any:
        return wall.given(self.ambient, ("ambient",), graph.NORMAL, requirement=_KELVIN)
