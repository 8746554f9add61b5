"""`ridgepde solve`."""

from __future__ import annotations

import json
import os
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgepde.cli import terminal
from ridgepde.cli.settings import output_folder, overrides_of
from ridgepde.cli.terminal import Status
from ridgepde.errors import InputError
from ridgepde.files import replacing
from ridgepde.parallel.communicator import world
from ridgepde.plotting import VIEWS
from ridgepde.plotting.bars import with_bar
from ridgepde.plotting.field import SampledField
from ridgepde.plotting.pictures import Renderer, RenderingError, show
from ridgepde.plotting.vtu import write_vtu
from ridgepde.problem_file import ProblemFile
from ridgepde.problem_file.results import collected_warnings, result_of

if TYPE_CHECKING:
    from ridgepde.plotting.lines.profile import Profile
    from ridgepde.problems.problem import Problem
    from ridgepde.solution import Solution, Step

RESULT_FILES = ("solution.npz", "solution.vtu", "result.json")


def run(arguments: Namespace) -> Status:
    file = ProblemFile(arguments.file, overrides_of(arguments.set))
    views = _views(arguments, has_exact="exact" in file.settings)
    shown = next(iter(arguments.view), "solution")
    folder = output_folder(arguments)
    lines = [name for name, entry in file.settings.get("report", {}).items() if "line" in entry]
    for name in (*RESULT_FILES, *(f"{name}.png" for name in (*VIEWS, *lines)), *(f"{name}.csv" for name in lines)):
        if os.path.isdir(folder / name):
            raise InputError(f"cannot write {folder / name}: it is a folder. Move it, or choose another --out.")
    is_root = world().is_root
    with Renderer() as renderer, terminal.working("Solving") as tell, file.explaining():
        if views and is_root:
            renderer.start()  # its imports overlap the solve
        _load_libraries(file)
        start = time.perf_counter()
        with collected_warnings() as warned:
            problem = file.problem()
            solution = problem.solve(progress=lambda step: tell(_progress(step)))
        result = result_of(problem, solution, time.perf_counter() - start, warned)
        if "eigenvalues" in result:
            solution = solution[0]  # type: ignore[index]
        with world().together():
            if is_root:
                filled = solution.sampled(None if "series" in result else problem.exact)
                with collected_warnings():  # the result has them
                    profiles = problem.report_profiles(solution)
                _write(folder, solution, filled, result, profiles)
                for warning in result["warnings"]:
                    if arguments.json or warning not in solution.warnings:  # which the summary has
                        terminal.warn(warning)
                fields = _pictured(problem, solution, views or [shown] * arguments.show, filled)
                pictures = _draw(renderer, fields, folder, views) + _draw_profiles(profiles, folder, bool(views))
    if is_root:
        if arguments.json:
            terminal.say_json(result)
        else:
            written = [*RESULT_FILES, *(f"{name}.csv" for name in lines), *pictures]
            _print(arguments.file, result, folder, written, solution.warnings)
        if arguments.show:
            try:
                show(fields[shown], shown)
            except RenderingError as error:
                terminal.warn(error)
    return Status.TOLERANCE_MISSED if terminal.missed(result) else Status.DONE


def _load_libraries(file: ProblemFile) -> None:
    """Before the clock starts, as `seconds` leaves out start-up."""
    import_module("ridgepde.problem_file.building")
    import_module("ridgepde.drivers.stationary")
    if file.settings.get("solve", {}).get("backend") != "scipy":
        import_module("ridgepde.linalg.linear").load_backend()


def _views(arguments: Namespace, has_exact: bool) -> list[str]:
    if arguments.no_plot and arguments.view and not arguments.show:
        raise InputError("--view asks for a picture and --no-plot for none. Leave out one of them.")
    if "error" in arguments.view and not has_exact:
        raise InputError(f"--view error needs the known solution. Give it as 'exact' in {arguments.file}.")
    return [] if arguments.no_plot else list(dict.fromkeys(["solution", *arguments.view]))


def _progress(step: Step) -> str:
    return (
        f"{step.unknowns:>10,} unknowns {step.patches:>7,} patches   estimate {step.estimate:.1e} {step.seconds:7.2f} s"
    )


