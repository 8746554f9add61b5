"""What a user may ask of the linear solver."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class SolverOptions:
    backend: str | None = None
    preconditioner: str = "auto"
    petsc: Mapping[str, object] = field(default_factory=dict)
