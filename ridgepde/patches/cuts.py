"""Where to cut a patch: through its singular edges, across its holes and hollows, or along an axis of its box."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.mesh.simplices import SKEW
from ridgepde.patches.curved import gauss_points, spans
from ridgepde.patches.partition import THINNEST, Partition
from ridgepde.patches.patch import CutPatch
from ridgepde.quadrature.points import Points, Simplices

# A cut through an edge that a patch does not wrap round must leave this share of its width on both sides.
LEAST_DEPTH = 0.02
# An edge of the mesh that is alone in its plane is one side of a polygon, until it spans this share of the patch.
LONG_EDGE = 0.25
# A cut across an axis may turn to pass through an edge, up to this cosine.
ACROSS = 0.7
MOST_SAMPLES = 300  # of a patch's wall
# Two points of a wall face each other if their normals are within this cosine of the line between them.
FACING = 0.87
# On average over its rim, a patch reaches beyond the tangent plane by at most this share of its width.
MOST_HOLLOW = 0.2
# A cut keeps this share of its smaller side's width from walls that meet it at a greater cosine than GRAZING.
CLEARANCE, GRAZING = 0.2, 0.9
# The shares of that width by which it may move, in order of preference.
SHIFTS = np.array([0, 0.15, -0.15, 0.3, -0.3, 0.45, -0.45])
# It also moves if it would cut off less than this share of that side's volume.
CRUMB = 0.03


def opened(partition: Partition, patch: CutPatch) -> list[CutPatch]:
    """The parts after one cut that brings the patch nearer to a convex one with singular edges in its corners."""
    for plane in _edge_planes(partition, patch)[:3]:
        if len(parts := partition.split(patch, plane)) > 1:
            return parts
    if patch.is_convex:
        return [patch]
    walls = _wall_samples(patch)
    if walls is not None and (cut := _across_gap(patch, walls) or _across_hollow(patch, walls)) is not None:
        return cut_across(partition, patch, *cut)
    return [patch]


def cut_across(partition: Partition, patch: CutPatch, axis: int, fraction: float = 0.5) -> list[CutPatch]:
    """The parts on each side of a plane near this fraction of the way along an axis of its box."""
    normal, origin = patch.box.normals[axis], patch.vertices[0]
    heights = (patch.vertices - origin) @ normal
    width, side = np.ptp(heights), min(fraction, 1 - fraction)
    wanted = heights.min() + fraction * width
    # A kink that lies in a patch's side converges half as fast as one in its corner.
    for plane in _edge_planes(partition, patch, origin + wanted * normal, axis)[:1]:
        if len(parts := partition.split(patch, plane, CRUMB * side)) > 1:
            return parts
    positions = wanted + side * width * SHIFTS
    if not patch.is_convex:
        is_grazed = np.abs(patch.rim.normals @ normal) > GRAZING
        grazed, gap = heights.reshape(len(is_grazed), -1)[is_grazed], CLEARANCE * side * width
        is_near = (grazed.min(axis=1) < positions[:, None] + gap) & (grazed.max(axis=1) > positions[:, None] - gap)
        positions = positions[np.argsort(is_near @ patch.rim_areas[is_grazed], kind="stable")]
    for position, least in zip(positions[[0, 1, 2, 0]], (CRUMB, CRUMB, CRUMB, 0), strict=True):
        if len(parts := partition.split(patch, np.r_[normal, origin @ normal + position, 0], least * side)) > 1:
            return parts
    return [patch]


def _edge_planes(partition: Partition, patch: CutPatch, target: Floats | None = None, axis: int = 0) -> Floats:
    """Planes (n, d + 2) through its edges that cut it, the best first.

    They are those of straight edges; or, with a `target`, any that pass near it and lie across the `axis`.
    """
    edges, box, dimension = partition.edges, patch.box, patch.mesh.dimension
    planes = edges.planes[patch.edges]
    if target is None:
        is_wanted = planes[:, :, :dimension].any(axis=2) & ~edges.is_kink[patch.edges, None]
    else:
        is_wanted = np.abs(planes[:, :, :dimension] @ box.normals[axis]) > ACROSS
    rows, columns = np.nonzero(is_wanted)
    planes, segments = planes[rows, columns], patch.segments[rows]
    if not len(planes):
        return planes
    normals = planes[:, :dimension]
    planes[:, :-1] *= np.sign(normals @ SKEW[:dimension])[:, None]
    keys = np.rint(normals * 1e3) @ np.sqrt([2, 3, 5][:dimension])
    keys += np.rint((planes[:, dimension] - normals @ box.centre) * (1e5 / box.radius)) * np.pi
    _, first, group, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    lengths = np.bincount(group, spans(segments, box.matrix)) if dimension == 3 else np.ones(len(first))
    is_aligned = np.abs(normals[first] @ box.normals.T).max(axis=1) > 1 - 1e-6
    heights = np.abs(segments.mean(axis=1) @ patch.planes[:, :-2].T - patch.planes[:, -2])
    wraps = np.bincount(group, (heights > THINNEST * patch.planes[:, -1]).all(axis=1)) > 0
    if target is None:
        is_straight = (counts > 1) | (dimension == 2) | (is_aligned & (lengths > LONG_EDGE))
        is_worthy = (lengths > 1e-3) & (is_straight | (wraps & (lengths > 3 * LONG_EDGE)))
    else:
        is_worthy = (lengths > LONG_EDGE) & (
            np.bincount(group, ~edges.is_weak[patch.edges[rows]] | edges.is_strong[patch.edges[rows]]) > 0
        )
    if not is_worthy.any():
        return planes[:0]
    planes, wraps = planes[first[is_worthy]], wraps[is_worthy]
    reach = planes[:, :dimension] @ _hull_sample(patch).T - planes[:, dimension, None]
    above, below = reach.max(axis=1), -reach.min(axis=1)
    balances = np.minimum(above, below) / (above + below)
    if target is None:
        scores = (lengths * (1 + is_aligned))[is_worthy] * (0.2 + balances) * (1 + 3 * wraps)
        is_cut = balances > np.where(wraps, 1e-5, LEAST_DEPTH)
    else:
        scores, is_cut = (
            -np.abs(planes[:, :dimension] @ target - planes[:, dimension]) / (above + below),
            balances > 0.15,
        )
    order = np.argsort(-scores.round(9), kind="stable")
    return planes[order[is_cut[order]]]


def _hull_sample(patch: CutPatch) -> Floats:
    """Vertices among which are the farthest in most directions."""
    vertices = patch.vertices
    if len(vertices) < 3000:
        return vertices
    dimension = vertices.shape[1]
    directions = (np.indices((3,) * dimension).reshape(dimension, -1).T - 1) @ patch.box.matrix
    return np.r_[vertices[(directions @ vertices.T).argmax(axis=1)], vertices[:: len(vertices) // 1000]]


def _wall_samples(patch: CutPatch) -> Points | None:
    """The true middles and normals of some of its wall's facets, with their share of the whole rim as weights."""
    is_wall = patch.rim.numbers >= 0
    if len(walls := np.flatnonzero(is_wall & (patch.rim_areas > 1e-6 * patch.rim_areas.max()))) < 2:
        return None
    chosen = walls[np.argsort(walls * 0.6180339887 % 1)[:MOST_SAMPLES]]
    points = gauss_points(Simplices.of_facets(patch.mesh, patch.rim[chosen]), np.ones(len(chosen), int))
    shares = points.weights * (patch.rim_areas[walls].sum() / patch.rim_areas.sum() / points.weights.sum())
    return Points(points.base, points.offset, shares, points.normals)


