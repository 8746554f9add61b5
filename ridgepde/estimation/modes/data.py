"""What no refinement lowers in the error of an eigenvalue: that of the shape, and those of the fields in the data."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.inherited import field_error
from ridgepde.estimation.modes.indicators import balances
from ridgepde.estimation.perturbation import by_fields, lengths
from ridgepde.formulations.galerkin.space import Space
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule
from ridgepde.solution.coupling import known_fields
from ridgepde.solution.readings import rough_points
from ridgepde.symbolic.program import Program


def by_shape(space: Space, x: Floats, eigenvalues: Floats) -> Floats:
    """For modes (functions, c, m). A wall that moves by δ adds δ times the densities of both energies (Hadamard)."""
    subdomains, errors = space.subdomains, np.zeros(len(eigenvalues))
    if (gaps := subdomains.domain.gaps) is None:
        return errors
    mesh, rule = subdomains.mesh, simplex_rule(subdomains.mesh.dimension - 1, 1)
    distances = np.r_[np.r_[gaps.distances, 0][subdomains.facet_parents], 0]
    for part in space.patches:
        for face in part.patch.faces:
            if face.is_wall and len(facets := face.facets[distances[face.facets.numbers] > 0]):
                points = Simplices.of_facets(mesh, facets).place(*rule)
                jets, terms, inertia = balances(part, points, x[space.rows(part.patch)], eigenvalues)
                densities = np.abs((jets * terms).sum(axis=(1, 2))) + np.abs((jets[:, 0] * inertia).sum(axis=1))
                errors += (distances[facets.numbers] * points.weights) @ densities
    return errors


def by_inheritance(space: Space, x: Floats, eigenvalues: Floats) -> Floats:
    """To first order, each term of Rayleigh's quotient moves as its coefficient does."""
    subdomains, errors = space.subdomains, np.zeros(len(eigenvalues))
    if not known_fields(subdomains.programs):
        return errors

    def moved(program: Program | None, points: Points) -> Floats:
        assert program is not None
        return points.weights * by_fields(program, points, [], field_error)

    for part in space.patches:
        points, material = rough_points(part.patch.interior), part.material
        jets, terms, _ = balances(part, points, x[space.rows(part.patch)], eigenvalues)
        squares, strains = (jets[:, 0] ** 2).sum(axis=1), np.abs((jets * terms)[:, 1:].sum(axis=(1, 2)))
        stiffness = lengths(part.law_values(points, None)(material.flux.gradient))
        errors += (moved(material.flux.gradient, points) / stiffness) @ strains
        errors += moved(material.source.value, points) @ squares
        errors += moved(material.capacity, points) @ squares * np.abs(eigenvalues)
    for face in space.faces:
        if known_fields(face.programs):
            points, part = face.validation_points, face.sides[0]
            jets, terms, _ = balances(part, points, x[space.rows(part.patch)], eigenvalues)
            if len(face.sides) == 1:
                errors += moved(face.condition.load.value, points) @ (jets[:, 0] ** 2).sum(axis=1)
            else:
                fluxes = np.einsum("qa,qacm->qcm", np.asarray(points.normals), terms[:, 1:])
                errors += moved(subdomains.transmissions[face.face.label].resistance, points) @ (fluxes**2).sum(axis=1)
    return errors
