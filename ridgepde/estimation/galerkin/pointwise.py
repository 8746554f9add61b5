"""The part of the error of a value or an extreme that arises on its own patch."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.galerkin.adjoints import PRIMAL, Adjoints
from ridgepde.estimation.galerkin.functionals import Functional
from ridgepde.estimation.galerkin.indicators import Indicators
from ridgepde.estimation.galerkin.validation import ripple
from ridgepde.estimation.weighted import LocalError
from ridgepde.formulations.galerkin.system import System

# The error lies in the modes that come next, with unknown signs. This many standard deviations miss one in 1,000.
DEVIATIONS = 3.3
# By the maximum principle, u's own error is near its largest on the patch's faces. This covers their sampling.
PEAK_MARGIN = 3.0
# A patch's own error counts this many times as much at its points as that of one neighbour.
OWN_WEIGHT = 6.0


def local_errors(adjoints: Adjoints, indicators: Indicators, functional: Functional) -> list[LocalError]:
    """At each of its spots."""
    system, errors = adjoints.system, []
    for spot, loads in zip(functional.spots, functional.spot_loads, strict=True):
        block, count = system.volumes[spot.patch], loads.shape[1]
        # What each mode gives there for a unit of energy. Twice the top degree's number, which may vanish by parity.
        responses = block.inverse_root @ block.restricted(loads.reshape(-1, loads.shape[2]))
        last = slice(max(2 * block.lower - len(responses), count), None)
        squares = block.fields[:, last] @ (responses[last] ** 2).sum(axis=1) / block.fields[:, last].sum(axis=1)
        squares = (system.space.subdomains.roles.memberships * squares).max(
            axis=1
        )  # all its energy may be in one field
        assert indicators.family_errors is not None
        error = DEVIATIONS * np.sqrt(squares) @ indicators.family_errors[spot.patch, :, PRIMAL]
        if not functional.quantity.uses_gradient:  # for which the kinks between curved cells count as no corners
            gains = np.array([np.linalg.norm(loads[0, each.rows]) for each in system.space.subdomains.roles.fields])
            gains /= abs(block.part.basis.constant) * np.sqrt(loads.shape[2])
            if block.part.law.is_constant and len(gains) == 1:
                error = min(error, PEAK_MARGIN * gains[0] * indicators.peaks[spot.patch])
            if spot is functional.spots[0]:
                error += gains @ ripple(system, adjoints.solutions[..., PRIMAL], spot.patch, spot.point.base[0])
        errors.append(LocalError(spot.patch, max(error, functional.spread), spot.shortfall))
    return errors


def blame(system: System, indicators: Indicators, number: int) -> Floats:
    """The shares (patches,) of a local error: its patch's, and those of neighbours whose errors it takes up.

    What a patch takes up is a neighbour's error in u, so a coarse one weighs most.
    """
    space, shares = system.space, np.zeros(len(system.volumes))
    near = list({space.index[side] for face in space.patches[number].patch.faces for side in face.sides})
    diffusions = np.array([system.volumes[k].diffusion.min() for k in near])
    lengths = space.volumes[near] ** (1 / space.subdomains.mesh.dimension) / [space.patches[k].degree for k in near]
    shares[near] = (indicators.errors[near, PRIMAL] * lengths) ** 2 / (diffusions * space.volumes[near])
    shares[number] *= OWN_WEIGHT
    return shares / (shares.sum() or 1)
