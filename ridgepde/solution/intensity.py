"""Stress intensity factors, by the reciprocal theorem round a crack's tip.

Let w be the field of Williams that grows as r^(−1/2), and v = χw, for a χ that falls smoothly from 1 at the tip to 0
on a circle. With the operator L of the law, its source f, its stress at rest F₀ and the load t on the faces,

    M K = ∫ (f·v − F₀:∇v − u·Lv) + ∮ (t·v − u·F(v)n),

where M is the work of w against the field of unit K. That needs no derivative of u, so it converges as a mean does.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb, pi, sqrt

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.law.conservation import Condition, Material
from ridgepde.patches.simplicial.patch import groups_of
from ridgepde.quadrature.points import Points
from ridgepde.solution.pieces import Piecewise
from ridgepde.symbolic.program import Program

# χ = (1 − r²/R²) to this power, which leaves Lv two continuous derivatives on the circle.
SMOOTHNESS = 4
# Gauss points along a radius, and round the whole tip. Data that may peak or jump get ROUGH times as many each way.
POINTS, ROUGH = 48, 6
# A point on a face is looked up this many radians inside it.
INSIDE = 1e-5


@dataclass(frozen=True, eq=False)
class WilliamsField:
    """The displacement u₁ + iu₂ as Σ c z^p z̄^q, where z is the position from the tip in the crack's axes."""

    c: Floats
    p: Floats
    q: Floats

    @classmethod
    def of(cls, a: complex, exponent: float, half_angle: float, kappa: float) -> WilliamsField:
        """From Kolosov's potentials a z^λ and b z^λ, with the b that frees the faces."""
        b = _second_potential(a, exponent, half_angle)
        c = np.array([kappa * a, -exponent * np.conj(a), -np.conj(b)])
        return cls(c, np.array([exponent, 1, 0]), np.array([0, exponent - 1, exponent]))

    def faded(self) -> WilliamsField:
        """Times χ, on the unit circle."""
        k = np.arange(SMOOTHNESS + 1)[:, None]
        factors = np.array([[(-1) ** j * comb(SMOOTHNESS, j)] for j in range(SMOOTHNESS + 1)])
        return WilliamsField((factors * self.c).ravel(), (self.p + k).ravel(), (self.q + k).ravel())

    def derivative(self, step: complex) -> WilliamsField:
        """Along the direction in which z changes by `step`."""
        c = np.r_[self.c * self.p * step, self.c * self.q * np.conj(step)]
        return WilliamsField(c, np.r_[self.p - 1, self.p], np.r_[self.q, self.q - 1])

    def __call__(self, radii: Floats, angles: Floats) -> Floats:
        """(radii × angles,), complex."""
        return ((self.c * radii[:, None] ** (self.p + self.q)) @ np.exp(1j * np.outer(self.p - self.q, angles))).ravel()


def _second_potential(a: complex, exponent: float, half_angle: float) -> complex:
    return complex(-np.conj(a) * np.cos(2 * exponent * half_angle) - exponent * a * np.cos(2 * half_angle))


def williams_exponent(mode: int, half_angle: float) -> float:
    """Of the opening mode (0) or the sliding one (1): the root near 1/2 of sin 2λα ± λ sin 2α."""
    exponent, slope = 0.5, (1 - 2 * mode) * np.sin(2 * half_angle)
    for _ in range(6):
        turn = 2 * exponent * half_angle
        exponent -= (np.sin(turn) + exponent * slope) / (2 * half_angle * np.cos(turn) + slope)
    return float(exponent)


@dataclass(frozen=True, eq=False)
class Wedge:
    """The part of the disc in one material, by angles from the direction ahead."""

    start: float
    end: float
    material: Material


@dataclass(frozen=True, eq=False)
class CrackFace:
    angle: float  # positive for the upper face
    material: Material
    condition: Condition


@dataclass(frozen=True, eq=False)
class Extraction:
    """K (2,) = Σ kernels·u + constant, over points (n, d) of the disc and its faces."""

    points: Points
    owners: Ints  # (n,): their pieces
    kernels: Floats  # (n, c, 2), which hold the weights
    constant: Floats

    def __call__(self, field: Piecewise) -> Floats:
        total = self.constant.copy()
        for number, points, kernels in self.by_piece():
            total += np.einsum("nc,nck->k", field.pieces[number].function(points), kernels)
        return total

    def by_piece(self) -> Iterator[tuple[int, Points, Floats]]:
        return ((number, self.points[members], self.kernels[members]) for number, members in groups_of(self.owners))


