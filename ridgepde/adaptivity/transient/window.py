"""A few equal steps on one space, by the solution and by its companions.

A state is an array (order, n, tracks). The first track is the solution. The second takes steps twice as long, so that
it differs by the error of the steps. The third takes those too, and is kept from a share of its top functions: the
share that the functions beyond them would have. So it differs from the second by the error of the space.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ridgepde.arrays import Floats
from ridgepde.estimation.transient.tails import Tails
from ridgepde.formulations.transient.collocation import Collocation, Stride
from ridgepde.formulations.transient.semidiscrete import Semidiscrete
from ridgepde.law.events import Stretch

SOLUTION, DOUBLED, STUNTED = range(3)
# Newton's method gets no nearer than this share of the solution's norm.
ROUNDING = 1e-14


@dataclass(eq=False)
class Window:
    """It starts at a share of a stretch, and each of its pairs of steps has a `width` of that."""

    method: Collocation
    system: Semidiscrete
    tails: Tails
    stretch: Stretch
    start: float
    width: float
    accuracy: Callable[[float], float]  # of Newton's method, for increments of a norm
    heartbeat: Callable[[], None]  # before each step
    pairs: list[tuple[Stride, Stride]] = field(default_factory=list)  # the solution's steps
    doubled: list[Stride] = field(default_factory=list)  # the second track's, and then those from the solution's start
    contraction: float = 0.0

    @property
    def end(self) -> float:
        return self.start + len(self.pairs) * self.width

    @property
    def is_saved(self) -> bool:
        """Whether its end is a saved time."""
        return self.end == 1 and self.stretch.is_saved

    @property
    def solution(self) -> Floats:
        """(n,), at its end."""
        return self.pairs[-1][1].state[0, :, 0]

    @property
    def step_error(self) -> float:
        """What doubled steps change within this window."""
        return self.tails.norm(self.solution - self.doubled[-1].state[0, :, -1])

    def follower_error(self, size: float) -> float:
        """The same in the fields with no capacity, for a solution of that size. Their steps are of lower order.

        One that vanishes, as the pressure does in a shear flow, is held beside its leader's stresses.
        """
        subdomains, stiffnesses = self.tails.space.subdomains, self.system.system.sizes
        errors = self.tails.norms(self.solution - self.doubled[-1].state[0, :, -1])
        sizes = np.maximum(self.tails.norms(self.solution), size * stiffnesses[subdomains.roles.leaders] / stiffnesses)
        return size * float((errors / (sizes + 1e-300))[self.tails.is_follower].max(initial=0))

    def march(self, tracks: Floats, count: int) -> bool:
        """The solution, by as many of `count` pairs of steps as Newton's method allows. Whether it allowed any."""
        state, guess = tracks[..., :1], None
        for _ in range(count):
            start, half = self.end, self.width / 2
            if (first := self._step(state, start, half, guess)) is None:
                break
            if (second := self._step(first.state, start + half, half, self._continued(first))) is None:
                break
            self.pairs.append((first, second))
            state, guess = second.state, self._continued(second)
        return bool(self.pairs)

    def double(self, tracks: Floats) -> bool:
        """Likewise with doubled steps. The window ends where they do."""
        is_alike = np.array_equal(tracks[..., SOLUTION], tracks[..., DOUBLED])
        state = tracks[..., [SOLUTION] if is_alike else [DOUBLED, SOLUTION]]
        for k, (first, second) in enumerate(self.pairs):
            guess = None
            if not self.system.is_linear:
                guess = self.method.joined(first.increments, second.increments).repeat(state.shape[2], axis=1)
            if (stride := self._step(state, self.start + k * self.width, self.width, guess)) is None:
                break
            self.doubled.append(stride)
            state = stride.state
        del self.pairs[len(self.doubled) :]
        return bool(self.pairs)

    def energies(self) -> Floats:
        """Those (pairs, 2, patches) of the solution's tails, in the mean over each pair of steps."""
        return np.array([sum(self.tails.energies(each.state[0, :, 0]) for each in pair) / 2 for pair in self.pairs])

    def completed(self, tracks: Floats, left: Floats) -> Floats | None:
        """All tracks at its end, with the shares (pairs, patches) that the third is kept from. None if that fails."""
        is_top, state, before = self.tails.is_top, tracks[..., [STUNTED]], tracks[..., [DOUBLED]]
        for k, (doubled, own) in enumerate(zip(self.doubled, left, strict=True)):
            kept = (1 - is_top * own[self.tails.owners])[:, None]
            state = np.where(is_top[:, None], kept * before, state)
            guess = kept[..., None] * doubled.increments[:, :1]
            if (stride := self._step(state, self.start + k * self.width, self.width, guess, True)) is None:
                return None
            state, before = stride.state, doubled.state[..., :1]
        return np.concatenate([self.pairs[-1][1].state, before, state], axis=2)

    def _continued(self, stride: Stride) -> Floats | None:
        return None if self.system.is_linear else self.method.continued(stride.increments)

    def _step(
        self, state: Floats, start: float, width: float, guess: Floats | None, is_lower: bool = False
    ) -> Stride | None:
        self.heartbeat()
        stretch, norm = self.stretch, self.tails.norm
        length = width * (stretch.end - stretch.start)
        times = stretch.inside(stretch.time(start) + length * self.method.nodes)

        def excess(correction: Floats, increments: Floats) -> float:
            floor = (
                ROUNDING * self.tails.magnitude(state[0, :, 0] + increments[:, 0, -1], self.system, stretch.end)
                + 1e-300
            )
            return norm(correction) / max(self.accuracy(norm(increments)), floor)

        with np.errstate(all="ignore"):
            stride = self.method.step(self.system, state, times, length, guess, excess, is_lower)
            if stride is None and guess is not None and not is_lower:  # a rough step's continuation may be far off
                stride = self.method.step(self.system, state, times, length, None, excess)
        if stride is not None:
            self.contraction = max(self.contraction, stride.contraction)
        return stride
