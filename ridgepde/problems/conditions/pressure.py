"""A load along the normal."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ridgepde.law.conservation import Condition
from ridgepde.problems.conditions.condition import MAY_USE_U, Wall
from ridgepde.problems.conditions.load import Load


@dataclass(frozen=True, eq=False)
class Pressure(Load):
    """The traction is −value n: a positive pressure pushes on the wall.

    In a flow it is an open end, with μ∂u/∂n − pn = −value n.
    """

    key = "pressure"
    unknown_rank = 1

    value: Any

    def inflow(self, wall: Wall) -> Any:
        normal, transposed = wall.equation.scope.normal, wall.equation.statement.transposed
        traction = -wall.given(self.value, (), MAY_USE_U, ()) * normal
        return traction if transposed is None else traction + transposed * normal

    def on(self, wall: Wall) -> Condition:
        return replace(super().on(wall), is_open=wall.equation.statement.transposed is not None)
