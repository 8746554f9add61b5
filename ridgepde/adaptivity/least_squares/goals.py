"""The bars of reported quantities in least squares, which a small L² error does not bound.

A bar comes from the estimate, as if that error were spread evenly, and from the residuals of the patches that the
quantity is read on. Those know less of a gradient, so its last change counts too.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ridgepde.adaptivity.least_squares.run import Attempt, Run
from ridgepde.arrays import Floats
from ridgepde.estimation.allowances import allowance
from ridgepde.estimation.unbounded import Unbounded
from ridgepde.law.conservation import ConservationLaw
from ridgepde.quadrature.points import Points
from ridgepde.solution.extremes import CORNER_GAP, peaks
from ridgepde.solution.pieces import Piece, Piecewise
from ridgepde.solution.readings import Reading, extreme_of, piece_at, read, rough_points, steepness
from ridgepde.solution.selection import parts_of
from ridgepde.symbolic import graph
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity

# A quantity's error is taken to fall with the estimate, within this factor, and to this power: gradients lag behind u.
CHANGE_SAFETY, LAG = 2.0, 0.85
# An integrand that jumps with u has no slope to go by, so its error is at least this share of its last change.
JUMP_SHARE = 0.3
# The errors of u and of ∇u, in units of what the estimate spreads evenly and of what a patch's residual causes in it.
# They cover the largest that were measured on random problems with known solutions.
AT_POINT = (5.0, 2.5), (6.0, 1.0)
OVER_FACETS = (3.0, 0.5), (60.0, 1.5)
OVER_CELLS = (2.0, 0.0), (5.0, 0.5)
# The fit holds a gradient less well beside any corner with functions of its own, down to this share of the patch.
BESIDE_CORNER = 4e-3
# Quadrature takes about this share of an integral's allowance.
QUADRATURE_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Bars:
    readings: dict[Quantity, Reading]
    excesses: dict[str, float]  # bar over allowance, of those that have too large a bar


class Goals:
    def __init__(self, run: Run, quantities: Sequence[Quantity]) -> None:
        self._run, self._unbounded = run, Unbounded(run.subdomains)
        self._stand_ins = {quantity: _as_load(run.law, quantity) for quantity in quantities}

    def assess(self, attempt: Attempt) -> Bars:
        run, readings, excesses = self._run, {}, {}
        if not self._stand_ins:
            return Bars({}, {})
        field = run.field(attempt.approximation)
        errors = _Errors.of(attempt)
        for quantity in self._stand_ins:
            reading = readings[quantity] = self._reading(quantity, field, attempt, errors)
            allowed = allowance(quantity, reading, attempt.level, errors.rms, run.tolerance)
            if reading.bar is not None and not reading.bar <= allowed:
                excesses[quantity.name] = reading.bar / allowed if allowed else np.inf
        return Bars(readings, excesses)

    def _reading(self, quantity: Quantity, field: Piecewise, attempt: Attempt, errors: _Errors) -> Reading:
        stand_in, estimate = self._stand_ins[quantity], attempt.estimate
        accuracy = float(
            np.clip(QUADRATURE_SHARE * min(estimate.value * attempt.share, quantity.tolerance or 1), 1e-13, 1e-5)
        )
        found = peaks(field, quantity) if quantity.kind in ("max", "min") else None
        if (infinite := self._unbounded(field, quantity, found and found[2][0])) is not None:
            return infinite
        reading = read(field, quantity, accuracy) if found is None else extreme_of(field, quantity, found)
        if reading.value is None:
            return reading
        if stand_in is not quantity:
            load = read(field, stand_in, accuracy)
            reading = replace(reading, value=load.value, bar=load.bar)
        bar = errors.of_reading(field, stand_in) if found is None else errors.of_peaks(field, quantity, *found)
        switches = [switch for program in stand_in.programs for switch in program.switches()]
        has_jump = any(switch.is_jump and switch.level.state_order >= 0 for switch in switches)
        if attempt.earlier is not None and (stand_in.uses_gradient or has_jump):
            old = read(self._run.field(attempt.earlier), stand_in, accuracy).value
            share = np.clip(CHANGE_SAFETY * (estimate.value / (estimate.change or 1)) ** LAG, JUMP_SHARE * has_jump, 3)
            if old is not None and reading.value is not None:
                bar = max(bar, share * float(np.linalg.norm(reading.value - old)))
        return replace(reading, bar=float(max(bar + (reading.bar or 0), 0.1 * reading.rounding)))


@dataclass(frozen=True, eq=False)
class _Errors:
    """The scales of the error of u."""

    rms: float  # of u's distance from its level
    spread: float  # from the estimate
    local: Floats  # in each patch, from its residual

    @classmethod
    def of(cls, attempt: Attempt) -> _Errors:
        approximation, estimate = attempt.approximation, attempt.estimate
        volumes, sizes = np.transpose(
            [(patch_law.patch.volume, patch_law.space.size) for patch_law in approximation.patch_laws]
        )
        rms = float(estimate.size / np.sqrt(volumes.sum()))
        local = sizes * np.sqrt([verdict.residual for verdict in approximation.verdicts] / volumes)
        return cls(rms, estimate.value * rms, local + estimate.unseen * rms)

    def _at(self, number: int, piece: Piece, quantity: Quantity, points: Points) -> Floats:
        """The error (n,) of the quantity's expression."""
        program = quantity.program(piece.material) if quantity.programs else piece.outputs["flux"]
        errors, width = np.array([self.spread, self.local[number]]), piece.function.space.frame.width
        lengths = np.array([piece.mesh.size, width])
        if quantity.is_pointwise:
            # By Markov's inequality, which is sharp on a wall; the residual is a gradient already. Corners add growth.
            factors, lengths = AT_POINT, lengths / [piece.degree**2, piece.degree]
            for corner in piece.corners:
                nearness = np.clip(corner.distances(points.x).min() / width, CORNER_GAP, 1)
                lengths *= min(nearness ** max(0.0, 1 - corner.exponent), max(nearness, BESIDE_CORNER) ** 0.5)
        else:
            factors = OVER_CELLS if quantity.tag is None else OVER_FACETS
        return steepness(piece, program, points) @ [errors @ factors[0], errors / lengths @ factors[1]]

    def of_reading(self, field: Piecewise, quantity: Quantity) -> float:
        if quantity.point is not None:
            number = piece_at(field, quantity)
            piece = field.pieces[number]
            # Just inside, since corner functions have no gradient at the corner itself.
            point = quantity.point + CORNER_GAP * (piece.function.space.frame.centre - quantity.point)
            return float(self._at(number, piece, quantity, Points.at(point[None]))[0])
        total = measure = 0.0
        parts = parts_of(field, quantity.tag, quantity.region)
        for part in parts:
            points = rough_points(part.simplices)
            total += part.share * float(points.weights @ self._at(part.number, part.piece, quantity, points))
            measure += part.share * points.weights.sum()
        return total / measure if quantity.kind == "mean" else total

    def of_peaks(
        self, field: Piecewise, quantity: Quantity, numbers: Floats, values: Floats, x: Floats, normals: Floats | None
    ) -> float:
        """The true extreme may lie in any piece whose best value is within its own error of the best."""
        bar = 0.0
        for k, number in enumerate(numbers.tolist()):
            point = replace(Points.at(x[k : k + 1]), normals=None if normals is None else normals[k : k + 1])
            error = self._at(number, field.pieces[number], quantity, point)[0]
            bar = max(bar, float(error - abs(values[0] - values[k])))
        return bar


def _as_load(law: ConservationLaw, quantity: Quantity) -> Quantity:
    """A flux that one condition prescribes as the integral of that load, which converges as u does, or is exact."""
    if quantity.kind != "flux" or quantity.region is not None:
        return quantity
    numbers = law.facet_condition[law.domain.facets_in(quantity.tag)]
    if (numbers[:, 1] >= 0).any() or np.ptp(numbers[:, 0]) or numbers[0, 0] < 0:
        return quantity
    condition = law.conditions[numbers[0, 0]]
    load = condition.load
    if any(condition.fixed) or not load.gradient.is_zero or any(p.differentiated_samples for p in load.programs):
        return quantity
    u = [graph.leaf("state", (component,)) for component in range(law.components)]
    nodes = tuple(
        graph.total([constant, *map(graph.multiply, load.value[row].nodes, u)])
        for row, constant in enumerate(load.constant.nodes)
    )
    return replace(quantity, kind="integral", programs=(Program(nodes, quantity.shape),), direction=None)
