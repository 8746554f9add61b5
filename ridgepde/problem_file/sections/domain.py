"""The section `domain`."""

import math
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, model_validator

from ridgepde.errors import InputError, Key
from ridgepde.mesh.cad import format_of
from ridgepde.mesh.domain import Domain
from ridgepde.problem_file.sections.section import Section, optional
from ridgepde.problem_file.values import FilePath, Number, Point, Switch
from ridgepde.symbolic.text.parser import parse
from ridgepde.symbolic.text.scope import MAX_DEFINITIONS
from ridgepde.symbolic.text.terms import Term


class DomainSchema(Section):
    """A mesh file, a CAD file, a box or a polygon."""

    one_of = ("mesh", "cad", "box", "polygon")
    mesh: FilePath = optional("A mesh file, relative to this file.")
    cad: FilePath = optional("A STEP, IGES or BREP file, relative to this file. Its faces are tags, by number.")
    box: Annotated[list[Point], Field(min_length=2, max_length=2)] = optional(
        "[lower corner, upper corner]. The sides are xmin, xmax, ymin, ymax, zmin and zmax."
    )
    polygon: list[Point] = optional("Vertices in either orientation. Side i starts at vertex i, counted from 1.")
    holes: list[list[Point]] = optional("Polygons cut out of the polygon.")
    axisymmetric: Switch = optional("Whether a plane domain is revolved about the y axis. Default false.")
    scale: Number = optional("A factor for the coordinates, such as 0.001 from mm to m.")
    smooth: Number = optional("Facets of a mesh that meet at less than this many degrees form one curved wall.")

    @model_validator(mode="after")
    def _check_companions(self) -> "DomainSchema":
        if self.holes is not None and self.polygon is None:
            raise InputError("holes go with 'polygon' only. Give the outer boundary as a polygon.", ("holes",))
        if self.smooth is not None and self.mesh is None:
            raise InputError("smooth goes with 'mesh' only. Remove it.", ("smooth",))
        if self.mesh is not None and format_of(Path(self.mesh)):
            raise InputError("this is a CAD file, not a mesh. Write 'cad' in place of 'mesh'.", ("mesh",))
        if self.cad is not None and not format_of(Path(self.cad)):
            raise InputError(
                "cad takes a STEP (.step, .stp), IGES (.iges, .igs) or BREP (.brep) file, and never runs a script such "
                "as a .geo. Export one of those, or give a mesh file as 'mesh'.",
                ("cad",),
            )
        return self


def domain_of(
    given: Mapping[str, Any], definitions: Mapping[str, Any], folder: Path, tolerance: float | None
) -> Domain:
    """`tolerance` is the solve's, which the cells of a CAD file must allow."""
    given = dict(given)
    options = {name: given.pop(name) for name in ("axisymmetric", "scale", "smooth") if name in given}
    shape = next(name for name in given if name != "holes")
    try:
        if shape in ("mesh", "cad"):
            return Domain.read(
                folder / os.path.expanduser(given[shape]), **options, tolerance=tolerance if shape == "cad" else None
            )
        constants = cache(lambda: _constants(definitions))
        points = {name: _evaluated(value, ("domain", name), constants) for name, value in given.items()}
        if shape == "box":
            return Domain.box(*points["box"], **options)
        return Domain.polygon(points["polygon"], holes=points.get("holes", ()), **options)
    except InputError as error:
        raise InputError(
            str(error), error.key if error.key[:1] in (("domain",), ("solve",)) else ("domain", shape)
        ) from None


def _constants(definitions: Mapping[str, Any]) -> dict[str, Term]:
    """The definitions that are plain numbers. The others need the domain, and are checked once there is one."""
    names = {"pi": Term(math.pi)}
    for name, value in list(definitions.items())[:MAX_DEFINITIONS]:
        with suppress(InputError):
            names[str(name)] = parse(str(value), names, {})
    return names


def _evaluated(value: Any, key: Key, constants: Callable[[], dict[str, Term]]) -> Any:
    """Nested lists of coordinates, with those given as expressions worked out."""
    if isinstance(value, list):
        return [_evaluated(item, (*key, index), constants) for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    try:
        return float(parse(value, constants(), {}).numeric)
    except InputError as error:
        raise InputError(f"{error}. A coordinate may use pi, and names under define that are numbers.", key) from None
