"""A patch with its space, its points and the law there: cheap to make, and known on every rank."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import factorial

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.law.coefficients import CoefficientValues, Jets, constant_diffusion
from ridgepde.law.conservation import Material
from ridgepde.patches.simplicial.patch import Facets, Patch
from ridgepde.quadrature.placing import Collocator, quadrature
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.spaces.condensation import ridge_fit
from ridgepde.spaces.corners.corner import Corner
from ridgepde.spaces.corners.enrichment import CornerIndex, Enrichment
from ridgepde.spaces.dictionaries import KEPT, feature_count, local_space
from ridgepde.spaces.local import LocalFunction, LocalSpace
from ridgepde.spaces.options import SpaceOptions
from ridgepde.spaces.tabulation import TabulationCache
from ridgepde.symbolic.samples import Sample

# Interior points for each function. With fewer, a small residual can hide a wrong solution.
OVERSAMPLING = 1.8
# The points of many small simplices do not crowd toward the patch's rim, so it takes more of them.
SCATTERED_OVERSAMPLING, FEW_SIMPLICES = 4.0, {2: 8, 3: 40}
# Points along a face for each degree of the space, by dimension.
FACE_DENSITY = {2: 1.4, 3: 0.8}
# In 2D, the ratio of the sides beyond which a patch is slender.
SLENDER = 6.0


@dataclass(frozen=True, eq=False)
class Element:
    patch: Patch
    corners: CornerIndex
    tabulations: TabulationCache
    material: Material
    components: int
    options: SpaceOptions
    resolution: int
    is_free: bool  # most of its boundary has conditions on the flux
    state: Jets  # about which a nonlinear law is linearised

    def linearised(self, state: Jets) -> Element:
        """The same space and points, with the law linearised about another state."""
        other = replace(self, state=state)
        other.__dict__.update(enrichment=self.enrichment, space=self.space, validation_points=self.validation_points)
        return other

    @cached_property
    def enrichment(self) -> Enrichment:
        return self.corners.around(self.patch)

    @property
    def degree(self) -> int:
        """The space resolves about as much as polynomials of this degree."""
        return 2 * self.resolution

    @property
    def size(self) -> float:
        return self.patch.frame.size

    @cached_property
    def width(self) -> float:
        """Across a layer. A thin part with free sides has none: its solution varies along it."""
        frame = self.patch.frame
        if frame.width < frame.size / 2 and self.is_free:
            return frame.size
        return frame.width

    @property
    def is_slender(self) -> bool:
        """Long and thin with free sides, like a beam or a fin, whose far end moves far under a small residual."""
        frame = self.patch.frame
        return self.is_free and (frame.size / frame.width) ** 2 > SLENDER

    @cached_property
    def is_anisotropic(self) -> bool:
        """So much so that, in coordinates which make its diffusion isotropic, a square would be slender."""
        tensors = self.probe(self.material.flux.gradient)[:, 0, :, 0]
        extremes = np.linalg.eigvalsh(tensors + tensors.swapaxes(1, 2))
        return bool((extremes[:, -1] > SLENDER**2 * extremes[:, 0]).any())

    @property
    def may_share_rows(self) -> bool:
        """Whether a shifted copy of the patch would have the same rows, but for the data."""
        is_plain = self.patch.is_convex and not self.space.corners and not self.enrichment.graded
        return is_plain and all(program.constant is not None for program in self.material.factors)

    def nearness(self, points: Points) -> Floats:
        """The length (n,) on which the space varies, as a share of that far from corners."""
        shares = np.ones(len(points))
        for corner in self.enrichment.graded:
            arms = points.seen_from(corner.ends[0])
            if arms.shape[1] == 3:
                arms -= np.outer(arms @ corner.axis, corner.axis)
            distances = np.sqrt(np.einsum("nd,nd->n", arms, arms))
            shares = np.minimum(shares, distances * (self.degree**2 / self.width) + 1e-200)
        return shares

    @cached_property
    def space(self) -> LocalSpace:
        corners = self.enrichment.functions(self.patch, self.resolution) if self.options.corners else ()
        return local_space(self.patch, self.options, self.resolution, corners)

    @property
    def unknowns(self) -> int:
        count = feature_count(self.options, self.patch.mesh.dimension, self.resolution)
        return self.components * (count + sum(map(len, self.space.corners)))

    def collocation(self, to_validate: bool) -> Points:
        dimension = self.patch.mesh.dimension
        factor = OVERSAMPLING if len(self.patch.cells) <= FEW_SIMPLICES[dimension] else SCATTERED_OVERSAMPLING
        count = (factor * self.space.size / factorial(dimension)) ** (1 / dimension)
        points = self._collocator([count], to_validate)
        # A crescent cut from a curved wall fills little of its frame.
        if not self.patch.is_convex and (shortfall := OVERSAMPLING * self.space.size / len(points)) > 1:
            return self._collocator([count * (1.5 * shortfall) ** (1 / dimension)], to_validate)
        return points

    @cached_property
    def _collocator(self) -> Collocator:
        return _collocator("inside", lambda: Simplices.of_patch(self.patch), [self], self.enrichment.graded)

    def rim_points(self, density: float = 1.0) -> Points:
        rim = Simplices.of_facets(self.patch.mesh, self.patch.boundary())
        return Collocator(rim, [self.patch.frame], _graded([self]))(face_counts([self], density))

    def covering(self) -> Points:
        """Points inside and on the rim, with weights for a volume: what is small at them is small all over."""
        rim = self.rim_points()
        rim = Points(rim.base, rim.offset, rim.weights * self.patch.frame.width / self.degree**2)
        return Points.joined([self.collocation(to_validate=False), rim])

    @cached_property
    def validation_points(self) -> Points:
        return self.collocation(to_validate=True)

    def quadrature(self) -> Points:
        scales = [(self.patch.frame, _effective_degree(self))]
        return quadrature(Simplices.of_patch(self.patch), scales, self.enrichment.graded)

    def at(self, points: Points) -> CoefficientValues:
        return CoefficientValues(self.material, points, self.state, self._sampled_derivative)

    @cached_property
    def probe(self) -> CoefficientValues:
        return self.at(Collocator(Simplices.of_patch(self.patch), [self.patch.frame], ())([2]))

    @cached_property
    def transport(self) -> float:
        """What convection and reaction add to the diffusion, at the scale that the space resolves."""
        spacing = self.width / self.degree**2
        source = self.material.source
        terms = [(self.material.flux.value, spacing), (source.gradient, spacing), (source.value, spacing**2)]
        return sum(
            float(np.abs(self.probe(program)).max()) * length for program, length in terms if not program.is_zero
        )

    @cached_property
    def emphasis(self) -> float:
        """Up to p where convection rules: such a patch must hold its own against the layers downstream of it."""
        velocity = self.material.source.gradient
        if velocity.is_zero:
            return 1.0
        convection = float(np.abs(self.probe(velocity)).max()) * self.width / self.degree**2
        return float(np.hypot(1, self.degree * convection / (self.diffusion + self.transport)))

    @cached_property
    def diffusion(self) -> float:
        if (program := self.material.flux.gradient).constant is not None:
            return constant_diffusion(program)
        return float(np.exp(np.log(self.probe.diffusion).mean()))

    @cached_property
    def is_indefinite(self) -> bool:
        """Whether the source grows with u, so that the problem may resonate."""
        growth = self.material.source.value
        return not growth.is_zero and bool((np.einsum("ncc->nc", self.probe(growth)) > 0).any())

    def stiffness(self, law_values: CoefficientValues) -> Floats:
        """The scale (n,) of flux over gradient, by which rows are freed of their units."""
        return law_values.diffusion + self.transport

    @cached_property
    def _fits(self) -> dict[Sample, LocalFunction]:
        return {}

    def fitted(self, sample: Sample) -> LocalFunction:
        if sample not in self._fits:
            points = self.collocation(to_validate=False)
            self._fits[sample] = ridge_fit(self.space, points, sample(points.x)[:, None])
        return self._fits[sample]

    def _sampled_derivative(self, sample: Sample, x: Floats, axes: tuple[int, ...]) -> Floats:
        return self.fitted(sample).jet(Points.at(x), len(axes))[-1][:, 0].T[axes[::-1]]


def face_collocation(facets: Facets, elements: list[Element], to_validate: bool, density: float = 1.0) -> Points:
    return face_collocator(facets, elements)(face_counts(elements, density), to_validate)


def face_collocator(facets: Facets, elements: list[Element]) -> Collocator:
    return _collocator(facets, lambda: Simplices.of_facets(elements[0].patch.mesh, facets), elements, _graded(elements))


def face_counts(elements: list[Element], density: float = 1.0) -> list[float]:
    """The points that a face needs across each patch."""
    return [density * FACE_DENSITY[e.patch.mesh.dimension] * _effective_degree(e) for e in elements]


def _collocator(
    name: Hashable, pieces: Callable[[], Simplices], elements: list[Element], graded: Sequence[Corner]
) -> Collocator:
    frames = tuple(element.patch.frame for element in elements)
    kept = elements[0].enrichment.collocators if graded else {}
    if (name, frames) not in kept:
        kept[name, frames] = Collocator(pieces(), frames, graded)
    return kept[name, frames]


def face_quadrature(facets: Facets, elements: list[Element]) -> Points:
    scales = [(element.patch.frame, _effective_degree(element) + 1) for element in elements]
    return quadrature(Simplices.of_facets(elements[0].patch.mesh, facets), scales, _graded(elements))


def _effective_degree(element: Element) -> float:
    """Of the polynomials with as many dimensions as the space, which corner functions and the paper's ridges raise."""
    dimension = element.patch.mesh.dimension
    return max(element.degree, (factorial(dimension) * element.space.size / KEPT) ** (1 / dimension) - 1)


def _graded(elements: list[Element]) -> list[Corner]:
    return list(
        dict.fromkeys(corner for element in elements for corner in element.enrichment.graded + element.enrichment.faint)
    )
