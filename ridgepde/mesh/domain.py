"""The domain of a problem: a mesh with tagged regions and boundaries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh import cad, io
from ridgepde.mesh.build import primitives
from ridgepde.mesh.build.building import Parts, build
from ridgepde.mesh.build.mesh_data import MeshData
from ridgepde.mesh.groups import Group, PointGroup, Tag, select, union
from ridgepde.mesh.locate import CURVED_SLACK
from ridgepde.mesh.measures import cell_measures, facet_measures
from ridgepde.mesh.mesh import Mesh
from ridgepde.mesh.walls.gaps import Gaps

__all__ = ["Domain", "Group", "Tag"]

FIRST_SYNTHETIC_ID = 2**40  # above the 32-bit numbers of mesh files
MAX_SCALE = 1e15  # from metres to femtometres
SMOOTH_DEGREES = 1, 80  # a right angle is always an edge


class Domain:
    """A body in 2D or 3D. Make one with `read`, `box`, `polygon`, `from_meshio` or `from_dolfinx`.

    The members of `regions` index `mesh.cells`, and those of `boundaries` index `mesh.facets`. Groups may overlap.
    """

    def __init__(
        self,
        mesh: Mesh,
        regions: Sequence[Group] = (),
        boundaries: Sequence[Group] = (),
        warnings: Sequence[str] = (),
        *,
        axisymmetric: bool = False,
        gaps: Gaps | None = None,
    ) -> None:
        if axisymmetric not in (True, False):
            raise InputError(
                f"axisymmetric must be True or False, not {axisymmetric!r:.80}", ("domain", "axisymmetric")
            )
        if axisymmetric and mesh.dimension == 3:
            raise InputError("an axisymmetric domain is a plane section, not a solid", ("domain", "axisymmetric"))
        if axisymmetric and (least := _least_radius(mesh)) < -1e-7 * mesh.size:
            message = f"an axisymmetric domain may not cross its axis, x = 0, but this one reaches x = {least:.6g}"
            raise InputError(message, ("domain", "axisymmetric"))
        self.axisymmetric = bool(axisymmetric)
        self.mesh = mesh
        self.gaps = gaps  # None where the mesh is the shape itself
        self.regions = tuple(regions)
        self.boundaries = tuple(group for group in boundaries if not isinstance(group, PointGroup))
        self.point_groups = tuple(group for group in boundaries if isinstance(group, PointGroup))
        self.warnings = tuple(warnings)
        self._given_tags: list[object] = []
        self._selections: list[frozenset[Group]] = []  # those that were given synthetic subdomain ids

    @classmethod
    def read(
        cls,
        path: str | PathLike[str],
        *,
        axisymmetric: bool = False,
        scale: float | None = None,
        smooth: float | None = None,
        tolerance: float | None = None,
    ) -> Domain:
        """Read a CAD file (STEP, IGES, BREP), or a Gmsh, MED, Medit, Abaqus, Nastran, Exodus, VTK or XDMF mesh.

        `scale` multiplies the coordinates. Facets that meet at less than `smooth` degrees become one curved wall.
        The cells of a CAD file follow it closely enough for solves to `tolerance`, or to their default.
        """
        _check_options(scale, smooth, tolerance)
        if cad.format_of(Path(path)) is None:
            parts, gaps = io.read(Path(path), partial(_built, scale=scale, smooth=smooth))
        elif smooth is None:
            parts, gaps = cad.read(Path(path), scale, tolerance)
        else:
            raise InputError("smooth is for a mesh. A CAD file has its curves already: remove it", ("domain", "smooth"))
        return cls(*parts, axisymmetric=axisymmetric, gaps=gaps)

    @classmethod
    def box(
        cls, lower: ArrayLike, upper: ArrayLike, *, axisymmetric: bool = False, scale: float | None = None
    ) -> Domain:
        """A rectangle or a cuboid, with sides `xmin` … `zmax`, which are numbered from 1 in that order."""
        mesh, sides = primitives.box(lower, upper)
        return cls(_scaled(mesh, scale), (), sides, axisymmetric=axisymmetric)

    @classmethod
    def polygon(
        cls,
        vertices: ArrayLike,
        holes: Sequence[ArrayLike] = (),
        *,
        axisymmetric: bool = False,
        scale: float | None = None,
    ) -> Domain:
        """A polygon (n, 2) in either orientation. Side i starts at vertex i, counted from 1 and on through `holes`."""
        mesh, sides = primitives.polygon(vertices, holes)
        return cls(_scaled(mesh, scale), (), sides, axisymmetric=axisymmetric)

    @classmethod
    def from_meshio(
        cls, mesh: Any, *, axisymmetric: bool = False, scale: float | None = None, smooth: float | None = None
    ) -> Domain:
        """From a `meshio.Mesh`, with the tags in its cell sets or integer cell data."""
        from ridgepde.mesh.io.from_meshio import mesh_data_of

        parts, gaps = _built(mesh_data_of(mesh), scale, smooth)
        return cls(*parts, axisymmetric=axisymmetric, gaps=gaps)

    @classmethod
    def from_dolfinx(
        cls,
        mesh: Any,
        cell_tags: Any = None,
        facet_tags: Any = None,
        *,
        axisymmetric: bool = False,
        scale: float | None = None,
        smooth: float | None = None,
    ) -> Domain:
        """From a dolfinx mesh and its `MeshTags`. Under MPI every rank calls this, and gets the whole domain."""
        from ridgepde.mesh.io.from_dolfinx import mesh_data_of

        parts, gaps = _built(mesh_data_of(mesh, cell_tags, facet_tags), scale, smooth)
        domain = cls(*parts, axisymmetric=axisymmetric, gaps=gaps)
        domain._given_tags = [_content(tags) for tags in (cell_tags, facet_tags)]
        return domain

    @property
    def dimension(self) -> int:
        return self.mesh.dimension

    @property
    def bounds(self) -> Floats:
        """The lower and upper corner (2, d) of the box around the mesh's vertices."""
        return np.array([self.mesh.points.min(axis=0), self.mesh.points.max(axis=0)])

    @cached_property
    def measure(self) -> float:
        """The area or volume."""
        return float(cell_measures(self.mesh).sum())

    @cached_property
    def boundary_measure(self) -> float:
        """The length or area of the outer boundary, holes and both faces of slits included."""
        return float(facet_measures(self.mesh, self._outer_facets()).sum())

    def cells_in(self, tag: Tag) -> Ints:
        """The sorted cells of a region, given by name or number, or of a list of regions."""
        return union(self._regions(tag))

    def facets_in(self, tag: Tag) -> Ints:
        """The sorted facets of a boundary, given by name or number, or of a list of boundaries."""
        return union(self._boundaries(tag))

    def summary(self) -> dict[str, Any]:
        """The dimension, the measures of the whole and of each tag, and the warnings; from CAD, descriptions."""
        cells, facets = cell_measures(self.mesh), np.zeros(len(self.mesh.facets))
        tagged = union(self.boundaries)
        facets[tagged] = facet_measures(self.mesh, tagged)
        notes = {
            key: {group.label: group.note for group in groups if group.note}
            for key, groups in (("regions", self.regions), ("boundaries", self.boundaries))
        }
        return {
            "dimension": self.dimension,
            "measure": float(cells.sum()),
            "boundary_measure": self.boundary_measure,
            "regions": _totals(self.regions, cells),
            "boundaries": _totals(self.boundaries, facets),
            **({"descriptions": notes} if notes["regions"] else {}),
            "warnings": list(self.warnings),
        }

    def ufl_domain(self) -> Any:
        """The `ufl.Mesh` that stands for this domain, which is its `ufl_cargo()`."""
        return self._ufl_mesh

    def ufl_id(self) -> int:
        return self._ufl_id

    def dx(self, region: Tag | None = None) -> Any:
        """The UFL measure of the whole domain, or of some regions."""
        return self._ufl_measure("dx", None if region is None else self._regions(region), self.regions)

    def ds(self, tag: Tag | None = None) -> Any:
        """The UFL measure of the outer boundary, or of some tagged facets."""
        return self._ufl_measure("ds", None if tag is None else self._boundaries(tag), self.boundaries)

    def has_tags(self, subdomain_data: Any) -> bool:
        """Whether a UFL measure's data say what its own tags do."""
        return subdomain_data is None or (
            (content := _content(subdomain_data)) is not None and content in self._given_tags
        )

    def cells_of_subdomain(self, subdomain: Any) -> Ints:
        """The cells that a UFL integral's subdomain id stands for."""
        if subdomain == "everywhere":
            return np.arange(len(self.mesh.cells))
        return union(self._subdomain(subdomain, self._regions))

    def facets_of_subdomain(self, subdomain: Any) -> Ints:
        """The facets that a UFL integral's subdomain id stands for."""
        if subdomain == "everywhere":
            return self._outer_facets()
        return union(self._subdomain(subdomain, self._boundaries))

    def __repr__(self) -> str:
        regions, boundaries = ([group.label for group in groups] for groups in (self.regions, self.boundaries))
        return f"<Domain: {self.dimension}D, {len(self.mesh.cells)} cells, regions {regions}, boundaries {boundaries}>"

    def _regions(self, tag: Tag) -> list[Group]:
        return select(self.regions, tag, "region", self.boundaries)

    def _boundaries(self, tag: Tag) -> list[Group]:
        return select(self.boundaries, tag, "boundary", self.regions)

    def _outer_facets(self) -> Ints:
        return np.flatnonzero(self.mesh.facet_cells[:, 1] < 0)

    @cached_property
    def _ufl_id(self) -> int:
        import ufl

        from ridgepde.mesh.ufl_element import NominalElement

        # UFL has no public way to draw an id but this.
        return ufl.Mesh(NominalElement(2, (2,), 1)).ufl_id()

    @cached_property
    def _ufl_mesh(self) -> Any:
        import ufl

        from ridgepde.mesh.ufl_element import NominalElement

        return ufl.Mesh(NominalElement(self.dimension, (self.dimension,), 1), ufl_id=self.ufl_id(), cargo=self)

    def _ufl_measure(self, kind: str, chosen: list[Group] | None, groups: tuple[Group, ...]) -> Any:
        import ufl

        if chosen is None:
            return ufl.Measure(kind, domain=self.ufl_domain())
        number = chosen[0].number
        # Several groups get one id, since UFL would count their overlap twice.
        if number is None or chosen != [group for group in groups if group.number == number]:
            if frozenset(chosen) not in self._selections:
                self._selections.append(frozenset(chosen))
            number = FIRST_SYNTHETIC_ID + self._selections.index(frozenset(chosen))
        return ufl.Measure(kind, domain=self.ufl_domain(), subdomain_id=number)

    def _subdomain(self, subdomain: Any, find: Any) -> list[Group]:
        synthetic = dict(enumerate(self._selections, FIRST_SYNTHETIC_ID))
        ids = subdomain if isinstance(subdomain, tuple) else (subdomain,)
        return [group for each in ids for group in synthetic.get(each) or find(each)]


