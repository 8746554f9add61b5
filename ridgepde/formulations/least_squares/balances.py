"""Single equations that sum over many patches: the mean of a floating part, and the heat balance of a stiff one."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.elements import Element, face_collocation, face_quadrature
from ridgepde.formulations.least_squares.rows import Rows
from ridgepde.formulations.least_squares.traces import trace
from ridgepde.law.operator_coefficients import OperatorCoefficients
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.patch import Face, Patch, components, groups_of
from ridgepde.spaces.condensation import Basis
from ridgepde.symbolic.program import Program

# A piece this many times stiffer than all that holds it gets a balance of its own: in least squares its level
# would otherwise hang on residuals that are small in its own units.
LOOSELY_HELD = 100.0


@dataclass(frozen=True)
class BalanceTerm:
    """One patch's part of a sum: ∫u or ∫S over it, or the flux out through one of its faces."""

    element: Element
    kind: str  # "mean", "source", "load", "flux" or "contact"
    face: Face | None = None
    beside: tuple[Element, ...] = ()  # the face's elements

    def rows(self, subdomains: Subdomains, basis: Basis) -> Floats:
        """(c, k + 1). Across a face, the flux is the one that leaves its first side."""
        element = self.element
        if self.face is None:
            points = element.quadrature()
            if self.kind == "mean":
                return basis.integral(points, OperatorCoefficients.identity(len(points), element.components))
            source = element.at(points).operator(element.material.source)
            return basis.integral(points, _with_value(source, element.components))
        points = face_quadrature(self.face.facets, list(self.beside))
        if self.kind == "load":
            condition = subdomains.conditions[self.face.label]
            return basis.integral(points, _with_value(element.at(points).operator(condition.load), element.components))
        mine = trace(subdomains, self.face, element, basis, points)
        assert mine.value is not None and mine.flux is not None
        if self.kind == "flux":
            return points.weights @ mine.flux
        return points.weights / mine.exchange @ mine.value * (-1 if element.patch is self.face.sides[0] else 1)


@dataclass(frozen=True)
class Sum:
    """weight × Σ sign × term = 0. Flux jumps on the faces that it encloses are in `constant`."""

    terms: list[tuple[BalanceTerm, float]]
    weight: float
    constant: Floats | float = 0.0

    def chain(self, number: int, rows: Mapping[BalanceTerm, Floats]) -> Iterator[tuple[Rows, Hashable | None, Patch]]:
        """Rows that pass a partial sum from patch to patch, so that the matrix stays sparse; and the sum's key."""
        parts: dict[Patch, Floats] = {}
        for term, sign in self.terms:
            parts[term.element.patch] = parts.get(term.element.patch, 0) + sign * rows[term]
        weight, before = self.weight * np.sqrt(len(parts)), None
        for position, (patch, part) in enumerate(parts.items()):
            after = None if position == len(parts) - 1 else (number, position)
            trial: dict[Hashable, Floats] = {patch: weight * part[:, :-1]}
            trial |= {key: sign * np.eye(len(part)) for key, sign in ((before, 1), (after, -1)) if key is not None}
            yield Rows(trial, weight * (part[:, -1] + (position == 0) * self.constant)), after, patch
            before = after


def means(elements: Sequence[Element], floating: Sequence[frozenset[int]]) -> list[Sum]:
    sums = []
    for origins in floating:
        part = [element for element in elements if element.patch.origin in origins]
        volume, dimension = sum(element.patch.volume for element in part), part[0].patch.mesh.dimension
        weight = np.sqrt(min(element.diffusion for element in part)) * volume ** (-1 / 2 - 1 / dimension)
        sums.append(Sum([(BalanceTerm(element, "mean"), 1.0) for element in part], weight))
    return sums


