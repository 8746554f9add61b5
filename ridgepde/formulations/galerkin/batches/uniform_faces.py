"""The form of `faces` for those along which nothing varies, in batches of the same shape.

Arrays have the faces first. A trace has a row for each node and component, and a column for each unknown.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from math import comb

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.batches.seams import FaceBlock, SeamBlock
from ridgepde.formulations.galerkin.coefficients import FormCoefficients, affine, values
from ridgepde.formulations.galerkin.faces import PENALTY, PLAIN_PENALTY
from ridgepde.formulations.galerkin.space import FaceSpace, PatchSpace, has_penalty
from ridgepde.formulations.galerkin.volume import LocalBlock, VolumeBlock, is_symmetric
from ridgepde.quadrature import legendre


def shape_of_face(face: FaceSpace, volumes: Mapping[PatchSpace, VolumeBlock]) -> Hashable:
    """The same for faces that may share a batch."""
    sides = [(side.law, side.span.modes, len(volumes[side].matrix)) for side in face.sides]
    return face.face.label, face.face.is_flat, *sides


def uniform_blocks(faces: Sequence[FaceSpace], volumes: Mapping[PatchSpace, VolumeBlock]) -> Sequence[FaceBlock]:
    """For faces of one shape."""
    first, batch = faces[0], _Batch(faces, volumes)
    is_mirrored, may_resonate, shares = True, False, np.zeros((len(faces), 0))
    if len(first.sides) == 1 and not first.condition.is_given:
        unheld = np.eye(batch.count) - values(first.condition.projector, None)[0]
        load, factors = (each[0] for each in affine(first.condition.load, None))
        may_resonate = bool((factors[..., 0].diagonal() * unheld.diagonal() > 0).any())
        is_mirrored = is_symmetric(unheld @ factors[..., 0])
        batch.add_load(unheld @ load, unheld @ factors[..., 0])
    if has_penalty(first.subdomains, first.face):
        shares = batch.add_coupling()
    if len(first.sides) == 2:
        return SeamBlock.from_halves(batch.halves, len(volumes[first.sides[0]].matrix), batch.constants, shares)
    matrices = batch.halves + batch.halves.swapaxes(1, 2) + batch.by_load
    return [
        LocalBlock(matrix.copy(), constant, may_resonate, is_mirrored, shares=tuple(own))
        for matrix, constant, own in zip(matrices, batch.constants, shares.tolist(), strict=True)
    ]


class _Batch:
    def __init__(self, faces: Sequence[FaceSpace], volumes: Mapping[PatchSpace, VolumeBlock]) -> None:
        # Nothing else asks for the rule of a seam, so that is not kept.
        self._rules = rules = [face.rule if face.face.is_wall else face.moment_rule() for face in faces]
        self._faces, self._rule, self.count = faces, rules[0], faces[0].subdomains.components
        self._is_flat = faces[0].face.is_flat
        self._volumes = [[volumes[face.sides[k]] for face in faces] for k in range(len(faces[0].sides))]
        self._weights = np.array([rule.points.weights for rule in rules])
        self._normal_weights = np.array([rule.normal_weights for rule in rules])
        assert self._rule.interpolation is not None
        self._tests = self._rule.interpolation.T
        self._mass = (self._tests * self._weights[:, None]) @ self._tests.T
        first, size = len(self._volumes[0][0].matrix), sum(len(own[0].matrix) for own in self._volumes)
        self._own, nodes = [slice(0, first), slice(first, size)], self._rule.nodes
        self._boxes = [np.array([each.part.patch.box.matrix for each in own]) for own in self._volumes]
        self._series = [np.array([each.series for each in own]) for own in self._volumes]
        self._terms = [self._terms_on(side) for side in range(len(self._volumes))]
        jumps = np.empty((len(faces), nodes, self.count, size))
        for terms, series, own, sign in zip(self._terms, self._series, self._own, (1, -1), strict=False):
            np.matmul(sign * terms[:, None, :nodes], series, out=jumps[..., own].swapaxes(1, 2))
        self._jumps = jumps.reshape(len(faces), -1, size)
        # A matrix is a half, its transpose, and the load's part.
        self.halves: Floats = np.zeros((1, 1, 1))
        self.by_load, self.constants = self.halves, np.zeros((len(faces), size))

    def _terms_on(self, side: int) -> Floats:
        """(faces, q, terms). On a flat face, the nodes are enough."""
        parts, count = [each.part for each in self._volumes[side]], self._rule.nodes if self._is_flat else None
        points = [face.seen_by(side, rule.points) for face, rule in zip(self._faces, self._rules, strict=True)]
        arms = np.array([own.base[0] for own in points]) - np.array([part.patch.box.centre for part in parts])
        arms = arms[:, None] + np.array([own.offset[:count] for own in points])
        local = (arms @ self._boxes[side].swapaxes(1, 2)).reshape(-1, arms.shape[2])
        return legendre.values(local, parts[0].span.modes.series_degree).reshape(*arms.shape[:2], -1)

    def add_load(self, load: Floats, factors: Floats) -> None:
        """For the flux load (c,) + factors (c, c) @ u."""
        self._subtract_tested(self._weights[..., None] * load)
        self.by_load = self._jumps.swapaxes(1, 2) @ self._weighted(self._mapped(-factors))

    def add_coupling(self) -> Floats:
        """Returns each side's share (faces, sides) in the mean flux."""
        faces, first = self._faces, self._faces[0]
        forms = [side.law.form for side in first.sides if side.law.form is not None]
        normals = np.array([face.face.normal for face in faces])
        portions = np.array([face.face.reference_areas for face in faces])
        portions /= [[side.held_area for side in face.sides] for face in faces]
        rooms = portions * [[side.basis.volume for side in face.sides] for face in faces]
        rooms /= np.transpose([form.diffusions(normals)[0] for form in forms])
        shares = rooms / rooms.sum(axis=1, keepdims=True)
        if len(forms) == 1 and not first.condition.is_given:
            self._jumps = self._mapped(values(first.condition.projector, None)[0])
        jumps, (means, lifts) = self._jumps, np.empty((2, *self._jumps.shape))
        for side, (form, own) in enumerate(zip(forms, self._own, strict=False)):
            series, roots = self._series[side], np.array([each.inverse_root for each in self._volumes[side]])
            fluxes = self._fluxes(side, form, normals, shares[:, side])
            np.matmul(fluxes, series.reshape(len(faces), -1, series.shape[3]), out=means[..., own])
            np.matmul(means[..., own], roots.swapaxes(1, 2), out=lifts[..., own])
            lifts[..., own] *= np.sqrt(PENALTY / 2 / portions[:, side, None, None])
            if form.has_given_flux:
                self._subtract_tested(shares[:, side, None, None] * self._normal_weights @ form.constant[0, 1:])
        penalties = lifts @ lifts.swapaxes(1, 2)  # half of them
        plain = PLAIN_PENALTY * np.abs(self._weights.sum(axis=1)) / (4 * normals.shape[1] * rooms.sum(axis=1))
        for c in range(self.count):
            penalties[:, c :: self.count, c :: self.count] += plain[:, None, None] * self._mass
        held = penalties @ jumps
        if len(forms) == 1:
            given = values(first.condition.projector, None)[0] @ values(first.condition.value, None)[0]
            self.constants -= np.tile(given, self._rule.nodes) @ (2 * held - means)
        held -= means
        self.halves = jumps.swapaxes(1, 2) @ held
        return shares

    def _fluxes(self, side: int, form: FormCoefficients, normals: Floats, shares: Floats) -> Floats:
        """(faces, nodes × c, c × terms): the integrals of each term's share of F·n against the nodes' functions."""
        count, dimension, degree = *normals.shape, self._volumes[side][0].part.span.modes.series_degree
        terms = self._terms[side][..., : comb(degree - 1 + dimension, dimension)]
        factors = form.principal[0, 1:, :, :, 1:].reshape(dimension, -1)
        if self._is_flat:
            integrals, factors = self._mass @ terms, normals @ factors
        else:
            weighted = self._normal_weights[..., None] * terms[:, :, None]
            integrals = self._tests @ weighted.reshape(count, terms.shape[1], -1)
            factors = np.broadcast_to(factors, (count, *factors.shape))
        # By the normal's direction, the two components and the box's axis.
        factors = factors.reshape(count, -1, dimension) @ (shares[:, None, None] * self._boxes[side].swapaxes(1, 2))
        factors = factors.reshape(count, -1, self.count**2, dimension).swapaxes(1, 2).reshape(count, self.count**2, -1)
        derivatives = legendre.derivatives(dimension, degree)[:, : terms.shape[2]].swapaxes(0, 1)
        slopes = integrals.reshape(-1, terms.shape[2]) @ derivatives.reshape(terms.shape[2], -1)
        fluxes = factors[:, None] @ slopes.reshape(count, self._rule.nodes, factors.shape[2], -1)
        return fluxes.reshape(count, self._rule.nodes * self.count, -1)

    def _mapped(self, matrix: Floats) -> Floats:
        """The jumps, with a matrix (c, c) applied at every node."""
        return (matrix @ self._jumps.reshape(-1, self.count, self._jumps.shape[2])).reshape(self._jumps.shape)

    def _weighted(self, traces: Floats) -> Floats:
        return (self._mass @ traces.reshape(*self._mass.shape[:2], -1)).reshape(traces.shape)

    def _subtract_tested(self, weighted: Floats) -> None:
        """The integrals of data (faces, q, c), which hold the weights, against each unknown's jump."""
        self.constants -= ((self._tests @ weighted).reshape(len(weighted), 1, -1) @ self._jumps)[:, 0]
