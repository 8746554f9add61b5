"""One run from t = 0 to the end, window by window. Each is taken again until its steps and its space will do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Protocol

import numpy as np

from ridgepde.adaptivity.formulation import Refinement, Task
from ridgepde.adaptivity.stopping import LARGEST, NEAR_ROUNDING, ROUNDED, STALL_GROWTH, STALL_STEPS, STALLED, Stop
from ridgepde.adaptivity.transient.shares import SavedTime, Shares, tightened
from ridgepde.adaptivity.transient.space import MovingSpace
from ridgepde.adaptivity.transient.start import InitialData
from ridgepde.adaptivity.transient.steps import StepControl, method_for
from ridgepde.adaptivity.transient.window import DOUBLED, SOLUTION, STUNTED, Window
from ridgepde.arrays import Floats
from ridgepde.errors import InputError
from ridgepde.estimation.allowances import relative_tolerance
from ridgepde.estimation.assessment import Target
from ridgepde.estimation.galerkin.discrete import Spectra
from ridgepde.estimation.transient.lookout import Lookout
from ridgepde.estimation.transient.saved import STEP_SHARE, Carried, Examination
from ridgepde.estimation.transient.tails import Tails, evolving
from ridgepde.formulations.transient.projection import transferred
from ridgepde.formulations.transient.restating import law_at
from ridgepde.formulations.transient.semidiscrete import Semidiscrete
from ridgepde.law.coefficients import NotFinite
from ridgepde.law.events import Stretch
from ridgepde.law.subdomains import Subdomains
from ridgepde.solution.evolution import FADED

# Newton's method aims at this share of the error that a window's steps may make.
NEWTON_SHARE = 0.01
# Its matrices are made anew once its corrections fall more slowly than this, and the steps grow only below that.
STALE, EASY = 0.1, 0.3
# A window's steps may make the root of its share of the run of their error, and at least this much of it.
LEAST_SHARE = 0.03
# Waves that are too short for the steps are wrong once, and not anew in every window, so each may make this share.
# They show in an error that halving the steps has failed to lower to that share.
ROUGH_SHARE, SMOOTH_FALL = 0.5, 0.1
# An error of order 1/2 in the step is this many times what the estimate makes of doubled steps.
JUMP_GAIN = 1 / (2**0.5 - 1) / STEP_SHARE[1]
# An error below this share of the solution's norm is rounding.
ROUNDING = 3e-13
# A trial whose error is below this share of its size tells the size, and where the space is short.
ROUGH = 0.05
# The space may be short of a layer until this share of the time to the next saved one has passed.
EARLY = 0.25
# A window's space is refined at most so often.
MOST_REFINEMENTS = 60
# A solution has blown up if it has grown this much since its steps were last that share of their stretch.
BLOWN_UP, CALM = 3.0, 1e-3


class Ended(Exception):
    """A run cannot go on."""

    def __init__(self, stop: Stop) -> None:
        self.stop = stop


class Rewound(Exception):
    """A run is to begin again."""


class Supervisor(Protocol):
    @property
    def seconds(self) -> float: ...

    def heartbeat(self) -> None:
        """Raises Ended once the time is up."""

    def begin_trial(self) -> None: ...

    def offer_rewind(self, time: float) -> None:
        """A change of space leaves short waves behind. Raises Rewound to begin again in the present one."""

    def room(self, system: Semidiscrete, share: float) -> tuple[int, Stop]:
        """The most unknowns, after a trial of that share of what is left of the run; and why no more."""

    def report(self, time: float, estimate: float) -> None: ...


@dataclass
class _Trials:
    """Of one window."""

    refinements: list[tuple[int, float]] = field(default_factory=list)  # the unknowns and the excess before each
    step_errors: list[float] = field(default_factory=list)
    repeats: int = 0
    is_sound: bool = False  # whether the last one's steps were good enough to refine by
    failures: int = 0  # of Newton's method


@dataclass(frozen=True, eq=False)
class _Lack:
    """What the space lacks in a window, and the sizes by which that is judged."""

    own: float  # the solution's size at its end
    size: float  # that to which errors are relative
    floor: float  # rounding
    slack: float  # how many times the usual error may be made this long before a saved time
    portion: float  # about its share of the work that is left
    total: float
    excess: float
    left: Floats  # (pairs, patches): as shares of the top functions
    errors: Floats  # (patches,): the worst of each
    worst: Floats  # (n,): each patch's function then


class March:
    # Of the present space.
    _tracks: Floats
    _tails: Tails
    _energies: Floats  # (2, patches): the sums of a wave's tails so far
    _system: Semidiscrete | None
    _lookout: Lookout | None

    def __init__(self, task: Task, space: MovingSpace, end: float, shares: Shares, supervisor: Supervisor) -> None:
        self._task, self._moving, self._end, self.shares, self._supervisor = task, space, end, shares, supervisor
        self._order, self._tolerance = task.law.time_order, task.tolerance
        self._needed = min([task.tolerance, *(quantity.tolerance or inf for quantity in task.quantities)])
        self._method = method_for(self._order, self._needed * (not shares.is_rough))
        self._steps, self._initial = StepControl(self._method, self._order), InitialData(self._order)
        self.saved: list[SavedTime] = []
        self.time, self.steps = 0.0, 0
        self.limit: Stop | None = None  # why the space or the steps were left short, if they were
        self.unseen: Stop | None = None  # why a narrow feature of the data may have been missed, if one may
        self.has_moved = False  # whether its space has changed after the start
        self.used = Shares(0.0, 0.0, 0.0)  # the most that any window has taken
        self._largest = self._ahead = self._step_floor = self._peak = self._linearised_at = 0.0
        self._offers_start = False
        self._follower_weight = self._needed / _follower_tolerance(task)
        self._stuck = 1.0  # the excess in space that refinement has failed to lower
        self._law = 0.0, law_at(task.subdomains, 0.0)
        self._origin = 0.0  # the last jump
        self._adopt()
        self._largest = self._size(self._tracks[0, :, SOLUTION], 0.0)

    @property
    def steps_suffice(self) -> bool:
        """Whether what it lacks is for the space to give."""
        pairs = (zip(s.examination.assessment.targets, s.examination.by_steps, strict=True) for s in self.saved)
        return all(own <= 0.3 * max(target.allowed, target.error) for each in pairs for target, own in each)

    def stand_in(self, first: float) -> None:
        """Keep the initial data, since no saved time was reached."""
        self.time = 0.0
        self._adopt()
        self.save_start(first, may_refine=False)

    def save_start(self, first: float, may_refine: bool = True) -> None:
        """`first` is the end of the first stretch."""
        trials = _Trials()
        while True:
            system, x = self._linearised(first / 2), self._tracks[0, :, SOLUTION]
            self._largest = self._size(x, 0.0)
            examination = self._examined(system, self._tracks, 0.0, 0.0)
            errors, excess = self._initial.missed(self._tails, system, 0.0), examination.assessment.excess
            if not may_refine or excess <= 1 or not self._refined_by_tails(errors, excess, x, trials, 0.0):
                break
        self.saved.append(SavedTime(0.0, examination, self._moving.unknowns, self._supervisor.seconds))

    def offer_start(self) -> None:
        """Save t = 0 too, if the space of the first steps holds the initial data within the tolerances."""
        self._offers_start = True

    def cross(self, stretch: Stretch, next_saved: float) -> None:
        self._steps.enter(stretch)
        self._origin = stretch.start if stretch.follows_jump else self._origin
        share = 0.0
        while share < 1:
            share = self._advanced(stretch, share, next_saved)
            if self._order == 2 and self.has_moved and self.limit is None:
                self._supervisor.offer_rewind(self.time)

    def _advanced(self, stretch: Stretch, start: float, next_saved: float) -> float:
        """The share of the stretch at which the next window ends."""
        trials = _Trials()
        while True:
            window = self._tried(stretch, start, trials)
            lack = self._lack_of(window, next_saved)
            # Steps that were sound in the last trial need no check while the space is refined.
            was_sound, trials.is_sound = trials.is_sound, False
            if was_sound and self._mended(lack, trials):
                trials.is_sound = True
                continue
            if not window.double(self._tracks):
                self._retreat(window, trials)
                continue
            if len(window.pairs) < len(lack.left):
                lack = self._lack_of(window, next_saved)
            time, size = stretch.time(window.end), lack.size
            step_error, least = (
                self._step_error(window, size, trials),
                ROUGH_SHARE if self.shares.is_rough else LEAST_SHARE,
            )
            step_unit = self._needed * size * max(np.sqrt((time - self.time) / self._end), least)
            step_unit *= max(1, lack.slack * lack.excess / 4)  # there is no use in steps far better than the space
            step_excess = step_error / max(self.shares.steps * step_unit, lack.floor, self._step_floor * size)
            if step_error < ROUGH * lack.own:
                self._ahead = max(self._ahead, lack.own)
            is_refined = not was_sound and step_error < max(ROUGH * size, lack.total) and self._mended(lack, trials)
            if step_excess > 1:
                self._shorten(window, step_excess, step_error / (size or inf), trials)
            if is_refined or step_excess > 1:
                trials.is_sound = is_refined and step_error < ROUGH * size
                continue
            allowed = self.shares.tails * self._needed * size
            if self.time == 0 and self._initial.polish(self._tails.space, allowed, time):
                self._tracks = self._initial.tracks(self._tails.space)
                continue
            if (tracks := window.completed(self._tracks, lack.left)) is None:
                self._retreat(window, trials)
                continue
            if (gain := self._gain) > 1:
                tracks[..., DOUBLED:] += (gain - 1) * (window.doubled[-1].state[..., -1:] - tracks[..., [SOLUTION]])
            self.used.steps = max(self.used.steps, step_error / (step_unit or inf))
            self.used.tails = max(self.used.tails, lack.total / (self._tolerance * size * lack.slack or inf))
            if not window.is_saved or self._is_saved(window, tracks, trials, lack.portion):
                self._accept(window, tracks, lack, step_excess)
                return window.end

    def _accept(self, window: Window, tracks: Floats, lack: _Lack, step_excess: float) -> None:
        if self.time == 0 and self._offers_start:
            self._keep_start(window.system)
        self._tracks, self.time = tracks, window.stretch.time(window.end)
        self.steps += 2 * len(window.pairs)
        self._largest, self._ahead = max(self._largest, lack.own), self._ahead * (not window.is_saved)
        if window.width > CALM:
            self._peak = max(self._peak, float(np.abs(window.solution).max()))
        if window.contraction < EASY:
            self._steps.lengthen(window.stretch, window.width, step_excess)
        if window.contraction > STALE or self._moving.semidiscretiser.transport_varies:
            self._system = None
        estimate = self._tails.norm(tracks[0, :, SOLUTION] - tracks[0, :, STUNTED]) / (lack.size or inf)
        estimate = self.saved[-1].examination.assessment.estimate if window.is_saved else estimate
        self._supervisor.report(self.time, estimate)
        allowed = self.shares.tails * self._tolerance * max(lack.own, FADED * self._largest)
        if self._order == 1 and self.time < self._end and self._moving.coarsen(self._tails, window.solution, allowed):
            self._adopt()

    def _lack_of(self, window: Window, next_saved: float) -> _Lack:
        tails, x, time = self._tails, window.solution, window.stretch.time(window.end)
        law = self._law_at(float(window.stretch.inside(np.array(time))))
        tails.balance(x, law, self._tolerance)
        own = tails.size(x, law, self._tolerance)
        size = max(own, FADED * self._largest, self._ahead * (not window.is_saved), self._largest * (self._order == 2))
        if size > LARGEST:
            raise Ended(self._breakdown())
        floor = ROUNDING * tails.magnitude(x, window.system, window.stretch.end) + 1 / LARGEST
        slack = max(1, EARLY * (next_saved - self._origin) / (time - self._origin)) ** (2 - self._order)
        *found, total = self._tails_of(window, next_saved)
        excess = total / max(self.shares.tails * self._tolerance * size * slack, floor)
        # Where errors fade, later steps are longer.
        portion = ((time - self.time) / (self._end - self.time)) ** (self._order / 2)
        return _Lack(own, size, floor, slack, portion, total, excess, *found)

    def _mended(self, lack: _Lack, trials: _Trials) -> bool:
        """Whether the space was short, and has been refined."""
        return lack.excess > self._stuck and self._refined_by_tails(
            lack.errors, lack.excess, lack.worst, trials, lack.portion
        )

    def _step_error(self, window: Window, size: float, trials: _Trials) -> float:
        error = window.step_error
        if self._follower_weight:
            error = max(error, self._follower_weight * window.follower_error(size))
        if self._order == 2 and trials.step_errors and error < self.shares.steps * self._needed * size:
            self.shares.is_rough |= bool(error > SMOOTH_FALL * trials.step_errors[-1] * size)
        return self._gain * error

    @property
    def _gain(self) -> float:
        """Of the next window's error. A jump leaves its trace in what varies, and that is of low order in the step."""
        semidiscretiser = self._moving.semidiscretiser
        is_felt = semidiscretiser.varies or semidiscretiser.has_time
        return JUMP_GAIN if self._order == 1 and self.time == self._origin and is_felt else 1.0

    def _keep_start(self, system: Semidiscrete) -> None:
        examination = self._examined(system, self._tracks, 0.0, 0.0)
        if (assessment := examination.assessment).excess <= 1:
            for quantity, reading in assessment.readings.items():  # nobody has asked for what is missing then
                assessment.readings[quantity] = replace(reading, warning=None)
            self.saved.insert(0, SavedTime(0.0, examination, self._moving.unknowns, 0.0))

    def _tried(self, stretch: Stretch, start: float, trials: _Trials) -> Window:
        """A window whose data are in sight, and on which Newton's method has worked."""
        length, size = stretch.end - stretch.start, self._size(self._tracks[0, :, SOLUTION], self._law[0])
        share = NEWTON_SHARE * self.shares.steps * self._needed

        width = 1.0

        def accuracy(change: float) -> float:
            return (
                share * max(np.sqrt(width * length / self._end), LEAST_SHARE) * max(size, change, FADED * self._largest)
            )

        while True:
            width, count = self._steps.window(stretch, start)
            times = stretch.inside(stretch.time(start) + length * width * (np.arange(2 * count) + 1) / 2)
            self._lookout = self._lookout or Lookout(self._tails.space, self._moving.semidiscretiser.rules, self._end)
            if (hiding := self._lookout(times)) and self._may_refine():
                trials.refinements.append((self._moving.unknowns, inf))
                if len(trials.refinements) > MOST_REFINEMENTS:
                    self.limit = self.unseen = STALLED
                elif self._is_done(self._moving.halve(hiding, self._task.max_unknowns), None):
                    continue
                self.unseen = self.limit
            self._supervisor.begin_trial()
            system = self._linearised(float(times[0]))
            shifts = [shift for share in (0.5, 1) for shift in self._method.shifts(share * width * length)]
            system.make_room(shifts)
            window = Window(
                self._method, system, self._tails, stretch, start, width, accuracy, self._supervisor.heartbeat
            )
            has_marched = window.march(self._tracks, count)
            self._moving.check_balance(*system.imbalance)
            if has_marched:
                return window
            self._retreat(window, trials)

    def _retreat(self, window: Window, trials: _Trials) -> None:
        """After Newton's method has failed: with new matrices, or else with shorter steps."""
        if self._linearised_at == self.time or not self._moving.semidiscretiser.varies:
            trials.failures += 1  # each of which halves them once more than the last
            excess = 2.0 ** (self._method.order * min(trials.failures, 9) - 1)
            if not self._steps.shorten(window.stretch, window.start, window.width, excess):
                raise Ended(self._breakdown())
            if not self._moving.semidiscretiser.varies_in_time:
                return
        self._system = None

    def _shorten(self, window: Window, excess: float, error: float, trials: _Trials) -> None:
        """`error` is relative. One that is small and no longer falls is rounding."""
        trials.step_errors.append(error)
        if len(trials.step_errors) > 2 and 10 * NEAR_ROUNDING > error > trials.step_errors[-3] / 2:
            self._step_floor, self.limit = 2 * max(trials.step_errors[-3:]), ROUNDED
        elif not self._steps.shorten(window.stretch, window.start, window.width, excess):
            raise Ended(self._breakdown())

    def _breakdown(self) -> Stop:
        peak, place = float(np.abs(self._tracks[0, :, SOLUTION]).max()), f"t = {self.time:.6g}"
        if peak > BLOWN_UP * self._peak:
            return Stop("blow_up", f"the solution blows up at about {place}; end the run before that")
        if not self._moving.semidiscretiser.varies:
            return Stop("stalled", f"the steps have shrunk to nothing at {place}; the data may be singular there")
        return Stop(
            "newton",
            f"Newton's method fails on ever shorter steps at {place}; the solution may blow up there, or leave the "
            "range in which the coefficients are finite and positive",
        )

    def _tails_of(self, window: Window, next_saved: float) -> tuple[Floats, Floats, Floats, float]:
        """The `left`, `errors`, `worst` and `total` of what the space lacks."""
        tails, energies = self._tails, window.energies()
        if self._order == 2:  # a share that changed would excite waves, and a standing one passes through zero
            self._energies = self._energies + energies.sum(axis=0)
        left = np.array([tails.left(self._energies if self._order == 2 else each) for each in energies])
        squares = left**2 * energies[:, 0]
        if self._order == 1 and self.time == self._origin:  # the layers that a jump leaves are at first too thin
            squares[: len(squares) // 2] = 0
            squares[-1] = left[-1] ** 2 * tails.energies(window.solution)[0] if len(squares) == 1 else squares[-1]
            # Coefficients that vary feel those layers, and the steps' ends show nothing of them.
            left[0] = 1 if self._moving.semidiscretiser.varies else left[0]
        if self.time == 0:
            squares += self._initial.missed(tails, window.system, next_saved) ** 2
        solutions = np.array([pair[1].state[0, :, 0] for pair in window.pairs])
        worst = solutions[squares.argmax(axis=0)[tails.owners], np.arange(len(tails.owners))]
        return left, np.sqrt(squares.max(axis=0)), worst, float(np.sqrt(squares.sum(axis=1).max()))

    def _is_saved(self, window: Window, tracks: Floats, trials: _Trials, portion: float) -> bool:
        """Keep the end of a window as a saved time, unless the window must be taken again."""
        time = window.stretch.end
        examination = self._examined(window.system, tracks, time, float(window.stretch.inside(np.array(time))))
        targets = [replace(each, allowed=self.shares.residuals * each.allowed) for each in examination.local]
        excess, assessment = max(target.excess for target in targets), examination.assessment
        # A wave keeps the errors that it has, and a space that followed those would mend nothing.
        may_mend = self._order == 1 or self.time == 0
        is_short = excess > self._stuck and (may_mend or not trials.refinements)
        if assessment.floor > max(self._tolerance, assessment.estimate / 3):
            self.limit = ROUNDED
        elif is_short and self._refined(targets, examination.spectra, excess, trials, portion):
            return False
        self.used.residuals = max(self.used.residuals, self.shares.residuals * excess)
        saved = SavedTime(time, examination, self._moving.unknowns, self._supervisor.seconds)
        # An error that this window has made alone needs no new run.
        last = self.saved[-1] if self.saved else None
        is_new = self.time == (last.time if last else 0) and saved.excess > max(1, 2 * last.excess if last else 0)
        if is_new and may_mend and trials.repeats < 3 and self.limit is None:
            trials.repeats += 1
            self.shares = tightened(self.shares, self.used, [saved])
            self.used = Shares(0.0, 0.0, 0.0)
            return False
        self.saved.append(saved)
        self._lost = 0.0
        return True

    def _examined(self, system: Semidiscrete, tracks: Floats, time: float, inside: float) -> Examination:
        x, doubled, stunted = tracks[0].T
        lost = self._initial.missed(self._tails, system, time)
        lost[0] = np.hypot(lost[0], self._lost)
        carried = Carried(x - doubled, doubled - stunted, lost, self._initial.inherited)
        peaks = self.saved[-1].examination.peaks if self.saved else {}
        try:
            return self._moving.examiner(
                system, self._tails, self._law_at(inside), time, x.copy(), carried, self._largest, peaks
            )
        except NotFinite as error:
            if not self._task.subdomains.is_nonlinear:
                raise InputError(f"at t = {time:.6g}, {error}", error.key) from None
            raise Ended(Stop("newton", f"at t = {time:.6g}, {str(error).split(';')[0]}")) from None

    def _refined_by_tails(self, errors: Floats, excess: float, x: Floats, trials: _Trials, portion: float) -> bool:
        assert self._system is not None
        roots, total = (
            np.concatenate([block.roots for block in self._system.system.volumes]),
            float(np.linalg.norm(errors)),
        )
        if not total:
            return False
        target = Target(total, total / excess, errors**2 / total)
        return self._refined([target], self._tails.spectra(x, roots), excess, trials, portion)

    def _refined(
        self, targets: Sequence[Target], spectra: Spectra, excess: float, trials: _Trials, portion: float
    ) -> bool:
        assert self._system is not None
        if not self._may_refine():
            return False
        trials.refinements.append((self._moving.unknowns, excess))
        self._supervisor.report(self.time, excess * self._tolerance)
        if _has_stalled(trials.refinements, self._tolerance):
            self.limit, self._stuck = ROUNDED if excess * self._tolerance < NEAR_ROUNDING else STALLED, 2 * excess
            return False
        room, stop = self._supervisor.room(self._system, portion)
        return self._is_done(self._moving.refine_by(targets, spectra, room), stop)

    def _may_refine(self) -> bool:
        return self._task.options.space.resolution is None

    def _is_done(self, refinement: Refinement, no_room: Stop | None) -> bool:
        if refinement is Refinement.DONE:
            self._adopt()
        else:
            self.limit = (no_room or STALLED) if refinement is Refinement.NO_ROOM else STALLED
        return refinement is Refinement.DONE

    def _adopt(self) -> None:
        """Bring the tracks into the present space. What that loses of the solution counts as error."""
        space, tails = self._moving.space, Tails(self._moving.space)
        if self.time == 0:
            self._tracks, self._lost = self._initial.tracks(space), 0.0
            self._peak = float(np.abs(self._tracks).max())
        else:
            before, old = self._tails, np.moveaxis(self._tracks, 0, -1)
            new = transferred(space, before.space, old.reshape(before.space.starts[-1], -1), self._moving.sources)
            self._tracks = np.moveaxis(new.reshape(-1, *old.shape[1:]), -1, 0) * tails.is_unknown[:, None]
            self._lost += self._moving.lost
            self.has_moved = True
        self._tails, self._energies = tails, np.zeros((2, len(space.patches)))
        self._system = self._lookout = None
        self._moving.examiner.forget()

    def _linearised(self, time: float) -> Semidiscrete:
        """About the present state; or about its means, where the state overshoots the range of the coefficients."""
        if self._system is None:
            space, x = self._tails.space, self._tracks[0, :, SOLUTION]
            try:
                self._system = self._moving.semidiscretiser(space, x, time)
            except NotFinite:
                try:
                    means = x * (space.one != 0).repeat(space.subdomains.components)
                    self._system = self._moving.semidiscretiser(space, means, time)
                except NotFinite as error:
                    cause = f"at t = {self.time:.6g}, {str(error).split(';')[0]}"
                    if self.time == 0 or not space.subdomains.is_nonlinear:
                        raise InputError(cause, error.key) from None
                    raise Ended(Stop("newton", cause)) from None
            self._linearised_at = self.time
        return self._system

    def _law_at(self, time: float) -> Subdomains:
        if self._law[0] != time:
            self._law = time, law_at(self._task.subdomains, time)
        return self._law[1]

    def _size(self, x: Floats, time: float) -> float:
        return self._tails.size(x, self._law_at(time), self._tolerance)


def _follower_tolerance(task: Task) -> float:
    """What fields with no capacity are held to. A pressure is held only through the reports."""
    subdomains = task.subdomains
    followers = [each for each in subdomains.fields if not evolving(subdomains)[each.rows].any()]
    tolerances = [relative_tolerance(each, task.tolerance) for each in task.quantities if each.uses_gradient]
    tolerances += [task.tolerance for each in followers if not each.is_auxiliary]
    return min(tolerances) if followers and tolerances else inf


def _has_stalled(refinements: Sequence[tuple[int, float]], tolerance: float) -> bool:
    """Whether many refinements and a great growth have failed to halve the excess."""
    sizes, excesses = np.array(refinements).T
    settled = int(np.flatnonzero(excesses <= 2 * excesses[-min(len(excesses), 3) :].min())[0])
    patience = 0.4 if excesses[-1] * tolerance < NEAR_ROUNDING else 1.0
    is_long = len(sizes) - 1 - settled >= int(patience * STALL_STEPS) and excesses[-1] * tolerance < 0.1
    return len(sizes) > MOST_REFINEMENTS or (
        is_long and sizes[-1] >= patience * STALL_GROWTH * max(sizes[settled], 1000)
    )
