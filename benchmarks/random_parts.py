"""Do the estimate and the bars hold on parts? Solves seeded random parts beside a much finer solution by NGSolve.

    ./run --peers python benchmarks/random_parts.py [--seeds A:B] [--only N] [--limit SECONDS] [--cache DIR]
    ./run --peers python benchmarks/random_parts.py --references-only

Each part is kept in DIR/SEED as part.yaml, part.msh and reference.npz; with those, judging needs no NGSolve. Remove
them after a change to benchmarks/parts. The error is in L², from the level. Exits 1 if under 95% converge, if a run
claims convergence with an error above its tolerance, or if a quantity lies outside its bar. An error counts only beyond
the reference's uncertainty.
"""

import argparse
import math
import multiprocessing
import os
import signal
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from harness import ROOT, THREAD_LIMITS
from parts.judging import HEADER, Reference, Run, summarise

import ridgepde as rp

REFERENCE_SECONDS, GRACE_SECONDS = 900, 120  # after which a process is taken to hang


def prepare(seed, folder, progress=None):
    from parts import drawing, reference

    about = drawing.write_part(seed, folder)
    found = reference.compute(folder / "part.yaml", progress=progress)
    found.about |= about
    found.save(folder / "reference.npz")


def solve(seed, folder, limit, progress=None):
    reference = Reference.load(folder / "reference.npz")
    run, start = Run.beside(seed, reference), time.perf_counter()
    problem = rp.read_problem(folder / "part.yaml")
    with warnings.catch_warnings():
        if not progress:
            warnings.simplefilter("ignore", rp.AccuracyWarning)
        solution = problem.solve(progress=progress, max_seconds=limit)
        reports, bars = problem.report(solution), problem.report_errors(solution)
    run.seconds, run.status = time.perf_counter() - start, solution.status
    run.estimate, run.coefficients = solution.error_estimate, solution.coefficients
    run.judge(reference, solution(reference.points), reports, bars)
    if progress:
        for name, known in reference.quantities.items():
            progress(f"{name}: {reports[name]} ± {bars[name]}; reference {known['value']} ± {known['uncertainty']:.1e}")
    return run


def _timed(seconds, function, *values):
    signal.signal(signal.SIGALRM, signal.SIG_DFL)  # ends the process even inside compiled code
    signal.alarm(math.ceil(seconds))
    try:
        return function(*values)
    finally:
        signal.alarm(0)


class Worker:
    """Another process, replaced if it dies or hangs, so that one crash does not lose the other runs."""

    def __init__(self):
        self.pool = None

    def __call__(self, seconds, function, *values):
        self.pool = self.pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self.pool.submit(_timed, seconds, function, *values).result()
        except BrokenProcessPool:
            self.pool = None
            raise RuntimeError(f"the process died, or ran for over {seconds:.0f} s") from None


def in_place(_, function, *values):
    """Runs in this process, and prints each step."""
    return function(*values, print)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", default="3000:3101", metavar="A:B", help="from A up to but not including B")
    parser.add_argument("--only", type=int, metavar="N", help="one seed, with its steps and any traceback")
    parser.add_argument("--limit", type=float, default=60, metavar="SECONDS", help="max_seconds of each solve")
    parser.add_argument("--cache", type=Path, default=ROOT / "results" / "random-parts", metavar="DIR")
    parser.add_argument("--references-only", action="store_true", help="fill the cache, and solve nothing")
    given = parser.parse_args()
    seeds = range(*map(int, given.seeds.split(":"))) if given.only is None else [given.only]
    if not seeds:
        parser.error("no seed is selected")
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    call, runs = Worker() if given.only is None else in_place, []
    if not given.references_only:
        print(HEADER, flush=True)
    for seed in seeds:
        folder, run = given.cache / str(seed), Run(seed)
        try:
            if not (folder / "reference.npz").exists():
                call(REFERENCE_SECONDS, prepare, seed, folder)
            reference = Reference.load(folder / "reference.npz")
            if given.references_only:
                print(seed, "{family}, {physics}, order {order}, {cells} cells:".format(**reference.about), reference)
                sys.stdout.flush()
                continue
            run = Run.beside(seed, reference)
            run = call(2 * given.limit + GRACE_SECONDS, solve, seed, folder, given.limit)
        except Exception as error:
            if given.only is not None:
                raise
            run.status = " ".join(f"{type(error).__name__}: {error}".split())
        runs.append(run)
        print(run, flush=True)
    return int(bool(runs) if given.references_only else not summarise(runs))


if __name__ == "__main__":
    sys.exit(main())
