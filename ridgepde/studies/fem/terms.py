"""The coefficients of the weak form ∫ F:∇v − S·v at quadrature points, which a library then assembles."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
from scipy.sparse import csr_array

from ridgepde.arrays import Floats, Ints
from ridgepde.law.conservation import ConservationLaw, Material
from ridgepde.studies.fem.grid import Grid
from ridgepde.studies.fem.reference import quadrature
from ridgepde.symbolic.program import Program

if TYPE_CHECKING:
    from ridgepde.studies.fem.field import Field

# A component of u or v, and which derivative of it: 0 for none, then 1 to d.
Factor = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Terms:
    """The integral of Σ coefficients[..., t] · (a factor of v) · (a factor of u, in a bilinear form)."""

    factors: tuple[tuple[Factor, ...], ...]
    coefficients: Floats  # (m, q, t), with q = 1 if they are constant on each cell
    degree: int  # of the quadrature


class Library(Protocol):
    """Continuous Lagrange elements on a grid. Component i at node n is unknown number n * c + i."""

    cell_nodes: Ints  # (m, b), in the order of `reference_nodes`

    def __init__(self, grid: Grid, order: int, components: int) -> None: ...

    def matrix(self, terms: Terms) -> csr_array: ...

    def vector(self, terms: Terms) -> Floats: ...


def _programs(material: Material) -> dict[tuple[Factor, ...], tuple[int, Program]]:
    """The signed coefficients that are not zero: of the matrix, with two factors, and of the right-hand side."""
    components, dimension = material.flux.constant.shape
    terms: dict[tuple[Factor, ...], tuple[int, Program]] = {}
    for test in np.ndindex(components, dimension + 1):
        i, axis = test
        operator, row, sign = (material.flux, (i, axis - 1), 1) if axis else (material.source, (i,), -1)
        terms[((i, axis),)] = -sign, operator.constant[row]
        for j, along in np.ndindex(components, dimension + 1):
            program = operator.gradient[*row, j, along - 1] if along else operator.value[*row, j]
            terms[(i, axis), (j, along)] = sign, program
    return {factors: term for factors, term in terms.items() if not term[1].is_zero}


def cell_terms(law: ConservationLaw, field: Field, arity: int) -> Terms:
    """The bilinear (arity 2) or linear (1) form of the law, linearised at `field`."""
    grid, order = field.grid, field.order
    tables = [{key: term for key, term in _programs(each).items() if len(key) == arity} for each in law.materials]
    factors = tuple(sorted(set().union(*tables)))
    is_constant = all(program.constant is not None for table in tables for _, program in table.values())
    degree = 2 * order
    if is_constant and grid.degree == 1:  # the lowest degree that is exact
        degree = max((sum(order - (axis > 0) for _, axis in key) for key in factors), default=0)
    points = quadrature(grid.dimension, degree)[0][: 1 if is_constant else None]
    coefficients = np.zeros((len(grid.cells), len(points), len(factors)))
    materials = law.cell_material[grid.parents]
    for index, table in enumerate(tables):
        cells = np.flatnonzero(materials == index)
        if table and len(cells):
            signs, programs = zip(*table.values(), strict=True)
            together = Program(tuple(program.nodes[0] for program in programs), (len(programs),))
            values = np.zeros((len(cells), len(points), len(factors)))
            values[..., [factors.index(key) for key in table]] = field.values(together, cells, points) * signs
            coefficients[cells] = values
    return Terms(factors, coefficients, degree)
