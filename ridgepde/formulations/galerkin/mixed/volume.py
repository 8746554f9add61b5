"""A patch's part of the system for several fields. Each has an energy of its own, and a multiplier one degree less."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.formulations.galerkin.coefficients import FormCoefficients
from ridgepde.formulations.galerkin.space import PatchSpace
from ridgepde.formulations.galerkin.volume import BATCH, RIGID, VolumeBlock, definite_root, products
from ridgepde.law.roles import Roles


@dataclass(frozen=True, eq=False)
class MixedVolume(VolumeBlock):
    """Its `diffusion`, `thinnest` and `growth` are in the units of the first leader."""

    places: Ints  # (unknowns,): of each among the coefficients, by function and then component
    magnitudes: Floats  # (3, f, f): the mean of `Roles.magnitudes`
    # (f, d): each field's along the box's axes. For one with none, that which is as stiff in the shortest waves.
    diffusions: Floats

    @classmethod
    def of(cls, part: PatchSpace, state: Floats | None) -> MixedVolume:
        return cls.from_integrals(part, integrals(part, state))

    @classmethod
    def from_integrals(cls, part: PatchSpace, sums: list[Floats]) -> MixedVolume:
        """It takes over their matrices."""
        basis, box, roles, count = part.basis, part.patch.box, part.subdomains.roles, part.subdomains.components
        matrix, energy, constant, magnitudes, diffusions, growths = sums
        length = box.halves.min() / (part.degree + 1)
        own = roles.stiffnesses(magnitudes, np.array([length]))[0]
        diffusions = np.where(roles.is_diffused[:, None], diffusions, own[:, None] * length**2)
        stiffnesses = (basis.volume * diffusions / box.halves**2)[roles.owners]
        degrees, is_bare = basis.powers.sum(axis=1), ~roles.is_diffused[roles.owners]
        for c, stiffness in enumerate(stiffnesses):
            damping = basis.degree**2 * stiffness.max() * basis.damping
            matrix[c::count, c::count] += damping
            energy[c::count, c::count] += damping
        diagonal = RIGID * stiffnesses.min(axis=1) + np.outer((degrees + 1) ** 2, is_bare * stiffnesses.max(axis=1))
        energy = (energy + energy.T) / 2
        energy.flat[:: len(energy) + 1] += diagonal.ravel() + 1e-14 * energy.diagonal()

        places, lower, embedding = _places(roles, tuple(degrees.tolist()), part.degree)
        kept = np.ix_(places, places)
        sizes = np.sqrt(stiffnesses.max(axis=1))[places % count]  # so that no field's unit hides another's
        energy, inverse_root, is_indefinite = definite_root(energy[kept] / np.outer(sizes, sizes))
        energy, inverse_root = energy * np.outer(sizes, sizes), inverse_root / sizes
        # A flow's own gradient makes its tangent grow, but it carries off what would otherwise resonate.
        is_still = magnitudes[1].diagonal() == 0
        diffusion = diffusions[roles.leaders.min()]
        growth = float((is_still * growths * diffusion.min() / diffusions.min(axis=1)).max())
        thinnest = float((2 * box.halves / np.sqrt(diffusion)).min())
        shared = part, embedding, lower, energy, inverse_root, diffusion, thinnest, growth
        may_resonate = is_indefinite or bool(growths.any())
        return cls(matrix[kept], constant[places], may_resonate, False, *shared, places, magnitudes, diffusions)

    def restricted(self, coefficients: Floats) -> Floats:
        return coefficients[self.places]

    @cached_property
    def fields(self) -> Floats:
        return np.eye(len(self.diffusions))[:, self.owners]

    @cached_property
    def owners(self) -> Ints:
        """(unknowns,): the field of each."""
        return self.part.subdomains.roles.owners[self.places % self.part.subdomains.components]

    @property
    def softest(self) -> Floats:
        slopes = (self.part.basis.volume * self.diffusions / self.part.patch.box.halves**2).min(axis=1)
        return np.where(self.part.subdomains.roles.is_multiplier[self.owners], self.scales, slopes[self.owners])

    @property
    def degrees(self) -> Ints:
        """A multiplier's count as one more."""
        functions = self.places // self.part.subdomains.components
        return self.part.basis.powers.sum(axis=1)[functions] + self.part.subdomains.roles.is_multiplier[self.owners]

    @cached_property
    def scales(self) -> Floats:
        steepest = (self.diffusions * ((self.part.degree + 1) / self.part.patch.box.halves) ** 2).max(axis=1)
        return self.part.basis.volume * steepest[self.owners]


@lru_cache(maxsize=64)
def _places(roles: Roles, degrees: tuple[int, ...], top: int) -> tuple[Ints, int, Floats]:
    """The coefficients that are unknowns, first those below their field's top degree; their number; as columns."""
    ranks = np.add.outer(degrees, roles.is_multiplier[roles.owners]).ravel()
    places = np.r_[np.flatnonzero(ranks < top), np.flatnonzero(ranks == top)]
    return places, int((ranks < top).sum()), np.eye(len(ranks))[:, places]


def own_diffusion(roles: Roles, form: FormCoefficients) -> Floats:
    """The factors that tie each field's gradient to its own test function's."""
    return form.principal * (roles.owners[:, None] == roles.owners)[..., None]


def integrals(part: PatchSpace, state: Floats | None) -> list[Floats]:
    """The matrix, its part from own diffusions, the constant; by field, the magnitudes, diffusions and growths."""
    basis, roles, count = part.basis, part.subdomains.roles, part.subdomains.components
    sums, growths = list[list[Floats]](), np.zeros(count)
    for points in part.rule.batches(BATCH):
        form, jets = part.form(points, state, with_source=True), basis.jets(points)
        tests, shares = jets * points.weights[:, None, None], np.abs(points.weights) / np.abs(part.rule.weights).sum()
        shares = shares.sum(keepdims=True) if len(form.factors) == 1 else shares
        given = tests.sum(axis=0, keepdims=True) if len(form.constant) == 1 else tests
        energy, diffusions = np.zeros((basis.size, count) * 2), np.zeros((len(roles.fields), points.base.shape[1]))
        for k in np.flatnonzero(roles.is_diffused):
            own = form.of_rows(rows := roles.fields[k].rows)
            energy[:, rows, :, rows] = products(tests, own.principal, jets).reshape(energy[:, rows, :, rows].shape)
            diffusions[k] = shares @ own.diffusions(part.patch.box.normals)
        sums.append(
            [
                products(tests, form.factors, jets),
                energy.reshape(basis.size * count, -1),
                (given.reshape(-1, basis.size).T @ form.constant.reshape(-1, count)).ravel(),
                np.tensordot(shares, roles.magnitudes(form.factors), 1),
                diffusions,
            ]
        )
        growths = np.maximum(growths, -np.einsum("qcc->qc", form.factors[:, 0, :, :, 0]).min(axis=0))
    totals = [sum(each[1:], each[0]) for each in zip(*sums, strict=True)]
    if part.law.source is not None:
        totals[2] -= part.source_loads.ravel()
    return [*totals, np.maximum.reduceat(growths, [each.start for each in roles.fields])]
