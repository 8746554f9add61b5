"""A variational solution, as the estimate sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.galerkin.adjoints import NORMS, RANDOM, Adjoints
from ridgepde.estimation.galerkin.functionals import Functional, Lineariser
from ridgepde.estimation.galerkin.indicators import Indicators
from ridgepde.estimation.galerkin.pointwise import blame, local_errors
from ridgepde.estimation.galerkin.resonance import resonance_of
from ridgepde.estimation.galerkin.validation import Validator
from ridgepde.estimation.weighted import WeightedQuantity, WeightedResiduals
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
        adjoints = Adjoints.of(system, x, x - np.outer(space.one, level), functionals)
        residuals = self._validator(system, adjoints.solutions, adjoints.lower, adjoints.face_data)
        indicators = Indicators.of(adjoints, residuals)
        column = NORMS.start + int(indicators.products[:, NORMS].sum(axis=0).argmax())
        roots = np.concatenate([block.roots for block in system.volumes]).reshape(*x.shape, 1)
        columns = [[column], *adjoints.columns.values(), [RANDOM]]
        self.spectra = Spectra(indicators, columns, adjoints.solutions * roots, adjoints.changes * roots)

        noises = np.array([part.basis.noise(x[space.rows(part.patch)]) for part in space.patches])
        quantities = [
            WeightedQuantity(
                MARGIN * indicators.products[:, own],
                float(np.linalg.norm(adjoints.roundings[own])),
                local_errors(adjoints, indicators, functional),
            )
            for functional, own in adjoints.columns.items()
        ]
        return WeightedResiduals(
            indicators.products[:, column],
            MARGIN**2 * residuals.nearby[:, 0] + noises * space.volumes,
            float(adjoints.roundings[NORMS].max()),
            quantities,
            partial(blame, system, indicators),
            resonance_of(adjoints, indicators) if system.may_resonate else None,
        )

    def close(self) -> None:
        self._system.close()
        del self._system  # whose blocks are as large as its factor
