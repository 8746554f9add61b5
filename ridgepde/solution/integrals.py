"""Integrals over the domain, fluxes through tagged facets, and errors against a known solution."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import InputError
from ridgepde.law.exact import Exact
from ridgepde.law.probes import SparseProbes, probe_points, resolving_simplices
from ridgepde.mesh.build.triangulation import place
from ridgepde.mesh.locate import locator_of
from ridgepde.mesh.simplices import clipped
from ridgepde.patches.simplicial.patch import Facets, groups_of
from ridgepde.quadrature.integration import Integral, adaptive_integral
from ridgepde.quadrature.points import Points, Simplices
from ridgepde.quadrature.rules import simplex_rule
from ridgepde.solution.pieces import CONDITION, INSIDE, Piece, Piecewise
from ridgepde.solution.selection import Part, parts_of
from ridgepde.symbolic.program import Program

BATCH = 100_000
CURVE_SIMPLICES = 2000
# The cosine below which a direction does not tell a facet's sides apart.
TANGENT = 1e-6


@dataclass(frozen=True, eq=False)
class Jump:
    """A place where the given values of u jump, which makes the flux through a tag infinite."""

    tag: Any
    point: Floats

    @property
    def warning(self) -> str:
        return (
            f"The flux through {self.tag!r} is infinite, because the given values of u jump at {place(self.point)}. "
            "Make them continuous, or use a robin condition."
        )


def over_parts(parts: list[Part], program_in: Callable[[Piece], Program], accuracy: float) -> tuple[Integral, float]:
    """The integral of each piece's program, and the measure of the parts."""

    def integrand(piece: Piece, points: Points) -> Floats:
        return piece.evaluate(program_in(piece), points).reshape(len(points), -1) * piece.measure(points)[:, None]

    def measure(piece: Piece, simplices: Simplices) -> float:
        if "measure" in piece.outputs:
            return float((points := piece.rule(simplices)).weights @ piece.measure(points))
        if simplices.mesh.geometry_map is None:
            return float(simplices.sizes.sum())
        dimension = simplices.simplices.shape[1] - 1
        count = simplices.mesh.geometry_map.degree + (1 if simplices.normals is None else 6)
        return float(simplices.place(*simplex_rule(dimension, count)).weights.sum())

    total = _over(parts, integrand, list(dict.fromkeys(program_in(part.piece) for part in parts)), accuracy)
    if not np.isfinite(total.value).all():
        raise InputError("the integrand is not finite in part of the domain", ("report",))
    return total, sum(part.share * measure(part.piece, part.simplices) for part in parts)


def errors(field: Piecewise, exact: Exact) -> dict[str, float | None]:
    """Relative to the exact solution, in L² and in H¹; the latter is None if its gradient is unknown."""
    return worst_errors([error_norms(field, exact)], 0.0)


def worst_errors(norms: Sequence[Floats], faded: float) -> dict[str, float | None]:
    """Of `error_norms` at rising times, each relative to no less than `faded` times the largest size so far."""
    gaps, sizes = np.moveaxis(np.array(norms), 2, 0)
    sizes = np.maximum(sizes, faded * np.maximum.accumulate(sizes))
    l2, h1 = (gaps / np.where(sizes > 0, sizes, 1)).max(axis=0).tolist()
    return {"l2": l2, "h1": None if np.isnan(h1) else h1}


