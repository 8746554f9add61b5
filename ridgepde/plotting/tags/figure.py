"""The picture of a mesh's tags. Only the child process imports this."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.build.mesh_data import split_by
from ridgepde.mesh.groups import listed
from ridgepde.plotting import page
from ridgepde.plotting.scene import FLAT, INK, LIT, Panel, UnitScale
from ridgepde.plotting.tags import TaggedMesh
from ridgepde.plotting.tags.labels import add_labels, seen_faces
from ridgepde.plotting.viewpoint import Viewpoint

MOST_NAMED = 24  # groups of one kind in the legend; more could not be told apart by colour
FEW_FACES = 15  # with more numbers to write, the picture grows
MOST_EDGES = 30_000  # beyond this the cells' edges would cover the colours
LABEL_SPACING = 0.14  # over the picture's width: about that of a short name
UNTAGGED = (0.88, 0.88, 0.88)
_STRONG = [colormaps["tab10"](index)[:3] for index in (0, 1, 2, 3, 4, 5, 6, 8, 9)]
_PALE = [colormaps["Set3"](index)[:3] for index in (0, 1, 2, 7, 5, 6, 4, 3, 9, 10, 11)]
BOUNDARY_COLOURS = _STRONG + [colormaps["tab20b"](index)[:3] for step in (0, 2, 3) for index in range(step, 20, 4)]
REGION_COLOURS = _PALE + [colormaps["tab20c"](index)[:3] for step in (2, 1, 0) for index in range(step, 16, 4)]

Coloured = list[tuple[str, Ints, Any]]  # label, members, colour


def draw_tags(tagged: TaggedMesh, path: Path) -> None:
    regions, boundaries = _coloured(tagged.regions, REGION_COLOURS), _coloured(tagged.boundaries, BOUNDARY_COLOURS)
    axes = (_draw_plane if tagged.mesh.dimension == 2 else _draw_solid)(tagged, regions, boundaries)
    rows = _paint(regions, len(tagged.mesh.cells))[1]
    shown = {label for row, (label, cells, _) in enumerate(_largest_first(regions), 1) if row in rows[cells]}
    regions = [(label + " (under others)" * (label not in shown), cells, colour) for label, cells, colour in regions]
    _add_legend(page.beside(axes, 0.1), regions, boundaries)
    page.save(axes, path)


def _coloured(groups: list[tuple[str, Ints]], colours: list[Any]) -> Coloured:
    return [(_plain(label), members, colours[index % len(colours)]) for index, (label, members) in enumerate(groups)]


def _plain(label: str) -> str:
    label = "".join(character if character.isprintable() else "?" for character in label)
    return label if len(label) <= 40 else f"{label[:37]}..."


def _largest_first(groups: Coloured) -> Coloured:
    """The order to paint in: where groups overlap, the smaller shows."""
    return sorted(groups, key=lambda group: -len(group[1]))


def _paint(groups: Coloured, count: int) -> tuple[Floats, Ints]:
    """A palette, and each member's row in it; row 0 is for those in no group."""
    ordered, rows = _largest_first(groups), np.zeros(count, int)
    for row, (_, members, _) in enumerate(ordered, start=1):
        rows[members] = row
    return np.array([UNTAGGED, *(colour for _, _, colour in ordered)]), rows


def _surfaces(
    frame: UnitScale, shapes: Any, members: Ints, palette: Floats, rows: Ints, style: dict[str, Any]
) -> list[Any]:
    """One mesh for each colour, of the `members` whose rows in the palette are `rows`."""
    colours, numbers = np.unique(palette, axis=0, return_inverse=True)
    return [
        (frame.surface(shapes(members[numbers[rows] == number])), {**style, "color": tuple(colours[number])})
        for number in np.unique(numbers[rows])
    ]


def _draw_plane(tagged: TaggedMesh, regions: Coloured, boundaries: Coloured) -> Axes:
    mesh = tagged.mesh
    cells = np.arange(len(mesh.cells))
    outline = tagged.facet_shapes(tagged.skin(cells >= 0))
    frame = UnitScale.around(mesh.points, outline.reshape(-1, 2))
    parts = _surfaces(frame, tagged.cell_shapes, cells, *_paint(regions, len(cells)), FLAT)
    [axes] = page.page_of([Panel(frame, parts)])
    if len(mesh.facets) <= MOST_EDGES:
        page.add_lines(axes, tagged.facet_shapes(np.arange(len(mesh.facets))), color=INK, linewidth=0.25, alpha=0.35)
    page.add_lines(axes, outline, color=INK, linewidth=0.7)
    # A group is drawn wider than all the smaller ones that lie on it, so that each shows.
    layers, drawn = np.zeros(len(mesh.facets), int), []
    for label, facets, colour in reversed(_largest_first(boundaries)):
        layer = int(layers[facets].max(initial=0)) + 1
        layers[facets] = layer
        drawn.append((label, tagged.facet_shapes(facets), colour, min(layer, 4)))
    for _, segments, colour, layer in reversed(drawn):
        page.add_lines(axes, segments, color=colour, linewidth=3.5 * layer - 1, clip_on=False)
    taken = np.empty((0, 2))
    for label, segments, colour, _ in (
        drawn if len(drawn) <= MOST_NAMED * (5 if _is_numbered(boundaries) else 1) else ()
    ):
        if len(segments):
            taken = np.vstack([taken, _name(axes, frame, label, segments, colour, taken)])
    return axes


