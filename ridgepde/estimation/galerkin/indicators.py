"""Dual-weighted residuals (Becker and Rannacher, 2001).

The error of a quantity J is a(u − uₕ, z − zₕ), where z solves the adjoint problem with J as its load. On each patch
that is at most the product of two local errors in energy. A local error is the energy of the residuals, which see
features that no degree sees, scaled by what the last degree changed, which knows how thin parts bend.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.galerkin.adjoints import PRIMAL, Adjoints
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
    # (patches, families, columns): the errors of each family of fields, and its part in those products
    family_errors: Floats | None = None
    family_products: Floats | None = None

    @classmethod
    def of(cls, adjoints: Adjoints, residuals: Residuals, hidden: Floats) -> Indicators:
        """`hidden` (patches,) is the factor for the cores of strong singularities."""
        count, columns = residuals.quadrature.shape
        norms = np.concatenate([np.arange(columns)[each] for each in adjoints.norms])
        energies = residuals.energies.reshape(-1, 2, 3, columns)  # each family is paired with its own adjoints
        now, before = energies[:, :, NOW].sum(axis=1), energies[:, :, LOWER].sum(axis=1)
        removed = np.maximum(before - now, SLOWEST * np.maximum(before, now))
        scales = np.maximum(_change_energies(adjoints) / np.where(removed > 0, removed, np.inf), 1)
        scales *= hidden.repeat(len(scales) // count)[:, None]

        kinds = np.sqrt(scales[:, None] * energies[:, :, NOW])
        most = kinds[..., :1] * kinds
        signed = SIGNS * energies[:, :, PAIRED] * np.sqrt(scales[:, :1] * scales)[:, None]
        signed[..., norms] = SIGNS * most[..., norms]  # whose loads only resemble the error
        # Of the energy that the residuals do not account for, they do not tell the alignment either.
        told = 1 / np.sqrt(np.minimum(scales[:, :1], scales))[:, None]
        terms = np.maximum(np.abs(signed), (1 - (1 - ALIGNED) * told) * most)
        # Terms of opposite signs can only cancel, so the larger of the two sums is a bound.
        sums = np.maximum((terms * (signed > 0)).sum(axis=(0, 1)), (terms * (signed <= 0)).sum(axis=(0, 1)))
        by_family = (terms.sum(axis=1) * sums / (terms.sum(axis=(0, 1)) + TINY)).reshape(count, -1, columns)
        products = by_family.sum(axis=1) + residuals.quadrature
        changes = np.abs(np.tensordot(adjoints.changes[..., 0], adjoints.loads, 2))
        # The changes still to come, if they fall as the residuals do. These include the penalty's, which has no spring.
        left, earlier = (np.sqrt(each[:, :1] * each).sum(axis=0) for each in (now, before))
        coming = changes * np.maximum(left / np.maximum(earlier - left, left + TINY), CHANGE_SHARE)
        coming[norms] = CHANGE_SHARE * changes[norms]
        products *= np.maximum(coming, products.sum(axis=0)) / (products.sum(axis=0) + TINY)
        errors = np.sqrt(scales * now).reshape(by_family.shape)
        falls = (now / np.maximum(before, now + TINY))[:, PRIMAL].reshape(count, -1)
        falls = (falls * importance(by_family)).sum(axis=1)
        return cls(np.linalg.norm(errors, axis=1), products, falls, residuals.nearby[:, 1], errors, by_family)


def importance(products: Floats) -> Floats:
    """Each family's share (patches, families) in what a patch adds to all the errors (patches, families, columns)."""
    shares = (products / (products.sum(axis=(0, 1)) + TINY))[..., 1:].sum(axis=2) + TINY
    return shares / shares.sum(axis=1, keepdims=True)


def _change_energies(adjoints: Adjoints) -> Floats:
    system = adjoints.system
    own = np.split(system.restricted(adjoints.changes), system.starts[1:-1])
    return np.vstack([block.families @ (d * (block.energy @ d)) for block, d in zip(system.volumes, own, strict=True)])
