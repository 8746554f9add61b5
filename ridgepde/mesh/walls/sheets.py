"""Dividing a faceted wall, or a chain of edges, into the pieces that are smooth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.mesh.rows import row_keys

# A smaller turn, in radians, is rounding in the file, which may have single precision.
LEVEL = 2e-5
# A flat piece that is this many times as wide as all its neighbours is a straight side between two arcs.
WIDER = 2.5


@dataclass(frozen=True, eq=False)
class Ridges:
    """Where exactly two of some segments or triangles meet: at a vertex, or along an edge."""

    pairs: Ints  # (n, 2)
    vertices: Ints  # (n, k)
    apexes: Ints  # (n, 2): the remaining vertex of each of the two
    turns: Floats  # (n,), in radians
    widths: Floats  # (n, 2): how far each of the two reaches from the ridge

    @classmethod
    def of(cls, points: Floats, simplices: Ints) -> Ridges:
        """For sorted `simplices` (m, k + 1)."""
        width = simplices.shape[1]
        sides = simplices[:, [np.delete(np.arange(width), k) for k in range(width)]].reshape(-1, width - 1)
        _, numbers, counts = np.unique(row_keys(sides), return_inverse=True, return_counts=True)
        shared = np.flatnonzero(counts[numbers] == 2)
        twins = shared[np.argsort(numbers[shared], kind="stable")].reshape(-1, 2)
        vertices, apexes = sides[twins[:, 0]], simplices.ravel()[twins]
        return cls(twins // width, vertices, apexes, *turns_and_widths(points[vertices], points[apexes]))

    def __getitem__(self, which: Mask) -> Ridges:
        return Ridges(*(getattr(self, name)[which] for name in self.__dataclass_fields__))


def turns_and_widths(ridges: Floats, apexes: Floats) -> tuple[Floats, Floats]:
    """Of pairs of simplices with the common vertices (n, k, d), and the others (n, 2, d)."""
    arms, axes = apexes - ridges[:, :1], _unit(ridges[:, -1:] - ridges[:, :1])
    arms -= (arms * axes).sum(axis=2, keepdims=True) * axes
    turns = 2 * np.arcsin(np.minimum(np.linalg.norm(_unit(arms).sum(axis=1), axis=1) / 2, 1))
    return turns, np.linalg.norm(arms, axis=2)


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def connected(count: int, pairs: Ints) -> Ints:
    """A label for each of `count` things, equal for those that `pairs` (n, 2) link."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    return connected_components(coo_array((np.ones(len(pairs)), pairs.T), (count, count)), directed=False)[1]


def within_sheets(simplices: Ints, smooth: Ridges, labels: Ints) -> tuple[Mask, Mask]:
    """Which of the `smooth` ridges a fit may reach across, and which simplices lie in a flat piece of their wall.

    The curvature may jump at the other ridges: the rims of flat pieces, and where the `labels` (m,) of two
    curved pieces differ.
    """
    count, is_level = len(simplices), smooth.turns < LEVEL
    flats = connected(count, smooth.pairs[is_level])
    kinks = smooth[~is_level]
    # A cylinder's facets form level strips too, but every ridge in those ends on a kink.
    corners = corner_labels(simplices, smooth)
    own = corners[smooth.pairs[:, :1], (simplices[smooth.pairs[:, :1]] == smooth.vertices[..., None]).argmax(axis=2)]
    is_clear = ~np.isin(own, own[~is_level])
    is_enclosed = np.bincount(own.ravel(), minlength=corners.size) == np.bincount(
        corners.ravel(), minlength=corners.size
    )
    is_flat = np.ones(count, bool)
    is_flat[flats[kinks.pairs[kinks.widths < WIDER * kinks.widths[:, ::-1]]]] = False
    is_flat &= np.bincount(flats[kinks.pairs].ravel(), minlength=count) > 1
    is_flat[flats[smooth.pairs[is_clear.all(axis=1) | (is_clear & is_enclosed[own]).any(axis=1), 0]]] = True
    is_open = is_level | ~is_flat[flats[smooth.pairs]].any(axis=1)

    is_alike = labels[smooth.pairs[:, 0]] == labels[smooth.pairs[:, 1]]
    pieces = connected(count, smooth.pairs[is_open & is_alike])
    is_curved = np.bincount(pieces[smooth.pairs[is_open & is_alike & ~is_level, 0]], minlength=count) > 0
    return is_open & (is_alike | ~is_curved[pieces[smooth.pairs]].all(axis=1)), is_flat[flats]


def corner_labels(simplices: Ints, ridges: Ridges) -> Ints:
    """For each corner (m, k + 1), a label that it shares with those at its vertex that the `ridges` lead to."""
    places = (simplices[ridges.pairs][:, None] == ridges.vertices[:, :, None, None]).argmax(axis=3)
    links = ridges.pairs[:, None] * simplices.shape[1] + places
    return connected(simplices.size, links.reshape(-1, 2)).reshape(simplices.shape)
