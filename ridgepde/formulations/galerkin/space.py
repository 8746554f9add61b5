"""The bases and the rules of all patches and faces. It keeps what a refinement has not changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from math import comb, prod

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.coefficients import FormCoefficients, SubdomainLaw
from ridgepde.law.coefficients import CoefficientValues
from ridgepde.law.conservation import Condition, Material, Operator
from ridgepde.law.operators import frozen, scaled_rows
from ridgepde.law.probes import probe_points
from ridgepde.law.subdomains import Subdomains
from ridgepde.mesh.simplices import SKEW, edge_lengths, measures
from ridgepde.patches.edges import FLAT
from ridgepde.patches.patch import CutFace, CutPatch
from ridgepde.patches.periodic import PeriodicFaces
from ridgepde.quadrature import interior, moments
from ridgepde.quadrature.points import Points
from ridgepde.spaces.basis import PatchBasis, Span
from ridgepde.spaces.corners.strong import StrongCorners
from ridgepde.spaces.local import LocalFunction
from ridgepde.spaces.modes import modes_of
from ridgepde.spaces.options import SpaceOptions
from ridgepde.symbolic.fields import shape_of
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.samples import Sample

# A rule for data that vary has this many degrees more than one for products of modes; the rule that checks it, twice.
EXTRA_DEGREES = 2
# Moments lose too many digits on a patch that fills less than this share of its box, or below this tolerance.
LEAST_FILL, MOMENT_TOLERANCE = 0.05, 1e-6
# In the plane, moments are the quicker rule for a patch with more facets than this.
LONG_RIM = 8
LARGE = 300_000  # coefficients


@dataclass(eq=False)
class PatchSpace:
    """A patch with its law, its basis and the rule that integrates them."""

    subdomains: Subdomains
    law: SubdomainLaw
    span: Span
    wants_digits: bool
    _fits: dict[Sample, LocalFunction] = field(default_factory=dict)

    @property
    def patch(self) -> CutPatch:
        return self.span.patch

    @property
    def degree(self) -> int:
        return self.span.modes.degree

    @property
    def material(self) -> Material:
        return self.law.material

    @cached_property
    def probes(self) -> Points | None:
        """Points in the narrow features of the data."""
        programs = self.material.searched
        if self.law.is_constant or not any(program.may_be_rough for program in programs):
            return None
        share = self.patch.volume / self.subdomains.domain.measure
        return probe_points(self.patch.interior, self.patch.frame, programs, share)

    @cached_property
    def is_by_moments(self) -> bool:
        """Their nodes may lie outside the domain, where data that vary need not exist."""
        if self.law.form is None or not self._is_well_fitted:
            return False
        return self.subdomains.mesh.dimension == 3 or (len(self.patch.rim) > LONG_RIM and not self.span.corners)

    @property
    def unknowns(self) -> int:
        dimension = self.subdomains.mesh.dimension
        if self.subdomains.is_mixed:
            roles, top = self.subdomains.roles, comb(self.degree - 1 + dimension, self.degree)
            return self.subdomains.components * self.span.size - top * int(roles.is_multiplier[roles.owners].sum())
        bound = comb(self.degree - 2 + dimension, dimension) - 1 if self.is_trefftz else 0
        return self.subdomains.components * (self.span.size - bound)

    @cached_property
    def is_trefftz(self) -> bool:
        """Whether the solution is known to be among the functions on which the operator is constant."""
        is_diffusion = self.law.form is not None and self.law.is_constant and not self.law.form.has_lower_terms
        is_diffusion = is_diffusion and self.law.form is not None and self.law.form.has_one_phase
        is_diffusion = is_diffusion and self.material.capacity is None and not self.subdomains.is_mixed
        return is_diffusion and not self.span.corners and self._is_well_fitted

    @property
    def _is_well_fitted(self) -> bool:
        return self.patch.volume > (0.5 if self.wants_digits else LEAST_FILL) * self.patch.box.volume

    @cached_property
    def rule(self) -> Points:
        if self.is_by_moments:
            return moments.volume_rule(self.patch, 2 * self.span.modes.series_degree)
        if self._exact_degree is not None:
            return interior.patch_points(self.patch, self._exact_degree, None, ())
        if self.law.form is None:
            return self.inner_rule(1)
        return interior.patch_points(self.patch, 2 * self.span.modes.series_degree, None, self.span.corners)

    def inner_rule(self, richness: int) -> Points:
        degree = 2 * self.span.modes.series_degree + richness * EXTRA_DEGREES
        is_for_load = self.law.source is not None
        return interior.patch_points(self.patch, degree, self.probes, self.span.corners, is_for_load, richness > 1)

    @cached_property
    def check_rule(self) -> Points:
        """Richer, at other points, and in the domain."""
        return self.inner_rule(2)

    @property
    def residual_rule(self) -> Points:
        """One that shows what `rule` has missed of the law, if it can miss anything."""
        return self.check_rule if self._exact_degree is None else self.rule

    @cached_property
    def _exact_degree(self) -> int | None:
        """Of a nonlinear law that is a polynomial, as a flow's is, if one rule for it costs less than two."""
        if not self.subdomains.is_nonlinear or self.wants_digits or self.span.corners or self.material.capacity:
            return None
        own, flux, source = self.span.modes.series_degree, self.material.flux, self.material.source
        orders = (0, own, own - 1)  # of what the constant, the value's factor and the gradient's factor multiply
        degree = max(
            program.polynomial_degree(own) + trial + test
            for operator, test in ((source, own), (flux, own - 1))
            for program, trial in zip(operator.programs, orders, strict=False)
            if not program.is_zero
        )
        return max(int(degree), 2 * own) if degree <= 2 * own + 2 * EXTRA_DEGREES else None

    @cached_property
    def basis(self) -> PatchBasis:
        return PatchBasis.of(self.span, self.rule)

    @cached_property
    def faceted_labels(self) -> set[int]:
        """Those of its held walls that face more ways than a box does."""
        ways: dict[int, set[float]] = defaultdict(set)
        for face in self.patch.faces:
            if face.is_wall and has_penalty(self.subdomains, face):
                ways[face.label].update(np.rint(face.facets.normals / FLAT) @ SKEW[: self.subdomains.mesh.dimension])
        return {label for label, found in ways.items() if len(found) > 2 * self.subdomains.mesh.dimension}

    @cached_property
    def held_area(self) -> float:
        """That of its faces with a penalty, as its reference box sees them."""
        return sum(
            face.reference_areas[side] for face, side in self.patch.sides() if has_penalty(self.subdomains, face)
        )

    def form(self, points: Points, state: Floats | None, with_source: bool = False) -> FormCoefficients:
        if self.law.form is not None:
            return self.law.form
        law_values = self.law_values(points, state)
        law_values.diffusion  # noqa: B018  (refuses one that is not positive)
        return FormCoefficients.of(self.material, law_values, with_source)

    def source(self, points: Points) -> Floats:
        """The values (q, c) of a source that the law's form leaves out."""
        assert self.law.source is not None
        return self.law_values(points, None)(self.law.source)

    @cached_property
    def source_loads(self) -> Floats:
        """Its integrals (size, c) against the basis."""
        points = self.inner_rule(1)
        return self.basis.integrals(points, self.source(points))

    def law_values(self, points: Points, state: Floats | None) -> CoefficientValues:
        """The law at points, about the function with the coefficients `state` (size, c)."""
        return CoefficientValues(
            self.material, points, None if state is None else partial(self.basis.state, state), self._slope
        )

    def _slope(self, sample: Sample, x: Floats, axes: tuple[int, ...]) -> Floats:
        """A derivative of a callable, from its fit."""
        if sample not in self._fits:
            self._fits[sample] = self.basis.function(self.basis.fitted(self.rule, sample(self.rule.x)[:, None]))
        return self._fits[sample].jet(Points.at(x), len(axes))[-1][:, 0].T[axes[::-1]]


