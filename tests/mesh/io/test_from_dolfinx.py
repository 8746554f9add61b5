import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from ridgepde.errors import InputError
from ridgepde.mesh.domain import Domain

pytestmark = pytest.mark.peers


def tagged_cube(cell):
    from dolfinx import mesh as meshes
    from mpi4py import MPI

    kind = meshes.CellType[cell]
    if cell in ("triangle", "quadrilateral"):
        mesh = meshes.create_unit_square(MPI.COMM_WORLD, 4, 3, kind)
    else:
        mesh = meshes.create_unit_cube(MPI.COMM_WORLD, 4, 3, 2, kind)
    top = mesh.topology.dim
    cells = meshes.locate_entities(mesh, top, lambda x: x[0] < 0.26)
    facets = meshes.locate_entities(mesh, top - 1, lambda x: np.isclose(x[0], 0.5))
    return mesh, meshes.meshtags(mesh, top, np.sort(cells), 5), meshes.meshtags(mesh, top - 1, np.sort(facets), 6)


def assert_tagged(domain):
    summary = domain.summary()
    assert (summary["measure"], summary["boundary_measure"]) == approx((1, 2 * domain.dimension))
    assert (summary["regions"], summary["boundaries"]) == (approx({"5": 0.25}), approx({"6": 1}))
    assert summary["warnings"] == []


@pytest.mark.parametrize("cell", ["triangle", "quadrilateral", "tetrahedron", "hexahedron"])
def test_a_mesh_with_tags_directly_and_through_xdmf(tmp_path, cell):
    from dolfinx.io import XDMFFile

    mesh, cell_tags, facet_tags = tagged_cube(cell)
    assert_tagged(Domain.from_dolfinx(mesh, cell_tags, facet_tags))
    with XDMFFile(mesh.comm, tmp_path / "mesh.xdmf", "w") as file:
        file.write_mesh(mesh)
        for name, tags in (("cells", cell_tags), ("facets", facet_tags)):
            tags.name = name
            file.write_meshtags(tags, mesh.geometry)
    assert_tagged(Domain.read(tmp_path / "mesh.xdmf"))
    with pytest.raises(InputError, match="swapped"):
        Domain.from_dolfinx(mesh, facet_tags, cell_tags)


@pytest.mark.parametrize("degree", [2, 3])
def test_a_curved_hexahedron(degree, warped_cube):
    import basix.ufl
    import ufl
    from dolfinx.mesh import create_mesh
    from mpi4py import MPI

    element = basix.ufl.element("Lagrange", "hexahedron", degree, shape=(3,))
    points = warped_cube["warp"](element.basix_element.points)
    mesh = create_mesh(MPI.COMM_SELF, cells=np.arange(len(points))[None], x=points, e=ufl.Mesh(element))
    domain = Domain.from_dolfinx(mesh)
    assert (domain.measure, domain.boundary_measure) == approx((warped_cube["volume"], warped_cube["area"]), rel=1e-10)


def test_files_are_read_beside_dolfinx():
    import dolfinx  # noqa: F401

    for name in ("ok_41.msh", "ok_22_bin.msh", "sidesets.exo"):
        assert Domain.read(Path(__file__).parent / "meshes/strip" / name).measure == approx(3)
    assert "netCDF4" not in sys.modules


def test_every_rank_gets_the_whole_mesh():
    subprocess.run(["mpiexec", "-n", "2", sys.executable, __file__], check=True, timeout=120)


if __name__ == "__main__":
    for name in ("triangle", "hexahedron"):
        assert_tagged(Domain.from_dolfinx(*tagged_cube(name)))
