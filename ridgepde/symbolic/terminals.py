"""The UFL objects that stand for the unknown and for data that have no formula."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import ufl

from ridgepde.arrays import Floats
from ridgepde.errors import Key

if TYPE_CHECKING:
    from ridgepde.mesh.domain import Domain


@cache
def element(dimension: int, shape: tuple[int, ...]) -> Any:
    """UFL wants an element. Only its shape matters, and that second derivatives need not vanish."""
    import basix.ufl

    return basix.ufl.element("Lagrange", "triangle" if dimension == 2 else "tetrahedron", 2, shape=shape or None)


def space(domain: Domain, shape: tuple[int, ...]) -> Any:
    return ufl.FunctionSpace(domain.ufl_domain(), element(domain.dimension, shape))


class Sampled(ufl.Coefficient):
    """A function of points (n, d), which programs evaluate through a Sample for each component."""

    def __init__(self, function_space: Any, function: Callable[[Floats], Any], key: Key) -> None:
        super().__init__(function_space)
        self.function, self.key = function, key


class Alias(ufl.Coefficient):
    """Stands for whatever UFL expression it holds at the moment when a problem is set up."""

    expression: Any = None
