"""What a solution and its adjoints leave unsatisfied on each patch, which shows what the space cannot see.

With constant data, Galerkin's equations bound the residual inside a patch by those on its faces. So the inside is
visited only where data vary, to find their oscillation.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import cast

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.galerkin.fields import field_springs
from ridgepde.estimation.galerkin.springs import FLUX, JUMP, UNLIMITED, add_energies, add_traces, stiffening
from ridgepde.formulations.galerkin.coefficients import FormCoefficients, affine, values
from ridgepde.formulations.galerkin.complex_factors import times
from ridgepde.formulations.galerkin.faces import BOUNDARY, INTERFACES
from ridgepde.formulations.galerkin.mixed.faces import trace_springs
from ridgepde.formulations.galerkin.mixed.volume import MixedVolume
from ridgepde.formulations.galerkin.space import FaceSpace
from ridgepde.formulations.galerkin.volume import VolumeBlock
from ridgepde.law.roles import Roles
from ridgepde.patches.edges import SingularEdges
from ridgepde.quadrature.points import Points

# That of a row of parabolas of width 1, over their squared slope: 3ζ(3)/π³.
RIPPLE_ENERGY = 0.1163


@dataclass(frozen=True, eq=False)
class AdjointData:
    """What the adjoints' own conditions are on one face, in the columns that have any."""

    gaps: dict[int, Floats] = field(default_factory=dict)  # (c,): the first side's value less the second's
    loads: dict[int, Floats] = field(default_factory=dict)  # (q, c) at the face's validation points


@dataclass(frozen=True, eq=False)
class Residuals:
    """Arrays over patches. The first column is the solution's, and the others are the adjoints'."""

    # (patches, 2 × families, 3, columns): of jumps and of fluxes in each family of fields; in the space, in that of one
    # degree less, and paired with u's
    energies: Floats
    # (patches, 2 × fields): in each, the squared L² error that the solution's residuals cause nearby, and the largest
    nearby: Floats
    quadrature: Floats  # (patches, columns): what richer rules would add to each adjoint's quantity

    @classmethod
    def zero(cls, count: int, columns: int, roles: Roles) -> Residuals:
        energies = np.zeros((count, 2 * roles.families.max() + 2, 3, columns))
        return cls(energies, np.zeros((count, 2 * len(roles.fields))), np.zeros((count, columns)))


