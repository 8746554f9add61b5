"""What a user may ask of the linear solver."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class SolverOptions:
    backend: str | None
    preconditioner: str
    petsc: Mapping[str, object]
