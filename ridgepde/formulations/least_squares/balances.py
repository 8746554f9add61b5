"""Single equations that sum over many patches: a free part's means, a conductor's flux, a stiff part's balance."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.functional import CONSERVATION
from ridgepde.formulations.least_squares.patch_law import PatchLaw, spaces_of
from ridgepde.formulations.least_squares.rows import Rows
from ridgepde.formulations.least_squares.space import face_collocation, face_quadrature
from ridgepde.formulations.least_squares.traces import trace
from ridgepde.law.conservation import Conductor, Pin
from ridgepde.law.free_parts import FreePart, holders
from ridgepde.law.operator_coefficients import OperatorCoefficients
from ridgepde.law.subdomains import Subdomains
from ridgepde.mesh.simplices import measures
from ridgepde.patches.simplicial.patch import Face, Patch, components, groups_of
from ridgepde.quadrature.points import Points
from ridgepde.spaces.condensation import Basis, Given
from ridgepde.symbolic.program import Program

# A piece this many times stiffer than all that holds it gets a balance of its own: in least squares its level
# would otherwise hang on residuals that are small in its own units.
LOOSELY_HELD = 100.0


@dataclass(frozen=True)
class BalanceTerm:
    """One patch's part of a sum: an integral over it or one of its faces, or a value at a pin."""

    patch_law: PatchLaw
    kind: str  # "mean", "pin" or "source"; on a face, "load", "flux" or "contact", or a conductor's "level" or "inflow"
    face: Face | None = None
    beside: tuple[PatchLaw, ...] = ()  # the face's patches
    of: FreePart | Pin | None = None  # of a mean, or of a pin

    def rows(self, subdomains: Subdomains, basis: Basis | Given) -> Floats:
        """(r, k + 1). Across a face, the flux is the one that leaves its first side."""
        patch_law = self.patch_law
        if isinstance(self.of, Pin):
            value = OperatorCoefficients.identity(1, patch_law.space.components)
            return basis.integral(Points.at(np.array([self.of.point])), value)[[self.of.component]]
        if self.face is None:
            points = patch_law.space.quadrature()
            if self.of is not None:
                tests = self.of.weighted(self.of.unpinned, points.x).swapaxes(1, 2)
                return basis.integral(points, OperatorCoefficients(np.zeros(tests.shape[:2]), tests))
            source = patch_law.at(points).operator(patch_law.material.source)
            return basis.integral(points, _with_value(source, patch_law.space.components))
        points = face_quadrature(self.face.facets, spaces_of(self.beside))
        if self.kind == "level":
            return basis.integral(points, OperatorCoefficients.identity(len(points), 1)) / points.weights.sum()
        if self.kind == "inflow":
            return basis.integral(points, patch_law.at(points).conormal)
        if self.kind == "load":
            condition = subdomains.conditions[self.face.label]
            return basis.integral(
                points, _with_value(patch_law.at(points).operator(condition.load), patch_law.space.components)
            )
        mine = trace(subdomains, self.face, patch_law, basis, points)
        assert mine.value is not None and mine.flux is not None
        if self.kind == "flux":
            return points.weights @ mine.flux
        return points.weights / mine.exchange @ mine.value * (-1 if patch_law.patch is self.face.sides[0] else 1)


@dataclass(frozen=True)
class Sum:
    """weight × Σ sign × term = 0. Flux jumps on the faces that it encloses are in `constant`."""

    terms: list[tuple[BalanceTerm, float]]
    weight: float
    constant: Floats | float = 0.0

    def chain(self, rows: Mapping[BalanceTerm, Floats]) -> Iterator[tuple[Patch, Rows]]:
        """Rows that pass a partial sum from patch to patch, so that the matrix stays sparse.

        Their sides are the patch, the sum before it unless it is the first, and the sum after it unless it is the last.
        """
        parts: dict[Patch, Floats] = {}
        for term, sign in self.terms:
            parts[term.patch_law.patch] = parts.get(term.patch_law.patch, 0) + sign * rows[term]
        weight = self.weight * np.sqrt(len(parts))
        for position, (patch, part) in enumerate(parts.items()):
            signs = [1] * (position > 0) + [-1] * (position < len(parts) - 1)
            sides = [weight * part[:, :-1], *(sign * np.eye(len(part)) for sign in signs)]
            constant = weight * (part[:, -1] + (position == 0) * self.constant)
            yield patch, Rows(np.hstack(sides), constant[:, None], tuple(side.shape[1] for side in sides))


