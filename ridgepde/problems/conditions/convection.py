"""Cooling or heating by a fluid."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ridgepde.problems.checks import NOT_NEGATIVE
from ridgepde.problems.conditions.condition import MAY_USE_U, Wall
from ridgepde.problems.conditions.load import Load
from ridgepde.symbolic import graph


@dataclass(frozen=True, eq=False)
class Convection(Load):
    """κ ∂u/∂n = coefficient (ambient − u)."""

    key = "convection"
    unknown_rank = 0
    is_exchange = True

    coefficient: Any = field(metadata={"description": "The heat transfer coefficient, which may depend on u."})
    ambient: Any = field(metadata={"description": "The fluid's temperature."})

    def inflow(self, wall: Wall) -> Any:
        coefficient = wall.given(self.coefficient, ("coefficient",), MAY_USE_U, requirement=NOT_NEGATIVE)
        return coefficient * (self.surroundings(wall) - wall.equation.scope.u)

    def surroundings(self, wall: Wall) -> Any:
        return wall.given(self.ambient, ("ambient",), graph.NORMAL)
