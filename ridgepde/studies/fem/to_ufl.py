"""Programs as UFL expressions."""

import operator
from typing import Any

import ufl

from ridgepde.symbolic import graph
from ridgepde.symbolic.program import Program

# Those that UFL does not have under the same name. As in a program, a truth is the number 1 or 0.
_OPERATIONS: dict[str, Any] = {
    "add": operator.add,
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": operator.pow,
    "abs": abs,
    "log": ufl.ln,
    "min": ufl.min_value,
    "max": ufl.max_value,
    "and": operator.mul,
    "or": ufl.max_value,
    "not": lambda truth: 1 - truth,
    "gt": lambda level: ufl.conditional(ufl.gt(level, 0), 1.0, 0.0),
    "ge": lambda level: ufl.conditional(ufl.ge(level, 0), 1.0, 0.0),
    "eq": lambda level: ufl.conditional(ufl.eq(level, 0), 1.0, 0.0),
    "where": lambda truth, yes, no: ufl.conditional(ufl.ne(truth, 0), yes, no),
}


def to_ufl(program: Program, x: Any, normal: Any, u: Any) -> Any:
    """The program at the position `x`, with the state `u` (c,)."""
    done: dict[Any, Any] = {}
    for node in graph.walk(program.nodes):
        if node.args:
            done[node] = (_OPERATIONS.get(node.op) or getattr(ufl, node.op))(*(done[arg] for arg in node.args))
        elif node.op == "state":
            done[node] = (ufl.grad(u) if len(node.data) > 1 else u)[node.data]
        elif node.op == "number":
            done[node] = ufl.as_ufl(node.data)
        elif node.op == "radius":
            done[node] = x[0] + node.data
        else:
            done[node] = x[node.data[0]] if node.op == "x" else normal[node.data]
    entries = [done[node] for node in program.nodes]
    for size in reversed(program.shape):
        entries = [ufl.as_tensor(entries[first : first + size]) for first in range(0, len(entries), size)]
    return entries[0]