def gauges(patch_laws: Sequence[PatchLaw], free: Sequence[FreePart]) -> list[Sum]:
    """The pins of each free part, and its mean motions that those leave."""
    sums = []
    for part in free:
        own = [patch_law for patch_law in patch_laws if patch_law.patch.origin in part.origins]
        volume, dimension = sum(patch_law.patch.volume for patch_law in own), own[0].patch.mesh.dimension
        weight = np.sqrt(min(patch_law.diffusion for patch_law in own)) * volume ** (-1 / 2 - 1 / dimension)
        if len(part.unpinned):
            sums.append(Sum([(BalanceTerm(patch_law, "mean", of=part), 1.0) for patch_law in own], weight))
        for pin, k in zip(part.pins, holders(part.subdomains, [each.patch for each in own], part.pins), strict=True):
            sums.append(Sum([(BalanceTerm(own[k], "pin", of=pin), 1.0)], weight * volume, -pin.value))
    return sums


def conductor_sums(subdomains: Subdomains, patch_laws: Sequence[PatchLaw]) -> list[Sum]:
    """Each conductor's total flux, and the mean of u on each of its faces less that on the largest."""
    walls: dict[Conductor, list[tuple[float, PatchLaw, Face]]] = {each: [] for each in subdomains.conductors}
    for patch_law in patch_laws if walls else ():
        for face in patch_law.patch.faces:
            if len(face.sides) == 1 and (conductor := subdomains.conditions[face.label].conductor) is not None:
                walls[conductor].append((measures(face.facets.vertices).sum(), patch_law, face))
    sums, dimension = [], subdomains.mesh.dimension
    for conductor, faces in walls.items():
        faces.sort(key=lambda wall: -wall[0])
        first, *levels = (BalanceTerm(patch_law, "level", face, (patch_law,)) for _, patch_law, face in faces)
        for level, (area, patch_law, _) in zip(levels, faces[1:], strict=True):
            weight = CONSERVATION * np.sqrt(patch_law.diffusion * area / patch_law.space.width)
            sums.append(Sum([(level, 1.0), (first, -1.0)], weight))
        length = sum(area for area, *_ in faces) ** (1 / (dimension - 1))
        weight = CONSERVATION * length ** (1 - dimension / 2) / np.sqrt(max(each.diffusion for _, each, _ in faces))
        sums.append(Sum([(replace(level, kind="inflow"), 1.0) for level in (first, *levels)], weight, -conductor.total))
    return sums


