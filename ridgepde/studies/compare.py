"""The same problem file, solved with ridge features at several tolerances and with Lagrange elements."""

from __future__ import annotations

import math
import os
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ridgepde.adaptivity.options import DEFAULT_TOLERANCE, LIMIT_UNKNOWNS
from ridgepde.errors import AccuracyWarning, InputError, SolverError
from ridgepde.linalg.linear import load_backend
from ridgepde.parallel.communicator import world
from ridgepde.plotting.lines.charts import Chart, Line, draw_panels
from ridgepde.plotting.pictures import RenderingError, draw
from ridgepde.problem_file import ProblemFile
from ridgepde.problem_file.results import strict
from ridgepde.studies import distances, series
from ridgepde.studies.fem.field import ElementField
from ridgepde.studies.fem.fluxes import flux_through
from ridgepde.studies.fem.statement import InexpressibleError
from ridgepde.studies.rates import ROUNDING_FLOOR, fitted_rate
from ridgepde.studies.tables import as_text, check_folder, flattened, write_csv, write_json

if TYPE_CHECKING:
    from ridgepde.solution import Solution

Run = dict[str, Any]

TOLERANCE_STEP = 100  # between ridge runs, and from the last of them to the reference
LOOSEST_TOLERANCE, TIGHTEST_TOLERANCE = 1e-2, 1e-11
# The reference may have this many unknowns, or this many times those of the file's solve. Unbounded, 3D takes minutes.
REFERENCE_UNKNOWNS, REFERENCE_GROWTH = 50_000, 10
RATE_LEVELS = 3  # coarser meshes are seldom in the asymptotic range
PICTURES = ("error-unknowns.png", "error-time.png", "difference.png")


def compare(
    path: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None,
    out: Path,
    plot: bool,
    progress: Callable[[Run], None] | None = None,
) -> dict[str, Any]:
    """Write compare.json, compare.csv and the pictures in `out`, and return the first. `progress` gets each run."""
    if world().size > 1:
        raise InputError("compare times every method on one process. Run it without mpiexec.")
    file = ProblemFile(path, overrides)
    for key in {"time", "modes"}.intersection(file.settings):
        with file.explaining():
            raise InputError(
                f"compare is for steady problems, and this one has '{key}'. To see how it converges, use ridgepde "
                "study with --vary solve.tolerance=1e-2,1e-3,1e-4.",
                (key,),
            )
    check_folder(out, "compare")
    with file.explaining(), warnings.catch_warnings():
        warnings.simplefilter("ignore", AccuracyWarning)  # each run says whether it converged
        comparison = _Comparison(file, overrides or {}, progress or (lambda _: None))
        comparison.run_ridges()
        comparison.run_elements()
    result = comparison.result()
    write_csv(
        out / "compare.csv",
        [dict(item for name in run for item in flattened(name, run[name])) for run in result["runs"]],
    )
    write_json(out / "compare.json", result)
    for name in PICTURES:
        (out / name).unlink(missing_ok=True)  # an old one would pass for this comparison's
    if plot:
        comparison.draw(out, result["notes"])
    result["files"] = ["compare.json", "compare.csv", *(name for name in PICTURES if (out / name).exists())]
    write_json(out / "compare.json", result)
    return result


