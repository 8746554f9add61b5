"""What a space misses of a function, by how its coefficients fall with the degree. That is cheap at every step."""

from __future__ import annotations

from math import hypot

import numpy as np

from ridgepde.arrays import Floats, Mask
from ridgepde.estimation.galerkin.discrete import Spectra
from ridgepde.estimation.galerkin.indicators import Indicators
from ridgepde.estimation.level import level_of
from ridgepde.formulations.galerkin.space import Space
from ridgepde.formulations.transient.semidiscrete import Semidiscrete, degrees_of, is_top
from ridgepde.law.subdomains import Subdomains
from ridgepde.solution.readings import VALUE_ROUNDING

# The functions that a patch lacks hold at least this share of what its top ones do, and beside a corner that share.
LEAST_LEFT, AT_CORNER = 0.1, 0.7


def evolving(subdomains: Subdomains) -> Mask:
    """The components (c,) that have a capacity. The others, as a pressure, follow from them at each time."""
    capacities = [material.capacity for material in subdomains.materials if material.capacity is not None]
    return np.array([any(not each[c].is_zero for each in capacities) for c in range(subdomains.components)])


class Tails:
    """Of coefficients (functions × c, ...) in one space."""

    def __init__(self, space: Space) -> None:
        self.space, count = space, space.subdomains.components
        self._weights = np.outer(space.masses, evolving(space.subdomains)).ravel()
        self.is_follower = np.bincount(space.subdomains.roles.owners, evolving(space.subdomains)) == 0  # (f,)
        self._starts, self.owners = (
            count * space.starts[:-1],
            np.arange(len(space.patches)).repeat(count * np.diff(space.starts)),
        )
        degrees = np.concatenate([degrees_of(part) for part in space.patches])
        self._below_top = np.array([part.degree for part in space.patches])[self.owners] - degrees
        self.is_top = np.concatenate([is_top(part) for part in space.patches])
        self.is_unknown = self._below_top >= 0  # which a multiplier's top degree is not
        self._groups = np.array([self.is_top, ~self.is_top & (self._below_top < 4) & (degrees > 0)])
        self._has_corner = np.array([bool(part.span.corners) for part in space.patches])

    def norm(self, x: Floats) -> float:
        """In L²; of columns, the largest."""
        columns = x.reshape(len(x), -1)
        return float(np.sqrt((self._weights @ (columns * columns)).max()))

    def norms(self, x: Floats) -> Floats:
        """(f,): that of each field of x (n,), whether it has a capacity or not."""
        squares = self.space.masses @ x.reshape(len(self.space.masses), -1) ** 2
        return np.sqrt(np.bincount(self.space.subdomains.roles.owners, squares))

    def magnitude(self, x: Floats, system: Semidiscrete, time: float) -> float:
        """What rounding is relative to. In a fluid at rest, that is the flow that its pressure has held back."""
        if not self.is_follower.any():
            return self.norm(x)
        return max(self.norm(x), float((self.norms(x) * system.responses(time))[self.is_follower].max()))

    def energies(self, x: Floats) -> Floats:
        """(2, patches): the squared norms of the top functions' part, and of that of the two degrees before."""
        return np.add.reduceat(self._groups * (self._weights * x * x), self._starts, axis=1)

    def left(self, energies: Floats) -> Floats:
        """What each patch lacks, as a share of its top functions' part: the rest of a geometric series."""
        return np.where(self._has_corner, AT_CORNER, left_by(energies))

    def size(self, x: Floats, subdomains: Subdomains, tolerance: float) -> float:
        """What the error is relative to: the distance from the level in that law, or the norm if that is less."""
        return min(self._sizes(x, subdomains, tolerance).values(), default=0.0)

    def balance(self, x: Floats, subdomains: Subdomains, tolerance: float) -> None:
        """Weigh each of several fields so that it is as large as the smallest."""
        if len(sizes := self._sizes(x, subdomains, tolerance)) > 1:
            factors = evolving(subdomains).astype(float)
            for number, size in sizes.items():
                factors[subdomains.fields[number].rows] *= min(sizes.values()) / size
            self._weights = np.outer(self.space.masses, factors**2).ravel()

    def _sizes(self, x: Floats, subdomains: Subdomains, tolerance: float) -> dict[int, float]:
        """Of the fields that have a capacity, and are more than the rounding of another."""
        space, own = self.space, x.reshape(-1, self.space.subdomains.components)
        level = level_of(subdomains, (space.masses * space.one) @ own / space.volumes.sum())
        norms, distances = (np.sqrt(space.masses @ each**2) for each in (own, own - np.outer(space.one, level)))
        sizes = {}
        for number in np.flatnonzero(~self.is_follower).tolist():
            rows = subdomains.fields[number].rows
            # An error that is the rounding of the level suffices.
            least = hypot(*norms[rows]) * min(10 * VALUE_ROUNDING / tolerance, 1e-3)
            sizes[number] = max(min(hypot(*norms[rows]), hypot(*distances[rows])), least)
        return {number: size for number, size in sizes.items() if size > 10 * VALUE_ROUNDING * max(sizes.values())}

    def spectra(self, x: Floats, roots: Floats) -> Spectra:
        """For refinement. `roots` are the functions' sizes in energy."""
        top, before = self.energies(x)
        falls, errors = np.sqrt(top / np.maximum(before, top + 1e-300)), np.sqrt(top)[:, None] + 1e-300
        shape = -1, self.space.subdomains.components, 1
        scaled = x * roots * np.sqrt(self._weights / self.space.masses.repeat(shape[1]))
        scaled /= (np.maximum.reduceat(np.abs(scaled), self._starts)[self.owners] + 1e-300) / errors[self.owners, 0]
        changes = scaled * (self._below_top < 2)
        return Spectra(
            Indicators(errors, errors, falls, errors[:, 0]), [[0]], scaled.reshape(shape), changes.reshape(shape)
        )


def left_by(energies: Floats) -> Floats:
    ratios = np.sqrt(energies[0] / np.maximum(energies[1], 4 * energies[0] + 1e-300))
    return np.maximum(ratios / (1 - ratios), LEAST_LEFT)
