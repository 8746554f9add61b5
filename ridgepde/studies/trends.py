"""What the runs of a study show together: rates, remarks, and the lines of its plot."""

from __future__ import annotations

import cmath
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.plotting.lines.charts import Chart, Line
from ridgepde.plotting.lines.series import marks_for, parts_of
from ridgepde.problem_file.keys import key_of
from ridgepde.problem_file.results import number_of
from ridgepde.studies.rates import fitted_rate
from ridgepde.studies.tables import as_text, flattened

Run = dict[str, Any]
# These change the number of unknowns and not the problem, so that errors have a rate.
REFINING_KEYS = (("space", "resolution"), ("space", "patches"), ("solve", "tolerance"), ("solve", "max_unknowns"))
LOG_AXIS_RATIO = 30  # values that span more than this are spread logarithmically
REPORT_PANELS = 7


def _is_numeric(runs: Sequence[Run], key: str) -> bool:
    return all(type(run["settings"][key]) in (int, float) for run in runs)


def _refines(key: str) -> bool:
    return key_of(key) in REFINING_KEYS


def _varies(runs: Sequence[Run], key: str) -> bool:
    return len({as_text(run["settings"][key]) for run in runs}) > 1


def _leading_key(runs: Sequence[Run]) -> str:
    """The key along the lines: one that refines, or else has numbers."""
    return max(runs[0]["settings"], key=lambda key: (_varies(runs, key), _refines(key), _is_numeric(runs, key)))


def _series(runs: Sequence[Run], along: str) -> dict[str, list[Run]]:
    """The runs that succeeded, by their other settings."""
    series: dict[str, list[Run]] = {}
    for run in runs:
        if "error" not in run:
            label = label_of({key: value for key, value in run["settings"].items() if key != along})
            series.setdefault(label, []).append(run)
    return series


def _error(run: Run) -> float | None:
    return run["errors"]["l2"] if "errors" in run else run["error_estimate"]


