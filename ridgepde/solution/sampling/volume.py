"""The solution on small simplices that fill the domain."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.law.exact import Exact
from ridgepde.mesh.mesh import lattice
from ridgepde.mesh.simplices import edge_lengths
from ridgepde.patches.simplicial.patch import bent, groups_of
from ridgepde.plotting.field import SampledField
from ridgepde.quadrature.points import Simplices
from ridgepde.solution.evaluation import in_piece
from ridgepde.solution.pieces import CONDITION, INTERFACE, SEAM, Piece, Piecewise
from ridgepde.solution.sampling.values import parts_of, values_at

# By dimension: steps across a patch for each degree of its space, and at least this many across the domain.
STEPS_PER_DEGREE, STEPS_ACROSS = {2: 2.5, 3: 1.2}, {2: 160, 3: 36}
# Subdividing adds no more cells than this, which holds a VTU file to a few megabytes for each array.
MOST_ADDED = {2: 300_000, 3: 120_000}
# A solid whose patches come in more simplices than this is sampled on the cells of its mesh, if those are fewer.
MOST_SIMPLICES = 300_000
# Derivatives keep digits down to this share of the solution's error.
SPARE = 1e-2
# Simplices at a singular corner are halved this many times.
CORNER_HALVINGS = 16
# Samples this near to one another in a patch's frame are one, as found by a hash with these odd factors.
WELD, HASH = 1e-10, np.array([0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F, 0x165667B19E3779F9])


class SampleCells(NamedTuple):
    points: Floats  # (n, d)
    owners: Ints  # (n,): the piece of each
    simplices: Ints  # (m, d + 1)
    patches: Ints  # (m,)


def sampled(field: Piecewise, exact: Exact | None, accuracy: float, cells: SampleCells | None = None) -> SampledField:
    """`accuracy` is the solution's relative error."""
    cells = cells or cells_of(field)
    data = values_at(field, cells.points, cells.owners, exact)
    # All of u and of a pressure is kept, since they may vary little about a large level.
    data |= {name: shortened(v, SPARE * accuracy) for name, v in data.items() if name not in ("u", "pressure")}
    return replace(with_data(field, cells, data), parts=parts_of(field))


def interior(field: Piecewise, cells: SampleCells) -> SampledField:
    """With u alone, which is all that streamlines need."""
    u = np.empty((len(cells.points), *field.shape))
    for owner, members in groups_of(cells.owners):
        values = in_piece(field.pieces[owner], cells.points[members], lambda piece, at: piece.function(at), False)
        u[members] = field.presented(values)
    return SampledField(cells.points, cells.simplices, {"u": u}, {})


def cells_of(field: Piecewise, share: float = 1.0) -> SampleCells:
    """Subdividing adds at most this share of MOST_ADDED."""
    mesh = field.domain.mesh
    is_dense = mesh.dimension == 3 and len(field.owners) > max(MOST_SIMPLICES, len(mesh.cells))
    x, owners, cells, patch = _mesh_cells(field) if is_dense else _subdivided(field, share)
    is_inverted = np.linalg.det(x[cells[:, 1:]] - x[cells[:, :1]]) < 0
    cells[is_inverted, :2] = cells[is_inverted, 1::-1]
    return SampleCells(x, owners, cells, patch)


def with_data(field: Piecewise, placed: SampleCells, data: dict[str, Floats]) -> SampledField:
    x, _, cells, patch = placed
    cell_data = {"patch": patch, "material": np.array([piece.material for piece in field.pieces])[patch]}
    if field.domain.dimension == 3:
        return SampledField(x, cells, data, cell_data)
    return SampledField(x, cells, data, cell_data, _lines(field, (CONDITION, INTERFACE)), _lines(field, (SEAM,)))


def shortened(values: Floats, precision: float) -> Floats:
    """Rounded to whole bytes of at least this relative precision. The rest is noise, which does not compress."""
    if np.iscomplexobj(values):
        return shortened(values.real, precision) + 1j * shortened(values.imag, precision)
    bits = 4 + 8 * np.ceil((-np.log2(np.clip(precision if precision > 0 else 0, 2.0**-52, 2.0**-20)) - 4) / 8)
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.rint(mantissas * 2 ** (bits + 1)) / 2 ** (bits + 1), exponents)


def _subdivided(field: Piecewise, share: float) -> tuple[Floats, Ints, Ints, Ints]:
    """Points, their pieces, simplices, and their pieces."""
    dimension = field.domain.dimension
    plans = [_plan(piece) for piece in field.pieces]
    wanted, thinning = np.concatenate([steps for _, steps in plans]), 1.0
    while (np.ceil(wanted * thinning) ** dimension - 1).sum() > share * MOST_ADDED[dimension]:
        thinning *= 0.9
    points, cells, start = [], [], 0
    for piece, (pieces, steps) in zip(field.pieces, plans, strict=True):
        x, simplices = _lattices(pieces, np.ceil(steps * thinning).astype(int))
        keys = np.rint(piece.function.space.frame(x) / WELD).astype(np.int64) @ HASH[:dimension]
        _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
        order = first.argsort()  # as they came, which compresses better
        points.append(x[first[order]])
        cells.append(start + order.argsort()[numbers][simplices])
        start += len(first)
    owners, patch = (np.repeat(np.arange(len(plans)), [len(each) for each in parts]) for parts in (points, cells))
    return np.concatenate(points), owners, np.concatenate(cells), patch


