"""How far a solution is from a reference, as a norm and as a field to draw."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.law.exact import Exact
from ridgepde.plotting.field import SampledField
from ridgepde.studies.fem.field import ElementField
from ridgepde.studies.fem.grid import Grid, halved
from ridgepde.studies.fem.reference import quadrature, reference_nodes

if TYPE_CHECKING:
    from ridgepde.solution import Solution

# Values (k, q, c) at points (k, q, d) that lie inside the mesh's cells (k,).
Sampler = Callable[[Floats, Ints], Floats]

# Two ridge solutions are compared on about this many cells, with a rule of this degree.
SAMPLE_CELLS, SAMPLE_DEGREE = 2000, 8
PICTURE_CELLS = 150_000
# A picture's points move this share of the way into their cell, so that each has one side of an interface.
INSET = 1e-3


def exact_sampler(exact: Exact) -> Sampler:
    def sample(x: Floats, cells: Ints) -> Floats:
        values = np.empty((*x.shape[:2], *exact.values[0].shape))
        for piece, program in enumerate(exact.values):
            rows = exact.cell_piece[cells] == piece
            values[rows] = program(x[rows].reshape(-1, x.shape[2])).reshape(-1, *values.shape[1:])
        return values

    return sample


def solution_sampler(solution: Solution) -> Sampler:
    return lambda x, _: solution(x.reshape(-1, x.shape[2])).reshape(*x.shape[:2], -1)


def _squares(values: Floats, reference: Floats, weights: Floats) -> Floats:
    return np.einsum("skqc,kq->s", np.square([values - reference, reference]), weights)


def _relative(squares: Floats) -> float:
    """A reference that is zero leaves the error absolute."""
    return math.sqrt(squares[0] / (squares[1] or 1))


def field_error(field: ElementField, reference: Sampler) -> float:
    """The relative L² distance."""
    grid, squares = field.grid, np.zeros(2)
    for cells, points, weights in field.rule():
        truth = reference(grid.positions(cells, points), grid.parents[cells])
        squares += _squares(field.state(cells, points)[0], truth, weights)
    return _relative(squares)


def solution_error(solution: Solution, reference: Sampler) -> float:
    """The relative L² distance."""
    mesh = solution.domain.mesh
    wanted = max(SAMPLE_CELLS, 4 * solution.patches)
    grid = Grid.refining(mesh, max(0, round(math.log(wanted / len(mesh.cells), 2**mesh.dimension))))
    points, weights = quadrature(mesh.dimension, SAMPLE_DEGREE if len(grid.cells) < 10 * wanted else 1)
    x, volumes = grid.positions(slice(None), points), np.abs(np.linalg.det(grid.jacobians(slice(None), points)))
    return _relative(
        _squares(solution_sampler(solution)(x, grid.parents), reference(x, grid.parents), volumes * weights)
    )


def difference(field: ElementField, reference: Sampler) -> SampledField:
    """The field less the reference, as "error", on cells subdivided to show what lies between the nodes."""
    grid, dimension = field.grid, field.grid.dimension
    points, pieces = reference_nodes(dimension, 1), np.arange(dimension + 1)[None]
    while (
        len(pieces) < (2 * field.order) ** dimension and len(grid.cells) * len(pieces) * 2**dimension <= PICTURE_CELLS
    ):
        points, pieces, _ = halved(points, pieces, pieces)
    cells, inset = np.arange(len(grid.cells)), points + INSET * (1 / (dimension + 1) - points)
    values = field.state(cells, inset)[0]
    errors = values - reference(grid.positions(cells, inset), grid.parents)
    return SampledField(
        points=grid.positions(cells, points).reshape(-1, dimension),
        cells=(pieces + len(points) * cells[:, None, None]).reshape(-1, dimension + 1),
        point_data={name: each.reshape(-1, *field.law.shape) for name, each in (("u", values), ("error", errors))},
        cell_data={
            "patch": np.repeat(cells, len(pieces)),
            "material": np.repeat(field.law.cell_material[grid.parents], len(pieces)),
        },
    )
