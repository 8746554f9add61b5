"""The rows of one face: those to fit, and those to validate by. Faces between congruent patches share theirs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import FINENESS, Floats
from ridgepde.formulations.least_squares.functional import Interior, basis_of, face_residuals
from ridgepde.formulations.least_squares.patch_law import PatchLaw, spaces_of
from ridgepde.formulations.least_squares.rows import RowCoupling, Rows, couplings
from ridgepde.formulations.least_squares.space import FITTED_SHARE, face_collocator, face_counts
from ridgepde.formulations.least_squares.traces import Trace, trace
from ridgepde.law.probes import ProbeCache
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.patch import Face
from ridgepde.quadrature.points import Points
from ridgepde.spaces.condensation import Given
from ridgepde.spaces.copies import batches, copied, reads_alike
from ridgepde.spaces.local import LocalFunction
from ridgepde.symbolic import graph

# A load that may be rough is validated at this many times as many points in each direction, by dimension.
ROUGH_DENSITY = {2: 4, 3: 2}
# A wall whose rows to validate by would take more operations than this is validated by the solution itself.
COSTLY_ROWS = 1e8

Meeting = tuple[Face, tuple[PatchLaw, ...]]


@dataclass(frozen=True, eq=False)
class Traced:
    points: Points  # those to fit, and then those to validate on
    fitted: int
    probes: int  # the last of them
    sides: Mapping[int, Trace]
    copies: int
    deferred: Points | None  # those to validate on, if they are not among the others


@dataclass(frozen=True, eq=False)
class FaceRows:
    fitted: Rows
    validated: Rows | Points
    quadrature_errors: Rows | None


@dataclass(frozen=True, eq=False)
class Validation:
    """The faces whose first side is this rank's: the meeting, rows, copy and numbers of the patches of each."""

    subdomains: Subdomains
    faces: Sequence[tuple[Meeting, FaceRows, int, Sequence[int]]]

    def misfits(self, residuals: Callable[[RowCoupling], Floats], functions: Mapping[int, LocalFunction]) -> Floats:
        """Columns (4, n) of a first and a last side, a squared residual, and a load that the fit may have missed."""
        validated, errors, columns = [], [], [np.zeros((4, 0))]
        for meeting, rows, copy, sides in self.faces:
            if isinstance(rows.validated, Points):
                residual = given_residual(self.subdomains, meeting, [functions[sides[0]]], rows.validated)
                columns.append(np.array([[sides[0]], [sides[0]], [residual @ residual], [0]]))
            else:
                validated.append((rows.validated, copy, sides))
            if rows.quadrature_errors is not None:
                errors.append((rows.quadrature_errors, copy, sides))
        for row, members, size in ((2, validated, np.square), (3, errors, np.abs)):
            for coupling in couplings(members):
                columns.append(np.zeros((4, len(coupling.copies))))
                columns[-1][:2], columns[-1][row] = coupling.blocks, size(residuals(coupling)).sum(axis=0)
        return np.concatenate(columns, axis=1)


def given_residual(
    subdomains: Subdomains, meeting: Meeting, functions: Sequence[LocalFunction], points: Points
) -> Floats:
    """The weighted residuals on a face, to validate by, of a function on each side."""
    face, beside = meeting
    traces = [trace(subdomains, face, side, Given(own), points) for side, own in zip(beside, functions, strict=True)]
    return face_residuals(subdomains, face, list(beside), points, traces, in_energy=False).constants[:, 0]


def meetings_of(patch_laws: Sequence[PatchLaw]) -> list[Meeting]:
    by_patch = {patch_law.patch: patch_law for patch_law in patch_laws}
    return [
        (face, tuple(by_patch[side] for side in face.sides))
        for patch in by_patch
        for face in patch.faces
        if face.sides[0] is patch
    ]


