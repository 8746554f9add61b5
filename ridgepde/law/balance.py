"""Whether the loads on a free part do no work in its motions, without which it has no solution."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import InputError
from ridgepde.law.coefficients import CoefficientValues, resting_state
from ridgepde.law.free_parts import AnyPatch, FreePart, shown
from ridgepde.law.probes import probe_points
from ridgepde.law.subdomains import Subdomains
from ridgepde.quadrature.integration import Integral, adaptive_integral
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.samples import Sample

STEP = 1e-5  # of a patch's width


def law_values_at(subdomains: Subdomains, patch: AnyPatch, points: Points) -> CoefficientValues:
    """The law at rest, with the derivatives of callables by central differences."""
    state = list(resting_state(len(points), subdomains.components, subdomains.mesh.dimension))
    steps = STEP * min(patch.frame.radii) * np.eye(subdomains.mesh.dimension)

    def derivative(sample: Sample, x: Floats, axes: tuple[int, ...]) -> Floats:
        if not axes:
            return sample(x)
        ahead, behind = (derivative(sample, x + sign * steps[axes[0]], axes[1:]) for sign in (1, -1))
        return (ahead - behind) / (2 * steps[0, 0])

    return CoefficientValues(subdomains.materials[patch.subdomain], points, lambda *_: state, derivative)


def some_points(pieces: Simplices) -> Points:
    return pieces.place(*simplex_rule(pieces.simplices.shape[1] - 1, 8 if len(pieces) < 20 else 2))


def check_balance(free: FreePart, part: Sequence[AnyPatch], share: float) -> None:
    """The loads may miss their balance by this share of their size."""
    subdomains = free.subdomains
    inside = outside = Integral(*np.zeros((3, len(free.motions))))
    for patch in part:
        for pieces, program, sign, is_outside in _loads(free, patch):
            if not program.is_zero:
                work = _work(free, patch, pieces, program, share / 10, 1 / len(part))
                work = Integral(sign * work.value, work.magnitude, work.error)
                inside, outside = (inside, outside + work) if is_outside else (inside + work, outside)
        for face in (face for face in patch.faces if free.is_follower and len(face.sides) == 1):
            outside += _carried(free, patch, face, share / 10)
    walls = {face.label for patch in part for face in patch.faces if len(face.sides) == 1}
    for conductor in dict.fromkeys(subdomains.conditions[label].conductor for label in sorted(walls)):
        if conductor is not None:
            work = free.motions.matrices[:, :, 0] @ (conductor.total, conductor.imaginary_total)[: subdomains.parts]
            outside += Integral(work, np.abs(work), 0 * work)
    total = inside + outside
    is_off = np.abs(total.value) > 10 * total.error + share * total.magnitude
    if is_off.any():
        raise InputError(_imbalance(free, inside.value * is_off, outside.value * is_off), ("boundary",))


def _loads(free: FreePart, patch: AnyPatch) -> Iterator[tuple[Simplices, Program, int, bool]]:
    """Where each acts, its sign, and whether it comes from outside."""
    subdomains, material = free.subdomains, free.subdomains.materials[patch.subdomain]
    interior = Simplices(subdomains.mesh, patch.simplices, patch.cells)
    yield interior, material.source.constant, 1, False
    nodes = np.reshape(np.array(material.flux.constant.nodes), material.flux.constant.shape)
    if free.motions.is_turn.any() and not np.array_equal(nodes, nodes.T):  # a symmetric stress does no work in a turn
        yield interior, material.flux.constant, -1, False
    for face in patch.faces:
        pieces = Simplices.of_facets(subdomains.mesh, face.facets)
        if len(face.sides) == 1:
            yield pieces, subdomains.conditions[face.label].load.constant, 1, True
        elif face.label >= 0 and face.sides[0] is patch:
            yield pieces, subdomains.transmissions[face.label].flux_jump, -1, False


def _work(
    free: FreePart, patch: AnyPatch, pieces: Simplices, program: Program, accuracy: float, share: float
) -> Integral:
    """Of a load (c,) in each motion, or of a given flux (c, d) in its gradient."""
    subdomains, motions = free.subdomains, free.motions

    def load(points: Points) -> Floats:
        return law_values_at(subdomains, patch, points)(program)

    def work(points: Points) -> Floats:
        if len(program.shape) == 2:
            return np.tensordot(load(points), motions.gradients, 2)
        return np.einsum("nc,nck->nk", load(points), motions(points.x))

    # A load across a motion does work in it by rounding alone, so the whole field's load is the measure.
    rough, least = some_points(pieces), np.zeros(len(motions))
    sizes = rough.weights @ np.abs(load(rough)).reshape(len(rough), program.shape[0], -1).sum(axis=2)
    for each in subdomains.fields:
        if each.shape:
            least += sizes[each.rows].sum() * np.linalg.norm(motions.matrices[:, each.rows], axis=(1, 2))
    least /= motions.size ** (len(program.shape) - 1)
    probes = probe_points(pieces, patch.frame, [program], share)
    total = adaptive_integral(pieces, work, accuracy, accuracy * least, probes)
    return Integral(total.value, np.maximum(total.magnitude, least), total.error)


def _carried(free: FreePart, patch: AnyPatch, face: Any, accuracy: float) -> Integral:
    """What the given values on a wall bring to the equation of a follower, as an inflow does to the balance of mass."""
    subdomains, levels = free.subdomains, free.motions.matrices[..., 0]
    condition, factors = subdomains.conditions[face.label], subdomains.materials[patch.subdomain].source.gradient
    if condition.value.is_zero:
        return Integral(*np.zeros((3, len(levels))))

    def flows(points: Points) -> Floats:
        """Across the wall, and the size of the whole, since one along it crosses it by rounding."""
        at = law_values_at(subdomains, patch, points)
        vectors = np.einsum("kc,qcea,qe->qka", levels, at(factors), at(condition.value, ("boundary",)))
        return np.c_[np.einsum("qka,qa->qk", vectors, np.asarray(points.normals)), np.linalg.norm(vectors, axis=2)]

    pieces = Simplices.of_facets(subdomains.mesh, face.facets)
    least = np.tile((rough := some_points(pieces)).weights @ flows(rough)[:, len(levels) :], 2)
    allowed = np.r_[accuracy * least[: len(levels)], np.full(len(levels), np.inf)]
    total = adaptive_integral(pieces, flows, accuracy, allowed, probe_points(pieces, patch.frame, [condition.value], 0))
    return Integral(total.value[: len(levels)], total.value[len(levels) :], total.error[: len(levels)])


def _imbalance(free: FreePart, inside: Floats, outside: Floats) -> str:
    """The message, from the work in each motion in which that does not vanish."""
    motions, total = free.motions, inside + outside
    pinned = " A pin cannot take that up, since a point cannot carry a load." * bool(free.candidates)
    if free.subdomains.parts > 1:
        return (
            f"the sources and loads do not balance: nothing holds {free.name}, so both their real and their imaginary "
            f"parts must add up to zero.{pinned} Change the data, or add a dirichlet or robin condition on a wall"
        )
    if free.is_follower and free.subdomains.fields[-1].is_auxiliary:
        return (
            f"the inflow cannot leave: {free.name} is closed and incompressible, and the data add a volume of "
            f"{total.sum():.6g} to it. Make the given values of u balance, or open a wall, as with `pressure: 0`"
        )
    if free.is_follower:
        return (
            f"the equation of {free.field_names} has no solution: nothing can leave {free.name}, so its source and the "
            f"inflow that the conditions give must add up to zero, but they are {inside.sum() + 0:.9g} and "
            f"{outside.sum() + 0:.9g}. Change the data, or leave a wall without dirichlet"
        )
    if not free.is_body:
        k = int(np.abs(total).argmax())
        sign = np.sign(motions.matrices[k].sum())
        return (
            f"the fluxes do not balance: {free.name} has only flux conditions, so the source and the flux through its "
            f"boundary must add up to zero, but they are {sign * inside[k] + 0:.9g} and {sign * outside[k] + 0:.9g}."
            f"{pinned} Change the data, or add a dirichlet or robin condition on a wall"
        )
    if (force := (total * ~motions.is_turn) @ motions.matrices[:, :, 0]).any():
        left = f"a force of {shown(force)}"
    else:  # per unit of each turn's angle
        rates = np.linalg.norm(motions.gradients, axis=(0, 1)) / np.sqrt(2)
        left = f"a moment of {np.linalg.norm(total[motions.is_turn] / rates[motions.is_turn]):.6g}"
    return (
        f"the loads do not balance: {free.name} is free to {free.freedoms(motions)}, and they add up to {left}."
        f"{pinned} Change the loads, or hold a wall with dirichlet or symmetry"
    )
