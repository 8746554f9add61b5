"""A matrix of dense blocks, which compiled loops read where they lie."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.linalg.blocks.blas import at, compiled, multiply, routines
from ridgepde.linalg.blocks.workers import Workers
from ridgepde.parallel.communicator import Communicator

Blocks = Mapping[tuple[int, int], Floats]

# The columns of a matrix's table. Strides are in doubles, and one of the two is that of a single number.
ROW, COLUMN, ADDRESS, ROW_STRIDE, COLUMN_STRIDE, BLOCK_PARTS = range(6)
# A pass over fewer entries is over before a thread has woken.
SHARED_ENTRIES = 1e6


class BlockMatrix:
    """It copies no block that BLAS can read, so the blocks must not change. `table` has a line for each, by rows."""

    def __init__(self, blocks: Blocks, sizes: Ints, communicator: Communicator | None = None) -> None:
        self.sizes, self.communicator = np.asarray(sizes, np.int64), communicator
        self._arrays: list[Any] = list(blocks.values())
        places = np.fromiter(chain.from_iterable(blocks), np.int64).reshape(-1, 2)
        layouts = _layouts(self._arrays)
        if len(unfit := np.flatnonzero(layouts[:, 3] == 0)):
            for k in unfit.tolist():
                self._arrays[k] = np.array(
                    block := self._arrays[k], complex if np.iscomplexobj(block) else float, order="C"
                )
            layouts[unfit] = _layouts([self._arrays[k] for k in unfit])
        if (layouts[:, 4:] != self.sizes[places]).any():
            raise ValueError("a block's shape is not that of its row and column")
        self.table = np.c_[places, layouts[:, :4]][np.lexsort(places.T[::-1])]
        self.is_complex = bool((layouts[:, 3] == 2).any())

    def leading(self, sizes: Ints) -> BlockMatrix:
        """On so many of each block's first unknowns."""
        result = copy(self)
        result.sizes = np.minimum(sizes, self.sizes)
        for name in "starts", "entries", "workers", "_shares":
            vars(result).pop(name, None)
        return result

    @cached_property
    def starts(self) -> Ints:
        return np.r_[0, np.cumsum(self.sizes)]

    @cached_property
    def entries(self) -> int:
        return int(self.sizes[self.table[:, ROW]] @ self.sizes[self.table[:, COLUMN]])

    @cached_property
    def workers(self) -> Workers:
        return Workers(self.communicator, self.entries > SHARED_ENTRIES)

    def __matmul__(self, x: Floats) -> Floats:
        """With real columns (n, k)."""
        assert not self.is_complex and len(x) == self.starts[-1]
        rows = np.ascontiguousarray(x.T, float)
        result = np.zeros(rows.shape)
        self.workers.run(lambda k: add_products(routines(False), self._shares[k], self.starts, 1.0, rows, result))
        self.workers.communicator.add_up(result)
        return result.T

    @cached_property
    def _shares(self) -> list[Ints]:
        return shared_by_rows(self.table, self.sizes, self.workers.count)


def shared_by_rows(table: Ints, sizes: Ints, count: int) -> list[Ints]:
    """A table in pieces of about as many entries, with no block row in two of them."""
    if count == 1 or not len(table):
        return [table] * count
    totals = np.cumsum(sizes[table[:, ROW]] * sizes[table[:, COLUMN]])
    rows = table[np.searchsorted(totals, totals[-1] * np.arange(1, count) / count), ROW]
    return np.split(table, np.searchsorted(table[:, ROW], rows))


def _layouts(arrays: list[Any]) -> Ints:
    """(blocks, 6): the address, the two strides, the parts of a number or 0 if BLAS cannot read it, and the shape."""
    kinds = {np.dtype(float): 1, np.dtype(complex): 2}
    lines = ((each.ctypes.data, *each.strides, kinds.get(each.dtype, 0), *each.shape) for each in arrays)
    layouts = np.fromiter(chain.from_iterable(lines), np.int64).reshape(-1, 6)
    _, down, across, parts, height, width = layouts.T
    is_aligned = (layouts[:, :3] % 8 == 0).all(axis=1)
    layouts[:, 1:3] //= 8
    # NumPy gives an axis of one entry any stride.
    np.copyto(across, parts, where=(width <= 1) | (height == 0))
    np.copyto(down, np.where(across == parts, np.maximum(width, 1), 1) * parts, where=(height <= 1) | (width == 0))
    by_rows, by_columns = (across == parts) & (down >= width * parts), (down == parts) & (across >= height * parts)
    parts *= is_aligned & (by_rows | by_columns)
    return layouts


@compiled
def add_products(blas: Ints, table: Ints, starts: Ints, factor: float, x: Floats, y: Floats) -> None:
    """Add the table's real blocks times x to y, which are (k, n)."""
    columns, size = x.shape
    for line in range(len(table)):
        i, j = table[line, ROW], table[line, COLUMN]
        m, n = starts[i + 1] - starts[i], starts[j + 1] - starts[j]
        if m > 0 and n > 0:
            stride, is_transposed = table[line, ROW_STRIDE], table[line, COLUMN_STRIDE] != 1
            if is_transposed:
                m, n, stride = n, m, table[line, COLUMN_STRIDE]
            block, source, target = at(table[line, ADDRESS], 0), at(x, starts[j]), at(y, starts[i])
            multiply(blas, is_transposed, m, n, columns, factor, block, stride, source, size, 1.0, target, size)
