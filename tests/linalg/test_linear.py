import os
import warnings
from importlib.util import find_spec

import numpy as np
import pytest

from ridgepde.errors import InputError, SolverError
from ridgepde.linalg import linear
from ridgepde.linalg.linear import LinearSolver, automatic_preconditioner, check_backend
from ridgepde.linalg.options import SolverOptions
from ridgepde.linalg.petsc_options import petsc
from ridgepde.linalg.system import BlockSystem
from ridgepde.parallel.communicator import alone

pytestmark = pytest.mark.skipif(
    find_spec("petsc4py") is None and "CI" not in os.environ, reason="an environment from pip has no PETSc or MPI"
)

BACKENDS = pytest.mark.parametrize("backend", ["petsc", "scipy"])
PRECONDITIONERS = pytest.mark.parametrize("preconditioner", ["direct", "block-jacobi", "two-level"])


@pytest.fixture
def solved(systems):
    def solve(backend="petsc", preconditioner="auto", options=None, count=4, rtol=1e-11, **model):
        """The largest error in a known solution of unit size, and the report."""
        system, scales = systems.model(count, **model)
        rng = np.random.default_rng(1)
        truth = [rng.uniform(-1, 1, size) / scale for size, scale in zip(system.sizes, scales, strict=True)]
        with LinearSolver(system, alone(), SolverOptions(backend, preconditioner, options or {}), 2) as solver:
            found = solver.solve(systems.product(system, truth), rtol)
        return (np.abs(np.subtract(found, truth)).max(axis=1) * scales).max(), solver.report

    return solve


def split(matrix, sizes, kind):
    ends = np.cumsum(sizes)[:-1]
    blocks = {(i, j): b for i, row in enumerate(np.split(matrix, ends)) for j, b in enumerate(np.split(row, ends, 1))}
    return BlockSystem(np.array(sizes), np.zeros(len(sizes), int), blocks, kind, lambda i: np.ones((sizes[i], 2)))


def solve_dense(matrix, rhs, sizes, backend, preconditioner="direct", kind="definite", options=None):
    with LinearSolver(
        split(matrix, sizes, kind), alone(), SolverOptions(backend, preconditioner, options or {}), 2
    ) as solver:
        return np.concatenate(solver.solve(dict(enumerate(np.split(rhs, np.cumsum(sizes)[:-1]))), 1e-10))


@BACKENDS
@PRECONDITIONERS
@pytest.mark.parametrize("kind", ["definite", "symmetric", "general"])
@pytest.mark.parametrize("count", [3, 8])  # factorised densely, and sparsely
def test_finds_the_solution_whatever_the_scales_of_the_patches(solved, backend, preconditioner, kind, count):
    error, report = solved(backend, preconditioner, kind=kind, count=count, spread=10)
    assert error < 1e-7
    assert report["backend"] == backend
    assert (report["ksp"] == "cg") == (kind == "definite")
    assert (report["iterations"] == 1) == (preconditioner == "direct")


@BACKENDS
@PRECONDITIONERS
@pytest.mark.parametrize("unit", [0, 1e-200, 1, 1e200])
def test_uneven_and_empty_patches_and_any_size_of_data(backend, preconditioner, unit):
    rng = np.random.default_rng(2)
    rows, truth = rng.normal(size=(60, 20)), unit * rng.normal(size=20)
    found = solve_dense(rows.T @ rows, rows.T @ rows @ truth, [7, 0, 1, 12], backend, preconditioner)
    np.testing.assert_allclose(found, truth, rtol=0, atol=1e-8 * unit)


@BACKENDS
def test_a_coarse_space_keeps_the_iterations_from_growing(solved, backend):
    def growth(preconditioner):
        few, many = (solved(backend, preconditioner, count=n, rtol=1e-8)[1]["iterations"] for n in (8, 24))
        return many / few

    assert growth("two-level") < 1.2
    assert growth("block-jacobi") > 2


@pytest.mark.parametrize(
    ("backend", "options"),
    [("scipy", {}), ("petsc", {}), *(("petsc", {"pc_factor_mat_solver_type": name}) for name in ("cholmod", "mumps"))],
)
@pytest.mark.parametrize("condition", [1e6, 1e10, 1e30])
def test_direct_survives_normal_equations_that_are_singular_to_rounding(backend, options, condition, capfd):
    rng = np.random.default_rng(3)
    left, right = np.linalg.qr(rng.normal(size=(150, 90)))[0], np.linalg.qr(rng.normal(size=(90, 90)))[0]
    rows = left * np.r_[np.ones(70), np.geomspace(1, 1 / condition, 20)] @ right
    data = rows @ rng.normal(size=90)
    found = solve_dense(rows.T @ rows, rows.T @ data, [30, 30, 30], backend, options=options)
    assert np.linalg.norm(rows @ found - data) < 1e-6 * np.linalg.norm(data)
    assert capfd.readouterr() == ("", "")


@BACKENDS
def test_rounding_in_an_ill_conditioned_system_is_not_a_failure(backend):
    basis = np.linalg.qr(np.random.default_rng(4).normal(size=(40, 40)))[0]
    matrix = basis * np.geomspace(1, 1e-12, 40) @ basis.T
    found = solve_dense((matrix + matrix.T) / 2, 1e-12 * basis[:, -1], [20, 20], backend)
    assert np.linalg.norm(found - basis[:, -1]) < 1e-3


@BACKENDS
def test_one_set_up_serves_several_solves_and_counts_them_all(systems, backend):
    system, _ = systems.model(3)
    with LinearSolver(system, alone(), SolverOptions(backend, "direct", {}), 2) as solver:
        first, second = (solver.solve(systems.product(system, np.full((9, 9), value)), 1e-8) for value in (1.0, 2.0))
    np.testing.assert_allclose([first, second], [np.full((9, 9), 1), np.full((9, 9), 2)])
    assert solver.report["iterations"] == 2


