"""A patch whose ridges are plane waves, and the points that it needs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.space import CollocationSpace
from ridgepde.quadrature.points import Points
from ridgepde.spaces.local import LocalSpace
from ridgepde.spaces.waves import direction_count, wave_space

# Points across a simplex for each degree. The waves have no residual inside, but their norms are taken at the points
# of the fit, and the loads of adjoints at those of the validation.
FIT_DENSITY, VALIDATION_DENSITY = 0.35, 0.5


@dataclass(frozen=True, eq=False)
class WaveCollocation(CollocationSpace):
    wave_matrix: Floats  # (2, 2): maps unit vectors to wave vectors
    phase: float  # the most that a wave's phase changes from the patch's centre to its rim
    follows_data = True

    @cached_property
    def degree(self) -> int:
        return direction_count(self.phase, self.resolution)

    @cached_property
    def functions(self) -> LocalSpace:
        return wave_space(self.patch.frame, self.wave_matrix, self.degree)

    @property
    def unknowns(self) -> int:
        return self.components * self.functions.size

    def collocation(self, to_validate: bool) -> Points:
        return self._collocator([(VALIDATION_DENSITY if to_validate else FIT_DENSITY) * self.degree], to_validate)
