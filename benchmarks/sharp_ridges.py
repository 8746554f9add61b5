"""Sharp ridges in layers and along fronts, and oscillating ones in waves, as the table of docs/trial-spaces.md.

    ./run --peers python benchmarks/sharp_ridges.py [PROBLEM ...]

Without NGSolve its column is left empty.
"""

import time
import warnings
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec

from harness import arguments, print_table, save_results
from sharp import elements
from sharp.cases import CASES
from sharp.fronts import FrontPlanner
from sharp.grids import GridPlanner
from sharp.layers import GradingPlanner, LayerPlanner
from sharp.planning import Planner, enriched, planned
from trial_spaces import polynomial_space, scientific, substituted

import ridgepde as rp
from ridgepde.adaptivity.least_squares.waves import WavePlanner

COLUMNS = WIDE, POLYNOMIALS, CUT, SHARP, NGSOLVE = (
    "wide ridges",
    "polynomials",
    "polynomials, cut beforehand",
    "sharp or oscillating ridges",
    "NGSolve",
)
# These would take most of the time, and say no more than their rows' neighbours do.
LEFT_OUT = {"waves": [POLYNOMIALS], "turned-waves": [WIDE, POLYNOMIALS, CUT]}
# A solve is repeated up to this often, until it has taken this long in all.
REPEATS, ENOUGH_SECONDS = 4, 1.5
QUICK_TOLERANCE = 1e-3


def substitutions(kind):
    """For each column of ridgepde, the contexts that it solves in."""
    plain, polynomials = partial(planned, Planner), partial(substituted, partial(polynomial_space, is_lean=False))
    own = {
        "layer": {CUT: [partial(enriched, GradingPlanner), polynomials], SHARP: [partial(enriched, LayerPlanner)]},
        "front": {SHARP: [partial(enriched, FrontPlanner)]},
        "waves": {CUT: [partial(planned, GridPlanner), polynomials], SHARP: [partial(planned, WavePlanner)]},
    }
    return {WIDE: [plain], POLYNOMIALS: [plain, polynomials], **own[kind]}


def solved(problem, tolerance, contexts):
    with ExitStack() as stack:
        for context in contexts:
            stack.enter_context(context())
        u = problem.solve(tolerance=tolerance, formulation="least-squares")
    return u.coefficients, u


def measured(case, solve, repeats):
    times = []
    while len(times) < repeats and sum(times) < ENOUGH_SECONDS:
        start = time.process_time()
        unknowns, function = solve()
        times.append(time.process_time() - start)
    return {"unknowns": int(unknowns), "seconds": min(times), "error": case.error(function)}


def row(name, is_quick):
    case = CASES[name]
    problem, tolerance = case.problem(), QUICK_TOLERANCE if is_quick else case.tolerance
    solvers = {
        column: partial(solved, problem, tolerance, contexts)
        for column, contexts in substitutions(case.kind).items()
        if column not in LEFT_OUT.get(name, ()) and (column == SHARP or not is_quick)
    }
    if find_spec("ngsolve") is not None:
        solvers[NGSOLVE] = elements.prepared(name, *elements.TUNED[name])
    runs = {column: measured(case, solve, 1 if is_quick else REPEATS) for column, solve in solvers.items()}
    return {"problem": name, "tolerance": tolerance, "runs": runs}


def print_tables(rows):
    texts = {
        "seconds": ("CPU seconds:", "{:.2g}".format),
        "unknowns": ("Coefficients, or NGSolve's unknowns:", "{:,}".format),
        "error": ("The true error:", scientific),
    }
    for key, (title, text) in texts.items():
        lines = [
            [each["problem"], scientific(each["tolerance"], 0)]
            + [text(each["runs"][column][key]) if column in each["runs"] else "" for column in COLUMNS]
            for each in rows
        ]
        print_table(title, ["problem", "tolerance", *COLUMNS], lines)


def main():
    options = arguments(__doc__, "problem", CASES)
    warnings.simplefilter("ignore", rp.AccuracyWarning)
    # So that imports and compiling do not count.
    solved(CASES["layer"].problem(), 0.1, substitutions("layer")[WIDE if options.quick else POLYNOMIALS])
    rows = [row(name, options.quick) for name in options.chosen]
    print_tables(rows)
    save_results(rows, options.out / "sharp_ridges.json")


if __name__ == "__main__":
    main()
