"""The square systems that discretisations hand over."""

from collections.abc import Callable
from dataclasses import dataclass

from ridgepde.arrays import Floats, Ints, Mask


@dataclass
class BlockSystem:
    """One block row per patch, with dense blocks. Solving leaves it unchanged."""

    sizes: Ints  # (p,): the unknowns of every patch, known on all ranks
    owners: Ints  # (p,): the rank of every patch, in any order
    blocks: dict[tuple[int, int], Floats]  # all blocks (i, j) of the block rows i that this rank owns
    kind: str  # "definite" (symmetric positive definite), "symmetric" (indefinite) or "general"
    coarse: Callable[[int], Floats]  # for an owned patch, (size, m) columns that span its smoothest functions
    is_complex: bool = False  # its unknowns are real and imaginary parts in turn
    # For a patch, about its diagonal (size,); for a multiplier, that of its Schur complement.
    scales: Callable[[int], Floats] | None = None
    multipliers: Callable[[int], Mask] | None = None  # of a saddle point: which of a patch's unknowns are such
    degrees: Callable[[int], Ints] | None = None  # of a patch's unknowns, if those are like polynomials
