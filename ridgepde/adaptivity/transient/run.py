"""Marching to the end, and again more tightly for as long as the errors that it carried pass the tolerance."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ridgepde.adaptivity.formulation import Task
from ridgepde.adaptivity.stopping import FIXED, INHERITED, NEAR_ROUNDING, ROUNDED, Stop
from ridgepde.adaptivity.transient.march import Ended, March, Rewound
from ridgepde.adaptivity.transient.shares import SavedTime, Shares, tightened
from ridgepde.adaptivity.transient.space import MovingSpace
from ridgepde.errors import InputError
from ridgepde.formulations.transient.semidiscrete import Semidiscrete
from ridgepde.law.events import stretches_of
from ridgepde.linalg.linear import check_backend
from ridgepde.solution import Solution, Step
from ridgepde.solution.evolution import Evolution, TimeStep

MOST_RUNS = 8
# A run that has passed its tolerance is begun again at once within this share of its time, or by this excess.
EARLY, HOPELESS = 0.25, 1e3
# Between these shares of its time, a wave whose space has changed begins again.
REWINDS = 0.04, 0.35
# A factor has at most this many entries, so that those of a window take about 6 GB.
MOST_ENTRIES = 1.2e8
# The foot of a pulse counts down to this share of the tolerance.
FOOT = 1e-3

INTERRUPTED = Stop("interrupted", "the run was interrupted")
AMPLIFIED = Stop(
    "stalled",
    "tighter runs have stopped lowering the errors that earlier times hand on; the solution may be unstable or rough, "
    "or pass through zero at a saved time",
)


class TimeRun:
    def __init__(
        self, task: Task, saved: Sequence[float], offers_start: bool, progress: Callable[[Step], None] | None
    ) -> None:
        self._started = self._trial = time.perf_counter()
        self._task, self._saved, self._offers_start, self._progress = task, saved, offers_start, progress
        self._stretches = stretches_of(task.subdomains, saved, FOOT * task.tolerance)
        self._space, self._marches = MovingSpace(task), list[March]()
        self._rewound = REWINDS[0] * saved[-1] / 2
        self._is_fixed = task.options.space.resolution is not None
        if self._space.unknowns > task.max_unknowns and (task.options.max_unknowns or not self._is_fixed):
            raise InputError(
                f"the space needs {self._space.unknowns:,} unknowns on its {self._space.patches:,} patches, more than "
                f"max_unknowns, {task.max_unknowns:,}; raise that",
                ("solve", "max_unknowns"),
            )

    def evolution(self) -> Evolution:
        """A KeyboardInterrupt gets what was reached as its `evolution`, if any saved time was."""
        with self._space.examiner:
            try:
                return self._result(self._runs())
            except Ended as ending:
                return self._result(ending.stop)
            except KeyboardInterrupt as interruption:
                if any(march.saved for march in self._marches):
                    vars(interruption)["evolution"] = self._result(INTERRUPTED)
                raise

    def _runs(self) -> Stop | None:
        shares, excesses, is_scout = Shares(), list[float](), False
        for number in range(MOST_RUNS):
            march, is_whole = self._run(shares, may_leave=number < MOST_RUNS - 2)
            excess = max(each.excess for each in march.saved)
            if excess <= 1:
                return march.unseen
            if self._is_fixed and march.steps_suffice:
                return FIXED if self._task.options.tolerance is not None else None
            if march.limit is not None:
                return march.limit
            excesses += [excess] * is_whole
            if len(excesses) > 2 and excess > 0.7 * excesses[-3]:
                break
            # Waves that were refined on the way may do as they are, in the space that they have found.
            is_scout = self._task.law.time_order == 2 and march.has_moved and not is_scout
            if is_scout:
                shares = replace(march.shares, steps=tightened(march.shares, march.used, march.saved).steps)
                continue
            # Errors that have begun to add up go on doing so.
            growth = min(self._saved[-1] / march.time, 1 / EARLY) if sum(e.time > 0 for e in march.saved) > 1 else 1.0
            shares = tightened(march.shares, march.used, march.saved, growth)
        return ROUNDED if excess * self._task.tolerance < NEAR_ROUNDING else AMPLIFIED

    def _run(self, shares: Shares, may_leave: bool) -> tuple[March, bool]:
        while True:
            march = March(self._task, self._space, self._saved[-1], shares, self)
            self._marches = [self._best, march] if self._marches else [march]
            with suppress(Rewound):
                return march, self._marched(march, may_leave)

    def offer_rewind(self, time: float) -> None:
        """Each is taken at twice the time of the last, so that all together cost less than a run."""
        if 2 * self._rewound <= time <= REWINDS[1] * self._saved[-1]:
            self._rewound = time
            raise Rewound

    def _marched(self, march: March, may_leave: bool) -> bool:
        """Whether it has reached the end."""
        if self._saved[0] == 0:
            march.save_start(self._stretches[0].end)
        elif self._offers_start:
            march.offer_start()
        coming = (each for each in self._saved if each > 0)
        next_saved = next(coming)
        for stretch in self._stretches:
            march.cross(stretch, next_saved)
            if stretch.is_saved and stretch.end < self._saved[-1]:
                next_saved, excess = next(coming), march.saved[-1].excess
                is_early = stretch.end <= EARLY * self._saved[-1] and not (
                    march.has_moved and self._task.law.time_order == 2
                )
                is_lost = excess > (1 if is_early else HOPELESS)
                if is_lost and may_leave and march.limit is None and not self._is_fixed:
                    return False
        return True

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def heartbeat(self) -> None:
        """The first rank's clock decides."""
        limit = self._task.options.max_seconds
        if limit is not None and self._task.communicator.gather(self.seconds > limit)[0]:
            raise Ended(Stop("max_seconds", f"the run has taken max_seconds, {limit:g}"))

    def room(self, system: Semidiscrete, share: float) -> tuple[int, Stop]:
        task, unknowns = self._task, system.space.size
        limits = [
            (
                task.max_unknowns,
                Stop("max_unknowns", f"refining further would pass max_unknowns, {task.max_unknowns:,}"),
            )
        ]
        growth = (MOST_ENTRIES / system.ordering.entries) ** 0.7
        limits.append(
            (int(growth * unknowns), Stop("max_unknowns", "refining further would need factors of over 6 GB"))
        )
        if (seconds := task.options.max_seconds) is not None and share:
            needed = (time.perf_counter() - self._trial) * (1 / share + 1)
            most = task.communicator.gather(
                int(unknowns * min(max(seconds - self.seconds, 0) / needed, 1e6) ** (2 / 3))
            )[0]
            limits.append((most, Stop("max_seconds", f"refining further would pass max_seconds, {seconds:g}")))
        return min(limits, key=lambda limit: limit[0])

    def begin_trial(self) -> None:
        self._trial = time.perf_counter()

    def report(self, reached: float, estimate: float) -> None:
        if self._progress is not None:
            self._progress(
                TimeStep(self._space.unknowns, self._space.patches, estimate, self.seconds, reached, self._saved[-1])
            )

    @property
    def _best(self) -> March:
        """The one that has come farthest, and of those the most accurate."""

        def merit(march: March) -> tuple[float, float]:
            return (march.saved[-1].time, -max(each.excess for each in march.saved)) if march.saved else (-1.0, 0.0)

        return max(self._marches, key=merit)

    def _result(self, stop: Stop | None) -> Evolution:
        march, end = self._best, self._saved[-1]
        if not march.saved:
            march.stand_in(self._stretches[0].end)
        tolerance = self._task.options.tolerance if self._is_fixed else self._task.tolerance
        if (
            stop is not INTERRUPTED
            and march.time == end
            and march.unseen is None
            and all(e.excess <= 1 for e in march.saved)
        ):
            stop = None
        assessments = [each.examination.assessment for each in march.saved]
        if stop is None and tolerance is not None:
            stop = next((Stop("geometry", each.shape_limit) for each in assessments if each.shape_limit), None)
            stop = stop or next(
                (INHERITED for each in assessments for target in each.targets if target.is_barred), None
            )
        estimate = max(1.0 if march.unseen else 0.0, *(each.estimate for each in assessments))
        short = (
            target.quantity for each in assessments for target in each.targets if target.excess > 1 or target.is_barred
        )
        names = ", ".join(dict.fromkeys(repr(quantity.name) for quantity in short if quantity))
        if stop is not None and names and estimate <= self._task.tolerance:
            stop = replace(stop, reason=f"the bar of the reported {names} is above its tolerance, and {stop.reason}")
        solver = {
            "backend": check_backend(self._task.options),
            "ksp": "preonly",
            "pc": "lu",
            "iterations": 0,
            "steps": march.steps,
        }

        def facts(saved: SavedTime, own: Stop | None) -> dict[str, Any]:
            return {
                "unknowns": saved.unknowns,
                "tolerance": tolerance,
                "reason": own and own.reason,
                "status": own and own.status,
                "error_scale": saved.examination.assessment.share,
                "solver": solver,
                "formulation": self._space.name,
            }

        history = tuple(
            TimeStep(each.unknowns, len(each.examination.function.pieces), own.estimate, each.seconds, each.time, end)
            for each, own in zip(march.saved, assessments, strict=True)
        )
        is_met = [each.excess <= 1 and march.time > 0 and not march.unseen for each in march.saved]
        states = [
            Solution(
                each.examination.function,
                error_estimate=step.estimate,
                readings=each.examination.assessment.readings,
                seconds=each.seconds,
                history=(step,),
                **facts(each, None if met and (stop is None or stop.status not in ("geometry", "fields")) else stop),
            )
            for each, step, met in zip(march.saved, history, is_met, strict=True)
        ]
        whole = facts(max(march.saved, key=lambda each: each.unknowns), stop) | {"error_scale": assessments[-1].share}
        whole["warnings"] = [part.warning for part in self._space.free if part.warning]
        times = [each.time for each in march.saved]
        return Evolution(times, states, error_estimate=estimate, seconds=self.seconds, history=history, **whole)
