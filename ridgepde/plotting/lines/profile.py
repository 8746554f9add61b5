"""A profile along a line, as a table and as a chart."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.files import replacing
from ridgepde.parallel.communicator import world


@dataclass(frozen=True, eq=False)
class Profile:
    """Values from one end of a line to the other. They are NaN outside the domain, and where they are infinite."""

    labels: tuple[str, ...]  # of the value, or of each of its components
    distances: Floats  # (n,), from the first end
    points: Floats  # (n, d)
    values: Floats  # (n,) or (n, k), which may be complex
    title: str = ""
    # The distance, the value and the bar at each point where the solve has held the error to a tolerance.
    checks: list[tuple[float, Floats, float]] = field(default_factory=list)

    @property
    def error(self) -> float | None:
        """The largest of those bars."""
        return max((bar for _, _, bar in self.checks), default=None)

    def _in_parts(self, label: str, parts: dict[str, Callable[[Any], Floats]]) -> Profile:
        """A complex one with a real column for each part of each component."""

        def columns(values: Floats) -> Floats:
            return np.stack([part(values) for part in parts.values()], axis=-1)

        labels = tuple(label.format(part=part, text=text) for text in self.labels for part in parts)
        checks = [(distance, columns(value).ravel(), bar) for distance, value, bar in self.checks]
        return replace(self, labels=labels, values=columns(self.values).reshape(len(self.values), -1), checks=checks)

    def write_csv(self, path: str | PathLike[str]) -> None:
        if np.iscomplexobj(self.values):
            numbers = [""] if self.values.ndim == 1 else list(map(str, range(len(self.labels))))
            plain = (text if text.isidentifier() else f"value{k}" for text, k in zip(self.labels, numbers, strict=True))
            parts = replace(self, labels=tuple(plain))._in_parts("{text}_{part}", {"real": np.real, "imag": np.imag})
            return parts.write_csv(path)
        # Only a plain name heads a column, since a spreadsheet would run -x as a formula.
        numbers = [""] if self.values.ndim == 1 else [f"[{k}]" for k in range(len(self.labels))]
        names = [text if text.isidentifier() else f"value{k}" for text, k in zip(self.labels, numbers, strict=True)]
        header = ",".join(["distance", *"xyz"[: self.points.shape[1]], *names])
        if world().is_root:
            with replacing(path) as draft:
                rows = np.c_[self.distances, self.points, self.values]
                np.savetxt(draft, rows, "%.15g", ",", header=header, comments="", encoding="utf-8")

    def plot(self, path: str | PathLike[str]) -> None:
        """Matplotlib draws it off screen, and its global state is left alone."""
        if not world().is_root:
            return
        if np.iscomplexobj(self.values):
            return self._in_parts("{part}({text})", {"real": np.real, "imag": np.imag, "abs": np.abs}).plot(path)
        from matplotlib.figure import Figure

        plain: dict[str, Any] = {"parse_math": False, "usetex": False}  # users' names may hold a $
        values, labels = self.values.reshape(len(self.values), -1), [text[:60] for text in self.labels]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(figsize=(7.2, 4.4), dpi=150, layout="constrained")
            axes = figure.add_subplot()
            lines = axes.plot(self.distances, values)
            for distance, value, bar in self.checks:
                for line, each in zip(lines, np.ravel(value), strict=True):
                    axes.errorbar(distance, each, bar, color=line.get_color(), marker="o", markersize=3, capsize=2)
            is_missing = np.isnan(values).all(axis=1)
            axes.fill_between(self.distances, 0, 1, is_missing, color="0.92", transform=axes.get_xaxis_transform())
            if (limits := _limits(self.distances, values)) is not None:
                axes.set_ylim(*limits)
            start, end = (", ".join(f"{x:.4g}" for x in point) for point in self.points[[0, -1]])
            axes.set(xlim=self.distances[[0, -1]], xlabel=f"distance from ({start}) toward ({end})")
            axes.set_title(self.title, **plain)
            if len(lines) == 1:
                axes.set_ylabel(labels[0], **plain)
            else:
                for text in axes.legend(lines, labels, frameon=False).get_texts():
                    text.set(**plain)
            axes.grid(alpha=0.3)
            with replacing(path) as draft:
                figure.savefig(draft)


def _limits(distances: Floats, values: Floats) -> tuple[float, float] | None:
    """Those that leave out a spike on under a thousandth of the line, or that hide the rounding in a constant."""
    is_known = np.isfinite(values).all(axis=1)
    if not is_known.any():
        return None
    weights, known = np.gradient(distances)[is_known] + 1e-300, values[is_known]
    low = np.quantile(known.min(axis=1), 1e-3, weights=weights, method="inverted_cdf")
    high = np.quantile(known.max(axis=1), 1 - 1e-3, weights=weights, method="inverted_cdf")
    if np.ptp(known) <= 1e-7 * (size := np.abs(known).max()):
        return low - 0.1 * (size or 1), high + 0.1 * (size or 1)
    if np.ptp(known) > 3 * (high - low) > 1e-7 * size:
        return max(low - (high - low), known.min() - (high - low) / 20), min(
            2 * high - low, known.max() + (high - low) / 20
        )
    return None
