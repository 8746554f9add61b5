"""Waves of one frequency."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from ufl import grad

from ridgepde.mesh.domain import Domain
from ridgepde.problems.equations.equation import Coefficient, Equation
from ridgepde.problems.equations.poisson import Poisson
from ridgepde.problems.keywords import Data, ProblemKeywords
from ridgepde.problems.statements import Statement


class Helmholtz(Equation):
    """−∇·(κ∇u) − k²u = f, with `diffusion` κ, `wavenumber` k and `source` f."""

    kind = "helmholtz"
    coefficients = {**Poisson.coefficients, "wavenumber": Coefficient(None, "k, for helmholtz.")}

    if TYPE_CHECKING:

        def __init__(
            self,
            domain: Domain,
            *,
            diffusion: Data = 1,
            source: Data = 0,
            capacity: Data = 1,
            wavenumber: Data,
            **keywords: Unpack[ProblemKeywords],
        ) -> None: ...

    def statement(self, u: Any, given: Any) -> Statement:
        source = given.source + given.wavenumber * given.wavenumber * u
        return Statement(given.diffusion * grad(u), source, capacity=given.capacity)
