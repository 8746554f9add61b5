"""What the law alone says of the gradient at a corner: whether it may grow as a power or a logarithm, and why."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.spaces.corners.corner import SLIGHT_TURN
from ridgepde.spaces.corners.exponents import exponents
from ridgepde.spaces.corners.fans import Fan

# An exponent this near to one is one: coordinates in single precision leave kinks of that size in a flat wall.
NEARLY_ONE = 1e-4
# In 3D, edges whose angles agree to this many radians share their exponents.
ANGLE_STEP = np.pi / 36
# A corner is narrowed by this many radians to find the direction in which its gradient escapes.
NARROWING = 1e-6
# Data that disagree by less than this share at a corner agree. Curved cells bring their own error in the normal.
MISMATCH, CURVED_MISMATCH = 1e-3, 0.15


class Exponents:
    """The least exponent of each fan; 0 where the given values jump, and 1 where there is none below that."""

    def __init__(self) -> None:
        self._known: dict[Hashable, float] = {}

    def __call__(self, fan: Fan) -> float:
        if fan.has_jump:
            return 0.0
        if fan.is_curved_kink or fan.is_mirrored:
            return 1.0
        angles = fan.meant_angles
        if len(angles) == 1 and any(end is not None and end.is_open for end in fan.ends):
            # An open end leaves out the transposed gradient, and with it the singularity of a clamp.
            return _below_one(np.pi / angles[0] / (1 + any(end is not None and end.is_held for end in fan.ends)))
        if len(angles) == 1 and np.ptp(np.einsum("kcc->kc", fan.projectors)) == 0 and fan.projectors[0, 0, 0] in (0, 1):
            # Between two free or two fixed walls, just the re-entrant corners are singular. This is Laplace's exponent.
            return _below_one(np.pi / angles[0])
        if not fan.is_elliptic:
            return 1.0
        if fan.subdomains.mesh.dimension == 3:
            angles = [max(round(angle / ANGLE_STEP), 1) * ANGLE_STEP for angle in angles]
            if fan.is_one_wall and fan.turn < ANGLE_STEP:  # however slight, a kink stays one
                angles = [np.pi + np.sign(angle - np.pi) * ANGLE_STEP for angle in fan.meant_angles]
        tensors, projectors = _aligned(fan)
        scale = np.abs(tensors).max()
        key = tuple(angles), (np.round(tensors / scale, 9 if len(fan.geometry.plane[0]) == 2 else 6) + 0.0).tobytes()
        full_key = *key, fan.is_closed, (projectors.round(6) + 0.0).tobytes()
        if full_key not in self._known:
            wedges = list(zip(np.cumsum([0, *angles[:-1]]), angles, tensors, strict=True))
            found = exponents(wedges, None if fan.is_closed else projectors, 1.0)
            self._known[full_key] = _below_one(found.real.min(initial=1.0))
        return self._known[full_key]


def _below_one(exponent: float) -> float:
    return float(exponent) if exponent < 1 - NEARLY_ONE else 1.0


def _aligned(fan: Fan) -> tuple[Floats, Floats]:
    """The tensors and the projectors, in axes that start at its first wall, so that like edges look alike."""
    start, geometry = fan.sectors[0].start, fan.geometry
    turn = np.array([[np.cos(start), np.sin(start)], [-np.sin(start), np.cos(start)]])
    axes: Floats = np.eye(fan.subdomains.components)
    if len(axes) == fan.subdomains.parts * geometry.plane.shape[1]:
        axes = turn @ geometry.plane
        axes = np.kron(np.r_[axes, [np.cross(*axes)]] if len(axes[0]) == 3 else axes, np.eye(fan.subdomains.parts))
    tensors = np.einsum("ec,scadb->seadb", axes, np.array(fan.turned_tensors))
    tensors = np.einsum("fd,seadb->seafb", axes, tensors)
    return np.einsum("ia,seafb,jb->seifj", turn, tensors, turn), axes @ fan.projectors @ axes.T


def may_be_logarithmic(fan: Fan) -> bool:
    """Whether two different conditions meet at a right angle, or on a flat wall."""
    is_square = len(fan.sectors) == 1 and fan.meant_angles[0] in (np.pi / 2, np.pi)
    return is_square and fan.numbers[0] != fan.numbers[1] and all(end and not end.is_open for end in fan.ends)


def logarithmic_gradient(fan: Fan, u: Floats, gradient: Floats) -> Floats | None:
    """The direction (c, d) in which ∇u grows as a logarithm, if no affine field meets the data on both walls.

    In a slightly narrower corner one does, and it is large in that direction. `u` (c,) and `gradient` (c, d) are the
    solution's there.
    """
    sector, count, geometry = fan.sectors[0], fan.subdomains.components, fan.geometry
    tensor, ends = fan.tensors[0], [end for end in fan.ends if end is not None]
    stiffness = np.abs(tensor).max()
    for k, end in enumerate(ends):
        u = u + fan.projectors[k] @ (fan.near(end.value, sector, k, [1e-9])[0] - u)
    rows, data = [], []
    for k, end in enumerate(ends):
        angle = sector.start + k * (fan.meant_angles[0] - NARROWING)
        along = np.array([np.cos(angle), np.sin(angle)])
        normal = (2 * k - 1) * np.array([-along[1], along[0]])
        values = fan.near(end.value, sector, k, [1e-6, 2e-6])
        constant, slope = (fan.near(program, sector, k, [1e-9], u)[0] for program in end.load.programs[:2])
        at_rest = fan.near(fan.subdomains.materials[sector.subdomain].flux.constant, sector, k, [1e-9], u)[0]
        constant = constant - fan.subdomains.may_bend * at_rest @ (normal @ geometry.plane)
        slopes = np.eye(count)[:, :, None] * along
        held, fluxes = fan.projectors[k], np.einsum("cadb,a->cdb", tensor, normal) / stiffness
        rows.append(fluxes + np.tensordot(held, slopes - fluxes, 1))
        given, load = (values[1] - values[0]) / (1e-6 * min(sector.lengths)), (constant + slope @ u) / stiffness
        data.append(load + held @ (given - load))
    matrix, wanted = np.reshape(rows, (2 * count, -1)), np.ravel(data)
    if not (np.isfinite(matrix).all() and np.isfinite(wanted).all()):
        return None
    escaping = NARROWING * np.linalg.lstsq(matrix, wanted, rcond=1e-3 * NARROWING)[0]
    mismatch = CURVED_MISMATCH if geometry.is_curved else MISMATCH
    if np.abs(escaping).max() <= mismatch * np.abs(wanted).max() + 1e-6 * np.abs(gradient).max():
        return None
    return escaping.reshape(count, 2) @ geometry.plane


def smoothing_advice(turn: float) -> str:
    """For facets with kinks of this many radians. Others of the same wall may turn half as far again."""
    degrees = int(np.clip(10 * np.ceil(0.15 * np.degrees(turn)), 30, 70))
    return f"If it stands for a curved wall, add `smooth: {degrees}` to the domain"


def cause_and_remedy(fan: Fan, exponent: float) -> tuple[str, str]:
    """In a user's words. An exponent of 1 stands for a logarithm."""
    corner = "corner" if fan.subdomains.mesh.dimension == 2 else "edge"
    if exponent == 0:
        return "the given values of u jump", "Make them continuous"
    if exponent == 1 and len(fan.sectors) > 1:
        return f"the thermal strain jumps in a sharp {corner}", f"Round the {corner}"
    if exponent == 1:
        return "the data of two conditions disagree", "Let the load change gradually"
    if fan.is_one_wall and fan.turn < 2 * SLIGHT_TURN and not fan.geometry.is_curved:
        return (
            f"the wall is faceted, and has a kink of {np.degrees(fan.turn):.2g}°",
            smoothing_advice(fan.turn),
        )
    if len(fan.sectors) > 1:
        return f"materials meet in a sharp {corner}", f"Round the {corner}"
    if not np.allclose(*fan.projectors):
        held = "a support" if fan.subdomains.may_bend else "a wall where u is given"
        return f"{held} ends", "Make it yield, with a robin condition"
    return f"there is a sharp re-entrant {corner}", "Give it a fillet, from `cad` or with curved cells"
