"""Which patches to refine, and whether by more features or by cutting."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ridgepde.adaptivity.least_squares.cuts import Cut, advised_cut
from ridgepde.adaptivity.least_squares.forecast import Need
from ridgepde.adaptivity.least_squares.initial_partition import Partitioner, cut_normals, split_at
from ridgepde.adaptivity.least_squares.resolutions import HIGHEST_RESOLUTION, usual_resolution
from ridgepde.arrays import Floats, Ints
from ridgepde.estimation.assessment import Assessment
from ridgepde.estimation.least_squares.discrete import LeastSquaresSolution
from ridgepde.estimation.least_squares.resonance import unresolved_share
from ridgepde.formulations.least_squares.approximation import Approximation
from ridgepde.formulations.least_squares.indicators import LocalIndicator
from ridgepde.formulations.least_squares.patch_law import PatchLaw
from ridgepde.law.probes import ProbeCache
from ridgepde.patches.simplicial.partition import SimplicialPartition
from ridgepde.patches.simplicial.patch import Patch

# The most that one step adds to the resolution, by dimension.
LONGEST_STEP = {2: 3, 3: 2}
# Refinement aims at this share of the allowance.
AIM = 0.8
# Far from the goal, patches below this share of the largest indicator wait.
MARKED_SHARE = 0.15
# What one more M is expected to do to the residual before it has been tried.
EXPECTED_RATE = 0.15
# The source's forecast may ask for this much more than the usual resolution.
FINISHING = 2
# The source's forecast may halve a patch's parts this many more times before anything is solved on them.
MOST_HALVINGS = {2: 3, 3: 1}
# A residual below this, relative to the solution in the patch, is rounding.
NOISE = 1e-14


@dataclass(frozen=True)
class Trend:
    """What was last done to a patch, and its residual before that."""

    residual: float
    raised_by: float  # 0 after a cut
    is_focused: bool = False  # cut toward a point or a layer that held its residual


@dataclass(frozen=True)
class Choice:
    step: int
    must_cut: bool
    may_cut: bool  # if its residual turns out to have a focus
    is_oscillation: bool


class ResidualRefiner:
    def __init__(
        self,
        partition: SimplicialPartition,
        partitioner: Partitioner,
        patch_law: Callable[[Patch, float], PatchLaw],
        probe_cache: ProbeCache,
    ) -> None:
        self._partition, self._partitioner, self._patch_law = partition, partitioner, patch_law
        self._dimension, self._probe_cache = partition.mesh.dimension, probe_cache
        self._highest = HIGHEST_RESOLUTION[self._dimension]
        self._trends: dict[Patch, Trend] = {}

    def refine(
        self, last: LeastSquaresSolution, assessment: Assessment, tolerance: float, room: int
    ) -> tuple[dict[Patch, PatchLaw], dict[Patch, Patch], bool]:
        """The patches that are new or raised, the parent of each new one, and whether `room` more unknowns sufficed."""
        current, targets = last.approximation, assessment.targets[: len(assessment.targets) - assessment.is_unsettled]
        # In units of each allowance, and such that the squares add up.
        errors: Floats = np.max(
            [np.sqrt(each.shares * each.excess / (each.allowed or 1e-300)) for each in targets], axis=0
        )
        errors *= (reachable := min(1.0, tolerance / (10 * NOISE)))
        # Patches that are well within the goal take little of it, and leave more for the others.
        allowance = AIM / np.sqrt((errors > 0.3 / np.sqrt(len(errors))).sum() or 1)
        excess = reachable * max(target.excess for target in targets)
        usual = usual_resolution(self._dimension, tolerance * (targets[0].excess or 1) / (excess or 1))

        is_near = bool(np.linalg.norm(errors) * EXPECTED_RATE <= 1)
        choices, needs = dict[int, Choice](), dict[int, Need]()
        for k in _marked(errors, allowance, is_near).tolist() if excess > 1 else []:
            patch_law, indicator, is_oscillation = current.patch_laws[k], current.indicators[k], last.is_oscillation[k]
            # Data that vary as fast as the patch's own ridges look rough, but a few more ridges follow them.
            is_oscillation &= not (patch_law.space.follows_data and patch_law.space.resolution < usual)
            if is_oscillation or not _is_noise(indicator, patch_law.space.size):
                share = np.inf if is_oscillation else allowance / errors[k]
                needs[k] = Need.of(patch_law, np.sqrt(indicator.residual), share, self._highest, usual + FINISHING)
                # A lesser residual may only have been taken up from the worst patches, unless its source explains it.
                if needs[k].is_cause or is_near or errors[k] > MARKED_SHARE * errors.max():
                    choices[k] = self._choice(patch_law, indicator, errors[k] / allowance, usual, is_oscillation)
        cuts = self._advice(current, {k: c for k, c in choices.items() if c.may_cut and not needs[k].is_too_great})

        changed, parents = dict[Patch, PatchLaw](), dict[Patch, Patch]()

        def change(old: PatchLaw, resolutions: Mapping[Patch, float]) -> int:
            """Returns the unknowns that this adds."""
            changed.pop(old.patch, None)
            changed.update({part: self._patch_law(part, resolution) for part, resolution in resolutions.items()})
            parents.update(dict.fromkeys(resolutions, parents.get(old.patch, old.patch)))
            return sum(changed[part].space.unknowns for part in resolutions) - old.space.unknowns

        for k in sorted(choices, key=lambda k: -errors[k]):
            patch_law, residual = current.patch_laws[k], np.sqrt(current.indicators[k].residual)
            if room < patch_law.space.unknowns:
                return changed, parents, False
            if resolutions := self._refined(patch_law, residual, choices[k], needs[k], cuts.get(k), usual):
                room -= change(patch_law, resolutions)
        if assessment.resonance is not None and assessment.is_unsettled:
            for patch in list(self._partition):
                old = current.patch_laws[k := current.numbers[parents.get(patch, patch)]]
                if assessment.resonance.shares[k] and not unresolved_share(old):
                    if room < old.space.unknowns:
                        return changed, parents, False
                    room -= change(now := changed.get(patch, old), self._tested(now, old.space.resolution))
        return changed, parents, True

    def _refined(
        self, patch_law: PatchLaw, residual: float, choice: Choice, need: Need, cut: Cut | None, usual: int
    ) -> dict[Patch, float]:
        """The resolution of the patch or of each of its parts; none if nothing more can be done."""
        patch, resolution = patch_law.patch, patch_law.space.resolution
        is_focused = cut is not None and cut.focus is not None
        if cut is not None and (choice.must_cut or is_focused):
            parts = dict.fromkeys(self._cut(patch, need.cut() if need.is_cause and not is_focused else cut), 0.0)
        else:
            parts = self._halved(patch, need, usual, MOST_HALVINGS[self._dimension])
        self._trends.pop(patch, None)
        if len(parts) > 1:
            self._trends |= dict.fromkeys(parts, Trend(residual, 0, is_focused))
            parts = {part: max(needed, min(resolution, usual)) for part, needed in parts.items()}
            return parts if patch_law.material.constant_factors is None else _levelled(parts)
        raised = parts[patch]
        # Where the source is the cause, its forecast knows better than the expected rate what will finish.
        if not (need.is_cause and raised > resolution):
            raised = max(raised, resolution + choice.step)
        if (raised := min(raised, self._highest)) <= resolution:
            return {}
        self._trends[patch] = Trend(residual, raised - resolution)
        return {patch: raised}

    def _tested(self, patch_law: PatchLaw, resolution: float) -> dict[Patch, float]:
        """Richer than at that resolution by enough that a resonant mode which the space misses would show."""
        patch = patch_law.patch
        if resolution + 2 <= self._highest:
            return {patch: max(resolution + 2, patch_law.space.resolution)}
        return dict.fromkeys(self._cut(patch, Cut([(normal, 0.5) for normal in cut_normals(patch)])), resolution)

    def _halved(self, patch: Patch, need: Need, usual: int, halvings: int) -> dict[Patch, float]:
        """The patch, halved as often as its source is sure to need, with the resolution that each part needs or 0."""
        if not need.is_too_great or not halvings:
            return {patch: need.resolution}
        found: dict[Patch, float] = {}
        parts = self._cut(patch, need.cut())
        for part, own in zip(parts, need.of_parts([self._patch_law(part, usual) for part in parts]), strict=True):
            found |= self._halved(part, own, usual, halvings - 1)
        return found

    def _advice(self, current: Approximation, choices: Mapping[int, Choice]) -> dict[int, Cut]:
        if not choices:
            return {}
        communicator, solved, mine = current.system.communicator, current.near(), {}
        with communicator.together():
            for k in choices.keys() & current.own_functions.keys():
                patch, probes = current.patch_laws[k].patch, self._probe_cache
                mine[k] = advised_cut(current.subdomains, patch, solved, probes, choices[k].is_oscillation)
        return {k: cut for part in communicator.gather(mine) for k, cut in part.items()}

    def _choice(
        self, patch_law: PatchLaw, indicator: LocalIndicator, excess: float, usual: int, is_oscillation: bool
    ) -> Choice:
        """For a patch whose error is `excess` times what it may be."""
        residual, dimension = np.sqrt(indicator.residual), self._dimension
        trend = self._trends.get(patch_law.patch, Trend(np.inf, 0))
        is_measured = trend.raised_by > 0 and trend.residual > 0
        rate = (residual / trend.residual) ** (1 / trend.raised_by) if is_measured else EXPECTED_RATE
        needed = np.log(max(excess, 1)) / -np.log(np.clip(rate, 0.02, 0.99))
        room, to_usual = (limit - patch_law.space.resolution for limit in (self._highest, usual))
        can_finish = room > 0 and needed <= min(room, max(to_usual + 2, 1))
        step = np.ceil(needed if can_finish else to_usual)
        step = int(np.clip(step, 1, LONGEST_STEP[dimension] + (is_measured and can_finish and dimension == 2)))

        must_cut = is_oscillation or room <= 0 or (to_usual <= 0 and not can_finish)
        stays_focused = trend.is_focused and residual > 0.1 * trend.residual and needed > 0.7
        return Choice(step, bool(must_cut), bool(must_cut or stays_focused), bool(is_oscillation))

    def _cut(self, patch: Patch, cut: Cut) -> list[Patch]:
        if patch.frame.width < 1e3 * patch.mesh.rounding:
            return [patch]
        done: list[Patch] = []
        open_parts = [patch]
        for normal, share in cut.planes:
            open_parts = [piece for part in open_parts for piece in split_at(self._partition, part, normal, share)]
            if (focus := cut.focus) is not None:
                *others, nearest = sorted(open_parts, key=lambda piece: -float(np.linalg.norm(piece.frame(focus))))
                done, open_parts = done + others, [nearest]
        return self._partitioner.settled(done + open_parts)


def _levelled(parts: Mapping[Patch, float]) -> dict[Patch, float]:
    """A part takes one more M if more of its copies have that, since it then shares their rows."""
    counts = Counter((part.shape, resolution) for part, resolution in parts.items() if part.is_convex)
    return {
        part: own + (part.is_convex and counts[part.shape, own + 1] > counts[part.shape, own])
        for part, own in parts.items()
    }


def _marked(errors: Floats, allowance: float, is_near: bool) -> Ints:
    """The worst patches or, near the goal, all but those whose errors together are well within it."""
    if not is_near:
        return np.flatnonzero(errors > max(MARKED_SHARE**2 * errors.max(), min(allowance, errors.max() / 2)))
    order = np.argsort(errors, kind="stable")
    return np.sort(order[np.sqrt(np.cumsum(errors[order] ** 2)) > 0.5 * min(1.0, float(np.linalg.norm(errors)))])


def _is_noise(indicator: LocalIndicator, size: float) -> bool:
    return bool(np.sqrt(indicator.residual) < NOISE * np.sqrt(indicator.norm) / size)
