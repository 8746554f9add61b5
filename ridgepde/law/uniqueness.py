"""What the conditions leave free in each connected part of the domain, found before any work is done."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ridgepde.arrays import Floats, Mask
from ridgepde.errors import InputError
from ridgepde.law.balance import check_balance, law_values_at, some_points
from ridgepde.law.free_parts import NEGLIGIBLE, AnyPatch, FreePart, Motions, holders
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.patch import components, groups_of, map_rows
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.symbolic.program import Program

KEY = ("boundary",)
# Second-order cells miss the normals of a round wall by up to this, so a turn that crosses it less slides along it.
ROUND = 3e-3


def free_parts(
    subdomains: Subdomains, patches: Sequence[AnyPatch], tolerance: float, periodic: Sequence[Any] = ()
) -> list[FreePart]:
    """The parts that have motions which cost nothing. Loads that do not balance on one raise InputError."""
    labels, found = _connected(subdomains, patches, periodic), []
    pin_labels = labels[holders(subdomains, patches, subdomains.pins)]
    for label, members in groups_of(labels):
        part = [patches[k] for k in members]
        if any(condition.is_given and condition.conductor is None for *_, condition in _walls(subdomains, part)):
            continue
        rigid = _rigid(subdomains, part)
        motions, slack = _sliding(subdomains, part, _unresisted(subdomains, part, rigid))
        levels = replace(rigid, matrices=_free_followers(subdomains, part))
        centre = ", ".join(f"{value:.4g}" for value in part[0].simplices[0].mean(axis=0))
        name = "the domain" if labels.max() == 0 else f"the connected part of the domain around ({centre})"
        pins = [pin for pin, own in zip(subdomains.pins, pin_labels, strict=True) if own == label]
        if subdomains.is_mixed and subdomains.materials[0].capacity is None:
            _check_tested(subdomains, part, name, motions.moves)
        for own in filter(len, (motions, levels)):
            moved = [pin for pin in pins if own.moves[pin.component]]
            found.append(FreePart(subdomains, frozenset(patch.origin for patch in part), name, own, moved))
            if subdomains.materials[0].capacity is None:  # in time and in modes, a free part needs no balance
                _check_conserved(found[-1], part)
                check_balance(found[-1], part, max(tolerance / 10, slack, 1e-12))
    return found


def _walls(subdomains: Subdomains, part: Sequence[AnyPatch]) -> Iterator[tuple[AnyPatch, Any, Any]]:
    return ((p, face, subdomains.conditions[face.label]) for p in part for face in p.faces if len(face.sides) == 1)


def _connected(subdomains: Subdomains, patches: Sequence[AnyPatch], periodic: Sequence[Any]) -> Any:
    """The part of each patch. A periodic side joins parts, and so does a conductor."""
    index = {id(patch): k for k, patch in enumerate(patches)}
    pairs = [(k, index[id(face.sides[-1])]) for k, patch in enumerate(patches) for face in patch.faces]
    pairs += [(index[id(face.sides[0])], index[id(face.sides[1])]) for face in periodic]
    for conductor in subdomains.conductors:
        pairs += pairwise(index[id(p)] for p, _, own in _walls(subdomains, patches) if own.conductor == conductor)
    return components(len(patches), np.array(pairs)) if len(patches) > 1 else np.zeros(1, int)


def _rigid(subdomains: Subdomains, part: Sequence[AnyPatch]) -> Motions:
    """The constants of the fields that diffuse, and the turns of each such vector."""
    count, dimension = subdomains.components, subdomains.mesh.dimension
    corners = np.concatenate([patch.simplices.reshape(-1, dimension) for patch in part])
    turns = np.concatenate([each.rotations(count, dimension) for each in subdomains.fields])
    matrices = np.zeros((count + len(turns), count, 1 + dimension))
    matrices[:count, :, 0], matrices[count:, :, 1:] = np.eye(count), turns / np.sqrt(2)
    matrices = matrices[~matrices[:, ~subdomains.roles.is_diffused[subdomains.roles.owners]].any(axis=(1, 2))]
    lower, upper = corners.min(axis=0), corners.max(axis=0)
    return Motions(matrices, (lower + upper) / 2, float(np.linalg.norm(upper - lower)) / 2)


def _unresisted(subdomains: Subdomains, part: Sequence[AnyPatch], motions: Motions) -> Motions:
    """Those that no flux, reaction, spring, periodic side or given component resists."""

    if not len(motions):
        return motions

    def constraints(patch: AnyPatch, pieces: Simplices, factor: Program) -> Floats:
        law_values = law_values_at(subdomains, patch, some_points(pieces))
        if factor.state_order >= 0:  # which may vanish at rest
            factors = np.diag([not factor[:, component].is_zero for component in range(subdomains.components)])
        else:
            factors = law_values(factor)
        rows = (factors @ motions(law_values.points.x)).reshape(-1, len(motions))
        return rows / (np.abs(rows).max() or 1)

    rows = [np.zeros((len(motions),) * 2)]
    for patch in part:
        material = subdomains.materials[patch.subdomain]
        if motions.is_turn.any():
            tensor = _at_middle(subdomains, patch, material.flux.gradient)
            fluxes = np.tensordot(tensor, motions.gradients, 2).reshape(-1, len(motions))
            rows.append(fluxes * motions.size / (np.abs(tensor).max() or 1))
        if not material.source.value.is_zero:
            rows.append(
                constraints(patch, Simplices(subdomains.mesh, patch.simplices, patch.cells), material.source.value)
            )
    for patch, face, condition in _walls(subdomains, part):
        if condition.shift is not None:
            change = np.einsum("cdk,d->ck", motions.gradients, condition.shift)
            rows.append(change * (np.abs(change) > NEGLIGIBLE))
        is_plain = not condition.is_oblique and condition.conductor is None
        for factor in (condition.load.value, *[condition.projector] * is_plain):
            if not factor.is_zero:
                rows.append(constraints(patch, Simplices.of_facets(subdomains.mesh, face.facets), factor))
                if subdomains.components == 1 and rows[-1].any():
                    return motions.combined(np.zeros((1, 0)))
    _, spectrum, sums = np.linalg.svd(np.concatenate(rows), full_matrices=False)
    return motions.combined(sums[spectrum <= 1e-9 * max(spectrum[0], 1)].T)


def _free_followers(subdomains: Subdomains, part: Sequence[AnyPatch]) -> Floats:
    """The constants (k, c, 1 + d) that may be added to a field with no diffusion, as to a closed flow's pressure."""
    roles, count, mesh = subdomains.roles, subdomains.components, subdomains.mesh
    is_inert = ~roles.is_diffused[roles.owners]
    # On walls: whether the constant meets a condition as an unknown, and whether it does as a test function.
    is_felt = np.zeros((2, count), bool)
    for patch in part if is_inert.any() else ():
        material, middle = subdomains.materials[patch.subdomain], partial(_at_middle, subdomains, patch)
        scales = np.abs(middle(material.flux.value)).max(axis=1)
        is_inert &= (np.abs(middle(material.residual.value)) <= 1e-8 * scales / mesh.size).all(axis=0)
        for face in (
            face for face in patch.faces if len(face.sides) == 1 or face.sides[-1].subdomain != patch.subdomain
        ):
            at = law_values_at(subdomains, patch, some_points(Simplices.of_facets(mesh, face.facets)))
            if len(face.sides) == 2:
                other = law_values_at(subdomains, face.sides[-1], at.points)
                gaps = at(material.flux.value) - other(other.material.flux.value)
                is_inert &= (np.abs(gaps).max(axis=(0, 2)) <= 1e-8 * scales).all(axis=0)
            elif not (condition := subdomains.conditions[face.label]).is_periodic:
                normals, held, load = np.asarray(at.points.normals), at(condition.projector), at(condition.load.value)
                fluxes = np.einsum("qcae,qa->qce", at(material.flux.value), normals), load
                tests = -np.einsum("qeca,qa->qce", at(material.source.gradient), normals), load.swapaxes(1, 2)
                for felt, (flux, given) in zip(is_felt, (fluxes, tests), strict=True):
                    left = np.abs((np.eye(count) - held) @ (flux - given)).max(axis=(0, 1))
                    sizes = np.abs(flux).max(axis=(0, 1)) + 1e-3 * scales.max(axis=0)  # on the axis, no flux is felt
                    felt |= (left > NEGLIGIBLE * sizes) | held.any(axis=(0, 1))
    if (is_lopsided := is_inert & (is_felt[0] != is_felt[1])).any():
        name = roles.fields[roles.owners[is_lopsided.argmax()]].name
        raise InputError(
            f"the form is ill posed: on a wall with no dirichlet, {name} and its test function are integrated by parts "
            "differently. Write the two terms alike, as in -p*div(v) and -q*div(u)",
            KEY,
        )
    matrices = np.zeros((count, count, 1 + mesh.dimension))
    matrices[..., 0] = np.eye(count)
    return matrices[is_inert & ~is_felt[0]]


