"""The patches to begin with: from the geometry and the law, or as many as the user asks for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ridgepde.errors import InputError
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.cuts import cut_across, opened
from ridgepde.patches.partition import Partition
from ridgepde.patches.patch import CutPatch
from ridgepde.symbolic.quantity import Quantity

# At first a patch is at most this many times as long as its middle width, or else this share of the domain.
ASPECT, SMALL = 4.0, 0.1
# Holes are opened no further below this share of the domain's size.
SMALLEST = 1e-7
# Each tag costs a face. Of more than this, as on a finely drawn outline, only the reported ones are kept apart.
MOST_TAGS = 100


def keeps_tags_apart(subdomains: Subdomains) -> bool:
    return len(subdomains.domain.boundaries) <= MOST_TAGS


def partition_of(
    subdomains: Subdomains, quantities: Sequence[Quantity] = (), kind: type[Partition] = Partition
) -> Partition:
    markers, domain = subdomains.markers, subdomains.domain
    if not keeps_tags_apart(subdomains):
        is_outer = subdomains.mesh.facet_cells[:, 1] < 0
        reported = [domain.facets_in(quantity.tag) for quantity in quantities if quantity.tag is not None]
        markers = replace(markers, kinds=np.where(is_outer, subdomains.facet_kinds(reported), markers.kinds))
    # So many given components make a clamp. Beside an open end, a wall is none.
    clamped = int(subdomains.roles.has_flux[subdomains.roles.owners].sum()) + any(
        c.is_open for c in subdomains.conditions
    )
    ranks = np.array([*(condition.rank for condition in subdomains.conditions), 0])
    return kind(markers, ranks[:, None] > np.arange(0, clamped, subdomains.parts))


def settled(partition: Partition, patches: Iterable[CutPatch], most: int, is_first: bool = False) -> list[CutPatch]:
    """Their parts, once each is nearly convex and has its singular edges in its corners, or there are `most` in all."""
    done, todo = [], list(patches)[::-1]
    while todo:
        patch = todo.pop()
        halves, size = patch.box.halves, patch.mesh.size
        if len(partition) >= most or patch.box.radius < SMALLEST * size:
            done.append(patch)
            continue
        parts = opened(partition, patch)
        if len(parts) == 1 and is_first and halves.max() > max(ASPECT * np.sort(halves)[-2], SMALL * size / 2):
            parts = cut_across(partition, patch, longest_axis(patch))
        if len(parts) == 1:
            done.append(patch)
        else:
            todo += parts[::-1]
    return done


def longest_axis(patch: CutPatch) -> int:
    return int(np.argmax(patch.box.halves > (1 - 1e-6) * patch.box.halves.max()))


def divide(partition: Partition, count: int | tuple[int, ...]) -> None:
    """Into at least `count` patches, or by a grid with that many along each axis."""
    if isinstance(count, tuple):
        points = partition.mesh.points
        for axis, (lower, upper) in enumerate(zip(points.min(axis=0), points.max(axis=0), strict=True)):
            offsets, normal = np.linspace(lower, upper, count[axis] + 1)[1:-1], np.eye(len(count))[axis]
            todo = [(patch, offsets) for patch in partition]
            while todo:
                patch, offsets = todo.pop()
                if len(offsets):
                    middle = offsets[len(offsets) // 2]
                    for part in partition.split(patch, np.r_[normal, middle, 0]):
                        is_below = part.box.centre[axis] < middle
                        todo.append((part, offsets[offsets < middle] if is_below else offsets[offsets > middle]))
        return
    settled(partition, partition, count)
    while (before := len(partition)) < count:
        patches = sorted(partition, key=lambda patch: -float(f"{patch.volume:.9e}"))
        for patch in patches[: count - before]:
            if patch.volume > patches[0].volume / 2:
                cut_across(partition, patch, longest_axis(patch))
        if len(partition) == before:
            raise InputError(f"the domain cannot be cut into {count:,} patches", ("space", "patches"))
