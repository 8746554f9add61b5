"""Tangents of a law in which only the reactions and each field's own convection follow the state, as in a flow.

The rest is integrated once, and each step of Newton's method adds only those terms.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.coefficients import SubdomainLaw
from ridgepde.formulations.galerkin.faces import face_block
from ridgepde.formulations.galerkin.mixed.faces import MixedTerms
from ridgepde.formulations.galerkin.mixed.volume import MixedVolume, integrals
from ridgepde.formulations.galerkin.space import FaceSpace, PatchSpace, Space
from ridgepde.formulations.galerkin.volume import BATCH, LocalBlock
from ridgepde.law.conservation import Material, Operator
from ridgepde.symbolic.graph import ZERO
from ridgepde.symbolic.program import Program


@dataclass(frozen=True, eq=False)
class _Split:
    linear: SubdomainLaw  # without the terms below, and without the source's constant
    reacting: list[tuple[int, int]]  # the entries of ∂S/∂u that are there
    reactions: Program  # (entries,)
    convection: Program  # (c, d): each component's own entries of ∂S/∂∇u


@lru_cache(maxsize=32)
def _split(material: Material) -> _Split | None:
    source, own = material.source, np.arange(material.source.constant.shape[0])
    nodes = np.array(source.gradient.nodes).reshape(source.gradient.shape)
    nodes[own, own] = ZERO
    across = Program(tuple(nodes.ravel()), nodes.shape)
    if any(each.state_order >= 0 for each in (across, *material.flux.programs)):
        return None
    constant, value = (Program.of(np.zeros(each.shape)) for each in source.programs[:2])
    linear = SubdomainLaw.of(replace(material, source=Operator(constant, value, across, source.hessian)), False)
    is_there = np.array(source.value.nodes).reshape(source.value.shape) != ZERO
    rows, columns = np.nonzero(is_there)
    entries = list(zip(rows.tolist(), columns.tolist(), strict=True))
    return _Split(linear, entries, source.value[rows, columns], source.gradient[own, own])


class SemilinearBlocks:
    """Keeps the linear parts for as long as their patches and faces last."""

    def __init__(self) -> None:
        self._patches: dict[tuple[PatchSpace, Material], tuple[PatchSpace, list[Floats]]] = {}
        self._faces: dict[tuple[object, ...], tuple[LocalBlock, list[Floats]]] = {}

    def serves(self, space: Space) -> bool:
        """Whether it can make the blocks of this space. It forgets those of any other."""
        roles = space.subdomains.roles
        # The penalty of a field with a flux and no diffusion follows every term.
        if not space.subdomains.is_mixed or space.subdomains.parts > 1 or (roles.has_flux & ~roles.is_diffused).any():
            return False
        parts, faces = {(part, part.material) for part in space.patches}, set(map(self._key, space.faces))
        self._patches = {key: each for key, each in self._patches.items() if key in parts}
        self._faces = {key: each for key, each in self._faces.items() if key in faces}
        return all(_split(material) is not None for material in {material for _, material in parts})

    def volume(self, part: PatchSpace, state: Floats) -> MixedVolume:
        split, roles, basis = _split(part.material), part.subdomains.roles, part.basis
        assert split is not None
        if (part, part.material) not in self._patches:
            twin = copy(part)
            twin.law = split.linear
            self._patches[part, part.material] = twin, integrals(twin, None)
        matrix, energy, constant, magnitudes, diffusions, _ = self._patches[part, part.material][1]
        count, size = part.subdomains.components, basis.size
        blocks, constant = matrix.reshape(size, count, size, count).copy(), constant.reshape(size, count).copy()
        sizes, growths = np.zeros((3, count, count)), np.zeros(count)
        for points in part.rule.batches(BATCH):
            jets, law_values = basis.jets(points), part.law_values(points, state)
            convection, reactions = law_values(split.convection), law_values(split.reactions)
            tests, shares = jets[:, 0].T * points.weights, np.abs(points.weights) / np.abs(part.rule.weights).sum()
            constant -= tests @ law_values(part.material.source.constant)
            for (i, j), slopes in zip(split.reacting, reactions.T, strict=True):
                blocks[:, i, :, j] -= (tests * slopes) @ jets[:, 0]
                sizes[0, i, j] += shares @ np.abs(slopes)
                growths[i] = max(growths[i], slopes.max() * (i == j))
            for i in np.flatnonzero(convection.any(axis=(0, 2))).tolist():
                blocks[:, i, :, i] -= tests @ (convection[:, i, None] @ jets[:, 1:])[:, 0]
                sizes[1, i, i] += shares @ np.abs(convection[:, i]).max(axis=1)
        starts = [each.start for each in roles.fields]
        sizes = np.maximum.reduceat(np.maximum.reduceat(sizes, starts, axis=1), starts, axis=2)
        sums = blocks.reshape(matrix.shape), energy.copy(), constant.ravel(), np.maximum(magnitudes, sizes), diffusions
        return MixedVolume.from_integrals(part, [*sums, np.maximum.reduceat(growths, starts)])

    def face(self, part: FaceSpace, volumes: Sequence[MixedVolume], states: Sequence[Floats]) -> LocalBlock:
        if len(part.sides) == 1 or part.face.label >= 0:
            return face_block(part, volumes, states, MixedTerms)
        points, count = part.rule.points, part.subdomains.components
        if (key := self._key(part)) not in self._faces:
            twin = copy(part)
            twin.sides = tuple(self._patches[side, side.material][0] for side in part.sides)
            values = [side.basis.jets(part.seen_by(k, points))[:, 0].copy() for k, side in enumerate(part.sides)]
            self._faces[key] = face_block(twin, volumes, (None, None), MixedTerms), values
        block, values = self._faces[key]
        matrix, first = block.matrix.copy(), len(volumes[0].matrix)
        places = [volume.places for volume in volumes]
        for k, side in enumerate(part.sides):
            split = _split(side.material)
            assert split is not None
            if split.convection.is_zero:
                continue
            speeds = -side.law_values(part.seen_by(k, points), states[k])(split.convection)
            inflows = np.maximum((2 * k - 1) * (speeds * part.rule.normal_weights[:, None]).sum(axis=2), 0)
            for i in np.flatnonzero(inflows.any(axis=0)).tolist():
                own = [np.flatnonzero(each % count == i) for each in places]
                jumps = [sign * v[:, p[o] // count] for sign, v, p, o in zip((1, -1), values, places, own, strict=True)]
                unknowns = own[0], first + own[1]
                matrix[np.ix_(unknowns[k], np.concatenate(unknowns))] += (jumps[k].T * inflows[:, i]) @ np.hstack(jumps)
        return replace(block, matrix=matrix, is_symmetric=False)

    @staticmethod
    def _key(part: FaceSpace) -> tuple[object, ...]:
        return part, *(side.material for side in part.sides)
