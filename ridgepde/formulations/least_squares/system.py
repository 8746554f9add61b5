"""The rows of all patches and faces as one system, which keeps its factor for any number of right-hand sides."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, reduce

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.formulations.least_squares.coarse import CoarseSpace
from ridgepde.formulations.least_squares.functional import Interior
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.formulations.least_squares.rows import RowCoupling
from ridgepde.linalg.linear import LinearSolver
from ridgepde.linalg.options import SolverOptions
from ridgepde.linalg.system import BlockSystem
from ridgepde.parallel.communicator import Communicator

# Each solve of the normal equations aims at this; a few of them, against the rows themselves, restore full accuracy.
TOLERANCE = 1e-8
MOST_CORRECTIONS = 16


class RowSystem:
    """A rank holds the unknowns of its own blocks and then of their neighbours, and the loads of its own alone.

    The blocks are the patches, and then the partial sums of balances. Calls are collective.
    """

    def __init__(
        self,
        patch_laws: Sequence[PatchLaw],
        interiors: Mapping[int, Interior],
        couplings: Sequence[RowCoupling],
        sizes: Ints,
        owners: Ints,
        options: SolverOptions,
        communicator: Communicator,
    ) -> None:
        """`interiors` are this rank's patches by number, and `couplings` all the rows that touch its blocks."""
        self.patch_laws, self.interiors, self.owners, self.communicator = patch_laws, interiors, owners, communicator
        self._couplings, self._sizes, self._options = couplings, sizes, options
        is_own, is_near = owners == communicator.rank, np.zeros(len(owners), bool)
        for coupling in couplings:
            is_near[coupling.blocks] = True
        self._own, self._halo = np.flatnonzero(is_own).tolist(), np.flatnonzero(is_near & ~is_own).tolist()
        held, self._starts = self._own + self._halo, np.zeros(len(owners), int)
        self._starts[held] = np.cumsum(sizes[held]) - sizes[held]
        self.size, self.own_size = int(sizes[held].sum()), int(sizes[is_own].sum())
        spans = zip(held, self._starts[held].tolist(), sizes[held].tolist(), strict=True)
        self.places = {k: slice(start, start + size) for k, start, size in spans}
        self._entries = [self._entries_of(coupling) for coupling in couplings]
        self._constants = [rows.constants[:, copies] for rows, copies, _ in couplings]
        self._solver: LinearSolver | None = None
        self.report: dict[str, object] = {}

    def close(self) -> None:
        """Free the factor, which a later solve makes again."""
        if self._solver is not None:
            self._solver.close()
        self._solver = None

    @cached_property
    def batches(self) -> list[list[int]]:
        """This rank's patches, with those together that share their rows."""
        found: dict[object, list[int]] = {}
        for k, interior in self.interiors.items():
            found.setdefault(interior.batch, []).append(k)
        return list(found.values())

    def residuals(self, coupling: RowCoupling, x: Floats) -> Floats:
        """(r, copies), of any rows on the blocks that this rank holds."""
        return coupling.rows.matrix @ x[self._entries_of(coupling)] + coupling.rows.constants[:, coupling.copies]

    def inner(self, first: Floats, second: Floats) -> Floats:
        """firstᵀ second over all ranks, of unknowns or loads."""
        return reduce(np.add, self.communicator.gather(first[: self.own_size].T @ second[: self.own_size]))

    def of_all_patches(self, own: Floats) -> Floats:
        """From a row for each of this rank's patches, one for every patch."""
        whole = np.empty((len(self.patch_laws), *own.shape[1:]))
        whole[np.argsort(self.owners[: len(whole)], kind="stable")] = np.concatenate(self.communicator.gather(own))
        return whole

    def solve(self, loads: Floats, tolerance: float = 1e-3) -> Floats:
        """The normal equations, for columns (own unknowns, k)."""
        if self._solver is None:
            self._solver = self._factorised()
            self.report = self._solver.report
        result = np.empty((loads.shape[1], self.size))
        for load, unknowns in zip(loads.T, result, strict=True):
            found = self._solver.solve_near({k: load[self.places[k]] for k in self._own}, tolerance, self._halo)
            np.concatenate([unknowns[:0], *map(found.__getitem__, self.places)], out=unknowns)
        return result.T

    def minimiser(self, accuracy: float) -> tuple[Floats, float]:
        """The unknowns that the law's own data give, and how far they may still be from those, relative to them."""

        def reduced(columns: Floats) -> Floats:
            return np.concatenate(self.communicator.gather(np.linalg.qr(columns[: self.own_size], mode="r")))

        def length(x: Floats) -> float:
            return float(np.sqrt(self.inner(x, x)))

        def correction(x: Floats) -> Floats:
            return self.solve(-self._loads(self._residuals(x)), TOLERANCE)[:, 0]

        return _corrected(correction, length, reduced, self.size, accuracy)

    def scrambled_loads(self, x: Floats, net: Floats) -> Floats:
        """Those of residuals as large as x leaves in each set of rows, but random, and alike on all ranks.

        The `net` loads (patches,) that no row has seen are added on each patch's faces.
        """
        sizes = [np.sqrt(np.square(residuals).sum(axis=0)) for residuals in self._residuals(x)]
        scale = max(self.communicator.gather(np.concatenate([[0], *sizes]).max())) or 1
        scrambled = []
        for (rows, _, blocks), size in zip(self._couplings, sizes, strict=True):
            count, seeds = len(rows.matrix), 7 ** np.arange(len(blocks)) @ blocks + np.e
            signs = np.sin(np.square(np.arange(count)[:, None] + seeds))
            scrambled.append(signs * (np.maximum(size / scale, 1e-6) / count**0.5))
            if rows.balance[0]:
                scrambled[-1][-rows.balance[0] :] += rows.balance[1] / scale * net[blocks].sum(axis=0)
        return self._loads(scrambled)

    def mass_times(self, x: Floats) -> Floats:
        result = np.zeros(self.own_size)
        for k, interior in self.interiors.items():
            result[self.places[k]] = interior.batch.mass.times(x[self.places[k]])
        return result

    def patch_norms(self, x: Floats) -> Floats:
        squares = np.add.reduceat(np.append(x**2, 0), np.append(self._starts[self._own], self.own_size))
        return self.of_all_patches(np.sqrt(squares[: len(self.interiors)]))

    def products(self, x: Floats, adjoints: Floats, blames: Floats) -> Floats:
        """Three arrays (patches, k), for x and the solutions (unknowns, k) of adjoints.

        The residuals times the adjoints' rows; the norms of those rows; and the response to a unit load on a face.

        What the rows miss of an adjoint meets each set of residuals with a sign of its own, so those products add
        in squares. What they follow may have one sign throughout. A face is shared by the `blames` of its sides.
        """
        count = adjoints.shape[1]
        terms, sides = [np.zeros((4, 0, count))], [np.zeros((2, 0), int)]
        for (rows, _, blocks), entries, residuals in zip(
            self._couplings, self._entries, self._residuals(x), strict=True
        ):
            weights = (rows.matrix @ adjoints[entries].reshape(len(entries), -1)).reshape(len(residuals), -1, count)
            squares = np.square(weights)
            whole, last = squares.sum(axis=0), squares[len(squares) - rows.balance[0] :].sum(axis=0)
            aligned = np.einsum("rm,rmk->mk", residuals, weights)
            terms.append(np.array([np.square(residuals).sum(axis=0)[:, None] * whole, aligned, whole, last]))
            terms[-1][3] *= rows.balance[1] ** 2
            # A row's first block is a patch. Its last is the same one, another, or a partial sum.
            sides.append(blocks[[0, -1]])
        found, (first, last) = np.abs(np.concatenate(terms, axis=1)).swapaxes(0, 1), np.concatenate(sides, axis=1)
        is_face = (first != last) & (last < len(blames))
        totals = blames[first]
        totals[is_face] += blames[last[is_face]]
        sums = np.zeros((len(blames), 4, count))
        for patches, own, total in ((first, found, totals), (last[is_face], found[is_face], totals[is_face])):
            np.add.at(sums[:, :2], patches, own[:, :2] * (blames[patches] / total)[:, None, None])
            np.add.at(sums[:, 2], patches, own[:, 2])
            np.maximum.at(sums[:, 3], patches, own[:, 3])
        scattered, aligned, squares, responses = self.of_all_patches(sums[list(self.interiors)]).swapaxes(0, 1)
        products = scattered / (np.sqrt(scattered.sum(axis=0)) + 1e-300) + aligned
        return np.array([products, np.sqrt(squares), np.sqrt(responses)])

    def _entries_of(self, coupling: RowCoupling) -> Ints:
        """The places (k, copies) of the unknowns of its columns."""
        sides, places = coupling.rows.columns
        return self._starts[coupling.blocks][sides] + places

    def _residuals(self, x: Floats) -> list[Floats]:
        parts = zip(self._couplings, self._entries, self._constants, strict=True)
        return [coupling.rows.matrix @ x[entries] + constants for coupling, entries, constants in parts]

    @cached_property
    def _all_entries(self) -> Ints:
        return np.concatenate([np.zeros(0, int), *self._entries], axis=None)

    def _loads(self, residuals: Sequence[Floats]) -> Floats:
        terms = [each.rows.matrix.T @ part for each, part in zip(self._couplings, residuals, strict=True)]
        return np.bincount(self._all_entries, np.concatenate([[], *terms], axis=None), self.size)[: self.own_size, None]

    def _factorised(self) -> LinearSolver:
        blocks: dict[tuple[int, int], Floats] = {}
        own = set(self._own)
        for rows, _, numbers in self._couplings:
            sides = numbers.tolist()
            for i, j, block in rows.blocks:
                for place in zip(sides[i], sides[j], strict=True):
                    if place[0] in own:
                        blocks[place] = blocks[place] + block if place in blocks else block
        coarse = CoarseSpace(self.patch_laws, self.interiors, self._sizes)
        system = BlockSystem(self._sizes, self.owners, blocks, "definite", coarse)
        return LinearSolver(system, self.communicator, self._options, self.patch_laws[0].patch.mesh.dimension)


