"""How the cost grows with the patches, the mesh and the ranks, and what the solver's options do to it.

    ./run python benchmarks/scaling.py [PART...] [--quick]

Every solve has a process of its own, with one thread unless its table says otherwise, and is timed after the
libraries have loaded. Memory is the peak of the whole process.
"""

import math
import tempfile
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import scaling_runs as runs
from harness import arguments, isolated, print_table, save_results

PRECONDITIONERS = ("block-jacobi", "two-level")
FORMULATIONS = ("least-squares", "variational")
# A solve among many is given up after this long, so that one slow method does not hold up its table.
MOST_SECONDS = 60


def cells(run, *formats):
    """A run's entries in a table, or why it has none."""
    if run is None or "failure" in run:
        return [f"over {MOST_SECONDS} s" if run is None else "failed", *[""] * (len(formats) - 1)]
    return [text.format(**run) for text in formats]


def per_tenfold(results):
    """How the time and the memory of each run have grown since the one before."""
    growth = [["", ""]]
    for small, large in pairwise(results):
        decades = math.log10(large["patches"] / small["patches"])
        growth.append([f"{(large[key] / small[key]) ** (1 / decades):.1f}" for key in ("seconds", "gigabytes")])
    return growth


def patches(quick):
    results = [isolated(runs.fixed_space, side, 3) for side in ((3, 6) if quick else (13, 40, 128))]
    formats = "{patches:,}", "{unknowns:,}", "{pc}", "{error:.1e}", "{seconds:.2f}", "{gigabytes:.2f}"
    print_table(
        f"Poisson's equation at resolution 3. The libraries take {results[0]['idle']:.2f} GB of the memory.",
        ["patches", "unknowns", "solver", "error", "seconds", "GB", "time per tenfold", "memory per tenfold"],
        [cells(run, *formats) + ratios for run, ratios in zip(results, per_tenfold(results), strict=True)],
    )
    return results


def part(quick):
    # A patch has 35 coefficients, which the equation reduces to 26 unknowns.
    results = [isolated(runs.heat_sink, count, 2) for count in ((100, 200) if quick else (572, 5_720, 57_200))]
    formats = "{patches:,}", "{unknowns:,}", "{pc}", "{peak_temperature:.4f}", "{seconds:.1f}", "{gigabytes:.2f}"
    print_table(
        "The heat sink in the variational form at resolution 2, on two cores.",
        ["patches", "unknowns", "solver", "peak, °C", "seconds", "GB", "time per tenfold", "memory per tenfold"],
        [cells(run, *formats) + ratios for run, ratios in zip(results, per_tenfold(results), strict=True)],
    )
    return results


def preconditioners(quick):
    # The resolution, and the patches along a side.
    cases = {"Poisson": (4, (8, 64)), "contrast 1e6": (4, (8, 64)), "elasticity in 3D": (2, (4, 8))}
    if quick:
        cases = {"Poisson": (2, (8,))}
    results, rows = [], []
    for (case, (resolution, sides)), formulation in product(cases.items(), FORMULATIONS[: 1 if quick else 2]):
        for side in sides:
            # Block Jacobi would take thousands of iterations on the larger grid.
            pair = {
                name: isolated(runs.preconditioned, case, side, resolution, formulation, name, limit=MOST_SECONDS)
                for name in PRECONDITIONERS[side != sides[0] :]
            }
            results.append({"case": case, "side": side, "formulation": formulation, **pair})
            row = [case, resolution, formulation, *cells(pair["two-level"], "{patches:,}", "{unknowns:,}")]
            rows.append(
                row + [cells(pair[name], "{iterations:,}")[0] if name in pair else "" for name in PRECONDITIONERS]
            )
    print_table(
        "Iterations to 1e-10 in the variational form. In least squares, their sum over the corrections, each to 1e-8.",
        ["problem", "resolution", "formulation", "patches", "unknowns", *PRECONDITIONERS],
        rows,
    )
    return results


def mesh(quick):
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "lshape.msh"))
        # Written elsewhere, since a process starts with the peak memory of its parent.
        triangles = isolated(runs.write_l_shape, path, 20 if quick else 409)
        run = isolated(runs.torsion, path, 1e-8) | {"triangles": triangles}
    formats = "{triangles:,}", "{reading:.1f}", "{seconds:.1f}", "{gigabytes:.2f}", "{unknowns:,}", "{estimate:.1e}"
    print_table(
        "Torsion of the L-shape to 1e-8, from a binary Gmsh file.",
        ["triangles", "seconds to read", "seconds to solve", "GB", "unknowns", "estimate", "error of the rigidity"],
        [cells(run, *formats, "{error:.1e}")],
    )
    return run


def mpi(quick):
    problem = (*((4, 4) if quick else (24, 7)), "2 + sin(5*x)*cos(3*y)")  # patches along a side, resolution, diffusion

    def best(ranks):
        repeats = [isolated(runs.fixed_space, *problem, ranks=ranks) for _ in range(1 if quick else 3)]
        return min(repeats, key=lambda run: run["seconds"]) | {"ranks": ranks}

    results = [best(1), best(2)]
    serial = results[0]
    for run in results:
        difference = np.linalg.norm(np.subtract(run["values"], serial["values"])) / np.linalg.norm(serial["values"])
        run.update(difference=float(difference), gain=serial["seconds"] / run["seconds"])
    formats = "{ranks}", "{seconds:.1f}", "{gain:.2f}", "{error:.1e}", "{difference:.1e}"
    print_table(
        f"Variable diffusion on {serial['patches']:,} patches, with {serial['unknowns']:,} unknowns; best of three.",
        ["ranks", "seconds", "speed-up", "error", "difference from the first"],
        [cells(run, *formats) for run in results],
    )
    return results


def formulations(quick):
    cases = [(name, {}) for name in ("manufactured", "lshape", "kellogg", "heated-cube", "nist/peak", "nist/layer")]
    cases.append(("nist/layer", {"define.eps": 0.005, "solve.tolerance": 1e-6}))  # convection dominates
    if quick:
        cases = [(name, {"solve.tolerance": 1e-4}) for name in ("lshape", "nist/layer")]
    results, rows = [], []
    for name, overrides in cases:
        label = f"`{name}`" + (f", ε = {overrides['define.eps']}" if "define.eps" in overrides else "")
        for formulation in FORMULATIONS:
            settings = overrides | {"solve.formulation": formulation}
            run = isolated(runs.formulated, name, settings, limit=MOST_SECONDS)
            results.append({"problem": name, "formulation": formulation, "run": run})
            reached = "yes" if run and run.get("converged") else "no"
            formats = "{tolerance:.0e}", "{unknowns:,}", "{seconds:.2f}", "{error:.1e} ({quantity})"
            rows.append([label, formulation, *cells(run, *formats), reached])
    header = ["problem", "formulation", "tolerance", "unknowns", "seconds", "relative error", "converged"]
    print_table("The two formulations on files in `problems/`.", header, rows)
    return results


PARTS = {each.__name__: each for each in (patches, part, preconditioners, mesh, mpi, formulations)}

if __name__ == "__main__":
    options = arguments(__doc__, "part", PARTS)
    for name in options.chosen:
        save_results(PARTS[name](options.quick), options.out / f"scaling-{name}.json")
