"""The processes that solve a problem together: one, or the ranks that mpiexec started."""

from __future__ import annotations

import os
import pickle
import signal
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from types import TracebackType
from typing import Any, NoReturn, TypeVar

from ridgepde.errors import InputError

T = TypeVar("T")

# Where MPICH and Intel MPI, Open MPI, and srun state the number of ranks.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_LAUNCHER_PREFIXES = ("PMI_", "PMIX_", "OMPI_", "HYDRA_", "HYDI_", "MPI_LOCAL", "SLURM_STEP_")
# A launcher that has not read a rank's last words after this long is taken to be stuck.
DELIVERY_SECONDS = 10.0


@dataclass(frozen=True)
class Communicator:
    """Every method but `abort` is collective: all ranks call it, in the same order."""

    rank: int = 0
    size: int = 1
    comm: Any = None  # an mpi4py communicator; None for a single process

    @property
    def is_root(self) -> bool:
        return self.rank == 0

    def gather(self, item: T) -> list[T]:
        """Every rank's item, in the order of the ranks, on every rank."""
        return [item] if self.comm is None else _unlimited(self.comm).allgather(item)

    def exchange(self, items: Sequence[T]) -> list[T]:
        """Send items[r] to rank r, and return what each rank sent here."""
        return list(items) if self.comm is None else _unlimited(self.comm).alltoall(items)

    def add_up(self, array: Any, root: int | None = None) -> None:
        """Replace a contiguous array by its sum over the ranks: on all of them, or only on the `root`."""
        if self.comm is not None:
            from mpi4py import MPI

            if root is None:
                self.comm.Allreduce(MPI.IN_PLACE, array)
            else:
                self.comm.Reduce(*((MPI.IN_PLACE, array) if root == self.rank else (array, None)), root=root)

    def broadcast(self, array: Any, root: int) -> None:
        """Replace a contiguous array by the root's."""
        if self.comm is not None:
            self.comm.Bcast(array, root)

    def abort(self, status: int) -> NoReturn:
        """End all ranks with this exit status, wherever they are waiting."""
        if self.comm is not None:
            from mpi4py import MPI

            _deliver_output()
            MPI.COMM_WORLD.Abort(status)  # on any other communicator, MPICH may spare a rank that is outside MPI
        raise SystemExit(status)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Around work with no collective call in it: if any rank raises, all raise the lowest such rank's error."""
        if self.comm is None:
            yield
            return
        failure: BaseException | None = None
        try:
            yield
        except BaseException as error:
            failure = error
        for rank, packed in enumerate(self.gather(None if failure is None else _packed(failure))):
            if packed is not None:
                raise failure if failure is not None and rank == self.rank else pickle.loads(packed)


def _deliver_output() -> None:
    """Wait until the launcher has read what this rank wrote. Once a rank aborts, it drops the rest."""
    import fcntl
    import termios

    sys.stdout.flush()
    sys.stderr.flush()
    pipes = [number for number in (1, 2) if stat.S_ISFIFO(os.fstat(number).st_mode)]
    deadline = time.monotonic() + DELIVERY_SECONDS
    while time.monotonic() < deadline and any(any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))) for pipe in pipes):
        time.sleep(0.01)


def _unlimited(comm: Any) -> Any:
    """The same communicator, able to carry objects above 2 GB."""
    from mpi4py.util import pkl5

    return pkl5.Intracomm(comm)


def _packed(error: BaseException) -> bytes:
    try:
        packed = pickle.dumps(error)
        pickle.loads(packed)
    except Exception:  # a local class, or a constructor that does not take its own args
        packed = pickle.dumps(RuntimeError(f"{type(error).__name__}: {error}"))
    return packed


def alone() -> Communicator:
    return Communicator()


def _launched() -> int:
    return next((int(os.environ[name]) for name in _SIZE_VARIABLES if name in os.environ), 1)


@cache
def stop_all_on_error() -> None:
    """Under a launcher, make an uncaught exception end every rank. This is not collective, and loads no MPI."""
    if _launched() == 1:
        return
    report = sys.excepthook

    def report_and_abort(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        report(kind, error, traceback)
        _deliver_output()
        mpi = sys.modules.get("mpi4py.MPI")
        if mpi is not None and mpi.Is_initialized():
            mpi.COMM_WORLD.Abort(1)
        # After a plain exit MPICH would leave the others waiting for this rank to start MPI.
        signal.raise_signal(signal.SIGTERM)

    sys.excepthook = report_and_abort


@cache
def world() -> Communicator:
    """All the ranks of this run. The first call is collective. MPI is loaded only if a launcher started several."""
    if _launched() == 1:
        return alone()
    stop_all_on_error()
    try:
        from mpi4py import MPI
    except ImportError:
        raise InputError(
            f"This run has {_launched()} MPI ranks, but mpi4py is not installed. "
            "Install mpi4py and petsc4py from conda-forge, or run without mpiexec."
        ) from None
    comm = MPI.COMM_WORLD.Dup()  # keeps our messages apart from the script's own
    return Communicator(comm.rank, comm.size, comm) if comm.size > 1 else alone()


def serial_environment() -> dict[str, str]:
    """Environment variables for a child process that must not take itself for one of the ranks."""
    return {name: value for name, value in os.environ.items() if not name.startswith(_LAUNCHER_PREFIXES)}
