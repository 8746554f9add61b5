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
CHANGE_SHARE, RESIDUAL_SHARE = 0.5, 1.0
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
    unseen: Floats  # (patches, columns): the share of those that only the residuals show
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
    loads = np.concatenate(loads + [functional.loads for functional in functionals], axis=2)
    adjoints = system.solve(loads, is_adjoint=True)
    solutions = np.dstack([x, adjoints])
    changes = np.dstack([change, adjoints - system.solve(loads, is_lower=True, is_adjoint=True)])

    ends = np.cumsum([1 + len(shapes), *(functional.loads.shape[2] for functional in functionals)])
    columns = [range(start, end) for start, end in zip(ends, ends[1:], strict=False)]
    residuals = validator(system, solutions, _adjoint_data(functionals, columns))
    flat = changes.reshape(-1, changes.shape[2])
    own = np.split(flat, space.starts[1:-1] * x.shape[1])
    changed = np.array([(d * (block.energy @ d)).sum(axis=0) for block, d in zip(system.volumes, own, strict=True)])
    energies = CHANGE_SHARE * np.maximum(changed, 0) + RESIDUAL_SHARE * residuals.energies
    errors = np.sqrt(energies)
    products = errors[:, :1] * errors + residuals.quadrature
    # The change of each quantity is known exactly, and holds for an operator whose energy is no norm.
    steps = np.r_[0, np.abs(np.tensordot(change, loads, 2))]
    bars = np.maximum(products.sum(axis=0), CHANGE_SHARE * steps)
    products *= bars / np.maximum(products.sum(axis=0), 1e-300)
    roundings = ROUNDING * np.sqrt(((system.diagonal[..., None] * x[..., None] * solutions) ** 2).sum(axis=(0, 1)))

    noises = np.array([part.basis.noise(x[space.rows(part.patch)]) for part in space.patches])
    worst = 1 + int(bars[1:3].argmax())
    squares = residuals.squares + noises * space.volumes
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
        if functional.rivals is not None:
            bar = _with_rivals(system, functional, residuals, bar, shares, allowed)
        bar += (reading.bar or 0.0) + float(np.linalg.norm(roundings[mine]))
        readings[functional.quantity] = replace(reading, bar=bar)
        targets.append(Target(bar, max(allowed, 10 * reading.rounding), shares, mine))
    estimate = max((error + floor) / size if error else 0.0, float(doubt > 0))
    unseen = RESIDUAL_SHARE * residuals.energies / np.maximum(energies, 1e-300)
    roots = np.sqrt(np.concatenate([block.energy.diagonal() for block in system.volumes])).reshape(*x.shape, 1)
    parts = dict(
        size=size,
        d=norm(change),
        local=np.sqrt(squares.sum()),
        changed=changed,
        res=residuals.energies,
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
        unseen,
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


def _with_rivals(
    system: System, functional: Functional, residuals: Residuals, bar: float, shares: Floats, allowed: float
) -> float:
    """The bar of an extreme, widened where another patch's local error could hide a higher one; adds to `shares`."""
    assert functional.rivals is not None
    numbers, shortfalls, (by_value, by_gradient) = functional.rivals
    parts = [system.space.patches[k] for k in numbers]
    lengths = np.array([part.patch.box.halves.min() / part.degree for part in parts])
    overshoots = residuals.slopes[numbers] * (by_gradient + by_value * lengths) - shortfalls
    shares[numbers] += np.where(overshoots > allowed, overshoots, 0)
    return max(bar, float(overshoots.max(initial=0)))
