"""The parts of S and F that a patch's functions cannot follow, and what its rule makes of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.estimation.galerkin.fields import field_springs
from ridgepde.formulations.galerkin.coefficients import FormCoefficients
from ridgepde.formulations.galerkin.volume import VolumeBlock
from ridgepde.law.probes import SparseProbes, probe_points
from ridgepde.quadrature.points import Points
from ridgepde.spaces.basis import PatchBasis


@dataclass(frozen=True, eq=False)
class Oscillation:
    missed: Floats  # (functions, c): what a richer rule would add to the residual
    energy: Floats  # (families,): the squared error that the misfit causes, in energy
    nearby: Floats  # (fields,): and in L²
    # (2, families, adjoints): the energy that the misfit of each adjoint's flux causes, alone and paired with u's
    adjoints: Floats | None = None

    @classmethod
    def of_source(cls, volume: VolumeBlock) -> Oscillation:
        """Where nothing else varies, so that it does not depend on the solution."""
        part = volume.part
        return cls._of(volume, None, lambda points, _: part.source(points)[:, None], part.source_loads, part.probes)

    @classmethod
    def of_law(cls, volume: VolumeBlock, states: Floats) -> Oscillation:
        """`states` (functions, c, columns) are the solution and then its adjoints."""
        part, material, state = volume.part, volume.part.material, states[..., 0]

        def terms(points: Points, form: FormCoefficients) -> Floats:
            solution = part.basis.jets(points, state).swapaxes(1, 2).reshape(len(points), -1, 1)
            products = form.factors.reshape(len(form.factors), -1, solution.shape[1]) @ solution
            return products.reshape(len(points), -1, state.shape[1]) + form.constant

        programs, jets = [*material.flux.programs, *material.source.programs], partial(part.basis.state, state)
        found = [part.probes, probe_points(part.patch.interior, part.patch.frame, programs, 0.0, jets)]
        some = [each for each in found if each is not None]
        # The rule knows nothing of those that the state brings about.
        probes = part.probes if found[1] is None else SparseProbes.of(Points.joined(some))
        residual = volume.matrix @ volume.restricted(state.ravel()) + volume.constant
        assembled = volume.embedded(residual).reshape(state.shape)
        return cls._of(volume, states, terms, assembled, probes)

    @classmethod
    def _of(
        cls,
        volume: VolumeBlock,
        states: Floats | None,
        terms: Callable[[Points, FormCoefficients], Floats],
        assembled: Floats,
        probes: Points | None,
    ) -> Oscillation:
        """`terms` gives S (q, 1, c), or −S and F (q, 1 + d, c), whose integrals the system has as `assembled`."""
        part, basis, rule = volume.part, volume.part.basis, volume.part.check_rule
        count = None if not part.span.corners and not part.law.has_constant_flux else 1
        state = None if states is None else states[..., 0]

        def tested(points: Points, values: Floats) -> Floats:
            if values.shape[1] == 1:
                return basis.integrals(points, values[:, 0])
            return np.tensordot(basis.jets(points), values * points.weights[:, None, None], ((0, 1), (0, 1)))

        values = terms(rule, form := part.form(rule, state, with_source=True))
        # Round a narrow feature, the rule that checks another may be half as wrong.
        missed = (tested(rule, values) - assembled) * (1 if part.probes is None else 2)
        roles = part.subdomains.roles
        fit, misfits = _fitted(basis, rule, values[:, :count], np.flatnonzero(~roles.is_multiplier[roles.owners]))
        families = roles.families.max() + 1
        energies, adjoints = _energies(volume, form, rule, misfits), None
        if states is not None and misfits.shape[1] > 1:
            adjoints = _adjoint_energies(volume, form, states[..., 1:], misfits[:, 1:])
        if probes is not None:
            # The rule can follow a peak, but only samples a long, thin layer.
            between = terms(probes, form := part.form(probes, state, with_source=True))[:, :count]
            between = between - basis.values(probes, fit).reshape(between.shape)
            hidden = _energies(volume, form, probes, between)
            if isinstance(probes, SparseProbes):
                # The richer rule has weighed a jump of the flux, but not a peak that it has not met at all.
                is_unmet = (hidden > 10 * energies)[:families].any()
                missed = missed + 2 * tested(probes, between if is_unmet else between[:, :1])
            energies = np.where(hidden > 2 * energies, hidden, energies)
        return cls(missed, energies[:families], energies[families:], adjoints)


def _fitted(basis: PatchBasis, rule: Points, values: Floats, sources: Ints) -> tuple[Floats, Floats]:
    """The modes' coefficients, and what they leave of the values (q, …).

    The columns that are no `sources` are tested by gradients or by a multiplier, of one degree less.
    """
    misfits = values.reshape(len(rule), -1)
    fit = np.zeros((basis.size, misfits.shape[1]))
    for _ in range(2):  # the rule's own error would be left by one projection
        step = basis.fitted(rule, misfits)
        step[basis.lower :, ~np.isin(np.arange(step.shape[1]), sources)] = 0
        fit, misfits = fit + step, misfits - basis.values(rule, step)
    return fit, misfits.reshape(values.shape)


def _adjoint_energies(volume: VolumeBlock, form: FormCoefficients, adjoints: Floats, misfits: Floats) -> Floats:
    """Of the misfits of the adjoints' fluxes, alone and paired with those (q, d, c) of F."""
    basis, rule, (count, dimension, components) = volume.part.basis, volume.part.check_rule, misfits.shape
    jets = np.tensordot(basis.jets(rule), adjoints, 1).reshape(count, (1 + dimension) * components, -1)
    factors = form.factors.reshape(len(form.factors), -1, jets.shape[1])
    fluxes = (factors.swapaxes(1, 2) @ jets).reshape(count, components, 1 + dimension, -1)[:, :, 1:]
    fluxes = _fitted(basis, rule, fluxes, np.zeros(0, int))[1]
    roles, (lengths, compliances) = volume.part.subdomains.roles, _springs(volume, form)
    weighted = (np.abs(rule.weights) * compliances / lengths)[roles.owners].T[..., None, None] * fluxes
    sums = [np.einsum("qcak,qcak->ck", weighted, fluxes), np.einsum("qcak,qac->ck", weighted, misfits)]
    return roles.memberships[:, roles.owners] @ np.array(sums)


