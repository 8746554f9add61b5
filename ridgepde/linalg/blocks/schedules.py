"""The steps of a factorisation, shared among threads or among ranks.

Steps are lines (target, source, first, end), by target and then source, and `take` returns whether they succeeded.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from queue import SimpleQueue
from threading import Event

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.linalg.blocks.ordering import BlockOrder
from ridgepde.linalg.blocks.panels import MATRIX
from ridgepde.linalg.blocks.workers import Workers
from ridgepde.parallel.communicator import Communicator

Take = Callable[[Ints], bool]

# A subtree is one task if it has at most this share of a thread's work.
TASK_SHARE = 1 / 8


def on_threads(
    steps: Ints, new_take: Callable[[], Take], ordering: BlockOrder, flops: Floats, workers: Workers
) -> bool:
    """Small subtrees first, then each panel above them, which waits for its sources in turn.

    Every panel gets its updates in one order, so the factor is the same to the bit on any number of threads.
    """
    sums = ordering.subtree_sums(flops)
    is_above = sums > TASK_SHARE * flops.sum() / workers.count
    lasts = np.flatnonzero(is_above | (ordering.parents < 0) | is_above[ordering.parents])
    ends: Ints = np.searchsorted(steps[:, 0], np.append(0, lasts + 1))
    done = [Event() for _ in lasts]
    waiting, failure = SimpleQueue[int | None](), Event()
    for task in [*np.argsort(np.where(is_above[lasts], lasts, -sums[lasts])).tolist(), *[None] * workers.count]:
        waiting.put(task)

    def run(task: int, take: Take) -> bool:
        own, start = steps[ends[task] : ends[task + 1]], 0
        if is_above[lasts[task]]:
            for step, source in enumerate(np.searchsorted(lasts, own[1:-1, 1]).tolist(), 1):
                if not done[source].is_set():
                    if failure.is_set() or not take(own[start:step]):
                        return False
                    start = step
                    done[source].wait()
        return not failure.is_set() and take(own[start:])

    def work(_: int) -> None:
        task: int | None = -1
        try:
            take = new_take()
            while (task := waiting.get()) is not None and run(task, take):
                done[task].set()
        finally:
            if task is not None:  # nobody may wait for it any longer
                failure.set()
                for event in done:
                    event.set()

    workers.run(work)
    return not failure.is_set()


def on_ranks(steps: Ints, take: Take, owners: Ints, above: Sequence[Floats], communicator: Communicator) -> bool:
    """Each rank factorises its own subtrees. The panels `above` them are dealt in turn, and sent to all."""
    rank, shared = communicator.rank, np.flatnonzero(owners < 0)
    dealers = np.full(len(owners), -1)
    dealers[shared] = np.arange(len(shared)) % communicator.size
    steps = steps.copy()
    targets, sources = steps[:, 0], steps[:, 1]
    is_filling = sources == MATRIX
    # Only its dealer puts the matrix into a shared panel, and the others start from zero.
    steps[is_filling & (dealers[targets] >= 0) & (dealers[targets] != rank), 2:] = 0
    is_sound = take(steps[np.where(is_filling, np.isin(owners[targets], (rank, -1)), owners[sources] == rank)])
    if not all(communicator.gather(is_sound)):
        return False
    for panel, values in zip(shared, above, strict=True):
        communicator.add_up(values, dealers[panel])
    mine = steps[~is_filling & (owners[sources] < 0) & (dealers[targets] == rank)]
    for (before, panel), values in zip(pairwise([-1, *shared]), above, strict=True):
        is_due = np.where(mine[:, 0] == mine[:, 1], mine[:, 1] == panel, mine[:, 1] == before)
        is_sound &= take(mine[is_due])
        communicator.broadcast(values, dealers[panel])
    return all(communicator.gather(is_sound))
