"""What the data do between a patch's points, where its residual does not show it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.indicators import LocalIndicator, residuals
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.law.probes import probe_points
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.patch import Patch
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.spaces.condensation import ridge_fit
from ridgepde.spaces.local import LocalFunction
from ridgepde.symbolic import graph


class DataErrors(NamedTuple):
    """Loads are net ones, over the stiffness."""

    missed: float  # in narrow features that the fit's points miss
    missed_beyond_walls: float  # the part of that which the patch's own walls do not take up
    misweighed: float  # what their quadrature gets wrong of the rest
    roughness: float  # the relative error that a flux which the space cannot follow may cause


def data_errors(
    subdomains: Subdomains,
    patch_law: PatchLaw,
    function: LocalFunction,
    indicator: LocalIndicator,
    probes: Points | None,
) -> DataErrors:
    material, patch = patch_law.material, patch_law.patch
    programs = [
        program for program in (*material.flux.programs, *material.source.programs) if program.uses & graph.STATE
    ]
    in_state = (
        probe_points(Simplices.of_patch(patch), patch.frame, programs, 0.0, patch_law.state) if programs else None
    )
    if in_state is not None:
        probes = in_state if probes is None else Points.joined([probes, in_state])
    missed, misweighed = [0.0, 0.0], 0.0
    if probes is not None:
        at_probes, scale = residuals(patch_law, function, probes)
        densities = np.linalg.norm(at_probes, axis=1) / scale
        order = np.argsort(-densities)
        # By Cauchy–Schwarz, no set of them holds more than this, unless the validation points missed something.
        explained = 3 * np.sqrt(np.cumsum(probes.weights[order]) * indicator.squares)
        for k, masses in enumerate(
            probes.weights * densities * np.array([np.ones(len(probes)), _depths(subdomains, patch, probes.x)])
        ):
            missed[k] = float((np.cumsum(masses[order]) - explained).max(initial=0))
    if probes is not None and any(p.may_be_rough or p.localising_in_state.nodes for p in material.factors):
        misweighed = float(np.linalg.norm(indicator.imbalance))  # a narrow factor of u is a load too
    elif material.residual.constant.may_be_rough:
        # The residual's integral bounds it: what the space follows of the source cancels there.
        fit = patch_law.at(patch_law.space.collocation(to_validate=False))
        fitted = fit.points.weights / patch_law.stiffness(fit) @ fit(material.residual.constant)
        misweighed = float(min(np.linalg.norm(indicator.imbalance), np.linalg.norm(fitted - indicator.source)))
    return DataErrors(missed[0], missed[1], misweighed, _roughness(patch_law, probes))


def _depths(subdomains: Subdomains, patch: Patch, x: Floats) -> Floats:
    """The distances (n,) from the patch's walls that give u, which take up a load, as a share of its depth there."""
    shares = np.ones(len(x))
    for face in patch.faces:
        if len(face.sides) == 1 and subdomains.conditions[face.label].is_given:
            facets = face.facets[:: 1 + len(face.facets) // 20]
            heights = np.abs(x @ facets.normals.T - (facets.vertices[:, 0] * facets.normals).sum(axis=1))
            # The planes of a hollow wall pass through the patch.
            if patch.is_convex or len(face.facets) == 1:
                shares = np.minimum(shares, (heights / np.ptp(patch.outline @ facets.normals.T, axis=0)).min(axis=1))
    return shares


def _roughness(patch_law: PatchLaw, probes: Points | None) -> float:
    """A pointwise residual cannot see a jump of F, so see whether the coefficients of F are smooth.

    Along a jump the patches' shares add up to its relative size, however small they become.
    """
    programs = [program for program in patch_law.material.flux.programs if program.constant is None]
    suspects = [
        program
        for program in programs
        if program.samples
        or program.switches()
        or (probes is not None and (program.can_hide_features or program.localising_in_state.nodes))
    ]
    if not suspects:
        return 0.0
    fit = patch_law.at(patch_law.space.collocation(to_validate=False))
    check = patch_law.at(Points.joined([patch_law.space.validation_points] + ([] if probes is None else [probes])))
    worst = float(_may_jump_at_rim(patch_law))
    for program in suspects:
        given, wanted = (law_values(program).reshape(len(law_values.points), -1) for law_values in (fit, check))
        misfit = np.abs(ridge_fit(patch_law.space.functions, fit.points, given)(check.points) - wanted).max()
        misfit = min(misfit, np.ptp(np.concatenate([given, wanted]), axis=0).max())
        is_diffusion = program is patch_law.material.flux.gradient
        worst = max(worst, misfit / (check.diffusion.min() if is_diffusion else np.abs(wanted).max() or 1))
    mesh = patch_law.patch.mesh
    return float(worst * (patch_law.space.size / mesh.size) ** (mesh.dimension - 1))


def _may_jump_at_rim(patch_law: PatchLaw) -> bool:
    """Whether u reaches a level at which the diffusion jumps. On a face, both sides would take the same branch."""
    diffusion = patch_law.material.flux.gradient
    if not diffusion.jumps_with_state:
        return False
    points = patch_law.space.covering()
    levels = [switch.level(points.x, state=patch_law.state(points, 1)) for switch in diffusion.switches()]
    return any(np.abs(level).min() <= np.ptp(level) / 100 for level in levels)
