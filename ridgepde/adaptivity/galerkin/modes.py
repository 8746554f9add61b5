"""Eigenvalues in the adaptive loop. The space follows their residuals, and the shortest waves that they may hold."""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from math import comb

import numpy as np

from ridgepde.adaptivity.formulation import Refinement, Task
from ridgepde.adaptivity.galerkin.formulation import AdaptiveGalerkin
from ridgepde.adaptivity.galerkin.initial_partition import settled
from ridgepde.errors import InputError
from ridgepde.estimation.assessment import Assessment
from ridgepde.estimation.modes.bars import ModalSolution
from ridgepde.estimation.modes.resolution import Media
from ridgepde.formulations.galerkin.spectrum import Prospect, Spectrum, Wanted
from ridgepde.linalg.blocks.ordering import BlockOrder
from ridgepde.linalg.eigen.lanczos import library
from ridgepde.linalg.linear import DIRECT_ENTRIES
from ridgepde.patches.cuts import cut_across
from ridgepde.patches.patch import CutPatch

# The first space has at least this many unknowns for each eigenvalue, and overrates none by more than this share.
UNKNOWNS_PER_MODE, FIRST_SHIFT = 10, 0.02
MOST_DOUBLINGS = 100  # of the eigenvalue that it is made for, until it has those
# From this tolerance down, a plane problem ends at the highest degree, so it starts there.
MANY_DIGITS = 1e-7
# The model of plane waves overrates the error of an eigenvalue by about this factor, or less.
OVERRATED = 10.0
# The first guess of the eigenvalues' spread, as a share of that of diffusion across the domain: thin parts are soft.
FIRST_SPREAD = 0.05
# A patch whose waves are too short is cut across every axis with this share of the largest phase.
LEANING = 0.6
# The Lanczos iteration aims at this share of the root of the tolerance, since an eigenvalue's error is its square.
ITERATION_SHARE = 1e-3
# The most entries of a factor, which take about 6 GB.
MOST_ENTRIES = 3 * DIRECT_ENTRIES


