"""A function given patch by patch, with as much of the geometry as its users need."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.discretisation.corners import Corner
from ridgepde.discretisation.spaces import LocalFunction
from ridgepde.geometry.domain import Domain
from ridgepde.geometry.locate import Locator
from ridgepde.geometry.mesh import Mesh
from ridgepde.geometry.patches import Face, Facets, Patch, bend_rows
from ridgepde.geometry.placing import quadrature
from ridgepde.geometry.points import Pieces, Points
from ridgepde.symbolic.program import Program

if TYPE_CHECKING:
    from ridgepde.discretisation.assembler import Approximation
    from ridgepde.discretisation.zones import Zoning
    from ridgepde.symbolic.law import ConservationLaw

# What a facet of a piece is: under a condition, between materials, between patches, or tagged and inside the patch.
CONDITION, INTERFACE, SEAM, INSIDE = range(4)


@dataclass(frozen=True, eq=False)
class Piece:
    mesh: Mesh  # the domain's, in which all cells and facets here are numbered
    material: int
    simplices: Floats  # (n, d + 1, d), straight-sided
    cells: Ints  # (n,): that bend them, or -1
    facets: Facets  # with normals that leave the patch
    roles: Ints  # of each facet
    function: LocalFunction
    degree: int
    corners: tuple[Corner, ...]  # toward which rules are graded
    outputs: Mapping[str, Program]
    fluxes: Floats | None = None  # (facets, c): the numerical flux through each facet, if the formulation has one
    # (n, 2, d): edges at which the gradient is unbounded unless it is uniform, and which no corner function follows
    edges: Floats | None = None

    @property
    def interior(self) -> Pieces:
        return Pieces(self.mesh, self.simplices, self.cells)

    def rule(self, pieces: Pieces, extra_degree: int = 0) -> Points:
        return quadrature(pieces, [(self.function.space.frame, self.degree + extra_degree)], self.corners)

    def evaluate(self, program: Program, points: Points) -> Floats:
        state = self.function.jet(points, max(program.state_order, 0))
        return program(points.x, points.normals, state)


@dataclass(frozen=True, eq=False)
class Piecewise:
    domain: Domain
    shape: tuple[int, ...]
    cell_material: Ints
    pieces: Sequence[Piece]

    @cached_property
    def owners(self) -> Ints:
        """The piece of each of the locator's simplices."""
        return np.repeat(np.arange(len(self.pieces)), [len(piece.cells) for piece in self.pieces])

    @cached_property
    def locator(self) -> Locator:
        mesh = self.domain.mesh
        rows = bend_rows(mesh, np.concatenate([piece.cells for piece in self.pieces]))
        return Locator(np.concatenate([piece.simplices for piece in self.pieces]), rows, mesh.bend, mesh.rounding)


def pieces_of(law: ConservationLaw, zoning: Zoning, approximation: Approximation) -> Piecewise:
    def in_domain(numbers: Ints, parents: Ints) -> Ints:
        return np.where(numbers < 0, -1, parents[numbers])

    def role(face: Face) -> int:
        if len(face.sides) == 1:
            return CONDITION
        return INTERFACE if face.label >= 0 or face.sides[0].zone != face.sides[1].zone else SEAM

    def facets_of(patch: Patch, faces: Sequence[Face]) -> tuple[Facets, Ints]:
        parts = [face.facets if face.sides[0] is patch else face.facets.flipped() for face in faces]
        parts.append(patch.links[zoning.walls.kinds[patch.links.numbers] > 0])
        facets = Facets.joined(parts)
        cells, numbers = in_domain(facets.cells, zoning.cell_parents), in_domain(facets.numbers, zoning.facet_parents)
        roles = np.repeat([*map(role, faces), INSIDE], [len(part) for part in parts])
        return Facets(facets.vertices, facets.normals, cells, numbers), roles

    pieces = [
        Piece(
            law.domain.mesh,
            int(zoning.zone_origins[element.patch.zone]),
            element.patch.simplices,
            in_domain(element.patch.cells, zoning.cell_parents),
            *facets_of(element.patch, faces),
            function,
            element.degree,
            element.surroundings.graded,
            dict(element.material.outputs),
        )
        for element, function, faces in zip(
            approximation.elements, approximation.functions, approximation.faces, strict=True
        )
    ]
    return Piecewise(law.domain, law.shape, law.cell_material, pieces)
