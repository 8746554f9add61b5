"""Whether a weak form is an elliptic equation, and with which sign it was written."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.law import operators
from ridgepde.problems.checks import Inside, is_elliptic, shown
from ridgepde.symbolic.complex_arithmetic import pair
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.text.scope import Scope

# A nonlinear form counts as negated only if it is so at all of these values of u and of its slopes.
TRIAL_STATES = (0.0, 0.1, -0.1, 1e6, -1e6)


def sign(scope: Scope, fluxes: Sequence[Any], cell_flux: Ints) -> int:
    """1, or -1 if the form must be negated for its diffusion to be positive. `cell_flux` (m,) indexes `fluxes`."""
    domain, count = scope.domain, operators.components(scope.lower)
    signs: set[float] = set()
    is_linear = True
    for number, flux in enumerate(fluxes):
        cells = cell_flux == number
        slopes = operators.operator(scope.lower, flux, (count, domain.dimension)).gradient
        diffusion = slopes[np.arange(count), :, np.arange(count)]
        if scope.is_complex:  # from what the real part of each component gives
            rows = np.arange(0, count, 2)
            real, imaginary = diffusion[rows], slopes[rows + 1, :, rows]
            diffusion = Program(tuple(map(pair, real.nodes, imaginary.nodes)), real.shape)
        if any(diffusion[i].is_zero for i in range(diffusion.shape[0])):
            regions = [region.label for region in domain.regions if cells[region.members].all()]
            place = "" if cells.all() else f" in {', '.join(regions) or 'part of the domain'}"
            raise InputError(
                f"the form has no term like inner(grad(u), grad(v))*dx{place}; each component needs one in every "
                "cell, with its own component of the test function, since only second-order equations are solved"
            )
        if diffusion.differentiated_samples:
            continue
        points = Inside(domain.mesh, np.flatnonzero(cells)).points
        if diffusion.is_complex:
            is_linear = False  # so that the sign may change
            signs.update(_complex_signs(diffusion, points))
            continue
        if diffusion.state_order >= 0:
            is_linear = False
            signs.update(*(np.sign(_traces(diffusion, points, count, value)).flat for value in TRIAL_STATES))
            continue
        values = np.nan_to_num(diffusion(points))
        extremes = np.linalg.eigvalsh(values + values.swapaxes(2, 3))[..., [0, -1]]
        if (degenerate := (np.sign(extremes).prod(axis=2) <= 0).any(axis=1)).any():
            raise _not_definite(points[degenerate.argmax()])
        signs.update(np.unique(np.sign(extremes)))
    if is_linear and len(signs) > 1:
        raise InputError(
            "the factor of inner(grad(u), grad(v)) changes sign within the domain or between components; "
            "only elliptic equations are solved, so give it one sign throughout"
        )
    return -1 if -1 in signs and 1 not in signs else 1


def _complex_signs(diffusion: Program, points: Floats) -> set[float]:
    """Those of its real part. It need only not vanish in any direction."""
    if diffusion.state_order >= 0:
        return {1.0}
    values = np.nan_to_num(diffusion(points))
    if not (holds := is_elliptic(values.reshape(-1, *values.shape[2:])).reshape(len(points), -1).all(axis=1)).all():
        raise _not_definite(points[holds.argmin()])
    return set(np.unique(np.where(np.trace(values, axis1=2, axis2=3).real < 0, -1.0, 1.0)))


def _not_definite(point: Floats) -> InputError:
    return InputError(
        f"the factor of grad(u) and grad(v) is not definite at {shown(point)}; only elliptic equations are solved, so "
        "give diffusion in every direction"
    )


def _traces(diffusion: Program, points: Floats, count: int, value: float) -> Floats:
    dimension = points.shape[1]
    state = np.full((len(points), count), value), np.full((len(points), count, dimension), value)
    return np.unique(np.nan_to_num(np.trace(diffusion(points, state=state), axis1=2, axis2=3)))
