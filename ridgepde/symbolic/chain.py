"""Derivatives on the scalar graph.

UFL supplies each operation's partial derivatives, once. Chaining them here is several times faster than UFL's own
pass over a whole expression, which would be a tenth of a small solve.
"""

from __future__ import annotations

from collections.abc import Callable

from ridgepde.errors import InputError
from ridgepde.symbolic import graph
from ridgepde.symbolic.graph import ONE, ZERO, Node

# (operation, argument) to that partial derivative, in which the leaf ("test", (i,)) stands for argument i.
Partials = Callable[[str, int], Node]

_CONDITIONS = (*graph.COMPARISONS, "and", "or", "not")


def along(root: Node, axis: int, partials: Partials) -> Node:
    """∂root/∂x[axis], away from the places where it jumps."""
    return chained(root, lambda leaf: _of_leaf(leaf, axis), partials)


def chained(root: Node, of_leaf: Callable[[Node], Node], partials: Partials) -> Node:
    """The derivative of the root, from those of the leaves."""
    slopes: dict[Node, Node] = {}
    for node in graph.walk([root]):
        inner = [slopes[arg] for arg in node.args]
        if not node.args:
            slopes[node] = of_leaf(node)
        elif node.op in _CONDITIONS or all(slope is ZERO for slope in inner):
            slopes[node] = ZERO
        elif node.op == "where":
            slopes[node] = graph.apply("where", node.args[0], *inner[1:])
        elif node.op in ("add", "complex"):
            slopes[node] = graph.apply(node.op, *inner)
        else:
            slopes[node] = graph.total(
                graph.multiply(_partial(node, i, partials), slope) for i, slope in enumerate(inner) if slope is not ZERO
            )
    return slopes[root]


def _partial(node: Node, argument: int, partials: Partials) -> Node:
    if node.op == "mul":
        return node.args[1 - argument]
    if node.op == "hypot":  # zero at the origin, from which Newton's method often starts
        return graph.apply("div", node.args[argument], graph.add(node, graph.number(1e-300)))
    rule = partials(node.op, argument)
    return graph.rewritten([rule], graph.TEST, lambda part, _: None if part.args else node.args[part.data[0]])[0]


def _of_leaf(node: Node, axis: int) -> Node:
    if node.op == "x":
        return ONE if node.data[0] == axis else ZERO
    if node.op == "radius":
        return ONE if axis == 0 else ZERO
    if node.op == "sample":
        return graph.leaf(node.op, (node.data[0], tuple(sorted((*node.data[1], axis)))))
    if node.op in ("state", "test"):
        return graph.leaf(node.op, (node.data[0], *sorted((*node.data[1:], axis))))
    if node.op == "normal":
        raise InputError("derivatives of the normal are not supported; write the curvature as data")
    return ZERO