def stiff_balances(subdomains: Subdomains, patch_laws: Sequence[PatchLaw]) -> list[Sum]:
    """What flows into each loosely held piece, measured on the soft side, balances its source."""
    length, dimension = subdomains.mesh.size, subdomains.mesh.dimension
    stiffness = np.array([patch_law.diffusion for patch_law in patch_laws])
    is_all_fixed = all(c.is_given or c.load.value.is_zero for c in subdomains.conditions) and any(
        condition.is_given for condition in subdomains.conditions
    )
    is_in_contact = all(transmission.resistance.is_zero for transmission in subdomains.transmissions)
    if is_all_fixed and is_in_contact and stiffness.max() < LOOSELY_HELD * stiffness.min():
        return []

    index = {patch_law.patch: k for k, patch_law in enumerate(patch_laws)}
    anchors = np.array([_bulk_anchor(patch_law, length) for patch_law in patch_laws], float)
    joints: dict[Face, float] = {}
    is_held = np.zeros(len(patch_laws), bool)  # by a wall, whose flux no load gives
    for k, patch_law in enumerate(patch_laws):
        for face in patch_law.patch.faces:
            if len(face.sides) == 1:
                condition = subdomains.conditions[face.label]
                held = stiffness[k] if condition.is_held else length * _largest(patch_law, face, condition.load.value)
                anchors[k], is_held[k] = max(anchors[k], held), is_held[k] or condition.is_held
            elif face.sides[0] is patch_law.patch:
                joints[face] = min(stiffness[k], stiffness[index[face.sides[1]]])
                if face.label >= 0 and (
                    contact := _largest(patch_law, face, subdomains.transmissions[face.label].resistance, True)
                ):
                    joints[face] = min(joints[face], length / contact)
    pairs = np.array([[index[side] for side in face.sides] for face in joints], int).reshape(-1, 2)
    strengths = np.array(list(joints.values()))

    sums, seen = [], set()
    for level in 10.0 ** np.unique(np.floor(np.log10(stiffness))):
        labels = components(len(patch_laws), pairs[strengths >= level / 10])
        holds = np.zeros(labels.max() + 1)
        np.maximum.at(holds, labels, anchors)
        is_between = labels[pairs[:, 0]] != labels[pairs[:, 1]]
        np.maximum.at(holds, labels[pairs[is_between]], strengths[is_between, None])
        for label, members in groups_of(labels):
            # A body that only exchanges heat takes its level from its balance, which it should meet all but exactly.
            is_exchanging = not is_held.any() and labels.max() == 0 and holds[0] < LOOSELY_HELD * stiffness.max()
            is_loose = is_exchanging or LOOSELY_HELD * holds[label] < stiffness[members].max()
            if holds[label] > 0 and is_loose and not is_held[members].any() and members.tobytes() not in seen:
                seen.add(members.tobytes())
                inside = {patch_laws[k].patch: patch_laws[k] for k in members}
                weight = length ** (1 - dimension / 2) / np.sqrt(holds[label]) * (CONSERVATION if is_exchanging else 1)
                sums.append(_balance(subdomains, inside, {each.patch: each for each in patch_laws}, joints, weight))
    return sums


def _balance(
    subdomains: Subdomains,
    inside: dict[Patch, PatchLaw],
    every: dict[Patch, PatchLaw],
    joints: dict[Face, float],
    weight: float,
) -> Sum:
    terms, constant = [], np.zeros(subdomains.components)
    for patch, patch_law in inside.items():
        if not all(program.is_zero for program in patch_law.material.source.programs):
            terms.append((BalanceTerm(patch_law, "source"), 1.0))
        for face in patch.faces:
            beside = tuple(every[side] for side in face.sides)
            if len(beside) == 1:
                if not all(program.is_zero for program in subdomains.conditions[face.label].load.programs):
                    terms.append((BalanceTerm(patch_law, "load", face, beside), 1.0))
                continue
            is_second = face.sides[1] is patch
            if is_second and face.label >= 0 and not (jump := subdomains.transmissions[face.label].flux_jump).is_zero:
                points = face_quadrature(face.facets, spaces_of(beside))
                constant -= points.weights @ patch_law.at(points)(jump)
            other, sign = beside[1 - is_second], 1 - 2.0 * is_second
            if other.patch in inside:
                continue
            if joints[face] < min(patch_law.diffusion, other.diffusion):
                terms += [(BalanceTerm(side, "contact", face, beside), sign) for side in beside]
            else:
                terms.append((BalanceTerm(min(beside, key=lambda side: side.diffusion), "flux", face, beside), sign))
    return Sum(terms, weight, constant)


def _largest(patch_law: PatchLaw, face: Face, program: Program, least: bool = False) -> float:
    values = program.constant
    if values is None:
        values = patch_law.at(face_collocation(face.facets, [patch_law.space], to_validate=False, density=0.3))(program)
    return float(np.abs(values).min() if least else np.abs(values).max())


def _bulk_anchor(patch_law: PatchLaw, length: float) -> float:
    source = patch_law.material.source
    terms = (source.value, length**2), (source.gradient, length)
    return sum(
        float(np.abs(patch_law.sample_values(program)).max()) * scale for program, scale in terms if not program.is_zero
    )


def _with_value(operator: OperatorCoefficients, components: int) -> OperatorCoefficients:
    """A operator with no factors at all, as a source that does not depend on u, still needs one."""
    if any(factor is not None for factor in operator.factors):
        return operator
    return OperatorCoefficients(operator.constant, np.zeros((*operator.constant.shape, components)))
