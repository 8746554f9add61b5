"""What a solution and its adjoints leave unsatisfied on each patch, which shows what the space cannot see.

Each side of a face is a spring, whose compliance is the length that it resolves over its diffusion. A jump of the
value stretches the two springs in series, and a jump of the flux loads them in parallel; the energy of that is the
squared error indicator. With constant data, Galerkin's equations bound the residual inside a patch by those on its
faces, so the inside is visited only where data vary, to find their oscillation.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.coefficients import WeakForm, affine, is_constant, values
from ridgepde.formulations.galerkin.faces import BOUNDARY, INTERFACES
from ridgepde.formulations.galerkin.space import FaceSpace, PatchSpace
from ridgepde.formulations.galerkin.system import System
from ridgepde.formulations.galerkin.volume import VolumeBlock
from ridgepde.geometry.points import Points
from ridgepde.quadrature.interior import sampled

# A residual varies across a patch's thinnest direction on at most this share of that width.
THIN_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class AdjointData:
    """What the adjoints' own conditions are on one face, in the columns that have any."""

    gaps: dict[int, Floats] = field(default_factory=dict)  # (c,): the first side's value less the second's
    loads: dict[int, Floats] = field(default_factory=dict)  # (q, c) at the face's validation points


@dataclass(frozen=True, eq=False)
class Residuals:
    """Arrays over patches. The first column is the solution's, and the others are the adjoints'."""

    energies: Floats  # (patches, columns)
    squares: Floats  # (patches,): the squared L² error that the solution's residuals cause nearby
    slopes: Floats  # (patches,): the largest error of the gradient that they show at a point
    quadrature: Floats  # (patches, columns): what richer rules would add to each adjoint's quantity


class Validator:
    """Keeps the points of each face, and the law there, for as long as the face lasts."""

    def __init__(self) -> None:
        self._faces: dict[FaceSpace, _Springs] = {}

    def points(self, face: FaceSpace) -> Points:
        return self._faces[face].points

    def prepare(self, system: System, state: Floats) -> None:
        space = system.space
        kept = {} if space.zoning.is_nonlinear else self._faces

        def springs(face: FaceSpace) -> _Springs:
            volumes = [system.volumes[space.index[side.patch]] for side in face.sides]
            return _Springs(face, volumes, [state[space.rows(side.patch)] for side in face.sides])

        self._faces = {face: kept.get(face) or springs(face) for face in space.faces}

    def __call__(self, system: System, x: Floats, data: Mapping[FaceSpace, AdjointData]) -> Residuals:
        """Of the columns of x (functions, c, columns)."""
        space, count = system.space, len(system.space.patches)
        result = Residuals(
            np.zeros((count, x.shape[2])), np.zeros(count), np.zeros(count), np.zeros((count, x.shape[2]))
        )
        own = [x[space.rows(part.patch)] for part in space.patches]
        series = [
            part.basis.series @ mine.reshape(len(mine), -1) for part, mine in zip(space.patches, own, strict=True)
        ]
        for face, springs in self._faces.items():
            numbers = [space.index[side.patch] for side in face.sides]
            springs.add_to(result, numbers, [series[k] for k in numbers], data.get(face))
        for k, part in enumerate(space.patches):
            if space.zoning.is_nonlinear or not is_constant(part.material):
                _add_oscillation(result, k, part, system.volumes[k], own[k])
        return result


def validation_points(face: FaceSpace) -> Points:
    if face.has_varying_data or any(side.span.corners for side in face.sides):
        return face.check_rule
    count = max(side.degree for side in face.sides) + 1
    most = (8 if face.zoning.mesh.dimension == 2 else 3 * count) * count
    return sampled(face.face.pieces, [side.patch.box for side in face.sides], count, most)


def _resolved(part: PatchSpace, volume: VolumeBlock, depths: Floats, diffusion: Floats) -> Floats:
    """The lengths on which residuals vary, at points where the patch is so deep and its diffusion so strong."""
    thinnest = (2 * part.patch.box.halves / np.sqrt(volume.diffusion)).min() * np.sqrt(diffusion)
    return np.minimum(depths / (2 * part.degree + 2), THIN_SHARE * thinnest)


