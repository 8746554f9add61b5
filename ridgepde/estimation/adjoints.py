"""Error bars by dual-weighted residuals (Becker and Rannacher, 2001).

The error of a quantity J is a(u − uₕ, z − zₕ), where z solves the adjoint problem with J as its load. On each patch
that is at most the product of two local errors in energy, and the bar is the sum of those products. A local error
is estimated from the change since one degree less, which knows how thin parts bend, and from the residuals, which
see features that no degree sees. The L² error is such a quantity too, whose load is that change, or u itself.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.allowances import allowance
from ridgepde.estimation.functionals import Functional
from ridgepde.estimation.level import level_of
from ridgepde.estimation.residuals import AdjointData, Residuals, Validator
from ridgepde.formulations.galerkin.space import FaceSpace
from ridgepde.formulations.galerkin.system import System
from ridgepde.solution.readings import Reading
from ridgepde.symbolic.quantity import Quantity

# The squared local error is these times the energy of the change and that of the residuals.
CHANGE_SHARE = 0.25
SAFETY, SLOWEST, LEAST_RATIO, MOST_RATIO = 0.8, 0.4, 1.0, 1e3
SPOT=1.0
ALIGNED=0.5
SMOOTHED=1
# The rounding of the matrix's entries, relative to its diagonal.
ROUNDING = 4 * float(np.finfo(float).eps)
# Variation below this share of u's size is rounding: the solution equals its level.
FLAT = 1e-12
# An operator that may resonate is not believed until its response to a random load changes by less than this.
UNSETTLED = 0.3


@dataclass(frozen=True, eq=False)
class Target:
    """An error that refinement must bring within its allowance."""

    error: float
    allowed: float
    shares: Floats  # (patches,): the part of the error that refining each patch would lower
    columns: Sequence[int]  # of its adjoints

    @property
    def excess(self) -> float:
        return self.error / self.allowed if self.error else 0.0


@dataclass(frozen=True, eq=False)
class Assessment:
    estimate: float  # the L² error, relative to the solution's distance from its level
    size: float  # that distance
    readings: dict[Quantity, Reading]
    targets: list[Target]  # the L² error first
    floor: float  # the part of the estimate that is rounding
    amplification: float  # the size of a response that may resonate, relative to that of diffusion alone
    # For refinement: the solution and the adjoints (functions, c, columns) and their changes, in units of energy.
    solutions: Floats
    changes: Floats
    errors: Floats  # (patches, columns)
    falls: Floats  # (patches, columns): the share of the residuals' energy that the top degree has left
    parts: dict

    @property
    def is_converged(self) -> bool:
        return all(target.excess <= 1 for target in self.targets)


def assess(
    system: System,
    x: Floats,
    functionals: Sequence[Functional],
    validator: Validator,
    tolerance: float,
    unsolved: float = 0.0,
) -> Assessment:
    """`unsolved` is the relative distance of x from the solution of a nonlinear system."""
    space, norm = system.space, system.space.norm
    change = x - system.solve(system.load[..., None], is_lower=True)[..., 0]
    volume = space.volumes.sum()
    level = level_of(space.zoning, (space.masses * space.one) @ x / volume)
    variation = x - np.outer(space.one, level)
    size = min(norm(x), norm(variation))
    shapes = [change, variation]
    if system.may_resonate:
        shapes.append(np.random.default_rng(0).normal(size=x.shape) * space.is_lower[:, None])
    loads = [(space.masses[:, None] * shape / (norm(shape) or 1))[..., None] for shape in shapes]
    loads = np.concatenate(loads + [_smoothed(system, functional) for functional in functionals], axis=2)
    solutions = np.dstack([x, system.solve(loads, is_adjoint=True)])
    lower = np.dstack([x - change, system.solve(loads, is_lower=True, is_adjoint=True)])
    changes = solutions - lower

    ends = np.cumsum([1 + len(shapes), *(functional.loads.shape[2] for functional in functionals)])
    columns = [range(start, end) for start, end in zip(ends, ends[1:], strict=False)]
    residuals = validator(system, solutions, lower, _adjoint_data(functionals, columns))
    own = np.split(changes.reshape(-1, changes.shape[2]), space.starts[1:-1] * x.shape[1])
    changed = np.array([(d * (block.energy @ d)).sum(axis=0) for block, d in zip(system.volumes, own, strict=True)])
    now, before, _ = residuals.energies.sum(axis=1).swapaxes(0, 1)
    ratios = np.maximum(changed, 0) / (np.maximum(before - now, SLOWEST * np.maximum(before, now)) + 1e-300)
    ratios = np.clip(SAFETY * ratios, LEAST_RATIO, MOST_RATIO)
    energies, kinds = ratios * now, np.sqrt(ratios[:, None] * residuals.energies[:, :, 0])
    errors = np.sqrt(energies)
    paired = residuals.energies[:, :, 2] * np.sqrt(ratios[:, :1] * ratios)[:, None] * np.array([[-1], [1]])
    paired[..., 1:3] = (kinds[..., :1] * kinds[..., 1:3]) * np.array([[-1], [1]])
    terms = np.maximum(np.abs(paired), ALIGNED * kinds[..., :1] * kinds)
    sums = np.maximum((terms * (paired > 0)).sum(axis=(0, 1)), (terms * (paired <= 0)).sum(axis=(0, 1)))
    products = terms.sum(axis=1) * sums / np.maximum(terms.sum(axis=(0, 1)), 1e-300) + residuals.quadrature
    # The change of each quantity is known exactly, and holds for an operator whose energy is no norm.
    steps = np.r_[0, np.abs(np.tensordot(change, loads, 2))]
    bars = np.maximum(products.sum(axis=0), CHANGE_SHARE * steps)
    products *= bars / np.maximum(products.sum(axis=0), 1e-300)
    roundings = ROUNDING * np.sqrt(((system.diagonal[..., None] * x[..., None] * solutions) ** 2).sum(axis=(0, 1)))

    noises = np.array([part.basis.noise(x[space.rows(part.patch)]) for part in space.patches])
    worst = 1 + int(bars[1:3].argmax())
    squares = residuals.nearby[:, 0] + noises * space.volumes
    error = float(np.hypot(bars[worst], np.sqrt(squares.sum())))
    shares = (products[:, worst] * bars[worst] + squares) / (error or 1)
    floor = float(roundings[1:3].max()) + ROUNDING * norm(x)
    if size <= FLAT * norm(x) + 10 * floor:
        size = norm(x)
    error += unsolved * norm(x)
    targets = [Target(error + floor, tolerance * size, shares, [worst])]

    doubt, amplification, resonance = 0.0, 0.0, []
    if system.may_resonate:
        response = norm(solutions[..., 3])
        amplification = response * min(block.diffusion.min() for block in system.volumes) / space.zoning.mesh.size**2
        if (doubt := norm(changes[..., 3]) / response) <= UNSETTLED:
            doubt = 0.0
        resonance.append(Target(doubt, UNSETTLED, doubt * energies[:, 3] / energies[:, 3].sum(), [3]))

    readings = {}
    for functional, mine in zip(functionals, columns, strict=True):
        bar, shares = float(np.linalg.norm(bars[mine])), products[:, mine] @ bars[mine]
        shares /= bar or 1
        reading = functional.reading
        reading = replace(reading, rounding=max(reading.rounding, float(np.linalg.norm(roundings[mine]))))
        allowed = allowance(functional.quantity, reading, level, size / np.sqrt(volume), tolerance)
        if (spot := functional.spot) is not None:
            nearby = SPOT * np.sqrt(ratios[:, 0]) * (residuals.nearby[:, 1:] @ spot.gains)
            own = max(nearby[spot.patch], CHANGE_SHARE * np.linalg.norm(np.tensordot(change, functional.loads, 2)))
            bar += own
            shares[spot.patch] += own
            if functional.rivals is not None:  # whose local errors may hide a higher extreme
                numbers, shortfalls = functional.rivals
                overshoots = nearby[numbers] - shortfalls
                shares[numbers] += np.where(overshoots > allowed, overshoots, 0)
                bar = max(bar, float(overshoots.max(initial=0)))
        bar += (reading.bar or 0.0) + float(np.linalg.norm(roundings[mine]))
        readings[functional.quantity] = replace(reading, bar=bar)
        targets.append(Target(bar, max(allowed, 10 * reading.rounding), shares, mine))
    estimate = max((error + floor) / size if error else 0.0, float(doubt > 0))
    falls = now / np.maximum(before, now + 1e-300)
    roots = np.sqrt(np.concatenate([block.energy.diagonal() for block in system.volumes])).reshape(*x.shape, 1)
    parts = dict(
        size=size,
        d=norm(change),
        local=np.sqrt(squares.sum()),
        changed=changed,
        res=now,
        steps=steps,
        columns=columns,
        quad=residuals.quadrature.sum(0),
    )
    return Assessment(
        estimate,
        size,
        readings,
        targets + resonance,
        floor / (size or 1),
        amplification,
        solutions * roots,
        changes * roots,
        errors,
        falls,
        parts,
    )


def _adjoint_data(functionals: Sequence[Functional], columns: Sequence[range]) -> dict[FaceSpace, AdjointData]:
    data: dict[FaceSpace, AdjointData] = defaultdict(AdjointData)
    for functional, mine in zip(functionals, columns, strict=True):
        for face, gaps in functional.gaps.items():
            data[face].gaps.update(zip(mine, gaps.T, strict=True))
        for face, loads in functional.tractions.items():
            data[face].loads.update(zip(mine, np.moveaxis(loads, 2, 0), strict=True))
    return data


def _smoothed(system: System, functional: Functional) -> Floats:
    """Its loads; for a value at a point, those of that value's affine fit over the patch.

    A point's own adjoint is singular, and its product with the residuals far too large. The fit's has what reaches
    the point from afar, and the residuals' peaks on its patch show the rest.
    """
    if functional.spot is None:
        return functional.loads
    loads, part = functional.loads.copy(), system.space.patches[functional.spot.patch]
    loads[system.space.rows(part.patch)][part.basis.powers.sum(axis=1) > SMOOTHED] = 0
    return loads
