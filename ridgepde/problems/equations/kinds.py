"""The problem classes by their `kind` in a problem file."""

from ridgepde.problems.equations.elasticity import Elasticity
from ridgepde.problems.equations.scalar import ConvectionDiffusion, Helmholtz, Interface, Poisson
from ridgepde.problems.problem import Problem

KINDS: dict[str, type[Problem]] = {
    "poisson": Poisson,
    "interface": Interface,
    "convection-diffusion": ConvectionDiffusion,
    "helmholtz": Helmholtz,
    "elasticity": Elasticity,
}
