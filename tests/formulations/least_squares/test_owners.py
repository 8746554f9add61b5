import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from ridgepde.formulations.least_squares.owners import shared_out

SIDE, RANKS = 12, 4
NUMBERS = np.arange(SIDE**2).reshape(SIDE, SIDE)
EDGES = np.r_[np.c_[NUMBERS[1:].ravel(), NUMBERS[:-1].ravel()], np.c_[NUMBERS[:, 1:].ravel(), NUMBERS[:, :-1].ravel()]]
QUARTERS = (2 * (NUMBERS // SIDE >= SIDE // 2) + (NUMBERS % SIDE >= SIDE // 2)).ravel()


def test_the_first_patches_are_shared_evenly_with_few_faces_between_ranks():
    owners = shared_out(np.full(SIDE**2, 50), EDGES, np.full(SIDE**2, -1), RANKS)
    assert np.bincount(owners).tolist() == [SIDE**2 // RANKS] * RANKS
    assert np.count_nonzero(np.diff(owners[EDGES])) <= 3 * SIDE  # which strips would have


def test_a_few_new_patches_are_shared_out_and_move_no_others():
    before = QUARTERS.copy()
    before[NUMBERS[4:8, 4:8]] = -1
    owners = shared_out(np.full(SIDE**2, 50), EDGES, before, RANKS)
    assert (owners == before)[before >= 0].all()
    assert np.bincount(owners[before < 0]).tolist() == [4] * RANKS


def test_patches_move_once_a_rank_holds_too_many():
    before = np.where(QUARTERS == 3, 0, QUARTERS)
    before[-1] = -1
    owners = shared_out(np.full(SIDE**2, 50), EDGES, before, RANKS)
    assert np.bincount(owners).tolist() == [SIDE**2 // RANKS] * RANKS
    assert np.count_nonzero(owners == before) >= SIDE**2 // 2


MOVING = """
import ridgepde as rp
from ridgepde.formulations.least_squares import owners
from ridgepde.parallel.communicator import world

owners.MOST_LOAD = 0  # so that every step takes a new partition
problem = rp.Poisson(
    rp.Domain.box([0, 0], [1, 1]),
    exact="exp(-400*((x - 0.3)^2 + (y - 0.4)^2)) - pi/400",
    source="exact",
    boundary=[rp.Neumann("exact")],
    report={"top": {"value": [0.3, 0.4]}},
)
u = problem.solve(tolerance=1e-4, formulation="least-squares")
if world().is_root:
    print(len(u.history), problem.errors(u)["l2"] / u.error_estimate, problem.report(u)["top"])
"""


@pytest.mark.skipif(find_spec("petsc4py") is None, reason="an environment from pip has no PETSc or MPI")
def test_a_solve_whose_patches_move_between_ranks_keeps_its_promise():
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1", "MPIEXEC_TIMEOUT": "300"}
    printed = subprocess.check_output(["mpiexec", "-n", "2", sys.executable, "-c", MOVING], env=environment)
    solves, error_per_estimate, top = map(float, printed.split())
    assert solves > 2 and error_per_estimate < 1
    assert top == pytest.approx(1 - np.pi / 400, rel=1e-4)
