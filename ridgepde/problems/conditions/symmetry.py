"""A mirror, or a roller."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import ufl

from ridgepde.law.conservation import Condition
from ridgepde.problems.conditions.condition import BoundaryCondition, Wall


@dataclass(frozen=True, eq=False)
class Symmetry(BoundaryCondition):
    """No normal displacement and no tangential traction, on any wall. For a scalar, no flux."""

    key = "symmetry"

    def on(self, wall: Wall) -> Condition:
        scope, free = wall.equation.scope, wall.loaded(0, ())
        vectors = [each for each in scope.fields if each.is_vector(scope.domain.dimension)]
        if not vectors:
            return free
        projector = np.zeros((wall.components,) * 2, object)
        for each in vectors:
            for part in range(each.parts):
                rows = slice(each.start + part, each.rows.stop, each.parts)
                projector[rows, rows] = [[a * b for a in scope.normal] for b in scope.normal]
        rank = sum(each.parts for each in vectors)
        return replace(free, rank=rank, projector=scope.lower(ufl.as_matrix(projector.tolist())))
