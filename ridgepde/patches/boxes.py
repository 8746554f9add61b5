"""The parallelepiped that fits a patch best, in whatever orientation its walls have."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.build.triangulation import determinants
from ridgepde.mesh.simplices import SKEW

# The normals of this many of the largest flat sides are tried.
MOST_NORMALS = 6
# A box along the principal axes must be this much smaller to win over one along the sides, which cuts should follow.
PRINCIPAL_HANDICAP = 1.15


@dataclass(frozen=True, eq=False)
class Box:
    """The points with |normals @ (x − centre)| ≤ halves."""

    centre: Floats
    normals: Floats  # (d, d): unit rows, which need not be at right angles
    halves: Floats

    @classmethod
    def around(cls, points: Floats, normals: Floats) -> Box:
        heights = (points - points[0]) @ normals.T
        lower, upper = heights.min(axis=0), heights.max(axis=0)
        return cls(points[0] + np.linalg.solve(normals, (lower + upper) / 2), normals, (upper - lower) / 2)

    @cached_property
    def matrix(self) -> Floats:
        """From x − centre to the reference box [−1, 1]ᵈ."""
        return np.ascontiguousarray(self.normals / self.halves[:, None])

    @cached_property
    def edges(self) -> Floats:
        """Rows (d, d): from the reference box back to x − centre."""
        return np.linalg.inv(self.normals.T) * self.halves[:, None]

    @cached_property
    def volume(self) -> float:
        return abs(float(determinants(2 * self.edges)))

    @cached_property
    def radius(self) -> float:
        """No point is farther from the centre."""
        return float(np.linalg.norm(self.edges, axis=1).sum())


def fitted_box(points: Floats, normals: Floats, areas: Floats) -> Box:
    """Around `points` (m, d), given the `normals` (n, d) and `areas` (n,) of the facets between them."""
    dimension = points.shape[1]
    normals = normals * np.where(normals @ SKEW[:dimension] < 0, -1.0, 1.0)[:, None]
    keys = np.rint(normals * 1e4) @ 3e4 ** np.arange(dimension)
    order = keys.argsort(kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-np.inf))
    sides = np.add.reduceat((normals * areas[:, None])[order], starts)
    sizes = np.sqrt((sides**2).sum(axis=1))
    largest = np.argsort(-sizes, kind="stable")[: min(MOST_NORMALS, int(np.count_nonzero(sizes)))]
    candidates = sides[largest] / sizes[largest, None]
    if len(starts) == len(candidates) == dimension and abs(determinants(candidates)) > 0.999:
        return Box.around(points, candidates)
    arms = points - points.mean(axis=0)
    candidates = np.concatenate([candidates, np.linalg.eigh(arms.T @ arms)[1].T])
    heights = candidates @ arms.T
    widths = heights.max(axis=1) - heights.min(axis=1)
    widths[-dimension:] *= PRINCIPAL_HANDICAP
    choices = _choices(len(candidates), dimension)
    # The square, since an oblique box also makes for oblique cuts.
    costs = widths[choices].prod(axis=1) / np.maximum(determinants(candidates[choices]) ** 2, 1e-30)
    return Box.around(points, candidates[choices[np.argmax(costs <= (1 + 1e-6) * costs.min())]])


@cache
def _choices(count: int, dimension: int) -> Ints:
    return np.array(list(combinations(range(count), dimension)))
