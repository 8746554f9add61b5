"""Profiles along lines. The solve holds the error to a tolerance at a few points of each."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgepde.arrays import Floats, Ints
from ridgepde.errors import InputError, Key
from ridgepde.mesh.locate import locator_of
from ridgepde.mesh.mesh import Mesh
from ridgepde.plotting import COMPLEX_VIEWS, VIEWS
from ridgepde.problems.checks import shown
from ridgepde.solution import profiles
from ridgepde.solution.selection import spread
from ridgepde.symbolic.quantity import Quantity
from ridgepde.symbolic.text.parser import quoted

if TYPE_CHECKING:
    from ridgepde.plotting.lines.profile import Profile
    from ridgepde.solution import Solution

LIMIT_LINES, LIMIT_NAME = 20, 60
# Each point with a bar costs an adjoint. They are a little off equal steps, where an interface is likely to lie.
STATIONS, OFFSET = 10, 0.4731
_FILE_NAME = re.compile(rf"\w[\w .,+=()-]{{0,{LIMIT_NAME - 1}}}(?<![ .])")
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


@dataclass(frozen=True, eq=False)
class ReportedLine:
    name: str
    ends: Floats  # (2, d)
    labels: tuple[str, ...]

    def profile(self, solution: Solution, stations: list[Quantity]) -> Profile:
        """`stations` are its values with bars, which all have its expression and its region."""
        first = stations[0]
        found = profiles.profile(solution.piecewise, self.ends, first, self.labels)
        readings = [(each, solution.readings.get(each)) for each in stations]
        checks = [
            (float(np.linalg.norm(each.point - self.ends[0])), each.presented(reading.value), reading.bar)
            for each, reading in readings
            if reading is not None and reading.value is not None and reading.bar is not None
        ]
        return replace(found, title=self.name, checks=checks)


def check_names(names: Iterable[Any], is_complex: bool) -> None:
    """Each is that of two files, on any system."""
    taken = dict.fromkeys(VIEWS + COMPLEX_VIEWS * is_complex, "a picture of the solution")
    for count, name in enumerate(names):
        key, folded = ("report", name), str(name).casefold()
        if count == LIMIT_LINES:
            raise InputError(f"a problem is limited to {LIMIT_LINES} profiles; take others from u.profile", key)
        if not _FILE_NAME.fullmatch(str(name)) or _DEVICE.fullmatch(folded):
            raise InputError(
                f"a profile is written as NAME.csv and NAME.png, and {quoted(name)} is not a safe file name; use at "
                f"most {LIMIT_NAME} letters, digits, spaces, - and _",
                key,
            )
        if folded in taken:
            raise InputError(f"{name}.png would overwrite {taken[folded]}; give the profile another name", key)
        taken[folded] = f"the profile {quoted(name)} where file names ignore case"


def stations_on(mesh: Mesh, ends: Floats, cells: Ints | None, key: Key) -> Floats:
    """Points (n, d), evenly over the parts of the line that lie in these cells, and at their ends, where peaks are."""
    x = profiles.along(ends, np.linspace(0, 1, profiles.SEARCHED))
    is_inside = locator_of(mesh)(x, None if cells is None else np.isin(np.arange(len(mesh.cells)), cells)) >= 0
    if not len(inside := np.flatnonzero(is_inside)):
        reach = f"from {shown(mesh.points.min(axis=0))} to {shown(mesh.points.max(axis=0))}"
        where = f"the domain, which reaches {reach}" if cells is None else "the region"
        raise InputError(f"the line from {shown(ends[0])} to {shown(ends[1])} misses {where}; move it", key)
    rims = np.flatnonzero(is_inside & ~(np.r_[False, is_inside[:-1]] & np.r_[is_inside[1:], False]))
    evenly = inside[((np.arange(STATIONS) + OFFSET) * len(inside) / STATIONS).astype(int)]
    return x[np.union1d(evenly, rims[spread(np.ones(len(rims)), STATIONS)])]
