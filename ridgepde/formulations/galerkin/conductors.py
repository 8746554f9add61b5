"""Floating conductors: Nitsche's method with an unknown value, whose equation is the sum of the numerical fluxes.

With the unknowns x of the patches and the values U, the system is K x + B U = f and R x + E U = q, with E diagonal
in the conductors, each of which has a value for each component: two, if it is complex.
Only the solver sees U. For all else it is eliminated, so a solution is its x alone.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
from scipy.sparse import csr_array

from ridgepde.arrays import Floats, Ints
from ridgepde.formulations.galerkin.batches.seams import FaceBlock
from ridgepde.formulations.galerkin.space import FaceSpace
from ridgepde.law.subdomains import Subdomains


class Conductors:
    """Its length is the number of values U."""

    def __init__(
        self,
        subdomains: Subdomains,
        faces: Mapping[FaceSpace, FaceBlock],
        rows: Callable[[FaceSpace], Ints],
        size: int,
    ) -> None:
        """`rows` gives the unknowns of each face's block, of `size` in all."""
        conductors, count = subdomains.conductors, subdomains.components
        self.numbers = {  # of each face's values
            face: count * conductors.index(conductor) + np.arange(count)
            for face in faces
            if faces[face].by_level is not None and (conductor := face.condition.conductor)
        }
        self.slopes: dict[FaceSpace, Floats] = {}  # (c, c): of each face's flux by its conductor's value
        self.totals = np.array([(each.total, each.imaginary_total)[:count] for each in conductors], float).ravel()
        self._own, entries = np.zeros((len(self), len(self))), [np.zeros((4, 0))]
        for face, numbers in self.numbers.items():
            block, scale = faces[face], -face.sides[0].basis.constant
            assert block.by_level is not None
            self.slopes[face] = block.by_level[:count] / scale
            self._own[np.ix_(numbers, numbers)] += self.slopes[face]
            self.totals[numbers] -= block.constant[:count] / scale
            own = np.broadcast_arrays(numbers[:, None], rows(face), block.by_level.T, block.matrix[:count] / scale)
            entries.append(np.reshape(own, (4, -1)))
        numbers, unknowns, *values = np.hstack(entries)
        places = numbers.astype(int), unknowns.astype(int)
        # Bᵀ, R and E⁻¹.
        self.columns, self.rows = (csr_array((each, places), (len(self), size)) for each in values)
        self.inverse = np.linalg.inv(self._own)

    def __len__(self) -> int:
        return len(self.totals)

    def levels(self, unknowns: Floats) -> Floats:
        """The values U of a solution."""
        return self.inverse @ (self.totals - self.rows @ unknowns)

    def adjoint_levels(self, unknowns: Floats, gaps: Mapping[FaceSpace, Floats]) -> Floats:
        """Those (values, k) of adjoints (unknowns, k), which exceed them by the `gaps` (c, k) on some faces."""
        totals = -(self.columns @ unknowns)
        for face, gap in gaps.items():
            totals[self.numbers[face]] -= self.slopes[face].T @ gap
        return self.inverse.T @ totals

    def blocks(self, starts: Ints) -> dict[tuple[int, int], Floats]:
        """B, R and E, for patches whose unknowns begin at `starts`. Each value is a block after those."""
        count = len(starts) - 1
        pairs = np.argwhere(self._own.astype(bool) | np.eye(len(self), dtype=bool)).tolist()
        blocks = {(count + i, count + j): self._own[i, j].reshape(1, 1) for i, j in pairs}
        for number in range(len(self)):
            column, row = self.columns[[number]], self.rows[[number]].toarray()
            dense, own = column.toarray().T, count + number
            for k in np.unique(np.searchsorted(starts, column.indices, "right") - 1).tolist():
                blocks[k, own], blocks[own, k] = dense[starts[k] : starts[k + 1]], row[:, starts[k] : starts[k + 1]]
        return blocks
