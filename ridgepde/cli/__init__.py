"""The command line: arguments, progress, exit status."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from ridgepde.cli import terminal
from ridgepde.cli.arguments import parser
from ridgepde.cli.interrupts import status_of
from ridgepde.cli.terminal import Status
from ridgepde.errors import InputError, SolverError


def main(words: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    terminal.prepare()
    arguments = parser().parse_args(words)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: terminal.warn(message)
            # Each command is a module that is imported only now, so that --help and --version answer at once.
            status = import_module(f"ridgepde.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
        return int(status)
    except InputError as error:
        return terminal.fail(Status.BAD_INPUT, error)
    except SolverError as error:
        return terminal.fail(Status.FAILED, error)
    except MemoryError:
        return terminal.fail(Status.FAILED, "out of memory. Ask for a looser tolerance, or lower solve.max_unknowns.")
    except KeyboardInterrupt as interruption:
        return terminal.fail(status_of(interruption), "interrupted.")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it once more on leaving
        return int(Status.PIPE_CLOSED)
    except OSError as error:
        return terminal.fail(Status.FAILED, error)
