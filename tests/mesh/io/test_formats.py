"""Files from real writers. meshes/strip holds the rectangle 3 x 1, in parts a (1 x 1) and b (2 x 1)."""

import base64
import subprocess
import sys
from pathlib import Path

import h5py
import meshio
import numpy as np
import pytest
from pytest import approx
from scipy.io import netcdf_file

from ridgepde.errors import InputError
from ridgepde.mesh.domain import Domain
from ridgepde.mesh.io.node_orders import EXODUS

STRIP, WARPED = (Path(__file__).parent / "meshes" / name for name in ("strip", "warped"))
NAMED = {"a": 1, "b": 2}, {"left": 1, "bottom": 3, "interface": 1}
NUMBERED = {"1": 1, "2": 2}, {"11": 1, "12": 3, "13": 1}
OVERLAPPING = NAMED[0] | {"all": 3}, NAMED[1] | {"dirichlet": 4}
PLAIN = "ok_41 ok_41_bin ok_22 ok_22_bin v40 saveall_41 parametric_41 parametric_22 partitioned_41 clockwise_41"
PLAIN += " parametric_40 parametric_41_bin ghosts_22_bin from_5000_22_bin partitioned_22"
TAGS = {f"{name}.msh": NAMED for name in PLAIN.split()} | {
    "overlap_22.msh": OVERLAPPING,
    "overlap_41.msh": OVERLAPPING,
    "same_number_22.msh": (NAMED[0], {"bottom": 3, "right": 1}),
    "same_number_41.msh": (NAMED[0], {"bottom": 3, "right": 1}),
    "same_name_41.msh": ({"wall": 1, "b": 2}, {"wall": 3}),
    "negative_tag_41.msh": ({"all": 3}, {"left": 1}),
    "odd_names_41.msh": ({"soft rock": 1, "béton": 2}, {"user's wall #1": 1, "7": 3}),
    "gmsh_export.mesh": NUMBERED,
    "gmsh_export.vtk": NUMBERED,
    "gmsh_export.bdf": NUMBERED,
    "gmsh_export.inp": (
        NAMED[0] | {"Surface1": 1, "Surface2": 2},
        NAMED[1] | {"Line1": 1, "Line2": 1, "Line4": 1, "Line5": 2},
    ),
    "sidesets.exo": (NAMED[0], {"bottom": 3, "1": 1, "2": 1}),
    "dolfinx_tags.xdmf": ({}, {"12": 3}),
}
WRITERS = {
    "text.vtu": {"binary": False},
    "packed.vtu": {},
    "binary.vtk": {},
    "heavy.xdmf": {},
    "inline.xdmf": {"data_format": "XML"},
    "binary.meshb": {},
}


def assert_strip(domain, regions, boundaries):
    summary = domain.summary()
    assert (summary["dimension"], summary["measure"], summary["boundary_measure"]) == approx((2, 3, 8))
    assert summary["regions"] == approx(regions)
    assert summary["boundaries"] == approx(boundaries)


def converted(folder, name):
    mesh = meshio.vtk.read(STRIP / "gmsh_export.vtk")
    tags = [np.ravel(part) for part in mesh.cell_data["CellEntityIds"]]
    meshio.write(folder / name, meshio.Mesh(mesh.points, mesh.cells, cell_data={"tags": tags}), **WRITERS[name])
    return folder / name


@pytest.mark.parametrize("name", TAGS)
def test_a_file_is_read_with_its_tags(name, capfd):
    domain = Domain.read(STRIP / name)
    assert_strip(domain, *TAGS[name])
    assert domain.warnings == ()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", WRITERS)
def test_files_that_meshio_writes(tmp_path, name):
    domain = Domain.read(converted(tmp_path, name))
    assert_strip(domain, *NUMBERED)
    assert domain.warnings == ()


