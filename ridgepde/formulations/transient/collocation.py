"""Steps by collocation: Radau IIA for the first order in time, Gauss for the second (Hairer and Wanner, 1996).

The stages are coupled by the inverse W of Butcher's matrix. In its eigenvectors they come apart, into one real or
complex system for each of its real eigenvalues and conjugate pairs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from ridgepde.arrays import Floats
from ridgepde.formulations.transient.semidiscrete import Semidiscrete
from ridgepde.law.coefficients import NotFinite

MOST_ITERATIONS = 14
# An iteration whose corrections fall more slowly than this has failed.
SLOWEST = 0.75


@dataclass(frozen=True, eq=False)
class Stride:
    """One step of some tracks."""

    state: Floats  # (order, n, tracks) at its end: u, and for the second order ∂u/∂t
    increments: Floats  # (n, tracks, stages) of u
    contraction: float  # of Newton's corrections


class Collocation:
    def __init__(self, stages: int, time_order: int) -> None:
        roots = legendre.legroots([0] * (stages - 1) + [-1 if time_order == 1 else 0, 1])
        self.nodes, self.order = np.minimum((1 + roots.real) / 2, 1), 2 * stages - (time_order == 1)
        if time_order == 1:
            self.nodes[-1] = 1
        self._powers = np.arange(1, stages + 1)
        self._fit = np.linalg.inv(self.nodes[:, None] ** self._powers)
        self._slopes = (self._powers * self.nodes[:, None] ** (self._powers - 1)) @ self._fit
        self._end = self.interpolation(np.ones(1))[:, 0] if time_order == 2 else np.eye(stages)[-1]
        values, vectors = np.linalg.eig(self._slopes)
        inverse = np.linalg.inv(vectors)
        # Each eigenvalue with its left and right vectors. The real part of one of a pair, doubled, stands for both.
        self._modes = [
            (value, inverse[k], 2 * vectors[:, k]) if value.imag else (value.real, inverse[k].real, vectors[:, k].real)
            for k, value in enumerate(values)
            if value.imag >= 0
        ]

    def shifts(self, length: float) -> list[complex]:
        return [value / length for value, _, _ in self._modes]

    def interpolation(self, shares: Floats) -> Floats:
        """The matrix (stages, k) from a step's increments to those at k shares of its length."""
        return (shares[:, None] ** self._powers @ self._fit).T

    def continued(self, increments: Floats) -> Floats:
        """A guess of the next step's increments."""
        return _combined(increments, self.interpolation(1 + self.nodes) - self._end[:, None])

    def joined(self, first: Floats, second: Floats) -> Floats:
        """A guess of those of one step in the place of two."""
        early, late = np.minimum(2 * self.nodes, 1), np.maximum(2 * self.nodes - 1, 0)
        return _combined(first, self.interpolation(early)) + _combined(second, self.interpolation(late))

    def step(
        self,
        system: Semidiscrete,
        state: Floats,
        times: Floats,
        length: float,
        guess: Floats | None,
        excess: Callable[[Floats, Floats], float],
        is_lower: bool = False,
    ) -> Stride | None:
        """None if the iteration fails. It ends once the `excess` of a correction to the increments is below 1.

        If `is_lower`, the top functions keep the increments that were guessed.
        """
        increments = np.zeros((*state.shape[1:], len(times))) if guess is None else guess.copy()
        slopes, last, contraction = self._slopes.T / length, np.inf, 0.0
        for iteration in range(MOST_ITERATIONS):
            stages = [state[0][..., None] + increments, _combined(increments, slopes)]
            if len(state) > 1:
                stages.append(_combined(stages[1] - state[1][..., None], slopes))
            try:
                residual = system.residual(stages, times).reshape(-1, len(times))
                correction = np.zeros(residual.shape)
                for value, left, right in self._modes:
                    solved = system.solve(value / length, (residual @ left).reshape(state.shape[1:]), is_lower)
                    correction += (solved.reshape(-1, 1) * right).real
            except (NotFinite, np.linalg.LinAlgError):
                return None
            increments -= correction.reshape(increments.shape)
            if not np.isfinite(size := excess(correction.reshape(increments.shape), increments)):
                return None
            ratio, last = size / last, size
            if system.is_linear or size <= 1:
                break
            contraction = max(contraction, ratio) if iteration > 1 else ratio
            if iteration and ratio < SLOWEST and size * ratio / (1 - ratio) <= 1:
                break
            if ratio > (SLOWEST if iteration > 1 else 2) or iteration == MOST_ITERATIONS - 1:
                return None
        ends = [state[0] + increments @ self._end]
        if len(state) > 1:
            ends.append(state[1] + (_combined(increments, slopes) - state[1][..., None]) @ self._end)
        return Stride(np.array(ends), increments, contraction)


def _combined(stages: Floats, matrix: Floats) -> Floats:
    return (stages.reshape(-1, len(matrix)) @ matrix).reshape(stages.shape)
