"""A known solution, against which errors are measured."""

from __future__ import annotations

from dataclasses import dataclass

from ridgepde.arrays import Ints
from ridgepde.symbolic.program import Program


@dataclass(frozen=True, eq=False)
class Exact:
    values: tuple[Program, ...]  # (c,) for each piece
    gradients: tuple[Program | None, ...]  # (c, d); None where the piece is a callable
    cell_piece: Ints  # (m,)

    def at(self, time: float) -> Exact:
        gradients = tuple(each and each.fixed_at(time) for each in self.gradients)
        return Exact(tuple(each.fixed_at(time) for each in self.values), gradients, self.cell_piece)
