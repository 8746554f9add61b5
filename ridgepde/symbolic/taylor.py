"""Taylor coefficients of a formula along lines, by Cauchy's integral, which loses no digits to differencing."""

from __future__ import annotations

from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.symbolic import graph
from ridgepde.symbolic.graph import Node

# Points on the circle. The last coefficient that they give vanishes if the formula is analytic and slow within it.
POINTS = 20
# The error of a coefficient, relative to the largest value on the circle.
NOISE = 1e-14

_CIRCLE = np.exp(2j * np.pi * np.arange(POINTS) / POINTS)
_TRANSFORM = np.vander(_CIRCLE.conj(), increasing=True) / POINTS


def series(root: Node, origin: Floats, steps: Floats) -> tuple[Floats, float]:
    """The coefficients (n, POINTS) of the powers of t in a real formula at origin + t·steps (n, d), and their error.

    That error is infinite unless the formula is one of the position alone, and analytic up to beyond |t| = 1.
    """
    unknown = np.zeros((len(steps), POINTS)), np.inf
    values: dict[Node, Any] = {}
    if root.uses & ~graph.X:
        return unknown
    with np.errstate(all="ignore"):
        for node in graph.walk([root]):
            if node.op == "number":
                values[node] = node.data
            elif node.op == "x":
                values[node] = origin[node.data[0]] + steps[:, node.data[0], None] * _CIRCLE
            elif node.op in ("hypot", "complex"):
                return unknown
            else:
                function = _angle if node.op == "atan2" else graph.OPERATIONS[node.op][1]
                values[node] = function(*[values[arg] for arg in node.args])
        on_circle = values[root] + unknown[0]
        coefficients, error = on_circle @ _TRANSFORM, NOISE * float(np.abs(on_circle).max())
    return (coefficients.real, error) if np.abs(coefficients[:, -2:]).max() <= error else unknown


def _angle(y: Any, x: Any) -> Any:
    """atan2, continued to complex arguments."""
    return np.arctan2(y.real, x.real) + np.arctan((x.real * y - y.real * x) / (x.real * x + y.real * y))
