"""Solve, estimate, refine, until the tolerance is met or shown to be out of reach."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ridgepde.adaptivity.least_squares.goals import Bars, Goals
from ridgepde.adaptivity.least_squares.obstacles import SLENDER, SOFT, Record, obstacle
from ridgepde.adaptivity.least_squares.refinement import ResidualRefiner, first_resolution
from ridgepde.adaptivity.least_squares.run import Attempt, Run
from ridgepde.adaptivity.options import Options
from ridgepde.adaptivity.stopping import DIVERGED, FIXED, NEWTON_FAILED, RESONANT, ROUNDED, STALLED, Stop
from ridgepde.law.conservation import ConservationLaw
from ridgepde.patches.simplicial.patch import Patch
from ridgepde.solution import Solution, Step
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity

# The true error may be this many times the estimate, so the estimate must be that far within the tolerance.
MARGIN = 3.0
# Reported quantities may tighten the goal this many times, each time by twice what their bars need, up to a limit.
MOST_TIGHTENINGS, OVERSHOOT, LARGEST_FACTOR = 8, 2.0, 100.0


def by_least_squares(
    law: ConservationLaw,
    options: Options,
    guess: Sequence[Program] | None,
    quantities: Sequence[Quantity],
    progress: Callable[[Step], None] | None,
) -> Solution:
    run = Run(law, options, guess, quantities, progress)
    goals, resolution = Goals(run, quantities), options.space.resolution
    return _adaptive(run, goals) if resolution is None else _fixed(run, goals, resolution, options)


def _fixed(run: Run, goals: Goals, resolution: int, options: Options) -> Solution:
    """The space as given. A poorer one on the same patches serves to estimate its error."""
    patch_laws = run.uniform(resolution)
    if options.max_unknowns:
        run.check_size(patch_laws)
    poorer = run.attempt(run.uniform(resolution - 1), None, {}) if resolution > 1 else None
    attempt = run.attempt(patch_laws, poorer, {})
    run.record(attempt)
    assessment, stop = goals.assess(attempt), None
    if attempt.newton_gap > NEWTON_FAILED:
        stop = DIVERGED
    elif options.tolerance is not None and MARGIN * attempt.estimate.value > options.tolerance:
        stop = FIXED
    elif options.tolerance is not None and assessment.excesses:
        stop = _with_bars(FIXED, assessment)
    return run.solution(attempt, assessment.readings, options.tolerance, stop)


def _adaptive(run: Run, goals: Goals) -> Solution:
    goal, tightenings = run.tolerance / MARGIN, 0
    resolution = first_resolution(run.subdomains.mesh.dimension, goal)
    patch_laws = run.uniform(resolution)
    while resolution > 1 and 2 * sum(patch_law.space.unknowns for patch_law in patch_laws) > run.limit:
        resolution -= 1
        patch_laws = run.uniform(resolution)
    run.check_size(patch_laws)
    refiner = ResidualRefiner(run)
    records: list[Record] = []
    before = best = None
    parents: dict[Patch, Patch] = {}
    while True:
        attempt = run.attempt(patch_laws, before, parents, goal)
        approximation, estimate = attempt.approximation, attempt.estimate
        run.record(attempt)
        amplification, compliance = approximation.amplification, approximation.compliance
        records.append(Record(approximation.unknowns, estimate, amplification, compliance, attempt.newton_gap))
        best = attempt if best is None or _supersedes(attempt, best) else best
        # An estimate of zero means that all the data are zero.
        if estimate.value == 0 or (before is not None and estimate.value <= goal):
            assessment = goals.assess(attempt)
            if not assessment.excesses:
                return run.solution(attempt, assessment.readings, run.tolerance, None)
            factor = min(OVERSHOOT * max(assessment.excesses.values()), LARGEST_FACTOR)
            goal, tightenings = estimate.value / factor, tightenings + 1
        stop = STALLED if tightenings > MOST_TIGHTENINGS else obstacle(run.subdomains, records)
        if stop is None:
            resolutions, parents = refiner.refine(attempt, goal)
            patch_laws = [
                run.patch_law(patch, resolutions[patch]) if patch in resolutions else approximation.by_patch[patch][0]
                for patch in run.partition
            ]
            if not resolutions:
                stop = ROUNDED if estimate.value < 1e-8 else STALLED
            elif sum(patch_law.space.unknowns for patch_law in patch_laws) > run.limit:
                stop = Stop("max_unknowns", f"refining further would pass max_unknowns, {run.limit:,}")
            elif not run.has_time_for(patch_laws):
                stop = Stop("max_seconds", f"refining further would pass max_seconds, {run.max_seconds:g}")
        if stop is not None:
            stop = RESONANT if stop == ROUNDED and attempt.is_doubtful else stop
            if compliance > SOFT and run.subdomains.components > 1:
                stop = replace(stop, reason=f"{stop.reason}; {SLENDER}")
            return _stopped(run, best, goals.assess(best), stop, is_within=tightenings > 0)
        before = attempt


def _stopped(run: Run, best: Attempt, assessment: Bars, stop: Stop, is_within: bool) -> Solution:
    """`is_within` if the tolerance was met before. The bars may have met theirs since, short of the tightened goal."""
    if is_within and MARGIN * best.estimate.value <= run.tolerance:
        return run.solution(
            best, assessment.readings, run.tolerance, _with_bars(stop, assessment) if assessment.excesses else None
        )
    return run.solution(best, assessment.readings, run.tolerance, stop)


def _with_bars(stop: Stop, assessment: Bars) -> Stop:
    names = ", ".join(map(repr, assessment.excesses))
    return replace(stop, reason=f"the bar of the reported {names} is above its tolerance, and {stop.reason}")


def _supersedes(attempt: Attempt, best: Attempt) -> bool:
    """Unless its estimate is clearly worse, and it does not contradict the earlier one."""
    estimate, earlier = attempt.estimate, best.estimate
    return earlier.change == np.inf or not estimate.change <= MARGIN * earlier.value < estimate.value
