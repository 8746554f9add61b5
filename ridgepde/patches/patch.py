"""A patch as the cells of a mesh within some planes, and the faces where it ends."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.mesh import Mesh
from ridgepde.patches import clipping
from ridgepde.patches.boxes import Box, fitted_box
from ridgepde.patches.curved import bent_nodes
from ridgepde.patches.simplicial.patch import Facets, Frame, map_rows
from ridgepde.quadrature.points import Simplices


@dataclass(eq=False, repr=False)
class CutPatch:
    """A connected part of one subdomain. It is cut while its cells are straight, and bent with them."""

    mesh: Mesh
    subdomain: int
    origin: int  # the subdomain that it was cut from
    planes: Floats  # (k, d + 2), as in `clipping`
    members: Ints  # its cells; none once it is convex and straight: the planes alone then bound it
    faces: list[CutFace] = field(default_factory=list)
    # The singular edges that it touches, and their parts (n, 2, d) that lie on it.
    edges: Ints = field(default_factory=lambda: np.zeros(0, int))
    segments: Floats = field(default_factory=lambda: np.zeros((0, 2, 2)))

    @property
    def is_convex(self) -> bool:
        return not len(self.members)

    def sides(self) -> list[tuple[CutFace, int]]:
        """Its faces, with the side that it is on. Both sides of an inner wall may be its own."""
        return [(face, side) for face in self.faces for side, patch in enumerate(face.sides) if patch is self]

    @cached_property
    def rim(self) -> Facets:
        """Its whole boundary, with outward normals."""
        return Facets.joined([face.facets.flipped() if side else face.facets for face, side in self.sides()])

    @cached_property
    def rim_areas(self) -> Floats:
        return clipping.areas_of(self.rim.vertices)

    @cached_property
    def is_curved(self) -> bool:
        return self.mesh.geometry_map is not None and bool((map_rows(self.mesh, self.members) >= 0).any())

    @cached_property
    def vertices(self) -> Floats:
        """Those (n, d) of its rim, while straight."""
        return self.rim.vertices.reshape(-1, self.mesh.dimension)

    @cached_property
    def nodes(self) -> Floats:
        """(facets, nodes, d): the points that give each facet of its rim its true shape."""
        return bent_nodes(Simplices.of_facets(self.mesh, self.rim)) if self.is_curved else self.rim.vertices

    @property
    def outline(self) -> Floats:
        """Points (n, d) whose hull is nearly its own."""
        return self.nodes.reshape(-1, self.mesh.dimension)

    @cached_property
    def volume(self) -> float:
        """While straight."""
        heights = ((self.rim.vertices[:, 0] - self.vertices[0]) * self.rim.normals).sum(axis=1)
        return float(self.rim_areas @ heights) / self.mesh.dimension

    @cached_property
    def box(self) -> Box:
        return fitted_box(self.outline, self.rim.normals, self.rim_areas)

    @cached_property
    def frame(self) -> Frame:
        """In which its box fits the unit ball."""
        return Frame(self.box.centre, self.box.matrix / np.sqrt(self.mesh.dimension))

    @cached_property
    def interior(self) -> Simplices:
        mesh, dimension = self.mesh, self.mesh.dimension
        if self.is_convex:
            simplices = clipping.cone(self.rim.vertices, mesh.rounding)
            return Simplices(mesh, simplices, np.full(len(simplices), -1))
        room, count = 0, len(self.members) + 4 * len(self.rim)
        while count > room:
            room = count
            simplices, owners = np.empty((room, dimension + 1, dimension)), np.empty(room, np.int64)
            count = clipping.fill(mesh.points, mesh.cells, self.members, self.planes, mesh.rounding, simplices, owners)
        return Simplices(mesh, simplices[:count].copy(), owners[:count].copy())

    @property
    def simplices(self) -> Floats:
        return self.interior.simplices

    @property
    def cells(self) -> Ints:
        """The cell that bends each of its simplices, or -1."""
        return self.interior.cells


@dataclass(frozen=True, eq=False, repr=False)
class CutFace:
    """Where two patches meet, or one meets a condition. Its facets have the same tags, and leave the first side."""

    sides: tuple[CutPatch, ...]
    label: int  # the condition of a one-sided face, or the transmission of a two-sided one (-1: continuity)
    is_wall: bool  # it lies on facets of the mesh at which patches had to end, and not on a cut
    facets: Facets
    # Between periodic sides: what carries its points to the second side, and the wall of each side that it lies on.
    shift: Floats | None = None
    walls: tuple[CutFace, ...] = ()

    @cached_property
    def areas(self) -> Floats:
        return clipping.areas_of(self.facets.vertices)

    @cached_property
    def reference_areas(self) -> list[float]:
        """As the box of each side sees it."""
        return [clipping.mapped_area(self.areas, self.facets.normals, side.box.edges) for side in self.sides]

    @cached_property
    def is_curved(self) -> bool:
        mesh = self.sides[0].mesh
        return mesh.geometry_map is not None and bool((map_rows(mesh, self.facets.cells[:, 0]) >= 0).any())

    @cached_property
    def nodes(self) -> Floats:
        """(facets, nodes, d): the points that give each facet its true shape."""
        return bent_nodes(self.pieces) if self.is_curved else self.facets.vertices

    @cached_property
    def normal(self) -> Floats:
        """That of its largest facet."""
        return self.facets.normals[self.areas.argmax()]

    @cached_property
    def is_flat(self) -> bool:
        slack = 1e-10 * min(side.box.radius for side in self.sides) + self.sides[0].mesh.rounding
        return clipping.lies_in_plane(self.nodes, self.facets.normals, self.normal, slack)

    @cached_property
    def pieces(self) -> Simplices:
        pieces = Simplices.of_facets(self.sides[0].mesh, self.facets)
        pieces.__dict__["sizes"] = self.areas
        return pieces
