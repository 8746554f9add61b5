"""Evenly spread streamlines, after Jobard and Lefer. Many are traced at once, and those that fill a gap are kept."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ridgepde.arrays import Floats
from ridgepde.plotting.flow.raster import Raster

# By dimension: so many lines would cross a square or a cube as large as the domain, and so many seeds are tried.
ACROSS, SEEDS = {2: 26, 3: 5.5}, {2: 1200, 3: 300}
# By dimension: the steps in one gap between lines, and in a line at most, each way. A line in 3D may wind for ever.
STEPS_PER_GAP, MOST_STEPS = {2: 7, 3: 8}, {2: 900, 3: 220}
# The rest are in gaps. A line ends this near to another, and is dropped if it is then shorter than the second.
NEAREST, SHORTEST = 0.14, 2.5
# A line that comes back this near to its seed is closed. No seed is nearer than the second to a wall, given the room.
CLOSED, CLEARANCE = 0.2, 0.35
# The innermost line of an eddy starts at the first of these distances from its centre that closes.
EYES = np.array([0.7, 0.5, 0.35, 0.25, 0.17, 0.1])
MOST_EDDIES = 200


class Streamline(NamedTuple):
    points: Floats  # (d, n), evenly spaced, in the direction of the flow
    seed: int  # among them
    is_closed: bool


def gap_of(raster: Raster) -> float:
    """The distance between lines."""
    dimension = raster.speed.ndim
    return float(raster.is_inside.sum() ** (1 / dimension) / ACROSS[dimension])


def streamlines(raster: Raster) -> list[Streamline]:
    gap, dimension = gap_of(raster), raster.speed.ndim
    seeds = _seeds(raster, gap)
    if not seeds.size:
        return []
    lines = _eyes(raster, gap) if dimension == 2 else []
    candidates = traced(raster, seeds, gap / STEPS_PER_GAP[dimension], gap)
    room, taken = np.full(len(candidates), np.inf), KDTree(np.empty((0, dimension)))
    new = lines
    while True:
        if new:
            taken = KDTree(np.hstack([line.points for line in lines]).T, balanced_tree=False, compact_nodes=False)
            added = KDTree(np.hstack([line.points for line in new]).T)
            room = np.minimum(room, added.query(seeds.T)[0])
        # The seed with the least room that has enough, so that the lines pack evenly. The first is the fastest.
        if not (free := np.flatnonzero(room >= gap)).size:
            return lines
        number = free[room[free].argmin()]
        room[number], line = 0, _until_crowded(candidates[number], taken, NEAREST * gap)
        new = [line] if line.is_closed or line.points.shape[1] > SHORTEST * STEPS_PER_GAP[dimension] else []
        lines = lines + new


def traced(raster: Raster, seeds: Floats, step: float, gap: float) -> list[Streamline]:
    """Through each of the seeds (d, n)."""
    ahead, is_closed = _paths(raster, seeds, step, gap)
    behind = iter(_paths(raster, seeds[:, ~is_closed], -step, gap)[0])
    lines = []
    for path, closes in zip(ahead, is_closed, strict=True):
        before = path[:, :0] if closes else next(behind)[:, :0:-1]
        lines.append(Streamline(np.hstack([before, path]), before.shape[1], bool(closes)))
    return lines


def _paths(raster: Raster, seeds: Floats, step: float, gap: float) -> tuple[list[Floats], np.ndarray]:
    """By the classical Runge–Kutta rule, until they leave, come to rest or close; and which of them closed."""
    dimension, count = seeds.shape
    paths = np.empty((MOST_STEPS[dimension] + 1, dimension, count))
    lengths, is_closed = np.ones(count, int), np.zeros(count, bool)
    paths[0], x, alive, headings = seeds, seeds, np.arange(count), np.sign(step) * raster.directions(seeds)
    for number in range(1, len(paths)):
        if not alive.size:
            break
        a = raster.directions(x)
        b = raster.directions(x + step / 2 * a)
        c = raster.directions(x + step / 2 * b)
        mean = (a + 2 * b + 2 * c + raster.directions(x + step * c)) / 6
        start, heading, new = seeds[:, alive], headings[:, alive], x + step * mean
        before, after = ((x - start) * heading).sum(axis=0), ((new - start) * heading).sum(axis=0)
        is_back = (before < 0) & (after >= 0) & (((new - start) ** 2).sum(axis=0) - after**2 < (CLOSED * gap) ** 2)
        new[:, is_back] -= (after * heading)[:, is_back]
        goes_on = raster.is_moving(new) & ((mean**2).sum(axis=0) > 0.7)  # at a point of rest the stages disagree
        paths[number][:, alive] = new
        lengths[alive[goes_on]] += 1
        is_closed[alive[goes_on & is_back]] = True
        x, alive = new[:, goes_on & ~is_back], alive[goes_on & ~is_back]
    found = [paths[:length, :, number].T for number, length in enumerate(lengths)]
    for number in np.flatnonzero(is_closed).tolist():  # the drift, which is error, is spread along the loop
        path = found[number]
        path -= (path[:, -1:] - path[:, :1]) * np.linspace(0, 1, path.shape[1])
    return found, is_closed


def _seeds(raster: Raster, gap: float) -> Floats:
    """The fastest first. They are drawn from the whole domain, so that they stay in place as a flow changes."""
    depth = ndimage.distance_transform_cdt(raster.is_inside)
    deepest = ndimage.maximum_filter(depth, int(2 * gap) + 1)
    nodes = np.array(np.nonzero(raster.is_inside & (depth >= np.minimum(CLEARANCE * gap, 0.7 * deepest))))
    nodes = nodes[:, np.random.default_rng(0).permutation(nodes.shape[1])[: SEEDS[len(nodes)]]]
    speeds = raster.speed[tuple(nodes)]
    return nodes[:, np.argsort(-speeds, kind="stable")[: (speeds > raster.floor).sum()]].astype(float)


def _eyes(raster: Raster, gap: float) -> list[Streamline]:
    """A closed line in each eddy of a plane flow, which may be too small for any seed to fall in it."""
    angles = np.arctan2(*raster.velocity[::-1])
    around = np.array([angles[:-1, :-1], angles[1:, :-1], angles[1:, 1:], angles[:-1, 1:], angles[:-1, :-1]])
    turns = ((np.diff(around, axis=0) + np.pi) % (2 * np.pi) - np.pi).sum(axis=0)
    is_clear = ndimage.minimum_filter(raster.is_inside, 4)[1:, 1:]
    is_clear &= ndimage.maximum_filter(raster.speed, int(gap) + 1)[1:, 1:] > raster.floor
    centres = np.array(np.nonzero((turns > np.pi) & is_clear))[:, :MOST_EDDIES] + 0.5
    seeds = centres[:, :, None] + gap * EYES * np.sqrt(0.5)
    tried = traced(raster, seeds.reshape(2, -1), gap / STEPS_PER_GAP[2] / 2, 0.3 * gap)
    eyes: list[Streamline] = []
    for number, centre in enumerate(centres.T):
        for line in tried[number * len(EYES) : (number + 1) * len(EYES)]:
            if line.is_closed and _encloses(line, centre):
                eyes += [line] * (not any(_encloses(eye, centre) for eye in eyes))
                break
    return eyes


def _encloses(line: Streamline, point: Floats) -> bool:
    angles = np.unwrap(np.arctan2(*(line.points - point[:, None])))
    return bool(abs(angles[-1] - angles[0]) > np.pi)


def _until_crowded(line: Streamline, taken: KDTree, nearest: float) -> Streamline:
    """The stretch about its seed that keeps clear of the others. A closed line stays whole."""
    if line.is_closed:
        return line
    crowded = np.flatnonzero(taken.query(line.points.T, distance_upper_bound=nearest)[0] < nearest)
    start = int(crowded[crowded < line.seed].max(initial=-1)) + 1
    stop = crowded[crowded > line.seed].min(initial=line.points.shape[1])
    return Streamline(line.points[:, start:stop], line.seed - start, False)
