"""Sharp ridges exp(ω·x − b) in boundary layers, for constant coefficients on a parallelogram.

Across a wall, ω has a root of the operator's symbol, or the rate at which the source decays. A ridge is constant along
its crest, so a fan of them, each tilted a little, must follow the layer's variation along the wall.
"""

from dataclasses import dataclass, fields
from itertools import combinations, pairwise, product

import numpy as np
from numpy.polynomial.chebyshev import chebpts1
from numpy.polynomial.legendre import leggauss

from ridgepde.formulations.least_squares.space import CollocationSpace
from ridgepde.quadrature.points import Points
from sharp.planning import EnrichedSpace, Planner, SharpRidges

# A layer reaches this many of its widths from the wall, and a patch that is less than THICK widths deep resolves it.
REACH, THICK = 25.0, 6.0
# Rules are split at these depths, in widths, and have so many points between two of them.
DEPTHS, POINTS = np.array([1.5, 4.5, 10.0, 20.0]), 5
# For each step in resolution: the tilts of a fan, and the most that one changes the exponent over half the wall.
TILTS, TILT = 2.2, 0.7
# The rates that follow a source's layer differ by this share.
SPREAD = 0.15
# The control cuts at these depths, in widths.
CUTS = (20.0, 5.0)


@dataclass(frozen=True, eq=False)
class Layer:
    normal: np.ndarray
    offset: float
    root: float
    source_rate: float | None

    @property
    def rate(self):
        return min(self.root, self.source_rate or np.inf)

    def depths(self, x):
        """In its widths."""
        return (self.offset - x @ self.normal) * self.rate


def exponentials(arguments, order):
    return (order + 1) * [np.exp(np.maximum(arguments, -150))]


class LayerPlanner(Planner):
    def __init__(self, task, patches, corners):
        super().__init__(task, patches, corners)
        _, reaction, velocity, hessian = (program.constant for program in self.material.residual.programs)
        self.diffusion, self.velocity, self.reaction = -hessian[0, 0, 0, 0], velocity[0, 0], reaction[0, 0]
        walls = patches[0].boundary()
        self.layers = [
            Layer(normal, ends[0] @ normal, root, self._source_rate(ends, normal, root))
            for ends, normal in zip(walls.vertices, walls.normals, strict=True)
            if (root := float(self._roots(normal, 0.0))) * patches[0].frame.size > THICK
        ]

    def _roots(self, normal, tilts):
        """The larger λ for which exp((λn + τt)·x) solves the equation without its source."""
        outflow, along = self.velocity @ normal, self.velocity @ tangent(normal)
        rest = self.reaction + along * tilts - self.diffusion * tilts**2
        return (outflow + np.sqrt(np.maximum(outflow**2 + 4 * self.diffusion * rest, 0))) / (2 * self.diffusion)

    def _source_rate(self, ends, normal, root):
        """From fourth differences inward from the wall, in which only a layer is left. None if there is none."""
        feet = ends[0] + np.linspace(0.2, 0.8, 9)[:, None] * (ends[1] - ends[0])
        values = self.source(feet[:, None] - np.arange(6)[:, None] / root * normal)
        outer, inner = np.diff(values, 4).T
        if np.abs(outer).max() < 1e-6 * np.abs(values).max():
            return None
        return -root * float(np.log(np.clip(outer @ inner / (outer @ outer), 0.1, 0.9)))

    def within(self, vertices):
        """The layers that these (n, 2) reach into and out of."""
        return [each for each in self.layers if (d := each.depths(vertices)).min() < REACH and np.ptp(d) > THICK]

    def space(self, given):
        outline, resolution = given.patch.outline, given.resolution
        if not (layers := self.within(outline)):
            return given
        fans, across = [], []
        for layer in layers:
            along = tangent(layer.normal)
            tilts = chebpts1(round(TILTS * resolution)) * TILT * resolution / (np.ptp(outline @ along) / 2)
            fans.append(np.outer(self._roots(layer.normal, tilts), layer.normal) + np.outer(tilts, along))
            rates = [layer.root]
            if layer.source_rate:
                # Each further rate gains the ratio of the layer's width to the patch's.
                count = round(1 + resolution / np.log10(np.ptp(layer.depths(outline))))
                rates += list(layer.source_rate * (1 + SPREAD * np.sqrt(count) * chebpts1(count)))
                fans += [rate * layer.normal + np.outer(tilts, along) for rate in rates[1:]]
            across.append(np.outer(rates, layer.normal))
        fans += [(first[:, None] + second).reshape(-1, 2) for first, second in combinations(across, 2)]
        slopes = np.concatenate(fans)
        return EnrichedSpace.of(given, SharpRidges(slopes, -(slopes @ outline.T).max(axis=1), exponentials))

    def collocator(self, pieces, frames, corners):
        layers = self.within(pieces.simplices.reshape(-1, 2))
        return GradedCollocator(pieces, frames, layers) if layers else super().collocator(pieces, frames, corners)


