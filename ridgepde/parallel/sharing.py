"""Sharing independent batches of work among threads, or among ranks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from ridgepde.parallel.communicator import Communicator
from ridgepde.parallel.threads import on_threads

T = TypeVar("T")
R = TypeVar("R")


def batches_of(items: Iterable[T], shape: Callable[[T], Hashable], size: Callable[[T], int]) -> list[list[T]]:
    """Each has items of one shape, and at most as many as `size` says of its first."""
    groups = defaultdict(list)
    for item in items:
        groups[shape(item)].append(item)
    sizes = [max(1, size(group[0])) for group in groups.values()]
    return [
        own[k : k + most] for own, most in zip(groups.values(), sizes, strict=True) for k in range(0, len(own), most)
    ]


def shared(function: Callable[[T], R], batches: Sequence[T], communicator: Communicator, is_threaded: bool) -> list[R]:
    """The results for all batches, in order, on every rank. Collective.

    Threads help only where NumPy and compiled loops do most of the work, and must not meet a user's own functions.
    """
    if communicator.size == 1:
        return list(on_threads(function, batches) if is_threaded and len(batches) > 1 else map(function, batches))
    with communicator.together():
        mine = list(map(function, batches[communicator.rank :: communicator.size]))
    # Its own come back as they are, and not as copies.
    parts = communicator.exchange([[] if rank == communicator.rank else mine for rank in range(communicator.size)])
    parts[communicator.rank] = mine
    return [parts[k % communicator.size][k // communicator.size] for k in range(len(batches))]