def _name(axes: Axes, frame: UnitScale, label: str, segments: Floats, colour: Any, taken: Floats) -> Floats:
    """Write the label on the group, near its middle and clear of the places `taken` (k, 2). Returns its place."""
    spots = np.concatenate([segments.mean(axis=1), segments[:, 0]])
    placed = frame.to_scene(spots)[:, :2]
    crowding = (np.linalg.norm(placed[:, None] - taken, axis=2) < LABEL_SPACING).sum(axis=1)
    best = np.argmin(np.linalg.norm(placed - placed[: len(segments)].mean(axis=0), axis=1) + crowding)
    box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": colour}
    axes.text(spots[best, 0], spots[best, 1], label, ha="center", va="center", fontsize=8, bbox=box, parse_math=False)
    return placed[best]


def _draw_solid(tagged: TaggedMesh, regions: Coloured, boundaries: Coloured) -> Axes:
    mesh = tagged.mesh
    corners = mesh.points[mesh.cells]
    centres = corners.mean(axis=1)
    outer = tagged.skin(np.ones(len(centres), bool))
    frame = UnitScale.around(mesh.points, tagged.facet_shapes(outer).reshape(-1, 3))
    volumes = np.abs(np.linalg.det((corners[:, 1:] - corners[:, :1]) / mesh.size))
    viewpoint = Viewpoint.of(centres, volumes, frame.lower, frame.upper)
    is_curved = mesh.geometry_map is not None
    style = {**LIT, "show_edges": len(outer) <= MOST_EDGES and not is_curved, "edge_color": INK}

    palette, rows = _paint(boundaries, len(mesh.facets))
    outside = _surfaces(frame, tagged.facet_shapes, outer, palette, rows[outer], style)
    is_kept = viewpoint.is_kept(centres)
    is_kept |= not is_kept.any()
    exposed = tagged.skin(is_kept)
    # Tagged inner facets stand out of the cut, or they would never be seen.
    inner = np.setdiff1d(np.flatnonzero((rows > 0) & (mesh.facet_cells[:, 1] >= 0)), exposed)
    opened = _surfaces(frame, tagged.facet_shapes, inner, palette, rows[inner], style)
    first, second = mesh.facet_cells[exposed].T
    palette, rows = _paint(regions, len(centres))
    opened += _surfaces(
        frame, tagged.facet_shapes, exposed, palette, rows[np.where(is_kept[first], first, second)], style
    )

    eye = viewpoint.eye
    panels = [Panel(frame, outside, eye), Panel(frame, outside, -eye), Panel(frame, opened, eye)]
    captions = ["boundaries", "boundaries, from behind", "regions, cut open"]
    if not _is_numbered(boundaries):
        return page.page_of(panels, captions)[-1]
    # Numbers are short enough to write on the faces, and say too little in a legend.
    all_axes = page.page_of(panels, captions, scale=float(np.clip(np.sqrt(len(boundaries) / FEW_FACES), 1, 2)))
    rows, labels = _paint(boundaries, len(mesh.facets))[1], [label for label, _, _ in _largest_first(boundaries)]
    written: set[int] = set()
    for axes, panel, facets in zip(all_axes, panels, (outer, outer, np.union1d(exposed, inner)), strict=True):
        surfaces = [(row, frame.surface(tagged.facet_shapes(own))) for row, own in split_by(rows[facets], facets)]
        written |= add_labels(axes, panel, seen_faces(panel, surfaces), labels, written if facets is not outer else ())
    if hidden := [label for row, label in enumerate(labels, 1) if row not in written]:
        text = textwrap.fill(f"Not in sight: {listed(sorted(hidden, key=int))}", 100)
        all_axes[0].annotate(text, (0, -40), xycoords="axes points", va="top", fontsize=9, annotation_clip=False)
    return all_axes[-1]


def _is_numbered(groups: Coloured) -> bool:
    return bool(groups) and all(label.isascii() and label.isdigit() for label, _, _ in groups)


def _add_legend(axes: Axes, regions: Coloured, boundaries: Coloured) -> None:
    entries: list[tuple[Any, str, bool]] = []
    blank = Patch(visible=False)
    for heading, groups in (("regions", regions), ("boundaries", boundaries)):
        entries.append((blank, heading if groups else f"no tagged {heading}", True))
        for label, _, colour in groups[:MOST_NAMED]:
            mark = Patch(color=colour) if groups is regions else Line2D([], [], color=colour, linewidth=3.5)
            entries.append((mark, label, False))
        if len(groups) > MOST_NAMED:
            entries.append((blank, f"and {len(groups) - MOST_NAMED:,} more", False))
    marks = [mark for mark, _, _ in entries]
    columns = 1 + len(entries) // (MOST_NAMED + 4)
    legend = axes.legend(marks, ["?"] * len(marks), loc="center left", frameon=False, ncols=columns)
    # Set afterwards, as Matplotlib would read a label's dollars as mathematics and a leading underscore as "hide".
    for text, (_, label, is_heading) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, parse_math=False, fontweight="bold" if is_heading else "normal")
    axes.set_axis_off()
