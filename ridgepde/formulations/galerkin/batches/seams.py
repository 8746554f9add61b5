"""The symmetric block of a seam in half the memory. Those blocks are most of what a system holds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from math import isqrt

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.formulations.galerkin.volume import LocalBlock


@dataclass(frozen=True, eq=False, slots=True)
class SeamBlock:
    """It stands for a `LocalBlock`."""

    coupling: Floats  # the first side's rows and the second's columns
    triangles: tuple[Floats, Floats]  # each side's own part, as `unpacked` takes it
    constant: Floats
    shares: tuple[float, ...]
    diagonal: Floats
    may_resonate, is_symmetric, by_level, by_jump = False, True, None, None

    @classmethod
    def from_halves(cls, halves: Floats, first: int, constants: Floats, shares: Floats) -> list[SeamBlock]:
        """Each matrix is one of the halves plus its transpose. The first side has the `first` unknowns."""
        flat, size = halves.reshape(len(halves), -1), halves.shape[1]
        own = [flat.take(places, 1) + flat.take(mirrored, 1) for places, mirrored in _triangles(first, size)]
        couplings = halves[:, :first, first:] + halves[:, first:, :first].swapaxes(1, 2)
        diagonals = np.abs(2 * flat[:, :: size + 1])
        # Copies, so that no face keeps its batch alive.
        return [
            cls(coupling.copy(), (a.copy(), b.copy()), constant, tuple(parts), diagonal)
            for coupling, a, b, constant, parts, diagonal in zip(
                couplings, *own, constants, shares.tolist(), diagonals, strict=True
            )
        ]

    @property
    def matrix(self) -> Floats:
        first, second = map(unpacked, self.triangles)
        return np.block([[first, self.coupling], [self.coupling.T, second]])


FaceBlock = LocalBlock | SeamBlock


def unpacked(triangle: Floats, rows: int | None = None) -> Floats:
    """The symmetric matrix that has this lower triangle, row by row; or so many of its leading rows."""
    return triangle.take(_places(isqrt(2 * len(triangle)))[:rows])


@cache
def _places(size: int) -> Ints:
    rows, columns = np.sort(np.indices((size, size)), axis=0)[::-1]
    return rows * (rows + 1) // 2 + columns


@cache
def _triangles(first: int, size: int) -> list[tuple[Ints, Ints]]:
    """For each side, where its lower triangle lies in the whole matrix, and where the mirror image does."""
    parts = np.tril_indices(first), first + np.array(np.tril_indices(size - first))
    return [(rows * size + columns, columns * size + rows) for rows, columns in parts]
