"""K x = λ M x by shift and invert (Ericsson and Ruhe, 1980), on one process.

With M = R², the eigenvalues 1/(λ − σ) of the symmetric R (K − σM)⁻¹ R are largest for the λ that are nearest to σ.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from ridgepde.arrays import Floats, Mask
from ridgepde.errors import SolverError
from ridgepde.linalg.blocks.factor import BlockFactor
from ridgepde.linalg.blocks.matrix import BlockMatrix, Blocks
from ridgepde.linalg.blocks.ordering import BlockOrder
from ridgepde.linalg.eigen.lanczos import Operator, dominant

# A shift that is not below the spectrum is moved this many times as far, at most so often.
RETREAT, MOST_RETREATS = 8.0, 40
# Eigenvalues need a nearer shift if theirs is this many times their size, but not than this share of the first.
FAR, NEAREST = 30.0, 1e-8
# That shift is found to this share of its distance, and there are at most so many.
ROUGH, MOST_SHIFTS = 1e-2, 10


class Pencil:
    """K is symmetric, and M is positive semidefinite with one block for each diagonal one of K."""

    def __init__(self, stiffness: Blocks, masses: Sequence[Floats]) -> None:
        self._stiffness, self._masses = stiffness, masses
        self.sizes = np.array([len(block) for block in masses])

    def leading(self, sizes: Sequence[int]) -> Pencil:
        """On so many of each block's unknowns."""
        stiffness = {(i, j): block[: sizes[i], : sizes[j]] for (i, j), block in self._stiffness.items()}
        return Pencil(stiffness, [block[:size, :size] for block, size in zip(self._masses, sizes, strict=True)])

    @cached_property
    def mass(self) -> sparse.csr_array:
        return _diagonal(self._masses)

    @cached_property
    def root(self) -> sparse.csr_array:
        return _diagonal([_root(block) for block in self._masses])

    def times(self, x: Floats) -> Floats:
        """K times columns."""
        return self._matrix @ x

    def factor(self, shift: float) -> BlockFactor:
        """Of K − shift M."""
        try:
            return BlockFactor(self._shifted(shift), self._order, "symmetric")
        except np.linalg.LinAlgError:
            raise SolverError(f"The system is singular at the shift {shift:g}. Move modes.near a little.") from None

    def factor_below(self, guess: float, gap: float) -> tuple[float, BlockFactor]:
        """A shift below every eigenvalue, at least `gap` below a guess of the lowest, and its factor."""
        for _ in range(MOST_RETREATS):
            try:
                return guess - gap, BlockFactor(self._shifted(guess - gap), self._order, "definite")
            except np.linalg.LinAlgError:
                gap *= RETREAT
        raise SolverError("The eigenvalues have no lower bound. Check the signs of the coefficients.")

    @cached_property
    def _order(self) -> BlockOrder:
        return BlockOrder(self._stiffness, self.sizes)

    @cached_property
    def _matrix(self) -> BlockMatrix:
        return BlockMatrix(self._stiffness, self.sizes)

    def _shifted(self, shift: float) -> BlockMatrix:
        diagonal = {(k, k): self._stiffness[k, k] - shift * mass for k, mass in enumerate(self._masses)}
        return BlockMatrix({**self._stiffness, **diagonal}, self.sizes)


