"""A Gmsh mesh of simplices as arrays, with the map of its straight or quadratic cells. Shares nothing with ridgepde."""

from dataclasses import dataclass

import meshio
import numpy as np

DIMENSIONS = {"line": 1, "triangle": 2, "tetra": 3}
MIDDLES = {1: [(0, 1)], 2: [(0, 1), (1, 2), (2, 0)], 3: [(0, 1), (1, 2), (2, 0), (0, 3), (1, 3), (2, 3)]}  # VTK's order


@dataclass
class Cells:
    points: np.ndarray
    nodes: np.ndarray  # of each cell: its vertices, then any middles of edges
    regions: np.ndarray  # the name of each cell's
    facets: np.ndarray  # vertices only
    tags: np.ndarray

    @classmethod
    def read(cls, path):
        mesh, blocks = meshio.gmsh.read(path), {}
        names = {(dimension, number): name for name, (number, dimension) in mesh.field_data.items()}
        for block, numbers in zip(mesh.cells, mesh.cell_data["gmsh:physical"], strict=True):
            dimension = DIMENSIONS[block.type.rstrip("0123456789")]
            blocks.setdefault(dimension, []).append((block.data, [names[dimension, numbers[0]]] * len(numbers)))
        d = max(blocks)
        (nodes, regions), (facets, tags) = (map(np.concatenate, zip(*blocks[k], strict=True)) for k in (d, d - 1))
        return cls(mesh.points[:, :d], nodes.astype(np.int64), regions, facets[:, :d].astype(np.int64), tags)

    @property
    def dimension(self):
        return self.points.shape[1]

    @property
    def vertices(self):
        return self.nodes[:, : self.dimension + 1]

    @property
    def is_curved(self):
        return self.nodes.shape[1] > self.dimension + 1

    def straight(self, cells, barycentric):
        return np.einsum("nk,nkd->nd", barycentric, self.points[self.vertices[cells]])

    def barycentric(self, cells, straight):
        corners = self.points[self.vertices[cells]]
        spans = (corners[:, 1:] - corners[:, :1]).transpose(0, 2, 1)
        rest = np.linalg.solve(spans, (straight - corners[:, 0])[..., None])[..., 0]
        return np.c_[1 - rest.sum(axis=1), rest]

    def bend(self, cells, barycentric):
        """How far the true point lies from that of the straight cell."""
        if not self.is_curved:
            return np.zeros((len(barycentric), self.dimension))
        a, b = np.transpose(MIDDLES[self.dimension])
        nodes = self.points[self.nodes[cells]]
        bulges = nodes[:, self.dimension + 1 :] - (nodes[:, a] + nodes[:, b]) / 2
        return np.einsum("nk,nkd->nd", 4 * barycentric[:, a] * barycentric[:, b], bulges)

    def mapped(self, cells, barycentric):
        return self.straight(cells, barycentric) + self.bend(cells, barycentric)

    def jacobians(self, cells, barycentric):
        """(n, d, d), by central differences, which are exact for a quadratic."""
        steps = np.c_[-np.ones(self.dimension), np.eye(self.dimension)] / 2
        return np.stack([self.mapped(cells, barycentric + s) - self.mapped(cells, barycentric - s) for s in steps], 2)

    def unbent(self, point):
        """The point of the straight cells that maps to `point`, by Newton's method in the nearest cells."""
        cells = np.argsort(np.linalg.norm(self.points[self.vertices].mean(axis=1) - point, axis=1))[:200]
        at = np.full((len(cells), self.dimension + 1), 1 / (self.dimension + 1))
        for _ in range(12):
            step = (np.linalg.pinv(self.jacobians(cells, at)) @ (point - self.mapped(cells, at))[..., None])[..., 0]
            at = np.maximum(at + np.c_[-step.sum(axis=1), step], 1e-9)
            at /= at.sum(axis=1, keepdims=True)
        misses = np.linalg.norm(self.mapped(cells, at) - point, axis=1)
        if misses.min() > 1e-7 * np.ptp(self.points, axis=0).max():
            raise ValueError(f"{point} is outside the mesh")
        return self.straight(cells, at)[misses.argmin()]

    def samples(self, count):
        """Cells, barycentric coordinates and weights of a stratified random rule."""
        rng, everything = np.random.default_rng(0), np.arange(len(self.nodes))
        centres = np.full(self.vertices.shape, 1 / (self.dimension + 1))
        volumes = abs(np.linalg.det(self.jacobians(everything, centres)))
        shares = 0.7 * volumes / volumes.sum() + 0.3 / len(volumes)  # small cells are where errors gather
        cells = np.searchsorted(np.cumsum(shares), (np.arange(count) + 0.5) / count)
        at = rng.dirichlet(np.ones(self.dimension + 1), count)
        weights = abs(np.linalg.det(self.jacobians(cells, at))) / shares[cells]
        return cells, at, weights / weights.sum()
