"""A heat sink's first two minutes, problems/heat-sink-warming.yaml, against NGSolve at equal error.

    ./run --peers python benchmarks/warming.py [--quick]

The error is the worst over the twelve saved times of three relative ones: of the rise at 2,000 points, at the sensor,
and of the heat flow. Times are of the CPU, on one thread, from the mesh file to the reports and without imports.
ridgepde is asked for its tolerance and must prove it. NGSolve has no estimate: it gets the fastest of some settings
that is within the tolerance, and the fastest that is as accurate as ridgepde came out. It steps by an L-stable SDIRK
method of order 4, with one Cholesky factor for the short steps of the start and one for the rest.
"""

import time
from itertools import product

import numpy as np
from harness import ROOT, arguments, isolated, print_table, save_results
from parts.cells import Cells
from ruamel.yaml import YAML

PROBLEM, MESH = ROOT / "problems" / "heat-sink-warming.yaml", ROOT / "meshes" / "heat-sink.msh"
# NGSolve's order, its layers toward the singular edges, and its steps to the first saved time and to each later one.
GRID = [(*space, first, 1) for space, first in product([(2, 0), (3, 0), (2, 1), (3, 1), (4, 0)], (3, 5))]
REFERENCE = 4, 1, 12, 2
BUTCHER = [
    [],
    [1 / 2],
    [17 / 50, -1 / 25],
    [371 / 1360, -137 / 2720, 15 / 544],
    [25 / 24, -49 / 48, 125 / 16, -85 / 12],
]
DIAGONAL = 1 / 4


def sample_points():
    cells, random = Cells.read(MESH), np.random.default_rng(0)
    corners = cells.points[cells.vertices]
    volumes = np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1]))
    return cells.straight(random.choice(len(volumes), 2000, p=volumes / volumes.sum()), random.dirichlet([1] * 4, 2000))


def with_ridgepde():
    import ridgepde as rp

    box, wall = rp.Domain.box([0, 0, 0], [1, 1, 1]), [rp.Convection(1, 0)]  # loads the libraries and the compiled loops
    rp.Poisson(box, source=1, boundary=wall, time={"end": 1, "save": 1}).solve(tolerance=0.1)
    start = time.process_time()
    problem = rp.read_problem(PROBLEM)
    history = problem.solve()
    series, seconds, points = problem.report_series(history), time.process_time() - start, sample_points()
    later = int(history.times[0] == 0)
    return {name: values[later:] for name, values in series.values.items()} | {
        "field": [state(points).tolist() for state in history.states[later:]],
        "bars": {name: values[later:] for name, values in series.errors.items()},
        "converged": history.converged,
        "unknowns": history.unknowns,
        "seconds": seconds,
    }


def with_ngsolve(order, layers, first_steps, later_steps):
    """For the rise above the air's temperature."""
    import ngsolve as ng
    from parts.elements import build_mesh
    from parts.grading import Graded

    given, start = YAML(typ="safe").load(PROBLEM), time.process_time()
    (chip, air), cells = given["boundary"], Cells.read(MESH)
    plain = Graded(cells.points, cells.vertices, np.arange(len(cells.nodes)), cells.facets, cells.tags, None)
    graded = Graded.of(cells) if layers else plain
    for _ in range(layers):
        graded = graded.layered(np.unique(graded.ridges))
    mesh = build_mesh(cells, graded)[0]
    space, (film, ambient) = ng.H1(mesh, order=order), air["convection"].values()
    (u, v), capacity = space.TnT(), np.prod([float(each) for each in given["equation"]["capacity"].split("*")])
    stiffness = given["equation"]["diffusion"] * ng.grad(u) * ng.grad(v) * ng.dx + film * u * v * ng.ds("air")
    m, k = (ng.BilinearForm(each, symmetric=True).Assemble().mat for each in (capacity * u * v * ng.dx, stiffness))
    shifted, area = m.CreateMatrix(), ng.Integrate(ng.CF(1) * ng.ds("chip"), mesh)
    load, losses = (ng.LinearForm(each).Assemble().vec for each in (v * ng.ds("chip"), film * v * ng.ds("air")))
    rise, known, sensor = ng.GridFunction(space), load.CreateVector(), mesh(*given["report"]["sensor"]["value"])
    x, result, states = rise.vec.FV().NumPy(), {"sensor": [], "heat_flow": []}, []
    for number, steps in enumerate([first_steps] + [later_steps] * (given["time"]["save"] - 1)):
        shift = steps * given["time"]["save"] / given["time"]["end"] / DIAGONAL
        if number < 2:
            shifted.AsVector().data, inverse = shift * m.AsVector() + k.AsVector(), None
            inverse = shifted.Inverse(inverse="sparsecholesky")
        for _ in range(steps):
            before, slopes = x.copy(), []
            for row in BUTCHER:
                known.FV().NumPy()[:] = before + sum(a * slope for a, slope in zip(row, slopes, strict=True))
                rise.vec.data = inverse * (shift * (m * known) + chip["total_flux"] / area * load).Evaluate()
                slopes.append((x - known.FV().NumPy()) / DIAGONAL)
        result["sensor"].append(ambient + rise(sensor))
        result["heat_flow"].append(-ng.InnerProduct(losses, rise.vec))
        states.append(x.copy())
    seconds, points, result["field"] = time.process_time() - start, mesh(*sample_points().T), []
    for x[:] in states:
        result["field"].append((ambient + rise(points)[:, 0]).tolist())
    return result | {"ambient": ambient, "unknowns": space.ndof, "seconds": seconds}


def judged(run, truth):
    errors = {}
    for name, level in {"field": truth["ambient"], "sensor": truth["ambient"], "heat_flow": 0}.items():
        found, known = (np.reshape(each[name], (len(truth[name]), -1)) for each in (run, truth))
        errors[name] = float((np.linalg.norm(found - known, axis=1) / np.linalg.norm(known - level, axis=1)).max())
    return {"errors": errors, "error": max(errors.values()), "unknowns": run["unknowns"], "seconds": run["seconds"]}


def main():
    options = arguments(__doc__, "case", ["heat-sink"])
    truth, found = isolated(with_ngsolve, *((3, 0, 8, 1) if options.quick else REFERENCE)), isolated(with_ridgepde)
    ours = judged(found, truth) | {"converged": found["converged"]}
    ours["error_over_bar"] = max(
        np.abs(np.subtract(found[k], truth[k]) / bars).max() for k, bars in found["bars"].items()
    )
    theirs = {each: judged(isolated(with_ngsolve, *each), truth) for each in (GRID[:2] if options.quick else GRID)}
    runs, tolerance = {"ridgepde": ours}, YAML(typ="safe").load(PROBLEM)["solve"]["tolerance"]
    for title, most in ("within the tolerance", tolerance), ("as accurate", ours["error"]):
        if good := [each for each in theirs if theirs[each]["error"] <= most]:
            best = min(good, key=lambda each: theirs[each]["seconds"])
            runs["NGSolve {}: order {}, {} layers, {} and {} steps".format(title, *best)] = theirs[best]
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
    print_table("A heat sink warms", ["solver", "error", "unknowns", "seconds", "ridgepde over it"], rows)
    options.out.mkdir(parents=True, exist_ok=True)
    save_results(runs | {"grid": [[*each, run] for each, run in theirs.items()]}, options.out / "warming.json")


if __name__ == "__main__":
    main()
