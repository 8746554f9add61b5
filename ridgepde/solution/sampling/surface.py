"""What a picture of a solid needs: the solution on its surface and on one section."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array

from ridgepde.arrays import Floats, Ints
from ridgepde.law.exact import Exact
from ridgepde.mesh.simplices import measures
from ridgepde.patches.simplicial.patch import Facets, bent
from ridgepde.plotting.colouring import has_streamlines
from ridgepde.plotting.field import Peak, SampledField
from ridgepde.plotting.viewpoint import Viewpoint
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.sampling import volume
from ridgepde.solution.sampling.owners import Owners
from ridgepde.solution.sampling.skin import NEXT, NORMAL, POINT, Skin, section
from ridgepde.solution.sampling.values import is_flow, parts_of, values_at
from ridgepde.solution.selection import spread

# An edge is no longer than the side of one of so many squares that cover the skin, nor than this share of the domain.
SQUARES, LONGEST = 10_000, 1 / 50
# Nor than this share of a patch, over its degree; but edges of this share of the domain, two pixels, are short enough.
STEP_IN_PATCH, SHORTEST = 1.5, 1 / 600
MOST_TRIANGLES = 400_000
# A jump between patches is spread by so many sweeps, over about the root of that many edges on each side.
SWEEPS = 16
# A patch's function is not trusted beyond this distance from it, in its frame.
REACH = 0.15
# An unbounded gradient on an edge is shown as it is this share of the way into the patch, which leaves no specks.
BESIDE = 0.01
# Sections are compared at so many points, and keep this share of the solid's extent on each side.
SECTION_SAMPLES, MARGIN = 150, 0.08
# A cut through a peak would graze the wall there if their normals had this cosine.
GRAZING = 0.7


def for_views(
    field: Piecewise, views: Sequence[str], exact: Exact | None, peaks: tuple[Peak, ...]
) -> dict[str, SampledField]:
    surface, fields = Surface(field, peaks), {}
    if others := [view for view in views if view != "patches"]:
        fields = dict.fromkeys(others, surface.with_values(exact if "error" in views else None))
    is_vector = is_flow(field) or (field.shape == (3,) and field.complex_shape is None)
    if traced := [view for view in views if is_vector and view in fields and has_streamlines(fields[view], view)]:
        interior = volume.interior(field, volume.cells_of(field))
        fields |= {view: replace(fields[view], interior=interior) for view in traced}
    return {view: surface.with_patches() if view == "patches" else fields[view] for view in views}


class Surface:
    """The cut goes through the first of the `peaks`, if there are any."""

    def __init__(
        self,
        field: Piecewise,
        peaks: tuple[Peak, ...] = (),
        viewpoint: Viewpoint | None = None,
        coarseness: float = 1.0,
    ) -> None:
        self._field, self._peaks, self._owners = field, peaks, Owners(field)
        self._mesh, self._coarseness = field.domain.mesh, coarseness
        self.viewpoint = viewpoint or self._best_viewpoint()
        self._skin = Skin.of(self._mesh, field.cell_material, self.viewpoint, self._owners)

    @cached_property
    def refined(self) -> tuple[Skin, SampledField]:
        """Fine enough for values, but without them."""
        field, size = self._field, self._mesh.size
        steps = np.array([np.median(piece.function.space.frame.radii) / piece.degree for piece in field.pieces])
        steps = np.minimum(STEP_IN_PATCH * steps, min(np.sqrt(self._skin.area / SQUARES), LONGEST * size))
        steps = self._coarseness * np.maximum(steps, SHORTEST * size)
        skin = self._skin.refined(lambda pieces: steps[pieces].min(axis=1), self._owners, MOST_TRIANGLES)
        return skin, self._sampled(skin, skin.owners[skin.triangles[:, 0]])

    def with_values(self, exact: Exact | None, other: Piecewise | None = None) -> SampledField:
        """Its field's, or those of another on the same patches. Of the gradient it has only the length."""
        field, (skin, sampled) = other or self._field, self.refined
        data = _shown(field, sampled.points, skin.owners, exact)
        return replace(
            sampled, point_data=data | _without_jumps(field, skin, sampled.points, data), parts=parts_of(field)
        )

    def with_patches(self) -> SampledField:
        """Fine only where patches meet, and without values."""
        size = self._mesh.size
        skin = self._skin.refined(
            lambda pieces: np.where(np.ptp(pieces, axis=1), SHORTEST, LONGEST) * size, self._owners, 2 * MOST_TRIANGLES
        )
        return self._sampled(skin, np.sort(skin.owners[skin.triangles], axis=1)[:, 1])

    def _sampled(self, skin: Skin, patches: Ints) -> SampledField:
        return SampledField(
            bent(self._mesh, skin.homes, skin.vertices[:, POINT]),
            skin.triangles,
            {},
            {"patch": patches, "material": self._field.cell_material[skin.cells], "side": skin.sides},
            normals=skin.vertices[:, NORMAL],
            viewpoint=self.viewpoint,
            peaks=self._peaks,
            patches=len(self._field.pieces),
        )

    def _best_viewpoint(self) -> Viewpoint:
        mesh, pieces = self._mesh, self._field.pieces
        simplices = np.concatenate([piece.simplices for piece in pieces])
        lower, upper = mesh.points.min(axis=0), mesh.points.max(axis=0)
        centres, volumes = simplices.mean(axis=1), measures(simplices / mesh.size)
        choices = [Viewpoint.of(centres, volumes, lower, upper, axis) for axis in range(3)]
        if self._peaks:
            point, walls = self._peaks[0].point, Facets.of(mesh, np.flatnonzero(mesh.facet_cells[:, 1] < 0))
            nearest = np.linalg.norm(walls.vertices.mean(axis=1) - point, axis=1).argsort()[:4]
            normal = walls.normals[nearest].mean(axis=0)
            choices = [choice.facing(normal) for choice in choices]
            is_inner = np.minimum(point - lower, upper - point) > MARGIN * (upper - lower)
            axes = np.flatnonzero(is_inner & (np.abs(normal) < GRAZING))
            choices = [choices[axis].through(point, upper - lower) for axis in axes] or choices
        return max(choices, key=self._interest)

    def _interest(self, viewpoint: Viewpoint) -> float:
        """The section's size; and unless it is to show a peak, mostly how much the solution varies over it."""
        corners, cells = section(self._mesh, viewpoint)
        if not len(cells):
            return -1.0
        areas = measures(corners[:, :, POINT])
        if self._peaks:
            return float(areas.sum())
        chosen = spread(areas, SECTION_SAMPLES)
        straight, cells = corners[chosen, :, POINT].mean(axis=1), cells[chosen]
        data = values_at(self._field, bent(self._mesh, cells, straight), self._owners(straight, cells))
        variation = data["u"].std(axis=0).max()
        return float(variation * areas.sum() ** 0.25)