def _across_gap(patch: CutPatch, walls: Points) -> tuple[int, float] | None:
    """Through a gap across which the patch faces itself: no function of one patch can differ much across that."""
    x, normals, box = walls.seen_from(patch.box.centre), np.asarray(walls.normals), patch.box
    squares = (x**2).sum(axis=1)
    distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * x @ x.T, 1e-12 * box.radius**2))
    cosines = (normals @ x.T - (normals * x).sum(axis=1)[:, None]) / distances
    cosines = np.minimum(cosines, cosines.T)
    if not len(first := np.flatnonzero(cosines.max(axis=1) > FACING)):
        return None
    second = np.where(
        cosines[first] > FACING, distances[first] / np.maximum(cosines[first], FACING) ** 8, np.inf
    ).argmin(1)
    slopes = np.abs((x[second] - x[first]) @ box.normals.T) / distances[first, second, None]
    # Where several axes would do, the longest.
    axis = int(np.argmax((slopes**4).sum(axis=0) * np.sqrt(box.halves) * (1 + 1e-6 * SKEW[: x.shape[1]])))
    is_across = slopes[:, axis] >= 0.8 * slopes[:, axis].max()
    middles = np.sort((x[first] + x[second])[is_across] @ box.matrix[axis] / 2)
    return axis, float(np.clip((1 + middles[len(middles) // 2]) / 2, 0.02, 0.98))


def _across_hollow(patch: CutPatch, walls: Points) -> tuple[int, float] | None:
    """Across a bent patch, which reaches far past the tangent planes of its wall."""
    box, normals = patch.box, np.asarray(walls.normals)
    x, others = walls.seen_from(box.centre), patch.outline[:: 1 + len(patch.outline) // 500] - box.centre
    heights = normals @ others.T
    highest = heights.max(axis=1)
    shares = walls.weights * np.maximum(highest - (normals * x).sum(axis=1), 0) / (highest - heights.min(axis=1))
    if shares.sum() < MOST_HOLLOW:
        return None
    # A tube's wall does not turn along its length, so that is not where it is hollow.
    slopes = normals @ box.normals.T
    turning = shares @ np.abs(slopes - shares @ slopes / shares.sum())
    return int(np.argmax(turning * box.halves)), 0.5
