"""The minimiser on one set of patches, with its residuals at points that it was not fitted to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import hypot

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.faces import Validation
from ridgepde.formulations.least_squares.indicators import LocalIndicator, local_indicators, with_faces
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.formulations.least_squares.system import RowSystem
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.patch import Face, Patch
from ridgepde.spaces.local import LocalFunction


@dataclass(frozen=True, eq=False)
class Approximation:
    """A rank has the functions of its own patches, and the indicators of all."""

    subdomains: Subdomains
    system: RowSystem
    x: Floats
    unsolved: float  # how far x may still be from the minimiser, relative to it
    solver: dict[str, object]
    own_functions: Mapping[int, LocalFunction]
    faces: list[tuple[Face, ...]]  # of each patch, as they were then
    indicators: list[LocalIndicator]

    @classmethod
    def of(cls, subdomains: Subdomains, system: RowSystem, validation: Validation, accuracy: float) -> Approximation:
        x, unsolved = system.minimiser(accuracy)
        patch_laws, functions, found = system.patch_laws, dict[int, LocalFunction](), dict[int, LocalIndicator]()
        with system.communicator.together():
            for numbers in system.batches:
                basis, batch = system.interiors[numbers[0]].batch.basis, [patch_laws[k] for k in numbers]
                unknowns = np.array([x[system.places[k]] for k in numbers]).T
                coefficients = basis.coefficients(unknowns, [system.interiors[k].copy for k in numbers])
                for k, own in zip(numbers, coefficients, strict=True):
                    functions[k] = LocalFunction(patch_laws[k].space.functions, own)
                found.update(zip(numbers, local_indicators(batch, coefficients), strict=True))
            misfits = validation.misfits(lambda coupling: system.residuals(coupling, x), functions)
        gathered = system.communicator.gather((found, misfits))
        found = {k: indicator for theirs, _ in gathered for k, indicator in theirs.items()}
        sizes = np.array([patch_law.space.size for patch_law in patch_laws])
        indicators = with_faces([found[k] for k in range(len(sizes))], sizes, np.hstack([each[1] for each in gathered]))
        faces = [tuple(patch_law.patch.faces) for patch_law in patch_laws]
        return cls(subdomains, system, x, unsolved, dict(system.report), functions, faces, indicators)

    @property
    def patch_laws(self) -> Sequence[PatchLaw]:
        return self.system.patch_laws

    @cached_property
    def numbers(self) -> dict[Patch, int]:
        return {patch_law.patch: k for k, patch_law in enumerate(self.patch_laws)}

    @cached_property
    def functions(self) -> list[LocalFunction]:
        """Of all patches. The first call is collective."""
        own = {k: function.coefficients for k, function in self.own_functions.items()}
        found = {k: each for theirs in self.system.communicator.gather(own) for k, each in theirs.items()}
        return [LocalFunction(patch_law.space.functions, found[k]) for k, patch_law in enumerate(self.patch_laws)]

    def near(self) -> dict[Patch, tuple[PatchLaw, LocalFunction]]:
        """The laws and functions of this rank's patches and of their neighbours. Collective."""
        communicator, patch_laws = self.system.communicator, self.patch_laws
        outgoing: list[dict[int, Floats]] = [{} for _ in range(communicator.size)]
        for k, function in self.own_functions.items():
            for side in (side for face in self.faces[k] for side in face.sides):
                outgoing[self.system.owners[self.numbers[side]]][k] = function.coefficients
        return {
            patch_laws[k].patch: (patch_laws[k], LocalFunction(patch_laws[k].space.functions, coefficients))
            for theirs in communicator.exchange(outgoing)
            for k, coefficients in theirs.items()
        }

    @cached_property
    def blames(self) -> Floats:
        return np.array([indicator.blame for indicator in self.indicators])

    @cached_property
    def norm(self) -> float:
        return hypot(*self.distances(0 * self.mean))

    @cached_property
    def mean(self) -> Floats:
        """(c,)."""
        volumes, means, _ = self._moments
        return volumes @ means / volumes.sum()

    def distances(self, level: Floats) -> Floats:
        """Of each component (c,) in L², from a constant (c,)."""
        volumes, means, variation = self._moments
        return np.sqrt(volumes @ (means - level) ** 2 + variation)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        volumes, means, variations = zip(*[(i.volume, i.mean, i.variation) for i in self.indicators], strict=True)
        return np.array(volumes), np.array(means), np.array(variations).sum(axis=0)
