"""The estimate and the bars at a saved time: the error that the space makes then, and what earlier errors have become.

The solution is also the Galerkin solution of a steady problem, whose source holds its derivative in time (Makridakis
and Nochetto, 2003). A residual that lasts for a time t acts as on that problem with the reaction C/t, whose error the
steady estimate gives. The companions of the solution carry the rest.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from math import hypot, inf, log

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.allowances import allowance, profile_size, relative_tolerance
from ridgepde.estimation.assessment import Assessment, Estimator, Target
from ridgepde.estimation.galerkin.discrete import GalerkinSolution, Spectra
from ridgepde.estimation.galerkin.functionals import Functional
from ridgepde.estimation.galerkin.validation import Validator
from ridgepde.estimation.geometry import ShapeErrors
from ridgepde.estimation.level import level_of
from ridgepde.estimation.transient.tails import Tails, evolving
from ridgepde.formulations.galerkin.field import FieldBuilder
from ridgepde.formulations.galerkin.system import Galerkin, System
from ridgepde.formulations.transient.restating import Restatement
from ridgepde.formulations.transient.semidiscrete import Semidiscrete
from ridgepde.law.subdomains import Subdomains
from ridgepde.solution.evolution import FADED
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.readings import Reading
from ridgepde.symbolic import graph
from ridgepde.symbolic.quantity import Quantity

# By the order in time: the share of the change from doubled steps that counts. Gauss's method damps nothing, so a wave
# that neither length of step follows is as wrong in both.
STEP_SHARE = {1: 1 / 3, 2: 1.0}
# The companion in space is magnified by what the residuals see beyond the coefficients, up to this.
MOST_MAGNIFIED = 3.0
# Shifts are powers of this, so that saved times share a factorisation.
SHIFT_RATIO = 4.0
# The quadrature of a reported integral aims at this share of the tolerance.
QUADRATURE_SHARE = 0.03
# A misfit at a point may be this many times its root mean square on the patch.
PEAK = 5.0
# And a packet of waves that many times.
CREST = 2.0
# A quantity that has faded keeps this share of its greatest size as rounding, of the times too.
PAST_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Carried:
    """The errors that a solution has brought with it."""

    by_steps: Floats  # (n,): what doubled steps change
    by_space: Floats  # (n,): what the functions that the space lacks would change
    lost: Floats  # (patches,): the norms of what projections have left out, and may not have faded
    inherited: float  # the root mean square error of the fields in the initial data


@dataclass(frozen=True, eq=False)
class Examination:
    function: Piecewise
    assessment: Assessment  # of all errors together
    local: list[Target]  # the errors that the present residuals cause
    spectra: Spectra
    by_steps: list[float]  # the part of each target's error that is the steps'
    peaks: dict[Quantity | int, float]  # so far: the greatest allowance of each quantity, and size of each field


class _Reconstruction(System):
    """The steady problem that x solves. Its blocks are the law's, and its solves are those of the shifted system."""

    def __init__(self, galerkin: Galerkin, system: System, shifted: System, load: Floats) -> None:
        super().__init__(galerkin, system.space, system.volumes, system.faces)
        self.load, self.may_resonate = load, False
        vars(self)["solve"] = shifted.solve


class _Recording(GalerkinSolution):
    functionals: dict[Quantity, Functional]

    def linearised(self, quantity: Quantity, accuracy: float) -> Functional:
        self.functionals[quantity] = super().linearised(quantity, accuracy)
        return self.functionals[quantity]


