"""The corners of a problem, with exponents from its angles, conditions and coefficients, and their functions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.law.subdomains import Subdomains
from ridgepde.mesh.simplices import SKEW
from ridgepde.patches.simplicial.patch import Patch
from ridgepde.spaces.corners.exponents import exponents, isotropic_map
from ridgepde.spaces.corners.fans import fans_at
from ridgepde.spaces.corners.wedges import CornerGeometry

# Powers of r above this are smooth enough for the ridges.
TOP = 4.0
# In 3D each exponent brings many terms, so only those below this count.
TOP_OF_EDGES = 1.9
# Their terms go up to this total degree, in which a power along the edge counts ALONG_ORDER as much for its rank.
TOP_ALONG_EDGES, ALONG_ORDER = 8.0, 0.5
# An exponent this near to a whole number n gives (ζ^λ − ζⁿ)/(λ − n), which stays independent of the ridges.
NEARLY_WHOLE = 0.05
# A corner that turns a wall by less than this, in radians, is one of many on a faceted curve.
SLIGHT_TURN = 0.45
# Ignoring one costs about this times its turn and its squared relative length, in relative L² error.
KINK_EFFECT, SYSTEM_KINK_EFFECT = 0.1, 10.0
# The branch cut needs this angle free of the patch, which curved cells may bulge into.
LEAST_GAP = 0.5


@dataclass(frozen=True, eq=False)
class Corner:
    """A point in 2D, or a straight edge in 3D."""

    ends: Floats  # (2, d)
    exponents: Floats  # complex, sorted; 0 where Dirichlet data jump
    maps: dict[int, Floats] = field(
        default_factory=dict
    )  # for each subdomain around it, z (d,) with ζ = z·(x − ends[0])
    is_slight: bool = False
    # The terms ζ^(λ+j−k) conj(ζ)^k come with j > 0 if this is not None, and k up to it times j.
    shadows: int | None = None
    is_system: bool = False

    @property
    def exponent(self) -> float:
        return float(self.exponents[0].real)

    @cached_property
    def axis(self) -> Floats:
        """A unit vector along the edge; zero in 2D."""
        span = self.ends[1] - self.ends[0]
        return span / (np.linalg.norm(span) or 1)

    def distances(self, x: Floats) -> Floats:
        """From points (..., d)."""
        arms = x - self.ends[0]
        if len(self.axis) == 3:
            arms = arms - np.clip(arms @ self.axis, 0, (self.ends[1] - self.ends[0]) @ self.axis)[..., None] * self.axis
        return np.sqrt((arms**2).sum(axis=-1))

    def coordinates(self, patch: Patch) -> tuple[Floats, Floats, Floats] | None:
        """The origin, `across` and `along` of its functions. None if the patch leaves no room for the branch cut."""
        z, centre = self.maps[patch.subdomain], patch.frame.centre
        origin = self.ends[0] + ((centre - self.ends[0]) @ self.axis) * self.axis
        middle = (centre - origin) @ z
        reach = np.abs((patch.outline - origin) @ z).max()
        if abs(middle) < 1e-6 * reach:
            return None
        across = z * (abs(middle) / middle / reach)
        zeta = (patch.simplices - origin) @ across
        is_apart = np.abs(zeta) > 1e-9
        angles = np.where(is_apart, np.angle(zeta), np.angle(zeta.sum(axis=1, keepdims=True)))
        lows, highs = angles.min(axis=1), angles.max(axis=1)
        if highs.max() - lows.min() > 2 * np.pi - LEAST_GAP or (highs - lows).max() > np.pi + 1e-6:
            return None
        across *= np.exp(-0.5j * (highs.max() + lows.min()))
        along = self.axis / (np.abs((patch.outline - origin) @ self.axis).max() or 1)
        return origin, across, along

    @cached_property
    def terms(self) -> tuple[Floats, Floats]:
        """Rows for `CornerFunctions`, and the order (t,) of each: the lower, the more it matters."""
        terms, is_edge = {}, self.axis.any()
        for exponent in self.exponents.tolist():
            whole = round(exponent.real)
            is_log = abs(exponent - whole) < NEARLY_WHOLE and (whole > 0 or exponent == 0)
            base, delta = (whole, exponent - whole) if is_log else (exponent, 0)
            room = int(np.floor((TOP_ALONG_EDGES if is_edge else TOP) + 1e-6 - base.real))
            for j in range(room + 1 if is_edge or self.shadows is not None else min(1, room + 1)):
                bars = range((self.shadows or 0) * j + self.is_system + 1)
                if is_edge and self.shadows is None and not self.is_system:
                    bars = range(j // 2, (j + 2) // 2 - j % 2)  # an edge's own shadows are r², r⁴ … times it
                elif is_edge:
                    bars = range(j + self.is_system + 1)
                for k, m in product(bars, range(room - j + 1 if is_edge else 1)):
                    term = base + j - k, k, m, delta if abs(delta) > 1e-12 else 0, is_log
                    terms[round(exponent.real + j - k, 7), round(exponent.imag, 7), k, m] = (
                        term,
                        exponent.real + j + ALONG_ORDER * m,
                    )
        rows, orders = zip(*terms.values(), strict=True) if terms else ((), ())
        return np.array(rows, complex).reshape(-1, 5), np.array(orders)


def find_corners(
    subdomains: Subdomains, geometries: Sequence[CornerGeometry], tolerance: float, for_gradients: bool = False
) -> list[Corner]:
    """`for_gradients` leaves out the terms that would make a bounded gradient infinite by the error in their weight."""
    corners = [
        corner for geometry in geometries for corner in _corners_at(subdomains, geometry, tolerance, for_gradients)
    ]
    return corners if subdomains.mesh.dimension == 2 else _joined_edges(corners, subdomains.mesh.size)


def _corners_at(
    subdomains: Subdomains, geometry: CornerGeometry, tolerance: float, for_gradients: bool
) -> Iterator[Corner]:
    count, dimension = subdomains.components // subdomains.parts, subdomains.mesh.dimension
    for fan in fans_at(subdomains, geometry):
        sectors, ends, is_closed = fan.sectors, fan.ends, fan.is_closed
        is_slight = fan.turn < SLIGHT_TURN and fan.is_one_wall
        effect = KINK_EFFECT if count == 1 else SYSTEM_KINK_EFFECT
        if is_slight and effect * fan.turn * (max(sectors[0].lengths) / subdomains.mesh.size) ** 2 < tolerance:
            continue
        if (fan.is_mirrored or (for_gradients and fan.is_curved_kink)) and not fan.has_jump:
            continue
        if not fan.is_elliptic:
            continue
        materials, tensors = [subdomains.materials[sector.subdomain] for sector in sectors], fan.turned_tensors
        top = TOP if dimension == 2 else TOP_OF_EDGES
        wedges = [(s.start, s.angle, tensor) for s, tensor in zip(sectors, tensors, strict=True)]
        found = exponents(wedges, None if is_closed else fan.projectors, top + NEARLY_WHOLE)
        if subdomains.parts > 1:  # a real exponent comes once for each part
            found = found[~np.tril(np.abs(found[:, None] - found) < 1e-6, -1).any(axis=1)]
        if fan.has_jump:
            found = np.r_[0j, found]
        elif for_gradients and (found.real > 1 - (NEARLY_WHOLE if geometry.is_curved else 1e-6)).all():
            found = found[np.abs(found - 1) > (NEARLY_WHOLE if geometry.is_curved else 1e-6)]
        if not len(found):
            continue

        is_variable = any(m.flux.gradient.constant is None for m in materials)
        has_lower_terms = any(not (m.residual.value.is_zero and m.residual.gradient.is_zero) for m in materials)
        has_lower_terms |= materials[0].capacity is not None
        is_robin = not is_closed and any(end is None or not end.load.value.is_zero for end in ends)
        shadows = 2 if is_variable else 1 if has_lower_terms else 0 if is_robin or geometry.is_curved else None
        maps = {
            sector.subdomain: isotropic_map(np.einsum("aiaj->ij", tensor)) @ geometry.plane
            for sector, tensor in zip(sectors, tensors, strict=True)
        }
        yield Corner(geometry.ends, found, maps, is_slight, shadows, count > 1)


def _joined_edges(corners: Sequence[Corner], size: float) -> list[Corner]:
    """Mesh edges on one line, with the same exponents, as one corner."""
    lines: dict[tuple[float, ...], Corner] = {}
    for corner in corners:
        axis = corner.axis * np.sign(corner.axis @ SKEW)
        arm = corner.ends[0] - corners[0].ends[0]
        foot = (arm - (arm @ axis) * axis) / size
        key = (*np.r_[axis, foot, corner.exponents.real].round(7).tolist(), *sorted(corner.maps))
        ends = np.concatenate([corner.ends, lines.get(key, corner).ends])
        lines[key] = replace(corner, ends=ends[[(ends @ axis).argmin(), (ends @ axis).argmax()]])
    return list(lines.values())
