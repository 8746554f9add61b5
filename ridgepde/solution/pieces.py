"""A function given patch by patch, with as much of the geometry as its users need."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.domain import Domain
from ridgepde.mesh.locate import Locator
from ridgepde.mesh.mesh import Mesh
from ridgepde.patches.simplicial.patch import Facets, map_rows
from ridgepde.quadrature.placing import quadrature
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.spaces.corners.corner import Corner
from ridgepde.spaces.local import LocalFunction
from ridgepde.symbolic.fields import Field, joined, shown_rows
from ridgepde.symbolic.program import Program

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
    def interior(self) -> Simplices:
        return Simplices(self.mesh, self.simplices, self.cells)

    def rule(self, pieces: Simplices, extra_degree: int = 0) -> Points:
        corners = self._all_corners if pieces.simplices.shape[1] == 2 else self.corners
        return quadrature(pieces, [(self.function.space.frame, self.degree)], corners, extra_degree)

    @cached_property
    def _all_corners(self) -> tuple[Corner, ...]:
        """Along a line, grading is cheap, and the gradient at the weakest corner still goes as r log r."""
        origins = [functions.origin for functions in self.function.space.corners]
        weak = [x for x in origins if all(corner.distances(x) > 10 * self.mesh.rounding for corner in self.corners)]
        return *self.corners, *(Corner(np.array([x, x]), np.ones(1)) for x in weak)

    def measure(self, points: Points) -> Floats:
        """The factor (n,) in integrals: 1, or in a body of revolution the circumference."""
        return self.outputs["measure"](points.x) if "measure" in self.outputs else np.ones(len(points))

    def evaluate(self, program: Program, points: Points) -> Floats:
        state = self.function.jet(points, max(program.state_order, 0))
        return program(points.x, points.normals, state)


@dataclass(frozen=True, eq=False)
class Piecewise:
    domain: Domain
    shape: tuple[int, ...]
    cell_material: Ints
    pieces: Sequence[Piece]
    complex_shape: tuple[int, ...] | None = None  # if its components are the real and imaginary parts of that, in turn
    fields: tuple[Field, ...] = ()  # none in the first format of files

    @property
    def components(self) -> int:
        return len(self.pieces[0].function.coefficients)

    @property
    def rows(self) -> slice:
        """The components that are of its `shape`. Any others are auxiliary fields."""
        return shown_rows(self.fields) if self.fields else slice(0, self.components)

    def presented(self, values: Floats) -> Floats:
        """Values (n, c, ...) of its components, in the shape and the numbers that users know it by."""
        values = values[:, self.rows]
        if self.complex_shape is None:
            return values.reshape(len(values), *self.shape, *values.shape[2:])
        return joined(values, 1).reshape(len(values), *self.complex_shape, *values.shape[2:])

    @cached_property
    def owners(self) -> Ints:
        """The piece of each of the locator's simplices."""
        return np.repeat(np.arange(len(self.pieces)), [len(piece.cells) for piece in self.pieces])

    @cached_property
    def locator(self) -> Locator:
        mesh = self.domain.mesh
        rows = map_rows(mesh, np.concatenate([piece.cells for piece in self.pieces]))
        return Locator(
            np.concatenate([piece.simplices for piece in self.pieces]), rows, mesh.geometry_map, mesh.rounding
        )
