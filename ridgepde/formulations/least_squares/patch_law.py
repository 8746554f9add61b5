"""The law on one patch, and the scales that free its residuals of their units."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.space import CollocationSpace
from ridgepde.law.coefficients import CoefficientValues, Jets, constant_diffusion
from ridgepde.law.conservation import Material
from ridgepde.patches.simplicial.patch import Patch
from ridgepde.quadrature.placing import Collocator
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.spaces.condensation import ridge_fit
from ridgepde.spaces.copies import reads_alike
from ridgepde.spaces.local import LocalFunction
from ridgepde.symbolic.samples import Sample


@dataclass(frozen=True, eq=False)
class PatchLaw:
    space: CollocationSpace
    material: Material
    state: Jets  # about which a nonlinear law is linearised
    _fits: dict[Sample, LocalFunction] = field(default_factory=dict)

    @property
    def patch(self) -> Patch:
        return self.space.patch

    def linearised(self, state: Jets) -> PatchLaw:
        return PatchLaw(self.space, self.material, state, self._fits)

    @cached_property
    def congruence(self) -> Hashable:
        """Equal for patches whose rows are equal to rounding, but for the data; None if the coefficients vary."""
        space, factors = self.space, self.material.constant_factors
        if factors is None or not self.patch.is_convex or space.functions.corners or space.enrichment.graded:
            return None
        return factors, type(space), space.degree, space.is_free, self.patch.shape

    @cached_property
    def batch(self) -> Hashable:
        """Equal for congruent patches whose data can be read together."""
        data = self.material.residual.constant, self.material.flux.constant
        return self.congruence and (self.congruence, *data) if all(map(reads_alike, data)) else None

    def at(self, points: Points) -> CoefficientValues:
        return CoefficientValues(self.material, points, self.state, self._sampled_derivative)

    @cached_property
    def sample_values(self) -> CoefficientValues:
        return self.at(Collocator(Simplices.of_patch(self.patch), [self.patch.frame], ())([2]))

    @cached_property
    def transport(self) -> float:
        """What convection and reaction add to the diffusion, at the scale that the space resolves."""
        spacing = self.space.width / self.space.degree**2
        source = self.material.source
        terms = [(self.material.flux.value, spacing), (source.gradient, spacing), (source.value, spacing**2)]
        return sum(
            float(np.abs(self.sample_values(program)).max()) * length
            for program, length in terms
            if not program.is_zero
        )

    @cached_property
    def emphasis(self) -> float:
        """Up to p where convection rules: such a patch must hold its own against the layers downstream of it."""
        velocity = self.material.source.gradient
        if velocity.is_zero:
            return 1.0
        convection = float(np.abs(self.sample_values(velocity)).max()) * self.space.width / self.space.degree**2
        return float(np.hypot(1, self.space.degree * convection / (self.diffusion + self.transport)))

    @cached_property
    def diffusion(self) -> float:
        if (program := self.material.flux.gradient).constant is not None and not self.material.is_complex:
            return constant_diffusion(program)
        return float(np.exp(np.log(self.sample_values.diffusion).mean()))

    @cached_property
    def is_indefinite(self) -> bool:
        """Whether the source grows with u, so that the problem may resonate."""
        return not self.material.source.value.is_zero and bool((self.sample_values.growth.real > 0).any())

    @property
    def is_system(self) -> bool:
        """A complex scalar is none."""
        return self.space.components > 1 + self.material.is_complex

    def stiffness(self, law_values: CoefficientValues) -> Floats:
        """The scale (n,) of flux over gradient, by which rows are freed of their units."""
        return law_values.diffusion + self.transport

    def fitted(self, sample: Sample) -> LocalFunction:
        if sample not in self._fits:
            points = self.space.collocation(to_validate=False)
            self._fits[sample] = ridge_fit(self.space.functions, points, sample(points.x)[:, None])
        return self._fits[sample]

    def _sampled_derivative(self, sample: Sample, x: Floats, axes: tuple[int, ...]) -> Floats:
        return self.fitted(sample).jet(Points.at(x), len(axes))[-1][:, 0].T[axes[::-1]]


def spaces_of(patch_laws: Sequence[PatchLaw]) -> list[CollocationSpace]:
    return [patch_law.space for patch_law in patch_laws]
