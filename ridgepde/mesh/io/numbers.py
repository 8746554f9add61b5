"""Runs of numbers in text and binary files."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError


def cut_short(detail: str) -> InputError:
    return InputError(f"it is cut short or damaged: {detail}. Export or copy it again")


def text_of(name: bytes) -> str:
    """A name from a file, where it may be padded to a fixed width."""
    return name.partition(b"\0")[0].decode("utf-8", "replace").strip()


def parse(text: bytes | str, dtype: Any = float) -> Floats:
    """The numbers in a text that has only white space between them."""
    # Before 2.3, NumPy only warns of a word that is no number, and drops all from there on.
    with warnings.catch_warnings(action="error", category=DeprecationWarning):
        return np.empty(0, dtype) if text.isspace() else np.fromstring(text, dtype, sep=" ")


def line_ends(text: bytes) -> Ints:
    """How many words a text has up to the end of each of its lines. Blank lines are left out."""
    codes = np.frombuffer(b" " + text + b"\n", np.uint8)
    is_space = codes <= ord(" ")
    ends = np.searchsorted(np.flatnonzero(is_space[:-1] > is_space[1:]), np.flatnonzero(codes == ord("\n")))
    return ends[np.diff(ends, prepend=0) > 0]


class Stream:
    """Numbers taken in turn. In binary data, `types` gives the NumPy type for each letter that `take` is called with;
    "d" is a real number, and the others are integers."""

    def __init__(self, data: bytes | memoryview, types: dict[str, str] | None = None, dtype: Any = float) -> None:
        self.data: Any = data if types else parse(bytes(data), dtype)
        self.types = types
        self.position = 0

    def take(self, letter: str, count: int) -> Floats:
        return self.records((letter, 1), count=count)[0].ravel() if self.types else self._text(letter, count)

    def one(self, letter: str) -> int:
        return int(self.take(letter, 1)[0])

    def records(self, *fields: tuple[str, int], count: int) -> list[Floats]:
        """`count` records of fields (letter, width), as an array (count, width) for each field."""
        if self.types:
            record = np.dtype([("", self.types[letter], (width,)) for letter, width in fields])
            table = np.frombuffer(self._advance(count * record.itemsize), record)
            columns = [table[name] for name in record.names or ()]
        else:
            ends = np.cumsum([width for _, width in fields])
            columns = np.split(self._advance(count * int(ends[-1])).reshape(count, ends[-1]), ends[:-1], axis=1)
        return [
            column.astype(float if letter == "d" else np.int64)
            for column, (letter, _) in zip(columns, fields, strict=True)
        ]

    def finish(self) -> None:
        rest = self.data[self.position :]
        if len(bytes(rest).strip() if self.types else rest):
            raise cut_short("a section holds more than its header says")

    def _text(self, letter: str, count: int) -> Floats:
        return self._advance(count).astype(float if letter == "d" else np.int64, copy=False)

    def _advance(self, length: int) -> Any:
        if not 0 <= length <= len(self.data) - self.position:
            raise cut_short("a section holds less than its header says")
        self.position += length
        return self.data[self.position - length : self.position]


def run_of(values: Ints, start: int, width: int, header: slice) -> Ints:
    """The records (n, width) from `start` on, for as long as their `header` columns repeat."""
    if width <= 0 or start + width > len(values):
        raise cut_short("the list of cells ends within a cell")
    records = values[start : start + (len(values) - start) // width * width].reshape(-1, width)
    window = 16
    while True:
        differs = (records[:window, header] != records[0, header]).any(axis=1)
        if differs.any():
            return records[: differs.argmax()]
        if window >= len(records):
            return records
        window *= 8


class Numbering:
    """The positions of the labels that a file gives its nodes or elements."""

    def __init__(self, labels: Ints, what: str = "node") -> None:
        self.order = np.argsort(labels, kind="stable")
        self.labels, self.what = labels[self.order], what
        if (repeated := self.labels[1:] == self.labels[:-1]).any():
            raise InputError(f"{what} {self.labels[repeated.argmax()]} is defined twice. Renumber the mesh")

    def find(self, labels: Ints) -> Ints:
        """The position of each label, or -1."""
        if not len(self.labels):
            return np.full(labels.shape, -1)
        if self.labels[-1] - self.labels[0] == len(self.labels) - 1:
            places = labels - self.labels[0]
        else:
            places = np.searchsorted(self.labels, labels)
        return np.where(self.labels.take(places, mode="clip") == labels, self.order.take(places, mode="clip"), -1)

    def __call__(self, labels: Ints) -> Ints:
        positions = self.find(labels)
        if (positions < 0).any():
            raise cut_short(f"{self.what} {labels[positions < 0][0]} is used but not defined")
        return positions
