"""Functions brought into a space, in L²: the initial data, and a state from another space."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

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

# A rule that does not follow a jump may have this share of the misfit wrong.
JUMP_DOUBT = 0.1


class Projection:
    """Of data (c,) that may peak or jump, on one patch."""

    def __init__(self, part: PatchSpace, program: Program) -> None:
        self._part, self._program = part, program
        self._probes: Points | None = None
        # Arrays (size, c). The doubts are what the quadrature may have wrong.
        self.coefficients, self.doubts = np.zeros((2, part.basis.size, *program.shape))
        self.missed = 0.0  # the norm of what the functions cannot follow
        if program.constant is not None:
            self.coefficients[0] = program.constant / part.basis.constant
            return
        self._fit()
        if program.may_be_rough:
            patch = part.patch
            probes = probe_points(patch.interior, patch.frame, [program], patch.volume / part.subdomains.domain.measure)
            if probes is not None and self._norm(probes) > 2 * self.missed:
                self._probes = probes
                self._fit()

    def polish(self, goal: float) -> None:
        """By adaptive quadrature, which aims at this root mean square error."""
        basis, switches = self._part.basis, self._program.switches()
        if self.missed <= goal * np.sqrt(basis.volume) or not (switches or np.linalg.norm(self.doubts) > goal):
            return

        def products(points: Points) -> Floats:
            values = basis.values(points, np.eye(basis.size))
            return (values[..., None] * self._misfit(points)[:, None]).reshape(len(points), -1)

        levels = [partial(_level, each.level) for each in switches]
        allowed = goal * basis.volume / np.sqrt(basis.size)
        total = adaptive_integral(self._part.patch.interior, products, 0.0, allowed, self._probes, levels)
        self.coefficients += total.value.reshape(self.doubts.shape) / basis.volume
        self.doubts = total.error.reshape(self.doubts.shape) / basis.volume

    def _fit(self) -> None:
        """Each rule fits what the last has left, so that its own error acts on little."""
        part = self._part
        for richness in (1, 2):
            degree = 2 * part.span.modes.series_degree + richness * EXTRA_DEGREES
            points = interior.patch_points(part.patch, degree, self._probes, part.span.corners, True, richness > 1)
            for _ in range(3 - richness):
                self.doubts = part.basis.fitted(points, self._misfit(points))
                self.coefficients += self.doubts
        self.missed = self._norm(points)
        if self._program.switches():  # on which two rules may agree by chance
            self.doubts[0] += np.copysign(JUMP_DOUBT * self.missed / np.sqrt(part.basis.volume), self.doubts[0])

    def _norm(self, points: Points) -> float:
        return float(np.sqrt(np.abs(points.weights) @ (self._misfit(points) ** 2).sum(axis=1)))

    def _misfit(self, points: Points) -> Floats:
        try:
            return self._part.law_values(points, None)(self._program) - self._part.basis.values(
                points, self.coefficients
            )
        except NotFinite as error:
            raise InputError(f"at t = 0 {error}", ("time", "initial")) from None


def _level(program: Program, points: Points) -> Floats:
    return program(points.x)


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
