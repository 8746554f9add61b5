import numpy as np
import pytest

from ridgepde.linalg import block_lu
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


@pytest.mark.parametrize("is_symmetric", [False, True])
@pytest.mark.parametrize("shift", [-3.0, 1 + 2j])
def test_the_lu_factor_solves_real_and_complex_systems_and_their_transposes(monkeypatch, is_symmetric, shift):
    monkeypatch.setattr(block_lu, "STRIP", 4)
    matrix, blocks, sizes = random_blocks(5, 60, 0)
    rows, random = np.split(np.arange(len(matrix)), np.cumsum(sizes)[:-1]), np.random.default_rng(0)
    matrix = matrix * (1 + (not is_symmetric) * np.tri(len(matrix))) + shift * np.eye(len(matrix))
    blocks = {(i, j): matrix[np.ix_(rows[i], rows[j])] for i, j in blocks}
    loads, scales = random.normal(size=(len(matrix), 2)), random.uniform(0.5, 2, len(matrix))
    factor = block_lu.BlockLU(blocks, sizes, BlockOrder(blocks, sizes), scales, is_symmetric)
    np.testing.assert_allclose(matrix @ factor.solve(loads), loads, atol=1e-9)
    np.testing.assert_allclose(matrix.T @ factor.solve(loads, is_transposed=True), loads, atol=1e-9)
