"""The error from a net source that the fit got wrong. It spreads over the domain, however small its patch is."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.patch import Facets
from ridgepde.quadrature.points import Points

# The L² norm of the response to a unit point source is up to about this, in a domain of unit size with one fixed wall.
POINT_RESPONSE = 0.4
# A point's distance from the Dirichlet walls is taken from this many facets, those nearest to its patch.
NEAREST_FACETS = 4


def response(subdomains: Subdomains, patch_law: PatchLaw, mass: float, exposure: float = 1.0) -> float:
    """To a source in the patch, over the stiffness. It is in proportion to the distance from a Dirichlet wall."""
    patch, mesh = patch_law.patch, subdomains.mesh
    walls = [face for face in patch.faces if len(face.sides) == 1 and all(subdomains.conditions[face.label].fixed)]
    depth = min([exposure * mesh.size, *(np.ptp(patch.outline @ face.facets.normals[0]) for face in walls)])
    return float(POINT_RESPONSE * mass * depth * mesh.size ** (1 - mesh.dimension / 2))


def misweighed(subdomains: Subdomains, patch_law: PatchLaw, imbalance: float, local_error: float) -> float:
    """Where the fit's points and richer ones disagree on the source's integral, and that outweighs `local_error`.

    The residual's integral, `imbalance`, bounds that: what the space follows of the source cancels in it.
    """
    if response(subdomains, patch_law, imbalance) <= local_error:
        return 0.0

    def total(points: Points) -> Floats:
        law_values = patch_law.at(points)
        return points.weights / patch_law.stiffness(law_values) @ law_values(patch_law.material.residual.constant)

    gap = total(patch_law.space.collocation(to_validate=False)) - total(patch_law.space.validation_points)
    mass = min(imbalance, float(np.linalg.norm(gap)))
    if response(subdomains, patch_law, mass) <= local_error:
        return 0.0
    # The patch's own residual accounts for the effect within its size.
    error = response(subdomains, patch_law, mass, _exposure(subdomains, patch_law)) * (
        1 - patch_law.space.size / subdomains.mesh.size
    )
    return error if error > local_error else 0.0


def _exposure(subdomains: Subdomains, patch_law: PatchLaw) -> float:
    """Up to 1, and small near a Dirichlet wall, at which a source need not even be integrable."""
    walls = subdomains.fixed_facets
    walls = walls[_depths(walls, patch_law.patch.frame.centre[None])[0].argsort(kind="stable")[:NEAREST_FACETS]]
    return float(_depths(walls, patch_law.space.validation_points.x).min(axis=1, initial=1).max())


def _depths(facets: Facets, x: Floats) -> Floats:
    """About the distances (n, facets), each in widths of its facet."""
    centres = facets.vertices.mean(axis=1)
    radii = np.linalg.norm(facets.vertices - centres[:, None], axis=2).max(axis=1)
    arms = x[:, None] - centres
    heights = (arms * facets.normals).sum(axis=2)
    beyond = np.linalg.norm(arms - heights[:, :, None] * facets.normals, axis=2) - radii
    return np.hypot(heights, np.maximum(beyond, 0)) / (2 * radii)