def error_norms(field: Piecewise, exact: Exact) -> Floats:
    """(2, 2): in L² and then in H¹, those of the error and of the exact solution; NaN where its gradient is unknown."""
    has_gradient = all(gradient is not None for gradient in exact.gradients)
    # Where each material has one formula, points need not be located in the mesh.
    formulas = {material: np.unique(exact.cell_piece[cells]) for material, cells in groups_of(field.cell_material)}

    def squares(piece: Piece, points: Points) -> Floats:
        which = np.full(len(points), formulas[piece.material][0])
        if len(formulas[piece.material]) > 1:
            which = exact.cell_piece[locator_of(piece.mesh)(points.x, field.cell_material == piece.material)]
        jet = [each[:, field.rows] for each in piece.function.jet(points, int(has_gradient))]
        result = np.zeros((len(points), 4))
        for formula, members in groups_of(which):
            for order, (ours, program) in enumerate(
                zip(jet, (exact.values[formula], exact.gradients[formula]), strict=False)
            ):
                assert program is not None
                known = program(points.x[members]).reshape(len(members), -1)
                result[members, 2 * order] = ((ours[members].reshape(known.shape) - known) ** 2).sum(axis=1)
                result[members, 2 * order + 1] = (known**2).sum(axis=1)
        # Data cannot be read nearer to a corner than rounding allows.
        result[np.abs(points.offset).max(axis=1) < 1e3 * piece.mesh.rounding] = 0
        return np.nan_to_num(result, posinf=0)

    total = _over(
        parts_of(field), squares, list(exact.values), 0.05, is_checked=np.array([True, True, False, False])
    ).value
    return np.sqrt([total[:2], total[:2] + (total[2:] if has_gradient else np.nan)])


def _over(
    selection: list[Part],
    integrand: Callable[[Piece, Points], Floats],
    programs: list[Program],
    accuracy: float,
    is_checked: Floats | bool = True,
    noise: float = 0.0,
) -> Integral:
    """By two Gauss rules on each patch, and adaptively where they disagree or the programs hide narrow features."""
    planes = [switch.plane for program in programs for switch in program.switches() if switch.plane is not None]

    curves = list(
        dict.fromkeys(each.level for program in programs for each in program.switches() if each.plane is None)
    )
    curves = [level for level in curves if not level.differentiated_samples]

    def by_rule(piece: Piece, pieces: Simplices, extra_degree: int) -> tuple[Floats, Floats]:
        sums = [
            (b.weights @ (v := integrand(piece, b)), b.weights @ np.abs(v))
            for b in piece.rule(pieces, extra_degree).batches(BATCH)
        ]
        value, magnitude = np.sum(sums, axis=0)
        return value, magnitude

    parts = []
    for chosen in selection:
        piece, pieces = chosen.piece, chosen.simplices
        for normal, offset in planes:
            simplices, _, parents = clipped(pieces.simplices, pieces.simplices @ normal - offset)
            pieces = pieces.replaced(simplices, parents)
        value, magnitude = by_rule(piece, pieces, 0)
        parts.append((piece, pieces, Integral(value, magnitude, np.abs(value - by_rule(piece, pieces, -2)[0]))))
    magnitude = np.sum([part.magnitude for *_, part in parts], axis=0)
    allowed = np.where(
        is_checked, (accuracy * magnitude + noise) / np.sqrt(len(parts)) + 1e-26 * magnitude.max(), np.inf
    )

    def held(piece: Piece, probes: Points) -> Floats:
        return probes.weights @ np.abs(np.nan_to_num(integrand(piece, probes), posinf=0))

    def is_surprising(piece: Piece, part: Integral, probes: Points) -> bool:
        """Whether the probe points alone hold a share of the integral that matters, which the rule may miss."""
        return bool(
            (held(piece, probes) > np.where(accuracy < 0.01, allowed, np.maximum(allowed, 2 * part.magnitude))).any()
        )

    total = Integral(*np.zeros((3, len(magnitude))))
    searched = [program.between_switches for program in programs]
    for chosen, (piece, pieces, part) in zip(selection, parts, strict=True):
        frame, probes, hidden = piece.function.space.frame, None, np.zeros(len(magnitude))
        for state in (None, piece.function.jet):
            if (found := probe_points(pieces, frame, searched, 1 / len(parts), state)) is not None:
                probes = found if probes is None else Points.joined([probes, found])
                if isinstance(found, SparseProbes) and accuracy < 0.01:
                    pieces, unresolved = resolving_simplices(pieces, frame, searched, state)
                    if len(unresolved) and (left := probe_points(unresolved, frame, searched, 0.0, state)) is not None:
                        hidden += held(piece, left)
        # A level may enclose a small island, which nothing but looking closely finds.
        while curves and len(pieces) < CURVE_SIMPLICES / np.sqrt(len(parts)):
            pieces = pieces.halved(np.ones(len(pieces), bool))
        if curves or (part.error > allowed).any() or (probes is not None and is_surprising(piece, part, probes)):
            levels = [partial(piece.evaluate, level) for level in curves]
            part = adaptive_integral(pieces, partial(integrand, piece), accuracy, allowed, probes, levels)
            part = Integral(part.value, part.magnitude, part.error + hidden)
        total += Integral(chosen.share * part.value, chosen.share * part.magnitude, chosen.share * part.error)
    return total