@dataclass(eq=False)
class FaceSpace:
    face: CutFace
    sides: tuple[PatchSpace, ...]

    @property
    def subdomains(self) -> Subdomains:
        return self.sides[0].subdomains

    @cached_property
    def programs(self) -> tuple[Program, ...]:
        """The data of its condition or its transmission."""
        parts = self.subdomains.conditions if len(self.sides) == 1 else self.subdomains.transmissions
        return () if self.face.label < 0 else parts[self.face.label].programs

    @cached_property
    def has_resistance(self) -> bool:
        is_transmission = len(self.sides) == 2 and self.face.label >= 0
        return is_transmission and not self.subdomains.transmissions[self.face.label].resistance.is_zero

    @cached_property
    def is_free(self) -> bool:
        """Whether it adds nothing to the system."""
        return not has_penalty(self.subdomains, self.face) and all(program.is_zero for program in self.programs)

    @cached_property
    def has_varying_data(self) -> bool:
        programs = (*self.programs, self.condition.projector) if len(self.sides) == 1 else self.programs
        return any(program.constant is None for program in programs)

    @cached_property
    def is_uniform(self) -> bool:
        """Whether nothing varies along it, and only a diffusion crosses it."""
        if self.has_varying_data or not all(side.law.is_diffusive and not side.span.corners for side in self.sides):
            return False
        if self.subdomains.is_mixed or len(self.sides) == 2:
            return not self.subdomains.is_mixed and all(program.is_zero for program in self.programs)
        return self.condition.conductor is None and self.condition.load.gradient.is_zero

    @property
    def condition(self) -> Condition:
        """Of a face with one side."""
        return self.subdomains.conditions[self.face.label]

    def seen_by(self, side: int, points: Points) -> Points:
        """Its points, where that side has them."""
        return replace(points, base=points.base + self.face.shift) if side and self.face.shift is not None else points

    @cached_property
    def facet_width(self) -> float:
        """The mean, on a held wall whose straight facets stand for a curve; otherwise 0."""
        face, mesh = self.face, self.subdomains.mesh
        if (
            not face.is_wall
            or self.has_varying_data
            or not has_penalty(self.subdomains, face)
            or mesh.geometry_map is not None
        ):
            return 0.0
        if face.label not in self.sides[0].faceted_labels:
            return 0.0
        whole = mesh.points[mesh.facets[face.facets.numbers]]
        widths = measures(whole) * (1 if mesh.dimension == 2 else 2 / edge_lengths(whole).max(axis=1))
        return float(face.areas @ widths / face.areas.sum())

    @cached_property
    def _may_be_rough(self) -> bool:
        return any(program.may_be_rough for program in self.programs)

    @cached_property
    def probes(self) -> Points | None:
        face = self.face
        return probe_points(face.pieces, face.sides[0].frame, self.programs, 0.0) if self._may_be_rough else None

    @cached_property
    def rule(self) -> moments.FaceRule:
        if self.is_by_moments:
            return self.moment_rule()
        return moments.FaceRule.of(self.inner_rule(0 if self._is_polynomial else 1))

    def moment_rule(self) -> moments.FaceRule:
        return moments.face_rule(self.face, self._degree)

    @cached_property
    def is_by_moments(self) -> bool:
        if self.subdomains.mesh.dimension == 2:
            return self.is_uniform and self.face.is_flat
        has_digits = not self.sides[0].wants_digits or all(side.is_by_moments for side in self.sides)
        return has_digits and (self.is_uniform or self._is_polynomial)

    @property
    def is_batched(self) -> bool:
        return self.is_uniform and self.is_by_moments

    @property
    def _is_polynomial(self) -> bool:
        """Whether all that it integrates is."""
        is_plain = all(side.law.has_constant_flux and not side.law.has_flow for side in self.sides)
        if self.subdomains.is_mixed:  # upwinding, and the penalty of a field with no diffusion, need true normals
            roles = self.subdomains.roles
            is_plain = all(side.law.form is not None and not side.law.has_convection for side in self.sides)
            is_plain = is_plain and not (roles.has_flux & ~roles.is_diffused).any()
        return is_plain and not (self.has_varying_data or self.has_resistance)

    def inner_rule(self, richness: int) -> Points:
        corners = list(dict.fromkeys(corner for side in self.sides for corner in side.span.corners))
        if self.face.shift is not None:
            moved = [replace(each, ends=each.ends - self.face.shift) for each in self.sides[1].span.corners]
            corners = [*self.sides[0].span.corners, *moved]
        pieces, degree = self.face.pieces, self._degree + richness * EXTRA_DEGREES
        # The search passes a peak that its boxes resolve, and on a line those are far finer than one rule.
        while richness > 1 and self._may_be_rough and self.subdomains.mesh.dimension == 2 and len(pieces) <= degree / 3:
            pieces = pieces.halved(np.ones(len(pieces), bool))
        return interior.resolving_points(pieces, self.face.sides, degree, self.probes, corners, richness > 1)

    @cached_property
    def check_rule(self) -> Points:
        """Richer, at other points, and on the face."""
        return self.inner_rule(2)

    @cached_property
    def validation_points(self) -> Points:
        """On the face, with weights that give the norms of residuals."""
        if self.has_varying_data or any(side.span.corners for side in self.sides):
            return self.check_rule
        count, is_plane = max(side.degree for side in self.sides) + 1, self.subdomains.mesh.dimension == 2
        most = (8 if is_plane else 3 * count) * count
        if not (self.is_free or self.is_uniform or self.is_by_moments) and len(self.rule.points) <= most:
            return self.rule.points
        boxes, is_rich = [side.patch.box for side in self.sides], is_plane and not self.is_free
        return interior.sampled(self.face.pieces, boxes, count, most, bool(self.facet_width), is_rich)

    @property
    def _degree(self) -> int:
        return 2 * max(side.span.modes.series_degree for side in self.sides)