def stiff_balances(subdomains: Subdomains, elements: Sequence[Element]) -> list[Sum]:
    """What flows into each loosely held piece, measured on the soft side, balances its source."""
    length, dimension = subdomains.mesh.size, subdomains.mesh.dimension
    stiffness = np.array([element.diffusion for element in elements])
    is_all_fixed = all(all(c.fixed) or c.load.value.is_zero for c in subdomains.conditions) and any(
        all(condition.fixed) for condition in subdomains.conditions
    )
    is_in_contact = all(transmission.resistance.is_zero for transmission in subdomains.transmissions)
    if is_all_fixed and is_in_contact and stiffness.max() < LOOSELY_HELD * stiffness.min():
        return []

    index = {element.patch: k for k, element in enumerate(elements)}
    anchors = np.array([_bulk_anchor(element, length) for element in elements], float)
    joints: dict[Face, float] = {}
    for k, element in enumerate(elements):
        for face in element.patch.faces:
            if len(face.sides) == 1:
                condition = subdomains.conditions[face.label]
                held = stiffness[k] if any(condition.fixed) else length * _largest(element, face, condition.load.value)
                anchors[k] = max(anchors[k], held)
            elif face.sides[0] is element.patch:
                joints[face] = min(stiffness[k], stiffness[index[face.sides[1]]])
                if face.label >= 0 and (
                    contact := _largest(element, face, subdomains.transmissions[face.label].resistance, True)
                ):
                    joints[face] = min(joints[face], length / contact)
    pairs = np.array([[index[side] for side in face.sides] for face in joints], int).reshape(-1, 2)
    strengths = np.array(list(joints.values()))

    sums, seen = [], set()
    for level in 10.0 ** np.unique(np.floor(np.log10(stiffness))):
        labels = components(len(elements), pairs[strengths >= level / 10])
        holds = np.zeros(labels.max() + 1)
        np.maximum.at(holds, labels, anchors)
        is_between = labels[pairs[:, 0]] != labels[pairs[:, 1]]
        np.maximum.at(holds, labels[pairs[is_between]], strengths[is_between, None])
        for label, members in groups_of(labels):
            if 0 < LOOSELY_HELD * holds[label] < stiffness[members].max() and members.tobytes() not in seen:
                seen.add(members.tobytes())
                inside = {elements[k].patch: elements[k] for k in members}
                weight = length ** (1 - dimension / 2) / np.sqrt(holds[label])
                sums.append(_balance(subdomains, inside, {e.patch: e for e in elements}, joints, weight))
    return sums


def _balance(
    subdomains: Subdomains,
    inside: dict[Patch, Element],
    every: dict[Patch, Element],
    joints: dict[Face, float],
    weight: float,
) -> Sum:
    terms, constant = [], np.zeros(subdomains.components)
    for patch, element in inside.items():
        if not all(program.is_zero for program in element.material.source.programs):
            terms.append((BalanceTerm(element, "source"), 1.0))
        for face in patch.faces:
            beside = tuple(every[side] for side in face.sides)
            if len(beside) == 1:
                if not all(program.is_zero for program in subdomains.conditions[face.label].load.programs):
                    terms.append((BalanceTerm(element, "load", face, beside), 1.0))
                continue
            is_second = face.sides[1] is patch
            if is_second and face.label >= 0 and not (jump := subdomains.transmissions[face.label].flux_jump).is_zero:
                points = face_quadrature(face.facets, list(beside))
                constant -= points.weights @ element.at(points)(jump)
            other, sign = beside[1 - is_second], 1 - 2.0 * is_second
            if other.patch in inside:
                continue
            if joints[face] < min(element.diffusion, other.diffusion):
                terms += [(BalanceTerm(side, "contact", face, beside), sign) for side in beside]
            else:
                terms.append((BalanceTerm(min(beside, key=lambda side: side.diffusion), "flux", face, beside), sign))
    return Sum(terms, weight, constant)


def _largest(element: Element, face: Face, program: Program, least: bool = False) -> float:
    values = program.constant
    if values is None:
        values = element.at(face_collocation(face.facets, [element], to_validate=False, density=0.3))(program)
    return float(np.abs(values).min() if least else np.abs(values).max())


def _bulk_anchor(element: Element, length: float) -> float:
    source = element.material.source
    terms = (source.value, length**2), (source.gradient, length)
    return sum(float(np.abs(element.probe(program)).max()) * scale for program, scale in terms if not program.is_zero)


def _with_value(operator: OperatorCoefficients, components: int) -> OperatorCoefficients:
    """A operator with no factors at all, as a source that does not depend on u, still needs one."""
    if any(factor is not None for factor in operator.factors):
        return operator
    return OperatorCoefficients(operator.constant, np.zeros((*operator.constant.shape, components)))
