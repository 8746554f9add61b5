"""Data known only by their values at points: Python callables and earlier solutions."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.errors import InputError, Key


class Sample:
    """One scalar component of `function`, which maps points (n, d) to values (n, *shape).

    A function that has `grad` and `hessian`, as a solution has, is differentiable. So is a field, which has `jet`.
    """

    def __init__(self, function: Any, shape: tuple[int, ...] = (), index: tuple[int, ...] = (), key: Key = ()) -> None:
        self.function, self.shape, self.index, self.key = function, shape, index, key
        self.is_field = hasattr(function, "known") and hasattr(function, "jet")
        self.differentiable = self.is_field or (hasattr(function, "grad") and hasattr(function, "hessian"))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sample) and self.function is other.function and self.index == other.index

    def __hash__(self) -> int:
        return hash((id(self.function), self.index))

    def __call__(self, x: Floats) -> Floats:
        values = _shaped(self.function, x, self.shape, self.key)
        if values.dtype.kind == "c":
            raise InputError(
                "the function returned complex numbers here, and no such array in the middle of the domain; let it "
                "return a complex array at any point",
                self.key,
            )
        column: tuple[Any, ...] = (slice(None), *self.index)
        return values[column]

    def derivative(self, x: Floats, axes: tuple[int, ...], normals: Floats | None = None) -> Floats:
        """The first or second derivative (n,) along `axes`. A field is read on the side that `normals` leave."""
        if len(axes) > 2:
            raise InputError("a solution has derivatives up to the second only, and this needs the third", self.key)
        if self.is_field:
            return self.function.jet(x, normals, len(axes))[len(axes)][:, *(self.index or (0,)), *axes]
        return getattr(self.function, "grad" if len(axes) == 1 else "hessian")(x)[:, *self.index, *axes]


class RealPairs:
    """A complex function of points, as one whose values (n, 2k) are real and imaginary parts in turn."""

    def __init__(self, function: Callable[[Floats], Any], shape: tuple[int, ...], key: Key) -> None:
        self._function, self._shape, self._key = function, shape, key

    def __call__(self, x: Floats) -> Floats:
        values = np.array(_shaped(self._function, x, self._shape, self._key), complex, order="C")
        return values.reshape(len(x), prod(self._shape)).view(float)


def _shaped(function: Callable[[Floats], Any], x: Floats, shape: tuple[int, ...], key: Key) -> Floats:
    values = called(function, x, key)
    if values.shape not in ((len(x), *shape), shape):
        raise InputError(
            f"the function returned shape {values.shape} for {len(x)} points; it must return {(len(x), *shape)}", key
        )
    return np.broadcast_to(values, (len(x), *shape))


def called(function: Callable[[Floats], Any], x: Floats, key: Key) -> Floats:
    """The function's result as numbers. It gets a copy of the points, which it may overwrite."""
    result = function(x.copy())
    try:
        values = np.asarray(result)
    except ValueError:
        values = np.array(None)
    if values.dtype.kind not in "biufc":
        raise InputError("the function must return an array of numbers, with one row for each point", key)
    return values.astype(complex if values.dtype.kind == "c" else float, copy=False)