def has_penalty(subdomains: Subdomains, face: CutFace) -> bool:
    return len(face.sides) == 2 or (condition := subdomains.conditions[face.label]).is_held or condition.is_periodic


class Space:
    """Coefficients are ordered by patch, then by function, then by component."""

    def __init__(self, subdomains: Subdomains, patches: Sequence[PatchSpace], faces: Sequence[FaceSpace]) -> None:
        self.subdomains, self.patches, self.faces = subdomains, patches, faces
        self.index = {part.patch: k for k, part in enumerate(patches)}
        self.starts = np.cumsum([0, *(part.span.size for part in patches)])

    @cached_property
    def size(self) -> int:
        """The number of unknowns in its system."""
        return sum(part.unknowns for part in self.patches)

    @property
    def is_large(self) -> bool:
        """So that memory counts for more than time, and what can be made again is not kept."""
        return self.starts[-1] * self.subdomains.components > LARGE

    def frozen(self) -> Space:
        """The same functions and rules, for Picard's iteration."""
        return self._with_flux(frozen)

    def stiffened(self, factor: float) -> Space:
        """Likewise, with the flux of each field that diffuses that many times as large."""
        roles = self.subdomains.roles
        factors = np.where(roles.is_diffused, factor, 1.0)[roles.owners]
        return self if factor == 1 else self._with_flux(lambda flux: flux.mapped(partial(scaled_rows, factors)))

    def _with_flux(self, changed: Callable[[Operator], Operator]) -> Space:
        materials = {part.material for part in self.patches}
        laws = {each: SubdomainLaw.of(replace(each, flux=changed(each.flux)), True) for each in materials}
        patches = {part: copy(part) for part in self.patches}
        for part, twin in patches.items():
            twin.law = laws[part.material]
        faces = [copy(face) for face in self.faces]
        for face in faces:
            face.sides = tuple(patches[side] for side in face.sides)
        return Space(self.subdomains, list(patches.values()), faces)

    def rows(self, patch: CutPatch) -> slice:
        """Its functions, in an array (functions, c, ...) of coefficients."""
        k = self.index[patch]
        return slice(self.starts[k], self.starts[k + 1])

    def norm(self, x: Floats) -> float:
        """In L², of coefficients (functions, c), without the auxiliary fields."""
        x = x[:, : prod(shape_of(self.subdomains.fields))]
        scale = float(np.abs(x).max()) or 1.0  # so that tiny data do not underflow
        return scale * float(np.sqrt(self.masses @ ((x / scale) ** 2).sum(axis=1)))

    @cached_property
    def volumes(self) -> Floats:
        return np.array([part.basis.volume for part in self.patches])

    @cached_property
    def masses(self) -> Floats:
        """The squared norm of each function."""
        return np.repeat(self.volumes, np.diff(self.starts))

    @cached_property
    def one(self) -> Floats:
        """The coefficients (functions,) of the constant 1."""
        one = np.zeros(self.starts[-1])
        one[self.starts[:-1]] = [1 / part.basis.constant for part in self.patches]
        return one

    @cached_property
    def is_lower(self) -> Floats:
        """Which functions lack the top degree."""
        return np.concatenate([np.arange(part.basis.size) < part.basis.lower for part in self.patches])


