"""Does a fine mesh cost more than reading it? Solves problems/heat-sink.yaml on about 8,600 and 550,000 cells.

    ./run python benchmarks/part_scaling.py [--cache DIR] [--limit SECONDS]

Each time is taken in a fresh process on one core, after a solve that loads the compiled code. Exits 1 if the fine solve
takes over 3 times as long as the fine read and the coarse solve together, needs over 3 GB, or does not converge.
"""

import argparse
import sys
import time
from pathlib import Path

from harness import ROOT, isolated, peak_gigabytes, print_table

import ridgepde as rp
from ridgepde.files import replacing

PROBLEM, SHAPE = ROOT / "problems" / "heat-sink.yaml", ROOT / "meshes" / "heat-sink.geo"
SIZES = {"coarse": 0.0038, "fine": 0.000705}  # of a cell, in metres
MOST_RATIO, MOST_GIGABYTES = 3, 3


def make_mesh(size, path):
    import gmsh
    from parts.meshing import session

    with session(), replacing(path) as draft:
        gmsh.open(str(SHAPE))
        gmsh.option.setNumber("Mesh.MeshSizeMax", size)
        gmsh.option.setNumber("Mesh.Binary", 1)
        gmsh.model.mesh.generate(3)
        gmsh.write(str(draft))


def measure(task, path):
    rp.read_problem(PROBLEM).solve()
    start, result = time.perf_counter(), {}
    if task == "read":
        domain = rp.Domain.read(path)
    else:
        problem = rp.read_problem(PROBLEM, {"domain.mesh": path})
        solution = problem.solve()
        domain = solution.domain
        result = {"status": solution.status, "coefficients": solution.coefficients, "report": problem.report(solution)}
    return result | {"seconds": time.perf_counter() - start, "GB": peak_gigabytes(), "cells": len(domain.mesh.cells)}


def row(name, result):
    report = ", ".join(f"{key} {value:.5g}" for key, value in result.get("report", {}).items())
    costs = f"{result['cells']:,}", f"{result['seconds']:.2f}", f"{result['GB']:.2f}"
    return [name, *costs, result.get("coefficients", ""), result.get("status", ""), report]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cache", type=Path, default=ROOT / "results" / "part-scaling", metavar="DIR")
    parser.add_argument("--limit", type=float, default=600, metavar="SECONDS", help="for each process")
    parser.add_argument("--meshes-only", action="store_true", help="fill the cache, and solve nothing")
    given = parser.parse_args()
    paths = {name: str(given.cache.resolve() / f"heat-sink-{name}.msh") for name in SIZES}
    for name, path in paths.items():
        if not Path(path).exists():
            isolated(make_mesh, SIZES[name], path)  # a child's peak memory would otherwise start from Gmsh's
    if given.meshes_only:
        return 0
    results = {}
    for task, name in [("read", "fine"), ("solve", "coarse"), ("solve", "fine")]:
        if (result := isolated(measure, task, paths[name], limit=given.limit)) is None:
            sys.exit(f"to {task} on the {name} mesh takes over {given.limit:g} s")
        results[f"{task}, {name}"] = result
    header = ["task", "cells", "seconds", "peak GB", "coefficients", "status", "report"]
    print_table("The heat sink; a solve includes reading its mesh", header, [row(*each) for each in results.items()])
    read, coarse, fine = results.values()
    ratio = fine["seconds"] / (read["seconds"] + coarse["seconds"])
    print(f"fine solve / (fine read + coarse solve): {ratio:.2f}")
    return int(ratio > MOST_RATIO or fine["GB"] > MOST_GIGABYTES or {coarse["status"], fine["status"]} != {"converged"})


if __name__ == "__main__":
    sys.exit(main())
