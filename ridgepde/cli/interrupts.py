"""Ctrl-C and SIGTERM during a run in time, which keeps the times that it has reached."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ridgepde.cli.terminal import Status
from ridgepde.parallel.communicator import world


class Termination(KeyboardInterrupt):
    """SIGTERM, as `timeout` and batch systems send it."""


def status_of(interruption: KeyboardInterrupt) -> Status:
    return Status.TERMINATED if isinstance(interruption, Termination) else Status.INTERRUPTED


@contextmanager
def interruptible() -> Iterator[Callable[[], None]]:
    """Make both signals raise KeyboardInterrupt. Yield a collective function to call between steps.

    Under MPI only that function raises for the first signal, since a rank that left alone would strand the others.
    """
    communicator, received = world(), list[type[KeyboardInterrupt]]()

    def handle(number: int, _: object) -> None:
        received.append(Termination if number == signal.SIGTERM else KeyboardInterrupt)
        if communicator.size == 1 or len(received) > 1:
            raise received[-1]

    def check() -> None:
        if kinds := [kind for each in communicator.gather(received) for kind in each]:
            raise kinds[0]

    # Only the main thread may handle signals, and one that the caller ignores stays ignored.
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {n: signal.signal(n, handle) for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)}
    try:
        yield check
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
