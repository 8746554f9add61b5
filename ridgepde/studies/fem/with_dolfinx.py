"""Assembly by dolfinx. Coefficients enter as functions, so one compiled form serves many problems."""

from math import prod
from typing import Any

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI
from scipy.sparse import csr_array

from ridgepde.arrays import Floats
from ridgepde.studies.fem.grid import Grid
from ridgepde.studies.fem.reference import CELL_TYPES
from ridgepde.studies.fem.terms import Terms

ORDERS = {2: (1, 2, 3, 4), 3: (1, 2, 3)}


class Dolfinx:
    def __init__(self, grid: Grid, order: int, components: int) -> None:
        self._cell = CELL_TYPES[grid.dimension]
        cells, points = (grid.cells, grid.points) if grid.degree == 1 else _numbered_nodes(grid)
        geometry = ufl.Mesh(basix.ufl.element("Lagrange", self._cell, grid.degree, shape=(grid.dimension,)))
        self._mesh = mesh.create_mesh(MPI.COMM_SELF, cells=cells.astype(np.int64), x=points, e=geometry)
        self._ours = np.asarray(self._mesh.topology.original_cell_index)  # our number for each of its cells
        element = basix.ufl.element(
            "Lagrange", self._cell, order, basix.LagrangeVariant.equispaced, shape=(components,)
        )
        self._space = fem.functionspace(self._mesh, element)
        self.cell_nodes = np.empty(self._space.dofmap.list.shape, np.int64)
        self.cell_nodes[self._ours] = self._space.dofmap.list

    def _form(self, terms: Terms) -> Any:
        _, points, count = terms.coefficients.shape
        if points == 1:
            element = basix.ufl.element("DG", self._cell, 0, shape=(count,))
        else:
            element = basix.ufl.quadrature_element(self._cell, (count,), degree=terms.degree)
        coefficients = fem.Function(fem.functionspace(self._mesh, element))
        coefficients.x.array.reshape(-1, count)[coefficients.function_space.dofmap.list] = terms.coefficients[
            self._ours
        ]
        arguments = ufl.TestFunction(self._space), ufl.TrialFunction(self._space)
        integrand = sum(
            coefficients[column]
            * prod(w[i].dx(axis - 1) if axis else w[i] for w, (i, axis) in zip(arguments, factors, strict=False))
            for column, factors in enumerate(terms.factors)
        )
        return fem.form(integrand * ufl.dx(degree=terms.degree))

    def matrix(self, terms: Terms) -> csr_array:
        assembled = fem.assemble_matrix(self._form(terms))
        return csr_array(assembled.to_scipy().tocsr(), copy=True)

    def vector(self, terms: Terms) -> Floats:
        return fem.assemble_vector(self._form(terms)).array.copy()


def _numbered_nodes(grid: Grid) -> tuple[Floats, Floats]:
    """Second-order cells: the vertices keep their numbers, and the edges' nodes follow."""
    ends = grid.cells[:, basix.topology(CELL_TYPES[grid.dimension])[1]].astype(np.int64)
    edges = np.unique(ends[..., 0] * len(grid.points) + ends[..., 1], return_inverse=True)[1]
    cells = np.c_[grid.cells, len(grid.points) + edges]
    points = np.empty((cells.max() + 1, grid.dimension))
    points[cells] = grid.nodes
    return cells, points
