"""Which patches get plane waves for their ridges, and the cuts that make room for those."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace
from weakref import WeakKeyDictionary

import numpy as np

from ridgepde.adaptivity.formulation import Task
from ridgepde.adaptivity.least_squares.initial_partition import Plane, cut_normals
from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.space import CollocationSpace
from ridgepde.formulations.wave_collocation import WaveCollocation
from ridgepde.law.coefficients import CoefficientValues
from ridgepde.law.probes import ProbeCache
from ridgepde.patches.simplicial.patch import Patch
from ridgepde.quadrature.placing import Collocator
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.spaces.corners.enrichment import CornerIndex
from ridgepde.spaces.options import SpaceOptions
from ridgepde.spaces.wave_vectors import WORTHWHILE_PHASE, wave_matrices

# These are phases over a patch's radius. Below the least, plane waves are too alike to follow a corner or a source
# nearby, and the dictionaries do well. Beyond the most, factorising a patch costs more than several smaller ones.
LEAST_PHASE, MOST_PHASE = 5.0, 40.0
# Corner functions hold within this phase of their corner.
CORNER_PHASE = 3.0
# Plane waves converge slowly within this many radii of a corner where the gradient is unbounded.
CLEARANCE = 0.3
# A source below this share of the tolerance, times its peak, is left as a residual. The estimate still counts it.
NEGLIGIBLE = 1e-3
# A patch with a source is cut to set free the rest, if that is at least this share of it.
QUIET_SHARE = 0.25
SOURCE_POINTS = 12  # across a simplex


class WavePlanner:
    """Plane waves go where they solve the equation, away from singular corners."""

    def __init__(self, task: Task, patches: Sequence[Patch], corners: CornerIndex) -> None:
        self._subdomains, self._corners, self._probes = task.subdomains, corners, ProbeCache(task.subdomains)
        self._sources: WeakKeyDictionary[Patch, tuple[Floats, Floats]] = WeakKeyDictionary()
        # The derivative of a function that is given in Python comes from its fit, which plane waves cannot make.
        needs_fits = any(program.differentiated_samples for program in task.subdomains.programs)
        is_allowed = task.options.space == SpaceOptions() and not needs_fits
        self._matrices = wave_matrices(task.subdomains) if is_allowed else {}
        patches = [patch for patch in patches if patch.subdomain in self._matrices]
        phases = np.array([self._phase(patch) for patch in patches])
        # A patch has about twice its phase in functions, so with more the first solve would pass the limit.
        if phases.max(initial=0) < WORTHWHILE_PHASE or 4 * phases @ phases / MOST_PHASE > task.max_unknowns:
            self._matrices = {}
        peaks = [self._source(patch)[0].max() for patch in patches if self._phase(patch) > LEAST_PHASE]
        self._negligible = NEGLIGIBLE * task.tolerance * max(peaks, default=0)

    def space(self, given: CollocationSpace) -> CollocationSpace:
        """The one with plane waves in its place, if they suit its patch."""
        patch = given.patch
        if (phase := self._phase(patch)) <= LEAST_PHASE or not self._is_plain(patch):
            return given
        parts = {field.name: getattr(given, field.name) for field in fields(given)}
        parts["enrichment"] = replace(given.enrichment, near=())
        return WaveCollocation(**parts, wave_matrix=self._matrices[patch.subdomain], phase=phase)

    def cut(self, patch: Patch) -> Plane | None:
        """One that halves the patch, if it holds too many waves for the ridges that it would get."""
        if not self._is_too_large(patch):
            return None
        normals = cut_normals(patch)
        heights = (patch.outline - patch.frame.centre) @ normals.T
        wavelengths = np.linalg.norm(normals @ np.linalg.inv(self._matrices[patch.subdomain]), axis=1)
        phases = np.ptp(heights, axis=0) / wavelengths
        k = np.argmax(phases > (1 - 1e-6) * phases.max())
        return patch.frame.centre + normals[k] * (heights[:, k].min() + heights[:, k].max()) / 2, normals[k]

    def _is_too_large(self, patch: Patch) -> bool:
        if (phase := self._phase(patch)) <= CORNER_PHASE:
            return False
        sizes, weights = self._source(patch)
        if weights @ (sizes <= self._negligible) < QUIET_SHARE * weights.sum():
            return False
        gap = self._gap(patch)
        if gap < 1e-6:
            return True
        return phase > (MOST_PHASE if gap > CLEARANCE and self._is_plain(patch) else LEAST_PHASE)

    def _phase(self, patch: Patch) -> float:
        if (matrix := self._matrices.get(patch.subdomain)) is None:
            return 0.0
        return float(np.linalg.norm((patch.outline - patch.frame.centre) @ matrix, axis=1).max())

    def _is_plain(self, patch: Patch) -> bool:
        return not self._corners.around(patch).graded and self._source(patch)[0].max() <= self._negligible

    def _gap(self, patch: Patch) -> float:
        """From the nearest corner where the gradient is unbounded, in radii of the patch."""
        near = [corner for corner, _ in self._corners.around(patch).near]
        if not (tips := [corner.ends[0] for corner in near if corner.exponent < 1 and not corner.is_slight]):
            return np.inf
        starts, ends = patch.boundary().vertices.swapaxes(0, 1)
        arms, sides = np.array(tips)[:, None] - starts, ends - starts
        along = np.clip((arms * sides).sum(axis=2) / (np.square(sides).sum(axis=1) + 1e-300), 0, 1)
        return float(np.linalg.norm(arms - along[:, :, None] * sides, axis=2).min() / max(patch.frame.radii))

    def _source(self, patch: Patch) -> tuple[Floats, Floats]:
        """Its sizes (n,) at points of the patch, and their weights. The affine functions take up a constant one."""
        material = self._subdomains.materials[patch.subdomain]
        if material.residual.constant.constant is not None:
            return np.zeros(1), np.ones(1)
        if patch not in self._sources:
            points = Collocator(Simplices.of_patch(patch), [patch.frame], ())([SOURCE_POINTS])
            if (probes := self._probes.in_patch(patch)) is not None:
                points = Points.joined([points, probes])
            values = CoefficientValues(material, points, None, None)(material.residual.constant)
            self._sources[patch] = np.linalg.norm(values, axis=1), points.weights
        return self._sources[patch]
