"""A ParaView collection: NAME.pvd, which lists NAME-times/NAME_0000.vtu and the rest with their times."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from xml.etree import ElementTree

from ridgepde.files import replacing
from ridgepde.plotting.field import SampledField
from ridgepde.plotting.vtu import write_vtu


def grids_of(path: Path) -> Path:
    """The folder of a collection's grids."""
    return path.with_name(f"{path.stem}-times")


def write_pvd(times: Iterable[float], fields: Iterable[SampledField], path: str | os.PathLike[str]) -> None:
    """One field is held at a time, and no earlier file is replaced until all the new ones are whole."""
    path = Path(path)
    root = ElementTree.Element("VTKFile", type="Collection", version="1.0", byte_order="LittleEndian")
    collection = ElementTree.SubElement(root, "Collection")
    with replacing(path) as index, ExitStack() as stack:
        for number, (time, field) in enumerate(zip(times, fields, strict=True)):
            name = f"{grids_of(path).name}/{path.stem}_{number:04}.vtu"
            write_vtu(field, stack.enter_context(replacing(path.parent / name, is_first=not number)))
            ElementTree.SubElement(collection, "DataSet", timestep=repr(float(time)), part="0", file=name)
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(index, encoding="utf-8", xml_declaration=True)
        remove_pvd(path)  # so that no list ever names a mixture of two runs


def remove_pvd(path: Path) -> None:
    """With its grids, and with their folder unless that holds anything else."""
    path.unlink(missing_ok=True)
    folder, pattern = grids_of(path), re.compile(re.escape(path.stem) + r"_\d{4,}\.vtu")
    for file in folder.iterdir() if folder.is_dir() else ():
        if pattern.fullmatch(file.name):
            file.unlink()
    with suppress(OSError):
        folder.rmdir()
