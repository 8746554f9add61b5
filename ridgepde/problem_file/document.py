"""YAML 1.2 to plain data that remembers where it stood, within limits on size, nesting and aliases.

The tree is built here from the parser's events: a loader would expand aliases and recurse before any limit applied.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from ridgepde.errors import InputError, Key
from ridgepde.problem_file import slips

LIMIT_BYTES = 1_000_000
LIMIT_VALUES = 50_000  # counted with aliases expanded; a polygon of 16,000 vertices fits
LIMIT_NESTING = 20  # a matrix for one region is at depth 5

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq")}


class DocumentError(InputError):
    """A mistake in the text itself, on `line`, counted from 0."""

    def __init__(self, message: str, key: Key = (), line: int = 0) -> None:
        super().__init__(message, key)
        self.line = line


@dataclass(slots=True)
class Entry:
    data: Any
    line: int  # from 0; that of its key, if it has one
    last_line: int
    children: dict[str | int, Entry] = field(default_factory=dict)
    size: int = 1  # the values in it, with aliases expanded
    characters: int = 0  # in those values
    height: int = 0
    doubt: str | None = None  # a slip that it may hold, to mention if it turns out wrong


def parse(text: str) -> Entry:
    """The one document in `text`, whose lines end in a plain newline."""
    if len(text) > LIMIT_BYTES:
        raise DocumentError(f"the text is longer than the limit of {LIMIT_BYTES:,} characters.")
    try:
        try:
            return _Composer(text, pure=False).document()
        except MarkedYAMLError:
            # The C parser is ten times as fast, but refuses some valid YAML 1.2, such as {mesh: C:/part.msh}.
            return _Composer(text, pure=True).document()
    except MarkedYAMLError as error:
        # An unclosed bracket or quote is noticed lines later; the context is where it opened.
        opened = error.context_mark and re.search("flow|quoted|simple key", error.context or "")
        lines = text.split("\n")
        line = min((error.context_mark if opened else error.problem_mark).line, len(lines) - 1)
        remedy = slips.syntax_remedy(error.problem, lines[line][:1000])
        raise DocumentError(f"this is not valid YAML: {error.problem}. {remedy}", line=line) from None
    except (ReaderError, UnicodeError):
        line = text.count("\n", 0, found.start()) if (found := re.search(r"[^\t\n -~\xa0-\ud7ff]", text)) else 0
        raise DocumentError("the text holds control characters. Save it as plain UTF-8.", line=line) from None


def parse_value(text: str) -> Any:
    """A YAML value, as `--set` takes it: "1e-8" is a number and "[0, 1]" a list."""
    return parse(text).data


def _scalar(text: str) -> Any:
    """An unquoted scalar in YAML 1.2's core schema. Infinities and NaN stay text: no key takes them."""
    if len(text) <= 5 and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    if re.fullmatch("0x[0-9a-fA-F]{1,15}|0o[0-7]{1,20}", text):
        return int(text, 0)
    return float(text) if _FLOAT.fullmatch(text) else text


def name_of(text: str) -> str | int:
    """An unquoted key: a whole number, such as a region's, or else the name as it was typed."""
    return int(text) if _INTEGER.fullmatch(text) and str(int(text)) == text else text


class _Yaml(YAML):
    def official_plug_ins(self) -> list[str]:
        """None is needed, and searching the disk for them takes longer than parsing a file."""
        return []


