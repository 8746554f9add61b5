"""A block system as this rank's rows of one scaled sparse matrix, with each rank's unknowns consecutive."""

from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.errors import SolverError
from ridgepde.linalg.saddle.fields import field_scaling
from ridgepde.linalg.scaling import COARSE_RANK_TOLERANCE, Scaling, block_scaling, diagonal_scaling, times
from ridgepde.linalg.system import BlockSystem
from ridgepde.parallel.communicator import Communicator

LIMIT_ENTRIES = 2**31 - 1  # indices have 32 bits


class Assembly:
    """`matrix` is (local unknowns, all unknowns). Construction, `coarse_space` and `unscaled` are collective."""

    def __init__(self, system: BlockSystem, communicator: Communicator, preconditioner: str) -> None:
        self.communicator, self.kind = communicator, system.kind
        self._coarse, self._owners = system.coarse, np.asarray(system.owners)
        sizes = np.asarray(system.sizes, dtype=np.int64)
        order = np.argsort(self._owners, kind="stable")
        starts = np.empty_like(sizes)
        starts[order] = np.cumsum(sizes[order]) - sizes[order]
        self._spans = [slice(start, start + size) for start, size in zip(starts.tolist(), sizes.tolist(), strict=True)]
        self._owned: list[int] = np.flatnonzero((self._owners == communicator.rank) & (sizes > 0)).tolist()
        self.size = int(sizes.sum())

        neighbours: dict[int, list[int]] = {i: [] for i in self._owned}
        for (i, j), block in system.blocks.items():
            if block.size:
                neighbours[i].append(j)
        with communicator.together():
            _require_finite(all(np.isfinite(system.blocks[i, i]).all() for i in self._owned))
            if preconditioner == "field-split":
                self._scalings, self.is_multiplier, self.is_coarse = self._split(system)
            else:
                self._scalings = {i: _scaling(system, i, preconditioner == "direct") for i in self._owned}
        rights = {i: scaling.right for i, scaling in self._scalings.items()}
        rights = self._with_halo(rights, chain(*neighbours.values()))
        with communicator.together():
            self.matrix, squares = self._rows(system, neighbours, rights)
            _require_finite(bool(np.isfinite(squares)))
        # The largest 2-norm of a row: a lower bound on the matrix's, and close to it after the scaling.
        self.norm = float(np.sqrt(max(communicator.gather(squares))))

    def _split(self, system: BlockSystem) -> tuple[dict[int, Scaling], Mask, Mask]:
        """The scalings by field, and which of our rows are then those of multipliers and of the coarse space."""
        assert system.scales is not None and system.multipliers is not None
        scalings, multipliers, coarse = {}, [np.zeros(0, bool)], [np.zeros(0, bool)]
        for i in self._owned:
            multipliers.append(system.multipliers(i))
            scalings[i], mask = field_scaling(system.blocks[i, i], system.scales(i), multipliers[-1], system.coarse(i))
            coarse.append(mask)
        return scalings, np.concatenate(multipliers), np.concatenate(coarse)

    def _with_halo(self, own: Mapping[int, Floats], halo: Iterable[int]) -> dict[int, Floats]:
        """An array for each of our patches, and those of the `halo` from their owners."""
        result = dict(own)
        if self.communicator.size > 1:
            wanted: list[list[int]] = [[] for _ in range(self.communicator.size)]
            for j in set(halo) - own.keys():
                wanted[self._owners[j]].append(j)
            answers = [{j: own[j] for j in asked} for asked in self.communicator.exchange(wanted)]
            for answer in self.communicator.exchange(answers):
                result.update(answer)
        return result

    def _rows(
        self, system: BlockSystem, neighbours: Mapping[int, list[int]], rights: Mapping[int, Floats]
    ) -> tuple[csr_array, float]:
        """The matrix, and the largest sum of squares in a row. Each block row is written in place, as a strip."""
        heights = np.array([len(rights[i]) for i in self._owned], dtype=np.int64)
        widths = np.array([sum(len(rights[j]) for j in neighbours[i]) for i in self._owned], dtype=np.int64)
        pointers = _pointers(heights, widths)
        values, columns = np.empty(pointers[-1]), np.empty(pointers[-1], np.int32)
        numbers, squares = np.arange(self.size, dtype=np.int32), np.zeros(len(self._owned) + 1)
        end = 0
        for row, (i, height, width) in enumerate(zip(self._owned, heights.tolist(), widths.tolist(), strict=True)):
            start, end = end, end + height * width
            strip, left = values[start:end].reshape(height, width), self._scalings[i].left
            others = sorted(neighbours[i], key=lambda j: self._spans[j].start)
            columns[start:end].reshape(height, width)[:] = np.concatenate([numbers[self._spans[j]] for j in others])
            if left.ndim == 1:
                np.concatenate([system.blocks[i, j] for j in others], axis=1, out=strip)
                strip *= left[:, None] * np.concatenate([rights[j] for j in others])  # keeps symmetry to the bit
            else:
                np.matmul(left, np.concatenate([system.blocks[i, j] @ rights[j] for j in others], axis=1), out=strip)
            squares[row] = np.einsum("ij,ij->i", strip, strip).max()
        return csr_array((values, columns, pointers), shape=(len(pointers) - 1, self.size)), float(squares.max())

    def coarse_space(self) -> tuple[csr_array, int]:
        """Our rows of the prolongation, orthonormal in the scaled unknowns, and how many of its columns are ours."""
        with self.communicator.together():
            bases = [_orthonormal(np.linalg.solve(self._scalings[i].right, self._coarse(i))) for i in self._owned]
        heights, widths = np.array([basis.shape for basis in bases], dtype=np.int64).reshape(-1, 2).T
        counts = self.communicator.gather(int(widths.sum()))
        pointers = _pointers(heights, widths)
        firsts = np.repeat(sum(counts[: self.communicator.rank]) + np.cumsum(widths) - widths, heights)
        columns = np.arange(pointers[-1]) + np.repeat(firsts - pointers[:-1], np.diff(pointers))
        values = np.concatenate([np.empty(0), *(basis.ravel() for basis in bases)])
        shape = (len(pointers) - 1, sum(counts))
        return csr_array((values, columns.astype(np.int32), pointers), shape=shape), counts[self.communicator.rank]

    def scaled(self, rhs: Mapping[int, Floats]) -> Floats:
        """Our part of the scaled right-hand side."""
        return np.concatenate([np.empty(0), *(times(self._scalings[i].left, rhs[i]) for i in self._owned)])

    def unscaled(self, solution: Floats, halo: Iterable[int]) -> dict[int, Floats]:
        """The unknowns of our patches and of the `halo`, from our part of the scaled solution."""
        ours, end = dict.fromkeys(np.flatnonzero(self._owners == self.communicator.rank).tolist(), solution[:0]), 0
        for i in self._owned:
            right = self._scalings[i].right
            start, end = end, end + len(right)
            ours[i] = times(right, solution[start:end])
        return self._with_halo(ours, halo)


