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
        return np.concatenate([own, np.zeros((self.size - len(own), own.shape[1]), int)])

    @cached_property
    def _corner_set(self) -> CornerSet:
        return CornerSet(self.corner_functions)

    def terms(self, points: Points) -> Floats:
        """Values and gradients (q, 1 + d, terms) of the series' terms, and then of the corner functions."""
        return self._with_corners(points) if self.corner_functions else self._series_terms(points)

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
        count = len(self.modes.powers)
        return np.vstack([self.modes.series @ coefficients[:count], coefficients[count:]])


@dataclass(frozen=True, eq=False)
class PatchBasis:
    """Orthonormal in the mean over the patch, and nested: the leading `lower` functions lack only the top degree."""

    span: Span
    transform: Floats  # (size, size): each function's coefficients in the span
    powers: Ints  # (size, d): of the last mode in each function
    lower: int
    damping: Floats  # (size, size): its part of the mass matrix, in the mean
    volume: float

    @classmethod
    def of(cls, span: Span, points: Points, terms: Floats) -> PatchBasis:
        """From a rule on the patch, and the span's terms there."""
        volume, modes, dimension = float(points.weights.sum()), span.modes, points.base.shape[1]
        is_top = span.powers.sum(axis=1) == modes.degree
        order = np.argsort(is_top, kind="stable")
        identity = np.eye(span.size)
        values, weights = terms[:, 0] @ span.in_terms(identity[:, order]), points.weights / volume
        is_damped = order > dimension
        if weights.min() >= 0:
            noise = np.append(modes.noise, np.zeros(span.size - len(modes.noise)))
            damping = is_damped * (DAMPING + 10 * noise[order])
            stack = np.vstack([values * np.sqrt(weights)[:, None], np.diag(damping)])
            triangle = np.triu(lapack.dgeqrf(stack)[0][: span.size])
            triangle *= np.sign(triangle.diagonal())[:, None]
        else:
            mass = (values.T * weights) @ values
            least = np.linalg.eigvalsh(mass)[0]
            damping = is_damped * np.sqrt(max(MOMENT_DAMPING**2, -100 * least)) * (least < 1e3 * MOMENT_DAMPING**2)
            triangle = np.linalg.cholesky(mass + np.diag(damping**2)).T
        inverse = lapack.dtrtri(triangle)[0]
        damped = damping[:, None] * inverse
        lower = span.size - int(is_top.sum())
        return cls(span, identity[:, order] @ inverse, span.powers[order], lower, damped.T @ damped, volume)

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

    @property
    def constant(self) -> float:
        """The value of its first function."""
        return float(self.series[0, 0])

    def jets(self, points: Points, coefficients: Floats | None = None) -> Floats:
        """Values and gradients (q, 1 + d, size); or (q, 1 + d, k) of the sums with these coefficients (size, k)."""
        terms, series = self.span.terms(points), self.series if coefficients is None else self.series @ coefficients
        return (terms.reshape(-1, len(series)) @ series).reshape(*terms.shape[:2], -1)

    def values(self, points: Points, coefficients: Floats) -> Floats:
        """(q, k): of those sums, without their gradients."""
        if self.span.corners:
            return self.jets(points, coefficients)[:, 0]
        box, series, degree = self.patch.box, self.series @ coefficients, self.span.modes.series_degree
        local = legendre.reference(points.base, points.offset, box.centre, box.matrix).T
        parts = np.array_split(local, 1 + len(local) // BATCH)
        return np.concatenate([legendre.values(part, degree) @ series for part in parts])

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
        return LocalFunction(space, np.vstack([modes.combinations @ own[:count], own[count:]]).T)
