"""Tables of features that are needed again, as on patches that differ only by a shift."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

from ridgepde.arrays import Floats, fingerprint
from ridgepde.law.operator_coefficients import OperatorCoefficients
from ridgepde.quadrature.points import Points
from ridgepde.spaces.local import LocalFunction, LocalSpace, as_matrix

MOST_BYTES = 150e6

Tables = tuple[Floats, ...]


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Part = TypeVar("Part", bound=Sized)


class TabulationCache:
    """A table is made and kept when it is asked for a second time, so that unique patches pay little."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._asked: set[int] = set()
        self._tables: dict[Hashable, tuple[Any, ...]] = {}
        self._bytes = 0

    def tables(
        self,
        kind: Hashable,
        space: LocalSpace,
        points: Points,
        operator: OperatorCoefficients,
        make: Callable[[], Tables],
    ) -> Tables | None:
        """What `make` gives for this operator, less its constant, at these points of the frame; or None."""
        if space.corners:
            return None
        local = points.seen_from(space.frame.centre) @ space.frame.matrix.T
        return self.kept((kind, space.size, space.frame.shape, fingerprint(local, *operator.factors)), make)

    def kept(self, key: Hashable, make: Callable[[], tuple[Part, ...]]) -> tuple[Part, ...] | None:
        found = self._tables.get(key)
        if found is None and hash(key) in self._asked and self._bytes < MOST_BYTES:
            self._tables[key] = found = make()
            self._bytes += sum(table.nbytes for table in found)
        self._asked.add(hash(key))
        return found

    def evaluated(self, function: LocalFunction, points: Points, operator: OperatorCoefficients) -> Floats:
        """The operator (n, r) at the function."""
        space, components = function.space, len(function.coefficients)
        found = self.tables(
            "rows", space, points, operator, lambda: (as_matrix(space.rows(points, operator, components)),)
        )
        if found is None:
            return function.under(operator, points)
        return operator.constant + (found[0] @ function.coefficients.ravel()).reshape(-1, len(points)).T
