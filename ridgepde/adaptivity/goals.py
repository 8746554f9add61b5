"""Whether the reported quantities have settled, which a small L² error does not guarantee."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from ridgepde.adaptivity.estimate import Estimate
from ridgepde.discretisation.assembler import Approximation
from ridgepde.discretisation.zones import Zoning
from ridgepde.errors import AccuracyWarning
from ridgepde.geometry.patches import Face, Patch
from ridgepde.solution import Solution
from ridgepde.symbolic.quantity import Quantity as Goal

# Tolerances that a point value may be off, of the solution's size; and an integral or a flux, of its own.
SLACK = {"value": 30.0, "integral": 100.0, "flux": 100.0}
# A quantity's error is taken to be at least this share of its last change. Fluxes converge more slowly than u.
LEAST_SHARE = {"value": 0.05, "integral": 0.05, "flux": 0.25}
# A patch is stiff if its diffusion is this many times the least.
STIFF = 100.0
# A quantity's change says too little to ask for more than this at once.
LARGEST_FACTOR = 30.0
# No estimate below this is asked for on a quantity's behalf.
NEAR_ROUNDING = 1e-11


def unsettled(
    goals: Sequence[Goal],
    current: Solution,
    before: Callable[[], Solution],
    zoning: Zoning,
    approximation: Approximation,
    estimate: Estimate,
) -> tuple[dict[str, float], dict[str, float]]:
    """By what factor each doubtful quantity must improve; and the uncertainty of each that may be zero."""
    tolerance, dimension = current.tolerance or 0.0, current.domain.dimension
    size = approximation.norm / np.sqrt(sum(element.patch.volume for element in approximation.elements))
    pairs = zip(approximation.elements, approximation.verdicts, strict=True)
    # A residual in H¹ bounds the error at a point, nearly; where it is small, point values need no check.
    pointwise = np.sqrt(sum(verdict.residual * element.size ** (2 - dimension) for element, verdict in pairs))
    if 10 * estimate.ratio * pointwise < SLACK["value"] * tolerance * size / 3:
        goals = [goal for goal in goals if goal.kind != "value"]
    if not goals:
        return {}, {}
    earlier, factors, zeros = before(), {}, {}
    # A flux knows nothing of the level of u, so the error must be small beside its variation too.
    excess = estimate.value / max(3 * tolerance * _variation(approximation), NEAR_ROUNDING)
    if excess > 1 and (fluxes := [goal.name for goal in goals if goal.kind == "flux"]):
        return dict.fromkeys(fluxes, 2 * excess), {}
    for goal in goals:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AccuracyWarning)  # the report gives them, once
            value, old = current.reading(goal).value, earlier.reading(goal).value
        if value is None or old is None:
            continue
        magnitude, change = np.abs(value).max(), np.abs(np.subtract(value, old)).max()
        if goal.kind == "value":
            magnitude = max(magnitude, size)
        elif magnitude < 3 * change:
            zeros[goal.name] = float(change)  # as by symmetry, where no relative accuracy can be had
            continue
        share = np.clip(estimate.value / (estimate.change or 1), LEAST_SHARE[goal.kind], 3.0)
        error = share * change
        if goal.kind == "flux":
            error = max(error, _stiff_flux_error(zoning, goal, approximation))
        if (factor := error / (SLACK[goal.kind] * tolerance * magnitude or 1)) > 1 / 2:
            factors[goal.name] = float(min(3 * factor, LARGEST_FACTOR))
    return factors, zeros


def _stiff_flux_error(zoning: Zoning, goal: Goal, approximation: Approximation) -> float:
    """What the residuals of stiff patches allow a flux beside them. They hardly move u, so they may stay unrefined."""
    domain, elements = zoning.domain, approximation.elements
    stiffness = np.array([element.probe.diffusion.max() for element in elements])
    is_stiff = stiffness > STIFF * min(element.probe.diffusion.min() for element in elements)
    if not is_stiff.any():
        return 0.0
    is_tagged, in_region = np.zeros(len(domain.mesh.facets) + 1, bool), np.zeros(len(domain.mesh.cells) + 1, bool)
    is_tagged[domain.facets_in(goal.tag)] = True
    if goal.region is not None:
        in_region[domain.cells_in(goal.region)] = True

    def is_measured(patch: Patch, face: Face) -> bool:
        facets = face.facets[face.facets.numbers >= 0]
        is_side = in_region[zoning.cell_parents[facets.cells[:, face.sides.index(patch)]]] | (len(face.sides) == 1)
        return bool((is_tagged[zoning.facet_parents[facets.numbers]] & is_side).any())

    beside = stiffness[[any(is_measured(e.patch, face) for face in e.patch.faces) for e in elements]].max(initial=0)
    pairs = zip(elements, approximation.verdicts, strict=True)
    residuals = np.sqrt([verdict.residual * element.size ** (domain.dimension - 2) for element, verdict in pairs])
    return float(np.linalg.norm((np.minimum(stiffness, beside) * residuals)[is_stiff & (stiffness < STIFF * beside)]))


def _variation(approximation: Approximation) -> float:
    """‖u − its mean‖ / ‖u‖, roughly."""
    points = [element.probe.points for element in approximation.elements]
    weights = np.concatenate([part.weights for part in points])
    values = np.concatenate([function(part) for function, part in zip(approximation.functions, points, strict=True)])
    return float(np.sqrt(weights @ ((values - weights @ values / weights.sum()) ** 2).sum(axis=1)) / approximation.norm)
