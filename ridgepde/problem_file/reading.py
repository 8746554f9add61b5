"""From a problem file to a problem, and from any mistake back to its place in the file."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ridgepde.errors import InputError, Key
from ridgepde.problem_file import keys, schema
from ridgepde.problem_file.document import LIMIT_BYTES, DocumentError, Entry, parse
from ridgepde.problem_file.fields import FieldFiles, Trail
from ridgepde.problem_file.messages import LocatedError, excerpt, located, printable

if TYPE_CHECKING:
    from ridgepde.mesh.domain import Domain
    from ridgepde.problems.problem import Problem


def read_problem(path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Problem:
    """The problem in a YAML file. `overrides` maps dotted keys, such as "solve.tolerance", to new values."""
    return ProblemFile(path, overrides).problem()


class ProblemFile:
    """A file whose structure has been checked. `settings` holds what it and the overrides give."""

    def __init__(
        self, path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None, named_by: Trail | None = None
    ) -> None:
        self.path = Path(path)
        self._lines: list[str] = []
        self._root = Entry(None, 0, 0)
        self._overrides: dict[Key, str] = {}
        with self.explaining():
            self.settings = self._read(overrides or {})
            trail = (named_by or Trail()).to(self.path)
            self._fields = FieldFiles(
                self.settings.get("fields", {}), trail, lambda path: ProblemFile(path, None, trail)
            )

    def problem(self, domain: Domain | None = None) -> Problem:
        """On that `domain`, if the file's own has been read before."""
        from ridgepde.problem_file.building import problem_of

        with self.explaining():
            return problem_of(self.settings, self.path.parent, self._fields.opened(), domain)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Add the file, line, key and offending text to any InputError raised inside."""
        try:
            yield
        except LocatedError:
            raise
        except InputError as error:
            raise self._located(error) from None

    def _read(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        text = _text_of(self.path)
        self._lines = text.split("\n")
        self._root = parse(text)
        if not isinstance(self._root.data, dict):
            cause = "is empty" if self._root.data is None else "is not a problem file"
            raise InputError(f"this {cause}. A problem file is YAML with at least the keys 'domain' and 'equation'.")
        data = keys.normalised(self._root.data)
        for dotted, value in overrides.items():
            key = keys.key_of(dotted)
            self._overrides[key] = f"{dotted}={'null' if value is None else value}"
            keys.override(data, key, value)
        settings = schema.validated(data)
        self._warn_of_idle_definitions(settings)
        # Elsewhere a decimal comma gives a list the wrong length. Here it could turn a rectangle into a solid.
        box = ("domain", "box")
        if len(settings["domain"].get("box", [[]])[0]) == 3 and not self._override_at(box):
            corners = self._find(box)[0].children.values()
            if all(corner.doubt for corner in corners):
                raise InputError("these corners can be read in 2D or in 3D. For 3D put a space after every comma.", box)
        return settings

    def _warn_of_idle_definitions(self, settings: dict[str, Any]) -> None:
        """A misspelt name in an override would otherwise leave the problem as it was, in silence."""
        for name in settings.get("define", ()):
            text = self._overrides.get(("define", name))
            if text and name not in _words(settings):
                message = f"--set {text} has no effect: {self.path} never uses that name. Check its spelling and case."
                warnings.warn(printable(message), stacklevel=2)

    def _find(self, key: Key) -> tuple[Entry, int]:
        """The deepest node along `key`, and how many of its parts led there."""
        node = self._root
        for depth, part in enumerate(key):
            found = [child for name, child in node.children.items() if str(keys.spelt(name, key[:depth])) == str(part)]
            if not found:
                return node, depth
            node = found[-1]
        return node, len(key)

    def _override_at(self, key: Key) -> str | None:
        """The last override that gave the value at `key`, or added a key on its way that the file lacks."""
        depth = self._find(key)[1]
        for given, text in reversed(self._overrides.items()):
            shared = len(os.path.commonprefix([list(map(str, given)), list(map(str, key))]))
            if shared == len(given) or shared > depth:
                return text
        return None

    def _located(self, error: InputError) -> LocatedError:
        key, message = error.key, str(error)
        if isinstance(error, DocumentError):
            return located(self.path, key, message, error.line, excerpt(self._lines, error.line, error.line))
        if override := self._override_at(key):
            return located(f"{self.path}, --set {override}", key, message)
        node, depth = self._find(key)
        if depth == 0:
            return located(self.path, key, message)
        if node.doubt:
            message += f"\nNote that {node.doubt}."
        for given, text in self._overrides.items():
            if given[: len(key)] == key:
                message += f"\nThis was changed by --set {text}."
        return located(self.path, key, message, node.line, excerpt(self._lines, node.line, node.last_line))


def _words(data: Any) -> set[str]:
    """The words in all the values of nested lists and maps."""
    if isinstance(data, dict | list):
        return set().union(*map(_words, data.values() if isinstance(data, dict) else data))
    return set(re.findall(r"\w+", data)) if isinstance(data, str) else set()


def _text_of(path: Path) -> str:
    try:
        # A comment saved in another encoding does no harm; the parser refuses a value that lost a character.
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(LIMIT_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the file: {getattr(error, 'strerror', error)}. Check the path.") from None
    if len(text) > LIMIT_BYTES:
        raise InputError(f"a problem file is limited to {LIMIT_BYTES:,} characters. Put the geometry in a mesh file.")
    return text.replace(
        "\xa0", " "
    )  # text copied from a web page has non-breaking spaces, which YAML takes for letters
