"""Which patches to refine, and whether by degree or by cuts, across which axes and where."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import comb, log10

import numpy as np

from ridgepde.adaptivity.galerkin.initial_partition import settled
from ridgepde.arrays import Floats
from ridgepde.estimation.assessment import Target
from ridgepde.estimation.galerkin.discrete import Spectra
from ridgepde.formulations.galerkin.space import Space
from ridgepde.patches.cuts import cut_across
from ridgepde.patches.partition import Partition
from ridgepde.patches.patch import CutPatch
from ridgepde.spaces.basis import PatchBasis

# Refining a patch is expected to leave this share of its error, and the aim is this share of the allowance.
LEFT, AIM = 0.35, 0.8
# The marked patches hold between these shares of an error (Dörfler, 1996).
LEAST_MARKED, MOST_MARKED = 0.3, 0.8
# The degree is raised where the last one has cut the residuals' energy to this share, by dimension and for a system.
SMOOTH = {(2, False): 0.55, (2, True): 0.55, (3, False): 0.7, (3, True): 0.5}
# Beside a singular edge the gain does not last, so it must be this share of that.
SINGULAR = 0.5
# Where the last degree left more than this share, the modes have not seen the trouble, and long axes are cut too.
UNSEEN = 0.9
# A cut toward a singular edge or a layer leaves this share of the width beside it.
GRADING = 0.25
# A patch is cut across every axis that holds this share of its worst one's error.
LEANING = 0.3
# Patches are not cut below this share of the domain's size, where rounding in the coordinates takes over.
FINEST = 1e-11
# The change from one degree less means little below the lowest, and the modes lose digits above the highest.
LOWEST_DEGREE, HIGHEST_DEGREE = 3, {2: 10, 3: 8}


# By dimension and for a system: the first degree is the tolerance's digits plus this, and may rise by so much.
FIRST_SURPLUS = {(2, False): 4, (2, True): 4, (3, False): 1, (3, True): 0}
MOST_RISE = {(2, False): 3, (2, True): 3, (3, False): 2, (3, True): 1}
FIRST_RANGE = {2: (4, 8), 3: (4, 7)}


def first_degree(dimension: int, components: int, tolerance: float) -> int:
    return int(np.clip(round(FIRST_SURPLUS[dimension, components > 1] - log10(tolerance)), *FIRST_RANGE[dimension]))


def most_degree(dimension: int, components: int, tolerance: float) -> int:
    degree = first_degree(dimension, components, tolerance) + MOST_RISE[dimension, components > 1]
    return min(degree, HIGHEST_DEGREE[dimension])


class Refiner:
    def __init__(self, partition: Partition, tolerance: float, components: int, most_patches: int) -> None:
        self._partition, self._components, self._most_patches = partition, components, most_patches
        self.first = first_degree(partition.mesh.dimension, components, tolerance)
        self.most = most_degree(partition.mesh.dimension, components, tolerance)

    def refine(
        self, space: Space, targets: Sequence[Target], spectra: Spectra, most_unknowns: int
    ) -> tuple[dict[CutPatch, int], dict[CutPatch, CutPatch], bool]:
        """The degree of every patch afterwards, the parent of each that was refined, and whether there was room."""
        urgency, weights = np.zeros(len(space.patches)), np.zeros(spectra.indicators.errors.shape)
        for target, own in zip(targets, spectra.columns, strict=False):
            if target.excess > 1:
                shares = _marked(target.shares / target.allowed, target.excess)
                shares[list(target.rivals)] = shares.max()
                urgency = np.maximum(urgency, shares * np.count_nonzero(shares))
                weights[:, 0] += shares
                if target.quantity is not None and target.quantity.is_pointwise:
                    # The error that arises beside its point is u's own, and no better adjoint would lower it.
                    from_afar = spectra.indicators.products[:, own].sum(axis=1)
                    shares = shares * np.minimum(from_afar / (target.shares + 1e-300), 1)
                weights[:, own] += shares[:, None] / len(own)
        degrees, size = {part.patch: part.degree for part in space.patches}, space.size
        parents, has_room = dict[CutPatch, CutPatch](), True
        for k in np.argsort(-urgency, kind="stable")[: np.count_nonzero(urgency)]:
            part, rows = space.patches[k], space.rows(space.patches[k].patch)
            if size + 2**part.patch.mesh.dimension * part.unknowns > most_unknowns:
                has_room = False
                break
            columns = weights[k] / weights[k].sum()
            scaled = np.sqrt(columns) / np.maximum(spectra.indicators.errors[k], 1e-300)
            spectrum = _Spectrum(part.basis, spectra.solutions[rows] * scaled, spectra.changes[rows] * scaled)
            refined = self._refined(part.patch, part.degree, spectrum, spectra.indicators.falls[k], urgency[k])
            if refined != {part.patch: part.degree}:
                del degrees[part.patch]
                degrees |= refined
                parents |= dict.fromkeys(refined, part.patch)
                counts = [comb(degree + part.patch.mesh.dimension, degree) for degree in refined.values()]
                size += (sum(counts) - len(part.span.modes.powers)) * part.unknowns // part.span.size
        return {patch: degrees[patch] for patch in self._partition}, parents, has_room

    def _refined(
        self, patch: CutPatch, degree: int, spectrum: _Spectrum, fall: float, urgency: float
    ) -> dict[CutPatch, int]:
        dimension, edges = patch.mesh.dimension, self._partition.edges
        is_singular = edges.is_strong[patch.edges].any() and not spectrum.has_corner_functions
        is_smooth = fall < SMOOTH[dimension, self._components > 1] * (SINGULAR if is_singular else 1)
        is_finest = patch.box.halves.max() < FINEST * patch.mesh.size + 1e3 * patch.mesh.rounding
        if degree < self.most and (is_smooth or is_finest):
            return {patch: min(degree + 1 + int(dimension == 2 or urgency * fall > 1), self.most)}
        if is_finest:
            return {patch: degree}
        leans = spectrum.leans / (spectrum.leans.max() or 1)
        if fall > UNSEEN:
            leans = np.maximum(leans, (patch.box.halves / patch.box.halves.max()) ** 2)
        axes = [axis for axis in np.argsort(-leans.round(6), kind="stable").tolist() if leans[axis] >= LEANING]
        directions = [(patch.box.normals[axis], self._end(patch, axis) or spectrum.end(axis)) for axis in axes]
        # Each level toward a point or an edge gains about a digit, and spares a whole solve.
        is_graded = all(end for _, end in directions)
        levels = int(np.clip(log10(max(2 * urgency, 1)), 1, 5 - dimension)) if is_graded else 1
        done, todo = [], [patch]
        is_troubled = edges.is_strong if edges.is_strong[patch.edges].any() else edges.is_weak
        for level, (normal, end) in product(range(levels), directions):
            parts = []
            for whole in todo:
                cosines = whole.box.normals @ normal
                axis = int(np.abs(cosines).argmax())
                halves = cut_across(self._partition, whole, axis, 0.5 + end * np.sign(cosines[axis]) * (0.5 - GRADING))
                # The part that is now clear of the trouble needs no further cut.
                far = min(halves, key=lambda half: end * half.box.centre @ normal)
                if end and len(halves) > 1 and (level > 0 or not is_troubled[far.edges].any()):
                    done.append(halves.pop(halves.index(far)))
                parts += halves
            todo = parts
        parts = settled(self._partition, done + todo, self._most_patches)
        return dict.fromkeys(parts, max(min(degree, self.first + 1), degree - 1) if len(parts) > 1 else degree)

    def _end(self, patch: CutPatch, axis: int) -> int:
        """±1 if singular edges run along just that end of the axis, and otherwise 0."""
        box, edges = patch.box, self._partition.edges
        is_singular = edges.is_strong[patch.edges]
        if not is_singular.any() and not (is_singular := edges.is_weak[patch.edges]).any():
            return 0
        heights = (patch.vertices - box.centre) @ box.normals[axis]
        local = ((patch.segments[is_singular] - box.centre) @ box.normals[axis] - heights.min()) / np.ptp(heights)
        return int((local.min(axis=1) > 0.9).any()) - int((local.max(axis=1) < 0.1).any())


def _marked(shares: Floats, excess: float) -> Floats:
    """The shares of the fewest patches that should bring an error within its allowance; zero for the others."""
    order = np.argsort(-shares, kind="stable")
    sums = np.cumsum(shares[order])
    wanted = np.clip((1 - AIM / excess) / (1 - LEFT), LEAST_MARKED, MOST_MARKED) * sums[-1]
    # Patches that are alike go together, so that rounding does not break a symmetry.
    return np.where(shares >= 0.99 * shares[order[np.searchsorted(sums, wanted)]], shares, 0)


class _Spectrum:
    """The energies of a patch's coefficients (size, c, columns) and of their changes, by degree and by axis."""

    def __init__(self, basis: PatchBasis, coefficients: Floats, changes: Floats) -> None:
        self._powers, self._degree, self.has_corner_functions = basis.powers, basis.degree, bool(basis.span.corners)
        self._coefficients = coefficients.reshape(basis.size, -1)
        self._degrees = degrees = basis.powers.sum(axis=1)
        energies = (self._coefficients**2).sum(axis=1)
        recent = (changes**2).sum(axis=(1, 2)) + 0.02 * energies * (degrees == basis.degree - 1)
        self.leans = (recent * (degrees >= basis.degree - 1)) @ basis.powers**2

    def end(self, axis: int) -> int:
        """±1 if the top two degrees add up at that end of the axis, as beside a layer, and otherwise 0."""
        below = self._coefficients[self._degrees == self._degree - 1]
        above = self._coefficients[(self._degrees == self._degree) & (self._powers[:, axis] > 0)]
        weights = self._powers[self._degrees == self._degree - 1, axis, None] ** 2
        product, first, second = ((weights * a * b).sum() for a, b in ((below, above), (below, below), (above, above)))
        is_layer = product**2 > 0.8 * first * second and 0.5 * first < second < 4 * first
        return int(np.sign(product)) * bool(is_layer)
