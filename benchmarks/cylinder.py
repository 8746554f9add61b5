"""The drag on the cylinder of Schäfer and Turek to 1e-4, against Taylor-Hood elements in NGSolve.

    ./run --peers python benchmarks/cylinder.py [drag] [--quick]

Times are of the CPU, on one thread, from the mesh to the drag and without imports. ridgepde is asked for the tolerance
and must prove it. NGSolve has no estimate: it gets the fastest of a grid of orders and meshes that is within the
tolerance, and the fastest that is as accurate as ridgepde came out. It takes the drag from the residual.
"""

import time
from itertools import product

from harness import ROOT, arguments, isolated, print_table, save_results

DRAG, TOLERANCE = 5.57953523384, 1e-4  # Nabh (1998)
GRID = list(product((3, 4, 5, 6), (0.05, 0.03, 0.015)))  # the velocity's order, and the cells' size on the cylinder


def with_ridgepde(tolerance):
    import ridgepde as rp

    def solved(tolerance):
        problem = rp.read_problem(ROOT / "problems" / "cylinder.yaml", {"solve.tolerance": tolerance})
        return problem, problem.solve()

    solved(0.3)  # loads the libraries and the compiled loops
    start = time.process_time()
    problem, flow = solved(tolerance)
    assert flow.converged
    drag = -500 * problem.report(flow)["force"][0]
    return {"drag": drag, "unknowns": flow.unknowns, "seconds": time.process_time() - start}


def with_ngsolve(order, size):
    import ngsolve as ng
    from netgen.geom2d import SplineGeometry

    ng.SetNumThreads(1)
    outline = SplineGeometry()
    outline.AddRectangle((0, 0), (2.2, 0.41), bcs=("walls", "outlet", "walls", "inlet"))
    outline.AddCircle((0.2, 0.2), r=0.05, leftdomain=0, rightdomain=1, bc="cylinder", maxh=size)
    mesh, start = ng.Mesh(outline.GenerateMesh(maxh=0.3, grading=0.5)), time.process_time()
    mesh.Curve(order)
    space = ng.VectorH1(mesh, order=order, dirichlet="inlet|walls|cylinder") * ng.H1(mesh, order=order - 1)
    ((u, p), (v, q)), flow, push = space.TnT(), ng.GridFunction(space), ng.GridFunction(space)
    flow.components[0].Set((1.2 * ng.y * (0.41 - ng.y) / 0.41**2, 0), definedon=mesh.Boundaries("inlet"))
    push.components[0].Set((1, 0), definedon=mesh.Boundaries("cylinder"))
    last, residual = flow.components[0], flow.vec.CreateVector()
    stokes = 1e-3 * ng.InnerProduct(ng.Grad(u), ng.Grad(v)) - p * ng.div(v) - q * ng.div(u)
    form = ng.BilinearForm((stokes + ng.Grad(u) * u * v).Compile() * ng.dx, nonassemble=True)
    tangent = ng.BilinearForm((stokes + (ng.Grad(u) * last + ng.Grad(last) * u) * v).Compile() * ng.dx)
    for step in range(40):
        if step < 3:  # after which the factor serves
            inverse = tangent.Assemble().mat.Inverse(space.FreeDofs(), inverse="umfpack")
        form.Apply(flow.vec, residual)
        flow.vec.data -= (change := (inverse * residual).Evaluate())
        if change.Norm() < 0.1 * TOLERANCE * flow.vec.Norm():
            break
    form.Apply(flow.vec, residual)
    drag = -500 * ng.InnerProduct(residual, push.vec)
    return {"drag": drag, "unknowns": space.ndof, "seconds": time.process_time() - start}


def main():
    options = arguments(__doc__, "case", ["drag"])

    def judged(run):
        return run | {"error": abs(run["drag"] / DRAG - 1)}

    runs = {"ridgepde": (ours := judged(isolated(with_ridgepde, 0.1 if options.quick else TOLERANCE)))}
    theirs = {each: judged(isolated(with_ngsolve, *each)) for each in (GRID[4:5] if options.quick else GRID)}
    for title, most in ("within the tolerance", TOLERANCE), ("as accurate", ours["error"]):
        if good := [each for each in theirs if theirs[each]["error"] <= most]:
            best = min(good, key=lambda each: theirs[each]["seconds"])
            runs[f"NGSolve {title}: order {best[0]}, cells of {best[1]}"] = theirs[best]
    rows = [
        [
            title,
            f"{r['error']:.1e}",
            f"{r['unknowns']:,}",
            f"{r['seconds']:.2f}",
            f"{ours['seconds'] / r['seconds']:.1f}",
        ]
        for title, r in runs.items()
    ]
    print_table("The cylinder's drag", ["solver", "error", "unknowns", "seconds", "ridgepde over it"], rows)
    save_results(runs, options.out / "cylinder.json")


if __name__ == "__main__":
    main()
