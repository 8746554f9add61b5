"""The sectors around a corner in which u is continuous, with the coefficients and data that meet there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats, Mask
from ridgepde.law.coefficients import State, resting_state
from ridgepde.law.conservation import Condition
from ridgepde.law.subdomains import Subdomains
from ridgepde.spaces.corners.wedges import CornerGeometry, Sector
from ridgepde.symbolic.program import Program

# Curved cells miss the angles of the shape that they stand for by up to this, in radians, by dimension.
CURVED_SLACK = {2: 0.12, 3: 0.3}
NEARLY_TANGENT = 0.02  # CAD programs take faces for tangent that turn by up to about a degree
STIFF = 1e4  # a bulk modulus of this many shear moduli has the exponents of an incompressible body, to four digits


@dataclass(frozen=True, eq=False)
class Fan:
    subdomains: Subdomains
    geometry: CornerGeometry
    sectors: Sequence[Sector]
    is_closed: bool

    @cached_property
    def numbers(self) -> list[int]:
        """The conditions on its first and last wall, or -1."""
        sectors, conditions = self.sectors, self.subdomains.facet_conditions
        return [int(conditions[sectors[-end].facets[end], sectors[-end].sides[end]]) for end in (0, 1)]

    @cached_property
    def ends(self) -> list[Condition | None]:
        return [None if self.is_closed or number < 0 else self.subdomains.conditions[number] for number in self.numbers]

    @cached_property
    def projectors(self) -> Floats:
        """(2, c, c): onto what is given on each of those walls."""
        free = np.zeros(2 * (self.subdomains.components,))
        return np.array(
            [
                free if end is None else self.near(end.projector, self.sectors[-k], k, [1e-9])[0]
                for k, end in enumerate(self.ends)
            ]
        )

    @property
    def turn(self) -> float:
        return max(abs(sector.angle - np.pi) for sector in self.sectors)

    @property
    def is_one_wall(self) -> bool:
        """Whether a single wall or interface passes through, and nothing else meets it."""
        transmissions = self.subdomains.markers.transmissions
        labels = {transmissions[sector.facets[0]] for sector in self.sectors} if self.is_closed else set(self.numbers)
        return len(self.sectors) == 1 + self.is_closed and len(labels) == 1

    @property
    def is_curved_kink(self) -> bool:
        """Whether it only joins two curved cells of a smooth wall."""
        return self.geometry.is_curved and self.is_one_wall and self.turn < self._slack(self.subdomains.mesh.dimension)

    @cached_property
    def meant_angles(self) -> list[float]:
        """Those of the shape that the cells stand for: a right or a straight one, where curved cells come near it."""
        angles = np.array([sector.angle for sector in self.sectors])
        nearest = np.maximum(np.rint(angles / (np.pi / 2)), 1) * (np.pi / 2)
        slack = self._slack(2) if self.geometry.is_curved else 1e-6
        return np.where(np.abs(angles - nearest) < slack, nearest, angles).tolist()

    @property
    def is_mirrored(self) -> bool:
        """Whether a curved wall meets a plane of symmetry here, so that the whole body has no corner."""
        if not self.geometry.is_curved or self.is_closed or any(angle != np.pi / 2 for angle in self.meant_angles):
            return False
        return any(
            end is not None
            and end.rank == self.subdomains.may_bend * self.subdomains.parts
            and end.value.constant is not None
            and all(program.is_zero for program in end.load.programs)
            for end in self.ends
        )

    @cached_property
    def tensors(self) -> list[Floats]:
        """From ∇u to F in each sector, (c, 2, c, 2), in the plane across the corner."""
        plane, materials = self.geometry.plane, self.subdomains.materials
        tensors = [self.near(materials[s.subdomain].flux.gradient, s, 0.5, [1e-12])[0] for s in self.sectors]
        if not self.subdomains.roles.is_diffused.all():
            tensors = [self._penalised(*each) for each in zip(tensors, self.sectors, strict=True)]
        return [np.einsum("ai,cidj,bj->cadb", plane, tensor, plane) for tensor in tensors]

    def _penalised(self, tensor: Floats, sector: Sector) -> Floats:
        """With a stiff bulk modulus in place of each pressure, which itself is given a plain diffusion."""
        material, roles = self.subdomains.materials[sector.subdomain], self.subdomains.roles
        pushes, reactions = (
            self.near(each.value, sector, 0.5, [1e-12])[0] for each in (material.flux, material.source)
        )
        tensor, size = tensor.copy(), np.abs(tensor).max() or 1.0
        for c in np.flatnonzero(~roles.is_diffused[roles.owners]):
            push = pushes[..., c] / (scale := np.abs(pushes[..., c]).max() or 1.0)
            tensor += np.multiply.outer(push, push) / (abs(reactions[c, c]) / scale**2 + 1 / (STIFF * size))
            tensor[c, :, c] = size * np.eye(tensor.shape[1])
        return tensor

    @cached_property
    def turned_tensors(self) -> list[Floats]:
        """Complex ones times the one phase that makes them most nearly real, which changes no exponent."""
        if self.subdomains.parts == 1:
            return self.tensors
        tensors = np.array(self.tensors)
        diagonal = np.einsum("scaca->sca", tensors[:, ::2, :, ::2] + 1j * tensors[:, 1::2, :, ::2]).ravel()
        angles = np.angle(diagonal * diagonal[0].conj())
        middle = np.angle(diagonal[0]) + (angles.min() + angles.max()) / 2
        turn = np.kron(
            np.eye(tensors.shape[1] // 2), [[np.cos(middle), np.sin(middle)], [-np.sin(middle), np.cos(middle)]]
        )
        return list(np.einsum("ec,scadb->seadb", turn, tensors))

    @property
    def is_elliptic(self) -> bool:
        count, parts = self.subdomains.components, self.subdomains.parts
        squares = [tensor.reshape(2 * count, -1) for tensor in self.turned_tensors]
        return all(np.isfinite(t).all() and np.linalg.eigvalsh(t + t.T)[parts * (count > parts)] > 0 for t in squares)

    @cached_property
    def has_jump(self) -> bool:
        """Whether the given values of u, and its given jumps, disagree on the way round."""
        subdomains, (first, last), is_given = self.subdomains, self.ends, np.einsum("kcc->c", self.projectors) == 2
        steps = []
        for sector in self.sectors if self.is_closed else self.sectors[1:]:
            facet, side = sector.facets[0], sector.sides[0]
            if (number := subdomains.markers.transmissions[facet]) >= 0:
                sign = -1.0 if subdomains.facet_transmissions[facet, side] >= 0 else 1.0
                steps.append((sign, subdomains.transmissions[number].jump, sector, 0))
        if first is not None and last is not None and is_given.any():
            if first is last and not steps and first.value.is_continuous:
                return False
            steps += [(1.0, first.value, self.sectors[0], 0), (-1.0, last.value, self.sectors[-1], 1)]
            return bool((self._gaps(steps) & is_given).any())
        return self.is_closed and bool(self._gaps(steps).any())

    def near(
        self, program: Program, sector: Sector, share: float, depths: Sequence[float], u: Floats | None = None
    ) -> Floats:
        """Along the ray at this share of the sector's angle, which at 0 and 1 is a wall, for a constant u (c,)."""
        if program.constant is not None:
            return program.constant[None].repeat(len(depths), axis=0)
        geometry, mesh = self.geometry, self.subdomains.mesh
        angle, size = sector.start + share * sector.angle, len(depths)
        distances = [[max(depth * min(sector.lengths), mesh.rounding / 4)] for depth in depths]
        x = geometry.ends.mean(axis=0) + distances * geometry.direction(angle)
        normal = geometry.direction(angle + np.pi * (share - 0.5))
        state: State = (
            resting_state(size, self.subdomains.components, mesh.dimension) if program.state_order >= 0 else []
        )
        if state and u is not None:
            state = [state[0] * u, *state[1:]]
        return program(x, normal[None].repeat(size, axis=0), state, lambda *_: np.zeros(size))

    def _slack(self, dimension: int) -> float:
        """By how much curved cells may miss an angle here. Their slopes' errors may be known or estimated."""
        if (gaps := self.subdomains.domain.gaps) is None:
            return CURVED_SLACK[dimension]
        facets = self.subdomains.facet_parents[[facet for sector in self.sectors for facet in sector.facets]]
        known = NEARLY_TANGENT + 4 * float(gaps.slopes[facets[facets >= 0]].max(initial=0))
        return (
            min(known, CURVED_SLACK[3])
            if gaps.is_measured
            else float(np.clip(known, CURVED_SLACK[dimension], CURVED_SLACK[3]))
        )

    def _gaps(self, values: Sequence[tuple[float, Program, Sector, int]]) -> Mask:
        """In which components a signed sum of data on the walls fails to vanish at the corner."""
        if all(program.is_zero for _, program, _, _ in values):
            return np.zeros(self.subdomains.components, bool)
        data = np.array(
            [sign * self.near(program, sector, end, (1e-14, 1e-9, 0.5)) for sign, program, sector, end in values]
        )
        gaps, size = data.sum(axis=0), np.abs(data[:, 2]).max()
        return (np.abs(gaps[0]) > 1e-9 * size) & (np.abs(gaps[0] - gaps[1]) < 0.1 * np.abs(gaps[0]))


def fans_at(subdomains: Subdomains, geometry: CornerGeometry) -> Iterator[Fan]:
    def is_joint(facet: int) -> bool:
        number = subdomains.markers.transmissions[facet]
        return subdomains.facet_conditions[facet, 0] < 0 and (
            number < 0 or subdomains.transmissions[number].resistance.is_zero
        )

    following = {sector.facets[0]: sector for sector in geometry.sectors if is_joint(sector.facets[0])}
    starts = [sector for sector in geometry.sectors if not is_joint(sector.facets[0])]
    while starts or following:
        is_closed = not starts
        sectors = [starts.pop() if starts else following.popitem()[1]]
        while sectors[-1].facets[1] in following:
            sectors.append(following.pop(sectors[-1].facets[1]))
        yield Fan(subdomains, geometry, sectors, is_closed)
