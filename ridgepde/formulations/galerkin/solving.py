"""Handing a system's blocks to the linear solver, with what its preconditioners need to know of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np

from ridgepde.arrays import Floats, Ints, Mask
from ridgepde.formulations.galerkin.complex_factors import conjugated
from ridgepde.formulations.galerkin.mixed.volume import MixedVolume
from ridgepde.formulations.galerkin.volume import VolumeBlock
from ridgepde.linalg.kept import KeptSolver
from ridgepde.linalg.options import SolverOptions
from ridgepde.linalg.system import BlockSystem
from ridgepde.parallel.communicator import Communicator

# The coarse space of a back end's `two-level` holds the modes up to this degree.
COARSE_DEGREE = 2


def kept_solver(
    blocks: dict[tuple[int, int], Floats],
    volumes: Sequence[VolumeBlock],
    levels: int,
    kind: str,
    is_lower: bool,
    is_conjugated: bool,
    options: SolverOptions,
    communicator: Communicator,
) -> KeptSolver:
    """The conductors' `levels` follow the patches. If it `is_lower`, each patch lacks its top degree."""
    subdomains = volumes[0].part.subdomains
    roles, sizes = subdomains.roles, [each.lower if is_lower else len(each.matrix) for each in volumes] + [1] * levels
    if is_lower:
        blocks = {(i, j): block[: sizes[i], : sizes[j]] for (i, j), block in blocks.items()}
    if is_conjugated:
        firsts = np.cumsum(sizes) - sizes
        blocks = {(i, j): conjugated(block, firsts[i]) for (i, j), block in blocks.items()}

    def degrees(k: int) -> Ints:
        return volumes[k].degrees[: sizes[k]] if k < len(volumes) else np.zeros(1, int)

    def coarse(k: int) -> Floats:
        return np.eye(sizes[k])[:, degrees(k) <= COARSE_DEGREE]

    def scales(k: int) -> Floats:
        return volumes[k].scales[: sizes[k]] if k < len(volumes) else np.abs(blocks[k, k][0])

    def multipliers(k: int) -> Mask:
        if k >= len(volumes):
            return np.zeros(1, bool)
        return roles.is_multiplier[cast(MixedVolume, volumes[k]).owners[: sizes[k]]]

    is_saddle = roles.is_multiplier.any() and (roles.is_multiplier | roles.is_diffused).all()
    system = BlockSystem(
        np.array(sizes),
        np.zeros(len(sizes), int),
        blocks,
        kind,
        coarse,
        subdomains.parts > 1,
        scales,
        multipliers if is_saddle else None,
        degrees,
    )
    return KeptSolver(system, communicator, options, subdomains.mesh.dimension)
