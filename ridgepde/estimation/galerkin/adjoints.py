"""The adjoint problems of a solution, each solved in its space and in that of one degree less."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.galerkin.fields import FieldNorm
from ridgepde.estimation.galerkin.functionals import Functional
from ridgepde.estimation.galerkin.residuals import AdjointData
from ridgepde.formulations.galerkin.space import FaceSpace
from ridgepde.formulations.galerkin.system import System

# The columns: u itself; the adjoints of its L² error, loaded by its change and by its variation; and, where the
# operator may resonate, the response to a random load. Those of the quantities follow, and then
# two for each further field.
PRIMAL, NORMS, RANDOM = 0, slice(1, 3), 3
# The rounding of the matrix's entries, relative to its diagonal.
ROUNDING = 3 * float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Adjoints:
    """Arrays (functions, c, columns)."""

    system: System
    loads: Floats
    solutions: Floats
    lower: Floats  # the same in the space of one degree less
    columns: dict[Functional, range]
    norms: Sequence[slice] = (NORMS,)  # the columns of each field that is held to the tolerance

    @classmethod
    def of(
        cls,
        system: System,
        x: Floats,
        variation: Floats,
        functionals: Sequence[Functional],
        fields: Sequence[FieldNorm] = (),
    ) -> Adjoints:
        """`variation` is the solution x less its level. A law with several fields has the norms of its `fields`."""
        space, load = system.space, system.load[..., None]
        lower = system.solve(load, is_lower=True)
        shapes = [x - lower[..., 0], variation]
        by_field = [each.load(shape) for each in fields for shape in shapes]
        parts = by_field[:2] or [space.masses[:, None] * shape / (space.norm(shape) or 1) for shape in shapes]
        if system.may_resonate:
            noise = np.random.default_rng(0).normal(size=x.shape) * np.outer(space.is_lower, system.units > 0)
            parts.append(np.outer(space.masses, system.units) * noise / space.norm(noise))
        loads = np.dstack(parts + [_smoothed(system, functional) for functional in functionals] + by_field[2:])
        ends = np.cumsum([1 + len(parts), *(functional.loads.shape[2] for functional in functionals)])
        return cls(
            system,
            np.dstack([load, loads]),
            np.dstack([x, system.solve(loads, is_adjoint=True)]),
            np.dstack([lower, system.solve(loads, is_lower=True, is_adjoint=True)]),
            {functional: range(*span) for functional, span in zip(functionals, pairwise(ends), strict=True)},
            [NORMS, *(slice(start, start + 2) for start in range(ends[-1], 1 + loads.shape[2], 2))],
        )

    @cached_property
    def changes(self) -> Floats:
        return self.solutions - self.lower

    @cached_property
    def roundings(self) -> Floats:
        """What rounding in the matrix does to each column's quantity. Congruent patches round alike, and add up."""
        unknowns = self.system.restricted(self.solutions)
        squares = (self.system.terms(unknowns[:, 0])[:, None] * unknowns) ** 2
        return ROUNDING * np.sqrt(np.add.reduceat(squares, self.system.starts[:-1])).sum(axis=0)

    @cached_property
    def face_data(self) -> dict[FaceSpace, AdjointData]:
        data: dict[FaceSpace, AdjointData] = defaultdict(AdjointData)
        for functional, columns in self.columns.items():
            for face, gaps in functional.gaps.items():
                data[face].gaps.update(zip(columns, gaps.T, strict=True))
            for face, loads in functional.tractions.items():
                data[face].loads.update(zip(columns, np.moveaxis(loads, 2, 0), strict=True))
        return data


def _smoothed(system: System, functional: Functional) -> Floats:
    """Its loads; for a value at a point, those of that value's affine fit over the patch.

    A point's own adjoint is singular, and its product with the residuals far too large. The fit's has what reaches
    the point from afar, and `pointwise` adds the rest.
    """
    if not functional.spots:
        return functional.loads
    loads, part = functional.loads.copy(), system.space.patches[functional.spots[0].patch]
    loads[system.space.rows(part.patch)][part.basis.powers.sum(axis=1) > 1] = 0
    return loads
