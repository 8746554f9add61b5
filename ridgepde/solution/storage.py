"""The saved solution: a NumPy archive of plain arrays and one JSON header, with no pickle.

It holds the features themselves, not the rules that chose them, so it keeps its meaning when those are retuned.
"""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache
from os import PathLike
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import InputError
from ridgepde.features.activations import ACTIVATIONS
from ridgepde.files import replacing
from ridgepde.law.storage import decoded, encoded
from ridgepde.mesh.domain import Domain
from ridgepde.mesh.groups import Group, PointGroup
from ridgepde.mesh.mesh import GeometryMap, Mesh
from ridgepde.mesh.walls.gaps import Gaps
from ridgepde.patches.simplicial.patch import Facets, Frame
from ridgepde.quadrature.points import Points
from ridgepde.solution.coupling import FieldValues, KnownField
from ridgepde.solution.pieces import Piece, Piecewise
from ridgepde.spaces.condensation import ridge_fit
from ridgepde.spaces.corners.corner import Corner
from ridgepde.spaces.corners.functions import CornerFunctions
from ridgepde.spaces.local import LocalFunction, LocalSpace
from ridgepde.spaces.waves import SINE, WaveSpace
from ridgepde.symbolic.fields import Field
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.samples import Sample

FORMAT_VERSION = 3
FACTS: dict[str, Any] = {  # with their types
    "unknowns": int,
    "error_estimate": float | int,
    "tolerance": float | int | None,
    "reason": str | None,
    "seconds": float | int,
    "solver": dict,
    "status": str | None,
    "formulation": str | None,
    "coefficients": int | None,
    "error_scale": float | int | None,
}

# Of a patch's entry, these differ from one time or mode to the next. The rest is its geometry and its space.
VARYING = ("law", "samples", "coefficients", "fluxes")


@dataclass(frozen=True, eq=False)
class Saved:
    """A solution, as its file holds it."""

    field: Piecewise
    facts: Mapping[str, Any]  # FACTS and the history
    problem: Any = None  # the law and the guess
    states: Sequence[Saved] = ()  # one for each saved time, or for each mode
    labels: Mapping[str, Any] | None = None  # of those states: their times, or their eigenvalues


class _Packer:
    """Many small arrays as one of each type; the header holds their places and shapes."""

    def __init__(self) -> None:
        self._parts: dict[str, list[Floats]] = {"real": [], "whole": [], "complex": []}
        self._ends = dict.fromkeys(self._parts, 0)
        self._places: dict[int, tuple[Floats, list[Any]]] = {}
        self._by_content: dict[tuple[Any, ...], list[Any]] = {}

    def __call__(self, array: Floats) -> list[Any]:
        if id(array) not in self._places:  # patches of one resolution share their features
            kind = {"f": "real", "c": "complex"}.get(array.dtype.kind, "whole")
            content = array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).digest()
            if content not in self._by_content:  # a patch may be built again for a later time
                self._by_content[content] = [kind, self._ends[kind], list(array.shape)]
                self._parts[kind].append(array.ravel())
                self._ends[kind] += array.size
            self._places[id(array)] = array, self._by_content[content]
        return self._places[id(array)][1]

    def arrays(self) -> Iterator[tuple[str, Floats]]:
        for (kind, parts), dtype in zip(self._parts.items(), (float, np.int64, complex), strict=True):
            yield kind, np.concatenate([np.zeros(0, dtype), *parts])


def write(path: str | PathLike[str], saved: Saved) -> None:
    pack, places = _Packer(), dict[Sample, int]()

    def place_of(sample: Sample) -> int:
        return places.setdefault(sample, len(places))

    header = {**saved.facts, **_packed(saved.field, pack, place_of), "problem": encoded(saved.problem, pack, place_of)}
    if saved.states:
        states = ({**each.facts, **_packed(each.field, pack, place_of)} for each in saved.states)
        header |= {**_without_repeats(states, header), "labels": saved.labels}
    fields = list(dict.fromkeys(sample.function.known for sample in places))
    header["field_samples"] = [[fields.index(s.function.known), s.function.material, list(s.index)] for s in places]
    header["fields"] = [
        [str(each.name), each.estimate, each.error, _packed(_bare(each.function), pack, place_of)] for each in fields
    ]
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, format_version=FORMAT_VERSION, header=text, **dict(pack.arrays()))  # type: ignore[arg-type]


def _without_repeats(states: Iterator[dict[str, Any]], header: Mapping[str, Any]) -> dict[str, Any]:
    """Each state keeps what sets it apart from the header, and names its patches by their numbers in one list."""
    patches: dict[str, int] = {}

    def row(entry: dict[str, Any]) -> list[Any]:
        varying = [entry.pop(name) for name in VARYING]
        return [patches.setdefault(json.dumps(entry), len(patches)), *varying]

    kept = [
        {name: value for name, value in state.items() if value != header[name]}
        | {"pieces": list(map(row, state["pieces"]))}
        for state in states
    ]
    return {"states": kept, "patches": list(map(json.loads, patches))}


