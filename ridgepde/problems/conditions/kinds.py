"""Boundary conditions as users state them.

Each selects facets by `tag` (a name, a number or a list), by `where` (true at all of a facet's vertices), or
by neither, which takes the rest of the boundary.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class BoundaryCondition:
    tag: Any = field(default=None, kw_only=True)
    where: Any = field(default=None, kw_only=True)


@dataclass(frozen=True, eq=False)
class Dirichlet(BoundaryCondition):
    """u = value. A component that is None is left free."""

    value: Any


@dataclass(frozen=True, eq=False)
class Neumann(BoundaryCondition):
    """κ ∂u/∂n = value, with n outward. In elasticity the value is the traction."""

    value: Any


@dataclass(frozen=True, eq=False)
class Robin(BoundaryCondition):
    """κ ∂u/∂n + coefficient·u = value."""

    coefficient: Any
    value: Any = 0
