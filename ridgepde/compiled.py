"""Compiled loops, each for one signature, so that it compiles once after an installation and never again."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

_NUMBERS = {"f": types.float64, "i": types.int64, "b": types.boolean}
NOTICE = "ridgepde is compiling its loops. That happens once after an installation, and takes up to half a minute."


def kernel(signature: str, *, fastmath: bool = False, nogil: bool = False) -> Callable[[F], F]:
    """Compile a function. It may call only those in its own file, which its cache follows.

    `signature` has a word for each argument: f, i or b for its numbers, and for an array its dimensions, as in "f2".
    With a capital, the array is contiguous and may be written.
    Give `nogil` only to one that runs long: handing the GIL to another thread and back takes tens of microseconds.
    """

    def kind(word: str) -> Any:
        number = _NUMBERS[word[0].lower()]
        if len(word) == 1:
            return number
        return types.Array(number, int(word[1]), "C" if word[0].isupper() else "A", readonly=word[0].islower())

    options: Any = {"nogil": nogil, "fastmath": fastmath, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(Any, njit(tuple(map(kind, signature.split())), cache=True, **options))


class _Announcer(event.Listener):
    """Numba compiles only what it does not find in its cache."""

    has_spoken = False

    def on_start(self, started: Any) -> None:
        if not self.has_spoken and started.data["dispatcher"].py_func.__module__.startswith("ridgepde."):
            self.has_spoken = True
            logging.getLogger("ridgepde").warning(NOTICE)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
