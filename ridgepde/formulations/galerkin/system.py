"""The blocks of all patches and faces as one system, which keeps its factors for any number of right-hand sides."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import chain
from typing import cast

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.formulations.galerkin.batches.assembly import face_blocks, volume_blocks
from ridgepde.formulations.galerkin.batches.seams import FaceBlock, SeamBlock, unpacked
from ridgepde.formulations.galerkin.complex_factors import is_complex_symmetric
from ridgepde.formulations.galerkin.conductors import Conductors
from ridgepde.formulations.galerkin.gauge import Gauge, Solve
from ridgepde.formulations.galerkin.mixed.semilinear import SemilinearBlocks
from ridgepde.formulations.galerkin.mixed.volume import MixedVolume
from ridgepde.formulations.galerkin.solving import kept_solver
from ridgepde.formulations.galerkin.space import FaceSpace, PatchSpace, Space
from ridgepde.formulations.galerkin.volume import VolumeBlock
from ridgepde.law.free_parts import FreePart
from ridgepde.linalg.kept import KeptSolver
from ridgepde.linalg.options import SolverOptions
from ridgepde.mesh.rows import spread
from ridgepde.parallel.communicator import Communicator

# Blocks that differ by less than this share of their largest entry are the same but for rounding.
SAME = 1e-13


class Galerkin:
    """Makes systems. The blocks of a linear law are kept for as long as their patches and faces last."""

    def __init__(self, options: SolverOptions, communicator: Communicator, free: Sequence[FreePart]) -> None:
        self.options, self.communicator, self.free = options, communicator, free
        self._volumes: dict[PatchSpace, VolumeBlock] = {}
        self._faces: dict[FaceSpace, FaceBlock] = {}
        self._semilinear = SemilinearBlocks()
        self.keeps_factors = False  # those of a closed system, for a next one that has the same matrix
        self.closed: System | None = None

    def restate(self, changed: Sequence[PatchSpace], free: Sequence[FreePart]) -> None:
        """For another load case, in which those patches have other data."""
        self.free = free
        for part in changed:
            self._volumes.pop(part, None)

    def free_factors(self) -> None:
        if self.closed is not None:
            self.closed.free_factors()
        self.closed = None

    def discretise(self, space: Space, state: Floats | None = None) -> System:
        """A nonlinear law is linearised about `state` (functions, c)."""
        if state is not None and self._semilinear.serves(space):
            return self._semilinear_tangent(space, state)

        def at(part: PatchSpace) -> Floats | None:
            return None if state is None else state[space.rows(part.patch)]

        if self.closed is not None and self.closed.space.patches != space.patches:
            self.free_factors()
        volumes = {part: self._volumes[part] for part in space.patches if part in self._volumes}
        faces = {part: self._faces[part] for part in space.faces if part in self._faces}
        self._volumes, self._faces = (volumes, faces) if state is None else ({}, {})
        volumes |= volume_blocks(space, [part for part in space.patches if part not in volumes], at, self.communicator)
        new = [face for face in space.faces if face not in faces and not face.is_free]
        faces |= face_blocks(space, new, volumes, at, self.communicator)
        system = System(self, space, [volumes[part] for part in space.patches], faces)
        if self.closed is not None:
            system.take_factors(self.closed)
            self.free_factors()
        return system

    def _semilinear_tangent(self, space: Space, state: Floats) -> System:
        blocks, states = self._semilinear, {part: state[space.rows(part.patch)] for part in space.patches}
        with self.communicator.together():
            volumes = {part: blocks.volume(part, own) for part, own in states.items()}
            faces = {
                face: blocks.face(face, [volumes[side] for side in face.sides], [states[side] for side in face.sides])
                for face in space.faces
                if not face.is_free
            }
        return System(self, space, list(volumes.values()), faces)


class System(AbstractContextManager["System"]):
    """Coefficients and loads are arrays (functions, c, ...). Leaving the context frees the factors."""

    def __init__(
        self, formulation: Galerkin, space: Space, volumes: Sequence[VolumeBlock], faces: Mapping[FaceSpace, FaceBlock]
    ) -> None:
        self._formulation, self.space, self.volumes, self.faces = formulation, space, volumes, dict(faces)
        self._count, self.communicator = space.subdomains.components, formulation.communicator
        self.starts = np.cumsum([0, *(len(volume.matrix) for volume in volumes)])  # of each patch's unknowns
        self._own = list(map(slice, self.starts.tolist(), self.starts[1:].tolist()))
        self._sides = {face: [space.index[side] for side in face.face.sides] for face in faces}
        self._solvers: dict[bool, KeptSolver] = {}
        self._gauged: dict[tuple[bool, bool], Solve] = {}
        self.conductors = Conductors(space.subdomains, faces, self._rows, self.starts[-1])
        self.report: dict[str, object] = {}

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._gauged.clear()
        if self._formulation.keeps_factors:
            self._formulation.closed = self
        else:
            self.free_factors()

    def free_factors(self) -> None:
        while self._solvers:
            self._solvers.popitem()[1].close()

    def take_factors(self, other: System) -> None:
        """Those of a system on the same patches, if its matrix is the same to rounding."""
        mine, theirs = ({face.face: block for face, block in each.faces.items()} for each in (self, other))
        pairs = [(mine.get(face), theirs.get(face)) for face in mine | theirs]
        for new, old in [*pairs, *zip(self.volumes, other.volumes, strict=True)]:
            if new is not old:
                first, second = (np.zeros(1) if block is None else block.matrix for block in (new, old))
                if np.abs(first - second).max() > SAME * np.abs(first).max():
                    return
        self._solvers, other._solvers = other._solvers, {}
        for solver in self._solvers.values():
            solver.report["iterations"] = 0

    @cached_property
    def may_resonate(self) -> bool:
        # Complex terms that each damp may cancel, if their phases differ enough.
        is_complex = self.space.subdomains.parts > 1 and not self.is_symmetric
        return is_complex or any(block.may_resonate for block in self._blocks)

    def restricted(self, x: Floats) -> Floats:
        """From coefficients or loads to arrays (unknowns, ...)."""
        x = x.reshape(-1, *x.shape[2:])
        return np.concatenate([each.restricted(x[own]) for each, own in zip(self.volumes, self._whole, strict=True)])

    def embedded(self, unknowns: Floats) -> Floats:
        x = np.concatenate([each.embedded(unknowns[own]) for each, own in zip(self.volumes, self._own, strict=True)])
        return x.reshape(-1, self._count, *x.shape[1:])

    @cached_property
    def load(self) -> Floats:
        """The right-hand side (functions, c) of the law's own data."""
        by_levels = self.conductors.columns.T @ (self.conductors.inverse @ self.conductors.totals)
        return -self.embedded(self._summed([block.constant for block in self._blocks]) + by_levels)

    def residual(self, x: Floats) -> Floats:
        """The load less the matrix times x (functions, c)."""
        unknowns = self.restricted(x)
        parts = self._by_block(unknowns)
        products = [block.matrix @ part for block, part in zip(self._blocks, parts, strict=True)]
        by_levels = self.conductors.columns.T @ (self.conductors.inverse @ (self.conductors.rows @ unknowns))
        return self.load - self.embedded(self._summed(products) - by_levels)

    @cached_property
    def diagonal(self) -> Floats:
        """The matrix's (unknowns,), in size."""
        if self.space.subdomains.parts == 1:
            return self._summed([block.diagonal for block in self._blocks])
        imaginary = [block.matrix[1::2, ::2].diagonal().repeat(2) for block in self._blocks]
        return self._summed([np.hypot(block.diagonal, own) for block, own in zip(self._blocks, imaginary, strict=True)])

    @cached_property
    def units(self) -> Floats:
        """(c,): factors that give the leading fields like energies, which are 1 for the first and 0 for followers."""
        roles = self.space.subdomains.roles
        is_leader = roles.leaders == np.arange(len(roles.fields))
        return (is_leader * self.sizes / self.sizes[is_leader][0])[roles.owners]

    @cached_property
    def sizes(self) -> Floats:
        """(f,): the root of each field's stiffness, in a wave as long as the domain."""
        subdomains = self.space.subdomains
        if not subdomains.is_mixed:
            return np.ones(1)
        each = [cast(MixedVolume, volume).magnitudes for volume in self.volumes]
        magnitudes = np.average(each, axis=0, weights=self.space.volumes)
        return np.sqrt(subdomains.roles.stiffnesses(magnitudes, np.array([subdomains.mesh.size / np.pi]))[0])

    def terms(self, unknowns: Floats) -> Floats:
        """The size (unknowns,) of the terms in each equation, whose rounding is its error."""
        if not self.space.subdomains.is_mixed:
            return self.diagonal * np.abs(unknowns)
        parts = self._by_block(unknowns)
        return np.sqrt(self._summed([each.matrix**2 @ part**2 for each, part in zip(self._blocks, parts, strict=True)]))

    def flux(self, face: FaceSpace, side: int, unknowns: Floats) -> Floats:
        """The numerical flux (c,) that leaves a side.

        It is what the face adds to the balance of that patch, so the fluxes balance the sources to rounding.
        """
        if face.is_free:
            return np.zeros(self._count)
        rows, constant = self._balance(face, side)
        if (number := self.conductors.numbers.get(face)) is not None:
            constant = constant + self.conductors.slopes[face] @ self.conductors.levels(unknowns)[number]
        return rows @ unknowns[self._rows(face)] + constant

    def add_flux_loads(self, face: FaceSpace, side: int, loads: Floats) -> None:
        """Add that flux's derivatives by the coefficients to `loads` (functions, c, c)."""
        volumes = [self.volumes[k] for k in self._sides[face]]
        parts = np.split(self._balance(face, side)[0].T, [len(volumes[0].matrix)])
        for volume, part in zip(volumes, parts, strict=False):
            loads[self.space.rows(volume.part.patch)] += volume.embedded(part).reshape(-1, self._count, self._count)
        if (number := self.conductors.numbers.get(face)) is not None:
            loads += self._level_loads[..., number] @ self.conductors.slopes[face].T

    def solve(self, loads: Floats, *, is_lower: bool = False, is_adjoint: bool = False) -> Floats:
        """For columns (functions, c, k), in the whole space or in that of one degree less on every patch.

        The result has the values of the pins, unless it is an adjoint.
        """
        if other := self._solvers.get(not is_lower):
            other.make_room()
        if is_lower not in self._solvers:
            self._solvers[is_lower] = self._solver(is_lower)
        solver, is_used = self._solvers[is_lower], self._is_lower if is_lower else slice(None)

        def with_springs(columns: Floats) -> Floats:
            result, used = np.zeros(columns.shape), columns[is_used]
            padded = np.pad(used, ((0, len(self.conductors)), (0, 0)))
            # With the signs C of conjugation the solver has C K, and Kᵀ = C K C.
            padded[1::2] *= -1 if self._is_complex_symmetric and not is_adjoint else 1
            result[is_used] = solver.solve(padded, is_lower or is_adjoint, is_adjoint)[: len(used)]
            result[1::2] *= -1 if self._is_complex_symmetric and is_adjoint else 1
            return result

        if (is_lower, is_adjoint) not in self._gauged:
            self._gauged[is_lower, is_adjoint] = self.gauge.solver(with_springs, is_adjoint)
        x = self.embedded(self._gauged[is_lower, is_adjoint](self.restricted(loads)))
        if not (is_lower or self.report):
            self.report = dict(solver.report)
        return x

    @cached_property
    def _blocks(self) -> list[FaceBlock]:
        return [*self.volumes, *self.faces.values()]

    def _summed(self, parts: Sequence[Floats]) -> Floats:
        """From one array for each of the blocks."""
        return np.bincount(self._places, np.concatenate(parts))

    def _by_block(self, unknowns: Floats) -> list[Floats]:
        return np.split(
            unknowns[self._places], np.cumsum([len(block.constant) for block in self._blocks[:-1]], dtype=int)
        )

    @cached_property
    def _places(self) -> Ints:
        """The unknowns of every block, one block after another."""
        numbers = np.fromiter(chain(range(len(self.volumes)), *self._sides.values()), int)
        return spread(self.starts[numbers], np.diff(self.starts)[numbers])

    def _rows(self, face: FaceSpace) -> Ints:
        """The unknowns of a face's block."""
        return np.concatenate([np.arange(self.starts[k], self.starts[k + 1]) for k in self._sides[face]])

    @cached_property
    def _whole(self) -> list[slice]:
        """Each patch's coefficients, by function and then component."""
        starts = (self.space.starts * self._count).tolist()
        return list(map(slice, starts, starts[1:]))

    def _balance(self, face: FaceSpace, side: int) -> tuple[Floats, Floats]:
        """The block's rows (c, unknowns) and constant (c,) that test with a constant on one side."""
        first = side * len(self.volumes[self._sides[face][0]].matrix)
        rows, block, scale = slice(first, first + self._count), self.faces[face], -face.sides[side].basis.constant
        if isinstance(block, SeamBlock):
            own = unpacked(block.triangles[side], self._count)
            parts = (block.coupling.T[: self._count], own) if side else (own, block.coupling[: self._count])
            return np.hstack(parts) / scale, block.constant[rows] / scale
        return block.matrix[rows] / scale, block.constant[rows] / scale

    @cached_property
    def _is_lower(self) -> Mask:
        return np.concatenate([np.arange(len(volume.matrix)) < volume.lower for volume in self.volumes])

    @cached_property
    def is_symmetric(self) -> bool:
        return all(block.is_symmetric for block in self._blocks)

    @cached_property
    def _is_complex_symmetric(self) -> bool:
        """Then its imaginary rows, negated, make it symmetric, and one factor serves the adjoints too."""
        if self.space.subdomains.parts == 1 or self.is_symmetric:
            return False
        return all(is_complex_symmetric(block.matrix) for block in self._blocks)

    @cached_property
    def gauge(self) -> Gauge:
        return Gauge(self.space, self.volumes, self._formulation.free)

    @cached_property
    def _level_loads(self) -> Floats:
        """The derivatives (functions, c, values) of the conductors' values by the coefficients."""
        return self.embedded(-self.conductors.rows.toarray().T @ self.conductors.inverse.T)

    @cached_property
    def matrix(self) -> dict[tuple[int, int], Floats]:
        """By pairs of patches."""
        blocks = {(k, k): volume.matrix.copy() for k, volume in enumerate(self.volumes)}
        triangles: dict[int, list[Floats]] = defaultdict(list)
        for face, block in self.faces.items():
            i, j = self._sides[face][0], self._sides[face][-1]
            if isinstance(block, SeamBlock):
                triangles[i].append(block.triangles[0])
                triangles[j].append(block.triangles[1])
                across = block.coupling, block.coupling.T
            else:
                matrix, first = block.matrix, len(self.volumes[i].matrix)
                blocks[i, i] += matrix[:first, :first]
                if len(face.sides) == 1:
                    continue
                blocks[j, j] += matrix[first:, first:]
                across = matrix[:first, first:], matrix[first:, :first]
            for key, part in zip(((i, j), (j, i)), across, strict=True):
                blocks[key] = blocks[key] + part if key in blocks else part
        for k, own in triangles.items():
            blocks[k, k] += unpacked(sum(own[1:], own[0]))
        for k, springs in self.gauge.blocks.items():
            blocks[k, k] += springs
        return blocks | self.conductors.blocks(self.starts)

    def _solver(self, is_lower: bool) -> KeptSolver:
        is_symmetric = self.is_symmetric or self._is_complex_symmetric
        kind = "general" if not is_symmetric else "symmetric" if self.may_resonate else "definite"
        setting = self._formulation.options, self._formulation.communicator
        return kept_solver(
            self.matrix, self.volumes, len(self.conductors), kind, is_lower, self._is_complex_symmetric, *setting
        )
