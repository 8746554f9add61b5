"""Which facets a test of position selects, and what comparisons in data mean on facets that lie on their level."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.mesh.mesh import Mesh
from ridgepde.problems.checks import bent, normals
from ridgepde.symbolic import graph
from ridgepde.symbolic.graph import Node
from ridgepde.symbolic.program import Program

ROUNDING = 1e-6  # of the domain's size: covers coordinates written in single precision
CELL_SHARE = 1e-3  # of the cell's height, so that the two faces of a thin part stay apart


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
    """Those of the boundary facets at all of whose vertices the test holds. ==, <= and >= allow for rounding."""
    dimension, cells = mesh.dimension, mesh.facet_cells[facets, 0]
    x = mesh.points[mesh.facets[facets]].reshape(-1, dimension)
    normal = np.repeat(normals(mesh, facets, cells), dimension, axis=0)
    steps = np.repeat(slack(mesh, facets, cells), dimension)[:, None]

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
        return facets[holds(test.nodes[0]).reshape(-1, dimension).all(axis=1)]
