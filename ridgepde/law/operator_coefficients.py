"""The coefficients of a linear differential operator at points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats


@dataclass(frozen=True, eq=False)
class OperatorCoefficients:
    """r expressions at each of n points: constant + value·u + gradient:∇u + hessian:∇∇u. None stands for zero."""

    constant: Floats  # (n, r)
    value: Floats | None = None  # (n, r, c)
    gradient: Floats | None = None  # (n, r, c, d)
    hessian: Floats | None = None  # (n, r, c, d, d)

    @classmethod
    def identity(cls, count: int, components: int) -> OperatorCoefficients:
        value = np.zeros((count, components * components))
        value[:, :: components + 1] = 1
        return cls(np.zeros((count, components)), value.reshape(count, components, components))

    @property
    def factors(self) -> tuple[Floats | None, Floats | None, Floats | None]:
        return self.value, self.gradient, self.hessian

    @property
    def order(self) -> int:
        return 2 if self.hessian is not None else int(self.gradient is not None)

    def __getitem__(self, which: slice) -> OperatorCoefficients:
        return OperatorCoefficients(
            self.constant[which], *(None if part is None else part[which] for part in self.factors)
        )

    def __sub__(self, other: OperatorCoefficients) -> OperatorCoefficients:
        pairs = zip(self.factors, other.factors, strict=True)
        return OperatorCoefficients(
            self.constant - other.constant, *(a if b is None else -b if a is None else a - b for a, b in pairs)
        )

    def projected(self, matrices: Floats) -> OperatorCoefficients:
        """With its rows combined by a matrix (n, r, r) at each point."""
        parts = [None if part is None else np.einsum("nij,nj...->ni...", matrices, part) for part in self.factors]
        return OperatorCoefficients(np.einsum("nij,nj->ni", matrices, self.constant), *parts)

    def scaled(self, weights: Floats) -> OperatorCoefficients:
        """Times one weight (n,) for each point."""
        parts = [None if part is None else (part.T * weights).T for part in self.factors]
        return OperatorCoefficients(self.constant * weights[:, None], *parts)
