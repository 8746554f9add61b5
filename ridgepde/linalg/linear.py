"""Solving a block system: the choice of back end and preconditioner, and the check of what they return."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import InputError, SolverError
from ridgepde.linalg.assembly import Assembly
from ridgepde.linalg.backend import DRIFT, ROUNDING, Backend, KrylovResult
from ridgepde.linalg.options import SolverOptions
from ridgepde.linalg.petsc_options import check_options, cleaned, petsc
from ridgepde.linalg.system import BlockSystem
from ridgepde.parallel.communicator import Communicator

# A factorisation is the faster choice while it fits; this many entries take about 2 GB.
DIRECT_ENTRIES = 2.5e8
# Added in turn to the unit diagonal of a matrix that is singular to rounding.
SHIFTS = (1e-14, 1e-12, 1e-10)


def check_backend(options: SolverOptions) -> str:
    """The back end that will serve. Raises InputError for choices that cannot work, before any work is done."""
    name = _backend(options)
    if options.petsc and name == "petsc":
        check_options(cleaned(options.petsc))
    return name


def load_backend() -> None:
    """Import and start the default back end, so that a timed solve does not include that."""
    if _backend(SolverOptions()) == "petsc":
        petsc()


def _backend(options: SolverOptions) -> str:
    if options.backend != "scipy" and find_spec("petsc4py") is not None:
        return "petsc"
    if options.backend == "petsc":
        raise InputError(
            "The back end 'petsc' needs petsc4py, which is not installed. "
            "Install it with `conda install -c conda-forge petsc4py mpi4py`, or use `backend: scipy`.",
            ("solve", "backend"),
        )
    return "scipy"


def automatic_preconditioner(system: BlockSystem, dimension: int, ranks: int) -> str:
    """Direct while the factor fits, going by the fill of nested dissection on a grid of patches."""
    patches = len(system.sizes)
    blocks = patches * (3 * math.log2(patches + 1) if dimension == 2 else 10 * patches ** (1 / 3))
    entries = min(blocks, patches**2 / 2) * float(np.mean(system.sizes)) ** 2
    entries *= 2 if system.kind == "general" else 1  # LU has two triangles
    # The coarse space does not resolve waves, so systems that may have them get more room.
    room = DIRECT_ENTRIES * ranks * (1 if system.kind == "definite" or system.multipliers is not None else 4)
    if entries <= room:
        return "direct"
    return "two-level" if system.multipliers is None else "field-split"


def _preconditioner(system: BlockSystem, asked: str, pc_type: str | None, dimension: int, ranks: int) -> str:
    is_saddle = system.multipliers is not None
    if pc_type == "fieldsplit" and is_saddle:
        return "field-split"
    if pc_type is not None:
        return {"lu": "direct", "cholesky": "direct", "mg": "two-level"}.get(pc_type, "custom")
    if asked == "auto":
        return automatic_preconditioner(system, dimension, ranks)
    if asked == "field-split" and not is_saddle:
        raise InputError(
            "The preconditioner 'field-split' is for a field that a pressure constrains, as in a flow or an "
            "incompressible solid, and this problem has none. Use `preconditioner: two-level`.",
            ("solve", "preconditioner"),
        )
    return "field-split" if asked == "two-level" and is_saddle else asked


class LinearSolver:
    """One matrix, set up once for any number of right-hand sides. Every call is collective."""

    def __init__(
        self,
        system: BlockSystem,
        communicator: Communicator,
        options: SolverOptions,
        dimension: int,
    ) -> None:
        name = _backend(options)
        given = cleaned(options.petsc) if name == "petsc" else {}
        if options.petsc and name != "petsc" and communicator.is_root:
            warnings.warn("The PETSc options are not used, since SciPy solves the system.", stacklevel=2)
        preconditioner = _preconditioner(
            system, options.preconditioner, given.get("pc_type"), dimension, communicator.size
        )
        self._patches = range(len(system.sizes))
        self.is_split = preconditioner == "field-split"
        self._communicator, self._is_direct, self._shifts = communicator, preconditioner == "direct", list(SHIFTS)
        self._assembly = Assembly(system, communicator, preconditioner)
        self._backend: Backend
        if name == "petsc":
            from ridgepde.linalg.petsc_backend import PetscBackend

            self._backend = PetscBackend(self._assembly, preconditioner, given)
        else:
            from ridgepde.linalg.scipy_backend import ScipyBackend

            self._backend = ScipyBackend(self._assembly, preconditioner)
        del self._assembly.matrix  # a back end that copied it holds the only copy
        self.report: dict[str, Any] = {"backend": name, "ksp": self._backend.ksp, "pc": self._backend.pc}
        self.report["iterations"] = 0

    def solve(self, rhs: Mapping[int, Floats], rtol: float) -> list[Floats]:
        """From the right-hand sides of this rank's patches, the unknowns of all patches."""
        unknowns = self.solve_near(rhs, rtol, self._patches)
        return [unknowns[k] for k in self._patches]

    def solve_near(self, rhs: Mapping[int, Floats], rtol: float, halo: Iterable[int] = ()) -> dict[int, Floats]:
        """The unknowns of this rank's patches and of the `halo` alone, which may differ between ranks."""
        scaled = self._assembly.scaled(rhs)
        size = float(np.max(self._communicator.gather(np.abs(scaled).max(initial=0))))
        if not math.isfinite(size):
            raise SolverError("The right-hand side has entries that are not finite. Check the data for overflow.")
        if size == 0:
            return self._assembly.unscaled(scaled, halo)
        scaled /= size  # so that no absolute tolerance, underflow or overflow depends on the units
        rhs_norm = math.sqrt(sum(self._communicator.gather(float(scaled @ scaled))))
        while True:
            outcome = self._backend.solve(scaled, rtol)
            self.report["iterations"] += outcome.iterations
            fault = self._fault(outcome, rhs_norm)
            if fault is None:
                return self._assembly.unscaled(outcome.solution * size, halo)
            if not (self._shifts and (self._is_direct or outcome.is_breakdown)):
                advice = (
                    "Check that the problem has one solution" if self._is_direct else "Try `preconditioner: direct`"
                )
                if self.is_split:
                    advice = f"Strong convection and slender patches can keep it from converging. {advice}"
                raise SolverError(
                    f"The linear solver ({self.report['ksp']} with {self.report['pc']}) failed after "
                    f"{outcome.iterations} iterations: {fault}. {advice}, and remove any PETSc options."
                )
            self._backend.shift(self._shifts.pop(0))

    def _fault(self, outcome: KrylovResult, rhs_norm: float) -> str | None:
        """Judge by the backward error, since an ill-conditioned matrix leaves a large residual by rounding alone."""
        if not (math.isfinite(outcome.residual_norm) and math.isfinite(outcome.solution_norm)):
            return outcome.failure or "the solution is not finite"
        error = outcome.residual_norm / (self._assembly.norm * outcome.solution_norm + rhs_norm)
        if outcome.failure:
            fault = f"{outcome.failure}, with a relative residual of {outcome.residual_norm / rhs_norm:.1e}"
            return fault if error > ROUNDING or outcome.is_breakdown else None
        if error > max(DRIFT * outcome.rtol, ROUNDING):
            return f"it stopped with a relative residual of {outcome.residual_norm / rhs_norm:.1e}"
        return None

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> LinearSolver:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # Destruction is collective, so a rank that fails on its own must not wait in it for the others.
        if kind is None or self._communicator.size == 1 or issubclass(kind, InputError | SolverError):
            self.close()
