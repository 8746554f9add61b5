"""The eigenvalues of one space: those that are wanted, and guards beyond them that show where the wanted ones end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats, Mask
from ridgepde.formulations.galerkin.mass import mass_block
from ridgepde.formulations.galerkin.system import System
from ridgepde.law.free_parts import FreePart
from ridgepde.linalg.blocks.factor import BlockFactor
from ridgepde.linalg.eigen.pencil import Eigenpairs, Pencil

# The guards are at first this many, and a fifth of the wanted; then more, up to so many and the wanted's number.
GUARDS, MOST_GUARDS = 3, 30
# They should reach this share of the mean spacing of eigenvalues beyond the wanted.
REACH = 0.5
# A shift keeps this share of the eigenvalues' spread away from them. Nearer than the least, the others lose digits.
CLEARANCE, LEAST_CLEARANCE = 0.02, 1e-5
# Eigenvalues that are closer than this share of their distance from the shift are one cluster to a count.
CLUSTER = 1e-5
# A count that the search has not met after this many tries is spoilt by rounding.
TRIES = 8


@dataclass(frozen=True)
class Wanted:
    """So many eigenvalues, nearest to `near` or else the lowest."""

    count: int = 6
    near: float | None = None

    def searched(self, zeros: int) -> int:
        """With the first guards. A zero eigenvalue needs the least that is not zero."""
        return max(self.count, zeros + 1) + GUARDS + self.count // 5


@dataclass(frozen=True)
class Prospect:
    """What is known of the eigenvalues before the search."""

    floor: float  # what the reaction adds to all of them
    lowest: float  # a guess of the first
    spread: float  # and of the range of those that will be found


class Spectrum:
    def __init__(
        self,
        system: System,
        free: Sequence[FreePart],
        wanted: Wanted,
        prospect: Prospect,
        accuracy: float,
        library: str,
    ) -> None:
        self.system, self._free, self._wanted, self._floor = system, free, wanted, prospect.floor
        self.rigid = sum(len(part.motions) for part in free)
        self.masses = [mass_block(part) for part in system.space.patches]
        self._pencil = pencil = Pencil(system.matrix, self.masses + [np.zeros((1, 1))] * len(system.conductors))
        self._most = min(system.starts[-1], wanted.searched(self.rigid) + MOST_GUARDS + wanted.count)
        self.is_counted, gap = False, CLEARANCE * prospect.spread
        for _ in range(TRIES):
            self.pairs = Eigenpairs(pencil, *self._factored(prospect, gap), accuracy, library)
            self.pairs.extend(min(wanted.searched(self.rigid), self._most), max(wanted.count, self.rigid + 1))
            if self._distances.min() > LEAST_CLEARANCE * self._distances.max():
                break
            gap += CLEARANCE * self._distances.max()
        self._guard()

    @property
    def values(self) -> Floats:
        return self.pairs.values

    @property
    def chosen(self) -> slice:
        """The wanted ones among the values."""
        near, count = self._wanted.near, self._wanted.count
        first = 0 if near is None else int(np.argsort(np.abs(self.values - near), kind="stable")[:count].min())
        return slice(first, first + count)

    @property
    def held(self) -> slice:
        """Those, and if all of them are rigid motions, all up to the next."""
        own, motions = self.chosen, np.flatnonzero(self.is_rigid)
        return slice(own.start, motions[-1] + 2) if self.is_rigid[own].all() else own

    @property
    def is_rigid(self) -> Mask:
        """Which values are those of free motions."""
        return (self._overlaps**2).sum(axis=1) > 0.5

    @property
    def margin(self) -> float:
        """No other eigenvalue of the space is nearer than this to the held ones."""
        return float(self._distances.max() - self._distances[self.held].max())

    @property
    def floor(self) -> float:
        return min(self._floor, float(self.values[0]))

    @property
    def coefficients(self) -> Floats:
        """(functions, c, values), orthonormal in the mass."""
        return self.system.embedded(self.pairs.vectors[: self.system.starts[-1]])

    def lower(self, degrees: int = 1) -> tuple[Floats, Floats]:
        """A mode solves a problem with its own inertia as the load. These solve it with fewer degrees on every patch.

        Also what that changes in each eigenvalue. Corner functions follow the lower degrees, so they lose just one.
        """
        system, pairs, pencil = self.system, self.pairs, self._pencil
        sizes = [
            each.lower if each.part.span.corners else int(np.sum(each.degrees <= each.part.degree - degrees))
            for each in system.volumes
        ] + [1] * len(system.conductors)
        is_lower = np.concatenate([np.arange(all_) < own for all_, own in zip(pencil.sizes, sizes, strict=True)])
        shift = self.floor - CLEARANCE * (self.values[-1] - self.floor) if pairs.below else pairs.shift
        loads, lower = pencil.mass @ pairs.vectors * (self.values - shift), np.zeros_like(pairs.vectors)
        lower[is_lower] = pencil.leading(sizes).factor(shift).solve(loads[is_lower])
        return system.embedded(lower[: system.starts[-1]]), np.abs((loads * (pairs.vectors - lower)).sum(axis=0))

    def completed(self) -> bool:
        """Count the eigenvalues up to a gap beyond the held ones, and add any that were missed. Whether some were."""
        before = len(self.values)
        for _ in range(TRIES):
            missing = self.pairs.missing(self._radius_to_count())
            self.is_counted = missing == 0
            if missing <= 0 or not (room := self.system.starts[-1] - len(self.values)):
                break
            self.pairs.extend(min(missing, self._most, room))
            self._guard()
        return len(self.values) > before

    def modes(self) -> Floats:
        """The coefficients of the wanted. Free motions come as translations and then turns, and signs are fixed."""
        x, space = self.coefficients.copy(), self.system.space
        if self.is_rigid.any():
            x[..., self.is_rigid] = x[..., self.is_rigid] @ np.linalg.qr(self._overlaps[self.is_rigid])[0]
        # Against a positive weight that has no symmetry, so that the sign does not depend on the space.
        mesh, slopes = space.subdomains.mesh, np.sqrt([2.0, 3.0, 5.0])[: space.subdomains.mesh.dimension]
        moments = [
            part.basis.integrals(part.rule, np.exp((part.rule.x - mesh.points[0]) @ slopes / mesh.size)[:, None])
            for part in space.patches
        ]
        signs = np.einsum("i,c,ick->k", np.concatenate(moments)[:, 0], np.pi ** -np.arange(x.shape[1]), x)
        return (x * np.where(signs < 0, -1, 1))[..., self.chosen]

    @property
    def _distances(self) -> Floats:
        return np.abs(self.values - self.pairs.shift)

    def _factored(self, prospect: Prospect, gap: float) -> tuple[float, BlockFactor]:
        """A shift and its factor. One far below the spectrum would not tell the eigenvalues apart."""
        near = self._wanted.near
        if near is None or near < prospect.floor:
            shift, factor = self._pencil.factor_below(prospect.lowest, gap)
            if near is None or near <= shift:
                return shift, factor
        return near - gap, self._pencil.factor(near - gap)

    def _guard(self) -> None:
        """Search until the guards are past any cluster that the wanted end in, and the lowest hold every motion."""
        while (found := len(self.values)) < self._most:
            spacing = (self.values[-1] - self.floor) / (self.pairs.below + found)
            if self.margin >= REACH * spacing and (self.pairs.below or self.is_rigid.sum() == self.rigid):
                return
            self.pairs.extend(min(max(2 * GUARDS, found // 3), self._most - found))

    def _radius_to_count(self) -> float:
        """In the widest gap among the guards. If the held ones end in a cluster that has no end, just before that."""
        inner = self._distances[self.held].max()
        outer = np.sort(self._distances[self._distances >= inner])
        gaps = np.diff(outer, append=outer[-1])
        widest = int(gaps.argmax())
        return float(outer[widest] + gaps[widest] / 2 if gaps[widest] > CLUSTER * inner else (1 - CLUSTER) * inner)

    @property
    def _overlaps(self) -> Floats:
        """(values, rigid): of the modes with the free motions, in the mass."""
        return self.pairs.vectors[: len(self._inertias)].T @ self._inertias

    @cached_property
    def _inertias(self) -> Floats:
        """The mass times the free motions (unknowns, rigid), once those are orthonormal in it."""
        space, size, columns = self.system.space, self.system.starts[-1], []
        if not self.rigid:
            return np.zeros((size, 0))
        for free in self._free:
            columns.append(x := np.zeros((space.starts[-1], space.subdomains.components, len(free.motions))))
            for part in (part for part in space.patches if part.patch.origin in free.origins):
                values = free.motions(part.rule.x).reshape(len(part.rule), -1)
                x[space.rows(part.patch)] = part.basis.fitted(part.rule, values).reshape(-1, *x.shape[1:])
        motions = self.system.restricted(np.dstack(columns))
        inertias = self._pencil.mass[:size, :size] @ motions
        return np.linalg.solve(np.linalg.cholesky(motions.T @ inertias), inertias.T).T
