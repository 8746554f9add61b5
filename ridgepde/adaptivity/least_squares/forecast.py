"""What its source asks of a patch, known before anything is solved there.

The residual cannot fall below the source's misfit by polynomials of the degree that the space's second derivatives
reach. That is measured on each simplex, so it errs on the hopeful side.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ridgepde.adaptivity.least_squares.cuts import QUIET, Cut
from ridgepde.adaptivity.least_squares.initial_partition import cut_normals
from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule, squares_by_degree

# A patch with more simplices than this gets no forecast: each is too small to say much of the whole.
MOST_SIMPLICES = {2: 4, 3: 12}
# Measured on smooth sources: resolution M fits as polynomials of degree below DEGREE × M do, times SHORTFALL.
DEGREE, SHORTFALL = {2: 2.25, 3: 2.0}, 1.5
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

    @classmethod
    def of(cls, patch_law: PatchLaw, residual: float, share: float, highest: int, ceiling: int) -> Need:
        """For this share of the patch's residual to be left. A forecast above that residual is too high by as much."""
        forecast = Forecast(patch_law, highest)
        expected = forecast.residuals[patch_law.space.resolution]
        is_cause = bool(residual / REFUTED < expected <= REFUTED * residual and np.isfinite(share))
        share = np.inf if expected > REFUTED * residual else share
        return cls(forecast, share * max(residual, expected, 1e-300) / MARGIN, ceiling, is_cause)

    def of_part(self, patch_law: PatchLaw, parts: int) -> Need:
        forecast = Forecast(patch_law, len(self.forecast.residuals) - 1)
        return replace(self, forecast=forecast, budget=self.budget / np.sqrt(parts))

    @property
    def is_too_great(self) -> bool:
        return bool(self.forecast.residuals[: self.ceiling + 1].min() > self.budget)

    @property
    def resolution(self) -> int:
        """The least that will do; 0 if any will, or none."""
        return int(np.argmax(self.forecast.residuals[: self.ceiling + 1] <= self.budget))

    def cut(self) -> Cut:
        return self.forecast.cut()


class Forecast:
    """`residuals[M]` is for resolution M, up to `highest`, in the units of a local indicator. Zeros say nothing."""

    def __init__(self, patch_law: PatchLaw, highest: int) -> None:
        self._patch_law, self.residuals = patch_law, np.zeros(highest + 1)
        patch, source = patch_law.patch, patch_law.material.residual.constant
        dimension, resolutions = patch.mesh.dimension, np.arange(highest + 1)
        if source.constant is not None or source.state_order >= 0 or len(patch.cells) > MOST_SIMPLICES[dimension]:
            return
        self._reached = np.rint(DEGREE[dimension] * resolutions).astype(int)
        self._points = Simplices.of_patch(patch).place(*simplex_rule(dimension, int(self._reached[-1])))
        self._values = self._source(self._points)
        misfits = self._misfits(self._values)
        misfits[misfits < ROUNDING * misfits[0]] = 0
        self.residuals = SHORTFALL * misfits * patch_law.space.width / np.maximum(2 * resolutions, 1) ** 2

    def cut(self) -> Cut:
        """In half, across the directions in which what the space misses of the source varies."""
        patch, points = self._patch_law.patch, self._points
        normals, inverse = cut_normals(patch), patch.frame.inverse
        across = normals @ inverse
        steps = 1e-6 * across / np.linalg.norm(across, axis=1, keepdims=True) @ inverse.T
        changes = [self._source(replace(points, offset=points.offset + step)) - self._values for step in steps]
        scores = np.array([self._misfits(change)[self._patch_law.space.resolution // 2] ** 2 for change in changes])
        chosen = np.argsort(-scores, kind="stable")[: patch.mesh.dimension]
        return Cut([(normals[k], 0.5) for k in np.sort(chosen) if scores[k] >= QUIET * scores.max()])

    def _source(self, points: Points) -> Floats:
        law_values = self._patch_law.at(points)
        values = law_values(self._patch_law.material.residual.constant).reshape(len(points), -1)
        return values * (np.sqrt(points.weights) / self._patch_law.stiffness(law_values))[:, None]

    def _misfits(self, values: Floats) -> Floats:
        squares = squares_by_degree(values.T, self._points.base.shape[1], int(self._reached[-1]))
        return np.sqrt(squares[::-1].cumsum()[::-1])[np.maximum(self._reached - 2, 0)]
