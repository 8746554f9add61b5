"""What each MPI rank holds and receives in a solve by least squares.

    ./run python benchmarks/cluster.py [CASE...] [--quick]

`grid` is a variable diffusion on a fixed grid of patches, and `front` refines along a wave front. Each figure is the
largest among the ranks. Counts and bytes do not depend on the machine, so there may be more ranks than cores.
"""

import os
import pickle

from harness import ROOT, arguments, isolated, peak_gigabytes, print_table, save_results
from scaling_runs import grid, manufactured, warm_up

import ridgepde as rp
from ridgepde.formulations.least_squares.assembler import Assembler
from ridgepde.parallel.communicator import Communicator, world

CASES = ("grid", "front")
COLUMNS = {
    "patches": "own patches",
    "built": "patches built in all steps",
    "own": "own unknowns",
    "halo": "neighbours' unknowns",
    "held": "MB of bases and rows",
    "received": "MB received, outside PETSc",
    "growth": "MB of growth in the peak",
}


def solved(case, quick):
    if case == "grid":
        return manufactured(diffusion="2 + sin(3*x*y)").solve(space=grid(4 if quick else 20, 2 if quick else 5))
    problem = rp.read_problem(ROOT / "problems" / "nist" / "wave-front.yaml")
    return problem.solve(formulation="least-squares", tolerance=1e-2 if quick else 1e-6)


def megabytes(assembler):
    """Of the arrays of a rank's patches and faces. One that several share counts once."""
    rows = [each for face, _ in assembler._faces.values() for each in (face.fitted, face.validated)]
    arrays = [each.matrix for each in rows if hasattr(each, "matrix")]
    for batch in (interior.batch for interior in assembler._interiors.values()):
        arrays += [batch.basis.triangle, batch.basis.modes, batch.basis.particular, batch.rows.matrix]
    return sum({id(array): array.nbytes for array in arrays}.values()) / 1e6


def measure(case, quick):
    warm_up()
    idle, facts, solve = peak_gigabytes(), {"built": 0, "received": 0.0}, Assembler.solve

    def counted(collective):
        def call(communicator, *items):
            parts = collective(communicator, *items)
            facts["received"] += sum(len(pickle.dumps(p)) for k, p in enumerate(parts) if k != communicator.rank) / 1e6
            return parts

        return call

    def watched(assembler, *given):
        before = set(assembler._interiors)
        system = (approximation := solve(assembler, *given)).system
        facts["built"] += len(assembler._interiors.keys() - before)
        facts.update(patches=len(system.interiors), own=system.own_size, halo=system.size - system.own_size)
        facts["held"] = megabytes(assembler)
        return approximation

    Communicator.gather, Communicator.exchange = counted(Communicator.gather), counted(Communicator.exchange)
    Assembler.solve = watched
    u = solved(case, quick)
    ranks = world().gather(facts | {"growth": 1000 * (peak_gigabytes() - idle)})
    return {"ranks": ranks, "steps": len(u.history), "estimate": u.error_estimate}


def main():
    options = arguments(__doc__, "case", CASES)
    os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")  # a rank that waits gives up its core
    counts, results = (1, 2) if options.quick else (1, 2, 4), {}
    for case in options.chosen:
        results[case] = runs = {ranks: isolated(measure, case, options.quick, ranks=ranks) for ranks in counts}
        rows = [
            [
                ranks,
                *(f"{round(max(each[key] for each in run['ranks']), 1):,}" for key in COLUMNS),
                f"{run['estimate']:.2e}",
            ]
            for ranks, run in runs.items()
        ]
        print_table(f"`{case}`, in {runs[1]['steps']} solves.", ["ranks", *COLUMNS.values(), "estimate"], rows)
    save_results(results, options.out / "cluster.json")


if __name__ == "__main__":
    main()
