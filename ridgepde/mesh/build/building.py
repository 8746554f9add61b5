"""From what a file lists to a checked mesh of simplices with its regions and boundaries."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.errors import InputError
from ridgepde.mesh.build.coordinates import own_coordinates
from ridgepde.mesh.build.curving import geometry_map_of
from ridgepde.mesh.build.mesh_data import Block, MeshData, check_count
from ridgepde.mesh.build.tagging import tags_of
from ridgepde.mesh.build.triangulation import split
from ridgepde.mesh.build.validity import check_mesh, gap_in, inverted_cell
from ridgepde.mesh.groups import Group
from ridgepde.mesh.mesh import Mesh
from ridgepde.mesh.rows import find_rows, row_keys

Parts = tuple[Mesh, tuple[Group, ...], tuple[Group, ...], tuple[str, ...]]

STRAIGHT = 1e-11  # of the mesh's size; meshers place the nodes of straight edges to about 1e-12
# A solid's pieces must each have this share of its volume, or it is split about its centre. Thin pieces may not bear
# the bending of their facets; if they do not, the next share is tried, and the last splits every cell so.
LEAST_SHARES = (0.02, 0.12, 1)
SIMPLICES = {"triangle": 1, "quad": 2, "tetra": 1, "pyramid": 2, "wedge": 3, "hexahedron": 6}


def build(mesh_data: MeshData) -> Parts:
    """The mesh, regions, boundaries and warnings."""
    warnings = list(mesh_data.warnings)
    dimension = max((block.shape.dimension for block in mesh_data.blocks), default=0)
    if dimension < 2:
        raise InputError(
            "it has no triangles, quadrilaterals or solid cells. Mesh the surfaces or volumes before exporting; "
            "Gmsh saves only physical groups once there are any, so add a Physical Surface or Physical Volume"
        )
    references = [block.nodes for block in mesh_data.blocks] + [group.members for group in mesh_data.node_groups]
    if any(nodes.size and (nodes.min() < 0 or nodes.max() >= len(mesh_data.points)) for nodes in references):
        raise InputError("a cell or a set refers to a node that is not listed. Export the whole mesh again")
    blocks, element_cells = _distinct_cells(mesh_data, dimension, warnings)
    check_count(sum(len(block.nodes) * SIMPLICES[block.shape.kind] for block in blocks), "cells once split")
    points, size, rounding = own_coordinates(mesh_data.points, blocks, warnings)

    has_choice = dimension == 3 and not all(block.shape.is_simplex for block in blocks)
    for share in LEAST_SHARES:
        mesh, regions, boundaries = _meshed(mesh_data, blocks, element_cells, points, size, rounding, share, warnings)
        if not has_choice or inverted_cell(mesh) is None:
            break
    warnings += check_mesh(mesh)
    if mesh_data.may_lack_cells and (where := gap_in(mesh)) is not None:
        warnings.append(f"The file may be cut short: it ends in its elements, and they leave a gap at {where}.")
    return mesh, tuple(regions), tuple(boundaries), tuple(dict.fromkeys(warnings))


def _meshed(
    mesh_data: MeshData,
    blocks: list[Block],
    element_cells: Ints,
    points: Floats,
    size: float,
    rounding: float,
    least_share: float,
    warnings: list[str],
) -> tuple[Mesh, list[Group], list[Group]]:
    parts = []
    for block in blocks:
        part, points = split(block, points, rounding, least_share)
        parts.append(part)
    vertices = np.concatenate([part.vertices for part in parts])
    used = np.bincount(vertices.ravel(), minlength=len(points)) > 0
    numbers = np.where(used, np.cumsum(used) - 1, used.sum())  # an unused point gets a number that no facet has
    mesh = Mesh(points[used], numbers[vertices], np.full(len(vertices), -1))

    parents = np.concatenate([part.parents + part.block.start for part in parts])
    regions, boundaries = tags_of(mesh_data, mesh, points, numbers, element_cells, parents, warnings)

    def is_visible(triangles: Ints) -> Mask:
        return visible_facets(mesh, regions, boundaries)[find_rows(mesh.facets, np.sort(numbers[triangles], axis=1))]

    map_rows, geometry_map = geometry_map_of(parts, points, STRAIGHT * size + rounding, is_visible)
    if geometry_map is not None:
        mesh = Mesh(mesh.points, mesh.cells, map_rows, geometry_map)
    return mesh, regions, boundaries


def _distinct_cells(mesh_data: MeshData, dimension: int, warnings: list[str]) -> tuple[list[Block], Ints]:
    """One block per shape, with no cell twice, and the cell that each element is, or -1."""
    by_shape: dict[object, list[Block]] = {}
    for block in mesh_data.blocks:
        if block.shape.dimension == dimension:
            by_shape.setdefault(block.shape, []).append(block)
    blocks, element_cells, count = [], np.full(mesh_data.count, -1), 0
    for same in by_shape.values():
        shape, nodes = same[0].shape, np.concatenate([block.nodes for block in same])
        keys = row_keys(np.sort(nodes[:, : shape.corners], axis=1))
        _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
        is_first = np.bincount(firsts, minlength=len(nodes)) > 0
        ranks = np.cumsum(is_first) - 1
        element_cells[np.concatenate([block.elements for block in same])] = count + ranks[firsts[copies]]
        blocks.append(Block(shape, nodes[is_first], count))
        count += len(firsts)
        if len(firsts) < len(nodes) and not mesh_data.repeats_cells:
            warnings.append(f"{len(nodes) - len(firsts)} {shape.kind} cells repeat others, and count once.")
    return blocks, element_cells


def visible_facets(mesh: Mesh, regions: Sequence[Group], boundaries: Sequence[Group]) -> Mask:
    """Whether each facet is on the boundary, tagged, or on the edge of a region."""
    visible = mesh.facet_cells[:, 1] < 0
    for region in regions:
        facets, counts = np.unique(mesh.cell_facets[region.members], return_counts=True)
        visible[facets[counts == 1]] = True
    for boundary in boundaries:
        visible[boundary.members] = True
    return visible
