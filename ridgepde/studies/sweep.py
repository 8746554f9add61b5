"""One solve for each combination of values of some keys of a problem file."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from ridgepde.errors import InputError
from ridgepde.parallel.communicator import world
from ridgepde.parallel.threads import cores
from ridgepde.plotting.lines.charts import PANELS_ACROSS, draw_panels
from ridgepde.problem_file.keys import key_of, normalised
from ridgepde.problem_file.results import strict
from ridgepde.studies.tables import check_folder, flattened, write_csv, write_json
from ridgepde.studies.trends import Run, has_responses, notes_of, panels_of, rates_of, series_panels_of
from ridgepde.studies.worker import Job, Worker

LIMIT_RUNS = 10_000
JOURNAL = ".study-runs"
TABULATED = (
    "errors",
    "report",
    "report_errors",
    "eigenvalues",
    "eigenvalue_errors",
    "frequencies",
    "frequency_errors",
    "solver",
)


def study(
    path: str | os.PathLike[str],
    vary: Mapping[str, Iterable[Any]],
    overrides: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    plot: bool = True,
    jobs: int | None = None,
    progress: Callable[[Run], None] | None = None,
) -> dict[str, Any]:
    """Solve the problem file once for every combination of the values in `vary`, such as {"define.k": [1, 2, 4]}.

    Writes study.json, study.csv and study.png in `out` (default: results/<the file's stem>), and returns the first:
    {"runs": [{"settings": ..., the keys of a solve, or "error"}], "rates": ..., "notes": ..., "files": ...}.
    `jobs` runs go at a time, and `progress` gets each as it ends. Runs that `out` already holds are not repeated.
    """
    communicator, result = world(), {}
    with communicator.together():
        if communicator.is_root:
            file = Path(path)
            folder = Path("results", file.stem) if out is None else Path(out)
            combinations = _combinations(vary)
            check_folder(folder, "study")
            runs = _runs(file, combinations, overrides or {}, folder, jobs, progress)
            result = _written(file, runs, folder, plot)
    return communicator.gather(result)[0]


def _combinations(vary: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    if not isinstance(vary, Mapping) or not vary or not all(isinstance(key, str) for key in vary):
        raise InputError("a study needs keys to vary, as in {'space.resolution': [4, 6, 8]}.")
    if len(set(map(key_of, vary))) < len(vary):
        raise InputError(f"two of {', '.join(vary)} are the same key. Give all its values in one list.")
    lists = []
    for key, values in vary.items():
        is_list = isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping)
        lists.append(normalised(list(itertools.islice(values, LIMIT_RUNS + 1))) if is_list else [])
        if not lists[-1]:
            raise InputError(f"{key} needs a list of one or more values, not {values!r}.")
    if math.prod(map(len, lists)) > LIMIT_RUNS:
        raise InputError(f"a study is limited to {LIMIT_RUNS:,} runs. Vary fewer keys or values.")
    return [dict(zip(vary, values, strict=True)) for values in itertools.product(*lists)]


def _runs(
    path: Path,
    combinations: Sequence[dict[str, Any]],
    overrides: Mapping[str, Any],
    folder: Path,
    jobs: int | None,
    progress: Callable[[Run], None] | None,
) -> list[Run]:
    if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
        raise InputError(f"jobs must be a whole number of 1 or more, not {jobs!r}.")
    count = min(jobs or cores(), len(combinations))
    workers = [Worker(threads=max(1, cores() // count)) for _ in range(count)]
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def attempt(settings: dict[str, Any]) -> Run | Exception:
        changes = {key: value for key, value in overrides.items() if key not in settings} | settings
        worker = idle.get()
        try:
            return worker.run(Job(path, changes, folder / JOURNAL))
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(count)
    try:
        pending = {pool.submit(attempt, settings): settings for settings in combinations}
        runs = {}
        for future in as_completed(pending):
            answer = future.result()
            failure = {"converged": False, "error": str(answer)}
            runs[future] = {"settings": strict(pending[future]), **(answer if isinstance(answer, dict) else failure)}
            if progress:
                progress(runs[future])
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.stop()
        pool.shutdown()
        for worker in workers:
            worker.close()
    failures = [answer for future in pending if isinstance(answer := future.result(), Exception)]
    if len(failures) == len(runs):  # nothing to save, so earlier results stay
        raise failures[0]
    return [runs[future] for future in pending]


def _written(path: Path, runs: list[Run], folder: Path, plot: bool) -> dict[str, Any]:
    charts = {"study.png": panels_of(runs), "study-series.png": series_panels_of(runs)}
    files = ["study.json", "study.csv", *(name for name, panels in charts.items() if plot and panels)]
    result = {"runs": runs, "rates": rates_of(runs), "notes": notes_of(runs), "files": files}
    write_csv(folder / "study.csv", [_row(run) for run in runs])
    write_json(folder / "study.json", result)
    for name, panels in charts.items():
        if name in files:
            draw_panels(folder / name, path.name, panels, 2 if has_responses(runs) else PANELS_ACROSS)
        else:
            (folder / name).unlink(missing_ok=True)  # it would pass for this study's
    return result


def _row(run: Run) -> dict[str, Any]:
    row = dict(run["settings"])
    row |= {name: run.get(name) for name in ("converged", "unknowns", "patches", "error_estimate", "seconds", "error")}
    if "series" in run:
        row["time"] = run["series"]["time"][-1]
    for name in TABULATED:
        row.update(flattened(name, run.get(name, {})))
    return row
