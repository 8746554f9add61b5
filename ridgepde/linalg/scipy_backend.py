"""The same methods from SciPy, for installs without PETSc. Under MPI every rank solves the whole system."""

from functools import partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import linalg as krylov

from ridgepde.arrays import Floats
from ridgepde.linalg.assembly import Assembly
from ridgepde.linalg.backend import GMRES_RESTART, KrylovResult, krylov_method, most_iterations
from ridgepde.linalg.saddle.scipy_split import Inverse, split_inverse

# LAPACK's Cholesky beats SuperLU above this share of nonzeros.
DENSE_SHARE = 0.15


class ScipyBackend:
    def __init__(self, assembly: Assembly, preconditioner: str) -> None:
        self._communicator, self._kind, self._preconditioner = assembly.communicator, assembly.kind, preconditioner
        self._matrix = self._whole(assembly.matrix)
        self._prolongation = self._whole(assembly.coarse_space()[0]) if preconditioner == "two-level" else None
        if preconditioner == "field-split":
            masks = assembly.is_multiplier, assembly.is_coarse
            self._is_multiplier, self._is_coarse = (np.concatenate(self._communicator.gather(each)) for each in masks)
        self._inverse: Inverse | None = None
        # SciPy's MINRES stops on a backward error, far short of rtol.
        self.ksp = "cg" if krylov_method(self._kind, preconditioner) == "cg" else "gmres"
        factorisation = "cholesky" if _suits_cholesky(self._matrix, self._kind) else "lu"
        self.pc = factorisation if preconditioner == "direct" else preconditioner

    def _whole(self, rows: sparse.csr_array) -> sparse.csr_array:
        return rows if self._communicator.size == 1 else sparse.vstack(self._communicator.gather(rows), format="csr")

    def _approximate_inverse(self) -> Inverse:
        if self._preconditioner == "direct":
            return _factorised(self._matrix, self._kind)
        if self._preconditioner == "field-split":
            return split_inverse(
                self._matrix, self._is_multiplier, self._is_coarse, partial(_factorised, kind=self._kind)
            )
        signs, prolongation = np.where(self._matrix.diagonal() < 0, -1.0, 1.0), self._prolongation
        if prolongation is None:
            return lambda residual: signs * residual
        restriction = prolongation.T.tocsr()
        coarse = _factorised(restriction @ (self._matrix @ prolongation), self._kind)
        return lambda residual: signs * residual + prolongation @ coarse(restriction @ residual)

    def solve(self, rhs: Floats, rtol: float) -> KrylovResult:
        parts = self._communicator.gather(rhs)
        whole, start = np.concatenate(parts), sum(map(len, parts[: self._communicator.rank]))
        try:
            inverse = self._inverse = self._inverse or self._approximate_inverse()
        except (linalg.LinAlgError, RuntimeError):
            return KrylovResult(np.zeros_like(rhs), 0, "a singular factor", True, rtol, np.inf, 0.0)
        steps: list[None] = []
        limit = most_iterations(self._preconditioner)
        operator = partial(krylov.LinearOperator, self._matrix.shape, dtype=float)
        shared = {"rtol": rtol, "callback": lambda _: steps.append(None)}
        with np.errstate(all="ignore"):
            if self.ksp == "cg":
                solution, status = krylov.cg(self._matrix, whole, M=operator(inverse), maxiter=limit, **shared)
            else:  # preconditioned from the right, so that it minimises the true residual
                restart, product = min(GMRES_RESTART, limit), operator(lambda x: self._matrix @ inverse(x))
                solution, status = krylov.gmres(
                    product, whole, restart=restart, maxiter=limit // restart, callback_type="pr_norm", **shared
                )
                solution = inverse(solution)
            residual, size = (float(np.linalg.norm(x)) for x in (whole - self._matrix @ solution, solution))
        failure = "too many iterations" if status else None
        return KrylovResult(solution[start : start + len(rhs)], len(steps), failure, False, rtol, residual, size)

    def shift(self, amount: float) -> None:
        self._matrix.setdiag(self._matrix.diagonal() + amount)
        self._inverse = None

    def close(self) -> None:
        self._inverse = None


def polish(method: str, times: Inverse, inverse: Inverse, rhs: Floats, rtol: float, most: int) -> tuple[Floats, int]:
    """At most so many steps of "cg" or "gmres": the solution and their number."""
    matrix, preconditioner = (krylov.LinearOperator((len(rhs),) * 2, each, dtype=float) for each in (times, inverse))
    steps: list[Floats] = []
    shared = {"rtol": rtol, "M": preconditioner, "callback": steps.append}
    if method == "cg":
        return krylov.cg(matrix, rhs, maxiter=most, **shared)[0], len(steps)
    return krylov.gmres(matrix, rhs, restart=most, maxiter=1, callback_type="pr_norm", **shared)[0], len(steps)


def _suits_cholesky(matrix: sparse.csr_array, kind: str) -> bool:
    return kind == "definite" and matrix.nnz >= DENSE_SHARE * matrix.shape[0] ** 2


def _factorised(matrix: sparse.csr_array, kind: str) -> Inverse:
    if _suits_cholesky(matrix, kind):
        factor = linalg.cho_factor(matrix.toarray().T, overwrite_a=True, check_finite=False)
        return partial(linalg.cho_solve, factor, check_finite=False)
    # The transpose is CSC without a copy. Pivots off the diagonal cost fill, and a definite matrix needs none.
    threshold = 0.0 if kind == "definite" else 0.01
    factors = krylov.splu(matrix.T, "MMD_AT_PLUS_A", diag_pivot_thresh=threshold, options={"SymmetricMode": True})
    return partial(factors.solve, trans="T")
