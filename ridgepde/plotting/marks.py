"""The markers of a stress's peaks, and the legend that prints them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from ridgepde.arrays import Floats
from ridgepde.plotting.bars import with_bar
from ridgepde.plotting.field import Peak
from ridgepde.plotting.page import figure_of

COLOUR = "#e0201b"  # it is not in the colour map
SHAPES = "osD^v"  # of finite peaks


def label_of(peak: Peak, size: float) -> str:
    """With its place to a thousandth of the domain's `size`."""
    digits = 3 - int(np.floor(np.log10(size)))
    place = f"({', '.join(f'{round(float(x), digits) + 0.0:.12g}' for x in peak.point)})"
    if peak.value is None:
        return f"{peak.name + ': ' if peak.name else ''}singular at {place}, where the stress has no finite peak"
    name = peak.name or ("peak" if peak.is_overall else "largest sampled value")
    number = f"{peak.value:.3g}" if peak.bar is None or not np.isfinite(peak.bar) else with_bar(peak.value, peak.bar)
    return f"{name}: {number} at {place}"


def _style(peaks: Sequence[Peak], number: int) -> dict[str, Any]:
    is_singular = peaks[number].value is None
    return {
        "marker": "x" if is_singular else SHAPES[number % len(SHAPES)],
        "markersize": 7 if is_singular else 9,
        "markerfacecolor": "none",
        "markeredgewidth": 1.4,
        "color": COLOUR,
        "linestyle": "none",
        "path_effects": [withStroke(linewidth=2.8, foreground="white")],
    }


def add_marks(axes: Axes, peaks: Sequence[Peak], spots: Floats, opacities: Sequence[float] = ()) -> None:
    """At `spots` (k, 2), in the units of the axes."""
    for number, spot in enumerate(spots):
        alpha = opacities[number] if opacities else 1
        axes.plot(*spot, **_style(peaks, number), alpha=alpha, clip_on=False, scalex=False, scaley=False)


def add_legend(axes: Axes, peaks: Sequence[Peak], size: float) -> None:
    """Below the page."""
    figure = figure_of(axes)
    marks = [Line2D([], [], **_style(peaks, number)) for number in range(len(peaks))]
    below = (0.5, -(0.5 if axes.axison else 0.35) / figure.get_figheight())
    legend = figure.legend(marks, ["?"] * len(marks), loc="upper center", bbox_to_anchor=below, frameon=False)
    # Set afterwards, as Matplotlib would read a name's dollars as mathematics and a leading underscore as "hide".
    for text, peak in zip(legend.get_texts(), peaks, strict=True):
        text.set(text=label_of(peak, size), parse_math=False)
