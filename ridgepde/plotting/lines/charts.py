"""Line charts. Matplotlib draws them off screen, and its global state is left alone."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ridgepde.arrays import Floats
from ridgepde.files import replacing

PANELS_ACROSS = 3
LEGEND_LINES = 16  # more would cover the page


@dataclass
class Line:
    label: str
    x: Sequence[Any]
    y: Sequence[float] | Floats
    style: Mapping[str, Any] = field(default_factory=dict)
    bars: Floats | None = None  # drawn as a band about the line


@dataclass
class Chart:
    x_label: str
    y_label: str
    lines: Sequence[Line]
    log_x: bool = True
    log_y: bool = True
    has_legend: bool = False  # of its own


def draw_panels(path: Path, title: str, panels: Sequence[Chart], most_across: int = PANELS_ACROSS) -> None:
    """The legend of the first panel serves all that have none of their own."""
    import matplotlib
    from matplotlib.figure import Figure

    down = math.ceil(len(panels) / most_across)
    across = math.ceil(len(panels) / down)
    labels = [line.label for line in panels[0].lines]
    has_legend = any(labels) and not panels[0].has_legend and len(labels) <= LEGEND_LINES
    plain: dict[str, Any] = {"parse_math": False, "usetex": False}  # users' names may hold a $
    with matplotlib.rc_context({"font.size": 10}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(5.2 * across + 2.4 * has_legend, 4.2 * down), dpi=150, layout="constrained")
        figure.suptitle(title, **plain)
        for number, panel in enumerate(panels, 1):
            axes = figure.add_subplot(down, across, number)
            for line in panel.lines:
                (drawn,) = axes.plot(line.x, line.y, **{"marker": "o", "markersize": 4, **line.style})
                if line.bars is not None:
                    band = line.y - line.bars, line.y + line.bars
                    axes.fill_between(line.x, *band, color=drawn.get_color(), alpha=0.25, linewidth=0)
            if panel.has_legend and len(panel.lines) <= LEGEND_LINES:
                own = axes.legend(axes.lines, [line.label for line in panel.lines], fontsize=9, framealpha=0.6)
                for text in own.get_texts():
                    text.set(**plain)
            if panel.log_x and any(line.x for line in panel.lines):
                axes.set_xscale("log")
            if panel.log_y and any(y > 0 for line in panel.lines for y in line.y):
                axes.set_yscale("log", nonpositive="mask")
            if any(isinstance(x, str) for line in panel.lines for x in line.x):
                for tick in axes.get_xticklabels():
                    tick.set(rotation=20, horizontalalignment="right", **plain)
            axes.set_xlabel(panel.x_label, **plain)
            axes.set_ylabel(panel.y_label, **plain)
            axes.grid(alpha=0.3)
        if has_legend:
            legend = figure.legend(figure.axes[0].lines, labels, loc="outside right center", frameon=False)
            for text in legend.get_texts():
                text.set(**plain)
        with replacing(path) as draft:
            figure.savefig(draft)