class FaceSprings:
    """What turns the mismatches at points of one face into energies."""

    def __init__(
        self,
        face: FaceSpace,
        points: Points,
        volumes: list[VolumeBlock],
        states: list[Floats],
        most: Floats = UNLIMITED,
    ) -> None:
        """`most` limits the length that a side resolves."""
        self._face, self._points, subdomains = face, points, face.subdomains
        self._seen = [face.seen_by(side, points) for side in range(len(face.sides))]
        self._forms = [side.form(own, state) for side, own, state in zip(face.sides, self._seen, states, strict=True)]
        self._springs, normals = [], np.asarray(points.normals)
        for side, own, form, volume in zip(face.sides, self._seen, self._forms, volumes, strict=True):
            limits = most
            for corner in side.span.corners:  # a singular flux is not square-integrable
                limits = np.minimum(limits, np.sqrt((own.seen_from(corner.ends[0]) ** 2).sum(axis=1)) + 1e-200)
            self._springs.append(field_springs(normals, form, volume, limits))
        self._roles, self._traces = subdomains.roles, _traces(face, self._forms[0], volumes[0], normals)
        self._data: Floats | None = None  # (2, q, c): what the law adds to the mismatches
        self._load: Floats | None = None
        self._resistance: Floats | None = None
        self._misweighed: dict[int, Floats] = {}  # (c,): what the rule has wrong of the given values, and of the load
        self._projector: Floats | None = None  # of a wall that holds more than Cartesian components
        self._stiffnesses = np.empty((len(face.sides), 2, len(points), subdomains.components))
        if len(face.sides) == 1:
            self._set_wall(states[0])
        else:
            self._set_seam(states[0])

    def stiffen_toward(self, edges: SingularEdges) -> None:
        sides = self._face.sides
        patch, points = min(
            zip((side.patch for side in sides), self._seen, strict=True), key=lambda pair: len(pair[0].edges)
        )
        if not len(patch.edges) or self._face.is_free or any(side.span.corners for side in sides):
            return
        if len(segments := patch.segments[edges.is_strong[patch.edges]]):
            lengths = sum(own[0, 0] for own in self._springs) / len(sides)
            degree = min(side.degree for side in sides)
            self._stiffnesses[:, JUMP] *= stiffening(points.x, segments, lengths, degree)[:, None]

    def spread_loads(self, is_spotted: list[bool]) -> None:
        """A spot's flux, which the modes cannot follow, must run along a thin patch and not just into it.

        Modes of degree p carry fluxes up to degree p − 2 along it.
        """
        for k in np.flatnonzero(is_spotted):
            side, normals = self._face.sides[k], np.asarray(self._points.normals)
            box, dimension = side.patch.box, normals.shape[1]
            widths = 2 / np.linalg.norm(normals @ box.matrix.T, axis=1)
            slenderness = (box.volume / widths**dimension) ** (2 / (dimension - 1))
            factors = slenderness * (side.degree + 1) / (2 * (side.degree - 1) ** 2)
            self._stiffnesses[k, FLUX] *= np.maximum(1, factors)[:, None]

    def _set_wall(self, state: Floats) -> None:
        face, compliance = self._face, self._compliance(0)
        condition = face.condition
        self._stiffnesses[0, JUMP] = np.logical_or(condition.fixed, condition.is_oblique) / compliance
        if condition.is_oblique:
            self._projector = values(condition.projector, face.sides[0].law_values(self._points, state), BOUNDARY)
        if any(not program.is_zero for program in face.programs):
            law_values = face.sides[0].law_values(self._points, state)
            load, factors = affine(condition.load, law_values, BOUNDARY)
            self._set_data(-values(condition.value, law_values, BOUNDARY), -load, state)
            if factors.any():
                self._load = factors.swapaxes(2, 3).reshape(*factors.shape[:2], -1)
                is_own = self._roles.owners[:, None] == self._roles.owners
                springs = (np.abs(factors[..., 0]) * is_own).max(axis=2)
                compliance = 1 / (1 / compliance + (springs[:, None] * is_own).max(axis=2))
        self._stiffnesses[0, FLUX] = compliance * np.logical_not(condition.fixed)

    def _compliance(self, side: int) -> Floats:
        """(q, c)."""
        return self._springs[side][self._roles.owners, 1].T

    def _set_seam(self, state: Floats) -> None:
        face, first, second = self._face, self._compliance(0), self._compliance(1)
        series = first + second
        parallel = first * (second / series)
        if face.face.label >= 0:
            law_values = face.sides[0].law_values(self._points, state)
            gap, flux_gap, resistance = (values(program, law_values, INTERFACES) for program in face.programs)
            self._set_data(gap, flux_gap, state)
            self._resistance, series = resistance[:, None, None], series + np.abs(resistance)[:, None]
        # A jump strains the softer side and a load the stiffer; the larger patch is the likelier cause of either.
        ratio, other = (side.patch.box.radius / side.degree for side in face.sides)
        for kind, weight, odds in ((JUMP, 1 / series, first / second), (FLUX, parallel, second / first)):
            self._stiffnesses[1, kind] = seconds = weight / (1 + odds * (ratio / other))
            self._stiffnesses[0, kind] = weight - seconds

    def _set_data(self, gap: Floats, flux_gap: Floats, state: Floats) -> None:
        face, points = self._face, self._points
        self._data = np.empty(self._stiffnesses.shape[1:])
        self._data[JUMP], self._data[FLUX] = gap, flux_gap
        key = BOUNDARY if len(face.sides) == 1 else INTERFACES
        for kind, program, checked in (
            (JUMP, face.programs[0], self._data[JUMP]),
            (FLUX, face.programs[1], self._data[FLUX]),
        ):
            if program.constant is None:
                fitted = face.rule.points.weights @ face.sides[0].law_values(face.rule.points, state)(program, key)
                error = np.abs((-1) ** len(face.sides) * points.weights @ checked - fitted)
                self._misweighed[kind] = error * (1 if face.probes is None else 2)

    def add_to(
        self,
        result: Residuals,
        numbers: list[int],
        series: list[Floats],
        data: AdjointData | None,
        level: Floats | None = None,
    ) -> None:
        """`level` is a conductor's value in each column of the series."""
        points, count, columns = self._points, self._stiffnesses.shape[3], result.quadrature.shape[1]
        sums, slopes = np.zeros((2, len(points), count, 2 * columns)), np.zeros(1)
        for k, (side, form) in enumerate(zip(self._face.sides, self._forms, strict=True)):
            jets = (side.span.terms(self._seen[k]).reshape(-1, len(series[k])) @ series[k]).reshape(
                len(points), -1, *sums.shape[2:]
            )
            add_traces(jets, np.asarray(points.normals), form.factors, form.constant, 1.0 - 2 * k, columns, sums)
            if k == 0:  # a load meets an adjoint's value, and a given value its flux
                for kind, errors in self._misweighed.items():
                    traces = np.abs(sums[FLUX if kind == JUMP else JUMP, ..., :columns])
                    means = np.average(traces, 0, np.abs(points.weights))  # since a corner's flux has no largest
                    result.quadrature[numbers[0]] += errors @ np.minimum(traces.max(axis=0), 4 * means)
            if self._face.facet_width:
                slopes = slopes + (1 - 2 * k) * jets[:, 1:]
            if k == 0 and self._resistance is not None:
                is_primal = np.arange(2 * columns) % columns == 0
                sums[JUMP] += times(np.where(is_primal, self._resistance, self._resistance.conj()), sums[FLUX])
        if self._load is not None and self._face.condition.is_open:  # whose term is its own adjoint
            sums[FLUX] -= self._load @ jets.reshape(len(points), -1, 2 * columns)
        elif self._load is not None:
            loads = self._load[..., :count].swapaxes(1, 2) @ jets[:, 0]
            loads[..., ::columns] = self._load @ jets[..., ::columns].reshape(len(points), -1, 2)
            sums[FLUX] -= loads
        if self._data is not None:
            sums[..., ::columns] += self._data[..., None]
        if level is not None:
            sums[JUMP] -= level
        if data is not None:
            for kind, given in ((JUMP, data.gaps), (FLUX, data.loads)):
                for column, value in given.items():
                    sums[kind, ..., column::columns] -= value[..., None]
        if self._projector is not None:
            sums[JUMP], sums[FLUX] = self._projector @ sums[JUMP], sums[FLUX] - self._projector @ sums[FLUX]
        self._add_energies(numbers, sums, points.weights, result.energies, result.nearby)
        if self._face.facet_width:
            self._add_ripple(result, numbers, slopes)

    def _add_energies(
        self, numbers: list[int], sums: Floats, weights: Floats, energies: Floats, nearby: Floats
    ) -> None:
        roles = self._roles
        if self._traces is not None:
            sums[JUMP] = self._traces @ sums[JUMP]
        for k, stiffnesses, springs in zip(numbers, self._stiffnesses, self._springs, strict=True):
            if len(springs) == 1:
                add_energies(sums, stiffnesses, weights, springs[0], energies[k], nearby[k])
                continue
            for f, (each, family) in enumerate(zip(roles.fields, roles.families, strict=True)):
                own, is_leader = energies[k, 2 * family : 2 * family + 2], roles.leaders[f] == f
                if is_leader or not each.is_auxiliary:
                    chosen = stiffnesses * (roles.families[roles.owners] == family)
                    add_energies(sums, chosen, weights, springs[f], own if is_leader else 0 * own, nearby[k, 2 * f :])

    def _add_ripple(self, result: Residuals, numbers: list[int], slopes: Floats) -> None:
        """On a faceted wall the jump waves from facet to facet, which shows in its gradient (q, d, c, k) alone."""
        normals, (lengths, compliances) = (
            np.asarray(self._points.normals),
            np.stack([own[0] for own in self._springs], axis=1),
        )
        slopes = slopes - normals[:, :, None, None] * np.einsum("qa,qack->qck", normals, slopes)[:, None]
        length = (lengths * compliances).sum(axis=0) / compliances.sum(axis=0)
        weights = self._points.weights * RIPPLE_ENERGY * np.minimum(self._face.facet_width, length) * length
        sums = np.zeros((2, *slopes[:, 0].shape))
        for slope in slopes.swapaxes(0, 1):
            sums[JUMP] = slope
            self._add_energies(numbers, sums, weights, result.energies, np.zeros(result.nearby.shape))


def _traces(face: FaceSpace, form: FormCoefficients, volume: VolumeBlock, normals: Floats) -> Floats | None:
    """(q, c, c): onto the part of a jump that is an error, if that is not all of it.

    Within a material every field is continuous. Elsewhere, one with no diffusion is so only as far as a flux feels it.
    """
    roles, is_seam = face.subdomains.roles, len(face.sides) == 2 and not face.face.is_wall and face.face.shift is None
    if is_seam or roles.is_diffused.all():
        return None
    springs = trace_springs(roles, form, cast(MixedVolume, volume), normals)
    for rows in (each.rows for each in roles.fields):
        own = springs[:, rows, rows]
        own /= np.abs(own).max(axis=(1, 2), keepdims=True) + 1e-300
        own *= (np.einsum("qcc->q", own) / ((own**2).sum(axis=(1, 2)) + 1e-300))[:, None, None]
    return springs + np.diag(roles.is_diffused[roles.owners])
