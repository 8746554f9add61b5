"""The panels of a factor, and their shares among workers."""

from __future__ import annotations

from heapq import heapify, heappop, heappush, heapreplace

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.linalg.blocks.elimination import Elimination, Pattern, children_of, panel_flops
from ridgepde.mesh.rows import spread

# The most columns in a panel of several blocks: enough for BLAS's full speed, and few enough to share out.
WIDEST = 192
# The share of a panel that may be zeros, since wide panels are faster.
PADDING = 0.04
# Work above the subtrees counts this much more, as workers wait for each other there.
WAITING = 1.3


class BlockOrder:
    """A panel is a run of block columns with the same rows below them. Each comes after those that update it.

    `members[pointers[p] : pointers[p + 1]]` are the block rows of panel p, in the new order: its own, from
    `firsts[p]`, and then the rest.
    """

    def __init__(self, pattern: Pattern | Elimination, sizes: Ints) -> None:
        tree = pattern if isinstance(pattern, Elimination) else Elimination(pattern, len(sizes))
        self.order, self.places = tree.order, np.argsort(tree.order)
        self.firsts = _panel_firsts(tree.parents.tolist(), sizes[tree.order].tolist(), tree.heights(sizes).tolist())
        count, owns, lasts = len(self.firsts) - 1, np.diff(self.firsts), self.firsts[1:] - 1
        self.panel_of, lengths = np.repeat(np.arange(count), owns), np.diff(tree.pointers)[lasts]
        keys = np.repeat(np.arange(count), lengths) * len(sizes) + tree.below[spread(tree.pointers[lasts], lengths)]
        self.keys = np.sort(np.r_[keys, self.panel_of * len(sizes) + np.arange(len(sizes))])
        self.members, self.pointers = self.keys % len(sizes), np.r_[0, np.cumsum(owns + lengths)]
        # The first panel that each updates, or -1.
        self.parents = np.append(self.panel_of, -1)[tree.parents[lasts]]
        self.entries = int(np.dot(*self.shapes(sizes)))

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
        sums, children = self.subtree_sums(weights).tolist(), children_of(self.parents.tolist())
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


def _panel_firsts(parents: list[int], sizes: list[int], heights: list[int]) -> Ints:
    firsts, width, zeros = [], 0, 0
    for j, (size, height) in enumerate(zip(sizes, heights, strict=True)):
        zeros += width * (size + height - heights[j - 1])
        width += size
        if parents[j - 1] != j or width > WIDEST or zeros > PADDING * width * (width + height):
            firsts.append(j)
            width, zeros = size, 0
    return np.array([*firsts, len(sizes)])
