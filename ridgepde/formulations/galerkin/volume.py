"""A patch's own part of the system."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ridgepde.arrays import Floats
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
        probe = np.cos(np.arange(len(self.matrix)) ** 2)  # any vector without a pattern
        return bool(
            np.abs(self.matrix @ probe - probe @ self.matrix).max() <= 1e-9 * np.abs(self.matrix.diagonal()).max()
        )


@dataclass(frozen=True, eq=False)
class VolumeBlock(LocalBlock):
    energy: Floats  # the diffusion's part of the matrix, symmetric and definite
    inverse_root: Floats  # R, lower triangular, with RᵀR the inverse of that
    diffusion: Floats  # (d,): its mean along the box's axes
    thinnest: float  # the box's least width over the root of the diffusion along it

    @classmethod
    def of(cls, part: PatchSpace, state: Floats | None) -> VolumeBlock:
        basis, box, count = part.basis, part.patch.box, part.zoning.components
        matrix = energy = constant = diffusion = np.zeros(1)
        grows, weight = False, np.abs(part.rule.weights).sum()
        for points in part.rule.batches(BATCH):
            form, jets = part.form(points, state), basis.jets(points)
            tests = (jets * points.weights[:, None, None]).reshape(-1, basis.size).T
            own = _products(tests, form.factors, jets)
            matrix, grows = matrix + own, grows or form.grows
            energy = energy + _products(tests, form.principal, jets) if form.has_lower_terms else matrix
            constant = constant + tests @ np.broadcast_to(form.constant, (*jets.shape[:2], count)).reshape(-1, count)
            diffusion = (
                diffusion + (np.abs(points.weights)[:, None] * form.diffusions(box.normals)).sum(axis=0) / weight
            )
        stiffness = basis.volume * diffusion / box.halves**2
        energy = (energy + energy.T) / 2
        for c in range(count):
            for total in (matrix, energy):
                total[c::count, c::count] += basis.degree**2 * stiffness.max() * basis.damping
        energy.flat[:: len(energy) + 1] += RIGID * stiffness.min() + 1e-14 * energy.diagonal()
        root, failure = lapack.dpotrf(energy, lower=True)
        if failure:
            strengths, vectors = np.linalg.eigh(energy)
            grows = grows or strengths[0] < -1e-6 * strengths[-1]
            energy = (vectors * np.maximum(np.abs(strengths), 1e-12 * strengths[-1])) @ vectors.T
            root = np.linalg.cholesky(energy)
        inverse_root = lapack.dtrtri(root, lower=True)[0]
        thinnest = float((2 * box.halves / np.sqrt(diffusion)).min())
        return cls(matrix, constant.ravel(), grows, energy, inverse_root, diffusion, thinnest)


def _products(tests: Floats, factors: Floats, jets: Floats) -> Floats:
    """∫ (factors·jet(trial))·jet(test), by function and then component."""
    count, size = factors.shape[2], jets.shape[2]
    trials = factors.reshape(len(factors), -1, jets.shape[1]) @ jets
    products = tests @ trials.reshape(tests.shape[1], -1)
    return products.reshape(size, count, count, size).swapaxes(2, 3).reshape(size * count, -1)
