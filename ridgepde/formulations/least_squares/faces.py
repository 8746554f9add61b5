"""The rows of one face: those to fit, and those to validate by. Faces between congruent patches share theirs."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ridgepde.arrays import Floats, fingerprint
from ridgepde.formulations.least_squares.functional import Interior, face_residuals
from ridgepde.formulations.least_squares.patch_law import PatchLaw, spaces_of
from ridgepde.formulations.least_squares.rows import Rows
from ridgepde.formulations.least_squares.space import face_collocator, face_counts
from ridgepde.formulations.least_squares.traces import Trace, trace
from ridgepde.law.probes import ProbeCache
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.patch import Face, Patch
from ridgepde.quadrature.points import Points
from ridgepde.spaces.condensation import Basis

# A load that may be rough is validated at this many times as many points in each direction, by dimension.
ROUGH_DENSITY = {2: 4, 3: 2}

Meeting = tuple[Face, tuple[PatchLaw, ...]]


@dataclass(frozen=True, eq=False)
class Traced:
    points: Points  # those to fit, and then those to validate on
    fitted: int
    probes: int  # the last of them
    sides: Mapping[int, Trace]


@dataclass(frozen=True, eq=False)
class FaceRows:
    fitted: Rows
    validated: Rows
    quadrature_errors: Rows | None = None

    def misfit(self, unknowns: Mapping[Hashable, Floats]) -> tuple[float, float]:
        """The squared residual, and the load that the fit may have missed."""
        residual = self.validated.residual(unknowns)
        return float(residual @ residual), 0.0 if self.quadrature_errors is None else np.abs(
            self.quadrature_errors.residual(unknowns)
        ).sum()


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

    def whole(self, meeting: Meeting, interiors: Sequence[Interior]) -> FaceRows:
        """Where this rank has every side."""
        face, beside = meeting
        bases = [interior.basis for interior in interiors]

        def make() -> tuple[_Pattern, ...]:
            opened = {side: replace(mine, basis=_opened(mine.basis)) for side, mine in enumerate(interiors)}
            rows = self.rows(meeting, self.traced(meeting, opened))
            return _Pattern.of(rows.fitted, bases), _Pattern.of(rows.validated, bases)

        if (key := _congruence(meeting, bases)) is None or (
            patterns := beside[0].space.tabulations.kept(key, make)
        ) is None:
            return self.rows(meeting, self.traced(meeting, dict(enumerate(interiors))))
        fitted, validated = patterns
        return FaceRows(
            fitted.rows(face.sides, bases, is_fitted=True), validated.rows(face.sides, bases, is_fitted=False)
        )

    def traced(self, meeting: Meeting, interiors: Mapping[int, Interior]) -> Traced:
        """On the sides whose interiors are given."""
        face, beside = meeting[0], list(meeting[1])
        collocator, counts = face_collocator(face.facets, spaces_of(beside)), face_counts(spaces_of(beside))
        density = ROUGH_DENSITY[self._subdomains.mesh.dimension] if self._has_rough_load(face) else 1
        parts = [collocator(counts), collocator([density * count for count in counts], to_validate=True)]
        if (probes := self._probe_cache.on_face(face)) is not None:
            parts.append(probes)
        points = Points.joined(parts)
        sides = {
            side: trace(self._subdomains, face, beside[side], mine.basis, points) for side, mine in interiors.items()
        }
        return Traced(points, len(parts[0]), 0 if probes is None else len(probes), sides)

    def rows(self, meeting: Meeting, traced: Traced) -> FaceRows:
        face, beside, points, count = meeting[0], list(meeting[1]), traced.points, traced.fitted
        fitted, to_validate = (
            [traced.sides[side][part] for side in range(len(beside))] for part in (slice(count), slice(count, None))
        )
        return FaceRows(
            face_residuals(self._subdomains, face, beside, points[:count], fitted, in_energy=True),
            face_residuals(self._subdomains, face, beside, points[count:], to_validate, in_energy=False),
            self._quadrature_errors(face, traced) if traced.probes or self._has_rough_load(face) else None,
        )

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
        trial: dict[Hashable, Floats] = {}
        constant = np.zeros(1)
        for patch, mine, sign in zip(face.sides, traces, (1, -1), strict=False):
            parts = [] if mine.flux is None else [mine.flux[is_free] * by_flux[:, None]]
            parts += [mine.value * by_value[:, None]] if has_spike and mine.value is not None else []
            loads = sign * np.concatenate(parts)
            rows = np.concatenate([loads[:, :end].sum(axis=1), *loads[:, end:]])
            trial[patch], constant = rows[:, :-1], constant + rows[:, -1]
        return Rows(trial, constant)


def _congruence(meeting: Meeting, bases: Sequence[Basis]) -> Hashable:
    """Equal for faces whose rows differ only through the sources on their two sides; None if there is more to them."""
    face, beside = meeting
    if len(beside) == 1 or face.label >= 0 or any(basis.congruent is None for basis in bases):
        return None
    if any(patch_law.space.enrichment.faint or not patch_law.material.flux.constant.is_zero for patch_law in beside):
        return None
    places = np.array([patch.frame(face.facets.vertices) for patch in face.sides])
    return *(basis.congruent for basis in bases), fingerprint(places)


def _opened(basis: Basis) -> Basis:
    """With the entries of its last mode, which carries the source, as further unknowns."""
    count = len(basis.modes)
    return replace(basis, modes=np.hstack([basis.modes[:, :-1], np.eye(count, count + 1)]), congruent=None)


@dataclass(frozen=True, eq=False)
class _Pattern:
    """Rows with the sides as keys, and what the last mode of each side gives to their constant: all that it has."""

    free: Rows
    responses: list[Floats]

    @classmethod
    def of(cls, opened: Rows, bases: Sequence[Basis]) -> _Pattern:
        parts = [np.split(rows, [basis.size], axis=1) for rows, basis in zip(opened.trial.values(), bases, strict=True)]
        trial: dict[Hashable, Floats] = {side: free.copy() for side, (free, _) in enumerate(parts)}
        return cls(replace(opened, trial=trial), [response.copy() for _, response in parts])

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (*self.free.trial.values(), *self.responses))

    def rows(self, patches: Sequence[Patch], bases: Sequence[Basis], is_fitted: bool) -> Rows:
        first, second = (part @ b.modes[:, -1] for part, b in zip(self.responses, bases, strict=True))
        keys: dict[Hashable, Hashable] = dict(enumerate(patches))
        blocks = {(keys[i], keys[j]): block for (i, j), block in self.free.blocks.items()} if is_fitted else None
        return Rows(
            {keys[side]: part for side, part in self.free.trial.items()}, first + second, blocks, self.free.balance
        )
