"""Eigenvalues against NGSolve: the L-shape to 1e-8, and a bolted bracket and a free tuning fork to 1%.

    ./run --peers python benchmarks/eigenvalues.py [lshape] [bracket] [fork] [--quick]

Times are of the CPU, on one thread, from the mesh to the eigenvalues and without imports. ridgepde is asked for the
tolerance and must prove it. NGSolve has no estimate: it gets the fastest of a grid of settings that is within the
tolerance, and the fastest that is as accurate as ridgepde came out. Its eigenvalues come from ARPACK over its own
Cholesky factor. The fork is modelled and meshed here in Gmsh, and its modes are drawn to fork.png.
"""

import time
from itertools import product

import numpy as np
from harness import ROOT, arguments, isolated, print_table, save_results
from mode_families import LSHAPE

# The count, the tolerance, the shift, and NGSolve's settings: the order, and the layers toward the singularities.
CASES = {
    "lshape": (6, 1e-8, 0, list(product((9, 10, 11), (6, 7, 8, 9)))),
    "bracket": (5, 1e-2, 0, [(2, 0), (2, 1), (2, 2), (3, 0)]),
    "fork": (12, 1e-2, -1e6, [(2, 0), (2, 1), (3, 0)]),
}
REFERENCES = {"bracket": (4, 1), "fork": (4, 1)}
STEEL = {"young": 210000, "poisson": 0.3, "density": 7.85e-9}  # in mm, tonnes and seconds


def write_fork(path):
    """Two prongs of 4 by 6 mm on a round bend, and a round stem."""
    import gmsh
    from parts.meshing import session

    with session():
        model = gmsh.model.occ
        outside, inside = (
            model.fuse([(3, model.addCylinder(0, 0, -3, 0, 0, 6, r))], [(3, model.addBox(-r, 0, -3, 2 * r, 80, 6))])[0]
            for r in (8, 4)
        )
        model.fuse(model.cut(outside, inside)[0], [(3, model.addCylinder(0, -6, 0, 0, -42, 0, 2.5))])
        model.synchronize()
        for name, value in {
            "MeshSizeMax": 6,
            "MeshSizeFromCurvature": 8,
            "ElementOrder": 2,
            "HighOrderOptimize": 2,
        }.items():
            gmsh.option.setNumber(f"Mesh.{name}", value)
        gmsh.model.mesh.generate(3)
        for dimension, name in (2, "skin"), (3, "steel"):
            gmsh.model.addPhysicalGroup(dimension, [tag for _, tag in gmsh.model.getEntities(dimension)], name=name)
        gmsh.write(str(path))


def with_ridgepde(name, path):
    import ridgepde as rp

    def solved():
        if name != "fork":
            return rp.read_problem(ROOT / "problems" / f"{name}-modes.yaml").solve()
        count, tolerance, *_ = CASES[name]
        return rp.Elasticity(rp.Domain.read(path), **STEEL, modes={"count": count}).solve(tolerance=tolerance)

    box = rp.Domain.box([0, 0, 0], [1, 1, 1])  # loads the libraries and the compiled loops
    solved() if name == "lshape" else rp.Elasticity(box, **STEEL, modes={"count": 7}).solve(tolerance=0.1)
    start = time.process_time()
    modes = solved()
    seconds = time.process_time() - start
    if name == "fork":
        modes.plot(path.replace(".msh", ".png"))
    facts = {"bars": modes.eigenvalue_errors.tolist(), "converged": modes.converged, "unknowns": modes.unknowns}
    return {"values": modes.eigenvalues.tolist(), "seconds": seconds} | facts


def _membrane(order, layers):
    import ngsolve as ng
    from netgen.geom2d import SplineGeometry

    outline, corners = SplineGeometry(), [(0, 0), (1, 0), (1, 1), (-1, 1), (-1, -1), (0, -1)]
    vertices = [outline.AppendPoint(*corner, hpref=int(corner == (0, 0))) for corner in corners]
    for index, vertex in enumerate(vertices):
        outline.Append(["line", vertices[index - 1], vertex])
    mesh = ng.Mesh(outline.GenerateMesh(maxh=2))
    mesh.RefineHP(layers, factor=0.25)
    space = ng.H1(mesh, order=order, dirichlet=".*")
    u, v = space.TnT()
    return space, ng.grad(u) * ng.grad(v), u * v


