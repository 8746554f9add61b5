"""Transport by a given flow, with diffusion and reaction."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from ufl import dot, grad

from ridgepde.mesh.domain import Domain
from ridgepde.problems.equations.equation import Coefficient, Equation
from ridgepde.problems.equations.poisson import Poisson
from ridgepde.problems.keywords import Data, ProblemKeywords
from ridgepde.problems.statements import Statement


class ConvectionDiffusion(Equation):
    """−∇·(κ∇u) + b·∇u + cu = f, with `diffusion` κ, `velocity` b, `reaction` c and `source` f."""

    kind = "convection-diffusion"
    coefficients = {
        **Poisson.coefficients,
        "velocity": Coefficient(0, "b, for convection-diffusion.", (1,)),
        "reaction": Coefficient(0, "c, for convection-diffusion."),
    }

    if TYPE_CHECKING:

        def __init__(
            self,
            domain: Domain,
            *,
            diffusion: Data = 1,
            source: Data = 0,
            capacity: Data = 1,
            velocity: Data = 0,
            reaction: Data = 0,
            **keywords: Unpack[ProblemKeywords],
        ) -> None: ...

    def statement(self, u: Any, given: Any) -> Statement:
        source = given.source - dot(given.velocity, grad(u)) - given.reaction * u
        return Statement(given.diffusion * grad(u), source, capacity=given.capacity)
