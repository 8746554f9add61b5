"""The parts of S and F that a patch's functions cannot follow, and what its rule makes of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.galerkin.springs import UNLIMITED, spring
from ridgepde.formulations.galerkin.coefficients import FormCoefficients
from ridgepde.formulations.galerkin.volume import VolumeBlock
from ridgepde.law.probes import SparseProbes, probe_points
from ridgepde.quadrature.points import Points
from ridgepde.spaces.basis import PatchBasis


@dataclass(frozen=True, eq=False)
class Oscillation:
    missed: Floats  # (functions, c): what a richer rule would add to the residual
    energy: float  # the squared error that the misfit causes, in energy
    nearby: float  # and in L²
    # (2, adjoints): the energy that the misfit of each adjoint's flux causes, alone and paired with u's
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
        assembled = (volume.matrix @ state.ravel() + volume.constant).reshape(state.shape)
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
        fit, misfits = _fitted(basis, rule, values[:, :count], values.shape[2])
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
                missed = missed + 2 * tested(probes, between if hidden[0] > 10 * energies[0] else between[:, :1])
            energies = np.where(hidden > 2 * energies, hidden, energies)
        return cls(missed, float(energies[0]), float(energies[1]), adjoints)


def _fitted(basis: PatchBasis, rule: Points, values: Floats, sources: int) -> tuple[Floats, Floats]:
    """The modes' coefficients, and what they leave of the values (q, …).

    The columns after the first `sources` are fluxes. The equations test those by gradients, of one degree less.
    """
    misfits = values.reshape(len(rule), -1)
    fit = np.zeros((basis.size, misfits.shape[1]))
    for _ in range(2):  # the rule's own error would be left by one projection
        step = basis.fitted(rule, misfits)
        step[basis.lower :, sources:] = 0
        fit, misfits = fit + step, misfits - basis.values(rule, step)
    return fit, misfits.reshape(values.shape)


def _adjoint_energies(volume: VolumeBlock, form: FormCoefficients, adjoints: Floats, misfits: Floats) -> Floats:
    """Of the misfits of the adjoints' fluxes, alone and paired with those (q, d, c) of F."""
    basis, rule, (count, dimension, components) = volume.part.basis, volume.part.check_rule, misfits.shape
    jets = np.tensordot(basis.jets(rule), adjoints, 1).swapaxes(1, 2).reshape(count, (1 + dimension) * components, -1)
    factors = form.factors.reshape(len(form.factors), -1, jets.shape[1])
    fluxes = (factors.swapaxes(1, 2) @ jets).reshape(count, components, 1 + dimension, -1)[:, :, 1:]
    fluxes = _fitted(basis, rule, fluxes, 0)[1]
    length, compliance = _spring(volume, form)
    weighted = (np.abs(rule.weights) * compliance / length)[:, None, None, None] * fluxes
    return np.array([np.einsum("qcak,qcak->k", weighted, fluxes), np.einsum("qcak,qac->k", weighted, misfits)])


def _spring(volume: VolumeBlock, form: FormCoefficients) -> Floats:
    part, box = volume.part, volume.part.patch.box
    axis = np.tile(box.normals[box.halves.argmax()], (len(form.factors), 1))
    return spring(axis, form.sizes, box.matrix, volume.thinnest * part.degree, part.degree, UNLIMITED)


def _energies(volume: VolumeBlock, form: FormCoefficients, points: Points, misfits: Floats) -> Floats:
    """The squared errors, in energy and in L², from the misfits (q, 1, c) of S, or (q, 1 + d, c) of S and F."""
    squares = np.abs(points.weights)[:, None] * (misfits**2).sum(axis=2)
    length, compliance = _spring(volume, form)
    narrowed = np.minimum(1, _widths(points, np.abs(misfits[:, 0]).max(axis=1)) / length) ** 2
    densities = narrowed * squares[:, 0] * length * compliance + squares[:, 1:].sum(axis=1) * compliance / length
    return np.array([densities.sum(), (densities * length * compliance).sum()])


def _widths(points: Points, heights: Floats) -> Floats:
    """At each point, that of the set where the heights are at least half of its own. A narrow peak does little."""
    octaves = np.frexp(heights.max())[1] - np.frexp(heights + 1e-30 * heights.max())[1]
    volumes = np.bincount(octaves, np.abs(points.weights), octaves.max() + 2).cumsum()
    return (volumes ** (1 / points.base.shape[1]))[octaves + 1]
