"""How far an expression moves when u, or a field in it, is moved by a given amount."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.mesh import Mesh
from ridgepde.patches.simplicial.patch import Facets
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule
from ridgepde.solution.coupling import FieldValues, KnownField
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.readings import ROUGH_PIECES, Reading, rough_points
from ridgepde.solution.selection import materials_in, parts_of, pieces_at, spread
from ridgepde.symbolic import graph
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity

# The size of data need only be rough, so it is taken from about so many points.
POINTS = 400
# A field is moved by at least this share of its size, so that a step in the data meets some of the points.
SECANT = 1e-2


def points_in(mesh: Mesh, cells: Ints) -> Points:
    return _few(Simplices(mesh, mesh.points[mesh.cells[cells]], cells))


def points_on(mesh: Mesh, facets: Ints, sides: Ints) -> Points:
    return _few(Simplices.of_facets(mesh, Facets.of(mesh, facets).flipped(sides == 1)))


def _few(simplices: Simplices) -> Points:
    """With weights that sum to the measure."""
    chosen, dimension = spread(simplices.sizes, POINTS), simplices.simplices.shape[1] - 1
    count = int(np.clip((POINTS / len(chosen)) ** (1 / dimension), 1, 8))
    points = simplices[chosen].place(*simplex_rule(dimension, count))
    return replace(points, weights=points.weights * (simplices.sizes.sum() / points.weights.sum()))


def lengths(values: Floats) -> Floats:
    """(n,), and 0 where there is no value."""
    return np.linalg.norm(np.nan_to_num(values, posinf=0, neginf=0).reshape(len(values), -1), axis=1)


def by_state(program: Program, points: Points, state: Sequence[Floats], steps: Sequence[Floats | float]) -> Floats:
    """The most (n,) that one entry of u, and one of ∇u, move it by steps of these sizes."""
    base, total = program(points.x, points.normals, state), np.zeros(len(points))
    for order, step in enumerate(steps[: program.state_order + 1]):
        most = np.zeros(len(points))
        for index in np.ndindex(state[order].shape[1:]):
            moved = [each.copy() for each in state]
            moved[order][:, *index] += step
            most = np.maximum(most, lengths(program(points.x, points.normals, moved) - base))
        total += most
    return total


def by_fields(
    program: Program, points: Points, state: Sequence[Floats], error_of: Callable[[KnownField, int], float]
) -> Floats:
    """What (n,) the errors of its fields, and of their derivatives of each order, move it by."""
    squares = np.zeros(len(points))
    leaves = [node for node in graph.walk(program.nodes, graph.SAMPLE) if not node.args and node.data[0].is_field]
    if not leaves or program.differentiated_samples:
        return squares
    base = program(points.x, points.normals, state)
    for leaf in leaves:
        known = leaf.data[0].function.known
        gain = max(1.0, SECANT / max(known.estimate, 1e-300))
        moved = _shifted(program, leaf, gain * error_of(known, len(leaf.data[1])))
        squares += (lengths(moved(points.x, points.normals, state) - base) / gain) ** 2
    return np.sqrt(squares)


def _shifted(program: Program, leaf: graph.Node, step: float) -> Program:
    moved = graph.add(leaf, graph.number(step))
    nodes = graph.rewritten(program.nodes, graph.SAMPLE, lambda node, _: moved if node is leaf else None)
    return Program(tuple(nodes), program.shape)


def state_at(field: Piecewise, points: Points, material: int | None = None) -> list[Floats]:
    """u and ∇u."""
    return FieldValues(KnownField("u", field), material).whole_jet(points.x, points.normals, 1)


def over_quantity(
    field: Piecewise, quantity: Quantity, reading: Reading, density: Callable[[Program, Points, list[Floats]], Floats]
) -> float:
    """The value, the mean or the integral of `density` (n,), wherever the quantity's own expression is taken."""
    total = measure = 0.0
    for material, points, state in _samples(field, quantity, reading):
        total += float(points.weights @ density(quantity.program(material), points, state))
        measure += points.weights.sum()
    return float(total if quantity.kind == "integral" else total / (measure or 1))


def _samples(field: Piecewise, quantity: Quantity, reading: Reading) -> Iterator[tuple[int, Points, list[Floats]]]:
    """By material."""
    point = reading.point if quantity.point is None else quantity.point
    if point is not None and not any(program.uses & graph.NORMAL for program in quantity.programs):
        piece = field.pieces[pieces_at(field, point[None], materials_in(field, quantity.region))[0]]
        yield piece.material, (at := Points.at(point[None])), piece.function.jet(at, 1)
        return
    parts = parts_of(field, quantity.tag, quantity.region)
    sizes = np.array([part.share * part.simplices.sizes.sum() for part in parts])
    chosen = spread(sizes, ROUGH_PIECES)
    for material in {parts[k].piece.material for k in chosen}:
        rules, jets = [], []
        for part in (parts[k] for k in chosen if parts[k].piece.material == material):
            points = rough_points(part.simplices)
            scale = part.share * part.piece.measure(points) * sizes.sum() / sizes[chosen].sum()
            rules.append(replace(points, weights=scale * points.weights))
            jets.append(part.piece.function.jet(points, 1))
        yield material, Points.joined(rules), [np.concatenate(each) for each in zip(*jets, strict=True)]
