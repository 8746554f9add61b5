"""The files and pictures that `ridgepde solve` leaves in its folder."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ridgepde.cli import terminal
from ridgepde.errors import InputError
from ridgepde.files import replacing
from ridgepde.plotting import COMPLEX_VIEWS, FLOW_VIEWS, VIEWS, pictures
from ridgepde.plotting.dynamics.pvd import grids_of, remove_pvd
from ridgepde.plotting.field import SampledField, SampledModes
from ridgepde.plotting.pictures import Renderer, RenderingError
from ridgepde.plotting.vtu import write_vtu
from ridgepde.problem_file.results import collected_warnings

if TYPE_CHECKING:
    from ridgepde.plotting.lines.profile import Profile
    from ridgepde.problems.problem import Problem
    from ridgepde.solution.eigenmodes import Eigenmodes
    from ridgepde.solution.evolution import Evolution

RESULT, SAVED, GRID = "result.json", "solution.npz", "solution.vtu"
COLLECTION, ANIMATION, SERIES_TABLE, SERIES_CHART = "solution.pvd", "solution.gif", "series.csv", "series.png"
OF_TIME = (COLLECTION, ANIMATION, SERIES_TABLE, SERIES_CHART)

Writers = Mapping[str, Callable[[Path], object]]


def check_places(folder: Path, settings: Mapping[str, Any]) -> None:
    """Refuse, before the solve, whatever stands in the way of a file."""
    lines = _lines(settings)
    names = [RESULT, SAVED, GRID, *(f"{name}.png" for name in (*VIEWS, *lines)), *(f"{name}.csv" for name in lines)]
    _check_files(folder, [*names, *OF_TIME * ("time" in settings)])
    grids = grids_of(folder / COLLECTION)
    if "time" in settings and os.path.lexists(grids) and not os.path.isdir(grids):
        raise InputError(f"cannot make the folder {grids}: a file has its name. Move it, or choose another --out.")


def check_pictures(folder: Path, views: Sequence[str], settings: Mapping[str, Any]) -> None:
    """The same, once the equation has told which views are drawn."""
    _check_files(folder, [picture_name(view, _lines(settings)) for view in views])


def picture_name(view: str, profiles: Iterable[str]) -> str:
    """A profile may well be named "pressure", and then keeps its files."""
    return _picture_names(view)[view in (str(name).casefold() for name in profiles)]


def _picture_names(view: str) -> tuple[str, str]:
    return f"{view}.png", f"solution.{view}.png"


def _lines(settings: Mapping[str, Any]) -> list[str]:
    return [name for name, entry in settings.get("report", {}).items() if "line" in entry]


def _check_files(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        if os.path.isdir(folder / name):
            raise InputError(f"cannot write {folder / name}: it is a folder. Move it, or choose another --out.")


def outputs_of(folder: Path, problem: Problem, solution: Any, result: dict[str, Any]) -> Outputs:
    kind = ModeOutputs if "eigenvalues" in result else TimeOutputs if "series" in result else Outputs
    return kind(folder, problem, solution, result)


class Outputs:
    """Those of a steady solution. `written` lists them."""

    def __init__(self, folder: Path, problem: Problem, solution: Any, result: dict[str, Any]) -> None:
        self.folder, self.problem, self.solution, self.result = folder, problem, solution, result
        self.written: list[str] = []
        self._pictured: dict[str, SampledField] = {}

    def write(self) -> None:
        self._replace({SAVED: self.solution.save, GRID: lambda path: write_vtu(self._filled, path)})

    def draw(self, renderer: Renderer, views: Sequence[str], is_animated: bool) -> None:
        """What can be drawn. With no view, nothing."""
        if not views:
            return
        try:
            self._render(renderer, views, is_animated)
        except RenderingError as error:
            terminal.warn(error)
        for name, chart in self._charts.items():
            chart(self._added(name))

    def show(self, view: str) -> None:
        pictures.show(self.pictured([view])[view], view)

    def _replace(self, writers: Writers) -> None:
        """No earlier file is replaced until all the new ones are whole. Then those that would pass for new go."""
        tables = {f"{name}.csv": profile.write_csv for name, profile in self._profiles.items()}
        writers = {**writers, RESULT: self._write_result, **tables}
        order = sorted(writers, key=lambda name: name != RESULT)  # so that the result is the last to be replaced
        with ExitStack() as stack:
            drafts = {name: stack.enter_context(replacing(self.folder / name)) for name in order}
            for name, write in writers.items():
                write(drafts[name])
            stale = {GRID, *(f"{view}.png" for view in VIEWS), *self._charts, *OF_TIME * self._held_series()}
            stale |= {f"{view}.png" for view in COMPLEX_VIEWS if self.problem.law.complex_shape is not None}
            # These names may be the user's, or a profile's.
            others = [(name, view) for view in FLOW_VIEWS + COMPLEX_VIEWS for name in _picture_names(view)]
            stale |= {name for name, view in others if pictures.holds_view(self.folder / name, view)}
            if COLLECTION in stale:
                remove_pvd(self.folder / COLLECTION)
            for name in stale.difference(writers):
                (self.folder / name).unlink(missing_ok=True)
        self.written += writers

    def _held_series(self) -> bool:
        """Whether the folder's last run was one in time. If not, a series.csv there is the user's own."""
        with suppress(OSError, ValueError, TypeError):
            return "series" in json.loads((self.folder / RESULT).read_bytes())
        return False

    def _write_result(self, path: Path) -> None:
        with replacing(path) as draft:  # like the others, so that a failure names this file
            draft.write_text(json.dumps(self.result, indent=2, allow_nan=False) + "\n", encoding="utf-8")

    def _render(self, renderer: Renderer, views: Sequence[str], is_animated: bool) -> None:
        for view, field in self.pictured(views).items():
            name = picture_name(view, self._profiles)
            renderer.draw(field, self.folder / name, view, self.solution.caption)
            self._added(name)

    def _added(self, name: str) -> Path:
        self.written.append(name)
        return self.folder / name

    def pictured(self, views: Sequence[str]) -> dict[str, SampledField]:
        from ridgepde.estimation.unbounded import Unbounded
        from ridgepde.law.subdomains import Subdomains

        def unbounded(*asked: Any) -> Any:
            return Unbounded(Subdomains.of(self.problem.law))(*asked)

        if missing := [view for view in views if view not in self._pictured]:
            filled = self._filled if self.solution.domain.dimension == 2 else None  # a solid shows only its surface
            self._pictured |= self.solution.pictured(missing, self._exact, unbounded, filled)
        return {view: self._pictured[view] for view in views}

    @property
    def _exact(self) -> Any:
        return self.problem.exact

    @cached_property
    def _filled(self) -> SampledField:
        return self.solution.sampled(self._exact)

    @cached_property
    def _profiles(self) -> dict[str, Profile]:
        with collected_warnings():  # the result has them
            return self.problem.report_profiles(self.solution)

    @property
    def _charts(self) -> Writers:
        return {f"{name}.png": profile.plot for name, profile in self._profiles.items()}


class TimeOutputs(Outputs):
    solution: Evolution

    def write(self) -> None:
        """The numbers come first, since a run that is being ended may have no time for the grids."""
        self._replace({SAVED: self.solution.save, SERIES_TABLE: self._series.write_csv})
        write_vtu(self._filled, self._added(GRID))
        self.solution.write_vtu(self._added(COLLECTION))

    def _held_series(self) -> bool:
        return True

    def _render(self, renderer: Renderer, views: Sequence[str], is_animated: bool) -> None:
        super()._render(renderer, views, is_animated)
        if is_animated:
            renderer.animate(self.solution.frames(), self.folder / ANIMATION)
            self._added(ANIMATION)

    @property
    def _exact(self) -> Any:
        exact, time = self.problem.exact, self.solution.times[-1]
        return exact and replace(exact, values=tuple(program.at(time) for program in exact.values))

    @cached_property
    def _series(self) -> Any:
        with collected_warnings():
            return self.problem.report_series(self.solution)

    @property
    def _charts(self) -> Writers:
        return {SERIES_CHART: self._series.plot, **super()._charts}


class ModeOutputs(Outputs):
    solution: Eigenmodes

    def show(self, view: str) -> None:
        if view == "solution":
            pictures.show_modes(self._sheet)
        else:
            self.solution[0].plot(view=view)

    def _render(self, renderer: Renderer, views: Sequence[str], is_animated: bool) -> None:
        for view in views:
            if view == "solution":
                renderer.draw_modes(self._sheet, self.folder / f"{view}.png")
            else:
                renderer.draw(self.solution[0].pictured([view])[view], self.folder / f"{view}.png", view)
            self._added(f"{view}.png")

    @cached_property
    def _sheet(self) -> SampledModes:
        return self.solution.pictured(self._filled)

    @cached_property
    def _filled(self) -> SampledField:
        return self.solution.sampled()

    @cached_property
    def _profiles(self) -> dict[str, Profile]:
        return {}
