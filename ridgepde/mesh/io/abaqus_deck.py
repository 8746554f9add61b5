"""The keywords of an Abaqus input file, and the nodes, elements and sets of each of its parts."""

from __future__ import annotations

import io
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import check_count
from ridgepde.mesh.io.abaqus_cells import element_type, family_of
from ridgepde.mesh.io.abaqus_records import element_rows
from ridgepde.mesh.io.decks import deck_text
from ridgepde.mesh.io.numbers import Numbering, cut_short

INCLUDE = re.compile(r'\n[ \t]*\*include\s*,\s*input\s*=[ \t]*"?([^"\n,]+).*', re.IGNORECASE)
KEYWORD = re.compile(r"\n[ \t]*\*((?:.*,[ \t]*\n(?=.*=)(?![ \t]*\*))*.*)")
WORD = re.compile(r',((?:"[^"]*"|[^,])*)')
SECTIONS = {"solidsection", "shellsection", "shellgeneralsection", "membranesection", "cohesivesection"}
GENERATING = {"ngen", "nfill", "ncopy", "nmap", "elgen", "elcopy", "system", "import", "symmetricmodelgeneration"}
FLATTEN = "Import it into Abaqus/CAE and write it again, which lists every node and element"


@dataclass(frozen=True)
class Keyword:
    name: str  # lower case, without spaces
    options: dict[str, str]
    data: str

    def rows(self) -> list[list[str]]:
        lines = [line for line in self.data.split("\n") if line.strip(" \t,")]
        return [_words(line.rstrip(" \t,")) for line in lines]


def _words(line: str) -> list[str]:
    """What lies between the commas that are not quoted. Quotes may enclose any part, as in "my part".top."""
    words = WORD.findall("," + line) if '"' in line else line.split(",")
    return [word.replace('"', "").strip() for word in words]


def keywords(path: Path) -> list[Keyword]:
    text = re.sub(r"(?<=\n)[ \t]*\*\*.*\n?", "", deck_text(path, INCLUDE))
    found, matches = [], list(KEYWORD.finditer(text))
    for match, end in zip(matches, [*(match.start() for match in matches[1:]), len(text)], strict=False):
        name, *words = _words(match[1])
        pairs = (word.partition("=") for word in words)
        options = {"".join(key.lower().split()): value.strip() for key, _, value in pairs}
        keyword = Keyword("".join(name.lower().split()), options, text[match.end() : end])
        if keyword.name in GENERATING and (keyword.name != "system" or keyword.data.strip()):
            raise InputError(f"it places nodes or elements with *{keyword.name.upper()}. {FLATTEN}")
        if keyword.name in ("node", "element") and "input" in options:
            keyword = Keyword(keyword.name, options, deck_text(path.parent / options["input"], INCLUDE))
        found.append(keyword)
    if not found:
        raise InputError("it is not an Abaqus file, as it has no keywords. Export it again")
    for scope in ("part", "instance", "assembly"):
        if sum((keyword.name == scope) - (keyword.name == "end" + scope) for keyword in found):
            raise cut_short(f"a *{scope.title()} has no *End {scope.title()}")
    check_count(sum(_element_count(keyword) for keyword in found if keyword.name == "element"), "elements")
    check_count(sum(keyword.data.count("\n") for keyword in found if keyword.name == "node"), "nodes")
    return found


def _element_count(keyword: Keyword) -> int:
    cell = element_type(keyword.options.get("type", "").upper())
    return keyword.data.count(",") // (cell[1] + 1 if cell[1] > 15 else cell[1]) if cell else 0


@dataclass
class DeckPart:
    """A part, an instance with a mesh of its own, or the file's top level. Labels are local to it."""

    node_labels: list[Ints] = field(default_factory=list)
    points: list[Floats] = field(default_factory=list)
    cells: list[tuple[str, str, Ints]] = field(default_factory=list)  # a kind, a family, and rows of labels
    sets: list[Keyword | tuple[str, str, Ints]] = field(default_factory=list)  # a keyword, or its name, set and labels
    warnings: list[str] = field(default_factory=list)

    def take(self, keyword: Keyword) -> None:
        if keyword.name == "node" and keyword.data.strip():
            labels, option = self._take_nodes(keyword), "nset"
        elif keyword.name == "element":
            labels, option = self._take_elements(keyword), "elset"
        else:
            if keyword.name in ("nset", "elset", "surface", *SECTIONS):
                self.sets.append(keyword)
            return
        if option in keyword.options:
            self.sets.append((option, keyword.options[option], labels))

    def _take_nodes(self, keyword: Keyword) -> Ints:
        if keyword.options.get("system", "R").upper() != "R":
            raise InputError(f"its nodes are in cylindrical or spherical coordinates. {FLATTEN}")
        try:
            table = np.loadtxt(io.StringIO(keyword.data), delimiter=",", ndmin=2)[:, :4]
        except ValueError:  # coordinates may be left out, and then are zero
            rows = [[*row, "", "", ""][:4] for row in keyword.rows()]
            table = np.array([[float(word.upper().replace("D", "E") or 0) for word in row] for row in rows])
        self.node_labels.append(table[:, 0].astype(np.int64))
        self.points.append(np.pad(table[:, 1:], ((0, 0), (0, 4 - table.shape[1]))))
        return self.node_labels[-1]

    def _take_elements(self, keyword: Keyword) -> Ints:
        name = keyword.options["type"].upper()
        if (cell := element_type(name)) is None:
            kind, rows = "point", np.array([int(row[0]) for row in keyword.rows()], int)[:, None]
        elif cell[0] == "line":  # a beam may name a further node, which orients it
            kind, rows = "line", np.array([row[: cell[1] + 1] for row in keyword.rows()], int).reshape(-1, cell[1] + 1)
        else:
            kind, rows = cell[0], element_rows(keyword.data, name, cell[1], self.warnings)
        self.cells.append((kind, family_of(name, kind), rows))
        return rows[:, 0]


@dataclass
class Instance:
    """Parts put in place. Its labels and families index the mesh data's elements or points."""

    name: str
    parts: list[DeckPart]
    placement: list[list[str]] = field(default_factory=list)
    labels: dict[str, tuple[Numbering, Ints]] = field(default_factory=dict)  # the index of each label, by keyword
    families: list[tuple[str, Ints]] = field(default_factory=list)
