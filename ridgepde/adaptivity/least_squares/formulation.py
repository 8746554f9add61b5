"""Least squares in the adaptive loop."""

from __future__ import annotations

from contextlib import closing
from functools import partial

from ridgepde.adaptivity.formulation import Refinement, Task
from ridgepde.adaptivity.least_squares.initial_partition import Partitioner, divide
from ridgepde.adaptivity.least_squares.layers import layer_cut
from ridgepde.adaptivity.least_squares.newton import first_guess, newton
from ridgepde.adaptivity.least_squares.refinement import ResidualRefiner
from ridgepde.adaptivity.least_squares.resolutions import first_resolution, forecast_resolution
from ridgepde.adaptivity.least_squares.waves import WavePlanner
from ridgepde.adaptivity.options import LIMIT_PATCH_UNKNOWNS
from ridgepde.adaptivity.stopping import NEWTON_FAILED
from ridgepde.errors import InputError
from ridgepde.estimation.assessment import Assessment
from ridgepde.estimation.least_squares.discrete import LeastSquaresSolution
from ridgepde.estimation.least_squares.resonance import ResonanceTest, may_resonate
from ridgepde.formulations.least_squares.assembler import Assembler
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.formulations.least_squares.space import CollocationSpace
from ridgepde.law.coefficients import resting_state
from ridgepde.law.uniqueness import free_parts
from ridgepde.patches.simplicial.partition import SimplicialPartition
from ridgepde.patches.simplicial.patch import Patch
from ridgepde.spaces.corners.compatibility import is_compatible
from ridgepde.spaces.corners.corner import find_corners
from ridgepde.spaces.corners.enrichment import CornerIndex
from ridgepde.spaces.corners.wedges import corner_geometries
from ridgepde.spaces.dictionaries import feature_count


class AdaptiveLeastSquares:
    name = "least-squares"
    reads_late = has_fallback = True

    def __init__(self, task: Task) -> None:
        subdomains, given, tolerance = task.subdomains, task.options.space, task.tolerance
        if subdomains.periods:
            raise InputError(
                "least squares takes no periodic sides; remove solve.formulation", ("solve", "formulation")
            )
        count = subdomains.components * feature_count(given, subdomains.mesh.dimension, given.resolution or 1)
        if count > LIMIT_PATCH_UNKNOWNS:
            raise InputError(
                f"this resolution puts {count:,} unknowns on a patch, above the limit of {LIMIT_PATCH_UNKNOWNS:,}; "
                "lower it, and raise space.patches",
                ("space", "resolution"),
            )
        self._task, self._resonance = task, ResonanceTest(subdomains)
        self.partition = partition = SimplicialPartition(subdomains.markers)
        geometries = corner_geometries(subdomains.markers)
        for_gradients = any(quantity.is_pointwise and quantity.uses_gradient for quantity in task.quantities)
        self._corners = CornerIndex(
            find_corners(subdomains, geometries, tolerance, for_gradients),
            partial(is_compatible, subdomains, geometries),
        )
        self.free = free_parts(subdomains, list(partition), tolerance)
        self._waves = WavePlanner(task, list(partition), self._corners)
        partitioner = Partitioner(
            partition,
            geometries,
            self._corners,
            lambda patch: self._waves.cut(patch) or layer_cut(subdomains, self.patch_law(patch, 2), tolerance),
            # Rounding swamps the bending of a slender patch, but not that of its parts.
            lambda patch: subdomains.may_bend and self.patch_law(patch, 2).space.is_slender,
        )
        if given.patches is None:
            partitioner.settled(list(partition))
        else:
            divide(partition, partitioner, given.patches)
        self._assembler = Assembler(subdomains, task.options, self.free, task.communicator)
        self._refiner = ResidualRefiner(partition, partitioner, self.patch_law, self._assembler.probe_cache)
        # The normal equations lose the digits that a slender body needs to bend.
        self.remedy = "; if the part is slender, try `formulation: variational`" if subdomains.may_bend else ""
        self._last: LeastSquaresSolution | None = None
        self._parents: dict[Patch, Patch] = {}

        resolution = given.resolution or first_resolution(subdomains.mesh.dimension, tolerance)
        self._patch_laws = lowest = self._uniform(resolution)
        # Where it may resonate, a second solve is needed in any case.
        if given.resolution is None and not may_resonate(subdomains, lowest):
            probes = self._assembler.probe_cache
            self._patch_laws = [self.patch_law(p.patch, forecast_resolution(p, tolerance, probes)) for p in lowest]
            self._patch_laws = lowest if 2 * self.unknowns > task.max_unknowns else self._patch_laws
        while given.resolution is None and resolution > 1 and 2 * self.unknowns > task.max_unknowns:
            self._patch_laws = self._uniform(resolution := resolution - 1)

    @property
    def unknowns(self) -> int:
        return sum(patch_law.space.unknowns for patch_law in self._patch_laws)

    @property
    def patches(self) -> int:
        return len(self._patch_laws)

    def patch_law(self, patch: Patch, resolution: float) -> PatchLaw:
        subdomains, options = self._task.subdomains, self._task.options.space
        count, dimension, is_free = subdomains.components, subdomains.mesh.dimension, subdomains.is_mostly_free(patch)
        space = CollocationSpace(patch, self._corners.around(patch), count, options, resolution, is_free)
        return PatchLaw(
            self._waves.space(space),
            subdomains.materials[patch.subdomain],
            lambda points, _: list(resting_state(len(points), count, dimension)),
        )

    def solve(self, accuracy: float) -> LeastSquaresSolution:
        resolution = self._task.options.space.resolution or 0
        if resolution > 1 and may_resonate(self._task.subdomains, self._patch_laws):
            # No refinement follows, so a poorer space must show whether the adjoint has settled.
            with closing(self._solved(self._uniform(resolution - 1), accuracy)) as poorer:
                poorer.weighted_residuals(poorer.mean, [])
        return self._solved(self._patch_laws, min(accuracy, 1e-12) if resolution else accuracy)

    def refine(self, assessment: Assessment, most_unknowns: int) -> Refinement:
        assert self._last is not None
        known = {patch_law.patch: patch_law for patch_law in self._patch_laws}
        changed, self._parents, has_room = self._refiner.refine(
            self._last, assessment, self._task.tolerance, most_unknowns - self.unknowns
        )
        if not changed:
            return Refinement.NO_GAIN if has_room else Refinement.NO_ROOM
        self._patch_laws = [changed.get(patch) or known[patch] for patch in self.partition]
        return Refinement.DONE

    def _uniform(self, resolution: int) -> list[PatchLaw]:
        return [self.patch_law(patch, resolution) for patch in self.partition]

    def _solved(self, patch_laws: list[PatchLaw], accuracy: float) -> LeastSquaresSolution:
        task, last = self._task, self._last
        if not task.subdomains.is_nonlinear:
            approximation, gap = self._assembler.solve(patch_laws, min(accuracy, 3e-7) / 100), 0.0
        else:
            if last is None or last.newton_gap > NEWTON_FAILED:
                start = first_guess(task.subdomains, patch_laws, task.guess)
            else:
                functions, numbers = last.approximation.functions, last.approximation.numbers
                start = [functions[numbers[self._parents.get(each.patch, each.patch)]] for each in patch_laws]
            approximation, gap = newton(self._assembler, patch_laws, start, accuracy / 30)
        self._last = LeastSquaresSolution(
            task.law, approximation, gap, self._assembler.probe_cache, self._resonance, task.quantities
        )
        return self._last
