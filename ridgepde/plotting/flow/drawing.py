"""Streamlines with arrowheads: on the page for a plane flow, as tubes in 3D. Only the child process imports this."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyvista
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patheffects import withStroke

from ridgepde.arrays import Floats
from ridgepde.plotting.field import SampledField
from ridgepde.plotting.flow.raster import Raster, interpolated
from ridgepde.plotting.flow.streamlines import Streamline, gap_of, streamlines
from ridgepde.plotting.scene import INK, UnitScale

ARROW_GAPS = {2: 13, 3: 6}  # from one arrowhead to the next along a line, in gaps between the lines
HEAD = 0.011  # an arrowhead's length on the page, over the domain's longer side
TUBE = 0.04  # a tube's radius, in gaps
GOLDEN = 0.618  # staggers the arrowheads of one line after another
SHADED = {"ambient": 0.45, "diffuse": 0.65}


class Streams:
    """The streamlines of a field, in a scene."""

    def __init__(self, field: SampledField, frame: UnitScale) -> None:
        raster = Raster.of(field.interior or field, frame, field.accuracy)
        lines, gap = streamlines(raster), gap_of(raster)
        self.frame, self.gap = frame, gap * raster.spacing
        self.lines = [raster.to_scene(line.points) for line in lines]
        self.speeds = [interpolated(raster.speed, line.points) for line in lines]
        # The points that have arrowheads, among those of all the lines.
        starts = np.cumsum([0, *map(len, self.lines)])
        heads = [_heads(line, number, ARROW_GAPS[field.dimension] * gap) for number, line in enumerate(lines)]
        self._heads = np.array([start + head for start, own in zip(starts, heads, strict=False) for head in own], int)

    @property
    def arrows(self) -> tuple[Floats, Floats]:
        """Their places (k, 3) and directions (k, 3)."""
        points = np.concatenate(self.lines)
        along = points[self._heads + 1] - points[self._heads - 1]
        return points[self._heads], along / np.linalg.norm(along, axis=1, keepdims=True)

    def add_to(self, axes: Axes) -> None:
        """White, with a dark rim that shows on the bright end of the colours."""
        if not self.lines:
            return
        places, along = self.arrows
        along, across = min(HEAD, 0.45 * self.gap) * np.array([along, np.cross([0, 0, 1], along)])
        heads = places[:, None] + np.stack([0.6 * along, 0.36 * across - 0.5 * along, -0.36 * across - 0.5 * along], 1)
        rim = [withStroke(linewidth=1.0, foreground=INK, alpha=0.3)]
        lines = [self.frame.from_scene(line) for line in self.lines]
        for each in (
            LineCollection(lines, colors="white", linewidths=0.5, path_effects=rim),
            PolyCollection(list(self.frame.from_scene(heads)), color="white", linewidths=0.2, path_effects=rim),
        ):
            axes.add_collection(each, autolim=False).set_zorder(1.5)

    def tubes(self, top: float, style: dict[str, Any]) -> list[tuple[Any, dict[str, Any]]]:
        """As parts of a panel, shaded by their speed over `top`."""
        if not self.lines:
            return []
        counts, radius = np.array([len(line) for line in self.lines]), TUBE * self.gap
        cells = np.insert(np.arange(counts.sum()), counts.cumsum() - counts, counts)
        lines, (places, along) = pyvista.PolyData(np.concatenate(self.lines), lines=cells), self.arrows
        lines["shade"] = np.concatenate(self.speeds) / top
        heads = pyvista.PolyData(places)
        heads["shade"], heads["along"] = lines["shade"][self._heads], along
        cone = pyvista.Cone(height=8 * radius, radius=3 * radius, resolution=12)
        meshes = lines.tube(radius=radius, n_sides=8), heads.glyph(orient="along", scale=False, geom=cone)
        return [(mesh, style | SHADED) for mesh in meshes]


def _heads(line: Streamline, number: int, apart: float) -> list[int]:
    """The numbers of its points that have arrowheads, about so far apart. It has at least one."""
    length = np.linalg.norm(np.diff(line.points), axis=0).sum()
    count = max(1, round(length / apart))
    shares = (np.arange(count) + 0.15 + 0.7 * (number * GOLDEN % 1)) / count
    return (1 + shares * (line.points.shape[1] - 2)).astype(int).tolist()
