import os
import select
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info

from ridgepde.parallel.threads import blas_threads, cores, serial_blas

pytestmark = pytest.mark.skipif(
    find_spec("petsc4py") is None and "CI" not in os.environ, reason="an environment from pip has no PETSc or MPI"
)

SOLVES = """
import itertools, numpy as np, pytest
from dataclasses import replace
from model_systems import model, product
from ridgepde.errors import InputError, SolverError
from ridgepde.linalg.blocks import factor, matrix, ordering
from ridgepde.linalg.blocks.ordering import BlockOrder
from ridgepde.linalg.kept import KeptSolver
from ridgepde.linalg.options import SolverOptions
from ridgepde.linalg.linear import LinearSolver
from ridgepde.parallel.communicator import world
from ridgepde.parallel.threads import cores

communicator = world()
assert (communicator.size, cores(), communicator.gather(communicator.rank)) == (3, 1, [0, 1, 2])
methods = [("petsc", name) for name in ("direct", "block-jacobi", "two-level")] + [("scipy", "two-level")]
# One patch leaves two ranks with no rows.
for (backend, name), (count, kind) in itertools.product(methods, [(1, "definite"), (3, "symmetric"), (3, "general")]):
    system, scales = model(count, kind, modes=2, spread=3, ranks=3, rank=communicator.rank)
    truth = np.random.default_rng(0).normal(size=(count**2, 4)) / scales[:, None]
    with LinearSolver(system, communicator, SolverOptions(backend, name, {}), 2) as solver:
        np.testing.assert_allclose(solver.solve(product(system, truth), 1e-11), truth, rtol=1e-6)
        if name == "direct":
            near = solver.solve_near(product(system, truth), 1e-11, halo=[0])
            assert set(near) == {0, *np.flatnonzero(system.owners == communicator.rank)}
            np.testing.assert_allclose(list(near.values()), truth[list(near)], rtol=1e-6)

factor.SHARED_ENTRIES = matrix.SHARED_ENTRIES = 0
ordering.WIDEST = 8
for count, kind in (1, "definite"), (7, "definite"), (5, "symmetric"), (4, "general"):
    whole = model(count, kind, modes=2)[0]
    blocks, order = matrix.BlockMatrix(whole.blocks, whole.sizes, communicator), BlockOrder(whole.blocks, whole.sizes)
    x = np.random.default_rng(0).normal(size=(count**2, 4, 3))
    loads = np.vstack([load for _, load in sorted(product(whole, x).items())])
    np.testing.assert_allclose(blocks @ np.vstack(x), loads, atol=1e-11)
    np.testing.assert_allclose(factor.BlockFactor(blocks, order, kind).solve(loads), np.vstack(x), atol=1e-8)
    kept = KeptSolver(replace(whole, degrees=lambda _: np.arange(4)), communicator, SolverOptions(None, "two-level"), 2)
    np.testing.assert_allclose(kept.solve(loads[:, :1]), np.vstack(x)[:, :1], atol=1e-7)
    assert (kept.report["pc"] == "two-level") == (kind == "definite")
    if kind == "symmetric":
        with pytest.raises(np.linalg.LinAlgError):
            factor.BlockFactor(blocks, order, "definite")

for culprit, error in (2, InputError("no such tag", ("boundary", 1))), (1, ZeroDivisionError("oops")):
    try:
        with communicator.together():
            if communicator.rank == culprit:
                raise error
    except Exception as raised:
        assert (type(raised), str(raised), vars(raised)) == (type(error), str(error), vars(error))
    else:
        raise AssertionError("the error did not arrive")

if communicator.rank == 1:
    system.blocks[max(system.blocks)][0, 0] = np.nan
try:
    LinearSolver(system, communicator, SolverOptions("petsc", "direct", {}), 2)
except SolverError:
    print(end="done;")  # in one write, or the ranks would interleave
"""


def on_ranks(count, script):
    return subprocess.run(
        ["mpiexec", "-n", str(count), sys.executable, "-c", script],
        cwd=Path(__file__).parents[1] / "linalg",  # for its model systems
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=200,
    )


def test_three_ranks_solve_together_and_share_their_errors():
    run = on_ranks(3, SOLVES)
    assert (run.returncode, run.stdout) == (0, "done;" * 3), run.stderr


@pytest.mark.parametrize("start", ["world()", "stop_all_on_error()"])
def test_an_uncaught_exception_on_one_rank_stops_them_all(start):
    failure = "1 / int(os.environ['PMI_RANK'])"
    run = on_ranks(2, f"import os; from ridgepde.parallel.communicator import *; {start}; {failure}; world().gather(0)")
    assert run.returncode != 0
    assert "ZeroDivisionError" in run.stderr


def test_a_single_rank_does_not_load_mpi():
    run = on_ranks(
        1, "import sys; from ridgepde.parallel.communicator import world; print(world().size, 'mpi4py' in sys.modules)"
    )
    assert run.stdout == "1 False\n"


@pytest.mark.parametrize(("asked", "expected"), [("1", 1), ("2,1", 2), ("64", 4), ("", 4)])
def test_cores_respect_the_affinity_and_the_environment(monkeypatch, asked, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert cores() == expected


def test_serial_blas_limits_the_threads_and_gives_them_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with blas_threads(2):
        with serial_blas():
            assert threads() == {1}
        assert threads() == {2}


def test_a_rank_aborts_only_after_its_last_words_were_read():
    script = (
        "import os, sys; from types import SimpleNamespace as Fake\n"
        "from ridgepde.parallel.communicator import Communicator\n"
        "sys.modules['mpi4py'] = Fake(MPI=Fake(COMM_WORLD=Fake(Abort=os._exit)))\n"
        "sys.stderr.write('the cause'); Communicator(1, 2, Fake()).abort(4)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as rank:
        select.select([rank.stderr], [], [])
        with pytest.raises(subprocess.TimeoutExpired):
            rank.wait(0.3)
        assert rank.stderr.read() == b"the cause"
    assert rank.returncode == 4
