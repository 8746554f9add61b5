"""The iterations of the field split as patches are added, and its cost beside that of a factorisation.

    ./run python benchmarks/field_split.py [PROBLEM...] [--quick]

Every solve has a process of its own, with one thread. Seconds are of the processor, for the whole solve with its
error estimate. Memory is the peak of the process.
"""

import time
import warnings
from unittest.mock import patch

from harness import arguments, isolated, peak_gigabytes, print_table, save_results
from scaling_runs import grid, warm_up

import ridgepde as rp
from ridgepde.linalg.linear import LinearSolver

# Patches along a side, or across the channel.
SIDES = {
    "stokes": (4, 16, 32),
    "stokes-3d": (3, 5, 8),
    "rubber": (4, 16, 32),
    "re-100": (4, 8, 16),
    "channel": (1, 2, 4),
    "slender-patches": (4, 8, 16),
}
MOST_DIRECT = 60_000  # unknowns, so that the benchmark fits in a small machine


def problem_of(name):
    if name == "rubber":
        held = [rp.Dirichlet([0, 0], tag="xmin"), rp.Neumann([0, 1], tag="xmax")]
        return rp.Elasticity(rp.Domain.box([0, 0], [1, 1]), young=250, poisson=0.5, plane="strain", boundary=held)
    if name in ("channel", "slender-patches"):
        ends = [rp.Dirichlet(["y*(1 - y)", 0], tag="xmin"), rp.Pressure(0, tag="xmax"), rp.Dirichlet([0, 0])]
        return rp.Stokes(rp.Domain.box([0, 0], [30, 1]), viscosity=1, boundary=ends)
    lid = ["64*x^2*(1 - x)^2*z*(1 - z)", 0, 0] if name == "stokes-3d" else ["16*x^2*(1 - x)^2", 0]
    cavity = rp.Domain.box([0] * len(lid), [1] * len(lid))
    walls = [rp.Dirichlet(lid, tag="ymax"), rp.Dirichlet([0] * len(lid))]
    return (rp.NavierStokes if name == "re-100" else rp.Stokes)(cavity, viscosity=0.01, boundary=walls)


def measure(name, side, preconditioner):
    """`iterations` are the most of any one linear solve: of Newton's steps, of adjoints and of the estimate."""
    counts, solve, problem = [0], LinearSolver.solve, problem_of(name)

    def counted(solver, *given):
        before, result = solver.report["iterations"], solve(solver, *given)
        counts.append(solver.report["iterations"] - before)
        return result

    warm_up()
    warnings.simplefilter("ignore", rp.AccuracyWarning)
    problem.solve(space=grid(1, 2, dimension := problem.domain.dimension))
    start, space = time.process_time(), grid(side, 5 - dimension, dimension)
    if name == "channel":
        space["patches"] = (30 * side, side)
    with patch.object(LinearSolver, "solve", counted):
        u = problem.solve(space=space, preconditioner=preconditioner)
    cost = {"seconds": time.process_time() - start, "gigabytes": peak_gigabytes(), "iterations": max(counts)}
    return cost | {"patches": u.patches, "unknowns": u.unknowns, "value": u([[0.3, 0.7, 0.4][:dimension]])[0, 0]}


if __name__ == "__main__":
    options, results, rows = arguments(__doc__, "problem", SIDES), [], []
    for name in options.chosen:
        for side in (2,) if options.quick else SIDES[name]:
            split = isolated(measure, name, side, "field-split")
            direct = isolated(measure, name, side, "direct") if split["unknowns"] <= MOST_DIRECT else None
            results.append({"problem": name, "field-split": split, "direct": direct})
            counts = [f"{split[key]:,}" for key in ("patches", "unknowns", "iterations")]
            ratios = [f"{split[key] / direct[key]:.1f}" if direct else "" for key in ("seconds", "gigabytes")]
            difference = f"{abs(split['value'] / direct['value'] - 1):.0e}" if direct else ""
            rows.append([name, *counts, f"{split['gigabytes']:.1f}", *ratios, difference])
    header = ["problem", "patches", "unknowns", "iterations", "GB", "time / direct", "GB / direct", "difference"]
    print_table("Iterations to a residual of 1e-10, at resolution 3 in 2D and 2 in 3D.", header, rows)
    save_results(results, options.out / "field-split.json")
