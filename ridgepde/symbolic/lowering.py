"""UFL to programs. UFL differentiates and expands tensor algebra; what is left is taken apart by component."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import product
from typing import Any

import ufl
from ufl import classes
from ufl.algorithms.apply_algebra_lowering import apply_algebra_lowering
from ufl.algorithms.apply_derivatives import apply_derivatives
from ufl.corealg.map_dag import map_expr_dag
from ufl.corealg.traversal import unique_pre_traversal

from ridgepde.errors import InputError, Key
from ridgepde.mesh.ufl_element import NominalElement
from ridgepde.symbolic import chain, complex_arithmetic, graph
from ridgepde.symbolic.graph import Node
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.samples import Sample
from ridgepde.symbolic.terminals import Alias, Radius, Rate, Sampled, Time

Index = tuple[int, ...]

RECURSION_LIMIT = 20_000  # UFL recurses several frames for each level, and derivatives deepen an expression

_OPERATIONS = {
    "Sum": "add",
    "Product": "mul",
    "Division": "div",
    "Power": "pow",
    "MinValue": "min",
    "MaxValue": "max",
    "Ln": "log",
    "AndCondition": "and",
    "OrCondition": "or",
    "NotCondition": "not",
    "_Tanh": "tanh",
    "Real": "real",
    "Imag": "imag",
    "Conj": "conj",
    **{name.capitalize(): name for name in graph.OPERATIONS if hasattr(classes, name.capitalize())},
}
del _OPERATIONS["Div"]  # the divergence
_COMPARISONS = {"GT": ("gt", 1), "LT": ("gt", -1), "GE": ("ge", 1), "LE": ("ge", -1), "EQ": ("eq", 1), "NE": ("eq", 1)}


class ComplexData(InputError):
    """Complex data have met a real unknown. A stationary problem then starts again with a complex one."""

    def __init__(self, name: str = "a term of the form", key: Key = ()) -> None:
        super().__init__(f"{name} is complex, and the problem is real; take its real, imag or abs", key)
        self.name = name

    def refused(self, section: str) -> InputError:
        """For a problem that is no stationary one."""
        return InputError(
            f"{self.name} is complex, and a problem with {section} takes real data only; complex ones are for the "
            "steady response at one frequency",
            self.key,
        )


class _Tanh(classes.MathFunction):
    """tanh with a derivative that stays finite. UFL's own is a ratio of cosh, which is NaN beyond 710."""

    def __init__(self, argument: Any) -> None:
        super().__init__("tanh", argument)

    def _ufl_expr_reconstruct_(self, argument: Any) -> Any:
        return _Tanh(argument)

    def derivative(self) -> Any:
        return 1 - self**2


@contextmanager
def deep_recursion() -> Iterator[None]:
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, RECURSION_LIMIT))
    try:
        yield
    except RecursionError:
        raise InputError("an expression is nested too deeply to differentiate; simplify it") from None
    finally:
        sys.setrecursionlimit(before)


def expanded(expression: Any) -> Any:
    """The expression in index notation, with derivatives of terminals only."""
    kinds = {type(node) for node in unique_pre_traversal(expression)}
    if classes.Tanh in kinds:
        expression = map_expr_dag(_with_safe_tanh, expression, compress=False)
    if classes.Abs in kinds:
        expression = map_expr_dag(_with_safe_moduli, expression, compress=False)
    with deep_recursion():
        if any(
            issubclass(kind, classes.CompoundTensorOperator | classes.CompoundDerivative)
            for kind in kinds - {classes.Grad}
        ):
            expression = apply_algebra_lowering(expression)
        return apply_derivatives(expression)


def _with_safe_tanh(node: Any, *operands: Any) -> Any:
    if isinstance(node, classes.Tanh):
        return _Tanh(*operands)
    return _rebuilt(node, operands)


def _with_safe_moduli(node: Any, *operands: Any) -> Any:
    """Under a derivative, since UFL's of abs holds for real values alone. For those, the conditional drops out."""

    def modulus(node: Any, *operands: Any) -> Any:
        if not isinstance(node, classes.Abs) or node.ufl_shape or node.ufl_free_indices:
            return _rebuilt(node, operands)
        real, imaginary = ufl.real(operands[0]), ufl.imag(operands[0])
        return ufl.conditional(ufl.eq(imaginary, 0), abs(real), ufl.sqrt(real**2 + imaginary**2))

    if isinstance(node, classes.Derivative):
        operands = map_expr_dag(modulus, operands[0], compress=False), *operands[1:]
    return _rebuilt(node, operands)


