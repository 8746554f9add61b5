"""Incompressible flow."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from ufl import Identity, as_vector, diag, dot, grad, sqrt

from ridgepde.errors import InputError
from ridgepde.mesh.domain import Domain
from ridgepde.problems.checks import POSITIVE
from ridgepde.problems.equations.equation import Coefficient, Equation
from ridgepde.problems.equations.stresses import constrained, stressed, volume_strain
from ridgepde.problems.keywords import Data, ProblemKeywords
from ridgepde.problems.statements import Statement


class Stokes(Equation):
    """−∇·σ = f and ∇·u = 0, with σ = −pI + μ(∇u + ∇uᵀ), `viscosity` μ and `source` f.

    In time, `density` multiplies ∂u/∂t. Its outputs are "pressure", "speed", "stress" and "von_mises".
    """

    kind = "stokes"
    fields, _auxiliary = {"u": 1, "p": 0}, ("p",)
    coefficients = {
        "viscosity": Coefficient(None, "μ, the dynamic viscosity of a flow.", requirement=POSITIVE, may_use_u=False),
        "density": Coefficient(1, requirement=POSITIVE, may_use_u=False),
        "source": Coefficient(0, ranks=(1,)),
    }

    if TYPE_CHECKING:

        def __init__(
            self,
            domain: Domain,
            *,
            viscosity: Data = None,
            density: Data = 1,
            source: Data = 0,
            **keywords: Unpack[ProblemKeywords],
        ) -> None: ...

    def inertia(self, u: Any, density: Any) -> Any:
        return 0 * u

    def statement(self, u: Any, given: Any) -> Statement:
        scope, viscosity = self._scope, given.viscosity
        if self._modes is not None:
            raise InputError("modes are those of diffusion, waves or elasticity, and not of a flow", ("modes",))
        if scope.is_complex:
            raise InputError("a flow takes real data only; for one that oscillates, use time", ("equation",))
        velocity, pressure = scope.u, u[len(scope.u)]

        def stress(strain: Any, _: Any) -> Any:
            return 2 * viscosity * strain - pressure * Identity(3)

        stated = stressed(scope, stress, given.source - self.inertia(velocity, given.density))
        divergence = volume_strain(scope)
        return constrained(
            stated,
            -divergence,
            {"pressure": pressure, "speed": sqrt(dot(velocity, velocity))},
            capacity=diag(as_vector([*[given.density] * len(velocity), 0])),
            transposed=viscosity * (grad(velocity).T - divergence * Identity(len(velocity))),
        )


class NavierStokes(Stokes):
    """ρ(u·∇)u − ∇·σ = f and ∇·u = 0, with the keywords of `Stokes`."""

    kind = "navier-stokes"

    def inertia(self, u: Any, density: Any) -> Any:
        return density * grad(u) * u
