"""Where to look at a solid from, and the plane that opens it towards the viewer."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ridgepde.arrays import Floats, Mask

USUAL_EYE = np.array([0.62, -1.0, 0.58])
# A wall is seen well enough if its normal and the direction to the viewer have this cosine.
FACING = 0.25


@dataclass(frozen=True, eq=False)
class Viewpoint:
    eye: Floats
    axis: int
    position: float

    @classmethod
    def of(cls, centres: Floats, volumes: Floats, lower: Floats, upper: Floats, axis: int | None = None) -> Viewpoint:
        """From the cells' centres (m, 3) and volumes (m,), and the bounding box."""
        extents = upper - lower
        centroid = np.average(centres, axis=0, weights=volumes)
        # Face the side where material is missing, which is where a notch shows.
        hollow = (lower + extents / 2 - centroid) / extents
        eye = np.where(np.abs(hollow) > 0.02, np.sign(hollow) * np.abs(USUAL_EYE), USUAL_EYE)
        axis = int(np.argmin(extents * [1.01, 1, 1.02])) if axis is None else axis  # the largest section
        eye[axis] = np.sign(eye[axis])
        if axis == 0:  # along the diagonal, a box's near and far edges would coincide
            eye[1] *= USUAL_EYE[0]
        # Near the centroid, unless that falls in a gap between parts.
        nearest = centres[np.argmin(np.abs(centres[:, axis] - centroid[axis]))]
        is_in_gap = abs(nearest - centroid)[axis] >= 0.05 * extents[axis]
        return cls(eye, axis, 0.0).through(nearest if is_in_gap else centroid, extents)

    def through(self, point: Floats, extents: Floats) -> Viewpoint:
        """With the cut at a round figure beside the point."""
        digits = 2 - int(np.floor(np.log10(extents[self.axis] * 0.999)))
        return replace(self, position=round(float(point[self.axis]), digits) + 0.0)

    def facing(self, normal: Floats) -> Viewpoint:
        """Mirrored as little as it takes to see a wall with this normal."""
        eye = self.eye.copy()
        for axis in np.argsort(eye * normal):
            if eye @ normal < FACING * np.linalg.norm(eye) * np.linalg.norm(normal) and eye[axis] * normal[axis] < 0:
                eye[axis] *= -1
        return replace(self, eye=eye)

    @property
    def normal(self) -> Floats:
        """Of the cut, toward the viewer."""
        return np.eye(3)[self.axis] * np.sign(self.eye[self.axis])

    def is_kept(self, points: Floats) -> Mask:
        return (points - self.position) @ self.normal < 0

    @property
    def caption(self) -> str:
        return f"cut at {'xyz'[self.axis]} = {self.position:.12g}"