def _shown(field: Piecewise, x: Floats, owners: Ints, exact: Exact | None = None) -> dict[str, Floats]:
    data = values_at(field, x, owners, exact)
    if (is_singular := np.isnan(data["gradient"].reshape(len(x), -1)[:, 0])).any():
        on, mine = x[is_singular], owners[is_singular]
        inward = np.array([piece.function.space.frame.centre for piece in field.pieces])[mine] - on
        for name, values in values_at(field, on + BESIDE * inward, mine).items():
            data[name][is_singular] = np.where(np.isnan(data[name][is_singular]), values, data[name][is_singular])
    data["gradient"] = np.linalg.norm(data["gradient"].reshape(len(x), -1), axis=1)
    return {name: values for name, values in data.items() if name not in ("flux", "stress")}


def _without_jumps(field: Piecewise, skin: Skin, x: Floats, data: dict[str, Floats]) -> dict[str, Floats]:
    """The small jumps between patches would put kinks in contours. Where there is no jump, nothing changes."""
    a, b = skin.triangles.ravel(), skin.triangles[:, NEXT].ravel()
    matrices = np.array([piece.function.space.frame.matrix for piece in field.pieces])
    ends = np.c_[a, b][skin.owners[a] != skin.owners[b]]
    halves = np.einsum("nkij,nj->nki", matrices[skin.owners[ends]], x[ends[:, 1]] - x[ends[:, 0]]) / 2
    ends = ends[np.linalg.norm(halves, axis=2).max(axis=1, initial=0) < REACH]
    if not len(ends):
        return {}
    ends, counts = np.unique(np.sort(ends, axis=1), axis=0, return_counts=True)
    sides = _shown(field, x[ends].mean(axis=1).repeat(2, axis=0), skin.owners[ends].ravel())
    links = coo_array((np.ones(2 * len(a)), (np.r_[a, b], np.r_[b, a])), shape=(len(x), len(x))).tocsr()
    degrees, smoothed = 1.1 * links.sum(axis=1)[:, None], {}
    for name, values in sides.items():
        # A complex array is smoothed as its two parts.
        values, raw = (each.reshape(len(each), -1).view(float) for each in (values, data[name]))
        jumps = np.nan_to_num(values[1::2] - values[::2]) * counts[:, None]
        pulls, shifts = np.zeros((2, len(x), jumps.shape[1]))
        np.add.at(pulls, ends, np.stack([jumps, -jumps], axis=1))
        for _ in range(SWEEPS):  # Jacobi's, toward shifts that differ along each edge by minus its jump
            shifts = (links @ shifts + pulls) / degrees
        moved = np.clip(raw + shifts, np.nanmin(raw, axis=0), np.nanmax(raw, axis=0))
        smoothed[name] = moved.view(data[name].dtype).reshape(data[name].shape)
    return smoothed
