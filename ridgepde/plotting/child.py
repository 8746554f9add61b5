"""The process that renders. It takes jobs from its parent on stdin, and answers each with None or what went wrong."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable


def _jobs() -> dict[str, Callable[..., None]]:
    from ridgepde.plotting import figures, scene
    from ridgepde.plotting.dynamics.animation import draw_animation
    from ridgepde.plotting.dynamics.sheet import draw_modes, show_modes
    from ridgepde.plotting.tags.figure import draw_tags

    scene.warm_up()
    jobs = figures.draw_field, draw_tags, draw_modes, draw_animation, figures.show_field, show_modes
    return {job.__name__: job for job in jobs}


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # VTK and GL drivers print
    jobs, failure = {}, None
    try:
        jobs = _jobs()
    except ImportError as error:
        failure = f"{error}. Install pyvista and matplotlib."
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        job, arguments = pickle.load(sys.stdin.buffer)
        if jobs:
            try:
                jobs[job](*arguments)
                failure = None
            except Exception as error:
                failure = f"{type(error).__name__}: {error}"
        answers.write(pickle.dumps(failure))


if __name__ == "__main__":
    serve()
