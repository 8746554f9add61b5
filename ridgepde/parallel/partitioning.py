"""Sharing the nodes of a graph among ranks, by recursive spectral bisection (Pothen, Simon and Liou, 1990)."""

from __future__ import annotations

from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import eigsh

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.parallel.communicator import Communicator

DENSE_NODES = 200
# Nodes are also joined in a chain this weak, so that a graph in several pieces has a Fiedler vector too.
CHAIN = 1e-6


def owner_ranks(weights: Floats | Ints, edges: Ints, communicator: Communicator) -> Ints:
    """The rank (n,) of each node. Collective: the root decides, so rounding cannot make ranks disagree."""
    return communicator.gather(partition(weights, edges, communicator.size) if communicator.is_root else edges[:0])[0]


def partition(weights: Floats | Ints, edges: Ints, parts: int) -> Ints:
    """The part (n,) of each node: of like total weight, with few of the `edges` (m, 2) between them."""
    count, owners = len(weights), np.zeros(len(weights), np.int64)
    if parts == 1:
        return owners
    ends = np.asarray(edges, np.int64).reshape(-1, 2).T
    graph = sparse.csr_array((np.ones(ends.shape[1]), (ends[0], ends[1])), shape=(count, count))
    graph = graph + graph.T
    waiting = [(np.arange(count), 0, parts)]
    while waiting:
        nodes, first, shares = waiting.pop()
        owners[nodes] = first
        if shares > 1 and len(nodes) > 1:
            half = shares // 2
            is_first = _bisection(graph[nodes][:, nodes], np.asarray(weights)[nodes], half / shares)
            waiting += [(nodes[is_first], first, half), (nodes[~is_first], first + half, shares - half)]
    return owners


def _bisection(graph: sparse.csr_array, weights: Floats | Ints, share: float) -> Mask:
    """The nodes that take `share` of the weight. Symmetry makes the smoothest modes alike, so mixtures are tried."""
    modes, (rows, columns) = _smoothest_modes(graph), graph.nonzero()
    candidates = []
    for mixture in product((1, 0, -1, 0.4, -0.4), repeat=modes.shape[1]):
        if 1 in np.abs(mixture):
            order = np.argsort(modes @ mixture, kind="stable")
            misses = np.abs(np.cumsum(weights[order])[:-1] / (weights.sum() or 1) - share)
            is_first = np.zeros(len(order), bool)
            is_first[order[: misses.argmin() + 1]] = True
            cut = np.count_nonzero(is_first[rows] != is_first[columns])
            candidates.append(((cut + 1) * (1 + 10 * misses.min()), is_first))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _smoothest_modes(graph: sparse.csr_array) -> Floats:
    """Up to three eigenvectors (n, k) of the Laplacian, after the constant."""
    count = graph.shape[0]
    matrix = sparse.csc_array(laplacian(graph + sparse.diags_array([CHAIN, CHAIN], offsets=[-1, 1], shape=graph.shape)))
    if count <= DENSE_NODES:
        return np.linalg.eigh(matrix.toarray())[1][:, 1:4]
    values, vectors = eigsh(matrix, 4, sigma=-CHAIN, v0=np.sin(np.arange(1.0, count + 1)), tol=1e-6)
    return vectors[:, np.argsort(values)[1:]]
