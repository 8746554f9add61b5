"""The process that runs Gmsh. It takes one job on stdin, and answers with a domain's parts or a refusal's text."""

from __future__ import annotations

import faulthandler
import os
import pickle
import sys
from pathlib import Path
from typing import Any

from ridgepde.errors import InputError
from ridgepde.mesh.cad import INSTALL, MAX_SECONDS


def _answer(path: Path, name: str, scale: float | None, tolerance: float | None) -> Any:
    try:
        import gmsh
    except (ImportError, OSError) as error:  # its wheel needs the system's OpenGL libraries
        return f"{INSTALL}. It does not load here: {error}"
    from ridgepde.mesh.cad.meshing import meshed
    from ridgepde.mesh.cad.model import opened

    gmsh.initialize(readConfigFiles=False, interruptible=False)
    gmsh.option.setNumber("General.Terminal", 0)
    try:
        return meshed(opened(path, name, warns_of_units=scale is None), scale or 1.0, tolerance)
    except InputError as error:
        return str(error)
    except Exception as error:  # Gmsh raises no other class
        return f"Gmsh fails on it ({str(error)[:200]}). It may be damaged: export it again"


if __name__ == "__main__":
    faulthandler.dump_traceback_later(MAX_SECONDS + 10, exit=True)  # in case the parent has been killed
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # OpenCASCADE prints
        pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), answers)
