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


def single_cell(cell, degree, variant, warp):
    import basix.ufl
    import ufl
    from dolfinx.mesh import create_mesh
    from mpi4py import MPI

    dimension = 2 if cell in ("triangle", "quadrilateral") else 3
    element = basix.ufl.element("Lagrange", cell, degree, basix.LagrangeVariant[variant], shape=(dimension,))
    points = warp(element.basix_element.points)
    return create_mesh(MPI.COMM_SELF, cells=np.arange(len(points))[None], x=points, e=ufl.Mesh(element))


def stretched(points, power):
    """The Jacobian's determinant is 1 + x^power / 2."""
    return np.c_[points[:, 0], points[:, 1] * (1 + points[:, 0] ** power / 2), points[:, 2:]]


@pytest.mark.parametrize("variant", ["equispaced", "gll_warped"])
@pytest.mark.parametrize(
    ("cell", "measure"), [("triangle", 1 / 2 + 1 / 24), ("quadrilateral", 7 / 6), ("tetrahedron", 1 / 6 + 1 / 120)]
)
def test_cells_of_order_3_directly_and_through_xdmf(tmp_path, cell, measure, variant):
    from dolfinx.io import XDMFFile

    mesh = single_cell(cell, 3, variant, lambda points: stretched(points, 2))
    with XDMFFile(mesh.comm, tmp_path / "mesh.xdmf", "w") as file:
        file.write_mesh(mesh)
    for domain in Domain.from_dolfinx(mesh), Domain.read(tmp_path / "mesh.xdmf"):
        assert domain.measure == approx(measure, rel=1e-12)


@pytest.mark.parametrize(
    ("cell", "degree", "measure"),
    [("prism", 1, 1 / 2), ("prism", 2, 1 / 2 + 1 / 12), ("pyramid", 1, 1 / 3), ("pyramid", 2, 1 / 3 + 1 / 16)],
)
def test_a_prism_or_a_pyramid(cell, degree, measure):
    mesh = single_cell(cell, degree, "equispaced", lambda points: stretched(points, 1) if degree > 1 else points)
    assert Domain.from_dolfinx(mesh).measure == approx(measure, rel=1e-12)


def test_prisms_keep_the_tags_of_their_cells(tmp_path):
    from dolfinx import mesh as meshes
    from dolfinx.io import XDMFFile
    from mpi4py import MPI

    mesh = meshes.create_unit_cube(MPI.COMM_SELF, 4, 3, 2, meshes.CellType.prism)
    cells = np.flatnonzero(meshes.compute_midpoints(mesh, 3, np.arange(48, dtype="i4"))[:, 0] < 0.25)
    tags = meshes.meshtags(mesh, 3, cells, 5)
    with XDMFFile(mesh.comm, tmp_path / "mesh.xdmf", "w") as file:
        file.write_mesh(mesh)
        file.write_meshtags(tags, mesh.geometry)
    for domain in Domain.from_dolfinx(mesh, tags), Domain.read(tmp_path / "mesh.xdmf"):
        assert (domain.measure, domain.boundary_measure) == approx((1, 6))
        assert domain.summary()["regions"] == approx({"5": 0.25})
    with pytest.raises(InputError, match="do not say which facets"):
        Domain.from_dolfinx(mesh, tags, meshes.meshtags(mesh, 2, np.arange(1), 6))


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
