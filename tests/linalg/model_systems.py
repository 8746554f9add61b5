"""Block systems to test with: an interior penalty discretisation of −Δu + b·∇u − k²u on a grid of patches."""

import numpy as np
from numpy.polynomial import legendre
from scipy import sparse

from ridgepde.linalg.system import BlockSystem


def _line(count, modes, velocity):
    """The 1D matrix in the orthonormal Legendre basis of `count` unit cells, as a block tridiagonal."""
    basis = np.diag(np.sqrt(2 * np.arange(modes) + 1))
    nodes, weights = legendre.leggauss(modes + 1)
    value, slope = (lambda x: legendre.legval(x, basis)), (lambda x: 2 * legendre.legval(x, legendre.legder(basis)))
    inside = (slope(nodes) + velocity * value(nodes)) * weights / 2 @ slope(nodes).T
    jumps = sparse.kron(sparse.eye(count + 1, count, k=-1), value(1.0)) - sparse.kron(
        sparse.eye(count + 1, count), value(-1.0)
    )
    means = sparse.kron(sparse.eye(count + 1, count, k=-1), slope(1.0)) + sparse.kron(
        sparse.eye(count + 1, count), slope(-1.0)
    )
    means = sparse.diags(np.r_[1, np.full(count - 1, 0.5), 1]) @ means
    return sparse.kron(sparse.eye(count), inside) + 3 * modes**2 * jumps.T @ jumps - jumps.T @ means - means.T @ jumps


def model(count, kind="definite", modes=3, dimension=2, spread=0, ranks=1, rank=0):
    """`count`^dimension patches of modes^dimension unknowns, scaled by up to 10^±spread and dealt at random."""
    rng = np.random.default_rng(0)
    line = _line(count, modes, 1.0 if kind == "general" else 0.0).toarray().reshape(count, modes, count, modes)
    grid = np.arange(count**dimension).reshape((count,) * dimension)
    size = modes**dimension
    scales, owners = 10 ** rng.uniform(-spread, spread, grid.size), rng.integers(ranks, size=grid.size)
    blocks = {}
    for here in np.ndindex(grid.shape):
        i = int(grid[here])
        if owners[i] != rank:
            continue
        blocks[i, i] = -(2.0 if kind == "symmetric" else 0.0) * scales[i] ** 2 * np.eye(size)
        for axis, at in enumerate(here):
            for other in range(max(at - 1, 0), min(at + 2, count)):
                j = int(grid[(*here[:axis], other, *here[axis + 1 :])])
                block = np.kron(np.kron(np.eye(modes**axis), line[at, :, other]), np.eye(size // modes ** (axis + 1)))
                blocks[i, j] = blocks.get((i, j), 0) + scales[i] * scales[j] * block
    multilinear = np.eye(size)[:, (np.indices((modes,) * dimension) < 2).all(axis=0).ravel()]
    return BlockSystem(np.full(grid.size, size), owners, blocks, kind, lambda _: multilinear), scales


def product(system, unknowns):
    """The matrix times a list of each patch's unknowns, for the owned patches."""
    result = {}
    for (i, j), block in system.blocks.items():
        result[i] = result.get(i, 0) + block @ unknowns[j]
    return result