def _scaling(system: BlockSystem, i: int, is_direct: bool) -> Scaling:
    block = system.blocks[i, i]
    if system.multipliers is None or system.scales is None:
        return (diagonal_scaling if is_direct else block_scaling)(block, system.kind)
    # A multiplier's row is in other units than its field's, and its diagonal does not show them.
    factors = 1 / np.sqrt(system.scales(i))
    if is_direct:
        return Scaling(factors, factors)
    left, right = block_scaling(block * np.outer(factors, factors), system.kind)
    return Scaling(left * factors, factors[:, None] * right)


def _pointers(heights: Ints, widths: Ints) -> Ints:
    """The row pointers of strips that are stored one after another."""
    entries = int(heights @ widths)
    if entries > LIMIT_ENTRIES:
        raise SolverError(
            f"The matrix has {entries:,} entries on one process, above the limit of {LIMIT_ENTRIES:,}. "
            "Use more MPI ranks, or a looser tolerance."
        )
    pointers = np.zeros(heights.sum() + 1, np.int32)
    np.cumsum(np.repeat(widths, heights), out=pointers[1:])
    return pointers


def _orthonormal(columns: Floats) -> Floats:
    lengths = np.linalg.norm(columns, axis=0)
    basis, strengths, _ = np.linalg.svd(columns[:, lengths > 0] / lengths[lengths > 0], full_matrices=False)
    return basis[:, strengths > COARSE_RANK_TOLERANCE]


def _require_finite(is_finite: bool) -> None:
    if not is_finite:
        raise SolverError("The matrix has entries that are not finite. Check the coefficients for overflow.")
