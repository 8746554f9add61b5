"""Newton's method with a line search, on a fixed set of patches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ridgepde.adaptivity.stopping import MOST_HALVINGS
from ridgepde.formulations.least_squares.approximation import Approximation
from ridgepde.formulations.least_squares.assembler import Assembler
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.formulations.least_squares.space import face_collocation
from ridgepde.law.coefficients import CoefficientValues, NotFinite
from ridgepde.law.subdomains import Subdomains
from ridgepde.spaces.condensation import ridge_fit
from ridgepde.spaces.local import LocalFunction
from ridgepde.symbolic.program import Program

MOST_STEPS = 40


def first_guess(
    subdomains: Subdomains, patch_laws: Sequence[PatchLaw], guess: Sequence[Program] | None
) -> list[LocalFunction]:
    """The user's, or else the constant mean of the Dirichlet data, which keeps most coefficients in range."""
    total, length = np.zeros(subdomains.components), 1e-300
    for patch_law in patch_laws:
        for face in patch_law.patch.faces:
            if len(face.sides) == 1 and (condition := subdomains.conditions[face.label]).is_held:
                points = face_collocation(face.facets, [patch_law.space], to_validate=False)
                total += points.weights @ CoefficientValues(patch_law.material, points, None, None)(condition.value)
                length += points.weights.sum()
    functions = []
    for patch_law in patch_laws:
        points = patch_law.space.collocation(to_validate=False)
        program = (
            Program.of(total / length) if guess is None else guess[subdomains.law_materials[patch_law.patch.subdomain]]
        )
        functions.append(
            ridge_fit(
                patch_law.space.functions, points, CoefficientValues(patch_law.material, points, None, None)(program)
            )
        )
    return functions


def newton(
    assembler: Assembler, patch_laws: list[PatchLaw], start: Sequence[LocalFunction], accuracy: float
) -> tuple[Approximation, float]:
    """The last iterate, and a bound on its relative distance from the root: not small if the method failed."""

    def about(functions: Sequence[LocalFunction]) -> list[PatchLaw]:
        return [patch_law.linearised(function.jet) for patch_law, function in zip(patch_laws, functions, strict=True)]

    def misfit(functions: Sequence[LocalFunction]) -> float:
        try:
            return assembler.misfit(about(functions), functions)
        except NotFinite:
            return np.inf

    state = [_carried(function, patch_law) for function, patch_law in zip(start, patch_laws, strict=True)]
    before, result, halvings = np.inf, None, 0
    for _ in range(MOST_STEPS):
        if result is not None:
            result.system.close()
        result = assembler.solve(about(state), accuracy / 10)
        step = _distance(patch_laws, state, result.functions) / (result.norm or 1)
        # Convergence is quadratic, so what is left is at most the step times its last contraction.
        left = step * min(1.0, 2 * step / before) if before < np.inf else step
        noise = np.sqrt(sum(indicator.residual for indicator in result.indicators)) * patch_laws[0].patch.mesh.size
        if left <= max(accuracy, min(1e-2, 1e-3 * noise / (result.norm or 1))):
            return result, left
        # Near the root, the misfit is that of the space and no longer falls.
        fraction, reference = 1.0, np.inf if step < 1e-2 and step < before else misfit(state)
        while True:
            trial = [old.moved_toward(new, fraction) for old, new in zip(state, result.functions, strict=True)]
            if (step < 1e-2 and step < before) or misfit(trial) <= (1 - 1e-3 * fraction) * reference:
                break
            fraction, halvings = fraction / 2, halvings + 1
            if halvings > MOST_HALVINGS:
                return replace(result, own_functions={k: state[k] for k in result.own_functions}), step
        state, before = trial, step if fraction == 1 else np.inf
    assert result is not None
    return result, step


def _carried(function: LocalFunction, patch_law: PatchLaw) -> LocalFunction:
    if function.space is patch_law.space.functions:
        return function
    points = patch_law.space.covering()
    return ridge_fit(patch_law.space.functions, points, function(points))


def _distance(patch_laws: Sequence[PatchLaw], first: Sequence[LocalFunction], second: Sequence[LocalFunction]) -> float:
    squares = 0.0
    for patch_law, a, b in zip(patch_laws, first, second, strict=True):
        gaps = LocalFunction(a.space, a.coefficients - b.coefficients)(patch_law.space.validation_points)
        squares += patch_law.space.validation_points.weights @ (gaps**2).sum(axis=1)
    return float(np.sqrt(squares))
