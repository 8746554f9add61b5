"""KSP on the assembled matrix, which is distributed when there are several ranks."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ridgepde.arrays import Floats
from ridgepde.linalg.assembly import Assembly
from ridgepde.linalg.backend import GMRES_RESTART, MAX_ITERATIONS, KrylovResult, krylov_method, most_iterations
from ridgepde.linalg.petsc_options import PrivateOptions, explained, is_complex, petsc
from ridgepde.linalg.saddle import petsc_split

# LAPACK beats the sparse factorisations, with their analysis, below this size or above this share of nonzeros.
DENSE_SIZE, DENSE_SHARE = 500, 0.4
_BREAKDOWNS = ("DIVERGED_PCSETUP_FAILED", "DIVERGED_PC_FAILED", "DIVERGED_INDEFINITE_PC", "DIVERGED_INDEFINITE_MAT")

_ZERO_PIVOT_CODES = (71, 81)  # LAPACK and CHOLMOD raise these, where MUMPS sets a reason


class PetscBackend:
    def __init__(self, assembly: Assembly, preconditioner: str, given: Mapping[str, str]) -> None:
        communicator, rows = assembly.communicator, assembly.matrix
        self._comm = petsc().COMM_SELF if communicator.comm is None else petsc().Comm(communicator.comm)
        self._given, self._has_solved = given, False
        self._objects: list[Any] = []
        is_dense = (preconditioner == "direct" and communicator.size == 1 and not given) and (
            assembly.size <= DENSE_SIZE or rows.nnz >= DENSE_SHARE * assembly.size**2
        )
        self._options = PrivateOptions(_defaults(assembly, preconditioner, given, is_dense), given)
        try:
            with explained(given):
                self._set_up(assembly, preconditioner, is_dense)
        except BaseException:
            self.close()
            raise

    def _set_up(self, assembly: Assembly, preconditioner: str, is_dense: bool) -> None:
        rows = assembly.matrix
        if is_dense:
            entries = rows.toarray().T if assembly.kind != "general" else np.asfortranarray(rows.toarray())
            matrix = self._kept(petsc().Mat().createDense(rows.shape, array=_scalars(entries), comm=self._comm))
        else:
            matrix = self._sparse(rows, rows.shape[0])
        matrix.setOptionsPrefix(self._options.prefix)
        if assembly.kind != "general":
            option = petsc().Mat.Option
            matrix.setOption(option.SPD if assembly.kind == "definite" else option.SYMMETRIC, True)
        self._matrix = matrix
        self._solution, self._rhs = map(self._kept, matrix.createVecs())
        self._residual = self._kept(self._rhs.duplicate())
        self._prolongation = self._sparse(*assembly.coarse_space()) if preconditioner == "two-level" else None
        self._masks = (assembly.is_multiplier, assembly.is_coarse) if preconditioner == "field-split" else None
        self._new_ksp()

    def _new_ksp(self) -> None:
        self._ksp = ksp = self._kept(petsc().KSP().create(self._comm))
        ksp.setOptionsPrefix(self._options.prefix)
        ksp.setOperators(self._matrix)
        self._pc = pc = self._kept(ksp.getPC())
        if self._prolongation is not None:
            pc.setType("mg")
            pc.setMGLevels(2)
            pc.setMGInterpolation(1, self._prolongation)
        if self._masks is None:
            ksp.setFromOptions()
        else:
            petsc_split.split_fields(ksp, *self._masks, self._given, self._kept)
        self.ksp, self.pc = ksp.getType(), pc.getType()

    def _kept(self, item: Any) -> Any:
        self._objects.append(item)
        return item

    def _sparse(self, rows: csr_array, local_columns: int) -> Any:
        sizes = ((rows.shape[0], None), (local_columns, rows.shape[1]))
        csr = (rows.indptr, rows.indices, _scalars(rows.data))
        if self._comm.size == 1:  # shares the arrays
            return self._kept(petsc().Mat().createAIJWithArrays(sizes, csr, comm=self._comm))
        return self._kept(petsc().Mat().createAIJ(sizes, csr=csr, comm=self._comm))

    def solve(self, rhs: Floats, rtol: float) -> KrylovResult:
        ksp = self._ksp
        self._rhs.setArray(rhs)
        self._solution.zeroEntries()
        if "ksp_rtol" not in self._given:
            ksp.setTolerances(rtol=rtol)
        with explained(self._given):
            try:
                ksp.solve(self._rhs, self._solution)
            except petsc().Error as error:
                if error.ierr not in _ZERO_PIVOT_CODES:
                    raise
                return KrylovResult(np.zeros_like(rhs), 0, "a singular factor", True, rtol, np.inf, 0.0)
        if not self._has_solved and (unused := self._options.unused()) and self._comm.rank == 0:
            warnings.warn(
                f"PETSc did not use these options: {', '.join(unused)}. "
                f"Check their spelling, and that they apply to {self.ksp} with {self.pc}.",
                stacklevel=2,
            )
        self._has_solved = True
        self._matrix.mult(self._solution, self._residual)
        self._residual.axpy(-1, self._rhs)
        reason = ksp.getConvergedReason()
        failure = _reasons().get(reason, f"reason {reason}") if reason <= 0 else None
        return KrylovResult(
            solution=_real(self._solution),
            iterations=ksp.getIterationNumber(),
            failure=failure,
            is_breakdown=failure in _BREAKDOWNS,
            rtol=ksp.getTolerances()[0],
            residual_norm=self._residual.norm(),
            solution_norm=self._solution.norm(),
        )

    def shift(self, amount: float) -> None:
        # A factorisation that broke down cannot be used again.
        self._pc.destroy()
        self._ksp.destroy()
        self._matrix.shift(amount)
        self._new_ksp()

    def close(self) -> None:
        while self._objects:
            self._objects.pop().destroy()
        self._options.close()


def _scalars(values: Floats) -> Floats:
    """In PETSc's own type, which may be complex. With a real PETSc nothing is copied."""
    return values.astype(petsc().ScalarType, copy=False)


