"""The energy that hides from the residuals at a singularity stronger than a crack's.

Where u grows as r^α, the energy within r is 1/2α times that of the shell at r, for each factor of e in its radius.
The residuals see such a shell, at the least distance that the modes resolve, and not the core inside it.
"""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.singularities import Exponents
from ridgepde.formulations.galerkin.space import Space
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.edges import FLAT, SingularEdges
from ridgepde.spaces.corners.fans import fans_at
from ridgepde.spaces.corners.wedges import corner_geometries


class Cores:
    def __init__(self, subdomains: Subdomains, edges: SingularEdges) -> None:
        least, exponent = dict[bytes, float](), Exponents()
        has_cores = edges.is_strong.any() and all(subdomains.roles.is_diffused)
        for geometry in corner_geometries(subdomains.markers) if has_cores else ():
            if len(geometry.sectors) > 1 or geometry.sectors[0].angle > np.pi + FLAT:
                # A jump in the given values has the exponent 0, and a treatment of its own.
                found = (exponent(fan) or 1.0 for fan in fans_at(subdomains, geometry))
                least[geometry.ends.sum(axis=0).tobytes()] = min(found)
        self._factors = 0.5 / np.array([least.get(key.tobytes(), 1.0) for key in edges.segments.sum(axis=1)])

    def __call__(self, space: Space) -> Floats:
        """(patches,): by how much each one's error in energy exceeds what its residuals show."""
        return np.array([1 if p.span.corners else self._factors[p.patch.edges].max(initial=1) for p in space.patches])
