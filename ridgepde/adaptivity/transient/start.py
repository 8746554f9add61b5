"""The initial data in each space that a run tries, and what becomes of the part that the space misses."""

from __future__ import annotations

import numpy as np

from ridgepde.adaptivity.transient.window import STUNTED
from ridgepde.arrays import Floats
from ridgepde.estimation.transient.tails import Tails, evolving
from ridgepde.formulations.galerkin.space import PatchSpace, Space
from ridgepde.formulations.transient.projection import Projection
from ridgepde.formulations.transient.semidiscrete import Semidiscrete
from ridgepde.solution.coupling import known_fields

# The quadrature is polished if it may have this share of the allowed error wrong.
DOUBTFUL = 0.1


class InitialData:
    def __init__(self, time_order: int) -> None:
        self._order, self._polished = time_order, set[PatchSpace]()
        self._known: dict[PatchSpace, list[Projection]] = {}
        self._missed, self._rates = np.zeros((time_order, 0)), np.zeros(0)
        self.inherited = 0.0  # the root mean square error of the fields that they use

    def tracks(self, space: Space) -> Floats:
        """The companion in space starts with the error of the quadrature."""
        self._known = {
            part: self._known.get(part) or [Projection(part, each) for each in part.material.initial]
            for part in space.patches
        }
        by_order = list(zip(*self._known.values(), strict=True))
        is_evolving = evolving(space.subdomains)  # the others follow in the first step
        x, doubts = (
            np.array([(np.vstack([getattr(each, name) for each in own]) * is_evolving).ravel() for own in by_order])
            for name in ("coefficients", "doubts")
        )
        self._missed, self._rates = np.array([[each.missed for each in own] for own in by_order]), np.zeros(0)
        self.inherited = sum(each.error for each in known_fields(m.initial[0] for m in space.subdomains.materials))
        tracks = x[..., None].repeat(3, axis=2)
        tracks[..., STUNTED] -= doubts
        return tracks

    def polish(self, space: Space, allowed: float, duration: float) -> bool:
        """Integrate the data better where that matters beside an error of this norm. Whether any have changed."""
        rms, scales = DOUBTFUL * allowed / np.sqrt(space.volumes.sum()), (1.0, duration)[: self._order]
        doubts = [
            [s * np.linalg.norm(each.doubts) for each, s in zip(own, scales, strict=True)]
            for own in self._known.values()
        ]
        doubt = np.sqrt(np.average(np.square(doubts).sum(axis=1), weights=space.volumes))
        if doubt <= rms or self._polished.issuperset(self._known):
            return False
        for part, own in self._known.items():
            for each, scale in zip(own, scales, strict=True) if part not in self._polished else ():
                each.polish(rms / scale)
        self._polished = set(self._known)
        return True

    def missed(self, tails: Tails, system: Semidiscrete, time: float) -> Floats:
        """What is left at a time of the norm that each patch missed; or in all, as that of the first, on a later space.

        It has waves that are shorter than the patch's functions. Diffusion damps those, and a rate moves them little.
        """
        if not len(self._rates):
            self._rates = np.array(
                [
                    (volume.diffusion * (volume.part.degree / volume.part.patch.box.halves) ** 2).min() / capacity
                    for volume, capacity in zip(system.system.volumes, system.capacities, strict=True)
                ]
            )
        if self._order == 1:
            left = self._missed[0] * np.exp(-self._rates * time)
        else:
            left = self._missed[0] + self._missed[1] * np.minimum(time, self._rates**-0.5)
        if list(self._known) == list(tails.space.patches):
            return left
        return np.linalg.norm(left) * (np.arange(len(tails.space.patches)) == 0)
