"""A variational solution, as the estimate sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.galerkin.adjoints import RANDOM, Adjoints
from ridgepde.estimation.galerkin.fields import FieldNorm
from ridgepde.estimation.galerkin.functionals import Functional, Lineariser
from ridgepde.estimation.galerkin.indicators import Indicators, importance
from ridgepde.estimation.galerkin.pointwise import blame, local_errors
from ridgepde.estimation.galerkin.resonance import resonance_of
from ridgepde.estimation.galerkin.validation import Validator
from ridgepde.estimation.weighted import WeightedField, WeightedQuantity, WeightedResiduals
from ridgepde.formulations.galerkin.system import System
from ridgepde.solution.pieces import Piecewise
from ridgepde.symbolic.quantity import Quantity

# The springs of the residuals are a model, whose sums have fallen short of true errors by up to a seventh.
MARGIN = 1.2


@dataclass(frozen=True, eq=False)
class Spectra:
    """What refinement needs to know of the solution and its adjoints."""

    indicators: Indicators
    columns: Sequence[Sequence[int]]  # of the adjoints of each target
    # Arrays (functions, c, columns), in units of energy.
    solutions: Floats
    changes: Floats


class GalerkinSolution:
    spectra: Spectra  # once its residuals have been weighted

    def __init__(self, system: System, x: Floats, field: Piecewise, newton_gap: float, validator: Validator) -> None:
        self.space, self.x, self.field, self.newton_gap = system.space, x, field, newton_gap
        self._system, self._validator = system, validator
        self.coefficients, self.volume = system.space.size, float(system.space.volumes.sum())
        self.mean = (self.space.masses * self.space.one) @ x / self.volume
        self.solver: Mapping[str, Any] = system.report

    def distances(self, level: Floats) -> Floats:
        return np.array([self.space.norm(each[:, None]) for each in (self.x - np.outer(self.space.one, level)).T])

    def linearised(self, quantity: Quantity, accuracy: float) -> Functional:
        return Lineariser(self._system, self.x, self.field, accuracy)(quantity)

    def weighted_residuals(self, level: Floats, functionals: Sequence[Functional]) -> WeightedResiduals:
        system, space, x = self._system, self.space, self.x
        variation, subdomains = x - np.outer(space.one, level), space.subdomains
        held = [k for k, each in enumerate(subdomains.fields) if subdomains.is_mixed and not each.is_auxiliary]
        norms = [FieldNorm(system, k, self._validator.edges) for k in held]
        adjoints = Adjoints.of(system, x, variation, functionals, norms)
        residuals = self._validator(system, adjoints.solutions, adjoints.lower, adjoints.face_data)
        indicators = Indicators.of(adjoints, residuals, self._validator.hidden(space))
        worst = [[own.start + int(indicators.products[:, own].sum(axis=0).argmax())] for own in adjoints.norms]
        columns, roots = [worst[0], *adjoints.columns.values(), *worst[1:], [RANDOM]], self._roots(indicators)
        self.spectra = Spectra(indicators, columns, adjoints.solutions * roots, adjoints.changes * roots)

        def errors(place: int, number: int) -> tuple[Floats, Floats, float]:
            own = x[:, subdomains.roles.fields[number].rows]
            noises = np.array([part.basis.noise(own[space.rows(part.patch)]) for part in space.patches])
            nearby = MARGIN**2 * residuals.nearby[:, 2 * number] + noises * space.volumes
            nearby *= norms[place].weights if norms else 1
            return (
                indicators.products[:, worst[place][0]],
                nearby,
                float(adjoints.roundings[adjoints.norms[place]].max()),
            )

        fields = [
            WeightedField(*errors(place, norm.number), norm.rows, norm(x), norm(variation), norm.least(x))
            for place, norm in enumerate(norms)
        ]
        quantities = [
            WeightedQuantity(
                MARGIN * indicators.products[:, own],
                float(np.linalg.norm(adjoints.roundings[own])),
                local_errors(adjoints, indicators, functional),
                float(np.linalg.norm(np.tensordot(adjoints.changes[..., 0], adjoints.loads[..., own], 2))),
            )
            for functional, own in adjoints.columns.items()
        ]
        return WeightedResiduals(
            *errors(0, 0),
            quantities,
            partial(blame, system, indicators),
            resonance_of(adjoints, indicators) if system.may_resonate else None,
            fields,
        )

    def _roots(self, indicators: Indicators) -> Floats:
        """(functions, c, columns): the size in energy of each function, with families weighed by what they matter."""
        roots = np.concatenate([block.roots for block in self._system.volumes]).reshape(*self.x.shape, 1)
        roles, errors = self.space.subdomains.roles, indicators.family_errors
        if not roles.families.any():
            return roots
        assert errors is not None and indicators.family_products is not None
        factors = np.sqrt(importance(indicators.family_products))[..., None] * indicators.errors[:, None]
        factors /= np.maximum(errors, 1e-100 * indicators.errors[:, None] + 1e-300)
        return roots * factors[:, roles.families[roles.owners]].repeat(np.diff(self.space.starts), axis=0)

    def close(self) -> None:
        self._system.close()
        del self._system  # whose blocks are as large as its factor