class _Comparison:
    def __init__(self, file: ProblemFile, overrides: Mapping[str, Any], progress: Callable[[Run], None]) -> None:
        self._file, self._overrides, self._progress = file, overrides, progress
        problem = file.problem()
        self._problem = problem = problem.without_pressure or problem
        if any(each.is_auxiliary for each in problem.law.fields):
            raise InputError(
                "compare has no finite elements for a pressure. To see how this problem converges, use ridgepde study "
                "with --vary solve.tolerance=1e-2,1e-3,1e-4."
            )
        if problem.law.complex_shape is not None:
            raise InputError(
                "compare is for real problems, and this one is complex. To see how it converges, use ridgepde study "
                "with --vary solve.tolerance=1e-2,1e-3,1e-4."
            )
        load_backend()  # so that no timing includes it
        self._tolerance = problem.options.tolerance or DEFAULT_TOLERANCE[problem.domain.dimension]
        self._runs: list[Run] = []
        self._notes = list(problem.domain.warnings)
        self._best: tuple[float, str, ElementField] | None = None
        self._floor = 0.0  # errors below this cannot be told from the reference's own

    def _find_reference(self, unknowns: int) -> None:
        """For a problem whose own tolerance took this many unknowns."""
        if self._problem.exact is not None:
            self._reference = distances.exact_sampler(self._problem.exact)
            return
        tolerance = min(self._tolerance, max(self._tolerance / TOLERANCE_STEP, TIGHTEST_TOLERANCE))
        removed = {"space": None, "report": None}
        with warnings.catch_warnings(action="ignore"):  # the file has given its own already
            overrides = {key: value for key, value in self._overrides.items() if key not in removed}
            adaptive = ProblemFile(self._file.path, overrides | removed).problem()
        budget = min(max(REFERENCE_UNKNOWNS, REFERENCE_GROWTH * unknowns), LIMIT_UNKNOWNS)
        solution = adaptive.solve(tolerance=tolerance, max_unknowns=budget)
        self._reference, self._floor = distances.solution_sampler(solution), solution.error_estimate
        if not self._floor < 1:
            raise SolverError(f"there is no reference to compare with: {solution.reason} Give the problem an 'exact'.")
        missed = "" if solution.converged else ", which it did not reach"
        self._notes.append(
            f"The file has no exact solution. The reference is ridgepde at the tolerance {tolerance:g}{missed}, "
            f"with an error estimate of {self._floor:.1e}. Smaller errors are given as that estimate."
        )

    def _report(self, solution: Solution | ElementField) -> dict[str, Any]:
        if not isinstance(solution, ElementField):
            return self._problem.report(solution)
        report = {
            each.name: flux_through(solution, each.tag, each.region, each.direction)
            if each.kind == "flux"
            else solution.read(each)
            for each in self._problem.reports
        }
        missing = ", ".join(repr(name) for name, value in report.items() if value is None)
        note = f"The finite elements leave out {missing}: they have no extremes, no intensities, and no integrals "
        note += "or means over a tag."
        if missing and note not in self._notes:
            self._notes.append(note)
        return report

    def _add(
        self, method: str, solution: Solution | ElementField, seconds: float, error: float, **further: Any
    ) -> None:
        run = {"method": method, "unknowns": solution.unknowns, "coefficients": solution.coefficients}
        run |= {"seconds": seconds, "l2": max(error, self._floor), "report": self._report(solution), **further}
        self._runs.append(strict(run))
        self._progress(self._runs[-1])

    def run_ridges(self) -> None:
        problem = self._problem
        steps = math.floor(math.log(LOOSEST_TOLERANCE / self._tolerance, TOLERANCE_STEP) + 1e-9)
        looser = [float(f"{self._tolerance * TOLERANCE_STEP**step:g}") for step in range(steps, 0, -1)]
        is_fixed = problem.options.space.resolution is not None
        problem.solve(tolerance=LOOSEST_TOLERANCE)  # warms up
        timed = []
        for tolerance in [None] if is_fixed else [*looser, None]:
            start = time.perf_counter()
            solution = problem.solve() if tolerance is None else problem.solve(tolerance=tolerance)
            timed.append((solution, time.perf_counter() - start))
            if solution.tolerance is not None and not solution.converged:
                self._notes.append(f"ridgepde did not reach the tolerance {solution.tolerance:g}: {solution.reason}")
                break
        self._find_reference(solution.unknowns)
        for solution, seconds in timed:
            if problem.exact is None:
                error = distances.solution_error(solution, self._reference)
            else:
                error = problem.errors(solution)["l2"]
            self._add("ridgepde", solution, seconds, error, tolerance=solution.tolerance, converged=solution.converged)
        self._solution = solution

    def run_elements(self) -> None:
        mesh = self._problem.domain.mesh
        methods, notes = series.methods(mesh.dimension)
        self._notes += notes
        if mesh.geometry_map is not None and mesh.geometry_map.degree > 2:
            self._notes.append(
                f"The finite elements follow curved cells of degree {mesh.geometry_map.degree} only to degree 2."
            )
        for method in methods:
            try:
                self._run_series(method)
            except InexpressibleError as error:
                note = f"{method.library} cannot express {error}, so there are no runs of it."
                self._notes += [note] * (note not in self._notes)
        if any("refinements" in run for run in self._runs):
            self._notes.append(
                "The finite elements refine the mesh uniformly. A graded mesh does better at a singularity."
            )

    def _run_series(self, method: series.Method) -> None:
        levels = series.levels_for(self._problem, method)
        if not levels:
            self._notes.append(f"{method.name} was left out, since the mesh is too large for it.")
        for level in levels:
            try:
                field, seconds = series.timed(self._problem, method, level)
            except SolverError as error:
                self._notes.append(f"{method.name} failed after {level} refinements: {error}")
                continue
            start = time.perf_counter() - seconds
            l2 = distances.field_error(field, self._reference)
            self._add(method.name, field, seconds, l2, refinements=level)
            if self._best is None or l2 < self._best[0]:
                self._best = l2, method.name, field
            if time.perf_counter() - start > series.MAX_SECONDS or l2 < max(self._floor, 100 * ROUNDING_FLOOR):
                return

    def _by_method(self) -> dict[str, list[Run]]:
        return {
            name: [run for run in self._runs if run["method"] == name] for name in (run["method"] for run in self._runs)
        }

    def result(self) -> dict[str, Any]:
        rates = {}
        for name, runs in self._by_method().items():
            usable = [
                run
                for run in runs
                if "refinements" in run and (run["l2"] or 0) > max(3 * self._floor, 100 * ROUNDING_FLOOR)
            ]
            rate = fitted_rate([2 ** run["refinements"] for run in usable], [run["l2"] for run in usable], RATE_LEVELS)
            if rate is not None:
                rates[name] = rate
        reference = "ridgepde" if self._problem.exact is None else "exact"
        return {"reference": reference, "runs": self._runs, "rates": rates, "notes": self._notes}

    def draw(self, out: Path, notes: list[str]) -> None:
        title = as_text(self._file.path.name)
        for name, x in zip(PICTURES, ("coefficients", "seconds"), strict=False):
            lines = [
                Line(method, [run[x] for run in runs], [run["l2"] or 0 for run in runs], _style(method))
                for method, runs in self._by_method().items()
            ]
            draw_panels(out / name, title, [Chart(x, "relative L² error", lines)])
        if self._best is not None:
            _, method, field = self._best
            sampled = distances.difference(field, distances.solution_sampler(self._solution))
            try:
                draw(sampled, out / PICTURES[2], "error", f"{method} ({field.coefficients:,} coefficients) − ridgepde")
            except RenderingError as error:
                notes.append(str(error))


def _style(method: str) -> dict[str, Any]:
    """A colour for each order, and dashes for dolfinx."""
    if method == "ridgepde":
        return {"color": "black", "linewidth": 2.2, "marker": "D"}
    return {"color": f"C{int(method[-1]) - 1}", "linestyle": "--" if method.startswith("dolfinx") else "-"}
