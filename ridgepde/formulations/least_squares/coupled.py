"""Solving all the rows together."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.rows import Rows
from ridgepde.linalg.linear import LinearSolver
from ridgepde.linalg.options import SolverOptions
from ridgepde.linalg.system import BlockSystem
from ridgepde.parallel.communicator import Communicator

# Each correction is solved to this; a few of them, against the rows themselves, restore full accuracy.
CORRECTION_TOLERANCE = 1e-8
MOST_CORRECTIONS = 16
# Corrections that have stopped falling below this share of the solution are rounding. Larger ones get more tries.
NEAR_ROUNDING = 1e-9


@dataclass(frozen=True)
class Unknowns:
    """Every block of unknowns, in the same order on all ranks."""

    keys: Sequence[Hashable]
    sizes: Sequence[int]
    owners: Sequence[int]
    coarse: Callable[[Hashable], Floats]


@dataclass(frozen=True)
class Solved:
    values: dict[Hashable, Floats]
    report: dict[str, object]
    unsolved: float  # how far the values may still be from the rows' solution, relative to them
    amplification: float  # about the inverse of the matrix's least eigenvalue, if it may resonate or bend


def solve_rows(
    rows: Sequence[Rows],
    unknowns: Unknowns,
    may_resonate: bool,
    may_bend: bool,
    options: SolverOptions,
    communicator: Communicator,
    dimension: int,
    accuracy: float,
) -> Solved:
    """`rows` are all those that touch this rank's unknowns. Corrections end below the relative size `accuracy`."""
    index = {key: k for k, key in enumerate(unknowns.keys)}
    mine = {key: k for key, k in index.items() if unknowns.owners[k] == communicator.rank}
    blocks: dict[tuple[int, int], Floats] = {}
    for part in rows:
        for (i, j), block in part.blocks.items():
            if i in mine:
                place = mine[i], index[j]
                blocks[place] = blocks[place] + block if place in blocks else block
    system = BlockSystem(
        np.array(unknowns.sizes),
        np.array(unknowns.owners),
        blocks,
        "definite",
        lambda k: unknowns.coarse(unknowns.keys[k]),
    )
    ends = np.cumsum(unknowns.sizes)

    def split(x: Floats) -> dict[Hashable, Floats]:
        return dict(zip(unknowns.keys, np.split(x, ends[:-1]), strict=True))

    with LinearSolver(system, communicator, options, dimension) as solver:
        del blocks, system

        def correction(x: Floats) -> Floats:
            values = split(x)
            right_side = {k: np.zeros(unknowns.sizes[k]) for k in mine.values()}
            for part in rows:
                residual = part.residual(values)
                for key, trial in part.trial.items():
                    if key in mine:
                        right_side[mine[key]] -= residual @ trial
            return np.concatenate(solver.solve(right_side, CORRECTION_TOLERANCE))

        x, unsolved = _corrected(correction, int(ends[-1]), accuracy)
        report = dict(solver.report)
        amplification = 0.0
        if may_resonate or may_bend:
            probe = [np.random.default_rng(k).normal(size=size) for k, size in enumerate(unknowns.sizes)]
            for _ in range(2):
                size = _norm(probe)
                probe = solver.solve({k: probe[k] / size for k in mine.values()}, 1e-4)
            amplification = _norm(probe)
    return Solved(split(x), report, unsolved, amplification)


def _corrected(correction: Callable[[Floats], Floats], size: int, accuracy: float) -> tuple[Floats, float]:
    """Where the correction vanishes, and how nearly. Anderson's mixing copes with a few poorly solved modes."""
    x = np.zeros(size)
    targets: list[Floats] = []
    steps: list[Floats] = []
    sizes: list[float] = []
    best = np.inf, x
    for _ in range(MOST_CORRECTIONS):
        step = correction(x)
        targets, steps, sizes = [*targets, x + step], [*steps, step], [*sizes, float(np.linalg.norm(step))]
        x, left = targets[-1], sizes[-1]
        if len(steps) > 2:
            differences = np.diff(steps[1:], axis=0).T
            mixture = np.linalg.lstsq(differences, step, rcond=1e-10)[0]
            x, left = x - mixture @ np.diff(targets[1:], axis=0), float(np.linalg.norm(step - differences @ mixture))
        best = min(best, (left, x), key=lambda pair: pair[0]) if len(steps) > 1 else (np.inf, x)
        # Only a small correction is believed. A fast fall so far says nothing of the soft modes, which come last.
        length = float(np.linalg.norm(x))
        if sizes[-1] <= accuracy * length:
            return x, left and left / length
        patience = 2 if best[0] < NEAR_ROUNDING * length else 4
        if len(sizes) > patience + 1 and min(sizes[-patience:]) > 0.7 * min(sizes[1:-patience]):
            break
    return best[1], best[0] / float(np.linalg.norm(best[1]))


def _norm(parts: Sequence[Floats]) -> float:
    return float(np.linalg.norm(np.concatenate(parts)))
