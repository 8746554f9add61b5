"""Lagrange functions and quadrature on the reference simplex, from Basix."""

from functools import cache
from typing import Any

import basix
import numpy as np

from ridgepde.arrays import Floats, Ints

CELL_TYPES = {1: basix.CellType.interval, 2: basix.CellType.triangle, 3: basix.CellType.tetrahedron}


@cache
def _element(dimension: int, order: int) -> Any:
    return basix.create_element(basix.ElementFamily.P, CELL_TYPES[dimension], order, basix.LagrangeVariant.equispaced)


def reference_nodes(dimension: int, order: int) -> Floats:
    """The nodes (b, d), vertices first."""
    return _element(dimension, order).points


def tabulated(order: int, points: Floats) -> Floats:
    """The basis (1 + d, q, b) at points (q, d): its values, then its derivatives."""
    return _element(points.shape[1], order).tabulate(1, np.ascontiguousarray(points, float))[..., 0]


@cache
def quadrature(dimension: int, degree: int) -> tuple[Floats, Floats]:
    """Points (q, d) and weights (q,)."""
    points, weights = basix.make_quadrature(CELL_TYPES[dimension], degree)
    return np.asarray(points), np.asarray(weights)


def on_side(side: int, points: Floats) -> Floats:
    """Points (q, d − 1) of the reference facet, placed on the side opposite vertex `side`."""
    corners = np.delete(reference_nodes(points.shape[1] + 1, 1), side, axis=0)
    return corners[0] + points @ (corners[1:] - corners[0])


@cache
def side_nodes(dimension: int, order: int) -> Ints:
    """The cell's nodes (d + 1, f) on each side, in the order of the reference facet's own."""
    nodes, own = reference_nodes(dimension, order), reference_nodes(dimension - 1, order)
    return np.array([matching(on_side(side, own), nodes) for side in range(dimension + 1)])


def matching(wanted: Floats, given: Floats) -> Ints:
    """Where in `given` each of the points `wanted` is."""
    return np.linalg.norm(wanted[:, None] - given, axis=2).argmin(axis=1)
