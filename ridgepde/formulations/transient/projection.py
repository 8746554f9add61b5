"""Functions brought into a space, in L²: the initial data, and a state from another space."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import InputError
from ridgepde.formulations.galerkin.space import EXTRA_DEGREES, PatchSpace, Space
from ridgepde.law.coefficients import NotFinite
from ridgepde.law.probes import probe_points
from ridgepde.patches.patch import CutPatch
from ridgepde.quadrature import interior
from ridgepde.quadrature.integration import adaptive_integral
from ridgepde.quadrature.points import Points
from ridgepde.symbolic.program import Program


@dataclass(frozen=True, eq=False)
class Projection:
    coefficients: Floats  # (size, c)
    doubts: Floats  # the same shape: what the quadrature may have wrong
    missed: float  # the norm of what the functions cannot follow


def projected(part: PatchSpace, program: Program, accuracy: float) -> Projection:
    """Of data (c,) that may peak or jump. `accuracy` is what the quadrature aims at, relative to their variation."""
    basis, patch = part.basis, part.patch
    coefficients = np.zeros((basis.size, *program.shape))
    if program.constant is not None:
        coefficients[0] = program.constant / basis.constant
        return Projection(coefficients, 0 * coefficients, 0.0)

    def misfit(points: Points) -> Floats:
        try:
            return part.law_values(points, None)(program) - basis.values(points, coefficients)
        except NotFinite as error:
            raise InputError(f"at t = 0 {error}", ("time", "initial")) from None

    probes = None
    if program.may_be_rough:
        probes = probe_points(patch.interior, patch.frame, [program], patch.volume / part.subdomains.domain.measure)
    # Each rule fits what the last has left, so that its own error acts on little.
    for richness in (1, 2):
        degree = 2 * part.span.modes.series_degree + richness * EXTRA_DEGREES
        points = interior.patch_points(patch, degree, probes, part.span.corners, True, richness > 1)
        for _ in range(3 - richness):
            coefficients += (doubts := basis.fitted(points, misfit(points)))
    missed = float(np.sqrt(np.abs(points.weights) @ (misfit(points) ** 2).sum(axis=1)))
    levels: list[Callable[[Points], Floats]] = [lambda at, each=each: each.level(at.x) for each in program.switches()]  # type: ignore[misc]
    goal = accuracy * np.linalg.norm(coefficients[1:]) + 1e-14 * np.linalg.norm(coefficients)
    if missed > goal * np.sqrt(basis.volume) and (levels or np.linalg.norm(doubts) > goal):

        def products(points: Points) -> Floats:
            return (basis.values(points, np.eye(basis.size))[..., None] * misfit(points)[:, None]).reshape(
                len(points), -1
            )

        total = adaptive_integral(patch.interior, products, 0.0, goal * basis.volume, probes, levels)
        coefficients += total.value.reshape(doubts.shape) / basis.volume
        doubts = total.error.reshape(doubts.shape) / basis.volume
    return Projection(coefficients, doubts, missed)


def transferred(space: Space, before: Space, x: Floats, sources: Mapping[CutPatch, Sequence[CutPatch]]) -> Floats:
    """Columns (functions, k) of the space before, in this one.

    `sources` has for each new patch the old one that it lies in, or the old ones of no lower degree that it joins.
    """
    parts = []
    for part in space.patches:
        olds = [before.patches[before.index[each]] for each in sources.get(part.patch, [part.patch])]
        if olds == [part]:
            parts.append(x[before.rows(part.patch)])
            continue
        rules = [old.rule for old in olds] if len(olds) > 1 else [part.rule]
        pairs = zip(olds, rules, strict=True)
        values = np.vstack([old.basis.values(rule, x[before.rows(old.patch)]) for old, rule in pairs])
        points = Points.joined(rules)
        first = part.basis.fitted(points, values)
        parts.append(first + part.basis.fitted(points, values - part.basis.values(points, first)))
    return np.vstack(parts)