@dataclass(eq=False)
class _Ledger:
    """Adds the errors that were carried to those of the present residuals, target by target."""

    tails: Tails
    carried: Carried
    time: float
    tolerance: float
    order: int  # in time
    now: Floats  # (n,): the part of the companion in space that the present residuals account for
    peaks: dict[Quantity | int, float]
    local: list[Target] = field(default_factory=list)
    totals: list[Target] = field(default_factory=list)
    by_steps: list[float] = field(default_factory=list)
    gain: float = 1.0  # of the companion in space

    def greatest(self, key: Quantity | int, value: float) -> float:
        self.peaks[key] = max(value, self.peaks.get(key, 0.0))
        return self.peaks[key]

    def add_field(self, target: Target, number: int | None, its_size: float, size: float, others: float) -> float:
        """Its relative error. The target is relative to `its_size`; with no `number`, it is that of all of u."""
        tails, carried = self.tails, self.carried

        def norm(x: Floats) -> float:
            return tails.norm(x) if number is None else float(tails.norms(x)[number])

        gain = float(np.clip(target.error / (norm(self.now) or inf), 1, MOST_MAGNIFIED))
        self.gain, inherited = max(self.gain, gain), carried.inherited * float(np.sqrt(tails.space.volumes.sum()))
        in_space = max(target.error * (self.time > 0), gain * norm(carried.by_space))
        self.by_steps.append(STEP_SHARE[self.order] * norm(carried.by_steps))
        error = hypot(in_space, *carried.lost) + self.by_steps[-1]
        self._add(replace(target, allowed=target.allowed + self.tolerance * max(size - its_size, 0)), error, inherited)
        total = others * its_size + error + inherited
        return total / (max(size, total / 100) or 1)

    def add_quantity(self, target: Target, reading: Reading, functional: Functional) -> Reading:
        tails, carried, quantity = self.tails, self.carried, target.quantity
        assert quantity is not None
        self.by_steps.append(_effect(functional, tails, STEP_SHARE[self.order] * carried.by_steps))
        earlier = _effect(functional, tails, self.gain * (carried.by_space - self.now))
        if self.order == 2 and functional.spots:
            earlier = max(earlier, _effect_from_nearby(functional, tails, self.gain * carried.by_space))
        error = target.error + self.by_steps[-1] + earlier
        if self.time == 0 and not np.isfinite(error := _at_start(functional, tails, carried)):
            self._add(target, 0.0, 0.0)
            text = f"The reported {quantity.name!r} is not settled by the initial data, so it has no value at t = 0."
            return Reading(None, None, None, 0.0, warning=text)
        one = tails.space.one.repeat(tails.space.subdomains.components)
        self._add(target, error, inherited := carried.inherited * _effect(functional, tails, one))
        rounding = min(
            PAST_ROUNDING * self.peaks[quantity] / relative_tolerance(quantity, self.tolerance), target.allowed
        )
        return replace(reading, bar=max((reading.bar or 0.0) - target.error + error + inherited, rounding))

    def _add(self, target: Target, error: float, inherited: float) -> None:
        total = replace(target, error=error).with_inherited(inherited)
        self.local.append(target)
        self.totals.append(replace(total, is_barred=total.is_barred or target.is_barred))


