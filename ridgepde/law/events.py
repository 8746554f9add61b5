"""What the data do in time that a step must not pass over: jumps, kinks and short pulses, by interval arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ridgepde.arrays import Floats, Mask
from ridgepde.errors import InputError
from ridgepde.law.subdomains import Subdomains
from ridgepde.symbolic import graph, intervals
from ridgepde.symbolic.graph import Node
from ridgepde.symbolic.program import Program

LIMIT_JUMPS, LIMIT_PIECES = 10_000, 100_000
# Times that differ by this share of themselves are one.
ROUNDING = 1e-13
# Bisection finds a jump down to this share of the end, and a pulse down to 2^-DEEPEST of its interval.
EARLIEST, DEEPEST = 1e-30, 40
# A piece may hide a pulse if its data may pass those at its ends by this share of their size.
HIDDEN = 0.05
# It holds the foot of one if a half has less than this share of the other half's change.
LOPSIDED = 0.02


@dataclass(frozen=True, eq=False)
class Stretch:
    """The time from one saved time or jump to the next. Its data are smooth."""

    start: float
    end: float
    is_saved: bool  # its end
    follows_jump: bool  # or the start of the run
    pieces: Floats  # rising shares of it, from 0 to 1 by bisection, between which no pulse can hide

    def time(self, share: float) -> float:
        return self.end if share == 1 else self.start + share * (self.end - self.start)

    def inside(self, times: Floats) -> Floats:
        """The nearest times at which the data are its own, and not those beyond a jump."""
        return _inside(times, self.start, self.end)


def stretches_of(subdomains: Subdomains, saved: Sequence[float], accuracy: float) -> list[Stretch]:
    """A pulse's foot counts down to `accuracy` of its height."""
    roots = [node for program in subdomains.programs if program.uses & graph.TIME for node in program.nodes]
    ends, jumps = np.array([time for time in saved if time > 0]), _jumps(roots, saved[-1])
    nearest = ends[np.searchsorted(ends, jumps * (1 - ROUNDING)).clip(max=len(ends) - 1)]
    jumps = np.where(np.abs(nearest - jumps) <= ROUNDING * jumps, nearest, jumps)
    times = np.unique(np.r_[0, ends, jumps])
    pieces = _Pulses(intervals.localising_in_time(roots), subdomains.domain.bounds, times).pieces(accuracy)
    flags = np.isin(times[1:], ends).tolist(), np.isin(times[:-1], np.r_[0, jumps]).tolist()
    return [Stretch(*span, *own) for span, *own in zip(pairwise(times.tolist()), *flags, pieces, strict=True)]


def _inside(times: Floats, start: Floats | float, end: Floats | float) -> Floats:
    margin = np.minimum(2 * ROUNDING * end, (end - start) / 4)
    return np.clip(times, start + margin, end - margin)


def _jumps(roots: Sequence[Node], end: float) -> Floats:
    """The times at which a comparison, abs, min or max of the time alone changes sides."""
    switches = [
        node
        for node in graph.walk(roots, graph.SWITCH)
        if node.op in graph.SWITCHES and node.uses == graph.TIME | graph.SWITCH
    ]
    found = [np.zeros(0)]
    for level in dict.fromkeys(graph.level_of(node.op, node.args) for node in switches):
        found.append(_sign_changes(level, end))
        if len(_distinct(np.concatenate(found))) > LIMIT_JUMPS:
            raise _too_many_jumps()
    times = _distinct(np.concatenate(found))
    return times[times > 4 * EARLIEST * end]


def _distinct(times: Floats) -> Floats:
    times = np.sort(times)
    return times[np.diff(times, prepend=-np.inf) > ROUNDING / 2 * times]


def _sign_changes(level: Node, end: float) -> Floats:
    def signs(times: Floats) -> Floats:
        return np.sign(np.nan_to_num(intervals.enclosures([level], nowhere, nowhere, time=(times, times))[0][0]))

    nowhere, lower, upper, found = np.zeros(0), np.zeros(1), np.array([end]), [np.zeros(0)]
    while len(lower):
        low, high = intervals.enclosures([level], nowhere, nowhere, time=(lower, upper))[0]
        changes, is_open = signs(lower) != signs(upper), (low <= 0) & (high >= 0) & (low < high)
        if changes.sum() > 2 * LIMIT_JUMPS:
            raise _too_many_jumps()
        # Beside a double root, the enclosures leave ever more intervals open.
        is_open = changes if is_open.sum() > 40 * LIMIT_JUMPS else is_open | changes
        is_narrow = upper - lower <= ROUNDING / 50 * upper + EARLIEST * end
        found.append(upper[changes & is_narrow])
        lower, upper = _halved(lower, upper, is_open & ~is_narrow)
    return np.concatenate(found)