def _sliding(subdomains: Subdomains, part: Sequence[AnyPatch], motions: Motions) -> tuple[Motions, float]:
    """Those that cross no oblique mirror, whose normal is not exact; and the share by which they may still do so."""
    mesh, whole, crossing, limit = subdomains.mesh, [], [], NEGLIGIBLE
    for patch, face, condition in _walls(subdomains, part) if len(motions) else ():
        if condition.is_oblique:
            points = some_points(Simplices.of_facets(mesh, face.facets))
            whole.append(motions(points.x))
            crossing.append(law_values_at(subdomains, patch, points)(condition.projector) @ whole[-1])
            if condition.projector.constant is None and (map_rows(mesh, face.facets.cells[:, 0]) >= 0).any():
                limit = ROUND
    if not whole:
        return motions, 0.0
    inverse = np.linalg.inv(np.linalg.qr(np.concatenate(whole).reshape(-1, len(motions)), mode="r"))
    _, shares, sums = np.linalg.svd(np.concatenate(crossing).reshape(-1, len(motions)) @ inverse, full_matrices=False)
    return motions.combined(inverse @ sums[shares < limit].T), 3 * float(shares[shares < limit].max(initial=0))


def _at_middle(subdomains: Subdomains, patch: AnyPatch, program: Program) -> Floats:
    return law_values_at(subdomains, patch, Points.at(patch.simplices[:1].mean(axis=1)))(program)[0]


