"""What a user may ask of a solve. The names are those of `solve`, `space` and `report` in a problem file."""

from __future__ import annotations

from dataclasses import dataclass, field

from ridgepde.linalg.options import SolverOptions
from ridgepde.spaces.options import SpaceOptions

DEFAULT_TOLERANCE = {2: 1e-6, 3: 1e-4}
DEFAULT_MAX_UNKNOWNS = 400_000
LIMIT_UNKNOWNS = 20_000_000
LIMIT_PATCH_UNKNOWNS = 10_000  # a patch is factorised densely


@dataclass(frozen=True)
class Options(SolverOptions):
    tolerance: float | None = None
    formulation: str = "auto"
    max_unknowns: int | None = None
    max_seconds: float | None = None
    space: SpaceOptions = field(default_factory=SpaceOptions)
