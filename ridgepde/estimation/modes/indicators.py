"""Each patch's part of the error of each eigenvalue.

A mode u solves the problem whose load is λCu, and is its own adjoint. So the error of λ is that of u in energy,
squared (Strang and Fix, 1973), and the residuals of a steady solve measure it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.galerkin.adjoints import ROUNDING
from ridgepde.estimation.galerkin.discrete import MARGIN
from ridgepde.estimation.galerkin.indicators import CHANGE_SHARE, SLOWEST, TINY
from ridgepde.estimation.galerkin.springs import FLUX, LOWER, NOW, PAIRED, UNLIMITED, spring
from ridgepde.estimation.galerkin.validation import Validator
from ridgepde.formulations.galerkin.coefficients import values
from ridgepde.formulations.galerkin.space import PatchSpace
from ridgepde.formulations.galerkin.spectrum import Spectrum
from ridgepde.formulations.galerkin.system import System
from ridgepde.formulations.galerkin.volume import VolumeBlock
from ridgepde.law.probes import SparseProbes
from ridgepde.quadrature.points import Points

# A degree is idle on a patch if it changed less than this share of the residuals' energy, as a symmetry may make it.
# That matters if such patches hold this share of a mode's residuals.
IDLE, MOST_IDLE = 0.05, 0.2


@dataclass(frozen=True, eq=False)
class ModeIndicators:
    """Arrays (patches, modes), and (functions, c, modes)."""

    products: Floats
    now: Floats  # the energies of the residuals
    before: Floats  # and with one degree less
    modes: Floats
    changes: Floats  # by the top degree
    roundings: Floats  # (modes,): what rounding in the matrix does to each eigenvalue

    @classmethod
    def of(cls, spectrum: Spectrum, validator: Validator) -> ModeIndicators:
        system, x, (lower, changed) = spectrum.system, spectrum.coefficients, spectrum.lower()
        energies = validator.on_faces(system, x, lower, {}).energies
        recent, (quadrature, inside) = _energies(system, x - lower), np.zeros((2, len(energies), x.shape[2]))
        for k, (volume, mass) in enumerate(zip(system.volumes, spectrum.masses, strict=True)):
            part, rows = volume.part, system.space.rows(volume.part.patch)
            form, capacity = part.law.form, part.material.capacity
            if form is not None and capacity is not None and capacity.constant is not None:
                sources = form.factors[0, 0, :, :, 0] @ x[rows] - capacity.constant @ x[rows] * spectrum.values
                if part.wants_digits and (part.span.corners or part.patch.is_curved):  # whose rules are not exact
                    quadrature[k] = _checked(volume, mass, x[rows], spectrum.values)[1]
            else:
                sources, misfit, quadrature[k] = _oscillation(volume, mass, x[rows], spectrum.values)
                energies[k, FLUX, :PAIRED] += misfit
            inside[k] = _unbalanced(volume, x[rows], sources)
        now, before = energies[:, :, NOW].sum(axis=1), energies[:, :, LOWER].sum(axis=1)
        scales, is_idle = _scales(recent, now, before), recent < IDLE * now
        if ((now * is_idle).sum(axis=0) > MOST_IDLE * now.sum(axis=0))[~spectrum.is_rigid].any():
            lowest = spectrum.lower(2)[0]
            faces = validator.on_faces(system, x, lowest, {}).energies.sum(axis=1)
            scales[is_idle] = _scales(_energies(system, x - lowest), now, now + faces[:, LOWER] - faces[:, NOW])[
                is_idle
            ]
        terms = (scales * validator.hidden(system.space)[:, None])[:, None] * energies[:, :, NOW]
        terms[:, FLUX] += inside
        # Jumps lower an eigenvalue and mismatches of the flux raise it, so the larger of the two sums is a bound.
        left, earlier = now.sum(axis=0), before.sum(axis=0)
        coming = changed * np.maximum(left / np.maximum(earlier - left, left + TINY), CHANGE_SHARE)
        totals = np.maximum(terms.sum(axis=0).max(axis=0), coming)
        products = MARGIN * (terms.sum(axis=1) * totals / (terms.sum(axis=(0, 1)) + TINY) + quadrature)
        squares = (system.diagonal[:, None] * system.restricted(x) ** 2) ** 2
        roundings = ROUNDING * np.sqrt(np.add.reduceat(squares, system.starts[:-1])).sum(axis=0)
        return cls(products, now, before, x, x - lower, roundings)


def _energies(system: System, changes: Floats) -> Floats:
    """(patches, modes)."""
    own = np.split(system.restricted(changes), system.starts[1:-1])
    return np.array(
        [(each * (block.energy @ each)).sum(axis=0) for block, each in zip(system.volumes, own, strict=True)]
    )


def _scales(recent: Floats, now: Floats, before: Floats) -> Floats:
    """The energy that the top degrees changed, for each unit that they took from the residuals."""
    removed = np.maximum(before - now, SLOWEST * np.maximum(before, now))
    return np.maximum(recent / np.where(removed > 0, removed, np.inf), 1)


def balances(part: PatchSpace, points: Points, x: Floats, eigenvalues: Floats) -> tuple[Floats, Floats, Floats]:
    """Of modes (size, c, m): their jets (q, 1 + d, c, m), their −S and F in that shape, and their λCu (q, c, m)."""
    assert part.material.capacity is not None
    jets = part.basis.jets(points, x.reshape(len(x), -1)).reshape(len(points), -1, *x.shape[1:])
    factors, width = part.form(points, None).factors, jets.shape[1] * jets.shape[2]
    terms = factors.reshape(len(factors), width, width) @ jets.swapaxes(1, 2).reshape(len(points), width, -1)
    capacity = values(part.material.capacity, part.law_values(points, None))
    return jets, terms.reshape(jets.shape), capacity @ jets[:, 0] * eigenvalues


def _unbalanced(volume: VolumeBlock, x: Floats, sources: Floats) -> Floats:
    """The energies (m,) that the top two degrees of the sources (size, c, m) call for, since no flux can balance them.

    The faces may show nothing of these: at an even degree, a wave's flux is as wrong on one side as on the other
    (Babuška and Yu, 1987).
    """
    basis = volume.part.basis
    is_top = basis.powers.sum(axis=1) >= basis.degree - 1
    powers, halves = basis.powers[is_top], basis.patch.box.halves
    stiffnesses = ((powers > 0) * (2 * powers + 1) * (2 * powers + 3)) @ (volume.diffusion / halves**2)
    loads, amplitudes = (np.linalg.norm(each[is_top], axis=1) for each in (sources, x))
    # In a thin patch the walls hold a mode, and the next terms are no larger than these.
    return basis.volume * (loads * np.minimum(loads / stiffnesses[:, None], amplitudes)).sum(axis=0)


def _residual_terms(part: PatchSpace, points: Points, x: Floats, eigenvalues: Floats) -> tuple[Floats, Floats]:
    """The jets, and −S and F with λCu in S."""
    jets, terms, inertia = balances(part, points, x, eigenvalues)
    terms[:, 0] -= inertia
    return jets, terms


def _checked(volume: VolumeBlock, mass: Floats, x: Floats, eigenvalues: Floats) -> tuple[Floats, Floats]:
    """Those terms on a richer rule, and what that rule would add to each eigenvalue."""
    part, unknowns = volume.part, x.reshape(len(mass), -1)
    jets, terms = _residual_terms(part, part.check_rule, x, eigenvalues)
    assembled = (unknowns * (volume.matrix @ unknowns - mass @ unknowns * eigenvalues)).sum(axis=0)
    missed = np.abs(np.einsum("q,qacm,qacm->m", part.check_rule.weights, jets, terms) - assembled)
    # Round a narrow feature, the rule that checks another may be half as wrong.
    return terms, missed * (1 if part.probes is None else 2)


def _oscillation(volume: VolumeBlock, mass: Floats, x: Floats, eigenvalues: Floats) -> tuple[Floats, Floats, Floats]:
    """The fit (size, c, m) of −S, the energies (m,) of what it and that of F leave, and the rule's errors (m,)."""
    part, basis, box = volume.part, volume.part.basis, volume.part.patch.box
    rows = 1 if part.span.corners or part.law.has_constant_flux else None

    def energies(points: Points, misfits: Floats) -> Floats:
        factors = part.form(points, None).factors
        axis = np.tile(box.normals[box.halves.argmax()], (len(factors), 1))
        length, compliance = spring(axis, factors, box.matrix, volume.thinnest * part.degree, part.degree, UNLIMITED)
        squares, weights = (misfits**2).sum(axis=2), np.abs(points.weights) * compliance
        return (weights * length) @ squares[:, 0] + (weights / length) @ squares[:, 1:].sum(axis=1)

    rule, (terms, missed) = part.check_rule, _checked(volume, mass, x, eigenvalues)
    misfits = terms[:, :rows].reshape(len(rule), -1)
    fit = np.zeros((basis.size, misfits.shape[1]))
    for _ in range(2):  # the rule's own error would be left by one projection
        step = basis.fitted(rule, misfits)
        step[basis.lower :, x[0].size :] = 0  # a flux is tested by gradients, of one degree less
        fit, misfits = fit + step, misfits - basis.values(rule, step)
    found = energies(rule, misfits.reshape(terms[:, :rows].shape))
    if (probes := part.probes) is not None:  # the rule can follow a peak, but only samples a long, thin layer
        jets, terms = _residual_terms(part, probes, x, eigenvalues)
        between = terms[:, :rows] - basis.values(probes, fit).reshape(terms[:, :rows].shape)
        hidden = energies(probes, between)
        if isinstance(probes, SparseProbes):
            works = probes.weights @ (jets[:, :rows] * between).sum(axis=2).swapaxes(0, 1)
            missed += 2 * np.abs(np.where(hidden > 10 * found, works.sum(axis=0), works[0]))
        found = np.where(hidden > 2 * found, hidden, found)
    return fit[:, : x[0].size].reshape(x.shape), found, missed
