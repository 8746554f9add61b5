"""Mesh files. Each format has a module whose `read(path)` gives a `MeshData`."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import MeshData, check_bytes
from ridgepde.mesh.groups import plain

Made = TypeVar("Made")

# The module, the format's name and its suffixes.
FORMATS = [
    ("gmsh", "Gmsh", ".msh .msh1 .msh2 .msh4 .gmsh"),
    ("med", "MED", ".med .mmed .rmed"),
    ("medit", "Medit", ".mesh .meshb"),
    ("abaqus", "Abaqus", ".inp"),
    ("nastran", "Nastran", ".bdf .nas .fem .dat"),
    ("exodus", "Exodus", ".exo .e .ex2 .exii .g .gen"),
    ("vtk", "VTK", ".vtk .vtu"),
    ("xdmf", "XDMF", ".xdmf .xmf"),
]


def read(path: Path, made: Callable[[MeshData], Made]) -> Made:
    """What is `made` of a file's contents. Any refusal names the file."""
    try:
        return made(_read(path))
    except InputError as error:
        raise InputError(f"cannot read the mesh {plain(str(path))}: {plain(str(error))}") from error.__cause__


def _read(path: Path) -> MeshData:
    try:
        if not path.is_file():
            raise InputError("there is no such file. Check the path")
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path") from None
    found = [entry for entry in FORMATS if path.suffix.lower() in entry[2].split()]
    if not found:
        known = ", ".join(f"{name} ({suffixes.split()[0]})" for _, name, suffixes in FORMATS)
        known += ", or as CAD: STEP (.step), IGES (.iges), BREP (.brep)"
        raise InputError(f"{path.suffix!r} is not the suffix of a known mesh format. Export it as one of {known}")
    if size == 0:
        raise InputError("the file is empty. Export it again")
    check_bytes(size)
    module, name, _ = found[0]
    reader = import_module(f"{__name__}.{module}")
    try:
        return reader.read(path)
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{error.strerror}. Make the file readable") from None
    except Exception as error:  # on damaged files, the libraries under the readers raise every kind
        detail = f"{type(error).__name__}: {str(error)[:200]}"
        raise InputError(f"it is damaged, cut short or not a {name} file ({detail}). Export it again") from error
