"""The mass matrix, which has one block for each patch."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.space import PatchSpace
from ridgepde.formulations.galerkin.volume import BATCH
from ridgepde.law.coefficients import NotFinite
from ridgepde.symbolic.program import Program


def mass_block(part: PatchSpace, state: Floats | None = None, factor: Program | None = None) -> Floats:
    """∫ C u·v over a patch, by function and then component, with the capacity at `state` or another `factor` for C."""
    capacity, basis = factor or part.material.capacity, part.basis
    assert capacity is not None
    if capacity.constant is not None:
        return np.kron(basis.volume * np.eye(basis.size), capacity.constant)  # as the basis is orthonormal
    total = np.zeros((basis.size, basis.size, *capacity.shape))
    for points in part.inner_rule(1).batches(BATCH):
        values = basis.jets(points)[:, 0]
        factors = part.law_values(points, state)(capacity)
        diagonal = np.einsum("qcc->qc", factors)
        if capacity == part.material.capacity and (is_bad := (diagonal < 0).any(axis=1) | ~diagonal.any(axis=1)).any():
            place = ", ".join(f"{value:.6g}" for value in points.x[is_bad.argmax()])
            raise NotFinite(f"the capacity is not positive at ({place})", ("equation", "capacity"))
        weighted = values[:, :, None, None] * (points.weights[:, None, None] * factors)[:, None]
        total += np.tensordot(values, weighted, (0, 0))
    return total.swapaxes(1, 2).reshape(basis.size * capacity.shape[0], -1)
