"""A CAD file as one body in Gmsh, with the numbers that its faces and solids had on opening."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import gmsh
import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import InputError
from ridgepde.mesh.cad.sewing import SEWING_SIZE, alike, marks, sewn
from ridgepde.mesh.groups import listed

MAX_FACES = 2_000
PLANAR = 1e-6  # of the model's size
KINDS = {"bspline": "spline", "bezier": "spline", "trimmedcurve": "curve", "unknown": "other", "volume": "solid"}


@dataclass(frozen=True, eq=False)
class Entity:
    """A solid, a face or a curve of the file."""

    number: int
    kind: str
    centre: Floats
    pieces: list[int]  # Gmsh's present numbers of what sewing and joining have made of it


@dataclass(frozen=True, eq=False)
class Model:
    dimension: int
    size: float
    unit: float  # the length in the file of 1 in Gmsh
    regions: list[Entity]
    boundaries: list[Entity]
    warnings: list[str]


def opened(path: Path, name: str, warns_of_units: bool) -> Model:
    _load(path, name, 1.0)
    if not (faces := _numbers(2)):
        raise InputError("it has no solid and no face. Export the solid, or for a 2D domain a plane face")
    if len(faces) > MAX_FACES:
        raise InputError(f"it has {len(faces):,} faces, and the limit is {MAX_FACES:,}. Remove small features")
    size = float(np.linalg.norm(np.ptp(np.reshape(gmsh.model.getBoundingBox(-1, -1), (2, 3)), axis=0)))
    dimension = 3 if _numbers(3) or not _is_plane(size) else 2
    unit, needs_sewing = 1.0, not _numbers(dimension)
    if needs_sewing:
        unit, size = size / SEWING_SIZE, SEWING_SIZE
        _load(path, name, unit)
    boundaries = _entities(dimension - 1)
    if needs_sewing:
        made = sewn(unit)
        boundaries = [replace(each, pieces=made[each.number]) for each in boundaries]
    regions, warnings = _entities(dimension), _units(path, name) if warns_of_units else []
    if loose := _remove_loose(dimension, boundaries):
        what, whole = ("faces", "solid") if dimension == 3 else ("curves", "face")
        warnings.append(f"These {what} bound no {whole}, and were left out: {listed(loose)}.")
    if len(regions) > 1:
        warnings += _join(dimension, regions, boundaries, size)
    return Model(dimension, size, unit, regions, boundaries, warnings)


def _load(path: Path, name: str, unit: float) -> None:
    gmsh.clear()
    gmsh.option.setNumber("Geometry.OCCScaling", 1 / unit)
    # Not gmsh.open, which takes what it does not know for a script, and runs a file of options that lies beside it.
    gmsh.model.occ.importShapes(str(path), highestDimOnly=False, format=name.lower())
    gmsh.model.occ.synchronize()


def _numbers(dimension: int) -> list[int]:
    return [number for _, number in gmsh.model.getEntities(dimension)]


def _entities(dimension: int) -> list[Entity]:
    def entity(number: int) -> Entity:
        kind = gmsh.model.getType(dimension, number).lower().removesuffix(" surface")
        return Entity(
            number, KINDS.get(kind, kind), np.array(gmsh.model.occ.getCenterOfMass(dimension, number)), [number]
        )

    return [entity(number) for number in _numbers(dimension)]


def _is_plane(size: float) -> bool:
    samples = []
    for face in _numbers(2):
        lower, upper = gmsh.model.getParametrizationBounds(2, face)
        grid = np.stack(np.meshgrid(*np.linspace(lower, upper, 6).T), axis=2)
        samples.append(gmsh.model.getValue(2, face, grid.ravel()).reshape(-1, 3))
    points = np.concatenate(samples)
    points -= points.mean(axis=0)
    return bool(np.ptp(points @ np.linalg.eigh(points.T @ points)[1][:, 0]) < PLANAR * size)


def _remove_loose(dimension: int, boundaries: list[Entity]) -> list[str]:
    """Remove what bounds nothing, and return the boundaries that this empties."""
    for lower in reversed(range(dimension)):
        loose = [number for number in _numbers(lower) if not len(gmsh.model.getAdjacencies(lower, number)[0])]
        if loose:
            gmsh.model.occ.remove([(lower, number) for number in loose])
            gmsh.model.occ.synchronize()
    kept = set(_numbers(dimension - 1))
    for each in boundaries:
        each.pieces[:] = [piece for piece in each.pieces if piece in kept]
    return [str(each.number) for each in boundaries if not each.pieces]


def _join(dimension: int, regions: list[Entity], boundaries: list[Entity], size: float) -> list[str]:
    """Let solids share the faces on which they touch. Returns warnings."""
    owners = [(dimension, each) for each in regions] + [(dimension - 1, each) for each in boundaries]
    given = list(dict.fromkeys((own, piece) for own, each in owners for piece in each.pieces))
    before = {(own, piece): marks(own, [piece]) for own, piece in given}
    images = dict(zip(given, gmsh.model.occ.fragment(given, [])[1], strict=True))
    gmsh.model.occ.synchronize()
    # Gmsh's map loses some of what the joining leaves whole but renumbers.
    present = set(gmsh.model.getEntities())
    for own in dimension, dimension - 1:
        if lost := [key for key in given if key[0] == own and not (images[key] and present.issuperset(images[key]))]:
            for key, found in zip(
                lost, alike(own, np.vstack([before[key] for key in lost]), _numbers(own), size), strict=True
            ):
                if not found:
                    raise InputError("Gmsh loses some of its faces in joining the solids. Join them before exporting")
                images[key] = [(own, number) for number in found]
    for own, each in owners:
        each.pieces[:] = sorted({number for piece in each.pieces for _, number in images[own, piece]})
    uses = Counter(piece for region in regions for piece in region.pieces)
    if overlapping := [str(each.number) for each in regions if any(uses[piece] > 1 for piece in each.pieces)]:
        return [f"These regions overlap, and what they share belongs to each: {listed(overlapping)}."]
    return []


def _units(path: Path, name: str) -> list[str]:
    """A warning if OpenCASCADE has converted the file's lengths."""
    data, unit = path.read_bytes(), None
    if name == "STEP":
        named = re.search(rb"CONVERSION_BASED_UNIT\s*\(\s*'(INCH|FOOT|METRE|METER|CENTIMET\w+)'", data, re.I)
        prefixes = set(re.findall(rb"SI_UNIT\s*\(\s*\.?(\$|[A-Z]+)\.?\s*,\s*\.METRE\.", data))
        if named or (prefixes and b"MILLI" not in prefixes):
            unit = named[1] if named else min(prefixes).strip(b"$") + b"metre"
    elif name == "IGES":
        header = b"".join(line[:72].rstrip() for line in data[:10_000].splitlines() if line[72:73] == b"G")
        if named := re.search(rb",\s*\d+\s*,\s*\dH(INCH|IN|FT|M|CM|UM|MIL|KM),", header):
            unit = named[1]
    if unit is None:
        return []
    return [
        f"The file's unit is the {unit.decode().lower()}, but its lengths were converted to millimetres. Give "
        "`scale: 0.001` for metres, or `scale: 1` to keep millimetres."
    ]
