import numpy as np
import pytest

from ridgepde.linalg.block_cholesky import BlockCholesky, BlockOrder


def random_blocks(seed, count, shift):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 7, count)
    rows = np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1])
    pairs = [(k, k) for k in range(count)] + random.integers(count, size=(count, 2)).tolist()
    matrix = shift * np.eye(sizes.sum())
    for pair in pairs:
        both = np.unique(np.concatenate([rows[k] for k in pair]))
        root = random.normal(size=(len(both), len(both)))
        matrix[np.ix_(both, both)] += root @ root.T
    blocks = {(i, j): matrix[np.ix_(rows[i], rows[j])] for pair in pairs for i in pair for j in pair}
    return matrix, blocks, sizes


@pytest.mark.parametrize(("seed", "count"), [(0, 1), (1, 2), (2, 9), (3, 60)])
def test_it_solves_as_a_dense_factor_does(seed, count):
    matrix, blocks, sizes = random_blocks(seed, count, 1)
    loads = np.random.default_rng(seed).normal(size=(len(matrix), 3))
    x = BlockCholesky(blocks, sizes, BlockOrder(blocks, sizes)).solve(loads)
    np.testing.assert_allclose(x, np.linalg.solve(matrix, loads), atol=1e-12)


def test_an_indefinite_matrix_is_refused():
    _, blocks, sizes = random_blocks(4, 20, -5)
    with pytest.raises(np.linalg.LinAlgError):
        BlockCholesky(blocks, sizes, BlockOrder(blocks, sizes))
