"""An expression along a straight line, which may cross holes and materials, or leave the domain."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.errors import InputError
from ridgepde.mesh.build.triangulation import place
from ridgepde.plotting.lines.profile import Profile
from ridgepde.quadrature.points import Points
from ridgepde.solution.evaluation import at_points
from ridgepde.solution.pieces import Piece, Piecewise
from ridgepde.solution.selection import materials_in
from ridgepde.symbolic.fields import joined
from ridgepde.symbolic.quantity import Quantity, with_outputs

# A profile has rows at so many equal steps, and at least so many more in each patch that these do not resolve.
STEPS, PER_PATCH = 200, 8
# A wall is sought between so many points, which finds one that is a ten-thousandth of the line thick.
SEARCHED = 50 * STEPS + 1
# The ends of a stretch are found to this share of the line, and the values there are read from a little further in.
FINEST, INSET = 1e-10, 1e-8
# Between two patches of one material, a jump of this share of u is a slit.
JUMP = 1e-2


def checked_ends(ends: Any, dimension: int) -> Floats:
    try:
        points = np.array(ends, float)
    except (TypeError, ValueError):
        points = np.zeros(0)
    if points.shape != (2, dimension) or not np.isfinite(points).all():
        raise InputError(f"a line is a list of two points, each of {dimension} numbers")
    if (points[0] == points[1]).all():
        raise InputError(f"the line starts and ends at {place(points[0])}; for one point, use value")
    return points


def along(ends: Floats, shares: Floats) -> Floats:
    return (1 - shares[:, None]) * ends[0] + shares[:, None] * ends[1]


def labels_of(expression: Any, shape: tuple[int, ...]) -> tuple[str, ...]:
    if isinstance(expression, list | tuple):
        return tuple(each.strip() if isinstance(each, str) else f"value[{k}]" for k, each in enumerate(expression))
    name = expression.strip() if isinstance(expression, str) else "value"
    count = int(np.prod(shape))
    return (name,) if not shape else tuple(name + ("xyz"[k] if count < 4 else str(k)) for k in range(count))


def profile(field: Piecewise, ends: Floats, quantity: Quantity, labels: tuple[str, ...]) -> Profile:
    """Where it enters or leaves the domain or a material, or crosses a slit, it has a row on each side."""
    materials, region = np.array([piece.material for piece in field.pieces]), quantity.region
    allowed = None if region is None else materials_in(field, region)[materials[field.owners]]

    def owners_at(shares: Floats) -> Ints:
        found = field.locator(along(ends, shares), allowed)
        return np.where(found < 0, -1, field.owners[found])

    breaks = _breaks(owners_at, len(field.pieces))
    owners = owners_at((breaks[:-1] + breaks[1:]) / 2)
    if (owners < 0).all():
        raise InputError(f"the line from {place(ends[0])} to {place(ends[1])} misses the domain")
    steps, kinds = np.linspace(0, 1, STEPS + 1), np.where(owners < 0, -1, materials[owners])
    is_short = (owners >= 0) & (np.diff(breaks) * STEPS < PER_PATCH) & (len(owners) < STEPS)
    extra = breaks[:-1, None] + np.diff(breaks)[:, None] * (np.arange(PER_PATCH) + 0.5) / PER_PATCH
    walls = breaks[1:-1][(kinds[1:] != kinds[:-1]) | _is_slit(field, along(ends, breaks[1:-1]), owners)]
    inner = np.r_[steps[1:-1], extra[is_short].ravel()]
    inner = inner[np.abs(inner[:, None] - walls).min(axis=1, initial=1) > 2 * INSET]
    shares, read_at = np.r_[0, 1, inner, walls, walls], np.r_[0, 1, inner, walls - INSET, walls + INSET]
    shares, read_at = shares[order := np.argsort(read_at, kind="stable")], read_at[order].clip(0, 1)

    program, is_inside = quantity.programs[0], owners_at(read_at) >= 0
    values = np.full((len(shares), *program.shape), np.nan)
    evaluated = partial(_evaluated, quantity)
    values[is_inside] = at_points(field, along(ends, read_at[is_inside]), region, evaluated, program.state_order > 0)
    values[~np.isfinite(values)] = np.nan
    if quantity.complex_shape is not None:
        values = joined(values, 1).reshape(-1, *quantity.complex_shape)
    return Profile(labels, shares * np.linalg.norm(ends[1] - ends[0]), along(ends, shares), values)


def _is_slit(field: Piecewise, x: Floats, owners: Ints) -> Mask:
    """Whether u jumps at each point (n, d) between successive pieces (n + 1,), by more than any error would."""
    sides = np.zeros((len(x), 2, field.components))
    for k in np.flatnonzero((owners[1:] >= 0) & (owners[:-1] >= 0)):
        sides[k] = [field.pieces[owner].function(Points.at(x[k : k + 1]))[0] for owner in owners[k : k + 2]]
    sides = sides[..., field.rows]
    return np.ptp(sides, axis=1).max(axis=1) > JUMP * np.abs(sides).max(initial=0)


def _evaluated(quantity: Quantity, piece: Piece, points: Points) -> Floats:
    return piece.evaluate(with_outputs(quantity.program(piece.material), piece.outputs), points)


def _breaks(owners_at: Callable[[Floats], Ints], pieces: int) -> Floats:
    """The shares of the line at which it passes from one piece to another, or to none; with 0 and 1."""
    shares = np.linspace(0, 1, SEARCHED)
    owners = owners_at(shares)
    # Along a seam, rounding picks the piece afresh at every point. That is no break.
    is_open = owners[1:] != owners[:-1]
    if is_open.sum() > 4 * pieces + STEPS:
        is_open = (owners[1:] < 0) != (owners[:-1] < 0)
    spans, sides = np.c_[shares[:-1], shares[1:]][is_open], np.c_[owners[:-1], owners[1:]][is_open]
    while len(spans) and spans[0, 1] - spans[0, 0] > FINEST:
        middles = spans.mean(axis=1)
        found = owners_at(middles)
        spans = np.r_[np.c_[spans[:, 0], middles], np.c_[middles, spans[:, 1]]]
        sides = np.r_[np.c_[sides[:, 0], found], np.c_[found, sides[:, 1]]]
        spans, sides = spans[is_open := sides[:, 0] != sides[:, 1]], sides[is_open]
    found = np.sort(spans.mean(axis=1))
    found = found[(np.diff(found, prepend=0) > 2 * INSET) & (found < 1 - 2 * INSET)]
    return np.r_[0, found, 1]
