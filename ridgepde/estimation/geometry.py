"""What the gaps between a mesh and its true shape do to a solution, and whether facets spoil a stress.

Moving a wall by δ changes the energy by the integral of δ times the energy's density there (Hadamard's formula). That
share of the energy, or if larger those of the volume and of a tag's area, stands for the relative error everywhere.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.allowances import CANCELLING, relative_tolerance
from ridgepde.estimation.assessment import Assessment, Target
from ridgepde.estimation.singularities import smoothing_advice
from ridgepde.mesh.build.building import visible_facets
from ridgepde.mesh.build.triangulation import place
from ridgepde.mesh.domain import Domain
from ridgepde.mesh.simplices import measures
from ridgepde.mesh.walls.bulges import longest_edges
from ridgepde.mesh.walls.sheets import Ridges
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule
from ridgepde.solution.pieces import Piece, Piecewise
from ridgepde.solution.readings import Reading, rough_points
from ridgepde.symbolic.quantity import Quantity

# A ripple in a free wall raises the stress by twice its slope, to first order.
RIPPLE = 2.0
# Gaps that could not take this share of a tolerance, whatever the solution, are not weighed by it.
SLIGHT = 0.02
# Facets stand for a curved wall if they turn by between these, in radians.
FACETING = 0.01, 0.85


class ShapeErrors:
    """Of the solutions on one domain."""

    def __init__(self, domain: Domain, tolerance: float) -> None:
        mesh, gaps = domain.mesh, domain.gaps
        self._domain, self._tolerance = domain, tolerance
        self._facets = np.empty(0, int) if gaps is None else np.flatnonzero(gaps.distances)
        if gaps is not None and len(self._facets):
            vertices = mesh.points[mesh.facets[self._facets]]
            self._distances, self._slopes = gaps.distances[self._facets], gaps.slopes[self._facets]
            self._centres, self._sizes, self._areas = vertices.mean(axis=1), longest_edges(vertices), measures(vertices)

    def added_to(self, assessment: Assessment, field: Piecewise) -> Assessment:
        """With wider bars, and less room for refinement's own errors."""
        if not len(self._facets):
            return assessment
        needed = min([self._tolerance, *(relative_tolerance(each, self._tolerance) for each in assessment.readings)])
        share = max(self._of_measures, self._thinness if self._thinness < SLIGHT * needed else self._of_energy(field))
        readings, targets, is_short = dict(assessment.readings), [], False
        for number, target in enumerate(assessment.targets):
            error = share * target.allowed / self._tolerance if number == 0 else 0.0
            if (quantity := target.quantity) is not None:
                error, bar = self._of_quantity(quantity, readings[quantity], target, share)
                readings[quantity] = replace(readings[quantity], bar=(readings[quantity].bar or 0.0) + bar)
            # Where the shape takes nearly all of the allowance or more, refinement ends well below it.
            targets.append(replace(target, allowed=max(target.allowed - error, error / 4)))
            is_short |= error > 0 and targets[-1].allowed > target.allowed - error < target.error
        reason = self.reason if is_short else None
        return replace(
            assessment, estimate=assessment.estimate + share, readings=readings, targets=targets, shape_limit=reason
        )

    @property
    def reason(self) -> str:
        assert self._domain.gaps is not None
        worst = self._distances.argmax()
        return (
            f"the cells follow the true shape only to within {self._distances[worst]:.1e}, at "
            f"{place(self._centres[worst])}. {self._domain.gaps.remedy}"
        )

    def _of_quantity(self, quantity: Quantity, reading: Reading, target: Target, share: float) -> tuple[float, float]:
        """The error that counts against its allowance, and what its bar gains: more, if it cancels."""
        size, value = (
            target.allowed / relative_tolerance(quantity, self._tolerance),
            np.linalg.norm(np.asarray(reading.value)),
        )
        if quantity.uses_gradient:
            size = min(size, max(float(value), reading.magnitude))  # where rounding has widened the allowance
        if quantity.is_pointwise:
            point = reading.point if quantity.point is None else quantity.point
            # A ripple dies away within its own length.
            nearness = np.exp(-np.pi * np.maximum(np.linalg.norm(self._centres - point, axis=1) / self._sizes - 1, 0))
            if quantity.uses_gradient:
                share += RIPPLE * (nearness * self._slopes).max()
                return share * size, share * max(size, reading.magnitude)
            share += (nearness * self._distances / self._sizes).max()
        is_cancelling = not quantity.is_pointwise and value < CANCELLING * reading.magnitude
        return share * size, share * (reading.magnitude if is_cancelling else size)

    @cached_property
    def _of_measures(self) -> float:
        """The shares of the volume and of a tag's area, which sources and loads follow."""
        mesh, swept = self._domain.mesh, np.zeros((2, len(self._domain.mesh.facets)))
        # A facet turns by half a radian at most, and a wall's area changes with its curvature.
        swept[:, self._facets] = self._distances * self._areas, self._distances * self._areas / self._sizes
        areas = [
            swept[1, each.members].sum() / measures(mesh.points[mesh.facets[each.members]]).sum()
            for each in self._domain.boundaries
        ]
        return float(swept[0].sum() / measures(mesh.points[mesh.cells]).sum() + max(areas, default=0.0))

    @cached_property
    def _thinness(self) -> float:
        """The energy's share if all of it lay in the one cell where that would do most harm."""
        mesh = self._domain.mesh
        cells = mesh.facet_cells[self._facets]
        volumes = measures(mesh.points[mesh.cells[np.where(cells < 0, cells[:, :1], cells).ravel()]])
        return float((self._distances * self._areas / volumes.reshape(-1, 2).min(axis=1)).max())

    def _of_energy(self, field: Piecewise) -> float:
        assert self._domain.gaps is not None
        distances, rule = np.r_[self._domain.gaps.distances, 0], simplex_rule(self._domain.dimension - 1, 1)
        moved = total = 0.0
        for piece in field.pieces:
            total += _energies(piece, rough_points(piece.interior)).sum()
            if len(facets := piece.facets[distances[piece.facets.numbers] > 0]):
                moved += distances[facets.numbers] @ _energies(
                    piece, Simplices.of_facets(piece.mesh, facets).place(*rule)
                )
        return moved / (total or 1)


