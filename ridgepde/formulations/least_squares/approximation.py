"""The minimiser on one set of patches, with its residuals at points that it was not fitted to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import hypot

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.faces import meetings_of
from ridgepde.formulations.least_squares.indicators import LocalIndicator, local_indicator, with_faces
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.formulations.least_squares.system import RowSystem
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.patch import Face, Patch
from ridgepde.spaces.local import LocalFunction


@dataclass(frozen=True, eq=False)
class Approximation:
    """Whole on every rank."""

    subdomains: Subdomains
    system: RowSystem
    x: Floats
    unsolved: float  # how far x may still be from the minimiser, relative to it
    solver: dict[str, object]
    functions: list[LocalFunction]
    faces: list[tuple[Face, ...]]  # of each patch, as they were then
    indicators: list[LocalIndicator]

    @classmethod
    def of(cls, subdomains: Subdomains, system: RowSystem, accuracy: float) -> Approximation:
        x, unsolved = system.minimiser(accuracy)
        values, patch_laws, meetings, found = system.split(x), system.patch_laws, meetings_of(system.patch_laws), {}
        with system.communicator.together():
            for patch_law, interior in system.interiors.items():
                function = interior.basis.function(values[patch_law.patch])
                indicator = local_indicator(patch_law, function)
                found[patch_law.patch.number] = function.coefficients, indicator
        misfits = {k: system.faces[m].misfit(values) for k, m in enumerate(meetings) if m[1][0] in system.interiors}
        for theirs, their_misfits in system.communicator.gather((found, misfits)):
            found, misfits = found | theirs, misfits | their_misfits
        indicators = {patch_law: found[patch_law.patch.number][1] for patch_law in patch_laws}
        return cls(
            subdomains,
            system,
            x,
            unsolved,
            dict(system.report),
            [LocalFunction(each.space.functions, found[each.patch.number][0]) for each in patch_laws],
            [tuple(patch_law.patch.faces) for patch_law in patch_laws],
            with_faces(indicators, [(beside, *misfits[k]) for k, (_, beside) in enumerate(meetings)]),
        )

    @property
    def patch_laws(self) -> Sequence[PatchLaw]:
        return self.system.patch_laws

    @cached_property
    def by_patch(self) -> dict[Patch, tuple[PatchLaw, LocalFunction]]:
        return {patch_law.patch: (patch_law, f) for patch_law, f in zip(self.patch_laws, self.functions, strict=True)}

    @cached_property
    def blames(self) -> Floats:
        return np.array([indicator.blame for indicator in self.indicators])

    @cached_property
    def norm(self) -> float:
        return hypot(*self.distances(0 * self.mean))

    @cached_property
    def mean(self) -> Floats:
        """(c,)."""
        return np.average([each.mean for each in self.indicators], 0, [each.volume for each in self.indicators])

    def distances(self, level: Floats) -> Floats:
        """Of each component (c,) in L², from a constant (c,)."""
        return np.sqrt(sum(each.volume * (each.mean - level) ** 2 + each.variation for each in self.indicators))
