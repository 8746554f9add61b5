"""A flux that depends on the value."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ridgepde.law.conservation import Condition
from ridgepde.problems.conditions.condition import MAY_USE_U, BoundaryCondition, Wall


@dataclass(frozen=True, eq=False)
class Robin(BoundaryCondition):
    """κ ∂u/∂n + coefficient u = value."""

    key = "robin"

    coefficient: Any = field(metadata={"description": "A scalar or, for a vector, a matrix."})
    value: Any = field(
        default=0, metadata={"description": "For convection to an ambient value, the coefficient times that value."}
    )

    def on(self, wall: Wall) -> Condition:
        scope = wall.equation.scope
        coefficient = wall.given(self.coefficient, ("coefficient",), MAY_USE_U, *dict.fromkeys(((), scope.shape * 2)))
        return wall.loaded(self.value, ("value",), coefficient * scope.u)
