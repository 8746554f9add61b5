"""A solution: evaluation, integrals, fluxes, pictures and files."""

from ridgepde.solution.solution import Solution, Step

__all__ = ["Solution", "Step"]
