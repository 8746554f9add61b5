"""A given value."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import ufl

from ridgepde.law.conservation import Condition
from ridgepde.problems.conditions.condition import BoundaryCondition, Wall
from ridgepde.problems.statements import is_exact
from ridgepde.symbolic import graph
from ridgepde.symbolic.program import Program


@dataclass(frozen=True, eq=False)
class Dirichlet(BoundaryCondition):
    """u = value. A component that is null (None) is left free. At a `point` it is a pin."""

    key = "dirichlet"
    may_be_inside = True

    value: Any
    point: Any = field(default=None, kw_only=True)

    def on(self, wall: Wall) -> Condition:
        equation, data = wall.equation, self.value
        count = (equation.scope.shape or (1,))[0]
        is_fixed = np.ones(count)
        if is_exact(data):
            data = equation.exact(wall.key)
        elif equation.scope.shape and isinstance(data, list | tuple) and len(data) == count:
            is_fixed[:] = [item is not None for item in data]
            data = [
                0 if item is None else equation.exact(wall.key)[i] if is_exact(item) else item
                for i, item in enumerate(data)
            ]
        value = wall.in_rows(wall.given(data, (), graph.NORMAL))
        free = [0 if is_fixed[i] else each for i, each in enumerate(wall.load if wall.load.ufl_shape else [wall.load])]
        load = replace(wall, load=ufl.as_vector(free)).operator()
        is_fixed = is_fixed.repeat(wall.components // count)
        return Condition(int(is_fixed.sum()), Program.of(np.diag(is_fixed)), value, load)
