"""A conductor that is connected to nothing."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ridgepde.law.conservation import Condition, Conductor
from ridgepde.problems.conditions.condition import BoundaryCondition, Wall
from ridgepde.symbolic.program import Program


@dataclass(frozen=True, eq=False)
class Floating(BoundaryCondition):
    """u is one unknown constant on all these facets, and ∫ κ ∂u/∂n = value: the conductor's charge."""

    key = "floating"
    may_be_inside = True
    unknown_rank = 0

    value: Any = 0

    def on(self, wall: Wall) -> Condition:
        total = wall.equation.scope.lower(wall.total(self.value))(wall.inside.points[:1])[0]
        conductor = Conductor(int(wall.key[1]), float(total))
        return replace(wall.unloaded("a floating wall"), rank=1, projector=Program.of([[1.0]]), conductor=conductor)
