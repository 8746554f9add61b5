"""All that the commands print. Users' text stays text, and under MPI only the root speaks."""

from __future__ import annotations

import io
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, Protocol

from ridgepde.errors import InputError
from ridgepde.parallel.communicator import Communicator, alone, world

ROOT_GRACE_SECONDS = 5  # a rank that fails leaves the root this long to report the same failure


class Status(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    TOLERANCE_MISSED = 3
    INTERRUPTED = 130
    PIPE_CLOSED = 141
    TERMINATED = 143


class Teller(Protocol):
    def __call__(self, line: str, is_passing: bool = False) -> None:
        """A passing line stands beside the spinner, until the next one."""


def _communicator() -> Communicator:
    try:
        return world()
    except InputError:  # under mpiexec without mpi4py, which is then the message to print
        return alone()


def prepare() -> None:
    """Let a terminal that lacks a name's characters show escapes instead of stopping the run."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _plain(text: object) -> str:
    from ridgepde.problem_file.messages import printable

    return "\n".join(map(printable, str(text).split("\n")))


def say(text: str = "") -> None:
    if _communicator().is_root:
        print(_plain(text))


def say_json(result: Any) -> None:
    say(json.dumps(result, indent=2, allow_nan=False))


def warn(text: object) -> None:
    if _communicator().is_root:
        print(f"warning: {_plain(text)}", file=sys.stderr)


def note(texts: Iterable[str]) -> None:
    for text in texts if _communicator().is_root else ():
        print(f"note: {_plain(text)}", file=sys.stderr)


def missed(run: dict[str, Any]) -> bool:
    """Whether a result failed, or fell short of a tolerance that was asked for."""
    return "error" in run or (run.get("tolerance") is not None and not run["converged"])


def fail(status: Status, message: object) -> int:
    """Report a failure. Under MPI it ends every rank, as the others may be waiting for this one."""
    communicator = _communicator()
    if not communicator.is_root:
        time.sleep(ROOT_GRACE_SECONDS)
    print(f"error: {_plain(message)}", file=sys.stderr, flush=True)
    if communicator.size > 1:
        communicator.abort(int(status))
    return int(status)


def say_table(header: Sequence[str] | None, rows: Iterable[Sequence[object]], numbers_from: int | None = None) -> None:
    """Aligned columns, those from `numbers_from` on to the right. Nothing is wrapped or cut."""
    from rich.cells import cell_len

    from ridgepde.problem_file.messages import printable

    lines = [[printable(cell) for cell in row] for row in ([header] if header else []) + list(rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [
            gap + cell if numbers_from is not None and column >= numbers_from else cell + gap
            for column, (cell, gap) in enumerate(zip(line, gaps, strict=True))
        ]
        say(("  " + "  ".join(cells)).rstrip())


def number(value: Any, form: str = ".6g") -> str:
    """A number or a list of them, with a dash for one that does not exist."""
    if isinstance(value, list):
        return f"[{', '.join(number(item, form) for item in value)}]"
    if isinstance(value, dict):
        return format(complex(value["real"], value["imag"]), form)
    return "-" if value is None else format(value, form)


@contextmanager
def working(activity: str) -> Iterator[Teller]:
    """Yield a function that shows a line of progress on a terminal, above a spinner.

    Meanwhile whatever libraries write to stdout, such as PETSc's monitors, goes to stderr.
    """
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        if sys.stderr.isatty() and _communicator().is_root:
            from rich.console import Console
            from rich.text import Text

            console = Console(stderr=True, markup=False, emoji=False, highlight=False)
            with console.status(activity, refresh_per_second=4) as status:

                def tell(line: str, is_passing: bool = False) -> None:
                    if is_passing:
                        status.update(Text(_plain(line), no_wrap=True))
                    else:
                        console.print(_plain(line), style="dim", soft_wrap=True)

                yield tell
        else:
            yield lambda line, is_passing=False: None
    finally:
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.close(stdout)
