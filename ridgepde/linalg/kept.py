"""A block system that is set up once, and then solved for whole arrays of right-hand sides."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import SolverError
from ridgepde.linalg.blocks.matrix import BlockMatrix
from ridgepde.linalg.blocks.two_level import TwoLevel
from ridgepde.linalg.choice import block_methods
from ridgepde.linalg.direct import Direct
from ridgepde.linalg.linear import LinearSolver, check_backend
from ridgepde.linalg.options import SolverOptions
from ridgepde.linalg.system import BlockSystem
from ridgepde.parallel.communicator import Communicator
from ridgepde.parallel.partitioning import owner_ranks

# The relative residual that an iteration must reach.
TOLERANCE = 1e-10
# A saddle point's falls by this much more, to rounding: a load that its pressure balances may dwarf the rest.
REFINEMENT = 1e-5
# Where `auto` iterates, the solution's falls by this much more, about as far as a factor would take it.
SHARPENING = 1e-3


class KeptSolver:
    """A system is solved by blocks if it can be, and otherwise by the back end.

    Every rank has all the blocks, whatever the system says of their owners, and calls are collective.
    """

    def __init__(self, system: BlockSystem, communicator: Communicator, options: SolverOptions, dimension: int) -> None:
        self._system, self._setting = system, (communicator, options, dimension)
        self._solvers: dict[bool, LinearSolver] = {}
        self._methods = block_methods(system, communicator, options)
        self._method: Direct | TwoLevel | None = None
        self._choose()

    def solve(self, loads: Floats, is_rough: bool = False, is_transposed: bool = False) -> Floats:
        """For columns (n, k). If they are `is_rough`, as adjoints are, a factor's own digits are enough."""
        if not np.isfinite(loads).all():
            raise SolverError("The right-hand side has entries that are not finite. Check the data for overflow.")
        is_adjoint, is_transposed = is_transposed, is_transposed and self._system.kind == "general"
        method = self._method
        if method is None:
            solver = self._solver(is_transposed)
            return np.column_stack(
                [self._iterated(solver, load, solver.is_split and not is_adjoint) for load in loads.T]
            )
        if isinstance(method, TwoLevel):
            is_sharp = not is_rough and self._setting[1].preconditioner == "auto"
            with suppress(np.linalg.LinAlgError):
                x, steps = method.solve(loads, TOLERANCE * (SHARPENING if is_sharp else 1))
                self.report["iterations"] += steps
                return x
            del method
            self._choose()
            return self.solve(loads, is_rough, is_adjoint)
        if is_rough or is_transposed:
            x = method.factor.solve(loads, is_transposed)
        else:
            x, steps = method.polished(loads, TOLERANCE)
            self.report["iterations"] += steps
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
        self._system, self._method = replace(self._system, blocks={}), None
        self._methods.close()

    def _choose(self) -> None:
        """The next method, after freeing the one that failed."""
        self._method = None
        self._method = method = next(self._methods, None)
        if method is None:
            self.report: dict[str, Any] = self._solver(False).report
        else:
            backend = check_backend(self._setting[1])
            self.report = {"backend": backend, "ksp": method.ksp, "pc": method.pc, "iterations": 0}

    def _solver(self, is_transposed: bool) -> LinearSolver:
        if is_transposed not in self._solvers:
            self.make_room()
            system, communicator = self._system, self._setting[0]
            owners = owner_ranks(system.sizes**2, np.array(list(system.blocks)), communicator)
            blocks = {(j, i): part.T for (i, j), part in system.blocks.items()} if is_transposed else system.blocks
            mine = {key: part for key, part in blocks.items() if owners[key[0]] == communicator.rank}
            self._solvers[is_transposed] = LinearSolver(replace(system, owners=owners, blocks=mine), *self._setting)
        return self._solvers[is_transposed]

    def _iterated(self, solver: LinearSolver, load: Floats, is_refined: bool) -> Floats:
        def solved(load: Floats, rtol: float) -> Floats:
            parts = np.split(load, np.cumsum(self._system.sizes)[:-1])
            return np.concatenate(solver.solve(dict(enumerate(parts)), rtol))

        x = solved(load, TOLERANCE)
        if not is_refined:
            return x
        matrix = BlockMatrix(self._system.blocks, self._system.sizes, self._setting[0])
        return x + solved(load - (matrix @ x[:, None])[:, 0], REFINEMENT)