def rates_of(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """For each series along a refining key, the r of error ∝ unknowns^−r."""
    along, rates = _leading_key(runs), []
    for series in _series(runs, along).values() if _refines(along) else ():
        rate = fitted_rate([run["unknowns"] for run in series], [_error(run) for run in series])
        if rate is not None:
            others = {key: value for key, value in series[0]["settings"].items() if key != along}
            of = "l2" if "errors" in series[0] else "error_estimate"
            rates.append({"along": along, "settings": others, "of": of, "rate": rate})
    return rates


def notes_of(runs: Sequence[Run]) -> list[str]:
    resumed = sum(run.get("resumed", False) for run in runs)
    notes = [f"{resumed} of {len(runs)} runs were taken from an earlier study in the same folder."] if resumed else []
    return notes + [
        f"{label_of(run['settings'])} stopped at t = {run['series']['time'][-1]:.9g}, so its reports are of that time, "
        "and study.png leaves them out."
        for run in runs
        if is_short(run) and run["report"]
    ]


def panels_of(runs: Sequence[Run]) -> list[Chart]:
    along = _leading_key(runs)
    series = _series(runs, along)
    solved = [run for members in series.values() for run in members]
    is_numeric = _is_numeric(solved, along)
    values = [run["settings"][along] for run in solved]
    is_wide = is_numeric and min(values) > 0 and max(values) > LOG_AXIS_RATIO * min(values)

    def columns(run: Run) -> dict[str, Any]:
        value = run["settings"][along]
        return run | _quantities(run) | {"value": value if is_numeric else as_text(value), "miss": _error(run)}

    def lines(x: str, y: str) -> list[Line]:
        result = []
        for label, members in series.items():
            rows = [row for row in map(columns, members) if row.get(y) is not None]
            is_ordered = is_numeric or x != "value"
            rows = sorted(rows, key=lambda row: row[x]) if is_ordered else rows
            style = {} if is_ordered else {"linestyle": "none", "markersize": 7}
            result.append(Line(label, [row[x] for row in rows], [row[y] for row in rows], style))
        return result

    error = "relative L² error" if all("errors" in run for run in solved) else "error estimate"
    if _refines(along):
        panels = [
            Chart("unknowns", error, lines("unknowns", "miss")),
            Chart("seconds", error, lines("seconds", "miss")),
        ]
    else:
        panels = [
            Chart(along, error, lines("value", "miss"), is_wide),
            Chart(along, "unknowns", lines("value", "unknowns"), is_wide, log_y=False),
        ]
    found = [_quantities(run) for run in solved]
    names = list(dict.fromkeys(name for each in found for name in each))
    for kind, label in (("eigenvalues", "eigenvalue"), ("frequencies", "frequency")):
        if modes := [lines("value", name) for name in names if name.startswith(kind)]:
            panels.append(Chart(along, label, _by_mode(modes), is_wide, log_y=False, has_legend=len(series) == 1))
    reports = [name for name in names if name.startswith("report.")][:REPORT_PANELS]
    responses = {name for name in reports if any(isinstance(each.get(name), complex) for each in found)}
    for name in sorted(reports, key=lambda name: name not in responses):  # so that each pair has a row
        chart = Chart(along, as_text(name.removeprefix("report.")), lines("value", name), is_wide, log_y=False)
        panels += _modulus_and_phase(chart) if name in responses else [chart]
    return panels


def has_responses(runs: Sequence[Run]) -> bool:
    """Whether any reported number is complex."""
    return any(isinstance(value, complex) for run in runs if "error" not in run for value in _quantities(run).values())


def is_short(run: Run) -> bool:
    """Whether it stopped before its end, so that its reports are those of an earlier time."""
    return "series" in run and run["series"]["time"][-1] < run["end_time"]


def _quantities(run: Run) -> dict[str, Any]:
    """The real and complex numbers to plot, by names such as report.tip[1] and eigenvalues[0]."""
    found = {name: run[name] for name in ("eigenvalues", "frequencies") if name in run}
    found |= {f"report.{name}": value for name, value in run["report"].items() if not is_short(run)}
    return {
        name: x for key, value in found.items() for name, x in flattened(key, number_of(value)) if cmath.isfinite(x)
    }


def _by_mode(modes: list[list[Line]]) -> list[Line]:
    """From each mode's line in each series. Several series keep their colours, which the legend explains."""
    if len(modes[0]) == 1:
        return [replace(line, label=f"mode {number}") for number, (line,) in enumerate(modes, 1)]
    return [replace(line, style={**line.style, "color": f"C{k}"}) for lines in modes for k, line in enumerate(lines)]


def _modulus_and_phase(chart: Chart) -> list[Chart]:
    """The phase runs on past ±180°."""
    moduli = [replace(line, y=np.abs(line.y)) for line in chart.lines]
    phases = [replace(line, y=np.degrees(np.unwrap(np.angle(line.y)))) for line in chart.lines]
    sizes = np.concatenate([line.y for line in moduli])
    return [
        replace(
            chart, y_label=f"|{chart.y_label}|", lines=moduli, log_y=sizes.max() > LOG_AXIS_RATIO * sizes.min() > 0
        ),
        replace(chart, y_label=f"phase of {chart.y_label}, in degrees", lines=phases),
    ]


def series_panels_of(runs: Sequence[Run]) -> list[Chart]:
    """Each reported number against time, with a line for each run."""
    timed = [run for run in runs if "series" in run]
    tables = [
        {
            name + part: column
            for name, rows in run["series"].items()
            for part, column in parts_of([None if row is None else number_of(row) for row in rows])
        }
        for run in timed
    ]
    names = [name for name in dict.fromkeys(name for table in tables for name in table) if name != "time"]

    def line(run: Run, table: dict[str, Floats], name: str) -> Line:
        times = run["series"]["time"]
        return Line(label_of(run["settings"]), times, table.get(name, np.full(len(times), np.nan)), marks_for(times))

    return [
        Chart("time", as_text(name), [line(*pair, name) for pair in zip(timed, tables, strict=True)], False, False)
        for name in names[:REPORT_PANELS]
    ]


def label_of(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={as_text(value)}" for key, value in settings.items())
