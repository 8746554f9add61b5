"""CAD files, which Gmsh opens and meshes in a child process: it keeps global state, prints, and can crash."""

from __future__ import annotations

import os
import pickle
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ridgepde.errors import InputError
from ridgepde.mesh.groups import plain
from ridgepde.parallel.communicator import serial_environment, world

# Each format's suffixes, and what its files hold near their start and their end.
FORMATS = {
    "STEP": (".step .stp .p21", rb"ISO-10303-21\s*;", rb"END-ISO-10303-21\s*;"),
    "IGES": (".iges .igs", rb"S[ 0]{6}1\s", rb"T[ 0]{6}1"),
    "BREP": (".brep .brp .rle", rb"CASCADE Topology", rb"\*\s+[-+ie]\d+ \d+\s"),
}
MAX_BYTES, MAX_SECONDS = 50_000_000, 300
INSTALL = "CAD files need Gmsh: pip install 'ridgepde[cad]'"


def format_of(path: Path) -> str | None:
    return next((name for name, entry in FORMATS.items() if path.suffix.lower() in entry[0].split()), None)


def read(path: Path, scale: float | None, tolerance: float | None) -> Any:
    """The parts of a domain, and its gaps. Under MPI the first rank meshes, so that all have the same cells."""
    with world().together():
        try:
            answer = _read(path, scale, tolerance) if world().is_root else None
        except InputError as error:
            raise InputError(f"cannot read the CAD file {plain(str(path))}: {plain(str(error))}") from None
    return world().gather(answer)[0]


def _read(path: Path, scale: float | None, tolerance: float | None) -> Any:
    _check_ends(path, name := str(format_of(path)))
    if find_spec("gmsh") is None:
        raise InputError(INSTALL)
    command = [sys.executable, "-P", "-m", f"{__name__}.child"]
    environment = serial_environment() | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    job = pickle.dumps((path.absolute(), name, scale, tolerance))
    try:
        done = subprocess.run(command, input=job, capture_output=True, env=environment, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired:
        raise InputError(f"meshing it passed the limit of {MAX_SECONDS} s. Remove small features") from None
    if done.returncode or not done.stdout:
        raise InputError("Gmsh crashes on it. It may be damaged: export it again, or mesh it with another program")
    if isinstance(answer := pickle.loads(done.stdout), str):
        raise InputError(answer)
    # OpenCASCADE skips what it cannot parse, and says so only in print.
    if fault := re.search(rb"ERR Step\w+ *: *([\w ]+)", done.stderr):
        raise InputError(f"it is damaged ({fault[1].decode().strip()}). Export it again")
    return answer


def _check_ends(path: Path, name: str) -> None:
    try:
        if not path.is_file():
            raise InputError("there is no such file. Check the path")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise InputError(f"it has {size:,} bytes, and the limit is {MAX_BYTES:,}. Export only the part to solve")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path") from None
    if not re.search(FORMATS[name][1], data[:10_000]):
        raise InputError(f"it is {'empty' if not size else f'damaged, or no {name} file'}. Export it again")
    if not re.search(FORMATS[name][2], data[-10_000:] + b"\n"):
        raise InputError("it is damaged or cut short, for its end is missing. Export it again")
