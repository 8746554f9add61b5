"""How well a function satisfies the equation inside a patch, at points that it was not fitted to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.functional import geometric_mean, interior_weights
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.quadrature.points import Points
from ridgepde.spaces.copies import copied
from ridgepde.spaces.local import LocalFunction


@dataclass(frozen=True, eq=False)
class LocalIndicator:
    inside: float  # the residual, squared, in the units of the H¹ seminorm of u
    volume: float
    mean: Floats  # (c,), of u
    variation: Floats  # (c,): ∫|u − mean|²
    blame: float  # a face's residual is shared out in proportion to this, so mostly to the side that does worse inside
    # Over the stiffness: ∫|r|² for the residual r, and the integrals (c,) of r and of the source.
    squares: float
    imbalance: Floats
    source: Floats
    on_faces: float = 0.0  # its share of their squared residuals
    missed_load: float = 0.0  # its share of the net flux, over the stiffness, that their fit has wrong

    @property
    def norm(self) -> float:
        """∫|u|²."""
        return float(self.variation.sum() + self.volume * self.mean @ self.mean)

    @property
    def residual(self) -> float:
        return self.inside + self.on_faces


def residuals(patch_law: PatchLaw, function: LocalFunction, points: Points) -> tuple[Floats, Floats]:
    """The residual (n, c), and the stiffness (n,)."""
    law_values = patch_law.at(points)
    return function.under(law_values.operator(patch_law.material.residual), points), patch_law.stiffness(law_values)


def local_indicators(batch: Sequence[PatchLaw], coefficients: Floats) -> list[LocalIndicator]:
    """Of m congruent patches, whose functions have `coefficients` (m, c, size)."""
    patch_law, space = batch[0], batch[0].space
    points, residual = space.validation_points, patch_law.material.residual
    law_values = patch_law.at(points)
    operator, stiffness = law_values.operator(residual), patch_law.stiffness(law_values)
    sources = operator.constant
    if len(batch) > 1:
        sources = patch_law.at(copied(points, [each.patch.simplices for each in batch]))(residual.constant)
    sources = sources.reshape(len(batch), len(points), -1)
    values, residuals = space.functions.applied(points, operator, coefficients)
    residuals += sources
    weights, totals = interior_weights(patch_law, points, stiffness)
    if space.enrichment.graded:
        weights *= space.nearness(points)
    squares = np.square(residuals).sum(axis=2) / stiffness
    insides = squares @ weights**2 + np.square(totals @ residuals).sum(axis=(1, 2)) / geometric_mean(stiffness)
    volume, measure = float(points.weights.sum()), points.weights / stiffness
    means = points.weights @ values / volume
    variations, blames = points.weights @ (values - means[:, None]) ** 2, np.sqrt(insides) / space.degree**2 + 1e-300
    rest = means, variations, blames.tolist(), (squares @ measure).tolist(), measure @ residuals, measure @ sources
    return [LocalIndicator(inside, volume, *own) for inside, *own in zip(insides.tolist(), *rest, strict=True)]


def with_faces(indicators: Sequence[LocalIndicator], sizes: Floats, faces: Floats) -> list[LocalIndicator]:
    """Of patches of these sizes, with the misfits (4, n) of the `faces` shared out."""
    sides, (squares, loads) = faces[:2].astype(int), faces[2:]
    blames, sizes = np.array([indicator.blame for indicator in indicators])[sides], sizes[sides]
    # The residual is weighted for the smaller side, and reaches no farther for being blamed on the larger.
    parts = squares * (blames / blames.sum(axis=0)) * (sizes.min(axis=0) / sizes) ** 2
    shares, missed = (np.bincount(sides.ravel(), each.ravel(), len(indicators)) for each in (parts, loads / [[2], [2]]))
    return [
        replace(each, on_faces=share, missed_load=load)
        for each, share, load in zip(indicators, shares.tolist(), missed.tolist(), strict=True)
    ]
