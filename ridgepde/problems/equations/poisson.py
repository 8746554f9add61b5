"""Diffusion, in one material or in several."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from ufl import grad

from ridgepde.mesh.domain import Domain
from ridgepde.problems.checks import DEFINITE, POSITIVE
from ridgepde.problems.equations.equation import Coefficient, Equation
from ridgepde.problems.keywords import Data, ProblemKeywords
from ridgepde.problems.statements import Statement


class Poisson(Equation):
    """−∇·(κ∇u) = f, with `diffusion` κ (a scalar or a matrix) and `source` f. In time, `capacity` multiplies ∂u/∂t."""

    kind = "poisson"
    coefficients = {
        "diffusion": Coefficient(1, "κ: a scalar or a matrix, which may depend on u.", (0, 2), DEFINITE),
        "source": Coefficient(0, "f, which may depend on u, or 'exact'."),
        "capacity": Coefficient(1, "It multiplies the derivative in time, or the eigenvalue.", requirement=POSITIVE),
    }

    if TYPE_CHECKING:

        def __init__(
            self,
            domain: Domain,
            *,
            diffusion: Data = 1,
            source: Data = 0,
            capacity: Data = 1,
            **keywords: Unpack[ProblemKeywords],
        ) -> None: ...

    def statement(self, u: Any, given: Any) -> Statement:
        return Statement(given.diffusion * grad(u), given.source, capacity=given.capacity)


class Interface(Poisson):
    """−∇·(κ∇u) = f in several materials: coefficients map regions to values, and `interfaces` gives any jumps."""

    kind = "interface"
