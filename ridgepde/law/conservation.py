"""The one description of a problem: −∇·F(x, u, ∇u) = S(x, u, ∇u), with conditions.

In time, and for its modes, the left side gains C ∂u/∂t or C ∂²u/∂t².
Shapes use c for the number of components (1 for a scalar) and d for the dimension.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ridgepde.arrays import Ints
from ridgepde.symbolic import graph
from ridgepde.symbolic.fields import Field, complex_shape_of, shape_of
from ridgepde.symbolic.program import Program

if TYPE_CHECKING:
    from ridgepde.mesh.domain import Domain


@dataclass(frozen=True)
class Operator:
    """An expression of shape s as constant + value·u + gradient:∇u + hessian:∇∇u.

    That is exact where the expression is linear in u. Elsewhere it is the tangent at the state that the
    programs are called with, so that solving with it is a step of Newton's method.
    """

    constant: Program  # s
    value: Program  # (*s, c)
    gradient: Program  # (*s, c, d)
    hessian: Program  # (*s, c, d, d)

    @property
    def programs(self) -> tuple[Program, ...]:
        return self.constant, self.value, self.gradient, self.hessian

    def mapped(self, function: Callable[[Program], Program]) -> Operator:
        return Operator(*map(function, self.programs))


@dataclass(frozen=True)
class Material:
    """The equation in a set of cells."""

    flux: Operator  # F, (c, d)
    source: Operator  # S, (c,)
    residual: Operator  # −∇·F − S, (c,)
    # Quantities of the state, by name. "flux" (c, d) is always there; elasticity adds "stress" and "von_mises".
    # In a body of revolution, "measure" is the factor that F and S hold and integrals take.
    outputs: tuple[tuple[str, Program], ...]
    # C, (c, c), which multiplies the derivative in time and holds the measure as S does. None in a steady law.
    capacity: Program | None = None
    damping: Program | None = None  # (c, c), which multiplies ∂u/∂t in a law of second order
    initial: tuple[Program, ...] = ()  # (c,): u at t = 0, and for the second order ∂u/∂t
    # The components are real and imaginary parts in turn. So are the rows of "flux"; "stress" is a complex program.
    is_complex: bool = field(default=False, kw_only=True)

    @property
    def programs(self) -> tuple[Program, ...]:
        outputs = (program for _, program in self.outputs)
        operators = *self.flux.programs, *self.source.programs, *self.residual.programs
        return *operators, *outputs, *self._capacities, *self.initial

    @property
    def _capacities(self) -> tuple[Program, ...]:
        return tuple(each for each in (self.capacity, self.damping) if each is not None)

    @property
    def factors(self) -> tuple[Program, ...]:
        """What multiplies u and its derivatives in the residual and the flux."""
        return *self.residual.programs[1:], *self.flux.programs[1:]

    @cached_property
    def constant_factors(self) -> bytes | None:
        """Their values, by which materials compare quickly; None if any varies."""
        values = [program.constant for program in self.factors]
        return None if any(each is None for each in values) else b"".join(np.asarray(v).tobytes() for v in values)

    @cached_property
    def searched(self) -> tuple[Program, ...]:
        """F, S and C, for the search for narrow features. A division by the radius makes none."""
        programs = *self.flux.programs, *self.source.programs, *self._capacities
        measure = dict(self.outputs).get("measure")
        if measure is None:
            return programs

        def rule(node: graph.Node, args: list[graph.Node]) -> graph.Node | None:
            return args[0] if node.op == "div" and node.args[1] in measure.nodes[0].args else None

        return tuple(Program(tuple(graph.rewritten(each.nodes, graph.X, rule)), each.shape) for each in programs)

    def mapped(self, function: Callable[[Program], Program]) -> Material:
        outputs = tuple((name, function(program)) for name, program in self.outputs)
        flux, source, residual = (each.mapped(function) for each in (self.flux, self.source, self.residual))
        capacity, damping = (each and function(each) for each in (self.capacity, self.damping))
        initial = tuple(map(function, self.initial))
        return Material(flux, source, residual, outputs, capacity, damping, initial, is_complex=self.is_complex)


@dataclass(frozen=True)
class Conductor:
    """Walls on which a scalar u is one unknown constant."""

    entry: int  # its place among the user's conditions
    total: float  # ∫F·n over them
    imaginary_total: float = 0.0


@dataclass(frozen=True)
class Pin:
    """One component of u at a point. It may fix a motion that costs nothing, but carries no load."""

    point: tuple[float, ...]
    component: int
    given: Program  # (), a number unless it holds a field, which may yet be solved more accurately
    entry: int  # its place among the user's conditions

    @property
    def value(self) -> float:
        return float(self.given(np.array([self.point]))[0])


@dataclass(frozen=True)
class Condition:
    """On one side of a facet: P(u − value) = 0 and (I − P)(F·n − load(u)) = 0, for a projector P.

    With a `shift` it is periodic instead: u here less u at x + shift is the value, and the flux carries over.
    """

    rank: int  # of P
    projector: Program  # (c, c), which may depend on the normal
    value: Program  # (c,)
    load: Operator  # (c,)
    shift: tuple[float, ...] | None = None
    is_image: bool = False  # the side that a shift leads to
    ambients: tuple[Program, ...] = ()  # of a scalar: the values toward which exchanges with the surroundings draw it
    is_radiating: bool = False  # so u must be in kelvin
    conductor: Conductor | None = None  # whose unknown constant adds to the value
    is_open: bool = False  # the open end of a flow, whose load takes the transposed gradient out of the stress

    @property
    def is_held(self) -> bool:
        """Whether any part of u is given."""
        return self.rank > 0

    @property
    def is_given(self) -> bool:
        """Whether all of u is."""
        return self.rank == self.value.shape[0]

    @property
    def is_periodic(self) -> bool:
        return self.shift is not None or self.is_image

    @cached_property
    def fixed(self) -> tuple[bool, ...]:
        """The Cartesian components that are given."""
        matrix = self.projector.constant
        return (False,) * self.value.shape[0] if matrix is None else tuple((matrix.diagonal() == 1).tolist())

    @property
    def is_oblique(self) -> bool:
        return sum(self.fixed) < self.rank

    @property
    def programs(self) -> tuple[Program, ...]:
        return self.value, *self.load.programs

    def mapped(self, function: Callable[[Program], Program]) -> Condition:
        return replace(self, value=function(self.value), load=self.load.mapped(function))


@dataclass(frozen=True)
class Transmission:
    """From material a to b, with n leaving a: u_b − u_a = jump + resistance F_a·n, and (F_b − F_a)·n = flux_jump."""

    jump: Program  # (c,)
    flux_jump: Program  # (c,)
    resistance: Program  # (), which may be complex

    @property
    def programs(self) -> tuple[Program, ...]:
        return self.jump, self.flux_jump, self.resistance

    def mapped(self, function: Callable[[Program], Program]) -> Transmission:
        return Transmission(*map(function, self.programs))


@dataclass(frozen=True, eq=False)
class ConservationLaw:
    """Equal materials, and equal conditions, appear once."""

    domain: Domain
    fields: tuple[Field, ...]
    materials: tuple[Material, ...]
    cell_material: Ints  # (m,)
    conditions: tuple[Condition, ...]
    # (f, 2), beside mesh.facet_cells. Every boundary facet has one; an inner facet has two or none (-1).
    facet_condition: Ints
    # Materials that are not listed meet with u and F·n continuous. Listed ones stay apart even if they are equal.
    transmissions: Mapping[tuple[int, int], Transmission] = field(default_factory=dict)
    pins: tuple[Pin, ...] = ()
    time_order: int = 0  # of the derivative in time that the capacities multiply; 0 in a steady law

    @property
    def shape(self) -> tuple[int, ...]:
        """Of u: () or (c,)."""
        return shape_of(self.fields)

    @property
    def complex_shape(self) -> tuple[int, ...] | None:
        """Of a complex u, whose real and imaginary parts are the components in turn. None for a real one."""
        return complex_shape_of(self.fields)

    @property
    def components(self) -> int:
        return self.fields[-1].rows.stop

    @property
    def is_nonlinear(self) -> bool:
        return is_nonlinear(self.materials, self.conditions)


def is_nonlinear(materials: Sequence[Material], conditions: Sequence[Condition]) -> bool:
    operators = [operator for m in materials for operator in (m.flux, m.source, m.residual)]
    operators += [condition.load for condition in conditions]
    return any(program.state_order >= 0 for operator in operators for program in operator.programs)
