"""How the estimate tells the fields of a law apart: by their own springs, and by their own norms."""

from __future__ import annotations

from typing import cast

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.galerkin.springs import UNLIMITED, spring
from ridgepde.formulations.galerkin.coefficients import FormCoefficients
from ridgepde.formulations.galerkin.mixed.volume import MixedVolume
from ridgepde.formulations.galerkin.system import System
from ridgepde.formulations.galerkin.volume import VolumeBlock
from ridgepde.patches.edges import SingularEdges
from ridgepde.solution.readings import CANCELLING

# Within this share of the domain's size from a corner, the error of a steep field counts in proportion to its distance.
# Where the given velocity jumps, the pressure has no L² norm at all.
CORNER_REACH = 0.01


def field_springs(
    normals: Floats, form: FormCoefficients, volume: VolumeBlock, limits: Floats = UNLIMITED, reach: int = 1
) -> Floats:
    """(f, 2, q): the length that a patch resolves along each normal, and each field's compliance.

    That length is at most `reach` waves across its thinnest direction.
    """
    box, degree = volume.part.patch.box, volume.part.degree
    if not isinstance(volume, MixedVolume):
        return spring(normals, form.sizes, box.matrix, volume.thinnest * reach, degree, limits)[None]
    roles = volume.part.subdomains.roles
    lengths = 1 / (np.linalg.norm(normals @ box.matrix.T, axis=1) * (degree + 1))
    lengths = np.minimum(np.minimum(lengths, limits), 2 * box.halves.min() * reach / degree)
    compliances = 1 / (roles.stiffnesses(volume.magnitudes, lengths).T * lengths)
    springs = np.stack([np.broadcast_to(lengths, compliances.shape), compliances], axis=1)
    for k in np.flatnonzero(roles.is_diffused):
        thinnest = reach * (2 * box.halves / np.sqrt(volume.diffusions[k])).min()
        springs[k] = spring(normals, form.of_rows(roles.fields[k].rows).factors, box.matrix, thinnest, degree, limits)
    return springs


class FieldNorm:
    """The norm in which one of several fields is held to the tolerance."""

    def __init__(self, system: System, number: int, edges: SingularEdges) -> None:
        space, roles = system.space, system.space.subdomains.roles
        self._system, self.number, self.rows = system, number, roles.fields[number].rows
        self.weights = np.ones(len(space.patches))  # of each patch's squares
        reach, segments = CORNER_REACH * space.subdomains.mesh.size, edges.segments[edges.is_strong | edges.is_weak]
        if roles.is_steep[number] and len(segments):
            spans = segments[:, 1] - segments[:, 0]
            for k, box in enumerate(part.patch.box for part in space.patches):
                if box.halves.min() < reach:
                    arms = box.centre - segments[:, 0]
                    along = ((arms * spans).sum(axis=1) / ((spans**2).sum(axis=1) + 1e-300)).clip(0, 1)
                    self.weights[k] = min(1, ((arms - along[:, None] * spans) ** 2).sum(axis=1).min() / reach**2)
        self._masses = np.zeros((len(space.masses), space.subdomains.components))
        self._masses[:, self.rows] = (space.masses * self.weights.repeat(np.diff(space.starts)))[:, None]

    def __call__(self, x: Floats) -> float:
        """Of coefficients (functions, c)."""
        scale = float(np.abs(x[:, self.rows]).max()) or 1.0
        return scale * float(np.sqrt((self._masses[:, self.rows] * (x[:, self.rows] / scale) ** 2).sum()))

    def load(self, shape: Floats) -> Floats:
        """That of the adjoint for an error of this shape."""
        return self._masses * shape / (self(shape) or 1)

    def least(self, x: Floats) -> float:
        """The size of a field that cancels, as the pressure does in a shear flow, beside its leader's stresses."""
        system, roles = self._system, self._system.space.subdomains.roles
        if not (roles.is_steep[self.number] and roles.is_diffused[leader := roles.leaders[self.number]]):
            return 0.0
        total, parts = 0.0, np.split(system.restricted(x), system.starts[1:-1])
        for weight, volume, own in zip(self.weights, cast(list[MixedVolume], system.volumes), parts, strict=True):
            own = own * (volume.owners == leader)
            stiffness = volume.scales[volume.owners == self.number][0] / volume.part.basis.volume
            total += weight * own @ volume.energy @ own / stiffness
        return CANCELLING * float(np.sqrt(total))
