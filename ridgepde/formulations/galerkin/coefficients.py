"""The law's operators at points, as arrays that act on jets: a value and then a gradient.

An array's first axis has length 1 where it does not vary.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import Key
from ridgepde.formulations.galerkin import complex_factors
from ridgepde.law.coefficients import CoefficientValues
from ridgepde.law.conservation import Material, Operator
from ridgepde.symbolic.program import Program


@dataclass(frozen=True, eq=False)
class FormCoefficients:
    """∫ (factors·jet(u) + constant)·jet(v), whose first row is −S and whose others are F."""

    factors: Floats  # (q, 1 + d, c, c, 1 + d): by the test's derivative and component, then the trial's
    constant: Floats  # (q, 1 + d, c)
    has_lower_terms: bool
    is_complex: bool = False

    @classmethod
    def of(cls, material: Material, law_values: CoefficientValues | None, with_source: bool) -> FormCoefficients:
        """Without the source, S keeps only its terms in u. The rest may be singular on a face."""
        (flux, by_flux), by_source = affine(material.flux, law_values), _factors(material.source, law_values)
        source = values(material.source.programs[0], law_values) if with_source else np.zeros(by_source.shape[1])[None]
        factors = _joined([-by_source[:, None], by_flux.swapaxes(1, 2)], axis=1)
        constant = _joined([-source[:, None], flux.swapaxes(1, 2)], axis=1)
        lower = material.source.value, material.source.gradient, material.flux.value
        factors, constant = np.ascontiguousarray(factors), np.ascontiguousarray(constant)
        return cls(factors, constant, not all(program.is_zero for program in lower), material.is_complex)

    def of_rows(self, rows: slice) -> FormCoefficients:
        """What some components do to themselves."""
        factors, constant = self.factors[:, :, rows, rows].copy(), self.constant[:, :, rows].copy()
        return FormCoefficients(factors, constant, self.has_lower_terms)

    @cached_property
    def principal(self) -> Floats:
        """The factors of the diffusion alone."""
        if not self.has_lower_terms:
            return self.factors
        factors = self.factors.copy()
        factors[:, 0] = factors[..., 0] = 0
        return factors

    @cached_property
    def energy(self) -> Floats:
        """Those of the diffusion, or of its modulus if it is complex."""
        return complex_factors.modulus(self.principal) if self.is_complex else self.principal

    @cached_property
    def has_phase(self) -> bool:
        return self.is_complex and self.energy is not self.principal

    @cached_property
    def has_one_phase(self) -> bool:
        """Whether a constant diffusion is its modulus times a number."""
        if not self.has_phase:
            return True
        own, moduli = map(complex_factors.as_complex, (self.principal, self.energy))
        return bool(np.abs(own - complex_factors.phases(self.factors) * moduli).max() <= 1e-12 * np.abs(own).max())

    @cached_property
    def sizes(self) -> Floats:
        """The factors of a real form that is as stiff."""
        return complex_factors.sizes(self.factors, self.energy) if self.is_complex else self.factors

    @cached_property
    def is_symmetric(self) -> bool:
        """Whether its terms in u and ∇v mirror those in ∇u and v."""
        return np.allclose(self.factors[:, 1:, :, :, 0], self.factors[:, 0, :, :, 1:].transpose(0, 3, 2, 1), 1e-9, 0)

    @cached_property
    def has_given_flux(self) -> bool:
        return bool(self.constant[:, 1:].any())

    @cached_property
    def growth(self) -> float:
        """The fastest that the source grows with u, or 0."""
        if self.is_complex:
            return float((-complex_factors.reactions(self.factors).real).max(initial=0))
        return float((-np.einsum("qcc->qc", self.factors[:, 0, :, :, 0])).max(initial=0))

    def diffusions(self, directions: Floats) -> Floats:
        """The geometric mean (q, k) over the components, along each of the unit directions (k, d)."""
        along = np.abs(((directions @ self._tensors) * directions).sum(axis=3))
        return along.prod(axis=1) ** (1 / along.shape[1]) + 1e-300

    def mean_along(self, direction: Floats) -> float:
        """That of `diffusions` along one direction, over the points."""
        along = np.abs(self._tensors @ direction @ direction)
        return float((along.prod(axis=1) ** (1 / along.shape[1])).sum()) / len(along) + 1e-300

    @cached_property
    def _tensors(self) -> Floats:
        return np.einsum("qaccb->qcab", (self.energy if self.is_complex else self.factors)[:, 1:, :, :, 1:]).copy()

    def velocities(self) -> tuple[Floats, Floats]:
        """Each component's own convection (q, c, d), in the source and in the flux."""
        return np.einsum("qcca->qca", self.factors[:, 0, :, :, 1:]), -np.einsum(
            "qacc->qca", self.factors[:, 1:, :, :, 0]
        )


@dataclass(frozen=True, eq=False)
class SubdomainLaw:
    """What is known of the law in one subdomain without visiting any point."""

    material: Material
    form: FormCoefficients | None  # if it is the same everywhere, but for a `source` that it leaves out
    source: Program | None  # if that alone varies
    has_constant_flux: bool
    has_flow: bool

    @classmethod
    def of(cls, material: Material, is_nonlinear: bool) -> SubdomainLaw:
        source, *others = material.source.programs
        has_constant_flux = all(program.constant is not None for program in material.flux.programs)
        has_flow = not (material.flux.value.is_zero and material.source.gradient.is_zero)
        if is_nonlinear or not has_constant_flux or any(program.constant is None for program in others):
            return cls(material, None, None, has_constant_flux, has_flow)
        varies = source.constant is None
        return cls(
            material, FormCoefficients.of(material, None, not varies), source if varies else None, True, has_flow
        )

    @cached_property
    def has_convection(self) -> bool:
        """Whether its flow carries any component itself."""
        own = np.arange(self.material.source.constant.shape[0])
        return not (self.material.flux.value[own, :, own].is_zero and self.material.source.gradient[own, own].is_zero)

    @cached_property
    def is_diffusive(self) -> bool:
        """Whether it has a constant form, whose flux is a real diffusion."""
        return self.form is not None and not self.has_flow and not self.form.has_phase

    @cached_property
    def is_self_adjoint(self) -> bool:
        """Whether it is diffusive, and its adjoints have the same flux."""
        if self.form is None or not self.is_diffusive:
            return False
        return np.allclose(self.form.principal, self.form.principal.transpose(0, 4, 3, 2, 1), 1e-12, 0)

    @property
    def is_constant(self) -> bool:
        return self.form is not None and self.source is None


def values(program: Program, law_values: CoefficientValues | None, key: Key = ("equation",)) -> Floats:
    if program.constant is not None:
        return program.constant[None]
    assert law_values is not None
    return law_values(program, key)


def affine(operator: Operator, law_values: CoefficientValues | None, key: Key = ("equation",)) -> tuple[Floats, Floats]:
    """Its constant (q, ...) and its factors (q, ..., c, 1 + d)."""
    return values(operator.programs[0], law_values, key), _factors(operator, law_values, key)


def _factors(operator: Operator, law_values: CoefficientValues | None, key: Key = ("equation",)) -> Floats:
    return _joined(
        [values(operator.value, law_values, key)[..., None], values(operator.gradient, law_values, key)], axis=-1
    )


def _joined(parts: list[Floats], axis: int) -> Floats:
    count = max(map(len, parts))
    return np.concatenate([np.broadcast_to(part, (count, *part.shape[1:])) for part in parts], axis=axis)
