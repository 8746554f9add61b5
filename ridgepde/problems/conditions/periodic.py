"""Two sides that are one."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ridgepde.errors import InputError
from ridgepde.law.conservation import Condition
from ridgepde.patches.periodic import SLACK, shift_between
from ridgepde.problems.conditions.condition import BoundaryCondition, Wall
from ridgepde.problems.statements import is_exact
from ridgepde.symbolic import graph
from ridgepde.symbolic.text.scope import keyed


@dataclass(frozen=True, eq=False)
class Periodic(BoundaryCondition):
    """u here less u on the shifted facets of another tag is the jump, and the flux carries over."""

    key = "periodic"

    with_: Any = field(metadata={"description": "The tag of the other side, whose facets need not match."})
    jump: Any = field(default=0, metadata={"description": "u here less u there."})

    @property
    def companion(self) -> BoundaryCondition:
        return _Image(tag=self.with_, field=self.field)

    def on(self, wall: Wall) -> Condition:
        scope, free = wall.equation.scope, wall.unloaded("a periodic side")
        with keyed((*wall.key, "with")):
            shift = shift_between(scope.domain.mesh, np.asarray(wall.inside.facets), scope.domain.facets_in(self.with_))
        if scope.domain.axisymmetric and abs(shift[0]) > SLACK * scope.domain.mesh.size:
            raise InputError("a body of revolution can be periodic only along its axis", (*wall.key, "with"))
        if is_exact(self.jump):
            raise InputError("a periodic jump is not derived from exact; write it out", (*wall.key, "jump"))
        jump = wall.in_rows(wall.given(self.jump, ("jump",), graph.NORMAL))
        return replace(free, value=jump, shift=tuple(shift.tolist()))


@dataclass(frozen=True, eq=False)
class _Image(BoundaryCondition):
    key = Periodic.key

    def on(self, wall: Wall) -> Condition:
        return replace(wall.unloaded("a periodic side"), is_image=True)
