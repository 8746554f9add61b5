"""A patch's own part of the system."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import comb

import numpy as np
from scipy.linalg import lapack

from ridgepde.arrays import Floats, Ints
from ridgepde.formulations.galerkin.coefficients import FormCoefficients
from ridgepde.formulations.galerkin.complex_factors import is_holomorphic
from ridgepde.formulations.galerkin.space import PatchSpace
from ridgepde.formulations.galerkin.trefftz import trefftz_embedding

BATCH = 1500  # points
# The share of a patch's softest stiffness that stands in for that of its rigid motions, which no flux moves.
RIGID = 1e-8


@dataclass(frozen=True, eq=False)
class LocalBlock:
    """Its part of the residual is matrix @ unknowns + constant."""

    matrix: Floats
    constant: Floats
    may_resonate: bool  # a source or a load grows with u, or the diffusion is not definite
    is_symmetric: bool
    by_level: Floats | None = field(default=None, kw_only=True)  # (n, c): the constant's slope by a conductor's value
    # Of a face: the constant's slopes by the jump at each node, if data vary; each side's share in the mean flux.
    by_jump: Floats | None = field(default=None, kw_only=True)
    shares: tuple[float, ...] = field(default=(), kw_only=True)

    @cached_property
    def diagonal(self) -> Floats:
        """The matrix's, in size."""
        return np.abs(self.matrix.diagonal())


@dataclass(frozen=True, eq=False)
class VolumeBlock(LocalBlock):
    part: PatchSpace
    # (functions × c, unknowns), orthonormal: the coefficients of each unknown. None if those are the unknowns.
    embedding: Floats | None
    lower: int  # the leading unknowns, which lack the top degree
    energy: Floats  # the diffusion's part of the matrix, symmetric and definite
    inverse_root: Floats  # R, lower triangular, with RᵀR the inverse of that
    diffusion: Floats  # (d,): its mean along the box's axes
    thinnest: float  # the box's least width over the root of the diffusion along it
    growth: float  # the fastest that the source grows with u, or 0

    @classmethod
    def of(cls, part: PatchSpace, state: Floats | None) -> VolumeBlock:
        basis, box, count = part.basis, part.patch.box, part.subdomains.components
        matrix, energy, constant, diffusion, growth = _integrals(part, state)
        may_resonate = growth > 0
        stiffness = basis.volume * diffusion / box.halves**2
        if basis.dampers.any():
            damping = basis.degree**2 * stiffness.max() * basis.damping
            for total, c in product((matrix,) if energy is matrix else (matrix, energy), range(count)):
                total[c::count, c::count] += damping
        embedding, lower = None, basis.lower * count
        if part.is_trefftz and (form := part.law.form) is not None:
            embedding, lower = trefftz_embedding(basis, form.energy[0, 1:, :, :, 1:])
            matrix = embedding.T @ matrix @ embedding
            energy = embedding.T @ energy @ embedding if form.is_complex else matrix
            constant = constant @ embedding
        energy = (energy + energy.T) / 2
        energy.flat[:: len(energy) + 1] += RIGID * stiffness.min() + 1e-14 * energy.diagonal()
        energy, inverse_root, is_indefinite = definite_root(energy)
        may_resonate, thinnest = may_resonate or is_indefinite, float((2 * box.halves / np.sqrt(diffusion)).min())
        own = part, embedding, lower, energy, inverse_root, diffusion, thinnest, growth
        return cls(matrix, constant, may_resonate, is_symmetric(matrix), *own)

    def restricted(self, coefficients: Floats) -> Floats:
        """From rows (functions × c, ...) to rows of its unknowns."""
        return coefficients if self.embedding is None else self.embedding.T @ coefficients

    def embedded(self, unknowns: Floats) -> Floats:
        return unknowns if self.embedding is None else self.embedding @ unknowns

    @cached_property
    def fields(self) -> Floats:
        """(f, unknowns): 1 where an unknown is of a field."""
        return np.ones((1, len(self.matrix)))

    @cached_property
    def whole_inverse_root(self) -> Floats | None:
        """As `inverse_root`, of a symmetric matrix with its lower terms. None if those make it indefinite."""
        whole = (self.matrix + self.matrix.T) / 2 + self.energy.diagonal().min() * np.eye(len(self.matrix))
        root, failure = lapack.dpotrf(whole, lower=True)
        return None if failure else lapack.dtrtri(root, lower=True)[0]

    @cached_property
    def families(self) -> Floats:
        """The same for each family of fields."""
        return self.part.subdomains.roles.memberships @ self.fields

    @property
    def softest(self) -> Floats:
        """(unknowns,) or (1,): the least energy of a slope of its field."""
        count = self.part.subdomains.components
        return self.energy.diagonal()[count : count * (1 + len(self.diffusion))].min(keepdims=True)

    @property
    def degrees(self) -> Ints:
        """(unknowns,): right for the functions up to degree 2, and above that for the others."""
        return self.part.basis.powers.sum(axis=1).repeat(self.part.subdomains.components)[: len(self.matrix)]

    @cached_property
    def scales(self) -> Floats:
        """(unknowns,): about what the diagonal of the system is, or for a multiplier that of its Schur complement."""
        return self.energy.diagonal() + self.energy.diagonal().mean()

    @cached_property
    def series(self) -> Floats:
        """(c, terms, unknowns): each component of each unknown's function, in the terms of the span."""
        basis, count = self.part.basis, self.part.subdomains.components
        embedding = np.eye(len(self.matrix)) if self.embedding is None else self.embedding
        return basis.series @ embedding.reshape(basis.size, count, -1).swapaxes(0, 1)

    @cached_property
    def roots(self) -> Floats:
        """The size in energy (functions × c,) of each function."""
        diagonal = self.energy.diagonal()
        return np.sqrt(diagonal if self.embedding is None else self.embedding**2 @ diagonal)


