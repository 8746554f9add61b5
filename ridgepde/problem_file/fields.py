"""`fields`: the other problem files and the saved solutions that a file names."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ridgepde.errors import InputError

# Files that one problem file may reach through its fields, counting each as often as it is named.
LIMIT_FILES = 20


@dataclass(frozen=True)
class Trail:
    """The files that lead to one, and all that have been reached from the first."""

    chain: tuple[Path, ...] = ()
    reached: list[Path] = field(default_factory=list)

    def to(self, path: Path) -> Trail:
        return Trail((*self.chain, path), self.reached)


class FieldFiles:
    """Reads all the problem files at once, so that a mistake in any is met before the first solve."""

    def __init__(self, given: Mapping[str, str], trail: Trail, read: Callable[[Path], Any]) -> None:
        """`trail` ends at the file that names these. `read` makes a ProblemFile."""
        chain, reached = trail.chain, trail.reached
        self._entries: dict[str, Any] = {}
        for name, text in given.items():
            path, key = chain[-1].parent / os.path.expanduser(text), ("fields", name)
            if not os.path.isfile(path):
                raise InputError(f"there is no file {path}. Give a problem file or a saved solution.", key)
            if circle := [k for k, earlier in enumerate(chain) if path.samefile(earlier)]:
                names = " → ".join(each.name for each in (*chain[circle[0] :], path))
                raise InputError(
                    f"this file names itself through its fields, in a circle: {names}. A field is solved first, so it "
                    "cannot depend on the problem that uses it. Name a saved solution instead.",
                    key,
                )
            reached.append(path)
            if len(reached) > LIMIT_FILES:
                raise InputError(f"a problem file may reach at most {LIMIT_FILES} others through its fields.", key)
            is_saved = path.suffix.lower() == ".npz" or zipfile.is_zipfile(path)
            self._entries[name] = path if is_saved else read(path)

    def opened(self) -> dict[str, Any]:
        """Problems and solutions."""
        from ridgepde.drivers.afterwards import load
        from ridgepde.symbolic.text.scope import keyed

        fields = {}
        for name, entry in self._entries.items():
            with keyed(("fields", name)):
                fields[name] = load(entry) if isinstance(entry, Path) else entry.problem()
        return fields
