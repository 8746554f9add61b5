"""Equations that couple a few patches, as affine functions of their unknowns."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ridgepde.arrays import Floats, Ints

# Beyond so many rows for each column, compressing them saves more than it costs.
CROWDED = 16


@dataclass(frozen=True, eq=False)
class Rows:
    """The residuals matrix @ unknowns + constant of m congruent patches or faces, which differ in their constants."""

    matrix: Floats  # (r, k): for the unknowns of each side in turn
    constants: Floats  # (r, m)
    widths: tuple[int, ...]  # of the sides
    # So many last rows are a face's net imbalance of flux, times this weight.
    balance: tuple[int, float] = 0, 0.0

    @classmethod
    def affine(
        cls, sides: Sequence[Floats], copies: int = 1, balance: tuple[int, float] = (0, 0.0), may_compress: bool = True
    ) -> Rows:
        """From a matrix (r, k + m) for each side, with the constants last. Compressing keeps only the norm."""
        widths = tuple([side.shape[1] - copies for side in sides])
        whole = sides[0]
        if len(sides) == 2:
            whole = np.concatenate([whole[:, :-copies], sides[1]], axis=1)
            whole[:, -copies:] += sides[0][:, -copies:]
        if may_compress and any(widths) and len(whole) > CROWDED * whole.shape[1] + 100:
            end = len(whole) - balance[0]
            whole = np.vstack([np.linalg.qr(whole[:end], mode="r"), whole[end:]])
        return cls(whole[:, :-copies], whole[:, -copies:], widths, balance)

    @cached_property
    def blocks(self) -> list[tuple[int, int, Floats]]:
        """Those of matrixᵀ matrix, with the sides of their rows and columns."""
        gram = self.matrix.T @ self.matrix
        spans = list(enumerate([slice(*ends) for ends in pairwise([0, *accumulate(self.widths)])]))
        return [(i, j, gram[rows, columns]) for i, rows in spans for j, columns in spans]

    @cached_property
    def columns(self) -> tuple[Ints, Ints]:
        """The side (k,) of each, and its place (k, 1) among the unknowns of that side."""
        places = np.concatenate([np.arange(width) for width in self.widths])
        return np.arange(len(self.widths)).repeat(self.widths), places[:, None]


class RowCoupling(NamedTuple):
    """Some of the copies that a set of rows stands for, and the blocks of unknowns that each of them couples."""

    rows: Rows
    copies: list[int]
    blocks: Ints  # (sides, copies)


def couplings(members: Iterable[tuple[Rows, int, Sequence[int]]]) -> list[RowCoupling]:
    """From the rows, the copy and the blocks of each patch or face."""
    found: dict[Hashable, list[tuple[Rows, int, Sequence[int]]]] = {}
    for member in members:
        found.setdefault(member[0], []).append(member)
    return [
        RowCoupling(same[0][0], [copy for _, copy, _ in same], np.array([blocks for _, _, blocks in same]).T)
        for same in found.values()
    ]
