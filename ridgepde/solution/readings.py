"""Reading a quantity off a function."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from weakref import WeakKeyDictionary

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build.triangulation import place
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule
from ridgepde.solution import extremes, integrals
from ridgepde.solution.evaluation import in_piece
from ridgepde.solution.pieces import CONDITION, Piece, Piecewise
from ridgepde.solution.selection import Part, materials_in, parts_of, pieces_at, spread
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity, slopes_of, with_outputs

# The relative rounding of u and of ∇u. The features' near dependence puts them well above that of one number.
VALUE_ROUNDING, GRADIENT_ROUNDING = 1e-12, 1e-10
# The size of a quantity that cancels is this share of its magnitude.
CANCELLING = 1e-3
# A magnitude need only be rough, so it is taken from so many pieces, and so many simplices of each.
ROUGH_PIECES, ROUGH_SIMPLICES = 32, 16

_HOLDERS: WeakKeyDictionary[Piecewise, dict[Quantity, int]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Reading:
    value: Floats | None  # of the quantity's shape; None if it is infinite
    bar: float | None  # a bound on the length of its error
    point: Floats | None  # (d,): where an extreme lies, or where the quantity is infinite
    # The integral or the mean of its absolute value; for a flux, the total absolute flux through all walls.
    magnitude: float
    rounding: float = 0.0  # a bar this small is rounding
    warning: str | None = None  # for the report to give


def read(field: Piecewise, quantity: Quantity, accuracy: float = 1e-8) -> Reading:
    """Its bar is only the error of its own quadrature, which aims at the relative `accuracy`, or of its search."""
    if quantity.kind == "flux":
        return _flux(field, quantity, accuracy)
    if quantity.kind == "intensity":
        value, bar, magnitude = quantity.tip.read(field)
        return Reading(value, bar, None, magnitude, GRADIENT_ROUNDING * magnitude)
    if quantity.kind == "value":
        return _value(field, quantity)
    if quantity.is_pointwise:
        return extreme_of(field, quantity, extremes.peaks(field, quantity))
    parts = parts_of(field, quantity.tag, quantity.region)
    size, rounding = _rough_means(parts, quantity)
    # An integrand that cancels to rounding, as the stress of a free expansion does, is noise that no rule resolves.
    accuracy = max(accuracy, min(0.3 * rounding / size, 1.0) if size and quantity.uses_gradient else 0.0)
    total, measure = integrals.over_parts(parts, cache(partial(_program_in, quantity)), accuracy)
    scale = 1 / measure if quantity.kind == "mean" else 1.0
    bar, magnitude = (scale * float(np.linalg.norm(each)) for each in (total.error, total.magnitude))
    return Reading(scale * total.value.reshape(quantity.shape), bar, None, magnitude, scale * measure * rounding)


def extreme_of(field: Piecewise, quantity: Quantity, peaks: tuple[Ints, Floats, Floats, Floats | None]) -> Reading:
    """The reading of an extreme whose `peaks` are known."""
    value, point = peaks[1][0], peaks[2][0]
    if not np.isfinite(value):
        raise InputError(f"the expression of {quantity.name!r} has no finite value", ("report", quantity.name))
    magnitude, rounding = _rough_means(parts_of(field, quantity.tag, quantity.region), quantity)
    finest = extremes.FINEST_FOR_GRADIENTS if quantity.uses_gradient else extremes.FINEST
    return Reading(value, float(0.1 * finest**2 * max(abs(value), magnitude)), point, magnitude, rounding)


def piece_at(field: Piecewise, quantity: Quantity) -> int:
    """The piece in which a value is read."""
    assert quantity.point is not None
    if quantity not in (known := _HOLDERS.setdefault(field, {})):
        materials = None if quantity.region is None else materials_in(field, quantity.region)
        known[quantity] = int(pieces_at(field, quantity.point[None], materials, is_inside=True)[0])
    number = known[quantity]
    if number < 0:
        raise InputError(f"the point {place(quantity.point)} is outside the domain", ("report", quantity.name))
    return number


def is_plain_value(quantity: Quantity) -> bool:
    """Whether it is u, or some of its components, at a point."""
    is_state = all(node.op == "state" for program in quantity.programs for node in program.nodes)
    return quantity.kind == "value" and is_state and not quantity.uses_gradient


def plain_reading(value: Floats) -> Reading:
    size = float(np.linalg.norm(value))
    return Reading(value, 0.0, None, size, VALUE_ROUNDING * size)


def _value(field: Piecewise, quantity: Quantity) -> Reading:
    assert quantity.point is not None
    piece = field.pieces[piece_at(field, quantity)]
    program, x = quantity.program(piece.material), quantity.point[None]
    # Corner functions have no gradient at the corner itself. Whether it is infinite there is for the law to say.
    if quantity.uses_gradient and any(corner.distances(x)[0] < 1e3 * piece.mesh.rounding for corner in piece.corners):
        x = x + extremes.CORNER_GAP * (piece.function.space.frame.centre - x)
    value = in_piece(piece, x, lambda piece, at: piece.evaluate(program, at), False)[0]
    if is_plain_value(quantity):
        return plain_reading(value)
    return Reading(value, 0.0, None, *_rough_means(parts_of(field), quantity))


def _flux(field: Piecewise, quantity: Quantity, accuracy: float) -> Reading:
    magnitude, walls = 0.0, []
    for number, piece in enumerate(field.pieces):
        if not (is_wall := piece.roles == CONDITION).any():
            continue
        walls.append(Part(number, piece, Simplices.of_facets(piece.mesh, piece.facets[is_wall])))
        if piece.fluxes is not None:
            magnitude += np.linalg.norm(piece.fluxes[is_wall, field.rows], axis=1).sum()
        else:
            points = rough_points(walls[-1].simplices)
            fluxes = np.einsum("nci,ni->nc", piece.evaluate(piece.outputs["flux"], points), np.asarray(points.normals))
            magnitude += points.weights @ (np.linalg.norm(fluxes[:, field.rows], axis=1) * piece.measure(points))
    area = sum(part.simplices.sizes.sum() for part in walls)
    rounding = area * _rough_means(walls, quantity)[1]
    # Through an insulated wall the flux is noise, which no rule resolves.
    noise = max(accuracy * CANCELLING * magnitude, rounding / 10)
    total = integrals.flux_or_jump(field, quantity.tag, quantity.region, quantity.direction, accuracy, noise)
    if isinstance(total, integrals.Jump):
        return Reading(None, None, total.point, 0.0, warning=total.warning)
    bar = float(np.linalg.norm(total.error))
    return Reading(total.value.reshape(quantity.shape), bar, None, float(magnitude), rounding)


def rough_points(simplices: Simplices) -> Points:
    """A few, whose weights sum to the measure."""
    chosen, total = spread(simplices.sizes, ROUGH_SIMPLICES), simplices.sizes.sum()
    points = simplices[chosen].place(*simplex_rule(simplices.simplices.shape[1] - 1, 4 if len(chosen) < 5 else 2))
    return Points(points.base, points.offset, points.weights * (total / (points.weights.sum() or 1)), points.normals)


def _program_in(quantity: Quantity, piece: Piece) -> Program:
    return with_outputs(quantity.program(piece.material), piece.outputs) if quantity.programs else piece.outputs["flux"]


def _rough_means(parts: list[Part], quantity: Quantity) -> tuple[float, float]:
    return rough_means(parts, partial(_program_in, quantity))


def rough_means(parts: list[Part], program_in: Callable[[Piece], Program]) -> tuple[float, float]:
    """Of a program's absolute value, and of its rounding."""
    sums = np.zeros(3)
    for k in spread(np.array([part.simplices.sizes.sum() for part in parts]), ROUGH_PIECES):
        piece, points = parts[k].piece, rough_points(parts[k].simplices)
        sums += points.weights @ np.c_[np.ones(len(points)), _sizes(piece, program_in(piece), points)]
    return float(sums[1] / sums[0]), float(sums[2] / sums[0])


