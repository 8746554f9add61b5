"""A vector of coefficients as a function: a sum of ridge features on each patch."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.formulations.galerkin.space import PatchSpace
from ridgepde.formulations.galerkin.system import System
from ridgepde.law.conservation import ConservationLaw
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.edges import SingularEdges
from ridgepde.patches.patch import CutFace
from ridgepde.patches.simplicial.patch import Facets
from ridgepde.solution.pieces import CONDITION, INTERFACE, SEAM, Piece, Piecewise
from ridgepde.spaces.local import LocalFunction


class FieldBuilder:
    """Keeps the geometry of each piece for as long as its patch and its walls last."""

    def __init__(self, law: ConservationLaw, subdomains: Subdomains, edges: SingularEdges, has_fluxes: bool) -> None:
        """A numerical flux belongs to a whole face, so pieces have none where a face may hold several tags."""
        self._law, self._subdomains, self._edges, self._has_fluxes = law, subdomains, edges, has_fluxes
        self._pieces: WeakKeyDictionary[PatchSpace, tuple[list[tuple[CutFace, int]], Piece]] = WeakKeyDictionary()

    def restate(self, law: ConservationLaw, subdomains: Subdomains) -> None:
        """Take another load case."""
        self._law, self._subdomains = law, subdomains
        for part, (walls, piece) in self._pieces.items():
            self._pieces[part] = walls, replace(piece, mesh=law.domain.mesh, outputs=dict(part.material.outputs))

    def __call__(self, system: System, x: Floats) -> Piecewise:
        space, unknowns, pieces = system.space, system.restricted(x), []
        through: dict[tuple[CutFace, int], Floats] = defaultdict(lambda: np.zeros(x.shape[1]))
        for each in space.faces:
            for side in range(len(each.sides) if each.face.is_wall and not each.is_free else 0):
                wall = (each.face.walls[side], 0) if each.face.walls else (each.face, side)
                through[wall] += system.flux(each, side, unknowns)
        for part in space.patches:
            walls = [(face, side) for face, side in part.patch.sides() if face.is_wall]
            function = part.basis.function(x[space.rows(part.patch)])
            known, piece = self._pieces.get(part) or (None, None)
            if piece is None or known != walls:
                piece = self._piece(part, walls, function)
            fluxes, start = np.zeros((len(piece.roles), x.shape[1])), 0
            for face, side in walls:
                flux = through[face, side] / face.areas.sum()
                fluxes[start : (start := start + len(face.areas))] = face.areas[:, None] * flux
            pieces.append(replace(piece, function=function, fluxes=fluxes if self._has_fluxes else None))
            self._pieces[part] = walls, pieces[-1]
        law = self._law
        return Piecewise(law.domain, law.shape, law.cell_material, pieces, law.complex_shape, law.fields)

    def _piece(self, part: PatchSpace, walls: list[tuple[CutFace, int]], function: LocalFunction) -> Piece:
        subdomains, patch, mesh = self._subdomains, part.patch, self._law.domain.mesh

        def in_domain(numbers: Ints, parents: Ints) -> Ints:
            return numbers if subdomains.mesh is mesh else np.where(numbers < 0, -1, parents[numbers])

        sides = walls + [(face, side) for face, side in patch.sides() if not face.is_wall]
        facets = Facets.joined([face.facets.flipped() if side else face.facets for face, side in sides])
        cells, numbers = (
            in_domain(facets.cells, subdomains.cell_parents),
            in_domain(facets.numbers, subdomains.facet_parents),
        )
        unbounded = patch.segments[self._edges.is_unbounded[patch.edges]]
        return Piece(
            mesh,
            int(subdomains.law_materials[patch.subdomain]),
            patch.simplices,
            in_domain(patch.cells, subdomains.cell_parents),
            Facets(facets.vertices, facets.normals, cells, numbers),
            np.repeat([_role(face) for face, _ in sides], [len(face.facets) for face, _ in sides]),
            function,
            part.degree + 1,
            part.span.corners,
            dict(part.material.outputs),
            edges=unbounded if len(unbounded) and not part.span.corners else None,
        )


def _role(face: CutFace) -> int:
    if len(face.sides) == 1:
        return CONDITION
    return INTERFACE if face.label >= 0 or face.sides[0].subdomain != face.sides[1].subdomain else SEAM
