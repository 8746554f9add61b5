"""Eigenvalues, and their modes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.parallel.communicator import world
from ridgepde.parallel.threads import serial_blas
from ridgepde.plotting import vtu
from ridgepde.plotting.bars import with_bar
from ridgepde.plotting.field import SampledField, SampledModes
from ridgepde.solution import storage
from ridgepde.solution.solution import Solution

SAVED = ("eigenvalues", "eigenvalue_errors", "error_estimate", "time_order")


class Eigenmodes:
    """The modes, in the rising order of their `eigenvalues`.

    Each is a solution with the facts of the whole run, but for its `error_estimate`, which is that of its own shape.
    """

    def __init__(
        self, modes: Sequence[Solution], eigenvalues: Floats, errors: Floats, error_estimate: float, time_order: int
    ) -> None:
        self._modes, self.eigenvalues, self.eigenvalue_errors = tuple(modes), eigenvalues, errors
        self.error_estimate, self.time_order, first = float(error_estimate), time_order, modes[0]
        self.converged, self.status, self.reason = first.converged, first.status, first.reason
        self.domain, self.tolerance, self.warnings = first.domain, first.tolerance, first.warnings
        self.unknowns, self.coefficients, self.patches = first.unknowns, first.coefficients, first.patches
        self.seconds, self.history = first.seconds, first.history
        self.solver, self.formulation = first.solver, first.formulation

    def __repr__(self) -> str:
        state = "" if self.converged else ", not converged"
        ends = f"from {self.eigenvalues[0]:.6g} to {self.eigenvalues[-1]:.6g}"
        return f"<Eigenmodes with {len(self)} eigenvalues {ends}, error estimate {self.error_estimate:.1e}{state}>"

    @property
    def frequencies(self) -> Floats | None:
        """√λ/2π, for an equation of the second order in time."""
        return np.sqrt(np.maximum(self.eigenvalues, 0)) / (2 * np.pi) if self.time_order == 2 else None

    @property
    def frequency_errors(self) -> Floats | None:
        """The bars of the eigenvalues, carried to the frequencies."""
        if (frequencies := self.frequencies) is None:
            return None
        ends = self.eigenvalues + np.outer([-1, 1], self.eigenvalue_errors)
        return np.abs(np.sqrt(np.maximum(ends, 0)) / (2 * np.pi) - frequencies).max(axis=0)

    def __len__(self) -> int:
        return len(self._modes)

    def __getitem__(self, number: int) -> Solution:
        return self._modes[number]

    def __iter__(self) -> Iterator[Solution]:
        return iter(self._modes)

    def sampled(self) -> SampledField:
        from ridgepde.solution.sampling.states import filled_modes

        with serial_blas():
            return filled_modes([mode.piecewise for mode in self], self.error_estimate)

    def pictured(self, filled: SampledField | None = None) -> SampledModes:
        """`filled` is what `sampled` gave, if that is at hand."""
        from ridgepde.solution.sampling.states import surface_modes

        fields, dimension = [mode.piecewise for mode in self], self.domain.dimension
        with serial_blas():
            surface = surface_modes(fields) if dimension == 3 else None
        name, values, bars = "λ", self.eigenvalues, self.eigenvalue_errors
        if self.frequencies is not None and self.frequency_errors is not None:
            name, values, bars = "f", self.frequencies, self.frequency_errors
        texts = [with_bar(x, bar) if np.isfinite(x + bar) else f"{x:.4g}" for x, bar in zip(values, bars, strict=True)]
        labels = [f"{number}:  {name} = {text}" for number, text in enumerate(texts, 1)]
        is_displacement = "von_mises" in fields[0].pieces[0].outputs and fields[0].shape == (dimension,)
        return SampledModes(filled or self.sampled(), surface, labels, is_displacement)

    def plot(self, path: str | PathLike[str] | None = None) -> None:
        """Draw every mode to one PNG file, or without a path in a window."""
        from ridgepde.plotting import pictures

        if not world().is_root:
            return
        if path is None:
            return pictures.show_modes(self.pictured())
        pictures.check_format(path)
        with pictures.Renderer() as renderer:
            renderer.start()  # its imports overlap the sampling
            renderer.draw_modes(self.pictured(), path)

    def to_pyvista(self) -> Any:
        return vtu.to_pyvista(self.sampled())

    def write_vtu(self, path: str | PathLike[str]) -> None:
        """One grid, with the arrays mode_1, mode_2 and so on."""
        if world().is_root:
            vtu.write_vtu(self.sampled(), path)

    def save(self, path: str | PathLike[str]) -> None:
        if world().is_root:
            states = [mode.saved() for mode in self._modes]
            labels = {name: np.asarray(getattr(self, name)).tolist() for name in SAVED}
            storage.write(path, replace(states[0], problem=None, states=states, labels=labels))
