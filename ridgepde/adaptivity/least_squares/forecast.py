"""What its source asks of a patch, known before anything is solved there.

The residual cannot fall below the source's misfit by polynomials of the degree that the space's second derivatives
reach. That is measured on each simplex, so it errs on the hopeful side.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from ridgepde.adaptivity.least_squares.cuts import QUIET, Cut
from ridgepde.adaptivity.least_squares.initial_partition import cut_normals
from ridgepde.arrays import Floats, Mask
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule, squares_by_degree
from ridgepde.spaces.copies import batches, reads_alike

# A patch with more simplices than this gets no forecast: each is too small to say much of the whole.
MOST_SIMPLICES = {2: 4, 3: 12}
# Measured on smooth sources: resolution M fits as polynomials of degree below DEGREE × M do, times SHORTFALL.
DEGREE, SHORTFALL = {2: 2.25, 3: 2.0}, 1.5
# In 3D one more M costs four times as much, so a forecast may ask for half of one: an odd degree.
STEP = {2: 1.0, 3: 0.5}
# A step that falls just short costs another solve, so it aims this far beyond.
MARGIN = 5.0
# A residual this far below the forecast shows that the source is rough only as the coefficients are.
REFUTED = 30.0
# Below this share of the source, a misfit is rounding.
ROUNDING = 1e-14


@dataclass(frozen=True)
class Need:
    """What it takes for a patch's forecast to come within a budget, at a resolution up to `ceiling`."""

    forecast: Forecast
    budget: float
    ceiling: int
    is_cause: bool  # the source accounts for the patch's residual
    explained: float  # the share of that residual that the forecast gave

    @classmethod
    def of(cls, patch_law: PatchLaw, residual: float, share: float, highest: int, ceiling: int) -> Need:
        """For this share of the patch's residual to be left. A forecast above that residual is too high by as much."""
        (forecast,) = forecasts([patch_law], highest)
        expected = forecast.residuals[forecast.resolutions.searchsorted(patch_law.space.resolution)]
        is_cause = bool(residual / REFUTED < expected <= REFUTED * residual and np.isfinite(share))
        share = np.inf if expected > REFUTED * residual else share
        largest = max(residual, expected, 1e-300)
        return cls(forecast, share * largest / MARGIN, ceiling, is_cause, expected / largest)

    def of_parts(self, patch_laws: Sequence[PatchLaw]) -> list[Need]:
        budget, highest = self.budget / np.sqrt(len(patch_laws)), int(self.forecast.resolutions[-1])
        return [replace(self, forecast=each, budget=budget) for each in forecasts(patch_laws, highest)]

    @cached_property
    def _suffices(self) -> Mask:
        """Half a step has less to spare, so it must also do if the forecast stays as much too low as it was."""
        residuals, resolutions = self.forecast.residuals, self.forecast.resolutions
        is_over = np.where(resolutions % 1, residuals / (self.explained or 1e-100), residuals) > self.budget
        return ~is_over & (resolutions <= self.ceiling)

    @property
    def is_too_great(self) -> bool:
        return not self._suffices.any()

    @property
    def resolution(self) -> float:
        """The least that will do; 0 if any will, or none."""
        return float(self.forecast.resolutions[self._suffices.argmax()])

    def cut(self) -> Cut:
        return self.forecast.cut()


@dataclass(frozen=True, eq=False)
class Forecast:
    """The `residuals` at `resolutions` from 0, in the units of a local indicator. Zeros say nothing."""

    patch_law: PatchLaw
    resolutions: Floats
    residuals: Floats
    source: Floats | None = None  # (simplices, c, points), weighted

    def cut(self) -> Cut:
        """In half, across the directions in which what the space misses of the source varies."""
        patch, space = self.patch_law.patch, self.patch_law.space
        normals, inverse = cut_normals(patch), patch.frame.inverse
        across = normals @ inverse
        steps = 1e-6 * across / np.linalg.norm(across, axis=1, keepdims=True) @ inverse.T
        points = _points(Simplices.of_patch(patch), self.resolutions[-1])
        moved = [replace(points, offset=points.offset + step) for step in steps]
        changes = [_source(self.patch_law, each, len(patch.cells)) - self.source for each in moved]
        misfits = _misfits(np.concatenate(changes), patch.mesh.dimension, self.resolutions)
        scores = misfits[:, self.resolutions.searchsorted(space.resolution // 2)].reshape(len(steps), -1).sum(axis=1)
        chosen = np.argsort(-scores, kind="stable")[: patch.mesh.dimension]
        return Cut([(normals[k], 0.5) for k in np.sort(chosen) if scores[k] >= QUIET * scores.max()])


def forecasts(patch_laws: Sequence[PatchLaw], highest: int) -> list[Forecast]:
    """Of patches in one subdomain, up to that resolution."""
    mesh, source = patch_laws[0].patch.mesh, patch_laws[0].material.residual.constant
    resolutions = np.arange(0, highest + 0.1, STEP[mesh.dimension])
    found = {each: Forecast(each, resolutions, np.zeros(len(resolutions))) for each in patch_laws}
    if source.constant is not None or source.state_order >= 0:
        return list(found.values())
    simple = [each for each in patch_laws if len(each.patch.cells) <= MOST_SIMPLICES[mesh.dimension]]
    for batch in batches(simple, lambda each: each.transport if reads_alike(source) else None):
        patches = [each.patch for each in batch]
        simplices, cells = np.concatenate([p.simplices for p in patches]), np.concatenate([p.cells for p in patches])
        values = _source(batch[0], _points(Simplices(mesh, simplices, cells), highest), len(cells))
        ends = [0, *accumulate(len(patch.cells) for patch in patches)]
        misfits = np.sqrt(np.add.reduceat(_misfits(values, mesh.dimension, resolutions), ends[:-1]))
        misfits[misfits < ROUNDING * misfits[:, :1]] = 0
        misfits *= SHORTFALL / np.maximum(2 * resolutions, 1) ** 2
        for each, own, span in zip(batch, misfits, pairwise(ends), strict=True):
            found[each] = Forecast(each, resolutions, own * each.space.width, values[slice(*span)])
    return list(found.values())


def _points(simplices: Simplices, highest: float) -> Points:
    dimension = simplices.mesh.dimension
    return simplices.place(*simplex_rule(dimension, round(DEGREE[dimension] * highest)))


def _source(patch_law: PatchLaw, points: Points, simplices: int) -> Floats:
    law_values = patch_law.at(points)
    values = law_values(patch_law.material.residual.constant).reshape(len(points), -1)
    values *= (np.sqrt(points.weights) / patch_law.stiffness(law_values))[:, None]
    return values.reshape(simplices, -1, values.shape[1]).swapaxes(1, 2)


def _misfits(source: Floats, dimension: int, resolutions: Floats) -> Floats:
    """Their squares (simplices, resolutions)."""
    reached = np.rint(DEGREE[dimension] * resolutions).astype(int)
    squares = squares_by_degree(source, dimension, int(reached[-1])).reshape(*source.shape[:2], -1).sum(axis=1)
    return squares[:, ::-1].cumsum(axis=1)[:, reached[-1] - 1 - np.maximum(reached - 2, 0)]
