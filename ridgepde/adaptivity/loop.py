"""Solve, estimate, refine, until the tolerance is met or shown to be out of reach."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ridgepde.adaptivity.choice import chosen_formulation
from ridgepde.adaptivity.goals import LARGEST_FACTOR, NEAR_ROUNDING, unsettled
from ridgepde.adaptivity.options import Options
from ridgepde.adaptivity.refinement import Refiner, first_resolution
from ridgepde.adaptivity.run import Attempt, Run
from ridgepde.adaptivity.stopping import NEWTON_FAILED, RESONANT, ROUNDED, SLENDER, SOFT, STALLED, Record, obstacle
from ridgepde.errors import AccuracyWarning
from ridgepde.geometry.patches import Patch
from ridgepde.solution import Solution, Step
from ridgepde.solvers.linear import check_backend
from ridgepde.solvers.threads import serial_blas
from ridgepde.symbolic.law import ConservationLaw
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity

# The true error may be this many times the estimate, so the estimate must be that far within the tolerance.
MARGIN = 3.0
# Reported quantities may tighten the goal this many times.
MOST_TIGHTENINGS = 5


def solve_law(
    law: ConservationLaw,
    options: Options,
    *,
    guess: Sequence[Program] | None = None,
    quantities: Sequence[Quantity] = (),
    progress: Callable[[Step], None] | None = None,
) -> Solution:
    """Warns if the tolerance is missed. Under MPI every rank calls it, and gets the whole solution."""
    check_backend(options.backend, options.preconditioner, options.petsc)
    options = replace(options, formulation=chosen_formulation(law, options, quantities))
    with serial_blas():
        run = Run(law, options, guess, progress)
        resolution = options.space.resolution
        solution = _adaptive(run, quantities) if resolution is None else _fixed(run, resolution, options)
    if solution.reason is not None:
        missed = "" if solution.tolerance is None else f"The tolerance {solution.tolerance:.2g} was not reached: "
        message = f"{missed}{solution.reason}. The error estimate is {solution.error_estimate:.1e}."
        warnings.warn(message, AccuracyWarning, stacklevel=3)
    return solution


def _fixed(run: Run, resolution: int, options: Options) -> Solution:
    """The space as given. A poorer one on the same patches serves to estimate its error."""
    elements = run.uniform(resolution)
    if options.max_unknowns:
        run.check_size(elements)
    poorer = run.attempt(run.uniform(resolution - 1), None, {}) if resolution > 1 else None
    attempt = run.attempt(elements, poorer, {})
    run.record(attempt)
    reason = None
    if attempt.newton_gap > NEWTON_FAILED:
        reason = "Newton's method did not converge"
    elif options.tolerance is not None and MARGIN * attempt.estimate.value > options.tolerance:
        reason = "space.resolution fixes the space; raise it, or remove it to let the solver refine"
    return run.solution(attempt, options.tolerance, reason)


def _adaptive(run: Run, goals: Sequence[Quantity]) -> Solution:
    goal, tightenings = run.tolerance / MARGIN, 0
    resolution = first_resolution(run.zoning.mesh.dimension, goal)
    elements = run.uniform(resolution)
    while resolution > 1 and 2 * sum(element.unknowns for element in elements) > run.limit:
        resolution -= 1
        elements = run.uniform(resolution)
    run.check_size(elements)
    refiner = Refiner(run)
    records: list[Record] = []
    before = best = None
    parents: dict[Patch, Patch] = {}
    while True:
        attempt = run.attempt(elements, before, parents, goal)
        approximation, estimate = attempt.approximation, attempt.estimate
        run.record(attempt)
        amplification, compliance = approximation.amplification, approximation.compliance
        records.append(Record(approximation.unknowns, estimate, amplification, compliance, attempt.newton_gap))
        best = attempt if best is None or _supersedes(attempt, best) else best
        reason = None
        if estimate.value == 0:  # all the data are zero
            return run.solution(attempt, run.tolerance, None)
        if before is not None and estimate.value <= goal:
            solution = run.solution(attempt, run.tolerance, None)
            earlier = partial(run.solution, before, run.tolerance, None)
            factors, zeros = unsettled(goals, solution, earlier, run.zoning, approximation, estimate)
            if not tightenings and run.zoning.mesh.dimension == 2:  # where a closer look is cheap
                factors |= {name: LARGEST_FACTOR for name in zeros if estimate.value > LARGEST_FACTOR * NEAR_ROUNDING}
            if not factors:
                for name, bound in zeros.items():
                    message = f"The reported {name!r} cannot be told from zero: it is known to within {bound:.1e} only."
                    warnings.warn(message, AccuracyWarning, stacklevel=4)
                return solution
            if tightenings == MOST_TIGHTENINGS:
                return run.solution(best, run.tolerance, f"the reported {', '.join(map(repr, factors))} did not settle")
            goal, tightenings = estimate.value / max(factors.values()), tightenings + 1
        reason = obstacle(run.zoning, records)
        if reason is None:
            resolutions, parents = refiner.refine(attempt, goal)
            elements = [
                run.element(patch, resolutions[patch]) if patch in resolutions else approximation.by_patch[patch][0]
                for patch in run.layout
            ]
            if not resolutions:
                reason = ROUNDED if estimate.value < 1e-8 else STALLED
            elif sum(element.unknowns for element in elements) > run.limit:
                reason = f"refining further would pass max_unknowns, {run.limit:,}"
        if reason is not None:
            reason = RESONANT if reason == ROUNDED and attempt.is_doubtful else reason
            reason = f"the reported quantities had not settled, and {reason}" if tightenings else reason
            is_soft = compliance > SOFT and run.zoning.components > 1 and not approximation.is_galerkin
            reason = f"{reason}; {SLENDER}" if is_soft else reason
            return run.solution(best, run.tolerance, reason)
        before = attempt


def _supersedes(attempt: Attempt, best: Attempt) -> bool:
    """Unless its estimate is clearly worse, and it does not contradict the earlier one."""
    estimate, earlier = attempt.estimate, best.estimate
    return earlier.change == np.inf or not estimate.change <= MARGIN * earlier.value < estimate.value
