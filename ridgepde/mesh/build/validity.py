"""Checks that a mesh's cells fill a domain once: no folds, no overlaps, and no unglued parts in silence."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.errors import InputError
from ridgepde.mesh.boxes import BoxTree
from ridgepde.mesh.build.triangulation import determinants, place, signed_volumes
from ridgepde.mesh.measures import tangents
from ridgepde.mesh.mesh import Mesh, lattice

TOUCHING = 1e-4  # of a cell's height; text formats with short fields keep about five digits
GAP_FACETS = {2: 4, 3: 12}  # those of one quadrilateral or hexahedron
GLUE = "merge the nodes there (in Gmsh, with BooleanFragments or Coherence) and export it again"


def check_mesh(mesh: Mesh) -> list[str]:
    """Refuse a mesh that is no domain, and return warnings about one that may not be the intended domain."""
    _check_facets(mesh)
    if (cell := inverted_cell(mesh)) is not None:
        raise InputError(
            f"the curved or warped cell at {place(mesh.points[mesh.cells[cell]].mean(axis=0))} turns inside out. Use "
            "smaller cells there, or let the mesher untangle them (in Gmsh, Mesh.HighOrderOptimize = 2)"
        )
    return _contacts(mesh)


def _check_facets(mesh: Mesh) -> None:
    """A facet has at most one cell on each side."""
    width = mesh.dimension + 1
    # The side of its sorted facet that a cell lies on follows from the parity of the cell's vertex order.
    swaps = np.zeros((width, len(mesh.cells)), bool)
    swaps[1::2] = True
    for first, second in combinations(range(width), 2):
        swaps[[i for i in range(width) if i not in (first, second)]] ^= mesh.cells[:, first] > mesh.cells[:, second]
    crowded = np.bincount((2 * mesh.cell_facets + swaps.T).ravel()) > 1
    if crowded.any():
        where = place(mesh.points[mesh.facets[crowded.argmax() // 2]].mean(axis=0))
        raise InputError(
            f"cells overlap at {where}: two lie on the same side of one facet. The mesh is folded there, or a part "
            "was meshed twice. Remove the extra part or remesh"
        )


def inverted_cell(mesh: Mesh) -> int | None:
    """A curved cell whose Jacobian is negative at some of a lattice of points, if there is one."""
    if mesh.geometry_map is None:
        return None
    curved = np.flatnonzero(mesh.map_rows >= 0)
    steps = mesh.geometry_map.degree + 2
    for batch, rows in tangents(mesh, curved, lattice(mesh.dimension, steps) / steps):
        inverted = determinants(rows).min(axis=1) < -1e-8 * signed_volumes(mesh.points[mesh.cells[curved[batch]]])
        if inverted.any():
            return int(curved[batch[inverted.argmax()]])
    return None


def gap_in(mesh: Mesh) -> str | None:
    """A place where a few cells may be missing: the boundary touches itself, or a hole is as small as a cell or two."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    outer = mesh.facets[mesh.facet_cells[:, 1] < 0]
    ridges = np.concatenate([np.delete(outer, column, axis=1) for column in range(mesh.dimension)])
    ridges, counts = np.unique(ridges, axis=0, return_counts=True)
    if (counts > 2).any():
        return place(mesh.points[ridges[counts.argmax()]].mean(axis=0))
    links = np.repeat(outer[:, 0], mesh.dimension), outer.ravel()
    shells = connected_components(coo_array((np.ones(outer.size), links), (len(mesh.points),) * 2), directed=False)[1]
    # The volume inside a shell, from cones over its facets, is negative for a hole.
    cones = mesh.points[outer]
    inner = mesh.points[mesh.cells[mesh.facet_cells[mesh.facet_cells[:, 1] < 0, 0]]].mean(axis=1, keepdims=True)
    volumes = determinants(cones - mesh.points[0]) * np.sign(determinants(cones - inner))
    shells = shells[outer[:, 0]]
    is_gap = (np.bincount(shells, volumes) < 0) & (np.bincount(shells) <= GAP_FACETS[mesh.dimension])
    return place(cones[shells == is_gap.argmax()].mean(axis=(0, 1))) if is_gap.any() else None


