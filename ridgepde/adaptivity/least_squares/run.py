"""One problem being solved: its patches, and single solves on them."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf

from ridgepde.adaptivity.least_squares.estimate import Estimate, estimate_error
from ridgepde.adaptivity.least_squares.initial_partition import Partitioner, divide
from ridgepde.adaptivity.least_squares.layers import layer_cut
from ridgepde.adaptivity.least_squares.newton import first_guess, newton
from ridgepde.adaptivity.least_squares.resonance import is_doubtful
from ridgepde.adaptivity.options import DEFAULT_MAX_UNKNOWNS, DEFAULT_TOLERANCE, Options
from ridgepde.adaptivity.stopping import NEWTON_FAILED, Stop
from ridgepde.arrays import Floats
from ridgepde.errors import InputError
from ridgepde.estimation.level import level_of
from ridgepde.formulations.least_squares.assembler import Approximation, Assembler
from ridgepde.formulations.least_squares.field import pieces_of
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.formulations.least_squares.space import CollocationSpace
from ridgepde.law.coefficients import resting_state
from ridgepde.law.conservation import ConservationLaw
from ridgepde.law.subdomains import Subdomains
from ridgepde.law.uniqueness import floating_parts
from ridgepde.parallel.communicator import world
from ridgepde.patches.simplicial.partition import SimplicialPartition
from ridgepde.patches.simplicial.patch import Patch
from ridgepde.solution import Solution, Step
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.readings import Reading
from ridgepde.spaces.corners.corner import find_corners
from ridgepde.spaces.corners.enrichment import CornerIndex
from ridgepde.spaces.corners.wedges import corner_geometries
from ridgepde.spaces.tabulation import TabulationCache
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity


@dataclass(frozen=True, eq=False)
class Attempt:
    approximation: Approximation
    estimate: Estimate
    newton_gap: float
    is_doubtful: bool  # the problem may resonate, and only refining every patch will tell
    level: Floats  # (c,)
    earlier: Approximation | None  # that the estimate compared it with

    @property
    def share(self) -> float:
        """Of ‖u‖, to which the estimate is relative."""
        return min(1.0, self.estimate.size / (self.approximation.norm or 1)) or 1.0


class Run:
    def __init__(
        self,
        law: ConservationLaw,
        options: Options,
        guess: Sequence[Program] | None,
        quantities: Sequence[Quantity],
        progress: Callable[[Step], None] | None,
    ) -> None:
        self._started = time.perf_counter()
        self.law, self._space, self._guess, self._progress = law, options.space, guess, progress
        self._history: list[Step] = []
        self._tabulations = TabulationCache()
        self.communicator, self.subdomains = world(), Subdomains.of(law)
        self.tolerance = options.tolerance or DEFAULT_TOLERANCE[self.subdomains.mesh.dimension]
        self.limit = options.max_unknowns or DEFAULT_MAX_UNKNOWNS
        self.max_seconds = options.max_seconds or inf
        self.partition = SimplicialPartition(self.subdomains.markers)
        geometries = corner_geometries(self.subdomains.markers)
        for_gradients = any(quantity.is_pointwise and quantity.uses_gradient for quantity in quantities)
        corners = find_corners(self.subdomains, geometries, self.tolerance, for_gradients)
        self._corners = CornerIndex(corners)
        floating = floating_parts(self.subdomains, list(self.partition), self.tolerance)
        self.partitioner = Partitioner(
            self.partition,
            geometries,
            self._corners,
            lambda patch: layer_cut(self.subdomains, self.patch_law(patch, 2), self.tolerance),
            self._is_beam,
        )
        if options.space.patches is None:
            self.partitioner.settled(list(self.partition))
        else:
            divide(self.partition, self.partitioner, options.space.patches)
        self.assembler = Assembler(self.subdomains, options, floating, self.communicator)

    def patch_law(self, patch: Patch, resolution: int) -> PatchLaw:
        subdomains = self.subdomains
        count, dimension = subdomains.components, subdomains.mesh.dimension
        enrichment, is_free = self._corners.around(patch), subdomains.is_mostly_free(patch)
        return PatchLaw(
            CollocationSpace(patch, enrichment, self._tabulations, count, self._space, resolution, is_free),
            subdomains.materials[patch.subdomain],
            lambda points, _: list(resting_state(len(points), count, dimension)),
        )

    def _is_beam(self, patch: Patch) -> bool:
        """Rounding swamps the bending of such a patch, but not that of its parts."""
        return self.subdomains.components > 1 and self.patch_law(patch, 2).space.is_slender

    def uniform(self, resolution: int) -> list[PatchLaw]:
        return [self.patch_law(patch, resolution) for patch in self.partition]

    def check_size(self, patch_laws: Sequence[PatchLaw]) -> None:
        if (count := sum(patch_law.space.unknowns for patch_law in patch_laws)) > self.limit:
            raise InputError(
                f"the space needs {count:,} unknowns on its {len(patch_laws):,} patches, more than max_unknowns, "
                f"{self.limit:,}; raise that",
                ("solve", "max_unknowns"),
            )

    def attempt(
        self, patch_laws: list[PatchLaw], before: Attempt | None, parents: Mapping[Patch, Patch], goal: float = 1e-12
    ) -> Attempt:
        """Solve well within `goal`. `parents` has, for each patch new since `before`, the one it was cut from."""
        share = self.assembler.share = 1.0 if before is None else before.share
        if not self.subdomains.is_nonlinear:
            approximation, gap = self.assembler.solve(patch_laws, min(share * goal, 1e-7) / 30), 0.0
        else:
            if before is None or before.newton_gap > NEWTON_FAILED:
                start = first_guess(self.subdomains, patch_laws, self._guess)
            else:
                start = [before.approximation.by_patch[parents.get(each.patch, each.patch)][1] for each in patch_laws]
            approximation, gap = newton(self.assembler, patch_laws, start, share * goal / 10)
        earlier = None if before is None else (before.approximation, before.estimate)
        level = level_of(self.subdomains, approximation.mean)
        estimate = estimate_error(approximation, level, earlier, parents, self.communicator)
        self._tabulations.clear()
        value = estimate.value + (gap + approximation.unsolved) * max(1.0, approximation.norm / (estimate.size or 1))
        doubt = is_doubtful(approximation, earlier[0] if earlier else None, before is not None and before.is_doubtful)
        if earlier and doubt:
            value = max(value, 1.0)
        return Attempt(approximation, replace(estimate, value=float(value)), gap, doubt, level, earlier and earlier[0])

    def has_time_for(self, patch_laws: Sequence[PatchLaw]) -> bool:
        """Whether a solve on them would end nearer to `max_seconds` than this is. The first rank's clock decides."""
        if self.max_seconds == inf:
            return True
        last, spent = self._history[-1], time.perf_counter() - self._started
        step = last.seconds - (self._history[-2].seconds if len(self._history) > 1 else 0)
        expected = step * (sum(patch_law.space.unknowns for patch_law in patch_laws) / last.unknowns) ** 1.5
        return self.communicator.gather(spent + expected / 2 < self.max_seconds)[0]

    def record(self, attempt: Attempt) -> None:
        approximation, seconds = attempt.approximation, time.perf_counter() - self._started
        self._history.append(
            Step(approximation.unknowns, len(approximation.patch_laws), attempt.estimate.value, seconds)
        )
        if self._progress is not None:
            self._progress(self._history[-1])

    def field(self, approximation: Approximation) -> Piecewise:
        return pieces_of(self.law, self.subdomains, approximation)

    def solution(
        self, attempt: Attempt, readings: Mapping[Quantity, Reading], tolerance: float | None, stop: Stop | None
    ) -> Solution:
        approximation = attempt.approximation
        return Solution(
            self.field(approximation),
            unknowns=approximation.unknowns,
            error_estimate=attempt.estimate.value,
            tolerance=tolerance,
            reason=None if stop is None else stop.reason,
            status=None if stop is None else stop.status,
            readings=readings,
            coefficients=sum(function.coefficients.size for function in approximation.functions),
            seconds=time.perf_counter() - self._started,
            history=tuple(self._history),
            solver=approximation.solver,
            formulation="least-squares",
        )
