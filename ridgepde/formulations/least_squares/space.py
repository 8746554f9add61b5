"""The functions of one patch, and the points at which they are fitted and validated."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import factorial
from typing import ClassVar

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.patches.simplicial.patch import Facets, Patch
from ridgepde.quadrature.placing import Collocator, quadrature
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.spaces.corners.corner import Corner
from ridgepde.spaces.corners.enrichment import Enrichment
from ridgepde.spaces.dictionaries import KEPT, feature_count, local_space
from ridgepde.spaces.local import LocalSpace
from ridgepde.spaces.options import SpaceOptions

# Interior points for each function. With fewer, a small residual can hide a wrong solution.
OVERSAMPLING = 1.8
# The points of many small simplices do not crowd toward the patch's rim, so it takes more of them.
SCATTERED_OVERSAMPLING, FEW_SIMPLICES = 4.0, {2: 8, 3: 40}
# Points along a face for each degree of the space, by dimension.
FACE_DENSITY = {2: 1.4, 3: 0.8}
# The fit takes this share of them. In 3D that still leaves a flat side nearly twice as many points as it has functions.
FITTED_SHARE = {2: 1.0, 3: 0.8}
# In 2D, the ratio of the sides beyond which a patch is slender.
SLENDER = 6.0


@dataclass(frozen=True, eq=False)
class CollocationSpace:
    """Cheap to make, and known on every rank."""

    patch: Patch
    enrichment: Enrichment
    components: int
    options: SpaceOptions
    resolution: float  # whole, or a half
    is_free: bool  # most of its boundary has conditions on the flux
    follows_data: ClassVar[bool] = False  # its ridges vary as fast as the law makes the solution vary

    @property
    def degree(self) -> int:
        """The space resolves about as much as polynomials of this degree."""
        return int(2 * self.resolution)

    @property
    def size(self) -> float:
        return self.patch.frame.size

    @cached_property
    def width(self) -> float:
        """Across a layer. A thin part with free sides has none: its solution varies along it."""
        frame = self.patch.frame
        if frame.width < frame.size / 2 and self.is_free:
            return frame.size
        return frame.width

    @property
    def is_slender(self) -> bool:
        """Long and thin with free sides, like a beam or a fin, whose far end moves far under a small residual."""
        frame = self.patch.frame
        return self.is_free and (frame.size / frame.width) ** 2 > SLENDER

    def nearness(self, points: Points) -> Floats:
        """The length (n,) on which the space varies, as a share of that far from corners."""
        shares = np.ones(len(points))
        for corner in self.enrichment.graded:
            arms = points.seen_from(corner.ends[0])
            if arms.shape[1] == 3:
                arms -= np.outer(arms @ corner.axis, corner.axis)
            distances = np.sqrt(np.einsum("nd,nd->n", arms, arms))
            shares = np.minimum(shares, distances * (self.degree**2 / self.width) + 1e-200)
        return shares

    @cached_property
    def functions(self) -> LocalSpace:
        corners = self.enrichment.functions(self.patch, self.resolution) if self.options.corners else ()
        return local_space(self.patch, self.options, self.resolution, corners)

    @property
    def unknowns(self) -> int:
        count = feature_count(self.options, self.patch.mesh.dimension, self.resolution)
        return self.components * (count + sum(map(len, self.functions.corners)))

    def collocation(self, to_validate: bool) -> Points:
        dimension = self.patch.mesh.dimension
        factor = OVERSAMPLING if len(self.patch.cells) <= FEW_SIMPLICES[dimension] else SCATTERED_OVERSAMPLING
        count = (factor * self.functions.size / factorial(dimension)) ** (1 / dimension)
        points = self._collocator([count], to_validate)
        # A crescent cut from a curved wall fills little of its frame.
        if not self.patch.is_convex and (shortfall := OVERSAMPLING * self.functions.size / len(points)) > 1:
            return self._collocator([count * (1.5 * shortfall) ** (1 / dimension)], to_validate)
        return points

    @cached_property
    def _collocator(self) -> Collocator:
        return _collocator("inside", lambda: Simplices.of_patch(self.patch), [self], self.enrichment.graded)

    def rim_points(self, density: float = 1.0) -> Points:
        rim = Simplices.of_facets(self.patch.mesh, self.patch.boundary())
        return Collocator(rim, [self.patch.frame], _graded([self]))(face_counts([self], density))

    def covering(self) -> Points:
        """Points inside and on the rim, with weights for a volume: what is small at them is small all over."""
        rim = self.rim_points()
        rim = Points(rim.base, rim.offset, rim.weights * self.patch.frame.width / self.degree**2)
        return Points.joined([self.collocation(to_validate=False), rim])

    @cached_property
    def validation_points(self) -> Points:
        return self.collocation(to_validate=True)

    def quadrature(self) -> Points:
        scales = [(self.patch.frame, _effective_degree(self))]
        return quadrature(Simplices.of_patch(self.patch), scales, self.enrichment.graded)


def face_collocation(
    facets: Facets, spaces: Sequence[CollocationSpace], to_validate: bool, density: float = 1.0
) -> Points:
    return face_collocator(facets, spaces)(face_counts(spaces, density), to_validate)


def face_collocator(facets: Facets, spaces: Sequence[CollocationSpace]) -> Collocator:
    return _collocator(facets, lambda: Simplices.of_facets(spaces[0].patch.mesh, facets), spaces, _graded(spaces))


def face_counts(spaces: Sequence[CollocationSpace], density: float = 1.0) -> list[float]:
    """The points that a face needs across each patch."""
    return [density * FACE_DENSITY[each.patch.mesh.dimension] * _effective_degree(each) for each in spaces]


def _collocator(
    name: Hashable, pieces: Callable[[], Simplices], spaces: Sequence[CollocationSpace], graded: Sequence[Corner]
) -> Collocator:
    frames = tuple(space.patch.frame for space in spaces)
    kept = spaces[0].enrichment.collocators if graded else {}
    if (name, frames) not in kept:
        kept[name, frames] = Collocator(pieces(), frames, graded)
    return kept[name, frames]


def face_quadrature(facets: Facets, spaces: Sequence[CollocationSpace]) -> Points:
    scales = [(space.patch.frame, _effective_degree(space) + 1) for space in spaces]
    return quadrature(Simplices.of_facets(spaces[0].patch.mesh, facets), scales, _graded(spaces))


def _effective_degree(space: CollocationSpace) -> float:
    """Of the polynomials with as many dimensions as the space, which corner functions and the paper's ridges raise."""
    dimension = space.patch.mesh.dimension
    return max(space.degree, (factorial(dimension) * space.functions.size / KEPT) ** (1 / dimension) - 1)


def _graded(spaces: Sequence[CollocationSpace]) -> list[Corner]:
    """The strongest in each place. Across a resistance each side has its own, and no bisection would part those."""
    found: dict[bytes, Corner] = {}
    for corner in (corner for space in spaces for corner in space.enrichment.graded + space.enrichment.faint):
        place = corner.ends.tobytes()
        found[place] = min(found.get(place, corner), corner, key=lambda each: each.exponent)
    return list(found.values())
