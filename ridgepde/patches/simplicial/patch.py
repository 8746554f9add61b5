"""Patches, and the faces where they meet one another or the boundary."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import prod

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask, fingerprint
from ridgepde.mesh.mesh import Mesh
from ridgepde.mesh.simplices import measures, outward_normals, vertex_pairs

# Up to this ratio of its axes, a patch's width is known nearly as well as its length, so its edges tell its shape.
STOUT = 3.0
# Up to so many nodes, squaring a graph's matrix takes less time than SciPy's checks of its arguments.
FEW_NODES = 48


@dataclass(frozen=True, eq=False)
class Facets:
    """Pieces of mesh facets, or of cuts through cells, while straight-sided."""

    vertices: Floats  # (n, d, d)
    normals: Floats  # (n, d), leaving the first cell
    cells: Ints  # (n, 2); -1 outside the domain, and on a cut through a convex patch
    numbers: Ints  # (n,): the mesh facet, or one with the same tags; -1 on a cut

    @classmethod
    def of(cls, mesh: Mesh, numbers: Ints) -> Facets:
        vertices, cells = mesh.points[mesh.facets[numbers]], mesh.facet_cells[numbers]
        opposite = mesh.cells[cells[:, 0]].sum(axis=1) - mesh.facets[numbers].sum(axis=1)
        return cls(vertices, outward_normals(vertices, mesh.points[opposite]), cells, numbers)

    @classmethod
    def joined(cls, parts: Sequence[Facets]) -> Facets:
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__dataclass_fields__))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: Ints | Mask | slice) -> Facets:
        return Facets(self.vertices[which], self.normals[which], self.cells[which], self.numbers[which])

    def flipped(self, which: Mask | bool = True) -> Facets:
        if which is True:
            return Facets(self.vertices, -self.normals, self.cells[:, ::-1], self.numbers)
        column = np.reshape(which, (-1, 1))
        normals, cells = (
            np.where(column, -self.normals, self.normals),
            np.where(column, self.cells[:, ::-1], self.cells),
        )
        return Facets(self.vertices, normals, cells, self.numbers)


@dataclass(frozen=True, eq=False)
class Frame:
    """Coordinates y = matrix @ (x − centre), in which a patch fits the unit ball."""

    centre: Floats
    matrix: Floats

    @classmethod
    def of_ellipsoid(cls, centre: Floats, axes: Floats, radii: Floats) -> Frame:
        """With orthonormal rows `axes`, and `radii` along them."""
        frame = cls(centre, axes.T / radii @ axes)
        frame.__dict__.update(radii=radii.tolist(), inverse=axes.T * radii @ axes)
        return frame

    def centred(self, centre: Floats) -> Frame:
        frame = Frame(centre, self.matrix)
        frame.__dict__.update(self.__dict__, centre=centre)
        return frame

    def __call__(self, x: Floats) -> Floats:
        return (x - self.centre) @ self.matrix.T

    @cached_property
    def inverse(self) -> Floats:
        return np.linalg.inv(self.matrix)

    @cached_property
    def radii(self) -> list[float]:
        return (1 / np.linalg.svdvals(self.matrix)).tolist()

    @cached_property
    def size(self) -> float:
        """The diameter of the ball with the ellipsoid's volume."""
        return 2 * prod(self.radii) ** (1 / len(self.centre))

    @cached_property
    def width(self) -> float:
        """The ellipsoid's least diameter."""
        return 2 * min(self.radii)

    @cached_property
    def shape(self) -> Hashable:
        """Equal for frames that differ only by a shift, along their thinnest and their longest axes alike."""
        return fingerprint(self.matrix, self.inverse)

    def chords(self, directions: Floats) -> Floats:
        """The ellipsoid's diameters (n,) along unit `directions` (n, d)."""
        return 2 / np.sqrt(((directions @ self.matrix.T) ** 2).sum(axis=1))


