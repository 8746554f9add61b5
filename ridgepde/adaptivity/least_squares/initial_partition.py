"""The patches to begin with: from the geometry alone, or as many as the user asks for."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.mesh.simplices import SKEW, hull_simplices, measures
from ridgepde.patches.simplicial.partition import SimplicialPartition
from ridgepde.patches.simplicial.patch import Patch
from ridgepde.spaces.corners.enrichment import CornerIndex
from ridgepde.spaces.corners.wedges import CornerGeometry

# A sector wider than this is a notch, which a ridge feature cannot wrap round.
NOTCH = np.pi + 0.6
# A patch fills at least this share of its convex hull.
LEAST_FILL = 0.7
# At most this share of its boundary faces its centre, as that of a hole does, unless it has few cells.
MOST_HOLLOW, FEW_CELLS = 0.22, 16
# With more strong corners than this, the corner functions outnumber the ridges.
MOST_TOUCHING = 4
# A cut stays this share of its smaller side's width away from walls that meet it at a greater cosine than GRAZING.
CLEARANCE, GRAZING = 0.12, 0.94
# The shares of that width by which it may move, in order of preference.
SHIFTS = (0, 0.15, -0.15, 0.3, -0.3, 0.45, -0.45)
# The tip of a needle is slender however short it is cut, so it is left at this share of the domain.
TIP = 1e-4

Plane = tuple[Floats, Floats]  # a point and a normal


def cut_normals(patch: Patch) -> Floats:
    """Directions (k, d) worth cutting across: those of its large faces, which keep boxes boxes, or else its axes."""
    rim, dimension = patch.boundary(), patch.mesh.dimension
    normals = rim.normals * np.sign(rim.normals @ SKEW[:dimension])[:, None]
    # Each rounded component fits 21 bits.
    keys = np.rint(normals * 1e6).astype(np.int64) @ (1 << 21 * np.arange(dimension, dtype=np.int64))[::-1]
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    areas = np.bincount(group, measures(patch.frame(rim.vertices)))
    faces = normals[first[[k for k in np.argsort(-areas, kind="stable")[:6] if areas[k] > 0.1 * areas.sum()]]]
    candidates = np.concatenate([faces, np.linalg.svd(patch.frame.inverse)[2]])
    seen = candidates @ patch.frame.inverse
    seen /= np.linalg.norm(seen, axis=1, keepdims=True)
    chosen: list[int] = []
    for k, is_apart in enumerate((np.abs(seen @ seen.T) < 0.75).tolist()):
        if all(is_apart[other] for other in chosen):
            chosen.append(k)
    return candidates[chosen]


def split_at(partition: SimplicialPartition, patch: Patch, normal: Floats, fraction: float = 0.5) -> list[Patch]:
    heights = (patch.outline - patch.frame.centre) @ normal
    lowest, highest = heights.min(), heights.max()
    height = lowest + fraction * (highest - lowest)
    if not patch.is_convex:
        height = _clear_of_tangents(patch, normal, height, min(fraction, 1 - fraction) * (highest - lowest))
    return partition.split(patch, patch.frame.centre + height * normal, normal)


def _clear_of_tangents(patch: Patch, normal: Floats, height: float, room: float) -> float:
    """A height near this one at which the plane does not graze a curved wall, where it would leave thin cusps."""
    rim = patch.boundary()
    cosines = np.abs(rim.normals @ normal)
    grazed = (rim.vertices[(cosines > GRAZING) & (cosines < 1 - 1e-9)] - patch.frame.centre) @ normal
    lows, highs, gap = grazed.min(axis=1), grazed.max(axis=1), CLEARANCE * room
    for shifted in height + room * np.array(SHIFTS):
        if ((lows >= shifted + gap) | (highs <= shifted - gap)).all():
            return float(shifted)
    return height


def halve(partition: SimplicialPartition, patch: Patch) -> list[Patch]:
    normals = cut_normals(patch)
    widths = np.ptp((patch.outline - patch.frame.centre) @ normals.T, axis=0)
    return split_at(partition, patch, normals[np.argmax(widths > (1 - 1e-6) * widths.max())])


class Partitioner:
    """Splits patches until they are nearly convex, touch few corners and keep clear of layers."""

    def __init__(
        self,
        partition: SimplicialPartition,
        geometries: Sequence[CornerGeometry],
        corners: CornerIndex,
        layer_cut: Callable[[Patch], Plane | None],
        is_beam: Callable[[Patch], bool],
    ) -> None:
        self._partition, self._corners, self._layer_cut = partition, corners, layer_cut
        self._is_beam, self._tip_volume = is_beam, TIP * sum(patch.volume for patch in partition)
        self._notches = [
            (geometry, sector) for geometry in geometries for sector in geometry.sectors if sector.angle > NOTCH
        ]
        dimension = partition.mesh.dimension
        self._tips = np.array([geometry.ends.mean(axis=0) for geometry, _ in self._notches]).reshape(-1, dimension)

    def settled(self, patches: Sequence[Patch]) -> list[Patch]:
        done, todo = [], list(patches)
        while todo:
            patch = todo.pop(0)
            parts = self.improved(patch)
            if len(parts) == 1:
                done += parts
            else:
                todo += parts
        return done

    def improved(self, patch: Patch) -> list[Patch]:
        if not patch.is_convex:
            if (plane := self._through_notch(patch)) is not None:
                return self._partition.split(patch, *plane)
            if _is_hollow(patch):
                return halve(self._partition, patch)
        if (plane := self._layer_cut(patch)) is not None:
            return self._partition.split(patch, *plane)
        if patch.mesh.dimension == 2:
            if patch.volume > self._tip_volume and self._is_beam(patch):
                return halve(self._partition, patch)
            touching = self._corners.around(patch).touching
            if sum(not corner.is_slight and corner.exponent < 3 for corner in touching) > MOST_TOUCHING:
                return halve(self._partition, patch)
        return [patch]

    def _through_notch(self, patch: Patch) -> Plane | None:
        """A plane that prolongs a wall of the notch nearest to the centre, if the patch wraps round one."""
        local = np.linalg.norm(patch.frame(self._tips), axis=1)
        lower, upper = patch.simplices.min(axis=1), patch.simplices.max(axis=1)
        for k in np.argsort(local, kind="stable")[: np.count_nonzero(local < 1 + 1e-9)]:
            geometry, sector = self._notches[k]
            tip, slack = self._tips[k], 10 * patch.mesh.rounding
            if sector.subdomain != patch.subdomain:
                continue
            near = patch.simplices[((lower <= tip + slack) & (upper >= tip - slack)).all(axis=1)]
            if not _wraps(near, tip, geometry, slack):
                continue
            # Or the bisector, where both walls would cut off a sliver.
            turns = sector.start + np.array([np.pi, sector.angle - np.pi, sector.angle / 2])
            normals = np.array([geometry.direction(turn + np.pi / 2) for turn in turns])
            heights = (patch.outline - tip) @ normals.T
            balances = np.minimum(heights.max(axis=0), -heights.min(axis=0)) / np.ptp(heights, axis=0) * [1, 1, 0.2]
            return tip, normals[np.argmax(balances > balances.max() - 1e-9)]
        return None


def _is_hollow(patch: Patch) -> bool:
    rim = patch.boundary()
    sizes = measures(rim.vertices)
    facing = sizes @ (((rim.vertices[:, 0] - patch.frame.centre) * rim.normals).sum(axis=1) < 0)
    if len(patch.cells) > FEW_CELLS and facing > MOST_HOLLOW * sizes.sum():
        return True
    straight = rim.vertices.reshape(-1, patch.mesh.dimension)
    hull = hull_simplices(straight, patch.frame(straight))
    return hull is not None and patch.volume < LEAST_FILL * measures(hull).sum()


def _wraps(simplices: Floats, tip: Floats, geometry: CornerGeometry, slack: float) -> bool:
    """Whether the simplices that have the corner on an edge or a vertex turn by more than a notch's angle round it."""
    arms = (simplices - tip) @ geometry.plane.T @ np.array([1, 1j])
    is_on = np.abs(arms) <= slack
    holds = is_on.sum(axis=1) == simplices.shape[2] - 1
    if simplices.shape[2] == 3:
        heights = np.where(is_on, (simplices - tip) @ np.cross(*geometry.plane), np.nan)[holds]
        holds[holds] = (np.nanmin(heights, axis=1) <= slack) & (np.nanmax(heights, axis=1) > slack)
    pairs = arms[holds][~is_on[holds]].reshape(-1, 2)
    return bool(np.abs(np.angle(pairs[:, 0] / pairs[:, 1])).sum() > NOTCH)


