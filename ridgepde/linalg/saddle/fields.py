"""The change of basis on one patch that the field split works in. It mixes no multiplier with another field."""

import numpy as np
from scipy.linalg import block_diag

from ridgepde.arrays import Floats, Mask
from ridgepde.linalg.scaling import COARSE_RANK_TOLERANCE, Scaling, block_scaling

# Of block Jacobi as a smoother. Patches meet in pairs, so its eigenvalues reach 2, and this damps the upper half.
DAMPING = 2 / 3


def field_scaling(block: Floats, scales: Floats, is_multiplier: Mask, coarse: Floats) -> tuple[Scaling, Mask]:
    """Makes the identity of A's block and of the multipliers' mass matrix.

    The coarse functions become unknowns, which the mask marks, so the coarse matrix is a part of the scaled one.
    """
    (left, right), is_coarse = np.zeros((2, *block.shape)), np.zeros(len(block), bool)
    for rows, has_block in (np.flatnonzero(~is_multiplier), True), (np.flatnonzero(is_multiplier), False):
        own, roots = np.ix_(rows, rows), np.sqrt(scales[rows, None])
        basis, count = _completed(roots * coarse[rows])
        basis, is_coarse[rows[:count]] = basis / roots, True
        if has_block:
            inner = _nested_scaling(basis.T @ block[own] @ basis, count)
            left[own], right[own] = inner.left @ basis.T, basis @ inner.right
        else:
            left[own], right[own] = basis.T, basis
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
