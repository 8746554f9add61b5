"""Checks of data at points strictly inside cells or facets, so that singularities on their edges pass."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.errors import InputError, Key
from ridgepde.mesh.mesh import Mesh
from ridgepde.symbolic import graph
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.text.scope import name_of

# Enough to meet a fault on a hundredth of the domain, and few enough to cost nothing beside a solve.
FEWEST_POINTS, MOST_POINTS = 512, 16_384
# Data that vary in time are checked at these shares of the run, which avoid its start and any round time.
TIMES = np.array([0.0137, 0.291, 0.613, 0.987])


@dataclass(frozen=True)
class Requirement:
    """`holds` maps values (n, ...) to a mask (n,)."""

    wording: str
    holds: Callable[[Floats], Mask]
    if_complex: Requirement | None = None  # by default, the real part must meet it

    @property
    def of_complex(self) -> Requirement:
        return self.if_complex or Requirement(
            f"{self.wording} in its real part", lambda values: self.holds(values.real)
        )


def _is_definite(values: Floats) -> Mask:
    if values.ndim == 1:
        return values > 0
    return np.linalg.eigvalsh(values + values.swapaxes(1, 2))[:, 0] > 0


def is_elliptic(values: Floats) -> Mask:
    """Of complex scalars (n,) or matrices (n, d, d): whether some phase makes the real part definite."""
    if values.ndim == 1:
        return values != 0
    symmetric = values + values.swapaxes(1, 2)
    holds = np.linalg.matrix_rank(symmetric) == values.shape[1]
    regular = symmetric[holds]
    # The phases that make the real part singular come from a pencil. It is enough to try one between each two.
    ends = np.sort(np.angle(-np.linalg.eigvals(np.linalg.solve(regular.conj(), regular))) / 2, axis=1)
    middles = (ends + np.c_[ends[:, 1:], ends[:, 0] + np.pi]) / 2
    spectra = np.linalg.eigvalsh((np.exp(-1j * middles)[..., None, None] * regular[:, None]).real)
    holds[holds] = (spectra[..., 0] * spectra[..., -1] > 1e-14 * (spectra**2).max(axis=2)).any(axis=1)
    return holds


def _is_finite(values: Floats) -> Mask:
    return np.isfinite(values.reshape(len(values), -1)).all(axis=1)


FINITE = Requirement("a finite real number", _is_finite, Requirement("finite", _is_finite))
_ELLIPTIC = Requirement("other than zero (in every direction, if a matrix)", is_elliptic)
POSITIVE = Requirement("positive", _is_definite)
DEFINITE = Requirement("positive (positive definite, if a matrix)", _is_definite, _ELLIPTIC)
NOT_NEGATIVE = Requirement("zero or positive", lambda values: values >= 0)


@cache
def _barycentric(corners: int) -> Floats:
    weights = np.random.default_rng(0).exponential(size=(MOST_POINTS, corners)) + 0.01
    return weights / weights.sum(axis=1, keepdims=True)


def bent(mesh: Mesh, cells: Ints, points: Floats) -> Floats:
    """Points (n, d) of straight-sided cells (n,), carried onto the curved ones."""
    rows = mesh.map_rows[cells]
    if mesh.geometry_map is not None and (curved := rows >= 0).any():
        points = points.copy()
        points[curved] += mesh.geometry_map(rows[curved], points[curved])[0]
    return points


def normals(mesh: Mesh, facets: Ints, cells: Ints) -> Floats:
    """Unit normals (n, d) of the facets taken as flat, which leave the cells (n,) beside them."""
    corners = mesh.points[mesh.facets[facets]]
    edges = corners[:, 1:] - corners[:, :1]
    across = edges[:, 0, ::-1] * [1, -1] if mesh.dimension == 2 else np.cross(edges[:, 0], edges[:, 1])
    outward = np.einsum("ni,ni->n", across, corners[:, 0] - mesh.points[mesh.cells[cells]].mean(axis=1))
    return across * (np.sign(outward) / np.linalg.norm(across, axis=1))[:, None]


class Inside:
    """Points in some cells; or, with `facets`, in the facet beside each of those cells."""

    def __init__(self, mesh: Mesh, cells: Ints, facets: Ints | None = None) -> None:
        self.mesh, self.cells, self.facets = mesh, cells, facets

    @cached_property
    def _chosen(self) -> Ints:
        count = min(max(len(self.cells), FEWEST_POINTS), MOST_POINTS)
        return np.arange(count) * len(self.cells) // count

    @cached_property
    def points(self) -> Floats:
        cells = self.cells[self._chosen]
        vertices = self.mesh.cells[cells] if self.facets is None else self.mesh.facets[self.facets[self._chosen]]
        weights = _barycentric(vertices.shape[1])[: len(cells), None]
        return bent(self.mesh, cells, (weights @ self.mesh.points.take(vertices, axis=0))[:, 0])

    def check(self, program: Program, key: Key, requirement: Requirement | None = None) -> None:
        """Raise InputError, naming a point, unless the program is finite and meets the requirement."""
        if program.uses & graph.STATE:
            # Only the coefficients of data that are linear in u can be judged before u is known.
            parts = graph.affine_parts(program.real_nodes, graph.STATE) or []
            nodes = tuple(node for part in parts for node in part.values())
            program, requirement = Program(nodes, (len(nodes),)), None
        if not program.nodes or program.differentiated_samples:
            return
        if (end := program.time) is not None:
            for time in end * TIMES:
                try:
                    self.check(program.fixed_at(time), key, requirement)
                except InputError as error:
                    raise InputError(f"at t = {time:.6g}, {error}", key) from None
            return
        if program.constant is not None:
            values = program.constant[None]
        elif program.uses & graph.NORMAL and self.facets is not None:
            values = program(self.points, normals(self.mesh, self.facets[self._chosen], self.cells[self._chosen]))
        else:
            values = program(self.points)
        for each in filter(None, (FINITE, requirement)):
            each = each.of_complex if program.is_complex else each
            if not (holds := each.holds(values)).all():
                first = holds.argmin()
                place = "" if program.constant is not None else f" at {shown(self.points[first])}"
                raise InputError(
                    f"{name_of(key)} must be {each.wording}, but is {shown(values[first])}{place}; correct it there",
                    key,
                )


def shown(values: Floats) -> str:
    """A number, a point or a matrix in a message."""
    return f"{values:.6g}" if np.ndim(values) == 0 else f"({', '.join(map(shown, values))})"
