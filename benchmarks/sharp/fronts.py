"""Sharp ridges tanh((ω·x − b)/ε) along a front, which is found where the source is steep.

On each patch the front is a parabola. Ridges lie along several of its tangents, as narrow as the front is on the
tangent, and wider the farther they are from it.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss

from ridgepde.adaptivity.least_squares.initial_partition import cut_normals
from ridgepde.features.activations import ACTIVATIONS
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule
from sharp.planning import EnrichedSpace, Planner, SharpRidges

# A patch holds a front if the source there is this share of its steepest, and the patch is this many widths in radius.
STEEP, NARROW = 0.05, 10.0
# A patch is cut while the front strays from its chord by more than this many widths.
MOST_SAG = 2.4
# The spacing of ridges times the resolution, as a share of their distance from the front; and their width in spacings.
SPACING, OVERLAP = 2.0, 3.0
# Tangents for each step in resolution, on a straight front and for each root of a width that it sags.
TANGENTS, TANGENTS_FOR_SAG = 0.5, 0.8
# A front's width, in lengths over which the source changes by its own size.
WIDTH = 0.7
# A patch has this many times as many points across the front as along it.
CHORD_SHAPE = 2.5
# Sharp ridges need this many times the points of wide ones in each direction, or they swing between those.
DENSITY = 1.5
SAMPLES = 24  # across a simplex


@dataclass(frozen=True, eq=False)
class Front:
    """The curve centre + t × along + parabola(t) × across, for t within `span`."""

    centre: np.ndarray
    along: np.ndarray
    across: np.ndarray
    parabola: np.polynomial.Polynomial
    span: tuple[float, float]
    width: float

    @property
    def sag(self):
        return abs(self.parabola.coef[2]) * (np.ptp(self.span) / 2) ** 2 / self.width

    def heights(self, x):
        """Of points (n, 2) above it, in units of three widths."""
        return ((x - self.centre) @ self.across - self.parabola((x - self.centre) @ self.along)) / (3 * self.width)

    def tangents(self, count):
        """Points (count, 2) on it, and the unit normals there."""
        t = np.mean(self.span) + np.ptp(self.span) / 2 * np.polynomial.chebyshev.chebpts1(count)
        slopes = self.parabola.deriv()(t)
        # A straight front needs a fan too, for what varies along it.
        slopes += np.sign(self.parabola.coef[2]) * (t - t.mean()) * self.width / np.ptp(self.span) ** 2
        normals = (self.across - np.outer(slopes, self.along)) / np.hypot(1, slopes)[:, None]
        return self.centre + np.outer(t, self.along) + np.outer(self.parabola(t), self.across), normals


class FrontPlanner(Planner):
    def __init__(self, task, patches, corners):
        super().__init__(task, patches, corners)
        self.steepest = max(np.abs(self._gradients(patch)[1]).max() for patch in patches)
        self.front, self.by_frame = cache(self._front), {}

    def _gradients(self, patch):
        points, step = Simplices.of_patch(patch).place(*simplex_rule(2, SAMPLES)), 1e-6 * patch.frame.size
        values = self.source(points.x[:, None] + step * np.eye(3, 2))
        return points, (values[:, :2] - values[:, 2:]) / step

    def _front(self, patch):
        points, gradients = self._gradients(patch)
        if np.abs(gradients).max() < STEEP * self.steepest:
            return None
        weights = points.weights * np.square(gradients).sum(axis=1)
        along, across = np.linalg.eigh(gradients.T * points.weights @ gradients)[1].T
        centre = np.average(points.x, 0, weights)
        t, s = (points.x - centre) @ along, (points.x - centre) @ across
        # The gradients give its slope, also where the patch holds only one flank of it.
        by_t, by_s = (gradients * np.sqrt(points.weights)[:, None] @ axis for axis in (along, across))
        slope, bend = np.linalg.lstsq(np.column_stack([by_s, 2 * t * by_s]), -by_t)[0]
        height = np.average(s - slope * t - bend * t**2, weights=weights)
        parabola = np.polynomial.Polynomial([height, slope, bend])
        width = WIDTH * np.sqrt(points.weights @ self.source(points.x) ** 2 / weights.sum())
        reach = (patch.outline - centre) @ along
        front = Front(centre, along, across, parabola, (reach.min(), reach.max()), width)
        return front if patch.frame.size / 2 > NARROW * width else None

    def cut(self, patch):
        if (front := self.front(patch)) is None or front.sag <= MOST_SAG:
            return None
        normals = cut_normals(patch)
        return patch.frame.centre, normals[np.ptp(patch.outline @ normals.T, axis=0).round(9).argmax()]

    def space(self, given):
        if (front := self.front(given.patch)) is None:
            return given
        self.by_frame[given.patch.frame] = front
        count, step = (TANGENTS + TANGENTS_FOR_SAG * np.sqrt(front.sag)) * given.resolution, SPACING / given.resolution
        feet, normals = front.tangents(round(count))
        heights = np.einsum("jnd,jd->jn", given.patch.outline - feet[:, None], normals)
        levels = step * np.arange(-40, 41)
        offsets, widths = front.width * np.sinh(levels), OVERLAP * step * front.width * np.cosh(levels)
        is_needed = (offsets + widths > heights.min(axis=1)[:, None]) & (
            offsets - widths < heights.max(axis=1)[:, None]
        )
        j, k = np.nonzero(is_needed & (widths < given.patch.frame.size / 3))
        slopes = normals[j] / widths[k, None]
        biases = -(slopes * feet[j]).sum(axis=1) - offsets[k] / widths[k]
        return EnrichedSpace.of(given, SharpRidges(slopes, biases, ACTIVATIONS["tanh"].derivatives))

    def collocator(self, pieces, frames, corners):
        fronts = [self.by_frame[frame] for frame in frames if frame in self.by_frame]
        return FrontCollocator(pieces, fronts[0]) if fronts else super().collocator(pieces, frames, corners)


class FrontCollocator:
    """Gauss points on segments or on a convex polygon, as dense toward the front as the ridges are."""

    def __init__(self, pieces, front):
        self._pieces, self._front = pieces, front

    def __call__(self, across, to_validate=False):
        pieces, front, count = self._pieces, self._front, DENSITY * max(across)
        if pieces.normals is not None:
            sides = self._on_segments(*pieces.simplices.swapaxes(0, 1), round(1.3 * count) + to_validate)
            return replace(sides, normals=pieces.normals.repeat(len(sides) // len(pieces), axis=0))
        # On chords across the front, through each triangle.
        edges = pieces.simplices[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2, 2) - front.centre
        (t0, t1), (s0, s1) = (edges @ front.along).T, (edges @ front.across).T
        nodes, weights = leggauss(round(count * np.sqrt(2 / CHORD_SHAPE)) + to_validate)
        t = np.mean(front.span) + np.ptp(front.span) / 2 * nodes[:, None]
        shares = (t - t0) / np.where(t0 == t1, 1e-300, t1 - t0)
        heights = np.where((shares >= 0) & (shares <= 1), s0 + shares.clip(0, 1) * (s1 - s0), np.nan)
        ends = [
            front.centre + t * front.along + np.outer(f(heights, axis=1), front.across) for f in (np.nanmin, np.nanmax)
        ]
        chords = self._on_segments(*ends, round(count * np.sqrt(2 * CHORD_SHAPE)) + to_validate)
        return replace(chords, weights=chords.weights * weights.repeat(len(chords) // len(t)) * np.ptp(front.span) / 2)

    def _on_segments(self, starts, ends, count):
        low, high = (self._front.heights(x)[:, None] for x in (starts, ends))
        high += 1e-6 * (np.abs(high - low) < 1e-6)
        nodes, weights = leggauss(count)
        extent = np.arcsinh(high) - np.arcsinh(low)
        levels = np.arcsinh(low) + extent * (nodes + 1) / 2
        x = starts[:, None] + ((np.sinh(levels) - low) / (high - low))[:, :, None] * (ends - starts)[:, None]
        weights = weights / 2 * np.cosh(levels) * extent / (high - low) * np.linalg.norm(ends - starts, axis=1)[:, None]
        return Points(x.reshape(-1, 2), 0 * x.reshape(-1, 2), weights.ravel())
