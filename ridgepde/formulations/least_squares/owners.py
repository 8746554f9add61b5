"""Which rank owns each patch, as the patches change."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.parallel.partitioning import partition

# A patch takes as long as if it had this many more functions.
OVERHEAD = 100.0
# A patch that moves is built again. That pays once the fullest rank, or the number of faces between ranks, is so many
# times what a new partition would give.
MOST_LOAD, MOST_CUT = 1.2, 2.0


def shared_out(functions: Ints, edges: Ints, before: Ints, ranks: int) -> Ints:
    """The owners (n,) of patches with so many functions, which meet at `edges` (m, 2). `before` is −1 for a new one.

    New patches are the work of a step, so they are shared evenly among themselves while the others may stay.
    """
    costs, is_new = (functions + OVERHEAD) ** 2.5, before < 0
    if not is_new.any():
        return before
    fresh = partition(costs, edges, ranks)
    if is_new.all():
        return fresh
    fresh = _matched(fresh[~is_new], before[~is_new], costs[~is_new], ranks)[fresh]

    grown, among_new = before.copy(), np.cumsum(is_new) - 1
    grown[is_new] = partition(costs[is_new], among_new[edges[is_new[edges].all(axis=1)]], ranks)
    both = np.concatenate([edges, edges[:, ::-1]])
    new, old = both[is_new[both[:, 0]] & ~is_new[both[:, 1]]].T
    grown[is_new] = _matched(grown[new], before[old], np.ones(len(new)), ranks)[grown[is_new]]

    loads = [np.bincount(owners, costs).max() for owners in (grown, fresh)]
    cuts = [np.count_nonzero(np.diff(owners[edges])) for owners in (grown, fresh)]
    return fresh if loads[0] > MOST_LOAD * loads[1] or cuts[0] > MOST_CUT * cuts[1] else grown


def _matched(parts: Ints, wanted: Ints, weights: Floats, ranks: int) -> Ints:
    """A rank (ranks,) for each part, such that the most weight gets the rank that it wants."""
    from scipy.optimize import linear_sum_assignment

    gains = np.bincount(parts * ranks + wanted, weights, ranks**2).reshape(ranks, ranks)
    return linear_sum_assignment(gains, maximize=True)[1]
