"""What a solution and its adjoints leave unsatisfied on each patch, which shows what the space cannot see.

With constant data, Galerkin's equations bound the residual inside a patch by those on its faces. So the inside is
visited only where data vary, to find their oscillation.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import compress
from typing import cast

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.estimation.galerkin.fields import field_springs
from ridgepde.estimation.galerkin.springs import FLUX, JUMP, UNLIMITED, add_energies, add_traces, share_seam, stiffening
from ridgepde.formulations.galerkin.coefficients import FormCoefficients, affine, values
from ridgepde.formulations.galerkin.complex_factors import times
from ridgepde.formulations.galerkin.faces import BOUNDARY, INTERFACES
from ridgepde.formulations.galerkin.mixed.faces import trace_springs
from ridgepde.formulations.galerkin.mixed.volume import MixedVolume
from ridgepde.formulations.galerkin.space import FaceSpace
from ridgepde.formulations.galerkin.volume import VolumeBlock
from ridgepde.law.roles import Roles
from ridgepde.patches.edges import SingularEdges
from ridgepde.quadrature import legendre
from ridgepde.quadrature.points import Points

# That of a row of parabolas of width 1, over their squared slope: 3ζ(3)/π³.
RIPPLE_ENERGY = 0.1163
NO_RESISTANCE = np.zeros(1)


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

    def add(self, numbers: Ints, other: Residuals) -> None:
        """Each of the other's rows, to the row with its number."""
        np.add.at(self.energies, numbers, other.energies)
        np.add.at(self.quadrature, numbers, other.quadrature)
        np.add.at(self.nearby[:, ::2], numbers, other.nearby[:, ::2])
        np.maximum.at(self.nearby[:, 1::2], numbers, other.nearby[:, 1::2])


