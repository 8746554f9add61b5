"""The resolutions that suit a tolerance, and the one that a patch starts with."""

from __future__ import annotations

import numpy as np

from ridgepde.adaptivity.least_squares.forecast import forecasts
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.law.probes import ProbeCache

# By dimension. Beyond the highest, factorising a patch costs more than several of half its size.
FIRST_RESOLUTION, HIGHEST_RESOLUTION = {2: 4, 3: 3}, {2: 12, 3: 7}
# The cheapest resolution is about BASE + SLOPE × the digits wanted; a patch passes it only to finish.
USUAL_BASE, USUAL_SLOPE = {2: 2.8, 3: 1.6}, {2: 0.72, 3: 0.5}
# In the plane, a smooth source leaves an estimate of up to this times the share of its forecast that is left.
ESTIMATE_PER_SHARE = 8.0
# A probe that stands for less than this share of its patch's width has found a feature that needs cuts.
NARROW = 1e-2


def usual_resolution(dimension: int, goal: float) -> int:
    usual = round(USUAL_BASE[dimension] - USUAL_SLOPE[dimension] * np.log10(goal))
    return int(np.clip(usual, FIRST_RESOLUTION[dimension] + 1, HIGHEST_RESOLUTION[dimension] - 1))


def first_resolution(dimension: int, goal: float) -> int:
    """So that one step reaches what a smooth solution needs."""
    return FIRST_RESOLUTION[dimension] + (dimension == 2 and usual_resolution(dimension, goal) > 8)


def forecast_resolution(patch_law: PatchLaw, goal: float, probe_cache: ProbeCache) -> float:
    """What the source needs if it needs no cut, so that one solve may do; but no less than the patch has."""
    own = patch_law.space.resolution
    if patch_law.patch.mesh.dimension == 3:  # where a guess that is too high costs far more than a first solve
        return own
    (forecast,) = forecasts([patch_law], usual_resolution(2, goal))
    suffices = ESTIMATE_PER_SHARE * forecast.residuals <= goal * forecast.residuals[0]
    needed = float(forecast.resolutions[suffices.argmax()])
    return needed if needed > own and not _has_narrow_data(patch_law, probe_cache) else own


def _has_narrow_data(patch_law: PatchLaw, probe_cache: ProbeCache) -> bool:
    """In the plane. A singularity of a wall's data at a corner is left to that corner's functions."""
    patch, corners = patch_law.patch, patch_law.space.enrichment.graded
    if (probes := probe_cache.in_patch(patch)) is not None and probes.weights.min() < NARROW**2 * patch.volume:
        return True
    for face in patch.faces:
        if (probes := probe_cache.on_face(face)) is not None and probes.weights.min() < NARROW * patch.frame.size:
            finest = probes.x[probes.weights.argmin()]
            if all(corner.distances(finest) > NARROW**2 * patch.frame.size for corner in corners):
                return True
    return False
