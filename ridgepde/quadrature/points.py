"""Weighted points, and the simplices that they are placed on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.mesh.mesh import Mesh
from ridgepde.mesh.simplices import bisected, measures_of_edges
from ridgepde.patches.simplicial.patch import Facets, Patch, map_rows


@dataclass(frozen=True, eq=False)
class Points:
    """Each point is base + offset, so that one may lie far nearer to a corner than rounding would allow."""

    base: Floats  # (n, d)
    offset: Floats  # (n, d)
    weights: Floats  # (n,)
    normals: Floats | None = None  # (n, d), on facets

    @classmethod
    def at(cls, x: Floats) -> Points:
        return cls(x, np.zeros_like(x), np.ones(len(x)))

    @classmethod
    def joined(cls, parts: Sequence[Points]) -> Points:
        if len(parts) == 1:
            return parts[0]
        columns = [[getattr(part, name) for part in parts] for name in cls.__dataclass_fields__]
        return cls(*(np.concatenate(column) for column in columns if column[0] is not None))

    @cached_property
    def x(self) -> Floats:
        """Coordinates for the data, which are kept from rounding onto a corner, where they may be infinite."""
        nearest = (np.square(self.offset) @ np.ones(self.offset.shape[1])).min(initial=np.inf)
        if nearest > (2e-15 * np.abs(self.base).max(initial=0) + 2e-30) ** 2:
            return self.base + self.offset
        distance = np.abs(self.offset).max(axis=1, keepdims=True)
        least = 1e-15 * np.abs(self.base).max(axis=1, keepdims=True) + 1e-30
        return self.base + self.offset * np.maximum(1, least / np.maximum(distance, 1e-200))

    def seen_from(self, origin: Floats) -> Floats:
        return (self.base - origin) + self.offset

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, which: Ints | Mask | slice) -> Points:
        normals = None if self.normals is None else self.normals[which]
        return Points(self.base[which], self.offset[which], self.weights[which], normals)

    def batches(self, size: int) -> list[Points]:
        return [self] if len(self) <= size else [self[start : start + size] for start in range(0, len(self), size)]


@dataclass(frozen=True, eq=False)
class Simplices:
    """Straight-sided simplices of a patch or a face, with the cells that bend them."""

    mesh: Mesh
    simplices: Floats  # (n, k + 1, d)
    cells: Ints  # (n,)
    normals: Floats | None = None  # (n, d)

    @classmethod
    def of_patch(cls, patch: Patch) -> Simplices:
        return cls(patch.mesh, patch.simplices, patch.cells)

    @classmethod
    def of_facets(cls, mesh: Mesh, facets: Facets) -> Simplices:
        return cls(mesh, facets.vertices, facets.cells[:, 0], facets.normals)

    def replaced(self, simplices: Floats, parents: Ints) -> Simplices:
        return Simplices(
            self.mesh, simplices, self.cells[parents], None if self.normals is None else self.normals[parents]
        )

    def __getitem__(self, which: Ints | Mask) -> Simplices:
        return self.replaced(self.simplices[which], which)

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def edges(self) -> Floats:
        """From each simplex's first vertex: (n, k, d)."""
        return self.simplices[:, 1:] - self.simplices[:, :1]

    @cached_property
    def sizes(self) -> Floats:
        return measures_of_edges(self.edges)

    def halved(self, which: Mask, metric: Floats | None = None) -> Simplices:
        kept, split = np.flatnonzero(~which), np.flatnonzero(which)
        simplices = np.concatenate([self.simplices[kept], bisected(self.simplices[split], metric)])
        return self.replaced(simplices, np.concatenate([kept, split, split]))

    def subdivided(self, halvings: int, metric: Floats) -> tuple[Simplices, Ints]:
        """All of them, halved so many times, and their parents. The parts of a segment are consecutive."""
        pieces, count = self, 1 << halvings
        if self.simplices.shape[1] > 2:
            for _ in range(halvings):
                pieces = pieces.halved(np.ones(len(pieces), bool), metric)
            return pieces, np.tile(np.arange(len(self)), count)
        shares, parents = (
            (np.arange(count)[:, None] + [0, 1]).reshape(-1, 1) / count,
            np.arange(len(self)).repeat(count),
        )
        ends = self.simplices[:, :1] * (1 - shares) + self.simplices[:, 1:] * shares
        return self.replaced(ends.reshape(-1, *self.simplices.shape[1:]), parents), parents

    def place(self, barycentric: Floats, weights: Floats) -> Points:
        """The rule (q, k + 1), (q,) on every simplex, bent with its cell."""
        count, dimension = len(weights), self.mesh.dimension
        base = self.simplices[:, 0].repeat(count, axis=0)
        offset = (barycentric[:, 1:] @ self.edges).reshape(-1, dimension)
        weights = (self.sizes[:, None] * weights).ravel()
        normals = None if self.normals is None else self.normals.repeat(count, axis=0)
        if self.mesh.geometry_map is not None:
            rows = np.repeat(map_rows(self.mesh, self.cells), count)
            curved = np.flatnonzero(rows >= 0)
            shift, jacobians = self.mesh.geometry_map(rows[curved], base[curved] + offset[curved])
            # So near to a vertex, the shift's rounding would swamp the offset: use the tangent map.
            near = np.abs(offset[curved]).max(axis=1, keepdims=True) < 1e-8 * self.mesh.size
            tangent = np.einsum("nij,nj->ni", jacobians, offset[curved])
            is_fixed = np.abs(shift + offset[curved] - tangent).max(axis=1, keepdims=True) < 100 * self.mesh.rounding
            offset[curved] = np.where(near & is_fixed, tangent, offset[curved] + shift)
            weights[curved] *= np.abs(np.linalg.det(jacobians))
            if normals is not None:
                turned = np.linalg.solve(jacobians.swapaxes(1, 2), normals[curved, :, None])[:, :, 0]
                lengths = np.linalg.norm(turned, axis=1)
                normals[curved] = turned / lengths[:, None]
                weights[curved] *= lengths
        return Points(base, offset, weights, normals)
