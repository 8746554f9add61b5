"""The functions of one patch: its modes and corner functions, made orthonormal on it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.linalg import lapack

from ridgepde.arrays import Floats, Ints
from ridgepde.patches.patch import CutPatch
from ridgepde.quadrature import legendre
from ridgepde.quadrature.points import Points
from ridgepde.spaces.corners.corner import Corner
from ridgepde.spaces.corners.functions import CornerFunctions, CornerSet
from ridgepde.spaces.local import LocalFunction, LocalSpace
from ridgepde.spaces.modes import Modes

# Where a patch fills little of its box, some sums of modes all but vanish on it. Their coefficients are damped by
# this: when the weights are positive, and when they come from moments, whose rounding acts on the squares.
DAMPING, MOMENT_DAMPING = 1e-10, 3e-6
# A mass matrix with no eigenvalue below this keeps enough digits, and is quicker than a QR factorisation.
FIRM = 1e-4
BATCH = 2000  # points


@dataclass(frozen=True, eq=False)
class Span:
    """The modes of a patch and its corner functions, before they are made orthonormal."""

    patch: CutPatch
    modes: Modes
    corners: tuple[Corner, ...] = ()
    corner_functions: tuple[CornerFunctions, ...] = ()

    @cached_property
    def size(self) -> int:
        return len(self.modes.powers) + sum(map(len, self.corner_functions))

    @cached_property
    def powers(self) -> Ints:
        """(size, d); zero for a corner function."""
        own = self.modes.powers
        return np.pad(own, ((0, self.size - len(own)), (0, 0))) if self.corner_functions else own

    @cached_property
    def _corner_set(self) -> CornerSet:
        return CornerSet(self.corner_functions)

    def terms(self, points: Points) -> Floats:
        """Values and gradients (q, 1 + d, terms) of the series' terms, and then of the corner functions."""
        return self._with_corners(points) if self.corner_functions else self._series_terms(points)

    def values(self, points: Points) -> Floats:
        """Their values (q, terms) alone."""
        if self.corner_functions:
            return self.terms(points)[:, 0]
        local = legendre.reference(points.base, points.offset, self.patch.box.centre, self.patch.box.matrix)
        return legendre.values(local.T, self.modes.series_degree)

    def _series_terms(self, points: Points) -> Floats:
        box = self.patch.box
        return legendre.jets(points.base, points.offset, box.centre, box.matrix, self.modes.series_degree)

    @lru_cache(maxsize=1)  # noqa: B019  (graded rules are large, and a check visits one many times in a row)
    def _with_corners(self, points: Points) -> Floats:
        jets = self._series_terms(points)
        picks = np.broadcast_to(np.eye(jets.shape[1]), (len(points), *2 * jets.shape[1:2]))
        singular = self._corner_set.apply(points.base, points.offset, picks[:, :, 0], picks[:, :, 1:])
        return np.concatenate([jets, singular.T], axis=2)

    def in_terms(self, coefficients: Floats) -> Floats:
        """From the coefficients (size, k) of its functions to those of the `terms`."""
        own = self.modes.series @ coefficients[: (count := len(self.modes.powers))]
        return np.vstack([own, coefficients[count:]]) if self.corner_functions else own