def _check_tested(subdomains: Subdomains, part: Sequence[AnyPatch], name: str, is_free: Mask) -> None:
    """Refuse an equation whose integral holds no unknown, although the level of its own field is not free."""
    roles, conditions = subdomains.roles, {condition for *_, condition in _walls(subdomains, part)}
    sources = [subdomains.materials[number].source for number in {patch.subdomain for patch in part}]
    terms = [term for each in (*sources, *(own.load for own in conditions)) for term in each.programs[1:]]
    terms += [each.projector for each in conditions]
    for row in np.flatnonzero(roles.is_diffused[roles.owners] & ~is_free).tolist():
        if all(term[row].is_zero for term in terms):
            raise InputError(
                f"the form is ill posed: in {name}, a constant test function of {roles.fields[roles.owners[row]].name} "
                "meets no unknown, so the data must balance and the solution is not unique. Give that field a "
                "dirichlet, or exchange the test functions of the two equations",
                KEY,
            )


def _check_conserved(free: FreePart, part: Sequence[AnyPatch]) -> None:
    """Refuse a law in which the loads alone do not tell whether there is a solution."""
    subdomains, motions = free.subdomains, free.motions
    moving, roles = np.flatnonzero(motions.moves), subdomains.roles
    diffusing = np.flatnonzero(roles.is_diffused[roles.owners])
    for number in {patch.subdomain for patch in part}:
        flux, source = subdomains.materials[number].flux, subdomains.materials[number].source
        if free.is_follower:
            if any(each[moving].state_order >= 0 for each in source.programs[1:]):
                raise InputError(
                    f"nothing fixes the level of {free.field_names} in {free.name}, and its equation is nonlinear, so "
                    "the data may admit no solution. Leave a wall free, or give it a term of its own",
                    KEY,
                )
            continue
        if motions.is_turn.any() and flux.gradient.state_order >= 0:
            raise InputError(
                f"the body is free to move: the conditions let {free.name} turn, which may change the stresses of a "
                "nonlinear material. Fix more components with dirichlet or symmetry",
                KEY,
            )
        # In a nonlinear law, ∂F/∂u is that of the diffusion.
        if not (
            source.gradient[moving][:, diffusing].is_zero
            and (subdomains.is_nonlinear or flux.value[:, :, moving].is_zero)
        ):
            raise InputError(
                f"the solution is not unique: {free.name} has convection, but no dirichlet or robin condition and no "
                "reaction to fix the level of u. Add one",
                KEY,
            )
        if not source.value[moving].is_zero:
            raise InputError(f"the solution is not unique: nothing fixes the level of every field in {free.name}", KEY)
