"""Interval arithmetic over boxes, which finds features too narrow for any set of points to be sure of."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.symbolic import graph
from ridgepde.symbolic.graph import Node

Interval = tuple[Any, Any]

SMOOTH_POWER = 4  # whole powers up to this are as smooth as their base
BOXES = 8192  # at a time, since every node's interval is kept

_RISING = ("exp", "sinh", "tanh", "atan", "erf", "gt", "ge", "min", "max", "and", "or", "add")
_RANGES = {"sqrt": (0, np.inf), "log": (0, np.inf), "asin": (-1, 1), "acos": (-1, 1)}
_SMOOTH = ("add", "mul", "sin", "cos", "where", "and", "or", "not", "eq", "complex")
_UNBOUNDED = graph.NORMAL | graph.SAMPLE | graph.TEST


def localising(roots: Sequence[Node], with_state: bool = False) -> list[Node]:
    """The nodes that can vary much faster than their arguments: of the position alone, or else of the state."""
    nodes = graph.walk(roots, graph.STATE if with_state else graph.X)
    nodes = [node for node in nodes if not node.uses & _UNBOUNDED and _localises(node)]
    if not with_state:
        return [node for node in nodes if not node.uses & graph.STATE]
    # A quotient or a logarithm is narrow only where its last argument nears zero. Its own value may cancel to
    # nothing, as terms of a hyperelastic stress do, and against that any bound is wide.
    inverted = (graph.apply("div", graph.ONE, each.args[-1]) if each.op in ("div", "log") else each for each in nodes)
    return list(dict.fromkeys(inverted))


def localising_in_time(roots: Sequence[Node]) -> list[Node]:
    """Those that can vary much faster than the time."""
    nodes = graph.walk(roots, graph.TIME)
    return [node for node in nodes if not node.uses & (_UNBOUNDED | graph.STATE) and _localises(node)]


def _localises(node: Node) -> bool:
    if not node.args or node.op in _SMOOTH:
        return False
    last = node.args[-1]
    if node.op == "div":
        return last.op != "number" and not (last.uses & graph.RADIUS and not last.uses & graph.STATE)
    if node.op == "pow":
        return not (last.op == "number" and last.data in range(SMOOTH_POWER + 1))
    return True


def spreads(
    nodes: Sequence[Node], lower: Floats, upper: Floats, sizes: Floats, state: Sequence[Interval] = ()
) -> Floats:
    """The most that a node may vary over each box (n, d), as a share of its size; infinite only if it is unbounded."""
    widest = np.zeros(len(lower))
    for first in range(0, len(lower), BOXES):
        rows = slice(first, first + BOXES)
        bounds = enclosures(nodes, lower[rows], upper[rows], [(low[rows], high[rows]) for low, high in state])
        with np.errstate(all="ignore"):
            for (low, high), size in zip(bounds, sizes, strict=True):
                widest[rows] = np.fmax(widest[rows], (high - low) / (size + 1e-100))
    return widest


def enclosures(
    roots: Sequence[Node], lower: Floats, upper: Floats, state: Sequence[Interval] = (), time: Interval | None = None
) -> list[Interval]:
    """Bounds (n,) of each root over the boxes, up to rounding and wherever it is defined. `state` bounds u and ∇u."""
    bounds: dict[Node, Interval] = {}
    with np.errstate(all="ignore"):
        for node in graph.walk(roots):
            if node.op == "time" and time is not None:
                bounds[node] = time
            elif node.op in ("number", "time"):
                bounds[node] = np.float64(node.data), np.float64(node.data)
            elif node.op == "x":
                bounds[node] = lower[:, node.data[0]], upper[:, node.data[0]]
            elif node.op == "radius":
                bounds[node] = lower[:, 0] + node.data, upper[:, 0] + node.data
            elif node.op == "state":
                low, high = state[len(node.data) - 1]
                bounds[node] = low[:, *node.data], high[:, *node.data]
            else:
                low, high = _enclosure(node, [bounds[arg] for arg in node.args])
                bounds[node] = np.asarray(low, float), np.asarray(high, float)
    return [bounds[root] for root in roots]


def _hull(*values: Any) -> Interval:
    return reduce(np.fmin, values), reduce(np.fmax, values)


def _magnitude(low: Any, high: Any) -> Interval:
    return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)


def _unless(unbounded: Any, bounds: Interval, limit: float = np.inf) -> Interval:
    return np.where(unbounded, -limit, bounds[0]), np.where(unbounded, limit, bounds[1])


def _passes(low: Any, high: Any, phase: float, period: float) -> Any:
    return np.floor((high - phase) / period) >= np.ceil((low - phase) / period)


def _enclosure(node: Node, args: list[Interval]) -> Interval:
    op, function = node.op, graph.OPERATIONS[node.op][1]
    low, high = args[0]
    if op in _RISING:
        return function(*(arg[0] for arg in args)), function(*(arg[1] for arg in args))
    if op in _RANGES:
        return _hull(function(low.clip(*_RANGES[op])), function(high.clip(*_RANGES[op])))
    if op in ("abs", "cosh"):
        return _hull(*map(function, _magnitude(low, high)))
    if op == "hypot":
        return _hull(*map(function, _magnitude(low, high), _magnitude(*args[1])))
    if op in ("sin", "cos"):
        crest = np.pi / 2 if op == "sin" else 0.0
        least, most = _hull(function(low), function(high))
        return (
            np.where(_passes(low, high, crest + np.pi, 2 * np.pi), -1, least),
            np.where(_passes(low, high, crest, 2 * np.pi), 1, most),
        )
    if op == "tan":
        return _unless(_passes(low, high, np.pi / 2, np.pi), (np.tan(low), np.tan(high)))
    if op == "not":
        return 1 - high, 1 - low
    if op == "eq":
        return (low == 0) & (high == 0), (low <= 0) & (high >= 0)
    if op == "where":
        return _hull(*(np.where(taken, args[1][end], args[2][end]) for taken in (low, high) for end in (0, 1)))
    if op == "pow":
        return _power(args[0], args[1], node.args[1])
    if op == "mul" and node.args[0] is node.args[1]:
        return _hull(*map(np.square, _magnitude(low, high)))
    if op == "mul" and node.args[0].op == "number":
        return _hull(low * args[1][0], low * args[1][1])
    corners = _hull(*(function(a, b) for a in args[0] for b in args[1]))
    if op == "div":
        return _unless((args[1][0] <= 0) & (args[1][1] >= 0), corners)
    if op == "atan2":
        return _unless((low <= 0) & (high >= 0) & (args[1][0] <= 0), corners, np.pi)
    return corners


def _power(base: Interval, exponent: Interval, exponent_node: Node) -> Interval:
    low, high = base
    if exponent_node.op != "number":
        return _hull(*(np.maximum(end, 0) ** power for end in base for power in exponent))
    power = exponent_node.data
    if not power.is_integer():
        return _hull(*(np.maximum(end, 0) ** power for end in base))
    if power % 2 == 0:
        return _hull(*(end**power for end in _magnitude(low, high)))
    return _unless((power < 0) & (low <= 0) & (high >= 0), _hull(low**power, high**power))
