"""Which patches to refine, and whether by more features or by cutting."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ridgepde.adaptivity.least_squares.cuts import Cut, advised_cut
from ridgepde.adaptivity.least_squares.estimate import TRUST_POWER, UNTESTED_RATIO, Estimate
from ridgepde.adaptivity.least_squares.forecast import Need
from ridgepde.adaptivity.least_squares.initial_partition import cut_normals, split_at
from ridgepde.adaptivity.least_squares.resonance import TESTING_STEP, can_be_tested
from ridgepde.adaptivity.least_squares.run import Attempt, Run
from ridgepde.arrays import Floats, Ints
from ridgepde.formulations.least_squares.assembler import Approximation
from ridgepde.formulations.least_squares.indicators import Verdict
from ridgepde.patches.simplicial.patch import Patch

# By dimension. Beyond the highest, factorising a patch costs more than several of half its size.
FIRST_RESOLUTION, HIGHEST_RESOLUTION, LONGEST_STEP = {2: 4, 3: 3}, {2: 12, 3: 7}, {2: 3, 3: 2}
# The cheapest resolution is about BASE + SLOPE × the digits wanted; a patch passes it only to finish.
USUAL_BASE, USUAL_SLOPE = {2: 2.8, 3: 1.6}, {2: 0.72, 3: 0.5}
# Far from the goal, patches below this share of the largest indicator wait.
MARKED_SHARE = {2: 0.02, 3: 0.15}
# What one more M is expected to do to the residual before it has been tried, and the most that counts as fast.
EXPECTED_RATE, SLOW_RATE = 0.15, 0.55
# The last solution is believed only if the one before was near it, with indicators below about TRUSTED × goal^¼.
# A poorer one is first brought STAGE times within that.
TRUSTED, STAGE = 6.0, 20.0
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
    raised_by: int  # 0 after a cut
    is_focused: bool = False  # cut toward a point or a layer that held its residual


@dataclass(frozen=True)
class Choice:
    step: int
    must_cut: bool
    may_cut: bool  # if its residual turns out to have a focus
    is_unseen: bool


def usual_resolution(dimension: int, goal: float) -> int:
    usual = round(USUAL_BASE[dimension] - USUAL_SLOPE[dimension] * np.log10(goal))
    return int(np.clip(usual, FIRST_RESOLUTION[dimension] + 1, HIGHEST_RESOLUTION[dimension] - 1))


def first_resolution(dimension: int, goal: float) -> int:
    """So that one step reaches what a smooth solution needs."""
    return FIRST_RESOLUTION[dimension] + (dimension == 2 and usual_resolution(dimension, goal) > 8)


class ResidualRefiner:
    def __init__(self, run: Run) -> None:
        self._run, self._dimension = run, run.subdomains.mesh.dimension
        self._highest = HIGHEST_RESOLUTION[self._dimension]
        self._trends: dict[Patch, Trend] = {}

    def refine(self, attempt: Attempt, goal: float) -> tuple[dict[Patch, int], dict[Patch, Patch]]:
        """The resolution of each patch that is new or raised, and the parent of each new one."""
        current, estimate = attempt.approximation, attempt.estimate
        indicators = estimate.ratio * estimate.local + estimate.unseen
        # Patches whose residuals are well within the goal take little of it, and leave more for the others.
        allowance = 0.8 * goal / np.sqrt((indicators > 0.3 * goal / np.sqrt(len(indicators))).sum() or 1)
        trusted = TRUSTED * goal ** (1 / TRUST_POWER)
        slack = max(1.0, trusted / STAGE / goal) if np.linalg.norm(indicators) > trusted else 1.0
        usual = usual_resolution(self._dimension, goal)

        choices: dict[int, Choice] = {}
        needs: dict[int, Need] = {}
        for k in _marked(estimate, indicators, allowance, goal, MARKED_SHARE[self._dimension]).tolist():
            patch_law, verdict, excess = current.patch_laws[k], current.verdicts[k], indicators[k] / allowance
            if estimate.change == np.inf or not _is_noise(verdict, patch_law.space.size):
                choices[k] = self._choice(current, k, excess, estimate, goal)
                share = np.inf if choices[k].is_unseen else slack / excess
                needs[k] = Need.of(patch_law, np.sqrt(verdict.residual), share, self._highest, usual + FINISHING)
        cuts = self._advice(current, {k: c for k, c in choices.items() if c.may_cut and not needs[k].is_too_great})

        resolutions, parents = {}, {}
        for k, choice in choices.items():
            patch_law, residual = current.patch_laws[k], np.sqrt(current.verdicts[k].residual)
            is_focused = k in cuts and cuts[k].focus is not None
            if k in cuts and (choice.must_cut or is_focused):
                cut = needs[k].cut() if needs[k].is_cause and not is_focused else cuts[k]
                parts = dict.fromkeys(self._cut(patch_law.patch, cut), 0)
            else:
                parts = self._halved(patch_law.patch, needs[k], usual, MOST_HALVINGS[self._dimension])
            self._trends.pop(patch_law.patch, None)
            if len(parts) > 1:
                for part, needed in parts.items():
                    resolutions[part], parents[part] = (
                        max(needed, min(patch_law.space.resolution, usual)),
                        patch_law.patch,
                    )
                    self._trends[part] = Trend(residual, 0, is_focused=is_focused)
                continue
            raised = parts[patch_law.patch]
            # Where the source is the cause, its forecast knows better than the expected rate what will finish.
            if not (needs[k].is_cause and slack == 1 and raised > patch_law.space.resolution):
                raised = max(raised, patch_law.space.resolution + choice.step)
            if raised <= self._highest:
                resolutions[patch_law.patch] = raised
                self._trends[patch_law.patch] = Trend(residual, raised - patch_law.space.resolution)
        if attempt.is_doubtful and can_be_tested(current):
            self._test_resonance(current, resolutions, parents)
        return resolutions, parents

    def _test_resonance(
        self, current: Approximation, resolutions: dict[Patch, int], parents: dict[Patch, Patch]
    ) -> None:
        """Enrich every patch by enough that a mode which the space misses would show."""
        for patch in list(self._run.partition):
            parent = parents.get(patch, patch)
            if current.too_coarse and parent not in current.too_coarse:
                continue  # those come first
            resolution = current.by_patch[parent][0].space.resolution
            if resolution + TESTING_STEP <= self._highest:
                resolutions[patch] = max(resolution + TESTING_STEP, resolutions.get(patch, 0))
            elif len(parts := self._cut(patch, Cut([(normal, 0.5) for normal in cut_normals(patch)]))) > 1:
                resolutions.pop(patch, None)
                resolutions |= dict.fromkeys(parts, resolution)
                parents |= dict.fromkeys(parts, parent)

    def _halved(self, patch: Patch, need: Need, usual: int, halvings: int) -> dict[Patch, int]:
        """The patch, halved as often as its source is sure to need, with the resolution that each part needs or 0."""
        if not need.is_too_great or not halvings:
            return {patch: need.resolution}
        found: dict[Patch, int] = {}
        for part in self._cut(patch, need.cut()):
            found |= self._halved(part, need.of_part(self._run.patch_law(part, usual)), usual, halvings - 1)
        return found

    def _advice(self, current: Approximation, choices: Mapping[int, Choice]) -> dict[int, Cut]:
        run, communicator = self._run, self._run.communicator
        with communicator.together():
            mine = {
                k: advised_cut(
                    run.subdomains,
                    current.patch_laws[k].patch,
                    current.by_patch,
                    run.assembler.probe_cache,
                    c.is_unseen,
                )
                for k, c in list(choices.items())[communicator.rank :: communicator.size]
            }
        return {k: cut for part in communicator.gather(mine) for k, cut in part.items()}

    def _choice(self, current: Approximation, k: int, excess: float, estimate: Estimate, goal: float) -> Choice:
        """For a patch whose indicator is `excess` times what it may be."""
        patch_law, verdict, dimension = current.patch_laws[k], current.verdicts[k], self._dimension
        residual = np.sqrt(verdict.residual)
        trend = self._trends.get(patch_law.patch, Trend(np.inf, 0))
        is_measured = trend.raised_by > 0 and trend.residual > 0
        rate = (residual / trend.residual) ** (1 / trend.raised_by) if is_measured else EXPECTED_RATE
        needed = np.log(max(excess, 1)) / -np.log(np.clip(rate, 0.02, 0.99))
        room, usual = (
            self._highest - patch_law.space.resolution,
            usual_resolution(self._dimension, goal) - patch_law.space.resolution,
        )
        can_finish = room > 0 and needed <= min(room, max(usual + 2, 1))
        step = np.ceil(needed) if can_finish else usual
        step = int(np.clip(step, 1, LONGEST_STEP[dimension] + (is_measured and can_finish and dimension == 2)))

        is_unseen = estimate.unseen[k] > max(estimate.ratio * estimate.local[k], estimate.unseen[k] / excess / 3)
        is_unresolved = verdict.is_unresolved and needed > 1.5
        is_slow = needed > 1 and rate > SLOW_RATE
        must_cut = is_unseen or is_unresolved or is_slow or room <= 0 or (usual <= 0 and not can_finish)
        stays_focused = trend.is_focused and residual > 0.1 * trend.residual and needed > 0.7
        return Choice(step, bool(must_cut), bool(must_cut or stays_focused), bool(is_unseen))

    def _cut(self, patch: Patch, cut: Cut) -> list[Patch]:
        if patch.frame.width < 1e3 * patch.mesh.rounding:
            return [patch]
        done: list[Patch] = []
        open_parts = [patch]
        for normal, share in cut.planes:
            open_parts = [piece for part in open_parts for piece in split_at(self._run.partition, part, normal, share)]
            if (focus := cut.focus) is not None:
                *others, nearest = sorted(open_parts, key=lambda piece: -float(np.linalg.norm(piece.frame(focus))))
                done, open_parts = done + others, [nearest]
        return self._run.partitioner.settled(done + open_parts)


def _marked(estimate: Estimate, indicators: Floats, allowance: float, goal: float, share: float) -> Ints:
    """The worst patches or, near the goal, all but those whose residuals are too small to need testing."""
    if np.linalg.norm(indicators) * EXPECTED_RATE > goal:
        return np.flatnonzero(indicators > max(share * indicators.max(), min(allowance, indicators.max() / 2)))
    untested = estimate.local * max(estimate.ratio, UNTESTED_RATIO) + estimate.unseen
    order = np.argsort(untested, kind="stable")
    return np.sort(order[np.sqrt(np.cumsum(untested[order] ** 2)) > 0.5 * min(goal, np.linalg.norm(untested))])


def _is_noise(verdict: Verdict, size: float) -> bool:
    is_small = np.sqrt(verdict.residual) < NOISE * np.sqrt(verdict.norm) / size
    return is_small and not verdict.missed and verdict.roughness < NOISE
