"""A vector of coefficients as a function: a sum of ridge features on each patch."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.formulations.galerkin.system import System
from ridgepde.geometry.patches import Facets
from ridgepde.solution.pieces import CONDITION, INTERFACE, SEAM, Piece, Piecewise
from ridgepde.symbolic.law import ConservationLaw


def field_of(law: ConservationLaw, system: System, x: Floats) -> Piecewise:
    space, zoning = system.space, system.space.zoning
    rims: list[list[tuple[Facets, Ints, Floats]]] = [[] for _ in space.patches]
    for part in space.faces:
        face = part.face
        is_interface = face.label >= 0 or face.sides[0].zone != face.sides[-1].zone
        roles = np.full(len(face.facets), CONDITION if len(face.sides) == 1 else INTERFACE if is_interface else SEAM)
        for side, patch in enumerate(face.sides):
            flux = system.flux(part, side, x) if face.is_wall else np.zeros(zoning.components)
            facets = face.facets.flipped() if side else face.facets
            rims[space.index[patch]].append((facets, roles, np.outer(face.areas / face.areas.sum(), flux)))

    def in_domain(numbers: Ints, parents: Ints) -> Ints:
        return numbers if zoning.mesh is law.domain.mesh else np.where(numbers < 0, -1, parents[numbers])

    pieces = []
    for part, rim in zip(space.patches, rims, strict=True):
        parts, roles, fluxes = zip(*rim, strict=True)
        facets, interior = Facets.joined(parts), part.patch.interior
        cells, numbers = in_domain(facets.cells, zoning.cell_parents), in_domain(facets.numbers, zoning.facet_parents)
        pieces.append(
            Piece(
                law.domain.mesh,
                int(zoning.zone_origins[part.patch.zone]),
                interior.simplices,
                in_domain(interior.cells, zoning.cell_parents),
                Facets(facets.vertices, facets.normals, cells, numbers),
                np.concatenate(roles),
                part.basis.function(x[space.rows(part.patch)]),
                part.degree + 1,
                part.span.corners,
                dict(part.material.outputs),
                np.concatenate(fluxes),
            )
        )
    return Piecewise(law.domain, law.shape, law.cell_material, pieces)