class SpaceBuilder:
    def __init__(self, subdomains: Subdomains, options: SpaceOptions, tolerance: float) -> None:
        self._subdomains, self._options, self._wants_digits = subdomains, options, tolerance < MOMENT_TOLERANCE
        self._laws = [SubdomainLaw.of(material, subdomains.is_nonlinear) for material in subdomains.materials]
        self._corners = StrongCorners(subdomains, tolerance, options.corners and all(subdomains.roles.is_diffused))
        images = [k for k, condition in enumerate(subdomains.conditions) if condition.is_image]
        self.paired = PeriodicFaces(subdomains.periods, images)
        self._patches: dict[tuple[CutPatch, int], PatchSpace] = {}
        self._faces: dict[tuple[object, ...], FaceSpace] = {}

    def __call__(self, degrees: Mapping[CutPatch, int], faces: Sequence[CutFace]) -> Space:
        self._patches = {key: self._patches.get(key) or self._new(*key) for key in degrees.items()}
        by_patch = {patch: part for (patch, _), part in self._patches.items()}
        beside = [(face, tuple(by_patch[side] for side in face.sides)) for face in self.paired(faces)]
        self._faces = {key: self._faces.get(key) or FaceSpace(*key) for key in beside}
        return Space(self._subdomains, list(self._patches.values()), list(self._faces.values()))

    def restate(self, subdomains: Subdomains) -> list[PatchSpace]:
        """Take another load case. Returns the patches whose data have changed; such faces are made anew."""
        before, laws, self._subdomains = self._subdomains, self._laws, subdomains
        self._laws = [
            law if law.material == material else SubdomainLaw.of(material, False)
            for law, material in zip(laws, subdomains.materials, strict=True)
        ]
        for key, face in list(self._faces.items()):
            parts = [each.conditions if len(face.sides) == 1 else each.transmissions for each in (before, subdomains)]
            is_kept = face.face.label < 0 or parts[0][face.face.label].programs == parts[1][face.face.label].programs
            if not is_kept or any(s.material.flux != subdomains.materials[s.patch.subdomain].flux for s in face.sides):
                del self._faces[key]
        changed = [part for part in self._patches.values() if part.law is not self._laws[part.patch.subdomain]]
        for part in self._patches.values():
            part.subdomains, part.law = subdomains, self._laws[part.patch.subdomain]
        for part, name in product(changed, ("probes", "check_rule", "source_loads")):
            vars(part).pop(name, None)
        return changed

    def _new(self, patch: CutPatch, degree: int) -> PatchSpace:
        modes = modes_of(self._options, patch.mesh.dimension, degree)
        span = Span(patch, modes, *self._corners.around(patch))
        return PatchSpace(self._subdomains, self._laws[patch.subdomain], span, self._wants_digits)
