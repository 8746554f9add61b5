"""Well-conditioned coordinates for a patch's nearly dependent features."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from ridgepde.arrays import Floats
from ridgepde.law.operator_coefficients import OperatorCoefficients
from ridgepde.quadrature.points import Points
from ridgepde.spaces.dense import divided, stacked_qr
from ridgepde.spaces.local import LocalFunction, LocalSpace, as_matrix
from ridgepde.spaces.tabulation import Tables, TabulationCache

# Coefficients of unit columns are penalised by this, which damps what rounding cannot resolve and spares pivoting.
DAMPING = 1e-14
# A mode with more of its squared norm than this in the interior residual is fixed by that residual alone.
INTERIOR_SHARE = 0.05


def column_scales(*matrices: Floats) -> Floats:
    norms = np.sqrt(sum(np.einsum("ij,ij->j", matrix, matrix) for matrix in matrices))
    return 1 / np.where(norms > 0, norms, 1)


def damping_of(space: LocalSpace, components: int) -> Floats:
    """The diagonal matrix of penalties. Affine functions go free, so that they come out exactly."""
    penalties = np.full((components, space.size), DAMPING)
    penalties[:, : space.affine_count] *= 1e-6
    return np.diag(penalties.ravel()).T


def reflected(reflectors: Floats, factors: Floats, right_sides: Floats) -> Floats:
    """The part of Qᵀ[0; right_sides] beside R."""
    top = np.zeros((reflectors.shape[1], right_sides.shape[1]), order="F")
    return lapack.dtpmqrt(0, reflectors, factors, top, right_sides, trans="T")[0]


def ridge_fit(space: LocalSpace, points: Points, values: Floats) -> LocalFunction:
    """The least-squares fit to `values` (n, any)."""
    roots = np.sqrt(points.weights)
    matrix = as_matrix(space.rows(points, OperatorCoefficients.identity(len(points), 1).scaled(roots), 1))
    scales = column_scales(matrix)
    triangle, reflectors, factors = stacked_qr(damping_of(space, 1), matrix * scales)
    solved = blas.dtrsm(1.0, triangle, reflected(reflectors, factors, values * roots[:, None]))
    return LocalFunction(space, solved.T * scales)


@dataclass(frozen=True, eq=False)
class Basis:
    """The functions whose coefficients solve triangle @ coefficients = modes @ [y; 1], for k unknowns y.

    The triangle is never inverted or multiplied into the modes: that rounding would not cancel between them.
    """

    space: LocalSpace
    components: int
    triangle: Floats  # (n, n)
    modes: Floats  # (n, k + 1)
    congruent: tuple[TabulationCache, Hashable] | None = (
        None  # a name for the bases that differ from it in the last mode alone
    )

    @property
    def size(self) -> int:
        return self.modes.shape[1] - 1

    def rows(self, points: Points, operator: OperatorCoefficients) -> Floats:
        """The operator as an affine function of the unknowns: (r, n, k + 1)."""
        rows = self._from_congruent(points, operator)
        if rows is None:
            rows = self._reduced(as_matrix(self.space.rows(points, operator, self.components)))
        rows[:, -1] += operator.constant.T.ravel()
        return rows.T.reshape(self.size + 1, -1, len(points)).transpose(1, 2, 0)

    def integral(self, points: Points, operator: OperatorCoefficients) -> Floats:
        """The weighted sum of those rows: (r, k + 1)."""
        rows = self._reduced(self._summed(points, operator))
        rows[:, -1] += points.weights @ operator.constant
        return rows

    def derivative(self, points: Points, operator: OperatorCoefficients) -> tuple[Floats, float]:
        """That (k, r) of such a sum by the unknowns, and the most that any function of unit norm gives in it."""
        rows = divided(self._summed(points, operator), self.triangle)
        return (rows @ self.modes[:, :-1]).T, float(np.linalg.norm(rows))

    def mass(self, points: Points) -> Floats:
        """The matrix (k, k) of the unknowns, to the few digits that their coefficients keep."""
        coefficients = blas.dtrsm(1.0, self.triangle, self.modes[:, :-1]).T.reshape(-1, self.space.size)
        values = LocalFunction(self.space, coefficients)(points) * np.sqrt(points.weights)[:, None]
        values = values.reshape(len(points), self.size, -1).swapaxes(0, 1).reshape(self.size, -1)
        return values @ values.T

    def _summed(self, points: Points, operator: OperatorCoefficients) -> Floats:
        batches = (slice(start, start + 2048) for start in range(0, len(points), 2048))
        total = sum(self.space.rows(points[b], operator[b], self.components) @ points.weights[b] for b in batches)
        return as_matrix(np.asarray(total))

    def _from_congruent(self, points: Points, operator: OperatorCoefficients) -> Floats | None:
        if self.congruent is None:
            return None
        modes = self.modes

        def make() -> Tables:
            matrix = as_matrix(self.space.rows(points, operator, self.components))
            matrix = divided(matrix, self.triangle)
            return matrix, (modes.T @ matrix.T).T

        tabulations, name = self.congruent
        if (found := tabulations.tables(name, self.space, points, operator, make)) is None:
            return None
        rows = found[1].copy(order="F")
        rows[:, -1] = found[0] @ modes[:, -1]
        return rows

    def _reduced(self, matrix: Floats) -> Floats:
        matrix = divided(matrix, self.triangle)
        return (self.modes.T @ matrix.T).T

    def function(self, unknowns: Floats) -> LocalFunction:
        combined = self.modes @ np.append(unknowns, 1)
        return LocalFunction(self.space, blas.dtrsv(self.triangle, combined).reshape(self.components, -1))


@dataclass(frozen=True, eq=False)
class Given:
    """A basis with no unknowns, so that the rows of a form give the residual of one function."""

    function: LocalFunction

    def rows(self, points: Points, operator: OperatorCoefficients) -> Floats:
        return self.function.under(operator, points).T[:, :, None]

    def integral(self, points: Points, operator: OperatorCoefficients) -> Floats:
        return points.weights @ self.rows(points, operator)


class StaticCondensation:
    """Splits a space into modes that its interior rows fix, and the few that they leave to the global system.

    Those are the near solutions of the homogeneous equation, about 4M in 2D. Fixing the others locally raises the
    residual by a bounded factor. Nothing here depends on the source, so congruent patches share one.
    """

    def __init__(self, space: LocalSpace, components: int, interior: Floats, trace: Floats) -> None:
        self.name = object()
        scales = column_scales(interior, trace)
        interior *= scales
        trace *= scales
        private, self._reflectors, self._factors = stacked_qr(damping_of(space, components), interior)
        triangle = stacked_qr(private, trace)[0]
        self.triangle = triangle / scales
        self._private = private = divided(private, triangle)
        gram = blas.dsyrk(1.0, private, trans=1)
        factor, order, rank, _ = lapack.dpstrf(gram, tol=INTERIOR_SHARE, overwrite_a=True)
        rank = min(rank, len(gram) - 1)
        self._fixed, free = order[:rank] - 1, order[rank:] - 1
        self._factor = np.asfortranarray(factor[:rank, :rank])
        self._modes = np.zeros((len(gram), len(free) + 1))
        self._modes[free, np.arange(len(free))] = 1
        if rank:
            self._modes[self._fixed, :-1] = -blas.dtrsm(1.0, self._factor, factor[:rank, rank:])
        self._rows, *self._range = stacked_qr(np.zeros(2 * [len(free)]), (self._modes[:, :-1].T @ private.T).T)

    def solved(self, right_side: Floats) -> tuple[Floats, Floats]:
        """For interior rows equal to `right_side`: the modes (n, k + 1), and what is left of the rows (k, k + 1)."""
        target = reflected(self._reflectors, self._factors, right_side[:, None])[:, 0]
        modes = self._modes.copy()
        if len(self._fixed):
            modes[self._fixed, -1] = lapack.dpotrs(self._factor, (target @ self._private)[self._fixed])[0]
        left = (self._private @ modes[:, -1] - target)[:, None]
        return modes, np.hstack([self._rows, reflected(self._range[0], self._range[1], left)])
