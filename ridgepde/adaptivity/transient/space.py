"""A space that follows a solution in time: it is refined as a steady one is, and merged again behind a front."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import comb

import numpy as np

from ridgepde.adaptivity.formulation import Refinement, Task
from ridgepde.adaptivity.galerkin.formulation import AdaptiveGalerkin
from ridgepde.adaptivity.galerkin.initial_partition import longest_axis, settled
from ridgepde.arrays import Floats
from ridgepde.errors import InputError
from ridgepde.estimation.assessment import Target
from ridgepde.estimation.galerkin.discrete import Spectra
from ridgepde.estimation.transient.saved import Examiner
from ridgepde.estimation.transient.tails import Tails, evolving, left_by
from ridgepde.formulations.galerkin.space import PatchSpace, Space
from ridgepde.formulations.transient.restating import law_at
from ridgepde.formulations.transient.semidiscrete import Semidiscretiser
from ridgepde.law.balance import check_balance
from ridgepde.law.free_parts import FreePart
from ridgepde.parallel.communicator import alone
from ridgepde.patches.cuts import cut_across
from ridgepde.patches.merging import PartitionTree
from ridgepde.patches.patch import CutPatch
from ridgepde.quadrature.points import Points
from ridgepde.spaces.basis import PatchBasis, Span

# Patches merge if the whole would have less than this share of an even part of the allowed error.
SPARE = 0.1
# Merging costs new factors, so it must save this share of the unknowns.
WORTHWHILE = 0.15
# A patch that had to be cut again stays cut for this many times as long as the last time.
PATIENCE = 4
# The balance of the data is checked again once the system misses it by this many times what was last found harmless.
RECHECKED = 4.0


class MovingSpace(AdaptiveGalerkin):
    """After each change, `sources` has the patches of the space before that each new one comes from."""

    partition_kind = PartitionTree
    _partition: PartitionTree

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._galerkin.communicator = alone()
        self._galerkin.options = replace(task.options, preconditioner="direct")  # since the steps' factors are larger
        self._partition.children.clear()  # the first cuts follow the geometry
        self.sources: dict[CutPatch, list[CutPatch]] = {}
        self._balanced = 0.0
        self.lost = 0.0  # the norm of what the last change may have lost of the solution
        self.semidiscretiser = Semidiscretiser(task.subdomains, task.law.time_order, self._galerkin)
        self.examiner = Examiner(self._galerkin, self._fields, self._validator, task.quantities, task.tolerance)
        self._waits: dict[CutPatch, list[int]] = {}  # of each that was merged: the tries still to pass, and in all

    def _free_parts(self) -> list[FreePart]:
        """The capacity holds every motion, but not the level of a pressure."""
        is_evolving = evolving(self._task.subdomains)
        return [] if is_evolving.all() else [p for p in super()._free_parts() if not is_evolving[p.motions.moves].any()]

    def check_balance(self, imbalance: float, time: float) -> None:
        """Refuse data that a free level cannot take at that time. What the system sees may be its quadrature."""
        if imbalance <= RECHECKED * self._balanced:
            return
        self._balanced, law = imbalance, law_at(self._task.subdomains, time)
        for free in self.free:
            patches = [patch for patch in self._partition if patch.origin in free.origins]
            try:
                check_balance(replace(free, subdomains=law), patches, max(self._task.tolerance / 10, 1e-12))
            except InputError as error:
                when = f"at t = {time:.6g}, " * self.semidiscretiser.has_time
                raise InputError(f"{when}{error}", error.key) from None

    @property
    def space(self) -> Space:
        return self._space

    def refine_by(self, targets: Sequence[Target], spectra: Spectra, most_unknowns: int) -> Refinement:
        degrees, parents, has_room = self._refiner.refine(self._space, targets, spectra, most_unknowns)
        if not parents:
            return Refinement.NO_GAIN if has_room else Refinement.NO_ROOM
        self._take(degrees, {child: [parent] for child, parent in parents.items()})
        return Refinement.DONE

    def halve(self, patches: Sequence[CutPatch], most_unknowns: int) -> Refinement:
        """Cut each of them across its longest axis."""
        space, sources = self._space, dict[CutPatch, list[CutPatch]]()
        degrees = {part.patch: part.degree for part in space.patches}
        if space.size + sum(space.patches[space.index[patch]].unknowns for patch in patches) > most_unknowns:
            return Refinement.NO_ROOM
        for patch in patches:
            if len(parts := cut_across(self._partition, patch, longest_axis(patch))) > 1:
                parts = settled(self._partition, parts, most_unknowns)
                sources |= {part: [patch] for part in parts}
                degrees |= dict.fromkeys(parts, degrees[patch])
        if sources:
            self._take(degrees, sources)
        return Refinement.DONE if sources else Refinement.NO_GAIN

    def coarsen(self, tails: Tails, x: Floats, allowed: float) -> bool:
        """Merge the patches that this function, with that error in all, no longer needs. Whether any were."""
        space, tree = self._space, self._partition
        energies, limit = tails.energies(x), SPARE * allowed / np.sqrt(len(space.patches))
        is_spare = tails.left(energies) * np.sqrt(energies[0]) < limit / 2
        leaves = {part.patch: [part] for part, spare in zip(space.patches, is_spare, strict=True) if spare}
        leaves, merged = {patch: own for patch, own in leaves.items() if not own[0].span.corners}, {}
        for parent, children in reversed(tree.children.items()):
            if parent in self._waits and self._waits[parent][0]:
                self._waits[parent][0] -= 1
            elif all(child in leaves for child in children) and not tree.edges.is_strong[parent.edges].any():
                parts = [part for child in children for part in leaves[child]]
                if (error := _error_on(parent, parts, space, x)) < limit:
                    leaves[parent], merged[parent] = parts, error
        inner = {child for parent in merged for child in tree.children[parent]}
        wholes = [parent for parent in merged if parent not in inner]
        degrees = {whole: min(part.degree for part in leaves[whole]) for whole in wholes}
        dimension, count = space.subdomains.mesh.dimension, space.subdomains.components
        saved = sum(
            sum(p.unknowns for p in leaves[w]) - count * comb(degrees[w] + dimension, dimension) for w in wholes
        )
        if saved < WORTHWHILE * space.size:
            return False
        for parent in merged:
            for child in tree.children[parent]:
                self._waits.pop(child, None)
            tree.merge(parent)
            self._waits[parent] = 2 * [PATIENCE * self._waits.get(parent, [1, 1])[1]]
        degrees = {part.patch: part.degree for part in space.patches} | degrees
        self._take(degrees, {whole: [part.patch for part in leaves[whole]] for whole in wholes})
        self.lost = float(np.linalg.norm([merged[whole] for whole in wholes]))
        return True

    def _take(self, degrees: dict[CutPatch, int], sources: dict[CutPatch, list[CutPatch]]) -> None:
        self.sources, self.lost = sources, 0.0
        self._space = self._spaces({patch: degrees[patch] for patch in self._partition}, self._partition.faces())


def _error_on(whole: CutPatch, parts: Sequence[PatchSpace], space: Space, x: Floats) -> float:
    """What a patch of the parts' lowest degree would miss of a function on them, or of one like it."""
    own = x.reshape(-1, space.subdomains.components)[:, evolving(space.subdomains)]
    points, span = (
        Points.joined([part.rule for part in parts]),
        Span(whole, min(parts, key=lambda p: p.degree).span.modes),
    )
    values = np.vstack([part.basis.values(part.rule, own[space.rows(part.patch)]) for part in parts])
    basis = PatchBasis.of(span, points)
    coefficients = basis.fitted(points, values)
    lost = abs(points.weights @ ((values - basis.values(points, coefficients)) ** 2).sum(axis=1))
    by_degree = basis.volume * np.bincount(basis.powers.sum(axis=1), (coefficients**2).sum(axis=1))
    energies = np.array([by_degree[-2:].sum(), by_degree[1:][-4:-2].sum()])
    return float(np.sqrt(max(lost, left_by(energies) ** 2 * energies[0])))
