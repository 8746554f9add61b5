"""A partition whose cuts can be undone."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ridgepde.arrays import Floats, Mask
from ridgepde.patches.markers import FacetMarkers
from ridgepde.patches.partition import Partition
from ridgepde.patches.patch import CutFace, CutPatch
from ridgepde.patches.simplicial.patch import Facets


class PartitionTree(Partition):
    def __init__(self, markers: FacetMarkers, fixed: Mask) -> None:
        super().__init__(markers, fixed)
        self._kinds = markers.kinds
        self.children: dict[CutPatch, list[CutPatch]] = {}  # of each cut that can be undone, parents first

    def split(self, patch: CutPatch, plane: Floats, least_share: float = 0.0) -> list[CutPatch]:
        parts = super().split(patch, plane, least_share)
        # The faces of a convex part have forgotten the cells that a later cut of the whole would need.
        if len(parts) > 1 and (patch.is_convex or not any(part.is_convex for part in parts)):
            self.children[patch] = list(parts)
        return parts

    def merge(self, parent: CutPatch) -> None:
        """Put a patch back in the place of its children, which must be patches of the partition."""
        children = self.children.pop(parent)
        faces = list(dict.fromkeys(face for child in children for face in child.faces))
        groups: dict[tuple[tuple[CutPatch, ...], int, bool, object], list[Facets]] = defaultdict(list)
        for face in faces:
            sides = tuple(parent if side in children else side for side in face.sides)
            if face.is_wall:
                groups[sides, face.label, True, self._kinds[face.facets.numbers[0]]].append(face.facets)
            elif sides != (parent, parent):
                groups[sides, face.label, False, tuple(np.round(face.facets.normals[0], 9))].append(face.facets)
        self._replace(children, [parent], faces, [CutFace(*key[:3], Facets.joined(own)) for key, own in groups.items()])
