"""From a flux, a source or a load in UFL to the linear or linearised operators of the law."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import ufl

from ridgepde.arrays import Floats
from ridgepde.law.conservation import Material, Operator
from ridgepde.symbolic import graph
from ridgepde.symbolic.graph import ONE, ZERO, Node
from ridgepde.symbolic.lowering import Lowering, along_test, indices
from ridgepde.symbolic.program import Program


def components(lowering: Lowering) -> int:
    """Of the state, in which a complex one of the unknown is two."""
    return (lowering.unknown.ufl_shape or (1,))[0] * (1 + lowering.is_complex)


def operator(lowering: Lowering, expression: Any, shape: tuple[int, ...]) -> Operator:
    """The expression, reshaped to `shape`, by its coefficients of the state."""
    nodes = lowering.in_rows(lowering(expression), shape).nodes
    kind, parts = "state", graph.affine_parts(nodes, graph.STATE)
    if parts is None:
        if lowering.is_complex:  # by each part, since |u| and its like have no complex derivative
            slopes = tuple(map(along_test, nodes))
        else:
            direction = ufl.TestFunction(lowering.unknown.ufl_function_space())
            slopes = lowering(ufl.derivative(expression, lowering.unknown, direction)).nodes
        kind, parts = "test", graph.affine_parts(slopes, graph.TEST)
        assert parts is not None
        for node, part in zip(nodes, parts, strict=True):
            along = [graph.multiply(slope, graph.leaf("state", by.data)) for by, slope in part.items() if by is not ONE]
            part[ONE] = graph.subtract(node, graph.total(along))
    tables = [{by.data: slope for by, slope in part.items() if by.op == kind} for part in parts]

    def coefficients(order: int) -> Program:
        inner = (components(lowering), *[lowering.dimension] * order)
        entries = [_coefficient(table, index) for table in tables for index in indices(inner)]
        return Program(tuple(entries), (*shape, *inner))

    return Operator(Program(tuple(part.get(ONE, ZERO) for part in parts), shape), *map(coefficients, range(3)))


def _coefficient(table: Mapping[tuple[int, ...], Node], index: tuple[int, ...]) -> Node:
    if len(index) == 3 and index[1] != index[2]:  # the two mixed derivatives share their coefficient
        return graph.scaled(0.5, table.get((index[0], *sorted(index[1:])), ZERO))
    return table.get(index, ZERO)


def divergence(flux: Any) -> Any:
    """∇·F, which is zero for a flux so constant that UFL cannot tell its dimension."""
    return ufl.zero(*flux.ufl_shape[:-1]) if ufl.checks.is_cellwise_constant(flux) else ufl.div(flux)


def material(lowering: Lowering, flux: Any, source: Any, residual: Any, outputs: Mapping[str, Any]) -> Material:
    """From F, S and −∇·F − S in UFL, with the unknown's own shape."""
    count, dimension = components(lowering), lowering.dimension
    named = [(name, lowering(expression)) for name, expression in outputs.items() if name != "flux"]
    return Material(
        operator(lowering, flux, (count, dimension)),
        operator(lowering, source, (count,)),
        operator(lowering, residual, (count,)),
        (("flux", lowering.in_rows(lowering(outputs.get("flux", flux)), (count, dimension))), *named),
        is_complex=lowering.is_complex,
    )


def capacity(lowering: Lowering, expression: Any) -> Program:
    """(c, c), from a scalar or a matrix in UFL."""
    count, expression = components(lowering), ufl.as_ufl(expression)
    matrix = expression if expression.ufl_shape or count == 1 else expression * ufl.Identity(count)
    return lowering(matrix).reshaped((count, count))


def frozen(flux: Operator) -> Operator:
    """Kačanov's: its factors follow the state, but the tangent leaves out how they change with u."""
    count = flux.value.shape[-1]
    u = [graph.leaf("state", (component,)) for component in range(count)]
    terms = [
        graph.total(map(graph.multiply, flux.value.nodes[k : k + count], u))
        for k in range(0, len(flux.value.nodes), count)
    ]
    constant = combined(flux.constant, Program(tuple(terms), flux.constant.shape))
    return Operator(constant, Program((ZERO,) * len(flux.value.nodes), flux.value.shape), flux.gradient, flux.hessian)


def scaled_rows(factors: Floats, program: Program) -> Program:
    """Each entry along its first axis times its own number."""
    pairs = zip(factors.repeat(len(program.nodes) // len(factors)).tolist(), program.nodes, strict=True)
    return Program(tuple(graph.scaled(factor, node) for factor, node in pairs), program.shape)


def shifted(base: Operator, addend: Program, sign: int = 1) -> Operator:
    """The operator plus or minus a program that does not use the state."""
    return Operator(combined(base.constant, addend, sign), base.value, base.gradient, base.hessian)


def combined(first: Program, second: Program, sign: int = 1) -> Program:
    """first + sign·second."""
    pairs = zip(first.nodes, second.nodes, strict=True)
    return Program(tuple(graph.add(a, graph.scaled(sign, b)) for a, b in pairs), first.shape)


def times(factor: Program, vector: Program) -> Program:
    """A scalar or a matrix times a vector."""
    if not factor.shape:
        return Program(tuple(graph.multiply(factor.nodes[0], node) for node in vector.nodes), vector.shape)
    rows = (factor[row].nodes for row in range(factor.shape[0]))
    return Program(tuple(graph.total(map(graph.multiply, row, vector.nodes)) for row in rows), vector.shape)


def at_state(lowering: Lowering, expression: Any, state: Any) -> Program:
    """The expression with the UFL expression `state` in place of the unknown."""
    program, values = lowering(expression), lowering.in_rows(lowering(state), (components(lowering),)).nodes

    def rule(node: Node, _: list[Node]) -> Node | None:
        return lowering.derivative(values[node.data[0]], node.data[1:]) if node.op == "state" else None

    return Program(tuple(graph.rewritten(program.nodes, graph.STATE, rule)), program.shape)
