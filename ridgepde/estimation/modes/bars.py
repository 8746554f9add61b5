"""The bars of the eigenvalues of one space, and what refinement should do about them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.assessment import Assessment, Target
from ridgepde.estimation.galerkin.discrete import Spectra
from ridgepde.estimation.galerkin.indicators import ALIGNED, TINY, Indicators
from ridgepde.estimation.galerkin.validation import Validator
from ridgepde.estimation.geometry import ShapeErrors
from ridgepde.estimation.modes.data import by_inheritance, by_shape
from ridgepde.estimation.modes.indicators import ModeIndicators
from ridgepde.estimation.modes.resolution import Medium
from ridgepde.formulations.galerkin.spectrum import Spectrum
from ridgepde.formulations.galerkin.system import System
from ridgepde.solution.pieces import Piecewise

# The error of a guard, or of a mode that was not found, may take this share of its distance from the wanted.
GUARDED = 0.5
# However wide that is, the patches may overrate a mode by no more than this share, beyond which the model is rough.
MOST_OVERRATED = 0.2
# Where the law does not tell, an eigenvalue is zero if it is within this many times its rounding.
ZERO = 10.0
# The rules of constant data are chosen for the tolerance, and vouch for no bar below this share of it.
LEAST_BAR = 3e-3


class ModalSolution:
    """The modes of one space, as the adaptive loop sees them. `assessed` sets the attributes below."""

    newton_gap = 0.0
    eigenvalues: Floats
    bars: Floats
    mode_errors: Floats  # relative, in L²
    top: float  # the largest eigenvalue that is held to the tolerance
    most_shift: float  # by which a patch may overrate a mode up to that

    def __init__(
        self,
        spectrum: Spectrum,
        media: Sequence[Medium],
        validator: Validator,
        fields: Callable[[System, Floats], Piecewise],
    ) -> None:
        self.spectrum, self._media, self._validator, self._fields = spectrum, media, validator, fields
        self.space, self.coefficients = spectrum.system.space, spectrum.system.space.size

    @property
    def solver(self) -> dict[str, Any]:
        pairs = self.spectrum.pairs
        backend, factor = "petsc" if pairs.library == "slepc" else "scipy", "ldl" if pairs.below else "cholesky"
        return {"backend": backend, "ksp": pairs.library, "pc": factor, "iterations": pairs.solves}

    @cached_property
    def field(self) -> Piecewise:
        return self._fields(self.spectrum.system, self.spectrum.coefficients[..., 0])

    def modes(self) -> list[Piecewise]:
        return [self._fields(self.spectrum.system, x) for x in np.moveaxis(self.spectrum.modes(), 2, 0)]

    def close(self) -> None:
        self.spectrum.pairs.release()

    def assessed(self, tolerance: float, shape: ShapeErrors) -> Assessment:
        """Its targets are the eigenvalues that were found, and then those that may not have been."""
        spectrum, space = self.spectrum, self.space
        self.close()
        found, chosen, held = ModeIndicators.of(spectrum, self._validator), spectrum.chosen, spectrum.held
        values, roundings, residuals = spectrum.values, found.roundings, spectrum.pairs.residuals
        # Rayleigh and Ritz's step rounds as the largest value does.
        roundings = roundings + np.finfo(float).eps * len(values) * np.abs(values).max()
        is_zero = spectrum.is_rigid | (spectrum.system.may_resonate & (np.abs(values) < ZERO * roundings))
        sizes = np.where(is_zero, np.abs(values[~is_zero]).min(initial=np.abs(values).max()), np.abs(values))
        self.top, margin = float(values[held][-1]), spectrum.margin

        gaps = np.abs(values - spectrum.pairs.shift)
        unconverged = residuals**2 / np.maximum(gaps.max() - gaps, residuals + TINY)
        own = squares = _with_neighbours(found.products, values) + unconverged
        own = (
            np.where(spectrum.is_rigid, 0, np.maximum(own, LEAST_BAR * tolerance * sizes))
            + np.abs(values) * is_zero
            + roundings
        )
        values = np.where(is_zero, 0, values)
        # The k-th true eigenvalue lies between the k-th of the lower ends and the k-th of the upper ones.
        errors = np.maximum(values - np.sort(values - own), np.sort(values + own) - values)
        pairs = zip(self._media, space.patches, strict=True)
        shifts = np.array([medium.waves(self.top).shift(part.degree) for medium, part in pairs])
        depth = self.top - min(spectrum.floor, *(medium.levels.min() for medium in self._media))
        unseen = float(np.clip(shifts.max() - margin, 0, depth)) * ~is_zero
        room = min(GUARDED * margin, MOST_OVERRATED * (self.top - spectrum.floor))
        self.most_shift = max(room, 0.1 * tolerance * sizes[held][-1])

        shaped, inherited = (each(space, found.modes, values) * ~is_zero for each in (by_shape, by_inheritance))
        distances = np.maximum(values - values[held][-1], values[held][0] - values)
        targets, is_short = [], False
        for k, shares in enumerate(found.products.T):
            shares, allowed = (shares + TINY) / (shares + TINY).sum(), tolerance * sizes[k]
            if not held.start <= k < held.stop:
                targets.append(Target(own[k], max(GUARDED * distances[k], allowed), own[k] * shares))
                continue
            # Where the shape takes nearly all of the allowance or more, refinement ends well below it.
            left = max(allowed - shaped[k], shaped[k] / 4)
            error = own[k] + min(unseen[k], self.most_shift)
            is_short |= shaped[k] > 0 and left > allowed - shaped[k] < error
            targets.append(Target(error, left, error * shares).with_inherited(inherited[k]))
        excesses = np.minimum(shifts / self.most_shift, 1 / tolerance)
        targets.append(Target(float(excesses.max()), 1.0, excesses))

        bars = errors + unseen + shaped + inherited
        self.eigenvalues, self.bars = values[chosen], bars[chosen]
        self.mode_errors = _of_modes(values, squares + roundings, bars, gaps.max() - gaps)[chosen]
        self._indicators = found
        estimate, floor = (float((each / sizes)[held].max()) for each in (bars, roundings))
        return Assessment(estimate, 1.0, floor, {}, targets, None, shape.reason if is_short else None)

    def doubted(self, assessment: Assessment) -> Assessment:
        """Where the count of the eigenvalues has failed, no digit is known."""
        self.bars, self.mode_errors = self.bars + np.abs(self.spectrum.values).max(), np.ones(len(self.bars))
        return replace(assessment, estimate=max(assessment.estimate, 1.0))

    def to_refine(self, targets: Sequence[Target]) -> tuple[list[Target], Spectra]:
        """Those of the eigenvalues as one, since the same patches serve many. Its columns are the worst modes."""
        found, excesses = self._indicators, np.array([target.excess for target in targets])
        weights = np.maximum(excesses - 1, 0) / excesses.clip(1) / [target.allowed for target in targets]
        now, before, errors = found.now @ weights, found.before @ weights, np.sqrt(found.products @ weights)
        shares = weights @ [target.shares for target in targets]
        # The first column is that of a steady solution, which has none here.
        own = np.flatnonzero(weights)
        errors = np.repeat(errors[:, None], 1 + len(own), axis=1)
        indicators = Indicators(errors, errors**2, now / np.maximum(before, now + TINY), np.zeros(len(now)))
        roots = np.concatenate([block.roots for block in self.spectrum.system.volumes]).reshape(len(found.modes), -1, 1)
        scales, pads = roots * np.sqrt(weights[own]), ((0, 0), (0, 0), (1, 0))
        modes, changes = (np.pad(each[..., own] * scales, pads) for each in (found.modes, found.changes))
        joint = Target(float(excesses.max()), 1.0, shares * excesses.max() / (shares.sum() + TINY))
        return [joint], Spectra(indicators, [range(1, 1 + len(own))], modes, changes)


def _of_modes(values: Floats, squares: Floats, bars: Floats, reaches: Floats) -> Floats:
    """Each one's distance from the true modes of the eigenvalues that its bar cannot tell from its own.

    A share s of a mode at the distance d adds s²d to the `squares`, the errors in energy. The rest of a bar is
    of first order, and mixes in its ratio to d. The modes that were not found are beyond `reaches`.
    """
    gaps = np.abs(values[:, None] - values)
    mixed = np.outer(bars, bars) / np.where(gaps > bars[:, None] + bars, gaps, np.inf) ** 2
    reaches = np.maximum(reaches, bars + TINY)
    return np.sqrt(np.minimum(squares / reaches + (bars / reaches) ** 2 + mixed.sum(axis=1), 1))


def _with_neighbours(products: Floats, values: Floats) -> Floats:
    """The errors (m,), with what they couple: in full within a cluster, and to second order across a gap."""
    roots = np.sqrt(products)
    couplings = ALIGNED * roots.T @ roots
    np.fill_diagonal(couplings, 0)
    gaps = np.abs(values[:, None] - values)
    return products.sum(axis=0) + (couplings**2 / np.maximum(gaps, couplings + TINY)).sum(axis=1)
