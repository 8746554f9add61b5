"""A multifrontal LU factorisation of real or complex blocks, which also solves with the transpose.

It pivots only within a front. That suffices where the symmetric part is not negative; `KeptSolver` checks.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
from numba import njit
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from ridgepde.arrays import Floats, Ints
from ridgepde.linalg.block_cholesky import BlockOrder, Blocks, ranges

STRIP = 128  # columns of a symmetric update at a time, so that little of its upper triangle is computed


class BlockRows:
    """A matrix of blocks as one dense strip for each block row, whose products take few calls."""

    def __init__(self, blocks: Blocks, sizes: Ints) -> None:
        starts, neighbours = np.r_[0, np.cumsum(sizes)], defaultdict(list)
        for i, j in blocks:
            neighbours[i].append(j)
        self._strips = [
            (slice(starts[i], starts[i + 1]), np.hstack([blocks[i, j] for j in own]), ranges(starts[own], sizes[own]))
            for i, own in neighbours.items()
        ]

    def __matmul__(self, x: Floats) -> Floats:
        """With columns (n, k)."""
        result = np.empty(x.shape)
        for rows, strip, columns in self._strips:
            np.dot(strip, x.take(columns, axis=0), out=result[rows])
        return result


class BlockLU:
    """Of a matrix whose `blocks` have a symmetric pattern. Raises LinAlgError on a zero pivot."""

    def __init__(
        self,
        blocks: Blocks,
        sizes: Ints,
        ordering: BlockOrder,
        scales: Floats | None = None,
        is_symmetric: bool = False,
    ) -> None:
        """`scales` (n,) are the sizes that the diagonal would have, by which pivots are compared.

        A matrix that `is_symmetric`, with no conjugation, takes half the work and the memory.
        """
        places, order = ordering.places.tolist(), ordering.order
        starts, ordered = np.r_[0, np.cumsum(sizes)], np.r_[0, np.cumsum(sizes[order])]
        self._permutation, self._type = ranges(starts[order], sizes[order]), np.result_type(blocks[0, 0])
        self._factors = np.ones((1, 1)) if scales is None else 1 / np.sqrt(scales[self._permutation, None])
        self._is_symmetric = is_symmetric
        self._factorise, self._divide = get_lapack_funcs(("getrf", "getrs"), dtype=self._type)
        by_first = defaultdict(list)
        for (i, j), block in blocks.items():
            if places[i] >= places[j] or not is_symmetric:
                by_first[min(places[i], places[j])].append((places[i], places[j], block))
        sizes, local = sizes[order], np.zeros(len(sizes), int)
        waiting: dict[int, list[tuple[list[int], Any]]] = defaultdict(list)
        # The pivot block's factors and swaps, the rows beside it solved by those, and the columns below it.
        self._fronts: list[tuple[slice, Ints, Any, Ints, Any, Any]] = []
        for start, end, rest in ordering.fronts:
            members, own = [*range(start, end), *rest], slice(ordered[start], ordered[end])
            local[members] = np.cumsum(sizes[members]) - sizes[members]
            others, width = ranges(ordered[rest], sizes[rest]), own.stop - own.start
            parts = [[np.zeros((m, n), self._type, "F") for n in (width, len(others))] for m in (width, len(others))]
            (pivot, beside), (below, update) = parts
            for first in range(start, end):
                for i, j, block in by_first[first]:
                    top, left = local[i] - width * (i >= end), local[j] - width * (j >= end)
                    parts[i >= end][j >= end][top : top + sizes[i], left : left + sizes[j]] = block
            if scales is not None:
                pivot *= self._factors[own] * self._factors[own].T
                beside *= self._factors[own] * self._factors[others].T
                below *= self._factors[others] * self._factors[own].T
            for first in range(start, end):
                while waiting[first]:
                    theirs, child = waiting[first].pop()
                    front = pivot.T, beside.T, below.T, update.T
                    _extend_add(child.T, local[theirs], sizes[theirs], *front, is_symmetric)
            self._fronts.append((own, others, *self._eliminated(pivot, beside, below, update)))
            if rest:
                waiting[rest[0]].append((rest, update))

    def _eliminated(self, pivot: Any, beside: Any, below: Any, update: Any) -> tuple[Any, Ints, Any, Any]:
        """A front's parts of the factor. What it leaves to its parent goes into `update`."""
        if self._is_symmetric:
            pivot, beside[:] = np.where(np.tri(len(pivot), dtype=bool), pivot, pivot.T), below.T
        pivot, swaps, failure = self._factorise(pivot, overwrite_a=True)
        if failure:
            raise np.linalg.LinAlgError("a pivot is zero")
        if len(update):
            beside = self._divide(pivot, swaps, beside, overwrite_b=True)[0]
            if self._is_symmetric and len(update) > 2 * STRIP:
                for first in range(0, len(update), STRIP):
                    update.T[first : first + STRIP, first:] -= beside.T[first : first + STRIP] @ below[first:].T
            else:
                get_blas_funcs("gemm", dtype=self._type)(-1.0, below, beside, 1.0, update, overwrite_c=True)
        return pivot, swaps, beside, None if self._is_symmetric else below

    def solve(self, loads: Any, is_transposed: bool = False) -> Any:
        """For columns (n, k)."""
        x, divide = (loads[self._permutation] * self._factors).astype(self._type, copy=False), self._divide
        if is_transposed or self._is_symmetric:
            for own, rest, _, _, beside, _ in self._fronts:
                x[rest] -= beside.T @ x[own]
        else:
            for own, rest, pivot, swaps, _, below in self._fronts:
                x[own] = divide(pivot, swaps, x[own])[0]
                x[rest] -= below @ x[own]
        for own, rest, pivot, swaps, beside, below in reversed(self._fronts):
            if self._is_symmetric:
                x[own] = divide(pivot, swaps, x[own])[0] - beside @ x.take(rest, axis=0)
            elif is_transposed:
                x[own] = divide(pivot, swaps, x[own] - below.T @ x.take(rest, axis=0), trans=1)[0]
            else:
                x[own] -= beside @ x.take(rest, axis=0)
        result = np.empty_like(x)
        result[self._permutation] = x * self._factors
        return result


@njit([f"void({k}[:, ::1], i8[::1], i8[::1], {f'{k}[:, ::1], ' * 4}b1)" for k in ("f8", "c16")], cache=True)
def _extend_add(
    child: Any, starts: Ints, sizes: Ints, pivot: Any, beside: Any, below: Any, update: Any, is_lower: bool
) -> None:
    """Add a child's update, or its lower blocks, to its parent's front. All are transposed, so rows are columns."""
    width, column = len(pivot), 0
    for j in range(len(starts)):
        first = column
        for target in range(starts[j], starts[j] + sizes[j]):
            if target < width:
                upper, lower = pivot[target], below[target]
            else:
                upper, lower = beside[target - width], update[target - width]
            row = first * is_lower
            for i in range(j * is_lower, len(starts)):
                line = upper[starts[i] :] if starts[i] < width else lower[starts[i] - width :]
                source = child[column, row:]
                for k in range(sizes[i]):
                    line[k] += source[k]
                row += sizes[i]
            column += 1
