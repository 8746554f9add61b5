"""The sections of a Gmsh file, and a plainer file of its nodes and elements for meshio to read."""

from __future__ import annotations

import io
import re
from collections import defaultdict
from contextlib import redirect_stderr
from pathlib import Path
from tempfile import TemporaryFile

import meshio
import numpy as np
from meshio._mesh import topological_dimension

from ridgepde.errors import InputError
from ridgepde.mesh.build.mesh_data import check_count
from ridgepde.mesh.io.gmsh_text import NODE, binary_elements, binary_nodes, node_count
from ridgepde.mesh.io.node_orders import unsupported
from ridgepde.mesh.io.numbers import Numbering, Stream, cut_short, run_of

SECTION = re.compile(rb"\$(\w+)[ \t]*\r?\n")
FORMAT_1 = {"NOD": "Nodes", "NOE": "Nodes", "ELM": "Elements"}
PARAMETERS = re.compile(rb"^((?: *\S+ ){4}).*", re.MULTILINE)  # what follows a node's label and coordinates
LABEL_DIGITS = 8  # meshio makes a table with a row for every number up to the largest
BAD_LABEL = re.compile(rb"\n *(?:0|-\d+|\d{%d,})\s" % (LABEL_DIGITS + 1))

# meshio 5.3.5 reads these cells, and then fails to look up their dimension.
topological_dimension.update(wedge15=3, pyramid13=3)


class GmshFile:
    def __init__(self, path: Path) -> None:
        self.sections = _sections(path.read_bytes())
        line, _, one = bytes(self.sections["MeshFormat"]).partition(b"\n")
        self.version, is_binary, self.size = (float(word) for word in line.split())
        if not (2 <= self.version < 3 or self.version in (1, 4, 4.1)):
            raise InputError(f"Gmsh's format {self.version:g} is not supported. Save it in format 4.1 or 2.2")
        if is_binary and np.frombuffer(one, "i4", 1) != 1:
            raise InputError("it is binary, from a machine with another byte order. Export it as text")
        self.types = {"i": "i4", "s": f"i{self.size:.0f}", "d": "f8"} if is_binary else None
        if "ParametricNodes" in self.sections:
            if is_binary:
                raise InputError("it is binary, of format 2.2 and with parametric nodes. Set Mesh.SaveParametric = 0")
            self.sections["Nodes"] = self.sections["ParametricNodes"]
        if not {"Nodes", "Elements"} <= self.sections.keys():
            raise cut_short("it has no nodes or no elements")

    def mesh(self) -> meshio.Mesh:
        """The nodes and cells, with each cell's entity in format 4 and its physical number in format 2."""
        count = self._checked_count("Elements")
        self._checked_count("Nodes")
        self._check_labels()
        nodes, elements = self.sections["Nodes"], self.sections["Elements"]
        if not self.types and (self.version == 4 or "ParametricNodes" in self.sections):
            nodes = memoryview(PARAMETERS.sub(rb"\1", bytes(nodes)))
        try:
            if self.version < 4:
                if not self.types:
                    nodes, elements = binary_nodes(nodes), binary_elements(elements, self.version)
                nodes, numbering = _renumbered(nodes)
                elements = _in_long_blocks(elements, numbering)
            mesh = self._read(nodes, elements)
        except OSError as error:
            raise InputError(f"a temporary copy failed ({error.strerror}). Set TMPDIR to a folder with room") from None
        except KeyError as error:
            raise unsupported(f"elements of Gmsh's type {error.args[0]}") from None
        except meshio.ReadError as error:  # finding out beforehand would take a second pass over every file
            if "parametric" not in str(error):
                raise
            mesh = self._read(self._without_parameters(), elements)
        found = sum(map(len, mesh.cells))
        if not self.types and self.version >= 4:  # meshio skips lines past the declared count
            found = max(found, len(re.findall(rb"\n *\d", elements)) - len(mesh.cells))
        if found != count:
            raise cut_short(f"it lists {found} elements, not {count}")
        return mesh

    def _read(self, nodes: memoryview, elements: memoryview) -> meshio.Mesh:
        """meshio sees no other section: it fails on SaveAll's and partitions' entities, and on some names. It needs a
        real file, takes the version "4" for 4.1, and prints a warning about the partitions of format 2."""
        is_binary = bool(self.types) or self.version < 4
        header = b"2.2 1 8" if self.version < 4 else b"%.1f %d %d" % (self.version, is_binary, self.size)
        one = b"\n" + np.int32(1).tobytes() if is_binary else b""
        with TemporaryFile() as file, redirect_stderr(io.StringIO()):
            file.write(b"$MeshFormat\n%b%b\n$EndMeshFormat\n$Nodes\n" % (header, one))
            file.writelines([nodes, b"$EndNodes\n$Elements\n", elements, b"$EndElements\n"])
            file.seek(0)
            return meshio.gmsh.main.read_buffer(file)

    def _header(self, name: str, count: int) -> list[int]:
        """The first numbers of a section."""
        start = bytes(self.sections[name][:200])
        if self.types and self.version >= 4:
            return Stream(start, self.types).take("s", count).tolist()
        return [int(word) for word in start.split()[:count]]

    def _checked_count(self, name: str) -> int:
        count = self._header(name, 2 if self.version >= 4 else 1)[-1]
        check_count(count, name.lower())
        return count

    def _check_labels(self) -> None:
        """meshio takes node 0 for the last node."""
        if self.version > 4:
            least, most = self._header("Nodes", 4)[2:]
            is_bad = least < 1 <= most or most >= 10**LABEL_DIGITS
        else:
            is_bad = self.version < 4 and not self.types and bool(BAD_LABEL.search(self.sections["Nodes"]))
        if is_bad:
            raise InputError(f"its node numbers are not all from 1 to {10**LABEL_DIGITS - 1:,}. Renumber the mesh")

    def _without_parameters(self) -> memoryview:
        """The nodes of format 4.1 without their parameters on curves and surfaces."""
        stream = Stream(self.sections["Nodes"], self.types)
        parts = [("s", header := stream.take("s", 4))]
        for _ in range(header[0]):
            (dimension, entity, is_parametric), count = stream.take("i", 3), stream.one("s")
            parts += [("i", np.array([dimension, entity, 0])), ("s", np.r_[count, stream.take("s", count)])]
            width = 3 + is_parametric * dimension
            parts.append(("d", stream.take("d", count * width).reshape(count, width)[:, :3].ravel()))
        if self.types:
            return memoryview(b"".join(values.astype(self.types[letter]).tobytes() for letter, values in parts) + b"\n")
        return memoryview("".join(" ".join(map(str, values.tolist())) + "\n" for _, values in parts).encode())


