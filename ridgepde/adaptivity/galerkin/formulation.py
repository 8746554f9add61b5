"""The variational form in the adaptive loop."""

from __future__ import annotations

from math import comb

from ridgepde.adaptivity.formulation import Refinement, Task
from ridgepde.adaptivity.galerkin.initial_partition import divide, keeps_tags_apart, partition_of, settled
from ridgepde.adaptivity.galerkin.newton import carried, first_guess, newton
from ridgepde.adaptivity.galerkin.refinement import HIGHEST_DEGREE, LOWEST_DEGREE, Refiner, first_degree
from ridgepde.adaptivity.stopping import NEWTON_FAILED
from ridgepde.estimation.assessment import Assessment
from ridgepde.estimation.galerkin.discrete import GalerkinSolution
from ridgepde.estimation.galerkin.validation import Validator
from ridgepde.formulations.galerkin.field import FieldBuilder
from ridgepde.formulations.galerkin.space import SpaceBuilder
from ridgepde.formulations.galerkin.system import Galerkin
from ridgepde.law.free_parts import FreePart
from ridgepde.law.uniqueness import free_parts
from ridgepde.patches.partition import Partition
from ridgepde.patches.patch import CutPatch


class AdaptiveGalerkin:
    name = "variational"
    reads_late = has_fallback = False
    remedy = ""
    partition_kind = Partition

    def __init__(self, task: Task) -> None:
        subdomains, given, dimension = task.subdomains, task.options.space, task.law.domain.dimension
        self._task, self._partition = (
            task,
            (partition := partition_of(subdomains, task.quantities, self.partition_kind)),
        )

        def size(degree: int) -> int:
            return subdomains.components * comb(degree + dimension, degree)

        most_patches = task.max_unknowns // size(LOWEST_DEGREE) + 1
        if given.patches is None:
            settled(partition, partition, most_patches, is_first=True)
        else:
            divide(partition, given.patches)
        self._spaces = SpaceBuilder(subdomains, given, task.tolerance)
        self.free = self._free_parts()
        self._galerkin = Galerkin(task.options, task.communicator, self.free)
        self._fields = FieldBuilder(task.law, subdomains, partition.edges, keeps_tags_apart(subdomains))
        self._validator = Validator(partition.edges)
        numbers = subdomains.components // subdomains.parts  # a complex scalar is no system
        self._refiner = Refiner(partition, task.tolerance, numbers, most_patches)

        degree = first_degree(dimension, numbers, task.tolerance)
        while degree > LOWEST_DEGREE and len(partition) * size(degree) > task.max_unknowns:
            degree -= 1
        if given.resolution is not None:
            degree = min(given.resolution, HIGHEST_DEGREE[dimension]) + LOWEST_DEGREE - 1
        self._space = self._spaces(dict.fromkeys(partition, degree), partition.faces())
        self._last: GalerkinSolution | None = None
        self._parents: dict[CutPatch, CutPatch] = {}

    def _free_parts(self) -> list[FreePart]:
        periodic = [face for face in self._spaces.paired(self._partition.faces()) if face.walls]
        return free_parts(self._task.subdomains, list(self._partition), self._task.tolerance, periodic)

    @property
    def unknowns(self) -> int:
        return self._space.size

    @property
    def patches(self) -> int:
        return len(self._space.patches)

    def solve(self, accuracy: float) -> GalerkinSolution:
        space, last = self._space, self._last
        if not self._task.subdomains.is_nonlinear:
            system, gap = self._galerkin.discretise(space), 0.0
            x = system.solve(system.load[..., None])[..., 0]
        else:
            if last is None or last.newton_gap > NEWTON_FAILED:
                start = first_guess(space, self._task.guess)
            else:
                start = carried(space, last.space, last.x, self._parents)
            system, x, gap = newton(self._galerkin, space, start, max(1e-3 * accuracy, 1e-14))
        self._last = GalerkinSolution(system, x, self._fields(system, x), gap, self._validator)
        return self._last

    def refine(self, assessment: Assessment, most_unknowns: int) -> Refinement:
        assert self._last is not None
        degrees, self._parents, has_room = self._refiner.refine(
            self._space, assessment.targets, self._last.spectra, most_unknowns
        )
        if not self._parents:
            return Refinement.NO_GAIN if has_room else Refinement.NO_ROOM
        self._space = self._spaces(degrees, self._partition.faces())
        return Refinement.DONE
