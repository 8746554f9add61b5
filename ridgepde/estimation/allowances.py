"""How small the bar of a reported quantity must be."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.solution.readings import CANCELLING, VALUE_ROUNDING, Reading
from ridgepde.symbolic import graph
from ridgepde.symbolic.quantity import Quantity

# The default for a value or an extreme of a derivative, which converges far more slowly than u.
GRADIENT_TOLERANCE = 1e-2
# Below this tolerance a value may be off by VALUE_MARGIN tolerances, and the rest by MARGIN, but by no more than it.
TIGHT, VALUE_MARGIN, MARGIN = 1e-6, 30.0, 100.0


def relative_tolerance(quantity: Quantity, tolerance: float) -> float:
    """Its own, or its default in a solve to this tolerance."""
    if quantity.tolerance is not None:
        return quantity.tolerance
    if quantity.is_pointwise and (quantity.uses_gradient or quantity.programs[0].differentiates_field):
        return GRADIENT_TOLERANCE
    return max(tolerance, min(TIGHT, tolerance * (VALUE_MARGIN if quantity.kind == "value" else MARGIN)))


def allowance(
    quantity: Quantity, reading: Reading, level: Floats, rms: Floats | float, tolerance: float, least: float = 0.0
) -> float:
    """The absolute bar that suffices. `rms` is the root mean square distance of each field from the `level` (c,).

    `least` is the size of the profile that a value belongs to.
    """
    if reading.value is None:
        return np.inf
    rounding = max(reading.rounding, VALUE_ROUNDING * reading.magnitude)
    if (affine := _as_affine(quantity)) is None:
        size = max(float(np.linalg.norm(reading.value)), CANCELLING * reading.magnitude, least)
    else:
        offset, slopes = affine
        gain, is_used = float(np.linalg.norm(slopes, axis=1).max()), slopes.any(axis=0)
        level, rms = level * is_used, float(np.min(np.broadcast_to(rms, is_used.shape)[is_used], initial=np.max(rms)))
        size = max(float(np.linalg.norm(np.ravel(reading.value) - offset - slopes @ level)), gain * rms)
        rounding = max(rounding, VALUE_ROUNDING * gain * (float(np.linalg.norm(level)) + rms))
    return max(relative_tolerance(quantity, tolerance) * size, rounding)


def profile_size(quantity: Quantity, readings: Mapping[Quantity, Reading]) -> float:
    """The largest of the values on the same line; 0 for a quantity that is on none."""
    values = [own.value for each, own in readings.items() if each.on_line and each.name == quantity.name]
    return max((float(np.linalg.norm(value)) for value in values if value is not None), default=0.0)


def _as_affine(quantity: Quantity) -> tuple[Floats, Floats] | None:
    """The offset (k,) and slopes (k, c) of a value, a mean or an extreme of u, in any unit."""
    if quantity.kind == "integral" or not quantity.programs or quantity.uses_gradient:
        return None
    program, slopes = quantity.programs[0], quantity.slopes(0)[0].constant
    if program.uses != graph.STATE or slopes is None:
        return None
    return program(np.zeros((1, quantity.dimension)), state=[np.zeros((1, quantity.components))]).ravel(), slopes
