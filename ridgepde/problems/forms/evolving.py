"""Weak forms with derivatives in time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import ufl
from ufl.algorithms import extract_type

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.errors import InputError
from ridgepde.problems.checks import Requirement
from ridgepde.problems.conditions.condition import BoundaryCondition
from ridgepde.problems.forms import integrands
from ridgepde.problems.forms.functions import Function
from ridgepde.problems.forms.weak import WeakForm
from ridgepde.problems.keywords import Data, FormKeywords
from ridgepde.problems.regions import classes
from ridgepde.problems.statements import Statement
from ridgepde.symbolic import graph
from ridgepde.symbolic.lowering import expanded
from ridgepde.symbolic.terminals import Rate, Time

if TYPE_CHECKING:
    from ridgepde.solution import Step
    from ridgepde.solution.evolution import Evolution

__all__ = ["Dt", "Time", "evolve"]


def Dt(expression: Any) -> Any:
    """The derivative in time of a Function, or of a UFL expression of Functions and the `Time`."""
    if isinstance(expression, Function):
        return Rate(expression, 1)
    if isinstance(expression, Rate):
        return Rate(expression.function, expression.order + 1)
    if not isinstance(expression, ufl.classes.Expr) or extract_type(expression, ufl.Argument):
        raise InputError(
            f"Dt takes a Function, or an expression of Functions, not {expression!s:.80}; write the form with a "
            "Function that holds the initial value, as Dt(w)*v*dx"
        )
    rates = {each: ufl.as_ufl(1.0) if isinstance(each, Time) else Dt(each) for each in _moving(expression)}
    terms = (expanded(ufl.derivative(expression, each, rate)) for each, rate in rates.items())
    return sum(terms, ufl.zero(*expression.ufl_shape))


def _moving(expression: Any) -> list[Any]:
    found = extract_type(expression, ufl.Coefficient)
    return sorted((each for each in found if isinstance(each, Function | Rate | Time)), key=lambda each: each.count())


def evolve(
    equation: Any,
    conditions: Sequence[BoundaryCondition] = (),
    *,
    end: float,
    save: Sequence[float] | int | None = None,
    rate: Data = None,
    unknown: Function | None = None,
    stress: Any = None,
    report: Mapping[str, Mapping[str, Any]] | None = None,
    progress: Callable[[Step], None] | None = None,
    **options: Unpack[FormKeywords],
) -> Evolution:
    """Solve `F == 0`, with `Dt(w)` or `Dt(Dt(w))` in F, from what the Function w holds at t = 0 until `end`.

    `save` and `rate` are as under `time` in a problem file, and the options are those of `solve`. Afterwards w holds
    the solution at the end.
    """
    time = {"end": end, "save": save, "rate": rate}
    problem = EvolvingForm(
        equation, time, boundary=conditions, unknown=unknown, stress=stress, report=report, **options
    )
    evolution: Any = problem.solve(progress=progress)
    assert problem.function is not None
    problem.function.assign(evolution)
    problem.function.was_solved_for = True
    return evolution


def _is_capacity(values: Floats) -> Mask:
    """A component may have none."""
    if values.ndim == 1:
        return values > 0
    extremes = np.linalg.eigvalsh(values + values.swapaxes(1, 2))[:, [0, -1]]
    return (extremes[:, 1] > 0) & (extremes[:, 0] >= -1e-12 * extremes[:, 1])


class EvolvingForm(WeakForm):
    def __init__(
        self, equation: Any, time: Mapping[str, Any], unknown: Function | None = None, **keywords: Any
    ) -> None:
        if not isinstance(equation, ufl.equation.Equation) or not isinstance(equation.lhs, ufl.Form):
            raise InputError(f"evolve needs an equation between UFL forms, F == 0, not {type(equation).__name__}")
        if isinstance(equation.rhs, ufl.Form):
            equation = equation.lhs - equation.rhs == 0
        integrals = [each.reconstruct(integrand=expanded(each.integrand())) for each in equation.lhs.integrals()]
        rates = {rate for each in integrals for rate in extract_type(each.integrand(), Rate)}
        functions = {rate.function for rate in rates if unknown is None or rate.function is unknown}
        if len(functions) != 1:
            cause = "it is not plain which Function to solve for; pass it as unknown="
            raise InputError(cause if functions else "evolve needs a term like Dt(w)*v*dx in the unknown Function w")
        (unknown,) = functions
        rates = {rate for rate in rates if rate.function is unknown}
        self.time_order = max(rate.order for rate in rates)
        if self.time_order > 2:
            raise InputError("evolve takes derivatives in time up to the second, Dt(Dt(w))")
        self._rates, self._moving = rates, [each for each in integrals if extract_type(each.integrand(), Rate) & rates]
        zeros = {rate: ufl.zero(*rate.ufl_shape) for rate in rates}
        for integral in self._moving:
            self._check(integral)
        steady = [each.reconstruct(integrand=expanded(ufl.replace(each.integrand(), zeros))) for each in integrals]
        steady = [each for each in steady if not isinstance(each.integrand(), ufl.classes.Zero)]
        if not any(unknown in extract_type(each.integrand(), Function) for each in steady):
            raise InputError("the form has no term like inner(grad(w), grad(v))*dx; only equations with one are solved")
        if len(equation.lhs.arguments()) > 1:
            raise InputError("evolve takes no TrialFunction; write the form with the Function that Dt is taken of")
        time = {**time, "initial": unknown.expression}
        super().__init__(ufl.Form(steady) == equation.rhs, unknown=unknown, time=time, **keywords)

    def _check(self, integral: Any) -> None:
        term, kind = integral.integrand(), integral.integral_type()
        if kind != "cell":
            raise integrands.refused(term, kind, "has a derivative in time, which only a dx term may have")
        if any(each.ufl_operands[0] in self._rates for each in extract_type(term, ufl.classes.Grad)):
            raise integrands.refused(term, kind, "has a gradient of Dt; only terms like c*Dt(w)*v*dx are solved")

    def _statements(self, coefficients: Mapping[str, Any]) -> tuple[list[Statement], Ints]:
        statements, cell_statement = super()._statements(coefficients)
        factors = [self._factors(order) for order in range(self.time_order, 0, -1)]
        members, cell_class = classes([cell_statement, *(cell_factor for _, cell_factor in factors)])
        sign = "positive" if self._sign > 0 else "negative, as the diffusion's is,"
        requirement, result = Requirement(f"{sign} in every cell", _is_capacity), []
        for number, cell in enumerate(members):
            capacity, damping = [*(own[cell_factor[cell]] for own, cell_factor in factors), None][:2]
            key = (f"the capacity, which multiplies {Rate(self.function, self.time_order)},",)
            self._inside(cell_class == number).check(self._scope.data(capacity, key, graph.STATE), key, requirement)
            damping = (
                None if damping is None or self._scope.data(damping, ("damping",), graph.STATE).is_zero else damping
            )
            result.append(replace(statements[cell_statement[cell]], capacity=capacity, damping=damping))
        return result, cell_class

    def _factors(self, order: int) -> tuple[list[Any], Ints]:
        """What multiplies the derivative of that order: the scalars or matrices that occur, and each cell's (m,)."""
        shape, steady, columns = self._space.shape, self._terms, []
        for unit in np.eye(*shape) if shape else [None]:
            direction, self._terms = ufl.as_ufl(1.0) if unit is None else ufl.as_vector(unit.tolist()), []
            for integral in self._moving:
                term, own = integral.integrand(), [rate for rate in self._rates if rate.order == order]
                slope = sum((expanded(ufl.derivative(term, rate, direction)) for rate in own), ufl.zero())
                if extract_type(slope, Rate) & self._rates:
                    raise integrands.refused(term, "cell", "is not linear in the derivatives in time")
                self._terms.append((integral.reconstruct(integrand=slope), "F"))
                if not self._scope.lower(integrands.coefficient(slope, self._test, of_gradient=True)).is_zero:
                    raise integrands.refused(term, "cell", "has Dt beside the gradient of the test function")
            sums, cell_sum = self._integrands("cell", len(self.domain.mesh.cells), self.domain.cells_of_subdomain)
            columns.append([-self._value_factor(each) for each in sums])
        self._terms = steady
        if not shape:
            return columns[0], cell_sum
        rows = range(shape[0])
        return [
            ufl.as_matrix([[own[i] for own in each] for i in rows]) for each in zip(*columns, strict=True)
        ], cell_sum
