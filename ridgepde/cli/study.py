"""`ridgepde study`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from ridgepde.cli import terminal
from ridgepde.cli.settings import output_folder, overrides_of, variations_of
from ridgepde.cli.summary import barred
from ridgepde.cli.terminal import Status, number
from ridgepde.studies.sweep import study
from ridgepde.studies.tables import as_text
from ridgepde.studies.trends import is_short, label_of


def run(arguments: Namespace) -> Status:
    vary, overrides, folder = variations_of(arguments.vary), overrides_of(arguments.set), output_folder(arguments)
    with terminal.working("Studying") as tell:

        def progress(run: dict[str, Any]) -> None:
            tell(f"{label_of(run['settings'])}: {_outcome(run)}")

        result = study(arguments.file, vary, overrides, folder, not arguments.no_plot, arguments.jobs, progress)
    for each in result["runs"]:
        for text in [each["error"]] if "error" in each else each["warnings"]:
            terminal.warn(f"{label_of(each['settings'])}: {text}")
    terminal.note(result["notes"])
    if arguments.json:
        terminal.say_json(result)
    else:
        _print(result)
        terminal.say(f"Wrote {', '.join(result['files'])} in {folder}")
    return Status.TOLERANCE_MISSED if any(map(terminal.missed, result["runs"])) else Status.DONE


def _outcome(run: dict[str, Any]) -> str:
    if is_short(run):
        return f"stopped at t = {run['series']['time'][-1]:.6g}"
    return "failed" if "error" in run else "missed" if terminal.missed(run) else "done"


def _modes(run: dict[str, Any]) -> dict[str, str]:
    """The frequencies, or without them the eigenvalues, by their headings."""
    key, name = ("frequencies", "frequency") if "frequencies" in run else ("eigenvalues", "eigenvalue")
    texts = map(barred, run.get(key, ()), run.get(f"{name}_errors", ()))
    return {f"{name} {count}": text for count, text in enumerate(texts, 1)}


def _print(result: dict[str, Any]) -> None:
    runs = result["runs"]
    reports = list(dict.fromkeys(name for run in runs for name in run.get("report", ())))
    modes = list(dict.fromkeys(name for run in runs for name in _modes(run)))
    norms = ["l2"] * any("errors" in run for run in runs)
    rows = [
        (
            *map(as_text, run["settings"].values()),
            _outcome(run),
            number(run.get("unknowns"), ","),
            number(run.get("seconds"), ".3f"),
            number(run.get("error_estimate"), ".1e"),
            *(number(run.get("errors", {}).get(norm), ".1e") for norm in norms),
            *(number(run.get("report", {}).get(name), ".10g") for name in reports),
            *(own.get(name, "-") for own in [_modes(run)] for name in modes),
        )
        for run in runs
    ]
    keys = list(runs[0]["settings"])
    header = (*keys, "outcome", "unknowns", "seconds", "estimate", *["error"] * len(norms), *reports, *modes)
    terminal.say_table(header, rows, numbers_from=len(keys) + 1)
    for rate in result["rates"]:
        others = f" with {label_of(rate['settings'])}" if rate["settings"] else ""
        measured = "error" if rate["of"] == "l2" else "estimate"
        terminal.say(f"Along {rate['along']}{others}, the {measured} goes as unknowns^{-rate['rate']:.2f}")
