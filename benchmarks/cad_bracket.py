"""The bracket from its STEP file to its peak stress within 2%, against NGSolve from the same file.

    ./run --peers python benchmarks/cad_bracket.py

Times are of the CPU, on one thread, with meshing and child processes and without imports. ridgepde is asked for 2%
and must prove it. NGSolve has no estimate: it gets the fastest of a grid of settings that is within 2% of a far finer
solve, and also the time of its everyday way to know that, which is to raise the order until two solves agree.
"""

import os
from itertools import product

import numpy as np
from harness import ROOT, arguments, isolated, print_table, save_results

STEP, PROBLEM = ROOT / "meshes" / "bolted-bracket.step", ROOT / "problems" / "cad-bracket.yaml"
WITHIN = 0.02
# Centres of the faces, which Netgen numbers in its own way.
FACES = {"bolts": [(4, 10, 45), (4, 30, 45)], "tip": [(80, 20, 4)], "fillet": [(10.907, 20, 10.907)]}
# The order, the cells' size in the fillet, and Netgen's cells to a radius of curvature.
GRID, FINE = list(product((2, 3, 4), (100, 4, 2.5), (1, 2))), (5, 2, 2)
EVERYDAY = [(order, 100, 2) for order in (2, 3, 4)]


def cpu_seconds():
    return sum(os.times()[:4])


def with_ridgepde():
    import ridgepde as rp

    box = rp.Domain.box([0, 0, 0], [1, 1, 1])  # loads the libraries and the compiled loops
    rp.Elasticity(box, young=1, poisson=0.3, source=[0, 0, 1], boundary=[rp.Dirichlet([0, 0, 0])]).solve(tolerance=0.3)
    start = cpu_seconds()
    problem = rp.read_problem(PROBLEM)
    meshed = cpu_seconds()
    solution = problem.solve()
    return {
        "peak": problem.report(solution)["peak"],
        "bar": problem.report_errors(solution)["peak"],
        "converged": solution.converged,
        "unknowns": solution.unknowns,
        "meshing": meshed - start,
        "seconds": cpu_seconds() - start,
    }


def with_ngsolve(order, fillet_size, per_radius):
    import ngsolve as ng
    from netgen import occ

    ng.SetNumThreads(1)
    ng.ngsglobals.msg_level = 0
    start = cpu_seconds()
    shape = occ.OCCGeometry(str(STEP)).shape
    for face, (name, centres) in product(shape.faces, FACES.items()):
        if np.linalg.norm(np.array(centres) - tuple(face.center), axis=1).min() < 0.1:
            face.name, face.maxh = name, fillet_size if name == "fillet" else 100
    mesh = ng.Mesh(occ.OCCGeometry(shape).GenerateMesh(curvaturesafety=per_radius, grading=0.6))
    mesh.Curve(order)
    meshed = cpu_seconds()

    def stress(u):
        return 210000 / 1.3 * (ng.Sym(ng.Grad(u)) + 0.3 / 0.4 * ng.Trace(ng.Grad(u)) * ng.Id(3))

    space = ng.VectorH1(mesh, order=order, dirichlet="bolts")
    (u, v), solution = space.TnT(), ng.GridFunction(space)
    a = ng.BilinearForm(ng.InnerProduct(stress(u), ng.Grad(v)).Compile() * ng.dx, symmetric=True)
    load = ng.LinearForm(-500 / 320 * v[2] * ng.ds("tip")).Assemble()
    if order < FINE[0]:
        solution.vec.data = a.Assemble().mat.Inverse(space.FreeDofs(), inverse="sparsecholesky") * load.vec
    else:  # the factor would not fit
        bddc = ng.Preconditioner(a, "bddc")
        solution.vec.data = ng.CGSolver(a.Assemble().mat, bddc.mat, tol=1e-7, maxiter=5000) * load.vec
    deviator = ng.Deviator(stress(solution))
    von_mises = ng.BoundaryFromVolumeCF(ng.sqrt(1.5 * ng.InnerProduct(deviator, deviator)))
    points = mesh.MapToAllElements(ng.IntegrationRule(ng.TRIG, 2 * order), mesh.Boundaries("fillet"))
    peak = float(von_mises(points).max())
    return {"peak": peak, "unknowns": space.ndof, "meshing": meshed - start, "seconds": cpu_seconds() - start}


def main():
    options = arguments(__doc__, "solver", ["ridgepde", "ngsolve"])
    runs, truth = {}, None
    if "ngsolve" in options.chosen:
        fine = isolated(with_ngsolve, *((4, 4, 1) if options.quick else FINE))
        runs["NGSolve, the reference"], truth = fine, fine["peak"]
        grid = {each: isolated(with_ngsolve, *each) for each in (EVERYDAY[:2] if options.quick else GRID)}
        best = min(
            (each for each in grid if abs(grid[each]["peak"] / truth - 1) <= WITHIN),
            key=lambda each: grid[each]["seconds"],
            default=None,
        )
        if best is not None:
            runs[f"NGSolve, its best settings {best}"] = grid[best]
        ladder = [grid[each] for each in EVERYDAY if each in grid]
        agreed = (k for k in range(1, len(ladder)) if abs(ladder[k - 1]["peak"] / ladder[k]["peak"] - 1) <= WITHIN)
        ladder = ladder[: next(agreed, len(ladder)) + 1]
        runs["NGSolve, raising the order"] = ladder[-1] | {"seconds": sum(run["seconds"] for run in ladder)}
    if "ridgepde" in options.chosen:
        runs["ridgepde"] = isolated(with_ridgepde)
    rows = [
        [
            name,
            f"{run['peak']:.1f}" + (f" ± {run['bar']:.1f}" if "bar" in run else ""),
            f"{run['unknowns']:,}",
            f"{run['meshing']:.2f}",
            f"{run['seconds']:.2f}",
            f"{runs['ridgepde']['seconds'] / run['seconds']:.1f}" if "ridgepde" in runs else "",
        ]
        for name, run in runs.items()
    ]
    print_table("The bracket", ["solver", "peak, MPa", "unknowns", "meshing, s", "all, s", "ridgepde over it"], rows)
    save_results(runs, options.out / "cad_bracket.json")


if __name__ == "__main__":
    main()
