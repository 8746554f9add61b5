"""Rules that integrate polynomials over a patch or a face with as many points as those have terms.

The moments come from the bounding facets alone, by the divergence theorem, and become weights on fixed nodes of a
box (Müller, Kummer and Oberlack, 2013). Nodes may lie outside the domain, and weights have either sign.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from math import ceil
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.compiled import kernel
from ridgepde.mesh.mesh import Mesh, lattice
from ridgepde.patches.boxes import Box
from ridgepde.patches.patch import CutFace, CutPatch
from ridgepde.patches.simplicial.patch import Facets, map_rows
from ridgepde.quadrature import legendre
from ridgepde.quadrature.points import Points
from ridgepde.quadrature.rules import simplex_rule

# A curved facet takes this many times the points along each direction, since its map raises the degree.
CURVED_POINTS = 1.5
BATCH = 8000  # points


@dataclass(frozen=True, eq=False)
class FaceRule:
    points: Points  # with weights for dS
    normal_weights: Floats  # (q, d), for n dS
    # (q, nodes): a polynomial of half the rule's degree, from its values at the leading points. None: all are nodes.
    interpolation: Floats | None = None

    @classmethod
    def of(cls, points: Points) -> FaceRule:
        return cls(points, points.weights[:, None] * np.asarray(points.normals))

    @property
    def nodes(self) -> int:
        return len(self.points) if self.interpolation is None else self.interpolation.shape[1]

    def gathered(self, weighted: Floats) -> Floats:
        """Integrals (nodes, k) against the interpolating functions, of rows (q, k) that hold their weights."""
        return weighted if self.interpolation is None else self.interpolation.T @ weighted

    def weighted(self, values: Floats) -> Floats:
        """The same integrals, of the functions with these values (nodes, k)."""
        if self.interpolation is None:
            return self.points.weights[:, None] * values
        return (self.interpolation.T * self.points.weights) @ self.interpolation @ values


def volume_moments(patch: CutPatch, degree: int) -> Floats:
    box = patch.box
    measure = np.concatenate([[0.0], box.edges[0]])[None]
    return _surface_moments(patch.mesh, patch.rim, patch.nodes, box.centre, box.matrix, measure, degree, True)[0]


def volume_rule(patch: CutPatch, degree: int) -> Points:
    nodes, to_weights = legendre.moment_rule(patch.mesh.dimension, degree)
    return _on_nodes(patch.box, nodes, volume_moments(patch, degree) @ to_weights)


def face_rule(face: CutFace, degree: int) -> FaceRule:
    """For an even degree."""
    mesh, around = face.sides[0].mesh, min(face.sides, key=lambda patch: patch.box.volume).box
    count, axes, measures = mesh.dimension, around.normals, _units(mesh.dimension + 1)
    if face.is_flat:
        count, axes, measures = count - 1, _axes_along(face.normal, axes, around.edges, around.halves), measures[:1]
    box = Box.around(face.nodes.reshape(-1, mesh.dimension), axes, 1e-6 * min(around.halves.tolist()))
    nodes, to_weights = legendre.moment_rule(count, degree)
    weights = _surface_moments(mesh, face.facets, face.nodes, box.centre, box.matrix[:count], measures, degree)
    weights = weights @ to_weights
    normal_weights = weights.T * face.normal if face.is_flat else weights[1:].T
    interpolation = legendre.interpolation(count, degree // 2)
    return FaceRule(_on_nodes(box, nodes, weights[0]), normal_weights, interpolation)


def _on_nodes(box: Box, nodes: Floats, weights: Floats) -> Points:
    centres = np.ndarray((len(nodes), len(box.centre)), float, box.centre, 0, (0, 8))  # as broadcast_to, but quick
    return Points(centres, nodes @ box.edges[: nodes.shape[1]], weights)


def _surface_moments(
    mesh: Mesh,
    facets: Facets,
    nodes: Floats,
    centre: Floats,
    matrix: Floats,
    measures: Floats,
    degree: int,
    is_primitive: bool = False,
) -> Floats:
    """(k, n): in the coordinates matrix @ (x − centre), for each of the `measures` (k, 1 + d) of dS and n dS."""
    count = (degree + is_primitive) // 2 + 1
    groups = []
    is_straight: Any = slice(None)
    if is_primitive:  # a facet along that axis adds nothing
        is_straight = np.abs(facets.normals @ measures[0, 1:]) > 1e-16 * np.abs(measures).max()
    if nodes is not facets.vertices:
        assert mesh.geometry_map is not None
        is_bent = map_rows(mesh, facets.cells[:, 0]) >= 0
        groups.append((nodes[is_bent], facets.normals[is_bent], mesh.geometry_map.degree, ceil(CURVED_POINTS * count)))
        is_straight = ~is_bent & is_straight if is_primitive else ~is_bent
    groups.append((facets.vertices[is_straight], facets.normals[is_straight], 1, count))
    parts = []
    for own, normals, order, across in groups:
        shapes, weights = _shapes(mesh.dimension - 1, order, across)
        for start in range(0, len(own), step := BATCH // len(weights) + 1):
            batch = own[start : start + step], normals[start : start + step]
            points, weighted = _spread(*batch, shapes, weights, centre, matrix, measures)
            parts.append(legendre.moments(points, weighted, degree, is_primitive))
    return sum(parts[1:], parts[0])


@cache
def _units(count: int) -> Floats:
    return np.eye(count)


@cache
def _shapes(dimension: int, order: int, count: int) -> tuple[Floats, Floats]:
    """Lagrange's functions on a simplex and their slopes (1 + dimension, nodes, q), at Gauss points; the weights."""
    (barycentric, weights), powers = simplex_rule(dimension, count), lattice(dimension, order)
    x, at_nodes = barycentric[:, None, 1:], ((powers[:, None] / order) ** powers).prod(axis=2)
    slopes = [powers @ unit * (x ** np.maximum(powers - unit, 0)).prod(axis=2) for unit in np.eye(dimension)]
    jets = np.array([(x**powers).prod(axis=2), *slopes]) @ np.linalg.inv(at_nodes)
    return np.ascontiguousarray(jets.swapaxes(1, 2)), weights / dimension


