"""Rarer forms of Gmsh, XDMF and MED files, and the choice among arrays of cell data."""

import meshio
import numpy as np
import pytest
from pytest import approx

from ridgepde.errors import InputError
from ridgepde.mesh.domain import Domain

POINTS = np.array([[0.0, 0, 0], [3, 0, 0], [2, 1, 0], [0, 1, 0]])
TRIANGLES = np.array([[0, 1, 2], [0, 2, 3]])
NODES = "4\n1 0 0 0\n2 3 0 0\n30 2 1 0\n4 0 1 0\n"
FORMAT_1 = f"$NOD\n{NODES}$ENDNOD\n$ELM\n3\n1 1 5 9 2 1 2\n2 2 0 9 3 1 2 30\n3 2 7 9 3 1 30 4\n$ENDELM\n"


def format_2(*elements):
    lines = "\n".join([str(len(elements)), *elements])
    return f"$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n{NODES}$EndNodes\n$Elements\n{lines}\n$EndElements\n"


@pytest.mark.parametrize(
    "text",
    [
        FORMAT_1,
        FORMAT_1.replace("\n", "\r\n"),
        format_2("1 1 1 5 1 2", "2 2 0 1 2 30", "3 2 2 7 9 1 30 4"),
        format_2("2 2 2 0 9 1 2 30", "1 1 5 5 9 2 1 -2 1 2", "3 2 1 7 1 30 4", "4 15 0 1"),
    ],
)
def test_gmsh_format_1_and_any_numbers_of_tags(written, text):
    summary = Domain.read(written("old.msh", text)).summary()
    assert (summary["measure"], summary["regions"], summary["boundaries"]) == (2.5, {"7": 1}, {"5": 3})
    assert summary["warnings"] == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (format_2("1 2 2 7 1 2 30"), "element 1 does not have its tags and 3 nodes"),
        (format_2("1 2 0 1 2 3"), "node 3 is used but not defined"),
        (FORMAT_1.replace("1 30 4", "1 30"), "element 3 does not have"),
        (FORMAT_1.replace("$ENDELM", ""), "no .ENDELM"),
    ],
)
def test_damaged_gmsh_text(written, text, words):
    with pytest.raises(InputError, match=words):
        Domain.read(written("old.msh", text))


def grid(kind, cells, points):
    item = '<DataItem Dimensions="{0.shape[0]} {0.shape[1]}">{1}</DataItem>'
    cells, points = (item.format(array, " ".join(map(str, array.ravel()))) for array in (cells, points))
    return f'<Grid><Topology Type="{kind}">{cells}</Topology><Geometry>{points}</Geometry></Grid>'


def collection(kind, *grids):
    empty = '<Geometry Type="None"/><Topology Dimensions="0" Type="NoTopology"/>'
    return f'<Grid GridType="Collection" CollectionType="{kind}">{empty}{"".join(grids)}</Grid>'


def test_xdmf_collections_without_a_topology(written):
    halves = collection("Spatial", *(grid("Triangle", cell[None], POINTS) for cell in TRIANGLES))
    series = collection("Temporal", collection("Spatial"), halves, grid("Triangle", TRIANGLES, 2 * POINTS))
    domain = Domain.read(written("series.xmf", f"<Xdmf><Domain>{series}</Domain></Xdmf>"))
    assert (domain.measure, domain.boundary_measure, domain.warnings) == (2.5, approx(6 + 2**0.5), ())


@pytest.mark.parametrize(
    ("kind", "name", "measure"),
    [
        ("Triangle_10", "vtkLagrangeTriangle", 1 / 2 + 1 / 40),
        ("Quadrilateral_16", "vtkLagrangeQuadrilateral", 1 + 1 / 6),
        ("Tetrahedron_20", "vtkLagrangeTetra", 1 / 6 + 1 / 240),
    ],
)
def test_xdmf_cells_of_order_3_are_in_the_order_of_vtk(written, kind, name, measure):
    """The map stretches y by 1 + x²/2 in the square, and by 1 + 3x²/10 or 1 + x²/4 in the simplices."""
    from vtkmodules import vtkCommonDataModel

    cell, size = getattr(vtkCommonDataModel, name)(), int(kind[-2:])
    cell.GetPointIds().SetNumberOfIds(size)
    cell.GetPoints().SetNumberOfPoints(size)
    cell.SetUniformOrderFromNumPoints(size) if size == 16 else cell.Initialize()
    points = np.reshape(cell.GetParametricCoords(), (-1, 3))
    points[:, 1] *= 1 + {10: 0.3, 16: 0.5, 20: 0.25}[size] * points[:, 0] ** 2
    text = f"<Xdmf><Domain>{grid(kind, np.arange(size)[None], points)}</Domain></Xdmf>"
    assert Domain.read(written("cubic.xdmf", text)).measure == approx(measure, rel=1e-12)


def test_med_under_the_suffix_that_code_aster_gives_it(tmp_path):
    meshio.Mesh(POINTS, [("triangle", TRIANGLES)]).write(tmp_path / "plate.mmed", "med")
    assert Domain.read(tmp_path / "plate.mmed").measure == approx(2.5)


def with_cell_data(**arrays):
    data = {name: [np.array(values)] for name, values in arrays.items()}
    return Domain.from_meshio(meshio.Mesh(POINTS, [("triangle", TRIANGLES)], cell_data=data)).summary()


@pytest.mark.parametrize(
    ("field", "values", "name", "tags"),
    [
        ("voltage", [0.0, 0], "mat_id", [1, 2]),
        ("voltage", [0.0, 0], "f", [1, 2]),
        ("Voltage", [5, 6], "MaterialIds", [1.0, 2]),
        ("stage", [5, 6], "celltags", [1, 2]),
        ("blockage", [5, 6], "zone", [1, 2]),
        ("material_density", [7800.0, 2700], "f", [1, 2]),
        ("percentage", [5, 6], "crank_region", [1, 2]),
    ],
)
def test_a_field_is_not_taken_for_the_tags_beside_it(field, values, name, tags):
    assert with_cell_data(**{field: values, name: tags})["regions"] == approx({"1": 1.5, "2": 1})


def test_real_numbers_of_an_unknown_name_are_tags_only_with_a_warning():
    assert "'voltage' may be a field" in with_cell_data(voltage=[0.0, 5])["warnings"][0]
    assert with_cell_data(material=[0.0, 5])["warnings"] == []
