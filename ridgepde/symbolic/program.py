"""Array-valued expressions of the position, the normal and the state, evaluated with NumPy."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.symbolic import complex_arithmetic, graph, intervals, storage, switches
from ridgepde.symbolic.graph import Node
from ridgepde.symbolic.samples import Sample

Sampler = Callable[[Sample, Floats, tuple[int, ...]], Floats]

CHUNK = 32_768  # points at a time, so that intermediate values stay small
_CONTINUOUS = frozenset({"x", "add", "mul", "sin", "cos", "exp", "sinh", "cosh"})


@dataclass(frozen=True)
class Switch:
    """A level set across which a program jumps or kinks. Equal sets are equal, whatever `is_jump` says."""

    identity: Any = field(repr=False)
    level: Program = field(compare=False)
    # Also true of a kink inside a comparison, whose jump stays hidden until the kink is resolved.
    is_jump: bool = field(compare=False)
    _plane: tuple[tuple[float, ...], float] | None = field(compare=False)

    @property
    def plane(self) -> tuple[Floats, float] | None:
        """(unit normal, offset), if the level is normal·x − offset."""
        return None if self._plane is None else (np.array(self._plane[0]), self._plane[1])


@dataclass(frozen=True, repr=False)
class Program:
    """An array of scalar expressions, in row-major order. Equal structure means equal programs."""

    nodes: tuple[Node, ...]
    shape: tuple[int, ...] = ()

    @classmethod
    def of(cls, array: Any) -> Program:
        """The program that is this constant."""
        values = np.asarray(array, dtype=float)
        return cls(tuple(map(graph.number, values.ravel().tolist())), values.shape)

    def __repr__(self) -> str:
        return f"Program(shape={self.shape})" if self.constant is None else f"Program.of({self.constant.tolist()})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.nodes, self.shape)

    def __getitem__(self, index: Any) -> Program:
        chosen = np.arange(len(self.nodes)).reshape(self.shape)[index]
        return Program(tuple(self.nodes[i] for i in np.ravel(chosen)), np.shape(chosen))

    def reshaped(self, shape: tuple[int, ...]) -> Program:
        assert prod(shape) == len(self.nodes)
        return Program(self.nodes, shape)

    @cached_property
    def is_complex(self) -> bool:
        return any(node.op == "complex" for node in self.nodes)

    @property
    def real_nodes(self) -> tuple[Node, ...]:
        """Its entries, or the parts of complex ones."""
        return self.paired().nodes if self.is_complex else self.nodes

    def paired(self) -> Program:
        """Real, with each row's real part followed by its imaginary part. A scalar is one row."""
        rows, *rest = self.shape or (1,)
        parts = np.array([complex_arithmetic.parts(node) for node in self.nodes], object).reshape(rows, -1, 2)
        return Program(tuple(parts.swapaxes(1, 2).flat), (2 * rows, *rest))

    @cached_property
    def uses(self) -> int:
        """The union of the bits in `graph` that its nodes use."""
        bits = 0
        for node in self.nodes:
            bits |= node.uses
        return bits

    @cached_property
    def constant(self) -> Floats | None:
        """Its value, or None if it varies."""
        if self.uses:
            return None
        numbers = [complex_arithmetic.value_of(node) if node.args else node.data for node in self.nodes]
        values = np.array(numbers).reshape(self.shape)
        values.flags.writeable = False
        return values

    @cached_property
    def is_zero(self) -> bool:
        return all(node is graph.ZERO for node in self.nodes)

    @cached_property
    def state_order(self) -> int:
        """The highest derivative of the state that it uses, or -1."""
        return max((len(data) - 1 for data in self._leaves("state")), default=-1)

    def polynomial_degree(self, of_state: int) -> float:
        """In the position, at a state of that degree. It is infinite unless the program is a polynomial in both."""
        degrees: dict[graph.Node, float] = {}
        for node in graph.walk(self.nodes):
            args = [degrees[arg] for arg in node.args]
            if node.op == "state":
                degrees[node] = of_state + 1 - len(node.data)
            elif node.op in ("number", "time", "x", "radius"):
                degrees[node] = node.op in ("x", "radius")
            elif node.op == "add" or (args and not any(args)):
                degrees[node] = max(args)
            elif node.op == "mul" or (node.op == "div" and not args[1]):
                degrees[node] = sum(args)
            elif node.op == "pow" and node.args[1].op == "number" and node.args[1].data in range(1, 10):
                degrees[node] = args[0] * node.args[1].data
            else:
                degrees[node] = np.inf
        return max((degrees[node] for node in self.nodes), default=0)

    @cached_property
    def state_components(self) -> set[int]:
        return {data[0] for data in self._leaves("state")}

    @cached_property
    def samples(self) -> tuple[Sample, ...]:
        return tuple(dict.fromkeys(sample for sample, _ in self._leaves("sample")))

    @cached_property
    def differentiated_samples(self) -> tuple[Sample, ...]:
        """The samples for whose derivatives it calls `sampler`."""
        return tuple(dict.fromkeys(s for s, axes in self._leaves("sample") if axes and not s.differentiable))

    @cached_property
    def differentiates_field(self) -> bool:
        return any(axes and sample.is_field for sample, axes in self._leaves("sample"))

    @property
    def time(self) -> float | None:
        """The time at which it stands, if it depends on that."""
        return next(iter(self._leaves("time")), None)

    def at(self, time: float) -> Program:
        """At another time. It still counts as varying, so it keeps its structure."""
        return self._with_time(graph.leaf("time", float(time)))

    def fixed_at(self, time: float) -> Program:
        """With that number for the time."""
        return self._with_time(graph.number(time))

    def _with_time(self, time: Node) -> Program:
        if not self.uses & graph.TIME:
            return self
        nodes = graph.rewritten(self.nodes, graph.TIME, lambda node, _: None if node.args else time)
        return Program(tuple(nodes), self.shape)

    def _leaves(self, op: str) -> list[Any]:
        return [node.data for node in graph.walk(self.nodes, graph.LEAVES[op]) if node.op == op]

    def __call__(
        self,
        x: Floats,
        normal: Floats | None = None,
        state: Sequence[Floats] | None = None,
        sampler: Sampler | None = None,
    ) -> Floats:
        """Values (n, *shape) at `x` (n, d). `state` is u (n, c), ∇u (n, c, d), ∇∇u (n, c, d, d), as far as needed."""
        count = len(x)
        if self.constant is not None:
            return np.broadcast_to(self.constant, (count, *self.shape))
        start, leaves, steps, outputs = self._schedule
        result = np.empty((count, len(outputs)), complex if self.is_complex else float)
        with np.errstate(all="ignore"):
            for first in range(0, count, CHUNK):
                rows = slice(first, first + CHUNK)
                values = start.copy()
                for slot, node in leaves:
                    values[slot] = _read(node, rows, x, normal, state, sampler)
                for slot, function, arguments, spent in steps:
                    values[slot] = function(*map(values.__getitem__, arguments))
                    for i in spent:
                        values[i] = None
                for column, slot in enumerate(outputs):
                    result[rows, column] = values[slot]
        return result.reshape(count, *self.shape)

    @cached_property
    def _schedule(self) -> tuple[list[Any], list[tuple[int, Node]], list[Any], list[int]]:
        """A slot for each node: the numbers, the leaves to read, the steps with the slots they free, the outputs."""
        order = graph.walk(self.nodes)
        slots = {node: slot for slot, node in enumerate(order)}
        last_use: dict[Node, Node | None] = {arg: node for node in order for arg in node.args}
        last_use.update(dict.fromkeys(self.nodes))
        steps = [
            (
                slots[node],
                graph.OPERATIONS[node.op][1],
                [slots[arg] for arg in node.args],
                [slots[arg] for arg in node.args if last_use[arg] is node],
            )
            for node in order
            if node.args
        ]
        start = [node.data if node.op == "number" else None for node in order]
        leaves = [(slots[node], node) for node in order if node.uses and not node.args]
        return start, leaves, steps, [slots[node] for node in self.nodes]

    def switches(self) -> list[Switch]:
        """The innermost comparisons, abs, min and max: those whose level contains no other."""
        return [
            Switch(level.identity, Program((level.node,)), is_jump, level.plane)
            for level, is_jump in switches.innermost(self.nodes)
        ]

    @cached_property
    def between_switches(self) -> Program:
        """The branches of its comparisons, without those, for a search that has no need to find their levels."""
        nodes = graph.rewritten(
            self.nodes, graph.SWITCH, lambda node, args: graph.add(*args[1:]) if node.op == "where" else None
        )
        return Program(tuple(nodes), self.shape)

    @cached_property
    def jumps_with_state(self) -> bool:
        return any(node.op in graph.COMPARISONS and node.uses & graph.STATE for node in graph.walk(self.nodes))

    def on_side(self, sides: Mapping[Switch, bool | None]) -> Program:
        """The program where each switch's level is positive (True), negative (False) or zero (None)."""
        if not self.uses & graph.SWITCH:
            return self
        signs = {switch.identity: 0 if side is None else 1 if side else -1 for switch, side in sides.items()}
        return Program(tuple(switches.resolved(self.nodes, signs)), self.shape)

    @cached_property
    def is_continuous(self) -> bool:
        """Whether its operations alone show it to be a continuous function of the position."""
        return all(node.op in _CONTINUOUS for node in graph.walk(self.nodes, ~0))

    @cached_property
    def localising(self) -> Program:
        nodes = intervals.localising(self.nodes)
        return Program(tuple(nodes), (len(nodes),))

    @property
    def can_hide_features(self) -> bool:
        """Whether a part of it may vary faster than any set of points shows."""
        return bool(self.localising.nodes)

    @property
    def may_be_rough(self) -> bool:
        """Whether it can hide features, or calls a function of which nothing is known."""
        return self.can_hide_features or bool(self.samples)

    @cached_property
    def localising_in_state(self) -> Program:
        """The parts that may peak or step in u or ∇u."""
        nodes = intervals.localising(self.nodes, with_state=True)
        return Program(tuple(nodes), (len(nodes),))

    def to_json(self, sample_index: Callable[[Sample], int]) -> dict[str, Any]:
        return {"shape": list(self.shape), **storage.encoded(self.nodes, sample_index)}

    @classmethod
    def from_json(cls, data: Any, samples: Sequence[Sample] = ()) -> Program:
        """The inverse of `to_json`. Anything else raises InputError."""
        return cls(*storage.decoded(data, samples))


def _read(
    node: Node, rows: slice, x: Floats, normal: Floats | None, state: Sequence[Floats] | None, sampler: Sampler | None
) -> Floats:
    if node.op == "x":
        return x[rows, node.data[0]]
    if node.op == "time":
        return np.full(1, node.data)
    if node.op == "radius":
        return x[rows, 0] + node.data
    if node.op == "normal" and normal is not None:
        return normal[rows, node.data]
    if node.op == "state" and state is not None:
        return state[len(node.data) - 1][rows, *node.data]
    if node.op == "sample":
        sample, axes = node.data
        if not axes and not sample.is_field:
            return sample(x[rows])
        if sample.differentiable:
            return sample.derivative(x[rows], axes, None if normal is None else normal[rows])
        if sampler is not None:
            return sampler(sample, x[rows], axes)
    raise TypeError(f"this program needs the argument {'sampler' if node.op == 'sample' else node.op!r}")