def _energies(piece: Piece, points: Points) -> Floats:
    """|F·∇u| times the weights."""
    state = piece.function.jet(points, 1)
    densities = np.einsum("nci,nci->n", piece.outputs["flux"](points.x, points.normals, state), state[1])
    return points.weights * np.abs(np.nan_to_num(densities, posinf=0, neginf=0))


def facet_warnings(domain: Domain, readings: Mapping[Quantity, Reading]) -> list[str]:
    """For finite derivatives that are read beside the facets of a wall that seems to be curved."""
    points = {
        quantity.name: np.asarray(reading.point if quantity.point is None else quantity.point)
        for quantity, reading in readings.items()
        if quantity.is_pointwise and quantity.uses_gradient and reading.value is not None
    }
    if not points or domain.gaps is not None:
        return []
    mesh = domain.mesh
    is_straight = mesh.map_rows[mesh.facet_cells[:, 0]] < 0
    walls = mesh.facets[visible_facets(mesh, domain.regions, domain.boundaries) & is_straight]
    ridges = Ridges.of(mesh.points, walls)
    kinks = ridges[(ridges.turns > FACETING[0]) & (ridges.turns < FACETING[1])]
    # One kink is a shallow edge. On a curved wall they follow one another.
    is_linked = np.isin(kinks.apexes, kinks.vertices).all(axis=1)
    kinks = kinks[is_linked]
    vertices = mesh.points[walls[kinks.pairs.ravel()]]
    centres, sizes = vertices.mean(axis=1), longest_edges(vertices)
    warnings = []
    for name, point in points.items():
        if len(near := np.flatnonzero(np.linalg.norm(centres - point, axis=1) < 1.5 * sizes)):
            turn = kinks.turns[near // 2].max()
            warnings.append(
                f"The reported {name!r} lies beside a faceted wall, with kinks of {np.degrees(turn):.2g}°, and is "
                f"that of the facets. {smoothing_advice(turn)}."
            )
    return warnings