@kernel("f1 f2 f2 f1")
def _axes_along(normal: Floats, axes: Floats, edges: Floats, halves: Floats) -> Floats:
    """A box's axes, without the one that runs most nearly along the normal; and then that normal."""
    d, across, most = len(normal), 0, 0.0
    for k in range(d):
        along = 0.0
        for a in range(d):
            along += edges[k, a] * normal[a] / halves[k]
        if abs(along) > most:
            across, most = k, abs(along)
    out = np.empty((d, d))
    for k in range(d):
        for a in range(d):
            out[k, a] = normal[a] if k == d - 1 else axes[k + (k >= across), a]
    return out


@kernel("f3 f2 F3 F1 f1 f2 f2", fastmath=True)
def _spread(
    nodes: Floats, normals: Floats, shapes: Floats, weights: Floats, centre: Floats, matrix: Floats, measures: Floats
) -> tuple[Floats, Floats]:
    """The coordinates (k, q) of a rule's points on every facet, and their weights in each measure."""
    d, size = nodes.shape[2], len(weights)
    points, weighted = np.zeros((len(matrix), len(nodes) * size)), np.zeros((len(measures), len(nodes) * size))
    # From a facet's first node, the positions and two tangents; in the plane, the second of those leaves it.
    jets, elements = np.zeros((9, size)), np.empty((4, size))
    for facet in range(len(nodes)):
        for row in range(9):
            order, a, own = row // 3, row % 3, jets[row]
            for q in range(size):
                own[q] = d == 2 and row == 8
            for node in range(1, nodes.shape[1] if order < d and a < d else 0):
                arm, shape = nodes[facet, node, a] - nodes[facet, 0, a], shapes[order, node]
                for q in range(size):
                    own[q] += arm * shape[q]
        outward = 0.0
        for a in range(3):
            b, c, own = (a + 1) % 3, (a + 2) % 3, elements[1 + a]
            for q in range(size):
                own[q] = weights[q] * (jets[3 + b, q] * jets[6 + c, q] - jets[3 + c, q] * jets[6 + b, q])
            outward += own[size // 2] * normals[facet, a] if a < d else 0.0
        for q in range(size):
            elements[0, q] = np.sqrt(elements[1, q] ** 2 + elements[2, q] ** 2 + elements[3, q] ** 2)
        for k in range(len(matrix)):
            own = points[k, facet * size :]
            for a in range(d):
                factor, arm, offsets = matrix[k, a], nodes[facet, 0, a] - centre[a], jets[a]
                for q in range(size):
                    own[q] += factor * (arm + offsets[q])
        for k in range(len(measures)):
            own = weighted[k, facet * size :]
            for a in range(1 + d):
                factor, element = -measures[k, a] if a and outward < 0 else measures[k, a], elements[a]
                for q in range(size if factor else 0):
                    own[q] += factor * element[q]
    return points, weighted
