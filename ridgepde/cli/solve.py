"""`ridgepde solve`."""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ridgepde.cli import terminal
from ridgepde.cli.interrupts import interruptible, status_of
from ridgepde.cli.outputs import check_pictures, check_places, outputs_of
from ridgepde.cli.settings import output_folder, overrides_of
from ridgepde.cli.summary import print_summary
from ridgepde.cli.terminal import Status
from ridgepde.errors import InputError
from ridgepde.parallel.communicator import world
from ridgepde.plotting import FLOW_VIEWS
from ridgepde.plotting.pictures import Renderer, RenderingError, check_complex_view, check_flow_view
from ridgepde.problem_file import ProblemFile
from ridgepde.problem_file.results import collected_warnings, result_of

if TYPE_CHECKING:
    from ridgepde.law.conservation import ConservationLaw
    from ridgepde.problems.problem import Problem
    from ridgepde.solution import Step

LASTING_LINES = 10  # of progress, over a run in time


def run(arguments: Namespace) -> Status:
    file = ProblemFile(arguments.file, overrides_of(arguments.set))
    views, folder = _views(arguments, file.settings), output_folder(arguments)
    check_places(folder, file.settings)
    is_root, interruption = world().is_root, None
    with Renderer() as renderer, terminal.working("Solving") as tell, file.explaining():
        if views and is_root:
            renderer.start()  # its imports overlap the solve
        _load_libraries(file)
        start = time.perf_counter()
        with collected_warnings() as warned:
            problem = file.problem()
            views = _suited(views, arguments.view, problem.law)
            check_pictures(folder, views, file.settings)
            if "time" in file.settings:
                solution, interruption = _evolved(problem, tell)
            else:
                solution = problem.solve(progress=lambda step: tell(_progress(step)))
        if interruption:
            renderer.stop()  # the signal may have reached it too
            tell("Writing the times that were reached. Interrupt again to leave at once.")
        result = result_of(problem, solution, time.perf_counter() - start, warned)
        outputs = outputs_of(folder, problem, solution, result)
        with world().together():
            if is_root:
                tell("Writing", is_passing=True)
                outputs.write()
                for warning in result["warnings"]:
                    if arguments.json or warning not in solution.warnings:  # which the summary has
                        terminal.warn(warning)
                tell("Drawing", is_passing=True)
                outputs.draw(renderer, views, arguments.animate and not interruption)
    if arguments.json:
        terminal.say_json(result)
    else:
        print_summary(arguments.file, result, solution.warnings, "speed" in _outputs(problem.law))
        terminal.say(f"Wrote {', '.join(outputs.written)} in {folder}")
    if interruption:
        return status_of(interruption)
    if arguments.show and is_root:
        try:
            outputs.show(next(iter(arguments.view), "solution"))
        except RenderingError as error:
            terminal.warn(error)
    return Status.TOLERANCE_MISSED if terminal.missed(result) else Status.DONE


def _evolved(problem: Problem, tell: terminal.Teller) -> tuple[Any, KeyboardInterrupt | None]:
    """The evolution, as far as it got, and what interrupted it."""
    stage = None

    def progress(step: Any) -> None:
        nonlocal stage
        check()
        if not hasattr(step, "time"):  # the first space is being refined
            return tell(_progress(step))
        earlier, stage = stage, int(LASTING_LINES * step.time / step.end + 1e-9)
        line = f"t = {step.time:<10.4g} {step.time / step.end:4.0%} of {step.end:.4g}{_progress(step)}"
        if stage != earlier:
            tell(line)
        tell(line, is_passing=True)

    try:
        with interruptible() as check:
            return problem.solve(progress=progress), None
    except KeyboardInterrupt as interruption:
        if (evolution := getattr(interruption, "evolution", None)) is None:
            raise
        return evolution, interruption


def _load_libraries(file: ProblemFile) -> None:
    """Before the clock starts, as `seconds` leaves out start-up."""
    import_module("ridgepde.problem_file.building")
    import_module("ridgepde.drivers.stationary")
    if file.settings.get("solve", {}).get("backend") != "scipy":
        import_module("ridgepde.linalg.linear").load_backend()


def _views(arguments: Namespace, settings: Mapping[str, Any]) -> list[str]:
    if arguments.no_plot and arguments.view and not arguments.show:
        raise InputError("--view asks for a picture and --no-plot for none. Leave out one of them.")
    if arguments.no_plot and arguments.animate:
        raise InputError("--animate asks for pictures and --no-plot for none. Leave out one of them.")
    if arguments.animate and "time" not in settings:
        raise InputError(f"--animate shows a solution in time, and {arguments.file} has no 'time'. Leave it out.")
    if "modes" in settings and (others := sorted({"error", "gradient", *FLOW_VIEWS}.intersection(arguments.view))):
        raise InputError(f"--view {others[0]} is of one solution, and not of modes. Leave it out.")
    if "error" in arguments.view and "exact" not in settings:
        raise InputError(f"--view error needs the known solution. Give it as 'exact' in {arguments.file}.")
    return [] if arguments.no_plot else list(dict.fromkeys(["solution", *arguments.view]))


def _suited(views: list[str], asked: list[str], law: ConservationLaw) -> list[str]:
    """With the second picture of a complex solution or a flow. Those that the law cannot give are refused."""
    is_vector = law.complex_shape is None and law.shape == (law.domain.dimension,)
    for view in asked:
        check_complex_view(view, law.complex_shape)
        check_flow_view(view, _outputs(law), is_vector)
    usual = ["modulus"] * (law.complex_shape is not None) + ["pressure"] * ("speed" in _outputs(law))
    return views and list(dict.fromkeys([*views, *usual]))


def _outputs(law: ConservationLaw) -> list[str]:
    return [name for name, _ in law.materials[0].outputs]


def _progress(step: Step) -> str:
    return (
        f"{step.unknowns:>10,} unknowns {step.patches:>7,} patches   estimate {step.estimate:.1e} {step.seconds:7.2f} s"
    )
