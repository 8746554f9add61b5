"""Reports at each saved time."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ridgepde.errors import InputError
from ridgepde.plotting.lines.series import Series

if TYPE_CHECKING:
    from ridgepde.problems.problem import Problem
    from ridgepde.solution.evolution import Evolution


def check_series_names(quantities: Iterable[str], lines: Iterable[str]) -> None:
    if "time" in quantities:
        raise InputError(
            "the series gives the name 'time' to its times; give this quantity another", ("report", "time")
        )
    for name in lines:
        if name.casefold() == "series":
            raise InputError(f"{name}.csv would overwrite the series; give the profile another name", ("report", name))


def series_of(problem: Problem, evolution: Evolution) -> Series:
    if not hasattr(evolution, "states"):
        raise InputError(f"a series needs a solution in time, not {evolution!r:.80}")
    values = [problem.report(state) for state in evolution.states]
    bars = [problem.report_errors(state) for state in evolution.states]
    return Series(
        evolution.times,
        {name: [row[name] for row in values] for name in values[0]},
        {name: [row[name] for row in bars] for name in bars[0]},
        [state.error_estimate for state in evolution.states],
    )
