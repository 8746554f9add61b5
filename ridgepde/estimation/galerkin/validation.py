"""Measuring the residuals of a solution and its adjoints, face by face and patch by patch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import cycle

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.galerkin.cores import Cores
from ridgepde.estimation.galerkin.mismatches import Mismatches
from ridgepde.estimation.galerkin.oscillation import Oscillation
from ridgepde.estimation.galerkin.residuals import AdjointData, FaceSprings, Residuals
from ridgepde.estimation.galerkin.springs import FLUX, PAIRED
from ridgepde.formulations.galerkin.space import FaceSpace, PatchSpace, Space
from ridgepde.formulations.galerkin.system import System
from ridgepde.parallel.threads import on_threads
from ridgepde.patches.curved import gauss_points
from ridgepde.patches.edges import SingularEdges
from ridgepde.patches.patch import CutPatch

# The ripple of a wall comes from so many facets beside a point, and dies within this share of a facet's width.
NEAREST, RIPPLE_DEPTH = 8, 0.25
# A batch of faces has about ten times this many mismatches, so that they stay in the processor's cache.
BATCH_ENTRIES = 30_000


class Validator:
    """Keeps a linear law's springs on each face, and a source's oscillation on each patch, while those last."""

    def __init__(self, edges: SingularEdges) -> None:
        self.edges = edges
        self._faces: dict[FaceSpace, FaceSprings] = {}
        self._ranks: dict[FaceSpace, int] = {}
        self._patches: dict[PatchSpace, Oscillation] = {}
        self._cores: Cores | None = None

    def restate(self, changed: Sequence[PatchSpace], has_other_values: bool) -> None:
        """For another load case, in which those patches have other data. Given values may jump at a corner."""
        for part in changed:
            self._patches.pop(part, None)
        self._cores = None if has_other_values else self._cores

    def hidden(self, space: Space) -> Floats:
        """(patches,): the factor on each one's error, for the core of a strong singularity."""
        self._cores = self._cores or Cores(space.subdomains, self.edges)
        return self._cores(space)

    def on_faces(self, system: System, x: Floats, lower: Floats, data: Mapping[FaceSpace, AdjointData]) -> Residuals:
        """Of the columns of x (functions, c, columns), and of their like in the space of one degree less."""
        space, both, communicator = system.space, np.dstack([x, lower]), system.communicator
        result = Residuals.zero(len(space.patches), x.shape[2], space.subdomains.roles)
        mismatches = Mismatches(space, both, data, _levels(system, both, data))
        kept, self._faces = {} if space.subdomains.is_nonlinear else self._faces, {}
        has_spot = cache(partial(_has_spot, edges=self.edges))  # only new faces ask

        def springs_of(face: FaceSpace) -> FaceSprings:
            if (springs := kept.get(face)) is None:
                volumes = [system.volumes[space.index[side]] for side in face.face.sides]
                states = [x[space.rows(side), :, 0] for side in face.face.sides]
                springs = FaceSprings(face, face.validation_points, volumes, states)
                springs.stiffen_toward(self.edges)
                springs.spread_loads([has_spot(side) for side in face.face.sides])
            if space.is_large:
                vars(face).pop("validation_points", None)
            else:
                self._faces[face] = springs
            return springs

        # A face stays with the rank that has its springs.
        turns = cycle(range(communicator.size))
        self._ranks = {face: self._ranks[face] if face in self._ranks else next(turns) for face in space.faces}
        size = BATCH_ENTRIES // (both[0].size * space.patches[0].degree ** (space.subdomains.mesh.dimension - 1)) + 1
        with communicator.together():
            mine = [face for face, rank in self._ranks.items() if rank == communicator.rank]
            batches = ([*map(springs_of, mine[start : start + size])] for start in range(0, len(mine), size))
            for found in (on_threads if len(mine) > 2 * size else map)(mismatches, batches):
                result.add(*found)
        first, *others = communicator.gather(result)
        for other in others:
            first.add(np.arange(len(space.patches)), other)
        return first

    def __call__(self, system: System, x: Floats, lower: Floats, data: Mapping[FaceSpace, AdjointData]) -> Residuals:
        """Those, and the oscillation of the data within the patches."""
        space, columns, result = system.space, x.shape[2], self.on_faces(system, x, lower, data)
        own, known, self._patches = np.split(x, space.starts[1:-1]), self._patches, {}
        for k, part in enumerate(space.patches):
            if part.law.source is not None:
                found = self._patches[part] = known.get(part) or Oscillation.of_source(system.volumes[k])
            elif part.law.form is None:
                found = Oscillation.of_law(system.volumes[k], own[k][..., :columns])
            else:
                continue
            result.quadrature[k] += np.abs(np.tensordot(found.missed, own[k][..., :columns], 2))
            result.energies[k, FLUX::2, :PAIRED, 0] += found.energy[:, None]
            result.nearby[k, ::2] += found.nearby
            if found.adjoints is not None:
                result.energies[k, FLUX::2, :PAIRED, 1:] += found.adjoints[0][:, None]
                result.energies[k, FLUX::2, PAIRED, 1:] += found.adjoints[1]
        return result


