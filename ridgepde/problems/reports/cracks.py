"""Finding the crack whose tip a report names, and the largest disc round it that holds nothing else."""

from __future__ import annotations

from math import degrees, pi, radians

import numpy as np

from ridgepde.arrays import Floats, Mask
from ridgepde.errors import InputError
from ridgepde.law.conservation import ConservationLaw, Material
from ridgepde.law.subdomains import Subdomains
from ridgepde.problems.checks import bent, shown
from ridgepde.solution.intensity import CrackFace, CrackTip, Wedge
from ridgepde.spaces.corners.fans import Fan, fans_at
from ridgepde.spaces.corners.wedges import corner_geometries

# A polygon cannot have a slit, so a notch up to this angle stands for a crack. Above the second it is worth a word.
WIDEST, NOTED = radians(5), radians(0.05)
# A typed tip may miss the mesh's by this share of the disc's radius.
TYPED = 1e-2
# Coordinates in a mesh file may have seven digits. A wall is straight to within this share of its length.
STRAIGHT = 2e-6
# The disc keeps clear of other walls, on which the law may be singular, as on an axis.
CLEAR = 0.95
MOST_HALVINGS = 8


def crack_tip(law: ConservationLaw, point: Floats) -> CrackTip:
    """Raises InputError unless the factors are defined there, and can be had."""
    subdomains = Subdomains.of(law)
    fans = [fan for geometry in corner_geometries(subdomains.markers) for fan in fans_at(subdomains, geometry)]
    fans.sort(key=lambda fan: float(np.linalg.norm(fan.geometry.ends[0] - point)))
    if (fan := next((fan for fan in fans if _modes(fan)), None)) is None:
        raise _no_tip(point, fans, "and the domain has none")
    tip, radius = fan.geometry.ends[0], CLEAR * _reach(fan)
    if np.linalg.norm(tip - point) > max(TYPED * radius, STRAIGHT * subdomains.mesh.size):
        raise _no_tip(point, fans, f"and the nearest is at {shown(tip)}")
    if not radius:
        raise InputError(f"the crack is curved at {shown(tip)}; end it with a straight piece, of straight cells")

    materials, modes = [subdomains.materials[sector.subdomain] for sector in fan.sectors], _modes(fan)
    stiffness = _stiffness(fan, materials)
    total, is_face = _angle(fan), [not each.any() for each in fan.projectors]
    half_angle = total / 2 if all(is_face) else total
    start = -half_angle if is_face[0] else 0.0
    bounds = start + np.cumsum([0, *(sector.angle for sector in fan.sectors)])
    faces = [CrackFace(float(bounds[-k]), materials[-k], end) for k, end in enumerate(fan.ends) if is_face[k] and end]
    _check_walls(fan, is_face)
    outputs = dict(materials[0].outputs)
    return CrackTip(
        tip,
        complex(np.exp(1j * (fan.sectors[0].start - start))),
        half_angle,
        _within_one_material(tip, radius, materials[0]),
        modes,
        [Wedge(float(a), float(b), each) for a, b, each in zip(bounds, bounds[1:], materials, strict=False)],
        faces,
        stiffness,
        float(stiffness[0, 1, 0, 1] / (outputs["measure"](tip[None])[0] if "measure" in outputs else 1)),
    )


def notch_warning(name: str, tip: CrackTip) -> str | None:
    if (opening := 2 * (pi - tip.half_angle)) < NOTED:
        return None
    return (
        f"The faces at the tip of {name!r} meet at {degrees(opening):.2g}°, so its factors are those of a sharp notch. "
        "They differ from a crack's by a share of about that angle in radians."
    )


def _angle(fan: Fan) -> float:
    return sum(sector.angle for sector in fan.sectors)


def _modes(fan: Fan) -> tuple[int, ...]:
    """Both at a crack; on a plane of symmetry or antisymmetry, the one that it allows; elsewhere none."""
    if None in fan.ends:
        return ()
    ranks, total = np.einsum("kcc->k", fan.projectors).round().tolist(), _angle(fan)
    if ranks == [0, 0]:
        return (0, 1) if total > 2 * pi - WIDEST else ()
    if sorted(ranks) != [0, 1] or not pi - WIDEST / 2 < total < pi + STRAIGHT:
        return ()
    along = fan.geometry.direction(fan.sectors[0].start + ranks[1] * total)
    held = float(along @ fan.projectors.sum(axis=0) @ along)
    return (0,) if held < STRAIGHT else (1,) if held > 1 - STRAIGHT else ()


def _no_tip(point: Floats, fans: list[Fan], others: str) -> InputError:
    there = ""
    if fans and np.linalg.norm(fans[0].geometry.ends[0] - point) < 1e-3 * fans[0].subdomains.mesh.size:
        there = f" The body fills {degrees(_angle(fans[0])):.4g}° there."
    return InputError(
        f"the point {shown(point)} is no crack tip, {others}.{there} At a tip two free faces meet at under "
        f"{degrees(WIDEST):g}°, or a free face runs on into a plane of symmetry. A crack in a mesh needs separate "
        "nodes on each face"
    )


