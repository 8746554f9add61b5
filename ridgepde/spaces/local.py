"""The trial space on one patch: affine functions, ridge features and corner functions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.features.activations import ACTIVATIONS
from ridgepde.law.operator_coefficients import OperatorCoefficients
from ridgepde.patches.simplicial.patch import Frame
from ridgepde.quadrature.points import Points
from ridgepde.spaces.corners.functions import CornerFunctions, CornerSet

# Features times points in one batch: the temporaries then stay in the cache, and below the size that malloc maps.
BATCH_ENTRIES = 16_000


@dataclass(frozen=True, eq=False)
class LocalSpace:
    """σ(weights @ y + biases) in the frame's coordinates y, after 1 and y if `has_affine`, and before the corners'."""

    frame: Frame
    activation: str
    weights: Floats  # (N, d)
    biases: Floats  # (N,)
    has_affine: bool
    corners: tuple[CornerFunctions, ...] = ()

    @cached_property
    def affine_count(self) -> int:
        return self.has_affine * (len(self.frame.centre) + 1)

    @cached_property
    def size(self) -> int:
        return self.affine_count + len(self.biases) + sum(map(len, self.corners))

    @cached_property
    def corner_set(self) -> CornerSet:
        return CornerSet(self.corners)

    @cached_property
    def slopes(self) -> Floats:
        """The ridges' weights (N, d) for physical coordinates."""
        return self.weights @ self.frame.matrix

    @cached_property
    def curvatures(self) -> Floats:
        return (self.slopes[:, :, None] * self.slopes[:, None]).reshape(len(self.biases), -1)

    @cached_property
    def _affine_maps(self) -> Floats:
        return np.column_stack([self.weights, self.biases])

    def profiles(self, local: Floats, order: int) -> list[Floats]:
        """σ and its derivatives (N, n) at frame coordinates (n, d)."""
        extended = np.ones((local.shape[1] + 1, len(local)))
        extended[:-1] = local.T
        return ACTIVATIONS[self.activation].derivatives(self._affine_maps @ extended, order)

    def corner_order(self, operator: OperatorCoefficients) -> int:
        """The highest derivative of the corner functions that the operator does not annihilate."""
        if self.corners and operator.hessian is not None and self.corner_set.vanish_under(operator.hessian):
            return int(operator.gradient is not None)
        return operator.order

    def rows(self, points: Points, operator: OperatorCoefficients, components: int) -> Floats:
        """The operator without its constant, applied to each function in each component: (c, size, r, n)."""
        count, width = operator.constant.shape
        result = np.empty((components, self.size, width, count))
        local = points.seen_from(self.frame.centre) @ self.frame.matrix.T
        value, gradient, hessian = operator.factors
        ridges = slice(self.affine_count, self.affine_count + len(self.biases))
        step = max(64, BATCH_ENTRIES // len(self.biases))
        for start in range(0, count, step):
            batch = slice(start, start + step)
            profiles = self.profiles(local[batch], operator.order)
            for row, component in product(range(width), range(components)):
                terms = []
                if hessian is not None and (factor := hessian[batch, row, component]).any():
                    terms.append((self.curvatures @ factor.reshape(len(factor), -1).T, profiles[2]))
                if gradient is not None and (factor := gradient[batch, row, component]).any():
                    terms.append((self.slopes @ factor.T, profiles[1]))
                if value is not None and (factor := value[batch, row, component]).any():
                    terms.append((factor, profiles[0]))
                target = result[component, ridges, row, batch]
                if not terms:
                    target[:] = 0
                    continue
                np.multiply(terms[0][0], terms[0][1], out=target)
                for factor, profile in terms[1:]:
                    target += factor * profile
        if self.has_affine:
            result[:, : ridges.start] = 0
            if value is not None:
                result[:, 0] = value.T
                result[:, 1 : ridges.start] = value.T[:, None] * local.T[:, None]
            if gradient is not None:
                result[:, 1 : ridges.start] += (gradient @ self.frame.matrix.T).transpose(2, 3, 1, 0)
        if self.corners:
            given = operator.factors[: self.corner_order(operator) + 1]
            if all(factor is None for factor in given):
                result[:, ridges.stop :] = 0
                return result
            flat = [None if f is None else f.reshape(count, width * components, *f.shape[3:]) for f in given]
            step = max(64, BATCH_ENTRIES // (2 * (self.size - ridges.stop)))
            for batch in (slice(start, start + step) for start in range(0, count, step)):
                factors = [None if factor is None else factor[batch] for factor in flat]
                parts = self.corner_set.apply(points.base[batch], points.offset[batch], *factors)
                result[:, ridges.stop :, :, batch] = parts.reshape(len(parts), width, components, -1).transpose(
                    2, 0, 1, 3
                )
        return result

    def applied(self, points: Points, operator: OperatorCoefficients, coefficients: Floats) -> tuple[Floats, Floats]:
        """The values (m, n, c) of m functions (m, c, size), and the operator without its constant at them (m, n, r)."""
        copies, count = len(coefficients), len(points)
        every = LocalFunction(self, coefficients.reshape(-1, self.size))
        jet = [
            part.reshape(count, copies, -1) for part in every._jet(points, operator.order, self.corner_order(operator))
        ]
        result = np.zeros((copies, *operator.constant.shape))
        for factor, part in zip(operator.factors, jet, strict=False):
            if factor is not None:
                result += np.einsum("nrk,nmk->mnr", factor.reshape(*factor.shape[:2], -1), part)
        return jet[0].swapaxes(0, 1), result


@dataclass(frozen=True, eq=False)
class LocalFunction:
    space: LocalSpace
    coefficients: Floats  # (c, size)

    def jet(self, points: Points, order: int) -> list[Floats]:
        """u (n, c), ∇u (n, c, d) and ∇∇u (n, c, d, d), up to `order`."""
        return self._jet(points, order, order)

    def under(self, operator: OperatorCoefficients, points: Points) -> Floats:
        """The operator (n, r) at this function."""
        return operator.constant + self.space.applied(points, operator, self.coefficients[None])[1][0]

    def _jet(self, points: Points, order: int, corner_order: int) -> list[Floats]:
        space, (count, dimension), components = self.space, points.base.shape, len(self.coefficients)
        first, last = space.affine_count, space.affine_count + len(space.biases)
        affine, ridges, rest = (
            self.coefficients[:, :first],
            self.coefficients[:, first:last],
            self.coefficients[:, last:],
        )
        factors, slopes = [np.ones((len(space.biases), 1))], space.weights @ space.frame.matrix
        for _ in range(order):  # anew, since each of very many patches would otherwise keep them
            factors.append((factors[-1][:, :, None] * slopes[:, None]).reshape(len(slopes), -1))
        factors = [(ridges.T[:, :, None] * factor[:, None]).reshape(len(factor), -1) for factor in factors]
        local = points.seen_from(space.frame.centre) @ space.frame.matrix.T
        jet = [np.empty((count, factor.shape[1])) for factor in factors]
        step = max(64, BATCH_ENTRIES // len(space.biases))
        for start in range(0, count, step):
            for part, factor, profile in zip(
                jet, factors, space.profiles(local[start : start + step], order), strict=True
            ):
                part[start : start + step] = profile.T @ factor
        jet = [part.reshape(count, components, *k * (dimension,)) for k, part in enumerate(jet)]
        if space.has_affine:
            jet[0] += affine[:, 0] + local @ affine[:, 1:].T
            if order:
                jet[1] += affine[:, 1:] @ space.frame.matrix
        step = max(64, BATCH_ENTRIES // (2 * rest.shape[1] + 1))
        for batch in (slice(start, start + step) for start in range(0, count if space.corners else 0, step)):
            corners = space.corner_set.jet(points.base[batch], points.offset[batch], rest, corner_order)
            for part, values in zip(jet, corners, strict=False):
                part[batch] += values
        return jet

    def __call__(self, points: Points) -> Floats:
        return self.jet(points, 0)[0]

    def moved_toward(self, other: LocalFunction, fraction: float) -> LocalFunction:
        return LocalFunction(self.space, self.coefficients + fraction * (other.coefficients - self.coefficients))


def as_matrix(rows: Floats) -> Floats:
    """From (c, size, r, n) to the column-major matrix (r n, c size), without a copy."""
    return rows.reshape(rows.shape[0] * rows.shape[1], -1).T


def stacked(*operators: OperatorCoefficients) -> OperatorCoefficients:
    """One after another, so that the features are evaluated once."""
    constant = np.concatenate([operator.constant for operator in operators], axis=1)
    factors: dict[int, Floats] = {}
    end = 0
    for operator in operators:
        start, end = end, end + operator.constant.shape[1]
        for order, part in enumerate(operator.factors):
            if part is not None:
                if order not in factors:
                    factors[order] = np.zeros(constant.shape + part.shape[2:])
                factors[order][:, start:end] = part
    return OperatorCoefficients(constant, *map(factors.get, range(3)))
