"""Weighted residuals: in each patch, of the jumps between patches, and of the conditions.

With p = 2M and a patch of width h, the weights are h/p² inside, h^(−1/2) on values and h^(1/2)/p on fluxes, each in
units of energy. Together they measure about the H¹ norm of the error.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import exp

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.formulations.least_squares.rows import Rows
from ridgepde.formulations.least_squares.traces import Trace
from ridgepde.law.operator_coefficients import OperatorCoefficients
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.patch import Face
from ridgepde.quadrature.points import Points
from ridgepde.spaces.condensation import Basis, Mass, StaticCondensation
from ridgepde.spaces.copies import copied
from ridgepde.spaces.local import LocalSpace, as_matrix, stacked

# The weight of each patch's and each face's net imbalance. Those pollute the whole domain, as other residuals do not.
CONSERVATION = 10.0
# The first moments of a patch's residual weigh this share of that. Left free, a linear one hides a large error.
TILT = 0.1
# Interior rows weigh this much more in the fit: on waves that is ten times as accurate, with fewer free modes.
INTERIOR = 3.0
# Values weigh more near a corner, as on a graded mesh, down to this share of the usual spacing.
NEAREST = 1e-3
# In a system, values weigh only this much. At full weight they lock the bending, and errors spread 50 times as far.
SYSTEM_LENIENCY = 1 / 8
# A norm for the modes needs fewer points on the boundary than a fit does.
NORM_DENSITY = 0.75
# In 3D, beyond this degree, the number across a patch need grow only as the root of the degree.
NORM_DEGREE = 5
SHARED_CONDENSATIONS = 12


@dataclass(frozen=True, eq=False)
class InteriorBatch:
    """The modes of some congruent patches, and what is left of their interior rows."""

    basis: Basis
    rows: Rows
    mass: Mass


@dataclass(frozen=True, eq=False)
class Interior:
    """One patch of a batch."""

    batch: InteriorBatch
    copy: int
    space: LocalSpace

    @cached_property
    def basis(self) -> Basis:
        return basis_of([self])


def basis_of(interiors: Sequence[Interior]) -> Basis:
    """Of patches with the same modes, in the place of the first."""
    particular = np.array([each.batch.basis.particular[:, each.copy] for each in interiors]).T
    shared = interiors[0].batch.basis
    return Basis(interiors[0].space, shared.components, shared.triangle, shared.modes, particular)


class LeastSquares:
    def __init__(self) -> None:
        self._shared: OrderedDict[Hashable, tuple[StaticCondensation, Mass]] = OrderedDict()

    def interiors(self, batch: Sequence[PatchLaw]) -> list[Interior]:
        """Of congruent patches."""
        patch_law, space, residual = batch[0], batch[0].space, batch[0].material.residual
        points = space.collocation(to_validate=False)
        law_values = patch_law.at(points)
        weights, totals = interior_weights(patch_law, points, patch_law.stiffness(law_values))
        weights *= INTERIOR * patch_law.emphasis
        operator = law_values.operator(residual)
        totals = CONSERVATION * totals / weights
        condensation, mass = self._shared.get(patch_law.congruence, (None, None))
        if condensation is None:
            rows = space.functions.rows(points, operator.scaled(weights), space.components)
            rows = np.concatenate([rows, rows @ totals.T], axis=3)
            condensation = StaticCondensation(
                space.functions, space.components, as_matrix(rows), _boundary_norm(patch_law)
            )
        sources = operator.constant
        if len(batch) > 1:
            sources = patch_law.at(copied(points, [each.patch.simplices for each in batch]))(residual.constant)
        sources = sources.reshape(len(batch), len(points), -1).swapaxes(1, 2) * -weights
        sources = np.concatenate([sources, sources @ totals.T], axis=2).reshape(len(batch), -1).T
        particular, rest = condensation.solved(sources)
        basis = Basis(space.functions, space.components, condensation.triangle, condensation.modes, particular)
        if mass is None:
            mass = Mass(basis, points)
            if patch_law.congruence is not None:
                self._shared[patch_law.congruence] = condensation, mass
                if len(self._shared) > SHARED_CONDENSATIONS:
                    self._shared.popitem(last=False)
        shared = InteriorBatch(basis, Rows(condensation.rows, rest, (basis.size,)), mass)
        return [Interior(shared, copy, each.space.functions) for copy, each in enumerate(batch)]


def interior_weights(patch_law: PatchLaw, points: Points, stiffness: Floats) -> tuple[Floats, Floats]:
    """For the residual at each point (n,), and for its sums over the patch (m, n)."""
    weights = np.sqrt(points.weights / stiffness) * (patch_law.space.width / patch_law.space.degree**2)
    total = points.weights * (_total_weight(patch_law) / np.sqrt(geometric_mean(stiffness)))
    if len(moments := _moments(patch_law, points)) == 1:
        frame = patch_law.patch.frame
        moments = np.vstack([moments, TILT * frame.matrix @ points.seen_from(frame.centre).T])
    return weights, moments * total


def geometric_mean(values: Floats) -> float:
    return exp(np.log(values).sum() / len(values))


def _total_weight(patch_law: PatchLaw) -> float:
    """A thin patch's imbalance counts for less: it is there for a layer, whose fluxes are huge but stay near."""
    return patch_law.space.width * patch_law.space.size ** (-patch_law.patch.mesh.dimension / 2)


