"""What is sampled at each point."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.law.exact import Exact
from ridgepde.mesh.locate import locator_of
from ridgepde.patches.simplicial.patch import groups_of
from ridgepde.plotting.field import SampledField
from ridgepde.quadrature.points import Points
from ridgepde.solution.evaluation import in_piece
from ridgepde.solution.pieces import Piece, Piecewise


def values_at(field: Piecewise, x: Floats, owners: Ints, exact: Exact | None = None) -> dict[str, Floats]:
    """The point data of a SampledField at points (n, d), each in the piece that owns it."""
    data: dict[str, Floats] = {}
    for owner, members in groups_of(owners):
        for name, values in _in(field, field.pieces[owner], x[members], exact).items():
            if name not in data:
                data[name] = np.empty((len(x), *values.shape[1:]), values.dtype)
            data[name][members] = values
    return data


def is_flow(field: Piecewise) -> bool:
    return "speed" in field.pieces[0].outputs


def rounding_of(field: Piecewise, sampled: SampledField) -> float:
    """The velocity that the rounding of a flow's pressure drives, over its own. A fluid at rest has no other."""
    if not is_flow(field) or "pressure" not in sampled.point_data:
        return 0.0
    piece, data, dimension = field.pieces[0], sampled.point_data, sampled.dimension
    values, gradients = np.zeros((1, field.components)), np.zeros((1, field.components, dimension))
    speed = np.nanmax(np.abs((sampled.interior or sampled).point_data["u"]))
    gradients[0, 0, 1] = speed / np.ptp(sampled.points, axis=0).max()
    shear = np.abs(piece.outputs["stress"](piece.simplices[:1].mean(axis=1), None, (values, gradients))).max()
    return float(np.finfo(float).eps * np.nanmedian(np.abs(data["pressure"])) / shear) if shear > 0 else 0.0


def parts_of(field: Piecewise) -> dict[str, tuple[int, ...]]:
    """The `parts` of a SampledField. A velocity or a displacement that has a pressure beside it is just u."""
    shown = {each.name.replace(" ", "_"): each.shape for each in field.fields if not each.is_auxiliary}
    return {} if len(field.fields) < 2 or (len(shown) == 1 and "stress" in field.pieces[0].outputs) else shown


def _jet(piece: Piece, points: Points) -> Floats:
    """u beside ∇u: (n, c, 1 + d)."""
    return np.dstack(piece.function.jet(points, 1))


def _in(field: Piecewise, piece: Piece, x: Floats, exact: Exact | None) -> dict[str, Floats]:
    jet = in_piece(piece, x, _jet, True)
    values, gradients = jet[:, :, 0], jet[:, :, 1:]
    if (is_singular := np.isnan(values[:, 0])).any():  # only the gradient is unbounded there
        values[is_singular] = in_piece(piece, x[is_singular], lambda piece, points: piece.function(points), False)
    result = {"u": field.presented(values), "gradient": field.presented(gradients)}
    for name, program in piece.outputs.items():
        if name not in ("measure", "guessed_szz") and not (name == "von_mises" and is_flow(field)):
            result[name] = np.array(program(x, None, (values, gradients)))
    result["flux"] = field.presented(result["flux"])
    if exact is not None:
        is_mine = field.cell_material == piece.material
        which = np.full(len(x), exact.cell_piece[is_mine.argmax()])
        if np.ptp(exact.cell_piece[is_mine]):
            which = exact.cell_piece[locator_of(piece.mesh)(x, is_mine)]
        # A hair inside, since a formula may take the other side's value on a slit.
        inside = x + 1e-14 * (piece.function.space.frame.centre - x)
        known = np.zeros_like(values)
        for formula, members in groups_of(which):
            known[members, field.rows] = exact.values[formula](inside[members])
        result["error"] = field.presented(piece.function(Points.at(inside)) - known)
    return result