def ripple(system: System, x: Floats, patch: int, point: Floats) -> Floats:
    """Each field's largest error from the wall's facets beside a point, which the validation points may miss."""
    space, both = system.space, np.dstack([x, x])
    part, batch = space.patches[patch], []
    for face in space.faces:
        if face.sides != (part,) or len(pieces := face.face.pieces) <= NEAREST:
            continue
        distances = np.linalg.norm(pieces.simplices - point, axis=2).min(axis=1)
        sizes = np.linalg.norm(pieces.edges, axis=2).max(axis=1)
        nearest = np.argsort(distances, kind="stable")[:NEAREST]
        if len(nearest := nearest[distances[nearest] < sizes[nearest]]):
            points = gauss_points(pieces[nearest], np.full(len(nearest), 3))
            lengths = RIPPLE_DEPTH * sizes[nearest].repeat(len(points) // len(nearest))
            batch.append(FaceSprings(face, points, [system.volumes[patch]], [x[space.rows(part.patch)]], lengths))
            batch[-1].is_of_series = False  # which would take those of every patch
    if not batch:
        return np.zeros(len(space.subdomains.roles.fields))
    return Mismatches(space, both, {}, _levels(system, both, {}))(batch)[1].nearby[:, 1::2].max(axis=0)


def _levels(system: System, both: Floats, data: Mapping[FaceSpace, AdjointData]) -> dict[FaceSpace, Floats]:
    """On each face of a conductor, its value in each column of the space and then of the lower one."""
    conductors, columns = system.conductors, both.shape[2] // 2
    if not len(conductors):
        return {}
    unknowns, gaps = (
        system.restricted(both),
        {face: np.zeros((both.shape[1], 2 * columns)) for face in conductors.numbers},
    )
    for face in gaps.keys() & data.keys():
        for column, gap in data[face].gaps.items():
            gaps[face][:, column::columns] = gap[:, None]
    levels = conductors.adjoint_levels(unknowns, gaps)
    levels[:, ::columns] = np.transpose([conductors.levels(each) for each in unknowns.T[::columns]])
    return {face: levels[number] for face, number in conductors.numbers.items()}


def _has_spot(patch: CutPatch, edges: SingularEdges) -> bool:
    """Whether a load or a neighbour ends in the middle of one of its sides, as a pad or a pin does."""
    if not len(patch.edges):
        return False
    middles = patch.segments[(edges.is_strong[patch.edges] | edges.is_weak[patch.edges])].mean(axis=1)
    is_outer = np.abs((middles - patch.box.centre) @ patch.box.matrix.T) > 0.9
    return bool((is_outer.sum(axis=1) < 2).any())
