"""What one side contributes to the equations on a face. Only the rank that owns the patch can compute it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ridgepde.arrays import Floats, Mask
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.law.operator_coefficients import OperatorCoefficients
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.patch import Face
from ridgepde.quadrature.points import Points
from ridgepde.spaces.condensation import Basis, Given
from ridgepde.spaces.local import stacked

BOUNDARY, INTERFACES = ("boundary",), ("interfaces",)


@dataclass(frozen=True, eq=False)
class Trace:
    """Affine rows (c, n, k + m) at a face's points, with the data of its m copies folded into their constants.

    On a one-sided face `value` is P(u − g), and `flux` is (I − P)(F·n − load).
    On a two-sided one they are u and F·n; the first side's value has the jump added, and the second side's flux
    has the flux jump taken off, so that the two sides agree where there is no resistance.
    """

    value: Floats | None
    flux: Floats | None
    stiffness: Floats  # (n,)
    exchange: Floats  # (n,): the size of the load's dependence on u, or on a two-sided face the resistance

    def __getitem__(self, which: slice | Mask) -> Trace:
        value, flux = (None if rows is None else rows[:, which] for rows in (self.value, self.flux))
        return Trace(value, flux, self.stiffness[which], self.exchange[which])


def trace(subdomains: Subdomains, face: Face, patch_law: PatchLaw, basis: Basis | Given, points: Points) -> Trace:
    """At points on each of the basis's copies in turn. Rows that a condition does not constrain are left out."""
    law_values, count = patch_law.at(points), subdomains.components
    value: OperatorCoefficients | None = OperatorCoefficients.identity(len(points), count)
    assert value is not None
    flux: OperatorCoefficients | None = None
    exchange = np.zeros(len(points))
    if len(face.sides) == 1:
        condition = subdomains.conditions[face.label]
        value = replace(value, constant=-law_values(condition.value, BOUNDARY)) if condition.is_held else None
        if not condition.is_given:
            load = law_values.operator(condition.load, BOUNDARY)
            flux = law_values.conormal - load
            if value is not None:
                projector = law_values(condition.projector, BOUNDARY)
                value, flux = value.projected(projector), flux.projected(np.eye(count) - projector)
            if load.value is not None:
                exchange = np.abs(load.value).max(axis=(1, 2))
    else:
        flux = law_values.conormal
        if face.label >= 0:
            transmission = subdomains.transmissions[face.label]
            exchange = law_values(transmission.resistance, INTERFACES)
            if patch_law.patch is face.sides[0]:
                value = replace(value, constant=law_values(transmission.jump, INTERFACES))
            else:
                flux = replace(flux, constant=flux.constant - law_values(transmission.flux_jump, INTERFACES))
    if value is None or flux is None:
        rows = [None if operator is None else basis.rows(points, operator) for operator in (value, flux)]
    else:
        both = basis.rows(points, stacked(value, flux))
        rows = [both[:count], both[count:]]
    stiffness = patch_law.stiffness(law_values)
    if len(face.sides) == 1 and not patch_law.material.source.gradient.is_zero:
        # Where the flow leaves, a layer that is not resolved yet must not pull on the solution upstream.
        stiffness = np.where(law_values.normal_velocity.min(axis=0) > 0, law_values.diffusion, stiffness)
    first = slice(len(points) // basis.copies)
    return Trace(rows[0], rows[1], stiffness[first], exchange[first])
