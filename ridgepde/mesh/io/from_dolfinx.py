"""dolfinx's meshes and mesh tags, gathered from every rank."""

from __future__ import annotations

from typing import Any

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import MeshData, check_count
from ridgepde.mesh.io.node_orders import unsupported
from ridgepde.mesh.shapes import CORNERS, Shape, facet_shape

KINDS = {"triangle": "triangle", "quadrilateral": "quad", "tetrahedron": "tetra", "hexahedron": "hexahedron"}
KINDS |= {"prism": "wedge", "pyramid": "pyramid"}
AROUND = [0, 1, 3, 2, 4, 5, 7, 6]  # Basix lists the corners of squares and cubes axis by axis


def mesh_data_of(mesh: Any, cell_tags: Any, facet_tags: Any) -> MeshData:
    import dolfinx

    topology, geometry = mesh.topology, mesh.geometry
    for name, tags, dimension in ("cell_tags", cell_tags, topology.dim), ("facet_tags", facet_tags, topology.dim - 1):
        if tags is not None and tags.dim != dimension:
            raise InputError(f"{name} must mark entities of dimension {dimension}, not {tags.dim}; are they swapped?")
    cell_map, node_map = topology.index_map(topology.dim), geometry.index_map()
    check_count(cell_map.size_global)

    def gathered(values: Floats) -> Floats:
        return np.concatenate(mesh.comm.allgather(values))

    def gathered_nodes(nodes: Ints) -> Ints:
        return gathered(node_map.local_to_global(np.ascontiguousarray(nodes.ravel())).reshape(nodes.shape))

    shape, columns = _shape(mesh)
    mesh_data = MeshData(gathered(geometry.x[: node_map.size_local]))
    dofmap = geometry.dofmaps[0] if hasattr(geometry, "dofmaps") else geometry.dofmap
    mesh_data.add(shape, gathered_nodes(dofmap[: cell_map.size_local][:, columns]))
    if cell_tags is not None:
        owned = cell_tags.indices < cell_map.size_local
        cells = cell_tags.indices[owned].astype(np.int64) + cell_map.local_range[0]
        mesh_data.add_numbered(gathered(cells), gathered(cell_tags.values[owned]))
    if facet_tags is not None:
        if shape.kind in ("wedge", "pyramid"):
            raise InputError(
                "dolfinx numbers the triangles and the quadrilaterals of prisms and pyramids apart, so facet_tags do "
                "not say which facets they mark. Leave them out, and select boundaries with `where`"
            )
        topology.create_connectivity(topology.dim - 1, topology.dim)
        topology.create_connectivity(topology.dim, topology.dim - 1)
        corners = AROUND[:4] if shape.kind == "hexahedron" else list(range(topology.dim))
        nodes = dolfinx.mesh.entities_to_geometry(mesh, topology.dim - 1, facet_tags.indices)
        facets = mesh_data.add(facet_shape(len(corners)), gathered_nodes(nodes[:, corners]))
        mesh_data.add_numbered(facets, gathered(facet_tags.values))
    return mesh_data


def _shape(mesh: Any) -> tuple[Shape, Ints]:
    """The cells' shape, and the columns of the geometry's dofmap in that shape's order."""
    import basix

    name, geometry = mesh.topology.cell_name(), mesh.geometry
    if name not in KINDS:
        raise unsupported(f"dolfinx cells of type {name}")
    kind, element = KINDS[name], geometry.cmaps[0] if hasattr(geometry, "cmaps") else geometry.cmap
    variant = basix.LagrangeVariant(int(element.variant))
    nodes = basix.create_element(basix.ElementFamily.P, basix.CellType[name], element.degree, variant).points
    if len(nodes) != element.dim:
        raise unsupported("dolfinx cells whose geometry is not of Lagrange type")
    columns = np.arange(len(nodes))
    if kind in ("quad", "hexahedron", "pyramid"):
        columns[: len(CORNERS[kind])] = AROUND[: len(CORNERS[kind])]
    return Shape(kind, element.degree, nodes[columns]), columns
