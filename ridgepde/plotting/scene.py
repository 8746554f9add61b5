"""What PyVista renders: a frame for any size and offset of domain, and the camera. Only the child imports this."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pyvista

from ridgepde.arrays import Floats

TRUE_ASPECT = 12  # a domain more slender than this is stretched, or nothing of it would show
STRETCHED_ASPECT = 4
PIXELS = {2: 1500, 3: 1400}  # along the longer side of a panel
INK = "#1a1a1a"
FLAT = {"lighting": False, "show_scalar_bar": False}
LIT = {"ambient": 0.68, "diffuse": 0.4, "specular": 0.0, "show_scalar_bar": False}


@dataclass(frozen=True, eq=False)
class UnitScale:
    """Coordinates of order one about the domain's centre, as VTK renders in single precision."""

    lower: Floats
    upper: Floats

    @classmethod
    def around(cls, *points: Floats) -> UnitScale:
        joined = np.vstack(points)
        return cls(joined.min(axis=0), joined.max(axis=0))

    @property
    def is_stretched(self) -> bool:
        extents = self.upper - self.lower
        return len(extents) == 2 and extents.max() > TRUE_ASPECT * extents.min()

    @property
    def sides(self) -> Floats:
        """The bounding box's sides as drawn, the longest being 1."""
        sides = (self.upper - self.lower) / (self.upper - self.lower).max()
        return np.maximum(sides, 1 / STRETCHED_ASPECT) if self.is_stretched else sides

    def to_scene(self, points: Floats) -> Floats:
        """Points (..., d) of the domain as points (..., 3) of the scene."""
        placed = ((points - self.lower) / (self.upper - self.lower) - 0.5) * self.sides
        return np.pad(placed, [(0, 0)] * (placed.ndim - 1) + [(0, 3 - len(self.lower))])

    def from_scene(self, points: Floats) -> Floats:
        return (points[..., : len(self.lower)] / self.sides + 0.5) * (self.upper - self.lower) + self.lower

    def surface(self, triangles: Floats) -> pyvista.PolyData:
        """From triangles (k, 3, d)."""
        points = self.to_scene(triangles).reshape(-1, 3)
        return pyvista.PolyData.from_regular_faces(points, np.arange(len(points)).reshape(-1, 3))


@dataclass(frozen=True, eq=False)
class Panel:
    """A camera on a frame, and the meshes before it with their styles."""

    frame: UnitScale
    parts: list[tuple[Any, dict[str, Any]]]
    eye: Floats | None = None  # in 3D, the direction from the domain to the viewer
    fitted: Floats | None = None  # in 3D, points (n, 3) of the scene that the window fits; else it fits the frame
    sharpness: float = 1.0  # the share of PIXELS that it is rendered with

    @property
    def basis(self) -> Floats:
        """The screen's right, its up and the direction to the viewer, as rows."""
        if self.eye is None:
            return np.eye(3)
        right = np.cross([0, 0, 1], self.eye)
        rows = np.array([right, np.cross(self.eye, right), self.eye])
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    @cached_property
    def limits(self) -> Floats:
        """The lower left and upper right corners (2, 2) of the window, along the screen's right and up."""
        corners = np.array(list(product((-0.5, 0.5), repeat=3))) * np.resize(self.frame.sides, 3)
        seen = (corners if self.fitted is None else self.fitted) @ self.basis[:2].T
        margin = 0 if self.eye is None else 0.01
        return np.array([seen.min(axis=0) - margin, seen.max(axis=0) + margin])

    @property
    def window(self) -> Floats:
        """Its width and height."""
        return self.limits[1] - self.limits[0]

    def stage(self, plotter: pyvista.Plotter) -> None:
        plotter.set_background("white")
        for mesh, style in self.parts:
            if mesh.n_cells:
                plotter.add_mesh(mesh, **style)
        plotter.enable_parallel_projection()
        centre = self.limits.mean(axis=0) @ self.basis[:2]
        plotter.camera_position = [tuple(centre + 3 * self.basis[2]), tuple(centre), tuple(self.basis[1])]
        plotter.camera.parallel_scale = self.window[1] / 2
        plotter.camera.clipping_range = (1, 5)

    def image(self) -> Floats:
        """Pixels (rows, columns, 3) that cover the window exactly."""
        size = np.round(self.sharpness * PIXELS[len(self.frame.lower)] * self.window / self.window.max()).astype(int)
        plotter = pyvista.Plotter(off_screen=True, window_size=size.tolist())
        plotter.disable_anti_aliasing()  # slow in software; the image is smoothed by being scaled down
        self.stage(plotter)
        try:
            return np.array(plotter.screenshot(return_img=True))
        finally:
            plotter.close()


def warm_up() -> None:
    """Render a triangle, so that the GL driver and its shaders are loaded while the parent is still solving."""
    corners = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 0.1]])
    frame = UnitScale.around(corners)
    Panel(frame, [(frame.surface(corners[None]), {**FLAT, "scalars": corners[:, 0]})]).image()
