"""Starting PETSc, and passing a user's options to one solver and no other."""

import itertools
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from ridgepde.errors import InputError, SolverError

KEY = ("solve", "petsc")
# PETSc keeps names in buffers of 512 bytes, and a longer one is an error at every later look-up.
_NAME = re.compile(r"[a-z][a-z0-9_]{0,199}")
_VALUE = re.compile(r"(-?[0-9.]|[A-Za-z])[A-Za-z0-9_.,+-]{0,199}")
_HYPRE_SMOOTHER = re.compile(r"([a-z0-9]{1,20}-)?SOR/Jacobi", re.IGNORECASE)  # any other slash would be a path's
_VIEWER = re.compile(r"(^|_)(view|monitor|converged_reason|converged_rate)(_|$)")
_numbers = itertools.count()


@cache
def petsc() -> Any:
    """The PETSc module. It sees none of our command line, and leaves signals to Python."""
    import petsc4py

    if "petsc4py.PETSc" not in sys.modules:
        petsc4py.init(["ridgepde", "-no_signal_handler"])
    from petsc4py import PETSc

    return PETSc


def is_complex() -> bool:
    return issubclass(petsc().ScalarType, np.complexfloating)


def cleaned(options: Mapping[str, object]) -> dict[str, str]:
    """The options as PETSc spells them. A problem file may hold them, so none may run code or name a file."""
    result = {}
    for given, value in options.items():
        name, text = str(given).strip().removeprefix("-").lower(), _text(value)
        if not _NAME.fullmatch(name):
            raise InputError(f"{given!r} is not the name of a PETSc option. Write them as in {{ksp_type: cg}}.", KEY)
        if name in result:
            raise InputError(f"The PETSc option {name!r} is given twice. Remove one.", KEY)
        if "python" in name or "python" in text.lower():
            raise InputError(f"The PETSc option '{name}: {text}' would run Python code. Use a built-in type.", KEY)
        if _VIEWER.search(name):
            if text not in ("true", "false"):
                raise InputError(f"The PETSc option {name!r} prints to stderr. Give it true, not {text!r}.", KEY)
            if text == "true":
                result[name] = "ascii:stderr"
        elif _VALUE.fullmatch(text) or ("hypre" in name and _HYPRE_SMOOTHER.fullmatch(text)):
            result[name] = text.lower() if name.endswith("_type") else text
        else:
            raise InputError(f"The PETSc option {name!r} takes a word, a number or a list, not {text!r}.", KEY)
    return result


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_text, value))
    if value is None or value is True or value == "":
        return "true"
    return "false" if value is False else str(value).strip()


class PrivateOptions:
    """Entries in PETSc's global database, under a prefix of their own, until `close`."""

    def __init__(self, defaults: Mapping[str, str], given: Mapping[str, str]) -> None:
        # It crashes on a matrix that is not marked Hermitian, and MUMPS refuses one that is.
        if "cholmod" in given.values() and is_complex():
            raise InputError("CHOLMOD cannot be used with a complex build of PETSc. Use mumps, or a real build.", KEY)
        self.prefix = f"ridgepde{next(_numbers)}_"
        self._database, self._given = petsc().Options(), given
        self._entries = {**defaults, **given}
        for name, value in self._entries.items():
            self._database.setValue(self.prefix + name, value)

    def unused(self) -> list[str]:
        return [name for name in self._given if not self._database.used(self.prefix + name)]

    def close(self) -> None:
        for name in self._entries:
            self._database.delValue(self.prefix + name)


@contextmanager
def explained(given: Mapping[str, str]) -> Iterator[None]:
    """Turn PETSc's errors into ours. Where the user gave options, they are the likely cause."""
    try:
        yield
    except petsc().Error as error:
        lines = [line.split("] ", 1)[-1].strip() for line in str(error).splitlines()[1:]]
        cause = " ".join(line.rstrip(".") + "." for line in lines if line and "() at " not in line) or str(error)
        if given:
            listed = ", ".join(f"{name}: {value}" for name, value in given.items())
            raise InputError(f"PETSc refused the options {{{listed}}}. {cause} Correct or remove them.", KEY) from None
        raise SolverError(f"PETSc failed. {cause}") from error


def check_options(given: Mapping[str, str]) -> None:
    """Raise InputError for the mistakes that show without a matrix, such as an unknown type."""
    options = PrivateOptions({}, given)
    ksp = petsc().KSP().create(petsc().COMM_SELF)
    try:
        with explained(given):
            ksp.setOptionsPrefix(options.prefix)
            ksp.setFromOptions()
    finally:
        ksp.destroy()
        options.close()
