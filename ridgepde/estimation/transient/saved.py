"""The estimate and the bars at a saved time: the error that the space makes then, and what earlier errors have become.

The solution is also the Galerkin solution of a steady problem, whose source holds its derivative in time (Makridakis
and Nochetto, 2003). A residual that lasts for a time t acts as on that problem with the reaction C/t, whose error the
steady estimate gives. The companions of the solution carry the rest.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from math import inf, log

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.allowances import allowance, profile_size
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


@dataclass(frozen=True, eq=False)
class Carried:
    """The errors that a solution has brought with it."""

    by_steps: Floats  # (n,): what doubled steps change
    by_space: Floats  # (n,): what the functions that the space lacks would change
    lost: Floats  # (patches,): the norms of what projections have left out, and may not have faded
    inherited: float  # the root mean square error of the fields in the initial data


@dataclass(frozen=True, eq=False)
class Examination:
    field: Piecewise
    assessment: Assessment  # of all errors together
    local: list[Target]  # the errors that the present residuals cause
    spectra: Spectra
    by_steps: list[float]  # the part of each target's error that is the steps'
    allowances: dict[Quantity | int, float]  # the greatest so far, by quantity or by the number of a field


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
        allowances: dict[Quantity | int, float],
    ) -> Examination:
        """`law` stands at that time. `largest` and `allowances` are the greatest size and allowed bars so far."""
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
        held = [k for k, each in enumerate(law.fields) if not each.is_auxiliary]
        first, size = local.targets[0], max(own_size, FADED * largest)
        its_size = local.share * system.space.norm(state)
        gain = float(np.clip(first.error / (tails.norm(now) or inf), 1, MOST_MAGNIFIED))
        by_steps, earlier = STEP_SHARE[system.order] * carried.by_steps, gain * (carried.by_space - now)
        in_space = np.hypot(
            max(first.error * (time > 0), gain * tails.norm(carried.by_space)), np.linalg.norm(carried.lost)
        )
        steps, root = [tails.norm(by_steps)], float(np.sqrt(discrete.volume))
        targets = [replace(first, allowed=first.allowed + self._tolerance * (size - its_size) * (size > its_size))]
        totals = [replace(targets[0], error=float(in_space) + steps[0]).with_inherited(carried.inherited * root)]
        total = max(local.estimate * its_size - first.error, 0) + totals[0].error + carried.inherited * root
        totals[0] = replace(totals[0], is_barred=totals[0].is_barred or first.is_barred)

        level, readings, allowances = level_of(law, discrete.mean), dict(local.readings), dict(allowances)
        estimate, further = total / (max(size, total / 100) or 1), iter(held[1:])
        for target in local.targets[1:]:
            if target.quantity is None:
                number, own_steps = next(further), tails.norms(by_steps)
                allowances[number] = max(target.allowed, allowances.get(number, 0.0))
                targets.append(replace(target, allowed=max(target.allowed, FADED * allowances[number])))
                steps.append(own_steps[number])
                error = max(target.error, gain * tails.norms(carried.by_space)[number]) + steps[-1]
                totals.append(
                    replace(targets[-1], error=error * (time > 0) + np.linalg.norm(carried.lost) * (time == 0))
                )
                estimate = max(estimate, self._tolerance * totals[-1].excess)
                continue
            quantity, reading, functional = (
                target.quantity,
                readings[target.quantity],
                discrete.functionals[target.quantity],
            )
            least = profile_size(quantity, local.readings)
            own, wider = (
                allowance(quantity, reading, level, s / root, self._tolerance, least) for s in (its_size, size)
            )
            allowances[moved[quantity]] = max(wider, allowances.get(moved[quantity], 0.0))
            allowed = target.allowed + max(max(wider, FADED * allowances[moved[quantity]]) - own, 0)
            steps.append(_effect(functional, tails, by_steps))
            error = target.error + steps[-1] + _effect(functional, tails, earlier)
            if time == 0:
                error = _at_start(functional, tails, carried)
            inherited = carried.inherited * _effect(functional, tails, tails.space.one.repeat(law.components))
            readings[quantity] = replace(reading, bar=(reading.bar or 0.0) - target.error + error + inherited)
            targets.append(replace(target, allowed=allowed, quantity=moved[quantity]))
            totals.append(replace(targets[-1], error=error).with_inherited(inherited))
            totals[-1] = replace(totals[-1], is_barred=totals[-1].is_barred or target.is_barred)
            if not np.isfinite(error):
                text = (
                    f"The reported {quantity.name!r} is not settled by the initial data, so it has no value at t = 0."
                )
                readings[quantity], totals[-1] = (
                    Reading(None, None, None, 0.0, warning=text),
                    replace(totals[-1], error=0.0),
                )
        assessment = replace(
            local,
            estimate=estimate,
            share=size / norm if norm else 1.0,
            floor=local.floor * its_size / (size or 1),
            readings={moved[quantity]: reading for quantity, reading in readings.items()},
            targets=totals,
        )
        return Examination(discrete.field, assessment, targets, discrete.spectra, steps, allowances)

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
    capacities = [
        own[0].diagonal().max() / v.part.basis.volume for own, v in zip(system.masses, present.volumes, strict=True)
    ]
    growth = max(2 * volume.growth / capacity for volume, capacity in zip(present.volumes, capacities, strict=True))
    return max(SHIFT_RATIO ** round(-log(time or system.time, SHIFT_RATIO)), growth ** (1 / system.order))


def _at(quantity: Quantity, time: float) -> Quantity:
    if not any(program.uses & graph.TIME for program in quantity.programs):
        return quantity
    return replace(quantity, programs=tuple(program.fixed_at(time) for program in quantity.programs))


def _effect(functional: Functional, tails: Tails, change: Floats) -> float:
    """On a quantity. The change only resembles the error, so its parts may not cancel, but for the terms of a flux."""
    space, own = tails.space, change.reshape(-1, tails.space.subdomains.components, 1)
    if not functional.spots:
        parts = np.add.reduceat((functional.loads * own).sum(axis=1), space.starts[:-1])
        return float(np.linalg.norm((parts if functional.quantity.kind == "flux" else np.abs(parts)).sum(axis=0)))
    return max(
        float(
            np.linalg.norm(np.abs((loads * own[space.rows(space.patches[spot.patch].patch)]).sum(axis=1)).sum(axis=0))
        )
        - spot.shortfall
        for spot, loads in zip(functional.spots, functional.spot_loads, strict=True)
    )


def _at_start(functional: Functional, tails: Tails, carried: Carried) -> float:
    """The error of a quantity of the projected initial data, which need not meet the conditions."""
    space, error = tails.space, (functional.reading.bar or 0.0) + functional.reading.rounding
    if any(len(face.sides) == 2 or face.condition.is_held for face in functional.gaps):
        return inf  # a flux that no load gives
    if functional.loads[:, ~evolving(space.subdomains)].any():
        return inf
    slopes = np.sqrt(np.add.reduceat((functional.loads**2).sum(axis=(1, 2)), space.starts[:-1]) / space.volumes)
    return error + _effect(functional, tails, carried.by_space) + PEAK * float(slopes @ carried.lost)
