"""A block system that is set up once, and then solved for whole arrays of right-hand sides."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import SolverError
from ridgepde.linalg.block_cholesky import BlockCholesky, BlockOrder
from ridgepde.linalg.linear import DIRECT_ENTRIES, LinearSolver, check_backend
from ridgepde.linalg.options import SolverOptions
from ridgepde.linalg.system import BlockSystem
from ridgepde.parallel.communicator import Communicator

# The relative residual that an iteration must reach.
TOLERANCE = 1e-10
# A factor leaves rounding alone, which this many steps of conjugate gradients polish.
POLISHING = 2


class KeptSolver:
    """A definite system on one process is factorised by blocks; others go to the back end. Calls are collective."""

    def __init__(
        self,
        system: BlockSystem,
        communicator: Communicator,
        options: SolverOptions,
        dimension: int,
    ) -> None:
        self._blocks, self._starts = system.blocks, np.r_[0, np.cumsum(system.sizes)]
        self._factor: BlockCholesky | None = None
        self._solver: LinearSolver | None = None
        if (
            system.kind == "definite"
            and communicator.size == 1
            and options.preconditioner in ("auto", "direct")
            and not options.petsc
        ):
            order = BlockOrder(system.blocks, system.sizes)
            try:
                if options.preconditioner == "direct" or order.entries <= 3 * DIRECT_ENTRIES:
                    self._factor = BlockCholesky(system.blocks, system.sizes, order)
            except np.linalg.LinAlgError:
                system.kind = "symmetric"
        if self._factor is None:
            self._solver = LinearSolver(system, communicator, options, dimension)
            self.report: dict[str, Any] = self._solver.report
        else:
            name = check_backend(options)
            self.report = {"backend": name, "ksp": "cg", "pc": "cholesky", "iterations": 0}

    def solve(self, loads: Floats, is_rough: bool = False) -> Floats:
        """For columns (n, k). If they are `is_rough`, as adjoints are, a factor's own digits are enough."""
        if self._factor is None:
            assert self._solver is not None
            parts = (dict(enumerate(np.split(load, self._starts[1:-1]))) for load in loads.T)
            return np.column_stack([np.concatenate(self._solver.solve(part, TOLERANCE)) for part in parts])
        x = self._factor.solve(loads) if is_rough else np.column_stack([self._polished(load) for load in loads.T])
        if not np.isfinite(x).all():
            raise SolverError("The solution has entries that are not finite. Check the data for overflow.")
        return x

    def close(self) -> None:
        if self._solver is not None:
            self._solver.close()
        self._factor, self._blocks = None, {}

    def _polished(self, load: Floats) -> Floats:
        factor, scale = self._factor, float(np.abs(load).max())
        assert factor is not None
        if scale == 0:
            return load.copy()
        iterate: Callable[..., tuple[Floats, int]]
        if self.report["backend"] == "petsc":
            from ridgepde.linalg.petsc_backend import shell_cg as iterate
        else:
            from ridgepde.linalg.scipy_backend import shell_cg as iterate
        x, steps = iterate(self._times, lambda r: factor.solve(r[:, None])[:, 0], load / scale, TOLERANCE, POLISHING)
        self.report["iterations"] += steps
        return scale * x

    def _times(self, x: Floats) -> Floats:
        result = np.zeros_like(x)
        parts, sums = np.split(x, self._starts[1:-1]), np.split(result, self._starts[1:-1])
        for (i, j), block in self._blocks.items():
            sums[i] += block @ parts[j]
        return result
