"""The coarse space of `two-level`: on each patch, the functions that are nearest to polynomials of a low degree.

It must hold those polynomials exactly where the patch does. A patch's smoothest modes only resemble them, and then the
iterations are three times as many, and grow with the patches.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
from scipy.linalg import orth

from ridgepde.arrays import Floats, Ints
from ridgepde.formulations.least_squares.functional import Interior, InteriorBatch
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.law.operator_coefficients import OperatorCoefficients

# By dimension: the degree, and the number of harmonic polynomials up to it, which each component gets.
POLYNOMIALS = {2: (4, 9), 3: (3, 16)}
# Functions that are this much smaller than the largest, for unknowns of one size, are rounding.
NEGLIGIBLE = 1e-12


class CoarseSpace:
    """Gives columns (size, m) for a block: one of this rank's patches, or a partial sum, which is kept whole."""

    def __init__(self, patch_laws: Sequence[PatchLaw], interiors: Mapping[int, Interior], sizes: Ints) -> None:
        self._patch_laws, self._interiors, self._sizes = patch_laws, interiors, sizes
        self._known: dict[InteriorBatch, Floats] = {}

    def __call__(self, number: int) -> Floats:
        if number >= len(self._patch_laws):
            return np.eye(self._sizes[number])
        interior = self._interiors[number]
        if interior.batch not in self._known:
            self._known[interior.batch] = _nearest_to_polynomials(self._patch_laws[number], interior)
        return self._known[interior.batch]


def _nearest_to_polynomials(patch_law: PatchLaw, interior: Interior) -> Floats:
    """By the principal angles between the two spaces, in L²."""
    points, frame = patch_law.space.collocation(to_validate=False), patch_law.patch.frame
    x, roots = points.seen_from(frame.centre) @ frame.matrix.T, np.sqrt(points.weights)
    (degree, count), components = POLYNOMIALS[x.shape[1]], patch_law.space.components
    powers = np.array([each for each in product(range(degree + 1), repeat=x.shape[1]) if sum(each) <= degree])
    polynomials = orth(np.prod(x[:, None] ** powers, axis=2) * roots[:, None])
    rows = interior.basis.rows(points, OperatorCoefficients.identity(len(points), components).scaled(roots))[..., :-1]
    functions, sizes, unknowns = np.linalg.svd(rows.reshape(-1, rows.shape[2]), full_matrices=False)
    rank = np.count_nonzero(sizes > NEGLIGIBLE * sizes[0])
    cosines = polynomials.T @ functions[:, :rank].reshape(components, len(points), rank)
    nearest = np.linalg.svd(cosines.reshape(-1, rank), full_matrices=False)[2][: count * components]
    return (nearest / sizes[:rank] @ unknowns[:rank]).T
