"""The fields that the unknown is made of."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import combinations, product
from math import prod

import numpy as np

from ridgepde.arrays import Floats


@dataclass(frozen=True)
class Field:
    """Some consecutive components of u, whose error is measured against their own size."""

    name: str
    shape: tuple[int, ...]  # () or (k,)
    start: int = 0
    is_complex: bool = False  # then each of its components is two of u: the real part, and the imaginary part
    # As the pressure of a flow is: no part of the u that users see, and held only through the reports.
    is_auxiliary: bool = False

    @property
    def parts(self) -> int:
        return 1 + self.is_complex

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + self.parts * prod(self.shape))

    def is_vector(self, dimension: int) -> bool:
        """Whether it has a direction in the domain, as a displacement has."""
        return self.shape == (dimension,)

    def rotations(self, components: int, dimension: int) -> Floats:
        """The gradients (n, c, d) of the motions, beside constants, that may cost it nothing."""
        pairs = list(combinations(range(dimension), 2)) if self.is_vector(dimension) else []
        gradients = np.zeros((self.parts * len(pairs), components, dimension))
        for gradient, (part, (a, b)) in zip(gradients, product(range(self.parts), pairs), strict=True):
            rows = gradient[self.rows][part :: self.parts]
            rows[a, b], rows[b, a] = 1, -1
        return gradients


def fields_of(shapes: Mapping[str, tuple[int, ...]], auxiliary: Collection[str] = ()) -> tuple[Field, ...]:
    fields: list[Field] = []
    for name, shape in shapes.items():
        fields.append(Field(name, shape, fields[-1].rows.stop if fields else 0, is_auxiliary=name in auxiliary))
    return tuple(fields)


def shape_of(fields: tuple[Field, ...]) -> tuple[int, ...]:
    """Of u, in real numbers."""
    first, *others = (each for each in fields if not each.is_auxiliary)
    return (others[-1].rows.stop,) if others else (2 * prod(first.shape),) if first.is_complex else first.shape


def shown_rows(fields: tuple[Field, ...]) -> slice:
    """The components that u is made of."""
    shown = [each.rows for each in fields if not each.is_auxiliary]
    return slice(shown[0].start, shown[-1].stop)


def complex_shape_of(fields: tuple[Field, ...]) -> tuple[int, ...] | None:
    """Of u, in complex numbers; None if it is real."""
    if not fields[0].is_complex:
        return None
    return fields[0].shape if len(fields) == 1 else (fields[-1].rows.stop // 2,)


def joined(pairs: Floats, axis: int = 0) -> Floats:
    """Complex numbers, from real and imaginary parts that alternate along an axis."""
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(pairs, axis, -1), float).view(complex), -1, axis)
