"""Reported quantities at the saved times, as a table and as a chart."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.files import as_cell, replacing
from ridgepde.parallel.communicator import world
from ridgepde.plotting.lines.charts import Chart, Line, draw_panels

PANELS = 12  # more would be too small to read
MARKED_TIMES = 60  # more markers would run together


@dataclass(frozen=True, eq=False)
class Series:
    """Each quantity has a value and a bar for each time, which are None where it is infinite."""

    times: Floats
    values: Mapping[str, Sequence[Any]]
    errors: Mapping[str, Sequence[float | None]]
    estimates: Sequence[float]  # of the solution's relative error

    def write_csv(self, path: str | PathLike[str]) -> None:
        if not world().is_root:
            return
        columns = [("time", self.times)]
        columns += [(name + part, numbers) for name, rows in self.values.items() for part, numbers in parts_of(rows)]
        header = [as_cell(name) for name, _ in columns]
        # A spreadsheet knows UTF-8 by the byte-order mark, which other readers take for part of the first name.
        encoding = "utf-8" if "".join(header).isascii() else "utf-8-sig"
        with replacing(path) as draft, draft.open("w", encoding=encoding, newline="") as file:
            csv.writer(file).writerows([header, *np.column_stack([numbers for _, numbers in columns]).tolist()])

    def plot(self, path: str | PathLike[str]) -> None:
        """A panel for each quantity, with its bars as a band. With no quantity, the error estimate."""
        if not world().is_root:
            return
        times, style = self.times.tolist(), marks_for(self.times)
        panels = [Chart("time", "error estimate", [Line("", times, self.estimates, style)], log_x=False)]
        if self.values:
            panels = [
                Chart("time", name[:60], lines, log_x=False, log_y=False, has_legend=len(lines) > 1)
                for name, rows in list(self.values.items())[:PANELS]
                for bars in [np.array(self.errors[name], float)]
                for lines in [[Line(part.lstrip("."), times, each, style, bars) for part, each in parts_of(rows)]]
            ]
        draw_panels(Path(path), "", panels)


def marks_for(times: Sized) -> dict[str, float]:
    return {"markersize": 3.5 * (len(times) <= MARKED_TIMES)}


def parts_of(rows: Sequence[Any]) -> Iterator[tuple[str, Floats]]:
    """The real columns of numbers, lists or None, each with a suffix such as "", "[1]" or ".imag". None is NaN."""
    shape = next((np.shape(row) for row in rows if row is not None), ())
    table = np.array([np.full(shape, np.nan) if row is None else row for row in rows])
    table = table.astype(float) if table.dtype == object else table
    for index in np.ndindex(shape):
        suffix, column = "".join(f"[{k}]" for k in index), table[:, *index]
        if np.iscomplexobj(column):
            yield from (
                (f"{suffix}.real", column.real),
                (f"{suffix}.imag", np.where(np.isnan(column), np.nan, column.imag)),
            )
        else:
            yield suffix, column
