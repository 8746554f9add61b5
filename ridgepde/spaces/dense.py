"""The two dense kernels that take most of a patch's time."""

from __future__ import annotations

import numpy as np
from scipy.linalg import blas, lapack

from ridgepde.arrays import Floats

# Columns that are reflected together; twice as many of a matrix that is too large for the cache.
PANEL, MANY_COLUMNS = 16, 400


def stacked_qr(triangle: Floats, matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """R of the triangle (n, n) over the matrix (m, n), which may be overwritten, and the reflectors."""
    panel = min(PANEL, len(triangle)) * (1 + (len(triangle) > MANY_COLUMNS))
    if not len(matrix):
        return np.array(triangle, order="F"), matrix, np.zeros((panel, len(triangle)))
    return lapack.dtpqrt(0, panel, triangle, matrix, overwrite_b=True)[:3]


def divided(matrix: Floats, triangle: Floats) -> Floats:
    """The matrix (m, n), which may be overwritten, times the inverse of an upper triangle (n, n)."""
    return blas.dtrsm(1.0, triangle, matrix, side=1, overwrite_b=True) if len(matrix) else matrix