def _springs(volume: VolumeBlock, form: FormCoefficients) -> Floats:
    """(2, f, q): the lengths and the compliances."""
    part, box = volume.part, volume.part.patch.box
    axis = np.tile(box.normals[box.halves.argmax()], (len(form.factors), 1))
    return field_springs(axis, form, volume, reach=part.degree).swapaxes(0, 1)


def _energies(volume: VolumeBlock, form: FormCoefficients, points: Points, misfits: Floats) -> Floats:
    """The squared errors of each family in energy, and then of each field in L².

    The misfits are (q, 1, c) of S, or (q, 1 + d, c) of S and F.
    """
    roles, (lengths, compliances), densities = volume.part.subdomains.roles, _springs(volume, form), []
    for each, length, compliance in zip(roles.fields, lengths, compliances, strict=True):
        own = misfits[..., each.rows]
        squares = np.abs(points.weights)[:, None] * (own**2).sum(axis=2)
        narrowed = np.minimum(1, _widths(points, np.abs(own[:, 0]).max(axis=1)) / length) ** 2
        densities.append((narrowed * squares[:, 0] * length + squares[:, 1:].sum(axis=1) / length) * compliance)
    by_family = roles.memberships @ np.array(densities)
    return np.r_[by_family.sum(axis=1), (by_family[roles.families] * lengths * compliances).sum(axis=1)]


def _widths(points: Points, heights: Floats) -> Floats:
    """At each point, that of the set where the heights are at least half of its own. A narrow peak does little."""
    octaves = np.frexp(heights.max())[1] - np.frexp(heights + 1e-30 * heights.max())[1]
    volumes = np.bincount(octaves, np.abs(points.weights), octaves.max() + 2).cumsum()
    return (volumes ** (1 / points.base.shape[1]))[octaves + 1]
