"""Values and derivatives at points that users choose."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ridgepde.arrays import Floats, Mask
from ridgepde.errors import InputError
from ridgepde.features.checks import points_in
from ridgepde.mesh.locate import locator_of
from ridgepde.patches.simplicial.patch import groups_of
from ridgepde.quadrature.points import Points
from ridgepde.solution.pieces import Piece, Piecewise

# A gradient that grows by more than this share between two tiny distances from a corner is unbounded there.
GROWTH = 1e-2
# A gradient that varies by less than this share is uniform.
UNIFORM = 1e-5


def at_points(
    field: Piecewise, points: Any, region: Any, quantity: Callable[[Piece, Points], Floats], has_gradient: bool
) -> Floats:
    """The quantity (n, ...), on the side of `region` if one is given; NaN where it needs an unbounded gradient."""
    x = points_in(field.domain.dimension, points)
    allowed = None
    if region is not None:
        in_region = np.zeros(len(field.cell_material), bool)
        in_region[field.domain.cells_in(region)] = True
        _refuse(x, locator_of(field.domain.mesh)(x, in_region) < 0, f"the region {region!r}")
        materials = np.array([piece.material for piece in field.pieces])
        allowed = np.isin(materials, field.cell_material[in_region])[field.owners]
    found = field.locator(x, allowed)
    _refuse(x, found < 0, "the domain")
    result = np.array(quantity(field.pieces[0], Points.at(x))) if not len(x) else None
    for owner, members in groups_of(field.owners[found]):
        values = in_piece(field.pieces[owner], x[members], quantity, has_gradient)
        if has_gradient:
            values[_on_singular_edge(field.pieces[owner], x[members])] = np.nan
        result = np.empty((len(x), *values.shape[1:]), values.dtype) if result is None else result
        result[members] = values
    assert result is not None
    return result


def in_piece(piece: Piece, x: Floats, quantity: Callable[[Piece, Points], Floats], has_gradient: bool) -> Floats:
    space = piece.function.space
    on_corner = np.zeros(len(x), bool)
    for corner in space.corners:
        is_on = np.abs((x - corner.origin) @ corner.across) <= 4 * piece.mesh.rounding * np.linalg.norm(corner.across)
        on_corner |= is_on
        if is_on.any() and not corner.along.any():
            x = np.where(is_on[:, None], corner.origin, x)
    values = np.array(quantity(piece, Points.at(x)))
    if has_gradient and on_corner.any():
        values[np.flatnonzero(on_corner)[_is_unbounded(piece, x[on_corner])]] = np.nan
    return values


def _is_unbounded(piece: Piece, x: Floats) -> Mask:
    inward = piece.function.space.frame.centre - x
    far, near, nearer = (
        piece.function.jet(Points(x, share * inward, np.ones(len(x))), 1)[1].reshape(len(x), -1)
        for share in (0.5, 1e-6, 1e-12)
    )
    sizes = [np.linalg.norm(gradient, axis=1) for gradient in (far, near, nearer)]
    floor = 1e-6 * np.abs(piece.function(Points.at(x))).max(axis=1) / piece.function.space.frame.size
    return sizes[2] - sizes[1] > GROWTH * np.maximum(sizes[0], floor)


def _on_singular_edge(piece: Piece, x: Floats) -> Mask:
    if piece.edges is None:
        return np.zeros(len(x), bool)
    arms, spans = x[:, None] - piece.edges[:, 0], piece.edges[:, 1] - piece.edges[:, 0]
    shares = ((arms * spans).sum(axis=2) / ((spans**2).sum(axis=1) + 1e-300)).clip(0, 1)
    is_on = (np.abs(arms - shares[..., None] * spans).max(axis=2) <= 4 * piece.mesh.rounding).any(axis=1)
    if is_on.any():
        values, gradients = piece.function.jet(Points.at(np.r_[x[is_on], piece.simplices[:20].mean(axis=1)]), 1)
        size = np.abs(gradients).max() + 1e-3 * np.abs(values).max() / piece.function.space.frame.size
        is_on &= np.ptp(gradients, axis=0).max() > UNIFORM * size
    return is_on


def _refuse(x: Floats, is_outside: Mask, where: str) -> None:
    if is_outside.any():
        point = ", ".join(f"{value:.10g}" for value in x[is_outside.argmax()])
        others = f", as are {is_outside.sum() - 1} more" if is_outside.sum() > 1 else ""
        raise InputError(f"the point ({point}) is outside {where}{others}")
