"""The L² error of a solution, relative to its distance from its level and without the exact one.

Residuals say where the error is and how it shrinks, but not how far it spreads. The change from the solution before
measures that, for the patches that were refined between the two; the others are assumed to be the worst.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.assembler import Approximation
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.law.operator_coefficients import OperatorCoefficients
from ridgepde.parallel.communicator import Communicator
from ridgepde.patches.simplicial.patch import Patch

# The measured ratio of error to residual may be this many times larger for the richer solution.
SAFETY = 3.0
# The least ratio that is believed, and the one assumed where nothing was refined.
LEAST_RATIO, UNTESTED_RATIO = 0.15, 2.0
# Where refinement hardly helps, the change may be as little as this share of the error.
SLOWEST = 0.1
# A slender part yields far to a small residual, by an amount that one change shows poorly. Measured on beams up to 60:1
# (and anisotropic plates) and on fins up to 1000:1, the ratio reaches these times the softest mode's compliance.
BEAM_RATIO, FIN_RATIO = 0.035, 0.001
# Rounding in the rows moves it by this times the size of their inverse.
ROW_NOISE = 3e-15
# A large ratio is a property of the problem, so it is believed to fall by at most this in a step.
FORGETTING = 8.0
# A solution that has just changed by much may be far off at any residual: this power of the change is added.
TRUST_POWER = 4
# No estimate is below this: the features' near dependence leaves that much rounding.
ROUNDING = 1e-14
# A solution that is within this share of its level equals it, and is measured against its own norm.
AT_LEVEL = 1e-11


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    local: Floats  # each patch's residual, as a relative L² error
    unseen: Floats  # each patch's part of the error that its residual does not show
    ratio: float  # of error to residual, where it was tested
    change: float  # from the solution before; inf at first
    size: float  # the L² norm that all these are relative to

    @property
    def residual(self) -> float:
        return float(np.linalg.norm(self.local))


def estimate_error(
    current: Approximation,
    level: Floats,
    before: tuple[Approximation, Estimate] | None,
    parents: Mapping[Patch, Patch],
    communicator: Communicator,
) -> Estimate:
    """`parents` gives, for each patch that is new since `before`, the one that it was cut from."""
    residuals = np.sqrt([verdict.residual for verdict in current.verdicts])
    if current.norm == 0 and not residuals.any() and not any(verdict.missed for verdict in current.verdicts):
        return Estimate(0.0, residuals, residuals, LEAST_RATIO, 0.0, 0.0)
    local = residuals * [_influence(patch_law) for patch_law in current.patch_laws]
    norm = _size(current, level, float(np.linalg.norm(local))) or float(residuals.max())
    local /= norm
    unseen = np.array([verdict.missed / norm + verdict.roughness for verdict in current.verdicts])
    least, noise = _floors(current)
    # Rounding is in proportion to u itself.
    noise, rounding = (each * max(1.0, current.norm / norm) for each in (noise, ROUNDING))
    if before is None:
        value = max(least, UNTESTED_RATIO) * np.linalg.norm(local) + unseen.sum() + rounding
        return Estimate(float(value), local, unseen, least, np.inf, norm)

    older, earlier = before
    # A nonlinear law's patches are made anew for each state, but keep their spaces.
    kept = {patch_law.space.functions for patch_law in older.patch_laws} & {
        patch_law.space.functions for patch_law in current.patch_laws
    }
    squares = 0.0
    for patch_law, function in list(zip(current.patch_laws, current.functions, strict=True))[
        communicator.rank :: communicator.size
    ]:
        points = (
            patch_law.sample_values.points if patch_law.space.functions in kept else patch_law.space.validation_points
        )
        previous = older.by_patch[parents.get(patch_law.patch, patch_law.patch)][1]
        identity = OperatorCoefficients.identity(len(points), patch_law.space.components)
        if patch_law.space.functions in kept or (values := current.validation_values.get(patch_law)) is None:
            values = patch_law.space.tabulations.evaluated(function, points, identity)
        gaps = values - patch_law.space.tabulations.evaluated(previous, points, identity)
        squares += points.weights @ (gaps**2).sum(axis=1)
    change = float(np.sqrt(sum(communicator.gather(squares)))) / norm

    is_new = np.array([patch_law.space.functions not in kept for patch_law in current.patch_laws])
    was = (
        float(np.linalg.norm(earlier.local[[patch_law.space.functions not in kept for patch_law in older.patch_laws]]))
        * earlier.size
        / norm
    )
    tested, untested = float(np.linalg.norm(local[is_new])), float(np.linalg.norm(local[~is_new]))
    ratio = max(
        least,
        earlier.ratio / FORGETTING,
        SAFETY * change / max(was - tested, SLOWEST * max(was, tested), rounding),
    )
    value = np.hypot(ratio * tested, max(ratio, UNTESTED_RATIO) * untested) + unseen.sum() + rounding
    value += noise + min(change, 1.0) ** TRUST_POWER
    return Estimate(float(value), local, unseen, ratio, change, norm)


def _size(current: Approximation, level: Floats, residual: float) -> float:
    """The smaller of ‖u‖ and ‖u − level‖, or what a missed load may add."""
    missed, distance = sum(verdict.missed for verdict in current.verdicts), current.distance(level)
    if distance + missed + residual < (AT_LEVEL + 30 * _floors(current)[1]) * current.norm:
        return current.norm
    return max(min(current.norm, distance), missed)


def _floors(current: Approximation) -> tuple[float, float]:
    """The least ratio of error to residual, and the least error, that the softest mode allows."""
    compliance = current.compliance
    is_fin = not compliance or not any(each.space.components > 1 or each.is_anisotropic for each in current.patch_laws)
    return max(LEAST_RATIO, (FIN_RATIO if is_fin else BEAM_RATIO) * compliance), ROW_NOISE * compliance


def _influence(patch_law: PatchLaw) -> float:
    """The length that turns a residual in H¹ into an error in L². At a corner r^λ, errors reach much farther."""
    mesh = patch_law.patch.mesh
    width = patch_law.patch.volume ** (1 / mesh.dimension)
    exponent = min([1.0] + [corner.exponent or 1.0 for corner in patch_law.space.enrichment.touching])
    return width * (mesh.size / width) ** (1 - exponent)