def _stiffness(fan: Fan, materials: list[Material]) -> Floats:
    """At the tip."""
    first, subdomains, where = materials[0], fan.subdomains, f"at {shown(fan.geometry.ends[0])}"
    if subdomains.is_nonlinear:
        raise InputError("stress intensity factors belong to linear elasticity, and this problem is nonlinear")
    is_joined = all(subdomains.markers.transmissions[sector.facets[0]] < 0 for sector in fan.sectors[1:])
    if not is_joined or any(each.flux.programs[1:] != first.flux.programs[1:] for each in materials):
        raise InputError(f"materials meet {where}, where the stress has other exponents than at a crack in one")
    if any(program.differentiated_samples for each in materials for program in each.factors):
        raise InputError("round a crack's tip, give young and poisson as expressions or fields, not Python functions")
    tensor, eye = fan.tensors[0], np.eye(2)
    isotropic = tensor[0, 0, 1, 1] * np.einsum("ci,dj->cidj", eye, eye) + tensor[0, 1, 0, 1] * (
        np.einsum("cd,ij->cidj", eye, eye) + np.einsum("cj,di->cidj", eye, eye)
    )
    if np.abs(np.array(fan.tensors) - isotropic).max() > STRAIGHT * np.abs(tensor).max():
        raise InputError(f"stress intensity factors need one isotropic material {where}")
    for sector, each in zip(fan.sectors, materials, strict=True):
        springs, flow, drift = (
            fan.near(program, sector, 0.5, [1e-3])[0]
            for program in (each.source.value, each.source.gradient, each.flux.value)
        )
        if not (np.allclose(springs, springs.T, atol=0) and np.allclose(flow, -drift.transpose(2, 0, 1), atol=0)):
            raise InputError("stress intensity factors need a body force whose dependence on u is symmetric")
    return tensor


def _check_walls(fan: Fan, is_face: list[bool]) -> None:
    for end, is_free in zip(fan.ends, is_face, strict=True):
        assert end is not None
        if end.is_periodic or not all(program.is_zero for program in end.load.programs[1:]):
            raise InputError("the load on a crack's faces must be given, and not depend on u, to have its intensity")
        if not is_free and not (end.value.is_zero and end.load.constant.is_zero):
            raise InputError("the plane of symmetry ahead of a crack must have zero data; move the far side instead")


def _within_one_material(tip: Floats, radius: float, material: Material) -> float:
    """A curve along which the stiffness jumps is no wall of the mesh."""
    levels = [switch.level for switch in material.flux.gradient.switches() if switch.is_jump]
    grid = np.outer(np.linspace(0, 1, 200), np.exp(2j * pi * np.linspace(0, 1, 400))).ravel()
    for _ in range(MOST_HALVINGS):
        if not any(np.ptp(np.sign(level(tip + radius * np.c_[grid.real, grid.imag]))) for level in levels):
            return radius
        radius /= 2
    raise InputError(f"materials meet at {shown(tip)}, where the stress has other exponents than at a crack in one")


def _reach(fan: Fan) -> float:
    """The distance to the nearest wall, but for those that run straight from the tip and stay as they are there."""
    subdomains, mesh, tip = fan.subdomains, fan.subdomains.mesh, fan.geometry.ends[0]
    walls = np.flatnonzero(subdomains.markers.is_wall())
    ends, shares = mesh.points[mesh.facets[walls]], np.linspace(0, 1, 5)[:, None]
    x = (ends[:, :1] * (1 - shares) + ends[:, 1:] * shares).reshape(-1, 2)
    z = ((bent(mesh, mesh.facet_cells[walls, 0].repeat(len(shares)), x) - tip) @ [1, 1j]).reshape(len(walls), -1)
    beside = np.where(mesh.facet_cells < 0, -1, subdomains.cell_subdomains[mesh.facet_cells])
    labels = np.c_[np.sort(beside, axis=1), subdomains.facet_conditions[:, 0], subdomains.markers.transmissions]

    rays = [(fan.sectors[0].start, fan.sectors[0].facets[0])]
    rays += [(sector.start + sector.angle, sector.facets[1]) for sector in fan.sectors]
    reach, is_ray = np.inf, np.zeros(len(walls), bool)
    for angle, facet in rays:
        local = z * np.exp(-1j * angle)
        is_on = (np.abs(local.imag) <= STRAIGHT * local.real + 100 * mesh.rounding).all(axis=1)
        is_on &= (labels[walls] == labels[facet]).all(axis=1)
        reach, is_ray = min(reach, _unbroken(local.real, is_on, 100 * mesh.rounding)), is_ray | is_on
    starts, spans = z[~is_ray, :-1], np.diff(z[~is_ray], axis=1)
    nearest = starts + np.clip(-(starts * np.conj(spans)).real / np.abs(spans) ** 2, 0, 1) * spans
    reach = float(np.abs(nearest).min(initial=reach))
    return reach * (reach > 1e3 * mesh.rounding)


def _unbroken(distances: Floats, is_on: Mask, rounding: float) -> float:
    """How far the facets (n, points) that are on a ray follow one another from its start."""
    starts, ends = distances[is_on].min(axis=1), distances[is_on].max(axis=1)
    order = np.argsort(starts)
    reached = np.maximum.accumulate(np.r_[0.0, ends[order]])
    return float(reached[np.argmax(np.r_[starts[order] > reached[:-1] + rounding, True])])
