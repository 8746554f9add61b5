"""The mass matrix, which has one block for each patch."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.space import PatchSpace
from ridgepde.formulations.galerkin.volume import BATCH


def mass_block(part: PatchSpace, state: Floats | None = None) -> Floats:
    """∫ C u·v over a patch, by function and then component. A capacity that depends on u is taken at `state`."""
    capacity, basis = part.material.capacity, part.basis
    assert capacity is not None
    if capacity.constant is not None:
        return np.kron(basis.volume * np.eye(basis.size), capacity.constant)  # as the basis is orthonormal
    total = np.zeros((basis.size, basis.size, *capacity.shape))
    for points in part.inner_rule(1).batches(BATCH):
        values = basis.jets(points)[:, 0]
        weighted = points.weights[:, None, None] * part.law_values(points, state)(capacity)
        total += np.einsum("qi,qj,qcd->ijcd", values, values, weighted, optimize=True)
    return total.swapaxes(1, 2).reshape(basis.size * capacity.shape[0], -1)
