"""Text decks that may include other files."""

from __future__ import annotations

import re
from pathlib import Path

from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import check_bytes

MAX_FILES = 1_000  # also what stops a file that includes itself
MAX_DEPTH = 20


def deck_text(path: Path, include: re.Pattern[str]) -> str:
    """The text of `path`, with each match of `include` replaced by the file that its first group names."""
    sizes: list[int] = []

    def expanded(file: Path, depth: int) -> str:
        if not file.is_file():
            raise InputError(f"it includes {file.name}, which is missing. Copy that file along with it")
        sizes.append(file.stat().st_size)
        check_bytes(sum(sizes))
        if len(sizes) > MAX_FILES or depth > MAX_DEPTH:
            raise InputError("its included files are too many, or include each other. Export the mesh as one file")
        text = "\n" + file.read_text("utf-8-sig", "replace")
        return include.sub(lambda match: expanded(path.parent / _file_name(match[1]), depth + 1), text)

    return expanded(path, 0)


def _file_name(text: str) -> str:
    """A name may be quoted, and run over several lines, whose indents are no part of it."""
    return "".join(line.strip() for line in text.strip().strip("'\"").split("\n")).replace("\\", "/")
