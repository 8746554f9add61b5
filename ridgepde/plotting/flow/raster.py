"""A velocity on a regular grid, where finding a point costs nothing. Only the child process imports this."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyvista
from scipy import ndimage

from ridgepde.arrays import Floats, Mask
from ridgepde.mesh.simplices import measures
from ridgepde.plotting.field import SampledField
from ridgepde.plotting.scene import UnitScale
from ridgepde.plotting.vtu import VTK_SIMPLEX

# So many nodes lie in the domain, unless its bounding box would then have more than the second count.
NODES, MOST_NODES = 120_000, 3_000_000


@dataclass(frozen=True, eq=False)
class Raster:
    """Points are (d, n), in units of the nodes' spacing."""

    velocity: Floats  # (d, *nodes), zero outside the domain
    speed: Floats  # (*nodes): the true one, while `velocity` is stretched with the scene
    is_inside: Mask
    origin: Floats  # (d,), in the scene
    spacing: float
    floor: float  # a lower speed is within the solution's error, so its direction means nothing

    @classmethod
    def of(cls, field: SampledField, frame: UnitScale, accuracy: float) -> Raster:
        """From a field that fills its domain."""
        dimension, points, u = field.dimension, frame.to_scene(field.points), np.nan_to_num(field.point_data["u"])
        size = measures(points[:, :dimension][field.cells]).sum()
        spacing = float(max(size / NODES, frame.sides.prod() / MOST_NODES) ** (1 / dimension))
        # A rim of nodes lies outside, and the next are about half a step within the bounding box.
        counts = np.ceil(frame.sides / spacing - 0.5).astype(int) + 2
        origin, unit = -spacing * (counts - 1) / 2, np.abs(u).max() or 1.0
        cells = pyvista.UnstructuredGrid({VTK_SIMPLEX[dimension]: field.cells}, points)
        cells.point_data["u"] = u / unit
        nodes = pyvista.ImageData(dimensions=[*counts, 1][:3], spacing=[spacing] * 3, origin=[*origin, 0][:3])
        found = nodes.sample(cells, tolerance=1e-3 * spacing, pass_cell_data=False)
        is_found = np.reshape(found["vtkValidPointMask"], counts, order="F") > 0
        velocity = np.stack([np.reshape(each, counts, order="F") for each in np.asarray(found["u"]).T]) * is_found
        speed = unit * np.linalg.norm(velocity, axis=0)
        stretch = frame.sides / (frame.upper - frame.lower)
        velocity *= np.expand_dims(stretch / stretch.max(), tuple(range(1, dimension + 1)))
        floor = accuracy * float(np.sqrt((speed**2).sum() / max(is_found.sum(), 1)))
        is_inside = is_found | ndimage.binary_closing(is_found)  # bent patches leave hairline gaps
        return cls(np.ascontiguousarray(velocity), speed, is_inside, origin, spacing, floor)

    def directions(self, points: Floats) -> Floats:
        """Unit vectors (d, n), or zero."""
        velocity = np.array([interpolated(each, points) for each in self.velocity])
        return velocity / (np.sqrt((velocity**2).sum(axis=0)) + 1e-300)

    def is_moving(self, points: Floats) -> Mask:
        """Whether each is in the domain, with a speed that can be told from none."""
        nearest = np.rint(points).astype(int).clip(0, np.array(self.speed.shape)[:, None] - 1)
        return self.is_inside[tuple(nearest)] & (interpolated(self.speed, points) > self.floor)

    def to_scene(self, points: Floats) -> Floats:
        """As (n, 3)."""
        return np.pad(self.origin + self.spacing * points.T, [(0, 0), (0, 3 - len(points))])


def interpolated(values: Floats, points: Floats) -> Floats:
    return ndimage.map_coordinates(values, points, order=1, prefilter=False)