@BACKENDS
@PRECONDITIONERS
@pytest.mark.parametrize("place", [(0, 0), (0, 3), (1, 4)])
def test_a_nan_is_an_error(backend, preconditioner, place):
    augmented = np.c_[np.eye(4), np.ones(4)]
    augmented[place] = np.nan
    with pytest.raises(SolverError, match="not finite"):
        solve_dense(augmented[:, :4], augmented[:, 4], [2, 2], backend, preconditioner)


@BACKENDS
def test_a_matrix_that_is_far_from_definite_is_an_error(backend):
    with pytest.raises(SolverError, match="failed"):
        solve_dense(np.array([[1.0, 2], [2, 1]]), np.array([1.0, 0]), [1, 1], backend)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ksp_max_it": 2, "pc_type": "none"}, "DIVERGED_(ITS|MAX_IT)"),
        ({"ksp_type": "preonly", "pc_type": "jacobi"}, "relative residual"),
        ({"ksp_atol": 1e6}, "relative residual"),
        ({"ksp_type": "richardson", "pc_type": "none", "ksp_richardson_scale": 50}, "DIVERGED"),
    ],
)
def test_a_failed_solve_is_an_error(solved, options, cause):
    with pytest.raises(SolverError, match=cause):
        solved(options=options)


@pytest.mark.parametrize(
    ("ksp", "pc"),
    [("cg", "bjacobi"), ("gmres", "ilu"), ("preonly", "lu"), ("cg", "gamg"), ("bcgs", "asm"), ("minres", "mg")],
)
def test_options_choose_the_method_for_that_solver_alone(solved, ksp, pc):
    before = petsc().Options().getAll()
    with warnings.catch_warnings(action="error"):
        error, report = solved(options={"-ksp_type": ksp, "PC_TYPE": pc.upper()})
    assert error < 1e-7
    assert (report["ksp"], report["pc"]) == (ksp, pc)
    assert petsc().Options().getAll() == before
    assert solved()[1]["pc"] == "cholesky"


@pytest.mark.parametrize("smoother", ["SOR/Jacobi", "symmetric-SOR/Jacobi", "l1scaled-SOR/Jacobi"])
def test_the_smoothers_of_hypre_may_have_a_slash(solved, smoother):
    if not petsc().Sys.hasExternalPackage("hypre"):
        pytest.skip("this PETSc has no hypre")
    options = {"ksp_type": "gmres", "pc_type": "hypre", "pc_hypre_boomeramg_relax_type_all": smoother}
    with warnings.catch_warnings(action="error"):
        error, report = solved(options=options)
    assert error < 1e-7 and report["pc"] == "hypre"


def test_an_option_that_was_not_used_is_reported(solved):
    with pytest.warns(UserWarning, match=r"did not use these options: ksp_typo\."):
        solved(options={"ksp_typo": "cg", "ksp_rtol": 1e-9})
    with pytest.warns(UserWarning, match="SciPy"):
        solved("scipy", options={"ksp_type": "cg"})


def test_monitors_leave_stdout_alone(solved, capfd):
    solved(options={"ksp_monitor": None, "ksp_converged_reason": True, "ksp_view": False})
    out, err = capfd.readouterr()
    assert out == ""
    assert "Residual norm" in err
    assert "CONVERGED_RTOL" in err


@pytest.mark.parametrize(
    ("options", "quoted"),
    [
        ({"ksp_type": "conjugate"}, "conjugate"),
        ({"ksp_max_it": "many"}, "many"),
        ({"ksp type": "cg"}, "ksp type"),
        ({"ksp_type": "cg", "-ksp_type": "gmres"}, "twice"),
        ({"pc_type": "python", "pc_python_type": "module.Class"}, "run Python"),
        ({"pc_hypre_boomeramg_relax_type_all": "folder/file"}, "takes a word"),
        ({"ksp_view": "ascii:report.txt"}, "stderr"),
        ({"ksp_type": {"cg": 1}}, "takes a word"),
    ],
)
def test_bad_options_are_found_before_the_work(options, quoted):
    with pytest.raises(InputError, match=quoted) as raised:
        check_backend(SolverOptions(None, "auto", options))
    assert raised.value.key == ("solve", "petsc")


def test_a_bad_option_that_shows_only_with_a_matrix(solved):
    with pytest.raises(InputError, match="nonesuch") as raised:
        solved(options={"pc_factor_mat_solver_type": "nonesuch"})
    assert raised.value.key == ("solve", "petsc")


def test_without_petsc4py_scipy_serves_and_petsc_says_what_to_install(monkeypatch):
    assert check_backend(SolverOptions(None, "auto", {})) == "petsc"
    monkeypatch.setattr(linear, "find_spec", lambda _: None)
    assert check_backend(SolverOptions(None, "two-level", {})) == "scipy"
    with pytest.raises(InputError, match="conda-forge petsc4py"):
        check_backend(SolverOptions("petsc", "auto", {}))


def test_the_automatic_choice_is_direct_until_the_factor_is_too_large():
    def choice(patches, size, dimension):
        system = BlockSystem(np.full(patches, size), np.zeros(patches, int), {}, "definite", np.ones)
        return automatic_preconditioner(system, dimension, ranks=1)

    assert choice(1, 10_000, 2) == choice(2000, 40, 2) == choice(100, 150, 3) == "direct"
    assert choice(200_000, 40, 2) == choice(5000, 150, 3) == "two-level"