def _real(vector: Any) -> Floats:
    """A copy of the entries. The systems are real, so a complex PETSc has nothing in the imaginary parts."""
    return vector.array_r.real.copy()


class _Shell:
    """A function of arrays, as a matrix or a preconditioner."""

    def __init__(self, function: Callable[[Floats], Floats]) -> None:
        self._function = function

    def mult(self, _: Any, x: Any, result: Any) -> None:
        result.setArray(self._function(_real(x)))

    apply = mult


def polish(
    method: str,
    times: Callable[[Floats], Floats],
    inverse: Callable[[Floats], Floats],
    rhs: Floats,
    rtol: float,
    most: int,
) -> tuple[Floats, int]:
    """At most so many steps of "cg" or "gmres", on one process: the solution and their number."""
    comm = petsc().COMM_SELF
    matrix, ksp = petsc().Mat().createPython(len(rhs), _Shell(times), comm=comm), petsc().KSP().create(comm)
    pc, (solution, load) = ksp.getPC(), matrix.createVecs()
    try:
        ksp.setOperators(matrix)
        ksp.setType(method)
        ksp.setNormType(petsc().KSP.NormType.UNPRECONDITIONED)
        ksp.setTolerances(rtol=rtol, max_it=most)
        pc.setType("python")
        pc.setPythonContext(_Shell(inverse))
        load.setArray(rhs)
        ksp.solve(load, solution)
        # It takes no step where rounding makes the matrix look indefinite.
        return _real(solution) if solution.norm() else inverse(rhs), ksp.getIterationNumber()
    finally:
        for item in (pc, ksp, matrix, solution, load):
            item.destroy()


@cache
def _reasons() -> dict[int, str]:
    return {number: name for name, number in vars(petsc().KSP.ConvergedReason).items() if name.isupper()}