def flux_or_jump(
    field: Piecewise, tag: Any, region: Any, direction: Any, accuracy: float, noise: float
) -> Integral | Jump:
    """∫ F·n (c,), to the relative `accuracy` or the absolute `noise`."""

    def integrand(piece: Piece, points: Points) -> Floats:
        fluxes = piece.evaluate(piece.outputs["flux"], points)[:, field.rows]
        return np.einsum("n,nci,ni->nc", piece.measure(points), fluxes, np.asarray(points.normals))

    parts, total = [], Integral(*np.zeros((3, field.shape[0] if field.shape else 1)))
    for number, facets, numerical in flux_facets(field, tag, region, direction):
        piece = field.pieces[number]
        for corner in piece.corners:
            on_corner = (corner.distances(facets.vertices) <= 10 * piece.mesh.rounding).sum(axis=1)
            if corner.exponent == 0 and on_corner.max() >= field.domain.dimension - 1:
                return Jump(tag, corner.ends.mean(axis=0))
        if numerical is None:
            parts.append(Part(number, piece, Simplices.of_facets(piece.mesh, facets)))
        else:
            total += Integral(own := numerical[field.rows], np.abs(own), 0 * own)
    if parts:
        programs = list(dict.fromkeys(part.piece.outputs["flux"] for part in parts))
        total += _over(parts, integrand, programs, accuracy, noise=noise)
    if field.domain.axisymmetric and (field.shape if field.complex_shape is None else field.complex_shape) == (2,):
        total.value[: len(total.value) // 2] = 0  # radial forces cancel round the axis
    return total


def flux_facets(field: Piecewise, tag: Any, region: Any, direction: Any) -> list[tuple[int, Facets, Floats | None]]:
    """The pieces that a flux leaves, with their facets and any numerical flux (c,) through those."""
    domain = field.domain
    is_tagged, in_region = np.zeros(len(domain.mesh.facets) + 1, bool), np.zeros(len(domain.mesh.cells) + 1, bool)
    is_tagged[domain.facets_in(tag)] = True
    if region is not None:
        in_region[domain.cells_in(region)] = True
    if direction is not None:
        direction = np.asarray(direction, float)
        if direction.shape != (domain.dimension,) or not 0 < np.abs(direction).max() < np.inf:
            raise InputError(f"direction must be a vector of {domain.dimension} numbers that is not zero")
        direction = direction / np.linalg.norm(direction)

    found = []
    for number, piece in enumerate(field.pieces):
        mine = is_tagged[piece.facets.numbers]
        if not mine.any():
            continue
        facets, roles = piece.facets[mine], piece.roles[mine]
        facets = Facets.joined([facets, facets[roles == INSIDE].flipped()])
        roles = np.r_[roles, roles[roles == INSIDE]]
        # Every inner facet is now met once from each side. Choose the side that n is to leave.
        is_chosen = np.ones(len(facets), bool) if region is None else in_region[facets.cells[:, 0]]
        is_open = is_chosen & (roles != CONDITION) & (region is None or in_region[facets.cells[:, 1]])
        if is_open.any():
            cosines = np.zeros(len(facets)) if direction is None else facets.normals @ direction
            if (np.abs(cosines[is_open]) < TANGENT).any():
                raise InputError(
                    f"the facets {tag!r} lie inside the domain, so their normal has two signs; give the region "
                    "that it leaves, or a direction that is nowhere along them"
                )
            is_chosen &= ~is_open | (cosines > 0)
        if is_chosen.any():
            fluxes = piece.fluxes
            if fluxes is not None:
                fluxes = np.r_[fluxes[mine], -fluxes[mine & (piece.roles == INSIDE)]][is_chosen].sum(axis=0)
            found.append((number, facets[is_chosen], fluxes))
    if not found:
        raise InputError(f"the region {region!r} does not touch the facets {tag!r}")
    return found
