"""Waves in time."""

from ridgepde.problems.equations.poisson import Poisson


class Wave(Poisson):
    """C ∂²u/∂t² − ∇·(κ∇u) = f, with `capacity` C, `diffusion` κ and `source` f."""

    kind = "wave"
    time_order = 2
