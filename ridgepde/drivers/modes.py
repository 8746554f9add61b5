"""The eigenvalues of a linear law and their modes, solved to a tolerance."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ridgepde.adaptivity.formulation import Task
from ridgepde.adaptivity.galerkin.modes import AdaptiveModes
from ridgepde.adaptivity.loop import AdaptiveRun, Outcome
from ridgepde.adaptivity.options import Options
from ridgepde.adaptivity.stopping import INHERITED, Stop
from ridgepde.errors import AccuracyWarning, InputError
from ridgepde.estimation.assessment import Assessment
from ridgepde.formulations.galerkin.spectrum import Wanted
from ridgepde.law.conservation import ConservationLaw
from ridgepde.law.homogeneous import homogeneous
from ridgepde.law.subdomains import Subdomains
from ridgepde.parallel.communicator import world
from ridgepde.parallel.threads import serial_blas
from ridgepde.solution import Solution, Step
from ridgepde.solution.eigenmodes import Eigenmodes
from ridgepde.symbolic.quantity import Quantity

UNCOUNTED = Stop("rounding", "rounding error has spoilt the count of the eigenvalues, so one may be missing")


def solve_modes(
    law: ConservationLaw, options: Options, count: int, near: float | None, progress: Callable[[Step], None] | None
) -> Eigenmodes:
    """Warns if the tolerance is missed. Under MPI every rank calls it, and does all of the work."""
    if options.formulation == "least-squares":
        raise InputError("modes need the variational form; remove formulation", ("solve", "formulation"))
    if options.preconditioner not in ("auto", "direct") or options.petsc:
        name = "petsc" if options.petsc else "preconditioner"
        raise InputError(f"modes are counted by a factorisation of the solver's own; remove {name}", ("solve", name))
    law = homogeneous(law)
    task = Task(law, Subdomains.of(law), options, None, (), world())
    with serial_blas():
        modes: Any = ModalRun(task, partial(AdaptiveModes, wanted=Wanted(count, near)), progress).solution()  # type: ignore[arg-type]
    if modes.reason is not None:
        missed = "" if modes.tolerance is None else f"The tolerance {modes.tolerance:.2g} was not reached: "
        message = f"{missed}{modes.reason}. The error estimate is {modes.error_estimate:.1e}."
        warnings.warn(message, AccuracyWarning, stacklevel=3)
    return modes


class ModalRun(AdaptiveRun):
    """The loop of a steady solve, on `ModalSolution`s. The eigenvalues are counted only in the last space."""

    def _assessed(self, discrete: Any, quantities: Sequence[Quantity], share: float) -> Assessment:
        assessment = discrete.assessed(self._task.tolerance, self._shape_errors)
        return assessment if assessment.excess > 1 else self._counted(discrete, assessment)

    def _counted(self, discrete: Any, assessment: Assessment) -> Assessment:
        if not discrete.spectrum.is_counted and discrete.spectrum.completed():
            return discrete.assessed(self._task.tolerance, self._shape_errors)
        return assessment

    def _result(self, outcome: Outcome, stop: Stop | None, tolerance: float | None) -> Any:
        discrete: Any = outcome.discrete
        assessment = (
            outcome.assessment if outcome.assessment.excess <= 1 else self._counted(discrete, outcome.assessment)
        )
        if not discrete.spectrum.is_counted:
            stop, assessment = stop or UNCOUNTED, discrete.doubted(assessment)
        if stop is None and tolerance is not None and assessment.shape_limit:
            stop = Stop("geometry", assessment.shape_limit)
        if stop is None and tolerance is not None and any(each.is_barred for each in assessment.targets):
            stop = INHERITED
        fields = discrete.modes()
        solution = partial(
            Solution,
            unknowns=outcome.unknowns,
            tolerance=tolerance,
            reason=None if stop is None else stop.reason + self._formulation.remedy,
            status=None if stop is None else stop.status,
            seconds=self._seconds,
            history=tuple(self._history),
            solver=discrete.solver,
            formulation=self._formulation.name,
        )
        modes = [solution(each, error_estimate=error) for each, error in zip(fields, discrete.mode_errors, strict=True)]
        return Eigenmodes(modes, discrete.eigenvalues, discrete.bars, assessment.estimate, self._task.law.time_order)
