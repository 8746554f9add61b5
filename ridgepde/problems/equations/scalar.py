"""Equations for a scalar u."""

from __future__ import annotations

from typing import Any

from ufl import dot, grad

from ridgepde.problems.checks import DEFINITE
from ridgepde.problems.equations.equation import Coefficient, Equation
from ridgepde.problems.statements import Statement

_COMMON = {"diffusion": Coefficient(1, ranks=(0, 2), requirement=DEFINITE), "source": Coefficient(0)}


class Poisson(Equation):
    """−∇·(κ∇u) = f, with `diffusion` κ (a scalar or a matrix) and `source` f."""

    coefficients = _COMMON

    def statement(self, u: Any, given: Any) -> Statement:
        return Statement(given.diffusion * grad(u), given.source)


class Interface(Poisson):
    """−∇·(κ∇u) = f in several materials: coefficients map regions to values, and `interfaces` gives any jumps."""


class ConvectionDiffusion(Equation):
    """−∇·(κ∇u) + b·∇u + cu = f, with `diffusion` κ, `velocity` b, `reaction` c and `source` f."""

    coefficients = _COMMON | {"velocity": Coefficient(0, ranks=(1,)), "reaction": Coefficient(0)}

    def statement(self, u: Any, given: Any) -> Statement:
        return Statement(given.diffusion * grad(u), given.source - dot(given.velocity, grad(u)) - given.reaction * u)


class Helmholtz(Equation):
    """−∇·(κ∇u) − k²u = f, with `diffusion` κ, `wavenumber` k and `source` f."""

    coefficients = _COMMON | {"wavenumber": Coefficient()}

    def statement(self, u: Any, given: Any) -> Statement:
        return Statement(given.diffusion * grad(u), given.source + given.wavenumber * given.wavenumber * u)
