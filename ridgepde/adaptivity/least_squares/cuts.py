"""Where to cut a patch, from the shape of its residual."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ridgepde.adaptivity.least_squares.initial_partition import cut_normals
from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.faces import given_residual
from ridgepde.formulations.least_squares.indicators import residuals
from ridgepde.formulations.least_squares.patch_law import PatchLaw, spaces_of
from ridgepde.formulations.least_squares.space import face_collocation
from ridgepde.law.probes import ProbeCache
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.patch import Patch
from ridgepde.quadrature.points import Points
from ridgepde.spaces.local import LocalFunction

# A residual whose centre is within this share of the width from one end is a layer or a singularity there.
AT_END = 0.12
# Such an end is cut off at this share of the width.
GRADING = 0.25
# One that leans this far along every direction belongs to a vertex, which is cut off at that share.
AT_VERTEX = 0.3
# A direction in which the residual varies less than this share of the most is left whole.
QUIET = 0.2
# A thin direction must vary up to this many times more than a long one, or its cut would make needless slivers.
THIN_PENALTY = 3.0
# A residual that spreads over less than this share of every width is a peak.
PEAK = 0.06
# With this many times more squared residual on its faces, the residual inside a patch says nothing.
ON_FACES = 100.0

Solved = Mapping[Patch, tuple[PatchLaw, LocalFunction]]


@dataclass(frozen=True, eq=False)
class Cut:
    """Planes, each a normal and a share of the width. With a focus they apply only to the part nearest to it."""

    planes: list[tuple[Floats, float]]
    focus: Floats | None = None


def advised_cut(
    subdomains: Subdomains, patch: Patch, solved: Solved, probe_cache: ProbeCache, is_oscillation: bool
) -> Cut:
    patch_law, function = solved[patch]
    points = patch_law.space.validation_points
    frame, dimension = patch.frame, patch.mesh.dimension
    normals = cut_normals(patch)
    heights = (patch.outline - frame.centre) @ normals.T
    widths = np.ptp(heights, axis=0)
    residual, stiffness = residuals(patch_law, function, points)
    weights = (
        points.weights
        * (patch_law.space.nearness(points) * patch_law.space.width / patch_law.space.degree**2 / stiffness) ** 2
    )
    spots, density = points.x, weights * (residual**2).sum(axis=1)
    probes = probe_cache.in_patch(patch) if is_oscillation else None
    is_given = False
    if probes is not None:
        spots = probes.x
        density = probes.weights * np.abs(residuals(patch_law, function, probes)[0]).sum(axis=1)
    elif (on_faces := _face_misfits(subdomains, patch, solved, probe_cache))[1].sum() > ON_FACES * density.sum():
        (spots, density), is_given = on_faces, True
    if not density.any():
        return Cut([(normals[widths.argmax()], 0.5)])
    places = ((spots - frame.centre) @ normals.T - heights.min(axis=0)) / widths
    centres = density @ places / density.sum()
    spreads = np.sqrt(density @ (places - centres) ** 2 / density.sum())
    focus = density @ spots / density.sum()

    if probes is not None or is_given:
        activity = np.ones(len(normals)) if is_given else 1 / (spreads + PEAK) ** 2
    else:
        activity = _variations(patch_law, function, points, residual, weights, normals)
    scores = activity * np.minimum(widths / widths.min(), THIN_PENALTY) ** 1.2
    active = [k for k in np.argsort(-scores, kind="stable")[:dimension] if scores[k] >= QUIET * scores.max()]
    ends = [k for k in active if abs(centres[k] - 0.5) > 0.5 - AT_END]
    if spreads.max() < PEAK and len(ends) < len(active):
        return Cut([(normals[k], 0.5) for k in 2 * active], focus)
    leaning = [k for k in np.argsort(-widths, kind="stable") if abs(centres[k] - 0.5) > 0.5 - AT_VERTEX]
    if len(leaning) == dimension and set(active) - set(ends) and widths.max() < 4 * widths.min():
        return Cut([(normals[k], AT_VERTEX if centres[k] < 0.5 else 1 - AT_VERTEX) for k in leaning], focus)
    if active[0] in ends:
        ends += [k for k in ends if abs(centres[k] - 0.5) > 0.5 - AT_END * GRADING]
        return Cut([(normals[k], GRADING if centres[k] < 0.5 else 1 - GRADING) for k in ends], focus)
    return Cut([(normals[k], 0.5) for k in active])


def _variations(
    patch_law: PatchLaw, function: LocalFunction, points: Points, residual: Floats, weights: Floats, normals: Floats
) -> Floats:
    """How quickly the residual changes across each normal, in the patch's own coordinates."""
    step = 1 + len(points) // 400
    points, residual, weights = points[::step], residual[::step], weights[::step]
    inverse = patch_law.patch.frame.inverse
    # Far shorter steps than the distance from any point to the boundary.
    moved = [replace(points, offset=points.offset + 1e-6 * column) for column in inverse.T]
    slopes = np.stack([residuals(patch_law, function, shifted)[0] - residual for shifted in moved], axis=2)
    across = normals @ inverse
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return weights @ ((slopes @ across.T) ** 2).sum(axis=1) + 1e-300


def _face_misfits(
    subdomains: Subdomains, patch: Patch, solved: Solved, probe_cache: ProbeCache
) -> tuple[Floats, Floats]:
    """Points on the patch's faces, and the weighted squared residual at each."""
    spots, misfits = [], []
    for face in patch.faces:
        beside, functions = zip(*[solved[side] for side in face.sides], strict=True)
        points, probes = face_collocation(face.facets, spaces_of(beside), to_validate=True), probe_cache.on_face(face)
        points = points if probes is None else Points.joined([points, probes])
        residual = given_residual(subdomains, (face, beside), functions, points)
        pointwise = residual[: subdomains.components * len(beside) * len(points)].reshape(-1, len(points))
        spots.append(points.x)
        misfits.append((pointwise**2).sum(axis=0))
    return np.concatenate(spots), np.concatenate(misfits)
