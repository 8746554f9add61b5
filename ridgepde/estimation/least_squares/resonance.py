"""Where an operator may be nearly singular, so that a small residual proves nothing until that mode is resolved."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ridgepde.estimation.weighted import Resonance
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.formulations.least_squares.space import face_collocation
from ridgepde.law.coefficients import CoefficientValues
from ridgepde.law.conservation import Condition
from ridgepde.law.subdomains import Subdomains

# A flow that enters where u is not given amplifies the data by exp(Péclet number), which matters beyond this.
HARMLESS_PECLET = 3.0
# A patch follows waves up to this wavenumber times its size, for each degree of its space, to a few percent.
RESOLVED_WAVES = 2.0
# It follows a layer up to this Péclet number across it, for each degree.
RESOLVED_LAYERS = 2.5
# If the inverse grows by more than this in one refinement, the space cannot yet tell the problem from a resonant one.
RESONANT_GROWTH = 30.0
# Beyond this it may have stopped growing only because of rounding, which holds it near 1e10.
PLATEAU = 3e9


class ResonanceTest:
    """The inverse of the normal equations is only as large as the space's fit of the resonant mode allows.

    So it is believed once it has stopped growing, in a step that enriched every patch.
    """

    def __init__(self, subdomains: Subdomains) -> None:
        self._subdomains, self._inverse, self._doubts, self._is_testing = subdomains, 0.0, 0, False

    def __call__(self, patch_laws: Sequence[PatchLaw], inverse: float) -> Resonance | None:
        if not inverse or not may_resonate(self._subdomains, patch_laws):
            return None
        is_growing = inverse > RESONANT_GROWTH * self._inverse
        is_doubtful = is_growing or (self._doubts > 0 and (inverse > PLATEAU or not self._is_testing))
        is_singular = inverse > 1e3 * PLATEAU or (self._doubts > 1 and min(inverse, self._inverse) > PLATEAU)
        # The patches that cannot follow the mode at all come first.
        coarse = np.array([unresolved_share(each) > 0 or misses_layer(self._subdomains, each) for each in patch_laws])
        self._inverse, self._doubts, self._is_testing = inverse, (self._doubts + 1) * is_doubtful, not coarse.any()
        shares = coarse if coarse.any() else ~coarse
        return Resonance(2.0 * is_doubtful, shares / shares.sum(), is_singular)


def may_resonate(subdomains: Subdomains, patch_laws: Sequence[PatchLaw]) -> bool:
    """Whether a source or a load grows with u, or a flow comes from somewhere other than a wall that fixes u."""
    if subdomains.parts > 1:  # complex terms that each damp may cancel
        return True
    has_inlet = has_outlet = False
    for patch_law in patch_laws:
        if patch_law.is_indefinite:
            return True
        for condition, law_values in _walls(subdomains, patch_law):
            peclet = law_values.normal_velocity * subdomains.mesh.size / law_values.diffusion
            enters, leaves = bool(peclet.min() < -HARMLESS_PECLET), bool(peclet.max() > HARMLESS_PECLET)
            if condition.is_given:
                has_inlet, has_outlet = has_inlet or enters, has_outlet or leaves
                continue
            # Where the flux holds the flow's own term, it is a wall that stops the flow which is unstable.
            is_stopped = leaves and not patch_law.material.flux.value.is_zero
            if enters or is_stopped or (np.einsum("ncc->nc", law_values(condition.load.value)) > 0).any():
                return True
    return has_outlet and not has_inlet


def misses_layer(subdomains: Subdomains, patch_law: PatchLaw) -> bool:
    """Whether a flow leaves through a wall that fixes u, in a layer too thin for the space. It belongs to that mode."""
    for condition, law_values in _walls(subdomains, patch_law):
        depths = np.ptp(patch_law.patch.outline @ np.asarray(law_values.points.normals).T, axis=0)
        peclet = law_values.normal_velocity * depths / law_values.diffusion
        if condition.is_held and (peclet > RESOLVED_LAYERS * patch_law.space.degree).any():
            return True
    return False


def _walls(subdomains: Subdomains, patch_law: PatchLaw) -> Iterator[tuple[Condition, CoefficientValues]]:
    """Those that a flow may cross, or whose load depends on u."""
    has_flow = not (patch_law.material.source.gradient.is_zero and patch_law.material.flux.value.is_zero)
    for face in patch_law.patch.faces:
        if len(face.sides) == 1 and (has_flow or not subdomains.conditions[face.label].load.value.is_zero):
            points = face_collocation(face.facets, [patch_law.space], to_validate=False, density=0.3)
            yield subdomains.conditions[face.label], patch_law.at(points)


def unresolved_share(patch_law: PatchLaw) -> float:
    """The patch's share of the domain if its space cannot follow the operator's own waves, and otherwise 0."""
    if not patch_law.is_indefinite:
        return 0.0
    growth = patch_law.sample_values.growth.real.max(axis=1)
    wavenumber = np.sqrt((growth / patch_law.sample_values.diffusion).max())
    mesh = patch_law.patch.mesh
    is_resolved = wavenumber * patch_law.space.size <= RESOLVED_WAVES * patch_law.space.degree
    return 0.0 if is_resolved else float((patch_law.space.size / mesh.size) ** mesh.dimension)
