"""The choices under `space` in a problem file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SpaceOptions:
    activation: str = "gaussian"
    offsets: str = "midpoint"
    sampling: str = "prescribed"
    seed: int = 0
    preset: str = "tuned"
    resolution: int | None = None
    smoothness: float = 4.0
    patches: int | tuple[int, ...] | None = None
    corners: bool = True
