"""Corner functions: the real and imaginary parts of ζ^a conj(ζ)^k s^m, perhaps times a logarithm.

ζ is the position across the corner as a complex number, and s, in 3D, the position along the edge.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, product

import numpy as np

from ridgepde.arrays import Floats, Mask

# Stands in for ζ = 0, where each derivative then takes its limit or, if it has none, is left out.
ORIGIN = 1e-140
# A sum below this share of its terms' sizes is their rounding.
CANCELLED = 4e-16

# A derivative as a sum of products: for each term, a fixed complex tensor (t, dⁿ) and its factor at the points (t, n).
Products = list[tuple[Floats, Floats]]


@dataclass(frozen=True, eq=False)
class CornerFunctions:
    """Those of one corner: the real parts, then the imaginary ones."""

    origin: Floats  # (d,)
    across: Floats  # (d,), complex: ζ = across·(x − origin), with the branch cut on ζ < 0
    along: Floats  # (d,): s = along·(x − origin); zero in 2D
    # (t, 5), complex: a, k, m, δ, and 1 for the factor (ζ^δ − 1)/δ, which tends to log ζ as δ tends to 0
    terms: Floats

    @cached_property
    def parts(self) -> Mask:
        """Which terms (2, t) give a real part and an imaginary one: log |ζ| is unbounded, and |ζ|^2a is real."""
        a, k, _, _, is_log = self.terms.T
        return np.array([(a + k).real > 0, (a != k) | (is_log != 0)])

    def __len__(self) -> int:
        return int(np.count_nonzero(self.parts))


class CornerSet:
    """The functions of several corners, evaluated together at points base + offset."""

    def __init__(self, corners: Sequence[CornerFunctions]) -> None:
        self._origins, across, self._along = (
            np.array([getattr(corner, name) for corner in corners]) for name in ("origin", "across", "along")
        )
        self._planes = np.stack([across.real, across.imag], axis=1)
        counts = [len(corner.terms) for corner in corners]
        self._owner = owner = np.arange(len(corners)).repeat(counts)
        self._z, self._squares = across[owner], _both(across, across) / 2
        a, k, m, delta, is_log = np.concatenate([corner.terms for corner in corners]).T
        self._a, self._k, self._m, self._delta = a[:, None], k.real.astype(int), m.real.astype(int), delta[:, None]
        self._has_bar, self._has_along = bool(k.any()), bool(m.any())
        # Each term is whole powers, which multiplication gives cheaply, times one of a few transcendental factors.
        self._whole = np.floor(a.real + 1e-12).astype(int)
        fractions = np.where(np.abs(a - self._whole) < 1e-12, 0, a - self._whole)
        keys = list(zip(owner.tolist(), *np.round([fractions, delta, is_log], 13).tolist(), strict=True))
        examples = {key: term for term, key in enumerate(keys)}
        numbers = {key: number for number, key in enumerate(examples)}
        self._kind = np.array([numbers[key] for key in keys])
        self._kinds = [(int(owner[t]), fractions[t], delta[t], bool(is_log[t])) for t in examples.values()]
        found = [corner.parts.nonzero() for corner in corners]
        self._is_imaginary = np.concatenate([part for part, _ in found])
        self._term = np.concatenate(
            [term + start for (_, term), start in zip(found, accumulate([0, *counts]), strict=False)]
        )

    def vanish_under(self, hessian: Floats) -> bool:
        """Whether hessian:∇∇φ is zero for every φ and every factor (..., d, d), as with constant diffusion alone."""
        if self._has_bar or self._has_along:
            return False
        flat = hessian.reshape(-1, self._squares.shape[1]).T
        return bool((np.abs(self._squares @ flat) <= CANCELLED * (np.abs(self._squares) @ np.abs(flat))).all())

    def apply(self, base: Floats, offset: Floats, *factors: Floats | None) -> Floats:
        """value·φ + gradient·∇φ + hessian:∇∇φ for every function φ: (functions, r, n).

        The factors, each perhaps None, have shapes (n, r), (n, r, d) and (n, r, d, d).
        """
        given = {order: factor for order, factor in enumerate(factors) if factor is not None}
        derivatives = self._derivatives(base, offset, max(given))
        count, width = given[max(given)].shape[:2]
        total = np.zeros((len(self._owner), width, count), complex)
        for (order, factor), row in product(given.items(), range(width)):
            if (flat := factor[:, row].reshape(count, -1).T).any():
                for tensors, values in derivatives[order]:
                    total[:, row] += (tensors @ flat if order else flat) * values
        return total.view(float).reshape(*total.shape, 2)[self._term, :, :, self._is_imaginary]

    def jet(self, base: Floats, offset: Floats, coefficients: Floats, order: int) -> list[Floats]:
        """The derivatives (n, c, d, …) up to `order` of the sums with `coefficients` (c, functions)."""
        weights = np.zeros((len(self._owner), len(coefficients), 1), complex)
        np.add.at(weights[:, :, 0], self._term, (coefficients * np.where(self._is_imaginary, -1j, 1)).T)
        return [
            reduce(
                np.add,
                [values.T @ (weights * tensors[:, None]).reshape(len(weights), -1) for tensors, values in products],
            ).real.reshape(len(base), len(coefficients), *j * base.shape[1:])
            for j, products in enumerate(self._derivatives(base, offset, order))
        ]

    def _whole_powers(self, zeta: Floats, radii: Floats) -> Floats:
        if not self._has_bar:
            return _powers(zeta, min(0, self._whole.min()), self._whole.max())[self._whole, self._owner]
        # Of ζ/|ζ| and of |ζ| apart, since a negative power of a tiny ζ would overflow.
        turns, sizes = self._whole - self._k, self._whole + self._k
        return (
            _powers(zeta / radii, min(0, turns.min()), turns.max())[turns, self._owner]
            * _powers(radii, min(0, sizes.min()), sizes.max())[sizes, self._owner]
        )

    def _factors(self, log: Floats) -> tuple[Floats, Floats]:
        """The transcendental factors (kinds, n), and what their logarithms add to ζ ∂/∂ζ of them."""
        factors, extras = np.zeros((2, len(self._kinds), log.shape[1]), complex)
        for kind, (corner, fraction, delta, is_log) in enumerate(self._kinds):
            power = np.exp(fraction * log[corner]) if fraction else 1
            if not is_log:
                factors[kind] = power
                continue
            growth = np.expm1(delta * log[corner]) if delta else 0
            factors[kind], extras[kind] = power * (growth / delta if delta else log[corner]), power * (1 + growth)
        return factors, extras

    def _derivatives(self, base: Floats, offset: Floats, order: int) -> list[Products]:
        owner, a, k, has_bar = self._owner, self._a, self._k[:, None], self._has_bar
        arms = np.ascontiguousarray(base.T) - self._origins[:, :, None]
        arms += np.ascontiguousarray(offset.T)
        x, y = (self._planes @ arms).swapaxes(0, 1)
        squares = x * x + y * y
        is_origin = squares < ORIGIN**2
        x[is_origin], squares[is_origin] = ORIGIN, ORIGIN**2
        zeta, log = np.empty((2, *x.shape), complex)
        zeta.real, zeta.imag, log.real, log.imag = x, y, np.log(squares) / 2, np.arctan2(y, x)
        whole, (factors, extras) = self._whole_powers(zeta, np.sqrt(squares)), self._factors(log)
        term = whole * factors[self._kind]

        z, axis = self._z, self._along[owner]
        result: list[Products] = [[(np.ones((len(owner), 1)), term)]]
        if order >= 1:
            inverse, extra = (zeta.conj() * (1 / squares))[owner], whole * extras[self._kind]
            first = (a * term + extra) * inverse
            result.append([(z, first)] + ([(z.conj(), k * term * inverse.conj())] if has_bar else []))
        if order >= 2:
            second = (a * (a - 1) * term + (2 * a - 1 + self._delta) * extra) * inverse**2
            result.append([(self._squares[owner], second)])
            if has_bar:
                result[2].append((_both(z, z.conj()), k * first * inverse.conj()))
                result[2].append((self._squares[owner].conj(), k * (k - 1) * term * inverse.conj() ** 2))
        if is_origin.any():
            exponents = (a + k + self._delta).real
            for j, products in enumerate(result):
                for _, values in products:
                    values[(exponents <= j + 1e-6 if j else exponents > 0) & is_origin[owner]] = 0
        if not self._has_along:
            return result
        m, powers = self._m[:, None], _powers((self._along[:, None] @ arms)[:, 0], 0, self._m.max())
        s = [
            powers[np.maximum(self._m - j, 0), owner] * factor
            for j, factor in enumerate((1, m, m * (m - 1))[: order + 1])
        ]
        full = [[(tensors, values * s[0]) for tensors, values in products] for products in result]
        if order >= 1:
            full[1].append((axis, term * s[1]))
        if order >= 2:
            full[2] += [(_both(tensors, axis), values * s[1]) for tensors, values in result[1]]
            full[2].append((_both(axis, axis) / 2, term * s[2]))
        return full


def _powers(values: Floats, lowest: int, highest: int) -> Floats:
    """A table whose entry j is values^j; negative j index it from the end."""
    table = np.empty((max(highest, 0) - lowest + 1, *values.shape), values.dtype)
    table[0] = 1
    for j in range(1, highest + 1):
        np.multiply(table[j - 1], values, out=table[j])
    for j in range(-1, lowest - 1, -1):
        np.divide(table[j + 1], values, out=table[j])
    return table


def _both(first: Floats, second: Floats) -> Floats:
    """a ⊗ b + b ⊗ a for each row, flattened."""
    product = first[:, :, None] * second[:, None]
    return (product + product.swapaxes(1, 2)).reshape(len(first), -1)
