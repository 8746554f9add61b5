"""Weak forms in UFL. ∫F:∇v − ∫S·v − ∮load·v = 0 is the law −∇·F = S, with F·n = load on the boundary."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import ufl
from ufl.algorithms import extract_type

from ridgepde.arrays import Ints, Mask
from ridgepde.errors import InputError
from ridgepde.problems.boundary.facets import Loads
from ridgepde.problems.checks import Inside
from ridgepde.problems.conditions.condition import BoundaryCondition
from ridgepde.problems.forms import ellipticity, integrands
from ridgepde.problems.forms.functions import Constant, Function, MixedSpace, RidgeSpace
from ridgepde.problems.forms.mixed import equation_factors
from ridgepde.problems.forms.stress import stress_of
from ridgepde.problems.keywords import SOLVE_KEYS, FormKeywords
from ridgepde.problems.problem import Problem
from ridgepde.problems.regions import classes
from ridgepde.problems.settings import known_keys
from ridgepde.problems.statements import Statement, stress_outputs
from ridgepde.symbolic import graph
from ridgepde.symbolic.lowering import Lowering, expanded
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.text.scope import Scope

if TYPE_CHECKING:
    from ridgepde.solution import Solution, Step

__all__ = ["Constant", "Function", "MixedSpace", "RidgeSpace", "WeakForm", "solve"]


def solve(
    equation: Any,
    conditions: Sequence[BoundaryCondition] = (),
    *,
    unknown: Function | None = None,
    stress: Any = None,
    progress: Callable[[Step], None] | None = None,
    **options: Unpack[FormKeywords],
) -> Solution:
    """Solve `a == L` or `F == 0`. The options are those of `Problem.solve`, and `interfaces` and `define`.

    `unknown` is the Function to solve F for, where that is not plain. It holds the solution afterwards.
    `stress` is 3 by 3 in UFL, in terms of the unknown, where the form's flux does not tell it.
    """
    problem = WeakForm(equation, boundary=conditions, unknown=unknown, stress=stress, **options)
    solution = problem.solve(progress=progress)
    if problem.function is not None:
        problem.function.assign(solution)
        problem.function.was_solved_for = True
    return solution


class WeakForm(Problem):
    """The problem that a UFL equation states."""

    def __init__(self, equation: Any, *, unknown: Function | None = None, stress: Any = None, **keywords: Any) -> None:
        self._terms, self._stress = _terms_of(equation), stress
        arguments = {each for integral, _ in self._terms for each in extract_type(integral.integrand(), ufl.Argument)}
        self._test, trial = _test_and_trial(arguments)
        self._space = self._test.ufl_function_space()
        if trial is None and isinstance(equation.rhs, ufl.Form):
            raise InputError("a == L needs a TrialFunction in a; for a form in a Function, solve F == 0")
        if unknown is not None and not isinstance(unknown, Function):
            raise InputError(f"unknown must be a Function, not {type(unknown).__name__}")
        self.function = unknown if trial is not None else _unknown_of(self._terms, unknown, self._space)
        for each in (trial, self.function):
            if each is not None and each.ufl_function_space() != self._space:
                raise InputError("the unknown and the test function must have the same domain and shape")
        if trial is None and self.function is not None and self.function.expression is not None:
            keywords.setdefault("guess", self.function.expression)
        self._solved_for = self.function if trial is None else trial
        super().__init__(self._space.domain, **keywords)

    def _new_scope(self, definitions: Mapping[str, Any] | None) -> Scope:
        # UFL differentiates only by a coefficient, so one stands in for a trial function.
        is_trial = isinstance(self._solved_for, ufl.Argument)
        unknown = None if is_trial else self._solved_for
        space, given = self._space, self._coupling.values
        return Scope(self.domain, space.shape, definitions, unknown, space.fields, given, self.has_time)

    def _integrands(self, kind: str, count: int, members_of: Callable[[Any], Ints]) -> tuple[list[Any], Ints]:
        """The sums of integrands of one kind that occur, and the sum (count,) that each cell or facet takes."""
        scope, mesh = self._scope, self.domain.mesh
        summands, masks = [], [np.zeros(count, bool)]
        for integral, role in self._terms:
            if integral.integral_type() != kind:
                continue
            members = members_of(integral.subdomain_id())
            if kind == "cell":
                inside = Inside(mesh, members)
            elif (mesh.facet_cells[members, 1] >= 0).any():
                cause = "lies on facets inside the domain; for a source between regions, pass interfaces with flux_jump"
                raise integrands.refused(integral.integrand(), kind, cause)
            else:
                inside = Inside(mesh, mesh.facet_cells[members, 0], members)
            integrand = expanded(integral.integrand())
            if scope.unknown is not self._solved_for:
                integrand = ufl.replace(integrand, {self._solved_for: scope.unknown})
            parts = graph.affine_parts(scope.lower(integrand).real_nodes, graph.TEST) or []
            for factor in (factor for part in parts for factor in part.values()):
                inside.check(Program((factor,)), (f"a factor of the term {integral.integrand()!s:.300}",))
            summands.append(-integrand if role == "L" else integrand)
            masks.append(np.zeros(count, bool))
            masks[-1][members] = True
        firsts, numbers = classes(masks)
        pairs = list(zip(summands, masks[1:], strict=True))
        return [sum((summand for summand, mask in pairs if mask[first]), ufl.zero()) for first in firsts], numbers

    def _statements(self, coefficients: Mapping[str, Any]) -> tuple[list[Statement], Ints]:
        known_keys(coefficients, (*SOLVE_KEYS, "interfaces", "define", "fields", "unknown", "stress"), ())
        scope = self._scope
        as_written = Lowering(self.domain.dimension, self._solved_for, scope.is_complex)
        for integral, role in self._terms:
            if integral.ufl_domain() != self.domain.ufl_domain():
                raise integrands.refused(integral.integrand(), integral.integral_type(), "is over another domain")
            integrands.check_tags(self.domain, integral)
            integrands.check(as_written, integral.integrand(), integral.integral_type(), role)
        sums, cell_sum = self._integrands("cell", len(self.domain.mesh.cells), self.domain.cells_of_subdomain)
        fluxes = [integrands.coefficient(integrand, self._test, of_gradient=True) for integrand in sums]
        if self._space.fields:
            sources = [-integrands.coefficient(integrand, self._test, of_gradient=False) for integrand in sums]
            factors = equation_factors(scope, fluxes, sources, cell_sum)
            self._factor, self._sign = ufl.as_matrix(np.diag(factors).tolist()), factors[0]
        else:
            self._factor = self._sign = ellipticity.sign(scope, fluxes, cell_sum)
        sources = [self._value_factor(integrand) for integrand in sums]
        terms = [(self._factor * flux, source) for flux, source in zip(fluxes, sources, strict=True)]
        stresses = [self._stress_in(*each, cell_sum == number) for number, each in enumerate(terms)]
        outputs = [
            {} if any(each is None for each in stresses) else stress_outputs(own, scope.is_complex) for own in stresses
        ]
        if self._stress is None and outputs[0] and self.domain.dimension == 2 and not self.domain.axisymmetric:
            outputs = [own | {"guessed_szz": ufl.zero()} for own in outputs]
        return [Statement(*each, own) for each, own in zip(terms, outputs, strict=True)], cell_sum

    def _stress_in(self, flux: Any, source: Any, cells: Mask) -> Any:
        scope, key = self._scope, ("stress",)
        if self._stress is None:
            return None if self._space.fields else stress_of(scope, flux, source, self._inside(cells).points[:16])
        if scope.fields[0].shape != (self.domain.dimension,):
            raise InputError("stress needs an unknown that is a displacement, with a component for each axis", key)
        stress = ufl.replace(expanded(scope.expression(self._stress, key, (3, 3))), {self._solved_for: scope.unknown})
        if scope.data(stress, key, graph.STATE).state_order > 1:
            raise InputError("stress may use the unknown and its first derivatives only", key)
        return stress

    def _loads(self) -> Loads:
        count = len(self.domain.mesh.facets)
        sums, facet_sum = self._integrands("exterior_facet", count, self.domain.facets_of_subdomain)
        return [self._value_factor(integrand) for integrand in sums], facet_sum

    def _value_factor(self, integrand: Any) -> Any:
        """The source, or the load."""
        return -self._factor * integrands.coefficient(integrand, self._test, of_gradient=False)


def _terms_of(equation: Any) -> list[tuple[Any, integrands.Role]]:
    """Each integral, with the side of the equation that it is on."""
    if not isinstance(equation, ufl.equation.Equation) or not isinstance(equation.lhs, ufl.Form):
        raise InputError(f"solve needs an equation between UFL forms, a == L or F == 0, not {type(equation).__name__}")
    if isinstance(equation.rhs, ufl.Form):
        return [
            *((each, "a") for each in equation.lhs.integrals()),
            *((each, "L") for each in equation.rhs.integrals()),
        ]
    if not (isinstance(equation.rhs, int | float | ufl.ZeroBaseForm) and equation.rhs == 0):
        raise InputError(f"the right-hand side must be a form or 0, not {equation.rhs!s:.80}; write f*v*dx")
    return [(each, "F") for each in equation.lhs.integrals()]


def _test_and_trial(arguments: set[Any]) -> tuple[Any, Any]:
    by_number = {each.number(): each for each in arguments}
    if 0 not in by_number or len(by_number) < len(arguments) or not set(by_number) <= {0, 1}:
        raise InputError("a form needs one TestFunction, and at most one TrialFunction, of one RidgeSpace")
    if not isinstance(by_number[0].ufl_function_space(), RidgeSpace):
        raise InputError("the test function must come from a RidgeSpace; make it with TestFunction(RidgeSpace(domain))")
    return by_number[0], by_number.get(1)


def _unknown_of(terms: list[tuple[Any, integrands.Role]], named: Function | None, space: RidgeSpace) -> Function:
    """The one named; else the only Function of that space, or the only one that was solved for or has no value."""
    found = {each for integral, _ in terms for each in extract_type(integral.integrand(), Function)}
    if named is not None:
        if named not in found:
            raise InputError(f"the unknown {named} does not occur in the form")
        return named
    found = {each for each in found if each.ufl_function_space() == space} or found
    candidates = found if len(found) == 1 else {f for f in found if f.was_solved_for or f.expression is None}
    if len(candidates) != 1:
        raise InputError(
            f"F == 0 holds {len(found)} Functions, and it is not plain which to solve for; pass it as unknown=, "
            "and give the others values"
        )
    return candidates.pop()
