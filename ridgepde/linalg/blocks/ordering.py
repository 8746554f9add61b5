"""The order in which blocks are eliminated, and the panels of the factor that it gives."""

from __future__ import annotations

from collections.abc import Iterable
from heapq import heapify, heappop, heappush, heapreplace
from itertools import chain

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spilu

from ridgepde.arrays import Floats, Ints

# The most columns in a panel of several blocks: enough for BLAS's full speed, and few enough to share out.
WIDEST = 256
# The share of a panel that may be zeros, since wide panels are faster.
PADDING = 0.04
# Work above the subtrees counts this much more, as workers wait for each other there.
WAITING = 1.3


class BlockOrder:
    """A panel is a run of block columns with the same rows below them. Each comes after those that update it.

    `members[pointers[p] : pointers[p + 1]]` are the block rows of panel p, in the new order: its own, from
    `firsts[p]`, and then the rest.
    """

    def __init__(self, pattern: Iterable[tuple[int, int]] | Ints, sizes: Ints) -> None:
        pairs = pattern if isinstance(pattern, np.ndarray) else np.fromiter(chain.from_iterable(pattern), np.int64)
        pairs = pairs.reshape(-1, 2)
        places = _minimum_degree(pairs, len(sizes))
        order = np.argsort(places)
        parents, below, heights = _elimination_tree(places[pairs], sizes[order].tolist())
        visits = _postorder(parents, heights)
        self.order = order[visits]
        self.places, renamed = np.argsort(self.order), np.argsort(visits)
        self.firsts = _panel_firsts(visits, parents, sizes[order].tolist(), heights)

        count, owns = len(self.firsts) - 1, np.diff(self.firsts)
        self.panel_of = np.repeat(np.arange(count), owns)
        rests = [below[visits[end - 1]] for end in self.firsts[1:].tolist()]
        lengths = np.array([len(rest) for rest in rests])
        keys = np.repeat(np.arange(count), lengths) * len(sizes) + renamed[np.concatenate(rests)]
        self.keys = np.sort(np.r_[keys, self.panel_of * len(sizes) + np.arange(len(sizes))])
        self.members, self.pointers = self.keys % len(sizes), np.r_[0, np.cumsum(owns + lengths)]
        # The first panel that each updates, or -1.
        self.parents = np.where(lengths, self.panel_of[self.members.take(self.pointers[:-1] + owns, mode="clip")], -1)

        widths, heights_in_all = self.shapes(sizes)
        self.entries = int(widths @ heights_in_all)
        self.flops = float(panel_flops(widths, heights_in_all).sum())

    def shapes(self, sizes: Ints) -> tuple[Ints, Ints]:
        """The columns and the rows of each panel, for blocks of these sizes."""
        ordered = sizes[self.order]
        return np.add.reduceat(ordered, self.firsts[:-1]), np.add.reduceat(ordered[self.members], self.pointers[:-1])

    def most_entries(self, sizes: Ints, ranks: int) -> int:
        """Those of one triangle that any rank would keep."""
        widths, heights = self.shapes(sizes)
        totals = np.bincount(1 + self.subtree_owners(panel_flops(widths, heights), ranks), widths * heights)
        return int(totals[0] + totals[1:].max())

    def subtree_sums(self, weights: Floats) -> Floats:
        sums = [*weights.tolist(), 0.0]
        for panel, parent in enumerate(self.parents.tolist()):
            sums[parent] += sums[panel]
        return np.array(sums[:-1])

    def subtree_owners(self, weights: Floats, workers: int) -> Ints:
        """The worker of each panel, or -1 for those above the subtrees (Geist and Ng, 1989)."""
        owners = np.zeros(len(weights), np.int64)
        if workers == 1:
            return owners
        sums, children = self.subtree_sums(weights).tolist(), _children(self.parents.tolist())
        roots, above = [(-sums[root], root) for root in children[-1]], 0.0
        heapify(roots)
        best = np.inf, dict[int, int]()
        while roots and above * (WAITING - 1) + weights.sum() < best[0] * workers:
            loads, dealt = [(0.0, worker) for worker in range(workers)], {}
            for weight, root in sorted(roots):
                dealt[root] = heapreplace(loads, (loads[0][0] - weight, loads[0][1]))[1]
            best = min(best, (max(loads)[0] + above * WAITING / workers, dealt), key=lambda pair: pair[0])
            heaviest = heappop(roots)[1]
            above += weights[heaviest]
            for child in children[heaviest]:
                heappush(roots, (-sums[child], child))
        for panel, parent in reversed(list(enumerate(self.parents.tolist()))):
            owners[panel] = best[1].get(panel, owners[parent] if parent >= 0 else -1)
        return owners


def panel_flops(widths: Ints, heights: Ints) -> Floats:
    """Those of Cholesky's method, with all the updates that each panel makes."""
    return (heights.astype(float) ** 3 - (heights - widths).astype(float) ** 3) / 3


def _minimum_degree(pairs: Ints, count: int) -> Ints:
    """The place of each block. SciPy gives SuperLU's order only with a factor, so this one drops all it can."""
    rows, columns = np.r_[pairs, np.arange(count).repeat(2).reshape(-1, 2)].T
    graph = sparse.csc_array((np.where(rows == columns, float(count), -1e-3), (rows, columns)), shape=(count, count))
    options = {"SymmetricMode": True}
    return spilu(graph, 0.5, 1, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).perm_c.astype(int)


def _elimination_tree(pairs: Ints, sizes: list[int]) -> tuple[list[int], list[Ints], list[int]]:
    """For each block column of the factor: its first block below the diagonal or -1, all of those, and their rows."""
    waiting: list[set[int]] = [set() for _ in sizes]
    for i, j in pairs[pairs[:, 0] > pairs[:, 1]].tolist():
        waiting[j].add(i)
    parents, below, heights = [], [], []
    for j in range(len(sizes)):
        rows, waiting[j] = waiting[j], set()
        parents.append(parent := min(rows, default=-1))
        below.append(np.fromiter(rows, np.int32, len(rows)))
        heights.append(sum(map(sizes.__getitem__, rows)))
        if rows:
            rows.remove(parent)
            fewer, waiting[parent] = sorted((rows, waiting[parent]), key=len)
            waiting[parent] |= fewer
    return parents, below, heights


def _children(parents: list[int]) -> list[list[int]]:
    """Of each node, and last the roots."""
    children: list[list[int]] = [[] for _ in range(len(parents) + 1)]
    for node, parent in enumerate(parents):
        children[parent].append(node)
    return children


def _postorder(parents: list[int], heights: list[int]) -> list[int]:
    """The tallest child comes just before its parent, whose panel it may then share."""
    children, visits = _children(parents), []
    waiting = children[-1]
    while waiting:
        visits.append(node := waiting.pop())
        waiting += sorted(children[node], key=heights.__getitem__)
    return visits[::-1]


def _panel_firsts(visits: list[int], parents: list[int], sizes: list[int], heights: list[int]) -> Ints:
    firsts, width, zeros, last = [], 0, 0, -1
    for place, node in enumerate(visits):
        zeros += width * (sizes[node] + heights[node] - heights[last])
        width += sizes[node]
        if not place or parents[last] != node or width > WIDEST or zeros > PADDING * width * (width + heights[node]):
            firsts.append(place)
            width, zeros = sizes[node], 0
        last = node
    return np.array([*firsts, len(visits)])
