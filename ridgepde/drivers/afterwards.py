"""Fluxes and integrals that are asked of a solution afterwards are held to the tolerance of a report."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from ridgepde.adaptivity.options import DEFAULT_MAX_UNKNOWNS, Options
from ridgepde.errors import AccuracyWarning, InputError
from ridgepde.estimation.allowances import allowance
from ridgepde.law.conservation import ConservationLaw
from ridgepde.law.storage import encoded
from ridgepde.parallel.communicator import alone
from ridgepde.solution import Solution, Step, storage
from ridgepde.solution.eigenmodes import Eigenmodes
from ridgepde.solution.evolution import Evolution, TimeStep
from ridgepde.solution.integrals import BATCH
from ridgepde.solution.readings import VALUE_ROUNDING, Reading, rough_points, steepness
from ridgepde.symbolic import graph
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity, with_outputs

# Two solves of one problem differ at points by less than this many times their estimates.
AGREEMENT = 30.0


@dataclass(frozen=True, eq=False)
class SolvedProblem:
    """What a solution came from. Without a law, it cannot be solved again."""

    law: ConservationLaw | None = None
    guess: Sequence[Program] | None = None
    options: Options = field(default_factory=Options)

    def vouched(self, solution: Solution, quantity: Quantity, own: Reading) -> Reading:
        """The solution's own reading where that is good enough, or else a better one; with a warning if none is."""
        if solution.tolerance is None or own.value is None:
            return own
        allowed = partial(allowance, quantity, level=np.zeros(1), rms=0.0, tolerance=solution.tolerance)
        quadrature = own.bar or 0.0
        bar, is_rough = quadrature + _bound(solution, quantity), quadrature > allowed(own)
        if bar > allowed(own) and solution.converged and not is_rough:
            if (better := self._reported(solution, quantity)) is not None and better.value is None:
                return better
            if better is not None:
                own, bar = _the_closer(own, better, allowed(own))
        if np.isinf(bar):  # the error in energy is about the root of that in L²
            bar = quadrature + float(np.sqrt(solution.error_estimate)) * own.magnitude
        if bar <= allowed(own):
            return own
        cause = "its integrand is rough" if is_rough else "to control its error, report it in the problem"
        return replace(own, bar=bar, warning=f"The {quantity.name} is good to about ±{bar:.1e} only; {cause}.")

    def __reduce__(self) -> tuple[Any, ...]:
        """A Python function among the data may not pickle."""
        return SolvedProblem, (self.law, self.guess, self.options) if encoded((self.law, self.guess), id) else ()

    def _reported(self, solution: Solution, quantity: Quantity) -> Reading | None:
        """From a solve that reports it. Each rank works alone, since one may ask without the others."""
        from ridgepde.drivers.stationary import solve_law  # which opening a file does not need

        if self.law is None:
            return None
        if quantity.programs:
            outputs = [dict(material.outputs) for material in self.law.materials]
            quantity = replace(quantity, programs=tuple(with_outputs(quantity.programs[0], each) for each in outputs))
        for known, reading in solution.readings.items():
            if _is_same(known, quantity) and known.tolerance is None:
                return reading
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AccuracyWarning)
            try:
                again = solve_law(self.law, self.options, guess=self.guess, quantities=[quantity], communicator=alone())
            except InputError:  # a Python function among the data has changed
                return None
        if quantity not in again.readings or not _agree(solution, again.showing(solution.piecewise.fields)):
            return None
        solution.readings[quantity] = again.readings[quantity]
        return again.readings[quantity]


def load(path: str | PathLike[str]) -> Any:
    """The Solution, Evolution or Eigenmodes that `save` wrote, in this or any earlier release."""
    saved = storage.read(path)
    states, labels = [_opened(each, partial(Solution, each.field)) for each in saved.states], saved.labels
    if labels is None:
        return _opened(saved, partial(Solution, saved.field))
    if "times" in labels:
        return _opened(saved, partial(Evolution, labels["times"], states))
    eigenvalues, errors = (np.array(labels[name]) for name in ("eigenvalues", "eigenvalue_errors"))
    estimate = labels.get("error_estimate", states[0].error_estimate)
    return Eigenmodes(states, eigenvalues, errors, estimate, labels["time_order"])


def _opened(saved: storage.Saved, kind: Callable[..., Solution]) -> Solution:
    facts, (law, guess) = dict(saved.facts), saved.problem or (None, None)
    facts["history"] = tuple((Step if len(step) == 4 else TimeStep)(*step) for step in facts["history"])
    options = Options(tolerance=facts["tolerance"], max_unknowns=max(DEFAULT_MAX_UNKNOWNS, 3 * facts["unknowns"]))
    solution = kind(**facts)
    solution.origin = SolvedProblem(law, guess, options)
    return solution


def _the_closer(own: Reading, better: Reading, allowed: float) -> tuple[Reading, float]:
    """With its bar. The solution's own is kept where it will do, since its fluxes may balance to rounding."""
    bar = (better.bar or 0.0) + float(np.linalg.norm(np.asarray(own.value) - np.asarray(better.value)))
    return (own, bar) if bar <= allowed else (better, better.bar or 0.0)


def _bound(solution: Solution, quantity: Quantity) -> float:
    """What the L² error can do to an integral, by Cauchy–Schwarz. It bounds no gradient, and no jump."""
    if quantity.uses_gradient or quantity.programs[0].jumps_with_state or quantity.programs[0].uses & graph.TEST:
        return np.inf
    squares = np.zeros(2)
    for piece in solution.piecewise.pieces:
        for points in piece.rule(piece.interior).batches(BATCH):
            slopes = steepness(piece, quantity.programs[0], points)[:, 0] * piece.measure(points)
            squares += (
                points.weights @ np.c_[slopes**2, (piece.function(points)[:, solution.piecewise.rows] ** 2).sum(axis=1)]
            )
    return solution.error_estimate * float(np.sqrt(abs(squares.prod())))


def _is_same(first: Quantity, second: Quantity) -> bool:
    names = ("tag", "region", "direction", "rows")
    is_there = all(repr(getattr(first, name)) == repr(getattr(second, name)) for name in names)
    return is_there and (first.kind, first.programs) == (second.kind, second.programs)


def _agree(first: Solution, second: Solution) -> bool:
    """They may not: Newton's method can find another root, and a Python function can change with what it reads."""
    points = [rough_points(piece.interior) for piece in first.piecewise.pieces]
    x, weights = np.concatenate([each.x for each in points]), np.concatenate([each.weights for each in points])
    values = first(x).reshape(len(x), -1)
    gap, size = (np.sqrt(weights @ (each**2).sum(axis=1)) for each in (values - second(x).reshape(len(x), -1), values))
    return bool(gap <= AGREEMENT * (first.error_estimate + second.error_estimate + VALUE_ROUNDING) * size)