def _bare(function: Piecewise) -> Piecewise:
    """A field needs only its values, and not its outputs, which may use other fields."""
    return replace(function, pieces=[replace(piece, outputs={}) for piece in function.pieces])


def _packed(field: Piecewise, pack: _Packer, place_of: Callable[[Sample], int]) -> dict[str, Any]:
    """`place_of` numbers the samples that are fields, which are saved whole."""
    domain = field.domain
    mesh, geometry_map, gaps = domain.mesh, domain.mesh.geometry_map, domain.gaps
    laws = list(dict.fromkeys(tuple(piece.outputs.items()) for piece in field.pieces))
    samples = [list(dict.fromkeys(sample for _, program in law for sample in program.samples)) for law in laws]

    def groups(groups: Sequence[Group]) -> list[Any]:
        return [
            [group.name, None if group.number is None else int(group.number), pack(group.members)] for group in groups
        ]

    def entry(piece: Piece) -> dict[str, Any]:
        space, facets, law = piece.function.space, piece.facets, laws.index(tuple(piece.outputs.items()))
        return {
            "material": piece.material,
            "degree": piece.degree,
            "law": law,
            "simplices": [pack(piece.simplices), pack(piece.cells)],
            "facets": [pack(a) for a in (facets.vertices, facets.normals, facets.cells, facets.numbers, piece.roles)],
            "frame": [pack(space.frame.centre), pack(space.frame.matrix)],
            "ridges": [space.activation, pack(space.weights), pack(space.biases), space.has_affine],
            "corner_functions": [[pack(a) for a in (c.origin, c.across, c.along, c.terms)] for c in space.corners],
            "corners": [[pack(corner.ends), pack(corner.exponents)] for corner in piece.corners],
            "coefficients": pack(piece.function.coefficients),
            "fluxes": None if piece.fluxes is None else pack(piece.fluxes),
            "edges": None if piece.edges is None else pack(piece.edges),
            "samples": [
                place_of(sample) if sample.is_field else pack(_fitted(piece, sample)) for sample in samples[law]
            ],
        }

    return {
        "shape": list(field.shape),
        "complex_shape": field.complex_shape,
        "unknown": [astuple(each) for each in field.fields],
        "mesh": [pack(mesh.points), pack(mesh.cells), pack(mesh.map_rows)],
        "bend": geometry_map
        and [
            geometry_map.degree,
            pack(geometry_map.origins),
            pack(geometry_map.inverses),
            pack(geometry_map.monomials),
        ],
        "regions": groups(domain.regions),
        "boundaries": groups(domain.boundaries),
        "points": [[each.name, each.number and int(each.number), pack(each.points)] for each in domain.point_groups],
        "gaps": gaps and [pack(gaps.distances), pack(gaps.slopes), gaps.is_measured, gaps.remedy],
        "warnings": list(domain.warnings),
        "cell_material": pack(field.cell_material),
        "laws": [{name: p.to_json(used.index) for name, p in law} for law, used in zip(laws, samples, strict=True)],
        "pieces": [entry(piece) for piece in field.pieces],
    }


def _fitted(piece: Piece, sample: Sample) -> Floats:
    """A Python function cannot be saved, so its fit on the patch is."""
    points = piece.rule(piece.interior)
    points = points[points.weights > 1e-12 * points.weights.max()]
    return ridge_fit(piece.function.space, points, sample(points.x)[:, None]).coefficients


def _sample(space: LocalSpace, coefficients: Floats) -> Sample:
    return Sample(lambda x: LocalFunction(space, coefficients)(Points.at(x))[:, 0])


def read(path: str | PathLike[str]) -> Saved:
    try:
        file = open(path, "rb")  # noqa: SIM115 - apart, since damage can raise OSError too
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    try:
        with file, np.load(file, allow_pickle=False) as archive:
            # NumPy stops where an array's own header says it ends, which may be before the checksum is compared.
            if archive.zip.testzip() is not None or (version := int(archive["format_version"])) < 1:
                raise ValueError("a checksum or the version is wrong")
            if version <= FORMAT_VERSION:
                return _contents(archive, version)
    except MemoryError:
        raise
    except Exception as error:  # on damaged files, zipfile and NumPy raise every kind
        raise InputError(f"{path} is not a solution saved by ridgepde, or it is damaged") from error
    raise InputError(f"{path} has format version {version}, from a later ridgepde; upgrade to open it")


