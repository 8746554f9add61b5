"""A traction that is given by its total."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ridgepde.errors import InputError
from ridgepde.problems.conditions.condition import Wall
from ridgepde.problems.conditions.load import Load


@dataclass(frozen=True, eq=False)
class Force(Load):
    """The total force on the facets, spread evenly. In a plane it is per unit of thickness."""

    key = "force"
    unknown_rank = 1

    value: Any

    def inflow(self, wall: Wall) -> Any:
        scope, spread = wall.equation.scope, wall.spread(self.value)
        if scope.domain.axisymmetric and not scope.lower(spread[0]).is_zero:
            raise InputError(
                "the total force on a body of revolution has no radial part; give [0, F], and a radial load as "
                "pressure or neumann",
                wall.key,
            )
        return spread
