"""A sparse factorisation by whole blocks, on all the cores or ranks.

A general one finds the blocks again from their entries, which takes it longer than the arithmetic.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.linalg import lapack

from ridgepde.arrays import Floats, Ints
from ridgepde.linalg.blocks import panels, schedules
from ridgepde.linalg.blocks.blas import routines
from ridgepde.linalg.blocks.elimination import panel_flops
from ridgepde.linalg.blocks.matrix import SHARED_ENTRIES, BlockMatrix
from ridgepde.linalg.blocks.ordering import BlockOrder
from ridgepde.linalg.blocks.workers import Workers
from ridgepde.mesh.rows import spread

KINDS = {"definite": panels.DEFINITE, "symmetric": panels.SYMMETRIC, "general": panels.GENERAL}


class BlockFactor:
    """Cholesky's, L D Lᵀ or LU, by the `kind` of the matrix, whose pattern gave the `ordering`.

    A complex matrix that is "symmetric" equals its transpose.
    Pivots move only within a panel, and are compared by `scales` (n,), the sizes that the diagonal would have.
    Raises LinAlgError if one is zero, or if a "definite" matrix is not. With a matrix on several ranks, calls are
    collective, and each rank keeps its own subtrees and the panels above all subtrees.
    """

    def __init__(self, matrix: BlockMatrix, ordering: BlockOrder, kind: str, scales: Floats | None = None) -> None:
        self._kind, self._ordering, self._blas = KINDS[kind], ordering, routines(matrix.is_complex)
        self._parts = 1 + matrix.is_complex
        self._factors = None if scales is None else 1 / np.sqrt(scales)
        self._sizes = matrix.sizes[ordering.order]
        self._tops = np.r_[0, np.cumsum(self._sizes[ordering.members])]
        self._widths, self._heights = ordering.shapes(matrix.sizes)
        self._workers = workers = Workers(matrix.communicator, int(self._widths @ self._heights) > SHARED_ENTRIES)
        flops, entries = panel_flops(self._widths, self._heights), (self._widths * self._heights).astype(float)
        self._owners = ordering.subtree_owners(flops if workers.are_ranks else entries, workers.count)
        with workers.communicator.together():
            storage = self._allocate()
        self._plan_solves(matrix)
        steps, copies = self._steps(matrix)
        factors = np.ones(matrix.starts[-1]) if self._factors is None else self._factors

        def new_take() -> schedules.Take:
            widest = int(self._widths.max())
            local, work = np.empty(len(self._sizes), np.int64), np.zeros((2, (panels.PIECE + widest) * widest * 2))
            shared = self._panels, ordering.members, self._tops, copies, factors, local, work
            return lambda steps: panels.eliminate(self._blas, self._kind, steps, *shared)

        if workers.are_ranks:
            above = [self._values[slice(*storage[panel])] for panel in np.flatnonzero(self._owners < 0)]
            is_sound = schedules.on_ranks(steps, new_take(), self._owners, above, workers.communicator)
        elif workers.count > 1:
            is_sound = schedules.on_threads(steps, new_take, ordering, flops, workers)
        else:
            is_sound = new_take()(steps)
        if not is_sound:
            raise np.linalg.LinAlgError("the matrix is not definite" if kind == "definite" else "a pivot is zero")

    def solve(self, loads: Any, is_transposed: bool = False) -> Any:
        """For columns (n, k)."""
        workers, size, shared = self._workers, len(self._permutation), self._shared_size
        # Below the unknowns, each thread but the first has rows for what it adds to the shared ones, which come last.
        x = np.zeros((loads.shape[1], size + shared * (len(self._places) - 1)), complex if self._parts == 2 else float)
        x[:, :size] = (loads.T if self._factors is None else loads.T * self._factors).take(self._permutation, axis=1)
        above = x[:, size - shared : size]

        def sweep(is_forward: bool, worker: int, places: Ints) -> None:
            work = np.empty(len(x) * self._tallest * self._parts)
            layout = self._chosen[worker], self._panels, self._ordering.members, self._tops, places
            panels.substitute(self._blas, self._kind, is_transposed, is_forward, *layout, x.view(float), work)

        if workers.count == 1:
            sweep(True, 0, self._places[0])
            sweep(False, 0, self._places[0])
        else:
            above *= workers.communicator.is_root
            workers.run(lambda worker: sweep(True, worker, self._places[0 if workers.are_ranks else worker]))
            total = x[:, size - shared :].reshape(len(x), len(self._places), shared).sum(axis=1)
            workers.communicator.add_up(total)
            above[:] = total
            sweep(True, -1, self._places[0])
            sweep(False, -1, self._places[0])
            workers.run(lambda worker: sweep(False, worker, self._places[0]))
            if workers.are_ranks:
                x[:, self._foreign] = 0
                workers.communicator.add_up(x)
        result = x.take(self._inverse, axis=1)
        return (result if self._factors is None else result * self._factors).T

    @property
    def negatives(self) -> int:
        """The number of negative eigenvalues of a real symmetric matrix on one process, by Sylvester's law."""
        if self._kind == panels.DEFINITE:
            return 0
        count, places = 0, (self._panels[:, [panels.TWIN, panels.SWAPS]] - self._values.ctypes.data) // 8
        for width, (twin, swaps) in zip(self._widths.tolist(), places.tolist(), strict=True):
            if width and self._values[swaps - 1]:
                pivot = self._values[twin : twin + width**2].reshape(width, width)
                factors, rows, _ = lapack.dsytrf(pivot, lower=True, lwork=64 * width)
                # Each of Bunch and Kaufman's pivots of two rows has one eigenvalue of either sign.
                count += int(np.sum(rows < 0) // 2 + np.sum(factors.diagonal()[rows > 0] < 0))
        return count

    def _allocate(self) -> Ints:
        """Make room for this process's panels. Returns where each starts and ends in it."""
        widths, ordering, rank = self._widths, self._ordering, self._workers.communicator.rank
        own = widths * self._heights * self._parts
        twin = (0 * own, widths**2 * self._parts, own)[self._kind]
        lengths = (own + twin + 1 + widths) * (np.isin(self._owners, (rank, -1)) if self._workers.are_ranks else 1)
        starts = np.cumsum(lengths) - lengths
        self._values = np.empty(lengths.sum())
        addresses = self._values.ctypes.data + 8 * (starts + np.array([0 * own, own, own + twin + 1, lengths]))
        firsts, ends = ordering.pointers[:-1], ordering.pointers[1:]
        self._panels = np.column_stack(
            [widths, self._heights, firsts, firsts + np.diff(ordering.firsts), ends, *addresses]
        )
        return np.c_[starts, starts + lengths]

    def _plan_solves(self, matrix: BlockMatrix) -> None:
        workers, ordering = self._workers, self._ordering
        owners = self._owners[ordering.panel_of]
        order = np.argsort(owners < 0, kind="stable")
        sizes, places = self._sizes[order], np.empty(len(order), np.int64)
        places[order] = np.cumsum(sizes) - sizes
        self._permutation = spread(matrix.starts[ordering.order[order]], sizes)
        self._inverse = spread(places[ordering.places], matrix.sizes)
        self._shared_size, self._tallest = int(self._sizes[owners < 0].sum()), int(self._heights.max())
        threads = 1 if workers.are_ranks else workers.count
        self._places = [places + (owners < 0) * self._shared_size * thread for thread in range(threads)]
        self._chosen = [np.flatnonzero((self._owners == k) & (self._widths > 0)) for k in (*range(workers.count), -1)]
        self._foreign = np.repeat(np.maximum(owners[order], 0) != workers.communicator.rank, sizes)

    def _steps(self, matrix: BlockMatrix) -> tuple[Ints, Ints]:
        """All the steps, by target and then source, and the table of copies."""
        ordering, count = self._ordering, len(self._widths)
        copies, filled = self._copies(matrix)
        every, bounds = np.arange(count), np.searchsorted(filled, np.arange(count + 1))
        fills = np.column_stack([every, np.full(count, panels.MATRIX), bounds[:-1], bounds[1:]])
        # A panel's members that lie in one other panel are one update of that. Its own are its finish.
        sources, targets = np.repeat(every, np.diff(ordering.pointers)), ordering.panel_of[ordering.members]
        firsts = np.flatnonzero(np.diff(sources * count + targets, prepend=-1))
        updates = np.column_stack([targets[firsts], sources[firsts], firsts, np.r_[firsts[1:], len(sources)]])
        steps = np.r_[fills, updates[(self._widths[updates[:, :2]] > 0).all(axis=1)]]
        return steps[np.argsort(steps[:, 0], kind="stable")], copies

    def _copies(self, matrix: BlockMatrix) -> tuple[Ints, Ints]:
        """A line for each real or imaginary part of a block that the factor reads, and the panel of each line."""
        ordering, table = self._ordering, matrix.table
        if self._kind != panels.GENERAL:
            table = table[ordering.places[table[:, 0]] >= ordering.places[table[:, 1]]]
        rows, columns, addresses, down, across, parts = table.T
        is_twin = ordering.panel_of[ordering.places[rows]] < ordering.panel_of[ordering.places[columns]]
        rows, columns, down, across = np.where(is_twin, [columns, rows, across, down], [rows, columns, down, across])
        filled = ordering.panel_of[ordering.places[columns]]
        top, left = (
            self._tops[np.searchsorted(ordering.keys, filled * len(self._sizes) + ordering.places[blocks])]
            - self._tops[ordering.pointers[filled]]
            for blocks in (rows, columns)
        )
        corners = self._panels[filled, np.where(is_twin, panels.TWIN, panels.VALUES)]
        corners += 8 * self._parts * (top * self._widths[filled] + left)
        spans = matrix.starts[rows], matrix.sizes[rows], matrix.starts[columns], matrix.sizes[columns]
        copies = np.column_stack([addresses, down, across, corners, *spans])
        imaginary = copies[parts == 2]
        imaginary[:, [panels.FROM, panels.TO]] += 8
        copies, filled = np.r_[copies, imaginary], np.r_[filled, filled[parts == 2]]
        order = np.argsort(filled, kind="stable")
        return copies[order], filled[order]
