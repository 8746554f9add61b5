"""A patch's own part of the system."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.coefficients import WeakForm
from ridgepde.formulations.galerkin.space import PatchSpace

BATCH = 1500  # points
# The share of a patch's softest stiffness that stands in for that of its rigid motions, which no flux moves.
RIGID = 1e-8


@dataclass(frozen=True, eq=False)
class LocalBlock:
    """Its part of the residual is matrix @ x + constant."""

    matrix: Floats
    constant: Floats
    may_resonate: bool  # a source or a load grows with u, or the diffusion is not definite

    @cached_property
    def is_symmetric(self) -> bool:
        return bool(np.abs(self.matrix - self.matrix.T).max() <= 1e-9 * np.abs(self.matrix.diagonal()).max())


@dataclass(frozen=True, eq=False)
class VolumeBlock(LocalBlock):
    energy: Floats  # the diffusion's part of the matrix, symmetric and definite
    inverse_root: Floats  # R, with RᵀR the inverse of that
    diffusion: Floats  # (d,): its mean along the box's axes

    @classmethod
    def of(cls, part: PatchSpace, state: Floats | None) -> VolumeBlock:
        basis, box, count = part.basis, part.patch.box, part.zoning.components
        matrix, energy = np.zeros((2, basis.size * count, basis.size * count))
        constant, diffusion, grows = np.zeros((basis.size, count)), np.zeros(len(box.halves)), False
        for points in part.rule.batches(BATCH):
            form, jets = WeakForm.at(part.site(points, state)), basis.jets(points)
            tests = (jets * points.weights[:, None, None]).reshape(-1, basis.size).T
            own = _products(tests, form.factors, jets)
            matrix += own
            energy += _products(tests, form.principal, jets) if form.has_lower_terms else own
            constant += tests @ np.broadcast_to(form.constant, (*jets.shape[:2], count)).reshape(-1, count)
            shares = np.abs(points.weights) / np.abs(part.rule.weights).sum()
            diffusion += [(shares * form.diffusion_along(normal[None])).sum() for normal in box.normals]
            grows = grows or bool((np.einsum("qcc->qc", form.factors[:, 0, :, :, 0]) < 0).any())
        stiffness = basis.volume * diffusion / box.halves**2
        damping = np.kron(basis.degree**2 * stiffness.max() * basis.damping, np.eye(count))
        energy = (energy + energy.T) / 2 + damping
        energy[np.diag_indices_from(energy)] += RIGID * stiffness.min() + 1e-14 * energy.diagonal()
        root, failure = lapack.dpotrf(energy, lower=True)
        if failure:
            strengths, vectors = np.linalg.eigh(energy)
            grows = grows or strengths[0] < -1e-6 * strengths[-1]
            strengths = np.maximum(np.abs(strengths), 1e-14 * strengths[-1])
            energy, inverse_root = (vectors * strengths) @ vectors.T, (vectors / np.sqrt(strengths)).T
        else:
            inverse_root = lapack.dtrtri(root, lower=True)[0]
        return cls(matrix + damping, constant.ravel(), grows, energy, inverse_root, diffusion)


def _products(tests: Floats, factors: Floats, jets: Floats) -> Floats:
    """∫ (factors·jet(trial))·jet(test), by function and then component."""
    count, size = factors.shape[2], jets.shape[2]
    trials = factors.reshape(len(factors), -1, jets.shape[1]) @ jets
    products = tests @ trials.reshape(tests.shape[1], -1)
    return products.reshape(size, count, count, size).swapaxes(2, 3).reshape(size * count, -1)
