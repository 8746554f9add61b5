"""Keeping cells from turning inside out when their walls are bent."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.mesh.build.triangulation import determinants
from ridgepde.mesh.measures import tangents
from ridgepde.mesh.mesh import Mesh, lattice
from ridgepde.mesh.rows import find_rows
from ridgepde.mesh.walls.bulges import Bulges, edges_of
from ridgepde.mesh.walls.sheets import Ridges

# Jacobians, over those of the straight cells: below the first a cell is mended, and mending aims at the second.
SQUEEZED, ROOMY = 0.02, 0.2
# Rounds of moving what lies inside, each about the cells that are still squeezed, and the steps of each.
ROUNDS, STEPS = 3, 100


def split_at_flat_ridges(mesh: Mesh, pairs: Ints) -> tuple[Floats, Ints, Ints]:
    """The points, the cells and their parents, with a cell split at its centre if it holds both facets of a pair.

    The facets of `pairs` (n, 2) lie on one smooth wall, so a cell between them would be bent to a straight angle.
    """
    first, second = mesh.facet_cells[pairs[:, 0], :, None], mesh.facet_cells[pairs[:, 1], None]
    split = np.unique(first[((first == second) & (first >= 0)).any(axis=2)])
    kept, width = np.setdiff1d(np.arange(len(mesh.cells)), split), mesh.dimension + 1
    centres = len(mesh.points) + np.arange(len(split))
    children = np.where(np.eye(width, dtype=bool), centres[:, None, None], mesh.cells[split, None])
    return (
        np.r_[mesh.points, mesh.points[mesh.cells[split]].mean(axis=1)],
        np.r_[mesh.cells[kept], children.reshape(-1, width)],
        np.r_[kept, split.repeat(width)],
    )


def untangled(bulges: Bulges, cells: Ints, walls: Ints, sliding: Ridges) -> tuple[Mesh, Mask]:
    """The bent mesh, and the cells whose walls had to be flattened. `walls` (n, d) are facets' vertices.

    Inner vertices and edges make way first, by a penalty on small Jacobians, and so do the `sliding` edges, within
    the plane of their wall.
    """
    mesh = bulges.bent(cells)
    for _ in range(ROUNDS):
        if not (is_squeezed := _least_jacobians(mesh) < SQUEEZED).any():
            return mesh, is_squeezed
        bulges.layers += _making_way(mesh, is_squeezed, walls, sliding)
        mesh = bulges.bent(cells)
    is_flattened, inverted = np.zeros(len(cells), bool), np.flatnonzero(_least_jacobians(mesh) < 0)
    while len(inverted):
        bulges.flatten(cells[inverted], 0.7)
        is_flattened[inverted] = True
        near = np.flatnonzero(np.isin(cells, cells[inverted]).any(axis=1))
        inverted = near[_least_jacobians(bulges.bent(cells[near])) < 0]
    return bulges.bent(cells) if is_flattened.any() else mesh, is_flattened


def _checkpoints(mesh: Mesh) -> Floats:
    assert mesh.geometry_map is not None
    steps = mesh.geometry_map.degree + 2
    return lattice(mesh.dimension, steps) / steps


def _least_jacobians(mesh: Mesh) -> Floats:
    least = np.ones(len(mesh.cells))
    if mesh.geometry_map is not None:
        curved = np.flatnonzero(mesh.map_rows >= 0)
        for batch, rows in tangents(mesh, curved, _checkpoints(mesh)):
            vertices = mesh.points[mesh.cells[curved[batch]]]
            least[curved[batch]] = determinants(rows).min(axis=1) / determinants(vertices[:, 1:] - vertices[:, :1])
    return least


def _making_way(mesh: Mesh, is_squeezed: Mask, walls: Ints, sliding: Ridges) -> list[tuple[Ints, Floats]]:
    """Terms for the inner vertices and edges of the squeezed cells."""
    from scipy.optimize import minimize

    dimension, width = mesh.dimension, mesh.dimension + 1
    vertices = np.setdiff1d(mesh.cells[is_squeezed], walls)[:, None]
    edges = np.unique(edges_of(mesh.cells[is_squeezed]).reshape(-1, 2), axis=0)
    slides = find_rows(sliding.vertices[:, [0, -1]], edges)
    is_free = (find_rows(edges_of(walls).reshape(-1, 2), edges) < 0) | (slides >= 0)
    edges, slides = edges[is_free], slides[is_free]
    count = len(vertices) + len(edges)
    normals = np.zeros((count + 1, dimension))
    if (slides >= 0).any():
        a, b, c = mesh.points[np.c_[sliding.vertices, sliding.apexes[:, 0]][slides[slides >= 0]].T]
        across = np.cross(b - a, c - a)
        normals[len(vertices) + np.flatnonzero(slides >= 0)] = across / np.linalg.norm(across, axis=1, keepdims=True)
    by_edge = find_rows(edges, edges_of(mesh.cells).reshape(-1, 2)).reshape(len(mesh.cells), -1)
    by_vertex = find_rows(vertices, mesh.cells.reshape(-1, 1)).reshape(-1, width)
    unknowns = np.c_[by_vertex, np.where(by_edge < 0, -1, by_edge + len(vertices))]  # -1 stays at rest
    if not count:
        return []
    cells = np.flatnonzero((unknowns >= 0).any(axis=1))
    unknowns, reference = unknowns[cells], _checkpoints(mesh)

    corners = mesh.points[mesh.cells[cells]]
    straight = corners[:, 1:] - corners[:, :1]
    volumes, start = determinants(straight), straight[:, None].repeat(len(reference), axis=1)
    curved = np.flatnonzero(mesh.map_rows[cells] >= 0)
    for batch, rows in tangents(mesh, cells[curved], reference):
        start[curved[batch]] = rows
    weights, slopes = np.c_[1 - reference.sum(axis=1), reference], np.r_[-np.ones((1, dimension)), np.eye(dimension)]
    products = [weights[:, [a]] * slopes[b] + weights[:, [b]] * slopes[a] for a, b in combinations(range(width), 2)]
    modes = np.dstack([*(np.tile(slope, (len(reference), 1)) for slope in slopes), *products])
    modes = modes.reshape(-1, unknowns.shape[1])  # (points × axes, a cell's unknowns)
    # Each unknown is measured in the height of the thinnest cell that it moves.
    units = np.full(count + 1, np.inf)
    np.minimum.at(units, unknowns, (volumes / np.abs(straight).max(axis=(1, 2)) ** (dimension - 1))[:, None])
    units[-1] = 0

    def allowed(moves: Floats) -> Floats:
        return units[:, None] * (moves - normals * (moves * normals).sum(axis=1, keepdims=True))

    def terms(x: Floats) -> Floats:
        return allowed(np.r_[x, np.zeros(dimension)].reshape(-1, dimension))

    def penalty(x: Floats) -> tuple[float, Floats]:
        rows = start + (modes @ terms(x)[unknowns]).reshape(start.shape)
        lack = np.maximum(ROOMY - determinants(rows) / volumes[:, None], 0)
        short = np.nonzero(lack)
        by_rows = np.zeros_like(rows)
        by_rows[short] = -2 * (lack[short] / volumes[short[0]])[:, None, None] * _cofactors(rows[short])
        gradient = np.zeros((count + 1, dimension))
        np.add.at(gradient, unknowns, modes.T @ by_rows.reshape(len(cells), -1, dimension))
        return float((lack**2).sum()), allowed(gradient)[:-1].ravel()

    options = {"maxiter": STEPS, "ftol": 1e-4}
    found = terms(minimize(penalty, np.zeros(count * dimension), jac=True, method="L-BFGS-B", options=options).x)
    return [(vertices, found[: len(vertices), None]), (edges, found[len(vertices) : -1, None])]


def _cofactors(rows: Floats) -> Floats:
    if rows.shape[1] == 2:
        return rows[:, ::-1, ::-1] * [[1, -1], [-1, 1]]
    return np.cross(rows[:, [1, 2, 0]], rows[:, [2, 0, 1]])