class _Composer:
    def __init__(self, text: str, pure: bool) -> None:
        self.lines = text.split("\n")
        self.events: Iterator[Any] = _Yaml(typ="safe", pure=pure).parse(text)
        self.anchors: dict[str, Entry] = {}
        self.size = self.characters = 0

    def document(self) -> Entry:
        root = Entry(None, 0, 0)
        for event in self.events:
            if isinstance(event, events.NodeEvent):
                node = self._node(event, (), in_flow=False)
                if root.data is None:
                    root = node
                elif node.data is not None:
                    raise DocumentError("a second document starts here. Keep one problem in a file.", line=node.line)
        return root

    def _node(self, event: Any, key: Key, in_flow: bool) -> Entry:
        line = event.start_mark.line
        if isinstance(event, events.AliasEvent):
            if (target := self.anchors.get(event.anchor)) is None:
                message = f"*{event.anchor} is a YAML alias, but no finished &{event.anchor} comes before it."
                raise DocumentError(message, key, line)
            self._count(target.size, target.characters, len(key) + target.height, key, line)
            return Entry(target.data, line, line, target.children, target.size, target.characters, target.height)
        if event.tag is not None and str(event.tag) not in _CORE_TAGS:
            raise DocumentError(f"the YAML tag {event.tag} has no meaning in a problem file. Remove it.", key, line)
        size, characters = self.size, self.characters
        is_scalar = isinstance(event, events.ScalarEvent)
        self._count(1, len(event.value) if is_scalar else 0, len(key), key, line)
        if is_scalar:
            node = self._scalar(event, key, in_flow)
        else:
            node = (self._mapping if isinstance(event, events.MappingStartEvent) else self._sequence)(event, key)
            node.height = 1 + max((child.height for child in node.children.values()), default=0)
        node.size, node.characters = self.size - size, self.characters - characters
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _count(self, size: int, characters: int, depth: int, key: Key, line: int) -> None:
        self.size += size
        self.characters += characters
        if depth > LIMIT_NESTING:
            raise DocumentError(f"lists and maps are nested past the limit of {LIMIT_NESTING} levels.", key[:3], line)
        if self.size > LIMIT_VALUES or self.characters > LIMIT_BYTES:
            limit = f"{LIMIT_VALUES:,} values" if self.size > LIMIT_VALUES else f"{LIMIT_BYTES:,} characters"
            remedy = "Put a large geometry in a mesh file, and a repeated expression under 'define'."
            raise DocumentError(f"with its aliases expanded, the file passes the limit of {limit}. {remedy}", key, line)

    def _scalar(self, event: Any, key: Key, in_flow: bool) -> Entry:
        text, line, end = self._text(event, key), event.start_mark.line, event.end_mark
        is_text = event.style if event.tag is None else str(event.tag).endswith(":str")
        if in_flow and text and not event.style:
            rest = self.lines[end.line][end.column : end.column + 1000]
            in_braces = not isinstance(key[-1], int)
            if slip := slips.cut_expression(text, rest) or (in_braces and slips.cut_number(text, rest)):
                raise DocumentError(slip, key, line)
        return Entry(text if is_text else _scalar(text), line, max(line, end.line - (end.column == 0)))

    def _text(self, event: Any, key: Key) -> str:
        if "\ufffd" in event.value:
            message = "this holds a character that is not UTF-8. Save the file as UTF-8."
            raise DocumentError(message, key, event.start_mark.line)
        return event.value

    def _sequence(self, start: Any, key: Key) -> Entry:
        first = start.start_mark
        node = Entry([], first.line, first.line)
        while not isinstance(event := next(self.events), events.SequenceEndEvent):
            child = node.children[len(node.data)] = self._node(event, (*key, len(node.data)), start.flow_style)
            node.data.append(child.data)
            node.last_line, node.doubt = child.last_line, node.doubt or child.doubt
        is_flat = not any(child.height for child in node.children.values())
        if start.flow_style and is_flat and event.end_mark.line == first.line:
            node.doubt = slips.decimal_comma_in_list(self.lines[first.line][first.column : event.end_mark.column])
        return node

    def _mapping(self, start: Any, key: Key) -> Entry:
        node = Entry({}, start.start_mark.line, start.start_mark.line)
        lines: dict[str, int] = {}
        while not isinstance(event := next(self.events), events.MappingEndEvent):
            line = event.start_mark.line
            if not isinstance(event, events.ScalarEvent):
                raise DocumentError("a key must be a plain name. Check the braces and colons.", key, line)
            text = self._text(event, key)
            if text in lines:
                message = f"the key '{text}' is repeated: it is also on line {lines[text] + 1}. Keep one of the two."
                raise DocumentError(message, (*key, text), line)
            lines[text], name = line, text if event.style else name_of(text)
            self._count(0, len(text), 0, key, line)
            child = node.children[name] = self._node(next(self.events), (*key, text), start.flow_style)
            node.data[name] = child.data
            child.line = line
            node.last_line = child.last_line = line if child.data is None else child.last_line
        return node
