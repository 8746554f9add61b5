"""Fluxes of a finite element solution, from its nodal reactions: they converge twice as fast as F·n itself."""

from typing import Any

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.domain import Tag
from ridgepde.studies.fem.field import ElementField
from ridgepde.studies.fem.reference import tabulated
from ridgepde.studies.fem.sides import Sides, side_conditions


def flux_through(field: ElementField, tag: Tag, region: Tag | None = None, direction: Floats | None = None) -> Any:
    """∫ F·n, with the shape of u, over the tagged sides of the cells in `region`."""
    grid, law = field.grid, field.law
    width, across = grid.dimension + 1, grid.across.ravel()
    is_inside = np.repeat(field.cells_in(region), width)
    is_tagged = is_inside & np.isin(grid.mesh_facets.ravel(), field.domain.facets_in(tag))
    is_bounding = (across < 0) | ~is_inside[across] | (side_conditions(law, grid) >= 0)
    if law.transmissions:
        materials = np.repeat(law.cell_material[grid.parents], width)
        is_bounding |= materials != materials[across]
    sides = Sides(grid, field.order, np.flatnonzero(is_inside & (is_bounding | is_tagged)))
    traces, is_unknown = _traces(field, sides)
    nodes, moments = sides.nodes(field.cell_nodes), sides.moments(traces)
    bounds, chosen = is_bounding[sides.numbers], is_tagged[sides.numbers]

    # What the reaction at a node has beyond the traces goes to the sides there whose flux is not prescribed.
    is_near = is_inside[::width] & np.isin(field.cell_nodes, nodes[chosen]).any(axis=1)
    excess, room = _reactions(field, np.flatnonzero(is_near)), np.zeros(field.nodal.shape)
    np.subtract.at(excess, nodes[bounds], moments[bounds])
    shares = (sides.weights.sum(axis=1) * bounds)[:, None, None] * is_unknown[:, None]
    np.add.at(room, nodes, shares)
    fluxes = (moments + shares * (excess / np.where(room > 0, room, 1))[nodes]).sum(axis=1)
    if direction is not None:
        # Of an inner facet's two sides: the one that n leaves if the flux may jump there, and otherwise their mean.
        has_twin = ((across >= 0) & is_inside[across] & (side_conditions(law, grid) < 0))[sides.numbers]
        signs = np.sign(sides.normals.mean(axis=1) @ direction)
        fluxes *= np.where(has_twin, np.where(bounds, signs > 0, signs / 2), 1)[:, None]
    return field.shaped(fluxes[chosen].sum(axis=0))


def _traces(field: ElementField, sides: Sides) -> tuple[Floats, Floats]:
    """F·n (k, q, c), taken from the condition where one prescribes it; and (k, c) where none does."""
    law, (count, points) = field.law, sides.weights.shape
    traces, is_unknown = np.empty((count, points, law.components)), np.ones((count, law.components), bool)
    materials = law.cell_material[field.grid.parents[sides.cells]]
    for material, side in np.unique(np.c_[materials, sides.sides], axis=0):
        rows = (materials == material) & (sides.sides == side)
        flux = field.values(dict(law.materials[material].outputs)["flux"], sides.cells[rows], sides.reference[side])
        traces[rows] = np.einsum("kqcd,kqd->kqc", flux, sides.normals[rows])
    conditions = side_conditions(law, field.grid)[sides.numbers]
    u = sides.basis @ field.nodal[sides.nodes(field.cell_nodes)]
    for index in np.unique(conditions[conditions >= 0]):
        condition, rows = law.conditions[index], conditions == index
        constant, slope = (sides.values(each, [u])[rows] for each in (condition.load.constant, condition.load.value))
        traces[rows] = np.where(condition.fixed, traces[rows], constant + np.einsum("kqij,kqj->kqi", slope, u[rows]))
        is_unknown[rows] = condition.fixed
    return traces, is_unknown


def _reactions(field: ElementField, cells: Ints) -> Floats:
    """∫ F·∇φ − S φ over `cells`, for every node's φ, (n, c)."""
    reactions = np.zeros(field.nodal.shape)
    materials = field.law.cell_material[field.grid.parents[cells]]
    for index, material in enumerate(field.law.materials):
        for batch, points, weights in field.rule(cells[materials == index]):
            basis, (u, gradient) = tabulated(field.order, points), field.state(batch, points, 1)
            constant, by_value, by_gradient = (field.values(p, batch, points) for p in material.source.programs[:3])
            source = constant + np.einsum("kqij,kqj->kqi", by_value, u)
            source += np.einsum("kqijd,kqjd->kqi", by_gradient, gradient)
            flux = field.values(dict(material.outputs)["flux"], batch, points)
            pulled_back = flux @ np.linalg.inv(field.grid.jacobians(batch, points)).swapaxes(2, 3)
            integrands = np.concatenate([-source[..., None], pulled_back], axis=3) * weights[..., None, None]
            np.add.at(reactions, field.cell_nodes[batch], np.einsum("kqcj,jqb->kbc", integrands, basis))
    return reactions
