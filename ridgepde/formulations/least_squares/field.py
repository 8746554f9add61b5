"""A solution of least squares as a piecewise function."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ridgepde.arrays import Ints
from ridgepde.formulations.least_squares.approximation import Approximation
from ridgepde.law.conservation import ConservationLaw
from ridgepde.patches.simplicial.patch import Face, Facets, Patch
from ridgepde.solution.pieces import CONDITION, INSIDE, INTERFACE, SEAM, Piece, Piecewise


def pieces_of(law: ConservationLaw, approximation: Approximation) -> Piecewise:
    subdomains = approximation.subdomains

    def in_domain(numbers: Ints, parents: Ints) -> Ints:
        return np.where(numbers < 0, -1, parents[numbers])

    def role(face: Face) -> int:
        if len(face.sides) == 1:
            return CONDITION
        return INTERFACE if face.label >= 0 or face.sides[0].subdomain != face.sides[1].subdomain else SEAM

    def facets_of(patch: Patch, faces: Sequence[Face]) -> tuple[Facets, Ints]:
        parts = [face.facets if face.sides[0] is patch else face.facets.flipped() for face in faces]
        parts.append(patch.links[subdomains.markers.kinds[patch.links.numbers] > 0])
        facets = Facets.joined(parts)
        cells, numbers = (
            in_domain(facets.cells, subdomains.cell_parents),
            in_domain(facets.numbers, subdomains.facet_parents),
        )
        roles = np.repeat([*map(role, faces), INSIDE], [len(part) for part in parts])
        return Facets(facets.vertices, facets.normals, cells, numbers), roles

    pieces = [
        Piece(
            law.domain.mesh,
            int(subdomains.law_materials[patch_law.patch.subdomain]),
            patch_law.patch.simplices,
            in_domain(patch_law.patch.cells, subdomains.cell_parents),
            *facets_of(patch_law.patch, faces),
            function,
            patch_law.space.degree,
            patch_law.space.enrichment.graded,
            dict(patch_law.material.outputs),
        )
        for patch_law, function, faces in zip(
            approximation.patch_laws, approximation.functions, approximation.faces, strict=True
        )
    ]
    return Piecewise(law.domain, law.shape, law.cell_material, pieces, law.complex_shape, law.fields)
