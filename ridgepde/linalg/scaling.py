"""Changes of basis on one patch that bring its diagonal block to unit size."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ridgepde.arrays import Floats

# A patch near a resonance of its own has a nearly singular block; its weak modes are scaled as if this strong.
WEAKEST_MODE = 1e-12
# Coarse functions that are dependent to this degree would make the coarse matrix singular.
COARSE_RANK_TOLERANCE = 1e-10


class Scaling(NamedTuple):
    """Block (i, j) becomes left_i @ block @ right_j. Each is a matrix (n, n), or a diagonal (n,)."""

    left: Floats
    right: Floats


def times(factor: Floats, vector: Floats) -> Floats:
    return factor * vector if factor.ndim == 1 else factor @ vector


def diagonal_scaling(block: Floats, kind: str) -> Scaling:
    """All that a factorisation needs, and it adds no more than a rounding to each entry."""
    strengths = block.diagonal() if kind == "definite" else np.abs(block).max(axis=1)
    factors = 1 / np.sqrt(np.where(strengths > 0, strengths, 1))
    return Scaling(factors, factors)


def block_scaling(block: Floats, kind: str) -> Scaling:
    """Makes the block the identity (up to signs, if it is indefinite), so that Jacobi is then block Jacobi."""
    if kind == "definite":
        upper, failed = lapack.dpotrf(block)
        if not failed:
            inverse = lapack.dtrtri(upper)[0]
            return Scaling(inverse.T, inverse)
    if kind == "general":
        left, strengths, right = np.linalg.svd(block)
        right = right.T
    else:
        strengths, right = np.linalg.eigh(block)
        left, strengths = right, np.abs(strengths)
    factors = 1 / np.sqrt(np.maximum(strengths, WEAKEST_MODE * (strengths.max(initial=0) or 1)))
    return Scaling((left * factors).T, right * factors)
