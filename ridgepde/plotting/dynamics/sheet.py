"""Every mode on one sheet. Only the child process imports this."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyvista
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ridgepde.arrays import Floats
from ridgepde.plotting import page, solid
from ridgepde.plotting.colouring import Colouring
from ridgepde.plotting.field import SECTION, SampledModes
from ridgepde.plotting.figures import EDGE_LINE, GHOST, add_bar, lifted_lines, outermost
from ridgepde.plotting.scene import FLAT, INK, LIT, PIXELS, Panel, UnitScale

DEFORMATION = 0.09  # the largest displacement drawn, over the domain's size
LEVELS = np.array([-0.8, -0.6, -0.4, -0.2, 0.2, 0.4, 0.6, 0.8])  # none at zero, where it would trace a held wall
# A mode whose size on a solid's walls is below QUIET of that inside is drawn by its level surfaces at ± LOBE.
QUIET, LOBE = 0.4, 0.4
# A panel's longer side is at most so long. It shrinks as the sheet would pass its width, down to the width of a label.
PANEL_INCHES, SHEET_INCHES = 3.6, 9.0
LETTER_INCHES, LABEL_INCHES, GAP_INCHES = 0.077, 0.42, 0.25  # a letter's width, a label's height, and between columns
SHEET_ASPECT = 1.5


class Sheet:
    """The modes in one frame, each scaled to a peak of 1."""

    def __init__(self, modes: SampledModes) -> None:
        self.modes, self.field = modes, modes.surface or modes.filled
        field, inside = self.field, list(modes.filled.point_data.values())
        shown = list(field.point_data.values())
        peaks = [max(np.abs(_level(a)).max(), np.abs(_level(b)).max()) or 1 for a, b in zip(shown, inside, strict=True)]
        self.levels = [_level(each) / peak for each, peak in zip(shown, peaks, strict=True)]
        self.inside = [_level(each) / peak for each, peak in zip(inside, peaks, strict=True)]
        reach = DEFORMATION * np.ptp(field.points, axis=0).max()
        self.places = [
            field.points + reach / peak * each if modes.is_displacement else field.points
            for each, peak in zip(shown, peaks, strict=True)
        ]
        self.frame = UnitScale.around(
            field.points, *(f(each, axis=0) for each in self.places for f in (np.min, np.max))
        )
        if shown[0].ndim == 1:
            self.scale = Colouring(np.zeros(0), "u, relative to its peak", (-1, 1), "RdBu_r")
        else:
            self.scale = Colouring(np.zeros(0), "|u|, relative to its peak", (0, 1))
        self.style: dict[str, Any] = {"scalars": "shade", "clim": self.scale.limits, "cmap": self.scale.colours}

    def __len__(self) -> int:
        return len(self.levels)

    def plane(self, number: int) -> Any:
        mesh = pyvista.PolyData.from_regular_faces(self.frame.to_scene(self.places[number]), self.field.cells)
        mesh.point_data["shade"] = self.levels[number]
        return mesh

    def panel(self, number: int) -> Panel:
        if (viewpoint := self.field.viewpoint) is None:
            return Panel(self.frame, [(self.plane(number), FLAT | self.style)])
        levels, eye = self.levels[number], viewpoint.eye
        is_hidden = np.mean(levels[self._walls] ** 2) < QUIET**2 * np.mean(self.inside[number] ** 2)
        points = self.frame.to_scene(self.field.points if is_hidden else self.places[number])
        surface = solid.opened(self.field, self.frame, points, levels)[1]
        ends = solid.creases(surface)
        is_dark = self.scale.limits[0] == 0 and not is_hidden
        parts = lifted_lines(
            points[ends], eye, scalars=levels[ends.ravel()] if is_dark else np.ones(ends.size), **EDGE_LINE
        )
        if is_hidden:
            parts += [(self._lobes(number), LIT | self.style), (surface, LIT | {"color": GHOST, "opacity": 0.07})]
        else:
            parts += [(surface, LIT | self.style)]
            if self.modes.is_displacement:
                parts += lifted_lines(self.frame.to_scene(self.field.points[ends]), eye, color=GHOST, line_width=2)
        return Panel(self.frame, parts, eye, self._bounds)

    @cached_property
    def _walls(self) -> Floats:
        return np.unique(self.field.cells[self.field.cell_data["side"] != SECTION])

    @cached_property
    def _bounds(self) -> Floats:
        """Points of the scene that one window for all the modes must hold."""
        assert self.field.viewpoint is not None
        across = Panel(self.frame, [], self.field.viewpoint.eye).basis[:2].T
        scenes = (self.frame.to_scene(each) for each in (self.field.points, *self.places))
        return np.concatenate([x[np.r_[(x @ across).argmin(axis=0), (x @ across).argmax(axis=0)]] for x in scenes])

    def _lobes(self, number: int) -> Any:
        filled = self.modes.filled
        grid = pyvista.UnstructuredGrid({pyvista.CellType.TETRA: filled.cells}, self.frame.to_scene(filled.points))
        grid.point_data["shade"] = self.inside[number]
        lobes = grid.contour([-LOBE, LOBE], scalars="shade")
        return lobes.compute_normals(cell_normals=False, consistent_normals=False) if lobes.n_cells else lobes


def _level(values: Floats) -> Floats:
    return values if values.ndim == 1 else np.linalg.norm(values, axis=1)


def _layout(labels: list[str], window: Floats) -> tuple[int, Floats, Floats]:
    """The columns of a sheet near SHEET_ASPECT with few blanks; the inches of a panel, and of its cell."""
    count, shape, label = len(labels), window / window.max(), LETTER_INCHES * max(map(len, labels))

    def sizes(columns: int) -> tuple[Floats, Floats]:
        size = shape * min(max(SHEET_INCHES / columns, label) / shape[0], PANEL_INCHES)
        return size, np.array([max(size[0], label) + GAP_INCHES, size[1] + LABEL_INCHES])

    def flaw(columns: int) -> float:
        rows, (width, height) = math.ceil(count / columns), sizes(columns)[1]
        return abs(math.log(width * columns / (height * rows) / SHEET_ASPECT)) + 2 * (rows * columns - count) / count

    columns = min(range(1, count + 1), key=flaw)
    return columns, *sizes(columns)


def draw_modes(modes: SampledModes, path: Path) -> None:
    sheet = Sheet(modes)
    columns, size, steps = _layout(modes.labels, sheet.panel(0).window)
    rows = math.ceil(len(sheet) / columns)
    total = steps * [columns, rows] - [GAP_INCHES, LABEL_INCHES]
    figure = Figure(figsize=tuple(total), dpi=page.DOTS_PER_INCH * min(1, 2 * SHEET_INCHES / total.max()))
    # Twice the pixels of the page, as a panel is smoothed by being scaled down.
    sharpness = min(1, 2 * size.max() * figure.dpi / PIXELS[sheet.field.dimension])
    for number, label in enumerate(modes.labels):
        corner = steps * [number % columns, rows - 1 - number // columns] + [(steps[0] - GAP_INCHES - size[0]) / 2, 0]
        axes = figure.add_axes((*corner / total, *size / total))
        panel = replace(sheet.panel(number), sharpness=sharpness)
        if panel.eye is None:
            _place_plane(axes, sheet, panel, number)
        else:
            page.place_solid(axes, panel)
            if number == (rows - 1) * columns:
                page.add_triad(axes, panel)
        axes.set_title(label, fontsize=9.5, parse_math=False)
    if sheet.frame.is_stretched:
        figure.text(0.5, -0.2 / total[1], "axes not to the same scale", ha="center", va="top", fontsize=9)
    add_bar(page.beside(axes, 0.15, most=3.5), sheet.scale)
    page.save(axes, path)


def _place_plane(axes: Axes, sheet: Sheet, panel: Panel, number: int) -> None:
    page.place_plane(axes, panel)
    axes.set_axis_off()
    if sheet.modes.is_displacement:
        page.add_lines(axes, outermost(sheet.field.outline), color=GHOST, linewidth=0.8)
        return
    if (lines := sheet.plane(number).contour(LEVELS, scalars="shade")).n_cells:
        segments = np.asarray(lines.points)[lines.lines.reshape(-1, 3)[:, 1:]]
        page.add_lines(axes, sheet.frame.from_scene(segments), color=INK, linewidth=0.35, alpha=0.5)
    page.add_lines(axes, sheet.field.outline, color=INK, linewidth=0.8)


def show_modes(modes: SampledModes) -> None:
    sheet = Sheet(modes)
    columns = _layout(modes.labels, np.ones(2))[0]
    plotter = pyvista.Plotter(shape=(math.ceil(len(sheet) / columns), columns), border=False, title="ridgepde")
    for number, label in enumerate(modes.labels):
        plotter.subplot(*divmod(number, columns))
        sheet.panel(number).stage(plotter)
        plotter.add_text(label.replace("λ", "eigenvalue"), font_size=9, color=INK)  # VTK's font has no Greek
        plotter.reset_camera()
    plotter.link_views()
    plotter.show()