def face_residuals(
    subdomains: Subdomains,
    face: Face,
    patch_laws: list[PatchLaw],
    points: Points,
    traces: Sequence[Trace],
    in_energy: bool,
    copies: int = 1,
) -> Rows:
    """To fit, in units of energy; or to validate, in the units of u on the side that an error would move."""
    assert points.normals is not None
    h, p = (
        min(patch_law.space.width for patch_law in patch_laws),
        max(patch_law.space.degree for patch_law in patch_laws),
    )
    chords = reduce(np.minimum, [patch_law.patch.frame.chords(points.normals) for patch_law in patch_laws])
    soft, stiff = (pick(traces[0].stiffness, traces[-1].stiffness) for pick in (np.minimum, np.maximum))
    on_values = np.sqrt(points.weights / chords * (soft if in_energy else 1))
    if graded := [patch_law for patch_law in patch_laws if patch_law.space.enrichment.graded]:
        nearness = reduce(np.minimum, [patch_law.space.nearness(points) for patch_law in graded])
        on_values /= np.sqrt(np.maximum(nearness, NEAREST))
    if in_energy:
        on_values *= min(patch_law.emphasis for patch_law in patch_laws) * _leniency(patch_laws[0])
    if len(traces) == 1 and subdomains.conditions[face.label].is_given:
        assert traces[0].value is not None
        gaps = traces[0].value
        if subdomains.conditions[face.label].conductor is not None:  # whose faces a sum ties together
            gaps = gaps - (points.weights @ gaps)[:, None] / points.weights.sum()
        gaps = gaps * on_values[:, None]
        return Rows.affine([gaps.reshape(-1, gaps.shape[-1])], copies)
    on_fluxes = np.sqrt(points.weights * h) / p / (np.sqrt(stiff) if in_energy else stiff)
    if graded and not in_energy:
        on_fluxes *= np.sqrt(nearness)
    typical = geometric_mean(stiff)
    on_total = points.weights * min(map(_total_weight, patch_laws))
    on_total *= CONSERVATION / np.sqrt(typical) if in_energy else 1 / typical
    arms = _moments(min(patch_laws, key=lambda patch_law: patch_law.space.size), points)

    def rows(values: Floats | None, fluxes: Floats | None, sign: int = 1) -> Floats:
        parts = [] if values is None else [values * (sign * on_values[:, None])]
        parts += [] if fluxes is None else [fluxes * (sign * on_fluxes[:, None]), (sign * arms * on_total) @ fluxes]
        return np.concatenate([part.reshape(-1, part.shape[-1]) for part in parts])

    def balance(components: int) -> tuple[int, float]:
        return components * len(arms), on_total[0] / points.weights[0]

    if len(traces) == 1:
        (only,), condition = traces, subdomains.conditions[face.label]
        fixed = np.array(condition.fixed)
        on_fluxes /= 1 + only.exchange * h / (p * stiff)
        on_total /= 1 + only.exchange.max() * h / typical
        values, fluxes = (
            None if part is None else part[which]
            for part, which in ((only.value, fixed | condition.is_oblique), (only.flux, ~fixed))
        )
        return Rows.affine([rows(values, fluxes)], copies, balance(int((~fixed).sum())))
    resistance = traces[0].exchange
    on_values /= 1 + resistance * soft * p / chords
    softer = int(traces[1].stiffness.sum() < traces[0].stiffness.sum()) if resistance.any() else None
    parts = []
    for side, mine in enumerate(traces):
        assert mine.value is not None and mine.flux is not None
        sign = 1 - 2 * side
        values = mine.value + sign * resistance[:, None] * mine.flux if side == softer else mine.value
        parts.append(rows(values, mine.flux, sign))
    return Rows.affine(parts, copies, balance(subdomains.components))


def _boundary_norm(patch_law: PatchLaw) -> Floats:
    """Rows for the values and fluxes on the patch's own boundary, whatever its neighbours are."""
    thinning = min(1.0, NORM_DEGREE / patch_law.space.degree) ** (patch_law.patch.mesh.dimension / 2 - 1)
    points = patch_law.space.rim_points(NORM_DENSITY * thinning)
    assert points.normals is not None
    law_values = patch_law.at(points)
    stiffness = patch_law.stiffness(law_values)
    on_values = patch_law.emphasis * np.sqrt(points.weights * stiffness / patch_law.patch.frame.chords(points.normals))
    on_fluxes = np.sqrt(points.weights * patch_law.space.width / stiffness) / patch_law.space.degree
    operator = stacked(
        OperatorCoefficients.identity(len(points), patch_law.space.components).scaled(on_values),
        law_values.conormal.scaled(on_fluxes),
    )
    return as_matrix(patch_law.space.functions.rows(points, operator, patch_law.space.components)) * _leniency(
        patch_law
    )


def _moments(patch_law: PatchLaw, points: Points) -> Floats:
    """The factors (m, n) of the sums that are conserved: 1, and for a system in 3D the arms of the moments too.

    Without those, a clamped edge upsets the bending of the whole body. In 2D, corner functions see to that.
    """
    ones = np.ones((1, len(points)))
    if not patch_law.is_system or patch_law.patch.mesh.dimension == 2:
        return ones
    return np.vstack([ones, points.seen_from(patch_law.patch.frame.centre).T / patch_law.space.size])


def _leniency(patch_law: PatchLaw) -> float:
    return SYSTEM_LENIENCY if patch_law.is_system else 1.0
