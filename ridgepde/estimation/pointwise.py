"""The part of the error of a value or an extreme that arises on its own patch."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.adjoints import PRIMAL, Adjoints
from ridgepde.estimation.functionals import Functional
from ridgepde.estimation.indicators import Indicators

# The error lies in the modes that come next, with unknown signs. This many standard deviations cover it.
DEVIATIONS = 2.0


def local_errors(adjoints: Adjoints, indicators: Indicators, functional: Functional) -> Floats:
    """That of the quantity at its point and, in proportion, at the worst point of every other patch."""
    system, spot = adjoints.system, functional.spot
    assert spot is not None
    space, errors = system.space, indicators.errors[:, PRIMAL]
    part, block = space.patches[spot.patch], system.volumes[spot.patch]
    loads = functional.loads[space.rows(part.patch)]
    # What each mode gives there for a unit of energy. Twice the top degree's number, which may vanish by parity.
    responses = block.inverse_root @ block.restricted(loads.reshape(-1, loads.shape[2]))
    typical = np.sqrt((responses[max(2 * block.lower - len(responses), loads.shape[1]) :] ** 2).sum(axis=1).mean())
    own = DEVIATIONS * typical * errors[spot.patch]

    diffusions = np.array([block.diffusion.min() for block in system.volumes])
    lengths = np.array([part.patch.box.halves.min() / part.degree for part in space.patches])
    sizes = errors / np.sqrt(diffusions * space.volumes) * (spot.gains[1] + spot.gains[0] * lengths)
    return sizes * own / (sizes[spot.patch] or 1)
