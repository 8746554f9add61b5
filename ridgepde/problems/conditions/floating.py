"""A conductor that is connected to nothing."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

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
        totals = wall.in_rows(wall.total(self.value))(wall.inside.points[:1])[0].tolist()
        conductor, projector = Conductor(int(wall.key[1]), *totals), Program.of(np.eye(len(totals)))
        return replace(wall.unloaded("a floating wall"), rank=len(totals), projector=projector, conductor=conductor)
