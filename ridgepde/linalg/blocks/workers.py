"""Sharing compiled work among the ranks of a run, or else among threads."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property
from typing import Any

from ridgepde.parallel.communicator import Communicator, alone
from ridgepde.parallel.threads import cores, serial_blas


class Workers:
    """Work that is not `is_worthwhile` is done whole, by every rank."""

    def __init__(self, communicator: Communicator | None, is_worthwhile: bool) -> None:
        self.communicator = communicator if communicator is not None and is_worthwhile else alone()
        self.are_ranks = self.communicator.size > 1
        self.count = self.communicator.size if self.are_ranks else cores() if is_worthwhile else 1

    def run(self, job: Callable[[int], Any]) -> None:
        """Call it with the number of each worker of this process, side by side."""
        if self.are_ranks or self.count == 1:
            job(self.communicator.rank)
            return
        with serial_blas():
            others = [self._pool.submit(job, number) for number in range(1, self.count)]
            try:
                job(0)
            finally:
                wait(others)
        for other in others:
            other.result()

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        # With OpenMP, each thread has a limit of its own.
        return ThreadPoolExecutor(self.count - 1, initializer=serial_blas)