class GradedSpace(CollocationSpace):
    follows_data = True


class GradingPlanner(LayerPlanner):
    """The control: the same knowledge of the layers goes into thin patches, which keep their own functions."""

    def space(self, given):
        return GradedSpace(*(getattr(given, field.name) for field in fields(given)))

    collocator = Planner.collocator

    def cut(self, patch):
        for layer, depth in product(self.layers, CUTS):
            if (depths := layer.depths(patch.outline)).min() < 0.9 * depth and depths.max() > 2 * depth:
                return (layer.offset - depth / layer.rate) * layer.normal, layer.normal
        return None


def tangent(normal):
    return np.array([-normal[1], normal[0]])


class GradedCollocator:
    """Gauss points on segments or on a parallelogram, which crowd into the layers."""

    def __init__(self, pieces, frames, layers):
        self._pieces, self._frames, self._layers = pieces, frames, layers

    def __call__(self, across, to_validate=False):
        pieces, count = self._pieces, int(max(across)) + 1 + to_validate
        if pieces.normals is not None:
            sides = zip(pieces.simplices[:, 0], pieces.edges[:, 0], pieces.normals, strict=True)
            return Points.joined([self._on_side(*side, count, to_validate) for side in sides])
        vertices = pieces.simplices.reshape(-1, 2)
        arms = vertices - vertices[0]
        diagonal = 2 * (self._frames[0].centre - vertices[0])
        first = arms[np.abs(arms @ tangent(diagonal)).argmax()]
        edges = np.array([first, diagonal - first])
        (s, a), (t, b) = (self._rule(vertices[0], edge, count, to_validate) for edge in edges)
        x = vertices[0] + (s[:, None, None] * edges[0] + t[:, None] * edges[1]).reshape(-1, 2)
        return Points(x, 0 * x, np.outer(a, b).ravel() * pieces.sizes.sum())

    def _on_side(self, start, edge, normal, count, to_validate):
        shares, weights = self._rule(start, edge, count, to_validate)
        x = start + np.outer(shares, edge)
        return Points(x, 0 * x, weights * np.linalg.norm(edge), np.tile(normal, (len(x), 1)))

    def _rule(self, start, edge, count, to_validate):
        """On [0, 1]."""
        ends = [layer.depths(np.array([start, start + edge])) for layer in self._layers]
        breaks = np.concatenate([[0, 1], *((DEPTHS - a) / (b - a) for a, b in ends if abs(b - a) > THICK)])
        nodes, weights = [], []
        for low, high in pairwise(np.unique(breaks.clip(0, 1))):
            x, w = leggauss(max(POINTS + to_validate, round(count * (high - low) ** 0.5)))
            nodes.append(low + (high - low) * (x + 1) / 2)
            weights.append((high - low) * w / 2)
        return np.concatenate(nodes), np.concatenate(weights)
