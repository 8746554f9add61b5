"""A given flux."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ridgepde.problems.conditions.condition import MAY_USE_U, Wall
from ridgepde.problems.conditions.load import Load


@dataclass(frozen=True, eq=False)
class Neumann(Load):
    """κ ∂u/∂n = value, with n outward. In elasticity the value is the traction."""

    key = "neumann"

    value: Any

    def inflow(self, wall: Wall) -> Any:
        return wall.given(self.value, (), MAY_USE_U)
