"""An animation, with one colour scale and one camera. Only the child process imports this."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from ridgepde.arrays import Floats, Ints
from ridgepde.plotting import page
from ridgepde.plotting.field import SampledField
from ridgepde.plotting.figures import View, laid_out

SHARPNESS = 0.55  # of a still picture's
# The whole lasts about so long, within these times for a frame. The last frame stays for the pause.
MILLISECONDS, FRAME_MILLISECONDS, PAUSE = 4000, (40, 800), 1200
PALETTE_FRAMES = 8


def draw_animation(frames: Sequence[tuple[str, SampledField]], path: Path) -> None:
    titles, fields = zip(*frames, strict=True)
    films = [_images(part, titles) for part in zip(*(field.split() for field in fields), strict=True)]
    images = [page.tiled(parts) for parts in zip(*films, strict=True)]
    if path.suffix.lower() == ".gif":
        images = _with_one_palette(images)
    each = 10 * round(np.clip(MILLISECONDS / len(images), *FRAME_MILLISECONDS) / 10)  # GIF counts hundredths
    durations = [each] * (len(images) - 1) + [PAUSE]
    images[0].save(path, save_all=True, append_images=images[1:], duration=durations, loop=0, quality=90)


def _images(fields: Sequence[SampledField], titles: Sequence[str]) -> Iterator[Image.Image]:
    starts = np.cumsum([0, *(len(field.points) for field in fields)])
    whole, box = View(_joined(fields), "solution"), None
    for field, title, start, end in zip(fields, titles, starts, starts[1:], strict=False):
        view = copy(whole)
        view.field, view.points, view.shade = field, whole.points[start:end], whole.shade[start:end]
        panels, captions = view.panels()
        if box is None:
            fitted = None if field.dimension == 2 else _extremes(whole, panels[0].basis)
        axes = laid_out(view, [replace(panel, fitted=fitted, sharpness=SHARPNESS) for panel in panels], captions)
        page.add_title(axes, title)
        box = box or page.box_of(axes)
        yield page.pixels_of(axes, box, SHARPNESS)


def _extremes(view: View, basis: Floats) -> Floats:
    """The points that bound the window."""
    seen = view.points @ basis[:2].T
    return view.points[np.r_[seen.argmin(axis=0), seen.argmax(axis=0)]]


def _joined(fields: Sequence[SampledField]) -> SampledField:
    """All the frames as one field, whose colours, magnification and extent then serve each."""
    first, starts = fields[0], np.cumsum([0, *(len(field.points) for field in fields)])
    return replace(
        first,
        points=np.concatenate([field.points for field in fields]),
        cells=np.concatenate([field.cells + start for field, start in zip(fields, starts, strict=False)]),
        point_data={name: np.concatenate([field.point_data[name] for field in fields]) for name in first.point_data},
        interior=first.interior and _joined([field.interior or field for field in fields]),
        accuracy=min(field.accuracy for field in fields),
    )


def _with_one_palette(images: list[Image.Image]) -> list[Image.Image]:
    """With a palette for each frame, the colour bar would flicker."""
    colours, counts, _ = _colours(
        np.vstack([np.asarray(each) for each in images[:: len(images) // PALETTE_FRAMES + 1]])
    )
    # By the root of their counts, so that the ends of the colour bar, which few pixels have, get colours too.
    weighted = Image.fromarray(colours.repeat(np.sqrt(counts).astype(int), axis=0)[None])
    palette = np.reshape([255, 255, 255, *(weighted.quantize(255).getpalette() or ())], (-1, 3))[:256]
    nearest = KDTree(palette)

    def indexed(image: Image.Image) -> Image.Image:
        """Pillow's own search is rough, and turns white to grey."""
        own, _, numbers = _colours(np.asarray(image))
        result = Image.fromarray(nearest.query(own)[1].astype(np.uint8)[numbers].reshape(image.height, image.width))
        result.putpalette(palette.ravel().tolist())
        return result

    return list(map(indexed, images))


def _colours(pixels: Ints) -> tuple[Ints, Ints, Ints]:
    """The different ones (k, 3), how many pixels have each, and the number of each pixel's."""
    pixels = pixels.reshape(-1, 3)
    keys = pixels @ np.array([1 << 16, 1 << 8, 1], np.int32)
    _, first, numbers, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return pixels[first], counts, numbers
