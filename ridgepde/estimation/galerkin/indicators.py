"""Dual-weighted residuals (Becker and Rannacher, 2001).

The error of a quantity J is a(u − uₕ, z − zₕ), where z solves the adjoint problem with J as its load. On each patch
that is at most the product of two local errors in energy. A local error is the energy of the residuals, which see
features that no degree sees, scaled by what the last degree changed, which knows how thin parts bend.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.galerkin.adjoints import NORMS, PRIMAL, Adjoints
from ridgepde.estimation.galerkin.residuals import Residuals
from ridgepde.estimation.galerkin.springs import LOWER, NOW, PAIRED

# The top degree is taken to have removed at least this share of the residuals' energy, as it does at a crack's tip.
SLOWEST = 0.4
# The residuals of u and of an adjoint count as at least this well aligned, since their signs are roughly sampled.
ALIGNED = 0.5
# A bar is at least this share of the quantity's own change, which holds for an operator whose energy is no norm.
CHANGE_SHARE = 0.25
# A jump makes the solution too soft, and a mismatch of fluxes too stiff.
SIGNS = np.array([[-1.0], [1.0]])
TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Indicators:
    """Arrays (patches, columns), with the columns of `Adjoints`."""

    errors: Floats  # in energy
    products: Floats  # each patch's part of the error of each column's quantity
    falls: Floats  # (patches,): the share of the energy of u's residuals that the top degree has left
    peaks: Floats  # (patches,): the largest error of u that the residuals cause on a face

    @classmethod
    def of(cls, adjoints: Adjoints, residuals: Residuals) -> Indicators:
        energies = residuals.energies
        now, before = energies[:, :, NOW].sum(axis=1), energies[:, :, LOWER].sum(axis=1)
        removed = np.maximum(before - now, SLOWEST * np.maximum(before, now))
        scales = np.maximum(_change_energies(adjoints) / np.where(removed > 0, removed, np.inf), 1)

        kinds = np.sqrt(scales[:, None] * energies[:, :, NOW])
        most = kinds[..., :1] * kinds
        signed = SIGNS * energies[:, :, PAIRED] * np.sqrt(scales[:, :1] * scales)[:, None]
        signed[..., NORMS] = SIGNS * most[..., NORMS]  # whose loads only resemble the error
        terms = np.maximum(np.abs(signed), ALIGNED * most)
        # Terms of opposite signs can only cancel, so the larger of the two sums is a bound.
        sums = np.maximum((terms * (signed > 0)).sum(axis=(0, 1)), (terms * (signed <= 0)).sum(axis=(0, 1)))
        products = terms.sum(axis=1) * sums / (terms.sum(axis=(0, 1)) + TINY) + residuals.quadrature
        changes = np.abs(np.tensordot(adjoints.changes[..., 0], adjoints.loads, 2))
        # The changes still to come, if they fall as the residuals do. These include the penalty's, which has no spring.
        left, earlier = (np.sqrt(each[:, :1] * each).sum(axis=0) for each in (now, before))
        coming = changes * np.maximum(left / np.maximum(earlier - left, left + TINY), CHANGE_SHARE)
        coming[NORMS] = CHANGE_SHARE * changes[NORMS]
        products *= np.maximum(coming, products.sum(axis=0)) / (products.sum(axis=0) + TINY)
        return cls(
            np.sqrt(scales * now), products, (now / np.maximum(before, now + TINY))[:, PRIMAL], residuals.nearby[:, 1]
        )


def _change_energies(adjoints: Adjoints) -> Floats:
    system = adjoints.system
    own = np.split(system.restricted(adjoints.changes), system.starts[1:-1])
    return np.array([(d * (block.energy @ d)).sum(axis=0) for block, d in zip(system.volumes, own, strict=True)])
