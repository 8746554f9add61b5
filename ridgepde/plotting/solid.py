"""The surfaces, lines and visibility of a solid in a scene. Only the child process imports this."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyvista

from ridgepde.arrays import Floats, Ints
from ridgepde.plotting.colouring import volumes
from ridgepde.plotting.field import KEPT, REMOVED, SECTION, SampledField
from ridgepde.plotting.scene import UnitScale
from ridgepde.plotting.viewpoint import Viewpoint

# A point within this share of the domain from a surface is on it.
NEAR = 0.03
FAINT = 0.45


def opened(field: SampledField, frame: UnitScale, points: Floats, shade: Floats) -> tuple[Viewpoint, Any, Any, Any]:
    """The viewpoint; and the whole surface, what the cut leaves of it, and the section, with `shade` on them."""
    if field.viewpoint is None or field.normals is None:
        return _sliced(field, frame, points, shade)
    triangles, side = field.cells, field.cell_data["side"]
    # VTK lights a triangle from behind if its vertices turn against its normals.
    a, b, c = points[triangles.T]
    turns = np.cross(b - a, c - a)
    is_reversed = (turns * field.normals[triangles[:, 0]]).sum(axis=1) < 0
    triangles = np.where(is_reversed[:, None], triangles[:, ::-1], triangles)

    def part(*sides: int) -> Any:
        if not (chosen := np.isin(side, sides)).any():
            return pyvista.PolyData()
        mesh = pyvista.PolyData.from_regular_faces(points, triangles[chosen])
        mesh.point_data.active_normals = field.normals
        if field.point_data:
            mesh.point_data["shade"] = shade
        else:
            mesh.cell_data["shade"] = shade[chosen]
        return mesh

    return field.viewpoint, part(KEPT, REMOVED), part(KEPT), part(SECTION)


def _sliced(field: SampledField, frame: UnitScale, points: Floats, shade: Floats) -> tuple[Viewpoint, Any, Any, Any]:
    """For a field on tetrahedra."""
    lower, upper = field.points.min(axis=0), field.points.max(axis=0)
    viewpoint = Viewpoint.of(field.points[field.cells].mean(axis=1), volumes(field), lower, upper)
    grid = pyvista.UnstructuredGrid({pyvista.CellType.TETRA: field.cells}, points)
    grid["shade"] = shade
    # A hair off the position, where the plane could lie in the cells' faces.
    origin = frame.to_scene(np.where(viewpoint.normal, viewpoint.position, lower))
    plane = {"normal": viewpoint.normal, "origin": origin - 1e-5 * frame.sides * viewpoint.normal}
    surface = grid.extract_surface()
    return viewpoint, surface, surface.clip(**plane), grid.slice(**plane)


def creases(surface: Any) -> Ints:
    """The ends (k, 2) of sharp edges, borders of materials and the cut's rim, which the triangles do not share."""
    triangles = surface.regular_faces
    a, b = triangles.ravel(), triangles[:, [1, 2, 0]].ravel()
    keys, counts = np.unique(np.minimum(a, b) * surface.n_points + np.maximum(a, b), return_counts=True)
    return np.column_stack(np.divmod(keys[counts == 1], surface.n_points))


def opacity(point: Floats, surfaces: list[Any], basis: Floats) -> float:
    """Of a point's marker, seen along the last row of `basis`: faint behind the surfaces, and none in mid-air."""
    seen = [((np.asarray(each.points) - point) @ basis.T)[each.regular_faces] for each in surfaces if each.n_cells]
    x, y, z = np.moveaxis(np.concatenate(seen), 2, 0)
    turns = x * y[:, [1, 2, 0]] - y * x[:, [1, 2, 0]]
    if (((turns > 0).all(axis=1) | (turns < 0).all(axis=1)) & (z.min(axis=1) > NEAR)).any():
        return FAINT
    return float((x**2 + y**2 + z**2).min() < NEAR**2)
