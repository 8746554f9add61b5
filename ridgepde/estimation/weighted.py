"""What a formulation tells the estimate: its residuals, weighted by adjoints, patch by patch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ridgepde.arrays import Floats
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.readings import Reading
from ridgepde.symbolic.quantity import Quantity


@dataclass(frozen=True, eq=False)
class LocalError:
    """What a patch's own residuals do to a value that is read on it, or to an extreme that may lie on it."""

    patch: int
    error: float
    shortfall: float = 0.0  # of its best value from the extreme


@dataclass(frozen=True, eq=False)
class WeightedQuantity:
    """A quantity of k components."""

    products: Floats  # (patches, k): each patch's residuals times the adjoint's weights there
    rounding: float  # what rounding in the system does to it
    local: Sequence[LocalError] = ()  # of a value or an extreme: on its own patch, and then on others
    change: float = 0.0  # that the top degree made in it


@dataclass(frozen=True, eq=False)
class Resonance:
    """Of an operator that may be nearly singular, whose adjoints count only once they have settled."""

    excess: float  # how far they are from that; 0 if they have
    shares: Floats  # (patches,), which sum to 1
    is_singular: bool  # to within rounding


@dataclass(frozen=True, eq=False)
class WeightedField:
    """One of several fields. Its errors are as in `WeightedResiduals`."""

    products: Floats
    nearby: Floats
    rounding: float
    rows: slice
    norm: float
    distance: float  # from its level
    least: float  # its size if it cancels


@dataclass(frozen=True, eq=False)
class WeightedResiduals:
    products: Floats  # (patches,): the parts of the L² error that travel, and add up
    nearby: Floats  # (patches,): the squares of the parts that stay beside their residuals
    rounding: float  # in L²
    quantities: Sequence[WeightedQuantity]
    blame: Callable[[int], Floats]  # the shares (patches,) of the local error on a patch
    resonance: Resonance | None
    fields: Sequence[WeightedField] = ()  # if the formulation tells their errors apart


class Linearised(Protocol):
    """A quantity's value, whose bar is that of its quadrature or search, with its derivative by the unknowns."""

    @property
    def reading(self) -> Reading: ...


class Discrete(Protocol):
    """A solution in one space, whose system keeps its factor for adjoints until it is closed."""

    @property
    def field(self) -> Piecewise: ...

    @property
    def coefficients(self) -> int: ...

    @property
    def solver(self) -> Mapping[str, Any]: ...

    @property
    def newton_gap(self) -> float:
        """The distance from the root of a nonlinear system, relative to ‖u‖."""

    @property
    def volume(self) -> float: ...

    @property
    def mean(self) -> Floats: ...

    def distances(self, level: Floats) -> Floats:
        """Of each component (c,) in L², from a constant (c,)."""

    def linearised(self, quantity: Quantity, accuracy: float) -> Linearised:
        """`accuracy` is what the quadrature of an integral aims at, relative to its size."""

    def weighted_residuals(self, level: Floats, functionals: Sequence[Any]) -> WeightedResiduals:
        """For the L² error, and for what `linearised` gave."""

    def close(self) -> None:
        """Free the factor."""
