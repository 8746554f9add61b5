"""The solution of one problem as data of another."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.mesh.build.triangulation import place
from ridgepde.mesh.locate import Locator
from ridgepde.patches.simplicial.patch import groups_of, map_rows
from ridgepde.quadrature.points import Points
from ridgepde.solution.pieces import Piecewise
from ridgepde.solution.readings import rough_points
from ridgepde.solution.selection import spread
from ridgepde.symbolic.program import Program

# Two meshes of one curved wall differ. A field is continued over a gap of this share of its domain's size.
GAP = 1e-4
# A point on a facet takes the value from this share of the size behind it, which tells the faces of a slit apart.
BEHIND = 1e-10
# Rules close in on a singular gradient by so many factors of four, which leaves a millionth of a slit's energy.
LEVELS = 10


@dataclass(eq=False)
class KnownField:
    """A more accurate function may take the place of the first."""

    name: str
    function: Piecewise
    estimate: float = 0.0  # relative, as its solve gave it
    error: float = 0.0  # the root mean square that this stands for


class FieldValues:
    """A field at points. Where materials meet it may jump, so `material` says in which of its own the points lie."""

    def __init__(self, known: KnownField, material: int | None = None) -> None:
        self.known, self.material, self.shape = known, material, known.function.shape
        self.complex_shape = known.function.complex_shape
        self._last: tuple[object, Ints, list[Floats]] = None, np.zeros(0, int), []

    def __call__(self, x: Floats) -> Floats:
        return self.jet(x, None, 0)[0].reshape(len(x), *self.shape)

    def jet(self, x: Floats, normals: Floats | None, order: int) -> list[Floats]:
        """Its value (n, c) and its derivatives up to `order`."""
        return [each[:, self.known.function.rows] for each in self.whole_jet(x, normals, order)]

    def whole_jet(self, x: Floats, normals: Floats | None, order: int) -> list[Floats]:
        """With any auxiliary fields. A law asks for the same points many times in a row."""
        function = self.known.function
        key = function, x.tobytes(), None if normals is None else normals.tobytes()
        if key != self._last[0]:
            self._last = (
                key,
                self.owners(x if normals is None else x - BEHIND * function.domain.mesh.size * normals),
                [],
            )
        _, owners, jet = self._last
        if len(jet) <= order:
            count = function.components
            jet[:] = [np.empty((len(x), count, *k * x.shape[1:])) for k in range(order + 1)]
            for owner, members in groups_of(owners):
                own = function.pieces[owner].function.jet(Points.at(x[members]), order)
                for whole, part in zip(jet, own, strict=True):
                    whole[members] = part
        return jet

    def owners(self, x: Floats) -> Ints:
        """The piece (n,) that holds each point."""
        function, allowed = self.known.function, None
        if self.material is not None:
            allowed = np.array([piece.material == self.material for piece in function.pieces])[function.owners]
        found = function.locator(x, allowed) if len(x) else np.zeros(0, int)
        if (is_lost := found < 0).any():
            found[is_lost] = _wide_locator(function)(x[is_lost])
        if (found < 0).any():
            raise not_covered(self.known.name, x[found.argmin()])
        return function.owners[found]

    def probes(self, for_slopes: bool) -> Points:
        """Points in its narrow features. Those of its gradient include its singular corners."""
        function = self.known.function
        return Points.joined(
            [_probes(function, self.known.estimate), *(_toward_corners(function) if for_slopes else ())]
        )


@lru_cache(maxsize=4)
def _wide_locator(function: Piecewise) -> Locator:
    mesh, pieces = function.domain.mesh, function.pieces
    rows = map_rows(mesh, np.concatenate([piece.cells for piece in pieces]))
    return Locator(np.concatenate([piece.simplices for piece in pieces]), rows, mesh.geometry_map, GAP * mesh.size)


@lru_cache(maxsize=4)
def _probes(function: Piecewise, estimate: float) -> Points:
    """A few in each patch over which it varies by more than the root of its error, as dense as that patch is small."""
    rules = [rough_points(piece.interior) for piece in function.pieces]
    values = [piece.function(rule)[:, function.rows] for piece, rule in zip(function.pieces, rules, strict=True)]
    least, found = np.sqrt(estimate) * np.ptp(np.concatenate(values), axis=0).max(), [rules[0][:0]]
    for rule, own in zip(rules, values, strict=True):
        if np.ptp(own, axis=0).max() > least:
            chosen = rule[spread(rule.weights, 3**function.domain.dimension)]
            found.append(replace(chosen, weights=np.full(len(chosen), rule.weights.sum() / len(chosen))))
    return Points.joined(found)


@lru_cache(maxsize=4)
def _toward_corners(function: Piecewise) -> list[Points]:
    """On a ray from each corner in the plane into each patch beside it, each of which stands for its ring."""
    found, shares = [], 0.25 ** np.arange(1, LEVELS + 1)[:, None]
    for piece in function.pieces if function.domain.dimension == 2 else ():
        for corner in (each for each in piece.corners if each.exponent < 1):
            is_beside = (corner.distances(piece.simplices) <= 10 * piece.mesh.rounding).any(axis=1)
            if is_beside.any():
                arm = piece.simplices[is_beside.argmax()].mean(axis=0) - corner.ends[0]
                offsets = shares * arm
                found.append(Points(np.tile(corner.ends[0], (LEVELS, 1)), offsets, np.pi * (offsets**2).sum(axis=1)))
    return found


def not_covered(name: str, point: Floats) -> InputError:
    return InputError(
        f"the domain of the field {name!r} does not cover this one: it has no value at {place(point)}. Solve both on "
        "the same mesh, in the same units",
        ("fields", name),
    )


def known_fields(programs: Iterable[Program]) -> list[KnownField]:
    samples = (sample for program in programs for sample in program.samples)
    return list(dict.fromkeys(each.function.known for each in samples if isinstance(each.function, FieldValues)))
