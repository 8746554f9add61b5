"""From a model in Gmsh to curved cells that follow it closely, with the distance that remains."""

from __future__ import annotations

from dataclasses import dataclass, replace

import gmsh
import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build.building import Parts, build
from ridgepde.mesh.build.coordinates import own_coordinates
from ridgepde.mesh.build.mesh_data import MeshData, split_by
from ridgepde.mesh.build.triangulation import place
from ridgepde.mesh.cad.model import Entity, Model
from ridgepde.mesh.cad.sewing import ALIKE, has_open_seam
from ridgepde.mesh.groups import Group
from ridgepde.mesh.rows import find_rows
from ridgepde.mesh.shapes import shape
from ridgepde.mesh.walls.bending import bent_parts
from ridgepde.mesh.walls.bulges import Bulges, Projection, edges_of, longest_edges
from ridgepde.mesh.walls.gaps import Gaps
from ridgepde.mesh.walls.sheets import Ridges

# By dimension: the cells' degree, the higher one that is tried before smaller cells, and their number round a circle.
DEGREES, PER_CIRCLE = {2: (6, 8), 3: (4, 6)}, {2: 32, 3: 12}
# The mean gap of a face, over its facets' length, aims at this share of the tolerance, and never at more than LOOSEST.
SHARE, LOOSEST = 0.05, 1e-4
DEFAULT_TOLERANCE = {2: 1e-6, 3: 1e-4}
# Cells' lengths, over the model's size. The least keeps them from vanishing at the tip of a cone.
LONGEST, SHORTEST = 0.2, {2: 1e-5, 3: 2e-3}
# Faces that miss the aim get smaller cells, so many times, while the walls have no more facets than this.
ATTEMPTS, AMPLE_FACETS = 6, {2: 1_000, 3: 3_000}
STEEP = 0.7  # radians; the facets of two faces that turn by less may be bent to a straight angle
MAX_FACETS = 200_000
SIMPLICES = {1: (1, "line"), 2: (2, "triangle"), 3: (4, "tetra")}  # Gmsh's code, and the shape
REMEDY = "Ask for less; in Python, give Domain.read this tolerance too"


@dataclass(frozen=True, eq=False)
class Elements:
    """Those of one dimension."""

    vertices: Ints  # (n, k + 1), sorted
    owners: Ints  # (n,): the curve, face or solid of each

    def __getitem__(self, which: Ints) -> Elements:
        return Elements(self.vertices[which], self.owners[which])


@dataclass(frozen=True, eq=False)
class Attempt:
    parts: Parts
    gaps: Gaps
    faces: dict[
        int, tuple[float, float]
    ]  # the mean gap of each, over its facets' length; and that in the model's units
    facets: int

    @property
    def worst(self) -> float:
        return max(gap for gap, _ in self.faces.values())


def meshed(model: Model, scale: float, tolerance: float | None) -> tuple[Parts, Gaps]:
    """The best of a few meshes."""
    dimension, per_circle, degree = model.dimension, PER_CIRCLE[model.dimension], DEGREES[model.dimension][0]
    aim = min(LOOSEST, SHARE * (tolerance or DEFAULT_TOLERANCE[dimension]))
    attempts: list[Attempt] = []
    lengths: dict[int, float] = {}
    failure = ""
    for _ in range(ATTEMPTS):
        try:
            _generate(model, per_circle, lengths)
            attempts.append(last := _attempt(model, scale * model.unit, degree))
        except _MeshingError as error:  # as where the facets of a thin curved wall cross those of its other side
            failure, per_circle = str(error), 2 * per_circle
            if attempts:
                break
            continue
        coarse = {owner: length / 2 for owner, (gap, length) in last.faces.items() if gap > aim}
        if coarse and degree < DEGREES[dimension][1] and last.worst <= LOOSEST:
            degree = DEGREES[dimension][1]
            continue
        is_stuck = len(attempts) > 1 and attempts[-2].worst / 2 < last.worst <= LOOSEST  # at the file's own precision
        if not coarse or is_stuck or last.facets > AMPLE_FACETS[dimension] * (5 if last.worst > 10 * LOOSEST else 1):
            break
        lengths |= coarse
    if not attempts:
        raise InputError(f"Gmsh cannot mesh it ({failure[:200]}). Repair it, or remove its smallest features")
    best = min(attempts, key=lambda attempt: attempt.worst)
    return best.parts, best.gaps


