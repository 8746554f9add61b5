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
from ridgepde.estimation.weighted import Discrete, Resonance, WeightedField, WeightedQuantity, WeightedResiduals
from ridgepde.law.subdomains import Subdomains
from ridgepde.solution.readings import VALUE_ROUNDING, Reading
from ridgepde.symbolic.quantity import Quantity

# The errors of the fields in the data may take up this share of an allowance.
MOST_INHERITED = 0.8
# A bar far inside its allowance is set by the finest terms, which are modelled least well, and a margin costs no
# refinement there. It gets this one, up to this share of the allowance.
SPARE_MARGIN, SPARE_ROOM = 2.0, 0.1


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
    targets: list[Target]  # the L² error, the finite readings, that of further fields, and then any resonance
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

        fields = [self._of_field(each, discrete) for each in weighted.fields] or [
            self._of_all(weighted, discrete, level)
        ]
        rms = np.full(len(level), fields[0].size / np.sqrt(discrete.volume))
        for each, measured in zip(weighted.fields, fields, strict=False):
            rms[each.rows] = measured.size / np.sqrt(discrete.volume)
        drift = self._inherited.drift(discrete, rms[0], self._prestress.strain)
        first, *others = (
            Target(each.error, self._tolerance * each.size, each.shares).with_inherited(drift.share * each.size)
            for each in fields
        )
        targets = [first]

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

        targets += others
        estimate, resonance = max(each.error / (each.size or 1) for each in fields) + drift.share, weighted.resonance
        if resonance is not None and resonance.excess:
            targets.append(Target(resonance.excess, 1.0, resonance.excess * resonance.shares))
            estimate = max(estimate, 1.0)
        share = min(1.0, *(each.size / each.norm if each.norm else 1.0 for each in fields))
        floor = max(each.rounding / (each.size or 1) for each in fields)
        return Assessment(estimate, share, floor, readings, targets, resonance)

    def _of_all(self, weighted: WeightedResiduals, discrete: Discrete, level: Floats) -> _Measured:
        norms, distances = discrete.distances(0 * level), discrete.distances(level)
        measured = _Measured.of(weighted, norm := hypot(*norms), discrete.newton_gap)
        # The error may lie in any field, so the smallest one counts.
        sizes = [min(hypot(*norms[each.rows]), hypot(*distances[each.rows])) for each in self._subdomains.fields]
        # One that equals its level to rounding does not. If all do, the solution's own norm counts.
        size = min((size for size in sizes if not measured.is_noise(size)), default=norm)
        return measured.sized(self._prestress.size(size, discrete.volume))

    def _of_field(self, own: WeightedField, discrete: Discrete) -> _Measured:
        measured, size = _Measured.of(own, own.norm, discrete.newton_gap), min(own.norm, own.distance)
        if measured.is_noise(size):  # which the other fields leave even in one that vanishes
            size = max(own.norm, 10 * measured.error / self._tolerance)
        return measured.sized(max(size, own.least))


@dataclass(frozen=True, eq=False)
class _Measured:
    """The error of a field in L², and the size that it is relative to."""

    shares: Floats  # (patches,): of the part that the space causes
    error: float
    rounding: float
    norm: float
    size: float = 0.0

    @classmethod
    def of(cls, own: WeightedResiduals | WeightedField, norm: float, newton_gap: float) -> _Measured:
        squares = own.products * own.products.sum() + own.nearby
        error = float(np.sqrt(squares.sum()))
        return cls(squares / (error or 1), error + newton_gap * norm + own.rounding, own.rounding, norm)

    def is_noise(self, size: float) -> bool:
        return bool(max(size, self.shares.sum()) <= 10 * (VALUE_ROUNDING * self.norm + self.rounding))

    def sized(self, size: float) -> _Measured:
        return replace(self, size=max(size, float(self.shares.sum()) / 100))  # one that misses its load is zero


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
    # Where parity has left the top degree idle in the adjoint, the next change is as large as the last.
    bar = max(bar, min(max(own.change, SPARE_MARGIN * bar), SPARE_ROOM * allowed))
    return Target(float(bar), allowed, shares, quantity, rivals)