def _write(
    folder: Path, solution: Solution, field: SampledField, result: dict[str, Any], profiles: dict[str, Profile]
) -> None:
    """No earlier file is replaced until all the new ones are whole."""
    with ExitStack() as stack:
        drafts = {name: stack.enter_context(replacing(folder / name)) for name in reversed(RESULT_FILES)}
        solution.save(drafts["solution.npz"])
        write_vtu(field, drafts["solution.vtu"])
        for name, profile in profiles.items():
            profile.write_csv(stack.enter_context(replacing(folder / f"{name}.csv")))
        with replacing(drafts["result.json"]) as draft:  # like the others, so that a failure names this file
            draft.write_text(json.dumps(result, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def _pictured(problem: Problem, solution: Solution, views: list[str], filled: SampledField) -> dict[str, SampledField]:
    from ridgepde.estimation.unbounded import Unbounded
    from ridgepde.law.subdomains import Subdomains

    if not views:
        return {}
    return solution.pictured(views, problem.exact, lambda *asked: Unbounded(Subdomains.of(problem.law))(*asked), filled)


def _draw(renderer: Renderer, fields: dict[str, SampledField], folder: Path, views: list[str]) -> list[str]:
    """Draw what can be drawn, and remove the pictures of an earlier solution, which would pass for this one's."""
    drawn = []
    try:
        for view in views:
            renderer.draw(fields[view], folder / f"{view}.png", view)
            drawn.append(f"{view}.png")
    except RenderingError as error:
        terminal.warn(error)
    for stale in {f"{view}.png" for view in VIEWS}.difference(drawn):
        (folder / stale).unlink(missing_ok=True)
    return drawn


def _draw_profiles(profiles: dict[str, Profile], folder: Path, is_wanted: bool) -> list[str]:
    for name, profile in profiles.items():
        if is_wanted:
            profile.plot(folder / f"{name}.png")
        else:
            (folder / f"{name}.png").unlink(missing_ok=True)
    return [f"{name}.png" for name in profiles if is_wanted]


def _print(path: Path, result: dict[str, Any], folder: Path, written: list[str], notes: Sequence[str]) -> None:
    tolerance, estimate, solver = result["tolerance"], result["error_estimate"], result["solver"]
    if tolerance is None:
        verdict = "solved in the given space"
    else:
        verdict = f"{'reached' if result['converged'] else 'did NOT reach'} the tolerance {tolerance:g}"
    terminal.say(f"{path}: {verdict} in {result['seconds']:.2f} s")
    rows = [("error estimate", terminal.number(estimate, ".1e"))]
    if errors := result.get("errors"):
        l2, h1 = (terminal.number(errors[norm], ".1e") for norm in ("l2", "h1"))
        rows.append(("true error", f"{l2} (H1: {h1})"))
    rows += [
        ("formulation", result["formulation"]),
        ("unknowns", f"{result['unknowns']:,}"),
        ("patches", f"{result['patches']:,}"),
        ("solver", f"{solver['backend']}, {solver['ksp']} with {solver['pc']}, iterations: {solver['iterations']}"),
    ]
    for number, pair in enumerate(zip(result.get("eigenvalues", ()), result.get("eigenvalue_errors", ()), strict=True)):
        rows.append((f"eigenvalue {number + 1}", f"{pair[0]} ± {terminal.number(pair[1], '.1e')}"))
    rows += [(name, _reported(result, name)) for name in result["report"]]
    for name, bar in result.get("profile_errors", {}).items():
        rows.append((name, "a profile" if bar is None else f"a profile, with bars up to ± {bar:.1e}"))
    terminal.say_table(None, rows)
    for note in notes:
        terminal.say(note)
    terminal.say(f"Wrote {', '.join(written)} in {folder}")


def _reported(result: dict[str, Any], name: str) -> str:
    value, bar, point = result["report"][name], result["report_errors"][name], result["report_points"].get(name)
    if value is None:
        text = "infinite" if bar is None else "undefined"
    elif isinstance(value, dict):
        text = f"{complex(value['real'], value['imag']):.6g} ± {terminal.number(bar, '.1e')}"
    elif bar is None or np.isnan(np.array(value, float)).any():
        text = terminal.number(value, ".4g")
    else:
        text = with_bar(value, bar)
    if point is None:
        return text
    # A search leaves dust where a coordinate is zero.
    dust = 1e-6 * max(map(abs, point))
    return f"{text} at ({', '.join(f'{x if abs(x) > dust else 0:.4g}' for x in point)})"