class _MeshingError(Exception):
    pass


def _generate(model: Model, per_circle: int, lengths: dict[int, float]) -> None:
    dimension, fields = model.dimension, gmsh.model.mesh.field
    options = {
        "MeshSizeFromCurvature": per_circle,
        "MinimumCirclePoints": per_circle,
        "MeshSizeMax": LONGEST * model.size,
        "MeshSizeMin": min([SHORTEST[dimension] * model.size, *lengths.values()]),
        "MeshSizeFromPoints": 0,
        "MeshSizeExtendFromBoundary": 0,
        "LcIntegrationPrecision": 1e-4,  # of where vertices lie along a curve; the default is most of the time
    }
    for name, value in options.items():
        gmsh.option.setNumber(f"Mesh.{name}", value)
    gmsh.model.mesh.clear()
    for number in fields.list():
        fields.remove(number)
    for owner, length in lengths.items():
        fields.setNumber(field := fields.add("Constant"), "VIn", length)
        fields.setNumbers(field, "SurfacesList" if dimension == 3 else "CurvesList", [owner])
    if lengths:
        each = list(fields.list())
        fields.setNumbers(least := fields.add("Min"), "FieldsList", each)
        fields.setAsBackgroundMesh(least)
    for step in dimension - 1, dimension:
        if step == 3 and has_open_seam(model.size):
            gmsh.option.setNumber("Geometry.Tolerance", ALIKE)
            gmsh.model.mesh.removeDuplicateNodes()
        # After an exception in meshing, Gmsh would never mesh again.
        gmsh.option.setNumber("General.AbortOnError", 1)
        gmsh.model.mesh.generate(step)
        gmsh.option.setNumber("General.AbortOnError", 2)
        if error := gmsh.logger.getLastError():
            raise _MeshingError(error)
        if step < dimension and (count := len(gmsh.model.mesh.getElementsByType(step)[0])) > MAX_FACETS:
            raise InputError(f"its walls need {count:,} facets, and the limit is {MAX_FACETS:,}. Remove small features")


