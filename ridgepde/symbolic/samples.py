"""Data known only by their values at points: Python callables and earlier solutions."""

from __future__ import annotations

from collections.abc import Callable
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
        values = called(self.function, x, self.key)
        if values.shape not in ((len(x), *self.shape), self.shape):
            raise InputError(
                f"the function returned shape {values.shape} for {len(x)} points; it must return "
                f"{(len(x), *self.shape)}",
                self.key,
            )
        column: tuple[Any, ...] = (slice(None), *self.index)
        return np.broadcast_to(values, (len(x), *self.shape))[column]

    def derivative(self, x: Floats, axes: tuple[int, ...], normals: Floats | None = None) -> Floats:
        """The first or second derivative (n,) along `axes`. A field is read on the side that `normals` leave."""
        if len(axes) > 2:
            raise InputError("a solution has derivatives up to the second only, and this needs the third", self.key)
        if self.is_field:
            return self.function.jet(x, normals, len(axes))[len(axes)][:, *(self.index or (0,)), *axes]
        return getattr(self.function, "grad" if len(axes) == 1 else "hessian")(x)[:, *self.index, *axes]


def called(function: Callable[[Floats], Any], x: Floats, key: Key) -> Floats:
    """The function's result as real numbers. It gets a copy of the points, which it may overwrite."""
    result = function(x.copy())
    try:
        values = np.asarray(result)
    except ValueError:
        values = np.array(None)
    if values.dtype.kind not in "biuf":
        raise InputError("the function must return an array of real numbers, with one row for each point", key)
    return values.astype(float, copy=False)
