"""Processes that each solve one run of a study at a time.

They start as `python -m`, and not through multiprocessing, which would import the user's script again.
"""

from __future__ import annotations

import hashlib
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from ridgepde import __version__
from ridgepde.drivers.load_cases import load_cases
from ridgepde.errors import InputError, SolverError
from ridgepde.parallel.communicator import serial_environment
from ridgepde.problem_file import ProblemFile
from ridgepde.problem_file.results import collected_warnings, result_of
from ridgepde.studies.tables import write_json

_DOMAINS: dict[str, Any] = {}


class Job(NamedTuple):
    path: Path
    overrides: dict[str, Any]
    journal: Path  # the folder of finished runs


class Worker:
    def __init__(self, threads: int) -> None:
        self._threads, self._is_stopped = str(threads), False
        self._child: subprocess.Popen[bytes] | None = None

    def run(self, job: Job) -> dict[str, Any] | Exception:
        """The keys of `solve`, or why there are none. A crash costs only this run."""
        if self._child is None:
            limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), self._threads)
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", "from ridgepde.studies.worker import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**serial_environment(), **limits, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
        child = self._child
        assert child.stdin and child.stdout
        if self._is_stopped:
            child.kill()
        try:
            pickle.dump(job, child.stdin)
            child.stdin.flush()
            return pickle.load(child.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            self.close()
            return SolverError(f"its process ended with status {child.returncode}, perhaps for want of memory.")

    def stop(self) -> None:
        """End the current run. Unlike the other methods, this may be called from any thread."""
        self._is_stopped = True
        if child := self._child:
            child.kill()

    def close(self) -> None:
        if child := self._child:
            self._child = None
            child.kill()
            with suppress(BrokenPipeError), child:
                pass  # leaving the block closes the pipes and reaps the process


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends us
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    jobs: SimpleQueue[Job] = SimpleQueue()
    threading.Thread(target=_listen, args=(jobs,), daemon=True).start()
    with load_cases():
        while True:
            answer = _answer(jobs.get())
            with suppress(BrokenPipeError):  # the parent is gone, which `_listen` sees too
                answers.write(pickle.dumps(answer))
                answers.flush()


def _answer(job: Job) -> dict[str, Any] | Exception:
    try:
        return _solved(job)
    except InputError as error:
        return InputError(str(error), error.key)
    except Exception as error:
        return SolverError(str(error) if isinstance(error, SolverError) else f"{type(error).__name__}: {error}")


def _listen(jobs: SimpleQueue[Job]) -> None:
    """Pass on the parent's jobs. Its pipe closes however it dies, and then this process ends, even in a run."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    except (EOFError, pickle.UnpicklingError):
        os._exit(0)
    except Exception:  # a setting of a class that only the user's script has
        traceback.print_exc()
        os._exit(1)


def _solved(job: Job) -> dict[str, Any]:
    start = time.perf_counter()
    with collected_warnings() as doubts:
        file = ProblemFile(job.path, job.overrides)
    parsing = time.perf_counter() - start
    _warm_up()
    start = time.perf_counter() - parsing
    with collected_warnings() as warned, file.explaining():
        problem = _problem(file)
        reading = time.perf_counter() - start
        record = job.journal / f"{_fingerprint(file.settings, problem)}.json"
        with suppress(OSError, ValueError):
            return json.loads(record.read_bytes()) | {"resumed": True}
        start = time.perf_counter()
        solution = problem.solve()
    with file.explaining():
        result = result_of(problem, solution, reading + time.perf_counter() - start, [*doubts, *warned])
    write_json(record, result)
    return result | {"resumed": False}


def _problem(file: ProblemFile) -> Any:
    """The last run's mesh is read only once. A CAD file's depends on the tolerance."""
    given = file.settings["domain"]
    if "mesh" not in given and "cad" not in given:
        return file.problem()
    key = repr((file.path, given, "cad" in given and file.settings.get("solve", {}).get("tolerance")))
    known = _DOMAINS.get(key)
    _DOMAINS.clear()
    problem = file.problem(known)
    _DOMAINS[key] = problem.domain
    return problem


@cache
def _warm_up() -> None:
    """A tiny solve loads the libraries, which `seconds` leaves out."""
    from ridgepde.mesh.domain import Domain
    from ridgepde.problems.conditions.dirichlet import Dirichlet
    from ridgepde.problems.equations.poisson import Poisson

    Poisson(Domain.box([0, 0], [1, 1]), source="x", boundary=[Dirichlet(0)]).solve(tolerance=1e-2)


def _fingerprint(settings: Any, problem: Any) -> str:
    """Of all that a result depends on. The mesh counts as it was read, since a format may span several files."""
    domain = problem.domain
    mesh, groups = domain.mesh, (*domain.regions, *domain.boundaries, *domain.point_groups)
    pins = [group.points for group in domain.point_groups]
    names = [(group.label, group.number, len(group.members)) for group in groups]
    digest = hashlib.sha256(repr((__version__, settings, len(domain.regions), names)).encode())
    bends = [mesh.map_rows, mesh.geometry_map.monomials] if mesh.geometry_map else []
    for array in (mesh.points, mesh.cells, *bends, *pins, *(group.members for group in groups)):
        digest.update(array.tobytes())
    for piece in (piece for known in problem._coupling.known for piece in known.function.pieces):
        digest.update(piece.function.coefficients.tobytes() + piece.simplices.tobytes())
    return digest.hexdigest()[:32]
