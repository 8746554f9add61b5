"""Solids from loose faces, as IGES files have them. Gmsh's own healing loses poles, and bodies that touch."""

from __future__ import annotations

from collections import Counter

import gmsh
import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build.triangulation import place
from ridgepde.mesh.walls.sheets import connected

# Curves and faces whose centres and sizes agree to this share of the model's size are the same.
ALIKE = 1e-5
# OpenCASCADE sews across a fixed distance, 1e-6, so the model must have this size.
SEWING_SIZE = 1e-6 / ALIKE


def sewn(unit: float) -> dict[int, list[int]]:
    """Make the solids, and return the faces of theirs that each loose face has become. `unit` is for messages."""
    occ, slack = gmsh.model.occ, ALIKE * SEWING_SIZE
    faces = [number for _, number in gmsh.model.getEntities(2)]
    before, shells = marks(2, faces), _shells(faces, slack)
    loops = [occ.addSurfaceLoop(shell, sewing=True) for shell in shells]
    solids = [occ.addVolume([loop]) for loop in loops]
    occ.synchronize()
    for solid in solids:
        rim = _rim(solid, slack)
        if rim := np.setdiff1d(rim, _twins(rim, slack)).tolist():
            raise InputError(
                "it has no solid: its faces lie in no plane, and leave an opening at the curve whose centre is "
                f"{place(np.round(unit * marks(1, rim)[0, :3], 6))}. Export a solid"
            )
    holders = _holders(solids, shells, slack)
    for k, solid in enumerate(solids):
        # A shell within an odd number of others is a cavity of the innermost.
        cavities = [j for j, own in enumerate(holders) if k in own and len(own) == len(holders[k]) + 1]
        if len(holders[k]) % 2 or cavities:
            occ.remove([(3, solid)])
        if not len(holders[k]) % 2 and cavities:
            occ.addVolume([loops[k], *(loops[j] for j in cavities)], solid)
    occ.synchronize()
    made = sorted({face for _, solid in gmsh.model.getEntities(3) for face in _sides(3, solid)})
    return dict(zip(faces, alike(2, before, made, SEWING_SIZE), strict=True))


def alike(dimension: int, wanted: Floats, numbers: list[int], size: float) -> list[list[int]]:
    """Those of some curves or faces that have each of the `wanted` marks."""
    found = marks(dimension, numbers)
    return [
        [numbers[k] for k in np.flatnonzero(np.linalg.norm(found - mark, axis=1) < 10 * ALIKE * size)]
        for mark in wanted
    ]


def has_open_seam(size: float) -> bool:
    """Sewing leaves a face alone that is a whole shell, as a sphere is. The nodes on its seam must be merged."""
    return any(_rim(solid, ALIKE * size) for _, solid in gmsh.model.getEntities(3))


def _rim(solid: int, slack: float) -> list[int]:
    """The curves that only one of its faces has."""
    uses = Counter(curve for face in _sides(3, solid) for curve in _sides(2, face))
    return sorted(curve for curve, count in uses.items() if count == 1 and gmsh.model.occ.getMass(1, curve) > slack)


def _twins(curves: list[int], slack: float) -> Ints:
    """The pairs (n, 2) of them that are the same."""
    if not curves:
        return np.empty((0, 2), int)
    from scipy.spatial import KDTree

    return np.array(curves)[KDTree(marks(1, curves)).query_pairs(slack, output_type="ndarray")]


def _sides(dimension: int, number: int) -> list[int]:
    """A seam comes twice."""
    return [abs(side) for _, side in gmsh.model.getBoundary([(dimension, number)], combined=False)]


def marks(dimension: int, numbers: list[int]) -> Floats:
    """The centre and the size (n, 4) of each."""
    occ = gmsh.model.occ
    return np.array(
        [[*occ.getCenterOfMass(dimension, k), abs(occ.getMass(dimension, k)) ** (1 / dimension)] for k in numbers]
    )


def _shells(faces: list[int], slack: float) -> list[list[int]]:
    """Faces that share curves belong together. Bodies that touch are told apart by their order in the file."""
    uses = [(k, curve) for k, face in enumerate(faces) for curve in _sides(2, face)]
    owners, curves = np.array([each for each in uses if gmsh.model.occ.getMass(1, each[1]) > slack]).T
    kinds = connected(curves.max() + 1, _twins(np.unique(curves).tolist(), slack))[curves]
    bodies = connected(len(faces) + kinds.max() + 1, np.c_[owners, len(faces) + kinds])
    shells: list[list[int]] = []
    rims: dict[int, tuple[list[int], set[int]]] = {}
    for k, face in enumerate(faces):
        shell, rim = rims.setdefault(bodies[k], ([], set()))
        shell.append(face)
        for kind in kinds[owners == k]:
            rim ^= {kind}
        if not rim:
            shells.append(rims.pop(bodies[k])[0])
    # The rest may still close, where two faces divide their common edge differently.
    rest = [face for shell, _ in rims.values() for face in shell]
    return shells + [rest] * bool(rest)


def _holders(solids: list[int], shells: list[list[int]], slack: float) -> list[list[int]]:
    """For each solid, those that hold it. Of two that are the same, the first holds the second."""
    boxes = np.array([gmsh.model.getBoundingBox(3, solid) for solid in solids]) * np.repeat([-1, 1], 3)
    sizes = marks(3, solids)[:, 3]

    def holds(j: int, k: int) -> bool:
        is_larger = sizes[j] > sizes[k] + slack or (j < k and sizes[j] > sizes[k] - slack)
        if not is_larger or (boxes[j] < boxes[k] - 10 * slack).any():
            return False
        return all(gmsh.model.isInside(3, solids[j], point) for face in shells[k] for point in _points_on(face))

    return [[j for j in range(len(solids)) if j != k and holds(j, k)] for k in range(len(solids))]


def _points_on(face: int) -> list[Floats]:
    lower, upper = gmsh.model.getParametrizationBounds(2, face)
    grid = np.stack(np.meshgrid(*np.linspace(lower, upper, 7)[1::2].T), axis=2).reshape(-1, 2)
    return [gmsh.model.getValue(2, face, each) for each in grid if gmsh.model.isInside(2, face, each, parametric=True)]
