"""The blocks of all patches and faces as one system, which keeps its factors for any number of right-hand sides."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.discretisation.coupled import SolverOptions
from ridgepde.formulations.galerkin.faces import face_block
from ridgepde.formulations.galerkin.space import FaceSpace, PatchSpace, Space
from ridgepde.formulations.galerkin.volume import LocalBlock, VolumeBlock
from ridgepde.solvers.kept import KeptSolver
from ridgepde.solvers.system import BlockSystem
from ridgepde.solvers.team import Team

# The coarse space of `two-level` holds the modes up to this degree.
COARSE_DEGREE = 2


class Galerkin:
    """Makes systems. The blocks of a linear law are kept for as long as their patches and faces last."""

    def __init__(self, options: SolverOptions, team: Team, floating: Sequence[frozenset[int]]) -> None:
        """`floating` has the subdomains of each part in which u is fixed only by its mean."""
        self.options, self.team, self.floating = options, team, floating
        self._volumes: dict[PatchSpace, VolumeBlock] = {}
        self._faces: dict[FaceSpace, LocalBlock] = {}

    def discretise(self, space: Space, state: Floats | None = None) -> System:
        """A nonlinear law is linearised about `state` (functions, c)."""

        def at(part: PatchSpace) -> Floats | None:
            return None if state is None else state[space.rows(part.patch)]

        volumes = {part: self._volumes[part] for part in space.patches if part in self._volumes}
        faces = {part: self._faces[part] for part in space.faces if part in self._faces}
        self._volumes, self._faces = (volumes, faces) if state is None else ({}, {})
        with self.team.together():
            volumes |= {part: VolumeBlock.of(part, at(part)) for part in space.patches if part not in volumes}
            for face in space.faces:
                if face not in faces and not face.is_free:
                    faces[face] = face_block(face, [volumes[side] for side in face.sides], [*map(at, face.sides)])
        return System(self, space, [volumes[part] for part in space.patches], faces)


class System(ExitStack):
    """Coefficients and right-hand sides are arrays (functions, c, columns). Leaving the context frees the factors."""

    def __init__(
        self, formulation: Galerkin, space: Space, volumes: Sequence[VolumeBlock], faces: dict[FaceSpace, LocalBlock]
    ) -> None:
        super().__init__()
        self._formulation, self.space, self.volumes, self.faces = formulation, space, volumes, dict(faces)
        self._count = space.zoning.components
        self._solvers: dict[tuple[bool, bool], KeptSolver] = {}
        self.report: dict[str, object] = {}

    @cached_property
    def may_resonate(self) -> bool:
        return any(block.may_resonate for block in (*self.volumes, *self.faces.values()))

    @cached_property
    def load(self) -> Floats:
        """The right-hand side (functions, c) of the law's own data."""
        load = np.zeros(self.space.size)
        for rows, block in self._blocks():
            np.subtract.at(load, rows, block.constant)
        return load.reshape(-1, self._count)

    def residual(self, x: Floats) -> Floats:
        """The load less the matrix times x (functions, c)."""
        result, x = self.load.ravel().copy(), x.ravel()
        for rows, block in self._blocks():
            np.subtract.at(result, rows, block.matrix @ x[rows])
        return result.reshape(-1, self._count)

    def unknowns(self, face: FaceSpace) -> Ints:
        """Those of its block, in a flat array of coefficients."""
        return np.concatenate([self._unknowns[self.space.index[side.patch]] for side in face.sides])

    def flux_rows(self, face: FaceSpace, side: int) -> tuple[Floats, Floats]:
        """The numerical flux that leaves a side, as rows (c, unknowns) and a constant (c,).

        It is what the face adds to the balance of that patch, so the fluxes balance the sources to rounding.
        """
        first = side * face.sides[0].basis.size * self._count
        rows, block, scale = slice(first, first + self._count), self.faces[face], -face.sides[side].basis.constant
        return block.matrix[rows] / scale, block.constant[rows] / scale

    def flux(self, face: FaceSpace, side: int, x: Floats) -> Floats:
        """The numerical flux (c,) of the coefficients x that leaves a side."""
        if face.is_free:
            return np.zeros(self._count)
        rows, constant = self.flux_rows(face, side)
        return rows @ x.ravel()[self.unknowns(face)] + constant

    def solve(self, loads: Floats, *, is_lower: bool = False, is_adjoint: bool = False) -> Floats:
        """In the whole space, or in that of one degree less on every patch."""
        key = is_lower, is_adjoint and not self._is_symmetric
        if key not in self._solvers:
            self._solvers[key] = self._solver(*key)
            self.callback(self._solvers[key].close)
        solver, space = self._solvers[key], self.space
        is_used = space.is_lower if is_lower else slice(None)

        def solved(columns: Floats) -> Floats:
            result, used = np.zeros_like(columns), columns[is_used]
            result[is_used] = solver.solve(used.reshape(-1, used.shape[2]), is_lower or is_adjoint).reshape(used.shape)
            return result

        # A floating part is pinned in the matrix. Balance its load, and then move it to a mean of zero.
        for one in self._floating_constants:
            loads = loads - np.multiply.outer(space.masses * one, np.tensordot(one, loads, 1) / (space.masses @ one**2))
        x = solved(loads)
        for one in self._floating_constants:
            free = solved((np.arange(len(one)) == np.flatnonzero(one)[0])[:, None, None] * 1.0)
            x -= free * np.tensordot(space.masses * one, x, 1) / np.tensordot(space.masses * one, free, 1)
        if key == (False, False) and not self.report:
            self.report = dict(solver.report)
        return x

    @cached_property
    def diagonal(self) -> Floats:
        """The matrix's (functions, c), in size."""
        diagonal = np.zeros(self.space.size)
        for rows, block in self._blocks():
            np.add.at(diagonal, rows, np.abs(block.matrix.diagonal()))
        return diagonal.reshape(-1, self._count)

    @cached_property
    def _unknowns(self) -> list[Ints]:
        return np.split(np.arange(self.space.size), self.space.starts[1:-1] * self._count)

    def _blocks(self) -> Iterator[tuple[Ints, LocalBlock]]:
        yield from zip(self._unknowns, self.volumes, strict=True)
        yield from ((self.unknowns(face), block) for face, block in self.faces.items())

    @cached_property
    def _is_symmetric(self) -> bool:
        return all(block.is_symmetric for block in (*self.volumes, *self.faces.values()))

    @cached_property
    def _floating_constants(self) -> list[Floats]:
        """For each floating part, the coefficients (functions,) of the function that is 1 on it."""
        space = self.space
        origins = np.repeat([part.patch.origin for part in space.patches], np.diff(space.starts))
        return [space.one * np.isin(origins, list(part)) for part in self._formulation.floating]

    def _sizes(self, is_lower: bool) -> Ints:
        return self._count * np.array(
            [part.basis.lower if is_lower else part.basis.size for part in self.space.patches]
        )

    def _solver(self, is_lower: bool, is_transposed: bool) -> KeptSolver:
        space, options, team = self.space, self._formulation.options, self._formulation.team
        sizes, whole = self._sizes(is_lower), self._sizes(False)
        blocks = {(k, k): volume.matrix[: sizes[k], : sizes[k]].copy() for k, volume in enumerate(self.volumes)}
        for face, block in self.faces.items():
            numbers = [space.index[side.patch] for side in face.sides]
            spans = [slice(start, start + sizes[k]) for start, k in zip((0, whole[numbers[0]]), numbers, strict=False)]
            for i, rows in zip(numbers, spans, strict=True):
                for j, columns in zip(numbers, spans, strict=True):
                    part = block.matrix[rows, columns]
                    if i == j:
                        blocks[i, i] += part
                    else:
                        blocks[i, j] = blocks[i, j] + part if (i, j) in blocks else part
        for one in self._floating_constants:
            k = int(np.searchsorted(space.starts, np.flatnonzero(one)[0]))
            blocks[k, k][0, 0] += self.volumes[k].energy.diagonal()[1 : 1 + space.zoning.mesh.dimension].min()
        if is_transposed:
            blocks = {(j, i): block.T for (i, j), block in blocks.items()}
        owners = (np.cumsum(sizes) - sizes) * team.size // sizes.sum()

        def coarse(k: int) -> Floats:
            is_coarse = space.patches[k].basis.powers.sum(axis=1).repeat(self._count)[: sizes[k]] <= COARSE_DEGREE
            return np.eye(sizes[k])[:, is_coarse]

        kind = "general" if not self._is_symmetric else "symmetric" if self.may_resonate else "definite"
        mine = {key: block for key, block in blocks.items() if owners[key[0]] == team.rank}
        system, dimension = BlockSystem(sizes, owners, mine, kind, coarse), space.zoning.mesh.dimension
        return KeptSolver(system, team, options.backend, options.preconditioner, options.petsc, dimension)
