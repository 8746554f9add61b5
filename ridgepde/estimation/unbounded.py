"""Whether a value, an extreme or a flux is infinite.

The law says where the gradient may be singular. The solution says whether it is, and whether the quantity follows it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.estimation.mismatch import has_mismatch, is_relieved, mismatch_gradient
from ridgepde.estimation.singularities import (
    NEARLY_ONE,
    Exponents,
    cause_and_remedy,
    logarithmic_gradient,
    may_be_logarithmic,
)
from ridgepde.law.subdomains import Subdomains
from ridgepde.mesh.build.triangulation import place
from ridgepde.patches.simplicial.patch import Facets, bent, groups_of
from ridgepde.quadrature.points import Points
from ridgepde.solution.evaluation import UNIFORM
from ridgepde.solution.extremes import peaks
from ridgepde.solution.integrals import Jump
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.readings import GRADIENT_ROUNDING, Reading
from ridgepde.solution.selection import pieces_at
from ridgepde.spaces.corners.fans import Fan, fans_at
from ridgepde.spaces.corners.wedges import Sector, corner_geometries
from ridgepde.symbolic.quantity import Quantity

# Of the corners of one cause, so many are examined nearest to the solution's peak, and so many among the others.
NEAREST, OTHERS = 4, 4
# The solution is sampled on rays at these shares of a sector's angle, at these shares of its cells' size.
RAYS, DEPTHS = np.array([1e-3, 0.25, 0.5, 0.75, 1 - 1e-3]), np.array([1e-6, 1e-3, 0.05, 0.3])
# Corner functions resolve a singularity. Below this exponent, it shows as this change between the first two depths.
STRONG, STRONG_CHANGE = 0.9, 0.05
# The quantity must take up this share of the gradient's variation; less may be the solution's error.
FOLLOWING = 0.05
SCALES = 1e3, 1e6


def may_be_unbounded(quantity: Quantity) -> bool:
    return quantity.kind == "flux" or (quantity.is_pointwise and quantity.uses_gradient)


@dataclass(frozen=True, eq=False)
class _Singularity:
    fan: Fan
    exponent: float  # 1 for a logarithm
    point: Floats  # where the selection touches it
    sectors: Sequence[Sector]  # those in the selection


class Unbounded:
    """Costs nothing until a quantity needs it, and keeps what it learns of the geometry."""

    def __init__(self, subdomains: Subdomains) -> None:
        self._subdomains, self._exponent = subdomains, Exponents()
        self._singularities: dict[Quantity, list[_Singularity]] = {}

    def __call__(self, field: Piecewise, quantity: Quantity, peak: Floats | None = None) -> Reading | None:
        """A reading with no value, the place and a warning, if the quantity is infinite; otherwise None.

        `peak` is where the field has its extreme, if that is known already.
        """
        if not may_be_unbounded(quantity):
            return None
        if quantity not in self._singularities:
            self._singularities[quantity] = (
                self._jumps(quantity) if quantity.kind == "flux" else list(self._touched(quantity))
            )
        if not (singularities := self._singularities[quantity]):
            return None
        if quantity.kind == "flux":
            return Reading(
                None, None, singularities[0].point, 0.0, warning=Jump(quantity.tag, singularities[0].point).warning
            )
        if quantity.point is None and len(singularities) > 1:
            singularities = _shortlist(singularities, peaks(field, quantity)[2][0] if peak is None else peak)
        for singularity in singularities:
            if any(self._grows(field, quantity, singularity, sector) for sector in singularity.sectors):
                cause, remedy = cause_and_remedy(singularity.fan, singularity.exponent)
                other = "move the point" if quantity.kind == "value" else "report on a region or a tag away from it"
                text = f"The reported {quantity.name!r} is infinite at {place(singularity.point)}, where {cause}."
                return Reading(None, None, singularity.point, 0.0, warning=f"{text} {remedy}, or {other}.")
        return None

    @cached_property
    def _fans(self) -> list[Fan]:
        geometries = corner_geometries(self._subdomains.markers, least_turn=np.pi * NEARLY_ONE)
        return [fan for geometry in geometries for fan in fans_at(self._subdomains, geometry)]

    def _tagged(self, quantity: Quantity) -> Mask:
        """(f, 2): the sides of the facets that it is taken on."""
        subdomains = self._subdomains
        is_tagged = np.zeros(len(subdomains.domain.mesh.facets) + 1, bool)
        is_tagged[subdomains.domain.facets_in(quantity.tag)] = True
        return is_tagged[subdomains.facet_parents][:, None] & self._cells(quantity)[subdomains.mesh.facet_cells]

    def _cells(self, quantity: Quantity) -> Mask:
        """(m + 1,): those of its region; the last stands for the outside."""
        subdomains = self._subdomains
        in_region = np.zeros(len(subdomains.domain.mesh.cells), bool)
        in_region[slice(None) if quantity.region is None else subdomains.domain.cells_in(quantity.region)] = True
        return np.r_[in_region[subdomains.cell_parents], False]

    def _jumps(self, quantity: Quantity) -> list[_Singularity]:
        subdomains = self._subdomains
        values = {each.value for each in subdomains.conditions if each.is_held}
        is_one_constant = len(values) < 2 and all(value.constant is not None for value in values)
        if is_one_constant and all(each.jump.is_zero for each in subdomains.transmissions):
            return []
        tagged = self._tagged(quantity)
        return [
            _Singularity(fan, 0.0, self._middle(fan), fan.sectors)
            for fan in self._fans
            if any(tagged[sector.facets, sector.sides].any() for sector in fan.sectors) and fan.has_jump
        ]

    def _middle(self, fan: Fan) -> Floats:
        mesh, sector = self._subdomains.mesh, fan.sectors[0]
        cell = mesh.facet_cells[sector.facets[0], sector.sides[0]]
        return bent(mesh, np.array([cell]), fan.geometry.ends.mean(axis=0)[None])[0]

    def _touched(self, quantity: Quantity) -> Iterator[_Singularity]:
        mesh, cells = self._subdomains.mesh, self._cells(quantity)
        tagged = None if quantity.tag is None else self._tagged(quantity)
        rim = set() if tagged is None else set(map(bytes, mesh.points[np.unique(mesh.facets[tagged.any(axis=1)])]))
        for fan in self._fans:
            ends, point = fan.geometry.ends, None
            if quantity.point is not None:
                if not _is_on(fan, quantity.point):
                    continue
                point = quantity.point
            elif tagged is not None and not any(tagged[sector.facets, sector.sides].any() for sector in fan.sectors):
                if (point := next((end for end in ends if bytes(end) in rim), None)) is None:
                    continue
            sectors = [sector for sector in fan.sectors if cells[mesh.facet_cells[sector.facets, sector.sides]].any()]
            if sectors and ((exponent := self._exponent(fan)) < 1 or may_be_logarithmic(fan) or has_mismatch(fan)):
                yield _Singularity(fan, exponent, self._middle(fan) if point is None else point, sectors)

    def _grows(self, field: Piecewise, quantity: Quantity, singularity: _Singularity, sector: Sector) -> bool:
        material = int(self._subdomains.law_materials[sector.subdomain])
        directions = np.array(
            [singularity.fan.geometry.direction(sector.start + share * sector.angle) for share in RAYS]
        )
        # Near the end of an edge, the samples keep within its length.
        origin = singularity.point + 0.01 * (self._middle(singularity.fan) - singularity.point)
        x = origin + min(sector.lengths) * DEPTHS[:, None, None] * directions
        u, gradient, is_resolved = _sampled(field, x.reshape(-1, x.shape[2]), material)
        u, gradient = u.reshape(*x.shape[:2], -1), gradient.reshape(*x.shape[:2], *gradient.shape[1:])
        is_known, is_hidden = np.isfinite(gradient).all(axis=(2, 3)), np.ones(field.components, bool)
        is_hidden[field.rows] = False
        gradient[:, :, is_hidden] = 0
        # A pressure grows with the gradient, from what it is a little way off.
        pressures = np.nan_to_num(u[0] - u[-1]) * is_hidden
        if not is_known[0].any():
            return False
        if is_relieved(self._subdomains, field, sector.subdomain, x[is_known], (u[is_known], gradient[is_known])):
            return False
        if singularity.exponent == 1:
            if len(singularity.fan.sectors) > 1:
                escaping = mismatch_gradient(singularity.fan, sector)
            else:
                escaping = logarithmic_gradient(singularity.fan, u[0, is_known[0]].mean(axis=0), gradient[is_known])
            if escaping is None:
                return False
            inner = np.broadcast_to(escaping, gradient[0].shape)
            variation = float(np.linalg.norm(escaping))
        else:
            inner, size = gradient[0], np.abs(gradient[0, is_known[0]]).max()
            variation = float(np.linalg.norm(np.ptp(gradient[is_known], axis=0)))
            if (
                variation
                <= UNIFORM * size + 100 * GRADIENT_ROUNDING * np.abs(u[is_known]).max() / field.domain.mesh.size
            ):
                return False
            change = np.nan_to_num(np.abs(inner - gradient[1])).max()
            if is_resolved and singularity.exponent < STRONG and change < STRONG_CHANGE * variation:
                return False
        rays, normals = self._rays(quantity, singularity, sector)
        rays = rays[is_known[0, rays]] if normals is None else rays
        return _follows(quantity, material, x[0, rays], normals, u[0, rays], inner[rays], variation, pressures[rays])

    def _rays(self, quantity: Quantity, singularity: _Singularity, sector: Sector) -> tuple[Ints, Floats | None]:
        """Those of RAYS that stand for the selection, with its normals."""
        if quantity.tag is None:
            return np.arange(len(RAYS)), None
        mesh, tagged, geometry = self._subdomains.mesh, self._tagged(quantity), singularity.fan.geometry
        if len(ends := np.flatnonzero(tagged[sector.facets, sector.sides])):
            angles = sector.start + ends * sector.angle + np.pi * (ends - 0.5)
            return ends * (len(RAYS) - 1), np.array([geometry.direction(angle) for angle in angles])
        facets, sides = np.nonzero(tagged)
        nearest = (
            np.linalg.norm(mesh.points[mesh.facets[facets]] - singularity.point, axis=2)
            .min(axis=1)
            .argmin(keepdims=True)
        )
        normal = Facets.of(mesh, facets[nearest]).flipped(sides[nearest] == 1).normals
        return np.arange(len(RAYS)), normal.repeat(len(RAYS), axis=0)


def _is_on(fan: Fan, point: Floats) -> bool:
    (start, end), mesh, sector = fan.geometry.ends, fan.subdomains.mesh, fan.sectors[0]
    span, slack = end - start, 1e-9 * mesh.size + mesh.rounding
    if np.linalg.norm(point - start) > 1.5 * np.linalg.norm(span) + slack:
        return False
    share, cell = 0.5, mesh.facet_cells[sector.facets[0], sector.sides[0]]
    for _ in range(8):
        nearest = bent(mesh, np.array([cell]), (start + share * span)[None])[0]
        share = float(np.clip(share + (point - nearest) @ span / (span @ span or 1), 0, 1))
    bulge = np.linalg.norm(nearest - start - share * span)
    return bool(np.linalg.norm(point - nearest) <= slack + 0.02 * bulge)


def _shortlist(singularities: list[_Singularity], peak: Floats) -> list[_Singularity]:
    """A few of each cause: powers before logarithms, and the nearest to the peak first."""
    distances = np.linalg.norm([singularity.point - peak for singularity in singularities], axis=1)
    causes: dict[tuple[object, ...], list[int]] = {}
    for k in np.argsort(distances, kind="stable").tolist():
        fan = singularities[k].fan
        causes.setdefault((round(5 * singularities[k].exponent), *sorted(fan.numbers), len(fan.sectors)), []).append(k)
    chosen = []
    for members in causes.values():
        rest = members[NEAREST:]
        chosen += members[:NEAREST] + rest[:: -max(1, len(rest) // OTHERS)]
    return [singularities[k] for k in sorted(chosen, key=lambda k: (singularities[k].exponent == 1, distances[k]))]


def _sampled(field: Piecewise, x: Floats, material: int) -> tuple[Floats, Floats, bool]:
    """u and ∇u, NaN outside the material; and whether the first points lie where corner functions hold."""
    owners = pieces_at(field, x, np.arange(field.cell_material.max() + 1) == material)
    count = field.components
    u, gradient = np.full((len(x), count), np.nan), np.full((len(x), count, x.shape[1]), np.nan)
    is_resolved = False
    for owner, members in groups_of(owners):
        if owner >= 0:
            piece = field.pieces[owner]
            u[members], gradient[members] = piece.function.jet(Points.at(x[members]), 1)
            if members[0] < len(RAYS) and piece.function.space.corners:
                reach = np.linalg.norm(x[len(RAYS)] - x[0])
                is_resolved |= any(corner.distances(x[0]) < reach for corner in piece.corners)
    return u, gradient, is_resolved


def _follows(
    quantity: Quantity,
    material: int,
    x: Floats,
    normals: Floats | None,
    u: Floats,
    gradient: Floats,
    variation: float,
    pressures: Floats,
) -> bool:
    """Whether the quantity grows without bound, in the direction sought, as the gradient is scaled up."""
    program, slopes = quantity.program(material), quantity.slopes(material)[1]
    with np.errstate(all="ignore"):
        states = [[u + (scale - 1) * pressures, scale * gradient] for scale in (1, *SCALES)]
        base, large, larger = (program(x, normals, state).reshape(len(x), -1) for state in states)
        first, second = (
            np.abs(step) if quantity.kind == "value" else quantity.sign * step
            for step in (large - base, larger - large)
        )
        steepness = np.linalg.norm(slopes(x, normals, states[1]).reshape(*first.shape, -1), axis=2)
        least = variation * steepness
        if pressures.any():
            least = least + np.abs(quantity.slopes(material)[0](x, normals, states[1])) @ np.abs(pressures).max(axis=0)
        return bool(((first > FOLLOWING * SCALES[0] * least) & (second > 0.5 * first)).any())