class FaceBuilder:
    def __init__(self, subdomains: Subdomains, probe_cache: ProbeCache) -> None:
        self._subdomains, self._probe_cache = subdomains, probe_cache
        self._shares_rows = [
            all(map(reads_alike, (each.value, each.load.constant)))
            and not any(program.uses & ~graph.NORMAL for program in (each.projector, *each.load.programs[1:]))
            for each in subdomains.conditions
        ]

    def whole(
        self, meetings: Sequence[Meeting], interiors: Mapping[PatchLaw, Interior]
    ) -> dict[Meeting, tuple[FaceRows, int]]:
        """The rows of faces of which this rank has every side, and which copy in them each is."""
        found = {}
        for batch in batches(meetings, lambda meeting: self._congruence(meeting, interiors)):
            sides = zip(*[beside for _, beside in batch], strict=True)
            own = {side: [interiors[each] for each in patch_laws] for side, patch_laws in enumerate(sides)}
            rows = self.rows(batch[0], self.traced(batch, own))
            found.update({meeting: (rows, copy) for copy, meeting in enumerate(batch)})
        return found

    def traced(self, batch: Sequence[Meeting], interiors: Mapping[int, Sequence[Interior]]) -> Traced:
        """On the sides of congruent faces whose interiors are given."""
        face, beside = batch[0]
        spaces, is_rough = spaces_of(beside), self._has_rough_load(face)
        collocator, dimension = face_collocator(face.facets, spaces), self._subdomains.mesh.dimension
        parts = [
            collocator(face_counts(spaces, FITTED_SHARE[dimension])),
            collocator(face_counts(spaces, ROUGH_DENSITY[dimension] if is_rough else 1), to_validate=True),
        ]
        if (probes := self._probe_cache.on_face(face)) is not None:
            parts.append(probes)
        is_lone_wall = len(batch) == len(beside) == 1 and probes is None and not is_rough
        operations = len(parts[1]) * spaces[0].functions.size ** 2 * spaces[0].components ** 3
        deferred = parts.pop() if is_lone_wall and operations > COSTLY_ROWS else None
        points = Points.joined(parts)
        every = copied(points, [each.facets.vertices for each, _ in batch])
        sides = {
            side: trace(self._subdomains, face, beside[side], own[0].basis if len(own) == 1 else basis_of(own), every)
            for side, own in interiors.items()
        }
        return Traced(points, len(parts[0]), 0 if probes is None else len(probes), sides, len(batch), deferred)

    def rows(self, meeting: Meeting, traced: Traced) -> FaceRows:
        face, beside = meeting[0], list(meeting[1])

        def residuals(part: slice, in_energy: bool) -> Rows:
            traces = [traced.sides[side][part] for side in range(len(beside))]
            return face_residuals(self._subdomains, face, beside, traced.points[part], traces, in_energy, traced.copies)

        return FaceRows(
            residuals(slice(traced.fitted), in_energy=True),
            traced.deferred or residuals(slice(traced.fitted, None), in_energy=False),
            self._quadrature_errors(face, traced) if traced.probes or self._has_rough_load(face) else None,
        )

    def _congruence(self, meeting: Meeting, interiors: Mapping[PatchLaw, Interior]) -> Hashable:
        """Equal for faces whose rows differ only through their data; None if there is more to them."""
        face, beside = meeting
        if any(side.batch is None or side.space.enrichment.faint for side in beside):
            return None
        if face.label >= 0 and (
            len(beside) == 2 or not self._shares_rows[face.label] or self._probe_cache.on_face(face) is not None
        ):
            return None
        key: list[Hashable] = [face.label]
        for side in beside:
            places = np.rint(side.patch.frame(face.facets.vertices) * FINENESS) + 0.0  # which leaves no −0
            key += [side.patch.subdomain, id(interiors[side].batch.basis.modes), places.tobytes()]
        return tuple(key)

    def _has_rough_load(self, face: Face) -> bool:
        if face.label < 0:
            return False
        if len(face.sides) == 1:
            programs = self._subdomains.conditions[face.label].load.programs
        else:
            programs = (self._subdomains.transmissions[face.label].flux_jump,)
        return any(program.may_be_rough for program in programs)

    def _quadrature_errors(self, face: Face, traced: Traced) -> Rows:
        """Net fluxes, over the stiffness, that the fit may have got wrong: by its quadrature, and at each probe point.

        They upset the whole domain, however small the face is. So does a spike in the given values, which acts as a
        dipole: like a load of its integral over half the patch's depth.
        """
        traces, weights = [traced.sides[side] for side in sorted(traced.sides)], traced.points.weights
        is_free = ~np.array(self._subdomains.conditions[face.label].fixed) if len(traces) == 1 else slice(None)
        weights = weights * np.where(np.arange(len(weights)) < traced.fitted, -1, 1)
        by_flux = weights / np.maximum(traces[0].stiffness, traces[-1].stiffness)
        by_value = 2 * weights / face.sides[0].frame.chords(np.asarray(traced.points.normals))
        has_spike = traced.probes and (len(traces) == 1 or not traces[0].exchange.any())
        end = len(weights) - traced.probes
        sides = []
        for mine, sign in zip(traces, (1, -1), strict=False):
            parts = [] if mine.flux is None else [mine.flux[is_free] * by_flux[:, None]]
            parts += [mine.value * by_value[:, None]] if has_spike and mine.value is not None else []
            loads = sign * np.concatenate(parts)
            sides.append(np.concatenate([loads[:, :end].sum(axis=1), *loads[:, end:]]))
        return Rows.affine(sides, traced.copies, may_compress=False)
