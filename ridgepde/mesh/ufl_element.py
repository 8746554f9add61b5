"""The element that UFL wants for a mesh or a space. Nothing is ever tabulated on it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import ufl


@dataclass(frozen=True)
class NominalElement(ufl.AbstractFiniteElement):
    """Only its shape matters, and its degree: above 1, second derivatives need not vanish."""

    dimension: int
    shape: tuple[int, ...]
    degree: int
    parts: tuple[NominalElement, ...] = ()  # of a mixed one

    sobolev_space = ufl.H1
    pullback = ufl.identity_pullback

    def __str__(self) -> str:
        return repr(self)

    @property
    def sub_elements(self) -> tuple[NominalElement, ...]:
        return self.parts

    @property
    def cell(self) -> Any:
        return ufl.triangle if self.dimension == 2 else ufl.tetrahedron

    @property
    def reference_value_shape(self) -> tuple[int, ...]:
        return self.shape

    @property
    def embedded_superdegree(self) -> int:
        return self.degree

    @property
    def embedded_subdegree(self) -> int:
        return self.degree
