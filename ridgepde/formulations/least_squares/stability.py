"""Where an operator may be nearly singular, so that a small residual proves nothing until that mode is resolved."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ridgepde.formulations.least_squares.elements import Element, face_collocation
from ridgepde.law.coefficients import CoefficientValues
from ridgepde.law.conservation import Condition
from ridgepde.law.subdomains import Subdomains

# A flow that enters where u is not given amplifies the data by exp(Péclet number), which matters beyond this.
HARMLESS_PECLET = 3.0
# A patch follows waves up to this wavenumber times its size, for each degree of its space, to a few percent.
RESOLVED_WAVES = 2.0
# It follows a layer up to this Péclet number across it, for each degree.
RESOLVED_LAYERS = 2.5


def may_resonate(subdomains: Subdomains, elements: Sequence[Element]) -> bool:
    """Whether a source or a load grows with u, or a flow comes from somewhere other than a wall that fixes u."""
    has_inlet = has_outlet = False
    for element in elements:
        if element.is_indefinite:
            return True
        for condition, law_values in _walls(subdomains, element):
            peclet = law_values.normal_velocity * subdomains.mesh.size / law_values.diffusion
            enters, leaves = bool(peclet.min() < -HARMLESS_PECLET), bool(peclet.max() > HARMLESS_PECLET)
            if all(condition.fixed):
                has_inlet, has_outlet = has_inlet or enters, has_outlet or leaves
                continue
            # Where the flux holds the flow's own term, it is a wall that stops the flow which is unstable.
            is_stopped = leaves and not element.material.flux.value.is_zero
            if enters or is_stopped or (np.einsum("ncc->nc", law_values(condition.load.value)) > 0).any():
                return True
    return has_outlet and not has_inlet


def misses_layer(subdomains: Subdomains, element: Element) -> bool:
    """Whether a flow leaves through a wall that fixes u, in a layer too thin for the space. It belongs to that mode."""
    for condition, law_values in _walls(subdomains, element):
        depths = np.ptp(element.patch.outline @ np.asarray(law_values.points.normals).T, axis=0)
        peclet = law_values.normal_velocity * depths / law_values.diffusion
        if any(condition.fixed) and (peclet > RESOLVED_LAYERS * element.degree).any():
            return True
    return False


def _walls(subdomains: Subdomains, element: Element) -> Iterator[tuple[Condition, CoefficientValues]]:
    """Those that a flow may cross, or whose load depends on u."""
    has_flow = not (element.material.source.gradient.is_zero and element.material.flux.value.is_zero)
    for face in element.patch.faces:
        if len(face.sides) == 1 and (has_flow or not subdomains.conditions[face.label].load.value.is_zero):
            points = face_collocation(face.facets, [element], to_validate=False, density=0.3)
            yield subdomains.conditions[face.label], element.at(points)


def is_soft(subdomains: Subdomains, element: Element) -> bool:
    """Whether the patch is slender, or has a free wall and so uneven a diffusion that it acts as if it were."""
    walls = [subdomains.conditions[face.label] for face in element.patch.faces if len(face.sides) == 1]
    return element.is_slender or (not all(all(wall.fixed) for wall in walls) and element.is_anisotropic)


def unresolved_share(element: Element) -> float:
    """The patch's share of the domain if its space cannot follow the operator's own waves, and otherwise 0."""
    if not element.is_indefinite:
        return 0.0
    growth = np.einsum("ncc->nc", element.probe(element.material.source.value)).max(axis=1)
    wavenumber = np.sqrt((growth / element.probe.diffusion).max())
    mesh = element.patch.mesh
    is_resolved = wavenumber * element.size <= RESOLVED_WAVES * element.degree
    return 0.0 if is_resolved else float((element.size / mesh.size) ** mesh.dimension)
