"""What the runs of a study show together: rates, remarks, and the lines of its plot."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ridgepde.plotting.lines.charts import Chart, Line
from ridgepde.problem_file.keys import key_of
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
            label = ", ".join(f"{key}={as_text(value)}" for key, value in run["settings"].items() if key != along)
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
    return [f"{resumed} of {len(runs)} runs were taken from an earlier study in the same folder."] if resumed else []


def panels_of(runs: Sequence[Run]) -> list[Chart]:
    along = _leading_key(runs)
    series = _series(runs, along)
    solved = [run for members in series.values() for run in members]
    is_numeric = _is_numeric(solved, along)
    values = [run["settings"][along] for run in solved]
    is_wide = is_numeric and min(values) > 0 and max(values) > LOG_AXIS_RATIO * min(values)

    def columns(run: Run) -> dict[str, Any]:
        value = run["settings"][along]
        reports = dict(flattened("report", run["report"]))
        return run | reports | {"value": value if is_numeric else as_text(value), "miss": _error(run)}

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
    reports = list(dict.fromkeys(name for run in solved for name, _ in flattened("report", run["report"])))
    return panels + [
        Chart(along, as_text(name.removeprefix("report.")), lines("value", name), is_wide, log_y=False)
        for name in reports[:REPORT_PANELS]
    ]
