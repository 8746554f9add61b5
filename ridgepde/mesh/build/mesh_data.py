"""What a mesh file lists, in one form for every format."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh.groups import Group
from ridgepde.mesh.shapes import FACETS, Shape, facet_shape

MAX_CELLS = 5_000_000  # five times the largest mesh that the solver is measured on
MAX_BYTES = 400_000_000  # two copies of such a file fit in a gigabyte, which a refusal must not exceed
MAX_NODES = 10_000_000


def check_count(count: int, what: str = "cells") -> None:
    limit = MAX_NODES if what == "nodes" else MAX_CELLS
    if count > limit:
        raise InputError(
            f"it has {count:,} {what}, and the limit is {limit:,}. Export a coarser mesh: it need only "
            "describe the shape, because accuracy comes from the tolerance"
        )


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it has {size:,} bytes, and the limit is {MAX_BYTES:,}. Export a coarser mesh")


@dataclass(frozen=True, eq=False)
class Block:
    shape: Shape
    nodes: Ints  # (m, k): rows of the mesh data's points
    start: int  # the index of the first element

    @property
    def elements(self) -> Ints:
        return np.arange(self.start, self.start + len(self.nodes))

    @property
    def corners(self) -> Ints:
        return self.nodes[:, : self.shape.corners]


@dataclass(eq=False)
class MeshData:
    """Points, and elements of any dimension, which are indexed in the order they were added."""

    points: Floats  # (n, 2) or (n, 3)
    blocks: list[Block] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)  # of elements
    node_groups: list[Group] = field(default_factory=list)  # of points
    warnings: list[str] = field(default_factory=list)
    repeats_cells: bool = False  # whether the format lists a cell again for each group that it is in
    may_lack_cells: bool = False  # whether the file ends in its cells, with nothing to say that they are all there
    count: int = 0

    def add(self, shape: Shape, nodes: Ints) -> Ints:
        """Add elements (m, k) and return their indices."""
        if nodes.ndim != 2 or nodes.shape[1] != len(shape.nodes):
            raise InputError(f"its {shape.kind} cells do not have {len(shape.nodes)} nodes each. Export it again")
        block = Block(shape, nodes.astype(np.int64, copy=False), self.count)
        if len(nodes):
            self.blocks.append(block)
            self.count += len(nodes)
        return block.elements

    def add_numbered(self, elements: Ints, numbers: Ints) -> None:
        """Group `elements` by their `numbers`."""
        for number, members in split_by(numbers, elements):
            self.groups.append(Group(None, number, members))

    def add_sides(self, elements: Ints, sides: Ints, tables: dict[str, list[list[int]]] = FACETS) -> Ints:
        """Add side `sides[i]` of `elements[i]` as an element; `tables` has the sides' corners for each kind."""
        added = [np.empty(0, int)]
        for block in [block for block in self.blocks if block.shape.kind in tables]:
            inside = (elements >= block.start) & (elements < block.start + len(block.nodes))
            for side, corners in enumerate(tables[block.shape.kind]):
                rows = elements[inside & (sides == side)] - block.start
                added.append(self.add(facet_shape(len(corners)), block.nodes[rows][:, corners]))
        if sum(map(len, added)) < len(elements):
            self.warnings.append("Some sides that the file lists are not facets of its cells, and were left out.")
        return np.concatenate(added)


def split_by(keys: Ints, values: Ints) -> list[tuple[int, Ints]]:
    """Each distinct key with its values."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return list(zip(map(int, distinct), np.split(values[order], starts[1:]), strict=False))
