"""The estimate of a solution, the bars of its quantities, and what refinement should do about them.

The error of a quantity is the residual weighted by its adjoint (Becker and Rannacher, 2001). The L² error is the
quantity whose adjoint is loaded by a guess of the error's shape.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import hypot

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.allowances import allowance, profile_size
from ridgepde.estimation.inherited import InheritedErrors
from ridgepde.estimation.level import level_of
from ridgepde.estimation.prestress import Prestress
from ridgepde.estimation.spots import level_weights
from ridgepde.estimation.unbounded import Unbounded
from ridgepde.estimation.weighted import Discrete, Resonance, WeightedQuantity, WeightedResiduals
from ridgepde.law.subdomains import Subdomains
from ridgepde.solution.readings import VALUE_ROUNDING, Reading
from ridgepde.symbolic.quantity import Quantity

# The errors of the fields in the data may take up this share of an allowance.
MOST_INHERITED = 0.8


@dataclass(frozen=True, eq=False)
class Target:
    """An error that refinement must bring within its allowance."""

    error: float
    allowed: float
    shares: Floats  # (patches,): the part of the error that refining each patch would lower
    quantity: Quantity | None = None
    rivals: Sequence[int] = ()  # patches to refine in any case, since the value may be read there next
    inherited: float = 0.0  # a further error, from the fields in the data, which no refinement lowers
    is_barred: bool = False  # by that error, from its tolerance

    def with_inherited(self, inherited: float) -> Target:
        """Refinement leaves room for that error. Where it cannot, it has no need to go far below it."""
        is_barred = inherited > MOST_INHERITED * self.allowed
        allowed = max(self.allowed, inherited) if is_barred else self.allowed - inherited
        return replace(self, allowed=allowed, inherited=inherited, is_barred=is_barred)

    @property
    def excess(self) -> float:
        return self.error / (self.allowed or 1e-300) if self.error else 0.0


@dataclass(frozen=True, eq=False)
class Assessment:
    estimate: float  # the L² error, relative to the solution's distance from its level
    share: float  # that distance, over ‖u‖
    floor: float  # the part of the estimate that is rounding
    readings: dict[Quantity, Reading]
    targets: list[Target]  # the L² error, the finite readings, and then any resonance
    resonance: Resonance | None
    shape_limit: str | None = None  # why the gaps from the true shape keep it from its tolerances, if they do

    @property
    def excess(self) -> float:
        return max(target.excess for target in self.targets)

    @property
    def is_unsettled(self) -> bool:
        return self.resonance is not None and self.resonance.excess > 0


class Estimator:
    def __init__(self, subdomains: Subdomains, tolerance: float) -> None:
        self._subdomains, self._tolerance, self._unbounded = subdomains, tolerance, Unbounded(subdomains)
        self._prestress, self._inherited = Prestress(subdomains), InheritedErrors(subdomains)

    def __call__(self, discrete: Discrete, quantities: Sequence[Quantity], accuracy: float) -> Assessment:
        """`accuracy` is what the quadrature of an integral aims at, relative to its size."""
        readings, functionals = {}, {}
        for quantity in quantities:
            functional = discrete.linearised(quantity, accuracy)
            reading = self._unbounded(discrete.field, quantity, functional.reading.point) or functional.reading
            readings[quantity] = self._prestress.magnified(discrete.field, quantity, reading)
            if reading.value is not None:
                functionals[quantity] = functional
        level = level_of(self._subdomains, discrete.mean)
        weighted = discrete.weighted_residuals(level, list(functionals.values()))

        squares = weighted.products * weighted.products.sum() + weighted.nearby
        error, norms, distances = (
            float(np.sqrt(squares.sum())),
            discrete.distances(0 * level),
            discrete.distances(level),
        )
        norm = hypot(*norms)
        # The error may lie in any field, so the smallest one counts.
        sizes = [min(hypot(*norms[each.rows]), hypot(*distances[each.rows])) for each in self._subdomains.fields]
        # One that equals its level to rounding does not. If all do, the solution's own norm counts.
        least = 10 * (VALUE_ROUNDING * norm + weighted.rounding)
        size = min((size for size in sizes if max(size, error) > least), default=norm)
        size = max(self._prestress.size(size, discrete.volume), error / 100)  # one that misses its load is zero
        total = error + discrete.newton_gap * norm + weighted.rounding
        rms = size / np.sqrt(discrete.volume)
        drift = self._inherited.drift(discrete.field, rms, self._prestress.strain)
        targets = [Target(total, self._tolerance * size, squares / (error or 1)).with_inherited(drift.share * size)]

        for quantity, own in zip(functionals, weighted.quantities, strict=True):
            reading = replace(readings[quantity], rounding=max(readings[quantity].rounding, own.rounding))
            allowed = allowance(quantity, reading, level, rms, self._tolerance, profile_size(quantity, readings))
            if not quantity.is_pointwise and any(program.jumps_with_state for program in quantity.programs):
                moved = level_weights(discrete.field, quantity) * np.sqrt(weighted.nearby)
                own = replace(own, products=own.products + moved[:, None])
            # An iteration that has not ended leaves its share in every quantity.
            reading = replace(reading, bar=(reading.bar or 0.0) + discrete.newton_gap * reading.magnitude)
            target = _bar(quantity, reading, own, weighted, max(allowed, 10 * own.rounding))
            targets.append(target.with_inherited(self._inherited.bar(discrete.field, quantity, reading, drift)))
            readings[quantity] = replace(reading, bar=target.error + targets[-1].inherited)

        estimate, resonance = total / (size or 1) + drift.share, weighted.resonance
        if resonance is not None and resonance.excess:
            targets.append(Target(resonance.excess, 1.0, resonance.excess * resonance.shares))
            estimate = max(estimate, 1.0)
        share = min(1.0, size / norm) if norm else 1.0
        return Assessment(estimate, share, weighted.rounding / (size or 1), readings, targets, resonance)


def _bar(
    quantity: Quantity, reading: Reading, own: WeightedQuantity, weighted: WeightedResiduals, allowed: float
) -> Target:
    bars = own.products.sum(axis=0)
    bar = float(np.linalg.norm(bars))
    shares, rivals = own.products @ bars / (bar or 1), []
    if own.local:
        # The local error of another patch may hide a higher extreme.
        overshoots = [local.error - local.shortfall for local in own.local]
        for local, overshoot in zip(own.local, overshoots, strict=True):
            if local is own.local[0] or (overshoot > allowed and quantity.point is None):
                shares += overshoot * weighted.blame(local.patch)
            elif overshoot > allowed:
                rivals.append(local.patch)
        bar += overshoots[0]
        if quantity.point is None:
            bar = max(bar, *overshoots)
    # A sum that cancels keeps the rounding of its terms.
    bar += (reading.bar or 0.0) + own.rounding + max(reading.rounding, VALUE_ROUNDING * reading.magnitude) / 10
    return Target(float(bar), allowed, shares, quantity, rivals)
