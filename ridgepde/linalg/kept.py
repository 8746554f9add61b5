"""A block system that is set up once, and then solved for whole arrays of right-hand sides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import SolverError
from ridgepde.linalg.blocks.factor import BlockFactor
from ridgepde.linalg.blocks.matrix import BlockMatrix
from ridgepde.linalg.blocks.ordering import BlockOrder
from ridgepde.linalg.linear import DIRECT_ENTRIES, LinearSolver, check_backend
from ridgepde.linalg.options import SolverOptions
from ridgepde.linalg.system import BlockSystem
from ridgepde.parallel.communicator import Communicator

# The relative residual that an iteration must reach.
TOLERANCE = 1e-10
# A saddle point's falls by this much more, to rounding: a load that its pressure balances may dwarf the rest.
REFINEMENT = 1e-5
# A factor leaves rounding alone, which this many steps of a Krylov method polish.
POLISHING = 2
METHODS = {"definite": ("cg", "cholesky"), "symmetric": ("gmres", "ldl"), "general": ("gmres", "lu")}


class KeptSolver:
    """A system is factorised by blocks while that fits and is stable; others go to the back end.

    Every rank has all the blocks, and calls are collective.
    """

    def __init__(self, system: BlockSystem, communicator: Communicator, options: SolverOptions, dimension: int) -> None:
        self._system, self._starts = system, np.r_[0, np.cumsum(system.sizes)]
        self._setting = communicator, options, dimension
        self._factor: BlockFactor | None = None
        self._solvers: dict[bool, LinearSolver] = {}
        self._roots = np.ones(self._starts[-1])  # of the scales by which residuals are compared
        self._matrix = BlockMatrix(system.blocks, system.sizes, communicator)
        is_direct = options.preconditioner == "direct"
        if (is_direct or options.preconditioner == "auto") and not options.petsc:
            try:
                self._factor = self._factorised(np.inf if is_direct and communicator.size == 1 else 3 * DIRECT_ENTRIES)
            except np.linalg.LinAlgError:
                system.kind = "symmetric" if system.kind == "definite" else system.kind
        if self._factor is None:
            self.report: dict[str, Any] = self._solver(False).report
        else:
            ksp, pc = METHODS[system.kind]
            self.report = {"backend": check_backend(options), "ksp": ksp, "pc": pc, "iterations": 0}

    def solve(self, loads: Floats, is_rough: bool = False, is_transposed: bool = False) -> Floats:
        """For columns (n, k). If they are `is_rough`, as adjoints are, a factor's own digits are enough."""
        is_adjoint, is_transposed = is_transposed, is_transposed and self._system.kind == "general"
        if self._factor is None:
            solver = self._solver(is_transposed)
            return np.column_stack(
                [self._iterated(solver, load, solver.is_split and not is_adjoint) for load in loads.T]
            )
        x = self._factor.solve(loads, is_transposed)
        if not (is_rough or is_transposed) and np.isfinite(x).all():
            for column, load, residual in zip(x.T, loads.T, (loads - self._matrix @ x).T, strict=True):
                column += self._correction(load, residual)
        if not np.isfinite(x).all():
            raise SolverError("The solution has entries that are not finite. Check the data for overflow.")
        return x

    def make_room(self) -> None:
        """Drop any field split until it is needed again: it serves where memory is short, and is quick to set up."""
        for key in [key for key, solver in self._solvers.items() if solver.is_split]:
            self._solvers.pop(key).close()

    def close(self) -> None:
        while self._solvers:
            self._solvers.popitem()[1].close()
        self._factor, self._system = None, replace(self._system, blocks={})
        vars(self).pop("_matrix", None)

    def _factorised(self, most_entries: float) -> BlockFactor | None:
        system, matrix, ranks = self._system, self._matrix, self._setting[0].size
        # A real system that only may have waves is often definite. If not, it needs pivots from anywhere.
        kind = "definite" if system.kind == "symmetric" and not system.is_complex else system.kind
        if kind != system.kind and system.multipliers is not None:
            return None
        order = BlockOrder(matrix.table[:, :2], matrix.sizes)
        if order.most_entries(matrix.sizes, ranks) * (1 + (kind == "general")) > most_entries:
            return None
        if kind == "definite":
            factor, system.kind = BlockFactor(matrix, order, kind), kind
            return factor
        if system.scales is not None:
            self._roots = np.sqrt(np.concatenate([system.scales(k) for k in range(len(system.sizes))]))
        factor = BlockFactor(matrix, order, kind, self._roots**2)
        # A panel that is nearly singular by itself shows in the backward error of any load.
        x = factor.solve((load := np.sin(np.arange(1.0, len(self._roots) + 1)) * self._roots)[:, None])[:, 0]
        error = np.linalg.norm((load - self._times(x)) / self._roots)
        if error <= TOLERANCE * np.linalg.norm(x * self._roots):
            return factor
        # Between fields in unlike units, the terms off the diagonal may be by far the largest.
        terms, parts = np.zeros_like(x), np.split(np.abs(x), self._starts[1:-1])
        for (i, j), block in system.blocks.items():
            terms[self._starts[i] : self._starts[i + 1]] += np.abs(block) @ parts[j]
        return factor if error <= TOLERANCE * np.linalg.norm(terms / self._roots) else None

    def _solver(self, is_transposed: bool) -> LinearSolver:
        if is_transposed not in self._solvers:
            self.make_room()
            system, rank = self._system, self._setting[0].rank
            blocks = {(j, i): part.T for (i, j), part in system.blocks.items()} if is_transposed else system.blocks
            mine = {key: part for key, part in blocks.items() if system.owners[key[0]] == rank}
            self._solvers[is_transposed] = LinearSolver(replace(system, blocks=mine), *self._setting)
        return self._solvers[is_transposed]

    def _iterated(self, solver: LinearSolver, load: Floats, is_refined: bool) -> Floats:
        def solved(load: Floats, rtol: float) -> Floats:
            return np.concatenate(solver.solve(dict(enumerate(np.split(load, self._starts[1:-1]))), rtol))

        x = solved(load, TOLERANCE)
        return x + solved(load - self._times(x), REFINEMENT) if is_refined else x

    def _correction(self, load: Floats, residual: Floats) -> Floats:
        """What polishing adds to the factor's solution, if that leaves too large a residual."""
        factor, roots = self._factor, self._roots
        assert factor is not None
        self.report["iterations"] += 1
        scale = float(np.abs(load / roots).max()) or 1.0
        goal, left = TOLERANCE * np.linalg.norm(load / roots / scale), np.linalg.norm(residual / roots / scale)
        if not left > goal:
            return np.zeros_like(load)
        scale *= float(left)
        polish: Callable[..., tuple[Floats, int]]
        if self.report["backend"] == "petsc":
            from ridgepde.linalg.petsc_backend import polish
        else:
            from ridgepde.linalg.scipy_backend import polish
        x, steps = polish(
            self.report["ksp"],
            lambda x: self._times(x / roots) / roots,
            lambda residual: roots * factor.solve((roots * residual)[:, None])[:, 0],
            residual / roots / scale,
            float(goal / left),
            POLISHING,
        )
        self.report["iterations"] += steps
        return scale * x / roots

    def _times(self, x: Floats) -> Floats:
        return (self._matrix @ x[:, None])[:, 0]