class AdaptiveModes(AdaptiveGalerkin):
    def __init__(self, task: Task, wanted: Wanted) -> None:
        super().__init__(task)
        self._galerkin.free = ()  # the shift holds them
        self._media, self._library, self._modal = Media(self._space), library(task.options), list[ModalSolution]()
        self._wanted, needed = wanted, wanted.searched(sum(len(part.motions) for part in self.free))
        # The eigenvalue of the slowest diffusion across the domain.
        spread = 1 / max(each.slowness for each in self._media(self._space)) / task.subdomains.mesh.size**2
        if task.options.space.resolution is None:
            self._prepare(needed, spread)
        self._prospect = Prospect(self._floor, self._floor, FIRST_SPREAD * spread)
        if self.unknowns < 2 * needed:
            raise InputError(
                f"a space of {self.unknowns:,} unknowns is too small for {wanted.count} modes; raise max_unknowns or "
                "space.resolution, or ask for fewer",
                ("modes", "count"),
            )
        if not self._has_room_to_factor():
            raise InputError(f"modes need a factorisation, and that of {self.unknowns:,} unknowns would pass 6 GB")

    def solve(self, accuracy: float) -> ModalSolution:  # type: ignore[override]
        system, media = self._galerkin.discretise(self._space), self._media(self._space)
        prospect = replace(self._prospect, floor=self._floor)
        accuracy = ITERATION_SHARE * np.sqrt(self._task.tolerance)
        spectrum = Spectrum(system, self.free, self._wanted, prospect, accuracy, self._library)
        self._prospect = replace(
            prospect, lowest=spectrum.values[0], spread=float(np.ptp(spectrum.values)) or prospect.spread
        )
        self._modal = [ModalSolution(spectrum, media, self._validator, self._fields)]
        return self._modal[0]

    def refine(self, assessment: Assessment, most_unknowns: int) -> Refinement:
        (last,), before = self._modal, self._space
        *found, unseen = assessment.targets
        # Until the waves are resolved, the residuals may be those of modes that are not wanted.
        result = self._resolved(last.top, last.most_shift, most_unknowns) if unseen.excess > 1 else Refinement.NO_GAIN
        if result is Refinement.NO_GAIN:
            degrees, parents, has_room = self._refiner.refine(before, *last.to_refine(found), most_unknowns)
            result = self._take(degrees, parents, has_room)
        if result is Refinement.DONE and not self._has_room_to_factor():
            self.remedy = "; the limit here is the 6 GB that the factorisation may take"
            return Refinement.NO_ROOM
        return result

    @property
    def _floor(self) -> float:
        return min(medium.level for medium in self._media(self._space))

    @property
    def _bottom(self) -> float:
        """Of the deepest well."""
        return min(medium.levels.min() for medium in self._media(self._space))

    def _prepare(self, needed: int, spread: float) -> None:
        """Before the first solve: close in on any well, follow the waves of `near`, and make room for the count."""
        task, near, refiner = self._task, self._wanted.near, self._refiner
        most, is_plane = task.max_unknowns, task.subdomains.mesh.dimension == 2
        if task.tolerance <= MANY_DIGITS and is_plane and 2 * self.unknowns < most:
            refiner.first = refiner.most
            self._space = self._spaces(dict.fromkeys(self._partition, refiner.most), self._partition.faces())
        while self._resolved(self._floor, FIRST_SHIFT * (self._floor - self._bottom), most) is Refinement.DONE:
            pass
        if near is not None and (depth := near - self._bottom) > 0:
            self._reach(near, FIRST_SHIFT * depth)
            # Short waves fill the domain, and would take many steps of marking. The model of bending is too rough.
            is_hasty = not (task.subdomains.may_bend or task.options.max_seconds)
            most_shift = OVERRATED * task.tolerance * max(abs(near), depth)
            while is_hasty and self._resolved(near, most_shift, most // 4) is Refinement.DONE:
                pass
        for _ in range(MOST_DOUBLINGS):
            spread *= 2
            if self.unknowns >= UNKNOWNS_PER_MODE * needed:
                return
            if self._resolved(self._floor + spread, FIRST_SHIFT * spread, most) is Refinement.NO_ROOM:
                return

    def _reach(self, eigenvalue: float, most_shift: float) -> None:
        """Resolve the waves of an eigenvalue before the first solve."""
        task, dimension = self._task, self._task.subdomains.mesh.dimension
        degree = self._refiner.most
        parts = sum(each.parts(eigenvalue, degree) for each in self._media(self._space))
        is_far = parts > 2 * self.patches and parts * comb(degree + dimension, degree) > task.max_unknowns
        result = Refinement.NO_ROOM if is_far else Refinement.DONE
        while result is Refinement.DONE:
            result = self._resolved(eigenvalue, most_shift, task.max_unknowns)
        if result is Refinement.NO_ROOM:
            raise InputError(
                f"the modes near {eigenvalue:g} have waves too short for max_unknowns, {task.max_unknowns:,}; lower "
                "near, or raise that. It is an eigenvalue, which for a frequency f is (2πf)²",
                ("modes", "near"),
            )

    def _resolved(self, eigenvalue: float, most_shift: float, most_unknowns: int) -> Refinement:
        """One step toward patches that overrate no mode up to an eigenvalue by more than `most_shift`."""
        space, task, dimension = self._space, self._task, self._task.subdomains.mesh.dimension
        highest, size = self._refiner.most, space.size
        plans = []
        for part, medium in zip(space.patches, self._media(space), strict=True):
            waves = medium.waves(eigenvalue)
            enough = next((p for p in range(part.degree, highest + 1) if waves.shift(p) <= most_shift), None)
            is_cut = (waves.phases >= LEANING * waves.phases.max()) & (enough is None)
            if enough != part.degree:
                plans.append((part.patch, enough or part.degree, part.patch.box.normals[is_cut]))
                functions = comb(plans[-1][1] + dimension, dimension) * 2 ** int(is_cut.sum())
                size += task.subdomains.components * (functions - len(part.span.modes.powers))
        if size > most_unknowns and plans:
            return Refinement.NO_ROOM
        degrees, parents = {part.patch: part.degree for part in space.patches}, dict[CutPatch, CutPatch]()
        for patch, degree, normals in plans:
            parts = [patch]
            for normal in normals:
                axes = [int(np.abs(whole.box.normals @ normal).argmax()) for whole in parts]
                parts = [half for each in zip(parts, axes, strict=True) for half in cut_across(self._partition, *each)]
            if len(parts) > 1 or degree != degrees[patch]:
                parts = settled(self._partition, parts, task.max_unknowns) if len(parts) > 1 else parts
                degrees |= dict.fromkeys(parts, degree)
                parents |= dict.fromkeys(parts, patch)
        return self._take({patch: degrees[patch] for patch in self._partition}, parents, True)

    def _take(self, degrees: dict[CutPatch, int], parents: dict[CutPatch, CutPatch], has_room: bool) -> Refinement:
        if not parents:
            return Refinement.NO_GAIN if has_room else Refinement.NO_ROOM
        self._media.inherit(parents)
        self._space = self._spaces(degrees, self._partition.faces())
        return Refinement.DONE

    def _has_room_to_factor(self) -> bool:
        space = self._space
        if space.size**2 <= MOST_ENTRIES:
            return True
        sides = [[space.index[side.patch] for side in face.sides] for face in space.faces]
        pattern = dict.fromkeys((pair for each in sides for pair in product(each, each)), np.zeros(0))
        return BlockOrder(pattern, np.array([part.unknowns for part in space.patches])).entries <= MOST_ENTRIES
