"""The plane waves that solve a law without its source."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.law.conservation import ConservationLaw, Material
from ridgepde.law.subdomains import Subdomains

# With less phase than this over a subdomain's radius, plane waves are no quicker than the dictionaries.
WORTHWHILE_PHASE = 10.0


def wave_matrices(law: ConservationLaw | Subdomains) -> dict[int, Floats]:
    """For each material in the plane that has −∇·A∇u − k²u, real and constant: k A^(−1/2), by its number.

    That maps unit vectors to the wave vectors ω, which have ω·Aω = k².
    """
    if law.domain.dimension != 2 or law.components != law.fields[0].parts or law.is_nonlinear:
        return {}
    found = {number: _wave_matrix(material) for number, material in enumerate(law.materials)}
    return {number: matrix for number, matrix in found.items() if matrix is not None}


def has_short_waves(law: ConservationLaw) -> bool:
    """Whether every material has plane waves, and they are short beside the domain."""
    if len(matrices := wave_matrices(law)) < len(law.materials):
        return False
    return all(np.ptp(law.domain.mesh.points @ each, axis=0).max() > 3 * WORTHWHILE_PHASE for each in matrices.values())


def _wave_matrix(material: Material) -> Floats | None:
    residual = material.residual
    value, hessian = residual.value.constant, residual.hessian.constant
    if value is None or hessian is None or not residual.gradient.is_zero:
        return None
    if any(program.constant is None for program in material.flux.programs):
        return None
    # An imaginary part couples the two components, and damps the waves.
    if value[0, 1:].any() or hessian[0, 1:].any():
        return None
    diffusions, axes = np.linalg.eigh((hessian[0, 0] + hessian[0, 0].T) / 2)
    return axes * np.sqrt(value[0, 0] / diffusions) @ axes.T if (value[0, 0] * diffusions > 0).all() else None
