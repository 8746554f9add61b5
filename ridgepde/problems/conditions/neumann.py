"""A given flux."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ridgepde.law.conservation import Condition
from ridgepde.problems.conditions.condition import BoundaryCondition, Wall


@dataclass(frozen=True, eq=False)
class Neumann(BoundaryCondition):
    """κ ∂u/∂n = value, with n outward. In elasticity the value is the traction."""

    key = "neumann"

    value: Any

    def on(self, wall: Wall) -> Condition:
        return wall.loaded(self.value, ())
