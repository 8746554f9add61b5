"""Rules that integrate polynomials over a patch or a face with as many points as those have terms.

The moments come from the bounding facets alone, by the divergence theorem, and become weights on fixed nodes of a
box (Müller, Kummer and Oberlack, 2013). Nodes may lie outside the domain, and weights have either sign.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.patches.boxes import Box
from ridgepde.patches.curved import gauss_points, outline_of
from ridgepde.patches.patch import CutFace, CutPatch
from ridgepde.patches.simplicial.patch import map_rows
from ridgepde.quadrature import legendre
from ridgepde.quadrature.points import Points, Simplices

# A curved facet takes this many times the points along each direction, since its map raises the degree.
CURVED_POINTS = 1.5
BATCH = 4000  # facets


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
    parts = [
        legendre.moments(
            legendre.reference(points.base, points.offset, box.centre, box.matrix),
            (points.weights * (points.normals @ box.edges[0]))[None],
            degree,
            is_primitive=True,
        )[0]
        for points in _exact_points(Simplices.of_facets(patch.mesh, patch.rim), degree + 1)
    ]
    return np.sum(parts, axis=0)


def volume_rule(patch: CutPatch, degree: int) -> Points:
    nodes, to_weights = legendre.moment_rule(patch.mesh.dimension, degree)
    weights = volume_moments(patch, degree) @ to_weights
    return Points(np.broadcast_to(patch.box.centre, nodes.shape), nodes @ patch.box.edges, weights)


def face_rule(face: CutFace, degree: int, may_be_gauss: bool) -> FaceRule:
    """For an even degree. A face of very few facets `may_be_gauss`, whose points are nearly as few."""
    pieces, normals, dimension = face.pieces, face.facets.normals, face.facets.normals.shape[1]
    around = min(face.sides, key=lambda patch: patch.box.volume).box
    normal, is_curved = normals[face.areas.argmax()], bool((map_rows(pieces.mesh, pieces.cells) >= 0).any())
    is_flat = not is_curved and np.abs(normals - normal).max() < 1e-12
    is_flat = is_flat and np.ptp(pieces.simplices[:, 0] @ normal) <= 1e-10 * around.radius + pieces.mesh.rounding
    count = dimension - is_flat
    nodes, to_weights = legendre.moment_rule(count, degree)
    if may_be_gauss and not is_curved and len(pieces) * (degree // 2 + 1) ** (dimension - 1) <= 1.7 * len(nodes):
        return FaceRule.of(next(_exact_points(pieces, degree)))

    axes = around.normals
    if is_flat:
        axes = np.vstack([axes[np.abs(around.edges @ normal / around.halves).argsort()[:count]], normal])
    box = Box.around(outline_of(pieces) if is_curved else pieces.simplices.reshape(-1, dimension), axes)
    box = Box(box.centre, axes, np.maximum(box.halves, 1e-6 * around.halves.min()))
    parts = []
    for points in _exact_points(pieces, degree):
        weights = points.weights * (np.ones((1, 1)) if is_flat else np.c_[np.ones(len(points)), points.normals].T)
        local = legendre.reference(points.base, points.offset, box.centre, box.matrix[:count])
        parts.append(legendre.moments(local, weights, degree))
    weights = np.sum(parts, axis=0) @ to_weights
    offsets = nodes @ box.edges[:count]
    points = Points(np.broadcast_to(box.centre, offsets.shape), offsets, weights[0])
    normal_weights = np.outer(weights[0], normal) if is_flat else weights[1:].T
    return FaceRule(points, normal_weights, legendre.interpolation(count, degree // 2))


def _exact_points(pieces: Simplices, degree: int) -> Iterator[Points]:
    count = degree // 2 + 1
    for start in range(0, len(pieces), BATCH):
        part = pieces if len(pieces) <= BATCH else pieces[np.arange(start, min(start + BATCH, len(pieces)))]
        yield gauss_points(part, np.where(map_rows(part.mesh, part.cells) < 0, count, ceil(CURVED_POINTS * count)))