def _stiffness(form: WeakForm, diffusion: Floats, lengths: Floats) -> Floats:
    """The diffusion, with what convection and reaction add to it over these lengths."""
    if not form.has_lower_terms:
        return diffusion
    speed = np.abs(np.sum(form.velocities(), axis=0)).max(axis=(1, 2))
    return diffusion + speed * lengths + np.maximum(form.factors[:, 0, :, :, 0].max(axis=(1, 2)), 0) * lengths**2


class _Springs:
    def __init__(self, face: FaceSpace, volumes: list[VolumeBlock], states: list[Floats]) -> None:
        self._face, self.points = face, validation_points(face)
        points, count, zoning = self.points, face.zoning.components, face.zoning
        normals = np.asarray(points.normals)
        sites = [side.site(points, state) for side, state in zip(face.sides, states, strict=True)]
        # For each side: F·n as factors (q, c, (1 + d) c) and a constant (q, c); the adjoint's factors; the spring.
        self._conormals, lengths, compliances = [], [], []
        for side, site, volume in zip(face.sides, sites, volumes, strict=True):
            form = WeakForm.at(site)
            factors = np.broadcast_to(form.factors, (len(points), *form.factors.shape[1:]))
            own = np.einsum("qa,qaceb->qcbe", normals, factors[:, 1:]).reshape(len(points), count, -1)
            is_self_adjoint = volume.is_symmetric
            adjoint = (
                own if is_self_adjoint else np.einsum("qa,qbcea->qebc", normals, factors[..., 1:]).reshape(own.shape)
            )
            self._conormals.append((own, (normals[:, :, None] * form.constant[:, 1:]).sum(axis=1), adjoint))
            diffusion = form.diffusion_along(normals)
            length = _resolved(side, volume, side.patch.box.depths(normals), diffusion)
            for corner in side.span.corners:  # a singular flux is not square-integrable
                length = np.minimum(length, np.sqrt((points.seen_from(corner.ends[0]) ** 2).sum(axis=1)) + 1e-200)
            lengths.append(length)
            compliances.append(length / _stiffness(form, diffusion, length))
        self._lengths, self._compliances = np.array(lengths), np.array(compliances)
        series = self._compliances.sum(axis=0)
        self._gap, self._resistance, self._load, self._is_held = 0.0, 0.0, None, np.ones((count, 1))
        parallel = 1 / (1 / self._compliances).sum(axis=0)
        self._misweighed = np.zeros(count)
        if len(face.sides) == 1:
            condition = zoning.conditions[face.face.label]
            self._is_held = np.array(condition.fixed, float)[:, None]
            self._gap = -values(condition.value, sites[0], BOUNDARY)
            self._flux_gap, factors = affine(condition.load, sites[0], BOUNDARY)
            if factors.any():
                self._load = factors.swapaxes(2, 3).reshape(len(factors), count, -1)
                parallel = 1 / (1 / parallel + np.abs(factors[..., 0]).max(axis=(1, 2)))
            program, key = condition.load.constant, BOUNDARY
        elif face.face.label >= 0:
            transmission = zoning.transmissions[face.face.label]
            self._gap, flux_gap, resistance = (values(p, sites[0], INTERFACES) for p in transmission.programs)
            self._flux_gap, self._resistance, series = -flux_gap, resistance[:, None, None], series + resistance
            program, key = transmission.flux_jump, INTERFACES
        else:
            self._flux_gap, program = 0.0, None
        if program is not None and program.constant is None:
            rule = face.rule[0]
            fitted = rule.weights @ face.sides[0].site(rule, states[0])(program, key)
            self._misweighed = points.weights @ sites[0](program, key) - fitted
        self._series, self._parallel = series, parallel
        # The larger patch is the likelier cause of a mismatch.
        sizes = np.array([side.patch.box.radius / side.degree for side in face.sides])[:, None]
        blames = self._compliances * sizes, sizes / self._compliances
        self._blames = [blame / blame.sum(axis=0) for blame in blames]

    def add_to(self, result: Residuals, numbers: list[int], series: list[Floats], data: AdjointData | None) -> None:
        points, count = self.points, len(self._is_held)
        jets, fluxes = [], []
        for side, mine, (own, constant, adjoint) in zip(self._face.sides, series, self._conormals, strict=True):
            jet = (side.span.terms(points).reshape(-1, len(mine)) @ mine).reshape(len(points), own.shape[2], -1)
            flux = adjoint @ jet
            flux[..., 0] = constant + (flux if adjoint is own else own @ jet[..., :1])[..., 0]
            jets.append(jet)
            fluxes.append(flux)
        if len(jets) == 2:
            jump, imbalance = (
                jets[0][:, :count] - jets[1][:, :count] + self._resistance * fluxes[0],
                fluxes[0] - fluxes[1],
            )
        else:
            jump, imbalance = jets[0][:, :count].copy(), fluxes[0]
            if self._load is not None:
                imbalance[..., :1] -= self._load @ jets[0][..., :1]
                imbalance[..., 1:] -= self._load[..., :count].swapaxes(1, 2) @ jets[0][:, :count, 1:]
        jump[..., 0] += self._gap
        imbalance[..., 0] -= self._flux_gap
        if data is not None:
            for column, gap in data.gaps.items():
                jump[..., column] -= gap
            for column, load in data.loads.items():
                imbalance[..., column] -= load
        is_loaded = 1 - self._is_held if len(jets) == 1 else 1.0
        stretched = (jump**2 * self._is_held).sum(axis=1) / self._series[:, None]
        loaded = (imbalance**2 * is_loaded).sum(axis=1) * self._parallel[:, None]
        for side, k in enumerate(numbers):
            densities = stretched * self._blames[0][side, :, None] + loaded * self._blames[1][side, :, None]
            result.energies[k] += points.weights @ densities
            near = densities[:, 0] * self._compliances[side]
            result.squares[k] += points.weights @ (near * self._lengths[side]) / 2
            result.slopes[k] = max(result.slopes[k], np.sqrt((near / self._lengths[side] ** 2).max()))
        if self._misweighed.any():
            result.quadrature[numbers[0]] += np.abs(self._misweighed) @ np.abs(jets[0][:, :count]).max(axis=0)


