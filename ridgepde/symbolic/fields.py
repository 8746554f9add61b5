"""The fields that the unknown is made of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from math import prod

import numpy as np

from ridgepde.arrays import Floats


@dataclass(frozen=True)
class Field:
    """Some consecutive components of u, whose error is measured against their own size."""

    name: str
    shape: tuple[int, ...]  # () or (k,)
    start: int = 0

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + prod(self.shape))

    def is_vector(self, dimension: int) -> bool:
        """Whether it has a direction in the domain, as a displacement has."""
        return self.shape == (dimension,)

    def rotations(self, components: int, dimension: int) -> Floats:
        """The gradients (n, c, d) of the motions, beside constants, that may cost it nothing."""
        pairs = list(combinations(range(dimension), 2)) if self.is_vector(dimension) else []
        gradients = np.zeros((len(pairs), components, dimension))
        for gradient, (a, b) in zip(gradients, pairs, strict=True):
            gradient[self.start + a, b], gradient[self.start + b, a] = 1, -1
        return gradients


def fields_of(shapes: Mapping[str, tuple[int, ...]]) -> tuple[Field, ...]:
    fields: list[Field] = []
    for name, shape in shapes.items():
        fields.append(Field(name, shape, fields[-1].rows.stop if fields else 0))
    return tuple(fields)


def shape_of(fields: tuple[Field, ...]) -> tuple[int, ...]:
    """Of u."""
    return fields[0].shape if len(fields) == 1 else (fields[-1].rows.stop,)
