"""Functions and expressions at the points of many patches at once, for the residuals of many stages."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.space import PatchSpace, Space
from ridgepde.quadrature.points import Points
from ridgepde.symbolic import graph
from ridgepde.symbolic.graph import Node
from ridgepde.symbolic.program import Program

VARYING = graph.TIME | graph.STATE


@dataclass(frozen=True, eq=False)
class Tabulated:
    """A rule in a patch or on its side."""

    part: PatchSpace
    points: Points

    @cached_property
    def jets(self) -> Floats:
        return self.part.basis.jets(self.points)

    @cached_property
    def values(self) -> Floats:
        return self.part.basis.jets(self.points)[:, :1].copy()


class Table:
    """The values of a space's functions at the points of some rules, and perhaps their gradients."""

    def __init__(self, space: Space, rules: Sequence[Tabulated], has_gradients: bool) -> None:
        self.rules, self.points = rules, Points.joined([rule.points for rule in rules])
        self._width = 1 + has_gradients * space.subdomains.mesh.dimension
        self._functions, self._components = space.starts[-1], space.subdomains.components
        ends, numbers = self._width * np.cumsum([0, *(len(rule.points) for rule in rules)]), defaultdict(list)
        for k, rule in enumerate(rules):
            numbers[rule.part].append(k)
        self._blocks: list[tuple[slice, Any, Floats]] = []
        for part, own in numbers.items():
            jets = [(rules[k].jets if has_gradients else rules[k].values).reshape(-1, part.basis.size) for k in own]
            if len(own) == 1:
                self._blocks.append((space.rows(part.patch), slice(ends[own[0]], ends[own[0] + 1]), jets[0]))
            else:
                places = np.concatenate([np.arange(ends[k], ends[k + 1]) for k in own])
                self._blocks.append((space.rows(part.patch), places, np.concatenate(jets)))

    def __call__(self, x: Floats) -> Floats:
        """From coefficients (functions × c, m, s) to jets (q, 1 or 1 + d, c, m, s)."""
        columns = x.reshape(self._functions, -1)
        jets = np.empty((len(self.points) * self._width, columns.shape[1]))
        for rows, places, block in self._blocks:
            jets[places] = block @ columns[rows]
        return jets.reshape(-1, self._width, self._components, *x.shape[1:])

    def zeros(self, tracks: int, stages: int) -> Floats:
        return np.zeros((len(self.points), self._width, self._components, tracks, stages))

    def add_tested(self, weighted: Floats, total: Floats) -> None:
        """Add to (functions × c, m, s) the sums of each function's jet times weighted ones; or times values alone."""
        if weighted.shape[1] < self._width:
            weighted = np.concatenate([weighted, self.zeros(*weighted.shape[3:])[:, 1:]], axis=1)
        columns, sums = weighted.reshape(len(self.points) * self._width, -1), total.reshape(self._functions, -1)
        for rows, places, block in self._blocks:
            sums[rows] += block.T @ columns[places]


class Expressions:
    """Scalar expressions at fixed points. What depends on neither the time nor the state is worked out once."""

    def __init__(self, nodes: Sequence[Node], rules: Sequence[Tabulated]) -> None:
        self._nodes, self._order = nodes, graph.walk(nodes, VARYING)
        self._last_use = {arg: node for node in self._order for arg in node.args if arg not in nodes}
        fixed = [node for node in dict.fromkeys([*nodes, *self._last_use]) if not node.uses & VARYING]
        self._fixed: dict[Node, Any] = {node: np.full((1, 1, 1), node.data) for node in fixed if not node.uses}
        program = Program(own := tuple(node for node in fixed if node.uses), (len(own),))
        if program.differentiated_samples:
            values = np.concatenate([rule.part.law_values(rule.points, None)(program) for rule in rules])
        else:
            points = Points.joined([rule.points for rule in rules])
            values = program(points.x, points.normals)
        self._fixed |= {node: column[:, None, None].copy() for node, column in zip(own, values.T, strict=True)}

    def __call__(self, times: Floats, jets: Floats | None = None) -> list[Floats]:
        """Each one's values, which broadcast to (q, m, s), at times (s,) and for jets as a table gives them."""
        values = dict(self._fixed)
        for node in self._order:
            if node.op == "time":
                values[node] = times[None, None]
            elif node.op == "state":
                assert jets is not None
                values[node] = jets[:, sum(1 + axis for axis in node.data[1:]), node.data[0]]
            else:
                result = graph.OPERATIONS[node.op][1](*[values[arg] for arg in node.args])
                values[node] = result.astype(float, copy=False)
                for arg in node.args:
                    if self._last_use.get(arg) is node:
                        values.pop(arg, None)
        return [values[node] for node in self._nodes]
