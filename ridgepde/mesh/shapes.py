"""The reference cells that mesh files use, and the maps that their nodes define."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

from ridgepde.arrays import Floats

CORNERS: dict[str, list[tuple[int, ...]]] = {
    "point": [()],
    "line": [(0,), (1,)],
    "triangle": [(0, 0), (1, 0), (0, 1)],
    "quad": [(0, 0), (1, 0), (1, 1), (0, 1)],
    "tetra": [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "pyramid": [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1)],
    "wedge": [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (0, 1, 1)],
    "hexahedron": [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)],
}


def corner_lists(text: str) -> list[list[int]]:
    """Read "01 12" as [[0, 1], [1, 2]]."""
    return [[int(digit) for digit in word] for word in text.split()]


# Each facet's corners, anticlockwise as seen from outside.
FACETS = {
    "triangle": corner_lists("01 12 20"),
    "quad": corner_lists("01 12 23 30"),
    "tetra": corner_lists("021 013 032 312"),
    "pyramid": corner_lists("014 304 124 234 0321"),
    "wedge": corner_lists("021 345 0143 0352 1254"),
    "hexahedron": corner_lists("0321 0154 0473 1265 2376 4567"),
}


@dataclass(frozen=True, eq=False)
class Shape:
    """A kind of cell with its nodes in one format's order. The corners come first, as in `CORNERS`."""

    kind: str
    order: int
    nodes: Floats  # (k, d): reference coordinates

    @property
    def dimension(self) -> int:
        return self.nodes.shape[1]

    @property
    def corners(self) -> int:
        return len(CORNERS[self.kind])

    @property
    def is_simplex(self) -> bool:
        return self.corners == self.dimension + 1

    @property
    def is_complete(self) -> bool:
        """Whether the nodes determine a map of this order."""
        return len(self._powers) == len(self.nodes)

    def weights(self, reference: Floats) -> Floats:
        """The shape functions (..., k) at reference points (..., d)."""
        return self._monomials(reference) @ self._inverse

    def _monomials(self, reference: Floats) -> Floats:
        values = np.prod(reference[..., None, :] ** self._powers, axis=-1)
        if self.kind == "pyramid":  # rational functions, which vanish at the apex
            values /= np.maximum(1 - reference[..., 2:], 1e-15) ** self._powers[:, :2].min(axis=1)
        return values

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.inv(self._monomials(self.nodes))

    @cached_property
    def _powers(self) -> Floats:
        powers = np.array(list(product(range(self.order + 1), repeat=self.dimension)))
        if self.is_simplex:
            powers = powers[powers.sum(axis=1) <= self.order]
        elif self.kind == "wedge":
            powers = powers[powers[:, :2].sum(axis=1) <= self.order]
        elif self.kind == "pyramid":
            powers = powers[powers[:, :2].max(axis=1) + powers[:, 2] <= self.order]
        if self.order == 2 and len(powers) > len(self.nodes):  # serendipity cells: no product of two quadratic factors
            factors = np.c_[powers[:, :2].sum(axis=1), powers[:, 2]] if self.kind == "wedge" else powers
            powers = powers[(factors == 2).sum(axis=1) <= 1]
        return powers


@cache
def shape(kind: str, middles: str = "") -> Shape:
    """A cell of first or second order. Each word of `middles` is a node, at the centre of the corners it lists."""
    corners = np.array(CORNERS[kind], float)
    nodes = np.vstack([corners, *(corners[around].mean(axis=0) for around in corner_lists(middles))])
    return Shape(kind, 2 if middles else 1, nodes)


def shapes_by_size(kind: str, *middles: str) -> dict[int, Shape]:
    """The first-order cell and those that add one string of `middles` after another, by their number of nodes."""
    shapes = [shape(kind, " ".join(middles[:count])) for count in range(len(middles) + 1)]
    return {len(each.nodes): each for each in shapes}


def facet_shape(corners: int) -> Shape:
    return shape({2: "line", 3: "triangle", 4: "quad"}[corners])