class Examiner(ExitStack):
    """Leaving the context frees its factors."""

    def __init__(
        self,
        galerkin: Galerkin,
        fields: FieldBuilder,
        validator: Validator,
        quantities: Sequence[Quantity],
        tolerance: float,
    ) -> None:
        super().__init__()
        self._galerkin, self._fields, self._validator = galerkin, fields, validator
        self._quantities, self._tolerance = quantities, tolerance
        self._law: tuple[Subdomains, Estimator] | None = None
        self._shape_errors: ShapeErrors | None = None
        self._shifted: tuple[Semidiscrete, float, System] | None = None

    def __call__(
        self,
        system: Semidiscrete,
        tails: Tails,
        law: Subdomains,
        time: float,
        x: Floats,
        carried: Carried,
        largest: float,
        peaks: dict[Quantity | int, float],
    ) -> Examination:
        """`law` stands at that time. `largest` is the greatest size so far, and `peaks` are from the last time."""
        if self._law is None or self._law[0] is not law:
            self._law = law, Estimator(law, self._tolerance)
        self._shape_errors = self._shape_errors or ShapeErrors(law.domain, self._tolerance)
        state, norm = x.reshape(-1, law.components), tails.norm(x)
        present = self._galerkin.discretise(Restatement(law, True)(system.space), state if law.is_nonlinear else None)
        shift, own_size = _shift(system, present, time), tails.size(x, law, self._tolerance)
        if time == 0 and self._shifted is not None and self._shifted[0] is system:
            shift = self._shifted[1]  # no residual has acted yet, so any will do
        problem = self._reconstruction(system, present, shift, state)
        discrete = _Recording(problem, state, self._fields(present, state), 0.0, self._validator)
        discrete.functionals, moved = {}, {_at(quantity, time): quantity for quantity in self._quantities}
        needed = min([self._tolerance, *(quantity.tolerance or inf for quantity in moved)])
        accuracy = max(QUADRATURE_SHARE * needed * own_size / (norm or 1), 1e-13)
        local = self._shape_errors.added_to(self._law[1](discrete, list(moved), accuracy), discrete.field)

        # What the companion would differ by, had it been stepped once from the solution's own past.
        now = carried.by_space * tails.is_top
        now -= system.solve(shift, system.shifted(shift, now[:, None]), is_lower=True)[:, 0]
        ledger = _Ledger(tails, carried, time, self._tolerance, system.order, now, dict(peaks))
        held = [k for k, each in enumerate(law.fields) if not each.is_auxiliary]
        of_fields = [target for target in local.targets if target.quantity is None]
        if time and norm < PAST_ROUNDING * tails.magnitude(x, system, time):  # a fluid at rest is held to its rounding
            of_fields[0] = replace(first := of_fields[0], allowed=max(first.allowed, 10 * (first.error + norm)))
            local = replace(local, estimate=first.error / of_fields[0].allowed * self._tolerance, floor=0.0)
        if len(held) == 1:
            its_size = max(
                local.share * system.space.norm(state), law.is_mixed * of_fields[0].allowed / self._tolerance
            )
            its_sizes, sizes = [its_size], [max(own_size, FADED * largest, law.is_mixed * its_size)]
        else:
            its_sizes = [target.allowed / self._tolerance for target in of_fields]
            sizes = [max(own, FADED * ledger.greatest(k, own)) for k, own in zip(held, its_sizes, strict=True)]
        # The part of the estimate that the shape and the fields in the data cause.
        others = local.estimate - max(t.error / (own or inf) for t, own in zip(of_fields, its_sizes, strict=True))
        numbers = held if len(held) > 1 else [None]
        fields = zip(of_fields, numbers, its_sizes, sizes, strict=True)
        estimates, readings = [ledger.add_field(*next(fields), max(others, 0))], {}
        level, root = level_of(law, discrete.mean), float(np.sqrt(discrete.volume))
        for target in local.targets[1:]:
            if (quantity := target.quantity) is None:
                estimates.append(ledger.add_field(*next(fields), max(others, 0)))
                continue
            reading, least = local.readings[quantity], profile_size(quantity, local.readings)
            own, wider = (
                allowance(quantity, reading, level, each[0] / root, self._tolerance, least)
                for each in (its_sizes, sizes)
            )
            widening = max(wider, FADED * ledger.greatest(moved[quantity], wider)) - own
            target = replace(target, allowed=target.allowed + max(widening, 0), quantity=moved[quantity])
            readings[quantity] = ledger.add_quantity(target, reading, discrete.functionals[quantity])
        assessment = replace(
            local,
            estimate=max(estimates),
            share=local.share if len(held) > 1 else sizes[0] / norm if norm else 1.0,
            floor=local.floor * its_sizes[0] / (sizes[0] or 1),
            readings={moved[quantity]: reading for quantity, reading in (local.readings | readings).items()},
            targets=ledger.totals,
        )
        return Examination(discrete.field, assessment, ledger.local, discrete.spectra, ledger.by_steps, ledger.peaks)

    def forget(self) -> None:
        """Free the factors of the last space."""
        self.close()
        self._shifted = None

    def _reconstruction(self, system: Semidiscrete, present: System, shift: float, state: Floats) -> System:
        if self._shifted is None or self._shifted[:2] != (system, shift) or not system.is_linear:
            self.close()
            volumes = [
                replace(volume, matrix=volume.matrix + system.shift_block(k, shift), may_resonate=False)
                for k, volume in enumerate(present.volumes)
            ]
            self._shifted = (
                system,
                shift,
                self.enter_context(System(self._galerkin, present.space, volumes, present.faces)),
            )
        shifted = self._shifted[2]
        load = (
            system.shifted(shift, state.reshape(-1, 1)) if system.is_linear else shifted.load - shifted.residual(state)
        )
        return _Reconstruction(self._galerkin, present, shifted, load.reshape(state.shape))


