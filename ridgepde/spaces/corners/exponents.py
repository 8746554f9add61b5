"""The exponents λ of the solutions r^λ φ(θ) in a fan of sectors with constant coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.linalg import block_diag, null_space

from ridgepde.arrays import Floats

# Polynomials of degree BASE + SLOPE × angle resolve φ to rounding for the exponents that matter, up to about 4.
DEGREE_BASE, DEGREE_SLOPE = 9, 4.5
# Rounding cannot tell an exponent this small from the root at zero.
LEAST_EXPONENT = 2e-5


def isotropic_map(diffusion: Floats) -> Floats:
    """z (2,), complex, such that ζ = z·x turns ∇·(diffusion ∇) into a multiple of the Laplacian."""
    diffusion = diffusion / diffusion[0, 0]
    a, b, c = diffusion[0, 0], (diffusion[0, 1] + diffusion[1, 0]) / 2, diffusion[1, 1]
    return np.array([1, (1j * np.sqrt(a * c - b * b) - b) / c])


def exponents(sectors: Sequence[tuple[float, float, Floats]], projectors: Floats | None, top: float) -> Floats:
    """Those with 0 < Re λ ≤ top, complex and sorted.

    A sector is its start, its angle and the tensor (c, 2, c, 2) from ∇u to F. `projectors` (2, c, c) give the
    part of u that vanishes on the first and the last wall, where the rest has no flux; they are None for a closed fan.
    """
    start, angle, tensor = sectors[0]
    if projectors is not None and len(sectors) == 1 and len(tensor) == 1:
        z, thirds = isotropic_map(tensor[0, :, 0]), start + angle / 3 * np.arange(4)
        rays = z[0] * np.cos(thirds) + z[1] * np.sin(thirds)
        step = np.pi / np.angle(rays[1:] / rays[:-1]).sum()
        found = step * (np.arange(1, top / step + 2) - (projectors[0, 0, 0] != projectors[1, 0, 0]) / 2) + 0j
    else:
        found = _pencil_roots(sectors, projectors)
    found = found[(found.real > LEAST_EXPONENT) & (found.real <= top + 1e-6) & (np.abs(found.imag) < top)]
    return np.sort_complex(np.where(np.abs(found.imag) < 1e-6, found.real, found))


def _pencil_roots(sectors: Sequence[tuple[float, float, Floats]], projectors: Floats | None) -> Floats:
    """Galerkin's method for ∫ A(λφ e_r + φ' e_θ) : (−λψ e_r + ψ' e_θ) dθ = 0, a quadratic eigenvalue problem."""
    count, nodes = len(sectors[0][2]), len(sectors) + (projectors is not None)
    degrees = [int(DEGREE_BASE + DEGREE_SLOPE * angle) for _, angle, _ in sectors]
    size = nodes + sum(degrees) - len(degrees)
    pencil = np.zeros((3, size, count, size, count))
    first_bubble = nodes
    for k, ((start, angle, tensor), degree) in enumerate(zip(sectors, degrees, strict=True)):
        t, weights, values, slopes = _shape_functions(degree)
        theta = start + angle * (t + 1) / 2
        radial = np.einsum("qm,iq->qmi", values, [np.cos(theta), np.sin(theta)])
        turning = np.einsum("qm,iq->qmi", slopes * 2 / angle, [-np.sin(theta), np.cos(theta)])
        both = np.stack([radial, turning]) * np.sqrt(weights * angle / 2)[:, None, None]
        products = np.tensordot(np.tensordot(both, both, (1, 1)), tensor, ((2, 5), (1, 3))).transpose(0, 2, 1, 4, 3, 5)
        where = np.r_[k, (k + 1) % nodes, first_bubble : first_bubble + degree - 1]
        local = np.stack([products[1, 1], products[1, 0] - products[0, 1], -products[0, 0]])
        scatter = np.eye(size)[where]
        pencil += np.einsum("pmanb,mi,nj->piajb", local, scatter, scatter, optimize=True)
        first_bubble += degree - 1
    bases = [np.eye(count)] * size
    if projectors is not None:
        bases[0], bases[nodes - 1] = (null_space(projector, 1e-6) for projector in projectors.astype(float))
    free = block_diag(*bases)
    stiffness, skew, mass = free.T @ pencil.reshape(3, size * count, -1) @ free
    scale = 1 / np.sqrt(np.abs(np.diag(stiffness)))
    stiffness, skew, mass = (matrix * scale * scale[:, None] for matrix in (stiffness, skew, mass))
    # Shift and invert, about a point that is no root, so that the small roots come out to full accuracy.
    shift = -0.3719
    solved = np.linalg.solve(stiffness + shift * skew + shift**2 * mass, np.hstack([mass, skew + 2 * shift * mass]))
    inverses = np.linalg.eigvals(np.vstack([np.eye(len(mass), 2 * len(mass), len(mass)), -solved]))
    roots = shift + 1 / inverses[np.abs(inverses) > 1e-3].astype(complex)
    # Each constant that the walls allow is a double root at zero, which rounding splits.
    constants = count if projectors is None else int((np.linalg.eigvalsh(projectors.sum(axis=0)) < 1e-9).sum())
    roots = roots[np.argsort(np.abs(roots))[2 * constants :]]
    if constants == 2 == count and all(_ignores_rotation(tensor) for _, _, tensor in sectors):
        roots[np.abs(roots - 1).argmin()] = 1  # known exactly, and ill-conditioned in a nearly incompressible body
    return roots


def _ignores_rotation(tensor: Floats) -> bool:
    return bool(np.abs(tensor[..., 0, 1] - tensor[..., 1, 0]).max() <= 1e-12 * np.abs(tensor).max())


@cache
def _shape_functions(degree: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Gauss points and weights on (−1, 1), and there the two hats and the bubbles, with their slopes."""
    t, weights = np.polynomial.legendre.leggauss(degree + 8)
    legendre = np.polynomial.legendre.legvander(t, degree)
    values = np.column_stack([(1 - t) / 2, (1 + t) / 2, legendre[:, 2:] - legendre[:, :-2]])
    slopes = np.column_stack([0 * t - 0.5, 0 * t + 0.5, legendre[:, 1:-1] * (2 * np.arange(2, degree + 1) - 1)])
    return t, weights, values, slopes
