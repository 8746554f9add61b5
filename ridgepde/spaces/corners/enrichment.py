"""Which corners matter to a patch."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.patches.simplicial.patch import Patch
from ridgepde.quadrature.placing import Collocator
from ridgepde.spaces.corners.corner import Corner
from ridgepde.spaces.corners.functions import CornerFunctions

# Corners within this many radii of a patch give it their functions: thousands of times better than touching alone.
REACH = {2: 2.0, 3: 0.5}
# A corner with bounded second derivatives matters only this near. Patches without corners can share their rows.
WEAK_REACH = 1.2
# A corner whose data fit together is smooth. Its functions still enrich a patch that is larger than this share of the
# domain, as more ridges would. A smaller one gains more by sharing its rows.
SMALL = 0.3
# More corners than this cost more than splitting the patch does.
MOST_CORNERS = 10
# A patch this many times as long as wide is a layer, in which a corner's functions hold only at one end.
SLENDER = 30.0
# Beyond this exponent the second derivatives are nearly bounded, and collocation needs no grading.
GRADED_BELOW = 1.9
# Collocation inside needs no grading at a kink whose exponent is this near to one, as between curved cells.
FAINT = 0.005
# By dimension, a patch takes at most this many terms for each step in M, the lowest orders first.
TERMS_PER_RESOLUTION = {2: 7, 3: 8}
# A term's order counts this much higher for each radius between the corner and the patch; twice that if slight.
DISTANCE_ORDER = 1.5


@dataclass(frozen=True, eq=False)
class Enrichment:
    touching: tuple[Corner, ...] = ()
    near: tuple[tuple[Corner, float], ...] = ()  # those that give it functions, and their distances in radii
    graded: tuple[Corner, ...] = ()
    faint: tuple[Corner, ...] = ()  # graded toward on faces only
    # Those that grade toward corners are slow to make, and serve every resolution.
    collocators: dict[Hashable, Collocator] = field(default_factory=dict)
    _coordinates: dict[Corner, tuple[Floats, Floats, Floats] | None] = field(default_factory=dict)

    def functions(self, patch: Patch, resolution: float) -> tuple[CornerFunctions, ...]:
        if not self.near:
            return ()
        ranks = [corner.terms[1] + DISTANCE_ORDER * distance * (1 + corner.is_slight) for corner, distance in self.near]
        ranked = np.sort(np.concatenate([*ranks, [np.inf]]))
        limit = ranked[min(int(TERMS_PER_RESOLUTION[patch.mesh.dimension] * resolution), len(ranked) - 1)] - 1e-6
        chosen = [(corner, corner.terms[0][rank < limit]) for (corner, _), rank in zip(self.near, ranks, strict=True)]
        found = []
        for corner, terms in chosen:
            if len(terms) and corner not in self._coordinates:
                self._coordinates[corner] = corner.coordinates(patch)
            if len(terms) and (coordinates := self._coordinates[corner]) is not None:
                found.append(CornerFunctions(*coordinates, terms))
        return tuple(found)


class CornerIndex:
    def __init__(self, corners: Sequence[Corner], is_compatible: Callable[[Corner], bool]) -> None:
        self._corners, self._is_compatible = corners, cache(is_compatible)
        self._found: WeakKeyDictionary[Patch, Enrichment] = WeakKeyDictionary()
        self._middles = np.array([corner.ends.mean(axis=0) for corner in corners])
        self._half_lengths = np.array([np.linalg.norm(corner.ends[1] - corner.ends[0]) / 2 for corner in corners])

    def around(self, patch: Patch) -> Enrichment:
        if patch not in self._found:
            self._found[patch] = self._search(patch) if self._corners else Enrichment()
        return self._found[patch]

    def _search(self, patch: Patch) -> Enrichment:
        centre, dimension = patch.frame.centre, patch.mesh.dimension
        radius = np.sqrt(((patch.outline - centre) ** 2).sum(axis=1).max())
        reach = REACH[dimension] + 1e-6
        close = np.sqrt(((self._middles - centre) ** 2).sum(axis=1)) - self._half_lengths <= (1 + reach) * radius
        corners = [self._corners[k] for k in np.flatnonzero(close).tolist() if patch.subdomain in self._corners[k].maps]
        if 2 * radius < SMALL * patch.mesh.size:
            corners = [corner for corner in corners if not self._is_compatible(corner)]
        if not corners:
            return Enrichment()
        vertices = patch.boundary().vertices
        rim = np.concatenate([vertices.reshape(-1, dimension), vertices.mean(axis=1)])
        distances = {corner: float(corner.distances(rim).min()) for corner in corners}
        touching = tuple(corner for corner in corners if distances[corner] <= 10 * patch.mesh.rounding)
        near = [c for c in corners if distances[c] <= radius * (reach if _is_strong(c) else min(reach, WEAK_REACH))]
        near.sort(key=distances.__getitem__)
        # Some of the slight corners are no use without the others.
        if sum(corner.is_slight for corner in touching) > MOST_CORNERS // 2:
            near = [corner for corner in near if not corner.is_slight]
        near = near[: MOST_CORNERS if 2 * radius < SLENDER * patch.frame.width else 0]
        graded = [corner for corner in near if corner in touching and _needs_grading(corner)]
        return Enrichment(
            touching,
            tuple((corner, distances[corner] / radius) for corner in near),
            tuple(graded),
            tuple(corner for corner in near if corner in touching and corner.is_slight and corner not in graded),
        )


def _is_strong(corner: Corner) -> bool:
    return corner.exponent < GRADED_BELOW


def _needs_grading(corner: Corner) -> bool:
    # A system's terms do not each solve the equation, so they must be watched near their corner, however faint.
    is_faint = corner.is_slight and not corner.is_system and abs(corner.exponent - 1) < FAINT
    return _is_strong(corner) and not is_faint
