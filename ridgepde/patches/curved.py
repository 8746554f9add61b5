"""Gauss points on many simplices at once, bent with their cells, in a compiled loop."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.compiled import kernel
from ridgepde.mesh.mesh import lattice
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule


def gauss_points(pieces: Simplices, counts: Ints) -> Points:
    """With counts (n,) points along each direction of each simplex."""
    nodes, starts = gauss_rules(pieces.simplices.shape[1] - 1, int(counts.max()))
    return placed(pieces, nodes, np.arange(len(counts)), starts[counts - 1], starts[counts])


def bent_nodes(pieces: Simplices) -> Floats:
    """The true positions (n, nodes, d) of each one's `lattice`, of the degree of the mesh's cells."""
    assert pieces.mesh.geometry_map is not None
    nodes = _lattice_rule(pieces.simplices.shape[1] - 1, pieces.mesh.geometry_map.degree)
    first = np.zeros(len(pieces), np.int64)
    points = placed(replace(pieces, normals=None), nodes, np.arange(len(pieces)), first, first + len(nodes))
    return (points.base + points.offset).reshape(len(pieces), len(nodes), -1)


@cache
def _lattice_rule(dimension: int, degree: int) -> Floats:
    return np.pad(lattice(dimension, degree) / degree, ((0, 0), (1, 0)))


@kernel("f3 f2")
def spans(simplices: Floats, matrix: Floats) -> Floats:
    """The share (n,) of a reference box's width that each simplex spans. Several boxes' matrices may be stacked."""
    shares = np.zeros(len(simplices))
    for k in range(len(simplices)):
        for j in range(1, simplices.shape[1]):
            for row in matrix:
                along = 0.0
                for a in range(len(row)):
                    along += row[a] * (simplices[k, j, a] - simplices[k, 0, a])
                shares[k] = min(1.0, max(shares[k], abs(along) / 2))
    return shares


@cache
def gauss_rules(dimension: int, most: int) -> tuple[Floats, Ints]:
    """Rows of a weight and reference coordinates, for each count in turn, and where each count's rows start."""
    rules = [simplex_rule(dimension, count) for count in range(1, most + 1)]
    nodes = np.concatenate([np.c_[weights, barycentric[:, 1:]] for barycentric, weights in rules])
    return nodes, np.cumsum([0, *(len(weights) for _, weights in rules)])


@cache
def _straight(dimension: int) -> tuple[Floats, ...]:
    """What stands for the bend of a mesh that has none."""
    return lattice(dimension, 1), *(np.zeros((0, *[dimension] * rank)) for rank in (1, 2, 2))


def placed(pieces: Simplices, nodes: Floats, which: Ints, first: Ints, last: Ints) -> Points:
    """On each of the simplices `which`, the rows of `nodes` from `first` to before `last`."""
    mesh, dimension = pieces.mesh, pieces.mesh.dimension
    if (geometry_map := mesh.geometry_map) is None:
        bend = _straight(dimension)
    else:
        bend = (
            lattice(dimension, geometry_map.degree),
            geometry_map.origins,
            geometry_map.inverses,
            geometry_map.monomials,
        )
    normals = bend[1][:0] if pieces.normals is None else pieces.normals
    base, offset, weights, normals = _place(
        pieces.simplices, pieces.sizes, normals, pieces.cells, mesh.map_rows, nodes, which, first, last, *bend
    )
    return Points(base, offset, weights, None if pieces.normals is None else normals)


@kernel("f3 f1 f2 i1 i1 f2 i1 i1 i1 i2 f2 f3 f3", fastmath=True)
def _place(
    simplices: Floats,
    sizes: Floats,
    normals: Floats,
    cells: Ints,
    rows: Ints,
    nodes: Floats,
    which: Ints,
    first: Ints,
    last: Ints,
    powers: Ints,
    origins: Floats,
    inverses: Floats,
    monomials: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    d, total, degree = simplices.shape[2], 0, 0
    for run in range(len(which)):
        total += last[run] - first[run]
    for term in range(len(powers)):
        degree = max(degree, powers[term, 0])
    base, offset, weights = np.empty((total, d)), np.zeros((total, d)), np.empty(total)
    turned = np.empty((total if len(normals) else 0, d))
    values, slopes = np.ones((3, degree + 1)), np.zeros((3, degree + 1))
    gradient, jacobian, cofactors = np.zeros((3, 3)), np.zeros((3, 3)), np.zeros((3, 3))
    jacobian[2, 2], q = 1.0, -1
    for run in range(len(which)):
        k = which[run]
        row = rows[cells[k]] if len(origins) and cells[k] >= 0 else -1
        for node in range(first[run], last[run]):
            q += 1
            weights[q] = sizes[k] * nodes[node, 0]
            for a in range(d):
                base[q, a] = simplices[k, 0, a]
                for j in range(1, simplices.shape[1]):
                    offset[q, a] += nodes[node, j] * (simplices[k, j, a] - simplices[k, 0, a])
                if len(normals):
                    turned[q, a] = normals[k, a]
            if row < 0:
                continue
            for a in range(d):
                reference = 0.0
                for b in range(d):
                    reference += inverses[row, a, b] * (base[q, b] - origins[row, b] + offset[q, b])
                    gradient[a, b] = 0
                for power in range(1, degree + 1):
                    slopes[a, power], values[a, power] = power * values[a, power - 1], reference * values[a, power - 1]
            for term in range(len(powers)):
                i, j, m = powers[term, 0], powers[term, 1], powers[term, 2] if d == 3 else 0
                x, y, z = values[0, i], values[1, j], values[2, m]
                by_x, by_y, by_z = slopes[0, i] * y * z, x * slopes[1, j] * z, x * y * slopes[2, m]
                for a in range(d):
                    factor = monomials[row, term, a]
                    offset[q, a] += factor * x * y * z
                    gradient[a, 0] += factor * by_x
                    gradient[a, 1] += factor * by_y
                    gradient[a, 2] += factor * by_z
            for a in range(d):
                for b in range(d):
                    jacobian[a, b] = a == b
                    for c in range(d):
                        jacobian[a, b] += gradient[a, c] * inverses[row, c, b]
            for a in range(3):
                for b in range(3):
                    i, j, m, n = (a + 1) % 3, (a + 2) % 3, (b + 1) % 3, (b + 2) % 3
                    cofactors[a, b] = jacobian[i, m] * jacobian[j, n] - jacobian[i, n] * jacobian[j, m]
            stretch = 0.0
            if len(normals):  # Nanson's formula
                for a in range(d):
                    turned[q, a] = 0
                    for b in range(d):
                        turned[q, a] += cofactors[a, b] * normals[k, b]
                    stretch += turned[q, a] ** 2
                stretch = np.sqrt(stretch)
                for a in range(d):
                    turned[q, a] /= stretch
            else:
                for b in range(3):
                    stretch += cofactors[0, b] * jacobian[0, b]
            weights[q] *= abs(stretch)
    return base, offset, weights, turned
