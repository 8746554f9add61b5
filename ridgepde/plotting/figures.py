"""The views of a field. Only the child process imports this."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyvista
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.ticker import MaxNLocator, ScalarFormatter
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ridgepde.arrays import Floats, Ints
from ridgepde.patches.simplicial.patch import components
from ridgepde.plotting import marks, page, solid
from ridgepde.plotting.colouring import (
    Colouring,
    colouring_of,
    has_streamlines,
    is_displacement,
    magnification,
    shown_apart,
)
from ridgepde.plotting.field import SampledField
from ridgepde.plotting.flow.drawing import Streams
from ridgepde.plotting.scene import FLAT, INK, LIT, Panel, UnitScale

CONTOURS = 14  # at most, at round values
PATCH_COLOURS = 12  # of the map Set3
LEVEL_LINE = {"color": "#d9d9d9", "line_width": 2}
EDGE_LINE = {"cmap": LinearSegmentedColormap.from_list("", ["#8a849c", INK]), "clim": (0.05, 0.3), "line_width": 3}
LIFT = 2e-3  # of lines above their surface, as a share of the domain
GHOST = "#8c8c8c"  # the undeformed outline of a plane domain
GLASS = LIT | {"color": GHOST, "opacity": 0.1}  # walls that are seen through


class View:
    """One view of a field as meshes in a frame."""

    def __init__(self, field: SampledField, view: str) -> None:
        self.field, self.has_streamlines = field, has_streamlines(field, view)
        self.colouring = None if view == "patches" else colouring_of(field, view)
        self.factor = magnification(field) if view == "solution" and is_displacement(field) else None
        points = field.points + self.factor * field.point_data["u"].real if self.factor else field.points
        self.frame = UnitScale.around(points, field.points)
        self.points = self.frame.to_scene(points)
        self.style: dict[str, Any] = {**(FLAT if field.dimension == 2 else LIT), "scalars": "shade", "clim": (0, 1)}
        self.style["cmap"] = self.colouring.colours if self.colouring else "Set3"
        if view == "phase":  # colours are blended, since values would pass through all the others between −π and π
            self.style["interpolate_before_map"] = False
        # Numbers that differ by a multiple of the count share a colour; the second term breaks up such rows.
        patch = field.cell_data["patch"]
        by_patch = ((patch + 5 * (patch // PATCH_COLOURS)) % PATCH_COLOURS + 0.5) / PATCH_COLOURS
        self.shade = self.colouring.fractions if self.colouring else by_patch
        self.ink = GHOST if self.factor else INK
        self.peaks = field.peaks if self.factor else ()

    @property
    def caption(self) -> str:
        if self.colouring is None:
            count = self.field.patches or len(np.unique(self.field.cell_data["patch"]))
            return f"{count:,} {'patch' if count == 1 else 'patches'}"
        part = "real part of the " * np.iscomplexobj(self.field.point_data["u"])
        return f"{part}displacement × {self.factor:g}" if self.factor else ""

    @cached_property
    def spots(self) -> Floats:
        """The peaks (k, 3) in the scene, moved with the nearest sample."""
        places = np.reshape([peak.point for peak in self.peaks], (-1, self.field.dimension))
        nearest = [np.linalg.norm(self.field.points - place, axis=1).argmin() for place in places]
        return self.frame.to_scene(places + self.frame.from_scene(self.points[nearest]) - self.field.points[nearest])

    @cached_property
    def plane(self) -> Any:
        """The mesh of a plane domain."""
        mesh = pyvista.PolyData.from_regular_faces(self.points, self.field.cells)
        (mesh.point_data if self.colouring else mesh.cell_data)["shade"] = self.shade
        return mesh

    @cached_property
    def streams(self) -> Streams:
        return Streams(self.field, self.frame)

    def contours(self, surface: Any) -> Floats:
        """Segments (k, 2, 3) of the level lines on a mesh, in the scene."""
        if self.colouring and self.colouring.has_contours and surface.n_cells:
            low, high = self.colouring.limits
            levels = (np.asarray(MaxNLocator(CONTOURS).tick_values(low, high)) - low) / (high - low)
            # A level at an extreme would trace the error along a boundary that holds that value.
            levels = levels[(levels > 0.01) & (levels < 0.99)] + 1e-4
            lines = surface.contour(levels, scalars="shade")
            if lines.n_cells:
                return np.asarray(lines.points)[lines.lines.reshape(-1, 3)[:, 1:]]
        return np.empty((0, 2, 3))

    def panels(self) -> tuple[list[Panel], list[str]]:
        """The panels and their captions: the plane domain, or a solid's surface and a cut."""
        if self.field.dimension == 2:
            return [Panel(self.frame, [(self.plane, self.style)])], [self.caption]
        viewpoint, surface, rest, section = solid.opened(self.field, self.frame, self.points, self.shade)
        eye, panels = viewpoint.eye, []
        for meshes in ([surface], [rest, section]):
            parts = [(mesh, self.style) for mesh in meshes]
            for mesh in meshes:
                parts += lifted_lines(self.contours(mesh), eye, **LEVEL_LINE)
                if self.field.viewpoint and mesh.n_cells:
                    parts += self._edges(solid.creases(mesh), eye)
            panels.append(Panel(self.frame, parts, eye, self.points))
        if self.has_streamlines and self.colouring:
            edges = lifted_lines(self.points[solid.creases(surface)], eye, color=GHOST, line_width=3)
            parts = [*self.streams.tubes(self.colouring.limits[1], self.style), *edges, (surface, GLASS)]
            return [replace(panels[0], parts=parts), panels[1]], ["streamlines", viewpoint.caption]
        return panels, [self.caption or "surface", viewpoint.caption]

    def _edges(self, ends: Ints, eye: Floats) -> list[tuple[Any, dict[str, Any]]]:
        """In ink, which turns to grey where the surface is too dark for it."""
        is_dark = self.colouring is not None and self.colouring.limits[0] != -self.colouring.limits[1]
        shade = self.shade[ends.ravel()] if is_dark else np.ones(ends.size)
        return lifted_lines(self.points[ends], eye, scalars=shade, **EDGE_LINE)


