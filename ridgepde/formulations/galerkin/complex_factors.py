"""The factors (q, 1 + d, c, c, 1 + d) of a complex form, whose components are real and imaginary parts in turn.

Its diffusion A may have any phase, and in a perfectly matched layer another along each axis. So sizes, energies and
lifts take the modulus |A|, and only the equation itself and its penalty take A.
"""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats

# Entries below this share of the largest are rounding.
DUST = 1e-14


def modulus(principal: Floats) -> Floats:
    """The root of the real part of AᴴA, for each part alike. That is `principal` itself if it is real."""
    count, width, components = principal.shape[:3]
    if not principal[:, :, 1::2, ::2].any() and is_holomorphic(principal):
        return principal
    # Columns for the axes and the complex components; rows for all else.
    matrices = principal[:, 1:, :, :, 1:].reshape(count, -1, components // 2, 2, width - 1).transpose(0, 1, 3, 4, 2)
    matrices = matrices.reshape(count, 2 * (width - 1) * components, -1)
    scales = np.abs(matrices).max(axis=(1, 2), keepdims=True) + 1e-300
    matrices = matrices / scales
    roots = scales * _roots(matrices.swapaxes(1, 2) @ matrices / 2)
    roots = roots.reshape(count, width - 1, components // 2, width - 1, -1).swapaxes(3, 4)
    result = np.zeros_like(principal)
    result[:, 1:, ::2, ::2, 1:] = result[:, 1:, 1::2, 1::2, 1:] = roots
    return result


def _roots(squares: Floats) -> Floats:
    """Of semidefinite matrices (q, n, n) with entries of order one."""
    identity = np.eye(squares.shape[1])
    if np.abs(squares * (1 - identity)).max() <= DUST:
        return np.sqrt(squares * identity)
    if len(identity) == 2:
        (a, b), (_, c) = squares.transpose(1, 2, 0)[..., None, None]
        product = np.sqrt(np.maximum(a * c - b * b, 0))
        return (squares + product * identity) / np.sqrt(a + c + 2 * product + 1e-300)
    values, vectors = np.linalg.eigh(squares)
    return (vectors * np.sqrt(np.where(values > DUST * values[:, -1:], values, 0))[:, None]) @ vectors.swapaxes(1, 2)


def is_holomorphic(factors: Floats) -> bool:
    """Whether they multiply u by complex numbers. Those of conj(u), or the tangents of |u|, do not."""
    real, imaginary = factors[:, :, ::2], factors[:, :, 1::2]
    return np.array_equal(real[:, :, :, ::2], imaginary[:, :, :, 1::2]) and np.array_equal(
        imaginary[:, :, :, ::2], -real[:, :, :, 1::2]
    )


def as_complex(factors: Floats) -> Floats:
    """(q, 1 + d, c/2, c/2, 1 + d): what the real part of u gives."""
    return factors[:, :, ::2, ::2] + 1j * factors[:, :, 1::2, ::2]


def phases(factors: Floats, direction: Floats | None = None) -> Floats:
    """Unit numbers (q,): of the diffusion along a direction (d,), or of its trace."""
    tensors = np.einsum("qaccb->qab", as_complex(factors)[:, 1:, :, :, 1:])
    return np.exp(1j * np.angle(np.einsum("qaa->q", tensors) if direction is None else tensors @ direction @ direction))


def reactions(factors: Floats) -> Floats:
    """(q, c/2), in the equation turned so that its diffusion is real. Waves have a negative real part."""
    return np.einsum("qcc->qc", as_complex(factors)[:, 0, :, :, 0]) * phases(factors).conj()[:, None]


def sizes(factors: Floats, moduli: Floats) -> Floats:
    """The factors of a real form that is as stiff. An imaginary reaction makes layers, as a positive one does."""
    result, own, diagonal = factors.copy(), reactions(factors), np.arange(factors.shape[2])
    result[:, 1:, :, :, 1:] = moduli[:, 1:, :, :, 1:]
    result[:, 0, diagonal, diagonal, 0] = np.hypot(np.maximum(own.real, 0), own.imag).repeat(2, axis=1)
    return result


def times(factor: Floats | complex, rows: Floats) -> Floats:
    """Rows (..., c, k) times numbers that broadcast against them. Complex ones take the rows in pairs."""
    if not np.iscomplexobj(factor):
        return factor * rows
    turned = np.empty_like(rows)
    turned[..., ::2, :], turned[..., 1::2, :] = -rows[..., 1::2, :], rows[..., ::2, :]
    return np.real(factor) * rows + np.imag(factor) * turned


def over(rows: Floats, divisor: Floats | complex) -> Floats:
    return times(1 / divisor, rows) if np.iscomplexobj(divisor) else rows / divisor


def conjugated(rows: Floats, first: int = 0) -> Floats:
    """With the imaginary ones negated. They are those of a matrix from its row `first` on."""
    result = rows.copy()
    result[1 - first % 2 :: 2] *= -1
    return result


def is_complex_symmetric(matrix: Floats) -> bool:
    turned = conjugated(matrix)
    return bool(np.abs(turned - turned.T).max() <= 1e-8 * np.abs(turned).max())