def _check_options(scale: Any, smooth: Any = None, tolerance: Any = None) -> None:
    def is_within(value: Any, least: float, most: float) -> bool:
        return value is None or (
            isinstance(value, Real) and not isinstance(value, bool) and least <= float(value) <= most
        )

    if not is_within(scale, 1 / MAX_SCALE, MAX_SCALE):
        message = (
            f"scale must be a number from {1 / MAX_SCALE:g} to {MAX_SCALE:g}, as 0.001 from mm to m, not {scale!r:.40}"
        )
        raise InputError(message, ("domain", "scale"))
    if not is_within(tolerance, 1e-300, 1):
        raise InputError(f"tolerance must be a number between 0 and 1, not {tolerance!r:.40}", ("solve", "tolerance"))
    if not is_within(smooth, *SMOOTH_DEGREES):
        message = "smooth must be an angle from {} to {} degrees, such as 30, not {!r:.40}"
        raise InputError(message.format(*SMOOTH_DEGREES, smooth), ("domain", "smooth"))


def _scaled(mesh: Mesh, scale: float | None) -> Mesh:
    """Of straight cells."""
    _check_options(scale)
    return mesh if scale is None else replace(mesh, points=scale * mesh.points)


def _built(mesh_data: MeshData, scale: float | None, smooth: float | None) -> tuple[Parts, Gaps | None]:
    _check_options(scale, smooth)
    if scale is not None:
        mesh_data.points = scale * np.asarray(mesh_data.points, float)
    parts = build(mesh_data)
    if smooth is None:
        return parts, None
    if parts[0].geometry_map is not None and any(block.shape.order > 1 for block in mesh_data.blocks):
        raise InputError("its cells are curved already, and smooth is for straight ones. Remove smooth")
    from ridgepde.mesh.walls.smoothing import smoothed

    return smoothed(parts, smooth)


