"""What each facet of a mesh is: a wall with a condition, an interface, or nothing."""

from __future__ import annotations

from dataclasses import dataclass

from ridgepde.arrays import Ints, Mask
from ridgepde.mesh.mesh import Mesh


@dataclass(frozen=True, eq=False)
class FacetMarkers:
    """What the equation says of a mesh: where patches must end, and what holds there."""

    mesh: Mesh
    cell_subdomains: Ints  # (m,): a patch stays within one
    conditions: Ints  # (f, 2): on each side of a facet, or -1
    transmissions: Ints  # (f,): between the two sides, or -1 for continuity
    reversed: Mask  # (f,): the transmission runs from the facet's second cell to its first
    kinds: Ints  # (f,): equal where facets have the same tags and regions; 0 without tags

    def is_wall(self) -> Mask:
        first, second = self.mesh.facet_cells.T
        return (
            (self.conditions[:, 0] >= 0)
            | (self.cell_subdomains[first] != self.cell_subdomains[second])
            | (self.transmissions >= 0)
        )