def divide(partition: SimplicialPartition, partitioner: Partitioner, count: int | tuple[int, ...]) -> None:
    """Into at least `count` patches, or by a grid with that many along each axis."""
    if isinstance(count, tuple):
        lower, upper = partition.mesh.points.min(axis=0), partition.mesh.points.max(axis=0)
        todo = [(patch, np.zeros(len(count), int), np.array(count)) for patch in partition]
        while todo:
            patch, first, last = todo.pop()
            axis = int(np.argmax(last - first))
            if last[axis] - first[axis] > 1:
                unit = np.arange(len(count)) == axis
                middle = np.where(unit, (first + last) // 2, 0)
                point = lower + (upper - lower) * middle / count
                for part in partition.split(patch, point, unit.astype(float)):
                    is_below = part.frame.centre[axis] < point[axis]
                    todo.append(
                        (part, first, np.where(unit, middle, last))
                        if is_below
                        else (part, np.where(unit, middle, first), last)
                    )
        return

    def entry(patch: Patch) -> tuple[float, int, Patch]:
        return -float(f"{patch.volume:.9e}"), patch.number, patch

    largest = sorted(map(entry, partition))
    while len(partition) < count and largest:
        patch = heapq.heappop(largest)[2]
        parts = partitioner.improved(patch)
        parts = halve(partition, patch) if len(parts) == 1 else parts
        for part in parts if len(parts) > 1 else []:
            heapq.heappush(largest, entry(part))