def _elements(dimension: int, rows: Ints) -> Elements:
    """`rows` takes Gmsh's numbers of nodes to those of points."""
    owners = [number for _, number in gmsh.model.getEntities(dimension)]
    nodes = [gmsh.model.mesh.getElementsByType(SIMPLICES[dimension][0], owner)[1] for owner in owners]
    vertices = np.sort(rows[np.concatenate(nodes).astype(int).reshape(-1, dimension + 1)], axis=1)
    elements = Elements(vertices, np.repeat(owners, [len(each) // (dimension + 1) for each in nodes]))
    return elements[np.flatnonzero((np.diff(vertices) > 0).all(axis=1))]  # the curve at a pole has no length


def _attempt(model: Model, scale: float, degree: int) -> Attempt:
    """Of the mesh that Gmsh holds."""
    dimension = model.dimension
    numbers, coordinates, _ = gmsh.model.mesh.getNodes()
    rows = np.zeros(int(numbers.max()) + 1, int)
    rows[numbers] = np.arange(len(numbers))
    points, elements = coordinates.reshape(-1, 3), {k: _elements(k, rows) for k in range(1, dimension + 1)}
    if empty := {number for _, number in gmsh.model.getEntities(dimension)} - set(elements[dimension].owners.tolist()):
        centre = scale * np.array(gmsh.model.occ.getCenterOfMass(dimension, min(empty)))
        raise _MeshingError(f"the body at {place(centre)} gets no cells")
    # The mesh keeps the order of its points, and only those that cells use.
    used = np.unique(elements[dimension].vertices)
    renumbered = np.full(len(points), -1)
    renumbered[used] = np.arange(len(used))
    elements = {k: replace(each, vertices=renumbered[each.vertices]) for k, each in elements.items()}
    elements = {k: each[np.flatnonzero(each.vertices.min(axis=1) >= 0)] for k, each in elements.items()}
    parts, frame = _straight(model, points[used], elements, scale)

    mesh, walls = parts[0], elements[dimension - 1]
    shift = points[used[0]] - mesh.points[0] @ (back := np.linalg.pinv(frame))

    def onto(k: int, owners: Ints) -> Projection:
        return lambda x: x + (_closest(k, owners, at := x @ back + shift) - at) @ frame

    curved = {k: elements[k][_curved(k, elements[k].owners)] for k in range(1, dimension)}
    bulges = Bulges(mesh.points, degree)
    bulges.fit(curved[1].vertices, onto(1, curved[1].owners))
    if dimension == 3:
        edges, first = np.unique(edges_of(curved[2].vertices).reshape(-1, 2), axis=0, return_index=True)
        is_inner = find_rows(elements[1].vertices, edges) < 0
        bulges.fit(edges[is_inner], onto(2, curved[2].owners[first[is_inner] // 3]))
        bulges.fit(curved[2].vertices, onto(2, curved[2].owners))
    ridges = Ridges.of(mesh.points, walls.vertices)
    owners = walls.owners[ridges.pairs]
    is_inner = owners[:, 0] == owners[:, 1]
    is_plane = is_inner & ~np.isin(owners[:, 0], curved[dimension - 1].owners)
    parts, _ = bent_parts(parts, bulges, walls.vertices, ridges[is_inner | (ridges.turns < STEEP)], ridges[is_plane])

    distances = bulges.gaps_of(walls.vertices, [(each.vertices, onto(k, each.owners)) for k, each in curved.items()])
    sizes = longest_edges(mesh.points[walls.vertices])
    # The error is a ripple between the nodes, whose slope is four times its height over its length.
    gaps = Gaps.on(
        parts[0], walls.vertices, distances, 4 * bulges.degree * distances / sizes, is_measured=True, remedy=REMEDY
    )

    faces = {}
    for owner, own in split_by(walls.owners, np.arange(len(sizes))):
        # A mean, since the facets at the tip of a cone keep their shape however small they are.
        areas = sizes[own] ** (dimension - 1)
        length = np.average(sizes[own], weights=areas * (distances[own] + mesh.rounding)) / scale
        faces[owner] = float(areas @ distances[own] / (areas @ sizes[own])), float(length)
    return Attempt(parts, gaps, faces, len(sizes))


def _straight(model: Model, points: Floats, elements: dict[int, Elements], scale: float) -> tuple[Parts, Floats]:
    """The straight cells with their tags, and the matrix (3, d) that takes the model's points to theirs."""
    mesh_data, dimension = MeshData(scale * points, warnings=list(model.warnings)), model.dimension
    added = {k: mesh_data.add(shape(SIMPLICES[k][1]), elements[k].vertices) for k in (dimension, dimension - 1)}
    frame = scale * own_coordinates(np.r_[mesh_data.points, np.eye(3)], mesh_data.blocks[:1], [])[0][-3:]

    def note(entity: Entity, k: int) -> str:
        centre, size = entity.centre @ frame, scale * model.size
        kind = "face" if k == dimension == 2 else entity.kind
        return f"{kind} at {place(np.round(centre, 5 - int(np.floor(np.log10(size)))))}"

    for k, entities in (dimension, model.regions), (dimension - 1, model.boundaries):
        members = dict(split_by(elements[k].owners, added[k]))
        for each in entities:
            own = np.concatenate([np.empty(0, int), *(members[piece] for piece in each.pieces if piece in members)])
            mesh_data.groups.append(Group(None, each.number, own, note=note(each, k)))
    try:
        return build(mesh_data), frame
    except InputError as error:
        raise _MeshingError(str(error).split(". ")[0]) from None


def _curved(dimension: int, owners: Ints) -> Ints:
    flat = [each for each in np.unique(owners).tolist() if gmsh.model.getType(dimension, each) in ("Line", "Plane")]
    return np.flatnonzero(~np.isin(owners, flat))


def _closest(dimension: int, owners: Ints, x: Floats) -> Floats:
    """The nearest points to x (n, q, 3) on the curves or faces `owners` (n,)."""
    found = np.empty_like(x)
    for owner, rows in split_by(owners, np.arange(len(owners))):
        found[rows] = gmsh.model.getClosestPoint(dimension, owner, x[rows].ravel())[0].reshape(-1, *x.shape[1:])
    return found
