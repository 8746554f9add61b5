"""How well a function satisfies the equation inside a patch, at points that it was not fitted to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.functional import geometric_mean, interior_weights
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.law.operator_coefficients import OperatorCoefficients
from ridgepde.mesh.mesh import lattice
from ridgepde.quadrature.points import Points
from ridgepde.spaces.condensation import ridge_fit
from ridgepde.spaces.local import LocalFunction, stacked

# A source that the space misses by this share needs smaller patches, not more features.
UNRESOLVED = 0.25


@dataclass(frozen=True, eq=False)
class LocalIndicator:
    inside: float  # the residual, squared, in the units of the H¹ seminorm of u
    is_unresolved: bool  # the source varies too quickly for the space
    volume: float
    mean: Floats  # (c,), of u
    variation: Floats  # (c,): ∫|u − mean|²
    missed: float  # the net source or load, over the stiffness, in narrow features that the fit's points miss
    misweighed: float  # and what their quadrature gets wrong of the rest
    roughness: float  # the relative error that a flux which the space cannot follow may cause
    blame: float  # a face's residual is shared out in proportion to this, so mostly to the side that does worse inside
    on_faces: float = 0.0  # its share of their squared residuals

    @property
    def norm(self) -> float:
        """∫|u|²."""
        return float(self.variation.sum() + self.volume * self.mean @ self.mean)

    @property
    def residual(self) -> float:
        return self.inside + self.on_faces


def residuals(patch_law: PatchLaw, function: LocalFunction, points: Points) -> tuple[Floats, Floats, Floats, Floats]:
    """The residual, the function and the source, each (n, c), and the stiffness (n,)."""
    law_values = patch_law.at(points)
    operator, count = law_values.operator(patch_law.material.residual), patch_law.space.components
    both = patch_law.space.tabulations.evaluated(
        function, points, stacked(operator, OperatorCoefficients.identity(len(points), count))
    )
    return both[:, :count], both[:, count:], operator.constant, patch_law.stiffness(law_values)


def local_indicator(patch_law: PatchLaw, function: LocalFunction, probes: Points | None) -> LocalIndicator:
    points = patch_law.space.validation_points
    residual, values, source, stiffness = residuals(patch_law, function, points)
    weights, totals = interior_weights(patch_law, points, stiffness)
    if patch_law.space.enrichment.graded:
        weights *= patch_law.space.nearness(points)
    squares = (residual**2).sum(axis=1) / stiffness
    total = ((totals @ residual) ** 2).sum() / geometric_mean(stiffness)
    missed = misweighed = 0.0
    if probes is not None:
        at_probes, _, _, scale = residuals(patch_law, function, probes)
        # By Cauchy–Schwarz, unless the validation points missed something.
        explained = 3 * np.sqrt(probes.weights.sum() * (points.weights @ (squares / stiffness)))
        missed = max(0.0, probes.weights @ (np.linalg.norm(at_probes, axis=1) / scale) - explained)
    volume = float(points.weights.sum())
    mean = points.weights @ values / volume
    variation = points.weights @ (values - mean) ** 2
    inside, roots = float(weights**2 @ squares + total), (weights / np.sqrt(stiffness))[:, None]
    if patch_law.material.residual.constant.may_be_rough:
        # The residual's integral bounds what the fit has misweighed: what the space follows cancels in it.
        fit = patch_law.at(patch_law.space.collocation(to_validate=False))
        fitted = fit.points.weights / patch_law.stiffness(fit) @ fit(patch_law.material.residual.constant)
        imbalance, total_source = (points.weights / stiffness @ each for each in (residual, source))
        misweighed = float(min(np.linalg.norm(imbalance), np.linalg.norm(fitted - total_source)))
    least = UNRESOLVED * np.linalg.norm(roots * source)
    is_unresolved = bool(0 < least < np.sqrt(inside) and _misfit(patch_law, roots, source) > least)
    blame = np.sqrt(inside) / patch_law.space.degree**2 + 1e-300
    return LocalIndicator(
        inside, is_unresolved, volume, mean, variation, missed, misweighed, _roughness(patch_law, probes), blame
    )


def with_faces(
    indicators: Mapping[PatchLaw, LocalIndicator], faces: Sequence[tuple[Sequence[PatchLaw], float, float]]
) -> list[LocalIndicator]:
    """With each face's squared residual and missed load shared out."""
    shares, missed = dict.fromkeys(indicators, 0.0), {patch_law: each.missed for patch_law, each in indicators.items()}
    for beside, square, load in faces:
        total, smallest = sum(indicators[side].blame for side in beside), min(side.space.size for side in beside)
        for side in beside:
            # The residual is weighted for the smaller side, and reaches no farther for being blamed on the larger.
            shares[side] += square * indicators[side].blame / total * (smallest / side.space.size) ** 2
            missed[side] += load / len(beside)
    return [replace(each, on_faces=shares[side], missed=missed[side]) for side, each in indicators.items()]


def _misfit(patch_law: PatchLaw, roots: Floats, source: Floats) -> float:
    """Of the source, by polynomials of the degree that the space's second derivatives reach."""
    local = patch_law.patch.frame(patch_law.space.validation_points.x)
    powers = lattice(local.shape[1], max(patch_law.space.degree - 3, 0))
    basis = roots * np.prod(
        [np.cos(np.outer(np.arccos(y.clip(-1, 1)), k)) for y, k in zip(local.T, powers.T, strict=True)], axis=0
    )
    return float(abs(np.linalg.qr(np.column_stack([basis, roots * source]), mode="r")[len(powers) :]).max(initial=0))


def _roughness(patch_law: PatchLaw, probes: Points | None) -> float:
    """A pointwise residual cannot see a jump of F, so see whether the coefficients of F are smooth.

    Along a jump the patches' shares add up to its relative size, however small they become.
    """
    programs = [program for program in patch_law.material.flux.programs if program.constant is None]
    suspects = [
        program
        for program in programs
        if program.samples or program.switches() or (probes is not None and program.can_hide_features)
    ]
    if not suspects:
        return 0.0
    fit = patch_law.at(patch_law.space.collocation(to_validate=False))
    check = patch_law.at(Points.joined([patch_law.space.validation_points] + ([] if probes is None else [probes])))
    worst = 0.0
    for program in suspects:
        given, wanted = (law_values(program).reshape(len(law_values.points), -1) for law_values in (fit, check))
        misfit = np.abs(ridge_fit(patch_law.space.functions, fit.points, given)(check.points) - wanted).max()
        misfit = min(misfit, np.ptp(np.concatenate([given, wanted]), axis=0).max())
        is_diffusion = program is patch_law.material.flux.gradient
        worst = max(worst, misfit / (check.diffusion.min() if is_diffusion else np.abs(wanted).max() or 1))
    mesh = patch_law.patch.mesh
    return float(worst * (patch_law.space.size / mesh.size) ** (mesh.dimension - 1))
