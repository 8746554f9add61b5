"""The order in which blocks are eliminated, and the fill that it gives. Neither depends on the blocks' sizes."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spilu

from ridgepde.arrays import Floats, Ints
from ridgepde.linalg.petsc_options import petsc

Pattern = Iterable[tuple[int, int]] | Ints


class Elimination:
    """`order` lists the blocks, each after its subtree. All else counts blocks in that order.

    Block column j of the factor has the rows `below[pointers[j] : pointers[j + 1]]`, of which the least is its parent.
    """

    def __init__(self, pattern: Pattern, count: int, places: Ints | None = None) -> None:
        """Without the `places` of the blocks, they go by minimum degree."""
        pairs = pattern if isinstance(pattern, np.ndarray) else np.fromiter(chain.from_iterable(pattern), np.int64)
        pairs = pairs.reshape(-1, 2)
        places = _minimum_degree(pairs, count) if places is None else places
        parents, below = _fill(places[pairs], count)
        visits = _postorder(parents, [len(rows) for rows in below])
        renamed = np.append(np.argsort(visits), -1)
        self.order, self.parents = np.argsort(places)[visits], renamed[parents][visits]
        self.below = renamed[np.concatenate([below[node] for node in visits])]
        self.pointers = np.cumsum([0, *(len(below[node]) for node in visits)])

    def heights(self, sizes: Ints) -> Ints:
        """The rows below each diagonal block."""
        return np.diff(np.append(0, np.cumsum(sizes[self.order][self.below]))[self.pointers])

    def cost(self, sizes: Ints) -> tuple[float, float]:
        """The entries and the flops of a Cholesky factor."""
        widths = sizes[self.order]
        heights = widths + self.heights(sizes)
        return float(widths @ heights), float(panel_flops(widths, heights).sum())


def panel_flops(widths: Ints, heights: Ints) -> Floats:
    """Those of Cholesky's method, with all the updates that each panel makes."""
    return (heights.astype(float) ** 3 - (heights - widths).astype(float) ** 3) / 3


def dissection(pairs: Ints, count: int) -> Ints | None:
    """The place of each block by METIS's nested dissection, if PETSc has that. It wins on large and bulky parts."""
    if not petsc().Sys.hasExternalPackage("metis"):
        return None
    graph, index = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count)), petsc().IntType
    rows = graph.indptr.astype(index), graph.indices.astype(index), graph.data.astype(petsc().ScalarType)
    matrix = petsc().Mat().createAIJ(graph.shape, csr=rows, comm=petsc().COMM_SELF)
    orders = matrix.getOrdering("metisnd")
    places = np.argsort(orders[0].getIndices())
    for item in matrix, *orders:
        item.destroy()
    return places


def children_of(parents: list[int]) -> list[list[int]]:
    """Those of each node, and last the roots."""
    children: list[list[int]] = [[] for _ in range(len(parents) + 1)]
    for node, parent in enumerate(parents):
        children[parent].append(node)
    return children


def _minimum_degree(pairs: Ints, count: int) -> Ints:
    """The place of each block. SciPy gives SuperLU's order only with a factor, so this one drops all it can."""
    rows, columns = np.r_[pairs, np.arange(count).repeat(2).reshape(-1, 2)].T
    graph = sparse.csc_array((np.where(rows == columns, float(count), -1e-3), (rows, columns)), shape=(count, count))
    options = {"SymmetricMode": True}
    return spilu(graph, 0.5, 1, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).perm_c.astype(int)


def _fill(pairs: Ints, count: int) -> tuple[list[int], list[Ints]]:
    """For each block column of the factor: its first block below the diagonal or -1, and all of those."""
    waiting: list[set[int]] = [set() for _ in range(count)]
    for j, i in np.sort(pairs[pairs[:, 0] != pairs[:, 1]]).tolist():
        waiting[j].add(i)
    parents, below = [], []
    for j in range(count):
        rows, waiting[j] = waiting[j], set()
        parents.append(parent := min(rows, default=-1))
        below.append(np.fromiter(rows, np.int32, len(rows)))
        if rows:
            rows.remove(parent)
            fewer, waiting[parent] = sorted((rows, waiting[parent]), key=len)
            waiting[parent] |= fewer
    return parents, below


def _postorder(parents: list[int], heights: list[int]) -> list[int]:
    """The tallest child comes just before its parent, whose panel it may then share."""
    children, visits = children_of(parents), []
    waiting = children[-1]
    while waiting:
        visits.append(node := waiting.pop())
        waiting += sorted(children[node], key=heights.__getitem__)
    return visits[::-1]
