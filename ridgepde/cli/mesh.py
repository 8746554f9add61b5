"""`ridgepde mesh`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from ridgepde.cli import terminal
from ridgepde.cli.settings import check_writable
from ridgepde.mesh.domain import Domain
from ridgepde.parallel.communicator import world
from ridgepde.plotting.pictures import RenderingError, check_format, draw_tags
from ridgepde.problem_file.results import strict

MEASURES = {1: "length", 2: "area", 3: "volume"}
ROUGH = 1e-3  # the tolerance that a CAD file is meshed for; its measures come out far closer


def run(arguments: Namespace) -> terminal.Status:
    if arguments.plot:
        check_format(arguments.plot)
        check_writable(arguments.plot.parent, "Give --plot another path.")
    with terminal.working("Reading"):
        domain = Domain.read(arguments.file, tolerance=ROUGH)
        summary = strict(domain.summary())
        if arguments.plot and world().is_root:
            try:
                draw_tags(domain, arguments.plot)
            except RenderingError as error:
                summary["warnings"].append(str(error))
    for warning in summary["warnings"]:
        terminal.warn(warning)
    if arguments.json:
        terminal.say_json(summary)
    else:
        _print(str(arguments.file), summary, domain)
    return terminal.Status.DONE


def _print(name: str, summary: dict[str, Any], domain: Domain) -> None:
    dimension = summary["dimension"]
    inside, around = MEASURES[dimension], MEASURES[dimension - 1]
    extent = " x ".join(f"[{low:.6g}, {high:.6g}]" for low, high in domain.bounds.T)
    terminal.say(name)
    terminal.say_table(
        None,
        [
            ("dimension", dimension),
            ("cells", f"{len(domain.mesh.cells):,} {'triangles' if dimension == 2 else 'tetrahedra'}"),
            ("extent", extent),
            (inside, terminal.number(summary["measure"])),
            (f"boundary {around}", terminal.number(summary["boundary_measure"])),
        ],
    )
    for title, key, measure in (("region", "regions", inside), ("boundary", "boundaries", around)):
        terminal.say()
        if notes := summary.get("descriptions", {}).get(key):
            described = [(label, notes[label], terminal.number(value)) for label, value in summary[key].items()]
            terminal.say_table((title, "kind and centre", measure), described, numbers_from=2)
        elif summary[key]:
            rows = [(label, terminal.number(value)) for label, value in summary[key].items()]
            terminal.say_table((title, measure), rows, numbers_from=1)
        else:
            terminal.say(f"  no tagged {key}")
