"""From a file's groups of elements and nodes to regions and boundaries of the mesh."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.build.mesh_data import MeshData
from ridgepde.mesh.build.triangulation import facet_halves, place, repeats
from ridgepde.mesh.groups import Group, PointGroup, listed, plain
from ridgepde.mesh.mesh import Mesh
from ridgepde.mesh.rows import find_rows, spread
from ridgepde.mesh.shapes import FACETS

# A body needs three pins at most. Many more points that cover no facet stand for an edge.
MOST_POINTS = 30


def tags_of(
    mesh_data: MeshData,
    mesh: Mesh,
    points: Floats,
    numbers: Ints,
    element_cells: Ints,
    parents: Ints,
    warnings: list[str],
) -> tuple[list[Group], list[Group]]:
    """The regions and boundaries. `numbers` takes the `points` to the mesh's, `element_cells` takes elements
    to the cells before splitting, and `parents` takes the mesh's simplices to those cells, in order."""
    counts = np.bincount(parents)
    starts = np.cumsum(counts) - counts
    element_facets = _element_facets(mesh_data, mesh, numbers, warnings)
    element_points = np.full(mesh_data.count, -1)
    for block in mesh_data.blocks:
        if block.shape.dimension == 0:
            element_points[block.elements] = block.nodes[:, 0]
    regions, boundaries, lost, node_groups = [], [], [], []
    for group in mesh_data.groups:
        group = replace(group, name=plain(group.name or "") or None)
        cells, facets = element_cells[group.members], element_facets[group.members]
        cells, facets = _distinct(cells[cells >= 0]), _distinct(facets[facets >= 0])
        if len(cells):
            regions.append(replace(group, members=spread(starts[cells], counts[cells])))
        if len(facets):
            boundaries.append(replace(group, members=facets))
        if len(nodes := element_points[group.members]) and (nodes >= 0).all():
            node_groups.append(replace(group, members=nodes))
        elif group.name and not len(cells) and not len(facets):
            lost.append(group.name)
    boundaries += _node_boundaries(mesh_data, mesh, numbers, regions, boundaries, node_groups)
    for group in node_groups:
        if 0 < len(nodes := _distinct(group.members)) <= MOST_POINTS:
            boundaries.append(PointGroup(group.name, group.number, nodes[:0], points[nodes]))
        else:
            lost.append(group.label)
    warnings += _group_warnings(regions + boundaries, lost)
    return regions, boundaries


def _distinct(values: Ints) -> Ints:
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) > 0]


def _element_facets(mesh_data: MeshData, mesh: Mesh, numbers: Ints, warnings: list[str]) -> Ints:
    """The one or two facets (elements, 2) that each element is, padded with -1."""
    slots, pieces = [np.empty(0, int)], [np.empty((0, mesh.dimension), int)]
    for block in mesh_data.blocks:
        if block.shape.dimension == mesh.dimension - 1 and block.shape.is_simplex:
            slots.append(2 * block.elements)
            pieces.append(block.corners)
        elif block.shape.dimension == mesh.dimension - 1:
            slots.append((2 * block.elements[:, None] + [0, 1]).ravel())
            pieces.append(facet_halves(block.corners, [0, 1, 2, 3]).reshape(-1, 3))
    vertices = np.concatenate(pieces)
    found = find_rows(mesh.facets, np.sort(numbers[vertices], axis=1))
    if (stray := (found < 0) & ~repeats(vertices)).any():
        kind, whole = ("line", "surface") if mesh.dimension == 2 else ("surface", "volume")
        warnings.append(
            f"Some {kind} elements, as at {place(mesh_data.points[vertices[stray.argmax()]].mean(axis=0))}, are not "
            f"facets of any cell and were left out. A {whole} may be missing from the export (in Gmsh, from the "
            f"physical groups), or the {kind} was not embedded in it."
        )
    facets = np.full(2 * mesh_data.count, -1)
    facets[np.concatenate(slots)] = found
    return facets.reshape(-1, 2)


def _node_boundaries(
    mesh_data: MeshData, mesh: Mesh, numbers: Ints, regions: list[Group], boundaries: list[Group], others: list[Group]
) -> list[Group]:
    """A set of nodes stands for the outer facets that it covers, unless it only mirrors a set of elements.

    Those that cover none are added to `others`.
    """
    if not mesh_data.node_groups:
        return []
    outer = np.flatnonzero(mesh.facet_cells[:, 1] < 0)
    corners = np.c_[mesh.facets[outer], mesh.facets[outer, 0]]  # half of a quadrilateral gets its fourth corner too
    for block in mesh_data.blocks:
        for facet in FACETS.get(block.shape.kind, []):
            if len(facet) == 4:
                halves = numbers[facet_halves(block.corners, facet)]
                found = find_rows(corners[:, :3], np.sort(halves.reshape(-1, 3), axis=1))
                corners[found[found >= 0], 3] = halves[:, [1, 0], [2, 1]].ravel()[found >= 0]
    added = []
    for group in mesh_data.node_groups:
        name, number = plain(group.name or "") or None, group.number
        covered = np.bincount(numbers[group.members], minlength=len(mesh.points) + 1) > 0
        if name and (
            any(other.name == name for other in boundaries)
            or any(other.name == name and covered[mesh.cells[other.members]].all() for other in regions)
        ):
            continue
        if number is not None and any(other.number == number for other in boundaries):
            name, number = name or f"nodeset_{number}", None
        if len(facets := outer[covered[corners].all(axis=1)]):
            added.append(Group(name, number, facets))
        else:
            others.append(Group(name, number, group.members))
    return added


def _group_warnings(kept: list[Group], lost: list[str]) -> list[str]:
    warnings, labels = [], {group.label for group in kept}
    if missing := [label for label in dict.fromkeys(lost) if label not in labels]:
        warnings.append(f"These groups hold no cells or facets of the domain, and were left out: {listed(missing)}.")
    if garbled := sorted(label for label in labels if "\ufffd" in label):
        warnings.append(f"These names are not plain UTF-8 text; rename them or use their numbers: {listed(garbled)}.")
    return warnings
