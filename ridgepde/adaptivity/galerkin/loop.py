"""Solve, estimate by adjoints and refine, until the tolerance and every bar are met or shown to be out of reach."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import comb, inf

import numpy as np

from ridgepde.adaptivity.galerkin.initial_partition import divide, partition_of, settled
from ridgepde.adaptivity.galerkin.newton import carried, first_guess, newton
from ridgepde.adaptivity.galerkin.refinement import HIGHEST_DEGREE, LOWEST_DEGREE, Refiner, first_degree
from ridgepde.adaptivity.options import DEFAULT_MAX_UNKNOWNS, DEFAULT_TOLERANCE, Options
from ridgepde.adaptivity.stopping import (
    DIVERGED,
    FIXED,
    JUMPING,
    KINKED,
    MOST_STEPS,
    NEWTON_FAILED,
    NEWTON_TRIES,
    RESONANT,
    ROUNDED,
    STALLED,
    Stop,
)
from ridgepde.arrays import Floats
from ridgepde.errors import InputError
from ridgepde.estimation.assessment import Assessment, assess
from ridgepde.estimation.functionals import Lineariser
from ridgepde.estimation.unbounded import Unbounded
from ridgepde.estimation.validation import Validator
from ridgepde.formulations.galerkin.field import FieldBuilder
from ridgepde.formulations.galerkin.space import Space, SpaceBuilder
from ridgepde.formulations.galerkin.system import Galerkin
from ridgepde.law.conservation import ConservationLaw
from ridgepde.law.subdomains import Subdomains
from ridgepde.law.uniqueness import floating_parts
from ridgepde.mesh.simplices import edge_lengths
from ridgepde.parallel.communicator import world
from ridgepde.patches.patch import CutPatch
from ridgepde.solution import Solution, Step
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.readings import Reading
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity

# A stall is this many steps, and this growth of the unknowns, without halving what is left to do.
STALL_STEPS, STALL_GROWTH = 8, 4.0
# A patch that is this share of a curved cell sees the kinks at its rim, where a gradient has no limit.
WITHIN_CELL = 0.1
# A response this many times that of diffusion alone is resonance, to within rounding.
SINGULAR = 1e8
# `space.resolution` M gives modes of this much higher a degree.
FIXED_SURPLUS = 2
# The quadrature of a reported integral aims at this share of the tolerance.
QUADRATURE_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Outcome:
    """One solve."""

    space: Space
    x: Floats
    field: Piecewise
    assessment: Assessment
    infinite: dict[Quantity, Reading]
    newton_gap: float
    solver: dict[str, object]

    @property
    def excess(self) -> float:
        return max(target.excess for target in self.assessment.targets)


def by_galerkin(
    law: ConservationLaw,
    options: Options,
    guess: Sequence[Program] | None,
    quantities: Sequence[Quantity],
    progress: Callable[[Step], None] | None,
) -> Solution:
    return GalerkinRun(law, options, guess, quantities, progress).solution()


class GalerkinRun:
    def __init__(
        self,
        law: ConservationLaw,
        options: Options,
        guess: Sequence[Program] | None,
        quantities: Sequence[Quantity],
        progress: Callable[[Step], None] | None,
    ) -> None:
        self._started, self._history = time.perf_counter(), list[Step]()
        self._options, self._guess, self._quantities, self._progress = options, guess, quantities, progress
        self._communicator, self._subdomains = world(), (subdomains := Subdomains.of(law))
        self._tolerance = options.tolerance or DEFAULT_TOLERANCE[subdomains.mesh.dimension]
        self._accuracy = QUADRATURE_SHARE * min([self._tolerance, *(q.tolerance or inf for q in quantities)])
        self._limit, self._max_seconds = options.max_unknowns or DEFAULT_MAX_UNKNOWNS, options.max_seconds or inf
        self._partition = partition = partition_of(subdomains)
        self._most_patches = self._limit // self._size(LOWEST_DEGREE) + 1
        if options.space.patches is None:
            settled(partition, partition, self._most_patches, is_first=True)
        else:
            divide(partition, options.space.patches)
        floating = floating_parts(subdomains, list(partition), self._tolerance)
        self._formulation = Galerkin(options, self._communicator, floating)
        self._spaces = SpaceBuilder(subdomains, options.space, self._tolerance)
        self._fields = FieldBuilder(law, subdomains, partition.edges)
        self._validator, self._unbounded = Validator(partition.edges), Unbounded(subdomains)

    def solution(self) -> Solution:
        options, dimension = self._options, self._subdomains.mesh.dimension
        if options.space.resolution is None:
            degree = first_degree(dimension, self._subdomains.components, self._tolerance)
            while degree > LOWEST_DEGREE and len(self._partition) * self._size(degree) > self._limit:
                degree -= 1
            return self._adaptive(self._first_space(degree))
        space = self._first_space(min(options.space.resolution + FIXED_SURPLUS, HIGHEST_DEGREE[dimension] + 2))
        outcome = self._attempt(space, None, {})
        stop = FIXED if options.tolerance is not None and outcome.excess > 1 else None
        return self._result(outcome, DIVERGED if outcome.newton_gap > NEWTON_FAILED else stop, options.tolerance)

    def _size(self, degree: int) -> int:
        return self._subdomains.components * comb(degree + self._subdomains.mesh.dimension, degree)

    def _first_space(self, degree: int) -> Space:
        space = self._spaces(dict.fromkeys(self._partition, degree), self._partition.faces())
        if space.size > self._limit and (self._options.max_unknowns or self._options.space.resolution is None):
            raise InputError(
                f"the space needs {space.size:,} unknowns on its {len(space.patches):,} patches, more than "
                f"max_unknowns, {self._limit:,}; raise that",
                ("solve", "max_unknowns"),
            )
        return space

    def _adaptive(self, space: Space) -> Solution:
        refiner = Refiner(self._partition, self._tolerance, self._subdomains.components, self._most_patches)
        best = last = self._attempt(space, None, {})
        records = [(space.size, last.excess, last.newton_gap)]
        while last.excess > 1 or last.newton_gap > NEWTON_FAILED:
            if (stop := self._obstacle(last, records)) is not None:
                return self._result(best, stop, self._tolerance)
            degrees, parents = refiner.refine(last.space, last.assessment, self._affordable())
            space = self._spaces(degrees, self._partition.faces())
            if not parents or space.size > self._limit:
                return self._result(best, self._cramped(last), self._tolerance)
            last = self._attempt(space, last, parents)
            records.append((space.size, last.excess, last.newton_gap))
            # A later solution is the better one, unless rounding has spoilt it.
            best = last if last.assessment.floor < best.assessment.estimate or last.excess < best.excess else best
        return self._result(last, None, self._tolerance)

    def _attempt(self, space: Space, before: Outcome | None, parents: dict[CutPatch, CutPatch]) -> Outcome:
        if self._subdomains.is_nonlinear:
            is_fresh = before is None or before.newton_gap > NEWTON_FAILED
            start = (
                first_guess(space, self._guess)
                if before is None or is_fresh
                else carried(space, before.space, before.x, parents)
            )
            share = 1.0 if before is None else before.assessment.size / (before.space.norm(before.x) or 1)
            system, x, gap = newton(self._formulation, space, start, max(1e-3 * share * self._tolerance, 1e-14))
        else:
            system, gap = self._formulation.discretise(space), 0.0
            x = system.solve(system.load[..., None])[..., 0]
        with system:
            field = self._fields(system, x)
            linearised, functionals, infinite = Lineariser(system, x, field, self._accuracy), [], {}
            for quantity in self._quantities:
                functional = linearised(quantity)
                if (reading := self._unbounded(field, quantity, functional.reading.point)) is not None:
                    infinite[quantity] = reading
                else:
                    functionals.append(functional)
            assessment = assess(system, x, functionals, self._validator, self._tolerance, gap)
        self._history.append(Step(space.size, len(space.patches), assessment.estimate, self._seconds))
        if self._progress is not None:
            self._progress(self._history[-1])
        return Outcome(space, x, field, assessment, infinite, gap, system.report)

    @property
    def _seconds(self) -> float:
        return time.perf_counter() - self._started

    def _affordable(self) -> int:
        """The most unknowns that the next solve may have. The first rank's clock decides."""
        if self._max_seconds == inf:
            return self._limit
        last, left = self._history[-1], self._max_seconds - self._seconds
        step = last.seconds - (self._history[-2].seconds if len(self._history) > 1 else 0)
        growth = (max(left, 0) / step) ** (2 / 3)
        return self._communicator.gather(int(min(self._limit, last.unknowns * growth)))[0]

    def _cramped(self, last: Outcome) -> Stop:
        """Why no patch could be refined."""
        room = self._affordable()
        if room > 2 * last.space.size + 8 * self._size(HIGHEST_DEGREE[self._subdomains.mesh.dimension]):
            return ROUNDED if last.assessment.estimate < 1e-8 else STALLED
        if room < self._limit:
            return Stop("max_seconds", f"refining further would pass max_seconds, {self._max_seconds:g}")
        return Stop("max_unknowns", f"refining further would pass max_unknowns, {self._limit:,}")

    def _obstacle(self, last: Outcome, records: Sequence[tuple[int, float, float]]) -> Stop | None:
        sizes, excesses, gaps = np.array(records).T
        if len(records) >= NEWTON_TRIES and (gaps[-NEWTON_TRIES:] > NEWTON_FAILED).all():
            return DIVERGED
        if last.assessment.amplification > SINGULAR:
            return RESONANT
        if last.assessment.floor > self._tolerance and last.assessment.floor > last.assessment.estimate / 3:
            return ROUNDED
        settled_at = int(np.flatnonzero(excesses <= 2 * excesses.min())[0])
        is_long = len(records) - 1 - settled_at >= STALL_STEPS and sizes[-1] >= STALL_GROWTH * sizes[settled_at]
        if (is_long and last.assessment.estimate < 0.1) or len(records) >= MOST_STEPS:
            return ROUNDED if last.assessment.estimate < 1e-9 else STALLED
        if _follows_kinks(last, excesses):
            return KINKED
        return JUMPING if self._follows_a_jump(sizes, excesses) else None

    def _follows_a_jump(self, sizes: Floats, excesses: Floats) -> bool:
        """Whether the diffusion may jump inside patches, and the error falls too slowly to reach the tolerance."""
        programs = [program for material in self._subdomains.materials for program in material.flux.programs]
        if len(sizes) < 6 or not any(p.samples or any(s.is_jump for s in p.switches()) for p in programs):
            return False
        rate = np.log(excesses[-4] / excesses[-1]) / np.log(max(sizes[-1] / sizes[-4], 1.01))
        return bool(sizes[-1] > 2 * sizes[-4] and excesses[-1] > (10 * self._limit / sizes[-1]) ** max(rate, 1))

    def _result(self, outcome: Outcome, stop: Stop | None, tolerance: float | None) -> Solution:
        assessment = outcome.assessment
        names = [
            repr(q.name)
            for q, target in zip(assessment.readings, assessment.targets[1:], strict=False)
            if target.excess > 1
        ]
        if stop is not None and names and assessment.estimate <= self._tolerance:
            stop = replace(
                stop, reason=f"the bar of the reported {', '.join(names)} is above its tolerance, and {stop.reason}"
            )
        return Solution(
            outcome.field,
            unknowns=outcome.space.size,
            error_estimate=assessment.estimate,
            tolerance=tolerance,
            reason=None if stop is None else stop.reason,
            status=None if stop is None else stop.status,
            readings=assessment.readings | outcome.infinite,
            seconds=self._seconds,
            history=tuple(self._history),
            solver=outcome.solver,
            formulation="variational",
        )


def _follows_kinks(last: Outcome, excesses: Floats) -> bool:
    """Whether only gradients at points fall short, by far, and have stopped gaining on patches within curved cells."""
    assessment, mesh = last.assessment, last.space.subdomains.mesh
    if len(excesses) < 4 or excesses[-3:].min() < max(2, 0.75 * excesses[:-3].min()):
        return False
    short = [target for target in assessment.targets if target.excess > 1]
    gradients = [
        target
        for quantity, target in zip(assessment.readings, assessment.targets[1:], strict=False)
        if quantity.is_pointwise and quantity.uses_gradient
    ]
    curved = [part.patch for part in last.space.patches if part.patch.is_curved]
    if not curved or any(target not in gradients for target in short):
        return False
    patch = min(curved, key=lambda patch: patch.box.radius)
    return bool(patch.box.radius < WITHIN_CELL * edge_lengths(mesh.points[mesh.cells[patch.members]]).max())
