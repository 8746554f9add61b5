"""The variational form in the adaptive loop."""

from __future__ import annotations

from math import comb

from ridgepde.adaptivity.formulation import Refinement, Task
from ridgepde.adaptivity.galerkin.continuation import continued
from ridgepde.adaptivity.galerkin.initial_partition import divide, keeps_tags_apart, partition_of, settled
from ridgepde.adaptivity.galerkin.load_cases import are_load_cases
from ridgepde.adaptivity.galerkin.newton import carried, first_guess, newton
from ridgepde.adaptivity.galerkin.refinement import HIGHEST_DEGREE, LOWEST_DEGREE, Refiner, first_degree
from ridgepde.adaptivity.stopping import NEWTON_FAILED
from ridgepde.arrays import Floats
from ridgepde.estimation.assessment import Assessment
from ridgepde.estimation.galerkin.discrete import GalerkinSolution
from ridgepde.estimation.galerkin.validation import Validator
from ridgepde.formulations.galerkin.field import FieldBuilder
from ridgepde.formulations.galerkin.space import SpaceBuilder
from ridgepde.formulations.galerkin.system import Galerkin, System
from ridgepde.law.free_parts import FreePart
from ridgepde.law.uniqueness import free_parts
from ridgepde.patches.partition import Partition
from ridgepde.patches.patch import CutPatch

UNSTEADY = ". No steady flow was found, and at this speed there may be none: follow it with `time`"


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
        self._stiffening: float | None = None  # of the last solve, if that reached a root

    def keep_factors(self) -> None:
        """Of each solve until the next, which may be that of another load case."""
        self._galerkin.keeps_factors = not self._task.subdomains.is_nonlinear

    def free_factors(self) -> None:
        self._galerkin.free_factors()

    def serves(self, task: Task) -> bool:
        """Whether that is another load case of its own task, with the same reports."""
        own = self._task
        reports = [[(each.name, each.kind, each.tag) for each in one.quantities] for one in (own, task)]
        is_alike = own.options == task.options and reports[0] == reports[1]
        return is_alike and are_load_cases(own.subdomains, task.subdomains)

    def restated(self, task: Task) -> AdaptiveGalerkin:
        """Itself, for a task that it `serves`. It keeps its space, and all that the data do not enter."""
        before, subdomains, self._task = self._task.subdomains, task.subdomains, task
        changed = self._spaces.restate(subdomains)
        degrees = {part.patch: part.degree for part in self._space.patches}
        self._space, self.free = self._spaces(degrees, self._partition.faces()), self._free_parts()
        self._galerkin.restate(changed, self.free)
        self._fields.restate(task.law, subdomains)
        given = [[c.value for c in each.conditions] + [*each.transmissions] for each in (before, subdomains)]
        self._validator.restate(changed, given[0] != given[1])
        return self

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
        elif self._task.subdomains.is_mixed and not self._task.subdomains.jumps_with_state:
            system, x, gap = self._continued(max(1e-3 * accuracy, 1e-14))
        else:
            if last is None or last.newton_gap > NEWTON_FAILED:
                start = first_guess(space, self._task.guess)
            else:
                start = carried(space, last.space, last.x, self._parents)
            system, x, gap = newton(self._galerkin, space, start, max(1e-3 * accuracy, 1e-14))
        self._last = GalerkinSolution(system, x, self._fields(system, x), gap, self._validator)
        return self._last

    def _continued(self, accuracy: float) -> tuple[System, Floats, float]:
        space, last, subdomains = self._space, self._last, self._task.subdomains
        starts = [(first_guess(space, self._task.guess), self._stiffening or 1.0)]
        if last is not None and self._stiffening is not None:
            starts.insert(0, (carried(space, last.space, last.x, self._parents), self._stiffening))
        stage = continued(self._galerkin, space, starts, accuracy)
        self._stiffening = stage.stiffening if stage.has_converged else None
        is_flow = subdomains.may_bend and any(part.law.has_convection for part in space.patches)
        self.remedy = UNSTEADY if is_flow and stage.distance > NEWTON_FAILED else ""
        return stage.system, stage.x, stage.distance

    def refine(self, assessment: Assessment, most_unknowns: int) -> Refinement:
        assert self._last is not None
        degrees, self._parents, has_room = self._refiner.refine(
            self._space, assessment.targets, self._last.spectra, most_unknowns
        )
        if not self._parents:
            return Refinement.NO_GAIN if has_room else Refinement.NO_ROOM
        self._space = self._spaces(degrees, self._partition.faces())
        return Refinement.DONE