def _least_radius(mesh: Mesh) -> float:
    """The least x in a plane mesh. A curved side may reach beyond its ends."""
    outer = np.flatnonzero((mesh.facet_cells[:, 1] < 0) & (mesh.map_rows[mesh.facet_cells[:, 0]] >= 0))
    if mesh.geometry_map is None or not len(outer):
        return float(mesh.points[:, 0].min())
    shares = np.linspace(0, 1, 17)
    x = np.c_[1 - shares, shares] @ mesh.points[mesh.facets[outer]]
    shifts = mesh.geometry_map(mesh.map_rows[mesh.facet_cells[outer, 0]].repeat(len(shares)), x.reshape(-1, 2))[0]
    # A curve that only touches the axis may be crossed by its cells, as far as they miss it.
    slack = CURVED_SLACK * np.linalg.norm(shifts, axis=1).reshape(len(outer), -1).max(axis=1)
    return float(
        min(mesh.points[:, 0].min(), ((x[..., 0] + shifts[:, 0].reshape(len(outer), -1)).min(axis=1) + slack).min())
    )


def _content(tags: Any) -> object:
    """That of dolfinx's MeshTags; None for anything else."""
    return (tags.dim, tags.indices.tobytes(), tags.values.tolist()) if hasattr(tags, "indices") else None


def _totals(groups: tuple[Group, ...], measures: Floats) -> dict[str, float]:
    by_label: dict[str, list[Group]] = {}
    for group in groups:
        by_label.setdefault(group.label, []).append(group)
    return {label: float(measures[union(same)].sum()) for label, same in by_label.items()}
