"""The change of basis on one patch that the field split works in. It mixes no multiplier with another field."""

import numpy as np
from scipy.linalg import block_diag

from ridgepde.arrays import Floats, Mask
from ridgepde.linalg.scaling import COARSE_RANK_TOLERANCE, Scaling, block_scaling


def field_scaling(block: Floats, scales: Floats, is_multiplier: Mask, coarse: Floats) -> tuple[Scaling, Mask]:
    """Makes the identity of A's block, and of the patch's own Schur complement on the multipliers that are not coarse.

    The coarse functions become unknowns, which the mask marks, so the coarse matrix is a part of the scaled one.
    """
    right, is_coarse, is_primal = np.zeros(block.shape), np.zeros(len(block), bool), ~is_multiplier
    for rows in np.flatnonzero(is_primal), np.flatnonzero(is_multiplier):
        roots = np.sqrt(scales[rows, None])
        basis, count = _completed(roots * coarse[rows])
        right[np.ix_(rows, rows)], is_coarse[rows[:count]] = basis / roots, True
    left, is_fine = right.T.copy(), is_multiplier & ~is_coarse

    def scaled(rows: Mask, columns: Mask) -> Floats:
        return left[rows] @ block @ right[:, columns]

    def apply(inner: Scaling, rows: Mask) -> None:
        left[rows], right[:, rows] = inner.left @ left[rows], right[:, rows] @ inner.right

    apply(_nested_scaling(scaled(is_primal, is_primal), int(is_coarse[is_primal].sum())), is_primal)
    # Unlike a mass matrix, this knows the patch's shape, its convection and the sign that a form gave its constraint.
    schur = scaled(is_fine, is_fine) - scaled(is_fine, is_primal) @ scaled(is_primal, is_fine)
    apply(block_scaling(schur, "general"), is_fine)
    return Scaling(left, right), is_coarse


def _completed(columns: Floats) -> tuple[Floats, int]:
    """An orthonormal basis of all vectors, and how many of its first columns span these."""
    lengths = np.linalg.norm(columns, axis=0)
    basis, strengths, _ = np.linalg.svd(columns[:, lengths > 0] / lengths[lengths > 0])
    return basis, int((strengths > COARSE_RANK_TOLERANCE).sum())


def _nested_scaling(block: Floats, count: int) -> Scaling:
    """By block elimination, so that the first `count` test functions and trial functions keep their span."""
    first, rest = slice(count), slice(count, None)
    upper = block_scaling(block[first, first], "general")
    inverse = upper.right @ upper.left
    lower = block_scaling(block[rest, rest] - block[rest, first] @ inverse @ block[first, rest], "general")
    left, right = block_diag(upper.left, lower.left), block_diag(upper.right, lower.right)
    left[rest, first] = -lower.left @ block[rest, first] @ inverse
    right[first, rest] = -inverse @ block[first, rest] @ lower.right
    return Scaling(left, right)
