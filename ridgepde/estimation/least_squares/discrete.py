"""A solution of least squares, as the estimate sees it.

With the rows R and their residual r, the error of a quantity J is r·ψ, for the ψ that represents J among residuals.
Within the space that is ψ = R (RᵀR)⁻¹ J, which the system's own factor gives. Its size on each patch and face weighs
the residual there.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import hypot

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.least_squares.functionals import RowFunctional, linearised, linearised_values
from ridgepde.estimation.least_squares.oscillation import DataErrors, data_errors
from ridgepde.estimation.least_squares.resonance import ResonanceTest, unresolved_share
from ridgepde.estimation.weighted import LocalError, Resonance, WeightedQuantity, WeightedResiduals
from ridgepde.formulations.least_squares.approximation import Approximation
from ridgepde.formulations.least_squares.field import pieces_of
from ridgepde.law.conservation import ConservationLaw
from ridgepde.law.probes import ProbeCache
from ridgepde.solution.pieces import Piecewise
from ridgepde.symbolic.quantity import Quantity

# On random problems, errors reached about half of these times the products, and times the residuals' local effect.
FAR, NEAR, AT_POINT = 1.5, 6.0, 0.5
# The rounding of a row, relative to the unknowns.
ROW_NOISE = 3e-15


class LeastSquaresSolution:
    # Once its residuals have been weighted: for each patch, whether its data cause most of its error.
    is_oscillation: Floats

    def __init__(
        self,
        law: ConservationLaw,
        approximation: Approximation,
        newton_gap: float,
        probes: ProbeCache,
        resonance: ResonanceTest,
        quantities: Sequence[Quantity],
    ) -> None:
        self.approximation, self.newton_gap, self._law, self._resonance = approximation, newton_gap, law, resonance
        self._probes, self._quantities = probes, quantities
        self.solver, self.mean, self.distances = approximation.solver, approximation.mean, approximation.distances
        self.volume = sum(indicator.volume for indicator in approximation.indicators)
        self.coefficients = sum(each.space.components * each.space.functions.size for each in approximation.patch_laws)

    @cached_property
    def field(self) -> Piecewise:
        return pieces_of(self._law, self.approximation)

    def linearised(self, quantity: Quantity, accuracy: float) -> RowFunctional:
        if quantity in self._values:
            return self._values[quantity]
        return linearised(self._law, self.approximation.system, self.field, quantity, accuracy)

    @cached_property
    def _values(self) -> dict[Quantity, RowFunctional]:
        return linearised_values(self.approximation.system, self.field, self._quantities)

    def weighted_residuals(self, level: Floats, functionals: Sequence[RowFunctional]) -> WeightedResiduals:
        solved = self.approximation
        system, indicators, patch_laws = solved.system, solved.indicators, solved.patch_laws
        adjoints = self._adjoint[0]
        if functionals:
            adjoints = np.hstack([adjoints, system.solve(np.hstack([functional.loads for functional in functionals]))])
        products, weights, responses = system.products(solved.x, adjoints, solved.blames)

        degrees, widths, stiffnesses = np.transpose(
            [(each.space.degree, each.patch.frame.width, each.diffusion + each.transport) for each in patch_laws]
        )
        volumes, squares, on_faces = np.transpose(
            [(each.volume, each.residual, each.missed_load) for each in indicators]
        )
        missed_whole, missed, misweighed, rough = self._data_errors.T
        missed = missed + on_faces
        dimension = self._law.domain.dimension
        lengths = volumes ** (1 / dimension)
        rough = min(solved.norm, hypot(*solved.distances(level))) * (
            rough + [unresolved_share(each) for each in patch_laws]
        )
        # These are errors in L², so they stand for residuals of any sort: a flux or a wave that the space cannot
        # follow, and what a narrow load does within its patch.
        rough += missed * widths * lengths ** (1 - dimension / 2)
        oscillation = np.outer(rough, np.linalg.norm(weights, axis=0) / (np.linalg.norm(weights[:, 0]) or 1))
        # A net load that the fit has wrong spreads over the domain. Richer points show only a part of it.
        responses *= 2 * FAR * stiffnesses[:, None]
        oscillation += missed[:, None] * responses
        products, nearby = FAR * products + misweighed[:, None] * responses, (NEAR * lengths / degrees) ** 2 * squares
        self.is_oscillation = oscillation[:, 0] > np.hypot(products[:, 0], np.sqrt(nearby))
        products += oscillation
        roundings = ROW_NOISE * np.linalg.norm(system.patch_norms(solved.x)[:, None] * weights, axis=0)

        energies, quantities, start = np.sqrt(squares * stiffnesses), [], 1
        for functional in functionals:
            own = slice(start, start := start + functional.loads.shape[1])
            for k in functional.drains:
                products[k, own] += 2 * stiffnesses[k] * missed_whole[k]
            local = [
                LocalError(
                    each.patch, AT_POINT * energies[each.patch] * functional.gains.get(each.patch, 0), each.shortfall
                )
                for each in functional.spots
            ]
            rounding = float(np.linalg.norm(roundings[own]))
            rounding += solved.unsolved * float(np.linalg.norm(system.inner(solved.x, functional.loads)))
            quantities.append(WeightedQuantity(products[:, own], rounding, local))
        return WeightedResiduals(
            products[:, 0],
            nearby,
            float(roundings[0]) + (ROW_NOISE + solved.unsolved) * solved.norm,
            quantities,
            lambda patch: np.eye(1, len(patch_laws), patch)[0],
            self._adjoint[1],
        )

    @cached_property
    def _data_errors(self) -> Floats:
        """A row of `DataErrors` for each patch."""
        solved, system = self.approximation, self.approximation.system
        rows = np.zeros((len(system.interiors), len(DataErrors._fields)))
        with system.communicator.together():
            for row, k in zip(rows, system.interiors, strict=True):
                patch_law, function = solved.patch_laws[k], solved.own_functions[k]
                probes = self._probes.in_patch(patch_law.patch)
                row[:] = data_errors(solved.subdomains, patch_law, function, solved.indicators[k], probes)
        return system.of_all_patches(rows)

    @cached_property
    def _adjoint(self) -> tuple[Floats, Resonance | None]:
        """That (unknowns, 1) of the L² error, whose shape is taken from the response to residuals of random signs.

        A net load that the fit has wrong is among them, since it spreads where a rough residual does not.
        """
        solved, system = self.approximation, self.approximation.system
        net = self._data_errors[:, 1:3].sum(axis=1) * [each.diffusion + each.transport for each in solved.patch_laws]
        shape = system.solve(system.scrambled_loads(solved.x, net))[:, 0]
        load = system.mass_times(shape)
        load /= np.sqrt(abs(system.inner(load, shape))) or 1
        adjoint = system.solve(load[:, None])
        inverse = np.sqrt(system.inner(adjoint, adjoint)[0, 0]) / (np.sqrt(system.inner(load, load)) or 1)
        return adjoint, self._resonance(system.patch_laws, float(inverse))

    def close(self) -> None:
        self.approximation.system.close()
