"""Curved walls recovered from their facets, with the doubt that remains of their shape."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.mesh.build.building import Parts, visible_facets
from ridgepde.mesh.build.triangulation import place
from ridgepde.mesh.groups import memberships
from ridgepde.mesh.rows import find_rows, row_keys
from ridgepde.mesh.walls.bending import bent_parts
from ridgepde.mesh.walls.bulges import Bulges, edges_of, longest_edges
from ridgepde.mesh.walls.fitting import LocalFits
from ridgepde.mesh.walls.gaps import Gaps
from ridgepde.mesh.walls.sheets import LEVEL, Ridges, connected, turns_and_widths, within_sheets

DEGREE = {2: 6, 3: 4}  # of the cells, by dimension
# For curves and for surfaces: the degree of the fits, and that of the rougher ones whose distance is their doubt.
FITS = {1: (5, 3), 2: (4, 3)}
REMEDY = "Mesh the curved walls more finely, give the part as `cad`, or lower `smooth` if that is a true edge"


@dataclass(frozen=True, eq=False)
class Walls:
    """Segments or triangles, as the smooth pieces that they form."""

    simplices: Ints
    smooth: Ridges
    is_within: Mask  # of those ridges: whether a fit reaches across
    is_flat: Mask  # of the simplices
    sheets: Ints  # of the simplices: equal where fits link them
    curved: Ints  # the simplices of sheets that have a kink

    @classmethod
    def of(cls, points: Floats, simplices: Ints, labels: Ints, angle: float) -> Walls:
        ridges = Ridges.of(points, simplices)
        # A regular polygon whose turns are the angle itself keeps all of its corners, whatever their rounding.
        smooth = ridges[ridges.turns < angle - LEVEL]
        is_within, is_flat = within_sheets(simplices, smooth, labels)
        sheets = connected(len(simplices), smooth.pairs[is_within])
        curved = np.flatnonzero(np.isin(sheets, sheets[smooth.pairs[is_within & (smooth.turns >= LEVEL), 0]]))
        return cls(simplices, smooth, is_within, is_flat, sheets, curved)

    def fits(self, points: Floats) -> list[LocalFits]:
        """Of the curved simplices: the best, and the rougher."""
        within = self.smooth[self.is_within & np.isin(self.smooth.pairs[:, 0], self.curved)]
        within.pairs[:] = np.searchsorted(self.curved, within.pairs)
        degrees = FITS[self.simplices.shape[1] - 1] if len(self.curved) else ()
        return [LocalFits.of(points, self.simplices[self.curved], within, degree) for degree in degrees]


def smoothed(parts: Parts, degrees: float) -> tuple[Parts, Gaps]:
    """Facets of the boundary, of tags and between regions belong to one wall where they turn by less than `degrees`."""
    mesh, regions, boundaries = parts[:3]
    points, angle, bulges = mesh.points, np.radians(degrees), Bulges(mesh.points, DEGREE[mesh.dimension])
    numbers = np.flatnonzero(visible_facets(mesh, regions, boundaries))
    labels = memberships(len(mesh.facets), [group.members for group in boundaries])[numbers]
    walls = Walls.of(points, mesh.facets[numbers], labels, angle)
    layers = [walls] if mesh.dimension == 2 else [_rims(points, walls, labels, angle), walls]

    checks = []
    for layer in layers:
        if fits := layer.fits(points):
            _fit(bulges, layer.simplices[layer.curved], fits[0], layers[0].simplices)
            checks.append((layer.simplices[layer.curved], partial(fits[1].projected, np.arange(len(layer.curved)))))
    pairs = walls.smooth.pairs
    is_plane = walls.is_within & (labels[pairs[:, 0]] == labels[pairs[:, 1]]) & ~np.isin(pairs[:, 0], walls.curved)
    parts, flattened = bent_parts(parts, bulges, walls.simplices, walls.smooth, walls.smooth[is_plane])

    distances, sizes = bulges.gaps_of(walls.simplices, checks), longest_edges(points[walls.simplices])
    slopes = 4 * distances / sizes  # those of a parabola
    # A kink that remains is an error that no fit has seen. Between two flat pieces it is a true edge.
    ridges = walls.smooth[~walls.is_flat[walls.smooth.pairs].all(axis=1)]
    kinks = _kinks(bulges, ridges)[:, None] * ~walls.is_flat[ridges.pairs]
    np.maximum.at(slopes, ridges.pairs, kinks)
    np.maximum.at(distances, ridges.pairs, kinks * ridges.widths.min(axis=1, keepdims=True) / 4)

    # Both fits of one facet may err alike, as beside a jump in the curvature, but not those of all its neighbours.
    for doubts in distances, slopes:
        at_vertices = np.zeros(len(points))
        np.maximum.at(at_vertices, walls.simplices[walls.curved], doubts[walls.curved, None])
        doubts[walls.curved] = at_vertices[walls.simplices[walls.curved]].mean(axis=1)

    bent, regions, boundaries, warnings = parts
    if len(flattened):
        where = place(bent.points[bent.facets[flattened[0]]].mean(axis=0))
        warnings += (f"Some cells, as at {where}, are too thin to follow their wall all the way. Remesh there.",)
    if not checks:
        warnings += (f"`smooth` has found no curved wall whose facets turn by less than {degrees:g}°.",)
    gaps = Gaps.on(bent, walls.simplices, distances, slopes, is_measured=False, remedy=REMEDY)
    return (bent, regions, boundaries, warnings), gaps


def _rims(points: Floats, walls: Walls, labels: Ints, angle: float) -> Walls:
    """The edges at which sheets or tags end. They are curves of their own, as where a fillet runs into a plane."""
    edges, numbers = np.unique(edges_of(walls.simplices).reshape(-1, 2), axis=0, return_inverse=True)
    pairs = walls.smooth.pairs
    is_inner = walls.is_within & (labels[pairs[:, 0]] == labels[pairs[:, 1]])
    is_rim = find_rows(walls.smooth.vertices[is_inner], edges) < 0
    sides, beside = np.zeros((len(edges), 2), int), walls.sheets.repeat(3)
    np.add.at(sides[:, 0], numbers.ravel(), beside)
    np.maximum.at(sides[:, 1], numbers.ravel(), beside)
    return Walls.of(points, edges[is_rim], row_keys(sides)[is_rim], angle)


def _fit(bulges: Bulges, simplices: Ints, fits: LocalFits, rims: Ints) -> None:
    if simplices.shape[1] == 3:  # an edge within a sheet lies midway between the fits on its two sides
        inner = Ridges.of(bulges.points, simplices)
        inner = inner[find_rows(rims, inner.vertices) < 0]
        first, second = inner.pairs.T
        bulges.fit(inner.vertices, lambda x: (fits.projected(first, x) + fits.projected(second, x)) / 2)
    bulges.fit(simplices, partial(fits.projected, np.arange(len(simplices))))


def _kinks(bulges: Bulges, ridges: Ridges) -> Floats:
    """The turns of the bent wall, a third of the way along each ridge."""
    width, step = ridges.vertices.shape[1], 1e-7
    start = np.array([1.0, 0] if width == 1 else [2 / 3, 1 / 3, 0])
    barycentric = np.r_[[start], start + step * (np.eye(width + 1)[1:] - np.eye(width + 1)[0])]
    first, second = (bulges.positions(np.c_[ridges.vertices, apexes], barycentric) for apexes in ridges.apexes.T)
    turns = turns_and_widths(first[:, :-1], np.stack([first[:, -1], second[:, -1]], axis=1))[0]
    return np.where(turns < LEVEL, 0, turns)