@dataclass(eq=False, repr=False)
class Patch:
    """A connected part of one subdomain. Its share of each mesh cell is convex."""

    mesh: Mesh
    number: int  # in order of creation, the same on every MPI rank
    origin: int  # the number of the connected part of a subdomain that it was cut from
    subdomain: int
    simplices: Floats  # (n, d + 1, d), straight-sided
    cells: Ints  # (n,); all -1 once the patch is convex and straight, and has left the mesh's cells behind
    links: Facets  # facets inside it; a convex patch keeps only the tagged ones
    frames: dict[Hashable, tuple[Floats, Frame]]  # of the whole partition, by shape: a first vertex and its frame
    faces: list[Face] = field(default_factory=list)

    @property
    def is_convex(self) -> bool:
        return bool(self.cells[0] < 0)

    @cached_property
    def volume(self) -> float:
        return float(measures(self.simplices).sum())

    @cached_property
    def outline(self) -> Floats:
        """Points (n, d) whose hull is nearly the patch's, bent where it is curved."""
        dimension = self.mesh.dimension
        if self.is_convex or not self.faces:
            return self.simplices.reshape(-1, dimension)
        rim = self.boundary()
        points = rim.vertices.reshape(-1, dimension)
        if self.mesh.geometry_map is None:
            return points
        first, second = vertex_pairs(dimension)
        points = np.concatenate([rim.vertices, (rim.vertices[:, first] + rim.vertices[:, second]) / 2], axis=1)
        return bent(self.mesh, np.repeat(rim.cells[:, 0], points.shape[1]), points.reshape(-1, dimension))

    @cached_property
    def frame(self) -> Frame:
        """By the inertia ellipsoid, so that size, units and stretching drop out."""
        if not self.is_convex:
            return self._inertia_frame()
        if (known := self.frames.get(self._edges)) is not None:
            return known[1].centred(self.simplices[0, 0] + (known[1].centre - known[0]))
        frame = self._inertia_frame()
        if max(frame.radii) < STOUT * min(frame.radii):
            self.frames[self._edges] = self.simplices[0, 0], frame
        return frame

    @cached_property
    def shape(self) -> Hashable:
        """Equal for convex patches that differ only by a shift."""
        frame = self.frame
        return self._edges if self._edges in self.frames else (frame.shape, fingerprint(frame(self.simplices)))

    @cached_property
    def _edges(self) -> Hashable:
        return fingerprint(self.simplices - self.simplices[0, 0])

    def _inertia_frame(self) -> Frame:
        weights = measures(self.simplices)
        weights /= weights.sum()
        origin, width = self.simplices[0, 0], self.simplices.shape[1]
        local = self.simplices - origin
        mean = weights @ local.sum(axis=1) / width
        local -= mean
        spread = np.concatenate([local, local.sum(axis=1, keepdims=True)], axis=1) * np.sqrt(weights)[:, None, None]
        # Singular values, not eigenvalues of the inertia, whose square would lose a thin layer's width.
        _, lengths, axes = np.linalg.svd(spread.reshape(-1, width - 1), full_matrices=False)
        radius = np.sqrt((((self.outline - origin - mean) @ (axes.T / lengths)) ** 2).sum(axis=1).max())
        return Frame.of_ellipsoid(origin + mean, axes, lengths * radius)

    def make_convex(self, simplices: Floats, links: Facets) -> None:
        """Fill it with these simplices, which have no cells."""
        self.simplices, self.cells, self.links = simplices, np.full(len(simplices), -1), links
        for name in ("outline", "shape", "_edges"):
            self.__dict__.pop(name, None)

    def boundary(self) -> Facets:
        """All its faces, with outward normals."""
        return Facets.joined([face.facets if face.sides[0] is self else face.facets.flipped() for face in self.faces])

    def neighbours(self) -> list[Patch]:
        return [side for face in self.faces for side in face.sides if side is not self]


@dataclass(frozen=True, eq=False)
class Face:
    """Where two patches meet, or one meets a condition. The normals leave the first side."""

    sides: tuple[Patch, ...]
    label: int  # the condition of a one-sided face, or the transmission of a two-sided one (-1: continuity)
    facets: Facets


def map_rows(mesh: Mesh, cells: Ints) -> Ints:
    return np.where(cells < 0, -1, mesh.map_rows[cells])


def bent(mesh: Mesh, cells: Ints, points: Floats) -> Floats:
    """The true positions of straight-sided `points` (n, d) in `cells` (n,)."""
    if mesh.geometry_map is None:
        return points
    rows, points = map_rows(mesh, cells), points.copy()
    points[rows >= 0] += mesh.geometry_map(rows[rows >= 0], points[rows >= 0])[0]
    return points


def groups_of(labels: Ints) -> list[tuple[int, Ints]]:
    """Each distinct label, with the positions that have it."""
    if not len(labels):
        return []
    order = labels.argsort(kind="stable")
    labels = labels[order]
    starts = [0, *((labels[1:] != labels[:-1]).nonzero()[0] + 1).tolist(), len(order)]
    return [(int(labels[start]), order[start:end]) for start, end in pairwise(starts)]


def components(count: int, pairs: Ints) -> Ints:
    """The connected component (count,) of each node of the graph with edges `pairs` (n, 2), in order of appearance."""
    if count <= FEW_NODES:
        reached = np.eye(count)
        reached[pairs[:, 0], pairs[:, 1]] = reached[pairs[:, 1], pairs[:, 0]] = 1
        for _ in range(int(count - 1).bit_length()):
            reached = np.sign(reached @ reached)
        firsts = reached.argmax(axis=0) if count else np.zeros(0, int)
        return np.cumsum(firsts == np.arange(count))[firsts] - 1
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    graph = csr_array((np.ones(len(pairs), bool), (pairs[:, 0], pairs[:, 1])), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(int)
