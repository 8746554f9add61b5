"""The part of the error of a value or an extreme that arises on its own patch."""

from __future__ import annotations

import numpy as np

from ridgepde.estimation.adjoints import PRIMAL, Adjoints
from ridgepde.estimation.functionals import Spot
from ridgepde.estimation.indicators import Indicators
from ridgepde.estimation.residuals import ripple

# The error lies in the modes that come next, with unknown signs. This many standard deviations cover it.
DEVIATIONS = 2.5


def local_error(adjoints: Adjoints, indicators: Indicators, spot: Spot) -> float:
    block, count = adjoints.system.volumes[spot.patch], spot.loads.shape[1]
    # What each mode gives there for a unit of energy. Twice the top degree's number, which may vanish by parity.
    responses = block.inverse_root @ block.restricted(spot.loads.reshape(-1, spot.loads.shape[2]))
    last = responses[max(2 * block.lower - len(responses), count) :]
    return float(DEVIATIONS * np.sqrt((last**2).sum() / len(last)) * indicators.errors[spot.patch, PRIMAL])


def ripple_error(adjoints: Adjoints, spot: Spot) -> float:
    """What the facets beside a value of u add, on a scale too small for the patch's modes."""
    system = adjoints.system
    gain = np.linalg.norm(spot.loads[0], 2) / system.space.patches[spot.patch].basis.constant
    return float(abs(gain) * ripple(system, adjoints.solutions[..., PRIMAL], spot.patch, spot.point))
