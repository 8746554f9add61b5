"""The text of Gmsh's formats 1 and 2, turned into binary sections of format 2.

meshio does not read format 1. In format 2 it misplaces or refuses the tags if elements have different numbers of them.
"""

from __future__ import annotations

import meshio
import numpy as np
from meshio._common import num_nodes_per_cell

from ridgepde.mesh.io.numbers import cut_short, line_ends, parse

NODE = np.dtype([("label", "i4"), ("point", "f8", 3)])


def node_count(code: int) -> int:
    return int(num_nodes_per_cell[meshio.gmsh.gmsh_to_meshio_type[code]])


def binary_nodes(section: memoryview) -> memoryview:
    values = parse(bytes(section))
    nodes = np.empty(int(values[0]), NODE)
    if len(values) != 1 + 4 * len(nodes):
        raise cut_short(f"it does not list {len(nodes)} nodes with three coordinates each")
    table = values[1:].reshape(-1, 4)
    nodes["label"], nodes["point"] = table[:, 0], table[:, 1:]
    return memoryview(b"%d\n%b\n" % (len(nodes), nodes.tobytes()))


def binary_elements(section: memoryview, version: float) -> memoryview:
    """One block for each type, with the physical number as the only tag."""
    text = bytes(section)
    values, bounds = parse(text, np.int64), line_ends(text)
    starts, ends = bounds[:-1], bounds[1:]  # the first line is the count
    if len(starts) != values[0]:
        raise cut_short(f"it lists {len(starts)} elements, not {values[0]}")
    if np.abs(values).max() >= 2**31:
        raise cut_short("an element has a number beyond 32 bits")
    # A label and a type; then in format 1 two tags and a count of nodes, and in format 2 a count of tags and those.
    codes, blocks = values[starts + 1], []
    for code in codes[np.sort(np.unique(codes, return_index=True)[1])].tolist():
        first, last, size = starts[codes == code], ends[codes == code], node_count(code)
        tags = np.full(len(first), 2) if version < 2 else values[first + 2]
        if (is_wrong := (tags < 0) | (last - first != 3 + tags + size)).any():
            raise cut_short(f"element {values[first[is_wrong.argmax()]]} does not have its tags and {size} nodes")
        physicals = values[first + (2 if version < 2 else 3)] * (tags > 0)
        rows = np.c_[values[first], physicals, values[last[:, None] + np.arange(-size, 0)]]
        blocks.append(np.r_[code, len(rows), 1, rows.ravel()].astype("i4").tobytes())
    return memoryview(b"".join([b"%d\n" % len(starts), *blocks, b"\n"]))
