"""A multifrontal LU factorisation on whole blocks, which also solves with the transpose.

It pivots only within a front. That suffices where the symmetric part is not negative; `KeptSolver` checks.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from numba import njit
from scipy.linalg import blas, lapack

from ridgepde.arrays import Floats, Ints
from ridgepde.linalg.block_cholesky import BlockOrder, Blocks, ranges


class BlockLU:
    """Of a matrix whose `blocks` have a symmetric pattern. Raises LinAlgError on a zero pivot."""

    def __init__(self, blocks: Blocks, sizes: Ints, ordering: BlockOrder, scales: Floats) -> None:
        """`scales` (n,) are the sizes that the diagonal would have, by which pivots are compared."""
        places, order = ordering.places.tolist(), ordering.order
        starts, ordered = np.r_[0, np.cumsum(sizes)], np.r_[0, np.cumsum(sizes[order])]
        self._permutation = ranges(starts[order], sizes[order])
        self._factors = 1 / np.sqrt(scales[self._permutation, None])
        by_first = defaultdict(list)
        for (i, j), block in blocks.items():
            by_first[min(places[i], places[j])].append((places[i], places[j], block))
        sizes, local = sizes[order], np.zeros(len(sizes), int)
        waiting: dict[int, list[tuple[list[int], Floats]]] = defaultdict(list)
        # The pivot block's factors, the rows beside it solved by those, and the columns below it.
        self._fronts: list[tuple[slice, Ints, Floats, Ints, Floats, Floats]] = []
        for start, end, rest in ordering.fronts:
            members, own = [*range(start, end), *rest], slice(ordered[start], ordered[end])
            local[members] = np.cumsum(sizes[members]) - sizes[members]
            others, width = ranges(ordered[rest], sizes[rest]), own.stop - own.start
            parts = [[np.zeros((m, n), order="F") for n in (width, len(others))] for m in (width, len(others))]
            (pivot, beside), (below, update) = parts
            for first in range(start, end):
                for i, j, block in by_first[first]:
                    top, left = (local[k] - width * (k >= end) for k in (i, j))
                    parts[i >= end][j >= end][top : top + sizes[i], left : left + sizes[j]] = block
            pivot *= self._factors[own] * self._factors[own].T
            beside *= self._factors[own] * self._factors[others].T
            below *= self._factors[others] * self._factors[own].T
            for first in range(start, end):
                while waiting[first]:
                    theirs, child = waiting[first].pop()
                    _extend_add(child.T, local[theirs], sizes[theirs], pivot.T, beside.T, below.T, update.T)
            pivot, swaps, failure = lapack.dgetrf(pivot, overwrite_a=True)
            if failure:
                raise np.linalg.LinAlgError("a pivot is zero")
            if rest:
                beside = lapack.dgetrs(pivot, swaps, beside, overwrite_b=True)[0]
                waiting[rest[0]].append((rest, blas.dgemm(-1.0, below, beside, 1.0, update, overwrite_c=True)))
            self._fronts.append((own, others, pivot, swaps, beside, below))

    def solve(self, loads: Floats, is_transposed: bool = False) -> Floats:
        """For columns (n, k)."""
        x = loads[self._permutation] * self._factors
        if is_transposed:
            for own, rest, _, _, beside, _ in self._fronts:
                x[rest] -= beside.T @ x[own]
            for own, rest, pivot, swaps, _, below in reversed(self._fronts):
                x[own] = lapack.dgetrs(pivot, swaps, x[own] - below.T @ x[rest], trans=1)[0]
        else:
            for own, rest, pivot, swaps, _, below in self._fronts:
                x[own] = lapack.dgetrs(pivot, swaps, x[own])[0]
                x[rest] -= below @ x[own]
            for own, rest, _, _, beside, _ in reversed(self._fronts):
                x[own] -= beside @ x[rest]
        result = np.empty_like(x)
        result[self._permutation] = x * self._factors
        return result


@njit(cache=True)
def _extend_add(
    child: Floats, starts: Ints, sizes: Ints, pivot: Floats, beside: Floats, below: Floats, update: Floats
) -> None:
    """Add a child's update to the four parts of its parent's front. All are transposed, so rows are columns."""
    width, column = len(pivot), 0
    for j in range(len(starts)):
        for target in range(starts[j], starts[j] + sizes[j]):
            upper, lower = (
                (pivot[target], below[target])
                if target < width
                else (
                    beside[target - width],
                    update[target - width],
                )
            )
            row = 0
            for i in range(len(starts)):
                line = upper[starts[i] :] if starts[i] < width else lower[starts[i] - width :]
                source = child[column, row:]
                for k in range(sizes[i]):
                    line[k] += source[k]
                row += sizes[i]
            column += 1
