"""What a part costs beyond one solve on one core: two cores, a study of loads, and the first compilation.

    ./run python benchmarks/part_speed.py [cores] [loads] [compile] [--quick]

Times are by the clock, so nothing else may run meanwhile.
"""

import os
import tempfile
import time

from harness import ROOT, arguments, isolated, print_table, save_results

import ridgepde as rp
from ridgepde.parallel.communicator import world

BRACKET, SINK = (str(ROOT / "problems" / f"{name}.yaml") for name in ("bracket", "heat-sink"))
DEFLECTION = {"report": {"deflection": {"value": [70, 22, 3.5], "of": "uz"}}}
PARTS = {
    "heat sink, 1e-4": (SINK, {"solve.tolerance": 1e-4}),
    "bracket, with its peak stress": (BRACKET, {}),
    "bracket, 3e-4": (BRACKET, DEFLECTION | {"solve.tolerance": 3e-4}),
}
SMALL = {"heat sink, 3e-2": (SINK, {"solve.tolerance": 3e-2})}


def timed_solve(path, overrides, repeats):
    """The best of the runs after a first, from reading the files to the solution."""
    times = []
    for _ in range(1 + repeats):
        world().gather(None)
        start = time.perf_counter()
        solution = rp.read_problem(path, overrides).solve()
        times.append(time.perf_counter() - start)
    return {"seconds": min(times[-repeats or None :]), "unknowns": solution.unknowns, "converged": solution.converged}


def cores(is_quick):
    results = {
        name: [isolated(timed_solve, *part, int(not is_quick), **own) for own in ({}, {"threads": 2}, {"ranks": 2})]
        for name, part in (SMALL if is_quick else PARTS).items()
    }
    rows = [
        [
            name,
            f"{one['unknowns']:,}",
            f"{one['seconds']:.1f}",
            *(f"{one['seconds'] / two['seconds']:.2f}" for two in twos),
        ]
        for name, (one, *twos) in results.items()
    ]
    print_table("Two cores", ["part", "unknowns", "seconds on one", "speed-up by threads", "by MPI"], rows)
    return results


def timed_study(count, tolerance):
    """In one process. A run's seconds are from reading its files to its solution."""
    pulls = [[0.3 * k, 0, -1.0 - k] for k in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        overrides = DEFLECTION | {"solve.tolerance": tolerance}
        runs = rp.study(BRACKET, {"boundary.1.neumann": pulls}, overrides, folder, plot=False, jobs=1)["runs"]
    return [{key: run[key] for key in ("seconds", "unknowns", "converged")} for run in runs]


def loads(is_quick):
    count, tolerance = (2, 0.1) if is_quick else (10, 5e-3)
    runs = isolated(timed_study, count, tolerance)
    one = isolated(timed_solve, BRACKET, DEFLECTION | {"solve.tolerance": tolerance}, int(not is_quick))["seconds"]
    total = one + sum(run["seconds"] for run in runs[1:])  # the study's first run also loads the compiled loops
    row = [count, f"{one:.2f}", f"{total:.2f}", f"{total / one:.1f}"]
    print_table("Loads on the bracket", ["loads", "one solve, s", "all, s", "ratio"], [row])
    return runs


def first_solve():
    start = time.perf_counter()
    rp.read_problem(ROOT / "problems" / "cook.yaml").solve(tolerance=1e-2)
    return time.perf_counter() - start


def compile_loops(_):
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        seconds = [isolated(first_solve) for _ in range(2)]
    del os.environ["NUMBA_CACHE_DIR"]
    print_table(
        "A small variational solve in a new process",
        ["first time, s", "afterwards, s"],
        [[f"{each:.1f}" for each in seconds]],
    )
    return seconds


def main():
    tasks = {"cores": cores, "loads": loads, "compile": compile_loops}
    options = arguments(__doc__, "task", tasks)
    save_results({name: tasks[name](options.quick) for name in options.chosen}, options.out / "part-speed.json")


if __name__ == "__main__":
    main()
