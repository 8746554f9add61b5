"""Samples of many functions on one domain: the saved times of an evolution, or modes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.patches.simplicial.patch import groups_of
from ridgepde.plotting.field import SampledField
from ridgepde.solution.evaluation import in_piece
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.sampling import volume
from ridgepde.solution.sampling.values import is_flow
from ridgepde.spaces.local import LocalFunction

# So many states are each sampled as finely as one alone. More share that budget, down to the least share.
FULL_STATES, LEAST_SHARE = 6, 0.05
MODES_PER_STATE = 8  # a mode has only its values, and shares its cells
# An animation has at most the second count of frames, and as few as the first where they would hold over so many cells.
FRAMES, FRAME_CELLS = (21, 200), 10_000_000
# A solid's surface is sampled so many times more coarsely in a frame or a panel than in a picture of its own.
COARSENESS = 1.6
INTERIOR_SHARE = 0.25  # of the budget of cells, for the streamlines of a frame in 3D


def filled_states(fields: Sequence[Piecewise], accuracy: float) -> Iterator[SampledField]:
    """One after another. The points are placed again only when the patches change."""
    for number, field in enumerate(fields):
        if not number or not _has_same_patches(field, fields[number - 1]):
            cells = volume.cells_of(field, _share(len(fields)))
        yield volume.sampled(field, None, accuracy, cells)


def frames_of(fields: Sequence[Piecewise]) -> dict[int, SampledField]:
    """What an animation shows, by the numbers of the states."""
    last = next(_frames(fields[-1:]))
    cells = len(last.cells) + (len(last.interior.cells) if last.interior else 0)
    count = min(len(fields), int(np.clip(FRAME_CELLS // cells, *FRAMES)))
    numbers = np.linspace(len(fields) - 1, 0, count).round().astype(int).tolist()
    frames = dict(zip(numbers, _frames([fields[number] for number in numbers]), strict=True))
    return dict(reversed(frames.items()))


def _frames(fields: Sequence[Piecewise]) -> Iterator[SampledField]:
    for each in filled_states(fields, 0.0) if fields[0].domain.dimension == 2 else _surfaces(fields):
        shown = {name: values for name, values in each.point_data.items() if name not in ("gradient", "flux", "stress")}
        yield replace(each, point_data=shown)


def _surfaces(fields: Sequence[Piecewise]) -> Iterator[SampledField]:
    """All are cut and seen as the first is."""
    from ridgepde.solution.sampling.surface import Surface  # it loads Numba

    surface, cells = Surface(fields[0], coarseness=COARSENESS), None
    for field, previous in zip(fields, [fields[0], *fields], strict=False):
        if not _has_same_patches(field, previous):
            surface, cells = Surface(field, viewpoint=surface.viewpoint, coarseness=COARSENESS), None
        if is_flow(field):
            cells = cells or volume.cells_of(field, INTERIOR_SHARE)
        yield replace(surface.with_values(None, field), interior=cells and volume.interior(field, cells))


def filled_modes(modes: Sequence[Piecewise], accuracy: float) -> SampledField:
    """With the arrays "mode_1", "mode_2" and so on. The modes lie in one space."""
    cells = volume.cells_of(modes[0], _share(len(modes) / MODES_PER_STATE))
    data = _modes_at(modes, cells.points, cells.owners)
    shortened = {name: volume.shortened(values, volume.SPARE * accuracy) for name, values in data.items()}
    return volume.with_data(modes[0], cells, shortened)


def surface_modes(modes: Sequence[Piecewise]) -> SampledField:
    """The same on the walls of a solid."""
    from ridgepde.solution.sampling.surface import Surface

    skin, bare = Surface(modes[0], coarseness=COARSENESS).refined
    return replace(bare, point_data=_modes_at(modes, bare.points, skin.owners))


def _modes_at(modes: Sequence[Piecewise], x: Floats, owners: Ints) -> dict[str, Floats]:
    """The features are evaluated once for all."""
    values = np.empty((len(x), len(modes), *modes[0].shape))
    for owner, members in groups_of(owners):
        piece = modes[0].pieces[owner]
        joint = LocalFunction(piece.function.space, np.vstack([m.pieces[owner].function.coefficients for m in modes]))
        found = in_piece(replace(piece, function=joint), x[members], lambda piece, at: piece.function(at), False)
        values[members] = found.reshape(len(members), *values.shape[1:])
    return {f"mode_{number + 1}": values[:, number] for number in range(len(modes))}


def _share(count: float) -> float:
    return float(np.clip(FULL_STATES / count, LEAST_SHARE, 1))


def _has_same_patches(first: Piecewise, second: Piecewise) -> bool:
    return len(first.pieces) == len(second.pieces) and all(
        a.degree == b.degree and np.array_equal(a.simplices, b.simplices)
        for a, b in zip(first.pieces, second.pieces, strict=True)
    )
