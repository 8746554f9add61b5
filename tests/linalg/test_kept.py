from dataclasses import replace

import numpy as np
import pytest

import ridgepde as rp
from ridgepde.linalg import choice
from ridgepde.linalg.blocks import two_level
from ridgepde.linalg.kept import KeptSolver
from ridgepde.linalg.options import SolverOptions
from ridgepde.parallel.communicator import alone

DEGREES = np.indices((3, 3)).sum(axis=0).ravel()


@pytest.fixture
def kept(systems):
    def make(count=6, preconditioner="auto", made="definite", called=None, spread=3):
        """A solver, three loads of unlike sizes and an empty one, and the largest error of their solutions."""
        system, scales = systems.model(count, made, spread=spread)
        system = replace(system, kind=called or made, degrees=lambda _: DEGREES)
        units = np.array([1, 1e-200, 1e200, 0]) / scales[:, None, None]
        truth = np.random.default_rng(0).uniform(-1, 1, (count**2, 9, 4)) * units
        loads = np.vstack([load for _, load in sorted(systems.product(system, truth).items())])
        solver = KeptSolver(system, alone(), SolverOptions(None, preconditioner), 2)
        return solver, loads, lambda x: np.abs((x.reshape(truth.shape) - truth) / np.where(units, units, 1e-300)).max()

    return make


@pytest.fixture
def slow_factors(monkeypatch):
    """As if every factor took as long as some hundreds of iterations."""
    monkeypatch.setattr(choice, "FLOPS_PER_ENTRY", 0.03)


@pytest.mark.parametrize(("preconditioner", "pc"), [("auto", "cholesky"), ("two-level", "two-level")])
@pytest.mark.parametrize("called", ["definite", "symmetric"])
def test_columns_of_any_size_are_solved_together(kept, preconditioner, pc, called):
    solver, loads, error = kept(preconditioner=preconditioner, called=called)
    assert error(solver.solve(loads)) < 1e-7 and solver.report["pc"] == pc


@pytest.mark.parametrize("preconditioner", ["auto", "two-level"])
def test_a_matrix_that_is_not_definite_after_all_goes_to_the_back_end(kept, preconditioner):
    solver, loads, error = kept(4, preconditioner, made="symmetric")
    assert error(solver.solve(loads)) < 1e-6 and solver.report["ksp"] == "gmres"


def test_auto_iterates_to_a_factor_s_digits_until_a_factor_would_have_been_cheaper(kept, slow_factors):
    solver, loads, error = kept()
    methods = []
    for _ in range(20):
        assert error(solver.solve(loads)) < 1e-10
        methods.append(solver.report["pc"])
    assert (methods[0], methods[-1]) == ("two-level", "cholesky")


def test_auto_iterates_on_a_smaller_coarse_space_where_memory_is_short(kept, monkeypatch):
    monkeypatch.setattr(choice, "FACTOR_ENTRIES", 0)
    counts = []
    for entries in np.inf, 0:
        monkeypatch.setattr(choice, "COARSE_ENTRIES", entries)
        solver, loads, error = kept(12)
        assert error(solver.solve(loads)) < 1e-9
        counts.append(solver.report["iterations"])
    assert 10 < counts[0] < counts[1] < 2 * counts[0]


def test_nested_dissection_gives_the_same_solution(kept, monkeypatch):
    monkeypatch.setattr(choice, "DISSECTION_FLOPS", 0)
    monkeypatch.setattr("ridgepde.linalg.blocks.elimination._minimum_degree", lambda _, count: np.arange(count))
    solver, loads, error = kept(20)
    assert error(solver.solve(loads)) < 1e-11


def test_a_load_that_is_not_finite_is_refused(kept):
    solver, loads, _ = kept(2, "two-level")
    with pytest.raises(rp.SolverError, match="not finite"):
        solver.solve(np.full_like(loads, np.nan))


def test_a_solve_and_its_estimate_share_the_coarse_factor(monkeypatch):
    made, factor = [], two_level.BlockFactor
    monkeypatch.setattr(two_level, "BlockFactor", lambda *given: made.append(1) or factor(*given))
    problem = rp.Poisson(rp.Domain.box([0, 0], [1, 1]), source=1, boundary=[rp.Dirichlet(0)])
    problem.solve(space={"resolution": 2, "patches": (3, 3)}, formulation="variational", preconditioner="two-level")
    assert len(made) == 1


def test_the_iterations_of_a_bent_block_are_flat():
    held = [rp.Dirichlet([0, 0], tag="xmin"), rp.Neumann([0, -1], tag="xmax")]
    problem = rp.Elasticity(rp.Domain.box([0, 0], [1, 1]), young=1, poisson=0.3, plane="stress", boundary=held)
    few, many, direct = (
        problem.solve(space={"resolution": 2, "patches": (side, side)}, formulation="variational", preconditioner=name)
        for side, name in ((4, "two-level"), (12, "two-level"), (4, "direct"))
    )
    assert 10 < many.solver["iterations"] < 1.25 * few.solver["iterations"]
    assert few([[1, 1]]) == pytest.approx(direct([[1, 1]]), rel=1e-9)