def lifted_lines(segments: Floats, eye: ArrayLike = (0, 0, 1), **style: Any) -> list[tuple[Any, dict[str, Any]]]:
    """As a part of a panel, lifted towards the viewer so that the surface they lie on does not cover them."""
    if not len(segments):
        return []
    return [(pyvista.line_segments_from_points(segments.reshape(-1, 3) + LIFT * np.asarray(eye)), {**FLAT, **style})]


def outermost(segments: Floats) -> Floats:
    """Without holes and inclusions, whose undeformed outlines would litter the picture."""
    if not len(segments):
        return segments
    ends = segments.reshape(-1, 2)
    ends = (ends - ends.min(axis=0)) / np.maximum(np.ptp(ends, axis=0), 1e-300)
    loops = components(len(segments), KDTree(ends).query_pairs(1e-7, output_type="ndarray") // 2)
    return segments[np.isin(loops, loops[np.flatnonzero(np.abs(ends - 0.5).max(axis=1) > 0.499) // 2])]


def draw_field(field: SampledField, path: Path, name: str, title: str | None) -> None:
    views = [View(each, name) for each in shown_apart(field, name)]
    pages = [laid_out(view, *view.panels()) for view in views]
    page.save(pages[0] if len(pages) == 1 else page.together(pages), path, title, name)


def laid_out(view: View, panels: list[Panel], captions: list[str]) -> Axes:
    """The last axes of the view's page."""
    field, all_axes = view.field, page.page_of(panels, captions)
    axes = all_axes[-1]
    if field.dimension == 2:
        if view.colouring is None:
            page.add_lines(axes, field.seams, color=INK, linewidth=0.4)
        else:
            ink = "white" if view.colouring.colours == "viridis" else INK
            page.add_lines(axes, view.frame.from_scene(view.contours(view.plane)), color=ink, linewidth=0.5, alpha=0.6)
        if view.has_streamlines:
            view.streams.add_to(axes)
        page.add_lines(axes, outermost(field.outline) if view.factor else field.outline, color=view.ink, linewidth=0.9)
        marks.add_marks(axes, view.peaks, view.frame.from_scene(view.spots))
    else:
        for each, panel in zip(all_axes, panels, strict=True):
            surfaces = [mesh for mesh, style in panel.parts if style is view.style]
            opacities = [solid.opacity(spot, surfaces, panel.basis) for spot in view.spots]
            marks.add_marks(each, view.peaks, view.spots @ panel.basis[:2].T, opacities)
    if view.peaks:
        marks.add_legend(axes, view.peaks, float(np.ptp(field.points, axis=0).max()))
    if view.colouring:
        add_bar(page.beside(axes, 0.17), view.colouring)
    return axes


def add_bar(axes: Any, colouring: Colouring) -> None:
    numbers = ScalarFormatter(useMathText=True)
    numbers.set_powerlimits((-3, 4))
    scale = ScalarMappable(Normalize(*colouring.limits), colouring.colours)
    extend = ("neither", "max", "min", "both")[colouring.is_clipped + 2 * colouring.is_clipped_below]
    bar = axes.figure.colorbar(scale, cax=axes, format=numbers, extend=extend)
    if colouring.label.startswith("$"):  # a symbol stays upright: on its side, u reads as n
        bar.set_label(colouring.label, fontsize=12, rotation=0, ha="left", va="center")
    else:
        bar.set_label(colouring.label, fontsize=11)
    axes.yaxis.set_offset_position("left")


def show_field(field: SampledField, name: str) -> None:
    view = View(shown_apart(field, name)[0], name)
    panels, captions = view.panels()
    plotter = pyvista.Plotter(shape=(1, len(panels)), border=False, title="ridgepde")
    for column, (panel, caption) in enumerate(zip(panels, captions, strict=True)):
        plotter.subplot(0, column)
        if field.dimension == 2:
            inner = view.contours(view.plane) if view.colouring else view.frame.to_scene(field.seams)
            panel.parts.extend(lifted_lines(view.frame.to_scene(field.outline), color=view.ink, line_width=2))
            panel.parts.extend(lifted_lines(inner, color=INK))
            if view.has_streamlines and view.colouring:
                panel.parts.extend(view.streams.tubes(1.0, {**FLAT, "color": "white"}))
        panel.stage(plotter)
        if view.peaks:
            labels = [marks.label_of(peak, float(np.ptp(field.points, axis=0).max())) for peak in view.peaks]
            plotter.add_point_labels(view.spots, labels, point_color=marks.COLOUR, point_size=10, always_visible=True)
        plotter.add_text(caption, font_size=10, color=INK)
        plotter.reset_camera()
    if view.colouring:
        # The meshes hold fractions, so the bar comes from an unseen one that holds the limits.
        scale = pyvista.PolyData(np.zeros((2, 3)))
        bar = {"title": view.colouring.label, "color": INK, "vertical": True, "position_x": 0.85, "fmt": "%.5g"}
        limits = np.array(view.colouring.limits)
        plotter.add_mesh(scale, scalars=limits, cmap=view.colouring.colours, scalar_bar_args=bar).visibility = False
    plotter.link_views()
    plotter.show()
