"""What the PETSc and SciPy back ends have in common."""

from typing import NamedTuple, Protocol

from ridgepde.arrays import Floats

# A factorisation needs one iteration, or a few if the matrix is nearly singular; more would not help.
DIRECT_ITERATIONS = 10
# Block Jacobi takes about 6,000 iterations on 1,024 patches.
MAX_ITERATIONS = 50_000
# The field split takes a few hundred at worst, however many the patches; far more means that it has stalled.
SPLIT_ITERATIONS = 3_000
# Short restarts stall on indefinite problems.
GMRES_RESTART = 200
# The backward error that rounding alone explains.
ROUNDING = 1e-13
# A method may stop on a preconditioned or updated residual, which drifts from the true one.
DRIFT = 100


class KrylovResult(NamedTuple):
    """One run of a Krylov method. All but `solution` is the same on every rank."""

    solution: Floats  # this rank's part
    iterations: int
    failure: str | None  # why the method gave up
    is_breakdown: bool  # whether that was a factorisation's or the matrix's being singular
    rtol: float  # the tolerance in force, which an option may have changed
    residual_norm: float  # of b − Ax, computed afresh
    solution_norm: float


class Backend(Protocol):
    ksp: str
    pc: str

    def solve(self, rhs: Floats, rtol: float) -> KrylovResult: ...

    def shift(self, amount: float) -> None:
        """Add `amount` to the diagonal, and set up again."""

    def close(self) -> None: ...


def most_iterations(preconditioner: str) -> int:
    return {"direct": DIRECT_ITERATIONS, "field-split": SPLIT_ITERATIONS}.get(preconditioner, MAX_ITERATIONS)


def krylov_method(kind: str, preconditioner: str) -> str:
    """MINRES needs a definite preconditioner, which for an indefinite matrix only block Jacobi is."""
    if preconditioner == "field-split":
        return "fgmres"  # so that options may give a field a Krylov method of its own
    if kind == "definite":
        return "cg"
    return "minres" if kind == "symmetric" and preconditioner == "block-jacobi" else "gmres"
