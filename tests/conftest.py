from pathlib import Path

import meshio
import numpy as np
import pytest

import ridgepde as rp
from ridgepde.adaptivity.galerkin.initial_partition import partition_of
from ridgepde.law.subdomains import Subdomains


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def uncut():
    """The partition of a domain into its subdomains."""
    return lambda domain: partition_of(Subdomains.of(rp.Poisson(domain, boundary=[rp.Dirichlet(0)]).law))


@pytest.fixture(scope="session")
def meshed(tmp_path_factory):
    """The mesh that Gmsh makes of a script, with no tags."""

    def mesh_of(script, size, order=1):
        import gmsh

        path = tmp_path_factory.mktemp("gmsh") / "part.geo"
        path.write_text(f'SetFactory("OpenCASCADE");\n{script}\n')
        gmsh.initialize(readConfigFiles=False, interruptible=False)
        try:
            gmsh.option.setNumber("General.Terminal", 0)
            gmsh.open(str(path))
            gmsh.option.setNumber("Mesh.MeshSizeMax", size)
            gmsh.option.setNumber("Mesh.ElementOrder", order)
            gmsh.model.mesh.generate(3)
            gmsh.write(str(path.with_suffix(".msh")))
        finally:
            gmsh.finalize()
        mesh, kind = meshio.read(path.with_suffix(".msh"), "gmsh"), "tetra" if order == 1 else "tetra10"
        return meshio.Mesh(mesh.points, [(kind, np.concatenate([c.data for c in mesh.cells if c.type == kind]))])

    return mesh_of
