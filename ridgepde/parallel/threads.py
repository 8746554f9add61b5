"""How many cores to use, running work on them, and keeping BLAS from using them on small matrices."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

from ridgepde.parallel.communicator import world

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    """The cores that this process may fill: one under MPI, and no more than OMP_NUM_THREADS."""
    if world().size > 1:
        return 1
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return max(1, min(usable, int(asked))) if asked.isdecimal() else usable


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (its wheel has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def blas_threads(count: int) -> AbstractContextManager[Any]:
    """Within the block, BLAS uses `count` threads."""
    return _controller().limit(limits=count)


def serial_blas() -> AbstractContextManager[Any]:
    """Within the block, BLAS uses one thread."""
    return blas_threads(1)


def on_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """The results in order. The calling thread draws the items, a few ahead of them. Use it within `serial_blas`."""
    if (count := cores()) < 2:
        yield from map(function, items)
        return
    # With OpenMP the limit on BLAS is each thread's own, and so is NumPy's handling of errors.
    pool, pending = ThreadPoolExecutor(count, initializer=serial_blas), deque[Future[R]]()
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, function, item))
            while pending and (pending[0].done() or len(pending) > 8 * count):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
