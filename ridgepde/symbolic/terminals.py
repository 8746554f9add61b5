"""The UFL objects that stand for the unknown and for data that have no formula."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import ufl

from ridgepde.arrays import Floats
from ridgepde.errors import Key
from ridgepde.mesh.ufl_element import NominalElement

if TYPE_CHECKING:
    from ridgepde.mesh.domain import Domain


def space(domain: Domain, shape: tuple[int, ...]) -> Any:
    return ufl.FunctionSpace(domain.ufl_domain(), NominalElement(domain.dimension, shape, 2))


class Sampled(ufl.Coefficient):
    """A function of points (n, d), which programs evaluate through a Sample for each component."""

    def __init__(self, function_space: Any, function: Callable[[Floats], Any], key: Key) -> None:
        super().__init__(function_space)
        self.function, self.key = function, key


def complex_of(pairs: Any, shape: tuple[int, ...]) -> Any:
    """The expression of this shape whose entries have their real and imaginary parts in turn in a vector."""
    entries = np.empty(len(pairs) // 2, object)
    for k in range(len(entries)):
        entries[k] = pairs[2 * k] + 1j * pairs[2 * k + 1]
    return ufl.as_tensor(entries.reshape(shape).tolist()) if shape else entries[0]


class Radius(ufl.Coefficient):
    """x + offset, in a body of revolution. Unlike that sum, it is no narrow feature of the data as a divisor."""

    def __init__(self, domain: Domain, offset: float) -> None:
        super().__init__(space(domain, ()))
        self.offset = float(offset)


class Time(ufl.Coefficient):
    """The time t, in a form or in data that are written in UFL."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(space(domain, ()))


class Rate(ufl.Coefficient):
    """The first or a higher derivative in time of a Function."""

    def __init__(self, function: Any, order: int) -> None:
        super().__init__(function.ufl_function_space())
        self.function, self.order = function, order

    def __str__(self) -> str:
        return f"{'Dt(' * self.order}{self.function}{')' * self.order}"


class Alias(ufl.Coefficient):
    """Stands for whatever UFL expression it holds at the moment when a problem is set up."""

    expression: Any = None
