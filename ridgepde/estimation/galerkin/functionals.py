"""Reported quantities, linearised about a solution: the right-hand sides of their adjoints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.spots import Spot, extreme_spots, slopes_at
from ridgepde.formulations.galerkin.space import FaceSpace, PatchSpace
from ridgepde.formulations.galerkin.system import System
from ridgepde.quadrature.points import Points
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.readings import Reading, piece_at, read
from ridgepde.solution.selection import materials_in
from ridgepde.symbolic import graph
from ridgepde.symbolic.quantity import Quantity


@dataclass(eq=False)
class Functional:
    """A quantity of k components."""

    quantity: Quantity
    reading: Reading  # whose bar is that of its quadrature or search
    loads: Floats  # (functions, c, k): its derivative by the coefficients
    # The adjoints' data on faces: jumps (c, k), and loads (q, c, k) at the validation points.
    gaps: dict[FaceSpace, Floats] = field(default_factory=dict)
    tractions: dict[FaceSpace, Floats] = field(default_factory=dict)
    spots: Sequence[Spot] = ()  # of a value or an extreme: its own, and then those on other patches
    spot_loads: list[Floats] = field(default_factory=list)  # (the patch's functions, c, k): its derivative at each
    spread: float = 0.0  # of a value on a seam, between the patches that meet there


class Lineariser:
    def __init__(self, system: System, x: Floats, function: Piecewise, accuracy: float) -> None:
        """`accuracy` is what the quadrature of an integral aims at, relative to its size."""
        self._system, self._space, self._x, self._accuracy = system, system.space, x, accuracy
        self._field, self._unknowns = function, system.restricted(x)

    def __call__(self, quantity: Quantity) -> Functional:
        loads = np.zeros((*self._x.shape, int(np.prod(quantity.shape))))
        functional = Functional(quantity, Reading(None, 0.0, None, 0.0), loads)
        if quantity.kind == "intensity":
            return self._intensity(functional)
        if not quantity.is_pointwise:
            return self._flux(functional) if quantity.kind == "flux" else self._integral(functional)
        if quantity.point is None:
            functional.reading, functional.spots = extreme_spots(self._field, quantity)
        else:
            functional.reading = read(self._field, quantity)
            holder, point = piece_at(self._field, quantity), Points.at(quantity.point[None])
            functional.spots = [Spot(k, point) for k in self._beside(holder, quantity.point)]
        parts = [self._space.patches[spot.patch] for spot in functional.spots]
        found = [self._sum(quantity, part, spot.point) for part, spot in zip(parts, functional.spots, strict=True)]
        functional.spot_loads = [own for _, own in found]
        if quantity.point is not None:
            functional.spread = max(float(np.linalg.norm(values - found[0][0])) for values, _ in found)
        loads[self._space.rows(parts[0].patch)] = functional.spot_loads[0]
        return functional

    def _slopes(self, quantity: Quantity, part: PatchSpace, points: Points) -> tuple[Floats, Floats]:
        """Its values (q, k), and its derivatives (q, 1 + d, c, k) by the jet of u."""
        material = int(self._space.subdomains.law_materials[part.patch.subdomain])
        state = part.basis.state(self._x[self._space.rows(part.patch)], points)
        program = quantity.program(material)
        values = program(points.x, points.normals, state).reshape(len(points), -1)
        return np.where(np.isfinite(values), values, 0), slopes_at(program, quantity, points, lambda: state)

    def _sum(self, quantity: Quantity, part: PatchSpace, points: Points) -> tuple[Floats, Floats]:
        """Its values (q, k), and the derivative (the patch's functions, c, k) of their weighted sum."""
        values, slopes = self._slopes(quantity, part, points)
        tests = (part.basis.jets(points) * points.weights[:, None, None]).reshape(-1, part.basis.size)
        return values, (tests.T @ slopes.reshape(len(tests), -1)).reshape(-1, *slopes.shape[2:])

    def _beside(self, number: int, point: Floats) -> list[int]:
        """A patch, and then the others of its material on whose common side or corner its point lies."""
        found = [self._space.patches[number].patch]
        for patch in found:
            for other in (side for face in patch.faces if not face.is_wall for side in face.sides):
                heights = other.planes[:, :-2] @ point - other.planes[:, -2]
                if other not in found and (heights <= other.planes[:, -1]).all():
                    found.append(other)
        return [self._space.index[patch] for patch in found]

    def _integral(self, functional: Functional) -> Functional:
        quantity = functional.quantity
        # Rules from moments have nodes outside the domain, so they serve only an integrand that is affine in u.
        is_affine = not self._field.domain.axisymmetric and all(
            not program.uses & ~graph.STATE and all(slope.constant is not None for slope in quantity.slopes(material))
            for material, program in enumerate(quantity.programs)
        )
        total, squares, measure = np.zeros(1), 0.0, 0.0
        for part, points, share in self._rules(quantity, is_affine):
            points = replace(points, weights=share * points.weights * self._measure(part, points))
            values, loads = self._sum(quantity, part, points)
            functional.loads[self._space.rows(part.patch)] += loads
            total, squares = total + points.weights @ values, squares + points.weights @ (values**2).sum(axis=1)
            measure += points.weights.sum()
        scale = 1 / measure if quantity.kind == "mean" else 1.0
        value, magnitude = np.reshape(scale * total, quantity.shape), scale * np.sqrt(abs(squares) * measure)
        functional.loads *= scale
        functional.reading = Reading(value, 0.0, None, float(magnitude))
        if not is_affine:  # which may peak, jump or oscillate between the rule's points
            functional.reading = read(self._field, quantity, self._accuracy)

        # The adjoint is loaded on the tag, or through a derivative on the rim of the region.
        if quantity.tag is not None:
            for face, side, share in self._tagged(quantity):
                part, points = face.sides[side], self._facing(face, side)
                slopes = self._slopes(quantity, part, points)[1] * self._measure(part, points)[:, None, None, None]
                functional.tractions[face] = functional.tractions.get(face, 0) + scale * share * slopes[:, 0]
        elif quantity.uses_gradient:
            is_chosen = self._in_region(quantity)
            for face in self._space.faces:
                for side, part in enumerate(face.sides if face.face.is_wall else ()):
                    if is_chosen[part.patch.subdomain]:
                        points = self._facing(face, side)
                        slopes = self._slopes(quantity, part, points)[1][:, 1:]
                        load = np.einsum(
                            "q,qa,qack->qck", self._measure(part, points), np.asarray(points.normals), slopes
                        )
                        functional.tractions[face] = functional.tractions.get(face, 0) + scale * load
        return functional

    def _intensity(self, functional: Functional) -> Functional:
        tip = functional.quantity.tip
        functional.reading = read(self._field, functional.quantity)
        for number, points, kernels in tip.extraction(self._field).by_piece():
            part = self._space.patches[number]
            functional.loads[self._space.rows(part.patch)] += np.tensordot(part.basis.jets(points)[:, 0].T, kernels, 1)
        for face in self._space.faces:
            if len(face.sides) == 1 and (loads := tip.tractions(face.validation_points)) is not None:
                functional.tractions[face] = loads
        return functional

    def _measure(self, part: PatchSpace, points: Points) -> Floats:
        return self._field.pieces[self._space.index[part.patch]].measure(points)

    def _facing(self, face: FaceSpace, side: int, points: Points | None = None) -> Points:
        """With normals that leave this side."""
        points = face.seen_by(side, face.validation_points if points is None else points)
        return replace(points, normals=-points.normals) if side and points.normals is not None else points

    def _in_region(self, quantity: Quantity) -> Floats:
        """For each subdomain."""
        return materials_in(self._field, quantity.region)[self._space.subdomains.law_materials]

    def _rules(self, quantity: Quantity, is_affine: bool) -> Iterator[tuple[PatchSpace, Points, float]]:
        if quantity.tag is None:
            is_chosen = self._in_region(quantity)
            for part in self._space.patches:
                if is_chosen[part.patch.subdomain]:
                    yield part, part.rule if is_affine else part.check_rule, 1.0
            return
        for face, side, share in self._tagged(quantity):
            yield face.sides[side], self._facing(face, side, face.rule.points if is_affine else face.check_rule), share

    def _tagged(self, quantity: Quantity) -> Iterator[tuple[FaceSpace, int, float]]:
        """The sides of the tag's faces that lie in the region, with a half for a facet that is met from both."""
        subdomains, domain = self._space.subdomains, self._space.subdomains.domain
        is_tagged, in_region = np.zeros(len(domain.mesh.facets) + 1, bool), np.zeros(len(domain.mesh.cells) + 1, bool)
        is_tagged[domain.facets_in(quantity.tag)] = True
        in_region[slice(-1) if quantity.region is None else domain.cells_in(quantity.region)] = True
        for face in self._space.faces:
            facets = face.face.facets
            for side, wall in enumerate(face.face.walls):
                if (
                    is_tagged[subdomains.facet_parents[wall.facets.numbers[0]]]
                    and in_region[subdomains.cell_parents[wall.facets.cells[0, 0]]]
                ):
                    yield face, side, 1.0
            if face.face.is_wall and not face.face.walls and is_tagged[subdomains.facet_parents[facets.numbers[0]]]:
                is_in = in_region[subdomains.cell_parents[facets.cells[0]]] & (facets.cells[0] >= 0)
                yield from ((face, side, 1 / is_in.sum()) for side in range(len(face.sides)) if is_in[side])

    def _flux(self, functional: Functional) -> Functional:
        system, direction, count = self._system, functional.quantity.direction, self._x.shape[1]
        total, rows = np.zeros(count), functional.quantity.rows or slice(None)
        functional.loads = np.zeros((*self._x.shape, count))
        for face, side, share in self._tagged(functional.quantity):
            sign, facets = 1 - 2 * side, face.face.facets
            is_open = len(face.sides) == 2 and share < 1
            if face.is_free or (is_open and sign * (face.face.areas @ facets.normals) @ direction < 0):
                continue
            total += system.flux(face, side, self._unknowns)
            system.add_flux_loads(face, side, functional.loads)
            functional.gaps[face] = functional.gaps.get(face, 0) - sign * np.eye(count)[:, rows]
            if len(face.sides) == 1 and not (load := face.condition.load.value).is_zero:
                law_values = face.sides[0].law_values(
                    face.validation_points, self._x[self._space.rows(face.face.sides[0])]
                )
                functional.tractions[face] = law_values(load).swapaxes(1, 2)[..., rows]
        walls = [
            system.flux(face, 0, self._unknowns) for face in system.faces if len(face.sides) == 1 or face.face.walls
        ]
        magnitude = float(np.linalg.norm(np.array(walls)[:, rows], axis=1).sum()) if walls else 0.0
        total, functional.loads = total[rows], functional.loads[..., rows]
        if (
            self._field.domain.axisymmetric
            and len(total) == 2 * self._space.subdomains.parts
            and self._space.subdomains.may_bend
        ):  # radial forces cancel round the axis
            radial = slice(self._space.subdomains.parts)
            total[radial] = functional.loads[..., radial] = 0
        functional.reading = Reading(total.reshape(functional.quantity.shape), 0.0, None, magnitude)
        return functional
