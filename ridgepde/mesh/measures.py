"""Lengths, areas and volumes of a mesh's cells and facets, curved ones included."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.build.triangulation import determinants, signed_volumes
from ridgepde.mesh.mesh import Mesh, lattice

FACET_DEGREE = 24  # a curved facet's measure is no polynomial; this is exact to rounding unless it is nearly folded
CHUNK = 2_000  # cells whose Jacobians are held at once


def tangents(mesh: Mesh, cells: Ints, reference: Floats) -> Iterator[tuple[Ints, Floats]]:
    """Batches of positions in `cells`, which are curved, with the derivatives (batch, q, d, d) of their maps at
    `reference` (q, d), one row per reference axis."""
    assert mesh.geometry_map is not None
    dimension = mesh.dimension
    powers = lattice(dimension, mesh.geometry_map.degree)
    lowered = np.maximum(powers - np.eye(dimension, dtype=int)[:, None], 0)
    slopes = (np.prod(reference[:, None, None] ** lowered, axis=3) * powers.T).reshape(-1, len(powers))
    for batch in np.array_split(np.arange(len(cells)), len(cells) // CHUNK + 1):
        vertices = mesh.points[mesh.cells[cells[batch]]]
        bends = slopes @ mesh.geometry_map.monomials[mesh.map_rows[cells[batch]]]
        edges = vertices[:, None, 1:] - vertices[:, None, :1]
        yield batch, edges + bends.reshape(len(batch), len(reference), dimension, dimension)


def cell_measures(mesh: Mesh) -> Floats:
    measures = signed_volumes(mesh.points[mesh.cells])
    if mesh.geometry_map is not None:
        curved = np.flatnonzero(mesh.map_rows >= 0)
        reference, weights = _rule(mesh.dimension, mesh.dimension * (mesh.geometry_map.degree - 1))
        for batch, rows in tangents(mesh, curved, reference):
            measures[curved[batch]] = determinants(rows) @ weights
    return measures


def facet_measures(mesh: Mesh, facets: Ints) -> Floats:
    dimension = mesh.dimension
    vertices = mesh.points[mesh.facets[facets]]
    measures = _spanned(vertices[:, 1:] - vertices[:, :1]) / (dimension - 1)
    if mesh.geometry_map is not None:
        cells = mesh.facet_cells[facets, 0]
        reference, weights = _rule(dimension - 1, FACET_DEGREE)
        for side in range(dimension + 1):
            chosen = np.flatnonzero((mesh.map_rows[cells] >= 0) & (mesh.cell_facets[cells, side] == facets))
            corners = np.delete(np.eye(dimension + 1)[:, 1:], side, axis=0)
            axes = corners[1:] - corners[0]
            for batch, rows in tangents(mesh, cells[chosen], corners[0] + reference @ axes):
                measures[chosen[batch]] = _spanned(axes @ rows) @ weights
    return measures


def _spanned(edges: Floats) -> Floats:
    """The length of one edge (..., 1, 2), or the area of the parallelogram of two (..., 2, 3)."""
    normals = edges[..., 0, :] if edges.shape[-1] == 2 else np.cross(edges[..., 0, :], edges[..., 1, :])
    return np.linalg.norm(normals, axis=-1)


def _rule(dimension: int, degree: int) -> tuple[Floats, Floats]:
    import basix

    return basix.make_quadrature(basix.CellType[("interval", "triangle", "tetrahedron")[dimension - 1]], degree)