@dataclass(frozen=True, eq=False)
class PatchBasis:
    """Orthonormal in the mean over the patch, and nested: the leading `lower` functions lack only the top degree."""

    span: Span
    transform: Floats  # (size, size): each function's coefficients in the span
    powers: Ints  # (size, d): of the last mode in each function
    lower: int
    dampers: Floats  # (size,): on each of the span's coefficients
    volume: float
    # Of the terms, in the mean: their mass matrix, or its upper triangular root where that would lose digits.
    gram: Floats
    is_root: bool

    @classmethod
    def of(cls, span: Span, points: Points) -> PatchBasis:
        """From a rule on the patch."""
        volume, modes, dimension = float(points.weights.sum()), span.modes, points.base.shape[1]
        is_top = span.powers.sum(axis=1) == modes.degree
        order = is_top.argsort(kind="stable") if span.corner_functions else slice(None)
        values, weights = span.values(points), points.weights / volume
        functions = span.in_terms(np.eye(span.size)[:, order]) if span.corner_functions else modes.series
        dampers, is_damped = np.zeros(span.size), slice(1 + dimension, None)
        gram = (values.T * weights) @ values
        mass, is_signed = functions.T @ gram @ functions, weights.min() < 0
        is_frail = lapack.dpotrf(mass - (1e3 * MOMENT_DAMPING**2 if is_signed else FIRM) * np.eye(span.size))[1] != 0
        if is_root := is_frail and not is_signed:
            dampers[is_damped] = DAMPING
            dampers[: len(modes.noise)] += 10 * modes.noise
            gram = _upper(values * np.sqrt(weights)[:, None])
            triangle = _upper(np.concatenate([gram @ functions, np.diag(dampers[order])]))
            triangle *= np.sign(triangle.diagonal())[:, None]
        else:
            if is_frail:
                least = lapack.dsyevr(mass, compute_v=False, range="I", iu=1)[0][0]
                dampers[is_damped] = np.sqrt(max(MOMENT_DAMPING**2, -100 * least))
            triangle = np.linalg.cholesky(mass + np.diag(dampers**2)).T
        transform = np.empty(triangle.shape)
        transform[order] = lapack.dtrtri(triangle)[0]
        return cls(span, transform, span.powers[order], span.size - int(is_top.sum()), dampers, volume, gram, is_root)

    @property
    def damping(self) -> Floats:
        """(size, size): its part of the mass matrix, in the mean."""
        damped = self.dampers[:, None] * self.transform
        return damped.T @ damped

    @property
    def patch(self) -> CutPatch:
        return self.span.patch

    @property
    def degree(self) -> int:
        return self.span.modes.degree

    @property
    def size(self) -> int:
        return len(self.transform)

    @cached_property
    def series(self) -> Floats:
        """(terms, size)."""
        return self.span.in_terms(self.transform)

    @cached_property
    def constant(self) -> float:
        """The value of its first function."""
        return float(self.span.modes.series[0, 0] * self.transform[0, 0])

    def jets(self, points: Points, coefficients: Floats | None = None) -> Floats:
        """Values and gradients (q, 1 + d, size); or (q, 1 + d, k) of the sums with these coefficients (size, k)."""
        terms, series = self.span.terms(points), self.series if coefficients is None else self.series @ coefficients
        return (terms.reshape(-1, len(series)) @ series).reshape(*terms.shape[:2], -1)

    def paired_jets(self) -> tuple[Floats, Floats, Floats]:
        """Without corner functions, what stands for a rule's weighted jets, and for its jets, in products of the two.

        They have a row for each term, and a gradient's lacks those of the top degree. Last come the jets' integrals.
        """
        matrix, series = self.patch.box.matrix, self.series
        slopes = legendre.derivatives(len(matrix), self.span.modes.series_degree) @ series
        jets = np.concatenate([series[:, None], matrix.T @ slopes.swapaxes(0, 1)], axis=1)
        weighted = (self.gram @ jets.reshape(len(jets), -1)).reshape(-1, *jets.shape[1:])
        tests = self.volume * weighted
        return (tests, weighted, self.gram[0, 0] * tests[0]) if self.is_root else (tests, jets, tests[0])

    def values(self, points: Points, coefficients: Floats) -> Floats:
        """(q, k): of the sums with these coefficients, without their gradients."""
        series, batches = self.series @ coefficients, [points] if self.span.corners else points.batches(BATCH)
        return np.concatenate([self.span.values(batch) @ series for batch in batches])

    def state(self, coefficients: Floats, points: Points, order: int = 1) -> list[Floats]:
        """u (q, c) and ∇u (q, c, d), as programs take them."""
        jets = self.jets(points, coefficients)
        return [jets[:, 0], jets[:, 1:].swapaxes(1, 2)]

    def integrals(self, points: Points, values: Floats) -> Floats:
        """(size, c): of each function times values (q, c) at the points of a rule."""
        span, box, weighted = self.span, self.patch.box, points.weights * values.T
        if span.corners:
            return (weighted @ span.terms(points)[:, 0] @ self.series).T
        local = legendre.reference(points.base, points.offset, box.centre, box.matrix)
        return (legendre.moments(local, weighted, span.modes.series_degree) @ self.series).T

    def fitted(self, points: Points, values: Floats) -> Floats:
        """The coefficients (size, c) of their projection."""
        return self.integrals(points, values) / self.volume

    def noise(self, coefficients: Floats) -> float:
        """The mean square by which the sum of ridges may differ from its series."""
        modes = self.span.modes
        return float(((modes.noise @ np.abs(self.transform[: len(modes.noise)] @ coefficients)) ** 2).sum())

    def function(self, coefficients: Floats) -> LocalFunction:
        """The sum (size, c) as one of ridge features."""
        span, modes = self.span, self.span.modes
        space = LocalSpace(span.patch.frame, modes.activation, modes.weights, modes.biases, True, span.corner_functions)
        own, count = self.transform @ coefficients, len(modes.powers)
        return LocalFunction(space, np.concatenate([modes.combinations @ own[:count], own[count:]]).T)


def _upper(matrix: Floats) -> Floats:
    """The R of its QR factorisation."""
    return np.triu(lapack.dgeqrf(matrix, overwrite_a=True)[0][: matrix.shape[1]])
