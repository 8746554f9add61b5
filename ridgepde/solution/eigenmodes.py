"""Eigenvalues, and their modes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.parallel.communicator import world
from ridgepde.solution import storage
from ridgepde.solution.solution import Solution

SAVED = ("eigenvalues", "eigenvalue_errors", "time_order")


class Eigenmodes:
    """The modes, in the rising order of their `eigenvalues`. Each is a solution, and has the facts of the whole run."""

    def __init__(self, modes: Sequence[Solution], eigenvalues: Floats, errors: Floats, time_order: int) -> None:
        self._modes, self.eigenvalues, self.eigenvalue_errors, self.time_order = (
            tuple(modes),
            eigenvalues,
            errors,
            time_order,
        )
        first = modes[0]
        self.domain, self.converged, self.status, self.reason = (
            first.domain,
            first.converged,
            first.status,
            first.reason,
        )
        self.tolerance, self.error_estimate, self.warnings = first.tolerance, first.error_estimate, first.warnings
        self.unknowns, self.coefficients, self.patches = first.unknowns, first.coefficients, first.patches
        self.seconds, self.history, self.solver, self.formulation = (
            first.seconds,
            first.history,
            first.solver,
            first.formulation,
        )

    @property
    def frequencies(self) -> Floats | None:
        """√λ/2π, for an equation of the second order in time."""
        return np.sqrt(np.maximum(self.eigenvalues, 0)) / (2 * np.pi) if self.time_order == 2 else None

    def __len__(self) -> int:
        return len(self._modes)

    def __getitem__(self, number: int) -> Solution:
        return self._modes[number]

    def __iter__(self) -> Iterator[Solution]:
        return iter(self._modes)

    def save(self, path: str | PathLike[str]) -> None:
        if world().is_root:
            states = [mode.saved() for mode in self._modes]
            labels = {name: np.asarray(getattr(self, name)).tolist() for name in SAVED}
            storage.write(path, replace(states[0], problem=None, states=states, labels=labels))
