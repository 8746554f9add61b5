"""Where an operator may be nearly singular, its adjoints count only once the space holds the resonant mode."""

from __future__ import annotations

import numpy as np
from scipy.special import spherical_jn

from ridgepde.estimation.galerkin.adjoints import RANDOM, Adjoints
from ridgepde.estimation.galerkin.indicators import Indicators
from ridgepde.estimation.weighted import Resonance
from ridgepde.formulations.galerkin.volume import VolumeBlock

# The share by which the response to a random load, or the distance from an eigenvalue, may still change.
UNSETTLED = 0.3
# A response this many times that of diffusion alone is resonance, to within rounding.
SINGULAR = 1e8


def resonance_of(adjoints: Adjoints, indicators: Indicators) -> Resonance:
    """A mode that neither degree holds changes no response, so Schatz's condition (1974) is checked too."""
    system, space = adjoints.system, adjoints.system.space
    mode = adjoints.solutions[..., RANDOM] * (units := system.units)
    response = space.norm(mode)
    change = space.norm(adjoints.changes[..., RANDOM] * units) / response
    load = np.outer(space.masses, units) * mode / response
    inverse = space.norm(system.solve(load[..., None], is_adjoint=True)[..., 0] * units)
    shifts = np.array([_eigenvalue_shift(block) for block in system.volumes]) * space.volumes / space.volumes.sum()
    excess = max(change, inverse * shifts.sum()) / UNSETTLED
    shares = indicators.errors[:, RANDOM] ** 2 if change > inverse * shifts.sum() else shifts
    diffusion = min(block.diffusion.min() for block in system.volumes)
    is_singular = response * diffusion > SINGULAR * space.subdomains.mesh.size**2
    return Resonance(excess * (excess > 1), shares / (shares.sum() or 1), bool(is_singular))


def _eigenvalue_shift(block: VolumeBlock) -> float:
    """The growth times the share of a plane wave's energy that lies beyond the degree, by Rayleigh's expansion."""
    phase = np.sqrt(block.growth * (block.part.patch.box.halves**2 / block.diffusion).sum())
    held = np.arange(block.part.degree)
    return block.growth * max(1 - float((2 * held + 1) @ spherical_jn(held, phase) ** 2), 0.0)
