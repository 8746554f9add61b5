"""A flux that is given by its total."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ridgepde.problems.conditions.condition import Wall
from ridgepde.problems.conditions.load import Load


@dataclass(frozen=True, eq=False)
class TotalFlux(Load):
    """∫ κ ∂u/∂n = value, spread evenly: the power that enters through the facets."""

    key = "total_flux"
    unknown_rank = 0

    value: Any

    def inflow(self, wall: Wall) -> Any:
        return wall.spread(self.value)
