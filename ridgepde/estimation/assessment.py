"""The estimate of a variational solution, the bars of its quantities, and what refinement should do about them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.adjoints import NORMS, PRIMAL, RANDOM, ROUNDING, Adjoints
from ridgepde.estimation.allowances import allowance
from ridgepde.estimation.functionals import Functional
from ridgepde.estimation.indicators import Indicators
from ridgepde.estimation.level import level_of
from ridgepde.estimation.pointwise import blame, local_errors
from ridgepde.estimation.residuals import Residuals
from ridgepde.estimation.validation import Validator
from ridgepde.formulations.galerkin.system import System
from ridgepde.solution.readings import Reading
from ridgepde.symbolic.quantity import Quantity

# Variation below this share of u's size is rounding: the solution equals its level.
FLAT = 1e-12
# An operator that may resonate is not believed until its response to a random load changes by less than this.
UNSETTLED = 0.3
# The springs of the residuals are a model, whose sums have fallen short of true errors by up to a seventh.
MARGIN = 1.2
# What is left, by rounding, of the magnitude of a quantity that cancels.
SUMMING = 1e-13


@dataclass(frozen=True, eq=False)
class Target:
    """An error that refinement must bring within its allowance."""

    error: float
    allowed: float
    shares: Floats  # (patches,): the part of the error that refining each patch would lower
    columns: Sequence[int]  # of its adjoints
    rivals: Sequence[int] = ()  # patches to refine in any case, since the value may be read there next

    @property
    def excess(self) -> float:
        return self.error / self.allowed if self.error else 0.0


@dataclass(frozen=True, eq=False)
class Assessment:
    estimate: float  # the L² error, relative to the solution's distance from its level
    size: float  # that distance
    floor: float  # the part of the estimate that is rounding
    amplification: float  # the size of a response that may resonate, relative to that of diffusion alone
    readings: dict[Quantity, Reading]
    targets: list[Target]  # the L² error, and then the readings
    indicators: Indicators
    # The solution and the adjoints (functions, c, columns) and their changes, in units of energy.
    solutions: Floats
    changes: Floats


def assess(
    system: System,
    x: Floats,
    functionals: Sequence[Functional],
    validator: Validator,
    tolerance: float,
    unsolved: float = 0.0,
) -> Assessment:
    """`unsolved` is the relative distance of x from the solution of a nonlinear system."""
    space, norm, volume = system.space, system.space.norm(x), system.space.volumes.sum()
    level = level_of(space.subdomains, (space.masses * space.one) @ x / volume)
    variation = x - np.outer(space.one, level)
    adjoints = Adjoints.of(system, x, variation, functionals)
    residuals = validator(system, adjoints.solutions, adjoints.lower, adjoints.face_data)
    indicators = Indicators.of(adjoints, residuals)

    size, floor = min(norm, space.norm(variation)), float(adjoints.roundings[NORMS].max()) + ROUNDING * norm
    if size <= FLAT * norm + 10 * floor:
        size = norm
    target = _norm_target(adjoints, indicators, residuals, tolerance * size)
    targets, readings = [replace(target, error=target.error + unsolved * norm + floor)], {}
    for functional, columns in adjoints.columns.items():
        rounding = max(functional.reading.rounding, float(np.linalg.norm(adjoints.roundings[columns])))
        reading = replace(functional.reading, rounding=rounding)
        allowed = allowance(functional.quantity, reading, level, size / np.sqrt(volume), tolerance)
        targets.append(_quantity_target(adjoints, indicators, functional, max(allowed, 10 * rounding)))
        readings[functional.quantity] = replace(reading, bar=targets[-1].error)

    estimate, amplification = targets[0].error / (size or 1), 0.0
    if system.may_resonate:
        target, amplification = _resonance(adjoints, indicators)
        targets.append(target)
        estimate = max(estimate, float(target.excess > 1))
    roots = np.concatenate([block.roots for block in system.volumes]).reshape(*x.shape, 1)
    spectra = adjoints.solutions * roots, adjoints.changes * roots
    return Assessment(estimate, size, floor / (size or 1), amplification, readings, targets, indicators, *spectra)


def _norm_target(adjoints: Adjoints, indicators: Indicators, residuals: Residuals, allowed: float) -> Target:
    """The L² error has a part that has come from afar, which the adjoints show, and a part beside the residuals."""
    space, x = adjoints.system.space, adjoints.solutions[..., PRIMAL]
    column = NORMS.start + int(indicators.products[:, NORMS].sum(axis=0).argmax())
    products = indicators.products[:, column]
    noises = np.array([part.basis.noise(x[space.rows(part.patch)]) for part in space.patches])
    squares = products * products.sum() + MARGIN**2 * residuals.nearby[:, 0] + noises * space.volumes
    error = float(np.sqrt(squares.sum()))
    return Target(error, allowed, squares / (error or 1), [column])


def _quantity_target(adjoints: Adjoints, indicators: Indicators, functional: Functional, allowed: float) -> Target:
    columns = adjoints.columns[functional]
    products = MARGIN * indicators.products[:, columns]
    bars = products.sum(axis=0)
    bar = float(np.linalg.norm(bars))
    shares = products @ bars / (bar or 1)
    rivals = []
    if functional.spots:
        # The local error of another patch may hide a higher extreme.
        overshoots = local_errors(adjoints, indicators, functional) - [spot.shortfall for spot in functional.spots]
        for spot, overshoot in zip(functional.spots, overshoots, strict=True):
            if spot is functional.spots[0] or (overshoot > allowed and functional.quantity.point is None):
                shares += overshoot * blame(adjoints.system, indicators, spot.patch)
            elif overshoot > allowed:
                rivals.append(spot.patch)
        bar += overshoots[0]
        if functional.quantity.point is None:
            bar = max(bar, overshoots.max())
    reading = functional.reading
    bar += (reading.bar or 0.0) + float(np.linalg.norm(adjoints.roundings[columns])) + SUMMING * reading.magnitude
    return Target(float(bar), allowed, shares, columns, rivals)


def _resonance(adjoints: Adjoints, indicators: Indicators) -> tuple[Target, float]:
    """How unsettled the response to a random load is, and how large."""
    system, space = adjoints.system, adjoints.system.space
    response, energies = space.norm(adjoints.solutions[..., RANDOM]), indicators.errors[:, RANDOM] ** 2
    doubt = space.norm(adjoints.changes[..., RANDOM]) / response
    diffusion = min(block.diffusion.min() for block in system.volumes)
    target = Target(doubt if doubt > UNSETTLED else 0.0, UNSETTLED, doubt * energies / energies.sum(), [RANDOM])
    return target, response * diffusion / space.subdomains.mesh.size**2
