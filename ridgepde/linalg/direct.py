"""Solving a block system by its own factor, which is checked if it pivots, and polished where rounding shows."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.linalg.blocks.factor import BlockFactor
from ridgepde.linalg.blocks.matrix import BlockMatrix
from ridgepde.linalg.blocks.ordering import BlockOrder
from ridgepde.linalg.system import BlockSystem

# The backward error that a factor with pivots may have.
STABILITY = 1e-10
# A factor leaves rounding alone, which this many steps of a Krylov method polish.
POLISHING = 2
METHODS = {"definite": ("cg", "cholesky"), "symmetric": ("gmres", "ldl"), "general": ("gmres", "lu")}


class Direct:
    """Raises LinAlgError if the matrix is not of that `kind`, or needs pivots from beyond a panel."""

    def __init__(self, system: BlockSystem, matrix: BlockMatrix, order: BlockOrder, kind: str, backend: str) -> None:
        self._matrix, self._backend = matrix, backend
        self.ksp, self.pc = METHODS[kind]
        self._roots = np.ones(matrix.starts[-1])  # of the scales by which residuals are compared
        if kind != "definite" and system.scales is not None:
            self._roots = np.sqrt(np.concatenate([system.scales(k) for k in range(len(system.sizes))]))
        self.factor = BlockFactor(matrix, order, kind, None if kind == "definite" else self._roots**2)
        if kind != "definite" and not self._is_stable(system):
            raise np.linalg.LinAlgError("a panel is nearly singular")

    def polished(self, loads: Floats, rtol: float) -> tuple[Floats, int]:
        """The solutions for columns (n, k), and the solves by the factor that the slowest took."""
        x, most = self.factor.solve(loads), 0
        if np.isfinite(x).all():
            for column, load, residual in zip(x.T, loads.T, (loads - self._matrix @ x).T, strict=True):
                correction, steps = self._correction(load / self._roots, residual / self._roots, rtol)
                column += correction / self._roots
                most = max(most, steps)
        return x, 1 + most

    def _is_stable(self, system: BlockSystem) -> bool:
        """A panel that is nearly singular by itself shows in the backward error of any load."""
        roots, starts = self._roots, self._matrix.starts
        load = np.sin(np.arange(1.0, len(roots) + 1))
        x = self._inverse(load)
        error = np.linalg.norm(load - self._times(x))
        if error <= STABILITY * np.linalg.norm(x):
            return True
        # Between fields in unlike units, the terms off the diagonal may be by far the largest.
        terms, parts = np.zeros_like(x), np.split(np.abs(x) / roots, starts[1:-1])
        for (i, j), block in system.blocks.items():
            terms[starts[i] : starts[i + 1]] += np.abs(block) @ parts[j]
        return bool(error <= STABILITY * np.linalg.norm(terms / roots))

    def _correction(self, load: Floats, residual: Floats, rtol: float) -> tuple[Floats, int]:
        unit = float(np.abs(load).max()) or 1.0  # so that no square underflows or overflows
        goal, left = rtol * float(np.linalg.norm(load / unit)), float(np.linalg.norm(residual / unit))
        if not left > goal:
            return np.zeros_like(load), 0
        polish: Callable[..., tuple[Floats, int]]
        if self._backend == "petsc":
            from ridgepde.linalg.petsc_backend import polish
        else:
            from ridgepde.linalg.scipy_backend import polish
        x, steps = polish(self.ksp, self._times, self._inverse, residual / unit / left, goal / left, POLISHING)
        return x * left * unit, steps

    def _times(self, x: Floats) -> Floats:
        """With the matrix scaled on both sides."""
        return (self._matrix @ (x / self._roots)[:, None])[:, 0] / self._roots

    def _inverse(self, load: Floats) -> Floats:
        return self.factor.solve((load * self._roots)[:, None])[:, 0] * self._roots
