"""Which of the methods that work on whole blocks suit a system, going by what its factor would cost."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import suppress

import numpy as np

from ridgepde.arrays import Ints
from ridgepde.linalg.blocks.elimination import Elimination, dissection
from ridgepde.linalg.blocks.matrix import BlockMatrix
from ridgepde.linalg.blocks.ordering import BlockOrder
from ridgepde.linalg.blocks.two_level import TwoLevel
from ridgepde.linalg.direct import Direct
from ridgepde.linalg.linear import DIRECT_ENTRIES, check_backend
from ridgepde.linalg.options import SolverOptions
from ridgepde.linalg.system import BlockSystem
from ridgepde.parallel.communicator import Communicator

# The most entries of a factor on one rank: 6 GB.
FACTOR_ENTRIES = 3 * DIRECT_ENTRIES
# An iteration of `two-level` takes as long as this many of a factor's flops, for each entry that it reads.
FLOPS_PER_ENTRY = 20
# A solve and its adjoints take a little fewer. In doubt a factor is the better, since it makes more loads cheap.
USUAL_ITERATIONS = 220
# A factor that fits takes over when the iterations, of however many solves, have cost this many times as much.
PATIENCE = 2
# Nested dissection is tried for a factor of more flops than this, which pay for a second order.
DISSECTION_FLOPS = 5e10
# The coarse space has degree 2, unless its factor then has more entries than this and than half the matrix. Degree 1
# takes one and a half times the iterations, with a sixth of the entries.
COARSE_ENTRIES = 1e8


def block_methods(
    system: BlockSystem, communicator: Communicator, options: SolverOptions
) -> Generator[Direct | TwoLevel, None, None]:
    """The best first. Each is set up only when the one before it has failed. Collective."""
    asked = options.preconditioner
    # A real system that only may have waves is often definite. If it is not, it needs pivots from anywhere.
    kind = "definite" if system.kind == "symmetric" and not system.is_complex else system.kind
    may_iterate = kind == "definite" and asked in ("auto", "two-level") and system.degrees is not None
    may_factorise = asked in ("auto", "direct")
    if options.petsc or not (may_iterate or may_factorise) or (kind != system.kind and system.multipliers is not None):
        return
    matrix, backend = BlockMatrix(system.blocks, system.sizes, communicator), check_backend(options)
    elimination = _elimination(matrix, communicator, backend)
    entries, flops = elimination.cost(matrix.sizes)
    room = np.inf if asked == "direct" and communicator.size == 1 else FACTOR_ENTRIES / (1 + (kind == "general"))
    order = BlockOrder(elimination, matrix.sizes) if may_factorise and entries <= room * communicator.size else None
    if order is not None and order.most_entries(matrix.sizes, communicator.size) > room:
        order = None
    # The entries that iterations could read in the time of a factor that fits.
    budget = np.inf if order is None else flops / FLOPS_PER_ENTRY
    if may_iterate and budget > USUAL_ITERATIONS * matrix.entries:
        coarse = _coarse_sizes(system, matrix, elimination)
        if (iterations := budget / (matrix.entries + 2 * elimination.cost(coarse)[0])) > USUAL_ITERATIONS:
            diagonal = [system.blocks[k, k] for k in range(len(system.sizes))]
            with suppress(np.linalg.LinAlgError):
                yield TwoLevel(matrix, diagonal, coarse, elimination, PATIENCE * iterations)
    if order is not None:
        with suppress(np.linalg.LinAlgError):
            yield Direct(system, matrix, order, kind, backend)
        if system.kind == "definite":  # so that the back end does not try Cholesky's method again
            system.kind = "symmetric"


def _elimination(matrix: BlockMatrix, communicator: Communicator, backend: str) -> Elimination:
    pairs, count = matrix.table[:, :2], len(matrix.sizes)
    first = Elimination(pairs, count)
    if backend != "petsc" or (flops := first.cost(matrix.sizes)[1]) < DISSECTION_FLOPS:
        return first
    if (places := communicator.gather(dissection(pairs, count))[0]) is None:
        return first
    second = Elimination(pairs, count, places)
    return second if second.cost(matrix.sizes)[1] < flops else first


def _coarse_sizes(system: BlockSystem, matrix: BlockMatrix, elimination: Elimination) -> Ints:
    """How many of each patch's first unknowns it takes to have all those of the coarse space's degree."""
    assert system.degrees is not None
    degrees = np.concatenate([system.degrees(k) for k in range(len(system.sizes))])
    patches = np.repeat(np.arange(len(system.sizes)), system.sizes)
    linear, quadratic = sizes = np.zeros((2, len(system.sizes)), np.int64)
    for degree, own in enumerate(sizes, 1):
        kept = np.flatnonzero(degrees <= degree)
        np.maximum.at(own, patches[kept], kept + 1 - matrix.starts[patches[kept]])
    return quadratic if elimination.cost(quadratic)[0] <= max(COARSE_ENTRIES, matrix.entries / 2) else linear
