"""What `ridgepde solve` reports, as strict JSON."""

from __future__ import annotations

import cmath
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ridgepde.errors import AccuracyWarning

if TYPE_CHECKING:
    from ridgepde.problems.problem import Problem
    from ridgepde.solution import Solution
    from ridgepde.solution.eigenmodes import Eigenmodes


def result_of(
    problem: Problem, solution: Solution | Eigenmodes, seconds: float, warned: Iterable[str] = ()
) -> dict[str, Any]:
    """The contents of result.json. `warned` are the warnings that the solve gave."""
    from ridgepde.solution.eigenmodes import Eigenmodes

    with collected_warnings() as caught:
        measured = _of_modes(solution) if isinstance(solution, Eigenmodes) else _of_solution(problem, solution)
    return strict(
        {
            "converged": solution.converged,
            "status": solution.status,
            "reason": solution.reason,
            "tolerance": solution.tolerance,
            "error_estimate": solution.error_estimate,
            "unknowns": solution.unknowns,
            "coefficients": solution.coefficients,
            "patches": solution.patches,
            "seconds": seconds,
            "formulation": solution.formulation,
            "solver": solution.solver,
            **measured,
            "history": [asdict(step) for step in solution.history],
            "warnings": list(dict.fromkeys([*solution.domain.warnings, *solution.warnings, *warned, *caught])),
        }
    )


def _of_solution(problem: Problem, solution: Solution) -> dict[str, Any]:
    from ridgepde.solution.evolution import Evolution

    measured: dict[str, Any] = {
        "report": problem.report(solution),
        "report_errors": problem.report_errors(solution),
        "report_points": problem.report_points(solution),
    }
    if profiles := problem.report_profiles(solution):
        measured["profile_errors"] = {name: profile.error for name, profile in profiles.items()}
    if problem.exact is not None:
        measured["errors"] = problem.errors(solution)
    if isinstance(solution, Evolution):
        series = problem.report_series(solution)
        measured["end_time"] = problem._timing and problem._timing.end
        measured |= {"series": {"time": series.times, **series.values}, "series_errors": series.errors}
    return measured


def _of_modes(modes: Eigenmodes) -> dict[str, Any]:
    measured: dict[str, Any] = {"eigenvalues": modes.eigenvalues, "eigenvalue_errors": modes.eigenvalue_errors}
    if modes.frequencies is not None:
        measured |= {"frequencies": modes.frequencies, "frequency_errors": modes.frequency_errors}
    return {**measured, "report": {}, "report_errors": {}, "report_points": {}}


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Yield a list that holds, once the block ends, the text of the warnings given in it."""
    texts: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", AccuracyWarning)
        yield texts
    texts.extend(dict.fromkeys(str(warning.message) for warning in caught))


def strict(value: Any) -> Any:
    """`value` in JSON's own types, with null for a number that is not finite."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): strict(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    if isinstance(value, complex):
        return {"real": value.real, "imag": value.imag} if cmath.isfinite(value) else None
    return None if isinstance(value, float) and not math.isfinite(value) else value


def number_of(value: Any) -> Any:
    """The number or the nested list that `strict` made this of, with NaN for null."""
    if isinstance(value, list):
        return [number_of(item) for item in value]
    if isinstance(value, Mapping):
        return complex(value["real"], value["imag"])
    return math.nan if value is None else value
