"""The rows of all patches and faces as one system, which keeps its factor for any number of right-hand sides."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.formulations.least_squares.faces import FaceRows, Meeting
from ridgepde.formulations.least_squares.functional import Interior
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.formulations.least_squares.rows import Rows
from ridgepde.linalg.linear import LinearSolver
from ridgepde.linalg.options import SolverOptions
from ridgepde.linalg.system import BlockSystem
from ridgepde.parallel.communicator import Communicator

# Each solve of the normal equations aims at this; a few of them, against the rows themselves, restore full accuracy.
TOLERANCE = 1e-8
MOST_CORRECTIONS = 16
# The coarse space holds this many of a patch's smoothest modes for each component: harmonic cubics, in effect.
COARSE_MODES = {2: 7, 3: 16}


class RowSystem:
    """Unknowns and loads are whole on every rank, and calls are collective."""

    def __init__(
        self,
        patch_laws: Sequence[PatchLaw],
        interiors: Mapping[PatchLaw, Interior],
        faces: Mapping[Meeting, FaceRows],
        links: Sequence[Rows],
        blocks: Mapping[Hashable, tuple[int, int]],
        options: SolverOptions,
        communicator: Communicator,
    ) -> None:
        """`interiors` and `faces` are this rank's. `blocks` has the size and owner of each patch, and then each sum."""
        self.patch_laws, self.interiors, self.faces, self.communicator = patch_laws, interiors, faces, communicator
        self._rows = [*(each.rows for each in interiors.values()), *(face.fitted for face in faces.values()), *links]
        self._options, self._index = options, {key: k for k, key in enumerate(blocks)}
        self._sizes, self._owners = np.transpose(list(blocks.values()))
        self.places = [slice(*span) for span in pairwise(np.cumsum([0, *self._sizes]).tolist())]
        self.size = self.places[-1].stop
        self._mine = {key: k for key, k in self._index.items() if self._owners[k] == communicator.rank}
        self._solver: LinearSolver | None = None
        self.report: dict[str, object] = {}

    def close(self) -> None:
        """Free the factor, which a later solve makes again."""
        if self._solver is not None:
            self._solver.close()
        self._solver = None

    def split(self, x: Floats) -> dict[Hashable, Floats]:
        return {key: x[self.places[k]] for key, k in self._index.items()}

    def solve(self, loads: Floats, tolerance: float = 1e-3) -> Floats:
        """The normal equations, for columns (unknowns, k) of which each rank has at least its own part."""
        if self._solver is None:
            self._solver = self._factorised()
            self.report = self._solver.report
        parts = ({k: load[self.places[k]] for k in self._mine.values()} for load in loads.T)
        return np.column_stack([np.concatenate(self._solver.solve(part, tolerance)) for part in parts])

    def minimiser(self, accuracy: float) -> tuple[Floats, float]:
        """The unknowns that the law's own data give, and how far they may still be from those, relative to them."""

        def correction(x: Floats) -> Floats:
            values = self.split(x)
            return self.solve(self._loads([-rows.residual(values) for rows in self._rows]), TOLERANCE)[:, 0]

        return _corrected(correction, self.size, accuracy)

    def scrambled_loads(self, x: Floats, net: Floats) -> Floats:
        """Those (unknowns, 1) of residuals as large as x leaves in each set of rows, but random, alike on all ranks.

        The `net` loads (patches,) that no row has seen are added on each patch's faces.
        """
        values, residuals = self.split(x), []
        sizes = np.array([np.linalg.norm(rows.residual(values)) for rows in self._rows])
        sizes /= (scale := max(self.communicator.gather(sizes.max(initial=0))) or 1)
        for rows, size in zip(self._rows, sizes.clip(1e-6), strict=True):
            count, seed = len(rows.constant), sum(self._index[key] * 7**side for side, key in enumerate(rows.trial))
            residuals.append(np.sin((np.arange(count) + seed + np.e) ** 2) * size / np.sqrt(count))
            if rows.balance[0]:
                unseen = sum(net[k] for key in rows.trial if (k := self._index[key]) < len(net))
                residuals[-1][-rows.balance[0] :] += rows.balance[1] * unseen / scale
        return self._loads(residuals)

    def mass_times(self, x: Floats) -> Floats:
        result = np.zeros(self.size)
        for patch_law, interior in self.interiors.items():
            place = self.places[self._index[patch_law.patch]]
            result[place] = interior.mass() @ x[place]
        return np.sum(self.communicator.gather(result), axis=0)

    def patch_norms(self, x: Floats) -> Floats:
        return np.sqrt(np.add.reduceat(x**2, [place.start for place in self.places]))[: len(self.patch_laws)]

    def products(self, x: Floats, adjoints: Floats, blames: Floats) -> Floats:
        """Three arrays (patches, k), for x and the solutions (unknowns, k) of adjoints.

        The residuals times the adjoints' rows; the norms of those rows; and the response to a unit load on a face.

        What the rows miss of an adjoint meets each set of residuals with a sign of its own, so those products add
        in squares. What they follow may have one sign throughout. A face is shared by the `blames` of its sides.
        """
        values, columns, count = self.split(x), self.split(adjoints), len(self.patch_laws)
        sums = np.zeros((count, 4, adjoints.shape[1]))
        for rows in self._rows:
            sides = [k for key in rows.trial if (k := self._index[key]) < count]
            if self._owners[sides[0]] == self.communicator.rank:
                residual, weights = rows.residual(values), rows.applied(columns)
                squares, total = np.square(weights).sum(axis=0), blames[sides].sum()
                terms = np.array([residual @ residual * squares, np.abs(residual @ weights)])
                response = rows.balance[1] * np.linalg.norm(weights[len(weights) - rows.balance[0] :], axis=0)
                for side in sides:
                    sums[side, :2] += blames[side] / total * terms
                    sums[side, 2] += squares
                    sums[side, 3] = np.maximum(sums[side, 3], response)
        scattered, aligned, squares, responses = np.sum(self.communicator.gather(sums), axis=0).swapaxes(0, 1)
        return np.array([scattered / (np.sqrt(scattered.sum(axis=0)) + 1e-300) + aligned, np.sqrt(squares), responses])

    def _loads(self, residuals: Sequence[Floats]) -> Floats:
        loads = np.zeros((self.size, 1))
        for rows, residual in zip(self._rows, residuals, strict=True):
            for key, trial in rows.trial.items():
                if key in self._mine:
                    loads[self.places[self._mine[key]], 0] += residual @ trial
        return loads

    def _factorised(self) -> LinearSolver:
        blocks: dict[tuple[int, int], Floats] = {}
        for rows in self._rows:
            for (i, j), block in rows.blocks.items():
                if i in self._mine:
                    place = self._index[i], self._index[j]
                    blocks[place] = blocks[place] + block if place in blocks else block
        system = BlockSystem(self._sizes, self._owners, blocks, "definite", self._coarse)
        return LinearSolver(system, self.communicator, self._options, self.patch_laws[0].patch.mesh.dimension)

    def _coarse(self, number: int) -> Floats:
        """The modes with the most mass for their energy."""
        if number >= len(self.patch_laws):
            return np.eye(self._sizes[number])
        patch_law = self.patch_laws[number]
        count = COARSE_MODES[patch_law.patch.mesh.dimension] * patch_law.space.components
        return np.linalg.eigh(self.interiors[patch_law].mass())[1][:, -count:]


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
        patience = 2 if best[0] < TOLERANCE * length else 4
        if len(sizes) > patience + 1 and min(sizes[-patience:]) > 0.7 * min(sizes[1:-patience]):
            break
    return best[1], best[0] / float(np.linalg.norm(best[1]))
