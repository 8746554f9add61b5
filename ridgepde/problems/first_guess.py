"""A constant from which Newton's method can start, where the mean of the Dirichlet data is not enough."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.law.conservation import ConservationLaw, Operator
from ridgepde.patches.simplicial.patch import Facets, groups_of
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule
from ridgepde.symbolic.program import Program

SIMPLICES = 500  # of each material and each condition, which a guess makes do with


def uniform_guess(law: ConservationLaw) -> Program | None:
    """For a scalar with surroundings, pins or conductors: about the value at which it gains as much as it loses."""
    if (
        law.shape
        or not law.is_nonlinear
        or not (law.pins or any(each.ambients or each.conductor for each in law.conditions))
    ):
        return None
    mesh, (facets, sides) = law.domain.mesh, np.nonzero(law.facet_condition >= 0)
    walls = Simplices.of_facets(mesh, Facets.of(mesh, facets).flipped(sides == 1))
    conditions = [(law.conditions[k], _points(walls, own)) for k, own in groups_of(law.facet_condition[facets, sides])]
    held = [(each.value, at) for each, at in conditions if each.is_held and each.conductor is None]
    data = held or [(ambient, at) for each, at in conditions for ambient in each.ambients]
    if not data:
        return Program.of([law.pins[0].value if law.pins else 0.0])
    area = sum(at.weights.sum() for _, at in data)
    start = sum(_integral(program, at, 0.0) for program, at in data) / area

    cells = Simplices(mesh, mesh.points[mesh.cells], np.arange(len(mesh.cells)))
    materials = [(law.materials[k], _points(cells, own)) for k, own in groups_of(law.cell_material)]
    loads = [(each.source, at) for each, at in materials] + [(c.load, at) for c, at in conditions if not c.is_held]
    charge = sum(each.total for each in {each.conductor for each, _ in conditions} if each is not None)
    diffusion = sum(_integral(each.flux.gradient[0, 0, 0, 0], at, start) for each, at in materials) / law.domain.measure
    conductance = diffusion * area / mesh.size if held else 0.0

    def gain(u: float) -> float:
        return charge + conductance * (start - u) + sum(_total(load, at, u) for load, at in loads)

    # Only radiation and its like need more: with a held wall, the balance of the whole is a rough one.
    if not any(each.ambients and each.load.value.state_order >= 0 for each, _ in conditions):
        return Program.of([start])
    with np.errstate(all="ignore"):
        sign = np.sign(gain(start))
        trials = start + sign * (abs(start) or 1) * 2.0 ** np.arange(-20, 40, 0.5)
        return Program.of([next((u for u in trials if sign * gain(u) <= 0), start)])


def _points(pieces: Simplices, chosen: Ints) -> Points:
    some = pieces[chosen[:: len(chosen) // SIMPLICES + 1]]
    barycentric, weights = simplex_rule(some.simplices.shape[1] - 1, 2)
    return some.place(barycentric, weights * pieces.sizes[chosen].sum() / some.sizes.sum())


def _total(load: Operator, points: Points, u: float) -> float:
    return _integral(load.constant, points, u) + u * _integral(load.value, points, u)


def _integral(program: Program, points: Points, u: float) -> float:
    """For a constant u."""
    count, dimension = points.base.shape
    state: list[Floats] = [np.full((count, 1, *order * (dimension,)), u * (order == 0)) for order in range(3)]
    return float(points.weights @ program(points.x, points.normals, state, lambda *_: np.zeros(count)).ravel())
