"""Whether a mixed form is well posed, and the factors that put its equations on one footing.

Both are read from the principal symbol of Douglis and Nirenberg (1955), with the fields eliminated in the order of
their `Roles`. A field that leads must be definite, and so must the Schur complement of one that follows.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError
from ridgepde.law import operators
from ridgepde.law.conservation import Operator
from ridgepde.law.roles import NO_TERM, Roles
from ridgepde.problems.checks import Inside, shown
from ridgepde.symbolic.program import Program
from ridgepde.symbolic.text.scope import Scope

POINTS = 64  # in each set of cells
SINGULAR = 1e-12  # the share of the largest eigenvalue below which one is none


def equation_factors(scope: Scope, fluxes: Sequence[Any], sources: Sequence[Any], cell_sum: Ints) -> Floats:
    """(c,): a leader's is the sign that makes it positive. A follower's makes its coupling the skew of its parent's."""
    if scope.is_complex:
        raise InputError("a MixedSpace takes real data only; write a complex system in one RidgeSpace with a shape")
    count, dimension, mesh = len(scope.unknown), scope.domain.dimension, scope.domain.mesh
    laws = [
        (operators.operator(scope.lower, flux, (count, dimension)), operators.operator(scope.lower, source, (count,)))
        for flux, source in zip(fluxes, sources, strict=True)
    ]
    roles = Roles.of(scope.fields, laws)
    points = [Inside(mesh, np.flatnonzero(cell_sum == number)).points for number in range(len(laws))]
    points = [own[:: len(own) // POINTS] for own in points]
    symbols = np.concatenate([_symbols(*law, own) for law, own in zip(laws, points, strict=True)], axis=1)
    # At rest a nonlinear form may be degenerate, as that of a power-law fluid is.
    is_linear = all(each.state_order < 0 for law in laws for own in law for each in own.programs[1:])
    return _Elimination(roles, symbols, np.concatenate(points), is_linear).factors()[roles.owners]


def _directions(dimension: int) -> Floats:
    """(m, d): the axes, the diagonals, and some in between."""
    steps = np.array([each for each in product(range(-2, 3), repeat=dimension) if each > (0,) * dimension], float)
    return steps / np.linalg.norm(steps, axis=1, keepdims=True)


def _symbols(flux: Operator, source: Operator, x: Floats) -> Floats:
    """(3, n, m, c, c): the terms with 0, 1 and 2 derivatives, for a wave along each direction, at rest."""
    count, waves = source.constant.shape[0], _directions(x.shape[1])
    rest = np.zeros((len(x), count)), np.zeros((len(x), count, x.shape[1]))

    def at(program: Program) -> Floats:
        return np.nan_to_num(program(x, None, rest), posinf=0, neginf=0)

    first = np.einsum("nija,ma->nmij", at(flux.value).swapaxes(2, 3) + at(source.gradient), waves)
    second = np.einsum("niajb,ma,mb->nmij", at(flux.gradient), waves, waves)
    return np.stack([np.broadcast_to(-at(source.value)[:, None], second.shape), -1j * first, second])


def _adjoint(matrices: Floats) -> Floats:
    return matrices.conj().swapaxes(-1, -2)


class _Elimination:
    def __init__(self, roles: Roles, symbols: Floats, points: Floats, is_linear: bool) -> None:
        self._roles, self._symbols, self._points, self._is_linear = roles, symbols, points, is_linear

    def factors(self) -> Floats:
        """(f,)."""
        roles, pivots = self._roles, dict[int, Floats]()
        factors = np.ones(len(roles.fields))
        for k, parent in roles.parents.items():
            own, name = self._block(k, k, 2 * roles.is_diffused[k]), roles.fields[k].name
            if parent == k or roles.orders[parent, k] == NO_TERM:
                term = "diffusion" if roles.is_diffused[k] else "reaction"
                factors[k] = self._sign(own, f"the {term} of {name}", may_vanish=False)
                pivots[k] = factors[k] * own
                continue
            row, column = self._block(k, parent), factors[parent] * self._block(parent, k)
            complement = -row @ np.linalg.pinv(pivots[parent]) @ column
            tie = f"the coupling of {name} to {roles.fields[parent].name}"
            sizes = np.linalg.norm(column), np.linalg.norm(row)
            factors[k] = self._sign(complement, tie, may_vanish=bool(own.any()))
            factors[k] *= sizes[0] / sizes[1] if all(sizes) else 1
            pivots[k] = factors[k] * complement
        self._check_cross_diffusion()
        return factors

    def _check_cross_diffusion(self) -> None:
        rows = np.flatnonzero(self._roles.is_diffused[self._roles.owners])
        blocks = self._symbols[2][..., rows[:, None], rows].real
        if self._is_linear and len(rows):
            ratios = np.linalg.det(blocks / blocks.diagonal(0, 2, 3)[..., None])
            if (is_singular := ratios.min(axis=1) * ratios.max(axis=1) < SINGULAR**2).any():
                raise InputError(
                    f"the form is ill posed: at {shown(self._points[is_singular.argmax()])} the diffusions between its "
                    "fields cancel their own, so that some sum of the fields has none"
                )

    def _block(self, test: int, trial: int, order: int | None = None) -> Floats:
        """(n, m, rows, columns), by default of the highest order."""
        fields, order = self._roles.fields, self._roles.orders[test, trial] if order is None else order
        return self._symbols[order][..., fields[test].rows, fields[trial].rows]

    def _sign(self, blocks: Floats, name: str, may_vanish: bool) -> float:
        spectra = np.linalg.eigvalsh(blocks + _adjoint(blocks))
        signs = np.sign(spectra) * (np.abs(spectra) > SINGULAR * np.abs(spectra).max(axis=(1, 2), keepdims=True))
        sign = -1.0 if signs.sum() < 0 else 1.0
        is_wrong = (sign * signs < (0 if may_vanish else 1)).any(axis=2)
        if self._is_linear and is_wrong.any():
            point, direction = np.argwhere(is_wrong)[0]
            fault = "changes sign" if (sign * signs[point, direction] < 0).any() else "does not determine all of it"
            raise InputError(
                f"the form is ill posed: {name} {fault} at {shown(self._points[point])}, in a wave along "
                f"{shown(_directions(self._points.shape[1])[direction])}. Only elliptic systems are solved"
            )
        return sign
