"""Conjugate gradients for several columns at once, with block Jacobi and an exact solve in a coarse space added."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import sha256
from weakref import WeakValueDictionary

import numpy as np
from scipy.linalg import blas

from ridgepde.arrays import Floats, Ints
from ridgepde.linalg.backend import DRIFT, MAX_ITERATIONS, ROUNDING
from ridgepde.linalg.blocks.elimination import Elimination
from ridgepde.linalg.blocks.factor import BlockFactor
from ridgepde.linalg.blocks.matrix import BlockMatrix
from ridgepde.linalg.blocks.ordering import BlockOrder
from ridgepde.mesh.rows import spread

# Diagonal blocks are inverted in stacks of about this many entries.
STACK = 2**18
# What each column after the first adds to the time of an iteration.
FURTHER_COLUMN = 0.3

# The coarse factors in use, by where their blocks lie. Their users keep those blocks alive.
_coarse_factors = WeakValueDictionary[bytes, BlockFactor]()


class TwoLevel:
    """Raises LinAlgError, at once or in a solve, if the matrix is not definite or the iteration does not converge.

    The coarse space is each block's leading unknowns, so the matrix is read where it lies, and no part is copied.
    """

    ksp, pc = "cg", "two-level"

    def __init__(
        self, matrix: BlockMatrix, diagonal: Sequence[Floats], coarse: Ints, elimination: Elimination, budget: float
    ) -> None:
        """All solves together may take a `budget` of iterations."""
        self._budget = budget
        self._matrix, self._diagonal = matrix, _block_diagonal(diagonal, matrix)
        self._inverses = _block_diagonal(_inverses(diagonal, matrix.sizes), matrix)
        self._coarse = _coarse_factor(matrix.leading(coarse), elimination)
        self._leading = spread(matrix.starts[:-1], coarse)

    def solve(self, loads: Floats, rtol: float) -> tuple[Floats, int]:
        """The solutions for columns (n, k), and the iterations of the slowest.

        Residuals are measured as if the diagonal blocks were the identity, which makes the matrix's norm about 1.
        """
        units = np.abs(loads).max(axis=0)  # so that no square underflows or overflows
        rhs = np.ascontiguousarray((loads / np.where(units > 0, units, 1)).T)
        x, steps = self._iterate(rhs.copy(), rtol)
        residuals = rhs - (self._matrix @ x.T).T
        left, size, given = map(_norms, (residuals, x, rhs), (self._inverses, self._diagonal, self._inverses))
        if not (left <= max(DRIFT * rtol, ROUNDING) * (size + given)).all():
            raise np.linalg.LinAlgError("the true residual is far above the one that the iteration reached")
        return x.T * units, steps

    def _iterate(self, residuals: Floats, rtol: float) -> tuple[Floats, int]:
        """On rows (k, n). Each leaves the iteration when it has converged."""
        x, directions, active = np.zeros_like(residuals), np.zeros_like(residuals), np.arange(len(residuals))
        goals, energies = None, np.ones(len(x))
        for step in range(MAX_ITERATIONS):
            steps = (self._inverses @ residuals.T).T
            squares = np.vecdot(residuals, steps)
            goals = rtol**2 * squares if goals is None else goals
            if (is_done := squares <= goals[active]).all():
                return x, step
            self._budget -= 1 + FURTHER_COLUMN * (len(active) - 1)
            if self._budget < 0:
                break
            if is_done.any():
                kept = active, residuals, steps, squares, directions, energies
                active, residuals, steps, squares, directions, energies = (each[~is_done] for each in kept)
            coarse_loads = residuals.take(self._leading, axis=1)
            coarse = self._coarse.solve(coarse_loads.T).T
            before, energies = energies, squares + np.vecdot(coarse_loads, coarse)
            for row, part, direction, weight in zip(steps, coarse, directions, energies / before, strict=True):
                row[self._leading] += part
                blas.daxpy(direction, row, a=weight)
            directions = steps
            products = (self._matrix @ directions.T).T
            if not ((curvatures := np.vecdot(directions, products)) > 0).all():
                raise np.linalg.LinAlgError("the matrix is not definite")
            for k, length in enumerate(energies / curvatures):
                blas.daxpy(directions[k], x[active[k]], a=length)
                blas.daxpy(products[k], residuals[k], a=-length)
        raise np.linalg.LinAlgError("too many iterations")


def _coarse_factor(matrix: BlockMatrix, elimination: Elimination) -> BlockFactor:
    """A system shares it with that of one degree less. Ranks do not, since they might disagree on finding it."""
    key, is_shared = sha256(matrix.table.tobytes() + matrix.sizes.tobytes()).digest(), not matrix.workers.are_ranks
    if (factor := _coarse_factors.get(key) if is_shared else None) is None:
        factor = BlockFactor(matrix, BlockOrder(elimination, matrix.sizes), "definite")
        if is_shared:
            _coarse_factors[key] = factor
    return factor


def _norms(rows: Floats, weight: BlockMatrix) -> Floats:
    return np.sqrt(np.abs(np.vecdot(rows, (weight @ rows.T).T)))


def _block_diagonal(blocks: Sequence[Floats], like: BlockMatrix) -> BlockMatrix:
    return BlockMatrix({(k, k): block for k, block in enumerate(blocks)}, like.sizes, like.communicator)


def _inverses(blocks: Sequence[Floats], sizes: Ints) -> list[Floats]:
    """Through Cholesky's factors, so that they are definite whatever the rounding."""
    inverses = list(blocks)
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike = np.flatnonzero(sizes == size)
        for stack in np.array_split(alike, min(len(alike), 1 + len(alike) * size**2 // STACK)):
            roots = np.linalg.inv(np.linalg.cholesky(np.array([blocks[k] for k in stack.tolist()])))
            for k, inverse in zip(stack.tolist(), roots.mT @ roots, strict=True):
                inverses[k] = inverse
    return inverses