def definite_root(energy: Floats) -> tuple[Floats, Floats, bool]:
    """The matrix made definite, the inverse of its Cholesky factor, and whether it was far from definite."""
    root, failure = lapack.dpotrf(energy, lower=True)
    if not failure:
        return energy, lapack.dtrtri(root, lower=True)[0], False
    strengths, vectors = np.linalg.eigh(energy)
    energy = (vectors * np.maximum(np.abs(strengths), 1e-12 * strengths[-1])) @ vectors.T
    return energy, lapack.dtrtri(np.linalg.cholesky(energy), lower=True)[0], bool(strengths[0] < -1e-6 * strengths[-1])


def is_symmetric(matrix: Floats) -> bool:
    return bool(np.abs(matrix - matrix.T).max() <= 1e-9 * np.abs(matrix.diagonal()).max())


def _integrals(part: PatchSpace, state: Floats | None) -> tuple[Floats, Floats, Floats, Floats, float]:
    """The matrix, its diffusion's part, the constant, the mean diffusion, and the source's growth with u."""
    basis, count = part.basis, part.subdomains.components
    if part.law.form is not None and not part.span.corners:
        return _constant_integrals(part, part.law.form)
    matrix = energy = constant = diffusion = np.zeros(1)
    growth, weight = 0.0, np.abs(part.rule.weights).sum()
    for points in part.rule.batches(BATCH):
        form, jets = part.form(points, state, with_source=True), basis.jets(points)
        tests = jets * points.weights[:, None, None]
        summed = _complex_products if form.is_complex else products
        matrix, growth = matrix + summed(tests, form.factors, jets), max(growth, form.growth)
        energy = energy + summed(tests, form.energy, jets) if form.has_lower_terms or form.is_complex else matrix
        given = tests.sum(axis=0, keepdims=True) if len(form.constant) == 1 else tests
        constant = constant + given.reshape(-1, basis.size).T @ form.constant.reshape(-1, count)
        diffusions = form.diffusions(part.patch.box.normals)
        diffusion = diffusion + (np.abs(points.weights)[:, None] * diffusions).sum(axis=0) / weight
    if part.law.source is not None:
        constant = constant - part.source_loads
    return matrix, energy, constant.ravel(), diffusion, growth


def _constant_integrals(part: PatchSpace, form: FormCoefficients) -> tuple[Floats, Floats, Floats, Floats, float]:
    """The same from the mass matrix of the terms, with no point visited."""
    (tests, jets, sums), dimension = part.basis.paired_jets(), part.patch.mesh.dimension
    slopes = slice(comb(part.span.modes.series_degree - 1 + dimension, dimension)), slice(1, None)
    matrix = energy = products(tests[slopes], form.energy[:, 1:, :, :, 1:], jets[slopes])
    if form.has_lower_terms or form.is_complex:
        matrix = products(tests, form.factors, jets)
    constant = sums.T @ form.constant[0] - (0 if part.law.source is None else part.source_loads)
    return matrix, energy, constant.ravel(), form.diffusions(part.patch.box.normals)[0], form.growth


def _complex_products(tests: Floats, factors: Floats, jets: Floats) -> Floats:
    """The same for a complex form. Where it varies, each of its two parts is integrated once, and not twice."""
    if len(factors) == 1 or not is_holomorphic(factors):
        return products(tests, factors, jets)
    parts = zip((factors[:, :, ::2, ::2], factors[:, :, 1::2, ::2]), ([[1, 0], [0, 1]], [[0, -1], [1, 0]]), strict=True)
    zero = np.zeros((jets.shape[2] * factors.shape[2],) * 2)
    return sum((np.kron(products(tests, part, jets), unit) for part, unit in parts if part.any()), zero)


def products(tests: Floats, factors: Floats, jets: Floats) -> Floats:
    """∫ (factors·jet(trial))·jet(test), by function and then component."""
    count, (points, width, size) = factors.shape[2], jets.shape
    if len(factors) == 1 and count > 1:  # every pair of components shares the products of derivatives
        pairs = (tests.reshape(points, -1).T @ jets.reshape(points, -1)).reshape(width, size, -1).swapaxes(0, 1)
        pairs = pairs.reshape(size, width**2, size)
        products = factors[0].transpose(1, 2, 0, 3).reshape(count**2, -1) @ pairs
    else:
        trials = factors.reshape(len(factors), -1, width) @ jets
        products = tests.reshape(-1, size).T @ trials.reshape(points * width, -1)
    products, matrix = products.reshape(size * count, count, size), np.empty((size * count, size * count))
    for c in range(count):  # much faster than one copy, whose inner loop would be this short one
        matrix[:, c::count] = products[:, c]
    return matrix
