"""The law's coefficients at a set of points."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import InputError, Key
from ridgepde.law.conservation import Material, Operator
from ridgepde.law.operator_coefficients import OperatorCoefficients
from ridgepde.quadrature.points import Points
from ridgepde.symbolic.program import Program, Sampler

State = Sequence[Floats]  # u, ∇u and ∇∇u
Jets = Callable[[Points, int], list[Floats]]


class NotFinite(InputError):
    """A coefficient has no value, or a wrong sign, somewhere. Newton's method takes a shorter step."""


def resting_state(count: int, components: int, dimension: int) -> State:
    """u = 1 everywhere, at which coefficients that depend on u are read for their structure alone."""
    return [np.full((count, components, *order * (dimension,)), float(order == 0)) for order in range(3)]


class CoefficientValues:
    def __init__(self, material: Material, points: Points, jets: Jets | None, sampler: Sampler | None) -> None:
        self.material, self.points, self._jets, self._sampler = material, points, jets, sampler
        self._state: State = []

    def __call__(self, program: Program, key: Key = ("equation",)) -> Floats:
        if program.constant is not None:
            return program.constant[None].repeat(len(self.points), axis=0)
        if program.state_order >= len(self._state) and self._jets is not None:
            self._state = self._jets(self.points, program.state_order)
        values = program(self.points.x, self.points.normals, self._state, self._sampler)
        if not np.isfinite(values).all():
            is_bad = ~np.isfinite(values.reshape(len(values), -1)).all(axis=1)
            remedy = "; if u should be far from that, give a first guess in solve.guess" if self._state else ""
            raise NotFinite(f"the data, or a derivative of them, are not finite at {self._place(is_bad)}{remedy}", key)
        return values

    def operator(self, expression: Operator, key: Key = ("equation",)) -> OperatorCoefficients:
        """With the operator's shape flattened into rows."""
        constant = self(expression.constant, key).reshape(len(self.points), -1)
        rank = len(expression.constant.shape)
        factors = [
            None if program.is_zero else self(program, key).reshape(*constant.shape, *program.shape[rank:])
            for program in expression.programs[1:]
        ]
        return OperatorCoefficients(constant, *factors)

    @cached_property
    def conormal(self) -> OperatorCoefficients:
        """F·n."""
        normals = np.asarray(self.points.normals)
        parts = [
            None if program.is_zero else np.einsum("nci...,ni->nc...", self(program), normals)
            for program in self.material.flux.programs
        ]
        constant = np.zeros((len(self.points), self.material.flux.constant.shape[0])) if parts[0] is None else parts[0]
        return OperatorCoefficients(constant, *parts[1:])

    @cached_property
    def normal_velocity(self) -> Floats:
        """b·n (c, n) of each component's own convection, in the source or in the flux."""
        velocity = self(self.material.source.gradient) + self(self.material.flux.value).swapaxes(2, 3)
        return -np.einsum("ncci,ni->cn", velocity, np.asarray(self.points.normals))

    @cached_property
    def diffusion(self) -> Floats:
        """The size (n,) of ∂F/∂∇u."""
        if self.material.is_complex:
            tensor = self(self.material.flux.gradient)
            sizes = np.hypot(*(np.einsum("ncici->nci", tensor[:, part::2, :, ::2]) for part in (0, 1)))
            if not (is_positive := sizes.all(axis=(1, 2))).all():
                raise NotFinite(f"the diffusion is zero at {self._place(~is_positive)}", ("equation",))
            return np.exp(np.log(sizes).mean(axis=(1, 2)))
        if (program := _diffused(self.material.flux.gradient)) is None:
            return np.ones(len(self.points))
        if program.constant is not None and (value := constant_diffusion(program)) > 0:
            return np.full(len(self.points), value)
        mean = _geometric_mean(self(program))
        if not (mean > 0).all():
            remedy = "; for a nonlinear problem, give a better first guess" if self._state else ""
            raise NotFinite(f"the diffusion is not positive at {self._place(mean <= 0)}{remedy}", ("equation",))
        return mean

    @cached_property
    def growth(self) -> Floats:
        """Each component's own ∂S/∂u (n, c). A complex one is relative to the phase of the diffusion."""
        slopes = self(self.material.source.value)
        if not self.material.is_complex:
            return np.einsum("ncc->nc", slopes)
        tensor = self(self.material.flux.gradient)
        trace = np.einsum("ncici->n", tensor[:, ::2, :, ::2] + 1j * tensor[:, 1::2, :, ::2])
        own = np.einsum("ncc->nc", slopes[:, ::2, ::2] + 1j * slopes[:, 1::2, ::2])
        return own * np.exp(-1j * np.angle(trace))[:, None]

    def _place(self, is_bad: Floats) -> str:
        first = int(is_bad.argmax())
        place = f"({', '.join(f'{value:.6g}' for value in self.points.x[first])})"
        return f"{place}, where u is {np.squeeze(self._state[0][first]).round(6)}" if self._state else place


@lru_cache(maxsize=1024)
def _diffused(tensor: Program) -> Program | None:
    """Without the components that have no diffusion, if there are others."""
    kept = [c for c in range(tensor.shape[0]) if not tensor[c, :, c].is_zero]
    return tensor[kept][:, :, kept] if kept else tensor if tensor.shape[0] == 1 else None


def _geometric_mean(tensor: Floats) -> Floats:
    """Of tensors (n, c, d, c, d), so that a stiff direction does not hide the soft ones; 0 unless they are positive."""
    diagonal = np.einsum("ncici->nci", tensor).reshape(len(tensor), -1)
    with np.errstate(all="ignore"):
        logarithm = np.log(diagonal).sum(axis=1)
        if tensor.shape[1] == 1:
            logarithm = np.where(np.isfinite(logarithm), np.linalg.slogdet(tensor[:, 0, :, 0])[1], np.nan)
    return np.nan_to_num(np.exp(logarithm / diagonal.shape[1]))


@lru_cache(maxsize=1024)
def constant_diffusion(program: Program) -> float:
    return float(_geometric_mean(np.asarray(program.constant)[None])[0])
