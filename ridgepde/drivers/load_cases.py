"""Going on from the last solve, with its space and its factors, when only the data have changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, cast

from ridgepde.adaptivity.formulation import Task
from ridgepde.adaptivity.loop import AdaptiveRun
from ridgepde.drivers.choice import formulation_named
from ridgepde.solution import Solution, Step

if TYPE_CHECKING:
    from ridgepde.adaptivity.galerkin.formulation import AdaptiveGalerkin

_KEPT: ContextVar[list[AdaptiveGalerkin] | None] = ContextVar("kept", default=None)


@contextmanager
def load_cases() -> Iterator[None]:
    """Within the block, a variational solve that converges is kept for the next."""
    kept: list[AdaptiveGalerkin] = []
    token = _KEPT.set(kept)
    try:
        yield
    finally:
        _KEPT.reset(token)
        while kept:
            kept.pop().free_factors()


def solved_task(task: Task, name: str, progress: Callable[[Step], None] | None) -> Solution:
    """By the formulation of that name."""
    kept, kind = _KEPT.get(), formulation_named(name)
    # The time that a kept space takes would not tell what refining it costs.
    if kept is None or name != "variational" or task.options.max_seconds is not None:
        return AdaptiveRun(task, kind, progress).solution()

    def anew(task: Task) -> AdaptiveGalerkin:
        made.append(cast("AdaptiveGalerkin", kind(task)))
        made[0].keep_factors()
        return made[0]

    made = [kept.pop()] if kept else []
    solution = AdaptiveRun(task, made[0].restated, progress).solution() if made and made[0].serves(task) else None
    if solution is None or not solution.converged:  # which an earlier case's patches may be to blame for
        while made:
            made.pop().free_factors()
        solution = AdaptiveRun(task, anew, progress).solution()
    if solution.converged:
        kept += made
    else:
        made[0].free_factors()
    return solution