@dataclass(frozen=True, eq=False)
class CrackTip:
    """Within `radius` of it the faces are straight, and there is no other wall."""

    point: Floats
    ahead: complex  # the unit direction
    half_angle: float  # of the whole body: π, or a little less for a narrow notch
    radius: float
    modes: Sequence[int]  # 0 for opening and 1 for sliding. A half model has one
    wedges: Sequence[Wedge]
    faces: Sequence[CrackFace]
    stiffness: Floats  # ∂F/∂∇u at the tip, which is isotropic
    shear: float  # the modulus there, without the circumference that `stiffness` holds in a body of revolution

    def read(self, field: Piecewise) -> tuple[Floats, float, float]:
        """K (2,); how far it is from that of a disc of half the radius; and the K that the stresses nearby could give.

        The two agree for the true solution. They part where patches are too large for the disc, or a rule too poor.
        """
        outer = self.extraction(field)
        value, other = outer(field), self.extraction(field, 0.5, 5 * POINTS // 6)(field)
        stresses = [
            np.abs(self.shear * field.pieces[number].function.jet(points, 1)[1]).max(axis=(1, 2))
            for number, points, _ in outer.by_piece()
        ]
        at_rest = self.wedges[0].material.flux.constant(self._positions(np.full(1, self.radius), np.zeros(1)))
        stress = np.median(np.concatenate(stresses)) + np.abs(at_rest).max() * self.shear / self.stiffness[0, 1, 0, 1]
        return value, float(np.linalg.norm(value - other)), float(stress * sqrt(pi * self.radius))

    def extraction(self, field: Piecewise, share: float = 1.0, count: int = POINTS) -> Extraction:
        """On the disc of this share of the radius."""
        radius, x, near, kernels = share * self.radius, [], [], []
        for wedge, radii, angles, weights in self._disc_rules(radius, count):
            x.append(self._positions(radii, angles))
            near.append(x[-1])
            pairs = zip(wedge.material.residual.programs[1:], self._tests(radius, radii, angles, 2), strict=True)
            kernels.append(-weights[:, None, None] * sum(_applied(factor, x[-1], test, 1) for factor, test in pairs))
        radii, weights = _radial_rule(radius, count)
        for face in self.faces:
            x.append(self._positions(radii, np.array([face.angle])))
            near.append(self._positions(radii, np.array([face.angle - INSIDE * np.sign(face.angle)])))
            kernels.append(weights[:, None, None] * self._on_face(face, radius, radii))
        found = field.locator(np.concatenate(near))
        assert found.min() >= 0
        points = Points.at(np.concatenate(x))
        return Extraction(points, field.owners[found], np.concatenate(kernels), self._work_of_loads(radius, count))

    def tractions(self, points: Points) -> Floats | None:
        """The kernel (q, c, 2) at points of a wall, which loads the adjoint there. None if they are on no face."""
        z = points.seen_from(self.point) @ [1, 1j] * np.conj(self.ahead)
        result = np.zeros((len(points), 2, 2))
        for face in self.faces:
            is_on = (np.abs(z) < self.radius) & (np.asarray(points.normals) @ self._normal(face) > 0.9)
            if (is_on := is_on & (np.abs(z) > 0)).any():
                result[is_on] = self._on_face(face, self.radius, np.abs(z[is_on]))
        return result if result.any() else None

    def _work_of_loads(self, radius: float, count: int) -> Floats:
        total = np.zeros(2)
        data = [(wedge.material.source.constant, wedge.material.flux.constant) for wedge in self.wedges]
        is_rough = any(program.can_hide_features for pair in data for program in pair)
        for wedge, radii, angles, weights in self._disc_rules(radius, count * (ROUGH if is_rough else 1)):
            source, at_rest = wedge.material.source.constant, wedge.material.flux.constant
            if not (source.is_zero and at_rest.is_zero):
                x, (v, slopes) = self._positions(radii, angles), self._tests(radius, radii, angles, 1)
                total += weights @ (_applied(source, x, v, 0) - _applied(at_rest, x, slopes, 0))
        radii, weights = _radial_rule(radius, count * ROUGH)
        for face in self.faces:
            angles, normals = np.array([face.angle]), np.tile(self._normal(face), (len(radii), 1))
            loads = face.condition.load.constant(self._positions(radii, angles), normals)
            total += np.einsum("n,nc,nck->k", weights, loads, self._tests(radius, radii, angles, 0)[0])
        return total

    def _on_face(self, face: CrackFace, radius: float, radii: Floats) -> Floats:
        """−F(v)n, (n, c, 2)."""
        angles, flux = np.array([face.angle]), face.material.flux
        x, (v, slopes) = self._positions(radii, angles), self._tests(radius, radii, angles, 1)
        stresses = _applied(flux.value, x, v, 2) + _applied(flux.gradient, x, slopes, 2)
        return -np.einsum("ncik,i->nck", stresses, self._normal(face))

    def _tests(self, radius: float, radii: Floats, angles: Floats, order: int) -> list[Floats]:
        """v (n, c, 2) and its derivatives (n, c, d, …, 2), with M divided out. Those of a missing mode are zero."""
        jets = [np.zeros((len(radii) * len(angles), 2, *k * (2,), 2)) for k in range(order + 1)]
        for mode, (exponent, dual, work) in self._duals.items():
            for k, values in enumerate(self._jet(dual.faded(), radii / radius, angles, order)):
                jets[k][..., mode] = values / (work * radius ** (k + exponent))
        return jets

    def _jet(self, field: WilliamsField, radii: Floats, angles: Floats, order: int) -> list[Floats]:
        """In the domain's axes."""
        steps, fields, jet = np.conj(self.ahead) * np.array([1, 1j]), [field], []
        for k in range(order + 1):
            fields = [each.derivative(step) for each in fields for step in steps] if k else fields
            values = self.ahead * np.array([each(radii, angles) for each in fields]).T
            jet.append(np.stack([values.real, values.imag], axis=1).reshape(len(values), 2, *k * (2,)))
        return jet

    @cached_property
    def _duals(self) -> dict[int, tuple[float, WilliamsField, float]]:
        """For each mode its exponent, w, and M on the unit circle."""
        ratio = self.stiffness[0, 0, 1, 1] / self.stiffness[0, 1, 0, 1]
        kappa, duals = (ratio + 3) / (ratio + 1), {}
        angles, weights = _gauss(self.wedges[0].start, self.wedges[-1].end, POINTS)
        inward = (self.point - self._positions(np.ones(1), angles)) * weights[:, None]
        for mode in self.modes:
            exponent, a = williams_exponent(mode, self.half_angle), 1j**mode
            # σ₂₂ + iσ₁₂ ahead, over r^(λ − 1), is (K_I + iK_II)/√(2π).
            ahead = exponent * (np.conj(a) + exponent * a + _second_potential(a, exponent, self.half_angle)) / a
            unit = WilliamsField.of(a / (ahead.real * sqrt(2 * pi) * 2 * self.shear), exponent, self.half_angle, kappa)
            dual = WilliamsField.of(a, -exponent, self.half_angle, kappa)
            (u, du), (w, dw) = (self._jet(each, np.ones(1), angles, 1) for each in (unit, dual))
            work = [
                np.einsum("nc,ciej,nej,ni->", v, self.stiffness, slopes, inward) for v, slopes in ((u, dw), (w, du))
            ]
            duals[mode] = exponent, dual, float(work[0] - work[1])
        return duals

    def _disc_rules(self, radius: float, count: int) -> Iterator[tuple[Wedge, Floats, Floats, Floats]]:
        """Radii and angles, and the weights of their grid."""
        radii, along = _radial_rule(radius, count)
        for wedge in self.wedges:
            angles, around = _gauss(wedge.start, wedge.end, int(count * (0.25 + (wedge.end - wedge.start) / (2 * pi))))
            yield wedge, radii, angles, np.outer(along * radii, around).ravel()

    def _positions(self, radii: Floats, angles: Floats) -> Floats:
        z = self.ahead * np.outer(radii, np.exp(1j * angles)).ravel()
        return self.point + np.c_[z.real, z.imag]

    def _normal(self, face: CrackFace) -> Floats:
        normal = 1j * np.sign(face.angle) * self.ahead * np.exp(1j * face.angle)
        return np.array([normal.real, normal.imag])


def _gauss(start: float, end: float, count: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return start + (end - start) * (nodes + 1) / 2, (end - start) * weights / 2


def _radial_rule(radius: float, count: int) -> tuple[Floats, Floats]:
    """In the root of r, in which the fields of a crack are smooth."""
    roots, weights = _gauss(0, 1, count)
    return radius * roots**2, 2 * radius * roots * weights


def _applied(program: Program, x: Floats, test: Floats, kept: int) -> Floats:
    """The product over all of the program's axes but the first `kept`, with a test function (n, …, 2)."""
    shape = program.shape[:kept]
    factors = program(x).reshape(len(x), int(np.prod(shape)), -1)
    return (factors @ test.reshape(len(x), -1, 2)).reshape(len(x), *shape, 2)