def _contents(archive: Mapping[str, Floats], version: int) -> Saved:
    header = {"error_scale": None, "fields": [], "field_samples": []} | json.loads(archive["header"].tobytes())
    if version == 1:
        header |= dict.fromkeys(("status", "formulation", "coefficients"))
    arrays = {kind: archive[kind] for kind in ("real", "whole", "complex")}

    def unpack(place: Sequence[Any]) -> Floats:
        kind, start, shape = place
        return arrays[kind][start : start + math.prod(shape)].reshape(shape)

    fields = [KnownField(n, _unpacked(own, unpack, ()), float(a), float(b)) for n, a, b, own in header["fields"]]
    values = cache(lambda number, material: FieldValues(fields[number], material))
    samples = [Sample(values(k, side), fields[k].function.shape, tuple(i)) for k, side, i in header["field_samples"]]
    field = _unpacked(header, unpack, samples)
    problem = decoded(header.get("problem"), field.domain, unpack, samples)
    patches = [_patch(entry, field.domain.mesh, unpack) for entry in header.get("patches", ())]

    def state(own: Mapping[str, Any]) -> Saved:
        entries = [dict(zip(VARYING, row[1:], strict=True)) for row in own["pieces"]]
        whole = {**header, **own, "pieces": entries}
        pieces = _filled([patches[row[0]] for row in own["pieces"]], whole, unpack, samples)
        return Saved(replace(field, pieces=pieces), _facts(whole))

    states, labels = list(map(state, header.get("states", ()))), header.get("labels")
    if states and len(labels["times" if "times" in labels else "eigenvalues"]) != len(states):
        raise ValueError("the states do not match their labels")
    return Saved(field, _facts(header), problem, states, labels)


def _facts(header: Mapping[str, Any]) -> dict[str, Any]:
    # A step in time has two numbers more.
    if not all(isinstance(header[name], kind) for name, kind in FACTS.items()) or any(
        len(step) not in (4, 6) for step in header["history"]
    ):
        raise ValueError("a fact has the wrong type")
    return {name: header[name] for name in (*FACTS, "history")}


def _patch(entry: Mapping[str, Any], mesh: Mesh, unpack: Callable[[Sequence[Any]], Floats]) -> Piece:
    """A piece without what is VARYING."""
    activation, weights, biases, has_affine = entry["ridges"]
    functions = tuple(CornerFunctions(*map(unpack, corner)) for corner in entry["corner_functions"])
    frame = Frame(*map(unpack, entry["frame"]))
    kind, activation = (WaveSpace, SINE) if activation == SINE else (LocalSpace, ACTIVATIONS[activation].name)
    space = kind(frame, activation, unpack(weights), unpack(biases), has_affine, functions)
    (simplices, owners), (*facets, roles) = map(unpack, entry["simplices"]), map(unpack, entry["facets"])
    return Piece(
        mesh,
        entry["material"],
        simplices,
        owners,
        Facets(*facets),
        roles,
        LocalFunction(space, np.zeros((0, 0))),
        entry["degree"],
        tuple(Corner(unpack(ends), unpack(exponents)) for ends, exponents in entry["corners"]),
        {},
        edges=entry.get("edges") and unpack(entry["edges"]),
    )


def _filled(
    patches: Sequence[Piece],
    header: Mapping[str, Any],
    unpack: Callable[[Sequence[Any]], Floats],
    of_fields: Sequence[Sample],
) -> list[Piece]:
    shared: dict[int, dict[str, Program]] = {}

    def piece(patch: Piece, entry: Mapping[str, Any]) -> Piece:
        space = patch.function.space
        samples = [of_fields[at] if isinstance(at, int) else _sample(space, unpack(at)) for at in entry["samples"]]
        if not all(sample.is_field for sample in samples) or entry["law"] not in shared:
            law = header["laws"][entry["law"]]
            shared[entry["law"]] = {name: Program.from_json(data, samples) for name, data in law.items()}
        function, fluxes = LocalFunction(space, unpack(entry["coefficients"])), entry.get("fluxes")
        return replace(patch, function=function, outputs=shared[entry["law"]], fluxes=fluxes and unpack(fluxes))

    return list(map(piece, patches, header["pieces"]))


def _unpacked(
    header: Mapping[str, Any], unpack: Callable[[Sequence[Any]], Floats], of_fields: Sequence[Sample]
) -> Piecewise:
    def groups(entries: Sequence[Any]) -> tuple[Group, ...]:
        return tuple(Group(name, number, unpack(members)) for name, number, members in entries)

    geometry_map = header["bend"] and GeometryMap(header["bend"][0], *map(unpack, header["bend"][1:]))
    points, cells, map_rows = map(unpack, header["mesh"])
    mesh = Mesh(points, cells, map_rows, geometry_map)
    pieces = _filled([_patch(entry, mesh, unpack) for entry in header["pieces"]], header, unpack, of_fields)
    pins = [PointGroup(name, number, np.zeros(0, int), unpack(at)) for name, number, at in header.get("points", ())]
    gaps = header.get("gaps")
    domain = Domain(
        mesh,
        groups(header["regions"]),
        (*groups(header["boundaries"]), *pins),
        tuple(header["warnings"]),
        axisymmetric="measure" in header["laws"][0],
        gaps=gaps and Gaps(unpack(gaps[0]), unpack(gaps[1]), bool(gaps[2]), str(gaps[3])),
    )
    complex_shape = None if header.get("complex_shape") is None else tuple(header["complex_shape"])
    fields = tuple(Field(name, tuple(shape), *rest) for name, shape, *rest in header.get("unknown", ()))
    return Piecewise(domain, tuple(header["shape"]), unpack(header["cell_material"]), pieces, complex_shape, fields)
