"""The sizes that a thermal strain gives to a solution and its quantities.

A body that expands freely has no stress, and one that is held all round does not move. An error cannot be relative
to that zero, so it is relative to the terms that cancel in it.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ridgepde.estimation.perturbation import by_state, lengths, over_quantity, points_in
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.patch import groups_of
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.readings import CANCELLING, GRADIENT_ROUNDING, Reading
from ridgepde.solution.selection import parts_of
from ridgepde.symbolic.quantity import Quantity

# A displacement below this share of the free expansion is none. That of a hot spot is seldom below a thousandth.
AT_REST = 1e-6


class Prestress:
    def __init__(self, subdomains: Subdomains) -> None:
        self._subdomains = subdomains

    @property
    def strain(self) -> float:
        """The mean size of the strain that would relieve it."""
        return self._means[0]

    def size(self, size: float, volume: float) -> float:
        """Of a solution whose own, in L², is this."""
        free = self.strain * self._subdomains.mesh.size * np.sqrt(volume)
        return CANCELLING * free if size < AT_REST * free else size

    def magnified(self, field: Piecewise, quantity: Quantity, reading: Reading) -> Reading:
        """With no less than the magnitude that this strain would give the quantity."""
        if not self.strain or reading.value is None or not quantity.uses_gradient:
            return reading
        if quantity.kind == "flux":
            parts = parts_of(field, quantity.tag)
            gross = self._means[1] * sum(part.share * part.simplices.sizes.sum() for part in parts)
        else:
            gross = over_quantity(field, quantity, reading, partial(by_state, steps=(0.0, self.strain)))
        rounding = max(reading.rounding, 10 * GRADIENT_ROUNDING * gross * quantity.is_pointwise)
        return replace(reading, magnitude=max(reading.magnitude, float(gross)), rounding=float(rounding))

    @cached_property
    def _means(self) -> tuple[float, float]:
        """Of that strain, and of the stress at rest."""
        subdomains, sums = self._subdomains, np.zeros(3)
        fluxes = [material.flux for material in subdomains.materials]
        if not subdomains.may_bend or all(flux.constant.is_zero for flux in fluxes):
            return 0.0, 0.0
        count, dimension = subdomains.components, subdomains.mesh.dimension
        for number, cells in groups_of(subdomains.cell_subdomains):
            points = points_in(subdomains.mesh, cells)
            rest = [np.zeros((len(points), count)), np.zeros((len(points), count, dimension))]
            stress, stiffness = (
                lengths(program(points.x, None, rest, lambda _, x, __: np.zeros(len(x))))
                for program in (fluxes[number].constant, fluxes[number].gradient)
            )
            sums += points.weights @ np.c_[np.ones(len(points)), stress / (stiffness + 1e-300), stress]
        return float(sums[1] / sums[0]), float(sums[2] / sums[0])