def _corrected(
    correction: Callable[[Floats], Floats],
    length: Callable[[Floats], float],
    reduced: Callable[[Floats], Floats],
    size: int,
    accuracy: float,
) -> tuple[Floats, float]:
    """Where the correction vanishes, and how nearly. Anderson's mixing copes with a few poorly solved modes.

    `reduced` gives short columns, the same on all ranks, with the inner products of those that it is given.
    """
    x = np.zeros(size)
    targets: list[Floats] = []
    steps: list[Floats] = []
    sizes: list[float] = []
    best = np.inf, x
    for _ in range(MOST_CORRECTIONS):
        step = correction(x)
        targets, steps, sizes = [*targets, x + step], [*steps, step], [*sizes, length(step)]
        x, left = targets[-1], sizes[-1]
        if len(steps) > 2:
            short = reduced(np.column_stack([*np.diff(steps[1:], axis=0), step]))
            mixture = np.linalg.lstsq(short[:, :-1], short[:, -1], rcond=1e-10)[0]
            x = x - mixture @ np.diff(targets[1:], axis=0)
            left = float(np.linalg.norm(short[:, -1] - short[:, :-1] @ mixture))
        best = min(best, (left, x), key=lambda pair: pair[0]) if len(steps) > 1 else (np.inf, x)
        # Only a small correction is believed. A fast fall so far says nothing of the soft modes, which come last.
        whole = length(x)
        if sizes[-1] <= accuracy * whole:
            return x, left and left / whole
        patience = 2 if best[0] < TOLERANCE * whole else 4
        if len(sizes) > patience + 1 and min(sizes[-patience:]) > 0.7 * min(sizes[1:-patience]):
            break
    return best[1], best[0] / length(best[1])
