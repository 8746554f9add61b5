"""A multifrontal LU factorisation of real or complex blocks, for very many solves (Duff and Reid, 1983).

It pivots within each front, so the matrix need be neither definite nor symmetric. A solve takes three products a front.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs

from ridgepde.arrays import Floats, Ints
from ridgepde.linalg.block_cholesky import BlockOrder, Blocks, ranges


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


class BlockLu:
    """Of a matrix with all its `blocks`, in a symmetric pattern. Raises LinAlgError if a front is singular."""

    def __init__(self, blocks: Blocks, sizes: Ints, ordering: BlockOrder, is_symmetric: bool) -> None:
        places, order = ordering.places.tolist(), ordering.order
        starts, ordered = np.r_[0, np.cumsum(sizes)], np.r_[0, np.cumsum(sizes[order])]
        self._permutation, self._type = ranges(starts[order], sizes[order]), np.result_type(blocks[0, 0])
        factorise, substitute = get_lapack_funcs(("getrf", "getrs"), dtype=self._type)
        by_first = defaultdict(list)
        for (i, j), block in blocks.items():
            by_first[min(places[i], places[j])].append((places[i], places[j], block))
        sizes, local = sizes[order], np.zeros(len(sizes), int)
        waiting: dict[int, list[tuple[list[int], Any]]] = defaultdict(list)
        # With a front [[P, U], [L, S]]: P⁻¹, L P⁻¹ and P⁻¹ U.
        self._fronts: list[tuple[slice, Ints, Any, Any, Any]] = []
        for start, end, rest in ordering.fronts:
            members = [*range(start, end), *rest]
            local[members] = np.cumsum(sizes[members]) - sizes[members]
            front, width = np.zeros((int(sizes[members].sum()),) * 2, self._type), ordered[end] - ordered[start]
            for first in range(start, end):
                for i, j, block in by_first[first]:
                    front[local[i] : local[i] + sizes[i], local[j] : local[j] + sizes[j]] += block
                while waiting[first]:
                    theirs, child = waiting[first].pop()
                    runs = _runs(local[theirs], sizes[theirs])
                    for (rows, own_rows), (columns, own_columns) in product(runs, runs):
                        front[rows, columns] += child[own_rows, own_columns]
            factor, pivots, failure = factorise(front[:width, :width])
            if failure:
                raise np.linalg.LinAlgError("the matrix is singular")
            solved = substitute(factor, pivots, np.hstack([np.eye(width), front[:width, width:]]))[0]
            inverse, upper = solved[:, :width], solved[:, width:]
            lower = upper.T if is_symmetric else front[width:, :width] @ inverse
            if rest:
                update = front[width:, :width] @ upper
                waiting[rest[0]].append((rest, np.subtract(front[width:, width:], update, out=update)))
            own = slice(ordered[start], ordered[end])
            self._fronts.append((own, ranges(ordered[rest], sizes[rest]), inverse, lower, upper))

    def solve(self, loads: Any) -> Any:
        """For columns (n, k)."""
        x = loads[self._permutation].astype(self._type, copy=False)
        for own, rest, _, lower, _ in self._fronts:
            x[rest] -= lower @ x[own]
        for own, rest, inverse, _, upper in reversed(self._fronts):
            x[own] = inverse @ x[own] - upper @ x.take(rest, axis=0)
        result = np.empty_like(x)
        result[self._permutation] = x
        return result


def _runs(starts: Ints, sizes: Ints) -> list[tuple[slice, slice]]:
    """The rows of a parent's front, and of its child's update, for each run of blocks that are neighbours in both."""
    firsts = np.flatnonzero(np.r_[True, starts[1:] != (starts + sizes)[:-1]])
    lengths = np.add.reduceat(sizes, firsts)
    spans = zip(starts[firsts].tolist(), (np.cumsum(lengths) - lengths).tolist(), lengths.tolist(), strict=True)
    return [(slice(start, start + length), slice(own, own + length)) for start, own, length in spans]
