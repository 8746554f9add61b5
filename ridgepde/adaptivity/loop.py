"""Solve, estimate by adjoints and refine, until the tolerance and every bar are met or shown to be out of reach."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from math import inf

from ridgepde.adaptivity.formulation import Formulation, Refinement, Task
from ridgepde.adaptivity.stopping import (
    DIVERGED,
    FIXED,
    INHERITED,
    NEAR_ROUNDING,
    NEWTON_FAILED,
    NEWTON_TRIES,
    OUT_OF_RANGE,
    Record,
    Stop,
    exhausted,
    is_out_of_range,
    obstacle,
)
from ridgepde.errors import InputError
from ridgepde.estimation.assessment import Assessment, Estimator
from ridgepde.estimation.geometry import ShapeErrors
from ridgepde.estimation.weighted import Discrete
from ridgepde.solution import Solution, Step
from ridgepde.symbolic.quantity import Quantity

# The quadrature of a reported integral aims at this share of the tolerance.
QUADRATURE_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Outcome:
    """One solve."""

    discrete: Discrete
    assessment: Assessment
    unknowns: int


def _doubted(outcome: Outcome) -> Outcome:
    """A solve that richer spaces could not follow up has no digit that is known."""
    readings = {
        quantity: replace(reading, bar=reading.bar and reading.bar + reading.magnitude)
        for quantity, reading in outcome.assessment.readings.items()
    }
    estimate = max(outcome.assessment.estimate, 1.0)
    return replace(outcome, assessment=replace(outcome.assessment, estimate=estimate, readings=readings))


class AdaptiveRun:
    def __init__(
        self, task: Task, formulation: Callable[[Task], Formulation], progress: Callable[[Step], None] | None
    ) -> None:
        self._started, self._history = time.perf_counter(), list[Step]()
        self._task, self._progress, self._formulation = task, progress, formulation(task)
        self._estimator = Estimator(task.subdomains, task.tolerance)
        self._shape_errors = ShapeErrors(task.law.domain, task.tolerance)
        self._tries = 1 if task.options.formulation == "auto" and self._formulation.has_fallback else NEWTON_TRIES

    def solution(self) -> Solution:
        task, formulation = self._task, self._formulation
        is_fixed = task.options.space.resolution is not None
        if formulation.unknowns > task.max_unknowns and (task.options.max_unknowns or not is_fixed):
            raise InputError(
                f"the space needs {formulation.unknowns:,} unknowns on its {formulation.patches:,} patches, more than "
                f"max_unknowns, {task.max_unknowns:,}; raise that",
                ("solve", "max_unknowns"),
            )
        first = self._attempt(None)
        if not is_fixed:
            return self._result(*self._refined(first), task.tolerance)
        stop = FIXED if task.options.tolerance is not None and first.assessment.excess > 1 else None
        return self._result(
            first, DIVERGED if first.discrete.newton_gap > NEWTON_FAILED else stop, task.options.tolerance
        )

    def _refined(self, last: Outcome) -> tuple[Outcome, Stop | None]:
        best, records, limit = last, list[Record](), self._task.max_unknowns
        while last.assessment.excess > 1 or last.discrete.newton_gap > NEWTON_FAILED:
            records.append(Record.of(last.unknowns, last.discrete, last.assessment))
            if (stop := obstacle(self._task, last.discrete, last.assessment, records, self._tries)) is not None:
                return (_doubted(best) if stop is DIVERGED and best is not last else best), stop
            refinement = self._formulation.refine(last.assessment, room := self._affordable())
            if refinement is Refinement.NO_GAIN:
                return best, exhausted(last.assessment)
            if refinement is Refinement.NO_ROOM and room < limit:
                seconds = self._task.options.max_seconds
                return best, Stop("max_seconds", f"refining further would pass max_seconds, {seconds:g}")
            if refinement is Refinement.NO_ROOM or self._formulation.unknowns > limit:
                return best, Stop("max_unknowns", f"refining further would pass max_unknowns, {limit:,}")
            last, before = self._attempt(last.assessment), last
            if len(last.assessment.readings) > len(before.assessment.readings):
                best, records = last, []  # their excesses do not compare
            # A later solution is the better one, unless rounding has spoilt it or Newton's method has strayed.
            is_spoilt = last.assessment.floor > best.assessment.estimate or last.assessment.estimate < NEAR_ROUNDING
            is_spoilt |= self._task.subdomains.is_nonlinear and last.assessment.estimate > 1 > best.assessment.estimate
            best = best if is_spoilt and last.assessment.excess > best.assessment.excess else last
        return last, None

    def _attempt(self, before: Assessment | None) -> Outcome:
        task, formulation = self._task, self._formulation
        share = 1.0 if before is None else before.share
        goal = task.tolerance if before is None else min(task.tolerance, before.estimate / before.excess)
        with closing(formulation.solve(share * goal)) as discrete:
            waits = formulation.reads_late and task.quantities and not (before and before.readings)
            assessment = self._assessed(discrete, () if waits else task.quantities, share)
            if waits and assessment.excess <= 1:
                assessment = self._assessed(discrete, task.quantities, assessment.share)
        self._history.append(Step(formulation.unknowns, formulation.patches, assessment.estimate, self._seconds))
        if self._progress is not None:
            self._progress(self._history[-1])
        return Outcome(discrete, assessment, formulation.unknowns)

    def _assessed(self, discrete: Discrete, quantities: Sequence[Quantity], share: float) -> Assessment:
        needed = min([self._task.tolerance, *(quantity.tolerance or inf for quantity in quantities)])
        assessment = self._estimator(discrete, quantities, max(QUADRATURE_SHARE * share * needed, 1e-13))
        if self._task.law.domain.gaps is None:  # so that ranks need not gather the field
            return assessment
        return self._shape_errors.added_to(assessment, discrete.field)

    @property
    def _seconds(self) -> float:
        return time.perf_counter() - self._started

    def _affordable(self) -> int:
        """The most unknowns that the next solve may have. The first rank's clock decides."""
        if self._task.options.max_seconds is None:
            return self._task.max_unknowns
        last, left = self._history[-1], self._task.options.max_seconds - self._seconds
        step = last.seconds - (self._history[-2].seconds if len(self._history) > 1 else 0)
        growth = (max(left, 0) / step) ** (2 / 3)
        return self._task.communicator.gather(int(min(self._task.max_unknowns, last.unknowns * growth)))[0]

    def _result(self, outcome: Outcome, stop: Stop | None, tolerance: float | None) -> Solution:
        assessment, discrete = outcome.assessment, outcome.discrete
        if len(assessment.readings) < len(self._task.quantities):
            with closing(discrete):
                assessment = self._assessed(discrete, self._task.quantities, assessment.share)
        if stop is None and tolerance is not None and assessment.shape_limit:
            stop = Stop("geometry", assessment.shape_limit)
        if stop is None and is_out_of_range(discrete, assessment):
            stop, assessment = OUT_OF_RANGE, replace(assessment, estimate=1.0, readings={})
        if stop is None and tolerance is not None and any(each.is_barred for each in assessment.targets):
            stop = INHERITED
        short = [each.quantity for each in assessment.targets if each.excess > 1 or each.is_barred]
        names = list(dict.fromkeys(repr(quantity.name) for quantity in short if quantity))
        if stop is not None and names and assessment.estimate <= self._task.tolerance:
            cause = f"the bar of the reported {', '.join(names)} is above its tolerance"
            stop = replace(stop, reason=f"{cause}, and {stop.reason}")
        return Solution(
            discrete.field,
            unknowns=outcome.unknowns,
            coefficients=discrete.coefficients,
            error_estimate=assessment.estimate,
            tolerance=tolerance,
            reason=None if stop is None else stop.reason + self._formulation.remedy,
            status=None if stop is None else stop.status,
            readings=assessment.readings,
            error_scale=assessment.share,
            seconds=self._seconds,
            history=tuple(self._history),
            solver=discrete.solver,
            formulation=self._formulation.name,
            warnings=[part.warning for part in self._formulation.free if part.warning],
        )
