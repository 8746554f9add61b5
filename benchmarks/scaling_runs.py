"""The single measurements of scaling.py. Each is called in a process of its own."""

import os
import time
import warnings

import numpy as np
from harness import ROOT, peak_gigabytes

import ridgepde as rp

RIGIDITY = 0.2140758026865  # ∫u for −Δu = 1 on the L-shape, with u = 0 on its boundary
# For problem files without `exact`: a reported quantity, and its true value.
KNOWN = {"lshape": ("rigidity", RIGIDITY), "heated-cube": ("through_top", -1 / 6)}


def manufactured(dimension=2, diffusion=1):
    exact = "sin(3*x)*cos(2*y) + exp(x + y)" if dimension == 2 else "sin(2*x + 1)*cos(y)*exp(z/2)"
    box = rp.Domain.box([0] * dimension, [1] * dimension)
    return rp.Poisson(box, diffusion=diffusion, source="exact", exact=exact, boundary=[rp.Dirichlet("exact")])


def grid(side, resolution, dimension=2):
    return {"resolution": resolution, "patches": (side,) * dimension}


def warm_up():
    """Load the libraries, so that no time includes that."""
    manufactured().solve(space=grid(2, 2))


def timed(solve):
    """The solution, and what it cost."""
    start = time.perf_counter()
    u = solve()
    cost = {"seconds": time.perf_counter() - start, "gigabytes": peak_gigabytes()}
    return u, cost | {"patches": u.patches, "unknowns": u.unknowns, "converged": bool(u.converged), **u.solver}


def sampled(u):
    """Values at fixed points of the unit square, and their relative error as a solution of `manufactured`."""
    x, y = points = np.random.default_rng(0).random((2, 500))
    values, exact = u(points.T), np.sin(3 * x) * np.cos(2 * y) + np.exp(x + y)
    return {"values": values.tolist(), "error": float(np.linalg.norm(values - exact) / np.linalg.norm(exact))}


def fixed_space(side, resolution, diffusion=1):
    warm_up()
    idle = peak_gigabytes()
    u, cost = timed(lambda: manufactured(diffusion=diffusion).solve(space=grid(side, resolution)))
    return cost | sampled(u) | {"idle": idle}


def preconditioned(case, side, resolution, formulation, preconditioner):
    warm_up()
    dimension = 3 if case.endswith("3D") else 2
    if case == "contrast 1e6":
        problem = rp.read_problem(ROOT / "problems" / "inclusion.yaml", {"define.contrast": 1e6})
    elif case == "elasticity in 3D":
        bent = [rp.Dirichlet([0, 0, 0], tag="xmin"), rp.Neumann([0, 0, -1], tag="xmax")]
        problem = rp.Elasticity(rp.Domain.box([0] * 3, [1] * 3), young=1, poisson=0.3, boundary=bent)
    else:
        problem = manufactured(dimension)
    options = {"space": grid(side, resolution, dimension), "formulation": formulation, "preconditioner": preconditioner}
    # The space is fixed, so a file's tolerance does not apply.
    warnings.simplefilter("ignore", rp.AccuracyWarning)
    try:
        u, cost = timed(lambda: problem.solve(**options))
    except rp.SolverError as error:
        return {"failure": str(error)}
    return cost | {"integral": float(u.integral("uz^2" if u.shape else "u^2"))}


def heat_sink(patches, cores):
    os.environ["OMP_NUM_THREADS"] = str(cores)
    warnings.simplefilter("ignore", rp.AccuracyWarning)  # the space is fixed
    problem = rp.read_problem(ROOT / "problems" / "heat-sink.yaml", {"solve.formulation": "variational"})
    problem.solve(space={"resolution": 2, "patches": 100})  # loads the libraries
    u, cost = timed(lambda: problem.solve(space={"resolution": 2, "patches": patches}))
    return cost | {"estimate": u.error_estimate, **{name: float(value) for name, value in problem.report(u).items()}}


def write_l_shape(path, cells):
    """A binary Gmsh file of 6 cells² triangles, with the inner nodes moved at random. Returns their number."""
    import meshio

    i, j = np.indices((2 * cells + 1,) * 2) - cells
    points = np.stack([i, j, 0 * i], axis=-1).astype(float)
    is_inner = (np.maximum(abs(i), abs(j)) < cells) & ((i < 0) | (j > 0))
    points[is_inner, :2] += np.random.default_rng(0).uniform(-0.15, 0.15, (is_inner.sum(), 2))
    is_node, is_square = (i <= 0) | (j >= 0), ((i < 0) | (j >= 0))[:-1, :-1]
    numbers = is_node.cumsum().reshape(is_node.shape) - 1
    a, b, c, d = (part[is_square] for part in (numbers[:-1, :-1], numbers[1:, :-1], numbers[1:, 1:], numbers[:-1, 1:]))
    triangles = np.r_[np.c_[a, b, c], np.c_[a, c, d]]
    tags = {name: [np.ones(len(triangles), int)] for name in ("gmsh:physical", "gmsh:geometrical")}
    mesh = meshio.Mesh(points[is_node] / cells, [("triangle", triangles)], cell_data=tags)
    meshio.gmsh.write(path, mesh, "2.2", binary=True)
    return len(triangles)


def torsion(path, tolerance):
    warm_up()
    start = time.perf_counter()
    domain = rp.Domain.read(path)
    reading = time.perf_counter() - start
    u, cost = timed(lambda: rp.Poisson(domain, source=1, boundary=[rp.Dirichlet(0)]).solve(tolerance=tolerance))
    return cost | {"reading": reading, "estimate": u.error_estimate, "error": abs(u.integral() / RIGIDITY - 1)}


def formulated(name, overrides):
    warm_up()
    warnings.simplefilter("ignore", rp.AccuracyWarning)  # the table says so
    problem = rp.read_problem(ROOT / "problems" / f"{name}.yaml", overrides)
    try:
        u, cost = timed(problem.solve)
    except rp.SolverError as error:
        return {"failure": str(error)}
    if name in KNOWN:
        quantity, value = KNOWN[name]
        error = abs(problem.report(u)[quantity] / value - 1)
    else:
        quantity, error = "L²", problem.errors(u)["l2"]
    return cost | {"tolerance": u.tolerance, "quantity": quantity, "error": float(error)}