def _add_oscillation(result: Residuals, k: int, part: PatchSpace, volume: VolumeBlock, own: Floats) -> None:
    """The parts of S and F that the patch's functions cannot follow, and what its rule makes of them."""
    points, basis, state = part.check_rule, part.basis, own[..., 0]
    form, jets = WeakForm.at(part.site(points, state)), basis.jets(points)
    solution = (jets @ state).swapaxes(1, 2).reshape(len(points), -1, 1)
    terms = (form.factors.reshape(len(form.factors), -1, solution.shape[1]) @ solution).reshape(
        len(points), jets.shape[1], -1
    )
    terms += form.constant
    residual = (jets * points.weights[:, None, None]).reshape(-1, basis.size).T @ terms.reshape(-1, state.shape[1])
    missed = residual.ravel() - volume.matrix @ state.ravel() - volume.constant
    result.quadrature[k] += np.abs(missed @ own.reshape(len(missed), -1))

    weights = np.abs(points.weights)
    roots = np.sqrt(weights)[:, None]
    rows, flat = jets[:, 0] * roots, terms.reshape(len(points), -1) * roots
    misfits = (flat - rows @ np.linalg.lstsq(rows, flat, rcond=1e-10)[0]).reshape(terms.shape) ** 2
    diffusions = np.array([form.diffusion_along(normal[None]) for normal in part.patch.box.normals])
    diffusion = diffusions.max(axis=0)
    length = _resolved(part, volume, 2 * part.patch.box.halves.max() * np.ones(1), diffusion)
    stiffness = _stiffness(form, diffusion, length)
    densities = misfits[:, 0].sum(axis=1) * length**2 / stiffness
    if not part.span.corners and any(program.constant is None for program in part.material.flux.programs):
        densities += misfits[:, 1:].sum(axis=(1, 2)) / stiffness
    result.energies[k, 0] += densities.sum()
    result.squares[k] += (densities * length**2 / stiffness).sum()