@pytest.mark.parametrize("name", ["ok_41.msh", "ok_22.msh", *(name for name in TAGS if "export" in name)])
def test_windows_line_ends_and_a_capital_suffix(written, name):
    mark = b"\xef\xbb\xbf"
    domain = Domain.read(written(name.upper(), mark + (STRIP / name).read_bytes().replace(b"\n", b"\r\n")))
    assert domain.summary() == Domain.read(STRIP / name).summary()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("saveall_22.msh", "Mesh.SaveAll"),
        ("forgot_surface_41.msh", "surface may be missing"),
        ("forgot_surface_41.msh", "Surface 2 has no cells"),
        ("unglued_41.msh", "without sharing nodes"),
        ("xz_plane_41.msh", "its z is now y"),
        ("latin1_name_41.msh", "not plain UTF-8"),
    ],
)
def test_a_doubtful_file_gets_a_warning(name, words):
    assert words in " ".join(Domain.read(STRIP / name).warnings)


@pytest.mark.parametrize("path", sorted(WARPED.glob("*[0-9].*")), ids=lambda path: path.name)
def test_curved_cells_keep_their_shape_in_every_node_order(path, warped_cube):
    summary = Domain.read(path).summary()
    digits = 1e-7 if path.suffix == ".bdf" else 1e-11
    assert summary["measure"] == approx(warped_cube["volume"], rel=digits)
    assert summary["boundary_measure"] == approx(warped_cube["area"], rel=digits)
    assert (summary["boundaries"].get("base") or summary["boundaries"]["2"]) == approx(warped_cube["base"], rel=digits)
    assert summary["warnings"] == []


@pytest.mark.parametrize("suffix", [".vtu", ".xdmf"])
@pytest.mark.parametrize("name", ["tetra10", "hexahedron20", "hexahedron27", "wedge15"])
def test_curved_cells_from_vtk_writers(tmp_path, name, suffix, warped_cube):
    import pyvista

    grid, path = pyvista.read(WARPED / f"{name}.vtk"), tmp_path / f"cube{suffix}"
    grid = grid.extract_cells(grid["CellEntityIds"] == 1)
    if suffix == ".vtu":
        grid.save(path)
    else:
        (nodes,) = grid.cells_dict.values()
        kind = name.rstrip("0123456789")
        item = '<DataItem Dimensions="{0.shape[0]} {0.shape[1]}">{1}</DataItem>'
        cells, points = (item.format(array, " ".join(map(str, array.ravel()))) for array in (nodes, grid.points))
        path.write_text(
            f'<Xdmf><Domain><Grid><Topology TopologyType="{kind}_{nodes.shape[1]}">{cells}</Topology>'
            f"<Geometry>{points}</Geometry></Grid></Domain></Xdmf>"
        )
    domain = Domain.read(path)
    assert (domain.measure, domain.boundary_measure) == approx((warped_cube["volume"], warped_cube["area"]), rel=1e-11)


@pytest.mark.parametrize(("code", "order"), [(71, 2), (71, 3), (72, 1), (72, 2), (72, 3)])
def test_vtk_lagrange_cells(tmp_path, code, order, warped_cube):
    import pyvista
    from vtkmodules.vtkFiltersSources import vtkCellTypeSource

    source = vtkCellTypeSource()
    source.SetCellType(code)
    source.SetCellOrder(order)
    source.SetOutputPrecision(1)
    source.Update()
    grid = pyvista.wrap(source.GetOutput())
    grid.points = warped_cube["warp"](grid.points)
    grid.save(tmp_path / "cube.vtu")
    assert Domain.read(tmp_path / "cube.vtu").measure == approx(
        warped_cube["volume"] if order > 1 else 1.1575, rel=1e-7
    )


def test_vtk_polygonal_and_structured_data(tmp_path):
    import pyvista

    pyvista.Plane(i_size=3, j_size=1).save(tmp_path / "plane.vtk")
    pyvista.ImageData(dimensions=(2, 3, 4)).save(tmp_path / "voxels.vtk")
    assert_strip(Domain.read(tmp_path / "plane.vtk"), {}, {})
    assert Domain.read(tmp_path / "voxels.vtk").measure == approx(6)


