"""The stress of a weak form whose unknown is a displacement, from its flux."""

from __future__ import annotations

from typing import Any

import numpy as np
import ufl

from ridgepde.arrays import Floats
from ridgepde.law import operators
from ridgepde.problems.statements import padded
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.text.scope import Scope

# A tensor that is symmetric to within this share of its size is symmetric. The flux is tried at this small strain.
SYMMETRIC, TRIAL_STRAIN = 1e-10, 1e-2


def stress_of(scope: Scope, flux: Any, source: Any, x: Floats) -> Any:
    """3 by 3, or None where the flux is no stress. `x` (n, d) are points at which the flux applies."""
    dimension, u = scope.domain.dimension, scope.unknown
    if scope.shape != (dimension,):
        return None
    count = operators.components(scope.lower)
    law, program = operators.operator(scope.lower, flux, (count, dimension)), scope.lower(flux)
    # Such a flux is that of a body of revolution by hand, which holds the radius and an unknown factor.
    if scope.radius is None and not law.value.is_zero:
        return None
    # A solid feels no small rotation, which a pair of diffusing species would.
    real, strain = slice(None, None, count // dimension), np.zeros((count, dimension))
    stiffness = _at(law.gradient, x, strain)[..., real, :]
    if not _is_symmetric(stiffness):
        return None
    strain[real] = TRIAL_STRAIN * np.sin(np.arange(dimension**2)).reshape(dimension, -1)
    if not _is_symmetric(_at(program, x, strain)):
        if law.gradient.state_order < 0:
            return None
        stretch = ufl.Identity(dimension) + ufl.grad(u)  # Cauchy's, from the first of Piola and Kirchhoff
        return None if scope.radius is not None else padded(flux * stretch.T / ufl.det(stretch), 0)
    if scope.radius is None:
        return padded(flux, 0)
    # The hoop stress is in the radial source, beside the body force. At rest it is taken to be the radial stress.
    flux_at_rest, source_at_rest = (ufl.replace(each, {u: ufl.zero(dimension)}) for each in (flux, source))
    return padded(flux, flux_at_rest[0, 0] - scope.radius * (source[0] - source_at_rest[0]))


def _at(program: Program, x: Floats, gradient: Floats) -> Floats:
    state = np.zeros((len(x), len(gradient))), np.broadcast_to(gradient, (len(x), *gradient.shape))
    return np.nan_to_num(program(x, None, state, lambda _, x, __: np.zeros(len(x))))


def _is_symmetric(tensors: Floats) -> bool:
    return bool(np.abs(tensors - tensors.swapaxes(-1, -2)).max() <= SYMMETRIC * np.abs(tensors).max())