def _halved(lower: Floats, upper: Floats, which: Mask) -> tuple[Floats, Floats]:
    middles = (lower[which] + upper[which]) / 2
    return np.r_[lower[which], middles], np.r_[middles, upper[which]]


def _too_many_jumps() -> InputError:
    return InputError(
        f"the data jump or kink more than {LIMIT_JUMPS:,} times in the run, which is the limit; shorten the run, or "
        "average them",
        ("time", "end"),
    )


class _Pulses:
    """Watches the parts of the data that can vary fast, by their least and greatest values over the whole domain."""

    def __init__(self, nodes: Sequence[Node], bounds: Floats, times: Floats) -> None:
        self._nodes, self._bounds, self._times = nodes, bounds, times
        self._is_smooth = np.repeat([node.op not in graph.COMPARISONS for node in nodes], 2)[:, None]
        self._sizes = np.zeros((2 * len(nodes), 1))

    def pieces(self, accuracy: float) -> list[Floats]:
        if not self._nodes:
            return [np.array([0.0, 1.0])] * (len(self._times) - 1)
        self._bisected(np.inf)  # which finds the heights of the pulses
        owners, shares = self._bisected(accuracy)
        order = np.lexsort((shares, owners))
        return [np.r_[own, 1.0] for own in np.split(shares[order], np.flatnonzero(np.diff(owners[order])) + 1)]

    def _bisected(self, accuracy: float) -> tuple[Floats, Floats]:
        """The stretch of each piece, and the share of it at which the piece starts."""
        owners = np.arange(len(self._times) - 1)
        lower, upper, found = np.zeros(len(owners)), np.ones(len(owners)), [(owners, np.zeros(len(owners)))]
        for _ in range(DEEPEST):
            start, end = self._times[owners], self._times[owners + 1]
            shares = lower, (lower + upper) / 2, upper
            first, middle, last = (_inside(start + share * (end - start), start, end) for share in shares)
            a, b, c = (self._envelopes(each, each) for each in (first, middle, last))
            heights = np.nan_to_num(np.abs(np.hstack([a, b, c]))).max(axis=1)
            self._sizes = sizes = np.maximum(self._sizes, heights.reshape(-1, 2).max(axis=1).repeat(2)[:, None])
            changes = np.abs([b - a, c - b])
            is_foot = (changes.min(axis=0) < LOPSIDED * changes.max(axis=0)) & self._is_smooth
            is_foot &= changes.max(axis=0) > min(accuracy, 2) * sizes
            is_open = (is_foot | (self._envelopes(first, last) > np.maximum(a, c) + HIDDEN * sizes)).any(axis=0)
            if not is_open.any():
                break
            found.append((owners[is_open], shares[1][is_open]))
            owners, (lower, upper) = np.tile(owners[is_open], 2), _halved(lower, upper, is_open)
            if sum(len(each) for each, _ in found) > LIMIT_PIECES:
                raise InputError(
                    f"the data vary so fast that the run needs more than {LIMIT_PIECES:,} steps to see them, which is "
                    "the limit; shorten the run, or average them",
                    ("time", "end"),
                )
        return np.concatenate([each for each, _ in found]), np.concatenate([each for _, each in found])

    def _envelopes(self, first: Floats, last: Floats) -> Floats:
        """(2 × nodes, n): minus the least and the greatest of each node between those times; NaN if unbounded."""
        bounds = intervals.enclosures(self._nodes, self._bounds[:1], self._bounds[1:], time=(first, last))
        values = np.array([np.broadcast_to(each, first.shape) for low, high in bounds for each in (-low, high)])
        return np.where(np.isfinite(values), values, np.nan)


def moving_features(programs: Sequence[Program]) -> list[Node]:
    """The parts that may be narrow in space, and may move."""
    nodes = (node for program in programs for node in program.localising.nodes)
    return list(dict.fromkeys(node for node in nodes if node.uses & graph.TIME))
