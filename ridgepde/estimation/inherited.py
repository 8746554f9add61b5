"""The error that a solution inherits from the fields in its data.

Only the size of a field's error is known, and not its shape. So this is a first-order estimate: the data move by that
much, and the solution moves by the same share of itself as the terms of its law do.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from math import dist

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.perturbation import by_fields, by_state, lengths, over_quantity, points_in, points_on, state_at
from ridgepde.estimation.weighted import Discrete
from ridgepde.law.conservation import Operator
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.patch import groups_of
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.solution.coupling import FieldValues, KnownField, known_fields
from ridgepde.solution.pieces import SEAM, Piecewise
from ridgepde.solution.readings import ROUGH_SIMPLICES, Reading
from ridgepde.solution.selection import spread
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.quantity import Quantity

# A field's error at a point may be this many times its root mean square, or so many times its jumps nearby.
AT_POINT, JUMP_MARGIN = 10.0, 3.0


@dataclass(frozen=True)
class Drift:
    """What the errors of the fields do to a solution."""

    value: float  # the root mean square of u's change
    share: float  # the change of ∇u, relative to its size
    slope: float  # that size


class InheritedErrors:
    def __init__(self, subdomains: Subdomains) -> None:
        self._subdomains = subdomains

    def drift(self, discrete: Discrete, rms: float, strain: float) -> Drift:
        """`rms` is the size of the solution, and `strain` that of any prestress."""
        subdomains, mesh = self._subdomains, self._subdomains.mesh
        if not self._in_law:
            return Drift(0.0, 0.0, 0.0)
        field = discrete.field
        sums, loads, given = np.zeros(4), list[tuple[Operator, Points, list[Floats]]](), 0.0
        for number, cells in groups_of(subdomains.cell_subdomains):
            material, points = subdomains.materials[number], points_in(mesh, cells)
            state = state_at(field, points, int(subdomains.law_materials[number]))
            stiffness, slopes = _sizes(material.flux.gradient, points, state), lengths(state[1]) + strain
            change = _change(material.flux, points, state) / (stiffness + 1e-300)
            sums += points.weights @ np.c_[np.ones(len(points)), slopes, change, stiffness * slopes / mesh.size]
            loads.append((material.source, points, state))
        zero = Program.of(0.0)
        for labels, parts in (
            (subdomains.facet_conditions, [(each.value, each.load) for each in subdomains.conditions]),
            (
                subdomains.facet_transmissions,
                [(each.jump, Operator(each.flux_jump, zero, zero, zero)) for each in subdomains.transmissions],
            ),
        ):
            facets, sides = np.nonzero(labels >= 0)
            for number, members in groups_of(labels[facets, sides]):
                value, load = parts[number]
                if known_fields([value, *load.programs]):
                    points = points_on(mesh, facets[members], sides[members])
                    loads.append((load, points, state := state_at(field, points)))
                    given = max(given, by_fields(value, points, state, field_error).max())
        share = sums[2] / (sums[1] or 1) + (given + self._through_pins()) / (rms or 1)
        share += sum(_share_of_load(*load, sums[3], rms) for load in loads)
        return Drift(float(share * rms), float(share), float(sums[1] / sums[0]))

    def bar(self, field: Piecewise, quantity: Quantity, reading: Reading, drift: Drift) -> float:
        if not (fields := [*self._in_law, *known_fields(quantity.programs)]):
            return 0.0
        point = quantity.tip.point if quantity.tip else reading.point if quantity.point is None else quantity.point
        gain = 1.0 if point is None else max(AT_POINT, *(_concentration(known, point) for known in fields))
        if not quantity.programs:
            return gain * drift.share * max(reading.magnitude, float(np.linalg.norm(np.asarray(reading.value))))

        def density(program: Program, points: Points, state: list[Floats]) -> Floats:
            steps = drift.value, drift.share * np.maximum(drift.slope, lengths(state[1]))
            return by_state(program, points, state, steps) + by_fields(
                program, points, state, partial(field_error, at=point)
            )

        return gain * over_quantity(field, quantity, reading, density)

    def _through_pins(self) -> float:
        """How far u moves with the pinned values. Two pins that are close together turn a body by a long lever."""
        pins, moved = self._subdomains.pins, 0.0
        for pin in pins:
            if fields := known_fields([pin.given]):
                point = np.array(pin.point)
                gain = max(AT_POINT, *(_concentration(known, point) for known in fields))
                arms = [dist(pin.point, other.point) for other in pins if other.point != pin.point]
                lever = self._subdomains.mesh.size / min(arms) if arms and self._subdomains.may_bend else 1.0
                moved += (
                    gain * lever * by_fields(pin.given, Points.at(point[None]), [], partial(field_error, at=point))[0]
                )
        return float(moved)

    @cached_property
    def _in_law(self) -> list[KnownField]:
        return known_fields([*self._subdomains.programs, *(pin.given for pin in self._subdomains.pins)])


def field_error(known: KnownField, order: int, at: Floats | None = None) -> float:
    """Of a derivative. The error has the degree that its patch lacks, and is steepest on the patch's rim."""
    if not order:
        return known.error
    pieces = known.function.pieces
    rates = np.array([piece.degree ** (1 if at is None else 2) / piece.function.space.frame.size for piece in pieces])
    rate = np.average(rates, weights=[piece.interior.sizes.sum() for piece in pieces])
    return (
        known.error * float(rate if at is None else max(rate, rates[FieldValues(known).owners(at[None])[0]])) ** order
    )


def _concentration(known: KnownField, point: Floats) -> float:
    """A field's error at a point over its root mean square, by its jumps round the patch. They peak at a corner."""
    values = FieldValues(known)
    piece, width = known.function.pieces[values.owners(point[None])[0]], len(point)
    seams = Simplices.of_facets(piece.mesh, piece.facets[piece.roles == SEAM])
    if not len(seams) or not known.error:
        return 0.0
    points = seams[spread(seams.sizes, ROUGH_SIMPLICES)].place(0.99 * np.eye(width) + 0.01 / width, np.ones(width))
    jumps = piece.function(points) - values.jet(points.x, -np.asarray(points.normals), 0)[0]
    return float(JUMP_MARGIN * lengths(jumps).max() / known.error)


def _sizes(program: Program, points: Points, state: list[Floats]) -> Floats:
    return lengths(program(points.x, points.normals, state, lambda _, x, __: np.zeros(len(x))))


def _change(operator: Operator, points: Points, state: list[Floats]) -> Floats:
    """(n,), of its value at the state."""
    factors = 1.0, lengths(state[0]), lengths(state[1])
    changes = [by_fields(program, points, state, field_error) for program in operator.programs[:3]]
    return np.sum([factor * change for factor, change in zip(factors, changes, strict=True)], axis=0)


def _share_of_load(load: Operator, points: Points, state: list[Floats], throughput: float, rms: float) -> float:
    """By which a source or a load on a wall moves u. `throughput` is the flux that crosses the domain."""
    if not (change := points.weights @ _change(load, points, state)):
        return 0.0
    constant, spring = (points.weights @ _sizes(program, points, state) for program in load.programs[:2])
    # One that draws u toward a value, as convection does, moves it no further than that value moves.
    return float(change / (throughput + (spring * rms if spring else constant) + 1e-300))
