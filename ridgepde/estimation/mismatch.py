"""What a thermal strain does at a corner: a jump in it may make the stress infinite, and a free one makes none."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.perturbation import lengths, points_in, state_at
from ridgepde.estimation.singularities import MISMATCH, NARROWING
from ridgepde.law.subdomains import Subdomains
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.readings import CANCELLING
from ridgepde.spaces.corners.fans import Fan
from ridgepde.spaces.corners.wedges import Sector

# A body whose mean stress is below this share of the range of its stress at rest expands freely, but for the error.
RELIEVED = 3e-3


def is_relieved(subdomains: Subdomains, field: Piecewise, number: int, x: Floats, state: Sequence[Floats]) -> bool:
    """Whether the gradient at points (n, d) of a subdomain varies only as the thermal strain does.

    If a stress is singular after all, refinement toward its peak raises it until it shows.
    """
    material = subdomains.materials[number]
    at_rest, flux = material.flux.constant, dict(material.outputs)["flux"]
    if not subdomains.may_bend or at_rest.is_zero or at_rest.state_order >= 0 or flux.differentiated_samples:
        return False
    points = points_in(subdomains.mesh, np.flatnonzero(subdomains.cell_subdomains == number))
    own = state_at(field, points, int(subdomains.law_materials[number]))
    net, gross = (flux(points.x, None, [scale * each for each in own]) for scale in (1, 0))
    spread = np.ptp(gross, axis=0).max()
    is_free = np.average(lengths(net), weights=points.weights) <= RELIEVED * spread
    return bool(np.ptp(flux(x, None, state), axis=0).max() <= CANCELLING * np.abs(gross).max() + is_free * spread)


def has_mismatch(fan: Fan) -> bool:
    """Whether the stress at rest jumps between its sectors."""
    if len(fan.sectors) == 1 or not fan.subdomains.may_bend or fan.is_curved_kink or fan.is_mirrored:
        return False
    stresses = _at_rest(fan)
    return bool(np.ptp(stresses, axis=0).max() > 1e-6 * np.abs(stresses).max())


def mismatch_gradient(fan: Fan, sector: Sector) -> Floats | None:
    """The direction (c, d) in which ∇u grows as a logarithm, if no field affine in each sector bears the jump."""
    stresses, plane, count = _at_rest(fan), fan.geometry.plane, fan.subdomains.components
    angles = fan.sectors[0].start + np.cumsum([0, *fan.meant_angles])
    if fan.is_closed:
        # Eshelby's inclusion: the strain of a potential whose Laplacian is the thermal strain.
        if fan.subdomains.parts > 1:
            stresses = stresses[:, ::2] + 1j * stresses[:, 1::2]
            stresses = (stresses / stresses.flat[np.abs(stresses).argmax()]).real
        pressures = np.einsum("ac,sca->s", plane, stresses[:, : plane.shape[1]])
        z = pressures @ np.diff(np.exp(2j * angles)) / 2j
        is_smooth = abs(z) <= MISMATCH * np.ptp(pressures) or count != fan.subdomains.parts * plane.shape[1]
        escaping = plane.T @ np.array([[z.real, z.imag], [z.imag, -z.real]]) @ plane
        return None if is_smooth else escaping.repeat(fan.subdomains.parts, axis=0)

    # In a slightly narrower corner there is such a field, and it is large in that direction.
    angles[-1] -= NARROWING
    stiffness, sectors = np.abs(fan.tensors).max(), len(fan.sectors)
    rows, data = np.zeros((sectors + 1, 2, count, sectors, count, 2)), np.zeros((sectors + 1, 2, count))
    for ray, angle in enumerate(angles):
        along, normal = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
        held = free = np.eye(count)
        if ray in (0, sectors):
            held, free = fan.projectors[ray // sectors], free - fan.projectors[ray // sectors]
        for k, sign in ((ray - 1, 1), (ray, -1)):
            if 0 <= k < sectors:
                rows[ray, 0, :, k] = sign * held[:, :, None] * along
                rows[ray, 1, :, k] = sign * np.einsum("ec,cadb,a->edb", free, fan.tensors[k], normal) / stiffness
                data[ray, 1] -= sign * free @ stresses[k] @ normal / stiffness
    solution = np.linalg.lstsq(rows.reshape(data.size, -1), data.ravel(), rcond=1e-3 * NARROWING)[0]
    escaping = NARROWING * solution.reshape(sectors, count, 2)[fan.sectors.index(sector)]
    return None if np.abs(escaping).max() <= MISMATCH * np.ptp(stresses, axis=0).max() / stiffness else escaping @ plane


def _at_rest(fan: Fan) -> Floats:
    """(sectors, c, 2), in the plane across the corner."""
    programs = [fan.subdomains.materials[sector.subdomain].flux.constant for sector in fan.sectors]
    stresses = [fan.near(each, sector, 0.5, [1e-9])[0] for each, sector in zip(programs, fan.sectors, strict=True)]
    return np.array(stresses) @ fan.geometry.plane.T
