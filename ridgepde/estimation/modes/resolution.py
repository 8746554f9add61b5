"""Whether the patches could hold every mode up to an eigenvalue, wherever it may lie.

A residual says nothing of a mode that the space has not found. Such a mode is made of waves no shorter than its
eigenvalue allows, and its discrete eigenvalue is too high by the share of their energy that the degree leaves out.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import spherical_jn

from ridgepde.arrays import Floats
from ridgepde.errors import InputError
from ridgepde.formulations.galerkin.coefficients import values
from ridgepde.formulations.galerkin.faces import BOUNDARY
from ridgepde.formulations.galerkin.space import PatchSpace, Space
from ridgepde.law.free_parts import shown
from ridgepde.patches.patch import CutPatch
from ridgepde.quadrature.points import Points
from ridgepde.solution.readings import rough_points

# A well that is narrower than this phase of its own waves holds no mode to itself.
LEAST_PHASE = 0.3
# A bending wave's k² is this times that of shear's k over the thickness: √(12μ/E), at a Poisson's ratio of 0.3.
BENDING = 2.15
# The terms of Rayleigh's expansion that are summed beyond the degree.
TAIL = 12
# Coefficients that differ from their mirror images by this share are not symmetric.
ASYMMETRY = 1e-9


@dataclass(frozen=True, eq=False)
class Medium:
    """A patch as waves see it, at q points. The squared phase along an axis is (λ − level) times its span."""

    levels: Floats  # (q,): the reaction over the capacity, less what a negative spring on a wall takes
    spans: Floats  # (q, d): the capacity times the squared half edge, over the least diffusion along it
    weights: Floats  # (q,), which sum to 1
    slowness: float  # the mean capacity over the least diffusion
    slenderness: Floats  # (d,): each half edge over the body's thickness there; 0 unless it may bend

    @classmethod
    def of(cls, part: PatchSpace, thickness: float) -> Medium:
        material, edges = part.material, part.patch.box.edges
        assert material.capacity is not None
        if part.law.form is not None and material.capacity.constant is not None:
            points = Points.at(part.patch.box.centre[None])
        else:
            points = Points.joined([each for each in (part.inner_rule(0), part.probes) if each is not None])
        factors, capacity = part.form(points, None).factors, values(material.capacity, part.law_values(points, None))
        mirrored = factors.transpose(0, 4, 3, 2, 1)
        for rows, columns in product((slice(1), slice(1, None)), repeat=2):  # whose units differ
            _check_symmetric(factors[:, rows, :, :, columns], mirrored[:, rows, :, :, columns])
        extremes = np.linalg.eigvalsh(capacity)[:, [0, -1]]
        if (extremes <= 0).any():
            place = shown(points.x[extremes[:, 0].argmin()])
            raise InputError(f"the capacity or density must be positive, and is not at {place}", ("equation",))
        compliances = np.linalg.inv(np.einsum("qaccb->qcab", factors[:, 1:, :, :, 1:]))
        reactions = np.linalg.eigvalsh(factors[:, 0, :, :, 0])[:, 0] - _surface_growth(part)
        levels = np.minimum(*(reactions[:, None] / extremes).T)
        spans = extremes[:, 1:] * np.einsum("ia,qcab,ib->qci", edges, compliances, edges, optimize=True).max(axis=1)
        weights = np.abs(points.weights) / np.abs(points.weights).sum()
        levels, spans = np.broadcast_to(levels, len(points)), np.broadcast_to(spans, (len(points), len(edges)))
        lengths = np.linalg.norm(edges, axis=1)
        return cls(levels, spans, weights, float((weights @ spans / lengths**2).max()), lengths / thickness)

    @cached_property
    def level(self) -> float:
        return float(np.clip(self.weights @ self.levels, self.levels.min(), self.levels.max()))

    def parts(self, eigenvalue: float, degree: int) -> float:
        """The fewest patches of a degree that could follow its waves."""
        phases = np.sqrt(np.maximum(eigenvalue - self.levels, 0)[:, None] * self.spans)
        return float(self.weights @ np.maximum(phases / degree, 1).prod(axis=1))

    def waves(self, eigenvalue: float) -> Waves:
        """The shortest that have room."""
        growths = np.maximum(eigenvalue - self.levels, 0)
        squares = growths[:, None] * self.spans
        order = np.argsort(-squares.sum(axis=1))
        widths = np.cumsum(self.weights[order]) ** (1 / squares.shape[1])
        has_room = np.sqrt(squares[order].sum(axis=1)) * widths >= LEAST_PHASE
        first = order[has_room.argmax() if has_room.any() else -1]
        bending = BENDING * np.sqrt(squares[first]) * self.slenderness
        return Waves(
            float(growths[first]), np.sqrt(np.maximum(squares[first], bending)), (bending > squares[first]).any()
        )


@dataclass(frozen=True, eq=False)
class Waves:
    growth: float  # the part of the eigenvalue that they make
    phases: Floats  # (d,): from the middle of the box along each edge
    is_bending: bool  # their energy is in the second derivative

    def shift(self, degree: int) -> float:
        """By how much a patch of this degree overrates their eigenvalue, by Rayleigh's expansion of a plane wave."""
        phase, first = float(np.linalg.norm(self.phases)), degree - self.is_bending
        if phase > first + 1:
            return np.inf
        orders = np.arange(first, first + TAIL)
        share = float((2 * orders + 1) @ spherical_jn(orders, phase) ** 2)
        return self.growth * share / (1 - share)


