"""What `ridgepde solve` prints of its result."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ridgepde.cli import terminal
from ridgepde.plotting.bars import with_bar
from ridgepde.problem_file.results import number_of


def print_summary(path: Path, result: dict[str, Any], notes: Sequence[str], is_flow: bool = False) -> None:
    terminal.say(f"{path}: {_verdict(result)} {result['seconds']:.2f} s")
    of = " in the velocity" * is_flow  # the tolerance does not hold the pressure
    solver, rows = result["solver"], [("error estimate", terminal.number(result["error_estimate"], ".1e") + of)]
    if errors := result.get("errors"):
        l2, h1 = (terminal.number(errors[norm], ".1e") for norm in ("l2", "h1"))
        rows.append(("true error", f"{l2} (H1: {h1}){of}"))
    rows += [
        ("formulation", result["formulation"]),
        ("unknowns", f"{result['unknowns']:,}"),
        ("patches", f"{result['patches']:,}"),
        ("solver", f"{solver['backend']}, {solver['ksp']} with {solver['pc']}, iterations: {solver['iterations']}"),
    ]
    if "series" in result:
        rows.append(("time", _time(result)))
    rows += [(name, _reported(result, name)) for name in result["report"]]
    for name, bar in result.get("profile_errors", {}).items():
        rows.append((name, "a profile" if bar is None else f"a profile, with bars up to ± {bar:.1e}"))
    terminal.say_table(None, rows)
    if "eigenvalues" in result:
        terminal.say()
        _print_modes(result)
    for note in notes:
        terminal.say(note)


def _verdict(result: dict[str, Any]) -> str:
    if result["status"] == "interrupted":
        return "INTERRUPTED after"
    if result["tolerance"] is None:
        return "solved in the given space in"
    return f"{'reached' if result['converged'] else 'did NOT reach'} the tolerance {result['tolerance']:g} in"


def _time(result: dict[str, Any]) -> str:
    times, end = result["series"]["time"], result["end_time"]
    reached = f"{times[-1]:.9g}" if times[-1] == end else f"{times[-1]:.9g}, SHORT of the end at {end:.9g}"
    return f"{reached}, the last of {len(times):,} saved" if len(times) > 1 else reached


def _print_modes(result: dict[str, Any]) -> None:
    columns = {"eigenvalue": map(barred, result["eigenvalues"], result["eigenvalue_errors"])}
    if "frequencies" in result:
        columns["frequency"] = map(barred, result["frequencies"], result["frequency_errors"])
    rows = [(number, *cells) for number, cells in enumerate(zip(*columns.values(), strict=True), 1)]
    terminal.say_table(("mode", *columns), rows)


def barred(value: Any, bar: float | None) -> str:
    if bar is None or value is None or np.isnan(number_of(value)).any():
        return terminal.number(value, ".4g")
    return with_bar(number_of(value), bar)


def _reported(result: dict[str, Any], name: str) -> str:
    value, bar, point = result["report"][name], result["report_errors"][name], result["report_points"].get(name)
    text = barred(value, bar) if value is not None else "infinite" if bar is None else "undefined"
    if point is None:
        return text
    # A search leaves dust where a coordinate is zero.
    dust = 1e-6 * max(map(abs, point))
    return f"{text} at ({', '.join(f'{x if abs(x) > dust else 0:.4g}' for x in point)})"
