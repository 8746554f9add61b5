"""The eigenvalues of two bilinear forms in UFL."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import ufl

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.law import operators
from ridgepde.problems.checks import DEFINITE, Requirement
from ridgepde.problems.conditions.condition import BoundaryCondition
from ridgepde.problems.forms import integrands
from ridgepde.problems.forms.weak import WeakForm
from ridgepde.problems.keywords import FormKeywords
from ridgepde.problems.modes import DEFAULT_COUNT
from ridgepde.problems.regions import classes
from ridgepde.problems.statements import Statement
from ridgepde.symbolic.lowering import Lowering

if TYPE_CHECKING:
    from ridgepde.solution import Step
    from ridgepde.solution.eigenmodes import Eigenmodes


def eigensolve(
    a: Any,
    m: Any,
    conditions: Sequence[BoundaryCondition] = (),
    *,
    count: int = DEFAULT_COUNT,
    near: float | None = None,
    stress: Any = None,
    progress: Callable[[Step], None] | None = None,
    **options: Unpack[FormKeywords],
) -> Eigenmodes:
    """The `count` eigenvalues of a(u, v) = λ m(u, v) that are nearest to `near`, or the lowest, with their modes.

    Both forms are symmetric, and m is a positive term like c*u*v*dx. The options are those of `solve`.
    """
    problem = FormPair(a, m, boundary=conditions, modes={"count": count, "near": near}, stress=stress, **options)
    modes: Any = problem.solve(progress=progress)
    return modes


def _is_mass(values: Floats) -> Floats:
    if values.ndim == 1:
        return values > 0
    return DEFINITE.holds(values) & np.isclose(values, values.swapaxes(1, 2), 1e-9, 0).all(axis=(1, 2))


class FormPair(WeakForm):
    def __init__(self, a: Any, m: Any, **keywords: Any) -> None:
        for name, form in (("a", a), ("m", m)):
            if not isinstance(form, ufl.Form) or len(form.arguments()) != 2:
                raise InputError(f"{name} must be a bilinear form, with a TrialFunction and a TestFunction")
        if a.arguments() != m.arguments():
            raise InputError("a and m must have the same TrialFunction and TestFunction")
        self._mass = m
        super().__init__(a == 0, **keywords)

    def _statements(self, coefficients: Mapping[str, Any]) -> tuple[list[Statement], Ints]:
        self._terms = [(integral, "a") for integral, _ in self._terms]
        statements, cell_statement = super()._statements(coefficients)
        self.time_order = 2 if statements[0].outputs else 1  # a displacement has frequencies
        stiffness, self._terms = self._terms, [(integral, "a") for integral in self._mass.integrals()]
        self._check_mass()
        sums, cell_sum = self._integrands("cell", len(self.domain.mesh.cells), self.domain.cells_of_subdomain)
        self._terms = stiffness
        capacities = [self._capacity(integrand, cell_sum == number) for number, integrand in enumerate(sums)]
        members, cell_pair = classes([cell_statement, cell_sum])
        return [replace(statements[cell_statement[k]], capacity=capacities[cell_sum[k]]) for k in members], cell_pair

    def _check_mass(self) -> None:
        lower = Lowering(self.domain.dimension, self._solved_for)
        for integral, role in self._terms:
            term, kind = integral.integrand(), integral.integral_type()
            if kind != "cell":
                raise integrands.refused(term, kind, "cannot be in m, which may have terms like c*u*v*dx only")
            integrands.check(lower, term, kind, role)

    def _capacity(self, integrand: Any, cells: Any) -> Any:
        scope = self._scope
        count, u = operators.components(scope.lower), scope.unknown
        inertia = self._factor * integrands.coefficient(integrand, self._test, of_gradient=False)
        by_slopes = scope.lower(integrands.coefficient(integrand, self._test, of_gradient=True))
        if not by_slopes.is_zero or scope.lower(inertia).state_order > 0:
            raise InputError("m may have terms like c*u*v*dx only, with no derivative of u or v")
        if scope.shape:
            columns = [ufl.replace(inertia, {u: ufl.as_vector(unit.tolist())}) for unit in np.eye(count)]
            capacity = ufl.as_matrix([[column[i] for column in columns] for i in range(count)])
        else:
            capacity = ufl.replace(inertia, {u: ufl.as_ufl(1.0)})
        sign = "positive" if self._sign > 0 else "negative, as the diffusion in a is,"
        requirement = Requirement(f"{sign} in every cell (symmetric and definite, if a matrix)", _is_mass)
        self._inside(cells).check(scope.lower(capacity), ("the factor of u*v in m",), requirement)
        return capacity
