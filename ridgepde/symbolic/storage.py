"""Expressions as plain data for saved solutions: a list of steps, each of which may refer to earlier ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from ridgepde.errors import InputError
from ridgepde.symbolic import graph
from ridgepde.symbolic.graph import Node
from ridgepde.symbolic.samples import Sample


def encoded(roots: Sequence[Node], sample_index: Callable[[Sample], int]) -> dict[str, Any]:
    order = graph.walk(roots)
    slots = {node: slot for slot, node in enumerate(order)}

    def operands(node: Node) -> Sequence[Any]:
        if node.args:
            return [slots[arg] for arg in node.args]
        if node.op == "number":
            return [repr(node.data)]  # JSON has no infinity
        if node.op == "sample":
            return [sample_index(node.data[0]), *node.data[1]]
        return [node.data] if node.op in ("normal", "radius", "time") else node.data

    return {"steps": [[node.op, *operands(node)] for node in order], "outputs": [slots[root] for root in roots]}


def decoded(data: Any, samples: Sequence[Sample]) -> tuple[tuple[Node, ...], tuple[int, ...]]:
    """The nodes and the shape."""
    try:
        nodes: list[Node] = []
        for op, *operands in data["steps"]:
            nodes.append(_step(op, operands, nodes, samples))
        roots = tuple(nodes[slot] for slot in _indices(data["outputs"], len(nodes)))
        shape = _indices(data["shape"], len(roots) + 1)
        if prod(shape) != len(roots):
            raise ValueError("its shape does not match its entries")
    except (KeyError, IndexError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"a saved expression is damaged ({error!r:.80}); solve and save it again") from None
    return roots, shape


def _step(op: str, operands: list[Any], nodes: list[Node], samples: Sequence[Sample]) -> Node:
    match op, operands:
        case "number", [value]:
            return graph.number(value)
        case "x", [axis, 2 | 3 as dimension]:
            return graph.leaf(op, (*_indices([axis], dimension), int(dimension)))
        case "radius" | "time", [offset]:
            return graph.leaf(op, float(offset))
        case "normal", [axis]:
            return graph.leaf(op, *_indices([axis], 3))
        case "state", [component, *axes] if len(axes) <= 2:
            return graph.leaf(op, (*_indices([component], 2**31), *_indices(axes, 3)))
        case "sample", [index, *axes]:
            return graph.leaf(op, (samples[_indices([index], len(samples))[0]], _indices(axes, 3)))
    if len(operands) != graph.OPERATIONS[op][0]:
        raise ValueError(f"wrong number of arguments for {op}")
    return graph.apply(op, *(nodes[slot] for slot in _indices(operands, len(nodes))))


def _indices(values: Any, limit: int) -> tuple[int, ...]:
    if not all(type(value) is int and 0 <= value < limit for value in values):
        raise ValueError("an index is out of range")
    return tuple(values)
