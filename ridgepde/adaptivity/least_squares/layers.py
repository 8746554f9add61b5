"""Boundary layers, whose place and width follow from the coefficients."""

from __future__ import annotations

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.formulations.least_squares.space import face_collocation
from ridgepde.law.subdomains import Subdomains

# A layer is cut off only from a patch this many times as wide as the cut.
ROOM = 2.5
# At the cut the layer is exp(−TAIL) times the tolerance, since the solution may be small beside the layer.
TAIL = 7.0
# A wall counts as flat where it strays from a plane by less than this share of the cut's width.
FLAT = 0.2


def layer_cut(subdomains: Subdomains, patch_law: PatchLaw, tolerance: float) -> tuple[Floats, Floats] | None:
    """A plane beyond which a layer on a flat wall of the patch has decayed to the tolerance, if there is one."""
    patch, source = patch_law.patch, patch_law.material.source
    if subdomains.is_nonlinear or (source.gradient.is_zero and source.value.is_zero):
        return None
    for face in patch.faces:
        if len(face.sides) == 2 and face.sides[0].subdomain == face.sides[1].subdomain:
            continue
        facets = face.facets if face.sides[0] is patch else face.facets.flipped()
        law_values = patch_law.at(face_collocation(facets, [patch_law.space], to_validate=False))
        x, normals, diffusion = law_values.points.x, law_values.points.normals, law_values.diffusion
        assert normals is not None
        # exp(−rate × distance) solves the equation across the wall.
        outflow = law_values.normal_velocity.max(axis=0)
        decay = -law_values.growth
        decay = np.maximum((np.sqrt(decay).real ** 2 if np.iscomplexobj(decay) else decay).max(axis=1), 0)
        rates = (outflow + np.sqrt(outflow**2 + 4 * diffusion * decay)) / (2 * diffusion)
        widths = (TAIL - np.log(tolerance)) / np.maximum(rates, 1e-300)
        for k in np.flatnonzero(ROOM * widths < patch.frame.chords(normals))[:: max(1, len(x) // 40)]:
            is_flat = (np.abs((x - x[k]) @ normals[k]) < FLAT * widths[k]) & (normals @ normals[k] > 0.9)
            width = min(np.median(widths[is_flat]), 2 * widths[is_flat].min())
            is_long = np.ptp(x[is_flat], axis=0).max() > 0.15 * patch.frame.size
            if is_long and ROOM * width < ((x[k] - patch.outline) @ normals[k]).max():
                return x[k] - width * normals[k], normals[k]
    return None