class SpringTable:
    """All that compiled loops need at the points of some faces, as rows of one array. One side leaves the other 0."""

    def __init__(self, rows: Floats, roles: Roles, dimension: int) -> None:
        first, count = 1 + 3 * dimension, rows.shape[1]
        last = first + 4 * len(roles.fields)
        self.rows, self.weights, self.normals = rows, rows[0], rows[1 : 1 + dimension]
        self.local = rows[1 + dimension : first].reshape(2, dimension, count)  # in each side's box
        self.springs = rows[first:last].reshape(-1, 2, 2, count)  # by field and side: the length and the compliance
        self.stiffnesses = rows[last:].reshape(2, 2, -1, count)  # by side, for jumps and fluxes, by component

    @classmethod
    def at(cls, points: Points, roles: Roles) -> SpringTable:
        dimension = points.base.shape[1]
        rows = np.zeros((1 + 3 * dimension + 4 * (len(roles.fields) + len(roles.owners)), len(points)))
        rows[0], rows[1 : 1 + dimension] = points.weights, np.asarray(points.normals).T
        return cls(rows, roles, dimension)

    def energies(self, sums: Floats, runs: Ints, roles: Roles, weights: Floats | None = None) -> Residuals:
        """Of mismatches (2, c, 2 × columns, q), with two rows for each of the `runs`, as `add_energies` has them."""
        result, weights = (
            Residuals.zero(2 * len(runs), sums.shape[2] // 2, roles),
            self.weights if weights is None else weights,
        )
        for f, (each, family) in enumerate(zip(roles.fields, roles.families.tolist(), strict=True)):
            if (is_leader := roles.leaders[f] == f) or not each.is_auxiliary:
                chosen = self.stiffnesses
                if len(roles.fields) > 1:
                    chosen = chosen * (roles.families[roles.owners, None] == family)
                own, nearby = np.zeros((2 * len(runs), 2, *result.energies.shape[2:])), np.zeros((2 * len(runs), 2))
                add_energies(sums, chosen, weights, self.springs[f], runs, own, nearby)
                result.energies[:, 2 * family : 2 * family + 2] += own * is_leader
                result.nearby[:, 2 * f : 2 * f + 2] = nearby
        return result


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
        self.face, self._points, self._roles = face, points, face.subdomains.roles
        self._seen = [face.seen_by(side, points) for side in range(len(face.sides))]
        self._forms = [side.form(own, state) for side, own, state in zip(face.sides, self._seen, states, strict=True)]
        table, normals = SpringTable.at(points, self._roles), np.asarray(points.normals)
        for k, (side, own, form) in enumerate(zip(face.sides, self._seen, self._forms, strict=True)):
            limits, box = most, side.patch.box
            for corner in side.span.corners:  # a singular flux is not square-integrable
                limits = np.minimum(limits, np.sqrt((own.seen_from(corner.ends[0]) ** 2).sum(axis=1)) + 1e-200)
            table.springs[:, k] = field_springs(normals, form, volumes[k], limits)
            table.local[k] = legendre.reference(own.base, own.offset, box.centre, box.matrix)
        self.table, self._traces = table, _traces(face, self._forms[0], volumes[0], normals)
        # Whether its mismatches are those of series of values and fluxes.
        self.is_of_series = face.is_uniform and not face.facet_width and all(s.law.is_self_adjoint for s in face.sides)
        self._data: Floats | None = None  # (2, q, c): what the law adds to the mismatches
        self._load: Floats | None = None
        self._resistance: Floats | None = None
        self._misweighed: dict[int, Floats] = {}  # (c,): what the rule has wrong of the given values, and of the load
        self._projector: Floats | None = None  # of a wall that holds more than Cartesian components
        if len(face.sides) == 1:
            self._set_wall(states[0])
        else:
            self._set_seam(states[0])

    def stiffen_toward(self, edges: SingularEdges) -> None:
        sides = self.face.sides
        patch, points = min(
            zip((side.patch for side in sides), self._seen, strict=True), key=lambda pair: len(pair[0].edges)
        )
        if not len(patch.edges) or self.face.is_free or any(side.span.corners for side in sides):
            return
        if len(segments := patch.segments[edges.is_strong[patch.edges]]):
            lengths = self.table.springs[0, :, 0].sum(axis=0) / len(sides)
            degree = min(side.degree for side in sides)
            self.table.stiffnesses[:, JUMP] *= stiffening(points.base + points.offset, segments, lengths, degree)

    def spread_loads(self, is_spotted: list[bool]) -> None:
        """A spot's flux, which the modes cannot follow, must run along a thin patch and not just into it.

        Modes of degree p carry fluxes up to degree p − 2 along it.
        """
        for k in compress(range(2), is_spotted):
            side, normals = self.face.sides[k], np.asarray(self._points.normals)
            box, dimension = side.patch.box, normals.shape[1]
            widths = 2 / np.linalg.norm(normals @ box.matrix.T, axis=1)
            slenderness = (box.volume / widths**dimension) ** (2 / (dimension - 1))
            factors = slenderness * (side.degree + 1) / (2 * (side.degree - 1) ** 2)
            self.table.stiffnesses[k, FLUX] *= np.maximum(1, factors)

    def _set_wall(self, state: Floats) -> None:
        face, condition, compliance = self.face, self.face.condition, self.table.springs[self._roles.owners, 0, 1].T
        stiffnesses = self.table.stiffnesses[0].swapaxes(1, 2)
        stiffnesses[JUMP] = np.logical_or(condition.fixed, condition.is_oblique) / compliance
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
        stiffnesses[FLUX] = compliance * np.logical_not(condition.fixed)

    def _set_seam(self, state: Floats) -> None:
        face, resistances = self.face, NO_RESISTANCE
        if not all(program.is_zero for program in face.programs):
            law_values = face.sides[0].law_values(self._points, state)
            gap, flux_gap, resistance = (values(program, law_values, INTERFACES) for program in face.programs)
            self._set_data(gap, flux_gap, state)
            self._resistance, resistances = resistance[:, None, None], np.abs(resistance)
        first, second = (side.patch.box.radius / side.degree for side in face.sides)
        share_seam(self.table.springs, self._roles.owners, resistances, first / second, self.table.stiffnesses)

    def _set_data(self, gap: Floats, flux_gap: Floats, state: Floats) -> None:
        face, points = self.face, self._points
        self._data = np.empty((2, len(points), len(self._roles.owners)))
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

    def add_traces(self, series: list[Floats], sums: Floats, data: AdjointData | None) -> Residuals:
        """Add the jumps of the values and of the fluxes to sums (2, q, c, 2 × columns), for any law.

        Returns what those do not show on each side: the rule's errors, and the ripple of a faceted wall.
        """
        points, columns = self._points, sums.shape[3] // 2
        own, slopes, result = np.zeros(sums.shape), np.zeros(1), Residuals.zero(2, columns, self._roles)
        for k, (side, form) in enumerate(zip(self.face.sides, self._forms, strict=True)):
            jets = side.span.terms(self._seen[k]).reshape(-1, len(series[k])) @ series[k]
            jets = jets.reshape(len(points), -1, *sums.shape[2:])
            add_traces(jets, np.asarray(points.normals), form.factors, form.constant, 1.0 - 2 * k, columns, own)
            if k == 0:  # a load meets an adjoint's value, and a given value its flux
                for kind, errors in self._misweighed.items():
                    traces = np.abs(own[FLUX if kind == JUMP else JUMP, ..., :columns])
                    for column, gap in data.gaps.items() if data is not None and kind == FLUX else ():
                        # A flux through this face holds the load itself, as the rule weighs it.
                        traces[..., column] = np.maximum(traces[..., column], np.abs(own[JUMP, ..., column] - gap))
                    means = np.average(traces, 0, np.abs(points.weights))  # since a corner's flux has no largest
                    result.quadrature[0] += errors @ np.minimum(traces.max(axis=0), 4 * means)
            if self.face.facet_width:
                slopes = slopes + (1 - 2 * k) * jets[:, 1:]
            if k == 0 and self._resistance is not None:
                is_primal = np.arange(2 * columns) % columns == 0
                own[JUMP] += times(np.where(is_primal, self._resistance, self._resistance.conj()), own[FLUX])
        if self._load is not None:  # its terms in ∇u, which at an open end are their own adjoint
            loaded = slice(None, None, 1 if self.face.condition.is_open else columns)
            gradients = jets[:, 1:, :, loaded]
            own[FLUX, ..., loaded] -= self._load[..., sums.shape[2] :] @ gradients.reshape(
                len(points), -1, gradients.shape[3]
            )
        sums += own
        if self.face.facet_width:
            result.energies[:] = self._ripple(slopes)
        return result

    def add_data(self, sums: Floats, data: AdjointData | None, level: Floats | None) -> None:
        """Make mismatches of those jumps. `level` is a conductor's value in each column."""
        count, columns = sums.shape[2], sums.shape[3] // 2
        if self._load is not None:
            factors = self._load[..., :count]
            loads = (factors if self.face.condition.is_open else factors.swapaxes(1, 2)) @ sums[JUMP]
            loads[..., ::columns] = factors @ sums[JUMP, ..., ::columns]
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
        if self._traces is not None:
            sums[JUMP] = self._traces @ sums[JUMP]

    def _ripple(self, slopes: Floats) -> Floats:
        """On a faceted wall the jump waves from facet to facet, which shows in its gradient (q, d, c, k) alone."""
        normals, sides = np.asarray(self._points.normals), len(self.face.sides)
        lengths, compliances = self.table.springs[0].swapaxes(0, 1)
        slopes = slopes - normals[:, :, None, None] * np.einsum("qa,qack->qck", normals, slopes)[:, None]
        length = (lengths * compliances).sum(axis=0) / compliances.sum(axis=0)
        weights = self._points.weights * RIPPLE_ENERGY * np.minimum(self.face.facet_width, length) * length
        sums, runs, total = (
            np.zeros((2, *slopes.shape[2:], len(normals))),
            np.array([[0, len(normals), sides]]),
            np.zeros(1),
        )
        for slope in slopes.swapaxes(0, 1):
            sums[JUMP] = np.moveaxis(slope if self._traces is None else self._traces @ slope, 0, 2)
            total = total + self.table.energies(sums, runs, self._roles, weights).energies
        return total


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
