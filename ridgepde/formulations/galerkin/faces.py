"""A face's part of the system: symmetric interior penalty between patches, and Nitsche's method on walls.

The penalty is Bassi and Rebay's second: the energy of the jump, lifted into each side by that side's own stiffness.
The form is definite if the inverses of a patch's penalty factors add up to less than 1 (Arnold, Brezzi, Cockburn and
Marini, 2002). Each face's share of that sum is its share of the patch's area, so there is nothing to tune.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt
from typing import cast

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.coefficients import FormCoefficients, affine, values
from ridgepde.formulations.galerkin.complex_factors import over, phases, times
from ridgepde.formulations.galerkin.space import FaceSpace, has_penalty
from ridgepde.formulations.galerkin.volume import LocalBlock, VolumeBlock, is_symmetric

BOUNDARY, INTERFACES = ("boundary",), ("interfaces",)
# The margin on the least penalty.
PENALTY = 2.0
# This much of a plain penalty, in units of diffusion over depth, holds the jumps that no flux sees.
PLAIN_PENALTY = 0.5


def face_block(
    part: FaceSpace, volumes: Sequence[VolumeBlock], states: Sequence[Floats | None], kind: type[FaceTerms]
) -> LocalBlock:
    """For the unknowns of one side and then the other."""
    terms = kind(part, volumes, states)
    if len(part.sides) == 1:
        terms.add_load()
    if has_penalty(part.subdomains, part.face):
        terms.add_coupling()
    total, by_level = terms.total, None
    if len(part.sides) == 1 and part.condition.conductor is not None:
        units = [FaceTerms(part, volumes, states) for _ in range(part.subdomains.components)]
        for unit, value in zip(units, np.eye(len(units)), strict=True):
            unit.add_coupling(value)
        by_level = np.column_stack([unit.total[:, -1] for unit in units])
    is_mirrored = terms.is_plain or is_symmetric(total[:, :-1])
    own = total[:, :-1], total[:, -1], terms.may_resonate, is_mirrored
    return LocalBlock(*own, by_level=by_level, by_jump=terms.by_jump, shares=terms.shares)


class FaceTerms:
    """Rows of `total` are tests and columns trials; a last column holds the data.

    Traces are arrays (nodes × c, columns): the values at the rule's nodes, or the integrals against the functions
    that interpolate there.
    """

    def __init__(self, part: FaceSpace, volumes: Sequence[VolumeBlock], states: Sequence[Floats | None]) -> None:
        self._part, self._volumes, self._states, self._rule = part, volumes, states, part.rule
        self._count, points = part.subdomains.components, part.rule.points
        self._law_values = part.sides[0].law_values(points, states[0])
        self._terms = [side.span.terms(part.seen_by(k, points)) for k, side in enumerate(part.sides)]
        first, size = len(volumes[0].matrix), sum(len(volume.matrix) for volume in volumes)
        self._own = [slice(0, first), slice(first, size)]
        # Each unknown's part of the first side's value less the second's.
        jumps = np.zeros((self._rule.nodes, self._count, size + 1))
        for terms, volume, own, sign in zip(self._terms, volumes, self._own, (1, -1), strict=False):
            jumps[..., own] = ((sign * terms[: len(jumps), 0]) @ volume.series).swapaxes(0, 1)
        self._jumps = jumps.reshape(-1, size + 1)
        self.total, self.may_resonate, self.is_plain = np.zeros((size, size + 1)), False, True
        self.by_jump: Floats | None = None
        self.shares: tuple[float, ...] = ()

    def add_load(self) -> None:
        condition, weights = self._part.condition, self._rule.points.weights
        if condition.is_given:
            return
        load, factors = affine(condition.load, self._law_values, BOUNDARY)
        unheld = np.eye(self._count) - values(condition.projector, self._law_values, BOUNDARY)
        free = weights[:, None, None] * unheld
        self.total[:, -1] -= self._tested((free @ load[..., None])[..., 0])
        if factors.any():
            self.may_resonate = bool((np.einsum("qcc->qc", factors[..., 0]) * np.einsum("qcc->qc", unheld) > 0).any())
            factors = (free @ factors.reshape(*factors.shape[:2], -1)).reshape(-1, *factors.shape[1:])
            self.total[:, :-1] -= self._jumps[:, :-1].T @ self._applied(factors, 0)
            self.is_plain = False

    def add_coupling(self, level: Floats | None = None) -> None:
        """A `level` (c,) on the wall stands in for all the data."""
        part, rule = self._part, self._rule
        forms = [side.form(part.seen_by(k, rule.points), self._states[k]) for k, side in enumerate(part.sides)]
        flux_gap = self._set_data()
        if level is not None:
            self._jumps[:, -1] = -np.tile(level, rule.nodes)
        # The mean flux leans to the side that is softer and deeper, which covers contrast and slivers alike.
        portions = [area / side.held_area for area, side in zip(part.face.reference_areas, part.sides, strict=True)]
        normal = part.face.normal
        rooms = [p * s.basis.volume / f.mean_along(normal) for p, s, f in zip(portions, part.sides, forms, strict=True)]
        shares = [room / sum(rooms) for room in rooms]
        self.shares = tuple(shares)
        if flux_gap is not None:
            tested = self._tested(rule.points.weights[:, None] * flux_gap)
            if part.has_resistance:  # whose flux is that of the first side
                self.total[self._own[1], -1] -= tested[self._own[1]]
                self._add_contact(forms, shares, portions, flux_gap)
                return
            self.total[self._own[0], -1] += shares[1] * tested[self._own[0]]
            self.total[self._own[1], -1] -= shares[0] * tested[self._own[1]]

        jumps, (means, lifts) = self._jumps, self._lifted([form.principal for form in forms], shares, portions)
        # Modes and waves need a symmetric law to stay so, as that of a solid of revolution with its hoop strain.
        is_paired = [
            side.law.has_flow and side.material.capacity is not None and form.is_symmetric
            for side, form in zip(part.sides, forms, strict=True)
        ]
        for k in np.flatnonzero(is_paired).tolist():
            means[:, self._own[k]] = self._applied(conormal(forms[k].factors, shares[k] * rule.normal_weights), k)
            if (root := self._volumes[k].whole_inverse_root) is not None:  # the penalty must bound that whole flux
                lifts[:, self._own[k]] = means[:, self._own[k]] @ root.T * sqrt(PENALTY / portions[k])
        plain = PLAIN_PENALTY * abs(rule.points.weights.sum()) / (2 * len(normal) * sum(rooms))
        held = plain * rule.weighted(jumps.reshape(rule.nodes, -1)).reshape(jumps.shape)
        if any(form.has_phase for form in forms):
            # A test meets a jump by its adjoint flux. The penalty has the diffusion's phase: its lifts are real.
            real = self._lifted([form.energy for form in forms], shares, portions)[1].T @ jumps
            adjoint_means, adjoint_lifts = self._lifted(
                [_transposed(form.principal) for form in forms], shares, portions
            )
            phase = _mean_phase(forms, shares, normal)
            half = jumps.T @ ((lifts @ real + times(phase, held)) / 2 - means)
            other = jumps.T @ ((adjoint_lifts @ real + times(phase.conjugate(), held)) / 2 - adjoint_means)
            self.is_plain = False
        else:
            penalties = lifts @ lifts.T @ jumps if len(jumps) < len(self.total) else lifts @ (lifts.T @ jumps)
            half = other = jumps.T @ ((penalties + held) / 2 - means)
            if part.has_varying_data:
                self.by_jump = (penalties + held - means)[:, :-1].T.copy()
        self.total += half[:-1] + other.T[:-1]
        for k, form in enumerate(forms):
            if form.has_given_flux and level is None:
                self.total[:, -1] -= self._tested(
                    shares[k] * (rule.normal_weights[..., None] * form.constant[:, 1:]).sum(1)
                )
            if part.sides[k].law.has_flow and not is_paired[k]:
                self._add_flow(form, k, shares[k])

    def _lifted(self, diffusions: list[Floats], shares: list[float], portions: list[float]) -> tuple[Floats, Floats]:
        """Each unknown's part of the mean flux, and the traces of the penalty's lifts."""
        means, lifts = np.zeros_like(self._jumps), np.empty_like(self._jumps[:, :-1])
        for k, (factors, volume, own) in enumerate(zip(diffusions, self._volumes, self._own, strict=False)):
            means[:, own] = fluxes = self._applied(conormal(factors, shares[k] * self._rule.normal_weights), k)
            lifts[:, own] = fluxes @ volume.inverse_root.T * sqrt(PENALTY / portions[k])
        return means, lifts

    def _set_data(self) -> Floats | None:
        """Add to the jumps what makes the true one zero, and keep only those that are held. Returns the flux's jump."""
        part, jumps = self._part, self._jumps.reshape(self._rule.nodes, self._count, -1)
        if len(part.sides) == 1:
            jumps[..., -1] = -values(part.condition.value, self._law_values, BOUNDARY)
            if not part.condition.is_given:
                jumps[:] = values(part.condition.projector, self._law_values, BOUNDARY) @ jumps
        elif part.face.label >= 0:
            jumps[..., -1], flux_gap = (values(program, self._law_values, INTERFACES) for program in part.programs[:2])
            return flux_gap
        return None

    def _add_flow(self, form: FormCoefficients, side: int, share: float) -> None:
        """The convective flux, and upwinding on the side that the flow enters."""
        jumps, own, normals = self._jumps, self._own[side], self._rule.normal_weights
        in_source, in_flux = self._inflows(form, side)
        trials = share * in_flux * jumps
        trials[:, own] -= self._applied(conormal(form.factors - form.principal, share * normals), side)
        self.total += jumps[:, :-1].T @ trials
        self.total[own] += jumps[:, own].T @ (in_source * jumps)
        if self.by_jump is not None:
            self.by_jump += (share * in_flux * jumps[:, :-1]).T
            self.by_jump[own] += (in_source * jumps[:, own]).T
        if form.is_complex:  # an imaginary velocity has no upwind side
            speeds = (
                (2 * side - 1)
                * share
                * (form.factors[:, 0, 1::2, ::2, 1:].diagonal(0, 1, 2) * normals[..., None]).sum(1)
            )
            self.total[own] += jumps[:, own].T @ times(1j * speeds.repeat(2, axis=1).reshape(-1, 1), jumps)
        self.is_plain = False

    def _inflows(self, form: FormCoefficients, side: int) -> list[Floats]:
        """What enters a side at each node (nodes × c, 1), by the convection in the source and by that in the flux."""
        normals = (2 * side - 1) * self._rule.normal_weights[:, None]
        return [np.maximum((velocity * normals).sum(axis=2), 0).reshape(-1, 1) for velocity in form.velocities()]

    def _add_contact(
        self, forms: list[FormCoefficients], shares: list[float], portions: list[float], flux_gap: Floats
    ) -> None:
        """With the jump J, the mean flux Q and the resistance R, the flux is Q − (J + RQ)/(R + 1/σ).

        That holds for every R down to 0 (Juntunen and Stenberg, 2009), but needs a pointwise penalty σ.
        """
        part, points, jumps = self._part, self._rule.points, self._jumps
        resistance = values(part.subdomains.transmissions[part.face.label].resistance, self._law_values, INTERFACES)
        resistance, weights = (
            np.broadcast_to(each, len(points)).repeat(self._count)[:, None] for each in (resistance, points.weights)
        )
        normals, (mean, principal) = self._rule.normal_weights / points.weights[:, None], np.zeros((2, *jumps.shape))
        given, penalty = -shares[1] * flux_gap, cast(complex, 0.0)
        for k, (form, own) in enumerate(zip(forms, self._own, strict=True)):
            adjoint = _transposed(form.principal) if form.has_phase else form.principal
            for rows, factors in ((mean, form.factors), (principal, adjoint)):
                rows[:, own] = self._applied(conormal(factors, shares[k] * normals), k)
            given = given + shares[k] * (normals[:, :, None] * form.constant[:, 1:]).sum(axis=1)
            traces = principal[:, own] * np.sqrt(weights)
            penalty += 2 * float(np.linalg.norm(traces @ self._volumes[k].inverse_root.T, 2)) ** 2 / portions[k]
        mean[:, -1] = given.ravel()
        if any(form.has_phase for form in forms):
            penalty = penalty * _mean_phase(forms, shares, normals[0])
        mismatch = over(jumps + times(resistance, mean), resistance + 1 / penalty)
        for tests, trials in ((jumps, mismatch - mean), (principal, -over(mismatch, penalty))):
            self.total += (tests[:, :-1] * weights).T @ trials
        self.is_plain = False

    def _applied(self, factors: Floats, side: int) -> Floats:
        """The trace of weighted factors (q, c, c, 1 + d) on each unknown of a side."""
        terms, series = self._terms[side], self._volumes[side].series
        products = self._rule.gathered(
            (factors.reshape(len(terms), self._count**2, -1) @ terms).reshape(len(terms), -1)
        )
        return products.reshape(len(self._jumps), -1) @ series.reshape(-1, series.shape[2])

    def _tested(self, weighted: Floats) -> Floats:
        """The integral of data (q, c), which hold the weights, against each unknown's jump."""
        return self._rule.gathered(weighted).ravel() @ self._jumps[:, :-1]


def _transposed(factors: Floats) -> Floats:
    """Those of the adjoint form."""
    return factors.transpose(0, 4, 3, 2, 1)


def _mean_phase(forms: list[FormCoefficients], shares: list[float], normal: Floats) -> complex:
    mean = sum(share * phases(form.factors, normal).mean() for form, share in zip(forms, shares, strict=True))
    return complex(np.exp(1j * np.angle(mean)))


def conormal(factors: Floats, normals: Floats) -> Floats:
    """The factors (q, c, c, 1 + d) of F·n."""
    rows = factors[:, 1:].reshape(len(factors), normals.shape[1], -1)
    products = normals @ rows[0] if len(rows) == 1 else (normals[:, None] @ rows)[:, 0]
    return products.reshape(len(normals), *factors.shape[2:])
