"""Which corner functions a patch of the variational form takes. It must integrate them, so it takes few."""

from __future__ import annotations

import numpy as np

from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.edges import SHARP
from ridgepde.patches.patch import CutPatch
from ridgepde.spaces.corners.corner import Corner, find_corners
from ridgepde.spaces.corners.functions import CornerFunctions
from ridgepde.spaces.corners.wedges import corner_geometries

# Graded cuts are cheaper than corner functions if patches of this share of the domain's size meet the tolerance.
GRADED_DOWN_TO = 1e-4
# A patch takes the terms up to this order, of the nearest few corners within this many of its radii.
TOP_ORDER, MOST_CORNERS, REACH = 2.95, 3, 1.0


class StrongCorners:
    """Those of a plane domain at which the gradient is unbounded."""

    def __init__(self, subdomains: Subdomains, tolerance: float, is_wanted: bool) -> None:
        self._corners: list[Corner] = []
        if is_wanted and subdomains.mesh.dimension == 2:
            geometries = [
                geometry
                for geometry in corner_geometries(subdomains.markers)
                if tolerance < GRADED_DOWN_TO**1.5
                or len(geometry.sectors) > 1
                or (not geometry.is_curved and geometry.sectors[0].angle > np.pi + SHARP)
                or tolerance < GRADED_DOWN_TO
            ]
            # Where the data jump, the function has infinite energy.
            self._corners = [
                corner
                for corner in find_corners(subdomains, geometries, 1.0)
                if 0 < corner.exponent < 0.95 and GRADED_DOWN_TO ** (2 * corner.exponent) > tolerance
            ]
        self._tips = np.array([corner.ends[0] for corner in self._corners]).reshape(-1, subdomains.mesh.dimension)

    def around(self, patch: CutPatch) -> tuple[tuple[Corner, ...], tuple[CornerFunctions, ...]]:
        if not self._corners:
            return (), ()
        distances = np.abs((self._tips - patch.box.centre) @ patch.box.matrix.T).max(axis=1)
        found: dict[Corner, CornerFunctions] = {}
        for k in np.argsort(distances, kind="stable")[: np.count_nonzero(distances < 1 + REACH)].tolist():
            corner = self._corners[k]
            if patch.subdomain in corner.maps and len(found) < MOST_CORNERS and (axes := corner.coordinates(patch)):
                terms, orders = corner.terms
                is_whole = np.abs(orders - orders.round()) < 1e-6
                origin, across, along = axes
                found[corner] = CornerFunctions(origin, across, along, terms[(orders < TOP_ORDER) & ~is_whole])
        return tuple(found), tuple(found.values())
