"""The parts of S and F that a patch's functions cannot follow, and what its rule makes of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.galerkin.springs import UNLIMITED, spring
from ridgepde.formulations.galerkin.coefficients import FormCoefficients
from ridgepde.formulations.galerkin.volume import VolumeBlock
from ridgepde.quadrature.points import Points


@dataclass(frozen=True, eq=False)
class Oscillation:
    missed: Floats  # (functions, c): what a richer rule would add to the residual
    energy: float  # the squared error that the misfit causes, in energy
    nearby: float  # and in L²

    @classmethod
    def of_source(cls, volume: VolumeBlock) -> Oscillation:
        """Where nothing else varies, so that it does not depend on the solution."""
        part = volume.part
        points, basis = part.check_rule, part.basis
        misfit = source = part.source(points)
        for _ in range(2):  # the rule's own error would be left by one projection
            misfit = misfit - basis.values(points, basis.fitted(points, misfit))
        missed = basis.integrals(points, source) - part.source_loads
        return cls._of(volume, part.form(points, None), missed, misfit[:, None])

    @classmethod
    def of_law(cls, volume: VolumeBlock, state: Floats) -> Oscillation:
        part = volume.part
        points, basis = part.check_rule, part.basis
        form, jets = part.form(points, state, with_source=True), basis.jets(points)
        solution = (jets @ state).swapaxes(1, 2).reshape(len(points), -1, 1)
        terms = form.factors.reshape(len(form.factors), -1, solution.shape[1]) @ solution
        terms = terms.reshape(*jets.shape[:2], -1) + form.constant
        residual = jets.reshape(-1, basis.size).T @ (terms * points.weights[:, None, None]).reshape(-1, state.shape[1])
        missed = residual - (volume.matrix @ state.ravel() + volume.constant).reshape(state.shape)
        flat = terms.reshape(len(points), -1)
        for _ in range(2):
            flat = flat - jets[:, 0] @ (jets[:, 0].T @ (flat * points.weights[:, None])) / basis.volume
        has_rough_flux = not part.span.corners and not part.law.has_constant_flux
        return cls._of(volume, form, missed, flat.reshape(terms.shape)[:, : None if has_rough_flux else 1])

    @classmethod
    def _of(cls, volume: VolumeBlock, form: FormCoefficients, missed: Floats, misfits: Floats) -> Oscillation:
        """From the misfits (q, 1, c) of S, or (q, 1 + d, c) of S and F, at the points of the richer rule."""
        part, box = volume.part, volume.part.patch.box
        squares = np.abs(part.check_rule.weights)[:, None] * (misfits**2).sum(axis=2)
        axis = np.tile(box.normals[box.halves.argmax()], (len(form.factors), 1))
        thinnest = volume.thinnest * part.degree
        length, compliance = spring(axis, form.factors, box.matrix, thinnest, part.degree, UNLIMITED)
        narrowed = np.minimum(1, _widths(part.check_rule, np.abs(misfits[:, 0]).max(axis=1)) / length) ** 2
        densities = narrowed * squares[:, 0] * length * compliance + squares[:, 1:].sum(axis=1) * compliance / length
        return cls(missed, float(densities.sum()), float((densities * length * compliance).sum()))


def _widths(points: Points, heights: Floats) -> Floats:
    """At each point, that of the set where the heights are at least half of its own. A narrow peak does little."""
    octaves = np.frexp(heights.max())[1] - np.frexp(heights + 1e-30 * heights.max())[1]
    volumes = np.bincount(octaves, np.abs(points.weights), octaves.max() + 2).cumsum()
    return (volumes ** (1 / points.base.shape[1]))[octaves + 1]
