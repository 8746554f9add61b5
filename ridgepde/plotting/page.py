"""Rendered panels on a Matplotlib page, which adds what VTK draws poorly: axes, text and thin lines."""

from __future__ import annotations

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox
from PIL import Image

from ridgepde.arrays import Floats
from ridgepde.plotting.pictures import signature
from ridgepde.plotting.scene import INK, Panel

PANEL_INCHES = {2: 5.0, 3: 3.6}
DOTS_PER_INCH = 220
MARGIN = 0.03  # about a plane domain, over its longer side


def page_of(panels: Sequence[Panel], captions: Sequence[str] = (), scale: float = 1.0) -> list[Axes]:
    """One set of axes for each panel, side by side and to one scale. In 2D their units are the domain's."""
    frame = panels[0].frame
    window = panels[0].window + (2 * MARGIN if panels[0].eye is None else 0)
    inches = scale * PANEL_INCHES[len(frame.lower)] * (1.3 if window.max() > 3 * window.min() else 1)
    width, height = inches * window / window.max()
    step = max(width, 1.6) + 0.3  # room for a caption
    figure = Figure(figsize=(step * (len(panels) - 1) + width, height), dpi=DOTS_PER_INCH)
    total = figure.get_figwidth()
    all_axes = [figure.add_axes((index * step / total, 0, width / total, 1)) for index in range(len(panels))]
    for axes, panel, caption in zip(all_axes, panels, captions or [""] * len(panels), strict=True):
        (place_plane if panel.eye is None else place_solid)(axes, panel)
        if panel.eye is not None and (panel is panels[0] or panel.eye is not panels[0].eye):
            add_triad(axes, panel)
        axes.set_title(caption, fontsize=10, parse_math=False)
    return all_axes


def place_plane(axes: Axes, panel: Panel) -> None:
    frame = panel.frame
    (left, bottom), (right, top) = frame.lower, frame.upper
    axes.imshow(_without_cracks(panel.image()), extent=(left, right, bottom, top), aspect="auto")
    margin = MARGIN * (frame.upper - frame.lower) / frame.sides
    axes.set(xlim=(left - margin[0], right + margin[0]), ylim=(bottom - margin[1], top + margin[1]), ylabel="$y$")
    axes.set_xlabel("$x$" + ("   (axes not to the same scale)" if frame.is_stretched else ""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.ticklabel_format(useMathText=True, scilimits=(-3, 5))
    for axis, side in zip((axes.xaxis, axes.yaxis), frame.sides, strict=True):
        axis.set_major_locator(MaxNLocator(max(2, round(5 * side)), steps=[1, 2, 5, 10]))


def _without_cracks(image: Floats) -> Floats:
    """Patches do not quite meet once they are bent or displaced. Fill gaps of up to two pixels from beside them."""
    for axis in (0, 1):
        pixels = np.moveaxis(image, axis, 0)
        for width in (1, 2):
            is_blank = (pixels[..., 0] & pixels[..., 1] & pixels[..., 2]) == 255
            is_gap = is_blank[1:-width] & is_blank[width:-1] & ~is_blank[: -width - 1] & ~is_blank[width + 1 :]
            rows, columns = np.nonzero(is_gap)
            pixels[rows + 1, columns] = pixels[rows + width, columns] = pixels[rows, columns]
    return image


def place_solid(axes: Axes, panel: Panel) -> None:
    axes.imshow(panel.image(), extent=tuple(panel.limits.T.ravel()), aspect="auto")
    axes.set_axis_off()


def add_triad(axes: Axes, panel: Panel) -> None:
    for name, direction in zip("xyz", panel.basis[:2].T, strict=True):
        origin = np.array([-6.0, -14.0])
        where: dict[str, Any] = {"xycoords": "axes points", "annotation_clip": False}
        arrow = {"arrowstyle": "-|>", "color": INK, "shrinkA": 0, "shrinkB": 0, "lw": 0.7, "mutation_scale": 7}
        axes.annotate("", tuple(origin + 20 * direction), tuple(origin), arrowprops=arrow, **where)
        tip = origin + 20 * direction + 6 * direction / np.linalg.norm(direction)
        axes.annotate(f"${name}$", tuple(tip), ha="center", va="center", fontsize=9, **where)


def add_lines(axes: Axes, segments: Floats, **style: Any) -> None:
    """Segments (k, 2, 2), as one path."""
    path = np.pad(segments.astype(float), [(0, 0), (0, 1), (0, 0)], constant_values=np.nan).reshape(-1, 2)
    axes.plot(*path.T, **{"solid_capstyle": "round", "scalex": False, "scaley": False, **style})


def figure_of(axes: Axes) -> Figure:
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def beside(axes: Axes, inches: float, most: float = np.inf) -> Axes:
    """Axes of this width to the right of the page, at `most` so tall, but enough for a scale however flat it is."""
    figure = figure_of(axes)
    width, height = figure.get_size_inches()
    share = max(min(0.8, most / height), 1.8 / height)
    return figure.add_axes((1 + 0.25 / width, (1 - share) / 2, inches / width, share))


def add_title(axes: Axes, title: str) -> None:
    """Above the captions, if there are any."""
    figure = figure_of(axes)
    inches = 0.35 if any(each.get_title() for each in figure.axes) else 0.1
    figure.suptitle(title, y=1 + inches / figure.get_figheight(), va="bottom", parse_math=False)


def box_of(axes: Axes) -> Bbox:
    """Around all of the page. Saving it as "tight" would draw it twice."""
    figure = figure_of(axes)
    return figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer()).padded(0.12)


def pixels_of(axes: Axes, box: Bbox, sharpness: float = 1.0) -> Image.Image:
    file = BytesIO()  # TIFF, as it is not compressed
    figure_of(axes).savefig(file, format="tiff", dpi=sharpness * DOTS_PER_INCH, bbox_inches=box, facecolor="white")
    return Image.open(file).convert("RGB")


def tiled(images: Sequence[Image.Image]) -> Image.Image:
    """In as many columns as bring the whole nearest to the shape of a screen."""
    count, (width, height) = len(images), np.max([image.size for image in images], axis=0).tolist()
    columns = min(range(1, count + 1), key=lambda k: max(k * width / 1.5, -(-count // k) * height))
    whole = Image.new("RGB", (columns * width, -(-count // columns) * height), "white")
    for number, image in enumerate(images):
        whole.paste(image, (number % columns * width, (number // columns + 1) * height - image.height))
    return whole


def together(pages: Sequence[Axes]) -> Axes:
    """Several pages as one."""
    image = tiled([pixels_of(axes, box_of(axes)) for axes in pages])
    axes = Figure(figsize=tuple(np.divide(image.size, DOTS_PER_INCH)), dpi=DOTS_PER_INCH).add_axes((0, 0, 1, 1))
    axes.imshow(image, interpolation="nearest")
    axes.set_axis_off()
    return axes


def save(axes: Axes, path: Path, title: str | None = None, view: str | None = None) -> None:
    if title:
        add_title(axes, title)
    metadata = {"Description": signature(view)} if view and path.suffix.lower() == ".png" else None
    figure_of(axes).savefig(path, bbox_inches=box_of(axes), facecolor="white", metadata=metadata)
