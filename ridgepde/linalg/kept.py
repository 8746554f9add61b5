"""A block system that is set up once, and then solved for whole arrays of right-hand sides."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import SolverError
from ridgepde.linalg.block_cholesky import BlockCholesky, BlockOrder
from ridgepde.linalg.eigen.indefinite import BlockLdl
from ridgepde.linalg.linear import DIRECT_ENTRIES, LinearSolver, check_backend
from ridgepde.linalg.options import SolverOptions
from ridgepde.linalg.system import BlockSystem
from ridgepde.parallel.communicator import Communicator

# The relative residual that an iteration must reach.
TOLERANCE = 1e-10
# A factor leaves rounding alone, which this many steps of conjugate gradients polish.
POLISHING = 2
# A factor whose pivots stay within their fronts is refined at most so often.
REFINEMENTS = 4


class KeptSolver:
    """On one process, a definite or a complex symmetric system is factorised by blocks. Others go to the back end.

    Calls are collective.
    """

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
        self._general = partial(LinearSolver, system, communicator, options, dimension)
        if (
            (system.kind == "definite" or (system.kind == "symmetric" and system.is_complex))
            and communicator.size == 1
            and options.preconditioner in ("auto", "direct")
            and not options.petsc
        ):
            order = BlockOrder(system.blocks, system.sizes)
            try:
                if options.preconditioner == "direct" or order.entries <= 3 * DIRECT_ENTRIES:
                    factor = BlockCholesky if system.kind == "definite" else BlockLdl
                    self._factor = factor(system.blocks, system.sizes, order)
            except np.linalg.LinAlgError:
                system.kind = "symmetric"
        if self._factor is None:
            self._solver = self._general()
            self.report: dict[str, Any] = self._solver.report
        else:
            name = check_backend(options)
            method, factored = ("richardson", "ldl") if isinstance(self._factor, BlockLdl) else ("cg", "cholesky")
            self.report = {"backend": name, "ksp": method, "pc": factored, "iterations": 0}

    def solve(self, loads: Floats, is_rough: bool = False) -> Floats:
        """For columns (n, k). If they are `is_rough`, as adjoints are, a factor's own digits are enough."""
        if isinstance(self._factor, BlockLdl):
            if (refined := self._refined(self._factor, loads)) is not None:
                return refined
            self._factor, self._solver = None, self._general()
            self.report = self._solver.report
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
        vars(self).pop("_general", None)  # which holds the blocks too

    def _refined(self, factor: BlockLdl, loads: Floats) -> Floats | None:
        """None if a front was so nearly singular that iterative refinement does not make up for it."""
        x = factor.solve(loads)
        for _ in range(REFINEMENTS):
            self.report["iterations"] += 1
            x += (step := factor.solve(loads - self._times(x)))
            if (np.abs(step).max(axis=0) <= TOLERANCE * np.abs(x).max(axis=0)).all():
                return x
        # Near a resonance, rounding alone keeps the steps large.
        sizes = self._times(np.abs(x), np.abs) + np.abs(loads)
        return x if (np.abs(loads - self._times(x)) <= TOLERANCE * sizes).all() else None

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

    def _times(self, x: Floats, entries: Callable[[Floats], Floats] = np.asarray) -> Floats:
        result = np.zeros_like(x)
        parts, sums = np.split(x, self._starts[1:-1]), np.split(result, self._starts[1:-1])
        for (i, j), block in self._blocks.items():
            sums[i] += entries(block) @ parts[j]
        return result
