"""Whether each connected part of the domain has one solution, checked before any work is done."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.law.coefficients import CoefficientValues, resting_state
from ridgepde.law.probes import probe_points
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.patch import Frame, components, groups_of
from ridgepde.quadrature.integration import Integral, adaptive_integral
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.samples import Sample

KEY = ("boundary",)
STEP = 1e-5  # of a patch's width


class AnyPatch(Protocol):
    """A patch of either formulation."""

    origin: int
    subdomain: int
    faces: list[Any]

    @property
    def simplices(self) -> Floats: ...

    @property
    def cells(self) -> Ints: ...

    @property
    def frame(self) -> Frame: ...


def floating_parts(
    subdomains: Subdomains, patches: Sequence[AnyPatch], tolerance: float, periodic: Sequence[Any] = ()
) -> list[frozenset[int]]:
    """The parts, as origins of patches, in which u is fixed by its mean. Other freedoms raise InputError."""
    index = {id(patch): k for k, patch in enumerate(patches)}
    pairs = [(k, index[id(face.sides[-1])]) for k, patch in enumerate(patches) for face in patch.faces]
    pairs += [(index[id(face.sides[0])], index[id(face.sides[1])]) for face in periodic]
    labels = components(len(patches), np.array(pairs)) if len(patches) > 1 else np.zeros(1, int)
    floating = []
    for _, members in groups_of(labels):
        part = [patches[k] for k in members]
        if _is_held(subdomains, part):
            continue
        centre = ", ".join(f"{value:.4g}" for value in part[0].simplices[0].mean(axis=0))
        where = "the domain" if labels.max() == 0 else f"the connected part of the domain around ({centre})"
        if subdomains.may_bend:
            raise InputError(
                f"the body is free to move: the conditions leave {where} a rigid translation or rotation, so the "
                "solution is not unique. Fix more components with dirichlet",
                KEY,
            )
        if subdomains.components > 1:
            raise InputError(f"the solution is not unique: nothing fixes the level of every field in {where}", KEY)
        # In a nonlinear law, ∂F/∂u is that of the diffusion.
        laws = [subdomains.materials[patch.subdomain] for patch in part]
        if not all(law.source.gradient.is_zero and (subdomains.is_nonlinear or law.flux.value.is_zero) for law in laws):
            raise InputError(
                f"the solution is not unique: {where} has convection, but no dirichlet or robin condition and no "
                "reaction to fix the level of u. Add one",
                KEY,
            )
        _check_balance(subdomains, part, tolerance, where)
        floating.append(frozenset(patch.origin for patch in part))
    return floating


def _law_values(subdomains: Subdomains, patch: AnyPatch, points: Points) -> CoefficientValues:
    """The law at rest, with the derivatives of callables by central differences."""
    state = list(resting_state(len(points), subdomains.components, subdomains.mesh.dimension))
    steps = STEP * min(patch.frame.radii) * np.eye(subdomains.mesh.dimension)

    def derivative(sample: Sample, x: Floats, axes: tuple[int, ...]) -> Floats:
        if not axes:
            return sample(x)
        ahead, behind = (derivative(sample, x + sign * steps[axes[0]], axes[1:]) for sign in (1, -1))
        return (ahead - behind) / (2 * steps[0, 0])

    return CoefficientValues(subdomains.materials[patch.subdomain], points, lambda *_: state, derivative)


def _some_points(pieces: Simplices) -> Points:
    return pieces.place(*simplex_rule(pieces.simplices.shape[1] - 1, 8 if len(pieces) < 20 else 2))


def _is_held(subdomains: Subdomains, part: Sequence[AnyPatch]) -> bool:
    """Whether the conditions and the reaction stop every motion that makes no flux."""
    count, dimension = subdomains.components, subdomains.mesh.dimension
    walls = [(p, face, subdomains.conditions[face.label]) for p in part for face in p.faces if len(face.sides) == 1]
    if any(condition.is_given for *_, condition in walls):
        return True
    centres = np.array([patch.frame.centre for patch in part])
    centre, size = centres.mean(axis=0), np.ptp(centres, axis=0).max() + max(part[0].frame.radii)
    turns = np.concatenate([each.rotations(count, dimension) for each in subdomains.fields])
    if len(turns):
        law_values = _law_values(subdomains, part[0], Points.at(part[0].simplices[:1].mean(axis=1)))
        tensor = law_values(law_values.material.flux.gradient)[0]
        if np.abs(np.tensordot(turns, tensor, ((1, 2), (2, 3)))).max() > 1e-9 * np.abs(tensor).max():
            turns = turns[:0]

    def constraints(patch: AnyPatch, pieces: Simplices, factor: Program) -> Floats:
        law_values = _law_values(subdomains, patch, _some_points(pieces))
        x = (law_values.points.x - centre) / size
        modes = np.concatenate([np.broadcast_to(np.eye(count), (len(x), count, count)), (turns @ x.T).T], axis=2)
        rows = ((np.eye(count) if factor.state_order >= 0 else law_values(factor)) @ modes).reshape(-1, modes.shape[2])
        return rows / (np.abs(rows).max() or 1)

    rows = [np.zeros((count + len(turns),) * 2)]
    for patch in part:
        if not (reaction := subdomains.materials[patch.subdomain].source.value).is_zero:
            rows.append(constraints(patch, Simplices(subdomains.mesh, patch.simplices, patch.cells), reaction))
    for patch, face, condition in walls:
        for factor in (condition.projector, condition.load.value):
            if not factor.is_zero:
                rows.append(constraints(patch, Simplices.of_facets(subdomains.mesh, face.facets), factor))
                if count == 1 and rows[-1].any():
                    return True
    spectrum = np.linalg.svd(np.concatenate(rows), compute_uv=False)
    return bool(spectrum[-1] > 1e-9 * spectrum[0])


def _check_balance(subdomains: Subdomains, part: Sequence[AnyPatch], tolerance: float, where: str) -> None:
    def integral(patch: AnyPatch, pieces: Simplices, program: Program) -> Integral:
        if program.is_zero:
            return Integral(*np.zeros((3, 1)))
        probes = probe_points(pieces, patch.frame, [program], 1 / len(part))
        return adaptive_integral(
            pieces, lambda at: _law_values(subdomains, patch, at)(program), tolerance / 100, 0, probes
        )

    source = inflow = Integral(*np.zeros((3, 1)))
    for patch in part:
        source += integral(
            patch,
            Simplices(subdomains.mesh, patch.simplices, patch.cells),
            subdomains.materials[patch.subdomain].source.constant,
        )
        for face in patch.faces:
            pieces = Simplices.of_facets(subdomains.mesh, face.facets)
            if len(face.sides) == 1:
                inflow += integral(patch, pieces, subdomains.conditions[face.label].load.constant)
            elif face.label >= 0 and face.sides[0] is patch:
                jump = integral(patch, pieces, subdomains.transmissions[face.label].flux_jump)
                source += Integral(-jump.value, jump.magnitude, jump.error)
    total = source + inflow
    if abs(total.value[0]) > 10 * total.error[0] + max(tolerance / 10, 1e-12) * total.magnitude[0]:
        raise InputError(
            f"the fluxes do not balance: {where} has only flux conditions, so the source and the flux through its "
            f"boundary must add up to zero, but they are {source.value[0]:.9g} and {inflow.value[0]:.9g}. Change "
            "the data, or add a dirichlet or robin condition",
            KEY,
        )
