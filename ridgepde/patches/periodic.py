"""Periodic sides: the shift from one to the other, and the faces on which their patches meet."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh.boxes import BoxTree
from ridgepde.mesh.mesh import Mesh
from ridgepde.mesh.simplices import clipped, measures
from ridgepde.patches.simplicial.patch import Facets, bent

if TYPE_CHECKING:
    from ridgepde.patches.patch import CutFace

# Of the domain's size: covers coordinates written in single precision.
SLACK = 1e-6


def shift_between(mesh: Mesh, here: Ints, there: Ints) -> Floats:
    """The vector (d,) that carries one set of facets onto another."""
    sides = [Facets.of(mesh, numbers) for numbers in (here, there)]
    areas = [measures(side.vertices) for side in sides]
    first, second = (np.average(side.vertices.mean(axis=1), 0, area) for side, area in zip(sides, areas, strict=True))
    common, theirs = overlap(mesh, sides[0], sides[1], second - first)
    covered = measures(common.vertices).sum() / max(area.sum() for area in areas)
    if covered < 1 - 100 * SLACK:
        raise InputError(
            f"the periodic sides do not correspond: shifted onto the other, one covers {covered:.2%} of it. They must "
            "be the same shape, facing opposite ways, and where they or their rims are curved, their facets must match"
        )
    middles = common.vertices.mean(axis=1)
    gaps = bent(mesh, sides[1].cells[theirs, 0], middles + second - first) - bent(mesh, common.cells[:, 0], middles)
    if (gap := np.abs(((gaps - second + first) * common.normals).sum(axis=1)).max()) > 10 * SLACK * mesh.size:
        raise InputError(f"the periodic sides do not correspond: their curves part by {gap:.3g} between the vertices")
    return second - first


def overlap(mesh: Mesh, here: Facets, there: Facets, shift: Floats) -> tuple[Facets, Ints]:
    """The parts of the facets here that the shift carries onto those there, and which of those each meets."""
    slack, others = SLACK * mesh.size + mesh.rounding, there.vertices - shift
    boxes = [np.array([each.min(axis=1).T - slack, each.max(axis=1).T + slack]) for each in (here.vertices, others)]
    mine, theirs = map(np.concatenate, zip(*BoxTree(boxes[1]).meeting(boxes[0]), strict=True))
    heights = ((here.vertices[mine] - others[theirs, :1]) * there.normals[theirs, None]).sum(axis=2)
    is_facing = (np.abs(heights).max(axis=1) <= slack) & ((here.normals[mine] * there.normals[theirs]).sum(axis=1) < 0)
    mine, theirs = mine[is_facing], theirs[is_facing]
    simplices = here.vertices[mine]
    # The gradients of the barycentric coordinates of each facet there, within its plane.
    slopes = np.linalg.pinv(others[:, 1:] - others[:, :1])
    slopes = np.concatenate([-slopes.sum(axis=2, keepdims=True), slopes], axis=2)
    for vertex in range(mesh.dimension):
        weights = ((simplices - others[theirs, :1]) * slopes[theirs, None, :, vertex]).sum(axis=2) + (vertex == 0)
        simplices, weights, parents = clipped(simplices, np.where(np.abs(weights) < 1e-12, 0, weights))
        is_inside = weights.sum(axis=1) > 0
        simplices, mine, theirs = simplices[is_inside], mine[parents[is_inside]], theirs[parents[is_inside]]
    is_kept = measures(simplices) > (10 * mesh.rounding) ** (mesh.dimension - 1)
    return replace(here[mine], vertices=simplices)[is_kept], theirs[is_kept]


class PeriodicFaces:
    """A partition keeps each periodic side as a wall. These pair its faces, for as long as they last."""

    def __init__(self, periods: Mapping[int, tuple[Floats, int]], images: Sequence[int]) -> None:
        """The shift and the transmission of each condition that has one, and the conditions of the other sides."""
        self._periods, self._images = periods, images
        self._known: dict[tuple[CutFace, CutFace], CutFace | None] = {}

    def __call__(self, faces: Sequence[CutFace]) -> list[CutFace]:
        """With the pairs in place of those walls."""
        walls = [face for face in faces if len(face.sides) == 1]
        here, there = ([face for face in walls if face.label in labels] for labels in (self._periods, self._images))
        self._known = {
            pair: self._known[pair] if pair in self._known else self._met(*pair) for pair in product(here, there)
        }
        paired = {*here, *there}
        return [face for face in faces if face not in paired] + [face for face in self._known.values() if face]

    def _met(self, here: CutFace, there: CutFace) -> CutFace | None:
        (shift, label), (first,), (second,) = self._periods[here.label], here.sides, there.sides
        if np.linalg.norm(first.box.centre + shift - second.box.centre) > first.box.radius + second.box.radius:
            return None
        facets = overlap(first.mesh, here.facets, there.facets, shift)[0]
        if measures(facets.vertices).sum() <= 1e-9 * min(here.areas.sum(), there.areas.sum()):
            return None
        return replace(here, sides=(first, second), label=label, facets=facets, shift=shift, walls=(here, there))