def _solid(path, order, layers):
    import ngsolve as ng
    from parts.cells import Cells
    from parts.elements import build_mesh
    from parts.grading import Graded

    cells = Cells.read(path)
    plain = Graded(cells.points, cells.vertices, np.arange(len(cells.nodes)), cells.facets, cells.tags, None)
    graded = Graded.of(cells) if layers else plain  # which is spared the search for singular edges
    for _ in range(layers):
        graded = graded.layered(np.unique(graded.ridges))
    mesh, bend, _ = build_mesh(cells, graded)
    mesh.SetDeformation(bend)
    space = ng.VectorH1(mesh, order=order, dirichlet="bolts")
    (u, v), (young, ratio, density) = space.TnT(), STEEL.values()
    stress = young / (1 + ratio) * (ng.Sym(ng.Grad(u)) + ratio / (1 - 2 * ratio) * ng.Trace(ng.Grad(u)) * ng.Id(3))
    return space, ng.InnerProduct(stress, ng.Grad(v)), density * u * v


def with_ngsolve(name, path, order, layers):
    import ngsolve as ng
    import parts.elements  # noqa: F401  (outside the clock; it also sets one thread)
    from netgen import geom2d  # noqa: F401
    from scipy.sparse.linalg import LinearOperator, eigsh

    (count, tolerance, shift, _), start = CASES[name], time.process_time()
    space, energy, inertia = _membrane(order, layers) if name == "lshape" else _solid(path, order, layers)
    shifted = energy - shift * inertia if shift else energy
    a, m = (ng.BilinearForm(each.Compile() * ng.dx, symmetric=True).Assemble().mat for each in (shifted, inertia))
    given, result, free = a.CreateColVector(), a.CreateColVector(), np.fromiter(space.FreeDofs(), bool)
    given[:] = 0

    def wrapped(matrix):
        def product(x):
            given.FV().NumPy()[free] = x
            result.data = matrix * given
            return result.FV().NumPy()[free]

        return LinearOperator((int(free.sum()),) * 2, product, dtype=float)

    inverse = wrapped(a.Inverse(space.FreeDofs(), inverse="sparsecholesky"))
    # Rigid motions repeat, and a loose iteration would miss some.
    accuracy = 1e-8 if shift else 0.1 * tolerance**0.5
    values = eigsh(wrapped(a), count, wrapped(m), sigma=shift, OPinv=inverse, tol=accuracy, return_eigenvectors=False)
    return {"values": np.sort(values).tolist(), "unknowns": space.ndof, "seconds": time.process_time() - start}


def raced(name, path, is_quick):
    """The runs by their titles, each with its largest relative error."""
    _, tolerance, _, grid = CASES[name]
    truth = np.array(LSHAPE if name == "lshape" else isolated(with_ngsolve, name, path, *REFERENCES[name])["values"])
    truth[np.abs(truth) < 1e-6 * truth.max()] = 0
    sizes = np.maximum(truth, truth[truth > 0].min())

    def judged(run):
        return run | {"error": float((np.abs(run["values"] - truth) / sizes).max())}

    ours = judged(isolated(with_ridgepde, name, path))
    ours["error_over_bar"] = float((np.abs(ours["values"] - truth) / ours["bars"]).max())
    theirs = {each: judged(isolated(with_ngsolve, name, path, *each)) for each in (grid[-1:] if is_quick else grid)}
    runs = {"ridgepde": ours}
    for title, most in ("within the tolerance", tolerance), ("as accurate", ours["error"]):
        if good := [each for each in theirs if theirs[each]["error"] <= most]:
            best = min(good, key=lambda each: theirs[each]["seconds"])
            runs[f"NGSolve {title}: order {best[0]}, {best[1]} layers"] = theirs[best]
    return runs


def main():
    options, results, rows = arguments(__doc__, "case", list(CASES)), {}, []
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.chosen:
        path = str(options.out / "fork.msh" if name == "fork" else ROOT / "meshes" / "bolted-bracket-curved.msh")
        if name == "fork":
            isolated(write_fork, path)
        results[name] = runs = raced(name, path, options.quick)
        for title, run in runs.items():
            ratio = runs["ridgepde"]["seconds"] / run["seconds"]
            rows.append(
                [name, title, f"{run['error']:.1e}", f"{run['unknowns']:,}", f"{run['seconds']:.2f}", f"{ratio:.1f}"]
            )
    print_table("Eigenvalues", ["case", "solver", "error", "unknowns", "seconds", "ridgepde over it"], rows)
    save_results(results, options.out / "eigenvalues.json")


if __name__ == "__main__":
    main()
