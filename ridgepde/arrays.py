"""Names for the kinds of array in annotations, and telling arrays apart."""

from collections.abc import Hashable
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]
Mask = NDArray[Any]

# Numbers that agree to one part in this many count as equal: rounding leaves a shifted copy well within it.
FINENESS = 3e11


def fingerprint(*arrays: Floats | None) -> Hashable:
    """Equal for arrays that are equal to rounding."""
    parts: list[Hashable] = []
    for array in arrays:
        if array is None or (size := float(np.abs(array).max())) < 1e-290:
            parts.append(None)
        else:
            parts += [round(log(size) * FINENESS), np.rint(array * (FINENESS / size)).astype(np.int64).tobytes()]
    return tuple(parts)
