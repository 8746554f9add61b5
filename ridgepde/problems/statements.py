"""The equation as it is stated in a set of cells, beside the exact solution there."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import ufl

from ridgepde.errors import InputError, Key
from ridgepde.law import operators
from ridgepde.law.conservation import Material
from ridgepde.symbolic.fields import Field
from ridgepde.symbolic.lowering import by_time, expanded
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.text.scope import Scope, name_of


def is_exact(data: Any) -> bool:
    """Whether the data ask to be derived from the exact solution."""
    return isinstance(data, str) and data.strip().lower() == "exact"


def padded(s: Any, across: Any) -> Any:
    """A stress of the plane with σzz; one in 3D as it is."""
    return s if s.ufl_shape[0] == 3 else ufl.as_matrix([[s[0, 0], s[0, 1], 0], [s[1, 0], s[1, 1], 0], [0, 0, across]])


def stress_outputs(s: Any, is_complex: bool = False) -> dict[str, Any]:
    """Of a stress that is 3 by 3. For a complex amplitude, von Mises is the largest over a cycle."""

    def squares(s: Any) -> Any:
        return sum((s[i, i] - s[j, j]) ** 2 / 2 + 3 * s[i, j] ** 2 for i, j in ((0, 1), (1, 2), (2, 0)))

    largest = (squares(ufl.real(s)) + squares(ufl.imag(s)) + abs(squares(s))) / 2 if is_complex else squares(s)
    return {"stress": s, "von_mises": ufl.sqrt(largest)}


@dataclass(frozen=True, eq=False)
class Statement:
    """F, S and further outputs in UFL; and C, a scalar or a matrix, which multiplies the derivative in time."""

    flux: Any
    source: Any
    outputs: Mapping[str, Any] = field(default_factory=dict)
    capacity: Any = field(default=None, kw_only=True)
    damping: Any = field(default=None, kw_only=True)  # beside a second derivative in time, it multiplies the first
    # In a flow: what the stress has beyond μ∇u − pI, which an open end takes up. It vanishes with the divergence.
    transposed: Any = field(default=None, kw_only=True)
    implied: Any = field(default=None, kw_only=True)  # the whole unknown in terms of u, if that tells it

    def weighted(self, scope: Scope) -> Statement:
        """With the domain's measure in F and S, so that the law holds in the plain one."""
        if scope.radius is None:
            return self
        outputs = {"flux": self.flux, "measure": scope.weighted(1), **self.outputs}
        flux, source = scope.weighted(self.flux), scope.weighted(self.source)
        capacity, damping = (None if each is None else scope.weighted(each) for each in (self.capacity, self.damping))
        return replace(self, flux=flux, source=source, outputs=outputs, capacity=capacity, damping=damping)

    @cached_property
    def residual(self) -> Any:
        return -operators.divergence(self.flux) - self.source


@dataclass(frozen=True, eq=False)
class Manufactured(Statement):
    """S is yet to gain the source that makes the exact solution one."""

    key: Key = ()  # of that source


@dataclass(frozen=True, eq=False)
class LocalEquation:
    scope: Scope
    statement: Statement
    solution: Any = None  # the exact one, in UFL
    initial: tuple[Program, ...] = ()  # in time: one for each order of the derivative

    def exact(self, key: Key) -> Any:
        if self.solution is None:
            raise InputError(
                f"{name_of(key)} is given as 'exact', but there is no exact solution; add exact, or give a value",
                key,
            )
        return self.solution

    def at_exact(self, expression: Any, key: Key) -> Program:
        """An expression of the unknown and of its shape, at the exact solution, in real numbers."""
        lower = self.scope.lower
        program = operators.at_state(lower, expression, self._whole_exact(key))
        return lower.in_rows(program, (operators.components(lower),) if lower.is_complex else program.shape)

    def _whole_exact(self, key: Key) -> Any:
        """With any pressure. Where the source is derived, a pressure of zero does as well as another."""
        scope, stated, whole = self.scope, self.statement, self.scope.padded(self.exact(key))
        if stated.implied is not None:
            return ufl.replace(expanded(stated.implied), {scope.unknown: whole})
        if scope.u is not scope.unknown and not isinstance(stated, Manufactured):
            raise InputError(f"{name_of(key)} cannot be derived from exact, which does not tell the pressure", key)
        return whole

    def of_field(self, own: Field) -> LocalEquation:
        """For conditions on one of its fields."""
        scope = self.scope.of_field(own)
        return replace(
            self,
            scope=scope,
            solution=None if self.solution is None else scope.rows_of(self.scope.padded(self.solution)),
        )

    @cached_property
    def normal_flux(self) -> Any:
        return ufl.dot(self.scope.rows_of(self.statement.flux), self.scope.normal)

    @cached_property
    def derived_source(self) -> Program | None:
        stated = self.statement
        if not isinstance(stated, Manufactured):
            return None
        source = self.at_exact(stated.residual, stated.key)
        for order, factor in ((len(self.initial), stated.capacity), (1, stated.damping)):
            if self.initial and factor is not None:
                rates = by_time(self.scope.lower(self._whole_exact(stated.key)), order)
                source = operators.combined(
                    source, operators.times(self.at_exact(ufl.as_ufl(factor), stated.key), rates)
                )
        return source

    def material(self) -> Material:
        stated = self.statement
        material = operators.material(self.scope.lower, stated.flux, stated.source, stated.residual, stated.outputs)
        if stated.capacity is not None:
            material = replace(material, capacity=operators.capacity(self.scope.lower, stated.capacity))
        if stated.damping is not None:
            material = replace(material, damping=operators.capacity(self.scope.lower, stated.damping))
        material = replace(material, initial=self.initial)
        if self.derived_source is None:
            return material
        return replace(
            material,
            source=operators.shifted(material.source, self.derived_source),
            residual=operators.shifted(material.residual, self.derived_source, -1),
        )
