"""Reported quantities, linearised about a solution of least squares: the right-hand sides of their adjoints."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.spots import Spot, extreme_spots, slopes_at
from ridgepde.formulations.least_squares.system import RowSystem
from ridgepde.law.conservation import ConservationLaw
from ridgepde.law.operator_coefficients import OperatorCoefficients
from ridgepde.patches.simplicial.patch import groups_of
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.solution.evaluation import in_piece
from ridgepde.solution.extremes import CORNER_GAP
from ridgepde.solution.integrals import flux_facets
from ridgepde.solution.pieces import Piece, Piecewise
from ridgepde.solution.readings import Reading, is_plain_value, piece_at, plain_reading, read
from ridgepde.solution.selection import parts_of, pieces_at
from ridgepde.symbolic import graph
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity


@dataclass(frozen=True, eq=False)
class RowFunctional:
    """A quantity of k components."""

    reading: Reading
    loads: Floats  # (this rank's unknowns, k): its derivative
    gains: Mapping[int, float]  # by patch, the most that a function of unit energy on it gives at its spot
    spots: Sequence[Spot]
    drains: Sequence[int]  # the patches whose loads a flux takes up directly


def linearised(
    law: ConservationLaw, system: RowSystem, field: Piecewise, quantity: Quantity, accuracy: float
) -> RowFunctional:
    spots: list[Spot] = []
    if quantity.kind in ("max", "min"):
        reading, spots = extreme_spots(field, quantity)
    else:
        reading = read(field, quantity, accuracy)
    if quantity.point is not None:
        number = piece_at(field, quantity)
        spots = [Spot(number, _just_inside(field.pieces[number], quantity.point[None]))]
    if reading.value is not None and (stand_in := _as_load(law, quantity)) is not quantity:
        quantity, load = stand_in, read(field, stand_in, accuracy)
        reading = replace(reading, value=load.value, bar=load.bar)

    rules, given = list[tuple[int, Points]](), dict[int, OperatorCoefficients]()
    if quantity.kind == "intensity":
        for number, points, kernels in quantity.tip.extraction(field).by_piece():
            rules.append((number, points))
            given[number] = OperatorCoefficients(np.zeros((len(points), 2)), kernels.swapaxes(1, 2))
    elif reading.value is not None:
        rules = [(spot.patch, spot.point) for spot in spots] or _rules(system, field, quantity)
    loads, gains = np.zeros((system.own_size, prod(quantity.shape))), dict[int, float]()
    with system.communicator.together():
        for number, points in rules:
            if (interior := system.interiors.get(number)) is not None:
                slopes = given.get(number) or _slopes(field.pieces[number], quantity, points)
                derivative, gains[number] = interior.basis.derivative(points, slopes)
                if not spots or number == spots[0].patch:
                    loads[system.places[number]] += derivative
    gains = {number: gain for theirs in system.communicator.gather(gains) for number, gain in theirs.items()}
    drains = [number for number, _ in rules] if quantity.kind == "flux" else []
    # The residuals are those of the rounded function, so the adjoint measures its rounding.
    return RowFunctional(replace(reading, rounding=0.0), loads, gains, spots, drains)


def linearised_values(
    system: RowSystem, field: Piecewise, quantities: Sequence[Quantity]
) -> dict[Quantity, RowFunctional]:
    """Those of the quantities that are plain values of u, with one evaluation for all that lie in a patch."""
    plain = [each for each in quantities if is_plain_value(each) and each.region is None]
    if not plain:
        return {}
    x = np.array([each.point for each in plain])
    readings, derivatives, gains, spots = {}, {}, {}, {}
    with system.communicator.together():
        for number, members in groups_of(pieces_at(field, x, is_inside=True)):
            if number < 0:  # which `read` explains
                continue
            piece, interior = field.pieces[number], system.interiors.get(number)
            values = in_piece(piece, x[members], lambda piece, at: piece.function(at), False)
            points = _just_inside(piece, x[members])
            found = None if interior is None else interior.basis.at_points(points)
            for k, member in enumerate(members.tolist()):
                rows = [node.data[0] for node in plain[member].program(piece.material).nodes]
                readings[member] = plain_reading(values[k, rows].reshape(plain[member].shape))
                spots[member] = Spot(number, points[k : k + 1])
                if found is not None:
                    derivatives[member], gains[member] = found[0][rows, k].T, float(np.linalg.norm(found[1][rows, k]))
    gains = {member: gain for theirs in system.communicator.gather(gains) for member, gain in theirs.items()}
    result = {}
    for member, spot in spots.items():
        loads = np.zeros((system.own_size, prod(plain[member].shape)))
        if member in derivatives:
            loads[system.places[spot.patch]] = derivatives[member]
        reading = replace(readings[member], rounding=0.0)
        result[plain[member]] = RowFunctional(reading, loads, {spot.patch: gains[member]}, [spot], [])
    return result


def _just_inside(piece: Piece, x: Floats) -> Points:
    """Since corner functions have no gradient at the corner itself."""
    return Points.at(x + CORNER_GAP * (piece.function.space.frame.centre - x))


def _rules(system: RowSystem, field: Piecewise, quantity: Quantity) -> list[tuple[int, Points]]:
    """The pieces that an integral, a mean or a flux is taken over, and a rule on each."""
    if quantity.kind == "flux":
        chosen = flux_facets(field, quantity.tag, quantity.region, quantity.direction)
        parts = [(k, Simplices.of_facets(field.domain.mesh, facets), 1.0) for k, facets, _ in chosen]
    else:
        parts = [(part.number, part.simplices, part.share) for part in parts_of(field, quantity.tag, quantity.region)]
    # An adjoint need only be rough.
    is_tagged = quantity.tag is not None
    rules = [
        (k, field.pieces[k].rule(simplices, -2) if is_tagged else system.patch_laws[k].space.validation_points, share)
        for k, simplices, share in parts
    ]
    weights = [share * rule.weights * field.pieces[k].measure(rule) for k, rule, share in rules]
    total = sum(each.sum() for each in weights) if quantity.kind == "mean" else 1.0
    return [(k, replace(rule, weights=own / total)) for (k, rule, _), own in zip(rules, weights, strict=True)]


def _slopes(piece: Piece, quantity: Quantity, points: Points) -> OperatorCoefficients:
    program = quantity.program(piece.material) if quantity.programs else piece.outputs["flux"]
    slopes = slopes_at(program, quantity, points, lambda: piece.function.jet(points, 1)).transpose(0, 3, 2, 1)
    if not quantity.programs:
        slopes = np.einsum(
            "qcaeb,qa->qceb", slopes.reshape(len(points), *program.shape, *slopes.shape[2:]), np.asarray(points.normals)
        )
    gradient = slopes[..., 1:] if slopes[..., 1:].any() else None
    return OperatorCoefficients(np.zeros(slopes.shape[:2]), slopes[..., 0], gradient)


def _as_load(law: ConservationLaw, quantity: Quantity) -> Quantity:
    """A flux that one condition prescribes as the integral of that load, which converges as u does, or is exact."""
    if quantity.kind != "flux" or quantity.region is not None or law.domain.axisymmetric:
        return quantity
    numbers = law.facet_condition[law.domain.facets_in(quantity.tag)]
    if (numbers[:, 1] >= 0).any() or np.ptp(numbers[:, 0]) or numbers[0, 0] < 0:
        return quantity
    condition = law.conditions[numbers[0, 0]]
    load = condition.load
    if condition.is_held or not load.gradient.is_zero or any(p.differentiated_samples for p in load.programs):
        return quantity
    u = [graph.leaf("state", (component,)) for component in range(law.components)]
    nodes = tuple(
        graph.total([constant, *map(graph.multiply, load.value[row].nodes, u)])
        for row, constant in enumerate(load.constant.nodes)
    )
    return replace(quantity, kind="integral", programs=(Program(nodes, quantity.shape),), direction=None)
