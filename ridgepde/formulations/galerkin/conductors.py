"""Floating conductors: Nitsche's method with an unknown value, whose equation is the sum of the numerical fluxes.

With the unknowns x of the patches and the values U, the system is K x + B U = f and R x + E U = q, with E diagonal.
Only the solver sees U. For all else it is eliminated, so a solution is its x alone.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array

from ridgepde.arrays import Floats, Ints
from ridgepde.formulations.galerkin.space import FaceSpace
from ridgepde.formulations.galerkin.volume import LocalBlock
from ridgepde.law.conservation import Conductor


class Conductors:
    def __init__(
        self,
        conductors: Sequence[Conductor],
        faces: Mapping[FaceSpace, LocalBlock],
        rows: Mapping[FaceSpace, Ints],
        size: int,
    ) -> None:
        """`rows` has the unknowns of each face's block, of `size` in all."""
        self.numbers = {
            face: conductors.index(face.condition.conductor) for face in faces if faces[face].by_level is not None
        }
        self.slopes: dict[FaceSpace, float] = {}  # of each face's flux by its conductor's value
        self.diagonal, self.totals = np.zeros(len(conductors)), np.array([each.total for each in conductors], float)
        entries = [np.zeros((4, 0))]
        for face, number in self.numbers.items():
            block, scale = faces[face], -face.sides[0].basis.constant
            assert block.by_level is not None
            self.slopes[face] = block.by_level[0] / scale
            self.diagonal[number] += self.slopes[face]
            self.totals[number] -= block.constant[0] / scale
            entries.append(
                np.array([np.full(len(rows[face]), number), rows[face], block.by_level, block.matrix[0] / scale])
            )
        numbers, unknowns, *values = np.hstack(entries)
        places = numbers.astype(int), unknowns.astype(int)
        # Bᵀ and R.
        self.columns, self.rows = (csr_array((each, places), (len(conductors), size)) for each in values)

    def __len__(self) -> int:
        return len(self.totals)

    def levels(self, unknowns: Floats) -> Floats:
        """The values U of a solution."""
        return (self.totals - self.rows @ unknowns) / self.diagonal

    def adjoint_levels(self, unknowns: Floats, gaps: Mapping[FaceSpace, Floats]) -> Floats:
        """Those (conductors, k) of adjoints (unknowns, k), which exceed them by the `gaps` (k,) on some faces."""
        totals = -(self.columns @ unknowns)
        for face, gap in gaps.items():
            totals[self.numbers[face]] -= self.slopes[face] * gap
        return totals / self.diagonal[:, None]

    def blocks(self, starts: Ints) -> dict[tuple[int, int], Floats]:
        """B, R and E, for patches whose unknowns begin at `starts`. Each conductor is a block after those."""
        count, blocks = len(starts) - 1, {}
        for number in range(len(self)):
            column, row = self.columns[[number]], self.rows[[number]].toarray()
            dense, own = column.toarray().T, count + number
            blocks[own, own] = self.diagonal[number].reshape(1, 1)
            for k in np.unique(np.searchsorted(starts, column.indices, "right") - 1).tolist():
                blocks[k, own], blocks[own, k] = dense[starts[k] : starts[k + 1]], row[:, starts[k] : starts[k + 1]]
        return blocks
