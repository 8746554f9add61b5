"""The command line and scripts under mpiexec."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(
    find_spec("petsc4py") is None and "CI" not in os.environ, reason="an environment from pip has no PETSc or MPI"
)

PROBLEMS = Path(__file__).parents[1] / "problems"
TOLERANCE = 1e-4
# There may be more ranks than cores, so one that waits must give up its own.
SHARED_CORES = {"OMP_NUM_THREADS": "1", "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"}

EVERY_KIND = f"""
import json, sys
import ufl
import ridgepde as rp

def shipped(name, **overrides):
    return rp.read_problem(f"{{sys.argv[1]}}/{{name}}.yaml", {{"solve.tolerance": {TOLERANCE}, **overrides}})

square, walls, patches = rp.Domain.box([0, 0], [1, 1]), [rp.Dirichlet(0)], {{"patches": 4}}
smooth = dict(exact="cos(pi*x)*exp(y)", source="exact", space=patches, tolerance={TOLERANCE})
known = [rp.Dirichlet("exact")]
problems = {{
    "corner": shipped("lshape"),
    "two-level": shipped("lshape", **{{"solve.preconditioner": "two-level", "solve.formulation": "least-squares"}}),
    "scipy": shipped("lshape", **{{"solve.backend": "scipy"}}),
    "variational": rp.Poisson(square, boundary=known, formulation="variational", **smooth),
    "variational by two levels": rp.Poisson(
        square, boundary=known, formulation="variational", preconditioner="two-level", **smooth
    ),
    "pure Neumann": rp.Poisson(square, boundary=[rp.Neumann("exact")], **smooth),
    "convection": rp.ConvectionDiffusion(square, velocity=[3, "x"], boundary=known, **smooth),
    "waves": rp.Helmholtz(square, wavenumber=5.5, boundary=known, **smooth),
    "nonlinear": rp.Poisson(square, diffusion="4 + u", boundary=known, **smooth),
    "elasticity": rp.Elasticity(
        square, young=1, poisson=0.3, plane="strain", boundary=known, **smooth | {{"exact": ["sin(x + y)", "x*y"]}}
    ),
    "field split": rp.Stokes(
        square, viscosity=1, boundary=known, preconditioner="field-split", **smooth | {{"exact": ["sin(y)", "exp(x)"]}}
    ),
    "interface": shipped("wall"),
    "3D": rp.Poisson(rp.Domain.box([0, 0, 0], [1, 1, 1]), boundary=known, **smooth | {{"space": {{"patches": 2}}}}),
}}
held = [rp.Floating(1, tag="xmin"), rp.TotalFlux(-1, tag="ymax"), rp.Dirichlet(2, point=[0.8, 0.3])]
for name in "variational", "least-squares":
    problems[f"conductor and pin, {{name}}"] = rp.Poisson(
        square, boundary=held, formulation=name, space=patches, tolerance={TOLERANCE}
    )
solutions = {{name: problem.solve() for name, problem in problems.items()}}
V = rp.RidgeSpace(square)
u, v = ufl.TrialFunction(V), ufl.TestFunction(V)
form = ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx == v * ufl.dx
solutions["weak form"] = rp.solve(form, walls, tolerance={TOLERANCE})
solutions["a mode"] = rp.eigensolve(form.lhs, u * v * ufl.dx, walls, count=4, tolerance={TOLERANCE})[3]

results = {{}}
for name, solution in solutions.items():
    assert solution.converged, name
    mesh = solution.domain.mesh
    points = mesh.points[mesh.cells].mean(axis=1)
    results[name] = solution(points).tolist()
from ridgepde.parallel.communicator import world
with open(f"{{world().size}}-{{world().rank}}.json", "w") as file:
    json.dump(results, file)
"""

FAILS_ON_ONE_RANK = """
import os, sys
import ridgepde as rp

stage = "stating"

def source(x):
    if os.environ["PMI_RANK"] == "1" and stage == sys.argv[1]:
        raise OSError("no table of sources on this node")
    return x[:, 0]

problem = rp.Poisson(rp.Domain.box([0, 0], [1, 1]), source=source, boundary=[rp.Dirichlet(0)])
stage = "solving"
problem.solve(space={"patches": 4})
print("finished")
"""


def run(ranks, folder, *arguments, seconds=600):
    launcher = ["mpiexec", "-n", str(ranks)] if ranks > 1 else []
    return subprocess.run(
        [*launcher, sys.executable, *map(str, arguments)],
        cwd=folder,
        env={**os.environ, **SHARED_CORES, "MPIEXEC_TIMEOUT": str(seconds)},  # so that a deadlock ends
        capture_output=True,
        text=True,
    )


def every_kind(ranks, folder):
    done = run(ranks, folder, "-c", EVERY_KIND, PROBLEMS)
    assert done.returncode == 0, done.stderr
    return [json.loads((folder / f"{ranks}-{rank}.json").read_text()) for rank in range(ranks)]


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return every_kind(1, tmp_path_factory.mktemp("serial"))[0]


@pytest.mark.parametrize("ranks", [2, 3])
def test_every_rank_of_a_script_ends_with_the_serial_solution(serial, tmp_path, ranks):
    first, *others = every_kind(ranks, tmp_path)
    assert all(other == first for other in others)
    for name, values in serial.items():
        assert np.linalg.norm(np.subtract(first[name], values)) <= TOLERANCE * np.linalg.norm(values), name


@pytest.mark.parametrize("ranks", [2, 3])
def test_the_command_prints_and_writes_once(tmp_path, ranks):
    done = run(ranks, tmp_path, "-m", "ridgepde", "solve", PROBLEMS / "lshape.yaml", "--json", "--no-plot")
    assert done.returncode == 0, done.stderr
    result, folder = json.loads(done.stdout), tmp_path / "results/lshape"
    assert result["solver"]["backend"] == "petsc"
    assert result["report"]["rigidity"] == pytest.approx(0.2140758027, rel=1e-8)
    assert sorted(path.name for path in folder.iterdir()) == ["result.json", "solution.npz", "solution.vtu"]
    assert json.loads((folder / "result.json").read_text()) == result


def test_bad_input_is_reported_once_with_its_status(tmp_path):
    done = run(2, tmp_path, "-m", "ridgepde", "solve", PROBLEMS / "lshape.yaml", "--set", "equation.diffusion=x")
    assert done.returncode == 2
    assert done.stderr.count("error:") == 1
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("stage", ["stating", "solving"])
def test_an_error_on_one_rank_stops_them_all(tmp_path, stage):
    done = run(2, tmp_path, "-c", FAILS_ON_ONE_RANK, stage, seconds=60)
    assert done.returncode != 0
    assert "no table of sources on this node" in done.stderr
    assert "finished" not in done.stdout
    assert "TIMED OUT" not in done.stdout + done.stderr


def test_a_study_runs_once_and_every_rank_gets_it(tmp_path):
    script = (
        "import sys, ridgepde as rp\n"
        "(run,) = rp.study(sys.argv[1], {'solve.tolerance': [1e-3]}, plot=False)['runs']\n"
        "sys.stdout.write(f\"{run['converged']} {run['resumed']};\")"
    )
    done = run(2, tmp_path, "-c", script, PROBLEMS / "lshape.yaml")
    assert done.stdout == "True False;" * 2, done.stderr
