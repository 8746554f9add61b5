"""M u′ + R(u, t) = 0, or M u″ + D u′ + R(u, t) = 0, on one space: its residual, and its kept factors.

Vectors are coefficients, by function and then component. Nothing here inverts M, or takes R's tangent to be definite.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.errors import InputError
from ridgepde.formulations.galerkin.gauge import Solve
from ridgepde.formulations.galerkin.mass import mass_block
from ridgepde.formulations.galerkin.space import PatchSpace, Space
from ridgepde.formulations.galerkin.system import Galerkin
from ridgepde.formulations.galerkin.volume import VolumeBlock
from ridgepde.formulations.transient.remainder import Reference, Remainder, Rules, entries_of, volume_entries
from ridgepde.formulations.transient.restating import Restatement, law_at, without_data
from ridgepde.formulations.transient.tables import VARYING
from ridgepde.law.subdomains import Subdomains
from ridgepde.linalg.blocks.factor import BlockFactor
from ridgepde.linalg.blocks.matrix import BlockMatrix
from ridgepde.linalg.blocks.ordering import BlockOrder
from ridgepde.symbolic import graph

# The factors of the steps that are no longer in use are dropped beyond this many bytes.
KEPT_BYTES = 1e9
# So many steps' loads are kept, since the solution's companions take the same steps.
KEPT_LOADS = 32


def is_top(part: PatchSpace) -> Mask:
    """Which coefficients (functions × c,) are the top ones: two degrees, since symmetry may leave one empty.

    The modes before a corner function also hold its expansion, so beside a corner only the last degree counts.
    """
    return degrees_of(part) >= part.degree - (not part.span.corners)


def degrees_of(part: PatchSpace) -> Ints:
    """(functions × c,). A multiplier's count as one more."""
    roles = part.subdomains.roles
    return np.add.outer(part.basis.powers.sum(axis=1), roles.is_multiplier[roles.owners]).ravel()


class Semidiscretiser:
    """Keeps what does not change from one space, state or time to the next."""

    def __init__(self, subdomains: Subdomains, order: int, galerkin: Galerkin) -> None:
        self._subdomains, self._order, self._galerkin, self.rules = subdomains, order, galerkin, Rules()
        entries = [entry for material in subdomains.materials for entry in volume_entries(material, order)]
        entries += [entry for condition in subdomains.conditions for entry in entries_of(condition.load)]
        # Whether the matrices depend on the state or the time; on the time; and whether the diffusion or the flow does.
        self.varies = any(not entry.is_datum for entry in entries)
        self.varies |= any(each.resistance.uses & graph.TIME for each in subdomains.transmissions)
        self.varies_in_time = any(not entry.is_datum and entry.node.uses & graph.TIME for entry in entries)
        self.transport_varies = any(
            (material.flux.gradient.uses | material.flux.value.uses | material.source.gradient.uses) & VARYING
            for material in subdomains.materials
        )
        if subdomains.conductors and (self.transport_varies or any(entries_of(m.flux) for m in subdomains.materials)):
            raise InputError(
                "in time, a floating wall needs a diffusion and a flow that depend on neither u nor t; model the "
                "conductor as a region of high diffusion",
                ("boundary", subdomains.conductors[0].entry, "floating"),
            )
        self.has_time = any(program.uses & graph.TIME for program in subdomains.programs)
        self._quiet = Restatement(without_data(subdomains) if self.has_time else subdomains)
        self._masses: dict[PatchSpace, list[Floats]] = {}

    def __call__(self, space: Space, x: Floats, time: float) -> Semidiscrete:
        """With the matrices of that state (n,) and time."""
        restated = self._quiet
        if self.varies and self.has_time:
            restated = Restatement(law_at(restated.subdomains, time))
        twin, state = restated(space), x.reshape(-1, self._subdomains.components)
        system = self._galerkin.discretise(twin, state if self._subdomains.is_nonlinear else None)
        known, self._masses, blocks = self._masses, {}, []
        for base, part in zip(space.patches, twin.patches, strict=True):
            factors = [each for each in (part.material.capacity, part.material.damping) if each is not None]
            blocks.append(known.get(base) or [mass_block(part, state[space.rows(part.patch)], f) for f in factors])
            if not any(factor.uses & VARYING for factor in factors):
                self._masses[base] = blocks[-1]
        self.rules.keep(space)
        reference = Reference(system, x[:, None, None], np.array([time]))
        return Semidiscrete(space, self._order, reference, blocks, Remainder(space, self._order, reference, self.rules))


