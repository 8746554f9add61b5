"""Corners at which the data fit together, so that the solution has none of their functions.

Where all exponents are whole, as at a right angle, a corner's only singular terms are rⁿ log r. For κΔu = f the part
rⁿφ(θ) of u has φ″ + n²φ = fₙ₋₂/κ. That has a solution, and so needs no logarithm, if Green's identity holds between φ
and the sector's mode ψ: [φ′ψ − φψ′] = ∫fₙ₋₂ψ/κ, where the walls' data give the left side.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import pi

import numpy as np

from ridgepde.law.subdomains import Subdomains
from ridgepde.quadrature.rules import simplex_rule
from ridgepde.spaces.corners.corner import NEARLY_WHOLE, TOP, Corner
from ridgepde.spaces.corners.fans import Fan, fans_at
from ridgepde.spaces.corners.wedges import CornerGeometry
from ridgepde.symbolic.taylor import series

# The data are expanded over this share of the domain's size. Faster ones keep their corner's functions.
RADIUS = 0.01
# Gauss points across the sector, which integrate the waves of two modes up to the fourth order to rounding.
RAYS = 16


def is_compatible(subdomains: Subdomains, geometries: Sequence[CornerGeometry], corner: Corner) -> bool:
    """Whether u is known to have none of the corner's terms. Only plain diffusion in the plane is examined."""
    if subdomains.mesh.dimension != 2 or subdomains.components > 1:
        return False
    fans = [fan for geometry in geometries if geometry.ends is corner.ends for fan in fans_at(subdomains, geometry)]
    return len(fans) == 1 and _is_plain(fans[0]) and _needs_no_logarithm(fans[0])


def _needs_no_logarithm(fan: Fan) -> bool:
    (sector,), geometry, walls = fan.sectors, fan.geometry, [end for end in fan.ends if end is not None]
    offset, spacing = (walls[0].is_given != walls[1].is_given) / 2, pi / sector.angle
    exponents = [(j - offset) * spacing for j in range(1, int((TOP + NEARLY_WHOLE) / spacing + offset) + 1)]
    if any(abs(exponent - round(exponent)) > 1e-13 for exponent in exponents):
        return False
    # Two given values must also meet.
    orders = np.array([0] * (walls[0].is_given and walls[1].is_given) + [round(each) for each in exponents], int)
    material, radius = fan.subdomains.materials[sector.subdomain], RADIUS * fan.subdomains.mesh.size
    diffusion = float(np.asarray(material.flux.gradient.constant).flat[0])

    barycentric, weights = simplex_rule(1, RAYS)
    angles = sector.angle * np.concatenate([[0, 1], barycentric[:, 1]])
    steps = radius * np.array([np.cos(sector.start + angles), np.sin(sector.start + angles)]).T @ geometry.plane
    phases = orders[:, None] * angles + (0 if walls[0].is_given else pi / 2)
    modes, slopes = np.sin(phases), np.maximum(orders, 1)[:, None] * np.cos(phases)

    # The residual's constant is −S, which is f.
    source, error = series(material.residual.constant.nodes[0], geometry.ends[0], steps[2:])
    scale = radius**2 / diffusion * sector.angle
    gaps, error = -scale * (orders > 1) * ((source.T[orders - 2] * modes[:, 2:]) @ weights), scale * error
    for k, wall in enumerate(walls):
        program = wall.value if wall.is_given else wall.load.constant
        (data,), own = series(program.nodes[0], geometry.ends[0], steps[k : k + 1])
        if wall.is_given:
            gaps, error = gaps + (1 - 2 * k) * data[orders] * slopes[:, k], error + TOP * own
        else:
            gaps, error = gaps + radius / diffusion * data[orders - 1] * modes[:, k], error + radius / diffusion * own
    return bool(error < np.inf and (np.abs(gaps) <= error).all())


def _is_plain(fan: Fan) -> bool:
    """One sector of constant isotropic diffusion, between straight walls that give u or its flux."""
    if fan.geometry.is_curved or len(fan.sectors) > 1:
        return False
    material = fan.subdomains.materials[fan.sectors[0].subdomain]
    if (tensor := material.flux.gradient.constant) is None or material.capacity is not None:
        return False
    along_x, *across, along_y = tensor.ravel().tolist()
    others = [material.flux.constant, material.flux.value, *material.source.programs[1:]]
    for end in fan.ends:
        if end is None or end.conductor is not None or end.is_periodic:
            return False
        others += end.load.programs[1:]
    return along_x == along_y > 0 and not any(across) and all(program.is_zero for program in others)
