"""A face's part of the system: symmetric interior penalty between patches, and Nitsche's method on walls.

The penalty is Bassi and Rebay's second: the energy of the jump, lifted into each side by that side's own stiffness.
The form is definite if the inverses of a patch's penalty factors add up to less than 1 (Arnold, Brezzi, Cockburn and
Marini, 2002). Each face's share of that sum is its share of the patch's area, so there is nothing to tune.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt

import numpy as np
from scipy.linalg import blas

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.coefficients import WeakForm, affine, values
from ridgepde.formulations.galerkin.space import FaceSpace, has_penalty
from ridgepde.formulations.galerkin.volume import LocalBlock, VolumeBlock

BOUNDARY, INTERFACES = ("boundary",), ("interfaces",)
# The margin on the least penalty.
PENALTY = 1.1
# This much of a plain penalty, in units of diffusion over depth, holds the jumps that no flux sees.
PLAIN_PENALTY = 0.5


def face_block(part: FaceSpace, volumes: Sequence[VolumeBlock], states: Sequence[Floats | None]) -> LocalBlock:
    """For the unknowns of one side and then the other."""
    terms = _Terms(part, volumes, states)
    if len(part.sides) == 1:
        terms.add_load()
    if has_penalty(part.zoning, part.face):
        terms.add_coupling()
    return LocalBlock(terms.total[:, :-1], terms.total[:, -1], terms.may_resonate)


class _Terms:
    """Rows are tests and columns trials, by function and then component; a last column holds the data."""

    def __init__(self, part: FaceSpace, volumes: Sequence[VolumeBlock], states: Sequence[Floats | None]) -> None:
        self._part, self._volumes, self._count = part, volumes, part.zoning.components
        points, self._normal_weights = part.rule
        self._weights = points.weights
        self._points, self._states, self._site = points, states, part.sides[0].site(points, states[0])
        self._jets = [side.basis.jets(points) for side in part.sides]
        # Each function's part of the first side's value less the second's: (q, functions).
        self._jumps = np.concatenate([self._jets[0][:, 0], *(-jets[:, 0] for jets in self._jets[1:])], axis=1)
        first = self._jets[0].shape[2] * self._count
        size = self._jumps.shape[1] * self._count
        self._own = [slice(0, first), slice(first, size)]
        self.total, self.may_resonate = np.zeros((size, size + 1)), False

    def add_load(self) -> None:
        condition, site = self._part.zoning.conditions[self._part.face.label], self._site
        is_free = ~np.array(condition.fixed)
        if not is_free.any():
            return
        load, factors = affine(condition.load, site, BOUNDARY)
        tests = self._jumps.T * self._weights
        self.total[:, -1] -= (tests @ np.broadcast_to(load * is_free, (len(self._weights), self._count))).ravel()
        if factors.any():
            self.total[:, :-1] -= self._tested(tests, self._applied(factors * is_free[:, None, None], 0))
            self.may_resonate = bool((np.einsum("qcc->qc", factors[..., 0]) * is_free > 0).any())

    def add_coupling(self) -> None:
        part, size = self._part, len(self.total)
        forms = [side.form(self._points, state) for side, state in zip(part.sides, self._states, strict=True)]
        is_held, gap, flux_gap = self._data()
        # The mean flux leans to the side that is softer and deeper, which covers contrast and slivers alike.
        portions = [area / side.held_area for area, side in zip(part.face.reference_areas, part.sides, strict=True)]
        normal = part.face.facets.normals[part.face.areas.argmax(), None]
        diffusions = [float(np.add.reduce(form.diffusions(normal), None)) / len(form.factors) for form in forms]
        rooms = [p * side.basis.volume / k for p, side, k in zip(portions, part.sides, diffusions, strict=True)]
        shares = np.array(rooms) / sum(rooms)
        if flux_gap is not None:
            for k, own in enumerate(self._own):
                self.total[own, -1] += shares[1 - k] * ((self._jets[k][:, 0].T * self._weights) @ flux_gap).ravel()
        if part.has_resistance:
            self._add_contact(forms, shares, portions, gap, flux_gap)
            return

        lifted, mask = [], is_held[:, None, None]
        for k, (form, volume, own) in enumerate(zip(forms, self._volumes, self._own, strict=False)):
            weights = shares[k] * self._normal_weights
            fluxes = self._applied(self._conormal(form.principal, weights) * mask, k)
            # Each function's flux against every jump, and against the data's.
            paired = np.zeros((size + 1, len(volume.matrix)))
            paired[:-1] = means = self._tested(self._jumps.T, fluxes)
            if part.face.label >= 0:
                paired[-1] = np.einsum("qc,qcen->ne", gap, fluxes).ravel()
            lifted.append(blas.dtrmm(sqrt(PENALTY / portions[k]), volume.inverse_root, paired.T, lower=True))
            self.total[own] -= paired.T
            if form.has_lower_terms:
                means = self._tested(self._jumps.T, self._applied(self._conormal(form.factors, weights) * mask, k))
            self.total[:, own] -= means
            if form.has_given_flux:
                given = (weights[:, :, None] * form.constant[:, 1:]).sum(axis=1) * is_held
                self.total[:, -1] -= (self._jumps.T @ given).ravel()
        lifts = np.concatenate(lifted)
        self.total += (lifts.T @ lifts)[:-1]

        plain = PLAIN_PENALTY * abs(self._weights.sum()) / (2 * normal.size * sum(rooms))
        self._add_jumps(slice(0, size), self._jumps, plain * self._weights[:, None] * is_held, gap)
        for k, form in enumerate(forms):
            if form.has_lower_terms:  # upwinding, on the side that the flow enters
                sign = 1 - 2 * k
                in_source, in_flux = (
                    np.maximum(-sign * (velocity * self._normal_weights[:, None]).sum(axis=2), 0) * is_held
                    for velocity in form.velocities()
                )
                self._add_jumps(self._own[k], sign * self._jets[k][:, 0], in_source, gap)
                self._add_jumps(slice(0, size), self._jumps, shares[k] * in_flux, gap)

    def _data(self) -> tuple[Floats, Floats, Floats | None]:
        """The components whose jump is held; what adds (q, c) to that jump to make it zero; and the flux's jump."""
        part, site, shape = self._part, self._site, (len(self._weights), self._count)
        if len(part.sides) == 1:
            condition = part.zoning.conditions[part.face.label]
            is_held = np.array(condition.fixed, float)
            return is_held, np.broadcast_to(-values(condition.value, site, BOUNDARY) * is_held, shape), None
        if part.face.label < 0:
            return np.ones(self._count), np.zeros(shape), None
        transmission = part.zoning.transmissions[part.face.label]
        gap, flux_gap = (np.broadcast_to(values(p, site, INTERFACES), shape) for p in transmission.programs[:2])
        return np.ones(self._count), gap, flux_gap

    def _add_contact(
        self, forms: list[WeakForm], shares: Floats, portions: list[float], gap: Floats, flux_gap: Floats | None
    ) -> None:
        """With the jump J, the mean flux Q and the resistance R, the flux is Q − (J + RQ)/(R + 1/σ).

        That holds for every R down to 0 (Juntunen and Stenberg, 2009), but needs a pointwise penalty σ.
        """
        part, count, size, weights = self._part, self._count, len(self.total), self._weights
        resistance = values(part.zoning.transmissions[part.face.label].resistance, self._site, INTERFACES)
        normals = self._normal_weights / weights[:, None]
        jump, mean, principal = np.zeros((3, len(weights), count, size + 1))
        jump[..., :-1] = (self._jumps[:, None, :, None] * np.eye(count)[:, None]).reshape(-1, count, size)
        jump[..., -1], mean[..., -1], penalty = gap, -shares[1] * np.asarray(flux_gap), 0.0
        for k, (form, own) in enumerate(zip(forms, self._own, strict=True)):
            for rows, factors in ((mean, form.factors), (principal, form.principal)):
                fluxes = self._applied(self._conormal(factors, shares[k] * normals), k)
                rows[..., own] = fluxes.swapaxes(2, 3).reshape(len(weights), count, -1)
            mean[..., -1] += shares[k] * (normals[:, :, None] * form.constant[:, 1:]).sum(axis=1)
            traces = (principal[..., own] * np.sqrt(weights)[:, None, None]).reshape(len(weights) * count, -1)
            penalty += 2 * np.linalg.norm(traces @ self._volumes[k].inverse_root.T, 2) ** 2 / portions[k]
        mismatch = (jump + resistance[:, None, None] * mean) / (resistance + 1 / penalty)[:, None, None]
        for tests, trials in ((jump, mismatch - mean), (principal, -mismatch / penalty)):
            self.total += np.tensordot(tests[..., :-1] * weights[:, None, None], trials, ((0, 1), (0, 1)))

    def _add_jumps(self, rows: slice, tests: Floats, weights: Floats, gap: Floats) -> None:
        """∫ jump × test, with weights (q, c) for each component."""
        for c in range(self._count):
            weighted, mine = tests.T * weights[:, c], slice(rows.start + c, rows.stop, self._count)
            self.total[mine, c : -1 : self._count] += weighted @ self._jumps
            if self._part.face.label >= 0:
                self.total[mine, -1] += weighted @ gap[:, c]

    def _conormal(self, factors: Floats, normals: Floats) -> Floats:
        """The factors (q, c, c, 1 + d) of F·n."""
        rows = factors[:, 1:].reshape(len(factors), normals.shape[1], -1)
        products = normals @ rows[0] if len(rows) == 1 else (normals[:, None] @ rows)[:, 0]
        return products.reshape(len(normals), *factors.shape[2:])

    def _applied(self, factors: Floats, side: int) -> Floats:
        """Factors (q, c, c, 1 + d) on each function of a side: (q, c, c, functions)."""
        jets, count = self._jets[side], self._count
        return (factors.reshape(len(factors), count * count, -1) @ jets).reshape(len(jets), count, count, -1)

    def _tested(self, tests: Floats, trials: Floats) -> Floats:
        products = (tests @ trials.reshape(len(trials), -1)).reshape(len(tests), *trials.shape[1:])
        return products.swapaxes(2, 3).reshape(len(tests) * self._count, -1)
