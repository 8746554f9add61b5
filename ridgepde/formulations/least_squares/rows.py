"""Equations that couple a few patches, as affine functions of their unknowns."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate

import numpy as np

from ridgepde.arrays import Floats

Blocks = dict[tuple[Hashable, Hashable], Floats]


@dataclass(frozen=True, eq=False)
class Rows:
    """The residual Σ trial[key] @ unknowns[key] + constant, whose square is minimised."""

    trial: dict[Hashable, Floats]
    constant: Floats
    matrix: Blocks | None = None  # trialᵀ trial, where congruent faces share it
    # So many last rows are a face's net imbalance of flux, times this weight.
    balance: tuple[int, float] = 0, 0.0

    @classmethod
    def affine(cls, parts: Mapping[Hashable, Floats], balance: tuple[int, float] = (0, 0.0)) -> Rows:
        """From a matrix (m, k + 1) for each key, with constants last; far more rows than columns are compressed."""
        trial = {key: part[:, :-1] for key, part in parts.items()}
        constant = reduce(np.add, [part[:, -1] for part in parts.values()])
        widths = list(accumulate(part.shape[1] for part in trial.values()))
        if widths[-1] and len(constant) > 8 * widths[-1] + 100:
            whole, end = np.column_stack([*trial.values(), constant]), len(constant) - balance[0]
            *columns, last = np.split(np.vstack([np.linalg.qr(whole[:end], mode="r"), whole[end:]]), widths, axis=1)
            trial, constant = dict(zip(trial, columns, strict=True)), last[:, 0]
        return cls(trial, constant, None, balance)

    @cached_property
    def blocks(self) -> Blocks:
        if self.matrix is not None:
            return self.matrix
        if len(self.trial) == 2:
            (i, first), (j, second) = self.trial.items()
            across = first.T @ second
            return {(i, i): first.T @ first, (i, j): across, (j, i): across.T, (j, j): second.T @ second}
        return {(i, j): left.T @ right for i, left in self.trial.items() for j, right in self.trial.items()}

    def applied(self, columns: Mapping[Hashable, Floats]) -> Floats:
        """Without the constant."""
        return reduce(np.add, [matrix @ columns[key] for key, matrix in self.trial.items()])

    def residual(self, unknowns: Mapping[Hashable, Floats]) -> Floats:
        return self.applied(unknowns) + self.constant