class Media:
    """Of the patches of a space. A patch that is cut from another is as thick as that."""

    def __init__(self, first: Space) -> None:
        self._thicknesses = {part.patch: _thickness(part) for part in first.patches}
        self._known: dict[CutPatch, Medium] = {}

    def __call__(self, space: Space) -> list[Medium]:
        known, thicknesses = self._known, self._thicknesses
        self._known = {p.patch: known.get(p.patch) or Medium.of(p, thicknesses[p.patch]) for p in space.patches}
        return list(self._known.values())

    def inherit(self, parents: Mapping[CutPatch, CutPatch]) -> None:
        replaced = set(parents.values())
        kept = {patch: thickness for patch, thickness in self._thicknesses.items() if patch not in replaced}
        self._thicknesses = kept | {patch: self._thicknesses[parent] for patch, parent in parents.items()}


def _check_symmetric(factors: Floats, mirrored: Floats) -> None:
    """In the blocks of the system, rounding could not be told from this."""
    if np.abs(factors - mirrored).max() > ASYMMETRY * np.abs(factors).max():
        raise InputError(
            "modes need a symmetric operator, and this one is not: convection, or a matrix coefficient that is not "
            "symmetric, makes the eigenvalues complex in general. Remove that term",
            ("modes",),
        )


def _thickness(part: PatchSpace) -> float:
    """That of a plate with its volume, and with its free walls and interfaces as the two sides."""
    conditions = part.subdomains.conditions

    def is_free(sides: tuple[CutPatch, ...], label: int) -> bool:
        if len(sides) == 2:
            return sides[0].subdomain != sides[1].subdomain
        return not (conditions[label].is_held or conditions[label].is_periodic)

    area = sum(face.areas.sum() for face in part.patch.faces if is_free(face.sides, face.label))
    return 2 * part.patch.volume / area if area and part.subdomains.may_bend else np.inf


def _surface_growth(part: PatchSpace) -> float:
    """A wall whose load is βu holds waves along it, as a reaction of −β²/κ would, with κ across the wall."""
    most = 0.0
    for face in part.patch.faces:
        load = part.subdomains.conditions[face.label].load if len(face.sides) == 1 else None
        if load is not None and not (load.value.is_zero and load.gradient.is_zero):
            law_values = part.law_values(points := rough_points(face.pieces), None)
            springs, slopes = (values(each, law_values, BOUNDARY) for each in (load.value, load.gradient))
            _check_symmetric(springs, springs.swapaxes(1, 2))
            _check_symmetric(slopes, 0 * slopes)
            if (spring := float(np.linalg.eigvalsh(springs).max())) > 0:
                normals, diffusion = np.asarray(points.normals), part.form(points, None).factors[:, 1:, :, :, 1:]
                across = np.einsum("...a,...acdb,...b->...cd", normals, diffusion, normals)
                most = max(most, spring**2 / float(np.median(np.linalg.eigvalsh(across)[:, 0])))
    return most