def test_a_file_that_crashes_vtk_is_refused(written):
    """The first compressed block claims to be 2^62 bytes long."""
    header = base64.b64encode(np.array([1, 2**62, 2**62, 2**62], "<u8").tobytes()).decode()
    array = f'<DataArray type="Float64" NumberOfComponents="3" format="binary">{header}AAAA</DataArray>'
    cells = "".join(f'<DataArray type="Int64" Name="{name}"/>' for name in ("connectivity", "offsets", "types"))
    text = (
        '<VTKFile type="UnstructuredGrid" version="1.0" header_type="UInt64" compressor="vtkZLibDataCompressor">'
        f'<UnstructuredGrid><Piece NumberOfPoints="3" NumberOfCells="1"><Points>{array}</Points>'
        f"<Cells>{cells}</Cells></Piece></UnstructuredGrid></VTKFile>"
    )
    with pytest.raises(InputError, match="VTK's reader fails"):
        Domain.read(written("bad.vtu", text))


def test_every_piece_of_a_vtu_file_is_read(tmp_path):
    path = converted(tmp_path, "text.vtu")
    text = path.read_text()
    start, end = text.index("<Piece"), text.index("</UnstructuredGrid>")
    mesh = meshio.read(path)
    mesh.points[:, 1] += 2
    mesh.write(path, binary=False)
    path.write_text(path.read_text().replace("<Piece", text[start:end] + "<Piece"))
    assert Domain.read(path).summary()["regions"] == approx({"1": 2, "2": 4})


def test_med_families_make_overlapping_groups_and_node_groups(tmp_path):
    points = [[0.0, 0], [1, 0], [3, 0], [0, 1], [1, 1], [3, 1]]
    mesh = meshio.Mesh(
        points,
        [("quad", [[0, 1, 4, 3], [1, 2, 5, 4]])],
        cell_data={"cell_tags": [[-1, -2]]},
        point_data={"point_tags": [1, 0, 0, 1, 0, 0]},
    )
    mesh.cell_tags, mesh.point_tags = {-1: ["a", "all"], -2: ["b", "all"]}, {1: ["left"]}
    mesh.write(tmp_path / "strip.med")
    assert_strip(Domain.read(tmp_path / "strip.med"), OVERLAPPING[0], {"left": 1})
    assert_strip(Domain.from_meshio(mesh), OVERLAPPING[0], {})
    with h5py.File(tmp_path / "strip.med", "a") as file:
        file.copy("ENS_MAA/mesh", "ENS_MAA/other")
    with pytest.raises(InputError, match="2 meshes"):
        Domain.read(tmp_path / "strip.med")


def test_exodus_in_netcdf4(tmp_path):
    script = "import meshio, sys; m = meshio.read(sys.argv[1]); m.cell_data = {}; m.write(sys.argv[2])"
    subprocess.run([sys.executable, "-c", script, STRIP / "gmsh_export.vtk", tmp_path / "strip.e"], check=True)
    assert (tmp_path / "strip.e").read_bytes().startswith(b"\x89HDF")
    assert Domain.read(tmp_path / "strip.e").measure == approx(3)


def write_exodus(path, cell, points, **sets):
    """A file of one cell."""
    arrays = {"coord": points.T, "connect1": np.arange(1, len(points) + 1, dtype="i4")[None]}
    arrays |= {name: np.full(1, value, "i4") for name, value in (sets | {"eb_prop1": 1, "eb_status": 1}).items()}
    sizes = {"num_dim": 3, "num_nodes": len(points), "num_elem": 1, "num_el_blk": 1, "num_el_in_blk1": 1}
    sizes |= {"num_nod_per_el1": len(points), "len_name": 33, "len_string": 33}
    with netcdf_file(path, "w") as file:
        file.createDimension("time_step", None)
        for name, size in sizes.items():
            file.createDimension(name, size)
        axes = {size: name for name, size in reversed(sizes.items())}
        for name, array in arrays.items():
            file.createVariable(name, array.dtype, [axes[size] for size in array.shape])[:] = array
        file.variables["connect1"].elem_type, file.variables["eb_prop1"].name = cell, "ID"
        file.createVariable("time_whole", "d", ["time_step"])
        file.version = file.api_version = np.float32(5.1)
        file.title, file.floating_point_word_size, file.file_size = "cell", np.int32(8), np.int32(0)
    return path


