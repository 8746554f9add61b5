"""How well a function satisfies the equation inside a patch, at points that it was not fitted to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.functional import geometric_mean, interior_weights
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.law.operator_coefficients import OperatorCoefficients
from ridgepde.quadrature.points import Points
from ridgepde.spaces.local import LocalFunction, stacked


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


def residuals(patch_law: PatchLaw, function: LocalFunction, points: Points) -> tuple[Floats, Floats, Floats, Floats]:
    """The residual, the function and the source, each (n, c), and the stiffness (n,)."""
    law_values = patch_law.at(points)
    operator, count = law_values.operator(patch_law.material.residual), patch_law.space.components
    both = patch_law.space.tabulations.evaluated(
        function, points, stacked(operator, OperatorCoefficients.identity(len(points), count))
    )
    return both[:, :count], both[:, count:], operator.constant, patch_law.stiffness(law_values)


def local_indicator(patch_law: PatchLaw, function: LocalFunction) -> LocalIndicator:
    points = patch_law.space.validation_points
    residual, values, source, stiffness = residuals(patch_law, function, points)
    weights, totals = interior_weights(patch_law, points, stiffness)
    if patch_law.space.enrichment.graded:
        weights *= patch_law.space.nearness(points)
    squares = (residual**2).sum(axis=1) / stiffness
    total = ((totals @ residual) ** 2).sum() / geometric_mean(stiffness)
    volume = float(points.weights.sum())
    mean = points.weights @ values / volume
    variation = points.weights @ (values - mean) ** 2
    inside = float(weights**2 @ squares + total)
    blame, measure = np.sqrt(inside) / patch_law.space.degree**2 + 1e-300, points.weights / stiffness
    return LocalIndicator(
        inside, volume, mean, variation, blame, float(measure @ squares), measure @ residual, measure @ source
    )


def with_faces(
    indicators: Mapping[PatchLaw, LocalIndicator], faces: Sequence[tuple[Sequence[PatchLaw], float, float]]
) -> list[LocalIndicator]:
    """With each face's squared residual and missed load shared out."""
    shares, missed = dict.fromkeys(indicators, 0.0), dict.fromkeys(indicators, 0.0)
    for beside, square, load in faces:
        total, smallest = sum(indicators[side].blame for side in beside), min(side.space.size for side in beside)
        for side in beside:
            # The residual is weighted for the smaller side, and reaches no farther for being blamed on the larger.
            shares[side] += square * indicators[side].blame / total * (smallest / side.space.size) ** 2
            missed[side] += load / len(beside)
    return [replace(each, on_faces=shares[side], missed_load=missed[side]) for side, each in indicators.items()]
