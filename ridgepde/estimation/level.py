"""The level from which errors are measured, so that kelvin and Celsius get the same accuracy."""

from __future__ import annotations

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.law.conservation import Condition
from ridgepde.law.subdomains import Subdomains
from ridgepde.mesh.mesh import lattice
from ridgepde.patches.simplicial.patch import Facets, groups_of
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.symbolic import graph

# The range of a condition's data is taken from about this many points.
POINTS = 4000
# They keep this share of a facet from its rim, where the data may jump or have no value.
INSET = 1e-9

_RANGES: WeakKeyDictionary[Subdomains, Floats] = WeakKeyDictionary()


def level_of(subdomains: Subdomains, mean: Floats) -> Floats:
    """The numbers (c,) nearest to u's mean (c,) within the range of the Dirichlet and ambient data.

    A component with no such data, or to which a constant cannot be added, has the level 0. Only the first call costs.
    """
    if subdomains not in _RANGES:
        _RANGES[subdomains] = _data_range(subdomains)
    return np.clip(mean, *_RANGES[subdomains])


def _data_range(subdomains: Subdomains) -> Floats:
    """(2, c)."""
    lower, upper = np.full(subdomains.components, np.inf), np.full(subdomains.components, -np.inf)
    may_shift = [_may_shift(subdomains, component) for component in range(subdomains.components)]
    facets, sides = np.nonzero(subdomains.facet_conditions >= 0)
    for number, members in groups_of(subdomains.facet_conditions[facets, sides]) if any(may_shift) else ():
        for component, values in _data(subdomains, subdomains.conditions[number], facets[members], sides[members]):
            values = values[np.isfinite(values)]
            lower[component] = values.min(initial=lower[component])
            upper[component] = values.max(initial=upper[component])
    for pin in subdomains.pins:
        lower[pin.component], upper[pin.component] = (
            min(lower[pin.component], pin.value),
            max(upper[pin.component], pin.value),
        )
    return np.where(may_shift & (lower <= upper), [lower, upper], 0.0)


def _may_shift(subdomains: Subdomains, component: int) -> bool:
    """Whether the equation sees only the derivatives of this component."""
    value = graph.leaf("state", (component,))
    for material in subdomains.materials:
        nodes = [node for program in material.residual.programs for node in program.nodes]
        if not material.residual.value[:, component].is_zero or value in graph.walk(nodes, graph.STATE):
            return False
    return True


def _data(subdomains: Subdomains, condition: Condition, facets: Ints, sides: Ints) -> Iterator[tuple[int, Floats]]:
    """Each component's given values, or those at which its load vanishes."""
    if condition.conductor is not None:
        return
    points = _points(subdomains, facets, sides) if condition.ambients else None
    if points is not None:
        yield from ((0, ambient(points.x, points.normals)) for ambient in condition.ambients)
        return
    for component, is_fixed in enumerate(condition.fixed):
        load = condition.load
        programs = (
            [condition.value[component]] if is_fixed else [load.constant[component], load.value[component, component]]
        )
        if (not is_fixed and programs[1].is_zero) or any(
            p.state_order >= 0 or p.differentiated_samples for p in programs
        ):
            continue
        if all(program.constant is not None for program in programs):
            values = [np.reshape(np.asarray(program.constant), 1) for program in programs]
        else:
            points = _points(subdomains, facets, sides) if points is None else points
            values = [program(points.x, points.normals) for program in programs]
        with np.errstate(all="ignore"):
            given = values[0] if is_fixed else -values[0] / values[1]
        yield component, given


def _points(subdomains: Subdomains, facets: Ints, sides: Ints) -> Points:
    mesh, step = subdomains.mesh, len(facets) // POINTS + 1
    facets, sides = facets[::step], sides[::step]
    degree = int(np.clip((POINTS / len(facets)) ** (1 / (mesh.dimension - 1)), 1, 16))
    nodes = lattice(mesh.dimension - 1, degree) / degree
    nodes = (1 - INSET) * np.c_[1 - nodes.sum(axis=1), nodes] + INSET / mesh.dimension
    return Simplices.of_facets(mesh, Facets.of(mesh, facets).flipped(sides == 1)).place(nodes, np.ones(len(nodes)))
