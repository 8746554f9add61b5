"""A number beside its error bar, with no digit that the bar does not support."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

# Numbers between these are written without an exponent.
PLAIN = 1e-4, 1e7


def with_bar(value: Any, bar: float) -> str:
    """Such as `105.9 ± 0.8`. The bar is rounded up to one digit, and covers the rounding of the value too."""
    values = np.array(value, complex if np.iscomplexobj(value) else float)
    if not (bar := max(bar, 1e-15 * float(np.abs(values).max()))):
        return f"{_written(values, 0)} ± 0"
    power = math.floor(math.log10(bar))
    while True:
        units = np.rint(values / 10.0**power)
        rounding = float(np.linalg.norm(values / 10.0**power - units))
        if (digit := math.ceil(bar / 10.0**power + rounding - 1e-9)) < 10:
            is_large = np.abs(values).max() >= PLAIN[1] and power > 3  # zeros that would have to be counted
            written = f"{digit * 10.0**power:.0e}" if is_large else _written(np.array(float(digit)), power)
            return f"{_written(units, power)} ± {written}"
        power += 1


def _written(units: np.ndarray, power: int) -> str:
    """Whole numbers of units of 10^power."""
    if units.ndim:
        return f"[{', '.join(_written(np.asarray(each), power) for each in units)}]"
    if np.iscomplexobj(units):
        real, imag = _written(units.real, power), _written(np.abs(units.imag), power)
        return f"({real} {'-' if units.imag < 0 else '+'} {imag}j)"
    value = float(units) * 10.0**power + 0.0
    if not value:
        return f"{0:.{max(0, -power) if 10.0**power >= PLAIN[0] else 0}f}"
    if PLAIN[0] <= abs(value) < PLAIN[1]:
        return f"{value:.{max(0, -power)}f}"
    return f"{value:.{len(str(abs(int(units)))) - 1}e}"
