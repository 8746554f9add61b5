"""The free motions of a system, and the pins and means that fix them.

The system is K x + C λ = f and Gᵀx = g. The loads C λ, in the shape of the motions, take up what quadrature has left
of their balance. The solver gets K + S Sᵀ, with springs S on one patch, and a small dense system takes those out again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.space import Space
from ridgepde.formulations.galerkin.volume import VolumeBlock
from ridgepde.law.free_parts import FreePart, holders
from ridgepde.quadrature.points import Points

Solve = Callable[[Floats], Floats]


class Gauge:
    """Its columns are over the system's unknowns."""

    def __init__(self, space: Space, volumes: Sequence[VolumeBlock], parts: Sequence[FreePart]) -> None:
        starts, count = np.cumsum([0, *(len(volume.matrix) for volume in volumes)]), space.subdomains.components
        shape = starts[-1], sum(len(part.motions) for part in parts)
        self._springs, self._loads, self._tests = np.zeros((3, *shape))
        self._values, self.blocks = np.zeros(shape[1]), dict[int, Floats]()  # the blocks are those of S Sᵀ

        def put(columns: Floats, k: int, first: int, values: Floats) -> None:
            own = volumes[k].restricted(values.reshape(len(values) * count, -1))
            columns[starts[k] : starts[k + 1], first : first + own.shape[1]] = own

        first = 0
        for part in parts:
            members = [k for k, each in enumerate(space.patches) if each.patch.origin in part.origins]
            volume, pinned = space.volumes[members].sum(), len(part.pins)
            for k in members:
                basis, rule = space.patches[k].basis, space.patches[k].rule
                motions = np.dstack([part.weighted(each, rule.x) for each in (part.motions, part.unpinned)])
                means = basis.integrals(rule, motions.reshape(len(rule), -1)).reshape(basis.size, count, -1) / volume
                put(self._loads, k, first, means[..., : len(part.motions)])
                put(self._tests, k, first + pinned, means[..., len(part.motions) :])
            beside = holders(space.subdomains, [space.patches[k].patch for k in members], part.pins)
            for column, (pin, k) in enumerate(zip(part.pins, np.take(members, beside), strict=True), first):
                values = space.patches[k].basis.jets(Points.at(np.array([pin.point])))[0, 0]
                put(self._tests, k, column, np.outer(values, np.eye(count)[pin.component]))
                self._values[column] = pin.value
            k = max(members, key=lambda k: _firmness(volumes[k], part))
            own = slice(starts[k], starts[k + 1]), slice(first, first := first + len(part.motions))
            self._springs[own] = springs = np.sqrt(volumes[k].softest)[:, None] * np.linalg.qr(self._loads[own])[0]
            self.blocks[k] = self.blocks.get(k, 0) + springs @ springs.T

    def works(self, loads: Floats) -> Floats:
        """(motions, k): what is out of balance in columns of loads."""
        return self._loads.T @ loads

    def solver(self, with_springs: Solve, is_adjoint: bool) -> Solve:
        """An adjoint's loads are taken up by the pins, and it has no mean motion."""
        if not (count := len(self._values)):
            return with_springs
        loads, tests = (self._tests, self._loads) if is_adjoint else (self._loads, self._tests)
        scale = np.linalg.norm(self._springs, axis=0).mean()
        responses = with_springs(np.hstack([self._springs * scale, loads * scale**2]))
        rows = np.hstack([self._springs / scale, tests]).T
        matrix = rows @ responses
        # Sᵀ(K + S Sᵀ)⁻¹S − I vanishes. Its rounding would turn a stiff part's motion into a load on a soft one.
        matrix[:count, :count] = 0
        values = np.r_[np.zeros(count), self._values * (not is_adjoint)][:, None]

        def solved(columns: Floats) -> Floats:
            x = with_springs(columns)
            return x + responses @ np.linalg.solve(matrix, values - rows @ x)

        return solved


def _firmness(volume: VolumeBlock, part: FreePart) -> float:
    """Springs on a large, stiff and central patch leave the least motion to round."""
    distance = np.linalg.norm(volume.part.patch.box.centre - part.motions.centre) / part.motions.size
    return float(volume.part.basis.volume * volume.diffusion.min() / (1 + distance**2))