@pytest.mark.parametrize(("kind", "size"), [("tetra", 10), ("hexahedron", 20), ("hexahedron", 27), ("wedge", 15)])
def test_exodus_node_order_is_what_vtk_takes_it_for(tmp_path, kind, size, warped_cube):
    import pyvista

    path = write_exodus(tmp_path / "cell.exo", f"{kind[:5]}{size}", warped_cube["warp"](EXODUS[kind][size].nodes))
    pyvista.read(path)["Element Blocks"][0].save(tmp_path / "cell.vtu")
    ours, theirs = Domain.read(path), Domain.read(tmp_path / "cell.vtu")
    assert (ours.measure, ours.boundary_measure) == approx((theirs.measure, theirs.boundary_measure), rel=1e-6)


def test_exodus_sides_of_a_hexahedron(tmp_path):
    sets = {f"elem_ss{side}": 1 for side in range(1, 7)} | {f"side_ss{side}": side for side in range(1, 7)}
    domain = Domain.read(write_exodus(tmp_path / "cube.g", "HEX8", EXODUS["hexahedron"][8].nodes, **sets))
    for side, (axis, end) in enumerate([(1, 0), (0, 1), (1, 1), (0, 0), (2, 0), (2, 1)], 1):
        assert (domain.mesh.points[domain.mesh.facets[domain.facets_in(side)], axis] == end).all()


def test_a_missing_data_file_is_named(tmp_path):
    path = converted(tmp_path, "heavy.xdmf")
    path.with_suffix(".h5").unlink()
    with pytest.raises(InputError, match=r"heavy\.h5 is missing"):
        Domain.read(path)


@pytest.mark.parametrize(("name", "tags"), [("ok_22.msh", NAMED), ("overlap_41.msh", OVERLAPPING)])
def test_from_meshio(name, tags):
    domain = Domain.from_meshio(meshio.gmsh.read(STRIP / name))
    assert_strip(domain, *tags)
    assert list(domain.cells_in(2)) == list(domain.cells_in("b"))


@pytest.mark.parametrize("name", ["wedge18", "pyramid14", "tetra20", "hexahedron27"])
def test_from_meshio_knows_which_cells_are_left_in_gmsh_order(name, warped_cube):
    assert Domain.from_meshio(meshio.gmsh.read(WARPED / f"{name}.msh")).measure == approx(warped_cube["volume"])


def test_a_gmsh_file_needs_no_heavy_library_but_meshio():
    script = (
        "import sys; from ridgepde.mesh.domain import Domain; Domain.read(sys.argv[1]); Domain.box([0, 0], [1, 1]);"
        "print(*{'meshio', 'shapely', 'h5py', 'netCDF4', 'vtkmodules', 'ufl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, STRIP / "ok_41.msh"], text=True).strip() == "meshio"


def cuts(path, count, seed):
    data = path.read_bytes()
    generator = np.random.default_rng(seed)
    breaks = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
    places = [*generator.integers(len(data), size=count), *generator.permutation(breaks)[:count]]
    return [data[:place] for place in [*places, *range(len(data) - min(count, 12), len(data))]]


@pytest.mark.parametrize("name", [*list(TAGS)[:5], *list(TAGS)[-6:], *WRITERS, "hexahedron20.med"])
def test_a_file_cut_short_is_refused_or_read_whole(tmp_path, name, capfd):
    source = converted(tmp_path, name) if name in WRITERS else (STRIP if name in TAGS else WARPED) / name
    whole, path = Domain.read(source).summary(), tmp_path / f"cut{source.suffix}"
    capfd.readouterr()
    for data in cuts(source, 3 if source.suffix == ".vtk" else 40, seed=4):  # VTK starts a process for each
        path.write_bytes(data)
        try:
            summary = Domain.read(path).summary()
        except InputError as error:
            assert path.name in str(error)
            continue
        # Four formats need no end mark: a cut that leaves a valid file can only be suspected.
        if path.suffix in (".inp", ".mesh", ".vtk", ".bdf") and "cut short" in " ".join(summary["warnings"]):
            continue
        assert summary["measure"] == approx(whole["measure"]), data[-80:]
        if path.suffix not in (".inp", ".vtk"):  # where tags are an optional tail
            assert summary == whole
    assert capfd.readouterr() == ("", "")
