"""Where a pointwise quantity is read, and how a quantity's expression varies with u."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.quadrature.points import Points
from ridgepde.solution.extremes import peaks
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.readings import Reading, extreme_of
from ridgepde.solution.selection import parts_of
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity, slopes_of


@dataclass(frozen=True, eq=False)
class Spot:
    """Where a value is read, or where an extreme lies or may lie."""

    patch: int
    point: Points
    shortfall: float = 0.0  # from the extreme


def extreme_spots(field: Piecewise, quantity: Quantity) -> tuple[Reading, list[Spot]]:
    """The best point of each patch, best first."""
    numbers, values, x, normals = found = peaks(field, quantity)
    points = replace(Points.at(x), normals=normals)
    return extreme_of(field, quantity, found), [
        Spot(int(numbers[k]), points[k : k + 1], abs(values[k] - values[0]))
        for k in np.flatnonzero(np.isfinite(values)).tolist()
    ]


def slopes_at(program: Program, quantity: Quantity, points: Points, jet: Callable[[], Sequence[Floats]]) -> Floats:
    """The derivatives (q, 1 + d, c, k) of its k values by u and ∇u, which `jet` gives; 0 where there are none."""
    if program.jumps_with_state and not quantity.is_pointwise:
        slopes = _secants(program, points, jet())
    else:
        programs = slopes_of(program, quantity.components, quantity.dimension)
        state = jet() if any(slope.state_order >= 0 for slope in programs) else []
        by_value, by_gradient = (slope(points.x, points.normals, state) for slope in programs)
        slopes = np.concatenate([by_value[..., None], by_gradient], axis=3).transpose(0, 3, 2, 1)
    return np.where(np.isfinite(slopes), slopes, 0)


def level_weights(field: Piecewise, quantity: Quantity) -> Floats:
    """What a unit L² error within each patch does to an integral that jumps with u, by moving the jump."""
    weights, measure = np.zeros(len(field.pieces)), 0.0
    for part in parts_of(field, quantity.tag, quantity.region):
        piece, points = part.piece, part.piece.rule(part.simplices, -2)
        slopes = _secants(quantity.program(piece.material), points, piece.function.jet(points, 1))
        lengths = np.linalg.norm(np.nan_to_num(slopes).reshape(*slopes.shape[:2], -1), axis=2)
        steepness = lengths[:, 0] + lengths[:, 1:].sum(axis=1) * piece.degree / piece.function.space.frame.size
        own = part.share * points.weights * piece.measure(points)
        weights[part.number] += own @ steepness / np.sqrt(piece.interior.sizes.sum())
        measure += own.sum()
    return weights / measure if quantity.kind == "mean" else weights


def _secants(program: Program, points: Points, state: Sequence[Floats]) -> Floats:
    """A jump's slope is a layer on its level. These spread it over a band that a patch's points meet."""
    jet = np.concatenate([state[0][:, None], state[1].swapaxes(1, 2)], axis=1)
    steps = np.ptp(jet, axis=0) / 4 + 1e-9 * np.abs(jet).max(axis=0) + 1e-300
    slopes = np.empty((*jet.shape, len(program.nodes)))
    for index in np.ndindex(steps.shape):
        step = np.zeros(steps.shape)
        step[index] = steps[index]
        above, below = (
            program(points.x, points.normals, [j[:, 0], j[:, 1:].swapaxes(1, 2)]) for j in (jet + step, jet - step)
        )
        slopes[:, *index] = (above - below).reshape(len(jet), -1) / (2 * steps[index])
    return slopes
