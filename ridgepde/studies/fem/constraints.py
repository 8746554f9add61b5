"""Dirichlet values and jumps between materials, as u = prolongation @ free unknowns + offset."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from ridgepde.arrays import Floats, Ints


def unknowns_at(nodes: Ints, components: int) -> Ints:
    """(..., c) for nodes (...)."""
    return nodes[..., None] * components + np.arange(components)


def constrained(
    size: int, fixed: Sequence[tuple[Ints, Floats]], ties: Sequence[tuple[Ints, Ints, Floats]]
) -> tuple[sparse.csr_array, Floats]:
    """`fixed` holds (unknowns, values), and `ties` (a, b, u_b − u_a). Where they disagree at a node, the mean holds."""
    offset, groups = np.zeros(size), np.arange(size)
    if ties:
        first, second, jumps = (np.concatenate([tie[part].ravel() for tie in ties]) for part in range(3))
        rows = np.arange(len(jumps))
        ends = [sparse.csr_array((np.ones(len(rows)), (rows, end)), (len(rows), size)) for end in (first, second)]
        differences = ends[1] - ends[0]
        laplacian = (differences.T @ differences).tocsr()
        groups = connected_components(laplacian, directed=False)[1]
        followers = np.setdiff1d(np.arange(size), np.unique(groups, return_index=True)[1])
        offset[followers] = spsolve(laplacian[followers][:, followers], (differences.T @ jumps)[followers])
    is_free = np.ones(groups.max() + 1, bool)
    if fixed:
        unknowns, values = (np.concatenate([entry[part].ravel() for entry in fixed]) for part in range(2))
        is_free[groups[unknowns]] = False
        offset += _means(groups[unknowns], values - offset[unknowns], len(is_free))[groups]
        offset[unknowns] = _means(unknowns, values, size)[unknowns]
    rows = np.flatnonzero(is_free[groups])
    columns = (np.cumsum(is_free) - 1)[groups[rows]]
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), (size, int(is_free.sum()))), offset


def _means(labels: Ints, values: Floats, count: int) -> Floats:
    return np.bincount(labels, values, count) / np.maximum(np.bincount(labels, minlength=count), 1)
