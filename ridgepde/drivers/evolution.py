"""A problem in time, solved to one tolerance for space and time together."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence

from ridgepde.adaptivity.formulation import Task
from ridgepde.adaptivity.options import Options
from ridgepde.adaptivity.transient.run import TimeRun
from ridgepde.drivers.afterwards import SolvedProblem
from ridgepde.errors import AccuracyWarning, InputError
from ridgepde.estimation.geometry import facet_warnings
from ridgepde.estimation.transient.tails import evolving
from ridgepde.law.conservation import ConservationLaw
from ridgepde.law.subdomains import Subdomains
from ridgepde.linalg.linear import check_backend
from ridgepde.parallel.communicator import world
from ridgepde.parallel.threads import serial_blas
from ridgepde.solution import Step
from ridgepde.solution.evolution import Evolution
from ridgepde.symbolic.quantity import Quantity


def evolve_law(
    law: ConservationLaw,
    options: Options,
    saved: Sequence[float],
    offers_start: bool,
    quantities: Sequence[Quantity],
    progress: Callable[[Step], None] | None,
) -> Evolution:
    """To the last of the `saved` times. Warns if the tolerance is missed. Under MPI every rank does all of the work.

    If it `offers_start`, t = 0 is saved too where the space of the first steps holds the initial data.
    """
    if options.formulation == "least-squares":
        raise InputError("time needs the variational form; remove formulation", ("solve", "formulation"))
    if options.preconditioner not in ("auto", "direct") or options.petsc:
        name = "petsc" if options.petsc else "preconditioner"
        raise InputError(f"steps in time use factors of the solver's own; remove {name}", ("solve", name))
    check_backend(options)
    task = Task(law, Subdomains.of(law), options, None, quantities, world())
    has_followers = not evolving(task.subdomains).all()
    if has_followers and law.time_order == 2:
        raise InputError("in a form of second order in time, every component needs a term in Dt(Dt(w)); add one")
    with serial_blas():
        evolution = TimeRun(task, saved, offers_start and not has_followers, progress).evolution()
    evolution.warnings += tuple(facet_warnings(law.domain, evolution.readings))
    for each in (evolution, *evolution.states):
        each.origin = SolvedProblem(options=options)  # which tells how good an integral is that was not reported
    if evolution.reason is not None:
        missed = "" if evolution.tolerance is None else f"The tolerance {evolution.tolerance:.2g} was not reached: "
        short = "" if evolution.times[-1] == saved[-1] else f" The solution ends at t = {evolution.times[-1]:.6g}."
        message = f"{missed}{evolution.reason}.{short} The error estimate is {evolution.error_estimate:.1e}."
        warnings.warn(message, AccuracyWarning, stacklevel=3)
    return evolution
