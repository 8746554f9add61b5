"""A face's part of the system for several fields.

With the jump J, the mean flux Q and the adjoint's mean flux Q*, it adds −J(v)·Q(u) − Q*(v)·J(u) and penalties. For
Stokes' equations that is the form of Hansbo and Larson (2002), in which every patch conserves mass. A field that
diffuses has Bassi and Rebay's penalty. Any other is held by its stiffness, in those directions that a flux can feel.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.coefficients import FormCoefficients
from ridgepde.formulations.galerkin.faces import PENALTY, PLAIN_PENALTY, FaceTerms, conormal
from ridgepde.formulations.galerkin.mixed.volume import MixedVolume, own_diffusion
from ridgepde.law.roles import Roles


class MixedTerms(FaceTerms):
    def add_coupling(self, level: Floats | None = None) -> None:
        part, rule, roles = self._part, self._rule, self._part.subdomains.roles
        volumes = cast(Sequence[MixedVolume], self._volumes)
        forms = [side.form(part.seen_by(k, rule.points), self._states[k]) for k, side in enumerate(part.sides)]
        flux_gap = self._set_data()
        portions = [area / side.held_area for area, side in zip(part.face.reference_areas, part.sides, strict=True)]
        rooms = np.array(
            [p * v.part.basis.volume / v.diffusions.mean(axis=1) for p, v in zip(portions, volumes, strict=True)]
        )
        shares = (rooms / rooms.sum(axis=0))[:, roles.leaders[roles.owners]]
        if flux_gap is not None:
            weighted = rule.points.weights[:, None] * flux_gap
            self.total[self._own[0], -1] += self._tested(shares[1] * weighted)[self._own[0]]
            self.total[self._own[1], -1] -= self._tested(shares[0] * weighted)[self._own[1]]

        jumps, (means, adjoints), lifts = self._jumps, np.zeros((2, *self._jumps.shape)), []
        # Fields whose diffusions are tied could together need as many times the penalty of each.
        penalty = PENALTY * ((roles.orders == 2) & (roles.orders.T == 2)).sum(axis=1).max()
        for k, (form, volume, own) in enumerate(zip(forms, volumes, self._own, strict=False)):
            # Integrating a multiplier's gradient by parts swaps the sides' shares.
            swapped = np.where(roles.has_flux[roles.owners], shares[k], shares[-1 - k])
            means[:, own] = self._normal_flux(form.factors, shares[k], k)
            adjoints[:, own] = self._normal_flux(_adjoint(form), swapped, k)
            fluxes = self._normal_flux(own_diffusion(roles, form), shares[k] * np.sqrt(penalty / portions[k]), k)
            lifts.append(fluxes @ volume.inverse_root.T)
            if form.has_given_flux:
                means[:, -1] += rule.gathered(
                    shares[k] * (rule.normal_weights[..., None] * form.constant[:, 1:]).sum(axis=1)
                ).ravel()
        lift, by_node = np.hstack(lifts), jumps.reshape(rule.nodes, self._count, -1)
        plain = PLAIN_PENALTY * abs(rule.points.weights.sum()) / (2 * rule.normal_weights.shape[1] * rooms.sum(axis=0))
        plain = (plain * roles.is_diffused)[roles.owners, None] * by_node
        penalties = lift @ (lift.T @ jumps) + rule.weighted(plain.reshape(rule.nodes, -1)).reshape(jumps.shape)
        for k, (form, volume) in enumerate(zip(forms, volumes, strict=True)):
            if (roles.has_flux & ~roles.is_diffused).any():
                springs = shares[k, :, None] * trace_springs(roles, form, volume, np.asarray(rule.points.normals))
                penalties += (rule.points.weights[:, None, None] * springs @ by_node).reshape(jumps.shape)
            if part.sides[k].law.has_convection:
                in_source, in_flux = self._inflows(form, k)
                penalties += np.tile(shares[k], rule.nodes)[:, None] * in_flux * jumps
                adjoints[:, self._own[k]] -= in_source * jumps[:, self._own[k]]
        self.total += jumps[:, :-1].T @ (penalties - means) - adjoints[:, :-1].T @ jumps
        self.is_plain, self.shares = False, tuple(shares)
        if part.has_varying_data:
            self.by_jump = (penalties - adjoints)[:, :-1].T.copy()

    def _normal_flux(self, factors: Floats, shares: Floats, side: int) -> Floats:
        return self._applied(conormal(factors, self._rule.normal_weights) * shares[:, None, None], side)


def _adjoint(form: FormCoefficients) -> Floats:
    """The factors with test and trial exchanged, but for each component's own convection, which is upwinded."""
    factors, own = form.factors.transpose(0, 4, 3, 2, 1).copy(), np.arange(form.factors.shape[2])
    factors[:, 1:, own, own, 0] = 0
    return factors


def trace_springs(roles: Roles, form: FormCoefficients, volume: MixedVolume, normals: Floats) -> Floats:
    """(q, c, c): the energy per area of a jump in the fields with no diffusion, from the flux that it meets.

    For a flux σ beside a temperature, that holds σ·n alone.
    """
    lengths = 1 / (np.linalg.norm(normals @ volume.part.patch.box.matrix.T, axis=1) * (volume.part.degree + 1))
    roots = np.sqrt(roles.stiffnesses(volume.magnitudes, lengths) * lengths[:, None])[:, roles.owners]
    fluxes = conormal(form.factors, normals) * ~roles.is_diffused[roles.owners, None, None]
    fluxes[..., 1:] /= lengths[:, None, None, None]
    fluxes = (fluxes / roots[:, None, :, None]).reshape(*fluxes.shape[:2], -1)
    return fluxes @ fluxes.swapaxes(1, 2) * (roles.owners[:, None] == roles.owners)
