"""Telling when two laws are load cases of one problem: they differ only in terms that multiply nothing."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.law.conservation import Material
from ridgepde.law.subdomains import Subdomains


def are_load_cases(first: Subdomains, second: Subdomains) -> bool:
    if first.is_nonlinear or second.is_nonlinear or _operator(first) != _operator(second):
        return False
    mine, theirs = _geometry(first), _geometry(second)
    return len(mine) == len(theirs) and all(map(np.array_equal, mine, theirs))


def _operator(subdomains: Subdomains) -> Hashable:
    conditions = tuple(
        (c.projector, c.load.programs[1:], c.shift, c.is_image, c.conductor and c.conductor.entry, c.is_open)
        for c in subdomains.conditions
    )
    resistances = tuple(each.resistance for each in subdomains.transmissions)
    pins = tuple((pin.point, pin.component) for pin in subdomains.pins)
    return subdomains.fields, tuple(map(_material, subdomains.materials)), conditions, resistances, pins


def _material(material: Material) -> Hashable:
    """Where more than the source varies, the rules follow the data, which must then stay as they are."""
    flux, (source, *factors) = material.flux.programs, material.source.programs
    if any(program.constant is None for program in (*flux, *factors)):
        return material
    return flux[1:], tuple(factors), source.constant is None


def _geometry(subdomains: Subdomains) -> list[Floats]:
    mesh, markers = subdomains.mesh, subdomains.markers
    bends = [] if mesh.geometry_map is None else [mesh.map_rows, mesh.geometry_map.monomials]
    marks = markers.cell_subdomains, markers.conditions, markers.transmissions, markers.reversed, markers.kinds
    return [mesh.points, mesh.cells, *bends, *marks, subdomains.law_materials]
