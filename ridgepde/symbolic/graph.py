"""Scalar expressions as a graph in which equal expressions are one object, simplified as they are built."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any
from weakref import WeakValueDictionary

import numpy as np


def _erf(values: Any) -> Any:
    from scipy.special import erf

    return erf(values)


def _complex(real: Any, imaginary: Any) -> Any:
    values = np.empty(np.broadcast(real, imaginary).shape, complex)
    values.real, values.imag = real, imaginary
    return values


# Name: (number of arguments, function). A comparison holds one level, which it compares with zero.
OPERATIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "add": (2, np.add),
    "mul": (2, np.multiply),
    "div": (2, np.divide),
    "pow": (2, np.power),
    "min": (2, np.minimum),
    "max": (2, np.maximum),
    "atan2": (2, np.arctan2),
    "and": (2, np.logical_and),
    "or": (2, np.logical_or),
    "not": (1, np.logical_not),
    "gt": (1, lambda level: np.greater(level, 0)),
    "ge": (1, lambda level: np.greater_equal(level, 0)),
    "eq": (1, lambda level: np.equal(level, 0)),
    "where": (3, np.where),
    "erf": (1, _erf),
    **{
        name: (1, getattr(np, name))
        for name in ("abs", "sqrt", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")
    },
}
COMPARISONS = ("gt", "ge", "eq")
SWITCHES = (*COMPARISONS, "abs", "min", "max")

# Bits of Node.uses. TEST is a test function, or the direction of a derivative by the state.
X, NORMAL, SAMPLE, STATE, TEST, SWITCH, RADIUS, TIME = 1, 2, 4, 8, 16, 32, 64, 128

# The data of a leaf: a number; (axis, dimension); an axis; (sample, axes); (component, *axes); (component, *axes).
LEAVES = {"number": 0, "x": X, "normal": NORMAL, "sample": SAMPLE, "state": STATE, "test": TEST}
_CODES = {name: code for code, name in enumerate((*LEAVES, *OPERATIONS, "radius", "time"))}
LEAVES["radius"] = X | RADIUS  # of a body of revolution: x plus its data
LEAVES["time"] = TIME  # its data is the time at which the expression stands
# The modulus of a complex value, and that value from its parts: see `complex_arithmetic`.
OPERATIONS |= {"hypot": (2, np.hypot), "complex": (2, _complex)}
_CODES |= {"hypot": -2, "complex": -3}


class Node:
    """Made by `number`, `leaf` and `apply`, and compared by identity."""

    __slots__ = ("__weakref__", "args", "data", "op", "rank", "uses")

    def __init__(self, op: str, args: tuple[Node, ...], data: Any) -> None:
        self.op, self.args, self.data = op, args, data
        self.uses: int = LEAVES.get(op, SWITCH if op in SWITCHES else 0)
        # Orders operands alike in every process, so that all ranks round alike.
        rank = hash((_CODES[op], data[1] if op == "sample" else data if data is not None and data == data else 0))
        for arg in args:
            self.uses |= arg.uses
            rank = hash((rank, arg.rank))
        self.rank: int = rank

    def __reduce__(self) -> tuple[Any, ...]:
        return _intern, (self.op, self.args, self.data)


_NODES: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def _intern(op: str, args: tuple[Node, ...], data: Any = None) -> Node:
    # A node keeps its arguments alive, so their ids stay theirs for as long as the entry lasts.
    key = (op, *map(id, args)) if args else (op, data if data == data else "nan")
    node = _NODES.get(key)
    if node is None:
        node = _NODES[key] = Node(op, args, data)
    return node


def number(value: Any) -> Node:
    return _intern("number", (), float(value) + 0.0)


def leaf(op: str, data: Any) -> Node:
    return _intern(op, (), data)


ZERO, ONE, MINUS_ONE = number(0), number(1), number(-1)


def _factored(node: Node) -> tuple[float, Node]:
    """The node as a number times the rest."""
    if node.op == "number":
        return node.data, ONE
    if node.op == "mul" and node.args[0].op == "number":
        return node.args[0].data, node.args[1]
    return 1.0, node


def _commuting(op: str, a: Node, b: Node) -> Node:
    return _intern(op, (a, b) if a.rank <= b.rank else (b, a))


def _is_masked(node: Node) -> bool:
    return node.op == "where" and (node.args[1] is ZERO or node.args[2] is ZERO)


def _in_branches(node: Node, function: Callable[[Node], Node]) -> Node:
    condition, *branches = node.args
    return apply("where", condition, *map(function, branches))


def scaled(factor: float, node: Node) -> Node:
    if factor == 1:
        return node
    if factor == 0 or node is ZERO:
        return ZERO
    inner, rest = _factored(node)
    if rest is ONE:
        return number(factor * inner)
    if _is_masked(rest):
        return _in_branches(rest, lambda branch: scaled(factor * inner, branch))
    return rest if factor * inner == 1 else _intern("mul", (number(factor * inner), rest))


def add(a: Node, b: Node) -> Node:
    if a is ZERO or b is ZERO:
        return b if a is ZERO else a
    (p, rest_a), (q, rest_b) = _factored(a), _factored(b)
    if rest_a is rest_b:
        return scaled(p + q, rest_a)
    if _is_masked(a) and b.op == "number":
        return _in_branches(a, lambda branch: add(branch, b))
    if _is_masked(b) and (a.op == "number" or (_is_masked(a) and a.args[0] is b.args[0])):
        on_true, on_false = (a, a) if a.op == "number" else a.args[1:]
        return apply("where", b.args[0], add(on_true, b.args[1]), add(on_false, b.args[2]))
    return _commuting("add", a, b)


def subtract(a: Node, b: Node) -> Node:
    return add(a, scaled(-1, b))


def multiply(a: Node, b: Node) -> Node:
    if a is ZERO or b is ZERO:
        return ZERO
    (p, rest_a), (q, rest_b) = _factored(a), _factored(b)
    if rest_a is ONE or rest_b is ONE:
        return scaled(p * q, rest_b if rest_a is ONE else rest_a)
    # The chain rule multiplies the zero slope of a branch by a factor that may be infinite there.
    if _is_masked(a):
        return _in_branches(a, lambda branch: multiply(branch, b))
    if _is_masked(b):
        return _in_branches(b, lambda branch: multiply(a, branch))
    return scaled(p * q, _commuting("mul", rest_a, rest_b))


def total(nodes: Iterable[Node]) -> Node:
    return reduce(add, nodes, ZERO)


def apply(op: str, *args: Node) -> Node:
    """The operation of that name, simplified."""
    if op == "add":
        return add(*args)
    if op == "mul":
        return multiply(*args)
    if op == "complex":
        return args[0] if args[1] is ZERO else _intern(op, args)
    if all(arg.op == "number" for arg in args):
        with np.errstate(all="ignore"):
            return number(OPERATIONS[op][1](*(arg.data for arg in args)))
    first, last = args[0], args[-1]
    if op == "where" and (first.op == "number" or args[1] is last):
        return last if first is ZERO else args[1]
    if op == "div":
        if first is ZERO or last is ONE:
            return first
        if _is_masked(first):
            return _in_branches(first, lambda branch: apply("div", branch, last))
    if op == "pow" and (last is ONE or last is ZERO):
        return first if last is ONE else ONE
    if op == "pow" and first.op == "hypot" and last.op == "number" and last.data % 2 == 0:
        return apply("pow", total(multiply(part, part) for part in first.args), number(last.data / 2))
    if op in ("and", "or") and "number" in (first.op, last.op):
        known, other = (first, last) if first.op == "number" else (last, first)
        return other if (known is ZERO) == (op == "or") else known
    if op in SWITCHES:
        terms, offset = combination(level_of(op, args))
        if not terms:
            return unswitched(op, args, int(offset > 0) - int(offset < 0))
    return _intern(op, args)


def level_of(op: str, args: Sequence[Node]) -> Node:
    """The expression whose sign decides one of the SWITCHES."""
    return subtract(*args) if op in ("min", "max") else args[0]


def unswitched(op: str, args: Sequence[Node], sign: int) -> Node:
    """One of the SWITCHES, where its level has this sign."""
    if op == "abs":
        return scaled(sign, args[0])
    if op in ("min", "max"):
        return args[0] if (sign > 0) == (op == "max") else args[1]
    return number(OPERATIONS[op][1](sign))


def walk(roots: Iterable[Node], using: int | None = None) -> list[Node]:
    """Every node once, after its arguments; with `using`, only those that use one of these bits."""
    done: dict[Node, None] = {}
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        for node in stack[-1][1]:
            if node not in done and (using is None or node.uses & using):
                if node.args:
                    stack.append((node, reversed(node.args)))
                    break
                done[node] = None
        else:
            if (finished := stack.pop()[0]) is not None:
                done[finished] = None
    return list(done)


def rewritten(roots: Sequence[Node], using: int, rule: Callable[[Node, list[Node]], Node | None]) -> list[Node]:
    """Rebuild the nodes that use these bits. `rule(node, new arguments)` gives a replacement, or None."""
    new: dict[Node, Node] = {}
    for node in walk(roots, using):
        args = [new.get(arg, arg) for arg in node.args]
        new[node] = rule(node, args) or (apply(node.op, *args) if args else node)
    return [new.get(root, root) for root in roots]


def combination(root: Node) -> tuple[dict[Node, float], float]:
    """The node as Σ weight·term + offset, where no term is a sum or a multiple."""
    weights, terms, offset = {root: 1.0}, {}, 0.0
    for node in reversed(walk([root])):
        weight = weights.get(node, 0.0)
        if weight == 0:
            continue
        factor, rest = _factored(node)
        parts: Sequence[tuple[Node, float]] = ()
        if rest is ONE:
            offset += weight * factor
        elif rest is not node:
            parts = [(rest, weight * factor)]
        elif node.op == "add":
            parts = [(arg, weight) for arg in node.args]
        elif node.op == "div" and node.args[1].op == "number" and node.args[1] is not ZERO:
            parts = [(node.args[0], weight / node.args[1].data)]
        else:
            terms[node] = weight
        for part, share in parts:
            weights[part] = weights.get(part, 0.0) + share
    return terms, offset


def affine_parts(roots: Sequence[Node], using: int) -> list[dict[Node, Node]] | None:
    """Each root as {leaf: its coefficient, ONE: the rest} over the leaves of this kind; None if one is not affine."""
    parts: dict[Node, dict[Node, Node]] = {}
    for node in walk(roots, using):
        varies = [arg in parts for arg in node.args]
        split = [parts.get(arg) or {ONE: arg} for arg in node.args]
        if not node.args:
            parts[node] = {node: ONE}
        elif node.op == "add":
            a, b = split
            parts[node] = {key: add(a.get(key, ZERO), b.get(key, ZERO)) for key in a | b}
        elif node.op in ("mul", "div") and not varies[1]:
            parts[node] = {key: apply(node.op, part, node.args[1]) for key, part in split[0].items()}
        elif node.op == "mul" and not varies[0]:
            parts[node] = {key: multiply(node.args[0], part) for key, part in split[1].items()}
        elif node.op == "where" and not varies[0]:
            _, a, b = split
            parts[node] = {key: apply("where", node.args[0], a.get(key, ZERO), b.get(key, ZERO)) for key in a | b}
        else:
            return None
    return [parts.get(root) or {ONE: root} for root in roots]
