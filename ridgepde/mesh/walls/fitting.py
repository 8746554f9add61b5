"""A smooth curve or surface for each segment or triangle, through its vertices and near those around it.

In a frame whose x lies along the wall and z across it, z = P(x) + κ|z|²/2, for a polynomial P and its leading
curvature κ. The last term makes circles, cylinders and spheres exact, however coarse their facets are.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.mesh.mesh import lattice
from ridgepde.mesh.walls.sheets import Ridges, corner_labels

# For curves and for surfaces: how many vertices a fit sees, and within how many rings of neighbours.
SEEN, RINGS = {1: 6, 2: 28}, {1: 4, 2: 3}
# The weights of a simplex's own vertices and of each ring.
WEIGHTS = np.array([300, 1, 0.15, 0.03, 0.01])
# What holds a term of each degree where the vertices leave it free, as between the two rims of a short hole.
RESTRAINTS = np.array([0, 0, 1e-3, 3e-3, 1e-2, 2e-2])
ITERATIONS = 6  # in which the frame and κ settle; the first half are quadratic, or high terms could stand in for κ
CHUNK = 4_000


@dataclass(frozen=True, eq=False)
class LocalFits:
    origins: Floats  # (n, d)
    frames: Floats  # (n, d, d): rows along the wall, and then across it
    extents: Floats  # (n, k): the units of x
    powers: Ints  # (terms, k)
    terms: Floats  # (n, terms, d - k): those of P
    curvatures: Floats  # (n, d - k)

    @classmethod
    def of(cls, points: Floats, simplices: Ints, within: Ridges, degree: int) -> LocalFits:
        """Each fit reaches across the ridges `within`, and no others."""
        seen, weights = _stencils(points, simplices, within)
        powers = lattice(simplices.shape[1] - 1, degree)
        chunks = np.array_split(np.arange(len(simplices)), len(simplices) // CHUNK + 1)
        parts = [_fitted(points[simplices[rows]], points[seen[rows]], weights[rows], powers) for rows in chunks]
        origins, frames, extents, terms, curvatures = map(np.concatenate, zip(*parts, strict=True))
        return cls(origins, frames, extents, powers, terms, curvatures)

    def projected(self, rows: Ints, x: Floats) -> Floats:
        """Points (n, q, d) moved across onto the fits `rows` (n,)."""
        k, frames, curvatures = self.powers.shape[1], self.frames[rows], self.curvatures[rows, None]
        local = (x - self.origins[rows, None]) @ frames.swapaxes(1, 2)
        heights = _monomials(local[..., :k] / self.extents[rows, None], self.powers) @ self.terms[rows]
        # s = |z|² solves s = |P + κs/2|².
        a, b, c = (curvatures**2).sum(axis=2) / 4, 1 - (heights * curvatures).sum(axis=2), (heights**2).sum(axis=2)
        squares = 2 * c / np.maximum(b + np.sqrt(np.maximum(b**2 - 4 * a * c, 0)), 0.5)
        return x + (heights + curvatures * squares[..., None] / 2 - local[..., k:]) @ frames[:, k:]


def _stencils(points: Floats, simplices: Ints, within: Ridges) -> tuple[Ints, Floats]:
    """The vertices (n, s) that each fit sees, and their weights; 0 pads."""
    from scipy.sparse import csr_array

    (count, width), corners = simplices.shape, corner_labels(simplices, within).ravel()
    vertices = np.zeros(corners.max() + 1, int)
    vertices[corners] = simplices.ravel()
    reached = own = csr_array((np.ones(len(corners)), (np.arange(count).repeat(width), corners)))
    neighbours, times = own.T @ own, own
    for _ in range(RINGS[width - 1]):
        # One that sees enough looks no further, which bounds the work at a vertex of many facets.
        is_short = np.diff(reached.indptr) < SEEN[width - 1]
        reached = csr_array(reached + csr_array(reached.multiply(is_short[:, None])) @ neighbours).sign()
        times = times + reached
    found = times.tocoo()
    rows, rings, seen = found.row, RINGS[width - 1] + 1 - found.data.astype(int), vertices[found.col]
    distances = np.linalg.norm(points[seen] - points[simplices].mean(axis=1)[rows], axis=1)
    order = np.lexsort((distances, rings, rows))
    places = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
    order, places = order[places < SEEN[width - 1]], places[places < SEEN[width - 1]]
    table, weights = simplices[:, :1].repeat(SEEN[width - 1], axis=1), np.zeros((count, SEEN[width - 1]))
    table[rows[order], places], weights[rows[order], places] = seen[order], WEIGHTS[rings[order]]
    return table, weights


def _monomials(x: Floats, powers: Ints) -> Floats:
    table = np.cumprod(np.where(np.arange(powers.max() + 1) > 0, x[..., None], 1), axis=-1)
    return table[..., np.arange(powers.shape[1]), powers].prod(axis=-1)


def _fitted(vertices: Floats, seen: Floats, weights: Floats, powers: Ints) -> tuple[Floats, ...]:
    """Of simplices (n, k + 1, d) that see the points (n, s, d)."""
    k, degrees, origins = powers.shape[1], powers.sum(axis=1), vertices.mean(axis=1)
    offsets, along = seen - origins[:, None], vertices[:, 1:] - vertices[:, :1]
    axes = np.eye(k, dtype=int)
    linear = (powers[:, None] == axes).all(axis=2).argmax(axis=0)
    # The Hessians (terms, k, k) of the monomials at the origin.
    hessians = (powers[:, None, None] == axes[:, None] + axes).all(axis=3) * (1 + axes)
    # Along the stencil's own axes, facets as slender as those of a tessellation look like any others.
    nearby = offsets * np.minimum(weights, 1)[..., None]
    tangents = np.linalg.qr(along.swapaxes(1, 2))[0].swapaxes(1, 2)
    _, spreads, turns = np.linalg.svd(nearby @ tangents.swapaxes(1, 2), full_matrices=False)
    along, extents = turns @ tangents, spreads / np.linalg.norm(np.minimum(weights, 1), axis=1, keepdims=True)
    scaled = hessians / (extents[:, :, None] * extents[:, None])[:, None]
    leading = np.zeros((len(origins), k, k)) + (k == 1)  # κ is the Hessian's product with this
    expected = np.zeros((len(origins), len(powers), seen.shape[2] - k))
    previous = np.zeros(1)
    for iteration in range(ITERATIONS):
        frames = np.linalg.qr(along.swapaxes(1, 2), mode="complete")[0].swapaxes(1, 2)
        # No axis may change its sign from one iteration to the next.
        frames *= np.where((frames * previous).sum(axis=2, keepdims=True) < 0, -1, 1)
        previous = frames
        local = offsets @ frames.swapaxes(1, 2)
        x, z = local[..., :k] / extents[:, None], local[..., k:]
        shares = np.einsum("ntij,nij->nt", scaled, leading)
        rows = weights[..., None] * (_monomials(x, powers) + (z**2).sum(axis=2, keepdims=True) * shares[:, None] / 2)
        restraints = np.where((degrees > 2) & (2 * iteration < ITERATIONS), WEIGHTS[0], RESTRAINTS[degrees]) ** 2
        terms = np.linalg.solve(
            rows.swapaxes(1, 2) @ rows + np.diag(restraints),
            rows.swapaxes(1, 2) @ (weights[..., None] * z) + restraints[:, None] * expected,
        )
        along = frames[:, :k] + (terms[:, linear] / extents[..., None]) @ frames[:, k:]
        if k == 2:
            hessian = np.einsum("nt,ntij->nij", terms[..., 0], scaled)
            square = hessian @ hessian
            traces = np.trace(square, axis1=1, axis2=2)[:, None, None] + 1e-300
            leading = square / traces
            # A curvature that is left free tends to that of a cylinder or a sphere, whichever is nearer.
            sharpened = hessian @ leading / np.maximum((leading**2).sum(axis=(1, 2), keepdims=True), 0.5)
            expected = np.einsum("nij,ni,nj,tij->nt", sharpened, extents, extents, hessians > 0)[..., None] / 2
        else:
            expected = terms * (degrees == 2)[:, None]
    return origins, frames, extents, terms, np.einsum("nt,ntm->nm", shares, terms)