def steepness(piece: Piece, program: Program, points: Points) -> Floats:
    """The lengths (n, 2) of the program's derivatives by u and by ∇u."""
    slopes = slopes_of(program, len(piece.function.coefficients), piece.mesh.dimension)
    if all(slope.constant is not None for slope in slopes):
        return np.tile([np.linalg.norm(np.asarray(slope.constant)) for slope in slopes], (len(points), 1))
    return np.column_stack([_lengths(piece.evaluate(slope, points)) for slope in slopes])


def _sizes(piece: Piece, program: Program, points: Points) -> Floats:
    """The length of the program's value, and of its rounding: (n, 2)."""
    state = piece.function.jet(points, max(program.state_order, 1))
    size, (by_value, by_gradient) = (
        _lengths(program(points.x, points.normals, state)),
        steepness(piece, program, points).T,
    )
    u, gradient = _lengths(state[0]), _lengths(state[1])
    rounding = VALUE_ROUNDING * (size + by_value * u)
    return np.c_[size, rounding + GRADIENT_ROUNDING * by_gradient * (gradient + u / piece.mesh.size)]


def _lengths(values: Floats) -> Floats:
    return np.linalg.norm(np.nan_to_num(values, posinf=0, neginf=0).reshape(len(values), -1), axis=1)