def _lattices(pieces: Simplices, steps: Ints) -> tuple[Floats, Ints]:
    dimension, points, cells, start = pieces.mesh.dimension, [], [], 0
    for count, members in groups_of(np.maximum(steps, 1)):
        nodes, small = _subdivision(dimension, count)
        straight = (pieces.simplices[members, :1] + nodes[:, 1:] @ pieces.edges[members]).reshape(-1, dimension)
        points.append(bent(pieces.mesh, pieces.cells[members].repeat(len(nodes)), straight))
        cells.append((start + small + len(nodes) * np.arange(len(members))[:, None, None]).reshape(-1, dimension + 1))
        start += len(straight)
    return np.concatenate(points), np.concatenate(cells)


def _mesh_cells(field: Piecewise) -> tuple[Floats, Ints, Ints, Ints]:
    """The same, with a point for each material at each vertex, and each cell in the piece of its centre."""
    from ridgepde.solution.sampling.owners import Owners  # it loads Numba

    mesh, owners = field.domain.mesh, Owners(field)
    keys = mesh.cells + len(mesh.points) * field.cell_material[:, None].astype(np.int64)
    _, first, cells = np.unique(keys, return_index=True, return_inverse=True)
    x, patch = (
        mesh.points[mesh.cells.ravel()[first]],
        owners(mesh.points[mesh.cells].mean(axis=1), np.arange(len(keys))),
    )
    return x, owners(x, first // 4), cells.reshape(keys.shape), patch


def _plan(piece: Piece) -> tuple[Simplices, Floats]:
    """Simplices, and the steps wanted along the edges of each."""
    pieces, frame, mesh = piece.interior, piece.function.space.frame, piece.mesh
    corners = [corner for corner in piece.corners if corner.exponent < 0.9] if mesh.dimension == 2 else []
    for _ in range(CORNER_HALVINGS if corners else 0):
        centres, lengths = pieces.simplices.mean(axis=1), edge_lengths(pieces.simplices).max(axis=1)
        pieces = pieces.halved(np.min([corner.distances(centres) for corner in corners], axis=0) < 0.7 * lengths)
    lengths = edge_lengths(pieces.simplices).max(axis=1)
    steps = edge_lengths(frame(pieces.simplices)).max(axis=1) / 2 * piece.degree * STEPS_PER_DEGREE[mesh.dimension]
    steps = np.maximum(steps, lengths / mesh.size * STEPS_ACROSS[mesh.dimension])
    for corner in corners:
        steps = np.maximum(steps, 6 * lengths / corner.distances(pieces.simplices.mean(axis=1)))
    return pieces, steps


@cache
def _subdivision(dimension: int, steps: int) -> tuple[Floats, Ints]:
    """Barycentric nodes and the steps^d simplices between them, by Freudenthal's rule."""
    indices = lattice(dimension, steps)
    ordered = np.cumsum(indices[:, ::-1], axis=1)[:, ::-1]
    numbers = np.full((steps + 2,) * dimension, -1)
    numbers[tuple(ordered.T)] = np.arange(len(ordered))
    moves = np.eye(dimension, dtype=int)
    paths = np.array(
        [np.cumsum([0 * moves[0], *moves[list(order)]], axis=0) for order in permutations(range(dimension))]
    )
    cells = numbers[tuple(np.moveaxis(ordered[:, None, None] + paths, -1, 0))].reshape(-1, dimension + 1)
    return np.column_stack([steps - indices.sum(axis=1), indices]) / steps, cells[(cells >= 0).all(axis=1)]


def _lines(field: Piecewise, roles: tuple[int, ...]) -> Floats:
    """Segments (k, 2, 2) along these facets of a plane domain."""
    mesh, parts = field.domain.mesh, [piece.facets[np.isin(piece.roles, roles)] for piece in field.pieces]
    ends, cells = np.concatenate([part.vertices for part in parts]), np.concatenate([part.cells for part in parts])
    along = np.linspace(0, 1, 2 if mesh.geometry_map is None else 7)[:, None]
    points = ends[:, :1] + along * (ends[:, 1:] - ends[:, :1])
    points = bent(mesh, cells[:, 0].repeat(len(along)), points.reshape(-1, 2)).reshape(points.shape)
    return np.stack([points[:, :-1], points[:, 1:]], axis=2).reshape(-1, 2, 2)