class Eigenpairs:
    """Those found so far around a shift, in rising order. The vectors (n, m) are orthonormal in M."""

    def __init__(self, pencil: Pencil, shift: float, factor: BlockFactor, accuracy: float, library: str) -> None:
        self.pencil, self.shift, self._accuracy, self.library = pencil, shift, accuracy, library
        self._factor: BlockFactor | None = factor
        self.below = factor.negatives  # the eigenvalues below the shift
        self.values, self.vectors = np.zeros(0), np.zeros((pencil.sizes.sum(), 0))
        self.residuals = np.zeros(0)  # how far each is from an eigenvalue of the pencil, at most
        self.solves = 0

    def extend(self, count: int, needed: int = 0) -> None:
        """By so many of the nearest that are still missing.

        Those that look alike from the shift, as the ones above a deep well do, are sought from a nearer one. But if
        the `needed` ones are known, and a wide gap follows, one rough pair is enough to show where that ends.
        """
        wanted, shift, solve = len(self.values) + count, self.shift, self._solve
        for left in reversed(range(MOST_SHIFTS)):
            values, found = self._nearest(shift, solve, wanted - len(self.values), self._accuracy)
            self._add(found[:, self._are_sharp(values, shift) | (not left)])
            if len(self.values) == wanted:
                break
            edge, found = self._nearest(shift, solve, 1, ROUGH)
            if not left or not len(edge):
                raise SolverError(f"The Lanczos iteration did not find {wanted} eigenvalues. Give modes.near.")
            distances = np.sort(np.abs(self.values - self.shift))
            if 0 < needed <= len(distances) and (1 - 5 * ROUGH) * abs(edge[0] - self.shift) > distances[-1]:
                self._add(found)
                break
            shift = edge[0] + 3 * ROUGH * (shift - edge[0])
            solve = self.pencil.factor(shift).solve
        # Against the matrix itself, so that they also show what the factor has lost.
        pencil, within = self.pencil, self.pencil.root @ self.vectors
        steps = pencil.root @ self._solve(pencil.times(self.vectors) - pencil.mass @ self.vectors * self.values)
        self.residuals = np.abs(self.values - self.shift) * np.linalg.norm(steps - within @ (within.T @ steps), axis=0)

    def _nearest(self, shift: float, solve: Operator, count: int, accuracy: float) -> tuple[Floats, Floats]:
        """Values and vectors that are not yet known. A fresh start sees the copies that the last one did not."""
        root, known = self.pencil.root, self.pencil.root @ self.vectors

        def deflated(y: Floats) -> Floats:
            return y - known @ (known.T @ y)

        def operator(y: Floats) -> Floats:
            self.solves += y.shape[1]
            return deflated(root @ solve(root @ deflated(y)))

        start = deflated(np.random.default_rng(len(self.values)).normal(size=len(known)))
        y, self.library = dominant(operator, start, count, accuracy, self.library)
        if not y.size:
            return np.zeros(0), y
        x = solve(root @ y)
        x -= self.vectors @ (known.T @ (root @ x))
        return shift + 1 / (y * (root @ x)).sum(axis=0), x / np.linalg.norm(root @ x, axis=0)

    def _are_sharp(self, values: Floats, shift: float) -> Mask:
        """Whether a shift is near enough to tell them from those beyond the farthest, or as near as it can be."""
        distances = np.abs(values - self.shift)
        farthest = np.abs(np.r_[values, self.values] - self.shift).max(initial=0)
        scales = np.max([np.abs(values), farthest - distances, NEAREST * distances], axis=0)
        return np.abs(values - shift) <= FAR * scales

    def _add(self, found: Floats) -> None:
        """By Rayleigh and Ritz."""
        if found.size:
            basis = np.hstack([self.vectors, found])
            self.values, sums = linalg.eigh(basis.T @ self.pencil.times(basis), basis.T @ (self.pencil.mass @ basis))
            self.vectors = basis @ sums

    def missing(self, radius: float) -> int:
        """How many eigenvalues within this of the shift are not among them, by the inertia at both ends."""
        self.release()
        lower = self.pencil.factor(self.shift - radius).negatives if self.below else 0
        within = self.pencil.factor(self.shift + radius).negatives - lower
        return within - int(np.count_nonzero(np.abs(self.values - self.shift) < radius))

    def release(self) -> None:
        """Free the factor, which is made again if it is needed."""
        self._factor = None

    def _solve(self, loads: Floats) -> Floats:
        self._factor = self._factor or self.pencil.factor(self.shift)
        return self._factor.solve(loads)


def _is_diagonal(block: Floats) -> bool:
    return np.count_nonzero(block) == np.count_nonzero(block.diagonal())


def _root(block: Floats) -> Floats:
    if _is_diagonal(block):
        return np.sqrt(block)
    values, vectors = np.linalg.eigh(block)
    return (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T


def _diagonal(blocks: Sequence[Floats]) -> sparse.csr_array:
    if all(map(_is_diagonal, blocks)):
        return sparse.csr_array(sparse.diags(np.concatenate([block.diagonal() for block in blocks])))
    return sparse.csr_array(sparse.block_diag([sparse.coo_array(block) for block in blocks]))
