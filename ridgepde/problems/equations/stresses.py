"""The balance of forces, which solids and flows share: in a plane, in 3D and in a body of revolution."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ufl import as_matrix, as_vector, div, grad, sym

from ridgepde.problems.statements import Statement, padded, stress_outputs
from ridgepde.symbolic.text.scope import Scope

NEAR_AXIS = 1e-4  # of the domain's size


def stressed(scope: Scope, stress: Callable[[Any, Any], Any], force: Any) -> Statement:
    """−∇·σ = force, where `stress` gives σ from the strain of u, both 3 by 3, and the strain's trace."""
    u, radius, size = scope.u, scope.radius, len(scope.u)

    def with_hoop(hoop: Any) -> Any:
        return stress(padded(sym(grad(u)), hoop), div(u) + hoop)

    shown = s = with_hoop(0 if radius is None else u[0] / radius)
    if radius is not None:
        force = force - as_vector([s[2, 2] / radius, 0])
        # On the axis u/r is ∂u/∂r, which the least error in u would otherwise swamp.
        core = (NEAR_AXIS * scope.domain.mesh.size) ** 2
        if scope.domain.bounds[0, 0] ** 2 < core:
            shown = with_hoop((u[0] * radius + core * u[0].dx(0)) / (radius**2 + core))
    flux = as_matrix([[s[i, j] for j in range(size)] for i in range(size)])
    return Statement(flux, force, stress_outputs(shown, scope.is_complex))


def volume_strain(scope: Scope) -> Any:
    """The divergence of u, with its hoop part in a body of revolution."""
    return div(scope.u) + (0 if scope.radius is None else scope.u[0] / scope.radius)


def constrained(stated: Statement, constraint: Any, outputs: Mapping[str, Any], **others: Any) -> Statement:
    """With a last equation, constraint = 0, whose multiplier is the last component."""
    size = stated.flux.ufl_shape[1]
    flux = as_matrix([*([stated.flux[i, j] for j in range(size)] for i in range(size)), [0] * size])
    return Statement(flux, as_vector([*stated.source, constraint]), {**stated.outputs, **outputs}, **others)