def _contacts(mesh: Mesh) -> list[str]:
    """Compare each outer facet with the cells near it. Any overlap of unfolded parts shows at one of these."""
    outer = np.flatnonzero(mesh.facet_cells[:, 1] < 0)
    owners, cells, touching = mesh.facet_cells[outer, 0], _Cells(mesh), None
    centres = mesh.points.T.take(mesh.cells[owners].T, axis=1).mean(axis=1)
    for asking, found in cells.holding(centres, 1e-9):
        if (buried := asking[found != owners[asking]]).size:
            raise InputError(
                f"cells overlap at {place(centres[:, buried[0]])}: one part lies over another. Cut the parts "
                "against each other (in Gmsh, with BooleanFragments) and export it again"
            )
    facets = mesh.points.T.take(mesh.facets[outer].T, axis=1)
    for asking, found in cells.near(facets):
        weights = cells.barycentric(facets.take(asking, axis=2), found)
        meets = (weights.sum(axis=1).min(axis=0) > -mesh.dimension * TOUCHING) & (found != owners[asking])
        if (meeting := asking[meets | _crosses(weights)]).size:
            touching = facets[:, :, meeting[0]].mean(axis=1)
    nodes = np.flatnonzero(np.bincount(mesh.facets[outer].ravel()))
    for asking, found in cells.holding(mesh.points.T.take(nodes, axis=1), TOUCHING):
        if (hanging := asking[(nodes[asking] != mesh.cells.take(found, axis=0).T).all(axis=0)]).size:
            touching = mesh.points[nodes[hanging[0]]]
    if touching is None:
        return []
    return [
        f"Cells touch or cross without sharing nodes, as near {place(touching)}, so nothing passes between them "
        f"there. That is right for a slit or a crack. Otherwise {GLUE}."
    ]


class _Cells:
    """The straight-sided cells, for asking which of them meet small sets of points (d, p, n)."""

    def __init__(self, mesh: Mesh) -> None:
        vertices = mesh.points.T.take(mesh.cells.T, axis=1)
        lower, upper = vertices.min(axis=1), vertices.max(axis=1)
        margin = mesh.dimension * TOUCHING * (upper - lower)
        self._tree = BoxTree(np.array([lower - margin, upper + margin]))
        edges = (vertices[:, 1:] - vertices[:, :1]).swapaxes(0, 1)
        if len(edges) == 2:
            normals = np.array([[edges[1, 1], -edges[1, 0]], [-edges[0, 1], edges[0, 0]]])
        else:
            normals = np.cross(edges[[1, 2, 0]], edges[[2, 0, 1]], axis=1)
        slopes = normals / (normals[0] * edges[0]).sum(axis=0)
        self._origins = vertices[:, :1].copy()
        self._slopes = np.ascontiguousarray(np.concatenate([-slopes.sum(axis=0)[None], slopes]))

    def barycentric(self, points: Floats, cells: Ints) -> Floats:
        """The coordinates (d + 1, p, n) of each set in its cell."""
        arms = points - self._origins.take(cells, axis=2)
        weights = np.einsum("ain,ipn->apn", self._slopes.take(cells, axis=2), arms)
        weights[0] += 1
        return weights

    def near(self, points: Floats) -> Iterator[tuple[Ints, Ints]]:
        """Batches of pairs of a set and a cell whose boxes meet."""
        return self._tree.meeting(np.array([points.min(axis=1), points.max(axis=1)]))

    def holding(self, points: Floats, slack: float) -> Iterator[tuple[Ints, Ints]]:
        """Those of a single point, among (d, n), and a cell that it is in."""
        for asking, cells in self.near(points[:, None]):
            holds = self.barycentric(points.take(asking, axis=1)[:, None], cells).min(axis=(0, 1)) > -slack
            yield asking[holds], cells[holds]


def _crosses(weights: Floats) -> Mask:
    """Whether an edge between any two of the points (d + 1, p, n) passes through the inside of the simplex."""
    crosses = np.zeros(weights.shape[2], bool)
    possible = np.flatnonzero((weights.max(axis=1) > TOUCHING).all(axis=0))
    for first, second in combinations(range(weights.shape[1]), 2):
        start, end = weights[:, first, possible] - TOUCHING, weights[:, second, possible] - TOUCHING
        with np.errstate(divide="ignore", invalid="ignore"):
            zeros = start / (start - end)
        enters, leaves = np.where(start < 0, zeros, 0).max(axis=0), np.where(end < 0, zeros, 1).min(axis=0)
        crosses[possible] |= (enters < leaves) & (np.maximum(start, end) > 0).all(axis=0)
    return crosses
