"""`ridgepde compare`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from ridgepde.cli import terminal
from ridgepde.cli.settings import output_folder, overrides_of
from ridgepde.cli.terminal import Status, number
from ridgepde.studies.compare import compare

REFERENCES = {"exact": "the exact solution", "ridgepde": "ridgepde at a tighter tolerance"}


def run(arguments: Namespace) -> Status:
    overrides, folder = overrides_of(arguments.set), output_folder(arguments)
    with terminal.working("Comparing") as tell:
        result = compare(arguments.file, overrides, folder, not arguments.no_plot, lambda run: tell(_progress(run)))
    terminal.note(result["notes"])
    if arguments.json:
        terminal.say_json(result)
    else:
        _print(result)
        terminal.say(f"Wrote {', '.join(result['files'])} in {folder}")
    return Status.TOLERANCE_MISSED if any(map(terminal.missed, result["runs"])) else Status.DONE


def _progress(run: dict[str, Any]) -> str:
    return f"{run['method']:<14} {run['coefficients']:>10,} coefficients   error {number(run['l2'], '.1e')}"


def _print(result: dict[str, Any]) -> None:
    runs = result["runs"]
    terminal.say(f"Relative L2 errors against {REFERENCES[result['reference']]}")
    rows = [
        (
            run["method"],
            f"{run['unknowns']:,}",
            f"{run['coefficients']:,}",
            number(run["seconds"], ".3f"),
            number(run["l2"], ".1e"),
            *(number(value, ".10g") for value in run["report"].values()),
        )
        for run in runs
    ]
    header = ("method", "unknowns", "coefficients", "seconds", "error", *runs[0]["report"])
    terminal.say_table(header, rows, numbers_from=1)
    for method, rate in result["rates"].items():
        terminal.say(f"{method}: the error falls as h^{rate:.2f}")
