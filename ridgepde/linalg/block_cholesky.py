"""A multifrontal Cholesky factorisation that works on whole blocks (Duff and Reid, 1983).

A general sparse factorisation finds the blocks again from their entries, which takes it longer than the arithmetic.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from numba import njit
from scipy import sparse
from scipy.linalg import blas, lapack
from scipy.sparse.linalg import splu

from ridgepde.arrays import Floats, Ints

Blocks = Mapping[tuple[int, int], Floats]


class BlockOrder:
    """An order of the blocks that keeps the fill small, and the runs of blocks that share a front."""

    def __init__(self, blocks: Blocks, sizes: Ints) -> None:
        count, (rows, columns) = len(sizes), np.array(list(blocks)).T
        # A matrix with one entry for each block, and no cancellation, has the same fill.
        values = np.where(rows == columns, np.bincount(rows)[rows] - 0.999, -1.0)
        graph = sparse.csc_array((values, (rows, columns)), shape=(count, count))
        model = splu(graph, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        self.places, self.order = model.perm_c, np.argsort(model.perm_c)
        below: list[set[int]] = [set() for _ in range(count)]
        for i, j in zip(self.places[rows].tolist(), self.places[columns].tolist(), strict=True):
            if i > j:
                below[j].add(i)
        for mine in below:
            if mine:
                below[min(mine)] |= mine - {min(mine)}
        starts = [0] + [j for j in range(1, count) if j not in below[j - 1] or len(below[j - 1]) != len(below[j]) + 1]
        # The first and one past the last block of each front, and the blocks that it updates.
        self.fronts = [(start, end, sorted(below[end - 1])) for start, end in pairwise([*starts, count])]
        ordered = sizes[self.order]
        self.entries = sum(
            int(ordered[a:b].sum()) * int(ordered[a:b].sum() + ordered[r].sum()) for a, b, r in self.fronts
        )


class BlockCholesky:
    """Of a symmetric matrix with all its `blocks`. Raises LinAlgError unless that is positive definite."""

    def __init__(self, blocks: Blocks, sizes: Ints, ordering: BlockOrder) -> None:
        places, fronts, order = ordering.places.tolist(), ordering.fronts, ordering.order
        starts, ordered = np.r_[0, np.cumsum(sizes)], np.r_[0, np.cumsum(sizes[order])]
        self._permutation = ranges(starts[order], sizes[order])
        by_column = defaultdict(list)
        for (i, j), block in blocks.items():
            if places[i] >= places[j]:
                by_column[places[j]].append((places[i], block))
        sizes, local = sizes[order], np.zeros(len(sizes), int)
        waiting: dict[int, list[tuple[list[int], Floats]]] = defaultdict(list)
        self._fronts: list[tuple[slice, Ints, Floats, Floats]] = []
        for start, end, rest in fronts:
            members = [*range(start, end), *rest]
            local[members] = np.cumsum(sizes[members]) - sizes[members]
            width, height = ordered[end] - ordered[start], int(sizes[rest].sum())
            pivot, panel = np.zeros((width, width), order="F"), np.zeros((height, width), order="F")
            update = np.zeros((height, height), order="F")
            for j in range(start, end):
                columns = slice(local[j], local[j] + sizes[j])
                for i, block in by_column[j]:
                    target, top = (pivot, local[i]) if i < end else (panel, local[i] - width)
                    target[top : top + sizes[i], columns] = block
            for j in range(start, end):
                while waiting[j]:
                    theirs, child = waiting[j].pop()
                    _extend_add(child.T, local[theirs], sizes[theirs], pivot.T, panel.T, update.T)
            own = slice(ordered[start], ordered[end])
            pivot, panel, update = self._eliminated(own, pivot, panel, update)
            if rest:
                waiting[rest[0]].append((rest, update))
            self._fronts.append((own, ranges(ordered[rest], sizes[rest]), pivot, panel))

    def _eliminated(self, own: slice, pivot: Floats, panel: Floats, update: Floats) -> tuple[Floats, Floats, Floats]:
        """A front's two parts of the factor, and what it leaves to its parent."""
        pivot, failure = lapack.dpotrf(pivot, lower=True, overwrite_a=True, clean=False)
        if failure:
            raise np.linalg.LinAlgError("the matrix is not positive definite")
        if len(panel):
            panel = blas.dtrsm(1.0, pivot, panel, side=1, lower=True, trans_a=1, overwrite_b=True)
            update = blas.dsyrk(-1.0, panel, 1.0, update, lower=True, overwrite_c=True)
        return pivot, panel, update

    def _divide(self, x: Floats) -> None:
        """By the D of L D Lᵀ, which is the identity here."""

    def solve(self, loads: Floats) -> Floats:
        """For columns (n, k)."""
        x = loads[self._permutation]
        for own, rest, pivot, panel in self._fronts:
            x[own] = _divided(pivot, x[own], False)
            x[rest] -= panel @ x[own]
        self._divide(x)
        for own, rest, pivot, panel in reversed(self._fronts):
            x[own] = _divided(pivot, x[own] - panel.T @ x[rest], True)
        result = np.empty_like(x)
        result[self._permutation] = x
        return result


def _divided(triangle: Floats, columns: Floats, is_transposed: bool) -> Floats:
    if columns.shape[1] == 1:  # over twice as fast, since the triangle is not copied
        return blas.dtrsv(triangle, columns[:, 0], lower=True, trans=is_transposed)[:, None]
    return blas.dtrsm(1.0, triangle, columns, lower=True, trans_a=is_transposed)


def ranges(starts: Ints, sizes: Ints) -> Ints:
    return np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())


@njit("void(f8[:, ::1], i8[::1], i8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1])", cache=True)
def _extend_add(child: Floats, starts: Ints, sizes: Ints, pivot: Floats, panel: Floats, update: Floats) -> None:
    """Add the lower triangle of a child's update to its parent's front. All are transposed, so rows are columns."""
    width, column = len(pivot), 0
    for j in range(len(starts)):
        first = column
        for target in range(starts[j], starts[j] + sizes[j]):
            row = first
            for i in range(j, len(starts)):
                if starts[i] < width:
                    line = pivot[target, starts[i] :]
                elif target < width:
                    line = panel[target, starts[i] - width :]
                else:
                    line = update[target - width, starts[i] - width :]
                source = child[column, row:]
                for k in range(sizes[i]):
                    line[k] += source[k]
                row += sizes[i]
            column += 1
