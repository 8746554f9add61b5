"""What a boundary condition is: a dataclass whose fields are its keys, and which states itself on a wall."""

from __future__ import annotations

import dataclasses
from dataclasses import Field, dataclass, fields
from typing import Any, ClassVar

import numpy as np
import ufl

from ridgepde.arrays import Ints
from ridgepde.errors import InputError, Key
from ridgepde.law import operators
from ridgepde.law.conservation import Condition, Operator
from ridgepde.patches.simplicial.patch import Facets
from ridgepde.problems.checks import Inside, Requirement
from ridgepde.problems.statements import LocalEquation, is_exact
from ridgepde.quadrature.integration import adaptive_integral
from ridgepde.quadrature.points import Simplices
from ridgepde.symbolic import graph
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.text.scope import Shape

MAY_USE_U = graph.NORMAL | graph.STATE


@dataclass(frozen=True, eq=False)
class BoundaryCondition:
    """It selects facets by `tag` (a name, a number or a list), by `where` (a test), or by neither: the rest.

    In a mixed form it is on the `field` of that number.

    In a file it stands under `key`: its one field directly, several as a map, and none as `true`.
    """

    key: ClassVar[str]
    may_be_inside: ClassVar[bool] = False  # on tagged facets within the domain
    unknown_rank: ClassVar[int | None] = None  # it is for a scalar (0), for a displacement (1), or for any

    tag: Any = dataclasses.field(default=None, kw_only=True)
    where: Any = dataclasses.field(default=None, kw_only=True)
    field: int | None = dataclasses.field(default=None, kw_only=True)  # of a MixedSpace; None for all

    @classmethod
    def own_fields(cls) -> list[Field[Any]]:
        return [each for each in fields(cls) if not each.kw_only]

    @property
    def is_rest(self) -> bool:
        return self.tag is None and self.where is None

    @property
    def is_derived(self) -> bool:
        """Whether any of its data come from the exact solution, and so differ from region to region."""
        values = [getattr(self, each.name) for each in self.own_fields()]
        return any(
            is_exact(item) for value in values for item in (value if isinstance(value, list | tuple) else [value])
        )

    @property
    def companion(self) -> BoundaryCondition | None:
        """What it puts on further facets."""
        return None

    def check_unknown(self, wall: Wall) -> None:
        scope = wall.equation.scope
        if self.unknown_rank is not None and [each.shape for each in scope.fields] != [
            (scope.domain.dimension,) * self.unknown_rank
        ]:
            needed = ("a scalar, such as a temperature", "a displacement")[self.unknown_rank]
            raise InputError(f"{self.key} is a condition on {needed}, and this equation's unknown is none", wall.key)

    def on(self, wall: Wall) -> Condition:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Wall:
    """Facets that have one condition, and one equation beside them."""

    equation: LocalEquation
    inside: Inside
    key: Key  # of the condition's data
    load: Any  # what a weak form adds to F·n, in UFL
    selected: Ints  # all facets of the condition, of which these may be a part

    @property
    def components(self) -> int:
        return self.equation.scope.fields[-1].rows.stop

    def given(self, data: Any, key: Key, allowed: int, *shapes: Shape, requirement: Requirement | None = None) -> Any:
        """The data in UFL, checked on the facets. `key` continues the wall's own."""
        scope, key = self.equation.scope, (*self.key, *key)
        expression = scope.expression(data, key, *shapes or (scope.shape,))
        allowed = allowed & ~graph.NORMAL if self.inside.facets is None else allowed  # at a pin
        self.inside.check(scope.data(expression, key, allowed), key, requirement)
        return expression

    def in_rows(self, expression: Any) -> Program:
        """Data of the unknown's shape in UFL, as a program (c,)."""
        lower = self.equation.scope.lower
        return lower.in_rows(lower(expression), (self.components,))

    def total(self, data: Any, allowed: int = 0) -> Any:
        """Data in UFL that must not vary, but with the bits that are `allowed`."""
        expression = self.given(data, (), MAY_USE_U)
        if self.equation.scope.lower(expression).uses & ~allowed:
            raise InputError(f"{self.key[-1]} is a total over the facets, so it cannot vary; give a number", self.key)
        return expression

    def spread(self, total: Any) -> Any:
        """The even load, in UFL, that has this total over all facets of the condition."""
        scope, mesh, expression = self.equation.scope, self.inside.mesh, self.total(total, graph.TIME | graph.SWITCH)
        pieces, measure = (
            Simplices.of_facets(mesh, Facets.of(mesh, self.selected)),
            scope.lower(ufl.as_ufl(scope.weighted(1))),
        )
        area = adaptive_integral(pieces, lambda points: measure(points.x)[:, None], 1e-13).value[0]
        return expression / area

    def operator(self, load: Any = None) -> Operator:
        """For F·n = load, beside a weak form's."""
        scope = self.equation.scope
        total = self.load if load is None else self.load + load
        return operators.operator(scope.lower, scope.weighted(total), (self.components,))

    def loaded(self, data: Any, key: Key, absorbed: Any = None) -> Condition:
        """F·n + absorbed = data, in every component."""
        equation, count = self.equation, self.components
        absorbed = ufl.zero(*equation.scope.shape) if absorbed is None else absorbed
        if is_exact(data):
            key = (*self.key, *key)
            derived = equation.at_exact(equation.normal_flux + equation.scope.weighted(absorbed - self.load), key)
            self.inside.check(derived, key)
            load = operators.shifted(self.operator(-absorbed), derived)
        else:
            load = self.operator(self.given(data, key, MAY_USE_U) - absorbed)
        return Condition(0, Program.of(np.zeros((count, count))), Program.of(np.zeros(count)), load)

    def unloaded(self, name: str) -> Condition:
        """F·n = 0, for a condition that builds on that."""
        free = self.loaded(0, ())
        if not all(program.is_zero for program in free.load.programs):
            raise InputError(f"{name} takes no ds term; restrict that term to other tags", self.key)
        return free
