import numpy as np
import pytest

from ridgepde.linalg.blocks import factor, matrix, ordering, workers
from ridgepde.linalg.blocks.factor import BlockFactor
from ridgepde.linalg.blocks.matrix import BlockMatrix
from ridgepde.linalg.blocks.ordering import BlockOrder


@pytest.fixture(params=[1, 3], ids="{} threads".format)
def threads(request, monkeypatch):
    """Panels so narrow, and work so readily shared, that small matrices take every path."""
    monkeypatch.setattr(ordering, "WIDEST", 12)
    monkeypatch.setattr(workers, "cores", lambda: request.param)
    for module in factor, matrix:
        monkeypatch.setattr(module, "SHARED_ENTRIES", 0)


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


def factorised(blocks, sizes, kind, scales=None):
    return BlockFactor(BlockMatrix(blocks, sizes), BlockOrder(blocks, sizes), kind, scales)


def cut(whole, sizes, pattern):
    starts = np.r_[0, np.cumsum(sizes)]
    return {(i, j): whole[starts[i] : starts[i + 1], starts[j] : starts[j + 1]] for i, j in pattern}


@pytest.mark.parametrize(("seed", "count", "columns"), [(0, 1, 1), (1, 2, 3), (2, 9, 2), (3, 60, 1), (4, 200, 3)])
def test_it_solves_as_a_dense_factor_does(threads, seed, count, columns):
    whole, blocks, sizes = random_blocks(seed, count, 1)
    loads = np.random.default_rng(seed).normal(size=(len(whole), columns))
    x = factorised(blocks, sizes, "definite").solve(loads)
    np.testing.assert_allclose(x, np.linalg.solve(whole, loads), atol=1e-12)


def test_an_indefinite_matrix_is_refused_or_has_its_inertia_counted(threads):
    whole, blocks, sizes = random_blocks(4, 80, -5)
    with pytest.raises(np.linalg.LinAlgError):
        factorised(blocks, sizes, "definite")
    assert factorised(blocks, sizes, "symmetric").negatives == np.count_nonzero(np.linalg.eigvalsh(whole) < 0) > 0


@pytest.mark.parametrize("kind", ["general", "symmetric"])
@pytest.mark.parametrize("shift", [-3.0, 1 + 2j])
def test_it_solves_real_and_complex_systems_and_their_transposes(threads, kind, shift):
    whole, pattern, sizes = random_blocks(5, 60, 0)
    whole, random = whole * (1 + (kind == "general") * np.tri(len(whole))), np.random.default_rng(0)
    blocks, whole = cut(whole, sizes, pattern), whole + shift * np.eye(len(whole))
    blocks |= cut(whole, sizes, [(k, k) for k in range(60)])  # only these are complex
    loads, scales = random.normal(size=(len(whole), 3)), random.uniform(0.5, 2, len(whole))
    solve = factorised(blocks, sizes, kind, scales).solve
    np.testing.assert_allclose(whole @ solve(loads), loads, atol=1e-9)
    np.testing.assert_allclose(whole.T @ solve(loads[:, :1], is_transposed=True), loads[:, :1], atol=1e-9)


@pytest.mark.parametrize("columns", [0, 1, 4])
def test_blocks_may_lie_in_any_way_and_be_empty(threads, columns):
    whole, pattern, sizes = random_blocks(6, 60, 1)
    layouts = [
        np.asarray,
        np.asfortranarray,
        np.longdouble,
        lambda a: a.repeat(2, 1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
    ]
    blocks = {key: layouts[k % 5](block) for k, (key, block) in enumerate(cut(whole, sizes, pattern).items())}
    fewer = np.maximum(sizes - 2, 0)
    is_kept = np.concatenate([np.arange(size) < kept for size, kept in zip(sizes, fewer, strict=True)])
    part, leading = whole[is_kept][:, is_kept], BlockMatrix(blocks, sizes).leading(fewer)
    x = np.random.default_rng(0).normal(size=(len(part), columns))
    np.testing.assert_allclose(leading @ x, part @ x, atol=1e-12)
    for kind in "definite", "general":
        np.testing.assert_allclose(BlockFactor(leading, BlockOrder(blocks, sizes), kind).solve(part @ x), x, atol=1e-11)


def test_the_pattern_need_not_be_symmetric():
    whole, pattern, sizes = random_blocks(7, 40, 30)
    patches = np.repeat(np.arange(40), sizes)
    whole, loads = whole * (patches[:, None] <= patches), np.ones((len(whole), 1))
    blocks = cut(whole, sizes, [(i, j) for i, j in pattern if i <= j])
    np.testing.assert_allclose(whole @ factorised(blocks, sizes, "general").solve(loads), loads, atol=1e-12)


def test_a_block_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="shape"):
        BlockMatrix({(0, 0): np.eye(2)}, np.array([3]))
