"""Pictures of solutions and meshes, drawn in a child process: without a GL library, VTK kills its process."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ridgepde.errors import InputError
from ridgepde.files import replacing
from ridgepde.plotting import COMPLEX_VIEWS, FLOW_VIEWS, VIEWS
from ridgepde.plotting.field import SampledField, SampledModes

if TYPE_CHECKING:
    from ridgepde.mesh.domain import Domain

FORMATS = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
ANIMATIONS = (".gif", ".webp")
NO_GL = (
    "rendering failed, most likely for want of an OpenGL library. Install 'mesalib' from conda-forge, "
    "or on Debian and Ubuntu 'libosmesa6'."
)


class RenderingError(RuntimeError):
    """A picture could not be drawn. The numbers are not affected."""


def draw(field: SampledField, path: str | os.PathLike[str], view: str = "solution", title: str | None = None) -> None:
    """Write a picture of `field`. No display is needed."""
    with Renderer() as renderer:
        renderer.draw(field, path, view, title)


def show(field: SampledField, view: str = "solution") -> None:
    """Open `field` in a window, and wait until that is closed."""
    _check_view(field, view)
    _in_window("show_field", field, view)


def show_modes(modes: SampledModes) -> None:
    _in_window("show_modes", modes)


def _in_window(job: str, *arguments: Any) -> None:
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise RenderingError("there is no display to open a window on. Write a picture, or open the VTU in ParaView.")
    with Renderer() as renderer:
        renderer.run(job, *arguments)


def draw_tags(domain: Domain, path: str | os.PathLike[str]) -> None:
    """Write a picture of the regions and boundaries of `domain`, with a legend."""
    from ridgepde.plotting.tags import TaggedMesh

    check_format(path)
    with Renderer() as renderer, _drawing(path) as draft:
        renderer.start()
        renderer.run("draw_tags", TaggedMesh.of(domain), draft.absolute())


def check_format(path: str | os.PathLike[str], what: str = "a picture", formats: tuple[str, ...] = FORMATS) -> None:
    if Path(path).suffix.lower() not in formats or Path(path).is_dir():
        raise InputError(f"cannot write {what} as {path}. Give a file name that ends in {', '.join(formats)}.")


def check_complex_view(view: str, complex_shape: tuple[int, ...] | None) -> None:
    if view in COMPLEX_VIEWS and complex_shape is None:
        raise InputError(f"the view {view!r} is of a complex solution, and this one is real.")
    if view == "phase" and complex_shape:
        raise InputError("the view 'phase' is of a scalar. The VTU file has that of each component, as u_arg.")


def check_flow_view(view: str, outputs: Collection[str], is_vector: bool) -> None:
    """`is_vector`: whether u is real, with a component along each axis."""
    if view == "pressure" and "pressure" not in outputs:
        raise InputError(
            "the view 'pressure' is of a flow or a nearly incompressible solid, and this solution has no pressure."
        )
    if view == "streamlines" and not is_vector:
        raise InputError("the view 'streamlines' is of one real vector field, with a component along each axis.")


def signature(view: str) -> str:
    """What a PNG file says of itself."""
    return f"ridgepde view: {view}"


def holds_view(path: Path, view: str) -> bool:
    """Whether the file is a picture of this view, and not another of that name."""
    with suppress(OSError), path.open("rb") as file:
        return signature(view).encode() in file.read(512)
    return False


def _check_view(field: SampledField, view: str) -> None:
    if view in COMPLEX_VIEWS:
        u = field.point_data["u"]
        check_complex_view(view, u.shape[1:] if u.dtype.kind == "c" else None)
    elif view in FLOW_VIEWS:
        u = field.point_data["u"]
        is_vector = u.shape[1:] == (field.dimension,) and u.dtype.kind != "c" and len(field.parts) < 2
        check_flow_view(view, field.point_data, is_vector)
    elif view not in VIEWS:
        raise InputError(f"there is no view {view!r}. The choices are {', '.join(VIEWS + FLOW_VIEWS)}.")
    if view == "error" and "error" not in field.point_data:
        raise InputError("the view 'error' needs the known solution. Give the problem an 'exact'.")


@contextmanager
def _drawing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """The child knows only the draft, so its failures get the picture's name here."""
    with replacing(path) as draft:
        try:
            yield draft
        except RenderingError as error:
            raise RenderingError(f"{path}: {str(error).replace(draft.name, Path(path).name)}") from None


class Renderer:
    """The child process. Starting it early overlaps its imports with other work, and it serves many pictures."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Renderer:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> subprocess.Popen[bytes]:
        if self._child is None:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "ridgepde.plotting.child"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
        return self._child

    def draw(
        self, field: SampledField, path: str | os.PathLike[str], view: str = "solution", title: str | None = None
    ) -> None:
        check_format(path)
        _check_view(field, view)
        with _drawing(path) as draft:
            self.run("draw_field", field, draft.absolute(), view, title)

    def draw_modes(self, modes: SampledModes, path: str | os.PathLike[str]) -> None:
        with _drawing(path) as draft:
            self.run("draw_modes", modes, draft.absolute())

    def animate(self, frames: Sequence[tuple[str, SampledField]], path: str | os.PathLike[str]) -> None:
        """Each frame has a title."""
        with _drawing(path) as draft:
            self.run("draw_animation", frames, draft.absolute())

    def run(self, job: str, *arguments: Any) -> None:
        """Call the function `job` of the child, and wait for it."""
        child = self.start()
        assert child.stdin and child.stdout
        try:
            pickle.dump((job, arguments), child.stdin, pickle.HIGHEST_PROTOCOL)
            child.stdin.flush()
            failure = pickle.load(child.stdout)
        except (BrokenPipeError, EOFError):
            self.stop()
            failure = NO_GL
        if failure:
            raise RenderingError(f"no picture: {failure}")

    def stop(self) -> None:
        if self._child is not None:
            child, self._child = self._child, None
            child.kill()
            with suppress(BrokenPipeError), child:
                pass  # leaving the block closes the pipes and reaps the process