def _sections(data: bytes) -> dict[str, memoryview]:
    if not (first := re.search(rb"\$(MeshFormat|NOD|NOE)[ \t]*\r?\n", data[:100_000])):
        raise InputError("it is not a Gmsh file, as no line reads $MeshFormat. Export it in Gmsh's format 4.1 or 2.2")
    is_format_1 = first[1] != b"MeshFormat"
    sections, position = {"MeshFormat": memoryview(b"1 0 8")} if is_format_1 else {}, 0
    closing = "$END" if is_format_1 else "$End"
    while opening := SECTION.search(data, position):
        name = opening[1].decode()
        end = data.find((closing + name).encode(), opening.end())
        if end < 0:
            raise cut_short(f"${name} has no {closing}{name}")
        position = end + len(closing + name)
        name = FORMAT_1.get(name, name)
        if name in sections and name in ("Nodes", "Elements"):
            raise InputError(f"it has more than one ${name} section. Open it in Gmsh and save it as one mesh")
        sections[name] = memoryview(data)[opening.end() : end]
    return sections


def _renumbered(section: memoryview) -> tuple[memoryview, Numbering]:
    """Binary nodes of format 2 with the labels 1, 2, and so on, as meshio demands, and the labels that they had."""
    start = bytes(section[:200]).index(b"\n") + 1
    nodes = np.frombuffer(section[start:], NODE, int(bytes(section[:start]))).copy()
    numbering = Numbering(nodes["label"].astype(np.int64))
    nodes["label"] = np.arange(1, len(nodes) + 1)
    return memoryview(b"".join([section[:start], nodes.tobytes(), b"\n"])), numbering


def _in_long_blocks(section: memoryview, numbering: Numbering) -> memoryview:
    """Binary elements of format 2, in one block per type and with one tag each. Gmsh writes a block per element, and
    meshio takes a minute over a million of those."""
    start = bytes(section[:200]).index(b"\n") + 1
    values = np.frombuffer(section[start:], "i4", (len(section) - start) // 4)
    runs, position = defaultdict(list), 0
    while position < len(values):
        code, count, tags = values[position : position + 3].tolist()
        width = 1 + tags + node_count(code)
        run = run_of(values, position, 3 + count * width, slice(0, 3))
        rows = run[:, 3:].reshape(-1, width)  # a label, the tags and the nodes
        runs[code].append(np.c_[rows[:, 0], rows[:, 1] * (tags > 0), numbering(rows[:, 1 + tags :]) + 1])
        position += run.size
    blocks = [np.r_[code, sum(map(len, same)), 1, np.concatenate(same).ravel()] for code, same in runs.items()]
    return memoryview(b"".join([section[:start], *(block.astype("i4").tobytes() for block in blocks), b"\n"]))