def _defaults(assembly: Assembly, preconditioner: str, given: Mapping[str, str], is_dense: bool) -> dict[str, str]:
    """Our own choices as options, so that a user's replace them one by one."""
    kind = assembly.kind
    method = given.get("ksp_type", krylov_method(kind, preconditioner))
    is_direct = preconditioner == "direct"
    options = {
        "ksp_type": method,
        "ksp_max_it": str(MAX_ITERATIONS if is_direct and given else most_iterations(preconditioner)),
    }
    if method in ("cg", "gmres") and "ksp_pc_side" not in given:
        options["ksp_norm_type"] = "unpreconditioned"
    if not is_direct:
        # The residual of CG may grow by the root of the condition number on its way down.
        options |= {"ksp_gmres_restart": str(GMRES_RESTART), "ksp_divtol": "1e12"}
    if is_dense:
        return options | {"pc_type": "cholesky" if kind == "definite" else "lu"}
    if is_direct:
        return options | _factorisation("", assembly, given)
    if preconditioner == "field-split":
        for prefix in petsc_split.PRIMAL_COARSE, petsc_split.SCHUR_COARSE:
            options |= _factorisation(prefix, assembly, given)
        return options | petsc_split.OPTIONS
    if preconditioner == "two-level":
        return options | {
            "pc_mg_type": "additive",
            "pc_mg_galerkin": "both",
            "mg_levels_ksp_type": "preonly",
            "mg_levels_pc_type": "jacobi",
            "mg_coarse_ksp_type": "preonly",
            **_factorisation("mg_coarse_", assembly, given),
        }
    # The system is scaled by its diagonal blocks, so Jacobi on it is block Jacobi by patches.
    options |= {"pc_type": "jacobi", "pc_jacobi_abs": str(method == "minres").lower()}
    if given.get("pc_type") in ("bjacobi", "asm", "gasm"):
        options |= _factorisation(
            "sub_", assembly, given
        )  # the usual incomplete factors of these matrices are indefinite
    return options


def _factorisation(prefix: str, assembly: Assembly, given: Mapping[str, str]) -> dict[str, str]:
    """CHOLMOD is up to twice as fast as MUMPS, but is serial and does not pivot."""
    packages = _packages()
    is_symmetric = assembly.kind == "definite" or (assembly.kind == "symmetric" and "mumps" in packages)
    name = given.get(f"{prefix}pc_type", "cholesky" if is_symmetric else "lu")
    options = {f"{prefix}pc_type": name}
    is_serial = assembly.communicator.size == 1 or prefix == "sub_"
    if name == "cholesky" and assembly.kind == "definite" and is_serial and "cholmod" in packages:
        options[f"{prefix}pc_factor_mat_solver_type"] = "cholmod"
        options[f"{prefix}mat_cholmod_print"] = "0"  # it would announce a breakdown on stdout
    elif name in ("lu", "cholesky") and "mumps" in packages:
        options[f"{prefix}pc_factor_mat_solver_type"] = "mumps"
        options[f"{prefix}mat_mumps_icntl_14"] = "100"  # per cent of spare workspace, for delayed pivots
    return options


@cache
def _packages() -> set[str]:
    """Found by asking for a factor, since PETSc does not list SuiteSparse among its external packages."""
    found, comm = set(), petsc().COMM_SELF
    matrix = petsc().Mat().createAIJ((1, 1), csr=([0, 1], [0], [1.0]), comm=comm)
    for name in ("mumps",) if is_complex() else ("cholmod", "mumps"):
        pc = petsc().PC().create(comm)
        pc.setOperators(matrix)
        pc.setType("cholesky")
        pc.setFactorSolverType(name)
        with suppress(petsc().Error):
            pc.setFactorSetUpSolverType()
            found.add(name)
        pc.destroy()
    matrix.destroy()
    return found
