"""Equal rows in arrays of vertex numbers."""

import numpy as np

from ridgepde.arrays import Ints


def row_keys(rows: Ints) -> Ints:
    """One integer per row (n, k) of natural numbers, which orders the rows lexicographically."""
    keys, base = rows[:, 0].astype(np.int64), int(rows.max(initial=0)) + 1
    for column in rows.T[1:]:
        if (int(keys.max(initial=0)) + 1) * base >= 2**63:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * base + column
    return keys


def find_rows(table: Ints, rows: Ints) -> Ints:
    """The index in `table` of each of `rows`, or -1."""
    if not len(table):
        return np.full(len(rows), -1)
    known, wanted = np.split(row_keys(np.concatenate([table, rows])), [len(table)])
    order = np.argsort(known, kind="stable")
    places = order[np.minimum(np.searchsorted(known, wanted, sorter=order), len(known) - 1)]
    return np.where(known[places] == wanted, places, -1)


def spread(starts: Ints, counts: Ints) -> Ints:
    """The ranges of `counts[i]` integers from `starts[i]`, joined."""
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