def _rebuilt(node: Any, operands: tuple[Any, ...]) -> Any:
    same = all(new is old for new, old in zip(operands, node.ufl_operands, strict=True))
    return node if same else node._ufl_expr_reconstruct_(*operands)


@cache
def indices(shape: Index) -> tuple[Index, ...]:
    return tuple(product(*map(range, shape)))


class Lowering:
    """Lowers expressions in which `unknown` is the state, and remembers their common parts.

    Component k of an unknown that `is_complex` has its real part in the state's 2k, and its imaginary part in 2k + 1.
    """

    def __init__(self, dimension: int, unknown: Any = None, is_complex: bool = False) -> None:
        self.dimension, self.unknown, self.is_complex = dimension, unknown, is_complex
        self.time = 0.0  # at which its programs stand
        # Keyed by id, since comparing UFL expressions is slow. The entries keep their expressions alive.
        self._nodes: dict[tuple[Any, ...], tuple[Node, Any]] = {}
        self._expansions: dict[int, tuple[Any, Any]] = {}
        self._slopes: dict[tuple[Node, int], Node] = {}

    def __call__(self, expression: Any) -> Program:
        expression = ufl.as_ufl(expression)
        shape = () if isinstance(expression, classes.Condition) else expression.ufl_shape
        with deep_recursion():
            return Program(tuple(self._node(expression, index, {}) for index in indices(shape)), shape)

    def in_rows(self, program: Program, shape: Index) -> Program:
        """A program with a row for each component of the unknown, as a real one with a row for each of the state's."""
        if self.is_complex:
            return program.reshaped((shape[0] // 2, *shape[1:])).paired()
        if program.is_complex:
            raise ComplexData
        return program.reshaped(shape)

    def derivative(self, node: Node, axes: Index) -> Node:
        for axis in axes:
            if (node, axis) not in self._slopes:
                self._slopes[node, axis] = chain.along(node, axis, _partial)
            node = self._slopes[node, axis]
        return node

    def _node(self, expression: Any, index: Index, free: dict[int, int]) -> Node:
        """The component `index`, with the values of the free indices by their count."""
        key = (id(expression), index, *[free[count] for count in expression.ufl_free_indices])
        if key not in self._nodes:
            self._nodes[key] = self._lowered(expression, index, free), expression
        return self._nodes[key][0]

    def _lowered(self, expression: Any, index: Index, free: dict[int, int]) -> Node:
        kind, operands = type(expression).__name__, expression.ufl_operands
        if not operands:
            return self._terminal(expression, index)
        if kind in _OPERATIONS:
            return complex_arithmetic.apply(_OPERATIONS[kind], *[self._node(each, index, free) for each in operands])
        if kind == "Indexed":
            chosen = [int(i) if isinstance(i, classes.FixedIndex) else free[i.count()] for i in operands[1].indices()]
            return self._node(operands[0], tuple(chosen), free)
        if kind == "ComponentTensor":
            bound = {i.count(): value for i, value in zip(operands[1].indices(), index, strict=True)}
            return self._node(operands[0], (), free | bound)
        if kind == "IndexSum":
            count = expression.index().count()
            return complex_arithmetic.total(
                [self._node(operands[0], index, free | {count: i}) for i in range(expression.dimension())]
            )
        if kind == "ListTensor":
            return self._node(operands[index[0]], index[1:], free)
        if kind == "Conditional":
            branches = [self._node(branch, index, free) for branch in operands[1:]]
            return complex_arithmetic.apply("where", self._node(operands[0], (), free), *branches)
        if kind in _COMPARISONS:
            op, sign = _COMPARISONS[kind]
            left, right = [self._node(operand, (), free) for operand in operands[::sign]]
            if "complex" in (left.op, right.op):
                raise complex_arithmetic.not_for_complex("a comparison")
            holds = graph.apply(op, graph.subtract(left, right))
            return graph.apply("not", holds) if kind == "NE" else holds
        if kind == "Variable":
            return self._node(operands[0], index, free)
        if kind == "Grad":
            return self.derivative(self._node(operands[0], index[:-1], free), index[-1:])
        if kind == "Div":
            terms = [self.derivative(self._node(operands[0], (*index, i), free), (i,)) for i in range(self.dimension)]
            return complex_arithmetic.total(terms)
        if isinstance(expression, classes.Derivative | classes.CompoundTensorOperator):
            if id(expression) not in self._expansions:
                self._expansions[id(expression)] = expanded(expression), expression
            simpler = self._expansions[id(expression)][0]
            if type(simpler) is not type(expression):
                return self._node(simpler, index, free)
        raise _unsupported(expression)

    def _terminal(self, terminal: Any, index: Index) -> Node:
        if isinstance(terminal, classes.Zero):
            return graph.ZERO
        if isinstance(terminal, classes.RealValue):
            return graph.number(terminal.value())
        if isinstance(terminal, classes.ComplexValue):
            return complex_arithmetic.number(terminal.value())
        if isinstance(terminal, classes.Identity):
            return graph.number(index[0] == index[1])
        if isinstance(terminal, classes.PermutationSymbol):
            return graph.number(terminal[index])
        if isinstance(terminal, classes.SpatialCoordinate | classes.FacetNormal):
            if terminal.ufl_shape != (self.dimension,):
                raise InputError(
                    f"an expression is written for {terminal.ufl_shape[0]}D, on a {self.dimension}D domain"
                )
            if isinstance(terminal, classes.FacetNormal):
                return graph.leaf("normal", index[0])
            return graph.leaf("x", (index[0], self.dimension))
        if type(terminal) is type(self.unknown) and terminal == self.unknown:
            if self.is_complex:
                return complex_arithmetic.pair(*(graph.leaf("state", (2 * sum(index) + part,)) for part in (0, 1)))
            return graph.leaf("state", index or (0,))
        if isinstance(terminal, classes.Argument) and terminal.number() == 0:
            return graph.leaf("test", index or (0,))
        if isinstance(terminal, Radius):
            return graph.leaf("radius", terminal.offset)
        if isinstance(terminal, Time):
            return graph.leaf("time", self.time)
        if isinstance(terminal, Rate):
            if terminal.function is self.unknown:
                raise InputError(f"{terminal} is a derivative in time, which only a dx term given to evolve may have")
            return by_time(Program((self._node(terminal.function, index, {}),)), terminal.order).nodes[0]
        if isinstance(terminal, Sampled):
            function = getattr(terminal.function, "_as_data", terminal.function)
            return graph.leaf("sample", (Sample(function, terminal.ufl_shape, index, terminal.key), ()))
        if isinstance(terminal, Alias):
            if terminal.expression is None:
                raise InputError(f"the Function {terminal} has no value; give it one with Function(V, data) or assign")
            return self._node(terminal.expression, index, {})
        if isinstance(terminal, classes.Constant) and hasattr(terminal, "value"):
            return complex_arithmetic.number(terminal.value[index])
        raise _unsupported(terminal)


def by_state(node: Node, index: Index) -> Node:
    """The derivative by one entry of u or ∇u, given as (component, *axes)."""
    entry = graph.leaf("state", index)
    return chain.chained(node, lambda leaf: graph.ONE if leaf is entry else graph.ZERO, _partial)


def along_test(node: Node) -> Node:
    """The derivative by the state, in the direction of the test function."""
    return chain.chained(
        node, lambda leaf: graph.leaf("test", leaf.data) if leaf.op == "state" else graph.ZERO, _partial
    )


def by_time(program: Program, order: int) -> Program:
    """The derivative of that order by t, away from the times at which it jumps."""

    def of_leaf(leaf: Node) -> Node:
        return graph.ONE if leaf.op == "time" else graph.ZERO

    for _ in range(order):
        program = Program(tuple(chain.chained(node, of_leaf, _partial) for node in program.nodes), program.shape)
    return program


@cache
def _partial(op: str, argument: int) -> Node:
    """UFL's derivative of an operation by one argument, with the components of a test function as the arguments."""
    pair = NominalElement(2, (2,), 2)
    symbols = ufl.TestFunction(ufl.FunctionSpace(ufl.Mesh(pair), pair))
    arguments = [ufl.variable(symbols[i]) for i in range(graph.OPERATIONS[op][0])]
    kind = next(name for name, meaning in _OPERATIONS.items() if meaning == op and name != "_Tanh")
    return Lowering(2)(ufl.diff(getattr(classes, kind)(*arguments), arguments[argument])).nodes[0]


def _unsupported(expression: Any) -> InputError:
    remedy = "write it with the position, the normal and elementary functions, or pass a function of points"
    if isinstance(expression, classes.Coefficient | classes.Constant):
        remedy = "use ridgepde's Function or Constant, which hold values"
    elif isinstance(expression, classes.GeometricQuantity):
        remedy = "the solution does not live on the mesh's cells, so drop terms that stabilise or penalise by cell"
    return InputError(f"UFL's {type(expression).__name__}, in {expression!s:.80}, is not supported: {remedy}")
