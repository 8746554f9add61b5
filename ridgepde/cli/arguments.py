"""The commands and their options. Nothing heavy is imported here."""

from __future__ import annotations

from argparse import ArgumentParser
from pathlib import Path

from ridgepde import __version__
from ridgepde.plotting import COMPLEX_VIEWS, FLOW_VIEWS, VIEWS


def parser() -> ArgumentParser:
    as_json = ArgumentParser(add_help=False)
    as_json.add_argument("--json", action="store_true", help="print one JSON object on stdout, and nothing else there")

    problem = ArgumentParser(add_help=False, parents=[as_json])
    problem.add_argument("file", type=Path, metavar="FILE", help="a problem file (YAML)")
    problem.add_argument("--out", type=Path, metavar="DIR", help="where results go (default: results/<FILE's stem>)")
    problem.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override or add a key of the file, as in solve.tolerance=1e-8; VALUE is YAML; repeatable",
    )
    problem.add_argument("--no-plot", action="store_true", help="draw no pictures")

    top = ArgumentParser(
        prog="ridgepde",
        description="Solve a partial differential equation on your mesh, to the tolerance that you ask for.",
        epilog="Exit status: 0 done, 1 failed, 2 bad input, 3 tolerance not met (the best solution is still written).",
    )
    top.add_argument("--version", action="version", version=f"ridgepde {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, *parents: ArgumentParser) -> ArgumentParser:
        return commands.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.", parents=parents
        )

    solve = command("solve", "solve a problem file, and write the solution and its picture", problem)
    solve.add_argument(
        "--view",
        action="append",
        default=[],
        type=str.lower,
        choices=VIEWS + FLOW_VIEWS + COMPLEX_VIEWS,
        help="also draw this, as VIEW.png; repeatable",
    )
    solve.add_argument("--animate", action="store_true", help="also draw the saved times, as solution.gif")
    solve.add_argument("--show", action="store_true", help="open the solution in a window")

    mesh = command("mesh", "say what a mesh or a CAD file holds", as_json)
    mesh.add_argument("file", type=Path, metavar="FILE", help="a mesh file, or a STEP, IGES or BREP file")
    mesh.add_argument(
        "--plot",
        type=Path,
        nargs="?",
        const=Path("tags.png"),
        metavar="PNG",
        help="draw its regions and boundaries, with a legend (default: tags.png)",
    )

    command("schema", "print the JSON Schema of problem files", as_json)
    command("compare", "solve a problem file with finite elements too, and compare errors and times", problem)

    study = command("study", "solve a problem file once for each value of some keys", problem)
    study.add_argument(
        "--vary",
        action="append",
        required=True,
        metavar="KEY=V1,V2",
        help="a key and its values; with several, every combination is solved",
    )
    study.add_argument("--jobs", type=int, metavar="N", help="solves at a time (default: one for each core)")
    return top
