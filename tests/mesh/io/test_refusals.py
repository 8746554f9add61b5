from pathlib import Path

import pytest

from ridgepde.errors import InputError
from ridgepde.mesh.build import mesh_data
from ridgepde.mesh.domain import Domain

MESHES = Path(__file__).parent / "meshes"
SUFFIXES = [".msh", ".med", ".mesh", ".meshb", ".inp", ".bdf", ".exo", ".vtk", ".vtu", ".xdmf", ".stl"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("content", [b"", b"hello\n", bytes(range(256)) * 4], ids=["empty", "text", "binary"])
def test_what_is_no_mesh_is_refused_by_name_and_in_plain_text(written, suffix, content, capfd):
    with pytest.raises(InputError, match=rf"junk\{suffix}.*[Ee]xport") as caught:
        Domain.read(written("junk" + suffix, content))
    assert str(caught.value).isprintable()
    assert capfd.readouterr() == ("", "")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.msh: there is no such file"):
        Domain.read(tmp_path / "gone.msh")


def test_a_mesh_of_lines_gets_the_likely_cause():
    with pytest.raises(InputError, match="Physical Surface"):
        Domain.read(MESHES / "strip/only_lines_41.msh")


def test_a_name_loses_its_control_characters(written):
    data = (MESHES / "strip/ok_41.msh").read_bytes().replace(b'"left"', b'"\x1b[31mleft"')
    assert Domain.read(written("red.msh", data)).boundaries[0].name == "\ufffd[31mleft"


def test_the_declared_count_is_refused_before_any_cell_is_read(written):
    data = (MESHES / "strip/ok_22.msh").read_bytes().replace(b"$Elements\n46", b"$Elements\n5000001")
    with pytest.raises(InputError, match="5,000,001 elements, and the limit is 5,000,000"):
        Domain.read(written("huge.msh", data))


@pytest.mark.parametrize("path", [*sorted(MESHES.glob("*/tetra10.*")), *sorted(MESHES.glob("*/*.[ex]*"))])
def test_every_format_keeps_the_limit(monkeypatch, path):
    monkeypatch.setattr(mesh_data, "MAX_CELLS", 1)
    with pytest.raises(InputError, match="elements, and the limit is 1"):
        Domain.read(path)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("ok_22", b"$Elements\n46", b"$Elements\n45", "46 elements, not 45"),
        ("ok_22", b"\n1 0 0 0\n", b"\n0 0 0 0\n", "Renumber"),
        ("ok_22", b"\n1 0 0 0\n", b"\n2000000000 0 0 0\n", "Renumber"),
        ("ok_41", b" 27 1 27\n", b" 27 0 26\n", "Renumber"),
        ("ok_41", b" 27 1 27\n", b" 27 1 9000000000\n", "Renumber"),
        ("ok_22", b"\n46 2 2", b"\n46 34 2", "Gmsh's type 34"),
    ],
)
def test_gmsh_files_that_meshio_would_misread(written, name, old, new, words):
    data = (MESHES / f"strip/{name}.msh").read_bytes()
    assert old in data
    with pytest.raises(InputError, match=words):
        Domain.read(written("odd.msh", data.replace(old, new)))
