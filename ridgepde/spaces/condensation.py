"""Well-conditioned coordinates for a patch's nearly dependent features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from ridgepde.arrays import Floats
from ridgepde.law.operator_coefficients import OperatorCoefficients
from ridgepde.quadrature.points import Points
from ridgepde.spaces.dense import divided, stacked_qr
from ridgepde.spaces.local import LocalFunction, LocalSpace, as_matrix

# Coefficients of unit columns are penalised by this, which damps what rounding cannot resolve and spares pivoting.
DAMPING = 1e-14
# A mode with more of its squared norm than this in the interior residual is fixed by that residual alone.
INTERIOR_SHARE = 0.05
# With more free modes than this, their mass matrix pays only if it is used a second time.
MANY_MODES = 100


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
    """The functions whose coefficients solve triangle @ coefficients = modes @ y + particular, for k unknowns y.

    It may stand for m congruent patches, each with its own source and so its own particular part.
    The triangle is never inverted or multiplied into the modes: that rounding would not cancel between them.
    """

    space: LocalSpace
    components: int
    triangle: Floats  # (n, n)
    modes: Floats  # (n, k)
    particular: Floats  # (n, m)

    @property
    def size(self) -> int:
        return self.modes.shape[1]

    @property
    def copies(self) -> int:
        return self.particular.shape[1]

    def rows(self, points: Points, operator: OperatorCoefficients) -> Floats:
        """The operator, at n points on each copy in turn, as an affine function of the unknowns: (r, n, k + m)."""
        count = len(points) // self.copies
        constants = operator.constant.reshape(self.copies, count, -1)
        if self.copies > 1:
            points, operator = points[:count], operator[:count]
        rows = self._reduced(as_matrix(self.space.rows(points, operator, self.components)))
        rows = rows.T.reshape(rows.shape[1], -1, count)
        rows[self.size :] += constants.swapaxes(1, 2)
        return rows.transpose(1, 2, 0)

    def integral(self, points: Points, operator: OperatorCoefficients) -> Floats:
        """The weighted sum of those rows, for one patch: (r, k + 1)."""
        rows = self._reduced(self._summed(points, operator))
        rows[:, -1] += points.weights @ operator.constant
        return rows

    def derivative(self, points: Points, operator: OperatorCoefficients) -> tuple[Floats, float]:
        """That (k, r) of such a sum by the unknowns, and the most that any function of unit norm gives in it."""
        rows = divided(self._summed(points, operator), self.triangle)
        return (rows @ self.modes).T, float(np.linalg.norm(rows))

    def at_points(self, points: Points) -> tuple[Floats, Floats]:
        """The same two for the value of each component at each point: (c, n, k) and (c, n)."""
        identity = OperatorCoefficients.identity(len(points), self.components)
        rows = divided(as_matrix(self.space.rows(points, identity, self.components)), self.triangle)
        rows = rows.reshape(self.components, len(points), -1)
        return rows @ self.modes, np.linalg.norm(rows, axis=2)

    def coefficients(self, unknowns: Floats, copies: Sequence[int]) -> Floats:
        """Those (copies, c, size) of the functions with these unknowns (k, copies)."""
        solved = blas.dtrsm(1.0, self.triangle, self.modes @ unknowns + self.particular[:, copies])
        return solved.T.reshape(len(copies), self.components, -1)

    def _summed(self, points: Points, operator: OperatorCoefficients) -> Floats:
        batches = (slice(start, start + 2048) for start in range(0, len(points), 2048))
        total = sum(self.space.rows(points[b], operator[b], self.components) @ points.weights[b] for b in batches)
        return as_matrix(np.asarray(total))

    def _reduced(self, matrix: Floats) -> Floats:
        matrix, rows = divided(matrix, self.triangle).T, np.empty((self.size + self.copies, len(matrix)))
        np.matmul(self.modes.T, matrix, out=rows[: self.size])
        np.matmul(self.particular.T, matrix, out=rows[self.size :])
        return rows.T


class Mass:
    """Of a basis's unknowns, to the few digits that their coefficients keep."""

    def __init__(self, basis: Basis, points: Points) -> None:
        self._basis, self._points = basis, points
        self._is_worth_matrix = basis.size <= MANY_MODES

    @cached_property
    def matrix(self) -> Floats:
        """(k, k)."""
        values = self._values(self._basis.modes) * np.sqrt(self._points.weights)[:, None]
        values = values.reshape(len(values), self._basis.size, -1).swapaxes(0, 1).reshape(self._basis.size, -1)
        return values @ values.T

    def times(self, unknowns: Floats) -> Floats:
        if self._is_worth_matrix:
            return self.matrix @ unknowns
        self._is_worth_matrix = True
        values = self._values(self._basis.modes @ unknowns[:, None])
        return self._basis.derivative(self._points, OperatorCoefficients(values[:, :1], values[:, None]))[0][:, 0]

    def _values(self, modes: Floats) -> Floats:
        space, coefficients = self._basis.space, blas.dtrsm(1.0, self._basis.triangle, modes)
        return LocalFunction(space, coefficients.T.reshape(-1, space.size))(self._points)


@dataclass(frozen=True, eq=False)
class Given:
    """A basis with no unknowns, so that the rows of a form give the residual of one function."""

    function: LocalFunction
    copies = 1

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
        self.modes = np.zeros((len(gram), len(free)))
        self.modes[free, np.arange(len(free))] = 1
        if rank:
            self.modes[self._fixed] = -blas.dtrsm(1.0, self._factor, factor[:rank, rank:])
        self.rows, *self._range = stacked_qr(np.zeros(2 * [len(free)]), (self.modes.T @ private.T).T)

    def solved(self, right_sides: Floats) -> tuple[Floats, Floats]:
        """For interior rows equal to each of m columns: the particular parts (n, m), and the constants of `rows`."""
        targets = reflected(self._reflectors, self._factors, right_sides)
        particular = np.zeros(targets.shape)
        if len(self._fixed):
            particular[self._fixed] = lapack.dpotrs(self._factor, (self._private.T @ targets)[self._fixed])[0]
        return particular, reflected(self._range[0], self._range[1], self._private @ particular - targets)
