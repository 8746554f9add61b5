"""How many cores to use, and keeping BLAS from using them on small matrices."""

import os
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from ridgepde.parallel.communicator import world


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
