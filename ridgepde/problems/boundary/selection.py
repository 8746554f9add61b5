"""Which facets a test of position selects, and what comparisons in data mean on facets that lie on their level."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.mesh.mesh import Mesh
from ridgepde.mesh.simplices import edge_lengths
from ridgepde.patches.edges import FLAT, SHARP
from ridgepde.problems.checks import bent, normals
from ridgepde.symbolic import graph
from ridgepde.symbolic.graph import Node
from ridgepde.symbolic.program import Program

ROUNDING = 1e-6  # of the domain's size: covers coordinates written in single precision
CELL_SHARE = 1e-3  # of the cell's height, so that the two faces of a thin part stay apart
# The coarsest round walls turn by up to this between facets, in radians: a square in 2D, and a hexagon in 3D.
COARSEST_TURN = {2: 1.65, 3: 1.15}


def slack(mesh: Mesh, facets: Ints, cells: Ints) -> Floats:
    """How far (n,) the vertices of each facet may be from where they were meant to be."""
    offsets = mesh.points[mesh.cells[cells]] - mesh.points[mesh.facets[facets, :1]]
    heights = np.abs(np.einsum("nki,ni->nk", offsets, normals(mesh, facets, cells))).max(axis=1)
    lengths = np.linalg.norm(mesh.points[mesh.facets[facets, 1]] - mesh.points[mesh.facets[facets, 0]], axis=1)
    return np.minimum(ROUNDING * mesh.size, CELL_SHARE * np.minimum(heights, lengths)) + mesh.rounding


def lie_in_plane(mesh: Mesh, facets: Ints, cells: Ints, plane: tuple[Floats, float]) -> Mask:
    corners = mesh.points[mesh.facets[facets]]
    points = np.concatenate([corners, bent(mesh, cells, corners.mean(axis=1))[:, None]], axis=1)
    return np.abs(points @ plane[0] - plane[1]).max(axis=1) <= slack(mesh, facets, cells)


def one_sided(program: Program, mesh: Mesh, facets: Ints, cells: Ints) -> Program:
    """The program's limit on the facets from the cells (n,) beside them, where it switches just there."""
    while switches := [each for each in program.switches() if not each.level.uses & ~graph.X]:
        on_facets = mesh.points[mesh.facets[facets]].reshape(-1, mesh.dimension)
        within = bent(mesh, cells, mesh.points[mesh.cells[cells]].mean(axis=1))
        sides = {}
        for switch in switches:
            inner, on = switch.level(within)[:, None], switch.level(on_facets).reshape(len(facets), -1)
            is_on = np.abs(on) <= ROUNDING * np.abs(inner)
            signs = np.sign(np.where(is_on, inner, on))
            # A plane that leaves all the vertices on one side is settled too, since it may hide an outer switch.
            if np.ptp(signs) == 0 and (is_on.all() or (switch.plane is not None and mesh.geometry_map is None)):
                sides[switch] = bool(signs[0, 0] > 0)
        if not sides:
            break
        program = program.on_side(sides)
    return program


def selected(mesh: Mesh, facets: Ints, test: Program) -> Ints:
    """Those of the boundary facets on which the test holds: at their vertices, and inside unless they are chords."""
    corners = np.eye(mesh.dimension)
    facets = facets[_holds(mesh, facets, test, corners).all(axis=1)]
    inside = np.random.default_rng(0).dirichlet(np.ones(mesh.dimension), 12)
    if not (fails := ~_holds(mesh, facets, test, inside).all(axis=1)).any():
        return facets
    # A test that describes a curved wall fails off it, whereas that of a side's two ends holds along the normal.
    is_chord = fails.copy()
    is_chord[fails] = ~np.hstack([_holds(mesh, facets[fails], test, corners, h) for h in (-0.3, 0.3)]).all(axis=1)
    return facets[~fails | (is_chord & _is_rounded(mesh, facets, is_chord))]


def _is_rounded(mesh: Mesh, facets: Ints, is_chord: Mask) -> Mask:
    """Whether each facet is curved, or turns into another of these as the facets of a round wall do."""
    vertices, cells = mesh.facets[facets], mesh.facet_cells[facets, 0]
    incidence = csr_array((np.ones(vertices.size), vertices.ravel(), np.arange(0, vertices.size + 1, mesh.dimension)))
    first, second = (incidence @ incidence.T).nonzero()
    directions = normals(mesh, facets, cells)
    turns = np.arccos((directions[first] * directions[second]).sum(axis=1).clip(-1, 1))
    is_gentle = (turns > FLAT) & (turns < np.where(is_chord[second], COARSEST_TURN[mesh.dimension], SHARP))
    middles = mesh.points[vertices].mean(axis=1)
    is_curved = np.linalg.norm(bent(mesh, cells, middles) - middles, axis=1) > slack(mesh, facets, cells)
    return is_curved | (np.bincount(first, is_gentle, len(facets)) > 0)


def _holds(mesh: Mesh, facets: Ints, test: Program, barycentric: Floats, height: float = 0.0) -> Mask:
    """(n, k): at k points of each facet, moved off it by `height` times its size. ==, <= and >= allow for rounding."""
    if not len(facets):
        return np.zeros((0, len(barycentric)), bool)
    dimension, cells, count = mesh.dimension, mesh.facet_cells[facets, 0], len(barycentric)
    vertices, normal = mesh.points[mesh.facets[facets]], normals(mesh, facets, cells)
    # From the first vertex, so that a coordinate which they all share stays exact.
    x = vertices if count == dimension else vertices[:, :1] + barycentric @ (vertices - vertices[:, :1])
    x = (x + (height * edge_lengths(vertices).max(axis=1, keepdims=True) * normal)[:, None]).reshape(-1, dimension)
    normal, steps = normal.repeat(count, axis=0), slack(mesh, facets, cells).repeat(count)[:, None]

    def holds(node: Node) -> Mask:
        if node.op == "where":
            return np.where(*map(holds, node.args))
        if node.op in ("and", "or", "not"):
            return graph.OPERATIONS[node.op][1](*map(holds, node.args))
        if node.op not in ("eq", "ge"):
            return Program((node,))(x, normal) != 0
        level = Program(node.args)
        values, margin = level(x, normal), np.zeros(len(x))
        for axis in np.eye(dimension):
            for dx, dn in ((steps * axis, 0), (0, ROUNDING * axis)):
                # The smaller of the two changes, so that a jump of the level is not taken for rounding.
                changes = [np.abs(level(x + sign * dx, normal + sign * dn) - values) for sign in (1, -1)]
                margin += np.nan_to_num(np.fmin(*changes), posinf=0)
        return np.abs(values) <= margin if node.op == "eq" else values >= -margin

    with np.errstate(invalid="ignore"):
        return holds(test.nodes[0]).reshape(-1, count)
