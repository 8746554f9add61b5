"""The factorisation by blocks of a symmetric matrix that need not be definite, and its inertia."""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack

from ridgepde.arrays import Floats, Ints
from ridgepde.linalg.block_cholesky import BlockCholesky, BlockOrder, Blocks

STRIP = 192  # columns of an update at a time, so that little of its upper triangle is computed


class BlockLdl(BlockCholesky):
    """A front that is not definite becomes a block of D in L D Lᵀ. No pivot moves between fronts.

    If it `counts`, `negatives` is the number of the matrix's negative eigenvalues, by Sylvester's law. Raises
    LinAlgError if a front is singular.
    """

    def __init__(self, blocks: Blocks, sizes: Ints, ordering: BlockOrder, counts: bool = True) -> None:
        self.negatives, self._counts, self._diagonal = 0, counts, list[tuple[slice, Floats, Ints]]()
        super().__init__(blocks, sizes, ordering)

    def _eliminated(self, own: slice, pivot: Floats, panel: Floats, update: Floats) -> tuple[Floats, Floats, Floats]:
        try:
            return super()._eliminated(own, pivot.copy("F"), panel, update)
        except np.linalg.LinAlgError:
            self.negatives += self._counts and _negatives(pivot)
        factors, rows, failure = lapack.dgetrf(np.tril(pivot) + np.tril(pivot, -1).T)
        if failure:
            raise np.linalg.LinAlgError("the matrix is singular")
        self._diagonal.append((own, factors, rows))
        if len(panel):
            panel, below = lapack.dgetrs(factors, rows, panel.T)[0].T, panel
            for first in range(0, len(panel), STRIP):
                update.T[first : first + STRIP, first:] -= below[first : first + STRIP] @ panel[first:].T
        return np.eye(len(pivot), order="F"), panel, update

    def _divide(self, x: Floats) -> None:
        for own, factors, rows in self._diagonal:
            x[own] = lapack.dgetrs(factors, rows, x[own])[0]


def _negatives(matrix: Floats) -> int:
    """From its lower triangle. Each of Bunch and Kaufman's pivots of two rows has one eigenvalue of either sign."""
    factors, pivots, _ = lapack.dsytrf(matrix, lower=True, lwork=64 * len(matrix))
    return int(np.count_nonzero(pivots < 0) // 2 + np.count_nonzero(factors.diagonal()[pivots > 0] < 0))