def _shift(system: Semidiscrete, present: System, time: float) -> float:
    """About 1/t; and faster than any source grows, so that the steady problem is far from resonance."""
    growth = float((2 * np.array([volume.growth for volume in present.volumes]) / system.capacities).max())
    return max(SHIFT_RATIO ** round(-log(time or system.time, SHIFT_RATIO)), growth ** (1 / system.order))


def _at(quantity: Quantity, time: float) -> Quantity:
    if not any(program.uses & graph.TIME for program in quantity.programs):
        return quantity
    return replace(quantity, programs=tuple(program.fixed_at(time) for program in quantity.programs))


def _effect(functional: Functional, tails: Tails, change: Floats) -> float:
    """On a quantity. The change only resembles the error, so its parts may not cancel, but for those of a reaction."""
    space, own = tails.space, change.reshape(-1, tails.space.subdomains.components, 1)
    if not functional.spots:
        parts = (functional.loads * own).sum(axis=1)
        if _is_reaction(functional):
            return float(np.linalg.norm(parts.sum(axis=0)))
        if functional.quantity.tag is None:  # in a patch the functions are orthogonal; on its wall they are not
            parts = np.add.reduceat(parts, space.starts[:-1])
        return float(np.linalg.norm(np.abs(parts).sum(axis=0)))
    return max(
        float(
            np.linalg.norm(np.abs((loads * own[space.rows(space.patches[spot.patch].patch)]).sum(axis=1)).sum(axis=0))
        )
        - spot.shortfall
        for spot, loads in zip(functional.spots, functional.spot_loads, strict=True)
    )


def _effect_from_nearby(functional: Functional, tails: Tails, change: Floats) -> float:
    """On a value. The short waves of the error travel at wrong speeds, so they may lie a patch from the companion's."""
    space, number = tails.space, functional.spots[0].patch
    part, own = space.patches[number], change.reshape(len(space.masses), -1)
    beside = {number, *(space.index[side] for face in part.patch.faces for side in face.sides)}
    rms = max(np.linalg.norm(own[space.starts[k] : space.starts[k + 1]]) for k in beside)
    return float(CREST * rms * np.linalg.norm(functional.spot_loads[0][0], 2) / part.basis.constant)


def _is_reaction(functional: Functional) -> bool:
    """Whether it is a flux that no load gives."""
    return any(len(face.sides) == 2 or face.condition.is_held for face in functional.gaps)


def _at_start(functional: Functional, tails: Tails, carried: Carried) -> float:
    """The error of a quantity of the projected initial data, which need not meet the conditions."""
    space, error = tails.space, (functional.reading.bar or 0.0) + functional.reading.rounding
    if _is_reaction(functional) or functional.loads[:, ~evolving(space.subdomains)].any():
        return inf
    slopes = np.sqrt(np.add.reduceat((functional.loads**2).sum(axis=(1, 2)), space.starts[:-1]) / space.volumes)
    return error + _effect(functional, tails, carried.by_space) + PEAK * float(slopes @ carried.lost)
