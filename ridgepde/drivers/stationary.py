"""A stationary problem, solved to its tolerance by the formulation that suits it."""

from __future__ import annotations

import gc
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ridgepde.adaptivity.formulation import Task
from ridgepde.adaptivity.options import Options
from ridgepde.drivers.afterwards import SolvedProblem
from ridgepde.drivers.choice import chosen_formulation, may_do_better
from ridgepde.drivers.load_cases import solved_task
from ridgepde.drivers.pins import check_pins, pinned_values
from ridgepde.errors import AccuracyWarning
from ridgepde.estimation.geometry import facet_warnings
from ridgepde.law.conservation import ConservationLaw
from ridgepde.law.subdomains import Subdomains
from ridgepde.linalg.linear import check_backend
from ridgepde.parallel.communicator import Communicator, world
from ridgepde.parallel.threads import serial_blas
from ridgepde.solution import Solution, Step
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity


def solve_law(
    law: ConservationLaw,
    options: Options,
    *,
    guess: Sequence[Program] | None = None,
    quantities: Sequence[Quantity] = (),
    progress: Callable[[Step], None] | None = None,
    communicator: Communicator | None = None,
) -> Solution:
    """Warns if the tolerance is missed. Under MPI every rank calls it, and gets the whole solution."""
    check_backend(options)
    subdomains, pins = Subdomains.of(law), pinned_values(law)
    quantities = [*quantities, *pins]

    def solved(formulation: str, spent: float = 0.0) -> Solution:
        left = options.max_seconds and max(options.max_seconds - spent, 1e-9)
        task = Task(law, subdomains, replace(options, max_seconds=left), guess, quantities, communicator or world())
        return solved_task(task, formulation, progress)

    with serial_blas(), _rare_collections():
        solution = solved(chosen_formulation(law, options, quantities))
        if options.formulation == "auto" and may_do_better(solution):
            first, second = solution, solved("variational", solution.seconds)
            solution = second if second.converged or second.error_estimate < first.error_estimate else first
            solution.seconds = first.seconds + second.seconds
    check_pins(solution, pins)
    solution.warnings += tuple(facet_warnings(law.domain, solution.readings))
    solution.origin = SolvedProblem(law, guess, options)
    if solution.reason is not None:
        missed = "" if solution.tolerance is None else f"The tolerance {solution.tolerance:.2g} was not reached: "
        message = f"{missed}{solution.reason}. The error estimate is {solution.error_estimate:.1e}."
        warnings.warn(message, AccuracyWarning, stacklevel=3)
    return solution


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Patches are many small objects in no dead cycle, and Python would search all that it has loaded every few."""
    first, *others = gc.get_threshold()
    gc.set_threshold(first and max(first, 30_000), *others)
    try:
        yield
    finally:
        gc.set_threshold(first, *others)
