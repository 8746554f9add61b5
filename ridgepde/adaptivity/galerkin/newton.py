"""Newton's method on a fixed space, damped by Deuflhard's test: the next correction must be the smaller."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from ridgepde.adaptivity.stopping import MOST_HALVINGS, NEWTON_FAILED
from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.space import Space
from ridgepde.formulations.galerkin.system import Galerkin, System
from ridgepde.law.coefficients import CoefficientValues, NotFinite
from ridgepde.patches.patch import CutPatch
from ridgepde.symbolic.program import Program

MOST_STEPS = 60
# A field below this share of what its family would make it, as a velocity at rest under a pressure, may be rounding.
NOISE = 1e-6


def first_guess(space: Space, guess: Sequence[Program] | None) -> Floats:
    """The user's, or else the constant mean of the Dirichlet data, which keeps most coefficients in range."""
    subdomains = space.subdomains
    if guess is not None:
        law_values_by_patch = [CoefficientValues(part.material, part.rule, None, None) for part in space.patches]
        programs = [guess[subdomains.law_materials[part.patch.subdomain]] for part in space.patches]
        parts = zip(space.patches, law_values_by_patch, programs, strict=True)
        return np.vstack([part.basis.fitted(part.rule, law_values(program)) for part, law_values, program in parts])
    total, area = np.zeros((2, subdomains.components))
    for face in space.faces:
        if len(face.sides) == 1 and (condition := subdomains.conditions[face.face.label]).is_held:
            points = face.rule.points
            total += points.weights @ CoefficientValues(face.sides[0].material, points, None, None)(condition.value)
            area += points.weights.sum() * (np.array(condition.fixed) if subdomains.is_mixed else 1)
    for each in subdomains.fields if subdomains.is_mixed else ():
        total[each.rows] *= not each.is_vector(subdomains.mesh.dimension)  # a flow starts from rest
    return np.outer(space.one, np.divide(total, area, out=0 * total, where=area > 0))


def carried(space: Space, before: Space, x: Floats, parents: Mapping[CutPatch, CutPatch]) -> Floats:
    """The function with the coefficients x in the space before, in this one."""
    parts = []
    for part in space.patches:
        old = before.patches[before.index[parents.get(part.patch, part.patch)]]
        own = x[before.rows(old.patch)]
        parts.append(own if old is part else part.basis.fitted(part.rule, old.basis.jets(part.rule, own)[:, 0]))
    return np.vstack(parts)


def newton(formulation: Galerkin, space: Space, x: Floats, accuracy: float) -> tuple[System, Floats, float]:
    """The last tangent system, still open; the last iterate; and its relative distance from the root."""
    if space.subdomains.jumps_with_state:
        return _picard(formulation, space, x, accuracy)
    result = damped(formulation, space, x, accuracy)
    # A step in the diffusion that is narrower than the rule has no useful tangent either.
    if result[2] > NEWTON_FAILED and any(
        part.material.flux.gradient.localising_in_state.nodes for part in space.patches
    ):
        with suppress(NotFinite):
            other = _picard(formulation, space.frozen(), x, accuracy)
            result, other = sorted((result, other), key=lambda each: each[2])
            other[0].close()
    return result


def _norm_at(system: System, x: Floats, step: Floats) -> Callable[[Floats], float]:
    """One in which each of several fields counts by its own size, unless that is the others' rounding."""
    space, roles = system.space, system.space.subdomains.roles
    if not space.subdomains.is_mixed:
        return space.norm
    sizes = np.sqrt(np.bincount(roles.owners, space.masses @ np.maximum(x**2, (x + step) ** 2)))
    shares = np.where(roles.families[:, None] == roles.families, NOISE, NOISE**2)
    sizes = np.maximum(sizes, (shares * sizes * system.sizes).max(axis=1) / system.sizes) + 1e-300
    return lambda each: space.norm(each / sizes[roles.owners])


def damped(
    formulation: Galerkin,
    space: Space,
    x: Floats,
    accuracy: float,
    most_halvings: int = MOST_HALVINGS,
    share: float = 0.0,
) -> tuple[System, Floats, float]:
    """As `newton`, with no other iteration to fall back on. It may stop at that `share` of its first step."""

    def correction(factored: System, tangent: System, state: Floats) -> Floats:
        return (
            factored.solve((tangent.residual(state) + factored.load - factored.residual(state))[..., None])[..., 0]
            - state
        )

    system, halvings, enough = formulation.discretise(space, x), 0, None
    for _ in range(MOST_STEPS):
        step = system.solve(system.load[..., None])[..., 0] - x
        norm = _norm_at(system, x, step)
        length, size = norm(step), norm(x + step) or 1.0
        if length <= accuracy * size:
            return system, x + step, length / size
        fraction, enough = 1.0, enough or max(accuracy, min(share * length / size, NEWTON_FAILED / 10))
        while True:
            try:
                tangent = formulation.discretise(space, trial := x + fraction * step)
                left = norm(correction(system, tangent, trial))
            except NotFinite:
                left = np.inf
            # A step this small is in the range where Newton's method converges, or in rounding.
            if left <= (1 - fraction / 4) * length or (length < 1e-6 * size and left < np.inf):
                break
            fraction, halvings = fraction / 2, halvings + 1
            if halvings > most_halvings:
                return system, x, length / size
        if (length < 1e-6 * size and left > length / 2) or (share and fraction == 1 and left <= enough * size):
            return system, x + step, left / size
        system.close()
        system, x = tangent, trial
    return system, x, length / size


def _picard(formulation: Galerkin, space: Space, x: Floats, accuracy: float) -> tuple[System, Floats, float]:
    """A jump has no tangent, and no correction need fall: whole steps settle until single points of the rule flip."""
    gaps, fraction = [np.inf], 1.0
    while True:
        system = formulation.discretise(space, x)
        step = system.solve(system.load[..., None])[..., 0] - x
        gaps.append(space.norm(step) / (space.norm(x + step) or 1.0))
        fraction /= 2 if gaps[-1] > 0.8 * gaps[-2] else 1
        if gaps[-1] <= accuracy or fraction < 0.1 or len(gaps) > MOST_STEPS:
            return system, x + step, gaps[-1]
        system.close()
        x = x + fraction * step
