"""The numbers of a solid's faces, written where each is seen best. Only the child process imports this."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import ndimage

from ridgepde.arrays import Floats, Ints
from ridgepde.plotting.scene import FLAT, INK, Panel

FONT_POINTS = 8
# A label's box, in points: its height, and its width for no character and for each.
HEIGHT, PADDING, CHARACTER = 12.0, 5.0, 5.5
LEAST_DEPTH = 2  # in pixels; a face that shows no more is seen edge on
MOST_STEPS = 5  # of its own height, by which a label may stand off its face


def seen_faces(panel: Panel, surfaces: Sequence[tuple[int, Any]]) -> Ints:
    """For each pixel, the number of the surface in front; 0 for the background and for surfaces of that number."""
    parts = [(surface, {**FLAT, "color": tuple((2**24 - 1 - number).to_bytes(3))}) for number, surface in surfaces]
    return 2**24 - 1 - replace(panel, parts=parts).image().astype(int) @ [2**16, 2**8, 1]


def add_labels(axes: Axes, panel: Panel, faces: Ints, labels: Sequence[str], left_out: Collection[int]) -> set[int]:
    """Outline the `faces` of an image, which count from 1, and write their labels. Returns those that got one."""
    is_rim = ndimage.maximum_filter(faces, 3) != ndimage.minimum_filter(faces, 3)
    ink = np.zeros((*faces.shape, 4), np.uint8)
    ink[is_rim] = 26, 26, 26, 255
    axes.imshow(ink, extent=tuple(panel.limits.T.ravel()), aspect="auto")

    depths = ndimage.distance_transform_edt(np.pad(~is_rim, 1))[1:-1, 1:-1]
    per_pixel = 72 * axes.bbox.width / axes.figure.dpi / faces.shape[1]  # points
    spots = {}
    for number, window in enumerate(ndimage.find_objects(faces, len(labels)), 1):
        if window is not None and number not in left_out:
            own = np.where(faces[window] == number, depths[window], 0)
            if own.max() >= LEAST_DEPTH:
                # Along a strip many pixels are as deep; the middle one keeps clear of its neighbours' labels.
                deep = np.argwhere(own >= 0.9 * own.max()) + np.array([window[0].start, window[1].start])
                row, column = deep[np.linalg.norm(deep - deep.mean(axis=0), axis=1).argmin()]
                spots[number] = own.max() * per_pixel, per_pixel * np.array([column, len(faces) - row])

    # A small face gets a leader, since its label would hide it; and no label may hide such a face.
    taken = [(spot, np.ones(2)) for depth, spot in spots.values() if depth < HEIGHT / 3]
    written = set()
    for number, (depth, spot) in sorted(spots.items(), key=lambda item: -item[1][0]):
        half = np.array([PADDING + CHARACTER * len(labels[number - 1]), HEIGHT]) / 2
        if (offset := _free_offset(spot, half, taken, may_cover=depth >= HEIGHT / 3)) is not None:
            taken.append((spot + offset, half))
            written.add(number)
            axes.annotate(
                labels[number - 1],
                tuple(spot),
                tuple(offset),
                xycoords="axes points",
                textcoords="offset points",
                ha="center",
                va="center",
                fontsize=FONT_POINTS,
                bbox={"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": INK, "linewidth": 0.4},
                arrowprops={"arrowstyle": "-", "color": INK, "lw": 0.6, "shrinkA": 0, "shrinkB": 0},
                parse_math=False,
            )
    return written


def _free_offset(spot: Floats, half: Floats, taken: list[tuple[Floats, Floats]], may_cover: bool) -> Floats | None:
    """The least one at which a box of this `half` size meets none of those `taken`, as centres and half sizes."""
    angles = np.pi * (0.25 + np.arange(12) / 6)
    rings = HEIGHT * (0.3 + np.arange(1, MOST_STEPS + 1))[:, None, None] * np.c_[np.cos(angles), np.sin(angles)]
    offsets = np.r_[np.zeros((int(may_cover), 2)), rings.reshape(-1, 2)]
    centres, halves = np.array(taken, float).reshape(-1, 2, 2).swapaxes(0, 1)
    is_free = (np.abs(spot + offsets[:, None] - centres) > half + halves + 1).any(axis=2).all(axis=1)
    return offsets[is_free.argmax()] if is_free.any() else None
