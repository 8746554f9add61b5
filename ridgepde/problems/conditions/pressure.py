"""A load along the normal."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ridgepde.problems.conditions.condition import MAY_USE_U, Wall
from ridgepde.problems.conditions.load import Load


@dataclass(frozen=True, eq=False)
class Pressure(Load):
    """The traction is −value n: a positive pressure pushes on the wall."""

    key = "pressure"
    unknown_rank = 1

    value: Any

    def inflow(self, wall: Wall) -> Any:
        return -wall.given(self.value, (), MAY_USE_U, ()) * wall.equation.scope.normal
