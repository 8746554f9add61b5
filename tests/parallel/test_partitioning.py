import numpy as np
import pytest

from ridgepde.parallel.communicator import alone
from ridgepde.parallel.partitioning import owner_ranks, partition


def grid(*shape):
    """The edges of a grid whose nodes are numbered at random."""
    numbers = np.random.default_rng(0).permutation(np.prod(shape)).reshape(shape)
    along = [np.moveaxis(numbers, axis, 0) for axis in range(len(shape))]
    return np.vstack([np.column_stack([each[:-1].ravel(), each[1:].ravel()]) for each in along])


@pytest.mark.parametrize(
    ("shape", "parts", "plane_cuts"), [((40, 8), 5, 32), ((32, 32), 4, 64), ((12, 12, 12), 8, 432), ((6, 6), 2, 6)]
)
def test_a_grid_is_cut_about_as_by_planes(shape, parts, plane_cuts):
    edges = grid(*shape)
    owners = partition(np.ones(np.prod(shape)), edges, parts)
    assert np.ptp(np.bincount(owners, minlength=parts)) <= 1
    assert np.count_nonzero(owners[edges[:, 0]] != owners[edges[:, 1]]) <= 1.3 * plane_cuts


def test_weights_are_balanced_in_a_graph_of_several_pieces():
    weights = np.random.default_rng(1).uniform(1, 20, 503)
    totals = np.bincount(partition(weights, np.vstack([grid(20, 20), grid(10, 10) + 400]), 3), weights)
    assert np.ptp(totals) <= 2 * weights.max()


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_ranks_may_outnumber_nodes(count):
    owners = partition(np.ones(count), np.zeros((0, 2), int), 4)
    assert len(set(owners)) == count and set(owners) <= {0, 1, 2, 3}


def test_one_process_owns_all():
    assert owner_ranks(np.ones(9), grid(3, 3), alone()).tolist() == [0] * 9