class Semidiscrete:
    def __init__(
        self, space: Space, order: int, reference: Reference, masses: Sequence[Sequence[Floats]], remainder: Remainder
    ) -> None:
        """`masses` has each patch's block of M, and then that of D if it has one."""
        self.space, self.order, self.system, self._remainder = space, order, reference.system, remainder
        self.time, self.masses, self.is_linear = float(reference.times[0]), masses, not remainder.others
        self._levels, count = len(self.system.conductors), space.subdomains.components
        self._sizes = np.r_[np.diff(self.system.starts), np.ones(self._levels, int)]
        springs = {(k, k): self.system.matrix[k, k] - block for k, block in self.system.gauge.blocks.items()}
        self._rows = BlockMatrix(self.system.matrix | springs, self._sizes)
        self._load, self._places = self.system.load.reshape(-1, 1, 1), reference.places
        self._inertia = [_diagonal([own[0] for own in masses])]
        if any(len(own) > 1 for own in masses):
            self._inertia.append(_diagonal([own[1] if len(own) > 1 else 0 * own[0] for own in masses]))
        self._is_lower = ~np.concatenate([is_top(part) for part in space.patches])[self._places]
        # The load on each free level that it cannot take, as a net inflow is to a closed flow; the most, and its time.
        self.imbalance = 0.0, self.time
        self._watch(self._load, reference.times)
        self._is_symmetric = self.system.is_symmetric and (
            count == 1 or all(np.array_equal(block, block.T) for own in masses for block in own)
        )
        self._factors: dict[tuple[complex, bool], tuple[Solve, float]] = {}
        self._loads: dict[bytes, Floats] = {}

    @cached_property
    def ordering(self) -> BlockOrder:
        return BlockOrder(self.system.matrix, self._sizes)

    @cached_property
    def capacities(self) -> Floats:
        """(patches,): the greatest in each."""
        return np.array([own[0].diagonal().max() for own in self.masses]) / self.space.volumes

    def responses(self, duration: float) -> Floats:
        """(f,): how far a unit of each field moves its leader in that time, in a wave as long as the domain."""
        sizes = self.system.sizes
        leading = sizes[self.space.subdomains.roles.leaders]
        return sizes * leading / (leading**2 + self.capacities.mean() / duration)

    def residual(self, states: Sequence[Floats], times: Floats) -> Floats:
        """Of u and its derivatives in time, each (n, tracks, stages), at the stages' times."""
        total = self._stiffness(states[0].reshape(len(self._load), -1))
        for matrix, rates in zip(self._inertia, states[:0:-1], strict=False):
            total += matrix @ rates.reshape(total.shape)
        total = total.reshape(states[0].shape)
        total += self._data(times)
        for add in self._remainder.others:
            add(states, times, total)
        return total

    def shifted(self, shift: float, x: Floats) -> Floats:
        """The matrix of `solve`, times columns."""
        terms = zip(self._inertia, (shift**self.order, shift), strict=False)
        return self._stiffness(x) + sum(factor * (matrix @ x) for matrix, factor in terms)

    def shift_block(self, number: int, shift: complex) -> Any:
        """What the shift adds to a patch's block."""
        total: Any = sum(f * block for block, f in zip(self.masses[number], (shift**self.order, shift), strict=False))
        volume = self.system.volumes[number]
        return volume.restricted(volume.restricted(total).T).T

    def solve(self, shift: complex, loads: Any, is_lower: bool = False) -> Any:
        """With shift·M + K, or shift²·M + shift·D + K, for columns (n, k). If `is_lower`, without the top functions."""
        key = _rounded(shift), is_lower
        self._factors[key] = self._factors.pop(key) if key in self._factors else self._factor(shift, is_lower)
        result = np.zeros_like(loads)
        result[self._places] = self._factors[key][0](loads[self._places])
        return result

    def make_room(self, shifts: Sequence[complex]) -> None:
        """Drop the oldest factors while they are large or many, but not those of these shifts."""
        needed = set(map(_rounded, shifts))
        for key in [key for key in self._factors if key[0] not in needed]:
            if sum(size for _, size in self._factors.values()) > KEPT_BYTES or len(self._factors) > 24:
                del self._factors[key]

    def _factor(self, shift: complex, is_lower: bool) -> tuple[Solve, float]:
        """A solver for columns over the unknowns, and its bytes."""
        blocks, sizes, levels = dict(self.system.matrix), self._sizes, self._levels
        added = [self.shift_block(k, shift) for k in range(len(self.masses))]
        for k, block in enumerate(added):
            blocks[k, k] = blocks[k, k] + block
        is_used: Any = self._is_lower if is_lower else slice(None)
        scales = None
        if self.space.subdomains.is_mixed:
            scales = np.concatenate([*map(_scales, self.system.volumes, added)])[is_used]
            scales = np.r_[scales, [abs(blocks[k, k][0, 0]) for k in range(len(added), len(sizes))]]
        if is_lower:
            kept = [*map(np.flatnonzero, np.split(is_used, self.system.starts[1:-1])), *[np.zeros(1, int)] * levels]
            picks = [slice(len(own)) if own[-1] < len(own) else own for own in kept]
            blocks = {(i, j): block[picks[i]][:, picks[j]] for (i, j), block in blocks.items()}
            sizes = np.array([len(own) for own in kept])
        size = self.ordering.entries * (sizes.sum() / self._sizes.sum()) ** 2 * blocks[0, 0].itemsize
        symmetry = "symmetric" if self._is_symmetric else "general"
        factor, kind = BlockFactor(BlockMatrix(blocks, sizes), self.ordering, symmetry, scales), blocks[0, 0].dtype

        def with_springs(columns: Any) -> Any:
            used, result = columns[is_used], np.zeros(columns.shape, kind)
            result[is_used] = factor.solve(np.pad(used, ((0, levels), (0, 0))) if levels else used)[: len(used)]
            return result

        return self.system.gauge.solver(with_springs, False), size * (2 - self._is_symmetric)

    def _stiffness(self, x: Floats) -> Floats:
        unknowns, result, conductors = x[self._places], np.zeros(x.shape), self.system.conductors
        if self._levels:
            unknowns = np.vstack([unknowns, -conductors.inverse @ (conductors.rows @ unknowns)])
        result[self._places] = (self._rows @ unknowns)[: len(self._places)]
        return result

    def _watch(self, loads: Floats, times: Floats) -> None:
        if self.system.gauge.blocks:
            works = np.abs(self.system.gauge.works(loads[self._places, 0])).max(axis=0)
            self.imbalance = max(self.imbalance, (float(works.max()), float(times[works.argmax()])))

    def _data(self, times: Floats) -> Floats:
        """The part (n, 1, stages) of the residual that needs no state."""
        if not self._remainder.loads:
            return -self._load
        if (key := times.tobytes()) not in self._loads:
            total = np.repeat(-self._load, len(times), axis=2)
            for add in self._remainder.loads:
                add((), times, total)
            if not (is_finite := np.isfinite(total).all(axis=(0, 1))).all():
                raise InputError(f"the data are not finite at t = {times[is_finite.argmin()]:.6g}; correct them there")
            self._loads[key] = total
            self._watch(total, times)
            if len(self._loads) > KEPT_LOADS:
                del self._loads[next(iter(self._loads))]
        return self._loads[key]


def _scales(volume: VolumeBlock, added: Any) -> Floats:
    """Those of a patch's unknowns with a shift. It stiffens what has a capacity, and so softens a multiplier."""
    gains = 1 + np.abs(added.diagonal()) / volume.scales
    return volume.scales * np.where(added.diagonal() != 0, gains, 1 / gains.max())


def _rounded(shift: complex) -> complex:
    """Equal intervals differ by rounding."""
    return complex(f"{shift:.11g}")


def _diagonal(blocks: Sequence[Floats]) -> sparse.csr_array:
    if all(np.count_nonzero(block) == np.count_nonzero(block.diagonal()) for block in blocks):
        return sparse.diags_array(np.concatenate([block.diagonal() for block in blocks]), format="csr")
    return sparse.csr_array(sparse.block_diag([*map(sparse.coo_array, blocks)]))
