"""How far a mesh's walls may lie from the shape that they stand for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.mesh import Mesh
from ridgepde.mesh.rows import find_rows


@dataclass(frozen=True, eq=False)
class Gaps:
    """For each facet of the mesh; zero where the facet is exact, or no wall."""

    distances: Floats
    slopes: Floats  # the error of its normal, in radians
    is_measured: bool  # against a CAD shape; or else only estimated
    remedy: str  # if they are too large for a tolerance

    @classmethod
    def on(cls, mesh: Mesh, walls: Ints, distances: Floats, slopes: Floats, is_measured: bool, remedy: str) -> Gaps:
        """From those of some facets, whose sorted vertices are `walls` (n, d)."""
        table = np.zeros((2, len(mesh.facets)))
        table[:, find_rows(mesh.facets, walls)] = np.where(distances > mesh.rounding, [distances, slopes], 0)
        return cls(table[0], table[1], is_measured, remedy)
