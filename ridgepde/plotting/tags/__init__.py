"""A mesh's regions and tagged facets as the triangles and segments that their picture needs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.mesh.mesh import Mesh

if TYPE_CHECKING:
    from ridgepde.mesh.domain import Domain

# The halves of a segment and the quarters of a triangle, as pairs of vertices whose midpoints are their corners.
_CHILDREN = {
    2: [[(0, 0), (0, 1)], [(0, 1), (1, 1)]],
    3: [[(0, 0), (0, 1), (0, 2)], [(0, 1), (1, 1), (1, 2)], [(0, 2), (1, 2), (2, 2)], [(0, 1), (1, 2), (0, 2)]],
}
MOST_CURVED_PIECES = 50_000  # curved cells are halved twice, unless there are so many that each is small


@dataclass(frozen=True, eq=False)
class TaggedMesh:
    """A domain reduced to arrays, to be sent to the process that renders. Groups are (label, members)."""

    mesh: Mesh
    regions: list[tuple[str, Ints]]
    boundaries: list[tuple[str, Ints]]

    @classmethod
    def of(cls, domain: Domain) -> TaggedMesh:
        regions, boundaries = (
            [(group.label, group.members) for group in groups] for groups in (domain.regions, domain.boundaries)
        )
        return cls(domain.mesh, regions, boundaries)

    def cell_shapes(self, cells: Ints) -> Floats:
        """Triangles (k, 3, 2) that fill these cells of a plane mesh."""
        return self._bent(self.mesh.cells[cells], cells)

    def facet_shapes(self, facets: Ints) -> Floats:
        """Segments (k, 2, 2) or triangles (k, 3, 3) that cover these facets."""
        return self._bent(self.mesh.facets[facets], self.mesh.facet_cells[facets, 0])

    def skin(self, is_inside: Mask) -> Ints:
        """The facets around the cells marked in `is_inside` (m,)."""
        sides = np.append(is_inside, False)[self.mesh.facet_cells]
        return np.flatnonzero(sides[:, 0] != sides[:, 1])

    def _bent(self, simplices: Ints, cells: Ints) -> Floats:
        shapes, rows = self.mesh.points[simplices], self.mesh.map_rows[cells]
        straight, curved, rows = shapes[rows < 0], shapes[rows >= 0], rows[rows >= 0]
        if self.mesh.geometry_map is None or not len(curved):
            return shapes
        children = np.array(_CHILDREN[shapes.shape[1]])
        for _ in range(2 if len(curved) * len(children) ** 2 <= MOST_CURVED_PIECES else 0):
            curved = curved[:, children].mean(axis=3).reshape(-1, *shapes.shape[1:])
            rows = np.repeat(rows, len(children))
        displacements = self.mesh.geometry_map(np.repeat(rows, shapes.shape[1]), curved.reshape(-1, shapes.shape[2]))[0]
        return np.concatenate([straight, curved + displacements.reshape(curved.shape)])
