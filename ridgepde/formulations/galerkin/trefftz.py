"""The sums of a patch's functions that solve the equation up to a constant (Lehrenfeld and Stocker, 2023).

With constant data the solution is among them, and they approximate it as well as all the functions do: 26 of 35 at
degree 4 in 3D, and 12 of 21 at degree 5 in 2D. Only they enter the system.
"""

from __future__ import annotations

from math import comb

import numpy as np
from scipy.linalg import lapack

from ridgepde.arrays import Floats
from ridgepde.quadrature import legendre
from ridgepde.spaces.basis import PatchBasis


def trefftz_embedding(basis: PatchBasis, diffusion: Floats) -> tuple[Floats, int]:
    """Orthonormal columns (functions × c, sums), of which the leading so many lack the top degree.

    `diffusion` (d, c, c, d) is constant. The functions up to degree 2 are the first columns, unchanged.
    """
    dimension, count, degree, matrix = *diffusion.shape[:2], basis.degree, basis.patch.box.matrix
    free, tests, lower_tests = (comb(k + dimension, dimension) for k in (2, degree - 2, degree - 3))
    seconds = legendre.second_derivatives(dimension, basis.span.modes.series_degree)[:, :, 1:tests]
    reference = matrix @ diffusion.transpose(1, 2, 0, 3) @ matrix.T
    operator = reference.reshape(count**2, -1) @ (seconds @ basis.series[:, free:]).reshape(dimension**2, -1)
    rows = operator.reshape(count, count, tests - 1, -1).transpose(3, 1, 2, 0).reshape(-1, (tests - 1) * count)

    free, below = free * count, (basis.lower - free) * count
    turned = _turned(rows[:below, : (conditions := (lower_tests - 1) * count)], 0)
    bound, lower = turned[:, :conditions], turned[:, conditions:]
    # The lower sums meet every condition, so the others lie among the rest.
    top = _turned(np.concatenate([bound.T @ rows[:below], rows[below:]]), rows.shape[1])
    embedding, size = np.eye(free + len(rows), free + len(rows) - rows.shape[1]), free + lower.shape[1]
    embedding[free:, free:] = 0
    embedding[free : free + below, free:size] = lower
    embedding[free : free + below, size:], embedding[free + below :, size:] = bound @ top[:conditions], top[conditions:]
    return embedding, size


def _turned(columns: Floats, first: int) -> Floats:
    """From `first` on, the columns of an orthogonal matrix whose leading ones span these."""
    size, count = columns.shape
    wanted = np.eye(size, size - first, -first, order="F")
    if not count:
        return wanted
    return lapack.dormqr("L", "N", *lapack.dgeqrf(columns)[:2], wanted, 64 * size, overwrite_c=True)[0]
